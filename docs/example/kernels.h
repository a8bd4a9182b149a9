SOURCES("plasma.F90")                    /* files or patterns, in any order */
FFLAGS("-O2 -fimplicit-none")            /* the flags of the code's own build */

PARTICLES(electron, marker)              /* a container for a derived type */

ROUTINE(setup, setup_grid)               /* called as it is */
PARTICLE_OP(push, push_electron)         /* the kernel takes one particle */
VECTOR_OP(kick, kick_vector)             /* the kernel takes one structure and a range of lanes */
LOOP_OP(spread, spread_charge, over=j)   /* the routine's own `do j` loops become parallel */
HOOK(collide, collision)                 /* a ROUTINE that Python may replace */

PARTICLE_OP(deposit, deposit_electron)
LOOP_OP(find_leavers, find_leavers, over=j)
ROUTINE(relax, relax)
ROUTINE(euler, euler)

PARTICLES(ion, (real(8) :: x(3), v(3); integer :: id))
PARTICLE_OP(drift, drift_one, particles=ion)
