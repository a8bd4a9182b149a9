"""`save` and `load`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fortlane
from containers.support import LANES, MANIFEST, assert_holds, counted, ions, markers
from fortlane.runtime.particles.mpi import checkpoints


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run [1] é.h5"


@pytest.mark.parametrize("count", [0, 1, 21, 5000])
def test_every_bit_comes_back(k, path, count, monkeypatch):
    monkeypatch.setattr(checkpoints, "PIECE_BYTES", 100_000)
    monkeypatch.setattr(checkpoints, "CHUNK_BYTES", 10_000)
    a = markers(k, count)
    k.marker.from_numpy(a).save(path)
    assert_holds(k.marker.load(str(path)), a)
    assert list(path.parent.iterdir()) == [path]


def test_each_member_is_a_dataset_with_the_particle_index_first(k, path):
    p = k.marker.from_numpy(markers(k, 21))
    p.save(path)
    with h5py.File(path) as file:
        assert (file.attrs["format_version"], file.attrs["count"]) == (1, 21)
        assert sorted(file) == sorted(p.keys())
        assert_array_equal(file["grid"], np.asarray(p["grid"]), strict=True)
        assert_array_equal(file["hits/at"], np.asarray(p["hits"]["at"]), strict=True)


def test_a_file_of_version_1_still_loads(k):
    """Two ranks saved it, with three lanes. It must never be written again."""
    assert_holds(k.marker.load(Path(__file__).with_name("version1.h5")), counted(k, 7))


def test_a_changed_type_is_named(k, path):
    ions(k, 3).save(path)
    with pytest.raises(fortlane.CheckpointError) as raised:
        k.wide_ion.load(path)
    for change in ("`id` is only in", "`tag` is not in", "was real(8), and is now real(4)", "shape (3,), and is now"):
        assert change in str(raised.value)


def test_a_truncated_or_damaged_file_is_refused(k, path):
    ions(k, 5000).save(path)
    whole = path.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in (b"", whole[:30], whole[:middle], whole[:-1], flipped, b"x, y\n1, 2\n"):
        path.write_bytes(content)
        with pytest.raises(fortlane.CheckpointError, match=r"é\.h5 is truncated, damaged or not a checkpoint"):
            k.ion.load(path)
    with pytest.raises(FileNotFoundError):
        k.ion.load(path.with_name("absent.h5"))


def test_no_part_of_a_file_lacks_a_checksum(k, path):
    """HDF5 has none for its global heap, or for its old index of chunks."""
    ions(k, 100_000).save(path)
    assert [name for name in (b"GCOL", b"TREE") if name in path.read_bytes()] == []


def test_a_path_that_cannot_be_written_is_named(k, path):
    with pytest.raises(IsADirectoryError, match="names a folder"):
        k.ion(1).save(f"{path}/")
    with pytest.raises(OSError, match=r"p\.h5 needs a new file in /proc"):
        k.ion(1).save("/proc/p.h5")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("format_version", 2, "version 2"), ("format", "other", "not a checkpoint"), ("count", 4, "damaged")],
)
def test_another_format_is_refused(k, path, name, value, message):
    ions(k, 3).save(path)
    with h5py.File(path, "r+") as file:
        file.attrs[name] = value
    with pytest.raises(fortlane.CheckpointError, match=message):
        k.ion.load(path)


def test_a_link_and_the_permissions_stay(k, path):
    ions(k, 1).save(path)
    path.chmod(0o640)
    (link := path.with_name("latest.h5")).symlink_to(path)
    ions(k, 2).save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, len(k.ion.load(path))) == (True, 0o640, 2)


def test_a_missing_extra_is_named(k, path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(fortlane.Error, match=r'(?s)`h5py`.*pip install "\.\[hdf5\]"'):
        k.ion(1).save(path)
    with pytest.raises(ImportError, match=r'(?s)`mpi4py`.*pip install "\.\[mpi\]"'):
        k.ion(1).shift([0], "world")


SAVER = f"""
import resource, signal, sys, fortlane
p = fortlane.load(sys.argv[1], vec_len={LANES}).ion(100_000)
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[3]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[4]),) * 2)
p.save(sys.argv[2])
"""


def save_until(path, action, size):
    """The kernel signals the process at the write that would pass this size."""
    command = [sys.executable, "-c", SAVER, MANIFEST, path, action, str(size)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


@pytest.mark.parametrize("size", [0, 1_000_000, 3_500_000])
def test_a_process_killed_while_saving_leaves_the_last_checkpoint_whole(k, path, size):
    ions(k, 1000).save(path)
    assert save_until(path, "SIG_DFL", size).returncode == -signal.SIGXFSZ
    assert_holds(k.ion.load(path), ions(k, 1000).to_numpy())
    assert len(os.listdir(path.parent)) == 2
    ions(k, 1).save(path)
    assert os.listdir(path.parent) == [path.name]


def test_a_full_disk_leaves_it_whole_too(k, path):
    ions(k, 1000).save(path)
    done = save_until(path, "SIG_IGN", 1_000_000)
    assert (done.returncode, "File too large" in done.stderr) == (1, True), done.stderr
    assert_holds(k.ion.load(path), ions(k, 1000).to_numpy())
    assert os.listdir(path.parent) == [path.name]


def test_a_run_restarts_on_any_number_of_ranks(k, on_ranks, path):
    script = """
        from fortlane.runtime.particles.mpi import checkpoints
        checkpoints.PIECE_BYTES, checkpoints.CHUNK_BYTES = 5000, 500
        path, parts = sys.argv[1], [markers(k, count) for count in (70, 0, 31)]
        whole = np.concatenate(parts, dtype=k.marker.dtype)
        p = k.marker.from_numpy(parts[comm.rank])
        p.save(path, comm)
        assert_holds(k.marker.load(path, comm), parts[comm.rank])
        fewer = comm.Split(comm.rank // 2)
        assert_holds(k.marker.load(path, fewer), [whole[:50], whole[50:], whole][comm.rank])
        if comm.rank == 0:
            k.marker.from_numpy(whole[:2]).save(path + "2")
        comm.Barrier()
        assert_holds(k.marker.load(path + "2", comm), [whole[:0], whole[:1], whole[1:2]][comm.rank])

        with pytest.raises(FileNotFoundError, match="no folder"):
            p.save(path + ".d/p.h5", comm)
        for call in (p.save, k.marker.load):
            with pytest.raises(ValueError, match="the same path.*rank 2"):
                call(path + "2" * (comm.rank == 2), comm)
        with pytest.raises(TypeError, match="one type"):
            (k.ion(1) if comm.rank == 2 else p).save(path, comm)
        with pytest.raises(fortlane.CheckpointError, match="another type"):
            (k.ion if comm.rank == 2 else k.marker).load(path, comm)
    """
    on_ranks(3, script, path)
    assert len(k.marker.load(path)) == 101


def test_ranks_without_a_communicator_cannot_replace_each_others_particles(k, on_ranks, path):
    script = """
        p, path = ions(k, 3 + comm.rank), sys.argv[1]
        for _ in range(2):
            p.save(f"{path}.{comm.rank}")
        try:
            p.save(path)
            refusal = ""
        except fortlane.CheckpointError as error:
            refusal = str(error)
        first, second = refusals = comm.allgather(refusal)
        assert bool(first) != bool(second) and "Pass the communicator" in first + second
        assert len(k.ion.load(path)) == 3 + refusals.index("")
        p.save(path, comm)
    """
    on_ranks(2, script, path)
    assert len(k.ion.load(path)) == 7


def test_a_full_disk_is_an_oserror_wherever_it_strikes(k, python, tmp_path):
    script = """
        import errno, os, resource, sys, fortlane
        sys.stderr = sys.stdout
        k, path = fortlane.load(sys.argv[1], vec_len=8, threads=1), sys.argv[2]
        p = k.ion(100_000)
        p.save(path)
        size = os.path.getsize(path)
        k.ion(3).save(path)
        for room in (0, 40, 1000, 5000, size // 2, size - 1):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            try:
                p.save(path)
            except OSError as error:
                print(error.errno == errno.EFBIG and error.filename == path, len(k.ion.load(path)))
    """
    assert python(script, MANIFEST, tmp_path / "ions.h5") == "True 3\n" * 6
    assert [path.name for path in tmp_path.iterdir()] == ["ions.h5"]


@pytest.mark.parametrize("locking", [None, True, False])
@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_checkpoint_that_h5py_has_open_is_read(k, tmp_path, mode, locking):
    ions(k, 9).save(path := tmp_path / "ions.h5")
    with h5py.File(path, mode, locking=locking) as file:
        assert_holds(k.ion.load(path), ions(k, 9).to_numpy())
        assert file["id"][8] == 8


def test_one_that_another_process_is_writing_is_not_called_damaged(k, python, tmp_path):
    script = """
        import sys, fortlane
        try:
            fortlane.load(sys.argv[1], vec_len=8, threads=1).ion.load(sys.argv[2])
        except fortlane.CheckpointError as error:
            print(error)
    """
    ions(k, 9).save(path := tmp_path / "ions.h5")
    with h5py.File(path, "r+"):
        assert "open for writing in another program" in python(script, MANIFEST, path)


@pytest.mark.parametrize("fill", [0, 255, None])
@pytest.mark.parametrize("count", [1, 683, 2731])
def test_chunks_have_the_bytes_and_checksums_that_hdf5_writes(k, path, count, fill):
    a = markers(k, count)
    if fill is not None:  # the sums are then 0, or multiples of the modulus
        a["ph"] = np.full(a["ph"].shape, fill * 0x0101010101010101, np.uint64).view(float)
    k.marker.from_numpy(a).save(path)
    with h5py.File(path) as ours, h5py.File(path.with_name("theirs.h5"), "w") as file:
        for name in ("ph", "name", "grid", "hits/at", "fine"):
            theirs = file.create_dataset(name, data=ours[name][...], chunks=ours[name].chunks, fletcher32=True)
            start = (0,) * theirs.ndim
            assert ours[name].id.read_direct_chunk(start) == theirs.id.read_direct_chunk(start)
