"""`fortlane tune`, and what "auto" makes of the winners. No test depends on which choice is the fastest."""

import re
import subprocess
import sys

import numpy as np
import pytest

import fortlane
from fortlane.build import tuning
from fortlane.build.cache import CacheEntry, Variant
from fortlane.build.toolchain import Toolchain
from fortlane.cli.main import main
from fortlane.runtime.library.tuned import Choice, Size, Winner
from fortlane.tune.command import fastest
from fortlane.tune.races import Race, choices, taken_size
from fortlane.tune.recorder import Findings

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
N = 20_000


@pytest.fixture(scope="module")
def manifest(project):
    return project(MANIFEST, {"m.f90": SOURCE, "run.py": SCRIPT})


def cached(manifest, vec_len=None):
    return CacheEntry(manifest, Variant(vec_len=vec_len), Toolchain.find())


def ran(k, driver, n=N, cells=8):
    with k.profile() as times:
        driver(n, np.ones(n), np.zeros(cells))
    return times["spread_out"].backend


@pytest.fixture
def tuned(manifest):
    """Stores a choice that the fixed rule would never make, and gives the function that did so."""
    k = fortlane.load(manifest)
    k.spread_out.using(backend="threads")(N, np.ones(N), np.zeros(8))
    winner = Winner("spread_out", 3, taken_size(k._library), Choice("lanes", 3, "ordered"))

    def write(on=None, vec_len=None):
        tuning.write(
            cached(manifest, on), tuning.built_from(cached(manifest), "cffi"), tuning.Stored([winner], vec_len)
        )

    write()
    yield write
    main(["tune", str(manifest), "--forget"])


def test_the_script_runs_undisturbed_and_its_winners_are_stored(manifest):
    script = [manifest.with_name("run.py"), manifest, "--help"]
    command = [sys.executable, "-m", "fortlane", "tune", manifest, "--vec-len", "16", "--", *script]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("found 91650.0 4 4.0 ['--help']") == 1
    assert sorted(re.findall(r"^spread_out +(\d+) ", done.stdout, re.MULTILINE)) == ["1", "3"]
    assert "overwrite is not tuned: it does not verify" in done.stdout
    for vec_len in (None, 16):
        found = sorted((each.driver, each.limit) for each in tuning.read(cached(manifest, vec_len)).winners)
        assert found == [("drift", 1), ("drift", 2), *[("spread_out", 1)] * 2, *[("spread_out", 2)] * 2]
    k = fortlane.load(manifest, threads=2)
    assert fortlane.verify(k.spread_out, N, np.linspace(0, 7, N), np.zeros(8))
    assert main(["tune", str(manifest), "--forget"]) == 0 and not tuning.read(cached(manifest, 16)).winners


def test_auto_takes_the_winner_on_both_bindings(manifest, tuned, binding):
    k = fortlane.load(manifest, threads=3, binding=binding)
    assert ran(k, k.spread_out) == ran(k, k.spread_out, 3 * N) == "lanes on 3 threads"
    assert fortlane.verify(k.spread_out, N, np.linspace(0, 7, N), np.zeros(8)).same_bits
    assert (type(k.spread_out).__name__ == "Entry") == (binding == "cffi")


def test_explicit_settings_and_other_sizes_ignore_the_winner(manifest, tuned):
    def runs():
        k = fortlane.load(manifest, threads=3)
        explicit = [{"backend": "threads"}, {"threads": 1}, {"scatter": "ordered"}]
        sized = [ran(k, k.spread_out, *size) for size in [(200, 8), (N, 1_000_000)]]
        return [*sized, *(ran(k, k.spread_out.using(**settings)) for settings in explicit)]

    with_winner = runs()
    main(["tune", str(manifest), "--forget"])
    assert with_winner == runs() and "lanes on 3 threads" not in with_winner


def test_the_stored_length_is_for_auto_alone(manifest, tuned):
    tuned(vec_len=16)
    tuned(on=16)
    k, other = (fortlane.load(manifest, threads=3, backend=backend) for backend in ("auto", "lanes"))
    assert [each.ion(1).blocks["x"].shape[-1] for each in (k, other)] == [16, 64]
    assert ran(k, k.spread_out) == "lanes on 3 threads"


def test_a_changed_source_ends_the_tuning(manifest, tuned):
    source = manifest.with_name("m.f90")
    assert tuning.read(cached(manifest)).winners
    source.write_text(SOURCE.replace("ion%x + 1", "ion%x + 2"))
    stale = tuning.read(cached(manifest))
    source.write_text(SOURCE)
    assert stale == tuning.Stored()


def test_no_choice_is_atomic_or_over_the_limit():
    found = list(choices(6, Size(10**6, 64)))
    assert {each.threads for each in found} == {1, 2, 4, 6}
    assert {each.scatter for each in found} == {None, "replicated", "ordered"}


def test_another_length_must_be_clearly_faster_and_verify():
    def run(vec_len, seconds, **skipped):
        rule = Choice("auto", 1)
        race = Race("push", Size(1, 0), {rule: seconds}, {1: rule})
        return Findings(Variant(vec_len=vec_len), None, {"push": [race]}, skipped)

    close, clear, wrong = run(16, 0.95), run(32, 0.8), run(128, 0.1, push="it does not verify")
    assert fastest([run(None, 1.0), close, wrong]).built.vec_len is None
    assert fastest([run(None, 1.0), close, clear, wrong]) is clear


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "there is no script"),
        ("raise SystemExit(3)", "failed, so nothing is stored"),
        ("", "never loads"),
        ("import fortlane, sys; fortlane.load(sys.argv[1])", "made no call that can be tuned"),
    ],
)
def test_a_script_that_tunes_nothing_leaves_the_winners(manifest, tuned, tmp_path, capsys, text, message):
    if text is not None:
        (tmp_path / "idle.py").write_text(text)
    assert main(["tune", str(manifest), "--", str(tmp_path / "idle.py"), str(manifest)]) == 1
    assert message in capsys.readouterr().err and tuning.read(cached(manifest)).winners


def test_a_failing_script_shows_its_own_traceback(manifest, tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.py").write_text("raise KeyError(__file__)")
    assert main(["tune", str(manifest), "--", "bad.py"]) == 1
    printed = capfd.readouterr().err
    assert f"KeyError: '{tmp_path / 'bad.py'}'" in printed and printed.count("File ") == 1


def test_forget_with_a_script_is_refused(manifest, tuned):
    assert main(["tune", str(manifest), "--forget", "--", "run.py"]) == 1
    assert tuning.read(cached(manifest)).winners
