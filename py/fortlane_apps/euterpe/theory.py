"""The dispersion relation of the ion-temperature-gradient mode J_m(kp r) exp i (m theta + k z - omega t)."""

import math
from typing import Any

import numpy as np
from scipy.ndimage import minimum_filter
from scipy.optimize import newton
from scipy.special import ive, jn_zeros, wofz

from fortlane_apps.euterpe.cylinder import Plasma


def radial_wavenumber(m: int, radius: float) -> float:
    """The least kp for which the mode vanishes on the wall."""
    return float(jn_zeros(abs(m), 1)[0]) / radius


def itg_root(m: int, k: float, plasma: Plasma, radius: float, gyro_average: bool = True) -> complex:
    """The frequency of the root that grows fastest, or is damped least, if the plasma is taken as flat."""
    kp2, speed = radial_wavenumber(m, radius) ** 2, abs(k) * math.sqrt(plasma.ti)
    b = kp2 * plasma.ti * gyro_average
    g0, g1, drive_n, drive_t = ive(0, b), ive(1, b), m * plasma.kappa_n / speed, m * plasma.kappa_t / speed

    def mismatch(x: Any) -> Any:
        """x is omega over k v_th. m0, m1 and m2 are the means of u**n/(x - u), for a unit normal u."""
        m0 = -1j * math.sqrt(math.pi / 2) * wofz(x / math.sqrt(2))
        m1 = x * m0 - 1
        m2 = x * m1
        return g0 * (m1 / plasma.ti + drive_n * m0) + drive_t * (g0 * (m2 - m0) / 2 - b * (g0 - g1) * m0) - 1 - kp2

    # Cold ions bound the roots: a drift wave, and the cube root of the temperature's drive.
    bound = 3 + abs(drive_n) + 2 * abs(drive_t) ** (1 / 3)
    plane = np.linspace(-bound, bound, 401) + 1j * np.linspace(-3, bound, 201)[:, None]
    size = np.abs(mismatch(plane))
    guesses = plane[size == minimum_filter(size, 3, mode="constant")]  # the dips, but for those on the edge
    return complex(newton(mismatch, max(guesses, key=np.imag), tol=1e-12)) * speed
