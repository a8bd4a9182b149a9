import gc
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import fortlane
from fortlane.verification.processes import in_fork
from fortlane.verification.runs import Runner


def test_a_push_has_the_same_bits_and_nothing_moves(k, ions):
    a = ions(1000)
    p = k.ion.from_numpy(a)
    report = fortlane.verify(k.push.using(backend="lanes"), p, dt=0.1)
    assert report.ok and report.same_bits, report
    assert list(report.variables) == ["p%x"]
    assert report.original_seconds > 0 and report.candidate_seconds > 0
    assert "same bits" in str(report) and "lanes on 3 threads" in str(report)
    np.testing.assert_array_equal(p.to_numpy(), a)


def test_a_copy_of_the_process_runs_no_finaliser_of_the_parents_garbage(tmp_path):
    class Cycle:
        pass

    gc.disable()
    try:
        garbage = Cycle()
        garbage.itself = garbage
        weakref.finalize(garbage, (tmp_path / "finalised").touch)
        del garbage
        in_fork(gc.collect)
        assert not (tmp_path / "finalised").exists()
    finally:
        gc.enable()
    gc.collect()
    assert (tmp_path / "finalised").exists()


def test_a_copy_that_waits_for_a_lost_thread_is_ended_and_a_slow_one_is_not(monkeypatch):
    monkeypatch.setattr("fortlane.verification.processes.STALL_SECONDS", 0.1)
    assert in_fork(lambda: time.sleep(0.5) or 7) == 7
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(int).result() == 0
        with pytest.raises(fortlane.VerifyError, match="threads of its own"):
            in_fork(lambda: pool.submit(int).result())


def test_every_sort_of_state_stays_as_it_was(k):
    rng = np.random.default_rng(1)
    cell, w = rng.integers(1, 17, 5000).astype(np.int32), rng.normal(size=5000)
    report = fortlane.verify(k.deposit.using(backend="threads"), 5000, cell, w)
    assert report.ok and not report.same_bits, report
    assert {"plasma::secret", "plasma::history", "plasma::label", "/counts/visits", "noise"} == set(report.variables)
    assert report.variables["noise"].same_bits
    assert 0 < report.variables["plasma::secret"].error <= report.variables["plasma::secret"].tolerance < 1e-10
    m = k.modules.plasma
    assert (k.ticks(), k.hidden_total(), m.history, m.label, k.common.counts.visits) == (0, -1, None, "", 0)

    k.deposit(5000, cell, w)
    history, total = m.history, k.hidden_total()
    assert fortlane.verify(k.deposit, 5000, cell, w)
    history[0] = 5
    assert (k.ticks(), k.hidden_total(), m.history[0], len(m.history)) == (1, total, 5, 2)


def test_random_streams_are_compared_and_not_used_up(k):
    k.random_state, v = (5, 9), np.zeros(300)
    assert fortlane.verify(k.shake.using(backend="lanes"), 300, v).same_bits
    assert k.random_state == (5, 9) and not v.any()


@pytest.mark.parametrize("scatter", ["replicated", "atomic"])
def test_the_tolerance_of_a_sum_follows_from_its_terms(k, ions, scatter):
    a = ions(4096)
    a["w"] = np.concatenate([a["w"][:2048] * 1e12, a["w"][:2048] * -1e12]) + 1e-3  # nearly all of it cancels
    report = fortlane.verify(k.weigh.using(backend="threads", scatter=scatter), k.ion.from_numpy(a))
    rho = report.variables["plasma::rho"]
    assert report.ok, report
    assert rho.same_bits or rho.error > 1e-8 * rho.scale


def test_the_tolerance_reaches_what_is_computed_from_a_sum(k):
    w = np.random.default_rng(2).normal(size=20_000)
    report = fortlane.verify(k.normalise.using(backend="threads"), len(w), w)
    assert report.ok and not report.variables["w"].same_bits, report
    assert report.variables["w"].tolerance < 1e-9 * report.variables["w"].scale
    assert fortlane.verify(k.single_sum.using(backend="threads"), len(w), w.astype(np.float32))


@pytest.mark.parametrize("backend", ["auto", "threads", "lanes"])
def test_a_false_promise_is_caught_even_where_one_thread_hides_it(k, backend):
    n = 40
    v, place = np.arange(1.0, n + 1), np.arange(1, n + 1, dtype=np.int32)
    spread_out, smooth = (each.using(backend=backend, threads=1) for each in (k.spread_out, k.smooth))
    assert fortlane.verify(spread_out, n, place, v, np.zeros(n))
    assert fortlane.verify(smooth, n, v)
    place[31], v[17] = 5, -1
    report = fortlane.verify(spread_out, n, place, v, np.zeros(n))
    assert not report.ok and "independent=(a) of `spread_out` at kernels.h:9" in str(report)
    report = fortlane.verify(smooth, n, v)
    assert not report.ok and "private=(last)" in str(report) and "index [17]" in str(report)


@pytest.mark.parametrize("pair", [(4, 5), (3, 38), (7, 23), (1, 257), (250, 260)])
def test_any_two_iterations_that_collide_are_swapped(k, pair):
    place = np.arange(1, 301, dtype=np.int32)
    place[pair[0]] = place[pair[1]]
    assert not fortlane.verify(k.spread_out.using(threads=1), 300, place, np.arange(300.0), np.zeros(300))


def test_an_open_file_gets_no_second_copy_of_its_buffer(project, tmp_path):
    source = "subroutine note(name)\ncharacter(*) name\nopen (31, file=name)\nwrite (31, '(a)') 'step'\nend\n"
    source += "subroutine sync()\ncall flush()\nend\n"
    k = fortlane.load(project('SOURCES("a.f90") ROUTINE(note, note) ROUTINE(sync, sync)', {"a.f90": source}))
    k.note(str(tmp_path / "history"))
    assert fortlane.verify(k.sync)
    k.sync()
    assert (tmp_path / "history").read_text() == "step\n"


def test_a_wrong_replacement_shows_its_first_difference_and_largest_error(k):
    def nearly(v, nu, note, extra):
        v *= 1 - nu
        energy = (v**2).sum()
        v[1, 2] += 0.5
        v[0, 3] += 2
        return energy

    v = np.ones((3, 4), order="F")
    k.collide.replace(nearly)
    report = fortlane.verify(k.collide, v, 0.5, "")
    assert not report and report.variables["energy"].same_bits
    found = report.variables["v"]
    assert (found.first, found.differing, found.error) == ((1, 2), 2, 2)
    assert not fortlane.verify(k.step, v)  # a caller of the hook
    assert (v == 1).all()
    k.step(v)
    assert v[0, 3] == 2.75  # the replacement is still there


def test_fast_maths_allows_rounding_and_no_more(k, monkeypatch):
    monkeypatch.setattr(k._library.description, "fast", True)
    k.rate.replace(lambda t: 2 * t + 1e-14)
    assert fortlane.verify(k.fill_store, 3.0)
    k.rate.replace(lambda t: 2 * t + 1e-5)
    assert not fortlane.verify(k.fill_store, 3.0)
    w = np.random.default_rng(2).normal(size=2000) * 1e12
    assert fortlane.verify(k.normalise.using(backend="threads"), 4001, np.array([*w, 1, *-w]) + 0.01)


def test_one_wrong_bit_in_a_private_member_is_a_difference(k):
    k.rate.replace(lambda t: 2 * t)
    assert fortlane.verify(k.fill_store, 3.0).same_bits
    k.rate.replace(lambda t: np.nextafter(2 * t, 9))
    report = fortlane.verify(k.fill_store, 3.0)
    assert not report.ok and report.variables["plasma::tank%cells"].first == (1,)
    assert k.store_total() == -1


def test_the_first_differing_particle_is_named(k, ions):
    p = k.ion.from_numpy(ions(200))
    k.visit.replace(lambda: k.modules.plasma.markers["w"].__setitem__(77, 1.5))
    k.modules.plasma.markers = ions(100)
    assert "first at particle 77" in str(fortlane.verify(k.visit_all, p))


COMMANDS = """subroutine run(way, text, code)
  character(*) text; integer way, code
  if (way == 1) call system(text, code)
  if (way == 2) call execute_command_line(text, exitstat=code)
  if (way == 3) call by_function(text, code)
  code = code + 1
end
subroutine by_function(text, code)
  character(*) text; integer code
  code = system(text)
end
subroutine by_c(text)
  character(*) text
  interface
    subroutine system(command) bind(c)
      character command(*)
    end
  end interface
  call system(text//char(0))
end
"""


def test_a_command_is_refused_only_if_the_run_reaches_it(project, tmp_path):
    k = fortlane.load(project('SOURCES("a.f90") ROUTINE(run, run) ROUTINE(by_c, by_c)', {"a.f90": COMMANDS}))
    made = tmp_path / "made"
    assert fortlane.verify(k.run, 0, f"touch '{made}'", 0)
    for way, line in ((1, 3), (2, 4), (3, 10)):
        with pytest.raises(fortlane.VerifyError, match=f"a.f90:{line}: .*runs a command"):
            fortlane.verify(k.run, way, f"touch '{made}'", 0)
        assert not made.exists()
        assert k.run(way, f"touch '{made}'", 7).code == 1
        made.unlink()
    assert k.run(2, "exit 3", 0).code == 4
    with pytest.raises(fortlane.VerifyError, match="this call of `system`"):
        fortlane.verify(k.by_c, f"touch '{made}'")


def test_files_are_refused_by_line(k, tmp_path, capfd):
    with pytest.raises(fortlane.VerifyError, match=r"migration.f90:\d+: .*file") as caught:
        fortlane.verify(k.dump, str(tmp_path / "out.txt"))
    assert "open (newunit" in str(caught.value) and not list(tmp_path.iterdir())
    with pytest.raises(fortlane.VerifyError, match=r"migration.f90:\d+: .*`unlink`"):
        fortlane.verify(k.sync_step)
    assert fortlane.verify(k.chatter) and capfd.readouterr().out == ""
    k.dump(str(tmp_path / "out.txt"))
    assert (tmp_path / "out.txt").exists()


def test_a_run_in_the_process_itself_is_put_back(k, ions):
    """As on a GPU, which no copy of the process can reach."""
    a, v = ions(100), np.zeros(9)
    p, k.random_state = k.ion.from_numpy(a), (1, 2)
    calls = {"p%x": partial(k.push, p, 0.5), "plasma::rho": partial(k.weigh, p), "v": partial(k.shake, 9, v)}
    for name, call in calls.items():
        assert name in Runner(k._dispatcher, {"p": p, "v": v}, []).run_here(call).changed
    np.testing.assert_array_equal(p.to_numpy(), a)
    assert not k.modules.plasma.rho.any() and not v.any() and k.random_state == (1, 2)
    assert Runner(k._dispatcher, {}, []).run(partial(k.fill_store, 1.0)).reallocates
    unseen = {callee.name: callee.routines[0].hidden_state for callee in k._library.description.drivers}
    assert "save :: calls" in unseen["ticks"].text and unseen["deposit"] and not unseen["normalise"]


def test_failures_and_bad_input(k, ions, tmp_path):
    a = ions(5)
    with pytest.raises(fortlane.FortranError, match="late"):
        fortlane.verify(k.fail_late, a)
    np.testing.assert_array_equal(a, ions(5))
    with pytest.raises(TypeError, match="dt"):
        fortlane.verify(k.push, a, "fast")
    with pytest.raises(TypeError, match="takes a driver"):
        fortlane.verify(print)
    mapped = np.memmap(tmp_path / "v", float, "w+", shape=(9,))
    with pytest.raises(fortlane.VerifyError, match="`v` lies in shared"):
        fortlane.verify(k.shake, 9, mapped)
    assert not mapped.any()
    k.visit.replace(lambda: k.fail_late(ions(1)))
    assert "Only the candidate failed" in str(fortlane.verify(k.visit))
