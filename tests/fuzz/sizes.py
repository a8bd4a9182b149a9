"""Statements with arrays and temporaries whose bounds depend on variables. `; ` separates statements."""

from fuzz.expressions import real


def extent(w):
    """Return a count from 1 to 7. Most are the same in all iterations, since the others may be refused."""
    return w.pick(*["period", "period - 4", "size(an_array)", "3"] * 2, w.own("cell"), "1 + modulo(i1, 3)")


def automatic_array(w):
    """The variable that gave the bounds changes afterwards, and the bounds must not."""
    lower = w.pick("1", "0", "-count")
    use = w.pick("sum(work)", "work(1) + size(work)", "work(ubound(work, 1))", "work(1) + lbound(work, 1)")
    count = w.pick("integer, value :: count", "integer :: count")
    name = w.define(
        f"subroutine @(r, count); real(8) :: r; {count}; real(8) :: work({lower}:count); work = r; "
        f"{w.pick('continue', 'continue', 'count = count + 1')}; work(1) = work(1)*count; r = {use}; end"
    )
    return f"i2 = {extent(w)}; call {name}({w.target()}, i2)"


def block_array(w):
    use = w.pick("sum(local)", "local(1) + size(local)")
    size, before = w.pick(("i2", f"i2 = {extent(w)}; "), (extent(w), ""))
    return f"{before}block; real(8) :: local({size}); i2 = 1; local = {real(w, 0)}; {w.target()} = {use}; end block"


def overlapping_sections(w):
    """The assignment needs a temporary, whose extent is passed down."""
    statement = w.pick("z(2:last) = z(1:last - 1)", "z(1:last) = z(last:1:-1)", "z(1:last) = z(1:last) - z(1)")
    name = w.define(f"subroutine @(z, last); real(8) :: z(3); integer, intent(in) :: last; {statement}; end")
    last = w.pick("period - 4", "period - 5", "period - 6", "3", "1 + modulo(i1, 3)", f"min({w.own('cell')}, 3)")
    return f"i2 = {last}; call {name}({w.vector()}, i2)"


def variable_section(w):
    """The section may be empty."""
    last = w.pick("modulo(i1, 4)", "period - 7", "period - 5", f"mod({w.own('cell')}, 4)")
    return w.pick(
        lambda: f"{w.pick('u', 'w')}(1:{last}) = {real(w, 0)}",
        lambda: f"w(2:{last}) = u(2:{last}) + tab(2:{last})",
        lambda: f"{w.target()} = sum({w.pick('u', 'tab')}(1:{last}))",
        lambda: f"i2 = size(u(2:{last})) + count(u(1:{last}) > 0)",
    )


def array_result(w):
    name = w.define(
        "function @(r, count) result(values); real(8), intent(in) :: r; integer, intent(in) :: count; "
        "real(8) :: values(count); integer :: i; do i = 1, count; values(i) = r*i; end do; end"
    )
    return f"{w.target()} = sum({name}({real(w, 0)}, {extent(w)}))"


def local_allocatable(w):
    held = w.declare("real(8), allocatable", "(:)")
    fill = w.pick(
        f"allocate ({held}(0:i2)); {held} = a", f"allocate ({held}(i2)); {held}(:) = b", f"{held} = tab(1:i2)"
    )
    use = f"{held}(1) + {w.pick(f'size({held})', f'lbound({held}, 1)', f'sum({held})')}"
    return f"i2 = {extent(w)}; {fill}; i2 = i2 + 1; {w.target()} = {use}; deallocate ({held})"


WEIGHTS = {
    automatic_array: 3,
    block_array: 1.5,
    overlapping_sections: 2.5,
    variable_section: 2.5,
    array_result: 1.5,
    local_allocatable: 1.5,
}
