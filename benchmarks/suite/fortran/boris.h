SOURCES("draws.f90", "boris.f90")
ROUTINE(boris_setup, boris_module::setup)
LOOP_OP(boris, boris, over=j)
