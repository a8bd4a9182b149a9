"""Statements in which iterations meet, but that a rule proves safe. `; ` separates statements."""

from fuzz.expressions import array, integer, place, real, tamed, test


def _is_first_use(w, counter):
    """Return whether an iteration may step this counter here. The arrays have room for one such statement."""
    if w.scope.indices or counter in w.counters:
        return False
    w.counters.add(counter)
    return True


def second_counter(w):
    if not _is_first_use(w, "slot"):
        return extreme_with_place(w)
    step = f"slot = slot + {w.pick('1', '2', 'stride')}"
    use = w.pick(
        lambda: f"spaced(slot) = {real(w, 0)}",
        lambda: f"spaced(slot) = spaced(slot) + {tamed(w, 0)}; {w.target()} = slot",
        lambda: f"{w.target()} = spaced(slot)",
    )
    return w.pick(
        f"{step}; {use}",
        f"{use}; {step}",
        f"if (option) {step}; {use}",
        f"do @ = 1, stride; slot = slot + 1; {use}; end do".replace("@", w.declare("integer")),
    )


def compaction(w):
    if not w.has_index or not _is_first_use(w, "survivors"):
        return extreme_with_place(w)
    own = w.own(w.pick("x", "y", "id"))
    moved = f"{own.replace('j', 'survivors')} = {w.pick(own, own, f'-{own}')}"
    return f"if ({test(w, 0)}) then; survivors = survivors + 1; {moved}; end if"


def extreme_with_place(w):
    best, at = w.pick(("best(1)", "best_at(1)"), (f"best({w.own('cell')})", f"best_at({w.own('cell')})"))
    value, relation = w.pick("a", "c", w.own("x")), w.pick(">", ">=", "<")
    found_at = w.pick(w.own("id"), w.has_index and "j")
    return f"if ({value} {relation} {best}) then; {best} = {value}; {at} = {found_at}; end if"


def ordered_update(w):
    return w.pick(
        lambda: f"factor = factor{w.pick('*', '/')}(1 + {tamed(w, 0)}/999)",
        lambda: f"digest = ieor(digest, {integer(w, 0)})",
        lambda: f"bits = {w.pick('ibset', 'ibclr')}(bits, modulo({integer(w, 0)}, 31))",
        lambda: f"bits = ior(bits, iand({integer(w, 0)}, 255))",
    )


def sum_through_a_local(w):
    at, held = place(w), w.pick("i2", w.declare("integer"))
    if "i2" in at:
        held = w.declare("integer")
    return f"{held} = counts({at}); {held} = {held} + mod({w.own('id')}, 5); counts({at}) = {held}; {held} = 1"


def set_under_a_switch(w):
    switch = w.pick("option", ".not. option", "is_tracing", "stride == 2")
    return f"if ({switch}) held = {real(w, 0)}; {w.pick(' ', f'if ({switch}) ').lstrip()}{w.target()} = held"


def stack(w):
    pile, height, index = w.declare("real(8)", "(8)"), w.declare("integer"), w.declare("integer")
    pushed = f"if (tab({index}) > {real(w, 0)}) then; {height} = {height} + 1; {pile}({height}) = {index}*a; end if"
    use = w.pick(
        f"b = sum({pile}(1:{height}))",
        f"if ({height} > 0) b = {pile}({height})",
        f"do while ({height} > 0); b = b/2 + {pile}({height}); {height} = {height} - 1; end do",
    )
    return f"{height} = 0; do {index} = 1, {w.pick('period', w.own('cell'))}; {pushed}; end do; {use}"


def bit_patterns(w):
    return w.pick(
        lambda: f"{w.target()} = transfer(iand(transfer({tamed(w, 0)}, 1_8), z'7FFFFFFF00000000'), 1d0)",
        lambda: f"i2 = iand(transfer(real({tamed(w, 0)}), 1), int(z'FF'))",
    )


def selection(w):
    values, mask = array(w, 0), f"{array(w, 0)} > {real(w, 0)}"
    return w.pick(
        lambda: f"{w.target()} = sum(pack({values}, {mask}))",
        lambda: f"{w.vector()} = pack({values}, {mask}, tab(1:3))",
        lambda: f"{w.vector()} = eoshift({values}, {w.pick('1', '-2', 'mod(i1, 4)')}, {real(w, 0)})",
        lambda: f"i2 = findloc({mask}, .true., 1{w.pick(' ', ', back=.true.')})",
    )


WEIGHTS = {stack: 2, bit_patterns: 1, selection: 2}
SHARED_WEIGHTS = {
    second_counter: 4,
    compaction: 3,
    extreme_with_place: 3,
    ordered_update: 3,
    sum_through_a_local: 2,
    set_under_a_switch: 2,
}
