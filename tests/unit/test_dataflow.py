"""The dataflow engine gives what plain iteration over a control-flow graph gives."""

from collections import defaultdict

from fortlane.compiler.analysis.dataflow import Backward, Forward
from fortlane.compiler.ir import Assign, Block, Do, Exit, If, Label, Repeat, Stop
from fortlane.compiler.ir.walk import reads, statements
from unit.random_programs import INDICES, SCALARS, n, out, program, x, y
from unit.support import block, do, leave, let, repeat, seeded, stop, when

END = "end"


def graph(body):
    """Return the successors of each node. A node is a statement, the top of a trip as `(loop,)`, or END."""
    successors, labels = {END: []}, {}

    def link(inner, following):
        for stmt in reversed(inner):
            match stmt:
                case If():
                    successors[stmt] = [link(stmt.then, following), link(stmt.otherwise, following)]
                case Do() | Repeat():
                    successors[stmt] = [(stmt,)]
                    successors[stmt,] = [link(stmt.body, (stmt,)), *([following] if isinstance(stmt, Do) else [])]
                case Block():
                    labels[stmt.label] = following
                    successors[stmt] = [link(stmt.body, following)]
                case Exit():
                    successors[stmt] = [labels[stmt.label]]
                case _:
                    successors[stmt] = [] if isinstance(stmt, Stop) else [following]
            following = stmt
        return following

    link(body, END)
    return successors


def taint(stmt, tainted):
    """Change in place the set of variables that may hold something computed from the first value of `x`."""
    if isinstance(stmt, Assign):
        if reads(stmt) & tainted:
            tainted.add(stmt.target.root)
        elif not stmt.target.indices:
            tainted.discard(stmt.target.root)
    return tainted


class Taint(Forward):
    def __init__(self):
        super().__init__()
        self.before = defaultdict(set)

    def transfer(self, stmt, state):
        self.before[stmt] |= state
        return taint(stmt, state)

    def merge(self, states):
        return set().union(*states)


def needs(stmt, needed):
    """Return the variables that may flow into `out` or decide a branch, given those after a statement."""
    if not isinstance(stmt, Assign):
        return needed | reads(stmt)
    if stmt.target.root not in needed | {out}:
        return needed
    return (needed if stmt.target.indices else needed - {stmt.target.root}) | reads(stmt)


class Needs(Backward):
    def transfer(self, stmt, facts):
        return needs(stmt, facts)

    def next_trip(self, loop, facts):
        return facts - {loop.index}


def test_forward_facts_are_those_of_the_graph():
    for seed, rng in seeded(200):
        body = program(rng)
        successors, wanted, waiting = graph(body), {body[0]: {x}}, [body[0]]
        while waiting:
            node = waiting.pop()
            after = taint(node, set(wanted[node]))
            for following in successors[node]:
                if following not in wanted or not after <= wanted[following]:
                    wanted[following] = wanted.get(following, set()) | after
                    waiting.append(following)
        analysis = Taint()
        assert analysis.sequence(body, {x}) == wanted.get(END), seed
        assert analysis.before == {stmt: wanted[stmt] for stmt in statements(body) if stmt in wanted}, seed


def test_backward_facts_are_those_of_the_graph():
    for seed, rng in seeded(120):
        body = program(rng, may_stop=False)  # the engine lets facts pass back through a `stop`, which is safe
        successors = graph(body)
        wanted, previous = dict.fromkeys(successors, frozenset()), None
        while wanted != previous:
            previous = dict(wanted)
            for node in (node for node in successors if node != END):
                after = frozenset().union(*(wanted[following] for following in successors[node]))
                is_top = isinstance(node, tuple)
                wanted[node] = after - {getattr(node[0], "index", None)} if is_top else needs(node, after)
        assert Needs(body).before == {stmt: wanted[stmt] for stmt in statements(body)}, seed


def test_a_loop_is_visited_until_its_facts_settle():
    t, u, v = SCALARS
    shifts = do(INDICES[0], 1, n, let(y, v), let(v, u), let(u, t), let(t, x))
    assert Taint().sequence((shifts,), {x}) == {x, t, u, v, y}
    assert Needs((shifts, let(out, y))).before[shifts] == {n, x, t, u, v, y}


def test_code_that_control_cannot_reach_is_not_visited():
    label, unreached = Label("done"), let(y, x)
    for body in (
        (stop(), unreached),
        (repeat(let(n, x)), unreached),
        (when(True, stop(), otherwise=[stop()]), unreached),
    ):
        analysis = Taint()
        assert analysis.sequence(body, {x}) is None
        assert unreached not in analysis.before
    assert Taint().sequence((block(label, leave(label), unreached),), {x}) == {x}
