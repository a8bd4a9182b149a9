"""Assignments, branches, loops and calls, and the choice among all subjects. `; ` separates statements."""

from functools import partial

from fuzz import allocations, arguments, exits, idioms, names, sharing, sizes
from fuzz.expressions import array, complex_value, integer, real, test
from fuzz.writer import INDICES, LOCALS, Scope


def statements(w, count, depth):
    """Return `count` random statements, which hold others to the given depth."""
    return "; ".join(filter(None, (w.part(partial(_statement, w, depth)) for _ in range(count)))) or "continue"


def _statement(w, depth):
    weights = {assignment: 22, jump: 3} | arguments.WEIGHTS | names.WEIGHTS | sizes.WEIGHTS | idioms.WEIGHTS
    weights |= allocations.WEIGHTS
    if w.in_loop:
        weights |= sharing.WEIGHTS | idioms.SHARED_WEIGHTS | {call: 4, sharing.dependence: 40 * w.is_reckless}
    if w.has_exits:
        weights |= exits.weights(w)
    nesting = NESTING_WEIGHTS | names.NESTING_WEIGHTS if depth > 0 else {}
    (write,) = w.random.choices([*weights, *nesting], [*weights.values(), *nesting.values()])
    w.features.add(write.__name__)
    if write in nesting:
        return write(w, lambda: statements(w, w.random.randint(1, w.depth), depth - 1))
    return write(w)


def assignment(w):
    return w.pick(
        *[lambda: f"{w.pick(w.target, w.target, w.target, 'f', w.own('s'))} = {real(w, w.depth + w.chance(0.5))}"] * 5,
        lambda: f"{w.pick('i1', 'i2', w.own('id'))} = mod({integer(w, 2)}, 997)",
        lambda: f"q = {test(w)}",
        lambda: f"h = {complex_value(w)}; h = h/(1 + abs(h))",
        lambda: f"{w.vector()} = {array(w)}",
        lambda: w.pick(lambda: f"where (u > {real(w, 0)}) w = 0.5d0*{array(w, 0)}", "u(2:3) = u(1:2)"),
    )


def jump(w):
    return f"if ({test(w)}) {w.pick(*w.scope.jumps)}"


def call(w):
    """Call a procedure whose body is random too."""
    with w.inside(Scope("callee", ["return"])) as scope:
        body = statements(w, w.depth, 1)
    body = [*(f"{name} = {LOCALS[name][1]}" for name in scope.used([body])), body]
    if w.chance(0.5):
        dummies = [f"real(8) :: r, z({w.pick('3', ':')})", "integer :: n1, n2"]
        name = w.define(scope.procedure("subroutine @(r, z, n1, n2)", dummies, body))
        return f"call {name}({w.pick('a', w.own('x'))}, {w.vector()}, {w.pick('i1', w.own('id'))}, {w.own('cell')})"
    dummies = ["real(8) :: r, z(3)", "real(8), intent(in) :: z0(3)", "integer, value :: n1, n2"]
    name = w.define(scope.procedure("function @(z0, n1, n2) result(r)", dummies, ["z = z0", "r = z(1)", *body]))
    return f"{w.target()} = {name}({array(w, 0)}, {integer(w, 0)}, {w.own('cell')}) - {real(w, 0)}"


def branch(w, nested):
    others = w.pick(" ", " ", lambda: f"else; {nested()}; ", lambda: f"else if ({test(w, 0)}) then; {nested()}; ")
    return f"if ({test(w)}) then; {nested()}; {others.lstrip()}end if"


def rare_branch(w, nested):
    """A costly branch that few iterations take, so that lanes are compacted."""
    target = w.pick("a", "b", w.own("y"))
    costly = w.pick(
        f"sin({target}) + exp(-abs({real(w, 0)}))", " + ".join(f"{n}/(2 + {target}**2 + {n})" for n in "123456")
    )
    return f"if (mod({w.own('id')}, {w.pick('3', '7', '17')}) == 0) then; {target} = {costly}; {nested()}; end if"


def uneven_loop(w, nested):
    """A costly loop whose length differs much between iterations, so that lanes are compacted."""
    index, target = w.declare("integer"), w.pick("a", "b", w.own("y"))
    step = f"{target} = {target}/(1 + {target}**2) + sqrt(abs({real(w, 0)}))"
    return f"do {index} = 1, abs({w.own('id')})/3; {step}; end do; {nested()}"


def select(w, nested):
    cases = "; ".join(f"case {case}; {nested()}" for case in w.pick(["(0, 2)", "default"], ["(:-1)", "(3:)"]))
    return f"select case (mod({integer(w, 0)}, 5)); {cases}; end select"


def skip(w, nested):
    label, condition = w.number(), test(w, 0)
    w.scope.jumps.append(f"goto {label}")
    body = nested()
    w.scope.jumps.pop()
    return f"if ({condition}) goto {label}; {body}; {label} continue"


def search(w, nested):
    index, value = w.declare("integer"), real(w, 0)
    hit = w.pick(f"{value} < tab(@)", f"tab(@ - 1) <= {value} .and. {value} < tab(@)", f"grid(@, 2) > {value}")
    opening = f"do @ = {w.pick('1', '2', 'period + 1')}, period"
    return w.pick(
        lambda: f"{opening}; if ({hit}) then; {assignment(w)}; exit; end if; end do; i1 = @",
        lambda: f"{opening}; if ({hit}) cycle; {assignment(w)}; exit; end do; i2 = @",
        lambda: f"@ = 1; do while (@ < period .and. {hit}); @ = @ + 1; end do; i1 = @",
    ).replace("@", index)


def loop(w, nested):
    scope, name = w.scope, f"inner{w.number()}"
    index = INDICES[len(scope.indices)]
    last = w.pick("3", "2", "merge(3, 1, option)", f"modulo({integer(w, 0)}, 4)")
    opening = w.pick(
        f"{name}: do {index} = 1, {last}",
        f"{name}: do {index} = {last}, 1, -1",
        f"{name}: do {index} = 1, {last}, 2",
        f"{index} = 0; {name}: do while ({index} < 3 .and. {test(w, 0)}); {index} = {index} + 1",
    )
    scope.indices.append(index)
    scope.jumps += [f"exit {name}", f"cycle {name}"]
    body = nested()
    del scope.jumps[-2:], scope.indices[-1]
    return f"{opening}; {body}; end do {name}" + (f"; i1 = {index}" if w.chance(0.3) else "")


NESTING_WEIGHTS = {branch: 10, rare_branch: 4, uneven_loop: 2, select: 2, skip: 2, search: 3, loop: 7}
