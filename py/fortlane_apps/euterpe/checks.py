"""Properties of the solver and the kernels that can be measured against exact answers."""

import numpy as np

from fortlane_apps.common import global_sum
from fortlane_apps.euterpe.cylinder import Cylinder, Plasma
from fortlane_apps.euterpe.itg import Wave
from fortlane_apps.euterpe.ranks import Ranks
from fortlane_apps.euterpe.simulation import Simulation
from fortlane_apps.euterpe.solver import Solver
from fortlane_apps.euterpe.splines import axes
from fortlane_apps.euterpe.theory import radial_wavenumber


def solver_error(nr: int, m: int = 4) -> float:
    """The relative L2 error in r of the solution J_m(kp r) cos m theta, with `nr` radial cells."""
    cylinder = Cylinder(nr=nr, ntheta=32 * m, nz=2)
    r, theta, z = axes(cylinder)
    exact, poloidal = Wave(m, 1).profile(r.nodes), theta.moments(np.cos(m * theta.nodes))
    source = (1 + radial_wavenumber(m, cylinder.radius) ** 2) * exact
    b = np.einsum("i,j,k", r.moments(r.nodes * source), poloidal, np.full(z.size, z.step))
    found = r.values(r.nodes) @ Solver(cylinder, Plasma(), Ranks()).solve(b).mean(axis=2) @ poloidal / np.pi
    return float(np.sqrt((r.weights @ (r.nodes * (found - exact) ** 2)) / (r.weights @ (r.nodes * exact**2))))


def transpose_error(run: Simulation) -> float:
    """How far c.b is from the weighted sum of the gathered c, for a random c, relative to the size of the terms."""
    b = run.pull()
    c = np.random.default_rng(run.ranks.domain).normal(size=b.shape)
    terms = run.charges() * run.gather(c)
    total, size = global_sum(np.array([terms.sum(), np.abs(terms).sum()]), run.ranks.comm)
    return float(abs(global_sum(np.vdot(c, b), run.ranks.across_domains) - total) / size)
