SOURCES("brick.f")
ROUTINE(setup, femini)
LOOP_OP(step, intfor, over=ie)
ROUTINE(checksum, femsum)
