"""The code's own OpenMP clauses count as promises, as far as they are true of lanes too."""

import ctypes

import pytest

import fortlane
from helpers import assert_same_as_original, build_plain, call_plain, particles, plan

MODULE = """
module m
  use omp_lib
  implicit none
  type patch
    real(8), pointer :: v(:)
  end type
  real(8) :: work(8), season = 0
  integer :: day = -99, seed = 1
  !$omp threadprivate(work, season, day, seed)
contains
  subroutine fill(count, value)
    integer :: count, i
    real(8) :: value
    do i = 1, count
      work(i) = value*i
    end do
  end subroutine
  real(8) function weight(k)
    integer :: k
    integer, save :: last = -99
    real(8), save :: found
    !$omp threadprivate(last, found)
    if (k /= last) found = sqrt(k + 9d0)
    last = k
    weight = found
  end function
  real(8) function uniform()
    integer, save :: state = 0
    !$omp threadprivate(state)
    if (state == 0) state = 7
    state = mod(171*state, 30269)
    uniform = state/30269d0
  end function
  subroutine keep_larger(top, value)
    real(8) :: top, value
    top = 0.5d0*top + value
  end subroutine
{}
end module
"""
ROUTINE = """
  subroutine {}(n, x, y, id) bind(c)
    integer :: n, id(n), i, j, k, me, last
    real(8) :: x(n), y(n), t, w(8), each(8, 0:3), s(4)
    real(8), allocatable :: room(:)
    real(8), target :: cells(n)
    type(patch) :: patches(n)
    common /sums/ s
{}
  end subroutine
"""
SAFE = {
    "correlated": """
    !$omp parallel do private(t)
    do j = 1, n
      if (id(j) > 0) t = x(j)
      if (id(j) > 1) y(j) = t
    end do""",
    "allocated_scratch": """
    allocate (room(12))
    !$omp parallel do private(room)
    do j = 1, n
      do i = 1, id(j) + 4
        room(i) = x(j)*i
      end do
      y(j) = room(max(id(j), 1))
    end do
    deallocate (room)""",
    "partly_inherited": """
    w = 5
    !$omp parallel do firstprivate(w)
    do j = 1, n
      do i = 1, min(id(j) + 4, 6)
        w(i) = x(j)
      end do
      y(j) = w(min(id(j) + 4, 6)) + w(7 + modulo(id(j), 2))
    end do""",
    "in_a_module": """
    !$omp parallel do
    do j = 1, n
      call fill(modulo(id(j), 8) + 1, x(j))
      y(j) = work(modulo(id(j), 8)/2 + 1)
    end do""",
    "permuted": """
    !$omp parallel private(k) if (n > 10)
    !$omp do
    do j = 1, n
      k = modulo(j + id(1), n) + 1
      y(k) = 2*y(k) + x(j)
    end do
    !$omp end parallel""",
    "places_in_scratch": """
    !$omp parallel
    !$omp do
    do j = 1, n
      call fill(modulo(id(j), 8) + 1, real(j, 8))
      k = nint(work(modulo(id(j), 8)/2 + 1))/(modulo(id(j), 8)/2 + 1)
      y(k) = x(j)
    end do
    !$omp end parallel""",
    "never_written_part": """
    each = 5
    !$omp parallel do firstprivate(each)
    do j = 1, n
      do i = 1, modulo(id(j), 8) + 1
        each(i, 0) = x(j)*i
      end do
      y(j) = each(modulo(id(j), 8)/2 + 1, 0) + each(3, 1)
    end do""",
    "through_pointers": """
    do i = 1, n
      patches(i)%v => cells(i:i)
    end do
    !$omp parallel do
    do j = 1, n
      patches(j)%v(1) = x(j)
    end do
    y = cells""",
    "first_private_cache": """
    last = -99
    !$omp parallel do firstprivate(last) private(t)
    do j = 1, n
      if (id(j) /= last) t = sqrt(id(j) + 9d0)
      last = id(j)
      y(j) = t*x(j)
    end do""",
    "module_cache": """
    !$omp parallel do
    do j = 1, n
      if (id(j) /= day) then
        day = id(j)
        season = sqrt(day + 9d0)
      end if
      y(j) = season*x(j)
    end do""",
    "saved_cache": """
    !$omp parallel do
    do j = 1, n
      y(j) = weight(id(j))*x(j)
    end do""",
    "numbered_threads": """
    s = 9
    t = 7
    !$omp parallel default(none) shared(n, x, y, id, s, t) private(me) num_threads(3)
    me = omp_get_thread_num()
    s(me + 1) = 0
    !$omp do private(t)
    do j = 1, n
      t = x(j) + 0*omp_get_thread_num()
      if (id(j) > 0) s(me + 1) = s(me + 1) + 1
      y(j) = t
    end do
    !$omp end do nowait
    !$omp end parallel
    y(1) = sum(s) + t""",
    "cache_with_exit": """
    last = -99
    !$omp parallel do firstprivate(last, t) private(w)
    do j = 1, n
      if (id(j) /= last) then
        last = id(j)
        if (x(j) > 7.9d0) call cpu_time(w(1))
        t = sqrt(id(j) + 9d0)
      end if
      y(j) = t*x(j)
    end do""",
    "shared_block": """
    s = 0
    !$omp parallel do shared(/sums/)
    do j = 1, n
      if (j == n) s(1) = x(j)
    end do
    y(1) = s(1)""",
}
UNSAFE = {
    "!$omp parallel do\ndo j = 1, n\ncall keep_larger(each(id(j), omp_get_thread_num()), x(j))\nend do": "each",
    "!$omp parallel do firstprivate(t)\ndo j = 1, n\ny(j) = t\nt = x(j)\nend do": "t",
    "!$omp parallel do firstprivate(t)\ndo j = 1, n\nif (id(j) > 0) t = 0\nt = t/2 + x(j)\ny(j) = t\nend do": "t",
    "!$omp parallel do\ndo j = 1, n\nif (seed == 0) seed = 7\nseed = mod(171*seed, 30269)\ny(j) = seed\nend do": "seed",
    "!$omp parallel do\ndo j = 1, n\ny(j) = uniform()\nend do": "state",
    "!$omp parallel do firstprivate(k)\ndo j = 1, n\nif (id(j) /= k) y(j) = 1\nk = id(j)\nend do": "k",
    "!$omp parallel do\ndo j = 1, n\n!$omp critical\ncall keep_larger(y(id(j)), x(j))\n!$omp end critical\nend do": "y",
    "!$omp parallel do\ndo j = 1, n\n!$omp atomic write\ny(id(j)) = x(j)\nend do": "y",
    "!$omp parallel do ordered\ndo j = 1, n\n!$omp ordered\ny(id(j)) = x(j)\n!$omp end ordered\nend do": "y",
    "!$omp parallel do if (me > 0)\ndo j = 1, n\ny(id(j)) = x(j)\nend do": "y",
    "!$omp parallel do\ndo j = 2, n\ny(j) = y(j - 1)\nend do": "y",
    "!$omp simd\ndo j = 1, n\ny(id(j)) = x(j)\nend do": "y",
    "!$omp parallel do\ndo i = 1, 2\ndo j = 1, n\ny(id(j)) = x(j)\nend do\nend do": "y",
    (
        "!$omp parallel private(me)\ncall thread(me)\n!$omp do\ndo j = 1, n\n"
        "call keep_larger(each(id(j), me), x(j))\nend do\n!$omp end parallel"
    ): "each",
}


@pytest.fixture(scope="module")
def builds(project):
    source = MODULE.format("".join(ROUTINE.format(name, body) for name, body in SAFE.items()))
    ops = "".join(f"LOOP_OP({name}, {name}, over=j)\n" for name in SAFE)
    manifest = project(f'SOURCES("a.f90") FFLAGS("-fopenmp")\n{ops}', {"a.f90": source})
    plain = build_plain([manifest.with_name("a.f90")], manifest.with_name("plain.so"), ["-fopenmp"])
    return fortlane.load(manifest), ctypes.CDLL(plain)


@pytest.mark.parametrize("name", SAFE)
def test_a_clause_is_a_promise(builds, name):
    k, library = builds

    def run(driver, n):
        arrays = particles(n)
        driver(n, *arrays)
        return arrays

    assert_same_as_original(k, name, run, plain=lambda n: run(lambda *a: call_plain(library[name], *a), n))
    assert fortlane.verify(getattr(k, name).using(backend="threads"), 203, *particles(203)).same_bits


@pytest.mark.parametrize("name", ["correlated", "in_a_module", "permuted", "first_private_cache", "saved_cache"])
def test_no_clause_counts_without_the_flag(name):
    with pytest.raises(fortlane.UnsafeKernelError):
        plan("LOOP_OP(op, loop, over=j)", MODULE.format(ROUTINE.format("loop", SAFE[name])))


@pytest.mark.parametrize("body", UNSAFE)
def test_what_is_true_only_of_the_codes_own_threads_is_no_promise(body):
    with pytest.raises(fortlane.UnsafeKernelError, match=f"`{UNSAFE[body]}`"):
        plan('FFLAGS("-fopenmp") LOOP_OP(op, loop, over=j)', MODULE.format(ROUTINE.format("loop", body)))
