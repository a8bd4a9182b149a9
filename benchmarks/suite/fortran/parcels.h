SOURCES("draws.f90", "parcels.f90")
ROUTINE(parcels_setup, parcels_module::setup)
LOOP_OP(parcels, parcels, over=j)
