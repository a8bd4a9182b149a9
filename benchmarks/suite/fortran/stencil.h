SOURCES("draws.f90", "stencil.f90")
ROUTINE(stencil_setup, stencil_module::setup)
LOOP_OP(stencil, stencil, over=(k, j, i))
