"""The Fourier filter, which keeps the wanted modes of a deposit and so cuts its noise."""

from collections.abc import Iterable

import numpy as np

from fortlane_apps.common import global_sum
from fortlane_apps.euterpe.cylinder import Cylinder, Floats, Mode
from fortlane_apps.euterpe.ranks import Ranks


class FourierFilter:
    """An orthogonal projection of arrays [r, theta, own planes]. The domains exchange only the kept values of n."""

    def __init__(self, cylinder: Cylinder, ranks: Ranks, modes: Iterable[Mode]) -> None:
        kept = {(sign * m, sign * n) for m, n in modes for sign in (1, -1) if sign * m >= 0}
        for m, n in kept:
            if 2 * m >= cylinder.ntheta or 2 * abs(n) >= cylinder.nz:
                raise ValueError(f"the mode ({m}, {n}) needs over {2 * m} cells in theta and {2 * abs(n)} in z.")
        numbers = sorted({n for _, n in kept})
        self._mask = np.array([[(m, n) in kept for n in numbers] for m in range(cylinder.ntheta // 2 + 1)])
        phases = 2 * np.pi / cylinder.nz * np.outer(ranks.slab(cylinder.nz), numbers)
        self._waves, self._comm = np.exp(1j * phases) / np.sqrt(cylinder.nz), ranks.across_domains

    def __call__(self, b: Floats) -> Floats:
        spectrum = global_sum(np.fft.rfft(b, axis=1) @ self._waves.conj(), self._comm)
        return np.fft.irfft((spectrum * self._mask) @ self._waves.T, b.shape[1], axis=1)
