"""Procedures that allocate, assign and free their locals under random control flow. `; ` separates statements."""

from fuzz.expressions import real
from fuzz.sizes import extent

NAMES = ("p", "q", "held%v")


def allocating_callee(w):
    """Every use is guarded by `allocated`, so the procedure is valid whichever way its branches go."""
    made = w.define(
        "function @(r, m) result(v); real(8), intent(in) :: r; integer, intent(in) :: m; real(8), allocatable :: v(:); "
        "if (r > 1) then; v = [r]; return; end if; allocate (v(0:m), source=r/2); end"
    )
    steps = _steps(w, made, 2) + "; " + "; ".join(map(_use, NAMES))
    name = w.define(
        "subroutine @(r, m); real(8) :: r; integer, intent(in) :: m; integer :: i1, i2; "
        "type box; real(8), allocatable :: v(:); end type; type(box) :: held, other; "
        f"real(8), allocatable :: p(:), q(:); {steps}; end"
    )
    return f"i2 = {extent(w)}; {(target := w.target())} = {real(w, 0)}; call {name}({target}, i2 + 0)"


def _use(name):
    return f"if (allocated({name})) r = r/2 + sum({name})/8 + lbound({name}, 1)"


def _steps(w, made, depth):
    return "; ".join(_step(w, made, depth) for _ in range(w.random.randint(1, 3 + (depth == 2))))


def _step(w, made, depth):
    a, b = w.random.sample(NAMES, 2)
    test = w.pick("r > 0.5d0", "m > 2", "mod(int(abs(r)*64), 3) == 0", f"allocated({a})")
    size = w.pick("2", "m", "m", "1 + mod(int(abs(r)*8), 3)")
    simple = [
        f"{a} = [r, r/3]",
        f"{a} = spread(r, 1, {size})",
        f"{a} = {made}(r, {size})",
        f"if (.not. allocated({a})) allocate ({a}({w.pick('', '', '0:')}{size}), source=r)",
        f"if (allocated({a})) deallocate ({a})",
        f"if (allocated({a})) {a} = {a}*r/4",
        f"if (allocated({a})) {a}(:) = r",
        f"if (allocated({a})) {a} = [{a}, r]",
        f"if (allocated({b})) {a} = {b}",
        f"call move_alloc({b}, {a})",
        w.pick("other = held", "held = other"),
        _use(a),
    ]
    if not depth or w.chance(0.6):
        return w.pick(*simple)
    first, second = (_steps(w, made, depth - 1) for _ in range(2))
    trips = w.pick("2", "m", "mod(int(abs(r)*8), 3)")
    return w.pick(
        f"if ({test}) then; {first}; end if",
        f"if ({test}) then; {first}; else; {second}; end if",
        f"if ({test}) then; {first}; {_use(a)}; return; end if",
        f"do i{depth} = 1, {trips}; {first}; end do",
        f"do i{depth} = 1, {trips}; {first}; if ({test}) {w.pick('exit', 'cycle')}; {second}; end do",
    )


WEIGHTS = {allocating_callee: 2}
