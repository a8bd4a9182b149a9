"""The maths routines of lanes give the C library's bits, and call it only for the lanes that need it."""

import ctypes
import importlib
import itertools
import os
import platform
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from fortlane.build import llvm_objects
from fortlane.build.processors import machine_for
from fortlane.compiler.llvm.maths import FUNCTIONS, library_symbol, maths_module
from fortlane.compiler.llvm.maths.routines import VECTORISED

ROOT = Path(__file__).parents[2]
CASES = [(name, kind) for name in VECTORISED for kind in (4, 8)]
OTHERS = [(name, kind) for name in FUNCTIONS if name not in VECTORISED for kind in (4, 8)]
pytestmark = pytest.mark.skipif(
    not machine_for("native").has("avx2") or not "2.35" <= platform.libc_ver()[1] <= "2.42",
    reason="needs AVX2 and a known glibc",
)
every_case = pytest.mark.parametrize(("name", "kind"), CASES)


@pytest.fixture(scope="module")
def bench():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        yield importlib.import_module("functions")


@pytest.fixture(scope="module")
def known(bench, tmp_path_factory):
    """What the run time finds out about this machine's library."""
    return bench.Routines([], machine_for("native"), tmp_path_factory.mktemp("maths") / "known").known.value


@pytest.fixture(scope="module", params=["native", "x86-64-v3"])
def built(request, bench, tmp_path_factory):
    return bench.Routines(CASES, machine_for(request.param), tmp_path_factory.mktemp("maths") / "a", counts_calls=True)


@pytest.fixture
def routines(built, known):
    built.known.value, built.calls.value = known, 0
    return built


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def check(bench):
    def check(routines, name, inputs, on=None, **settings):
        """Compare the lanes that are on, and return how many called the library."""
        routines.calls.value = 0
        ours, theirs = (routines.results(loop, name, inputs, on=on, **settings) for loop in ("blocks", "scalar"))
        wrong = bench.differing(ours, theirs)
        wrong = [lane for lane in wrong if lane < settings.get("n", len(inputs[0])) and (on is None or on[lane])]
        assert [[float(array[lane]).hex() for array in inputs] for lane in wrong[:3]] == []
        return routines.calls.value

    return check


def special_values(bench, name, kind):
    info = np.finfo(f"f{kind}")
    sizes = [0, 0.5, 1, 1.5, 2, 3, 2.47, 7 / 16, 11 / 16, 19 / 16, 39 / 16, np.pi / 4, np.pi / 2, np.pi, 1e22, np.inf]
    sizes += [87, 88.7, 103.9, 104, 700, 709.7, 745.1, 746, info.smallest_subnormal, info.tiny, info.eps, info.max]
    sizes += [2.0**power for power in (-400, -65, -29, -28, -27, -26, -13, -12, 20, 25, 26, 63, 400)]
    middle = bench.aligned(np.array([np.nan, *sizes]), kind)
    with np.errstate(all="ignore"):
        values = np.concatenate([middle, np.nextafter(middle, 0), np.nextafter(middle, np.inf)])
    grids = np.meshgrid(*[np.concatenate([values, -values])] * FUNCTIONS[name].inputs)
    return [bench.aligned(grid.ravel()) for grid in grids]


@contextmanager
def floating_point_modes(bits):
    """Set bits of MXCSR, which is the last word of a fenv_t."""
    libm, saved = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(saved)
    libm.fesetenv((ctypes.c_uint32 * 8)(*saved[:7], saved[7] | bits))
    try:
        yield
    finally:
        libm.fesetenv(saved)


@every_case
def test_hard_and_special_arguments_have_the_librarys_bits(bench, routines, check, random, name, kind):
    check(routines, name, bench.adversarial(name, kind, 1 << 18, random))
    check(routines, name, special_values(bench, name, kind))


@every_case
def test_few_ordinary_arguments_call_the_library(bench, routines, check, random, name, kind):
    if name.startswith("atan") and kind == 4 and platform.libc_ver()[1] > "2.40":
        pytest.skip("this library has another atan2f")
    assert 0 < check(routines, name, bench.ordinary(name, kind, 10_000, random)) < 1200


@every_case
def test_garbage_is_ignored_for_every_length_and_mask(bench, routines, check, random, name, kind):
    values, garbage = bench.ordinary(name, kind, 256, random), [np.nan, np.finfo(f"f{kind}").smallest_subnormal, np.inf]
    for n in range(1, 257):
        for mask in (None, random.random(256) < (0.0, 0.05, 0.25, 0.9)[n % 4]):
            is_on = (np.arange(256) < n) & (True if mask is None else mask)
            on = None if mask is None else np.where(np.arange(256) < n, mask, 255).astype(np.uint8)
            spoilt = [bench.aligned(np.where(is_on, array, garbage[n % 3]), kind) for array in values]
            calls = check(routines, name, spoilt, on, n=n)
            routines.calls.value = 0
            routines.results("blocks", name, values, on=on, n=n)
            assert calls == routines.calls.value <= is_on.sum()


@every_case
def test_an_unknown_library_or_rounding_mode_gets_scalar_calls(bench, routines, check, random, name, kind):
    inputs, on = bench.ordinary(name, kind, 512, random), (random.random(512) < 0.7).astype(np.uint8)
    for direction in (0x2000, 0x4000, 0x6000):
        with floating_point_modes(direction):
            assert check(routines, name, inputs) == 512
    routines.known.value = 0
    assert (check(routines, name, inputs), check(routines, name, inputs, on)) == (512, on.sum())


@every_case
def test_flushing_subnormal_numbers_keeps_the_bits(bench, routines, check, random, name, kind):
    samples = bench.adversarial(name, kind, 1 << 15, random), special_values(bench, name, kind)
    for inputs, bits in itertools.product(samples, (0x8000, 0x40, 0x8040)):
        with floating_point_modes(bits):
            check(routines, name, inputs)


@pytest.mark.parametrize("kind", [4, 8])
def test_sin_and_sincos_each_follow_their_own_library_function(bench, routines, check, kind):
    # At these glibc's two functions may pick different rows of their table, and then round differently.
    edges = np.pi / 2 - np.arange(-256, 256)[:, None] / 256 + np.arange(-8, 8) * 2.0**-53
    for name in ("sin", "cos", "sincos"):
        check(routines, name, [bench.aligned(edges.ravel(), kind)])


def test_other_functions_and_targets_without_fma_get_scalar_calls(bench, check, random, tmp_path):
    routines = bench.Routines(CASES + OTHERS, machine_for("x86-64"), tmp_path / "a", counts_calls=True)
    routines.known.value, on = 3, (random.random(320) < 0.5).astype(np.uint8)
    for name, kind in CASES + OTHERS:
        inputs = [bench.aligned(random.uniform(0, 2, 320), kind) for _ in range(FUNCTIONS[name].inputs)]
        assert (check(routines, name, inputs, n=301), check(routines, name, inputs, on)) == (301, on.sum())


@pytest.mark.parametrize(("march", "has_library"), [("native", True), ("native", False), ("x86-64", True)])
def test_fast_maths_is_within_a_few_ulps(bench, random, tmp_path, march, has_library):
    cases = [*CASES, ("hypot", 4), ("tanh", 8)]
    names = {library_symbol(*case) for case in cases} if has_library else set()
    routines = bench.Routines(cases, machine_for(march), tmp_path / "a", names)
    for name, kind in cases:
        inputs = bench.adversarial("atan2" if name == "hypot" else name, kind, 1 << 14, random)
        ours, theirs = (np.array(routines.results(loop, name, inputs)) for loop in ("blocks", "scalar"))
        assert np.array_equal(np.isnan(ours), np.isnan(theirs))
        with np.errstate(all="ignore"):
            assert not np.any(abs(ours - theirs) > (4 if has_library else 2) * abs(np.spacing(theirs))), (name, kind)
    assert ("_ZGV" in (tmp_path / "a/maths.ll").read_text()) == has_library


def test_routines_compile_for_aarch64(tmp_path):
    machine, source = machine_for("native", "aarch64"), tmp_path / "maths.ll"
    source.write_text(str(maths_module(CASES, machine, None)))
    llvm_objects.main(machine.triple, machine.cpu, machine.features, str(source))
    assert b"fl_pow_8" in source.with_suffix(".o").read_bytes()


@pytest.mark.parametrize(
    ("preloaded", "is_known"),
    [
        ("int unrelated;", True),
        ("double exp(double x) { return x; }", False),
        ("float sinf(float x) { return x; }", False),
        *(
            (f'char *gnu_get_libc_version(void) {{ return "{release}"; }}', False)
            for release in ("2.34", "2.43", "2.36.9000")
        ),
    ],
)
def test_only_a_known_release_of_glibc_is_trusted(tmp_path, preloaded, is_known):
    (tmp_path / "other.c").write_text(preloaded)
    (tmp_path / "main.c").write_text("extern int fortlane_maths_library; int main() { return fortlane_maths_library; }")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", "other.so", "other.c"], cwd=tmp_path, check=True)
    subprocess.run(["gcc", "main.c", ROOT / "fortran/runtime/loops/maths.c", "-lm"], cwd=tmp_path, check=True)
    finished = subprocess.run(
        tmp_path / "a.out", env=os.environ | {"LD_PRELOAD": str(tmp_path / "other.so")}, check=False
    )
    assert finished.returncode in ((1, 3) if is_known else (0,))
