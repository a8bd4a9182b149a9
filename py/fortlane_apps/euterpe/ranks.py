"""Domains and clones. A domain is a slab in z. Each clone has the whole grid, and a share of the markers."""

from typing import Any

import numpy as np

from fortlane_apps.common import global_sum
from fortlane_apps.euterpe.cylinder import GUARDS, Floats


class Ranks:
    """The ranks of `comm` as domains x clones. Without one there is a single rank, and MPI is not needed.

    `across_domains` and `across_clones` are None where there is only one. Planes are the last index of an array.
    """

    def __init__(self, comm: Any = None, domains: int = 1) -> None:
        self.comm = comm
        self.rank: int = 0 if comm is None else comm.rank
        self.size: int = 1 if comm is None else comm.size
        if domains < 1 or self.size % domains:
            raise ValueError(f"{self.size} rank(s) cannot make {domains} domains. Start domains x clones of them.")
        self.domains, self.clones = domains, self.size // domains
        self.clone, self.domain = self.rank // domains, self.rank % domains
        self.across_domains = comm.Split(self.clone, self.domain) if self.domains > 1 else None
        self.across_clones = comm.Split(self.domain, self.clone) if self.clones > 1 else None

    def slab(self, nz: int) -> range:
        """This domain's planes."""
        planes, left = divmod(nz, self.domains)
        if left or planes < GUARDS:
            raise ValueError(f"{nz} cells in z do not make {self.domains} equal domains of at least {GUARDS} cells.")
        return range(self.domain * planes, (self.domain + 1) * planes)

    def _passed(self, planes: Floats, step: int) -> Floats:
        """Give these to the domain `step` ahead, and take those of the one behind."""
        if self.across_domains is None:
            return planes
        passed = planes.copy()
        ahead, behind = (self.domain + step) % self.domains, (self.domain - step) % self.domains
        self.across_domains.Sendrecv_replace(passed, ahead, source=behind)
        return passed

    def before(self, own: Floats) -> Floats:
        """The planes just before this domain's."""
        return self._passed(own[..., -GUARDS:], 1)

    def after(self, own: Floats) -> Floats:
        return self._passed(own[..., :GUARDS], -1)

    def with_guards(self, own: Floats) -> Floats:
        """These coefficients as the kernels take them."""
        guarded = np.concatenate([own, self.after(own)], axis=2)
        return np.asfortranarray(np.concatenate([guarded, guarded[:, :GUARDS]], axis=1))

    def collected(self, guarded: Floats) -> Floats:
        """A deposit with its guards added to their owners, summed over the clones."""
        wrapped = guarded[:, :-GUARDS].copy()
        wrapped[:, :GUARDS] += guarded[:, -GUARDS:]
        own = wrapped[..., :-GUARDS]
        own[..., :GUARDS] += self._passed(wrapped[..., -GUARDS:], 1)
        return global_sum(own, self.across_clones)

    def whole(self, own: Floats) -> Floats:
        """The planes of all domains."""
        return own if self.across_domains is None else np.concatenate(self.across_domains.allgather(own), axis=-1)
