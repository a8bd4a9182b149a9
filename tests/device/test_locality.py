"""A heavy kernel visits its particles by their table entries, in pieces, and nothing that the user sees changes."""

import numpy as np

from device.support import markers, original


def test_a_heavy_kernel_runs_in_sorted_pieces_with_the_original_bits(k, counts):
    k.modules.plasma.cycles = 5000
    k.modules.plasma.mesh.field[5000:] = 1e-2
    mesh, ours, theirs = k.modules.plasma.mesh, markers(k, 333), markers(k, 333)
    k.orbit(ours, mesh)
    original(k.orbit)(theirs, mesh)
    assert ours.to_numpy().tolist() == theirs.to_numpy().tolist()
    assert counts["keys"] == counts["run"] > 2
    steps = abs(np.asarray(ours["id"])) % 10000
    assert (steps == 5001).any() and ((steps > 9) & (steps < 4000)).any(), "some should leave early, and some not"


def test_the_visit_follows_the_table(k, device, counts):
    k.modules.plasma.cycles = 300
    ours = markers(k, 200).to_numpy()
    ours["id"] = 1
    theirs, cells = ours.copy(), ours["x"].astype(int)
    k.orbit_all(200, ours)
    original(k.orbit_all)(200, theirs)
    assert ours.tolist() == theirs.tolist()
    assert counts["keys"] == 1
    assert cells[device.last_order].tolist() == sorted(cells)


def test_a_light_kernel_is_not_sorted(k, counts):
    k.modules.plasma.cycles = 2
    k.orbit(markers(k, 333), k.modules.plasma.mesh)
    assert (counts["keys"], counts["run"]) == (0, 1)
