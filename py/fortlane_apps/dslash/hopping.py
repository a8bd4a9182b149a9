"""The hopping term onto one set of sites: its tables, its links and its halo exchange."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fortlane_apps.dslash.action import Action
from fortlane_apps.dslash.layout import STEPS, Array, Layout, aligned, at

FROM_ZERO, FROM_OUT, FROM_SITE_TERMS = range(3)
PIECES = 4  # of the local work; most MPI libraries move a message only while they are being called


class Hopping:
    """-H/2 onto the sites of this parity from those of the other, or for None, from all sites onto all."""

    def __init__(
        self, op: Any, action: Action, layout: Layout, links: Array, parity: int | None, dtype: DTypeLike
    ) -> None:
        self.op, self.action, self.layout = op, action, layout
        self.targets, self.sources = layout.sites(parity), layout.sites(None if parity is None else 1 - parity)
        self.links = layout.as_reals(_links_of_each_hop(links, layout.in_lattice(self.targets)), dtype)
        self.flips = _table(layout.flips(self.targets.places))

        there = layout.neighbours(self.targets.places)
        keys, owners, held = layout.key(there), layout.owner(there), layout.key(self.sources.places)
        is_local, order = owners == layout.rank, np.argsort(held)
        local = np.zeros_like(keys)
        local[is_local] = order[np.searchsorted(held, keys[is_local], sorter=order)] + 1
        self.neighbours = _table(local)

        # Both ends of a message list its sites by their keys, so they need not tell each other.
        wanted, first = np.unique(keys[~is_local], return_index=True)
        self.in_halo = _table(np.where(is_local, 0, np.searchsorted(wanted, keys) + 1)[self.targets.interior :])
        ranks = int(layout.blocks.prod())
        self.received = np.bincount(owners[~is_local][first], minlength=ranks)
        users = layout.owner(layout.neighbours(self.sources.places[order])).reshape(-1, 8)
        pairs = np.unique((users * len(order) + np.arange(len(order))[:, None])[users != layout.rank])
        user, place = np.divmod(pairs, max(len(order), 1))
        self.outgoing, self.sent = order[place], np.bincount(user, minlength=ranks)

    def __call__(self, f: Array, dagger: bool = False, g: Array | None = None) -> Array:
        """-H f/2 plus the site terms of g, or their adjoints. The hops within this rank run while the halo travels."""
        sites, masses = len(self.targets), (self.action.diagonal, self.action.wall)
        per_site = (self.layout.width, 2, 3, 4, self.action.ls or 1)
        if f.shape != (*per_site, len(self.sources)):
            raise ValueError(f"a field here has the shape {(*per_site, len(self.sources))}, not {f.shape}")
        out = aligned((*per_site, sites), f.dtype)
        start, g = (FROM_ZERO, f[..., :0]) if g is None else (FROM_SITE_TERMS, g)
        terms = 0 if start == FROM_ZERO else sites

        def hop(begin: int, end: int, start: int, neighbours: Array, source: Array) -> None:
            sizes = per_site[4], sites, source.shape[-1], terms, begin + 1, end
            self.op(*sizes, dagger, start, *masses, neighbours, self.flips, self.links, source, g, out)

        if len(self.sent) == 1:
            hop(0, sites, start, self.neighbours, f)
            return out
        face, halo = f.T[self.outgoing], np.empty((self.received.sum(), *f.T.shape[1:]), f.dtype)
        reals = int(np.prod(f.shape[:-1]))
        request = self.layout.comm.Ialltoallv([face, reals * self.sent], [halo, reals * self.received])
        for begin, end in pairwise(sites * piece // PIECES for piece in range(PIECES + 1)):
            hop(begin, end, start, self.neighbours[..., begin:end], f)
            request.Test()
        request.Wait()
        hop(self.targets.interior, sites, FROM_OUT, self.in_halo, halo.T)
        return out


def _links_of_each_hop(links: Array, places: Array) -> Array:
    """[site, lane, mu, side, b, a]: U_mu(x) and the adjoint of U_mu(x - mu), times -1/2 and the antiperiodic sign."""
    shape = links.shape[:4]
    both = np.empty((*places.shape[:2], 4, 2, 3, 3), dtype=complex)
    for mu in range(4):
        for side, start in enumerate((places, (places + STEPS[mu, 1]) % shape)):
            link = at(links[:, :, :, :, mu], start)
            factor = np.where((mu == 3) & (start[..., 3] == shape[3] - 1), 0.5, -0.5)[..., None, None]
            both[:, :, mu, side] = factor * (link.conj() if side else link.swapaxes(-1, -2))
    return both


def _table(values: Array) -> Array:
    return np.asfortranarray(values.T, dtype=np.int32)
