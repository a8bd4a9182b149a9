"""The object that `load` returns."""

from __future__ import annotations

import operator
import os
import sys
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from fortlane.abi.description import Callee, Description
from fortlane.abi.names import BLANK_COMMON, python_name
from fortlane.runtime.access import make_current
from fortlane.runtime.calls.dispatch import Dispatcher, Offload, Offloader, dispatchers
from fortlane.runtime.calls.drivers import method
from fortlane.runtime.calls.load import Load
from fortlane.runtime.calls.map_drivers import driver_for
from fortlane.runtime.calls.operators import Operators
from fortlane.runtime.calls.pointers import Pointers
from fortlane.runtime.data.members import Namespace
from fortlane.runtime.data.modules import Module
from fortlane.runtime.data.records import Types
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.particles.particle_type import ParticleType
from fortlane.runtime.profile.recording import Profile
from fortlane.runtime.public import LazyNamespace


class Kernels:
    """What `load` returns: an attribute for each entry of the manifest, and the Fortran's data.

    An op, a `ROUTINE` or a `HOOK` is a `Driver`, and a `PARTICLES` entry is a `ParticleType`.

    Attributes:
        modules: The Fortran modules by name, as in `k.modules.fields.dt`. Scalars are read and assigned, and arrays are
            views in Fortran order. An allocatable or a pointer is None while it is unset; assigning a new shape
            allocates it, and assigning None frees it.
        common: The COMMON blocks by name, whose variables are used as those of a module are. The blank one is `_blnk_`.
        types: The public derived types by name, each a `RecordType`. A name that two modules define is `module__name`.
    """

    modules: Any
    common: Any
    types: Any
    _dispatcher: Dispatcher

    def __init__(self, library: Library) -> None:
        description = library.description
        # Methods and operators are calls, which need the types in turn, so those two are looked up when they are used.
        types: Types = Types(library, lambda callee: method(dispatcher, callee), lambda *args: operators(*args))  # noqa: PLW0108
        load = Load(types)
        dispatchers[library] = dispatcher = Dispatcher(load, Offload(library, partial(_start_session, load)))
        operators, types.pointers = Operators(dispatcher), Pointers(dispatcher)
        modules = {owner.name: owner for owner in description.modules}
        commons = {owner.name or BLANK_COMMON: owner for owner in description.commons}

        def module(name: str) -> Module:
            return Module(types.members(modules[name], f"module {name}"), self.modules)

        def common(name: str) -> Namespace:
            return Namespace(types.members(commons[name], f"common /{commons[name].name}/"))

        keys = type_names(description)
        attributes = {
            "_library": library,
            "_dispatcher": dispatcher,
            "modules": LazyNamespace("k.modules", modules, module),
            "common": LazyNamespace("k.common", commons, common),
            "types": LazyNamespace("k.types", keys, lambda name: types[keys[name]]),
            **{python_name(name): ParticleType(layout) for name, layout in load.layouts.items()},
        }
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    if TYPE_CHECKING:  # at run time it would slow every call down

        def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "random_state":
            raise AttributeError(f"`{name}` cannot be assigned here. Module data is under k.modules.")
        make_current(value)
        pair = list(map(operator.index, value))
        if len(pair) != 2 or not all(-(1 << 63) <= number < 1 << 63 for number in pair):
            raise ValueError("random_state is a pair (seed, counter) of 64-bit integers.")
        with self._library:
            self._library.random_state.seed, self._library.random_state.counter = pair

    @property
    def random_state(self) -> tuple[int, int]:
        """The pair `(seed, counter)` of the streams that `random=` gives to iterations.

        Assign two 64-bit integers to it, to seed a run or to restart one.
        """
        with self._library:
            return self._library.random_state.seed, self._library.random_state.counter

    def profile(self) -> Profile:
        """Return a profile, which records the calls and conversions inside `with k.profile() as times:`.

        Returns:
            An empty profile. Entering it raises `RuntimeError` if another one is recording this load.
        """
        return Profile(self._dispatcher.load.profiler)

    def resident(self) -> Offload:
        """Return a block, `with k.resident() as held:`, inside which arrays and module data stay on the GPU.

        A NumPy argument is read-only while it is resident, and holds NaNs once the GPU has written it. It is current
        again after `held.release(array)`, and when the outermost block ends. With no GPU in use, the block does
        nothing.

        Returns:
            The context manager, which has the method `release`.
        """
        return self._dispatcher.gpu

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if not name.startswith("_")]

    def __repr__(self) -> str:
        library: Library = self._library
        settings = f"{library.binding}, backend {library.options.backend}"
        return f"<fortlane {os.path.basename(library.description.manifest)} ({settings}): {', '.join(dir(self))}>"


class _FirstUse:
    """An attribute that makes its driver when it is first read, since a manifest may have thousands."""

    def __init__(self, callee: Callee) -> None:
        self.callee = callee

    def __get__(self, kernels: Kernels | None, owner: type) -> object:
        if kernels is None:
            return self
        name = sys.intern(python_name(self.callee.name))  # or each look-up would compare the characters
        object.__setattr__(kernels, name, driver := driver_for(kernels._dispatcher, self.callee))
        with suppress(AttributeError):  # another thread may have been quicker
            delattr(owner, name)  # Python finds an attribute faster if the class lacks the name
        return driver


def _start_session(load: Load, offload: Offload) -> Offloader:
    from fortlane.runtime.gpu.session import GpuSession  # most loads never need it

    return GpuSession(load, offload)


def expose(library: Library) -> Kernels:
    drivers = {python_name(callee.name): _FirstUse(callee) for callee in library.description.drivers}
    kernels: Kernels = type("Kernels", (Kernels,), drivers)(library)
    return kernels


def type_names(description: Description) -> dict[str, str]:
    """Return the keys of the public types by name. A name that two modules define is `module__name`."""
    by_name: dict[str, list[str]] = {}
    for key in (key for key, owner in description.types.items() if owner.listed):
        by_name.setdefault(key.rpartition("::")[2], []).append(key)
    return {name if len(same) == 1 else key.replace("::", "__"): key for name, same in by_name.items() for key in same}
