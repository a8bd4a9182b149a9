SOURCES("gyro.f90")
ROUTINE(setup, load_markers)
LOOP_OP(step, push_and_deposit, over=m)
ROUTINE(checksum, gyro_checksum)
