SOURCES("draws.f90", "light_push.f90")
ROUTINE(light_push_setup, light_push_module::setup)
LOOP_OP(light_push, light_push, over=j)
