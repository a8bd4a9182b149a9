"""The callables that users see."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sized
from concurrent.futures import Future
from ctypes import addressof
from dataclasses import replace
from functools import cache, partial
from typing import Any, NoReturn

from fortlane.abi.description import Callee
from fortlane.abi.layouts import FastCallRule
from fortlane.abi.names import python_name
from fortlane.runtime.access import make_current, resident_devices
from fortlane.runtime.calls.caller import Caller
from fortlane.runtime.calls.dispatch import Dispatcher
from fortlane.runtime.calls.footprints import as_of_now, needs_of
from fortlane.runtime.calls.generics import kinds_of, resolve
from fortlane.runtime.calls.signatures import document, signature
from fortlane.runtime.calls.specifics import specific
from fortlane.runtime.data.fast_paths import number_rule
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.options import Options
from fortlane.runtime.library.phases import PhaseLists, Phases, uncovered
from fortlane.runtime.particles import locks
from fortlane.runtime.particles.container import ParticleRange, Particles
from fortlane.runtime.particles.ranges import ranges_as_containers
from fortlane.runtime.public import Public
from fortlane.runtime.tasks import scheduler

_CONTAINERS = Particles, ParticleRange
Binder = Callable[[object], "Driver"]  # gives a driver, or a method for some object


class Driver(Public):
    """An entry of the manifest, such as `k.push`: a Fortran procedure that is called from Python.

    `help(k.push)` shows its signature, the kernel's comment and the declarations of its dummies. The driver of a
    `MAP_OP` or of an elemental routine also takes arrays for its scalar dummies.
    """

    _public = ("replace", "submit", "using")

    def __init__(
        self,
        dispatcher: Dispatcher,
        callee: Callee,
        options: Options | None = None,
        callers: list[Caller] | None = None,
        receiver: object = None,
    ) -> None:
        self.__name__ = self.__qualname__ = python_name(callee.name)
        load, library = dispatcher.load, dispatcher.load.library
        self._dispatcher, self._library, self._callee, self._receiver = dispatcher, library, callee, receiver
        self._options = options = options or library.options
        self._callers = callers or [Caller(load, routine, self.__name__, callee.is_op) for routine in callee.routines]
        self._container = _container(library, callee) if options.phases else None
        lanes = self._container[1] if self._container else 1
        self._settings = options.pack(callee.entry, callee.serial, lanes)
        self._ruled: list[object] = []  # what the rules of its C entry refer to
        is_open = any(not self._callers[0].routine.slots[slot].tag for slot in self._callers[0].open_slots)
        self._has_specifics = callee.is_generic or is_open
        self._specifics: dict[object, Binder | None] = {}  # of a generic name, by the kinds of the arguments

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the procedure, once the tasks that it conflicts with have ended.

        Args:
            *args: The arguments in their Fortran order, without the `intent(out)` scalars. An array that may be written
                must have the dummy's dtype and Fortran order, and is changed in place. In a map, the scalar dummies
                take arrays, which broadcast as in NumPy.
            **kwargs: Arguments by their Fortran names. An `optional` one is absent if it is left out or None. A map
                also takes `out`, which is an array for the result, or a tuple with an array or None for each result.

        Returns:
            The function's result, and then the scalar dummies that the kernel may write. That is None, the one value,
            or a named tuple in which the result is `result`. A map gives an array for each.

        Raises:
            TypeError: An argument is missing or has the wrong type, or no specific procedure of a generic name fits.
            ValueError: A value is out of its kind's range, a shape does not fit, or a written array overlaps another.
            FortranError: The Fortran has stopped, or has failed a run-time check.
            UnsupportedError: The procedure has a dummy that cannot be passed from Python.
            BackendError: The GPU cannot run this call.
        """
        if self._has_specifics and not kwargs and (kinds := kinds_of(args)) is not None:
            if kinds not in self._specifics:
                self._specifics[kinds] = self._specific(self._bind(args, kwargs)[0])
            if bind := self._specifics[kinds]:
                return bind(self._receiver)(*args)
        if not scheduler.pending:
            return self._call(args, kwargs)
        accesses = needs_of(*self._bind(args, kwargs), self._options).accesses
        return scheduler.in_turn(accesses, partial(self._call, args, kwargs))

    def _specific(self, caller: Caller) -> Binder | None:
        """Return what gives the C entry of one specific procedure, if that has one."""
        if caller not in self._callers and not caller.open_slots:
            return None
        callee = replace(self._callee, routines=[caller.routine], is_generic=False)
        driver = Driver(self._dispatcher, callee, self._options, [caller])
        return binder_of(driver) if entry_arguments(driver) else None

    def submit(self, /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Start a call, and return its future at once.

        It overlaps only the calls that it is proved not to conflict with, so the result is that of the serial program.
        NumPy arrays cannot wait: until `result()` has returned, only pass them to fortlane. A routine that may reach
        `random_number`, MPI, HDF5 or `threadprivate` data runs before `submit` returns, and `submit` also waits once
        100 tasks are pending.

        Args:
            *args: The positional arguments of the call.
            **kwargs: The keyword arguments of the call.

        Returns:
            A `concurrent.futures.Future`, whose `result()` returns or raises what the call does. It cannot be
            cancelled.

        Raises:
            TypeError: The arguments do not match the driver's signature.
        """
        args, kwargs = tuple(map(as_of_now, args)), {name: as_of_now(value) for name, value in kwargs.items()}
        caller, given = self._bind(args, kwargs)
        accesses, needs_lock = needs_of(caller, given, self._options)
        footprint = caller.routine.footprint
        # A replaced hook is a callback, which may use state that each thread has for itself.
        here = caller.routine.keeps_thread or bool(
            caller.load.hooks.replaced and (not footprint or footprint.has_hooks)
        )
        return scheduler.submit(partial(self._call, args, kwargs, not needs_lock), accesses, here)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], unlocked: bool = False) -> Any:
        caller, given = self._bind(args, kwargs)
        wanted: dict[locks.ContainerLock, bool] = {}
        is_copied = False  # then Fortran gets a copy of some particles, which must come back
        for slot, value in given.items():
            if isinstance(value, _CONTAINERS):
                lock, datum = value._storage.lock, caller.routine.slots[slot]
                wanted[lock] = wanted.get(lock, False) or datum.written
                is_copied |= isinstance(value, ParticleRange) or datum.base != "particles"
        if is_copied or self._container:
            run = partial(self._run_checked, caller, given, unlocked)
            run = partial(uninterrupted, run) if is_copied else run
        else:
            run = partial(self._run, caller, given, unlocked, bool(wanted))
        if not wanted:
            return run()
        if not unlocked and len(wanted) == 1:
            return lock.run_call(self._library, run, wanted[lock])
        if not unlocked:
            return locks.run_locked(wanted, run, self._library)
        # Tasks that only read a container overlap, so a task takes shares and lets go of the locks.
        shares = locks.run_locked(wanted, partial(self._shares, caller, given))
        try:
            return run()
        finally:
            shares.clear()  # a traceback would keep them alive

    @staticmethod
    def _shares(caller: Caller, given: dict[int, Any]) -> list[locks.SharedUse]:
        slots = caller.routine.slots
        return [p._storage.share(slots[slot].written) for slot, p in given.items() if isinstance(p, Particles)]

    def _run_checked(self, caller: Caller, given: dict[int, Any], unlocked: bool) -> Any:
        if self._container and self._options.phases:  # Fortran can only count the structures
            particles = given[self._container[0]]
            if isinstance(particles, Sized) and len(particles) != self._options.phases.count:
                raise uncovered(self._options.phases.count, len(particles))
        if ParticleRange not in map(type, given.values()):
            return self._run(caller, given, unlocked)
        with ranges_as_containers(given, lambda slot: caller.routine.slots[slot].written) as containers:
            return self._run(caller, containers, unlocked=False)

    def _run(self, caller: Caller, given: dict[int, Any], unlocked: bool, has_lock: bool = False) -> Any:
        session = None if unlocked else self._dispatcher.gpu.session
        if resident_devices and (unlocked or resident_devices[1:] or resident_devices[0].library is not self._library):
            for slot, value in given.items():
                make_current(value, caller.routine.slots[slot].written, but=session)
        if session and has_lock and caller.load.profiler.profile is None:
            return session.call(self._callee, self._options, caller, given, addressof(self._settings))
        with caller.load.profiler.called(self.__name__):
            if session:
                with self._library:
                    return session.call(self._callee, self._options, caller, given, addressof(self._settings))
            return caller.call(given, addressof(self._settings), unlocked)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Caller, dict[int, Any]]:
        if self._callee.is_generic:
            caller, given = resolve(self._callers, self._receiver, args, kwargs)
        else:
            caller, given = self._callers[0], self._callers[0].bind(self._receiver, args, kwargs)
        return specific(caller, given) if caller.open_slots else caller, given

    def replace(self, function: Callable[..., Any] | None) -> None:
        """Make every call of this `HOOK`, from Fortran too, run `function` from now on.

        Args:
            function: A Python or numba function that takes what this driver takes and returns what it returns, or None
                to restore the original. Inside the function, the hook's own name runs the original. Its exceptions
                reach the caller of the outermost driver.

        Raises:
            TypeError: This driver is not a `HOOK`, or `function` is not callable.
            UnsupportedError: The routine has an allocatable, pointer or procedure dummy.
        """
        self._dispatcher.load.hooks.replace(self._callee, self.__name__, function)

    def using(
        self,
        *,
        backend: str | None = None,
        threads: int | None = None,
        scatter: str | None = None,
        share: float | str | None = None,
        phases: PhaseLists | None = None,
    ) -> Driver:
        """Return the same driver with other settings. Those that are left out stay as they are.

        Args:
            backend: How its loops run: `"original"`, `"threads"`, `"lanes"`, `"auto"` or `"cuda"`, as for `load`.
            threads: The most threads of a loop, up to 1,024.
            scatter: How sums reach their targets. `"replicated"` gives each thread a copy, and `"atomic"` adds
                atomically. `"ordered"` adds in the serial order, and so keeps the original's bits. `"group"` gives each
                thread block of a GPU a copy, and `"coloured"` runs `phases`.
            share: The GPU's part of each loop, above 0 and at most 1, while the CPU runs the rest. `"auto"` moves it
                towards the measured balance.
            phases: For `"coloured"`, a list of phases, each a list of ranges of iterations that run together. A range
                is a `range` or a half-open pair, counted from 0. You promise that no two ranges of a phase update the
                same element, which `verify` checks.

        Returns:
            Another driver, which shares this one's Fortran state.

        Raises:
            TypeError: A setting has the wrong type.
            ValueError: A setting is unknown or out of range, settings do not go together, or the phases miss or repeat
                an iteration.
            BackendError: There is no GPU, or it cannot run this kernel or this `scatter`.
        """
        changes: dict[str, Any] = {"backend": backend, "threads": threads, "scatter": scatter}
        changes = {name: value for name, value in changes.items() if value is not None}
        if phases is not None or scatter not in (None, "coloured"):
            make_current(phases)
            changes["phases"] = None if phases is None else Phases(phases)
        kept = self._options.share if backend in (None, "cuda") else None
        options = replace(self._options, **changes, share=kept if share is None else share)
        if options.backend == "cuda":
            self._dispatcher.gpu.open_session().check(self._callee, options)
        return with_entry(Driver(self._dispatcher, self._callee, options, self._callers, self._receiver))

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.__call__) if self._callee.is_generic else signature(self._callee.routines[0])

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        return "\n\n".join(document(self.__name__, routine) for routine in self._callee.routines)

    def __repr__(self) -> str:
        origins = "; ".join(routine.origin for routine in self._callee.routines)
        return f"<driver {self.__name__}{self.__signature__}: {origins}>"

    # The C entry calls these two.

    def _pack(self, values: tuple[Any, ...]) -> Any:
        return self._callers[0].results(*values)

    def _raise(self, result: object) -> NoReturn:
        """Raise the failure, while the object for the `result`, if any, still lives."""
        raise self._library.failure()


def _container(library: Library, callee: Callee) -> tuple[int, int] | None:
    """Return the slot of an op's particles and the lanes of a structure, or None if it takes no container."""
    lanes = {container.name: container.lanes for container in library.description.containers}
    slots = (numbered for routine in callee.routines for numbered in enumerate(routine.slots))
    return next(((slot, lanes[datum.type]) for slot, datum in slots if datum.base == "particles"), None)


def with_entry(driver: Driver) -> Driver:
    """Put the C entry in front of a driver whose arguments it can check. It shows the driver's attributes."""
    arguments = entry_arguments(driver)
    entry: Driver = driver._library.host.Entry(driver, *arguments, driver._receiver) if arguments else driver
    return entry


def entry_arguments(driver: Driver) -> tuple[int, int, bytes, bool, bool] | None:
    """Return what an Entry takes between the driver and the receiver, or None if no call could go through one."""
    if driver._callee.is_generic or driver._options.backend == "cuda" or driver._container:
        return None
    caller = driver._callers[0]
    routine, footprint = caller.routine, caller.routine.footprint
    rules = [_rule(caller, slot, driver._ruled) for slot in range(len(routine.slots))]
    if routine.problem or routine.is_program or not all(rules):
        return None
    packed = b"".join(map(bytes, filter(None, rules)))
    needs_python = not footprint or footprint.prints or footprint.has_hooks
    return caller.shim, addressof(driver._settings), packed, routine.is_function, needs_python


def _rule(caller: Caller, slot: int, kept: list[object]) -> FastCallRule | None:
    """Return what the C entry accepts for a dummy, or None if only Python can convert its argument.

    Add to `kept` what must live as long as the rule.
    """
    datum, description = caller.routine.slots[slot], caller.library.description
    if datum.target:
        return FastCallRule(tag=datum.target)
    if datum.dynamic or datum.handed_over or datum.kept:
        return None
    is_cell = datum.written and not (datum.rank or datum.returned or datum.type)  # an array of rank 0
    if (datum.any_rank or datum.unlimited) and (is_cell or not datum.tag):
        return None
    copied = ("optional", "passed", "written", "returned", "polymorphic", "assumed_size", "tag")
    flags = {name: getattr(datum, name) for name in copied}
    flags.update(name=id(caller.names[slot]), receiver=slot == caller.receiver)
    if aliases := frozenset((caller.library, name) for name in caller.aliases(slot)):
        kept.append(aliases)
        flags["aliases"] = id(aliases)
    if datum.base == "character" and datum.passed and not (datum.rank or datum.written or datum.returned):
        return FastCallRule(code=ord("S"), bytes=-1 if datum.length is None else datum.length, **flags)
    is_only_result = caller.routine.is_function and caller.outputs == [slot]
    if datum.type and not datum.rank and is_only_result and all(d.base != "particles" for d in caller.routine.slots):
        kept.append(make := caller.load.types[datum.type].new)
        return FastCallRule(make=id(make), code=ord("o"), **flags)
    if datum.type and not datum.rank and datum.passed:
        containers = {container.name: container for container in description.containers}
        described = (containers if datum.base == "particles" else description.types)[datum.type]
        return FastCallRule(type=id(described), code=ord("o"), **flags)
    return number_rule(datum, **flags)


def binder_of(shared: Driver) -> Binder:
    """Return a function that gives `shared`, behind its C entry, for one receiver."""
    arguments, plain = entry_arguments(shared), with_entry(shared)

    def bound(receiver: object) -> Driver:
        if receiver is None:
            return plain
        driver = Driver.__new__(Driver)
        vars(driver).update(vars(shared), _receiver=receiver)
        entry: Driver = shared._library.host.Entry(driver, *arguments, receiver) if arguments else driver
        return entry

    return bound


def method(dispatcher: Dispatcher, callee: Callee) -> Binder:
    """Return a function that binds the type-bound procedure `callee` to an object."""
    binder = cache(lambda: binder_of(Driver(dispatcher, callee)))
    return lambda receiver: binder()(receiver)  # noqa: PLW0108  # the driver is made on first use
