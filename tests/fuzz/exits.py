"""Branches that cannot be compiled, and that read and change anything. `; ` separates statements."""

from fuzz.expressions import integer, place, real, tamed, test


def side_exit(w):
    """The cold code is a branch, or all that follows an early jump."""
    trigger, cold = _trigger(w), _cold_code(w)
    if w.chance(0.2):
        return f"if (.not. ({trigger})) {w.pick(*w.scope.jumps)}; {cold}"
    leaves = w.has_index and w.chance(0.15)
    ending = w.pick("exit outer", "return") if leaves else w.pick(*["continue"] * 3, w.pick(*w.scope.jumps))
    return f"if ({trigger}) then; {cold}; {ending}; end if"


def jump_out(w):
    return f"if ({w.pick('j == n/2', 'j == n - 1', lambda: _trigger(w))}) {w.pick('exit outer', 'return')}"


def first_call(w):
    """The set-up may be code that could be compiled."""
    set_up = w.pick(lambda: _cold_code(w), lambda: f"offset = {tamed(w, 0)}")
    return f"if (is_first) then; {set_up}; is_first = .false.; end if; {w.target()} = {real(w, 0)} + offset"


def _trigger(w):
    number, cell = w.own("id"), w.own("cell")
    rare = w.pick(
        f"{number} == 17",
        f"{number} == -9 .and. {cell} == 2",
        w.has_index and f"mod(j, {w.pick('5', '61', '3001')}) == 4",
        w.has_index and "j == n/3",
    )
    switch = w.pick("option", ".not. option", "is_tracing", "allocated(no_array)", "gain < 0.7d0")
    return w.pick(*[rare] * 4, *[f"{switch} .and. {rare}"] * 2, switch, f"{test(w, 0)} .and. {rare}", test(w, 0))


def _cold_code(w):
    kinds = [_uncompiled, *(w.pick(lambda: _reads, lambda: _changes) for _ in range(w.random.randint(0, 3)))]
    w.random.shuffle(kinds)
    return "; ".join(filter(None, (w.part(lambda kind=kind: kind(w)) for kind in kinds))) or "continue"


def _uncompiled(w):
    return w.pick(
        lambda: f"{w.target()} = recursed({real(w, 0)}, 2)",
        lambda: f"{w.target()} = through_text({tamed(w, 0)})",
        w.in_loop and (lambda: f"write (journal, *) {integer(w, 0)}, {tamed(w, 0)}"),
        w.in_loop and (lambda: f"call disturb({w.random.randint(1, 7)}, {tamed(w, 0)})"),
    )


def _other(w, name):
    """Return a datum of another iteration."""
    which = w.pick("min(j + 1, n)", "max(j - 1, 1)", "n + 1 - j", "1 + mod(j + 40, n)")
    return w.own(name).replace("j", which)


def _reads(w):
    if not w.in_loop:
        return f"{w.target()} = {w.pick('held', 'work(2)', 'offset')}"
    value = w.pick(
        "total", f"rho({place(w)})", "top", "last", "held", "work(2)", "found", "list(max(found, 1))",
        "values(found + 1)", "sum(counts)", "peaks(2)", "count(hit)", "a + b", "sum(u)", "i1", "c",
        "slot", "spaced(slot + 1)", "survivors", "best(1) + best_at(1)", "factor", "ieor(bits, digest)",
        *[w.has_index and (lambda: _other(w, w.pick("x", "y", "v", "id")))] * 4,
    )  # fmt: skip
    if value.startswith(("total", "rho")):
        w.features.add("reads a sum")
    return f"{w.target()} = {value}"


def _changes(w):
    if not w.in_loop:
        return f"{w.target()} = {real(w)}"
    return w.pick(
        "total = 0.5d0*total", "rho(2) = 0", "top = -1", "last = 2*last", "held = 3", "work = 1", "counts = counts/2",
        "found = found/2", "peaks = -1", "hit = .false.", "i1 = i1 + 1", "q = .not. q",
        "slot = 1 + slot/2", "survivors = survivors/2", "best = 0", "factor = 1", "bits = 0",
        *[lambda: f"call disturb({w.random.randint(1, 7)}, {tamed(w, 0)})"] * 4,
        *[w.has_index and (lambda: f"{_other(w, w.pick('x', 'y', 'v'))} = {real(w, 0)}")] * 3,
        w.has_index and (lambda: f"{_other(w, 'cell')} = {place(w)}"),
        w.has_index and (lambda: f"{_other(w, 'id')} = {w.pick('17', '18')}"),
    )  # fmt: skip


def weights(w):
    """Return the weights of these statements where the writer stands."""
    return {side_exit: 20, first_call: 4 * w.in_loop, jump_out: 3 * w.has_index}
