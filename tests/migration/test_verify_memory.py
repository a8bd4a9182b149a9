"""`verify` finds faults of memory that change no result of a normal run. The tests plant them in the generated code."""

import re

import numpy as np
import pytest

import fortlane
from fortlane.compiler.fortran_text.kernels import KernelModule

LOOP = """
  subroutine {name}(n, m, x)
    integer :: n, m, j, i
    real(8) :: x(n), few(600), some(40)
    do j = 1, n
      {body}
    end do
  end subroutine
"""
TEMPORARY = "call smooth(m, x(j))"
BODIES = {
    "sound": f"{TEMPORARY}; kept(1:m) = x(j); x(j) = sum(kept(1:m)); if (j == 3) latest = x(j)",
    "overrun": TEMPORARY,
    "unset_temporary": "call clear(m, x(j))",
    "unset_local": "do i = 1, 600; few(i) = 0; end do; if (any(few /= few)) x(j) = 0",
    "unset_module_array": "do i = 1, m; kept(i) = 7; end do; if (any(kept(1:m) /= kept(1:m))) x(j) = 0",
    "unset_lanes": "do i = 1, 40; some(i) = x(j); end do; if (any(some /= some)) x(j) = 0",
    "promised": "if (x(j) > 9) latest = x(j); x(j) = x(j) + latest",
    "negative_zero": "x(j) = 0*abs(x(j))",
    "zero_sum": "sums(1) = sums(1) - 0*abs(x(j)); sums(2) = sums(2) + m",
}
SOURCE = f"""module planted
  real(8) :: kept(5000) = 7, latest = 0.5, sums(2) = -0d0
  real(8), target :: grid(4, 6)
  type box
    real(8), pointer :: u(:, :)
  end type
  type(box), target :: boxes(6)
contains
  subroutine litter()
    use iso_c_binding
    integer(8), pointer :: words(:, :)
    real(8), pointer :: hidden(:, :)
    allocate (hidden(4, 6), source=0d0)
    boxes = [box(grid), box(grid), box(grid), box(hidden(4:1:-2, 6:1:-1)), box(hidden), box(hidden(4:4, 6:6))]
    call c_f_pointer(c_loc(boxes), words, [11, 6])  ! the last six hold each dimension's stride and bounds
    words(6:, 1) = [0_8, 1_8, 2_8**40, 0_8, 1_8, 2_8**40]
    words(6:, 2) = [1_8, 1_8, 0_8, 1_8, 1_8, 2_8**62]
    words(6:, 3) = [0_8, 1_8, 2_8**18, 0_8, 1_8, 2_8**18]
    words(:, 5) = [words(1, 6), spread(0_8, 1, 10)]
  end subroutine
  subroutine touch(n)
    do j = 1, n
      boxes(4)%u(1, j) = j
    end do
  end subroutine
  subroutine smooth(m, x)
    real(8) :: x, spread_out(m)
    do i = 1, m
      spread_out(i) = x/i
    end do
    x = spread_out(1 + mod(int(9*abs(x)), m))
  end subroutine
  subroutine clear(m, x)
    real(8) :: x, zeros(m)
    do i = 1, m
      zeros(i) = 0
    end do
    if (.not. zeros(1 + mod(int(9*abs(x)), m)) < huge(x)) x = -x
  end subroutine
{"".join(LOOP.format(name=name, body=body) for name, body in BODIES.items())}
end module
"""
# Each is harmless in a normal run: malloc rounds a size up, and what memory happens to hold is seldom a NaN.
FAULTS = {
    "overrun": (r"allocate \(spread_out\(m\)\)", "allocate (spread_out(m - 1))"),
    "unset_temporary": (r"zeros\(i\w*\) = .*", "continue"),
    "unset_local": (r"few\(i\w*\) = .*", "continue"),
    "unset_lanes": (r"(?m)^ *some\w*\(.*\) = .*", "continue"),
    "unset_module_array": (r"kept\(i\w*\) = .*", "continue"),
    "negative_zero": (r"x\(j\) = (.*)", r"x(j) = -(\1)"),
    "zero_sum": (r"%count\) = -0.0", "%count) = 0.0"),  # how the copies of a sum are cleared
}


@pytest.fixture(scope="module")
def k(project):
    sound = KernelModule.text

    def faulty(module, *arguments):
        text = sound(module, *arguments)
        if fault := FAULTS.get(module.kernel.source.entry.driver):
            text, count = re.subn(*fault, text)
            assert count, text
        return text

    entries = [f"LOOP_OP({name}, {name}, over=j{', private=(latest)' * (name == 'promised')})" for name in BODIES]
    entries += ["ROUTINE(litter, litter)", "LOOP_OP(touch, touch, over=j)"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(KernelModule, "text", faulty)
        return fortlane.load(project("\n".join(['SOURCES("a.f90")', *entries]), {"a.f90": SOURCE}))


def verified(k, name, backend="threads", threads=1):
    driver = getattr(k, name).using(backend=backend, threads=threads)
    return fortlane.verify(driver, 200, 3, np.linspace(-1, 1, 200))


@pytest.mark.parametrize(("backend", "threads"), [("threads", 1), ("threads", 3), ("lanes", 2)])
def test_poison_leaves_no_trace_in_a_sound_loop(k, backend, threads):
    report = verified(k, "sound", backend, threads)
    assert report.same_bits and {"planted::kept", "planted::latest"} <= report.variables.keys(), report


@pytest.mark.parametrize("threads", [1, 3])
def test_an_overrun_of_a_temporary_fails(k, threads):
    report = verified(k, "overrun", threads=threads)
    assert report.variables["x"].same_bits
    assert not report.ok and "wrote outside a temporary array" in str(report)


@pytest.mark.parametrize("name", ["unset_temporary", "unset_local", "unset_module_array", "unset_lanes"])
def test_a_read_before_a_write_fails(k, name):
    report = verified(k, name, "lanes" if name == "unset_lanes" else "threads")
    assert not report.ok and "x DIFFERS" in re.sub(" +", " ", str(report)), report


def test_a_false_promise_fails_although_no_order_of_these_iterations_shows_it(k):
    report = verified(k, "promised")
    assert report.variables["x"].same_bits
    assert not report.ok and "poisoned" in str(report) and "private=(latest)" in str(report)


def test_the_sign_of_a_zero_counts(k):
    report = verified(k, "negative_zero")
    assert not report.ok and report.variables["x"].differing == 200


def test_the_tolerance_of_a_sum_does_not_excuse_the_sign_of_a_zero(k):
    report = verified(k, "zero_sum", threads=3)
    assert not report.ok and report.variables["planted::sums"].first == (0,), report


def test_undefined_pointers_are_passed_over_and_a_reversed_section_is_not(k):
    k.litter()
    report = fortlane.verify(k.touch, 6)
    assert report.same_bits and list(report.variables) == ["planted::boxes[3]%u", "planted::boxes[5]%u"], report


def test_a_call_that_runs_no_migrated_loop_says_so(k):
    assert not verified(k, "sound").notes
    assert "tests none" in str(fortlane.verify(k.sound, 1, 3, np.ones(1)))
