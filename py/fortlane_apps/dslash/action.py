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
        if not (math.isfinite(self.diagonal) and math.isfinite(self.wall)) or (self.ls is not None and self.ls < 1):
            raise ValueError(f"masses must be finite, and Ls at least 1: {self}")

    @classmethod
    def wilson(cls, mass: float) -> "Action":
        return cls(4 + float(mass))

    @classmethod
    def domain_wall(cls, ls: int, m5: float, mass: float) -> "Action":
        return cls(5 - float(m5), float(mass), ls)

    @cached_property
    def site_inverse(self) -> Array:
        """[s, s', chirality] of the inverse of all terms but the hop."""
        ls = self.ls or 1
        upper = self.diagonal * np.eye(ls) - np.eye(ls, k=-1) + self.wall * np.eye(ls, k=ls - 1)
        if np.linalg.matrix_rank(upper) < ls:
            raise ValueError(f"the terms on a site have no inverse for {self}. Solve with even_odd=False.")
        inverse = np.linalg.inv(upper)
        return np.stack([inverse, inverse.T], axis=-1)
