SOURCES("rays.f")
ROUTINE(setup, rayini)
LOOP_OP(step, trace, over=ir)
ROUTINE(checksum, raysum)
