SOURCES("draws.f90", "neutrons.f90")
ROUTINE(neutrons_setup, neutrons_module::setup)
LOOP_OP(neutrons, neutrons, over=j)
