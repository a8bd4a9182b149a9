"""Each feature of lanes keeps the original's bytes, at every width, in every variant, and whoever wins a race."""

import mmap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fortlane
from helpers import assert_same_as_original, assert_same_bytes, driven_loops, particles, plan

SOURCE = Path(__file__).with_name("features.f90").read_text()
LOOPS = ["exits", "nested_work_lists", "uniform_work", "uniform_values", "walk", "columns", "guarded_nest"]
LOOPS += ["automatic", "last_values", "components", "kinds", "foreign", "draws", "subnormals"]
OPTIONS = {
    "guarded_nest": "over=(i, j)",
    "last_values": "over=j, private=(kept)",
    "components": "over=j, independent=(y)",
    "draws": "over=j, random=(random_number)",
}
SHARED = ["grid", "last", "kept", "top", "total", "tally", "listed", "list", "last_index"]
DRIFT = "PARTICLES(markers, marker) PARTICLE_OP(drift, drift, random=(random_number))"


def entry(name):
    return f"LOOP_OP({name}, {name}, {OPTIONS.get(name, 'over=j')})"


def build(project, names, passes="", more="", **options):
    manifest = "\n".join(['SOURCES("a.f90") ROUTINE(prepare, prepare)', *map(entry, names), more])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORTLANE_PASSES", passes)
        return fortlane.load(project(manifest, {"a.f90": SOURCE}), **options)


@pytest.fixture(scope="module", params=["4 outer", "8 inner", "16 groups"])
def k(project, request):
    return build(project, LOOPS, request.param, DRIFT, vec_len=13)


@pytest.fixture(scope="module")
def racing(project):
    return build(project, ["walk", "columns", "real_sum", "stop_before_division", "like_stops"])


def outcome(k, driver, n, is_sorted=False):
    x, y, whole = particles(n)
    k.prepare()
    k.random_state = (2**40 + 5, 7)
    driver(n, x := np.sort(x) if is_sorted else x, y, whole)
    return x, y, whole, {name: np.copy(getattr(k.modules.features, name)) for name in SHARED}


@pytest.mark.parametrize("name", LOOPS)
def test_lanes_match_the_original(k, name):
    assert_same_as_original(k, name, lambda driver, n: outcome(k, driver, n), sizes=(1, 6, 131, 1000))
    wanted = outcome(k, getattr(k, name).using(backend="original"), 1000)
    assert_same_bytes(outcome(k, getattr(k, name).using(backend="lanes", threads=1), 1000), wanted)


def test_the_loops_have_the_variants_that_these_tests_ask_for():
    ops = plan("\n".join(map(entry, LOOPS)), SOURCE)
    variants = {op.entry.driver: [variant.name for variant in op.loops[0][0].lanes] for op in ops}
    assert all("outer" in names for names in variants.values())
    assert "groups" in variants["walk"] and "inner" in variants["columns"]


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_walk_is_the_same_in_any_order_of_cells(k, is_sorted):
    assert_same_as_original(k, "walk", lambda driver, n: outcome(k, driver, n, is_sorted), sizes=(10_001,))


def test_structures_of_an_odd_length_draw_the_originals_numbers(k):
    def drifted(driver, n):
        start = k.markers(n).to_numpy()
        _, start["v"], start["id"] = particles(n)
        k.prepare()
        k.random_state = (3, 2**33)
        driver(markers := k.markers.from_numpy(start))
        return markers.to_numpy(), k.modules.features.tally.copy()

    assert_same_as_original(k, "drift", drifted)


@pytest.mark.parametrize("name", ["walk", "columns"])
def test_auto_gives_the_same_bytes_during_its_race_and_after_it(racing, name):
    driver = getattr(racing, name)
    for n in (300, 8000):  # a race of many calls, and one that ends within a call
        wanted = outcome(racing, driver.using(backend="original"), n)
        for threads in (1, 2) * 5:
            before = driven_loops(racing)
            assert_same_bytes(outcome(racing, driver.using(backend="auto", threads=threads), n), wanted)
            assert driven_loops(racing) > before


@pytest.mark.parametrize("threads", [1, 2])
def test_a_real_sum_repeats_from_call_to_call(racing, threads):
    first, *others = (outcome(racing, racing.real_sum.using(threads=threads), 100_000) for _ in range(12))
    assert first[3]["total"] == pytest.approx(first[1].sum() + np.sqrt(first[0])[first[1] > 0].sum())
    assert_same_bytes(others, [first] * len(others))


def test_a_stop_comes_before_the_division_that_it_guards(racing):
    with pytest.raises(fortlane.FortranError, match="no shares"):
        outcome(racing, racing.stop_before_division.using(backend="lanes"), 100)


@pytest.mark.parametrize(("culprit", "test"), [(77, "culprit) stop"), (1077, "culprit - 1000) stop")])
def test_stops_that_are_alike_name_their_own_lines(racing, monkeypatch, culprit, test):
    monkeypatch.setattr(racing.modules.features, "culprit", culprit)
    line = SOURCE[: SOURCE.index(test)].count("\n") + 1
    with pytest.raises(fortlane.FortranError, match=f"a.f90:{line}: STOP 77"):
        outcome(racing, racing.like_stops.using(backend="lanes"), 100)


def test_a_thread_that_ends_gives_its_scratch_back(k, monkeypatch):
    def megabytes_after(threads):
        for _ in range(threads):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(outcome, k, k.automatic.using(backend="lanes", threads=1), 64).result()
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20

    monkeypatch.setattr(k.modules.features, "twenty", 4000)
    before = megabytes_after(3)
    assert megabytes_after(60) < before + 15


def test_packed_structures_are_read_at_their_own_offsets(project):
    packed = build(project, ["components"], more='FFLAGS("-fpack-derived")')
    assert_same_as_original(packed, "components", lambda driver, n: outcome(packed, driver, n))


def test_fast_maths_keeps_integers_exact_and_reals_close(project):
    fast = build(project, ["quotients", "uniform_work"], math="fast")
    assert_same_as_original(fast, "quotients", lambda driver, n: outcome(fast, driver, n))
    got, wanted = (outcome(fast, fast.uniform_work.using(backend=name), 1000) for name in ("lanes", "original"))
    np.testing.assert_allclose(got[0], wanted[0], rtol=1e-12)
