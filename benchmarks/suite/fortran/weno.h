SOURCES("draws.f90", "weno.f90")
ROUTINE(weno_setup, weno_module::setup)
LOOP_OP(weno, weno, over=(j, i))
