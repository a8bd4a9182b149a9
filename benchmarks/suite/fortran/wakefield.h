SOURCES("draws.f90", "wakefield.f90")
ROUTINE(wakefield_setup, wakefield_module::setup)
LOOP_OP(wakefield, wakefield, over=ip)
