SOURCES("draws.f90", "esirkepov.f90")
ROUTINE(esirkepov_setup, esirkepov_module::setup)
LOOP_OP(esirkepov, esirkepov, over=ipart)
