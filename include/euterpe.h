SOURCES("../fortran/euterpe/*.f90")

PARTICLES(ion, marker_type)

PARTICLE_OP(pull, pull_marker)
PARTICLE_OP(push, push_marker)
PARTICLE_OP(gather, gather_marker)
PARTICLE_OP(locate, locate_marker)
PARTICLE_OP(moments, add_moments)
