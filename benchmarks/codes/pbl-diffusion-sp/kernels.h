SOURCES("pbl.f")
ROUTINE(setup, pblini)
LOOP_OP(step, vdiff, over=i, independent=(u,v,th,q))
ROUTINE(checksum, pblsum)
