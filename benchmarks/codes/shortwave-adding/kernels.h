SOURCES("swrad.f")
ROUTINE(setup, radini)
LOOP_OP(step, swrad, over=i, private=(rup,rupd))
ROUTINE(checksum, radsum)
