SOURCES("draws.f90", "field_lines.f90")
ROUTINE(field_lines_setup, field_lines_module::setup)
PARTICLES(field_lines_container, field_line)
PARTICLE_OP(field_lines, follow)
