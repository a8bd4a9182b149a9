"""Statements that pass arguments in each of the ways that Fortran has. `; ` separates statements.

An actual argument in brackets is a copy, so it may name what the callee changes through another.
"""

from fuzz.expressions import array, integer, real, test


def optional_scalar(w):
    by_value = w.chance(0.2)
    name = w.define(
        f"subroutine @(r, extra); real(8) :: r; real(8), optional, {'value' if by_value else 'intent(in)'} :: extra; "
        "if (present(extra)) then; r = r*extra; else; r = r - 1; end if; end"
    )
    if by_value:  # gfortran 12 cannot pass such a dummy anything that may be absent
        return f"call {name}({w.target()}{w.pick(' ', lambda: f', {real(w)}')})"
    if w.chance(0.3):
        name = w.define(f"subroutine @(r, extra); real(8) :: r; real(8), optional :: extra; call {name}(r, extra); end")
    if w.chance(0.1):
        held = w.declare("real(8), allocatable")
        call = f"call {name}({w.target()}, {held})"
        return f"if ({test(w, 0)}) {held} = {real(w, 0)}; {call}; if (allocated({held})) deallocate ({held})"
    actual = w.pick(lambda: f"({real(w)})", "gain", "no_scalar", "a_scalar", "to_nothing", "to_scalar")
    return f"call {name}({w.target()}{w.pick(' ', f', {actual}', f', extra={actual}', f', {actual}')})"


def optional_array(w):
    shape = w.pick("(3)", "(:)", "(*)")
    name = w.define(
        f"subroutine @(r, extra); real(8) :: r; real(8), optional, intent(in) :: extra{shape}; "
        f"r = r + 1; if (present(extra)) r = r*extra({w.pick('1', '3')}); end"
    )
    actual = w.pick(lambda: f"({array(w, 0)})", "tab", "tab(1:5:2)", "no_array", "an_array", "to_no_array", "to_array")
    return f"call {name}({w.target()}{w.pick(' ', *[f', {actual}'] * 3)})"


def optional_result(w):
    name = w.define(
        "subroutine @(r, half, flag); real(8), value :: r; real(8), optional, intent(out) :: half; "
        "integer, optional :: flag; if (present(half)) half = r/2; if (present(flag)) flag = mod(flag + 1, 9); end"
    )
    outputs = w.pick(f"{w.target()}", "flag=i1", f"{w.target()}, i2")
    return f"call {name}({real(w)}, {outputs})"


def optional_string(w):
    name = w.define(
        "subroutine @(r, text); real(8) :: r; character(*), optional, intent(in) :: text; if (.not. present(text)) "
        f"return; {w.pick('r = r + len(text)', 'if (text == label) r = -r', 'if (text < label) r = 2*r')}; end"
    )
    actual = w.pick("word", "'ab'", "'abcde'", "label", "no_string", "a_string", "word(1:2)")
    return f"call {name}({w.target()}{w.pick(' ', *[f', {actual}'] * 3)})"


def by_value(w):
    target = w.target()
    of, actual, change, use = w.pick(
        ("real(8)", target, "copy = copy*2", "copy"),
        ("real(8)", w.pick("a", "gain", w.own("y")), "copy = -copy", "copy"),
        ("integer", w.pick("i1", "period", w.own("cell"), w.has_index and "j"), "copy = copy + 1", "copy"),
        ("complex(8)", "h", "copy = conjg(copy)", "aimag(copy)"),
        ("type(cell_type)", f"cells({w.own('cell')})", "copy%e(2) = r", "sum(copy%e)"),
        ("character(4)", w.pick("word", "label"), "if (r > 0) copy = 'cd'", "merge(1, 2, copy == 'ab')"),
    )
    name = w.define(
        f"subroutine @(r, copy); real(8) :: r; {of}, value :: copy; r = r + 1; {change}; r = r - {use}; end"
    )
    return f"call {name}({target}, {actual})"


def allocatable_input(w):
    of, actuals, use = w.pick(
        ("real(8), allocatable, intent(in) :: given", ("no_scalar", "a_scalar"), "given"),
        ("real(8), allocatable, intent(in) :: given(:)", ("no_array", "an_array"), "given(1) + lbound(given, 1)"),
        ("character(:), allocatable, intent(in) :: given", ("no_string", "a_string"), "len(given)"),
    )
    name = w.define(f"subroutine @(r, given); real(8) :: r; {of}; if (allocated(given)) r = r + {use}; end")
    return f"call {name}({w.target()}, {w.pick(*actuals)})"


def allocatable_output(w):
    of, shape, fill, use = w.pick(
        ("real(8)", "", "allocate (made); made = r", "{}"),
        ("real(8)", "", "made = r", "{}"),
        ("real(8)", "(:)", "allocate (made(0:2)); made = r; made(1) = 2", "{0}(1) + {0}(2) + lbound({0}, 1)"),
        ("real(8)", "(:)", "made = [r, -r]", "{0}(2) + size({0})"),
        ("character(:)", "", "made = 'abc'", "len({})"),
    )
    held = w.declare(f"{of}, allocatable", shape)
    fill = w.pick(fill, fill, f"if (r > 0) then; {fill}; end if")
    name = w.define(
        f"subroutine @(r, made); real(8), value :: r; {of}, allocatable, intent(out) :: made{shape}; {fill}; end"
    )
    return f"call {name}({real(w, 0)}, {held}); if (allocated({held})) {w.target()} = {use.format(held)}"


def pointer_input(w):
    of, actuals, use = w.pick(
        ("", ("to_nothing", "to_scalar", "aimed(2)"), "given"),
        ("(:)", ("to_no_array", "to_array", "aimed"), "given(2) + lbound(given, 1)"),
    )
    name = w.define(
        f"subroutine @(r, given); real(8) :: r; real(8), pointer, intent(in) :: given{of}; "
        f"if (associated(given)) r = r + {use}; end"
    )
    return f"call {name}({w.target()}, {w.pick(*actuals)})"


def local_pointer(w):
    pair, pointer = w.declare("real(8), target", "(3)"), w.declare("real(8), pointer")
    name = w.define(
        "subroutine @(moved, among); real(8), pointer :: moved; real(8), target :: among(:); "
        f"{w.pick('moved = moved + among(1)', 'among(2) = 5; moved = 2*moved', 'moved => among(3)')}; end"
    )
    return (
        f"{pair} = {array(w, 0)}; {pointer} => {pair}({w.small()}); "
        f"{w.pick(f'call {name}({pointer}, {pair})', 'i1 = i1 + 1', f'{pair} = -{pair}')}; "
        f"{pointer} = {pointer} + 1; {w.target()} = {pointer} - {pair}(2)"
    )


def array_shapes(w):
    vector = w.vector()
    shape, actual, lower = w.pick(
        ("(0:)", vector, 0),
        ("(:)", w.pick("u(3:1:-1)", "w(1:3:2)"), 1),
        ("(-1:0)", w.pick("u(2)", "w(1:3:2)", "u(3:1:-1)", w.own("v", "2:3")), -1),
        ("(2:*)", w.pick(vector, "w(2)"), 2),
        ("(count)", w.pick(vector, "u(3:1:-2)"), 1),
    )
    bound = w.pick("lbound(part, 1)", shape != "(2:*)" and "ubound(part, 1)", "r")
    name = w.define(
        f"subroutine @(count, part, r); integer, value :: count; real(8), value :: r; real(8) :: part{shape}; "
        f"count = count - 1; part({lower + 1}) = part({lower})*r + {bound}; end"
    )
    return f"call {name}(2, {actual}, {real(w, 0)})"


def chosen_at_run_time(w):
    return w.pick(
        lambda: f"{w.target()} = scheme({real(w, 0)})",
        lambda: f"{w.target()} = law%at({real(w, 0)})",
        lambda: f"select type (law); type is (shifted); {w.target()} = law%shift; class default; i1 = 1; end select",
    )


def strings(w):
    length = w.pick("*", "2", "4")
    callee = f"subroutine @(text, k); character({length}) :: text; integer, value :: k; if (k > 1) text = 'cde'; end"
    return w.pick(
        lambda: f"call {w.define(callee)}(word, {integer(w, 0)})",
        lambda: f"if ({test(w, 0)}) word = {w.pick('label', repr('longer'))}",
        lambda: f"word = merge('ab', 'cd', {test(w, 0)})",
    )


WEIGHTS = {
    optional_scalar: 4,
    optional_array: 3,
    optional_result: 1,
    optional_string: 1.5,
    by_value: 3,
    allocatable_input: 1.5,
    allocatable_output: 1,
    pointer_input: 1.5,
    local_pointer: 1,
    array_shapes: 3,
    chosen_at_run_time: 3,
    strings: 1,
}
