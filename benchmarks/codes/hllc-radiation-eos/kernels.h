SOURCES("hydro.f90")
ROUTINE(setup, hydro_init)
LOOP_OP(step, compute_fluxes, over=i)
ROUTINE(checksum, hydro_checksum)
