"""Small runs that several test files, and their MPI scripts, share."""

import numpy as np

from fortlane_apps import xgc
from fortlane_apps.xgc.migration import Drivers
from fortlane_apps.xgc.wave import helical_wave

MIXES = [xgc.Migration(bool(n & 1), bool(n & 2), bool(n & 4)) for n in range(8)]


def small_model(kernels, rings=8, planes=6):
    equilibrium = xgc.solovev_equilibrium()
    tokamak = xgc.Tokamak(kernels, equilibrium, xgc.generate_mesh(equilibrium, rings), planes)
    return xgc.Model(tokamak, xgc.DEUTERONS, xgc.ELECTRONS, dt=1e-7, sub_cycles=10)


def advance(model, state, steps, migration=MIXES[-1], comm=None):
    run = xgc.Simulation(model, state, migration, comm)
    for _ in range(steps):
        run.step()
    return run.state()


def bits(state):
    return state.steps, *(each.tobytes() for each in (*state.species, state.potential, state.dn_h))


def static_wave(tokamak):
    """In volts, [node, plane]."""
    return 10 * helical_wave(tokamak, tokamak.mesh.nodes, np.arange(tokamak.planes) * 2 * np.pi / tokamak.planes, 1)


def pass_of_each_kernel(tokamak, migration, count=1001):
    """The last structure is part full, and some markers leave. Gives the markers and both deposits."""
    drivers, potential = Drivers(tokamak.kernels, migration), static_wave(tokamak)
    tokamak.set_potential(potential)
    markers = drivers.store(xgc.load_maxwellian(tokamak, xgc.ELECTRONS, count, edge=1.0))
    drivers.push(markers, tokamak.fortran_species(xgc.ELECTRONS), 1.2e-6, 120)
    markers, densities = drivers.shift(markers, None), []
    for deposit in (drivers.deposit, lambda markers: drivers.deposit_h(markers, potential / 700)):
        tokamak.kernels.clear_deposit()
        deposit(markers)
        densities.append(tokamak.density())
    return np.array(markers), np.array(densities)


def assert_same_pass(found, wanted):
    assert found[0].tobytes() == wanted[0].tobytes()
    assert np.abs(found[1] - wanted[1]).max() < 1e-12 * np.abs(wanted[1]).max()
