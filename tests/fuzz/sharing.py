"""Statements that use what all iterations share: sums, lists, scratch and large tables. `; ` separates statements."""

from fuzz.expressions import array, integer, place, real, tamed, test

MOST_APPENDS = 4  # in one iteration, which the lists have room for


def accumulation(w):
    return w.pick(
        lambda: f"rho({(at := place(w))}) = rho({at}) {w.pick('+', '-')} {tamed(w, w.depth)}",
        lambda: f"rho(1:3) = rho(1:3) + tame({array(w, 0)})",
        lambda: f"counts({(at := place(w))}) = counts({at}) + mod({integer(w, 0)}, 5)",
        lambda: f"total = {tamed(w, w.depth)} + total",
        lambda: w.pick(f"top = max(top, {tamed(w, w.depth)})", "if (a > top) top = a"),
        lambda: f"c = 4 + {tamed(w, 0)}; if (c > peaks({(at := place(w))})) peaks({at}) = c",
        lambda: w.pick("hit({0}) = ({1}) .or. hit({0})", "hit({0}) = hit({0}) .or. ({1})").format(place(w), test(w, 0)),
    )


def module_scratch(w):
    return w.pick(
        lambda: f"last = {real(w)}",
        lambda: f"if ({test(w, 0)}) last = {real(w, 0)}",
        lambda: f"held = {real(w)}; {w.target()} = held*{real(w, 0)}",
        lambda: f"work = {array(w, 0)}; {w.target()} = work({w.small()})",
    )


def append(w):
    """What the guard, the subscripts and the value read may all be overwritten later in the iteration."""
    if w.scope.indices or w.appends == MOST_APPENDS:
        return accumulation(w)
    w.appends += 1
    x, number = w.own("x"), w.own("id")
    store, overwrite = w.pick(
        (f"list(found) = {integer(w)}", f"i1 = 0; {number} = 1"),
        (f"list(found) = {number}", f"{number} = -{number}"),
        (f"values(found) = {real(w)}", f"a = 9; {x} = 3"),
        (f"values(found) = {x}", f"{x} = -1"),
        ("values(found) = u(1 + modulo(i1, 3))", "i1 = i1 + 1; u = 0"),
        (f"values(found) = {x} + found; list(found) = i1", f"{x} = 0; i1 = 4"),
        (f"pairs(:, found) = {w.pick('u(1:2)', w.own('v', '2:3'))}", f"u = 0; {w.own('v', ':')} = 1"),
        ("names(found) = word", "word = 'zz'") if w.chance(0.5) else ("list(found) = i2", "i2 = 0"),
    )
    guard = w.pick("found <= room", f"{x} > 0", f"found <= room .and. {number} > 0", "q", lambda: test(w, 0))
    if w.chance(0.5):
        store = f"if ({guard}) then; {store}; {w.pick('end if', 'end if', 'else; list(found) = -1; end if')}"
    counted = w.pick(
        *[f"found = found + 1; {store}"] * 3, f"{store.replace('(found)', '(found + 1)')}; found = found + 1"
    )
    counted = counted.replace(", found)", ", found + 1)") if not counted.startswith("found") else counted
    outer = w.pick(f"{x} < 1", f"mod({number}, 3) == 0", lambda: test(w))
    return w.pick(
        f"if ({outer}) then; {counted}; end if; {overwrite}; q = .not. q",
        f"if ({outer}) then; {counted}; {overwrite}; end if",
        f"if ({outer}) then; {counted}; end if",
    )


def guarded_read(w):
    """The subscript is out of bounds wherever the guard fails."""
    return w.pick(
        lambda: f"i2 = mod({integer(w, 0)}, 20); if (i2 >= 1 .and. i2 <= m) c = tab(i2) + grid(i2, i2)",
        w.has_index and "if (j > 2 .and. j <= m + 3) b = tab(j - 2)",
    )


def gathers(w):
    """Many scattered reads of a table of over 1 MiB, so that lanes visit the iterations in another order."""
    corner, step = w.declare("integer"), w.declare("integer")
    w.features.add("large table")
    return (
        f"{corner} = modulo(int(9000*{tamed(w, 0)}) + 397*{w.own('id')}, side); do {step} = 1, steps; "
        f"a = 0.5d0*a + sum(large({step}, {corner}:{corner} + 3)); end do"
    )


def dependence(w):
    """Most of these must be refused, or run serially."""
    arrays = w.scope.form == "arrays"
    return w.pick(
        "a = a + 0.01d0*total", "last = 0.5d0*last + a", "b = rho(2)", "top = min(top, 1 + abs(tame(b)))",
        "held = held*0.5d0 + a", "i1 = mod(found, 99)", "counts(1 + modulo(i1, m)) = i2", "a = work(2)",
        arrays and "x(j) = x(max(j - 1, 1)) + 0.1d0", arrays and "y(j) = y(n + 1 - j)", arrays and "a = x(1)",
        arrays and "if (j < n) y(j + 1) = a", arrays and "x(cell(j)) = b", arrays and "v(1, j) = v(2, min(j + 1, n))",
    )  # fmt: skip


WEIGHTS = {accumulation: 8, module_scratch: 4, append: 7, guarded_read: 2, gathers: 2.5}
