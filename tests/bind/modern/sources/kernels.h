SOURCES("*.f*")
#define R(name) ROUTINE(name, name)

R(fill) R(draw) R(level) R(twice) R(thrice) R(branch) ROUTINE(drain, tank::drain)

R(third) R(residual) R(thirds) R(divide) R(regrow) R(bits_of) R(turned) R(turn_all) R(apply_quad) R(narrow) R(widest)
PARTICLES(grain, grain_type)
LOOP_OP(divide_all, divide_all, over=i)

R(describe) R(describe_all) R(describe_any) R(double_it) R(double_all) R(make) R(make_row) R(swap_type) R(keep_it)
R(maybe) R(visit) R(bytes_of) R(either) R(shapes_of) R(row_of) R(grow_row)

R(peak) R(extents) R(scale) R(dot) R(flatten) R(spans_of) R(letters) R(packed) R(each_rank) R(pick)

R(decay) R(grow) R(hidden_rate) R(wide) R(single) R(push_on) R(sweep) R(choose) R(chosen) R(apply) R(is_decay) R(remember)
R(bump) R(run_bare) R(rates) R(mixed_up) R(slopes) R(listed) R(total_slope)
LOOP_OP(rate_all, rate_all, over=i)

R(words)

R(solve) R(counted) R(local_work) R(newton) R(miscounted)

ROUTINE(cross, operator(.cross.)) ROUTINE(norm, operator ( .NORM. )) ROUTINE(same, algebra::operator(.eq.))
ROUTINE(assign, assignment(=))
