SOURCES("draws.f90", "undulator.f90")
ROUTINE(undulator_setup, undulator_module::setup)
LOOP_OP(undulator, undulator, over=ip)
