SOURCES("draws.f90", "deposit.f90")
ROUTINE(deposit_setup, deposit_module::setup)
LOOP_OP(deposit, deposit, over=j)
