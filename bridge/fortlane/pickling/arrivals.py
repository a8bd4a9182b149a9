"""Unpickling. All that one pickle holds of a load shares one `Arrival`, and so one state."""

from __future__ import annotations

import inspect
import multiprocessing
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, NoReturn

import numpy as np

from fortlane.abi.description import Callee
from fortlane.errors import Error, UnsupportedError
from fortlane.pickling import hosts
from fortlane.pickling.hosts import Host, Origin
from fortlane.pickling.images import OBJECTS, Image, put
from fortlane.pickling.kernels import leased_kernels
from fortlane.pickling.reach import explained, reaches
from fortlane.pickling.states import CarriedState
from fortlane.pickling.symbols import symbols_of
from fortlane.runtime.calls.drivers import Driver, with_entry
from fortlane.runtime.calls.map_drivers import driver_for
from fortlane.runtime.data.records import Record, Records, RecordType
from fortlane.runtime.kernels import Kernels
from fortlane.runtime.library.options import Options
from fortlane.runtime.library.phases import Phases
from fortlane.runtime.memory import Array
from fortlane.runtime.particles.container import Particles
from fortlane.runtime.particles.particle_type import ParticleType
from fortlane.runtime.public import Public


class Arrival:
    """What one pickle has brought from the load `origin`."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.lease: hosts.Lease | None = None  # if `k` has come too, whose state then serves for all
        self._host: Host | None = None
        self._image = Image()
        self._state: CarriedState | None = None
        self._made: list[tuple[Any, Callable[[Host], Any]]] = []

    def host(self, needs_argv: bool = False, may_differ: bool = False) -> Host:
        if self._host is None:
            self._host = hosts.home_for(self.origin, needs_argv, may_differ)
        elif needs_argv and self._host.library.loaded_with["argv"] != self.origin.arguments["argv"]:
            self.move_to(hosts.home_for(self.origin, needs_argv))
        if not may_differ:
            hosts.require_same_build(self._host, self.origin)
        return self._host

    def make(self, make: Callable[[Host], Any]) -> Any:
        """Return an object or a container, which moves along if a later part of the pickle needs another load."""
        self._made.append((made := make(self.host(may_differ=True)), make))
        return made

    def move_to(self, host: Host) -> None:
        for made, make in self._made if host is not self._host else ():
            moved = make(host)
            if isinstance(made, Record):
                Record.__init__(made, moved._type, moved._address, moved._block, True)
            else:
                vars(made).clear()
                vars(made).update(vars(moved))
        self._host = host

    def carry(self, image: Image) -> None:
        """Add a driver's state to that of the others. All were taken at one time, so they agree where they meet."""
        own = self._image
        if self.lease or image.roots.keys() <= own.roots.keys():
            return
        if own.roots.keys() <= image.roots.keys():
            self._image = image
        elif own.has_pointers or image.has_pointers:
            cause = "the drivers in this pickle use different variables, which pointers may connect."
            raise UnsupportedError(cause, remedy="Pickle `k` in their place, or each driver alone.")
        else:
            self._image = own.joined(image)

    def run(self, work: Callable[[], Any]) -> Any:
        """Return `work()`, on this pickle's state."""
        host = self.host()
        with host.library:
            if not self._state and not self.lease:
                self._state, self._image = CarriedState(host.library, self._image), Image()
            self._made.clear()
            return host.run(None if self.lease else self._state, work)

    def call(self, driver: Driver, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call a driver on this pickle's state. Variables show that only meanwhile, so no view of one may cross."""

        def detached(state: CarriedState, value: Any) -> Any:
            if not state.covers(value):
                return value
            if isinstance(value, tuple):
                return type(value)(*(detached(state, item) for item in value))
            if isinstance(value, np.ndarray):
                return value.copy(order="K")
            cause = f"the pickled `{driver.__name__}` has returned a pointer to an object in a module."
            raise UnsupportedError(cause, remedy="Pickle `k` in its place.")

        def work() -> Any:
            if self.lease or not (state := self._state):
                return driver(*args, **kwargs)
            if state.covers((args, kwargs)):
                raise ValueError(
                    f"an argument of the pickled {driver.__name__}() is a variable of this process's load, and the "
                    "driver has brought its own value of that. Pass a copy."
                )
            return detached(state, driver(*args, **kwargs))

        return self.run(work)


class Unavailable:
    """What stands for something that a worker could not unpickle. A process pool would wait for ever if that raised."""

    def __init__(self, error: BaseException) -> None:
        vars(self)["_error"] = error

    def _raise(self, *args: object, **kwargs: object) -> NoReturn:
        raise vars(self)["_error"]

    __call__ = __getattr__ = __setattr__ = __getitem__ = __setitem__ = __len__ = __array__ = __reduce_ex__ = _raise


def _deferring(restore: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(restore)
    def restore_or_defer(*arguments: Any) -> Any:
        try:
            return restore(*arguments)
        except (Error, OSError, MemoryError) as error:
            if multiprocessing.parent_process() is None:
                raise
            return Unavailable(error)

    return restore_or_defer


@dataclass(frozen=True)
class Recipe:
    """The driver `name` with these `settings` of `using`. It is a method if it has a `receiver`."""

    name: str
    settings: Mapping[str, Any]
    receiver: Any

    def driver_on(self, host: Host) -> Driver:
        phases = self.settings["phases"]
        options = Options(**{**self.settings, "phases": None if phases is None else Phases(phases)})
        owned = self.receiver._type.owner.methods if self.receiver else host.library.description.drivers
        callee: Callee = next(callee for callee in owned if callee.name == self.name)
        if hook := next(filter(None, (reach.replaced_hook() for reach in reaches(host.library, callee))), None):
            raise UnsupportedError(explained(f"the pickled `{callee.name}` cannot run here", hook))
        if options.backend == "cuda":
            host.dispatcher.gpu.open_session().check(callee, options)
        if self.receiver:
            return with_entry(Driver(host.dispatcher, callee, options, receiver=self.receiver))
        return driver_for(host.dispatcher, callee, options)


class CarriedDriver(Public):
    """An unpickled driver that runs on the state that its pickle has brought, whatever its load's own is."""

    _public = ("submit", "using")

    def __init__(self, arrival: Arrival, make: Callable[[Host], Driver]) -> None:
        self._arrival, self._make, self._host = arrival, make, arrival.host()
        self._made = make(self._host)
        self.__name__ = self.__qualname__ = self._made.__name__

    @property
    def _driver(self) -> Driver:
        if (host := self._arrival.host()) is not self._host:
            self._made, self._host = self._make(host), host
        return self._made

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the procedure on the pickle's state.

        Args:
            *args: The positional arguments, as a `Driver` takes them.
            **kwargs: The keyword arguments, as a `Driver` takes them.

        Returns:
            What the driver returns. It also raises what the driver raises.
        """
        return self._arrival.call(self._driver, args, kwargs)

    def submit(self, /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Make the call at once, since its state is in place only meanwhile.

        Args:
            *args: The positional arguments of the call.
            **kwargs: The keyword arguments of the call.

        Returns:
            A finished future, which holds the call's result or its error.
        """
        future = Future[Any]()
        try:
            future.set_result(self(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

    def using(self, **settings: Any) -> CarriedDriver:
        """Return the same driver with other settings.

        Args:
            **settings: The settings that `Driver.using` takes.

        Returns:
            Another driver, which runs on the same state.
        """
        return CarriedDriver(self._arrival, lambda _: self._driver.using(**settings))

    @property
    def __signature__(self) -> inspect.Signature:
        return self._driver.__signature__

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        return self._driver.__doc__

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._arrival.run(partial(self._driver.__reduce_ex__, protocol))

    def __copy__(self) -> CarriedDriver:
        return self

    def __deepcopy__(self, memo: object) -> CarriedDriver:
        return self

    def __repr__(self) -> str:
        return f"{repr(self._driver)[:-1]}, with its pickled state>"


@_deferring
def restore_driver(arrival: Arrival, recipe: Recipe, image: Image, needs_argv: bool) -> Driver | CarriedDriver:
    host = arrival.host(needs_argv)
    if not image.roots and not arrival.lease:
        return recipe.driver_on(host)
    arrival.carry(image)
    return CarriedDriver(arrival, recipe.driver_on)


@_deferring
def restore_kernels(arrival: Arrival, image: Image, refusals: Mapping[str, str]) -> Kernels:
    host, arrival.lease = hosts.lease_for(arrival.origin)
    host.install(CarriedState(host.library, image), refusals)
    arrival.move_to(host)
    return leased_kernels(host, arrival.lease)


def _record_type(host: Host, origin: Origin, key: str, layout: str | None) -> RecordType:
    """Return a type, which may be of changed sources if it is plain and has the same `layout`."""
    types = host.dispatcher.load.types
    owner = host.library.description.types.get(key)
    if not (layout and owner and owner.plain and not owner.problem and layout == repr(types[key].dtype)):
        hosts.require_same_build(host, origin)
    return types[key]


@_deferring
def restore_type(arrival: Arrival, key: str) -> RecordType:
    return arrival.host().dispatcher.load.types[key]


@_deferring
def restore_objects(
    arrival: Arrival, key: str, layout: str | None, shape: tuple[int, ...], is_array: bool, image: Image
) -> Record | Records:
    def make(host: Host, origin: Origin = arrival.origin) -> Any:
        made = _record_type(host, origin, key, layout).array(shape)
        made.raw[...] = np.zeros((), made.raw.dtype)
        put(host.library, symbols_of(host.library), image, {OBJECTS: host.library.address(made.raw)})
        return made if is_array else made[()]

    restored: Record | Records = arrival.make(make)
    return restored


def _particle_type(host: Host, origin: Origin, name: str, layout: str) -> ParticleType:
    layouts = host.dispatcher.load.layouts
    if name not in layouts or repr(layouts[name].dtype) != layout:
        hosts.require_same_build(host, origin)
    return ParticleType(layouts[name])


@_deferring
def restore_particle_type(arrival: Arrival, name: str, layout: str) -> ParticleType:
    origin = arrival.origin
    made: ParticleType = arrival.make(lambda host: _particle_type(host, origin, name, layout))
    return made


@_deferring
def restore_particles(arrival: Arrival, name: str, layout: str, rows: Array) -> Particles:
    def make(host: Host, origin: Origin = arrival.origin) -> Particles:
        kind = _particle_type(host, origin, name, layout)
        return kind.from_numpy(rows.view(kind.dtype))

    made: Particles = arrival.make(make)
    return made
