SOURCES("draws.f90", "single_push.f90")
ROUTINE(single_push_setup, single_push_module::setup)
LOOP_OP(single_push, single_push, over=j)
