"""A loop that cannot be proved safe is refused, by the name and line of its cause."""

import re

import pytest

import fortlane
from helpers import plan

ROUTINE = """
module m
  type node
    real(8), pointer :: f(:)
  end type
  real(8) :: held, work(3), grid(9, 9)
  type(node) :: nodes(9)
contains
  subroutine loop(n, x, y, id)
    integer :: n, id(n), i, j, k
    real(8) :: x(n), y(n), t, s, tmp(n), e(9), f(9), g
    real(8), target :: w(n)
    real(8), pointer :: p
    common /shared/ g
    equivalence (e, f)
    do j = 1, n
{}
    end do
9   continue
  end subroutine
  real(8) function counted()
    integer, save :: calls
    calls = 2*calls + 1
    calls = mod(5*calls, 7)
    counted = calls
  end function
  recursive subroutine again(z)
    real(8) :: z
    if (z > 0) call again(z - 1)
  end subroutine
  recursive subroutine endless(z)
    real(8) :: z
    call endless(z - 1)
  end subroutine
  subroutine bump()
    real(8) :: other
    common /shared/ other
    other = other*2 + 1
  end subroutine
  subroutine halves()
    real(4) :: pair(2)
    common /shared/ pair
    held = pair(2)
  end subroutine
  subroutine spill(column)
    real(8) :: column(10)
    column = column + 1
    column(10) = column(1)
  end subroutine
end module
"""
FIRST_LINE = ROUTINE.splitlines().index("{}") + 1

# The body, what the message must name, and the line of the body that it must quote.
UNSAFE = [
    ("y(j) = t\nt = x(j)", "`t`", 1),
    ("if (id(j) > 0) held = x(j)\ny(j) = held", "`held`.*private=", 2),
    ("work(1) = x(j)\ny(j) = work(1) + work(2)\nwork(2) = 1", "`work`", 2),
    ("do i = 1, id(j)\ntmp(i) = x(j)\nend do\ny(j) = tmp(1)", "`tmp`", None),
    ("do i = 1, id(j)\nt = i\nend do\ny(j) = t", "`t`", 4),
    ("if (x(j) > 0) t = 1\nx(j) = y(j)\nif (x(j) > 0) y(j) = t", "`t`", 3),
    ("x(j) = x(j + 1)", "`x`", 1),
    ("x(j) = x(n + 1 - j)", "`x`", 1),
    ("x(j) = x(j)/x(1)", "`x`", 1),
    ("x(2*j) = x(j)", "`x`", 1),
    ("x(j/2) = y(j)", "`x`", 1),
    ("y(id(j)) = x(j)", "`y`.*computed", 1),
    ("y(id(j)) = y(id(j))*2 + 1", "`y`", 1),
    ("s = s + x(j)\ny(j) = s", "`s` is accumulated", 2),
    ("s = s + x(j)\ns = max(s, y(j))", "`s`", None),
    ("work(1) = work(1) + work(2)\nwork(2) = work(2) + x(j)", "`work`", None),
    ("s = x(j) - s", "`s`", 1),
    ("s = s + s*x(j)", "`s`", 1),
    ("k = k + x(j)", "`k`", 1),
    ("k = k + id(j)\nid(j) = k", "`k`", 2),
    ("k = k + 1\nid(k) = j\nx(j) = x(j - 1)", "`x`", 3),
    ("y(id(j)) = y(id(j)) + y(1)", "`y`", None),
    ("y(j) = counted()", "`calls`.*between calls", None),
    ("call bump()", "`(g|other)`", None),
    ("g = x(j)\ncall halves()\ny(j) = held", "`g`.*`pair`.*COMMON", None),
    ("e(j) = f(j + 1)", "`e`.*`f`.*EQUIVALENCE", None),
    ("call spill(grid(1, j))", "`grid`", None),
    ("nodes(id(j))%f(j) = 1", "`nodes%f`.*pointer", 1),
    ("y(j) = p\np => w(j)", "what `p` refers to", 1),
    ("p => w(j)\nif (id(j) > 0) p => w(1)\np = 1", "what `p` refers to", 3),
    ("p => w(id(j))\np = x(j)", "`w`", 2),
    ("call endless(x(j))", "`endless`.*recursive", None),
    ("call unknown(x(j))", "`unknown` has no source.*pure=", 1),
    ("call random_number(x(j))", "random=", 1),
    ("print *, j", "`print` or `write`", 1),
    ("print *, j\nif (y(j) < 0) stop", "`print` or `write`", 1),
    ("read (*, *) x(j)", "`read`", 1),
    ("x(j) = 0\nexit", "leaves the loop", 2),
    ("where (e > 0) y(1:9) = matmul(grid, x(1:9))", "`matmul` in a `where`", 1),
    ("call again(x(j), *9)", "alternate return", 1),
    ("t = y(id(j)) + 1\ns = y(k) + 1\ny(id(j)) = t\ny(k) = s", "`y`", None),
    ("t = y(id(j)) + 1\ny(id(j)) = t\nx(j) = t", "`y`", None),
    ("i = id(j)\nt = y(i) + 1\ni = id(i)\ny(i) = t", "`y`", None),
    ("held = y(id(j)) + 1\ny(id(j)) = held", "`y`", None),
    ("s = s*x(j) + 1", "`s`.*Only a sum", 1),
    ("y(j) = sum(matmul(grid(1:n, 1:n), x))", "`matmul`", 1),
]


@pytest.mark.parametrize(("body", "named", "line"), UNSAFE, ids=[case[0] for case in UNSAFE])
def test_an_unsafe_loop_is_refused(body, named, line):
    with pytest.raises(fortlane.UnsafeKernelError) as refusal:
        plan("LOOP_OP(op, loop, over=j)", ROUTINE.format(body))
    message = str(refusal.value)
    assert re.search(named, message, re.DOTALL), message
    assert re.fullmatch(r"a\.f90:(\d+): .+\n    \1 \| .+\n(    The loop calls .+\n)?.+", message), message
    assert line is None or refusal.value.at.line == FIRST_LINE + line - 1, message


def test_a_function_without_source_may_not_set_its_argument():
    interface = """interface
      real(8) function modf(x, whole) bind(c)
        real(8), value :: x
        real(8), intent(out) :: whole
      end function
    end interface
    contains"""
    source = ROUTINE.format("x(j) = modf(x(j), y(j))").replace("contains", interface)
    with pytest.raises(fortlane.UnsafeKernelError, match=r"`modf`.*sets its argument `whole`"):
        plan("LOOP_OP(op, loop, over=j, pure=(modf))", source)


def test_every_loop_of_a_nest_must_be_safe():
    source = ROUTINE.format("do i = 2, 9\ngrid(i, j) = grid(i - 1, j)\nend do")
    assert plan("LOOP_OP(op, loop, over=j)", source)
    with pytest.raises(fortlane.UnsafeKernelError, match="`grid`"):
        plan("LOOP_OP(op, loop, over=(j, i))", source)
    with pytest.raises(fortlane.UnsafeKernelError, match="leaves the loop"):
        plan(
            "LOOP_OP(op, loop, over=(j, i))", ROUTINE.format("do i = 1, 9\nif (x(j) > i) exit\ngrid(i, j) = 1\nend do")
        )


VECTOR = """
module types
  type ion_type
    real(8) :: x, v
  end type
end module
subroutine kernel(p, first, last, total)
  use ion_vector
  type(ion_vec) :: p
  integer :: first, last, i
  real(8) :: total, t, held(VEC_LEN)
{}
end subroutine
"""


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("do i = 1, last\np%x(i) = 0\nend do", "`x`"),
        ("do i = first, last\np%x(i) = p%v(first)\nend do", "`v`"),
        ("p%x(first:last) = p%v(last:first:-1)", "`v`"),
        ("t = 0\ndo i = first, last\nt = t + p%v(i)\np%x(i) = t\nend do", "`t`"),
        ("t = sum(p%v(first:last))\np%x(first:last) = t", "`sum`"),
        ("held = 0\ndo i = first, last\nheld(i) = p%v(i)\np%x(i) = held(1)\nend do", "`held`"),
        ("total = total + 1", "`total`"),
        ("do i = first, last\np%x(i) = 0\nend do\np%v(first:last) = i", "`i`"),
        ("total = total + sum(p%x(first:last))*sum(p%v(first:last))", "`(total|sum)`"),
        ("p%x(first:last) = last - first", "`first`"),
        ("do i = first, last\nif (p%x(i) < 0) exit\np%x(i) = 0\nend do", "ends early"),
    ],
)
def test_a_vector_kernel_must_treat_its_lanes_separately(body, named):
    with pytest.raises(fortlane.UnsafeKernelError, match=named):
        plan("PARTICLES(ion, ion_type) VECTOR_OP(op, kernel)", VECTOR.format(body))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("LOOP_OP(op, loop, over=jj)", "no loop over `jj`.*Did you mean `j`"),
        ("LOOP_OP(op, loop, over=j, line=(3))", f"line 3.*start at {FIRST_LINE - 1}"),
        ("LOOP_OP(op, loop, over=(j, k))", "no loop over `k` lies within"),
        ("PARTICLE_OP(op, loop)", "not one particle.*particles=NAME"),
        ("PARTICLE_OP(op, loop, particles=ion)", "no PARTICLES entry"),
        ("VECTOR_OP(op, loop)", "does not take a structure"),
    ],
)
def test_an_entry_that_does_not_fit_its_kernel_is_an_error(entry, message):
    with pytest.raises(fortlane.ManifestError, match=re.compile(message, re.DOTALL)):
        plan(entry, ROUTINE.format("x(j) = 1"))
