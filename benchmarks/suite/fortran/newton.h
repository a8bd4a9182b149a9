SOURCES("draws.f90", "newton.f90")
ROUTINE(newton_setup, newton_module::setup)
LOOP_OP(newton, newton, over=j)
