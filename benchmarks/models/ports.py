"""The functions of models.f90, operation for operation."""

from math import cos, exp, log, pi, sin, sqrt

import numpy as np
from numba.extending import register_jitable

KNOTS = np.geomspace(1e-2, 1e4, 200)
VALUES = 80 * np.log1p(KNOTS) / np.sqrt(KNOTS)


@register_jitable
def tetens(t: float, a: float, b: float) -> float:
    return 611.21 * exp(a * (t - 273.16) / (t - b))


def vapour(t: float) -> float:
    if t >= 273.16:
        return tetens(t, 17.502, 32.19)
    if t <= 250.16:
        return tetens(t, 22.587, -0.7)
    liquid = ((t - 250.16) / (273.16 - 250.16)) ** 2
    return liquid * tetens(t, 17.502, 32.19) + (1 - liquid) * tetens(t, 22.587, -0.7)


def sea_water(s: float, t: float, p: float) -> float:
    if s < 0 or t < -2.5:
        return 9e15
    root = sqrt(s)
    rho = 999.842594 + t * (6.793952e-2 + t * (-9.09529e-3 + t * (1.001685e-4 + t * (-1.120083e-6 + t * 6.536332e-9))))
    rho = rho + s * (0.824493 + t * (-4.0899e-3 + t * (7.6438e-5 + t * (-8.2467e-7 + t * 5.3875e-9))))
    rho = rho + s * root * (-5.72466e-3 + t * (1.0227e-4 - t * 1.6546e-6)) + 4.8314e-4 * s * s
    if p == 0:
        return rho
    modulus = 19652.21 + t * (148.4206 + t * (-2.327105 + t * (1.360477e-2 - t * 5.155288e-5)))
    modulus = modulus + s * (54.6746 + t * (-0.603459 + t * (1.09987e-2 - t * 6.167e-5)))
    modulus = modulus + s * root * (7.944e-2 + t * (1.6483e-2 - t * 5.3009e-4))
    a = 3.239908 + t * (1.43713e-3 + t * (1.16092e-4 - t * 5.77905e-7))
    a = a + s * (2.2838e-3 + t * (-1.0981e-5 - t * 1.6078e-6)) + 1.91075e-4 * s * root
    b = 8.50935e-5 + t * (-6.12293e-6 + t * 5.2787e-8) + s * (-9.9348e-7 + t * (2.0816e-8 + t * 9.1697e-10))
    return rho / (1 - p / (modulus + p * (a + p * b)))


def kepler(mean: float, e: float) -> float:
    x = pi if e > 0.8 else mean
    for _ in range(30):
        step = (x - e * sin(x) - mean) / (1 - e * cos(x))
        x = x - step
        if abs(step) < 1e-12:
            break
    return x


def cross_section(energy: float, charge: float) -> float:
    if energy < 1:
        return 0.38 * charge / sqrt(energy)
    if energy < 100:
        return 0.38 * charge + 250 / (1 + ((energy - 21) / 3.5) ** 2)
    if energy < 1e4:
        return float(4.1 * charge * energy**-0.47)
    return charge * (0.02 + 31 * log(energy) / energy)


def look_up(energy: float) -> float:
    """The table is a constant here, since `numba.vectorize` cannot pass one."""
    low, high = 0, len(KNOTS) - 1
    if energy <= KNOTS[low]:
        return float(VALUES[low])
    if energy >= KNOTS[high]:
        return float(VALUES[high])
    while high - low > 1:
        middle = (low + high) // 2
        if KNOTS[middle] > energy:
            high = middle
        else:
            low = middle
    return float(VALUES[low] + (VALUES[high] - VALUES[low]) * (energy - KNOTS[low]) / (KNOTS[high] - KNOTS[low]))


def spline(r: float, h: float) -> float:
    q = r / h
    if q < 1:
        w = 1 - 1.5 * q * q + 0.75 * q * q * q
    elif q < 2:
        w = 0.25 * (2 - q) * (2 - q) * (2 - q)
    else:
        w = 0.0
    return w / (pi * h * h * h)
