import time

import numpy as np
import pytest


def test_it_says_what_really_ran(k, ions):
    p, a, push = k.ion.from_numpy(ions(1000)), np.ones(2001), k.push.using(backend="lanes", threads=2)
    with k.profile() as times:
        push(p, 0.1)
        push(p, 0.1)
        k.weigh.using(backend="original")(p)
        k.relax.using(backend="threads")(1000, 1000, a)
        k.relax.using(backend="threads")(1000, 1, a)
        k.push_all(1000, p, 0.1)
        assert p["w"][0] != 0
    push(p, 0.1)
    assert (times["push"].calls, times["push"].backend) == (2, "lanes on 2 threads")
    assert times["weigh"].backend == times["push_all"].backend == "original"
    assert times["relax"].ran == {"threads on 3 threads": 1, "original": 1}
    assert "relax: a run-time check sent a loop to the serial original" in str(times)
    assert times["push_all"].conversions == times["(Python)"].conversions == 1
    assert times["push_all"].conversion_seconds > 0


def test_rows_are_ordered_by_their_own_time(k, ions):
    k.visit.replace(lambda: time.sleep(0.2))
    with k.profile() as times:
        k.ticks()
        k.visit_all(ions(2))
        with pytest.raises(RuntimeError, match="already"), k.profile():
            pass
    assert next(iter(times)) == times.migrate_next == "visit (replacement)"
    assert times["visit_all"].seconds < 0.2 <= times["visit (replacement)"].seconds <= times.elapsed
