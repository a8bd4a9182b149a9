"""An independent answer to shock tubes: a conservative second-order HLL scheme."""

import numpy as np


def hll_shock_tube(left, right, bx, gamma, cells, time):
    """Rows of (rho, p, vx, vy, by), for an even count of cells."""

    def conserved(w):
        rho, p, vx, vy, by = w
        return np.array([rho, p / (gamma - 1) + rho * (vx**2 + vy**2) / 2 + by**2 / 2, rho * vx, rho * vy, by])

    def primitive(u):
        rho, energy, mx, my, by = u
        return np.array([rho, (gamma - 1) * (energy - (mx**2 + my**2) / (2 * rho) - by**2 / 2), mx / rho, my / rho, by])

    def flux(w):
        rho, p, vx, vy, by = w
        total = p + by**2 / 2
        energy = (conserved(w)[1] + total) * vx - bx * vy * by
        return np.array([rho * vx, energy, rho * vx**2 + total, rho * vx * vy - bx * by, by * vx - bx * vy])

    def fast(w):
        return np.sqrt((gamma * w[1] + bx**2 + w[4] ** 2) / w[0])

    def rate(u):
        w = np.pad(primitive(u), ((0, 0), (2, 2)), mode="edge")
        below, above = np.diff(w)[:, :-1], np.diff(w)[:, 1:]
        slope = np.where(below * above > 0, np.where(abs(below) < abs(above), below, above), 0)
        a, b = (w[:, 1:-1] + slope / 2)[:, :-1], (w[:, 1:-1] - slope / 2)[:, 1:]
        low = np.minimum(np.minimum(a[2] - fast(a), b[2] - fast(b)), 0)
        high = np.maximum(np.maximum(a[2] + fast(a), b[2] + fast(b)), 0)
        through = (high * flux(a) - low * flux(b) + low * high * (conserved(b) - conserved(a))) / (high - low)
        return -cells * np.diff(through)

    u = conserved(np.repeat(np.array([left, right], float).T, cells // 2, axis=1))
    while time > 0:
        w = primitive(u)
        dt = min(time, 0.5 / cells / np.max(abs(w[2]) + fast(w)))
        half = u + dt * rate(u)
        u, time = (u + half + dt * rate(half)) / 2, time - dt
    return primitive(u).T
