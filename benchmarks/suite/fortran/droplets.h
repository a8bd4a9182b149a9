SOURCES("draws.f90", "droplets.f90")
ROUTINE(droplets_setup, droplets_module::setup)
PARTICLES(droplets_container, droplet)
PARTICLE_OP(droplets, grow)
