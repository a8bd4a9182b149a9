SOURCES("shield.f")
ROUTINE(setup, mcinit)
LOOP_OP(step, histry, over=ih)
ROUTINE(checksum, tally)
