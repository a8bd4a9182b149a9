"""The Wilson and domain-wall operators on one gauge field."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fortlane_apps.common import global_sum, inner_product, load_application
from fortlane_apps.dslash.action import Action
from fortlane_apps.dslash.hopping import Hopping
from fortlane_apps.dslash.layout import Array, Layout, aligned

EVEN, ODD = 0, 1
PRECISIONS = {"single": np.float32, "double": np.float64}
FLOPS_PER_SITE = 1320  # of the hopping term, for each slice
MAX_REALS = 2**31 - 1  # in one field or table of one rank


@cache
def _default_kernels() -> Any:
    return load_application("dslash")


class Dirac:
    """`links[x, y, z, t, mu, a, b]` are copied, and come without the antiperiodic sign.

    With a communicator, every rank passes the same arguments and makes the same calls. Only `apply` takes a whole
    spinor. The other methods take this rank's fields (see `Layout`), and work in their precision.
    """

    def __init__(
        self, links: ArrayLike, action: Action, *, lanes: int | None = None, comm: Any = None, kernels: Any = None
    ) -> None:
        self.links, self.action = np.array(links, dtype=complex), action
        if self.links.shape[4:] != (4, 3, 3) or not self.links.size:
            raise ValueError(f"links must have the shape (x, y, z, t, 4, 3, 3), not {self.links.shape}")
        self.kernels = _default_kernels() if kernels is None else kernels
        self.layout = Layout(self.links.shape[:4], self.kernels.modules.dslash_constants.lanes, lanes, comm)
        sites = math.prod(self.layout.sides.tolist()) // int(self.layout.blocks.prod())
        reals = sites * self.layout.width * max(144, 24 * (action.ls or 1))
        if reals > MAX_REALS:
            raise ValueError(f"a rank would hold an array of {reals:,} reals, over {MAX_REALS:,}. Use more ranks.")
        self._hoppings: dict[tuple[int | None, np.dtype[Any]], Hopping] = {}

    @property
    def spinor_shape(self) -> tuple[int, ...]:
        """(x, y, z, t, spin, colour), with s before the spin for a domain wall."""
        return (*self.layout.shape, *([self.action.ls] if self.action.ls else []), 4, 3)

    def apply(self, spinor: ArrayLike, *, dagger: bool = False, precision: str = "double") -> Array:
        """M times a whole spinor, or with `dagger` the adjoint of M times it."""
        return self.unpack({None: self.full(self.pack(spinor, precision=precision), dagger)})

    def pack(self, spinor: ArrayLike, parity: int | None = None, precision: str = "double") -> Array:
        values = np.asarray(spinor)
        if values.shape != self.spinor_shape:
            raise ValueError(f"the spinor must have the shape {self.spinor_shape} for these links, not {values.shape}")
        if precision not in PRECISIONS:
            raise ValueError(f"precision must be 'single' or 'double', not {precision!r}")
        return self.layout.pack(values.reshape(*self.layout.shape, -1, 4, 3), parity, PRECISIONS[precision])

    def unpack(self, fields: dict[int | None, Array]) -> Array:
        return self.layout.unpack(fields).reshape(self.spinor_shape)

    def dot(self, a: Array, b: Array) -> float:
        """The real part of the inner product of two fields, over all ranks."""
        return global_sum(inner_product(a, b), self.layout.comm)

    def hopping(self, parity: int | None, like: Array) -> Hopping:
        """-H/2 onto the sites of this parity, in the precision of a field."""
        if (parity, like.dtype) not in self._hoppings:
            term = Hopping(self._op("hop", like), self.action, self.layout, self.links, parity, like.dtype)
            self._hoppings[parity, like.dtype] = term
        return self._hoppings[parity, like.dtype]

    def full(self, f: Array, dagger: bool = False) -> Array:
        """M f, on all sites."""
        return self.hopping(None, f)(f, dagger, f)

    def schur(self, f: Array, dagger: bool = False) -> Array:
        """(Moo - Moe Mee^-1 Meo) f, on the odd sites."""
        even = self.invert_site_term(self.hopping(EVEN, f)(f, dagger), dagger, -1)
        return self.hopping(ODD, f)(even, dagger, f)

    def invert_site_term(self, f: Array, dagger: bool = False, sign: int = 1) -> Array:
        """Mee^-1 f, times the sign."""
        matrix = self.action.site_inverse.swapaxes(0, 1) if dagger else self.action.site_inverse
        out, matrix = aligned(f.shape, f.dtype), np.asfortranarray(sign * matrix, f.dtype)
        self._op("mix_slices", f)(*f.shape[4:], matrix, _by_chirality(f), _by_chirality(out))
        return out

    def _op(self, name: str, like: Array) -> Any:
        return getattr(self.kernels, f"{name}_{'single' if like.dtype == np.float32 else 'double'}")


def wilson(links: ArrayLike, spinor: ArrayLike, mass: float, **options: Any) -> Array:
    """M times `spinor[x, y, z, t, spin, colour]`, with `M = 4 + mass - H/2`, antiperiodic in t, on any lattice.

    `links[x, y, z, t, mu, a, b]` come without the antiperiodic sign. The options are those of `Dirac`.
    """
    return Dirac(links, Action.wilson(mass), **options).apply(spinor)


def domain_wall(links: ArrayLike, spinor: ArrayLike, m5: float, mass: float, **options: Any) -> Array:
    """The same for the domain-wall operator, and `spinor[x, y, z, t, s, spin, colour]`."""
    if np.ndim(spinor) != 7:
        raise ValueError(f"the spinor must have the shape (x, y, z, t, s, 4, 3), not {np.shape(spinor)}")
    return Dirac(links, Action.domain_wall(np.shape(spinor)[4], m5, mass), **options).apply(spinor)


def _by_chirality(f: Array) -> Array:
    return f.reshape((12 * len(f), 2, *f.shape[4:]), order="F")
