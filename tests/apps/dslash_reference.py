"""The operators as their formulas have them, with whole gamma matrices and no layout."""

import numpy as np

PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
GAMMAS = [*(np.kron([[0, -1j], [1j, 0]], each) for each in PAULI), np.kron([[0, 1], [1, 0]], np.eye(2))]
UPPER = np.array([[1], [1], [0], [0]])


def hop(links, f):
    links, total = links.copy(), 0
    links[:, :, :, -1, 3] *= -1
    for mu, gamma in enumerate(GAMMAS):
        u = links[:, :, :, :, mu]
        ahead = np.einsum("xyztab,xyzt...b->xyzt...a", u, np.roll(f, -1, mu))
        behind = np.roll(np.einsum("xyztba,xyzt...b->xyzt...a", u.conj(), f), 1, mu)
        total = total + (np.eye(4) - gamma) @ ahead + (np.eye(4) + gamma) @ behind
    return total


def wilson(links, f, mass):
    return (4 + mass) * f - hop(links, f) / 2


def domain_wall(links, f, m5, mass):
    beyond = np.concatenate([-mass * f[:, :, :, :, -1:], f, -mass * f[:, :, :, :, :1]], axis=4)
    return (5 - m5) * f - hop(links, f) / 2 - (1 - UPPER) * beyond[:, :, :, :, 2:] - UPPER * beyond[:, :, :, :, :-2]


def random_complex(*shape):
    return np.random.default_rng(shape).normal(size=(*shape, 2)) @ np.array([1, 1j])
