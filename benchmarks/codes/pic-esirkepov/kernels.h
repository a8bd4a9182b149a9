SOURCES("pic2d.f90")
ROUTINE(setup, pic_init)
LOOP_OP(step, push_particles, over=ip)
ROUTINE(checksum, pic_checksum)
