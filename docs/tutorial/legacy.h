SOURCES("../../fortran/xgc/*.f90")

ROUTINE(setup_equilibrium, setup_equilibrium)
ROUTINE(setup_grid, setup_grid)
ROUTINE(set_potential, set_potential)
ROUTINE(sample_field, sample_field)
ROUTINE(search_points, search_points)
ROUTINE(clear_deposit, clear_deposit)

ROUTINE(legacy_push, push_all)
ROUTINE(legacy_deposit, deposit_all)
