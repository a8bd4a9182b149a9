"""Lanes compare short strings with literals themselves, with Fortran's padding, and read nothing beyond them."""

import numpy as np
import pytest

import fortlane
from helpers import PARALLEL, assert_same_bytes, driven_loops, fenced, plan

WORDS = ["std", "st", "s", "", " std", "STD", "stde", "std   x", "standard", "standard model", "standard modem"]
# Each test, and its answer for the word `w` of an iteration and the word `v` that `k(j)` picks.
IN_SIMD = {
    "s3(j) == 'std'": lambda w, v: w[:3] == "std",
    "'st' /= s3(j)": lambda w, v: w[:3].rstrip() != "st",
    "s3(j) == 'std      '": lambda w, v: w[:3] == "std",
    "s3(j) == ''": lambda w, v: not w,
    "s3(k(j))(1:1) == 's'": lambda w, v: v[:1] == "s",
    "s14(j) == 'standard model'": lambda w, v: w == "standard model",
    "trim(s14(k(j))) == 'std'": lambda w, v: v == "std",
    "s14(j)(2:4) == 'std'": lambda w, v: w[1:4] == "std",
    "s14(j)(10:) == 'modem'": lambda w, v: w.endswith("modem"),
    "s14(j) == cut": lambda w, v: w == "stde",
    "items(k(j))%kind == 'std'": lambda w, v: v[:7].rstrip() == "std",
    "items(j)%tags(2) /= 's'": lambda w, v: w[:2].rstrip() != "s",
    "mode == 'on' .and. s3(j) == 's'": lambda w, v: w == "s",
    "own == 'standard'": lambda w, v: v[:9].rstrip() == "standard",
}
PER_LANE = {
    "s3(j) == 'stde'": lambda w, v: False,
    "s3(j) == s14(k(j))": lambda w, v: w[:3].rstrip() == v,
    "s3(j) < 'st'": lambda w, v: w[:3].ljust(3) < "st ",
    "s14(j)(k(1)/k(1):3) == 'std'": lambda w, v: w[:3] == "std",
}
TESTS = IN_SIMD | PER_LANE
NEWLINE = "\n"


def source(tests):
    return f"""module m
  type item
    character :: flag
    character(7) :: kind
    character(2) :: tags(2)
  end type
  type(item) :: items(1000)
  character(5) :: mode = 'on'
  character(4), parameter :: cut = 'stdexx'
contains
  subroutine fill(n, s14)
    character(14) :: s14(n)
    items(:n)%kind = s14
    items(:n)%tags(2) = s14
  end subroutine
  subroutine compare(n, k, s3, s14, found)
    integer :: k(n), found(n)
    character(3) :: s3(n)
    character(14) :: s14(n)
    character(9) :: own
    do j = 1, n
      if (k(j) > n) cycle
      own = s14(k(j))
      {NEWLINE.join(f"if ({test}) found(j) = ibset(found(j), {bit})" for bit, test in enumerate(tests))}
    end do
  end subroutine
  subroutine choose(n, k, s3, x)
    integer :: k(n)
    character(3) :: s3(n)
    real(8) :: x(n)
    logical :: is_std
    do j = 1, n
      if (k(j) <= n) then
        is_std = s3(j) == 'std'
        x(j) = merge(1, 2, is_std)
        select case (s3(k(j)))
        case ('st', 's')
          x(j) = x(j) + 10
        end select
      end if
    end do
  end subroutine
end module
"""


ENTRIES = "LOOP_OP(compare, compare, over=j) LOOP_OP(choose, choose, over=j)"


@pytest.fixture(scope="module")
def k(project):
    return fortlane.load(project(f'SOURCES("a.f90") ROUTINE(fill, fill) {ENTRIES}', {"a.f90": source(TESTS)}))


def strings(words, length):
    return fenced(np.array([word.ljust(length)[:length] for word in words], f"S{length}"))


@pytest.mark.parametrize("settings", [{"backend": "original"}, *PARALLEL], ids=str)
@pytest.mark.parametrize("n", [5, 67, 1000])
def test_each_comparison_has_fortrans_answer(k, settings, n):
    random = np.random.default_rng(n)
    words, picks = [WORDS[at] for at in random.integers(len(WORDS), size=n)], random.integers(1, n + 1, n, np.int32)
    picks[2::7] = picks[16:48] = 2**30  # whole vectors are off, and their subscripts are wild
    pairs = [(word, words[pick - 1]) if pick <= n else None for word, pick in zip(words, picks, strict=True)]
    s3, s14, found, x = strings(words, 3), strings(words, 14), np.zeros(n, np.int32), np.zeros(n)
    k.fill(n, s14)
    before = driven_loops(k)
    k.compare.using(**settings)(n, picks, s3, s14, found)
    k.choose.using(**settings)(n, picks, s3, x)
    assert driven_loops(k) == before + 2 or settings["backend"] == "original"
    bits = [sum(test(*pair) << bit for bit, test in enumerate(TESTS.values())) if pair else 0 for pair in pairs]
    chosen = [2 - (pair[0][:3] == "std") + 10 * (pair[1] in ("st", "s")) if pair else 0 for pair in pairs]
    assert_same_bytes([found, x], [np.array(bits, np.int32), np.array(chosen, float)])


def test_only_the_assignment_of_a_string_runs_per_lane():
    compare, choose = (op.report() for op in plan(ENTRIES, source(IN_SIMD)))
    assert "per lane      a.f90:23: strings" in compare
    assert "per lane" not in choose
