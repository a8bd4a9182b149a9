from pathlib import Path

import numpy as np
import pytest

from apps.xgc_runs import advance, small_model
from fortlane_apps import xgc
from fortlane_apps.xgc.markers import empty_markers

ON_RANKS = """
    import sys
    import numpy as np
    from mpi4py.MPI import COMM_WORLD as comm

    tests, folder = sys.argv[1:]
    sys.path.insert(0, tests)
    from apps.xgc_runs import MIXES, advance, bits, small_model
    from fortlane_apps import xgc

    model = small_model(xgc.load_kernels(threads=1), planes=2)
    start, found = xgc.wave_state(model, 1001, 2, mode=0, comm=comm), {}
    for name, migration in (("legacy", MIXES[0]), ("migrated", MIXES[-1])):
        run = xgc.Simulation(model, start, migration, comm)
        run.step()
        xgc.save_checkpoint(folder, model, run.state(), comm)
        run.step()
        end = run.state()
        assert bits(advance(model, xgc.load_checkpoint(folder, model, comm), 1, migration, comm)) == bits(end)
        for markers in end.species:
            assert (markers["ph"][:, 2] // (2 * np.pi / comm.size) == comm.rank).all()
        assert comm.allreduce(len(set(end.ions["gid"]) - set(start.ions["gid"]))) > 3
        found[f"{name} potential"] = end.potential
        for species in ("ions", "electrons"):
            found[f"{name} {species}"] = np.concatenate(comm.allgather(getattr(end, species)))
    if comm.rank == 0:
        np.savez(f"{folder}/found.npz", **found)
"""


def test_phi_is_wrapped_and_has_a_sector_even_at_the_seam(kernels):
    phi = np.concatenate([np.random.default_rng(0).uniform(-50, 50, 500), [0, -1e-300, 2 * np.pi, -2 * np.pi]])
    markers = empty_markers(kernels, len(phi))
    markers["ph"][:, 2] = phi
    kernels.find_sector(markers, 5)
    assert np.abs(np.exp(1j * markers["ph"][:, 2]) - np.exp(1j * phi)).max() < 1e-13
    assert np.abs(markers["ph"][:, 2] / (2 * np.pi / 5) - markers["sector"] - 0.5).max() <= 0.5 + 1e-15
    assert set(markers["sector"]) == set(range(5))


@pytest.mark.parametrize("sectors", [[], [1, 1], [0, 2, 3], np.random.default_rng(0).integers(4, size=200)])
def test_the_legacy_loop_packs_leavers_by_sector_and_fills_their_holes(kernels, sectors):
    markers = empty_markers(kernels, len(sectors))
    markers["sector"] = sectors
    before, outgoing, counts = markers.copy(), markers.copy(), np.empty(4, np.int32)
    staying = kernels.legacy_pack_leavers(len(markers), markers, 4, 1, outgoing, counts)
    parts = np.split(outgoing, counts.cumsum())[:4]
    assert len(parts[1]) == 0
    parts[1] = markers[:staying]
    for sector, part in enumerate(parts):
        assert np.array_equal(part[part["gid"].argsort()], before[before["sector"] == sector])


@pytest.mark.slow
def test_three_ranks_keep_every_marker_match_one_rank_and_restart_with_the_same_bits(kernels, mpi, tmp_path):
    """One rank has no plane to solve, and one no electron."""
    mpi(3, ON_RANKS, Path(__file__).parents[1], tmp_path)
    model = small_model(kernels, planes=2)
    alone = advance(model, xgc.wave_state(model, 1001, 2, mode=0), 2)
    allowed = 1e-9 * np.abs(alone.potential).max()
    with np.load(tmp_path / "found.npz") as found:
        for name in ("legacy", "migrated"):
            assert np.abs(found[f"{name} potential"] - alone.potential).max() < allowed
            for species in ("ions", "electrons"):
                markers, wanted = found[f"{name} {species}"], getattr(alone, species)
                markers = markers[np.abs(markers["gid"]).argsort()]
                assert np.array_equal(markers["gid"], wanted["gid"])
                assert markers["ph"] == pytest.approx(wanted["ph"], rel=1e-8, abs=1e-10)
    from_three = advance(model, xgc.load_checkpoint(tmp_path, model), 1)
    assert np.abs(from_three.potential - alone.potential).max() < allowed
