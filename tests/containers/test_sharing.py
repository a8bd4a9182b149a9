"""A container among raw views, signals, threads and forks."""

import itertools
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numba
import numpy as np
import pytest

import fortlane
from containers.support import MANIFEST, assert_holds, bits, ions, markers
from fortlane.runtime.particles import pages, proxies
from interrupts import interrupted_at

EXPORTS = {
    "asarray": lambda p: np.asarray(p.blocks["w"])[0],
    "memoryview": lambda p: np.asarray(memoryview(p.blocks["w"]))[0],
    "plain": lambda p: p.blocks["w"][0],
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_a_write_through_an_export_arrives_after_any_edit(k, export):
    p = ions(k, 5)
    view = export(p)
    edits = (
        lambda: p.resize(300_000),
        lambda: p.append(p),
        lambda: p.sort(-p["w"]),
        lambda: p.remove(np.arange(len(p)) > 3),
        lambda: p.shift(np.zeros(len(p), int), None),
    )
    for number, edit in enumerate(edits):
        edit()
        view[1] = number
        np.add.at(view, [1, 1], 100)
        assert p["w"][1] == number + 200


def test_an_export_of_one_particle_keeps_its_place(k):
    p = ions(k, 5)
    row = np.asarray(p["x"][2])
    p.resize(100_000)
    row[:] = 1, 2, 3
    assert (list(p["x"][2]), p["x"].sum()) == ([1, 2, 3], 6)


def test_particles_that_are_added_in_place_are_zero(k):
    p = ions(k, 20)
    view = p.blocks["w"]
    p.resize(3)
    view[...] = 1
    p.resize(5000)
    assert np.flatnonzero(p["w"]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("step", ["map", "grow"])
def test_an_exported_container_that_cannot_grow_in_place_refuses(k, monkeypatch, step):
    monkeypatch.setattr(pages.Pages, step, lambda *_: None)
    p = ions(k, 5)
    view = p.blocks["w"]
    with pytest.raises(BufferError, match="Delete the arrays"):
        p.resize(5000)
    assert_holds(p, ions(k, 5).to_numpy())
    del view
    p.resize(5000)
    assert p["id"].sum() == 10


def test_exports_take_no_address_space_in_advance(k, python):
    script = """
        import resource, sys, fortlane
        k = fortlane.load(sys.argv[1], vec_len=8, threads=1)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20), -1))
        many = [k.ion(10) for _ in range(2000)]
        views = [p.blocks["w"] for p in many]
        for p, view in zip(many[::100], views[::100]):
            p.resize(50_000)
            view[0, 0] = 1
        try:
            many[1].resize(10**8)
        except MemoryError:
            print(sum(p["w"][0] for p in many), len(many[1]))
    """
    assert python(script, MANIFEST) == "20.0 10\n"


EDITS = {
    "append": lambda p: p.append(p),
    "grow": lambda p: p.resize(100),
    "shrink": lambda p: p.resize(3),
    "remove": lambda p: p.remove(np.arange(21) % 3 == 1),
    "sort": lambda p: p.sort(-np.arange(21)),
    "shift": lambda p: p.shift(np.zeros(21, int), None),
    "member": lambda p: p.__setitem__("w", 7),
    "update": lambda p: p["w"].__iadd__(1),
    "particles": lambda p: p.__setitem__(slice(1, None), p[:-1]),
    "blocks": lambda p: p.blocks.__setitem__("w", 7),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_is_whole_or_not_made_wherever_a_signal_comes(k, monkeypatch, edit):
    monkeypatch.setattr(proxies, "ROWS_AT_ONCE", 16)
    handler = signal.getsignal(signal.SIGINT)  # a job in the background starts with it ignored
    before, done = ions(k, 21), ions(k, 21)
    edit(done)
    allowed = bits(before.to_numpy()), bits(done.to_numpy())
    with ThreadPoolExecutor(1) as other:
        for place in itertools.count(step=3):
            p = before.copy()
            if not interrupted_at(place, partial(edit, p)):
                break
            assert bits(other.submit(p.to_numpy).result(10)) in allowed, place
            p.resize(1)
    assert place > 10 and signal.getsignal(signal.SIGINT) is handler


def test_an_interrupted_call_leaves_no_lock_held(k):
    with ThreadPoolExecutor(1) as other:
        for place in itertools.count(step=2):
            p = k.marker(3)
            if not interrupted_at(place, partial(k.visit, p, lambda: None)):
                break
            other.submit(k.visit, p, lambda: None).result(10)
            p.resize(2)
            assert list(p["id"]) in ([1, 1], [2, 2])


def test_a_signal_on_one_rank_lets_the_shift_finish_on_all(on_ranks):
    script = """
        import signal
        from interrupts import Interrupt, interrupt
        signal.signal(signal.SIGUSR1, interrupt)

        class Signalling(MPI.Intracomm):
            def __getattribute__(self, name):
                if name == step and comm.rank == 0:
                    signal.raise_signal(signal.SIGUSR1)
                return super().__getattribute__(name)

        for step in ("Alltoall", "Allreduce", "Alltoallv"):
            p, was_raised = ions(k, 3 + comm.rank), False
            try:
                p.shift(np.full(len(p), 1 - comm.rank), Signalling(comm))
            except Interrupt:
                was_raised = True
            assert was_raised == (comm.rank == 0)
            assert_holds(p, ions(k, 4 - comm.rank).to_numpy())
    """
    on_ranks(2, script, timeout=30)


@fortlane.particle_op
def gain(particle):
    particle.w += 1


@numba.njit(nogil=True)
def gain_all(p):
    for i in range(len(p)):
        p[i].w += 1


STEPS = {
    "call": lambda k, p: k.kick(p, 1.0),
    "range": lambda k, p: k.kick(p[::-1], 1.0),
    "task": lambda k, p: k.kick.submit(p, 1.0).result(),
    "update": lambda k, p: p["w"].__iadd__(1),
    "numba op": lambda k, p: gain.using(threads=2)(p),
    "numba function": lambda k, p: gain_all(p),
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_edits_and_reads_take_turns_with_the_work_of_another_thread(k, step):
    p, count = ions(k, 40_000), 25
    p["w"] = 0
    step(k, p)
    with ThreadPoolExecutor(1) as other:
        work = other.submit(lambda: [step(k, p) for _ in range(count - 1)])
        while not work.done():
            p.sort(-np.arange(len(p)))
            p.append(p)
            p.remove(np.arange(len(p)) >= 40_000)
            assert np.ptp(np.asarray(p["w"])) == 0
        work.result()
    assert set(np.asarray(p["w"])) == {count} and len(set(np.asarray(p["id"]))) == 40_000


def test_threads_that_want_locks_in_opposite_orders_both_finish(k):
    p, q, inside = k.marker(3), k.marker(3), threading.Event()

    def callback():
        inside.set()
        threading.Event().wait(0.05)
        q["id"] += 10

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(k.visit, p, callback)
        inside.wait(10)
        pool.submit(k.copy_ids, p, q).result(10), first.result(10)
        assert list(q["id"]) == [1] * 3
        swaps = [
            pool.submit(lambda a, b: [a.__setitem__("id", b["id"]) for _ in range(300)], *pair)
            for pair in ((p, q), (q, p))
        ]
        assert [len(swap.result(10)) for swap in swaps] == [300, 300]


def test_a_forked_child_can_use_a_container_that_another_thread_had_locked(k):
    p, inside, done = k.marker.from_numpy(markers(k, 3)), threading.Event(), threading.Event()
    thread = threading.Thread(target=p._storage.use, args=(lambda: (inside.set(), done.wait(10)), False))
    thread.start()
    inside.wait(10)
    if not (child := os.fork()):
        signal.alarm(10)
        os._exit(len(p.to_numpy()))
    done.set()
    thread.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
