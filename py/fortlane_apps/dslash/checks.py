"""The symmetries that the operators must have, and their reference values on a lattice of 4^3 x 8."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import unitary_group

from fortlane_apps.common import Verifying
from fortlane_apps.common.console import Check
from fortlane_apps.dslash.action import Action
from fortlane_apps.dslash.dirac import ODD, PRECISIONS, Dirac
from fortlane_apps.dslash.gauge import free_field, gauge_transformed
from fortlane_apps.dslash.layout import Array
from fortlane_apps.dslash.solvers import point_source, solve

SHAPE, MASS, PLAQUETTE = (4, 4, 4, 8), 0.1, 0.646964367767
WILSON, DOMAIN_WALL = Action.wilson(MASS), Action.domain_wall(8, 1.8, MASS)
# From sparse matrices, on `rough_field`.
# fmt: off
CORRELATORS = {
    WILSON: (0.89238083049, 0.054434080308, 0.012006194052, 0.0044484739012,
             0.0030079522432, 0.0045834167169, 0.011967079331, 0.054951022916),
    DOMAIN_WALL: (0.44432758501, 0.23496825686, 0.064885071912, 0.048422325719,
                  0.041477338164, 0.049501076577, 0.062364097133, 0.23992079965),
}
# fmt: on
GAMMA_5 = np.array([[1], [1], [-1], [-1]])

Builder = Callable[..., Dirac]  # Dirac, with the kernels and the communicator of the run


def random_spinor(dirac: Dirac, seed: int = 0) -> Array:
    """Of unit length, and the same on every rank."""
    spinor = np.random.default_rng(seed).normal(size=(*dirac.spinor_shape, 2)) @ np.array([1, 1j])
    return np.asarray(spinor / np.linalg.norm(spinor))


def symmetries(name: str, build: Builder, links: Array, action: Action) -> list[Check]:
    dirac = build(links, action)
    f, g = random_spinor(dirac), random_spinor(dirac, 1)
    product = dirac.apply(f)

    def reflected(spinor: Array) -> Array:
        return np.asarray(GAMMA_5 * (np.flip(spinor, 4) if action.ls else spinor))

    def off(found: Array, wanted: Array) -> float:
        return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))

    adjoint = reflected(dirac.apply(reflected(g)))
    hermiticity = max(
        abs(complex(np.vdot(adjoint, f)) - complex(np.vdot(g, product))), off(dirac.apply(g, dagger=True), adjoint)
    )
    rotation = unitary_group.rvs(3, size=links[..., 0, 0, 0].size, random_state=0).reshape(*links.shape[:4], 3, 3)
    rotation /= np.linalg.det(rotation)[..., None, None] ** (1 / 3)
    rotated_f, rotated_product = (np.einsum("xyztab,xyzt...b->xyzt...a", rotation, each) for each in (f, product))
    covariance = off(build(gauge_transformed(links, rotation), action).apply(rotated_f), rotated_product)
    layouts = max(off(build(links, action, lanes=lanes).apply(f), product) for lanes in (1, 2, 4, 8))
    return [
        Check.under(f"{name}: gamma5-hermiticity", hermiticity, 1e-13),
        Check.under(f"{name}: gauge covariance", covariance, 1e-13),
        Check.under(f"{name}: 1 to 8 lanes", layouts, 1e-15),
        Check.under(f"{name}: single precision", off(dirac.apply(f, precision="single"), product), 1e-6),
    ]


def free_spectrum(build: Builder) -> list[Check]:
    """A random vector holds every plane wave, and its Fourier transform takes them apart again."""
    dirac = build(free_field(SHAPE), WILSON)
    f, twist = random_spinor(dirac), np.exp(-1j * np.pi * np.arange(SHAPE[3]) / SHAPE[3])[:, None, None]
    normal = dirac.apply(dirac.apply(f), dagger=True)
    before, after = (np.fft.fftn(each * twist, axes=range(4)) for each in (f, normal))
    found = np.sum(before.conj() * after, axis=(4, 5)).real / np.sum(np.abs(before) ** 2, axis=(4, 5))
    p = 2 * np.pi * (np.moveaxis(np.indices(SHAPE), 0, -1) + np.array([0, 0, 0, 0.5])) / SHAPE
    exact = (MASS + np.sum(1 - np.cos(p), axis=-1)) ** 2 + np.sum(np.sin(p) ** 2, axis=-1)
    return [
        Check.under("Free field: all plane waves", np.abs(found - exact).max(), 1e-12),
        Check.near("Free field: least eigenvalue", found.min(), 0.1774650285, 1e-10, ".10f"),
        Check.near("Free field: greatest eigenvalue", found.max(), 64.52908936, 1e-8, ".8f"),
    ]


def solvers(dirac: Dirac) -> tuple[dict[str, list[float]], list[Check]]:
    """For the first point source of the Wilson operator. Also gives each solver's residuals."""
    source, checks, solutions = point_source(dirac, 0, 0), [], []
    histories: dict[str, list[float]] = {}
    for name, even_odd, mixed, usual in (
        ("Plain CG", False, False, 115),
        ("Even-odd CG", True, False, 44),
        ("Single inside double", True, True, None),
    ):
        found = solve(dirac, source, even_odd=even_odd, mixed=mixed, monitor=histories.setdefault(name, []).append)
        checks.append(Check.under(f"{name}: |M x - b|", float(np.linalg.norm(dirac.apply(found.x) - source)), 1e-9))
        checks += [Check.near(f"{name}: iterations", found.iterations, usual, 1)] if usual else []
        solutions.append(found.x)
    difference = max(float(np.linalg.norm(each - solutions[0])) for each in solutions)
    return histories, [*checks, Check.under("The three solutions, difference", difference, 1e-8)]


def verified_products(kernels: Any, links: Array, lanes: int | None = None, **settings: Any) -> Verifying:
    """Verifies every call of the domain wall's even-odd operator and of its adjoint, in both precisions."""
    verifying = Verifying(kernels, **settings)
    dirac = Dirac(links, Action.domain_wall(3, 1.8, MASS), lanes=lanes, kernels=verifying)
    for precision in PRECISIONS:
        dirac.schur(dirac.schur(dirac.pack(random_spinor(dirac), ODD, precision)), True)
    return verifying
