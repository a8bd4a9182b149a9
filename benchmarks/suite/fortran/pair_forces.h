SOURCES("draws.f90", "pair_forces.f90")
ROUTINE(pair_forces_setup, pair_forces_module::setup)
LOOP_OP(pair_forces, pair_forces, over=i)
