"""Maps: the generated loops that apply a routine of scalars to arrays, for a MAP_OP or an elemental ROUTINE."""
