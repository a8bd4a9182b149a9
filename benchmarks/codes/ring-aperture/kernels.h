SOURCES("ring.f90")
ROUTINE(setup, build_ring)
LOOP_OP(step, track_turn, over=ip)
ROUTINE(checksum, ring_checksum)
