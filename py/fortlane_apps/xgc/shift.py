"""The toroidal shift: phi is wrapped, and each marker goes to the rank that owns its sector of the torus."""

from typing import Any

import numpy as np

from fortlane import Kernels
from fortlane_apps.xgc.markers import Markers


def legacy_shift(k: Kernels, markers: Markers, comm: Any) -> Markers:
    """The code's own loops on an array of structures, and an exchange by hand. Gives the rank's new array."""
    ranks = 1 if comm is None else comm.size
    k.legacy_find_sector(len(markers), markers, ranks)
    if ranks == 1:
        return markers
    outgoing, counts = np.empty_like(markers), np.empty(ranks, np.int32)
    staying = k.legacy_pack_leavers(len(markers), markers, ranks, comm.rank, outgoing, counts)
    arrivals = comm.alltoall(np.split(outgoing, np.cumsum(counts))[:ranks])
    return np.concatenate([markers[:staying], *arrivals])


def migrated_shift(k: Kernels, markers: Any, comm: Any) -> Any:
    """An op finds the owners, and the container does the rest."""
    ranks = 1 if comm is None else comm.size
    k.find_sector(markers, ranks)
    if ranks > 1:
        markers.shift(markers["sector"], comm)
    return markers
