"""Random loops that are near an idiom. Small slips make many of them unsafe."""

from fortlane.compiler.ir import Label
from unit.random_loops import a, grid, i, j, k, m, n, out, p, s, table, total, x, y
from unit.support import add, at, block, do, leave, let, mul, op, repeat, sub, variable, when

pile, sized = variable("pile", (-40, 40)), variable("sized", (0, add(m, 1)))
top, left, right = (variable(name) for name in ("top", "left", "right"))


def _slip(rng, value):
    """Return a value, or now and then one of its neighbours."""
    return value if rng.random() < 0.88 else add(value, rng.choice([-1, 1]))


def _data(rng, *indices):
    return op(">", at(table, add(rng.choice([i, *indices]), add(i, rng.randint(0, 9)))), rng.choice([-1, 0, 1]))


def _use(value):
    return let(at(out, i), add(at(out, i), value))


def stack_loop(rng):
    """Return a loop that pushes on a stack in either direction, and pops or scans it."""
    way, lag = rng.choice([1, 1, -1]), rng.choice([0, 0, 1])  # with a lag, the counter names the next free place

    def last():
        return _slip(rng, sub(top, way * lag))

    def holds():
        return op(">" if way > 0 else "<", last(), 0)

    def step(depth, labels, indices):
        def inner(labels=labels, indices=indices):
            return [stmt for _ in range(rng.choice([1, 1, 2])) for stmt in step(depth + 1, labels, indices)]

        label = Label("done")
        kinds = ["push"] * 4 + ["pop", "peek"] + ["exit"] * bool(labels)
        match rng.choice(kinds + ["if", "else", "do", "walk", "block"] * (depth < 2)):
            case "push":
                return [let(top, _slip(rng, add(top, way))), let(at(pile, last()), i)]
            case "pop":
                return [when(holds(), _use(at(pile, last())), let(top, sub(top, way)))]
            case "peek":
                return [when(holds(), _use(at(pile, last())))]
            case "exit":
                return [when(_data(rng, *indices), leave(rng.choice(labels)))]
            case "if" | "else" as kind:
                return [when(_data(rng, *indices), *inner(), otherwise=inner() if kind == "else" else ())]
            case "do":
                index = (j, k)[depth]
                return [do(index, 1, rng.choice([m, 3, at(table, i)]), *inner(indices=(*indices, index)))]
            case "walk":
                count = (left, right)[depth]
                ends = when(op(".or.", op(".not.", holds()), op(">", count, 3)), leave(label))
                pop = _use(at(pile, last())), let(top, sub(top, way)), let(count, add(count, 1))
                return [let(count, 0), block(label, repeat(ends, *pop, *inner((*labels, label), (*indices, count))))]
        return [block(label, *inner((*labels, label)))]

    body = [stmt for _ in range(rng.randint(1, 3)) for stmt in step(0, (), ())]
    scan = do(j, _slip(rng, way), last(), _use(at(pile, j)), step=way)
    return do(i, 1, 4, let(top, way * lag), *body, scan)


def recurrence_loop(rng):
    """Return a loop that fills scratch of run-time size in pieces, each from its neighbour, and then reads it."""
    work = rng.choice([pile, pile, sized])
    end = rng.choice([m, add(m, 1), at(table, i), op("min", m, at(table, i))])
    way = rng.choice([1, -1])
    first, last = (1, end)[::way]
    read = at(work, _slip(rng, sub(j, way)))
    body = rng.choice(
        [
            [let(at(work, first), i), do(j, _slip(rng, add(first, way)), last, let(at(work, j), read), step=way)],
            [do(j, first, last, let(at(work, j), i), when(op("/=", j, _slip(rng, first)), _use(read)), step=way)],
            [do(j, 2, sub(end, 1), let(at(work, j), i)), let(at(work, _slip(rng, 1)), 0), let(at(work, end), i)],
            [do(j, rng.choice([0, 1]), end, let(at(work, j), i))],
        ]
    )
    anywhere = at(work, op("modulo", at(table, i), 4))
    ends = [
        [do(k, _slip(rng, 1), _slip(rng, rng.choice([end, end, n])), _use(at(work, k)))],
        [_use(anywhere)],
        [let(anywhere, add(anywhere, i)), _use(anywhere)],
    ]
    return do(i, 1, 4, *body, *rng.choice(ends))


def switched_loop(rng):
    """Return a loop that sets and reads a scalar under tests, most of which it does not change."""

    def test():
        fixed = [op(">", p, 0), op("==", m, 2), op("/=", m, 2), op("<", m, 2), op(">", n, m)]
        return rng.choice([*fixed, *fixed, op(rng.choice([".and.", ".or."]), *rng.sample([*fixed, _data(rng)], 2))])

    def step(depth, stores):
        match rng.choice(["plain"] * depth * 2 + ["if", "if", "else", "do", "exit", "data"] * (depth < 2)):
            case "if":
                return when(test(), step(depth + 1, stores))
            case "else":
                return when(test(), step(depth + 1, stores), otherwise=[step(depth + 1, not stores)])
            case "do":
                return do((j, k)[depth], 1, m, step(depth + 1, stores))
            case "exit":
                label = Label("return")
                return block(label, when(test(), leave(label)), step(depth + 1, stores))
            case "data":
                return when(_data(rng), step(depth + 1, stores))
        return let(x, i) if stores else _use(x)

    return do(i, 1, 4, step(0, True), step(0, rng.random() < 0.5), _use(x) if rng.random() < 0.5 else step(0, False))


def blocked_loop(rng):
    """Return a loop whose subscripts are strips, numbers of blocks, or rows of a flattened array."""
    width = rng.choice([m, m, s, 2, 3])
    first, last = rng.choice([(1, mul(3, n)), (p, add(p, 9)), (n, p), (0, 7)])
    shifted = rng.choice([sub(i, first), sub(i, 1), i, add(i, width), sub(n, i)])
    number, stride = op("/", shifted, _slip(rng, width)), rng.choice([n, n, m, add(n, 1), 16])
    end = _slip(rng, add(i, sub(width, 1)))
    clamps = [[let(y, op("min", end, last))], [let(y, end), when(op(">", y, last), let(y, last))]]
    clamps += [
        [when(op(">", _slip(rng, end), last), let(y, last), otherwise=[let(y, end)])],
        [let(y, op("max", end, n))],
    ]
    rest = rng.choice([op("mod", shifted, _slip(rng, width)), sub(shifted, mul(width, number))])
    row = add(i, mul(stride, j))
    step, body = rng.choice(
        [
            (width, [let(at(a, number), at(a, _slip(rng, number)))]),
            (width, [do(j, 1, 2, let(at(a, add(mul(rng.choice([1, 2, m]), number), j)), i))]),
            (width, [*rng.choice(clamps), do(j, i, y, let(at(a, j), at(a, _slip(rng, j))))]),
            (1, [let(at(grid, rest, number), at(grid, _slip(rng, rest), _slip(rng, number)))]),
            (rng.choice([1, 1, -1, s]), [do(j, 0, 2, let(at(a, row), at(a, _slip(rng, add(row, stride)))))]),
        ]
    )
    return do(i, *rng.choice([(first, last), (first, last), (1, n)]), *body, step=step)


def counting_loop(rng):
    """Return a loop that steps a counter under tests and in inner loops, and uses it."""

    def step(depth):
        match rng.choice(["add"] * 3 + ["use"] * 2 + ["relay"] + ["if", "do", "do", "exit"] * (depth < 2)):
            case "add":
                return let(top, add(top, rng.choice([1, 1, 2, -1, s, m])))
            case "relay":
                return block(Label("call"), let(left, add(top, m)), let(top, add(left, rng.choice([1, s, i]))))
            case "use":
                return let(at(out, i), sub(top, mul(2, op("mod", at(out, i), 99))))
            case "if":
                return when(rng.choice([op(">", p, 0), _data(rng)]), step(depth + 1), otherwise=[step(depth + 1)])
            case "do":
                ends = rng.choice([(1, m, 1), (m, 1, -1), (1, n, 2), (1, i, 1), (n, m, s)])
                return do((j, k)[depth], *ends[:2], step(depth + 1), step(depth + 1), step=ends[2])
        label = Label("cycle")
        return block(label, step(depth + 1), when(_data(rng), leave(label)), step(depth + 1))

    start = [let(top, i)] if rng.random() < 0.3 else []
    first, last, stride = rng.choice([(1, n, 1), (n, 1, -1), (m, 9, 2), (n, p, s)])
    return do(i, first, last, *start, step(0), step(0), let(at(a, i), top), step=stride)


def listing_loop(rng):
    """Return a loop that stores and loads elements at a counter and near it, while the counter moves."""

    def element():
        return at(grid, rng.choice([1, 1, 1, 2, m]), rng.choice([top, top, top, y, i]))

    def step(depth):
        plain = [let(element(), rng.choice([i, sub(i, element())]))] * 3 + [_use(element())] * 3
        plain += [let(top, add(top, 1)), let(y, top)]
        if depth or rng.random() < 0.75:
            return rng.choice(plain)
        inner = step(1), step(1)
        return rng.choice([when(op(">", element(), 0), *inner), do(j, 1, m, *inner)])

    return do(i, 1, 4, when(_data(rng), let(top, add(top, 1))), *(step(0) for _ in range(8)))


def depositing_loop(rng):
    """Return a loop that loads two elements into locals, changes those, and stores them, with other things between."""
    places = [y, rng.choice([add(y, 1), add(y, 1), y, at(table, add(i, 1))])]

    def steps(holder, place):
        term = rng.choice([i, i, at(table, i), left, total])
        changes = [let(holder, add(holder, term)), let(holder, op("max", holder, i)), let(holder, sub(term, holder))]
        changes += [when(_data(rng), let(holder, add(holder, 1))), do(j, 1, m, let(holder, sub(holder, j)))] * 2
        load = let(holder, rng.choice([at(a, place), add(at(a, place), i)]))
        ends = [[let(at(a, place), holder)]] * 3 + [[when(op(">", i, holder), let(at(a, place), add(holder, 1)))]]
        ends += [[let(x, add(holder, 1)), let(at(a, _slip(rng, place)), x)]]
        return [load, *rng.sample(changes, rng.randint(0, 2)), *rng.choice(ends)]

    others = [let(y, add(y, 1)), _use(left), _use(x), _use(at(a, y)), let(total, right), let(at(a, 1), 0)]
    queues, body = [steps(left, places[0]), steps(right, places[1]), rng.sample(others, rng.choice([0, 0, 1]))], []
    while queues := [queue for queue in queues if queue]:
        body.append(rng.choice(queues).pop(0))
    return do(i, 1, 5, let(y, op("modulo", at(table, i), 3)), *body)
