"""The parameters that make an operator Wilson's or a domain wall's."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fortlane_apps.dslash.layout import Array


@dataclass(frozen=True)
class Action:
    """`(M f)_s = diagonal f_s - H f_s/2 - P- f_(s+1) - P+ f_(s-1)`. Beyond an end, f is -wall times that at the other.

    `ls` is None where a spinor has no index s.
    """

    diagonal: float
    wall: float = 0.0
    ls: int | None = None

    def __post_init__(self) -> None:
        if not (math.isfinite(self.diagonal) and math.isfinite(self.wall)):
            raise ValueError(f"masses must be finite: {self}")
        if self.ls is not None and not (isinstance(self.ls, int | np.integer) and self.ls >= 1):
            raise ValueError(f"Ls must be a whole number from 1 up, not {self.ls!r}")

    @classmethod
    def wilson(cls, mass: float) -> "Action":
        return cls(4 + _real("mass", mass))

    @classmethod
    def domain_wall(cls, ls: int, m5: float, mass: float) -> "Action":
        return cls(5 - _real("m5", m5), _real("mass", mass), ls)

    @cached_property
    def site_inverse(self) -> Array:
        """[s, s', chirality] of the inverse of all terms but the hop."""
        ls = self.ls or 1
        upper = self.diagonal * np.eye(ls) - np.eye(ls, k=-1) + self.wall * np.eye(ls, k=ls - 1)
        if np.linalg.matrix_rank(upper) < ls:
            raise ValueError(f"the terms on a site have no inverse for {self}. Solve with even_odd=False.")
        inverse = np.linalg.inv(upper)
        return np.stack([inverse, inverse.T], axis=-1)


def _real(name: str, value: float) -> float:
    """`float` alone would drop the imaginary part of a NumPy number."""
    if np.ndim(value) or np.asarray(value).dtype.kind not in "fiu":
        raise ValueError(f"{name} must be one real number, not {value!r}")
    return float(value)
