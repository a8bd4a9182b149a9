"""On real ranks."""

import pytest

from containers.support import ions

SEQUENCES = "from containers.sequences import check; check(k, comm, int(sys.argv[1]), sys.argv[2])"


@pytest.mark.parametrize("examples", [12, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_no_sequence_loses_doubles_or_alters_a_particle(on_ranks, ranks, examples, tmp_path):
    assert on_ranks(ranks, SEQUENCES, examples, tmp_path / "p.h5", timeout=400) == "checked\n"


def test_all_ranks_raise_and_nothing_moves(on_ranks):
    script = """
        a = markers(k, 20 * comm.rank, comm.rank)
        p, good = k.marker.from_numpy(a), np.zeros(len(a), int)
        for bad, error, message in [
            (good + 3, ValueError, "rank 3, but the ranks are 0 to 2"),
            (good - 1, ValueError, "rank -1"),
            (good + (1 << 32), ValueError, "rank 4294967296"),
            (good[1:], ValueError, "shape"),
            (good + 0.5, TypeError, "integers"),
            (None, TypeError, "None"),
        ]:
            with pytest.raises(error, match=message) as raised:
                p.shift(bad if comm.rank == 1 else good, comm)
            assert ("on rank 1" in str(raised.value)) == (comm.rank != 1)
            assert_holds(p, a)
        with pytest.raises(TypeError, match="one type of particle"):
            (k.ion(0) if comm.rank == 0 else p).shift(good, comm)
        with pytest.raises(ValueError, match="null"):
            p.shift(good, MPI.COMM_NULL)

        waiting = comm.irecv()  # a message of the user's own is not disturbed
        p.shift(good, comm)
        comm.send("mine", comm.rank)
        assert (waiting.wait(), len(p)) == ("mine", 60 * (comm.rank == 0))
        pair = comm.Split(comm.rank // 2, -comm.rank)
        p.shift(np.zeros(len(p), int), pair)
        assert len(p) == 60 * (comm.rank == 1)
    """
    on_ranks(3, script)


@pytest.mark.slow
def test_a_message_may_be_over_2_gib(on_ranks):
    script = """
        count = 2**31 // k.ion.dtype.itemsize + 100_000
        p = ions(k, count if comm.rank == 0 else 0)
        p.shift(np.ones(len(p), np.int8), comm)
        assert len(p) == count * comm.rank
        assert np.array_equal(p["id"], np.arange(len(p))) and np.array_equal(p["w"], np.arange(len(p)) / 8)
    """
    on_ranks(2, script, timeout=400)


def test_with_no_communicator_there_is_one_rank(k):
    p = ions(k, 2)
    p.shift([0, 0], None)
    with pytest.raises(ValueError, match="0 to 0"):
        p.shift([0, 1], None)
    assert list(p["id"]) == [0, 1]
