SOURCES("electrons.f90")
PARTICLES(electron, electron_type)
