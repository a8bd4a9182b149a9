SOURCES("belt.f90")
ROUTINE(setup, belt_init)
LOOP_OP(step, step_test_particles, over=i)
ROUTINE(checksum, belt_checksum)
