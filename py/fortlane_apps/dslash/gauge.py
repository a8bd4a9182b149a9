"""Gauge fields to try the operators on."""

import numpy as np

from fortlane_apps.dslash.layout import Array


def free_field(shape: tuple[int, ...]) -> Array:
    return np.tile(np.eye(3, dtype=complex), (*shape, 4, 1, 1))


def rough_field(shape: tuple[int, ...]) -> Array:
    """SU(3) links with no symmetry, from a formula and not from random numbers, so that anyone can repeat them."""
    k = 1.0 + np.arange(36 * np.prod(shape)).reshape(*shape[::-1], 4, 3, 3).transpose(3, 2, 1, 0, 4, 5, 6)
    w = np.sin(k**2) + 1j * np.cos(3 * k**2)
    values, vectors = np.linalg.eigh((w + _adjoint(w)) / 2)
    phases = np.exp(0.4j * (values - values.mean(axis=-1, keepdims=True)))
    return np.asarray((vectors * phases[..., None, :]) @ _adjoint(vectors))


def gauge_transformed(links: Array, rotation: Array) -> Array:
    """G(x) U_mu(x) G(x + mu)^, for `rotation[x, y, z, t, a, b]`."""
    return np.stack([rotation @ links[..., mu, :, :] @ _adjoint(np.roll(rotation, -1, mu)) for mu in range(4)], axis=4)


def plaquette(links: Array) -> float:
    """The mean of Re tr/3 over all squares."""

    def path(mu: int, nu: int) -> Array:
        return np.asarray(links[..., mu, :, :] @ np.roll(links[..., nu, :, :], -1, axis=mu))

    total = sum(np.vdot(path(mu, nu), path(nu, mu)).real for mu in range(4) for nu in range(mu))
    return float(total / (18 * np.prod(links.shape[:4])))


def _adjoint(matrices: Array) -> Array:
    return np.asarray(matrices.conj().swapaxes(-1, -2))
