SOURCES("../fortran/mhd/*.f90")

LOOP_OP(fill_ghosts, fill_ghosts, over=(n,k,j,i))
LOOP_OP(signal_speed, signal_speed, over=(k,j,i))

/* The non-advection phase. */
LOOP_OP(find_stress, find_stress, over=(k,j,i))
LOOP_OP(accelerate, accelerate, over=(k,j,i))
LOOP_OP(trace_edges, trace_edges, over=(k,j,i))
LOOP_OP(add_tension, add_tension, over=(k,j,i))
LOOP_OP(compress, compress, over=(k,j,i))
LOOP_OP(add_ohmic_heat, add_ohmic_heat, over=(k,j,i))
LOOP_OP(induce, induce, over=(k,j,i))

/* CIP, for one quantity at a time. */
LOOP_OP(find_courant, find_courant, over=(k,j,i))
LOOP_OP(update_derivatives, update_derivatives, over=(k,j,i))
LOOP_OP(advect, advect, over=(k,j,i))
