"""Loops over a grid."""

from suite.ports.compiling import compiled, inlined


@compiled
def stencil(ncube, dt, old, new):
    for k in range(ncube):
        for j in range(ncube):
            for i in range(ncube):
                centre = old[i + 1, j + 1, k + 1]
                around = old[i, j + 1, k + 1] + old[i + 2, j + 1, k + 1] + old[i + 1, j, k + 1]
                around += old[i + 1, j + 2, k + 1] + old[i + 1, j + 1, k] + old[i + 1, j + 1, k + 2]
                new[i, j, k] = centre + dt * (around - 6 * centre)


@inlined
def _slope(q, i, j, di, dj, speed):
    """The differences of seven points that start at (i, j), taken from the upwind side."""
    s0, s1, s2, s3 = q[i, j], q[i + di, j + dj], q[i + 2 * di, j + 2 * dj], q[i + 3 * di, j + 3 * dj]
    s4, s5, s6 = q[i + 4 * di, j + 4 * dj], q[i + 5 * di, j + 5 * dj], q[i + 6 * di, j + 6 * dj]
    forwards, backwards = (s1 - s0, s2 - s1, s3 - s2, s4 - s3, s5 - s4), (s6 - s5, s5 - s4, s4 - s3, s3 - s2, s2 - s1)
    v1, v2, v3, v4, v5 = forwards if speed > 0 else backwards
    a1 = 0.1 / (1e-6 + 13 / 12 * (v1 - 2 * v2 + v3) ** 2 + 0.25 * (v1 - 4 * v2 + 3 * v3) ** 2) ** 2
    a2 = 0.6 / (1e-6 + 13 / 12 * (v2 - 2 * v3 + v4) ** 2 + 0.25 * (v2 - v4) ** 2) ** 2
    a3 = 0.3 / (1e-6 + 13 / 12 * (v3 - 2 * v4 + v5) ** 2 + 0.25 * (3 * v3 - 4 * v4 + v5) ** 2) ** 2
    total = a1 * (2 * v1 - 7 * v2 + 11 * v3) + a2 * (-v2 + 5 * v3 + 2 * v4) + a3 * (2 * v3 + 5 * v4 - v5)
    return total / (6 * (a1 + a2 + a3))


@compiled
def weno(nx, dtdx, q, u, v, qnew):
    for j in range(nx):
        for i in range(nx):
            change = u[i, j] * _slope(q, i, j + 3, 1, 0, u[i, j]) + v[i, j] * _slope(q, i + 3, j, 0, 1, v[i, j])
            qnew[i, j] = q[i + 3, j + 3] - dtdx * change
