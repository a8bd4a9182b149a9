SOURCES("plume.f90")
ROUTINE(setup, release)
LOOP_OP(step, advance, over=ip)
ROUTINE(checksum, plume_checksum)
