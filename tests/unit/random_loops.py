"""Random candidates for a parallel loop. Each family is made so that some of its loops are safe and some are not."""

from fortlane.compiler.ir import LOGICAL, Label
from unit.support import (
    add,
    affine,
    at,
    block,
    declare,
    do,
    leave,
    let,
    mul,
    op,
    repeat,
    sub,
    temporary,
    variable,
    when,
)

LARGE = (-9999, 9999)
i, j, k, n, m, s, p = (variable(name) for name in "ijknmsp")
a, grid, table, out = (
    variable("a", LARGE),
    variable("grid", LARGE, LARGE),
    variable("table", LARGE),
    variable("out", LARGE),
)
t, x, y, total = temporary("t"), variable("x"), variable("y"), variable("total")
work, square, sums = variable("work", 4), variable("square", 2, 2), variable("sums", 4)
flag = variable("flag", of=LOGICAL)


def inputs(rng):
    """Return the first values of the scalars. `m` is often a subscript of `work`, and `s` may be a step."""
    sizes = {n: rng.randint(0, 6), y: rng.randint(0, 6), m: rng.randint(0, 4)}
    return sizes | {s: rng.choice([-3, -2, -1, 1, 2, 3]), p: rng.randint(-9, 9)}


def _outer(rng, *body):
    step = rng.choice([1, 1, 1, 2, 3, -1, -1, -2, s])
    low, high = rng.choice([(1, n), (1, n), (1, 4), (0, 5), (m, n), (-2, m), (n, add(n, 3))])
    is_rising = rng.random() < 0.5 if step is s else step > 0
    if rng.random() < 0.1:  # the bounds are evaluated once, so the body may change them
        high, body = y, (*body, let(y, i))
    return do(i, *((low, high) if is_rising else (high, low)), *body, step=step)


def _test(rng):
    return op(">", rng.choice([at(table, i), at(table, i), at(table, add(i, 1)), p]), 0)


class _Subscripts:
    """The subscripts of one dimension. Most have the same slopes, as in real code, and differ in their offsets."""

    def __init__(self, rng):
        self.rng = rng
        self.slopes = {index: self._slope(index) for index in (i, j, k)}
        self.offset = self._offset()

    def _slope(self, index):
        return self.rng.choice([0, 1, 1, 1, -1, 2, -2, 3, 4, -5, 6, s, m, p] if index is i else [0, 1, 1, -1, 2, s, i])

    def _offset(self):
        return self.rng.choice([0, 0, 0, 1, -1, 2, -3, 4, 7, n, m, p, mul(2, n), at(table, m), op("/", p, 2)])

    def draw(self, indices):
        rng = self.rng
        value = self.offset if rng.random() < 0.5 else self._offset()
        for index in indices:
            value = affine(self.slopes[index] if rng.random() < 0.85 else self._slope(index), index, value)
        if rng.random() < 0.9:
            return value
        tangled = [op("/", value, 2), op("mod", value, 3), op("abs", value), op("min", value, m), at(table, value)]
        return rng.choice([*tangled, add(value, mul(i, i)), add(value, at(table, i)), op("neg", value)])


def subscripted_loop(rng):
    """Return a loop that reads and writes one array, with inner loops, branches, and subscripts in a temporary."""
    array = rng.choice([a, a, grid])
    dimensions = [_Subscripts(rng) for _ in array.dims]

    def store(indices):
        target, source = ([dimension.draw(indices) for dimension in dimensions] for _ in range(2))
        before = []
        if rng.random() < 0.25:
            before.append(let(t, target[0]))
            changes = [when(_test(rng), let(t, add(t, 1))), do(x, 1, m, let(t, add(t, 1))), let(t, sub(t, 2))]
            before += rng.sample(changes, rng.randint(0, 1))
            target[0] = t
        return [*before, let(at(array, *target), rng.choice([1, at(array, *source), at(array, *source)]))]

    def statements(indices):
        if len(indices) == 3 or rng.random() < 0.65:
            return store(indices) if rng.random() < 0.85 else [when(_test(rng), *store(indices))]
        index, step = (j, k)[len(indices) - 1], rng.choice([1, 1, 1, -1, -1, 2, -2, s])
        ends = rng.choice([(0, 1), (1, 3), (0, 2), (1, m), (1, m), (-1, m), (1, indices[-1]), (1, at(table, i))])
        is_rising = rng.random() < 0.5 if step is s else step > 0
        return [do(index, *(ends if is_rising else ends[::-1]), *statements((*indices, index)), step=step)]

    return _outer(rng, declare(t), *(stmt for _ in range(rng.choice([1, 1, 2])) for stmt in statements((i,))))


def scratch_loop(rng):
    """Return a loop that fills some of a variable and then reads some of it, under branches, loops and exits."""
    used = rng.choice([x, work, work, work, square])

    def element(indices):
        moving = [form for index in indices for form in [index] * 6 + [sub(5, index), add(index, 1), mul(2, index)]]
        return at(used, *(rng.choice([1, 2, *([m, y, 4] if used is work else []), *moving]) for _ in used.dims))

    def test():
        return op(">", y, 1) if rng.random() < 0.3 else _test(rng)

    def statement(stores, indices, labels, depth):
        def inner(indices=indices, labels=labels):
            return [statement(stores, indices, labels, depth + 1) for _ in range(rng.choice([1, 1, 2]))]

        kinds = ["plain"] * 4 + ["exit"] * bool(labels) * 2
        kinds += ["if", "if", "else", "block", "repeat", "y"] * (depth < 2) + ["do"] * 5 * (
            len(indices) < len(used.dims)
        )
        label = Label("done")
        match rng.choice(kinds):
            case "if":
                return when(test(), *inner())
            case "else":
                return when(test(), *inner(), otherwise=inner())
            case "block":
                return block(label, *inner(labels=(*labels, label)))
            case "repeat":
                return block(label, repeat(*inner(labels=(*labels, label)), leave(label)))
            case "exit":
                return when(test(), leave(rng.choice(labels)))
            case "y":
                return let(y, rng.choice([1, 2, sub(5, y), add(op("modulo", i, 4), 1)]))
            case "do":
                index, step = (j, k)[len(indices)], rng.choice([1, 1, 1, 1, -1, -1, 2])
                ends = rng.choice([(1, 4), (1, 4), (1, 2), (2, 3), (1, 3), (1, m), (1, m), (1, y)])
                ends = ends if used is work else rng.choice([(1, 2), (1, 2), (2, 2), (1, m)])
                return do(index, *ends[:: 1 if step > 0 else -1], *inner((*indices, index)), step=step)
        if stores == (rng.random() < 0.9):
            return let(element(indices), i)
        return let(at(out, i), element(indices))

    cycle = Label("cycle")
    phases = [True] * rng.randint(1, 3) + [False]
    body = [statement(stores, (), (cycle,) * (rng.random() < 0.2), 0) for stores in phases]
    return do(i, 1, 4, let(y, add(op("modulo", at(table, i), 4), 1)), block(cycle, *body))


def accumulating_loop(rng):
    """Return a loop that updates a scalar or a small array, in forms that are accumulations or just miss being so."""
    used = rng.choice([total, sums, sums, flag])

    def element():
        return at(used, *(rng.choice([1, 2, add(op("modulo", at(table, i), 2), 1)]) for _ in used.dims))

    def update(family):
        target, term = element(), rng.choice([at(table, i), at(table, sub(9, i)), i])
        old = target if rng.random() < 0.9 else element()
        if used is flag:
            return let(target, op({"min": ".and.", "max": ".or."}.get(family, ".neqv."), old, _test(rng)))
        if family == "sum":
            values = [add(old, term), add(term, old), sub(old, term), sub(add(term, old), 2), sub(term, sub(1, old))]
        elif family in ("min", "max"):
            test = op("<" if family == "min" else ">", term, old)
            values = [op(family, old, term), op(family, term, op(family, old, 2)), op("merge", term, old, test)]
        else:
            values = [sub(term, old), mul(old, term), add(old, old), add(op("max", old, 0), term), term]
            values += [op("min", add(old, 1), term), op("min", op("max", old, term), 3), add(op("neg", old), term)]
            values += [op("merge", term, old, op(">", i, old))]
        return let(target, rng.choice(values))

    def statement(family):
        stmt = update(family if rng.random() < 0.75 else rng.choice(["sum", "min", "max", "other", "other"]))
        use = when(flag, let(at(out, i), 1)) if used is flag else let(at(out, i), element())
        return rng.choice([stmt] * 6 + [when(_test(rng), stmt), do(j, 1, m, stmt), use])

    family = rng.choice(["sum", "sum", "min", "max"])
    return _outer(rng, *(statement(family) for _ in range(rng.randint(1, 3))))
