"""Run under mpiexec. Rank 0 draws sequences of operations, and each rank checks itself against a model of all."""

import traceback

import numpy as np
from hypothesis import HealthCheck, given, settings

from containers.support import LOCAL, assert_holds, markers, programs, step


def destinations(rng, count, rank, size):
    anywhere = rng.integers(0, size, count)
    few = np.where(rng.random(count) < 0.1, anywhere, rank)
    return [anywhere, few, np.full(count, (rank + 1) % size), np.zeros(count, np.uint8)]


def run(k, comm, program, path):
    """A mismatch is kept for the end, since this rank must still meet the others."""
    ranks, me, failures = range(comm.size), comm.rank, []
    model = [markers(k, [21, 0, 8, 70][rank], rank) for rank in ranks]
    p = k.marker.from_numpy(model[me])
    for name, seed in program:
        rngs = [np.random.default_rng([seed, rank]) for rank in ranks]
        if name == "shift":
            to = [destinations(rngs[rank], len(model[rank]), rank, comm.size)[seed % 4] for rank in ranks]
            p.shift(to[me], comm)
            sources = [[rank, *(other for other in ranks if other != rank)] for rank in ranks]
            model = [
                np.concatenate(
                    [model[source][to[source] == rank] for source in sources[rank]], dtype=p.to_numpy().dtype
                )
                for rank in ranks
            ]
        elif name == "restart":
            p.save(path, comm)
            p = k.marker.load(path, comm)
        else:
            results = [step(k, name, rngs[rank], model[rank], p if rank == me else None) for rank in ranks]
            model, p = [a for a, _ in results], results[me][1]
        try:
            assert_holds(p, model[me])
        except AssertionError:
            failures.append(f"rank {me}, after {name}: {traceback.format_exc()}")
            p = k.marker.from_numpy(model[me])
    return comm.allreduce(failures)


def check(k, comm, examples, path):
    if comm.rank:
        while program := comm.bcast(None):
            run(k, comm, program, path)
        return

    @settings(max_examples=examples, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(programs(("shift",) * 4 + ("restart", *LOCAL), 8))
    def holds(program):
        assert not run(k, comm, comm.bcast(program), path)

    holds()
    comm.bcast(None)
    print("checked")
