"""numba's best options, and vectors as tuples, which it keeps in registers."""

from numba import njit

compiled = njit(fastmath=True, error_model="numpy", cache=True)
inlined = njit(fastmath=True, error_model="numpy", forceinline=True)


@inlined
def three(a):
    return a[0], a[1], a[2]


@inlined
def scaled(s, a):
    return s * a[0], s * a[1], s * a[2]


@inlined
def plus(a, s, b):
    return a[0] + s * b[0], a[1] + s * b[1], a[2] + s * b[2]


@inlined
def dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(p, q):
    return p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]


@inlined
def boris_kick(u, kick, field):
    """Half the electric kick, the rotation, and the other half."""
    before = plus(u, 1.0, kick)
    t = scaled(1 / (1 + dot(before, before)) ** 0.5, field)
    rotated = plus(before, 2 / (1 + dot(t, t)), cross(plus(before, 1.0, cross(before, t)), t))
    return plus(rotated, 1.0, kick)
