SOURCES("../fortran/xgc/*.f90")

/* Ions are markers of the same type, and share this container. */
PARTICLES(electron, ptl_type)

/* Set-up and diagnostics, called as they are. */
ROUTINE(setup_equilibrium, setup_equilibrium)
ROUTINE(setup_grid, setup_grid)
ROUTINE(set_potential, set_potential)
ROUTINE(set_zonal_potential, set_zonal_potential)
ROUTINE(clear_deposit, clear_deposit)
ROUTINE(make_adiabatic, make_adiabatic)
ROUTINE(sample_field, sample_field)
ROUTINE(search_points, search_points)
ROUTINE(trace_marker, trace_marker)

/* The legacy loops, over an array of structures. */
ROUTINE(legacy_push, push_all)
ROUTINE(legacy_deposit, deposit_all)
ROUTINE(legacy_deposit_h, deposit_h_all)
ROUTINE(legacy_find_sector, find_sector_all)
ROUTINE(legacy_pack_leavers, pack_leavers)

/* The same kernels, migrated: on AoSoA memory that Python owns. */
PARTICLE_OP(push, push_marker)
PARTICLE_OP(deposit, deposit_marker)
PARTICLE_OP(deposit_h, deposit_h_marker)
PARTICLE_OP(find_sector, find_sector_marker)
