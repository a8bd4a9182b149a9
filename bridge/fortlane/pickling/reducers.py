"""What a pickle holds of each thing that `load` gives, or why it cannot be pickled."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import singledispatch
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from fortlane.abi.state_description import POINTED, Storage
from fortlane.pickling import arrivals
from fortlane.pickling.capture import image_of_objects, image_of_statics
from fortlane.pickling.hosts import host_of
from fortlane.pickling.images import Image, Uncopyable
from fortlane.pickling.reach import STRIPPED, explained, first_problem, reach_of, reaches
from fortlane.pickling.symbols import Static, symbols_of
from fortlane.runtime.access import make_current
from fortlane.runtime.calls.dispatch import Offload
from fortlane.runtime.calls.drivers import Driver
from fortlane.runtime.calls.pointers import ProcedurePointer
from fortlane.runtime.data.members import Namespace
from fortlane.runtime.data.records import Record, Records, RecordType
from fortlane.runtime.kernels import Kernels
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.particles.container import Blocks, Particles, Selection
from fortlane.runtime.particles.groups import Group
from fortlane.runtime.particles.particle_type import ParticleType
from fortlane.runtime.particles.proxies import Member
from fortlane.runtime.profile.recording import Profile
from fortlane.runtime.public import LazyNamespace
from fortlane.runtime.tasks.scheduler import Task

Reduced = tuple[Callable[..., Any], tuple[Any, ...]]
_REMEDIES = {
    Namespace: "a module or a COMMON block cannot be pickled alone. Pickle `k`, or the values of its variables.",
    LazyNamespace: "this part of a load cannot be pickled alone. Pickle `k`.",
    Offload: "k.resident() cannot be pickled: it stands for memory on this process's GPU.",
    Profile: "a profile cannot be pickled. Pickle its text, or the figures that you need.",
    Task: "a submitted call cannot be pickled. Pickle its result().",
    Blocks: "`blocks` is a container's own memory, and cannot be pickled. Pickle the container.",
    Group: "a nested member of a container cannot be pickled alone. Pickle the container, or the member's own members.",
}


class _Departure:
    """What all parts of a load refer to. A pickle holds it once, and so they share one Arrival."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def __reduce__(self) -> Reduced:
        return arrivals.Arrival, (host_of(self._library).origin(),)


_departures: WeakValueDictionary[Library, _Departure] = WeakValueDictionary()


def _departure(library: Library) -> _Departure:
    return _departures.setdefault(library, _Departure(library))


@singledispatch
def reduce(value: object) -> Reduced:
    raise TypeError(next(remedy for kind, remedy in _REMEDIES.items() if isinstance(value, kind)))


def _image(library: Library, statics: Iterable[Static], subject: str) -> Image:
    try:
        with library:
            make_current(library)
            return image_of_statics(symbols_of(library), statics)
    except Uncopyable as error:
        raise TypeError(f"{subject}: {error}\nCall fortlane.load in that process, and set the code up there.") from None


@reduce.register
def _(driver: Driver) -> Reduced:
    library, callee, options = driver._library, driver._callee, driver._options
    subject, found = f"{driver.__name__}() cannot be pickled", reaches(library, callee)
    if problem := first_problem(library, callee):
        raise TypeError(explained(subject, problem))
    statics = [static for reach in found for static in reach.statics]
    image = _image(library, statics, subject) if statics else Image()
    settings = {name: getattr(options, name) for name in ("backend", "threads", "scatter", "share")}
    recipe = arrivals.Recipe(
        callee.name, {**settings, "phases": options.phases and options.phases.lists}, driver._receiver
    )
    return arrivals.restore_driver, (_departure(library), recipe, image, any(reach.reads_argv for reach in found))


@reduce.register
def _(pointer: ProcedurePointer) -> Reduced:
    raise TypeError(
        "a procedure pointer cannot be pickled alone. Pickle its target's driver, or the object that has it."
    )


@reduce.register
def _(kernels: Kernels) -> Reduced:
    """Take all the variables. A routine that needs more than those says so when the copy is asked for it."""
    library: Library = kernels._library
    symbols, description, refusals = symbols_of(library), library.description, dict(host_of(library).refusals)
    if symbols.is_stripped:
        raise TypeError(explained("this load cannot be pickled", STRIPPED))
    methods = (callee for owner in description.types.values() for callee in (*owner.methods, *owner.operators))
    for callee in (*description.drivers, *methods):
        if problem := first_problem(library, callee):
            refusal = explained(f"`{callee.name}` cannot run on a pickled copy of its load", problem)
            refusals |= {routine.symbol: refusal for routine in callee.routines}
    if problem := reach_of(library, POINTED).problem():
        refusals[POINTED] = explained("a procedure pointer cannot be called on a pickled copy of its load", problem)
    image = _image(library, symbols.statics.values(), "this load cannot be pickled")
    return arrivals.restore_kernels, (_departure(library), image, refusals)


def _layout(kind: RecordType) -> str | None:
    """Return what shows whether a plain type is the same in a library of changed sources."""
    return repr(kind.dtype) if kind.owner.plain and not any(m.problem for m in kind.owner.members) else None


@reduce.register(Record)
@reduce.register(Records)
def _(value: Record | Records) -> Reduced:
    kind = value._type
    library, symbols, title = kind.library, symbols_of(kind.library), kind.members.title
    with library:
        objects = kind.accept(value, "the object")
        objects._prepare_use()
        raw = np.asarray(objects.raw, order="F")
        storage = symbols.state.types.get(kind.key, Storage())
        if not storage.bytes and kind.owner.plain and _layout(kind):
            storage = Storage(raw.itemsize)
        try:
            image = image_of_objects(symbols, library.address(raw), raw.size, raw.itemsize, storage, title)
        except Uncopyable as error:
            raise TypeError(f"an object of {title} cannot be pickled: {error}") from None
    arguments = kind.key, _layout(kind), raw.shape, isinstance(value, Records), image
    return arrivals.restore_objects, (_departure(library), *arguments)


@reduce.register
def _(kind: RecordType) -> Reduced:
    return arrivals.restore_type, (_departure(kind.library), kind.key)


@reduce.register
def _(kind: ParticleType) -> Reduced:
    layout = kind._layout
    return arrivals.restore_particle_type, (_departure(layout.library), layout.name, repr(layout.dtype))


@reduce.register(Particles)
@reduce.register(Selection)
def _(particles: Particles | Selection) -> Reduced:
    layout = particles._storage.layout
    rows = particles.to_numpy().view(np.uint8)
    return arrivals.restore_particles, (_departure(layout.library), layout.name, repr(layout.dtype), rows)


@reduce.register
def _(member: Member) -> Reduced:
    return np.asarray, (np.array(member),)
