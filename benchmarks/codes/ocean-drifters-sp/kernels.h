SOURCES("drift.f90")
ROUTINE(setup, drift_init)
LOOP_OP(step, advect_floats, over=n)
ROUTINE(checksum, drift_checksum)
