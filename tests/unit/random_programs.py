"""Random structured programs on integers, with branches, blocks, exits, loops and scratch variables."""

from fortlane.compiler.ir import LOGICAL, Label
from unit.support import (
    add,
    at,
    block,
    declare,
    do,
    leave,
    let,
    member,
    mul,
    op,
    repeat,
    stop,
    structure,
    sub,
    temporary,
    variable,
    when,
)

n, x, y, out = variable("n"), variable("x"), variable("y"), variable("out", (0, 3))
SCALARS = tuple(temporary(name) for name in "tuv")
INDICES = (temporary("j"), temporary("k"), variable("l"))
work, flag, part = temporary("work", (0, 3)), temporary("flag", of=LOGICAL), variable("part", (0, 3))
record = temporary("record", of=structure(part))


class _Writer:
    def __init__(self, rng, may_stop):
        self.rng, self.may_stop = rng, may_stop
        self.free, self.labels = list(INDICES), []

    def scalar(self):
        return self.rng.choice([*SCALARS, *SCALARS, *INDICES, n, x, y])

    def element(self):
        rng = self.rng
        place = rng.randint(0, 1) if rng.random() < 0.7 else op("modulo", self.scalar(), 2)
        return rng.choice([at(out, place), at(work, place), member(record, at(part, place))])

    def value(self, depth=0):
        rng = self.rng
        if depth == 2 or rng.random() < 0.45:
            return rng.choice([rng.randint(-2, 3), self.scalar(), self.scalar(), self.element()])
        left, right = self.value(depth + 1), self.value(depth + 1)
        match rng.choice(["+", "+", "-", "-", "shift", "shift", "*", "min", "max", "/", "mod"]):
            case "shift":
                return add(self.scalar(), rng.randint(-2, 2))
            case "*":
                return mul(rng.randint(-2, 2), left)
            case "/" | "mod" as name:
                return op(name, left, rng.choice([2, -3]))
            case name:
                return op(name, left, right)

    def test(self):
        rng = self.rng
        compared = op(rng.choice(["<", ">", "==", "/="]), rng.choice([n, self.scalar(), self.scalar()]), self.value(2))
        return rng.choice([compared, compared, compared, flag, op(rng.choice([".and.", ".or."]), flag, compared)])

    def body(self, depth):
        return [stmt for _ in range(self.rng.randint(1, 3 if depth else 5)) for stmt in self.statements(depth)]

    def within(self, label, depth):
        self.labels.append(label)
        body = self.body(depth + 1)
        self.labels.pop()
        return body

    def statements(self, depth):
        rng, label = self.rng, Label("done")
        kinds = ["scratch"] * 6 + ["user", "user", "element", "element", "flag", "automatic"]
        kinds += ["exit"] * 3 * bool(self.labels) + ["stop"] * (self.may_stop and rng.random() < 0.2)
        kinds += ["if", "if", "do", "do", "do", "block", "repeat", "status"] * (depth < 2 + (rng.random() < 0.2))
        match rng.choice(kinds):
            case "scratch":
                return [let(rng.choice(SCALARS), self.value())]
            case "user":
                return [let(rng.choice([x, y]), self.value())]
            case "element":
                return [let(self.element(), self.value())]
            case "flag":
                return [let(flag, rng.choice([True, False, self.test()]))]
            case "automatic":
                size, source = temporary("size"), rng.choice(SCALARS)
                array = temporary("automatic", (size, size))
                setup = [declare(size), let(size, source), declare(array), let(source, self.value())]
                return [*setup, let(at(array, size), self.value()), let(y, at(array, size))]
            case "exit":
                return [when(self.test(), *self.statements(3) * rng.randint(0, 1), leave(rng.choice(self.labels)))]
            case "stop":
                return [when(self.test(), stop())]
            case "if":
                return [when(self.test(), *self.body(depth + 1), otherwise=self.body(depth + 1) * rng.randint(0, 1))]
            case "block":
                return [block(label, *self.within(label, depth), *[leave(label)] * rng.randint(0, 1))]
            case "repeat":
                count = temporary("count")
                tick = [let(count, add(count, 1)), when(op(">", count, 3), leave(label))]
                return [declare(count), let(count, 0), block(label, repeat(*tick, *self.within(label, depth)))]
            case "status":  # an inlined routine returns early with a status, which its caller tests
                status, outer = rng.choice(SCALARS), Label("outer")
                failure = when(self.test(), let(status, rng.choice([0, 1, 1, n])), leave(label))
                routine = block(label, let(status, 0), failure, *self.within(label, depth))
                check = when(op("/=", status, 0), let(x, add(x, 1)), leave(outer))
                return [block(outer, routine, check, let(y, sub(y, 1)))]
        return self.loop(depth) if self.free else []

    def loop(self, depth):
        rng, step = self.rng, self.rng.choice([1, 1, 1, 2, -1, -2])
        first = rng.choice([1, 0, n, self.scalar()])
        last = rng.choice(
            [add(first, step * rng.randint(-2, 2) + rng.randint(0, 1))] * 2 + [op("mod", self.scalar(), 4)]
        )
        index = self.free.pop(rng.randrange(len(self.free)))
        body = self.body(depth + 1)
        self.free.append(index)
        return [do(index, first, last, *body, step=step)]


def program(rng, may_stop=True):
    """Return a body that sets all its scratch first, and ends by showing some of it in the user's variables."""
    scalars = [*SCALARS, *INDICES[:2]]
    elements = [element for place in (0, 1) for element in (at(work, place), member(record, at(part, place)))]
    start = [let(target, rng.choice([0, 2, n, x])) for target in (*scalars, *elements)]
    end = [let(at(out, place), rng.choice([*scalars, *elements])) for place in (2, 3)]
    middle = _Writer(rng, may_stop).body(0)
    return (declare(*scalars, work, flag, record), let(flag, op(">", n, 0)), *start, *middle, *end)
