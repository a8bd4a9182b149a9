SOURCES("draws.f90", "collisions.f90")
ROUTINE(collisions_setup, collisions_module::setup)
PARTICLES(collisions_container, ion)
PARTICLE_OP(collisions, scatter)
