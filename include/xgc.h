SOURCES("../fortran/xgc/*.f90")

PARTICLES(electron, ptl_type)

/* Set-up and diagnostics, called as they are. */
ROUTINE(setup_equilibrium, setup_equilibrium)
ROUTINE(setup_grid, setup_grid)
ROUTINE(set_potential, set_potential)
ROUTINE(allocate_markers, allocate_markers)
ROUTINE(clear_deposit, clear_deposit)
ROUTINE(sample_field, sample_field)
ROUTINE(search_points, search_points)
ROUTINE(trace_marker, trace_marker)

/* The legacy loops, over the code's own array of structures. */
ROUTINE(legacy_push, push_all)
ROUTINE(legacy_deposit, deposit_all)

/* The same kernels, migrated: on AoSoA memory that Python owns. */
PARTICLE_OP(push, push_marker)
PARTICLE_OP(deposit, deposit_marker)
