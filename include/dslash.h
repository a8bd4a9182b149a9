SOURCES("../fortran/dslash/*.f90")

LOOP_OP(hop_single, dslash_single::hop, over=(site,s,lane))
LOOP_OP(mix_slices_single, dslash_single::mix_slices, over=(site,s,part))

LOOP_OP(hop_double, dslash_double::hop, over=(site,s,lane))
LOOP_OP(mix_slices_double, dslash_double::mix_slices, over=(site,s,part))
