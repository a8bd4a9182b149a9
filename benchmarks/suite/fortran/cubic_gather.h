SOURCES("draws.f90", "cubic_gather.f90")
ROUTINE(cubic_gather_setup, cubic_gather_module::setup)
LOOP_OP(cubic_gather, cubic_gather, over=j)
