"""Random kernels. All are valid Fortran with defined results; some have true dependences."""

import re
from dataclasses import dataclass

from fuzz.exits import side_exit
from fuzz.statements import statements
from fuzz.writer import LOCALS, Scope, Writer, words

LARGE, RECKLESS, NESTED, WITH_EXITS = 0.02, 0.06, 0.1, 0.3  # the share of the kernels that are so
# The variables of shared.f90 that a loop may take as dummies. It must do so with its own data.
OWN_DUMMIES = {
    "x": "real(8) :: x(n)",
    "y": "real(8) :: y(:)",
    "v": "real(8) :: v(3, n)",
    "s": "real(4) :: s(n)",
    "id": "integer :: id(*)",
    "cell": "integer :: cell(n)",
    "out": "real(8) :: out(n, outputs)",
    "ps": "type(particle) :: ps(n)",
}
SHARED_DUMMIES = {
    "tab": "real(8), intent(in) :: tab(0:m + 1)",
    "rho": "real(8), intent(inout) :: rho(0:m + 1)",
    "counts": "integer, intent(inout) :: counts(m)",
    "list": "integer :: list(*)",
    "values": "real(8) :: values(:)",
    "found": "integer :: found",
    **{name: f"real(8) :: {name}" for name in ("total", "top", "last")},
}
_OPENS = re.compile(
    r"(\w+: )?do\b|.*\bthen$|block$|associate|select|case|else|contains|module|.*(subroutine|function) \w+\("
)


@dataclass(frozen=True)
class Kernel:
    """`text` is a module, `entry` its line of the manifest, and `call` runs it in the harness.

    `statements` and `expressions` number the parts that shrinking may add to `omitted`.
    """

    seed: int
    omitted: frozenset
    name: str
    form: str
    text: str
    entry: str
    call: str
    features: frozenset
    statements: tuple
    expressions: tuple


def random_kernel(seed, name="kernel", omitted=frozenset()):
    w = Writer(seed, omitted)
    form = w.pick("arrays", "arrays", "arrays", "arrays", "structures", "particle")
    w.scope = Scope(form, ["return" if form == "particle" else "cycle outer"])
    w.depth, w.is_reckless = 2 if w.chance(LARGE) else 1, w.chance(RECKLESS)
    carries = w.is_reckless and form != "particle"
    w.has_exits = w.chance(WITH_EXITS)
    body = statements(w, w.random.randint(3, 5) if w.depth > 1 else w.pick(1, 2) + w.has_exits, w.depth)
    opening = ""  # it sees the variables that the iteration before has left
    if w.has_exits:
        w.features.add("exits")
        if w.has_index and w.chance(0.3):
            opening = w.part(lambda: side_exit(w))
        else:
            body = "; ".join(filter(None, w.random.sample([body, w.part(lambda: side_exit(w))], 2)))
    used = w.scope.used([opening, body])
    changed = [variable for variable in used if _may_change(variable, "; ".join([body, *w.scope.internals]))]
    starts = (_start(w, variable, carries) for variable in used)
    body = [opening, *starts, body, *(_report(w, variable) for variable in changed)]
    if form == "particle":
        dummies, declarations, entry = ["p"], ["type(particle), intent(inout) :: p"], f"PARTICLE_OP({name}, {name})"
        call = f"do j = 1, n; call {name}(ps(j)); end do"
    else:
        body, over = _looped(w, body, used)
        found = words("\n".join([*body, *w.scope.internals]))
        shared = [variable for variable in SHARED_DUMMIES if w.chance(0.6) and variable in found]
        dummies = ["n", *(variable for variable in OWN_DUMMIES if variable in found), *shared]
        declarations = ["integer :: n, j, row, column", *((OWN_DUMMIES | SHARED_DUMMIES)[d] for d in dummies[1:])]
        entry, call = f"LOOP_OP({name}, {name}, over={over})", f"call {name}({', '.join(dummies)})"
    routine = w.scope.procedure(f"subroutine {name}({', '.join(dummies)})", declarations, body)
    text = _indented(
        [f"module m_{name}", "use shared", "implicit none", "contains", routine, *w.procedures, "end module"]
    )
    features = frozenset(w.features | ({"reckless"} if w.is_reckless else set()))
    return Kernel(seed, omitted, name, form, text, entry, call, features, tuple(w.statements), tuple(w.expressions))


def _start(w, variable, carries):
    """Return the statement that sets a variable at the top of an iteration, unless it is to carry a value."""
    choices = Writer(f"{w.seed} {variable}", w.omitted)  # so that they do not depend on which others are used
    if carries and choices.chance(0.2):
        return ""
    data = {"a": w.own("x"), "b": w.own("y"), "i1": w.own("id"), "u": w.own("v", ":"), "q": f"{w.own('id')} > 9"}
    return f"{variable} = {choices.pick(LOCALS[variable][1], data.get(variable), data.get(variable))}"


def _may_change(variable, text):
    """Return whether the text assigns, passes or associates a variable. Reporting the others would only cost time."""
    return re.search(rf"\b{variable}(\([^;=]*\)|%\w+)? = |(call|associate) [^;]*\b{variable}\b", text) is not None


def _report(w, variable):
    """Return statements that store the last value of a variable, each in a place of its own."""
    values = [(name, value) for name, (_, _, shown) in LOCALS.items() for value in shown]
    return "; ".join(f"{w.own('out', n)} = {value}" for n, (name, value) in enumerate(values, 1) if name == variable)


def _looped(w, body, used):
    """Return the body inside its loop or nest, with statements that read what that leaves, and the value of `over`."""
    before = [f"{variable} = {LOCALS[variable][1]}" for variable in used]
    is_nested, bounds = w.chance(NESTED), w.pick("1, n", "1, n", "1, n", "n, 1, -1", "2, n, 3")
    if w.has_exits:
        bounds = w.pick(bounds, bounds, "1, limit", "limit, 1, -stride")
    after = w.part(lambda: _afterwards(w, used, "row" if is_nested else "j") if w.chance(0.3) else "")
    if not is_nested:
        return [*before, f"outer: do j = {bounds}", *body, "end do outer", after], "j"
    row = ["outer: do column = 1, 7", "j = column + 7*(row - 1)", *body, "end do outer", "j = 7*row"]
    closing = f"{w.own('y')} = column" + "".join(f" + {LOCALS[variable][2][0]}" for variable in used[:2])
    return [*before, "do row = 1, n/7", *before, *row, closing, "end do", after], "(row, column)"


def _afterwards(w, used, index):
    w.features.add("afterwards")
    value = w.pick(index, index == "row" and "column", *(shown for name in used for shown in LOCALS[name][2]))
    whole = w.pick(index, *(name for name in used if name in ("i1", "i2")))
    return w.pick(
        *[f"after = {value}"] * 3,
        f"block; real(8) :: sized(modulo({whole}, 5)); after = size(sized); end block",
        f"block; character(modulo({whole}, 5)) :: sized; after = len(sized); end block",
        f"associate (it => {whole}); after = it; end associate",
        lambda: f"call {w.define(f'subroutine @(); after = {value}; end', internal=True)}()",
    )


def _indented(pieces):
    lines, depth = [], 0
    for line in filter(None, map(str.strip, re.split(r"; |\n", "\n".join(pieces)))):
        depth -= bool(re.match(r"end\b|else|case|contains", line)) + (line == "end select")
        lines.append("  " * depth + line)
        depth += bool(_OPENS.match(line)) + line.startswith("select")
    return "\n".join([*lines, ""])
