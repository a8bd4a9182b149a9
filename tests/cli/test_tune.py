"""`fortlane tune`. No test depends on which choice is the fastest."""

import re
import subprocess
import sys

import pytest

import fortlane
from fortlane.tune.command import advice
from fortlane.tune.races import AS_CALLED, Choice, choices, fastest

SOURCE = """
module m
  implicit none
  type ion_type
    real(8) :: x
  end type
  integer :: calls = 0
contains
  subroutine spread_out(n, x, rho)
    integer :: n, j
    real(8) :: x(n), rho(0:)
    calls = calls + 1
    do j = 1, n
      rho(int(x(j))) = rho(int(x(j))) + x(j)
    end do
  end subroutine
  subroutine drift(ion)
    type(ion_type) :: ion
    ion%x = ion%x + 1
  end subroutine
  subroutine overwrite(n, order, y)
    integer :: n, order(n), j
    real(8) :: y(n)
    do j = 1, n
      y(order(j)) = j
    end do
  end subroutine
end module
"""
MANIFEST = """
SOURCES("m.f90")
PARTICLES(ion, ion_type)
LOOP_OP(spread_out, spread_out, over=j)
PARTICLE_OP(drift, drift)
LOOP_OP(overwrite, overwrite, over=j, independent=(y))
"""
SCRIPT = """
import sys, numpy as np, fortlane
k = fortlane.load(sys.argv[1], threads=2)
p, rho = k.ion(1000), np.zeros(8)
for n in (20_000, 20_000, 21_000, 100):
    k.spread_out(n, np.full(n, 1.5), rho)
    k.drift(p[1:] if n == 20_000 else p)
k.overwrite(300, np.ones(300, np.int32), np.zeros(300))
print("found", rho[1], k.modules.m.calls, p["x"][999], sys.argv[2:])
sys.exit(0)
"""


@pytest.fixture(scope="module")
def manifest(project):
    return project(MANIFEST, {"m.f90": SOURCE, "run.py": SCRIPT})


def tune(manifest, *words, cwd=None):
    command = [sys.executable, "-m", "fortlane", "tune", manifest, *words]
    return subprocess.run(command, capture_output=True, text=True, check=False, cwd=cwd)


def test_the_script_runs_undisturbed_and_each_size_gets_a_line(manifest):
    done = tune(manifest, "--", manifest.with_name("run.py"), manifest, "--help")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("found 91650.0 4 4.0 ['--help']") == 1
    lines = re.findall(r"^(\w+) +([\d,]+) .*s  (?:k\.\1\.using\(.*\)|the call as it is)$", done.stdout, re.MULTILINE)
    assert lines == [("spread_out", "20,000"), ("drift", "999"), ("spread_out", "100")]
    assert "overwrite is not tuned: it does not verify" in done.stdout


def test_every_line_of_advice_is_a_driver_that_verifies(manifest):
    k = fortlane.load(manifest)
    for choice in list(choices(2))[1:]:
        driver = eval(advice("drift", choice))
        assert driver._options.backend == choice.backend and driver._options.scatter == choice.scatter
        assert fortlane.verify(driver, k.ion(100))


def test_no_choice_is_atomic_or_over_the_limit():
    found = list(choices(6))
    assert {choice.threads for choice in found} == {None, 1, 2, 4, 6}
    assert {choice.scatter for choice in found} == {None, "replicated", "ordered"}


def test_a_choice_must_clearly_beat_the_simpler_ones():
    one, two = Choice("lanes", 1), Choice("lanes", 2, "ordered")
    assert fastest({AS_CALLED: 1.0, one: 0.95, two: 0.92}) == AS_CALLED
    assert fastest({AS_CALLED: 1.0, one: 0.8, two: 0.78}) == one
    assert fastest({AS_CALLED: 1.0, one: 0.8, two: 0.5}) == two


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "there is no script"),
        ("raise SystemExit(3)", "idle.py failed"),
        ("", "never loads"),
        ("import fortlane, sys; fortlane.load(sys.argv[1])", "made no call that can be tuned"),
    ],
)
def test_a_script_that_tunes_nothing_is_an_error(manifest, tmp_path, text, message):
    if text is not None:
        (tmp_path / "idle.py").write_text(text)
    done = tune(manifest, "--", tmp_path / "idle.py", manifest)
    assert done.returncode == 1 and message in done.stderr


def test_a_failing_script_shows_its_own_traceback(manifest, tmp_path):
    (tmp_path / "bad.py").write_text("raise KeyError(__file__)")
    printed = tune(manifest, "--", "bad.py", cwd=tmp_path).stderr
    assert f"KeyError: '{tmp_path / 'bad.py'}'" in printed and printed.count("File ") == 1


def test_the_options_of_the_first_release_are_accepted(manifest):
    done = tune(manifest, "--vec-len", "64", "--forget")
    assert done.returncode == 0 and "no effect" in done.stdout
