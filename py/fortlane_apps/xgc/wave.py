"""A helical wave at mid-radius, from which the demo starts."""

from typing import Any

import numpy as np

from fortlane_apps.xgc.equilibrium import Floats
from fortlane_apps.xgc.markers import load_maxwellian, share_of
from fortlane_apps.xgc.simulation import Model, Simulation, State
from fortlane_apps.xgc.tokamak import Tokamak

POLOIDAL_MODE = 4
# Electrons do not screen a surface's net charge, so a field that keeps the toroidal mode 0 needs a far smaller wave.
HEIGHT, HEIGHT_WITH_ZONAL_FIELD = 1e-2, 1e-5


def helical_wave(tokamak: Tokamak, points: Floats, phi: Floats, mode: int) -> Floats:
    """Of unit height, as [point, phi]. It winds against the field lines, so electrons cross it and respond quickly."""
    offset = points - tokamak.equilibrium.axis
    psin = tokamak.field(points)[1]
    _, b_phi, b_z = tokamak.field(tokamak.equilibrium.surfaces(np.array([0.5]))[0, 0])[0][0]
    theta = np.arctan2(offset[:, 1], offset[:, 0])[:, None]
    envelope = np.sin(np.pi * np.sqrt(np.maximum(psin, 0)))[:, None] ** 2
    return np.asarray(envelope * np.cos(POLOIDAL_MODE * theta + np.sign(b_phi * b_z) * mode * phi))


def wave_state(model: Model, ions: int, electrons: int, mode: int, comm: Any = None) -> State:
    """That many markers over all ranks, with the wave of this toroidal mode in the ions' density."""
    ion_markers = share_of(load_maxwellian(model.tokamak, model.ions, ions), comm)
    ph = ion_markers["ph"]
    height = HEIGHT if model.harmonic else HEIGHT_WITH_ZONAL_FIELD
    ph[:, 4:] = height * helical_wave(model.tokamak, ph[:, :2], ph[:, 2:3], mode)
    electron_markers = share_of(load_maxwellian(model.tokamak, model.electrons, electrons), comm)
    return Simulation.start(model, ion_markers, electron_markers, comm=comm).state()
