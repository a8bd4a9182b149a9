SOURCES("*.f*")
#define R(name) ROUTINE(name, name)

R(fill) R(draw) R(level) R(twice) R(thrice) ROUTINE(drain, tank::drain)

R(third) R(residual) R(thirds) R(divide) R(regrow) R(bits_of) R(turned) R(turn_all) R(apply_quad) R(narrow) R(widest)
PARTICLES(grain, grain_type)
LOOP_OP(divide_all, divide_all, over=i)
