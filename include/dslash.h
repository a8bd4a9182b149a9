SOURCES("../fortran/dslash/dslash.F90")
/* A field has room for 8 lanes. FFLAGS("-DDSLASH_LANES=16") suits single precision on 512-bit vectors. */

LOOP_OP(hop_single, dslash_single::hop, over=(site,s,lane))
LOOP_OP(mix_slices_single, dslash_single::mix_slices, over=(site,s,part))

LOOP_OP(hop_double, dslash_double::hop, over=(site,s,lane))
LOOP_OP(mix_slices_double, dslash_double::mix_slices, over=(site,s,part))
