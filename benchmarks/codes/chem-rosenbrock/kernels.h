SOURCES("smog.f90")
ROUTINE(setup, chem_init)
LOOP_OP(step, chem_driver, over=icell)
ROUTINE(checksum, chem_checksum)
