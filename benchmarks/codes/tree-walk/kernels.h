SOURCES("tree.f")
ROUTINE(setup, inicos)
LOOP_OP(step, accel, over=i, private=(istack))
ROUTINE(checksum, cossum)
