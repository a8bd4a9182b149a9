"""Pickles of drivers, loads, objects and containers. The rest of this package is not imported until it is used."""

from __future__ import annotations

from typing import Any

from fortlane.runtime.calls.dispatch import Offload
from fortlane.runtime.calls.drivers import Driver
from fortlane.runtime.data.members import Namespace
from fortlane.runtime.data.records import Records, RecordType
from fortlane.runtime.kernels import Kernels
from fortlane.runtime.particles.container import Blocks, Particles
from fortlane.runtime.particles.groups import Group
from fortlane.runtime.particles.particle_type import ParticleType
from fortlane.runtime.particles.proxies import Member
from fortlane.runtime.profile.recording import Profile
from fortlane.runtime.public import LazyNamespace
from fortlane.runtime.tasks.scheduler import Task


def _reduce(value: object, protocol: int) -> Any:
    from fortlane.pickling.reducers import reduce

    return reduce(value)


def _shallow_copy(value: object) -> object:
    """Return another view of the same memory."""
    twin = object.__new__(type(value))
    vars(twin).update(vars(value))
    return twin


def _same(value: object, memo: object = None) -> object:
    return value


# These stand for parts of one load, as functions and classes stand for parts of a module, so a copy is the same one.
_SHARED = (Driver, Kernels, LazyNamespace, ParticleType, RecordType, Offload, Task)

for _class in (*_SHARED, Blocks, Group, Member, Namespace, Particles, Profile, Records):
    _class.__reduce_ex__ = _reduce  # type: ignore[assignment]
for _class in _SHARED:
    _class.__copy__ = _class.__deepcopy__ = _same  # type: ignore[union-attr]
for _class in (Group, Member, Records):
    _class.__copy__ = _shallow_copy  # type: ignore[union-attr]
