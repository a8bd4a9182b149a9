SOURCES("dem.f")
ROUTINE(setup, demini)
LOOP_OP(step, forces, over=i)
ROUTINE(checksum, demsum)
