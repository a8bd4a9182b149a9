SOURCES("salt.f")
ROUTINE(setup, mdinit)
LOOP_OP(step, forces, over=i)
ROUTINE(checksum, mdsum)
