SOURCES("draws.f90", "mirror.f90")
ROUTINE(mirror_setup, mirror_module::setup)
LOOP_OP(mirror, mirror, over=j)
