"""Magnetohydrodynamics in up to three dimensions, by the CIP-MOCCT scheme."""

from fortlane_apps.mhd.grid import Grid
from fortlane_apps.mhd.plasma import Plasma, UnstableError
from fortlane_apps.mhd.problems import BRIO_WU, alfven_wave, orszag_tang, shock_tube, tube, tube_profile

__all__ = [
    "BRIO_WU",
    "Grid",
    "Plasma",
    "UnstableError",
    "alfven_wave",
    "orszag_tang",
    "shock_tube",
    "tube",
    "tube_profile",
]
