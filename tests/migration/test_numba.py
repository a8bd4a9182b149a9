# numba compiles functions, not drivers, so a lambda that only calls one is needed.
# ruff: noqa: PLW0108
import threading

import numba
import numpy as np
import pytest

import fortlane


@fortlane.particle_op
def drag(particle, nu, floor=-1.0):
    particle.x[1] *= 1 - nu
    particle.w += particle.x[-1]
    particle.alive = particle.x[0] > floor


@fortlane.particle_op
def weigh(particle, rho, table, counts):
    cell = particle.id % len(rho)
    rho[cell] += particle.w * table[cell]
    counts[cell, 1] = counts[cell, 1] + 1


@pytest.mark.parametrize("n", [0, 1, 1000])
def test_a_kernel_works_on_the_container_itself(k, ions, n):
    a = ions(n)
    p = k.ion.from_numpy(a)
    k.push_all(n, p, 0.0)  # leaves the particles in the other layout
    drag.using(threads=3)(p, nu=0.25)
    a["x"][:, 1] *= 0.75
    a["w"] += a["x"][:, 2]
    a["alive"] = a["x"][:, 0] > -1
    np.testing.assert_array_equal(p.to_numpy(), a)
    assert not p.blocks["alive"].reshape(-1)[n:].any()  # the padding lanes are left alone


def test_a_scatter_is_threaded_free_of_races_and_repeatable(k, ions):
    a, table, runs = ions(300_000), np.arange(4.0), []
    p = k.ion.from_numpy(a)
    with k.profile() as times:
        for _ in range(2):
            rho, counts = np.ones(4), np.zeros((4, 2), int)
            weigh(p, rho, table, counts)
            runs.append(rho)
    assert times["weigh"].backend == "numba on 3 threads"
    np.testing.assert_array_equal(counts, [[0, 75_000]] * 4)
    np.testing.assert_allclose(rho, 1 + table * np.bincount(a["id"] % 4, a["w"]), rtol=1e-10)
    np.testing.assert_array_equal(*runs)
    report = fortlane.verify(weigh, p, rho, table, counts)
    assert report.ok and not report.variables["rho"].same_bits and report.variables["counts"].same_bits, report


@numba.njit
def store(out, index, value):
    out[index] = value


@fortlane.particle_op
def running_sum(particle, total):
    total[0] += particle.w
    particle.w = total[0]


@fortlane.particle_op
def last_one(particle, out):
    store(out, 0, particle.w)
    particle.x *= 2


def test_any_other_write_runs_serially_and_says_so(k, ions):
    a, out = ions(5000), np.zeros(1)
    p = k.ion.from_numpy(a)
    with k.profile() as times:
        running_sum.using(threads=3)(p, out)
        last_one.using(threads=3)(p, out)
    np.testing.assert_array_equal(p["w"], np.cumsum(a["w"]))
    np.testing.assert_array_equal(p["x"], 2 * a["x"])
    assert out[0] == p["w"][-1]
    assert all(row.backend.startswith("numba on 1 thread (it writes an array") for row in times.values())


@fortlane.particle_op
def countdown(particle, left):
    left[0] -= 0.5


@fortlane.particle_op
def jiggle(particle):
    particle.w = np.random.random()  # noqa: NPY002


def test_rounded_sums_and_global_generators_run_serially(k):
    p, left = k.ion(5000), np.array([10_000])
    with k.profile() as times:
        countdown.using(threads=3)(p, left)
        jiggle.using(threads=3)(p)
    assert left[0] == 5000
    assert "rounds each sum" in times["countdown"].backend and "generator" in times["jiggle"].backend


def test_mistakes_in_a_kernel_or_its_arguments_are_named(k):
    with pytest.raises(numba.TypingError, match=r"no member `alife`.*Did you mean `alive`"):
        fortlane.particle_op(lambda particle: particle.alife)(k.ion(1))
    with pytest.raises(TypeError, match="takes a container"):
        drag(np.zeros(3), 0.1)
    with pytest.raises(TypeError, match="function of one particle"):
        fortlane.particle_op(lambda *particles: None)


def test_drivers_run_inside_njit(k, ions):
    normalise = k.normalise.using(backend="original")

    @numba.njit
    def run(p, w, marker):
        for _ in range(3):
            k.push(p, dt=0.5)
        p[-1].w = k.rate(len(p)) + k.weigh_all(marker)
        return normalise(len(w), w), k.ticks()

    a, w = ions(70), np.array([1.0, 3.0])
    p = k.ion.from_numpy(a)
    assert run(p, w, a[:2].copy()) == (4.0, 0)
    for _ in range(3):
        a["x"][:, 0] += 0.5 * a["x"][:, 1]
        a["x"][:, 1] -= 0.5 * a["x"][:, 0]
    np.testing.assert_array_equal(p["x"], a["x"])
    assert p["w"][-1] == 140 + a["w"][:2].sum() and list(w) == [0.25, 0.75]


def test_errors_inside_njit_are_those_of_python(k, ions):
    spread = numba.njit(lambda n, place, v, a: k.spread_out(n, place, v, a))
    place, v = np.ones(2, np.int32), np.ones(2)
    with pytest.raises(ValueError, match=r"`place` of spread_out\(\) has shape \(2,\)"):
        spread(3, place, v, np.ones(3))
    with pytest.raises(ValueError, match="overlap"):
        spread(2, place, v, v)
    with pytest.raises(ValueError, match="out of the range"):
        spread(2**40, place, v, np.ones(2))
    with pytest.raises(numba.TypingError, match="array of int32"):
        spread(2, v, v, np.ones(2))
    a = ions(2)
    with pytest.raises(fortlane.FortranError, match=r"migration.f90:\d+: STOP late"):
        numba.njit(lambda a: k.fail_late(a), nogil=True)(a)
    assert list(a["w"]) == [7, 7]


def test_a_call_from_njit_waits_for_a_python_thread_that_has_the_library(k):
    rate, inside, answers = numba.njit(lambda t: k.rate(t)), threading.Event(), []
    assert rate(1.0) == 2

    def hold():
        with k._library:
            inside.set()
            answers.append(sum(range(3_000_000)) > 0)

    thread = threading.Thread(target=hold)
    thread.start()
    inside.wait()
    answers.append(rate(2.0))
    thread.join()
    assert answers == [True, 4]


def test_numba_is_imported_only_when_it_is_used(k, manifest, binding, python):
    script = """
        import sys, fortlane
        k = fortlane.load(sys.argv[1], binding=sys.argv[2])
        assert fortlane.verify(k.push, k.ion(3), 0.1)
        print([name for name in ("numba", "jinja2", "fortlane.compiler") if name in sys.modules])
    """
    assert python(script, manifest, binding) == "[]\n"
