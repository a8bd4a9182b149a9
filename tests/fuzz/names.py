"""Statements in which a name may mean more than one entity, or a part of one. `; ` separates statements."""

from fuzz.expressions import array, integer, real, tamed, test


def host_subroutine(w):
    """An internal procedure changes its host's variables, some of which its own names hide."""
    hidden = w.pick("; ", "; real(8) :: a; a = 4; ", "; integer :: i1; i1 = 5; ", "; real(8), parameter :: gain = 3; ")
    name = w.define(f"subroutine @(){hidden}{w.target()} = {real(w)}; i2 = mod(i1 + i2, 9); end", internal=True)
    return f"call {name}()"


def host_function(w):
    """The dummy of an internal function may hide a variable of its host."""
    dummy = w.pick("a", "b", "given")
    name = w.define(f"real(8) function @({dummy}); real(8), intent(in) :: {dummy}; @ = {dummy} - {real(w)}; end", True)
    return f"{w.target()} = {name}({real(w, 0)}) + {real(w, 0)}"


def procedure_argument(w):
    """The procedure that calls its dummy has variables with the same names as the host of the actual one."""
    internal = w.chance(0.7)
    term = real(w) if internal else "gain"
    actual = w.define(f"real(8) function @(t); real(8), intent(in) :: t; @ = t*{term}; end", internal)
    dummy = w.pick("procedure(of_real) :: fn", "real(8), external :: fn")
    caller = w.define(f"real(8) function @(fn, b); {dummy}; real(8) :: a, b; a = fn(b); @ = a - fn(a); end")
    if w.chance(0.3):
        caller = w.define(f"real(8) function @(fn, c); {dummy}; real(8) :: c; @ = {caller}(fn, c + 1); end")
    return f"{w.target()} = {caller}({actual}, {real(w, 0)})"


def block(w, nested):
    hides = w.pick(
        "real(8) :: a; a = b + 1",
        "real(8) :: b, c; b = a; c = 2",
        "integer :: i1; i1 = i2 + 1",
        "real(8) :: u(3); u = w + a",
        "real(8), parameter :: gain = 2",
        "integer, parameter :: period = 5",
        "logical :: option; option = q",
    )
    return f"block; {hides}; {nested()}; end block"


def associate(w, nested):
    """The selector's subscripts and operands are changed afterwards, which must not move the name."""
    variable = w.pick(w.target, "u(1 + modulo(i1, 3))", lambda: w.own("v", "1 + modulo(i1, 3)"))
    change = w.pick("i1 = i1 + 1", "a = a + 1", "u = -u", f"{w.own('x')} = 2", nested)
    opening, use = w.pick(
        (f"it => {variable}", f"it = it + {real(w, 0)}"),
        (f"it => {variable}", f"{w.target()} = 2*it"),
        (f"it => ({real(w)})", f"{w.target()} = it"),
        (f"it => {integer(w, 1)}", "i2 = mod(it, 99)"),
        (f"it => {w.vector()}", f"it({w.small()}) = sum(it)"),
        (f"it => {w.pick('u(3:1:-1)', 'w(2:3)', 'u(1:3:2)')}", "it(2) = it(1) + ubound(it, 1)"),
        (f"it => {w.pick('tab', 'tab(:)', 'an_array')}", f"{w.target()} = it(2) + lbound(it, 1)"),
        (f"it => {array(w, 0)} + a", f"{w.vector()} = it"),
        (f"it => cells({w.own('cell')})", f"{w.target()} = it%e(2)"),
        ("a => b, b => a", "a = a - 2*b"),
        ("c => u(2)", "c = c + u(2)"),
    )
    return f"associate ({opening}); {change}; {use}; end associate"


def implied_loop(w):
    """The index of an implied loop is an entity of its own, whatever else has its name."""
    index = w.pick("i1", "i1", "i2", "k3" not in w.scope.indices and "k3")
    first = w.pick("1", "0", w.own("cell"))
    item = w.pick(f"tab(modulo({index}, 7))", f"{index}*{real(w, 0)}", f"dble({index} + i1)", real(w))
    return w.pick(
        f"{w.vector()} = [({item}, {index} = 1, 3)]",
        f"{w.vector()} = [({item}, {index} = 5, 1, -2)]",
        f"{w.vector()} = [dble(i1), ({item}, {index} = 1, 2)]",
        f"{w.target()} = sum([({item}, {index} = {first}, {first} + 1)]) + i1",
        f"{w.target()} = sum([((dble(i1*i2), i1 = 1, 2), {item}, i2 = 1, 2)])".replace("k3", "i2"),
        w.has_index and f"{w.vector()} = [(tab(j), j = 1, 3)] + j",
    )


def complex_part(w):
    part, other = w.pick(("h%re", "h%im"), ("h%im", "h%re"))
    scale = "subroutine @(r, by); real(8) :: r; real(8), value :: by; r = tame(r*by + 1); end"
    return w.pick(
        lambda: f"{w.target()} = {part} - 2*{other}",
        lambda: f"{w.target()} = {part}*{real(w, 0)}",
        lambda: f"call {w.define(scale)}({w.target()}, {part})",
        lambda: w.pick(
            lambda: f"{part} = {tamed(w, 0)}",
            lambda: f"if ({test(w, 0)}) {part} = {other}",
            lambda: f"call {w.define(scale)}({part}, {w.pick(other, lambda: real(w, 0))})",
            lambda: f"associate (it => {part}); h = conjg(h)/2; {w.target()} = it; end associate",
            lambda: f"associate (it => {part}); it = {tamed(w, 0)}; end associate",
            lambda: complex_array(w, part[2:]),
        ),
    )


def complex_array(w, part):
    values = w.declare("complex(8)", "(3)")
    change = w.pick(f"{values}%{part} = u", f"{values}({w.small()})%{part} = a", f"w = {values}%{part}")
    return f"{values} = h; {change}; {w.vector()} = real({values}) - aimag({values})"


WEIGHTS = {host_subroutine: 3, host_function: 2, procedure_argument: 3, implied_loop: 4, complex_part: 4}
NESTING_WEIGHTS = {block: 4, associate: 6}
