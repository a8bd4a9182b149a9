"""Submitted calls: what overlaps, what keeps its order, and where errors go.

Two calls prove that they overlap by meeting: each waits for the other's flag, in its own mapping of one file.
"""

import os
import queue
import resource
import subprocess
import sys
import textwrap
import threading
from concurrent import futures
from pathlib import Path

import numba
import numpy as np
import pytest

import fortlane
from device.host import HostDevice
from fortlane.runtime.calls.footprints import needs_of
from fortlane.runtime.gpu import devices
from fortlane.runtime.tasks import scheduler

MANIFEST = Path(__file__).parent / "sources/tasks.h"


@pytest.fixture(scope="module")
def k(binding):
    return fortlane.load(MANIFEST, binding=binding, threads=2)


@pytest.fixture
def flags(tmp_path):
    """Gives a new mapping of the same eight flags."""
    np.zeros(8, np.int32).tofile(tmp_path / "flags")
    return lambda: np.memmap(tmp_path / "flags", np.int32)


@pytest.fixture
def soon(flags):
    """Lets the `late` routines go on, once whatever would not wait for them has had its chance."""
    timer = threading.Timer(0.05, flags().__setitem__, (1, 1))
    timer.start()
    yield flags()
    timer.join()


def vectors(count):
    return [np.zeros(4) for _ in range(count)]


def test_a_future_gives_what_the_call_returns(k, flags):
    future = k.add_up.submit(flags(), 1, 1, 3, [1, 2, 3], total=0.5)
    assert isinstance(future, futures.Future) and not future.cancel()
    assert future.result() == (6.5, True)
    with pytest.raises(TypeError, match="needs the argument `y`"):
        k.mix.submit([1, 2, 3, 4])


def test_two_tasks_overlap(k, flags):
    both = [k.meet.submit(flags(), 1, 2), k.meet.submit(flags(), 2, 1)]
    assert [each.result() for each in futures.as_completed(both)] == [True, True]


def test_a_task_overlaps_plain_calls_and_data_that_it_leaves_alone(k, flags):
    future, p = k.meet.submit(flags(), 1, 2), k.dots(3)
    k.modules.state.factor = 2.0
    p["x"] = k.modules.state.factor
    k.move(p)
    p.append(k.dots(1))
    p.sort(p["x"])
    assert np.asarray(p["x"]).tolist() == [0, 5, 5, 5]
    assert k.meet(flags(), 2, 1) and future.result()


def test_a_long_chain_leaves_threads_for_other_tasks(k, flags):
    x = np.zeros(4)
    chain = [k.late.submit(flags(), x, False), *(k.counted.submit(x) for _ in range(60))]
    assert k.meet.submit(flags(), 2, 1).result() and chain[-1].result() is None


def test_overlapping_ops_keep_their_own_settings(k, flags):
    x = np.random.default_rng(0).normal(size=20_000)
    drivers = [k.add_up.using(backend="threads", threads=threads) for threads in (3, 2)]
    alone = [driver(flags(), 5, 5, len(x), x, 0.0) for driver in drivers]
    both = [driver.submit(flags(), 1 + n, 2 - n, len(x), x, 0.0) for n, driver in enumerate(drivers)]
    assert [each.result() for each in both] == alone and alone[0] != alone[1]


def test_a_stop_in_one_team_leaves_the_other_call_alone(k, flags):
    driver, bad, good = k.add_up.using(backend="threads"), np.ones(1000), np.ones(1000)
    bad[500:] = 200
    failing, other = driver.submit(flags(), 1, 2, 1000, bad, 0.0), driver.submit(flags(), 2, 1, 1000, good, 0.0)
    with pytest.raises(fortlane.FortranError, match="too large"):
        failing.result()
    flags()[2] = 1
    assert other.result() == (1000, True)


@pytest.mark.parametrize("resident", [False, True])
def test_the_host_overlaps_the_gpu(flags, monkeypatch, resident):
    monkeypatch.setattr(devices, "open_device", HostDevice)
    k = fortlane.load(MANIFEST, backend="cuda")
    p, on_host = k.dots(100), k.add_up.using(backend="lanes")
    with k.resident() if resident else memoryview(b""):
        moved = k.move.submit(p)
        both = [
            driver.submit(flags(), 1 + n, 2 - n, 9, np.ones(9), 0.0) for n, driver in enumerate([k.add_up, on_host])
        ]
        assert k.weigh.using(backend="lanes").submit(p, 0.0).result() == 100 and moved.done()
        assert [each.result() for each in both] == [(9, True)] * 2
    assert k._dispatcher.gpu.session.device.counts["run"] >= 2


def conflict(one, other):
    first, second = (needs_of(*driver._bind(args, {}), driver._options).accesses for driver, *args in (one, other))
    assert first.conflicts(second) == second.conflicts(first)
    return first.conflicts(second)


def test_what_conflicts(k):
    (x, y, z), p, wide = vectors(3), k.dots(9), np.zeros(7)
    state, crate = k.modules.state, k.types.box(held=[1.0])
    state.shelf.held = [1.0] * 4
    conflicting = {
        "an array": ((k.mix, x, y), (k.mix, y, z)),
        "views that overlap": ((k.mix, x, wide[:4]), (k.mix, wide[3:], z)),
        "a container": ((k.move, p), (k.weigh, p, 0.0)),
        "a range of a container": ((k.move, p[2:5]), (k.weigh, p, 0.0)),
        "a container's raw view": ((k.move, p), (k.mix, p.blocks["x"][0, :4], z)),
        "module data behind a call and an operator": ((k.store, x), (k.fetch, y)),
        "module data as an argument": ((k.mix, x, state.a), (k.fetch, y)),
        "module data in a bound": ((k.sized, x), (k.resize,)),
        "an object's allocatable member": ((k.unpack_box, state.shelf, x), (k.mix, y, state.shelf.held)),
        "COMMON under another name": ((k.fill_tank, x), (k.read_tank, y)),
        "SAVE": ((k.counted, x), (k.counted, y)),
        "a local too large for the stack": ((k.roomy, x), (k.roomy, y)),
        "output": ((k.say, x), (k.say, y)),
        "a flush": ((k.say, x), (k.flushed,)),
        "the random streams": ((k.jitter, x), (k.jitter, y)),
        "a pointer": ((k.pointed, x), (k.tabled, y)),
        "a file": ((k.filed, x), (k.tabled, y)),
        "a callback": ((k.apply, print, x), (k.tabled, y)),
    }
    free = {
        "an array that both read": ((k.mix, x, y), (k.mix, x, z)),
        "views that are apart": ((k.mix, x, wide[:3]), (k.mix, x, wide[3:])),
        "a container that both read": ((k.weigh, p, 0.0), (k.weigh, p, 0.0)),
        "two containers": ((k.move, p), (k.move, k.dots(9))),
        "two variables of a module": ((k.store, x), (k.store_b, x)),
        "module data that both read": ((k.fetch, x), (k.fetch, y)),
        "an object that both read": ((k.unpack_box, crate, x), (k.unpack_box, crate, y)),
        "an allocation": ((k.resize,), (k.fetch, y)),
        "a table in DATA": ((k.tabled, x), (k.tabled, y)),
        "output beside work": ((k.say, x), (k.jitter, y)),
        "a hook that is not replaced": ((k.hooked, x), (k.tabled, y)),
    }
    assert [name for name, pair in conflicting.items() if not conflict(*pair)] == []
    assert [name for name, pair in free.items() if conflict(*pair)] == []
    k.hooked.replace(print)
    assert conflict(*free["a hook that is not replaced"])
    k.hooked.replace(None)


@pytest.mark.parametrize("seed", range(3))
def test_a_random_program_gives_the_serial_result(k, seed):
    def run(submits):
        rng, arrays, p, state = np.random.default_rng(seed), vectors(5), k.dots(70), k.modules.state
        state.a, state.b, k.random_state, seen = np.zeros(4), np.zeros(4), (seed, 0), []
        for _ in range(400):
            x, y = (arrays[n] for n in rng.permutation(5)[:2])
            calls = [(k.mix, x, y), (k.store, x), (k.fetch, x), (k.store_b, x), (k.jitter, x), (k.roomy, x)]
            driver, *args = [*calls, (k.move, p), (k.weigh, p, 0.0)][rng.integers(8)]
            seen.append(driver.submit(*args) if (rng.random() < 0.9) and submits else driver(*args))
            if (choice := rng.integers(60)) < 3:
                seen.append([lambda: list(state.a), lambda: p.to_numpy().tolist(), lambda: k.random_state][choice]())
            elif choice < 5:
                state.factor = float(choice)
        seen = [each.result() if isinstance(each, futures.Future) else each for each in seen]
        state.factor = 2.0
        return seen, arrays, state.b.tolist()

    np.testing.assert_equal(run(True), run(False))


def test_several_python_threads_may_submit_and_call(k):
    def work(seed):
        x = np.ones(4)
        for submits in np.random.default_rng(seed).integers(2, size=300):
            (k.store_b.submit if submits else k.store_b)(x)

    k.modules.state.b, k.modules.state.factor = np.zeros(4), 2.0
    with futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3), timeout=60))
    assert k.modules.state.b.tolist() == [1800] * 4


def test_a_code_with_final_procedures_proves_nothing(project):
    source = """module m
      integer :: alive = 0
      type t
      contains
        final :: done
      end type
    contains
      subroutine done(x)
        type(t) :: x
        alive = alive - 1
      end subroutine
      subroutine brief()
        type(t) :: x
      end subroutine
    end module"""
    k = fortlane.load(project('SOURCES("a.f90")\nROUTINE(brief, brief)', {"a.f90": source}))
    assert conflict((k.brief,), (k.brief,))


ACCESSES = {
    "module array": lambda k, p, crate: k.modules.state.a[0] == 2,
    "common": lambda k, p, crate: k.common.tanks.tank == 7,
    "common by its module": lambda k, p, crate: k.modules.state.marks == 3,
    "member": lambda k, p, crate: p["x"][0] == 5,
    "to_numpy": lambda k, p, crate: p.to_numpy()["x"][0] == 5,
    "blocks": lambda k, p, crate: p.blocks["x"][0, 0] == 5,
    "append": lambda k, p, crate: p.append(k.dots(100)) or p.to_numpy()["x"][:4].tolist() == [5, 5, 5, 0],
    "object": lambda k, p, crate: len(crate.held) == 2,
    "assignment": lambda k, p, crate: setattr(k.modules.state, "factor", 9.0) or k.modules.state.a[0] == 2,
    "plain call": lambda k, p, crate: k.weigh(p, 0.0) == 15,
}


@pytest.mark.parametrize("access", ACCESSES)
def test_python_waits_for_a_task_that_conflicts(k, soon, access):
    state, p, crate = k.modules.state, k.dots(3), k.types.box(held=[0.0])
    state.a, state.factor, state.marks, k.common.tanks.tank = np.zeros(4), 2.0, 0, 0
    k.late_data.submit(soon, p, 3, crate)
    assert ACCESSES[access](k, p, crate)


def rows_of(x):
    return x.view([("x", float)])


READS = {
    "member": lambda k, p, x: p.__setitem__("x", x),
    "part of a member": lambda k, p, x: p["x"].__setitem__(slice(None), [x[n, ...] for n in range(4)]),
    "update": lambda k, p, x: p["x"].__iadd__(x),
    "blocks": lambda k, p, x: p.blocks.__setitem__("x", x[:1]),
    "members": lambda k, p, x: p.__setitem__(slice(None), {"x": x}),
    "fill": lambda k, p, x: p.fill(rows_of(x)),
    "append": lambda k, p, x: (p.resize(0), p.append(rows_of(x))),
    "keys": lambda k, p, x: p.__setitem__("x", len(p.bin(x)) - 2),
    "module data": lambda k, p, x: (setattr(k.modules.state, "b", x), p.__setitem__("x", k.modules.state.b)),
    "objects": lambda k, p, x: ((a := k.types.dot.array(4)).__setitem__("x", x), p.fill(np.asarray(a))),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_python_waits_for_a_task_that_writes_the_array_it_is_given(k, soon, read):
    p, x = k.dots(4), np.zeros(4)
    k.late.submit(soon, x, False)
    read(k, p, x)
    assert np.asarray(p["x"]).tolist() == [1] * 4


def test_another_load_waits_too(k, soon):
    other, (x, y) = fortlane.load(MANIFEST), vectors(2)
    k.late.submit(soon, x, False)
    other.mix(x, y)
    assert y.tolist() == [2] * 4


def test_numba_waits_too(k, flags):
    mix, (x, y) = k.mix, vectors(2)

    @numba.njit
    def compiled(x, y):
        mix(x, y)

    compiled(x, np.zeros(4))
    k.late.submit(flags(), x, False)
    threading.Timer(0.05, flags().__setitem__, (1, 1)).start()
    compiled(x, y)
    assert y.tolist() == [2] * 4


@fortlane.particle_op
def gain(p, amounts):
    p.x += amounts[0]


def test_a_numba_op_waits_for_its_arrays(k, flags):
    p, x = k.dots(3), np.zeros(4)
    gain(p, x)
    k.late.submit(flags(), x, False)
    threading.Timer(0.05, flags().__setitem__, (1, 1)).start()
    gain(p, x)
    assert p["x"][0] == 1


def test_a_tasks_callback_may_run_a_numba_op_on_threads(k):
    p = k.dots(1000)
    k.apply.submit(lambda: gain.using(threads=2)(p, np.ones(1)), np.zeros(4)).result(60)
    assert p["x"].sum() == 1000


def test_any_number_of_futures_callbacks_may_wait_for_later_tasks(k, flags):
    x, seen, state = np.zeros(4), queue.SimpleQueue(), k.modules.state
    state.b, state.factor = np.zeros(4), 2.0
    k.late.submit(flags(), x, False)
    for _ in range(50):
        k.store_b.submit(x).add_done_callback(lambda _: seen.put(state.b[0]))
    flags()[1] = 1
    assert [seen.get(timeout=60) for _ in range(50)] == [100] * 50


def test_a_task_has_room_on_the_stack_where_that_is_unlimited(k, python):
    if resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
        pytest.skip("the stack has a hard limit")
    script = """
        import os, resource, sys
        resource.setrlimit(resource.RLIMIT_STACK, (resource.RLIM_INFINITY,) * 2)
        os.execv(sys.executable, [sys.executable, "-c", *sys.argv[1:]])
    """
    program = "import sys, fortlane; print(fortlane.load(sys.argv[1]).deep.submit(1.0).result())"
    assert python(script, program, MANIFEST) == "500000.0\n"


def test_a_list_is_taken_as_it_was_at_the_submit(k, soon):
    given, y = [1.0] * 4, np.zeros(4)
    k.late.submit(soon, y, False)
    k.mix.submit(given, y)
    given[0], rows = 99.0, ([1.0, 1.0], [1.0, 1.0])
    future = k.mix_square.submit(rows, y)
    rows[0][0] = 99.0
    future.result()
    assert y.tolist() == [17] * 4


def test_random_number_continues_the_callers_sequence(k):
    x, y = vectors(2)
    k.seed(), k.draw(x)
    k.seed(), k.draw.submit(y).result()
    assert x.tolist() == y.tolist()


def test_a_callback_or_a_replaced_hook_continues_it_too(k):
    x, y, z = vectors(3)
    k.seed(), k.draw(x)
    k.seed(), k.apply.submit(lambda: k.draw(y), np.zeros(4)).result()
    k.hooked.replace(lambda _: k.draw(z))
    k.seed(), k.hooked.submit(np.zeros(4)).result()
    k.hooked.replace(None)
    assert x.tolist() == y.tolist() == z.tolist()


def test_callbacks_may_call_and_submit(k, soon):
    (x, y), ended = vectors(2), threading.Event()
    first = k.late.submit(soon, x, False)
    first.add_done_callback(lambda _: (k.mix(y, x), ended.set()))
    k.apply.submit(lambda: k.mix.submit(x, y).result(), np.zeros(4))
    assert ended.wait(60) and (x[0], y[0]) == (6, 2)


def test_tasks_that_depend_on_a_failed_one_do_not_run(k, soon):
    x, y, z = vectors(3)
    failing, dependent, other = k.late.submit(soon, x, True), k.mix.submit(x, y), k.tabled.submit(z)
    with pytest.raises(fortlane.FortranError, match="too late"):
        failing.result()
    k.mix.submit(x, y).result()  # the error has been seen, so the program goes on
    assert dependent.exception() is failing.exception() and other.result() is None
    assert (x[0], y[0], z[0]) == (1, 2, 1)


def test_an_unseen_error_is_raised_once_by_the_next_call_that_conflicts(k, soon):
    x, y = vectors(2)
    k.late.submit(soon, x, True)
    k.tabled(y)
    with pytest.raises(fortlane.FortranError, match="too late"):
        k.mix(x, y)
    k.mix(x, y)
    assert y[0] == 5 and not scheduler.pending


def test_bad_arguments_and_a_callbacks_exception_reach_the_future(k):
    assert isinstance(k.mix.submit(np.zeros(4), np.zeros(2)).exception(), ValueError)
    assert isinstance(k.apply.submit(lambda: 1 / 0, np.zeros(4)).exception(), ZeroDivisionError)


def test_a_forked_child_sees_the_work_done_and_can_submit(k, soon):
    x, y = vectors(2)
    k.late.submit(soon, x, False)
    if not (child := os.fork()):
        os._exit(int(k.mix.submit(x, y).exception(60) is None and y[0]))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


def test_python_ends_only_after_its_tasks_and_fails_on_an_unseen_error(k, flags):
    script = """
        import sys, threading, numpy as np, fortlane
        sys.stderr = sys.stdout
        k, x, flags = fortlane.load(sys.argv[1]), np.zeros(4), np.memmap(sys.argv[2], np.int32)
        k.late.submit(flags, x, False)
        for _ in range(97):
            k.fetch.submit(x)
        k.say.submit(x)
        k.late.submit(flags, x, True)
        threading.Timer(0.1, flags.__setitem__, (1, 1)).start()
    """
    command = [sys.executable, "-c", textwrap.dedent(script), MANIFEST, flags().filename]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.stdout.startswith("98.0\n") and "never asked for" in done.stdout and "too late" in done.stdout
    assert done.returncode == 1
