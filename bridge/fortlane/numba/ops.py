"""`@fortlane.particle_op`: a numba kernel for one particle, run over a container on threads."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import replace
from numbers import Number
from types import FunctionType
from typing import Any

import numba
import numpy as np

from fortlane.abi.layouts import TrialSwitches
from fortlane.errors import BackendError
from fortlane.numba.particles import container_type, particle_at
from fortlane.numba.scatters import accumulated, order_matters
from fortlane.runtime.access import make_current
from fortlane.runtime.calls.dispatch import dispatchers
from fortlane.runtime.data.codecs import summary
from fortlane.runtime.host.signals import interruptible, uninterrupted
from fortlane.runtime.library.options import MAX_THREADS, Options
from fortlane.runtime.memory import read_only
from fortlane.runtime.particles import locks
from fortlane.runtime.particles.container import ParticleRange, Particles, whole_of
from fortlane.runtime.particles.ranges import ranges_as_containers
from fortlane.runtime.particles.storage import Storage
from fortlane.runtime.public import Public
from fortlane.runtime.tasks import scheduler
from fortlane.runtime.tasks.workers import Workers
from fortlane.verification.subjects import SLACK, Subject

PARTICLES_PER_THREAD = 16_384  # the least that pays for waking one, if the kernel is light
BOUND_PARTS = 64  # whose sums stand for the terms in the bound that `verify` uses

_pool = Workers(MAX_THREADS)  # numba's own OpenMP threads would end a forked child


class ParticleOp(Public):
    """A numba `kernel` for one particle. Call it with a container, and then the kernel's other arguments."""

    _public = ("using",)
    __name__: str

    def __init__(self, kernel: Callable[..., Any]) -> None:
        kernel = getattr(kernel, "py_func", kernel)
        self._signature = inspect.signature(kernel)
        kinds = [parameter.kind for parameter in self._signature.parameters.values()]
        if not inspect.isfunction(kernel) or not kinds or max(kinds) > inspect.Parameter.POSITIONAL_OR_KEYWORD:
            raise TypeError("particle_op takes a function of one particle and any further plain parameters.")
        functools.update_wrapper(self, kernel)
        self._changes: dict[str, Any] = {}
        self._scatters = accumulated(kernel)
        self._serial_reasons: dict[tuple[Any, ...], str] = {}
        self._kernel = one = numba.njit(kernel, forceinline=True, error_model="numpy")

        def loop(p, first, last, *others):  # type: ignore[no-untyped-def]
            for structure in range(first, last):
                for lane in range(min(p._lanes, len(p) - structure * p._lanes)):
                    one(particle_at(p, structure, lane), *others)

        self._loop = numba.njit(loop, nogil=True, error_model="numpy")

    def using(
        self, *, backend: str | None = None, threads: int | None = None, scatter: str | None = None
    ) -> ParticleOp:
        """Return the same op with other settings. The defaults are those of the load that the container came from.

        Args:
            backend: `"original"` runs the kernel on one thread, and the other CPU back ends may use threads.
            threads: The number of threads. Unless it is given here, the op uses fewer for few particles.
            scatter: `"replicated"` gives each thread a copy of an array that the kernel adds to, and `"ordered"` runs
                such a kernel serially.

        Returns:
            Another op, which shares this one's compiled code.

        Raises:
            BackendError: `"cuda"`, `"atomic"` or `"coloured"` is asked for.
            TypeError: `threads` is not an integer.
            ValueError: A setting is unknown or out of range.
        """
        if backend == "cuda" or scatter in ("atomic", "coloured"):
            raise BackendError(
                "a numba kernel runs on the CPU, with a copy for each thread.", remedy="Leave that setting out."
            )
        changes: dict[str, Any] = {"backend": backend, "threads": threads, "scatter": scatter}
        other = self.__copy__()
        other._changes = self._changes | {name: value for name, value in changes.items() if value is not None}
        Options(**other._changes)
        return other

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Particles | ParticleRange, dict[str, Any]]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        (_, p), *others = bound.arguments.items()
        if not isinstance(p, Particles | ParticleRange):
            raise TypeError(f"{self.__name__}() takes a container first, not {summary(p)}. Make one with from_numpy().")
        return p, dict(others)

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        """Run the kernel for each particle, with the serial result up to the order of sums.

        It runs on threads if it only reads its other arguments, or only adds to arrays among them. Otherwise it runs
        serially, and `k.profile()` says why.

        Args:
            *args: A container or a range, and then the kernel's other arguments.
            **kwargs: The kernel's arguments by name.

        Raises:
            TypeError: The first argument is not a container or a range, or the others do not match the kernel's
                parameters.
        """
        first, given = self._bind(args, kwargs)
        whole = whole_of(first)
        make_current(given)
        if scheduler.pending:  # what the kernel writes must also wait for the tasks that read it
            _, targets, serial_reason = self._plan(whole, {name: whole_of(value) for name, value in given.items()})
            for name, value in {"": whole, **given}.items():
                make_current(
                    value, bool(serial_reason) or name in targets or isinstance(value, Particles | ParticleRange)
                )
        others = [whole_of(value) for value in given.values() if isinstance(value, Particles | ParticleRange)]
        run = functools.partial(self._call, first, given)
        wanted = {p._storage.lock: True for p in (whole, *others)}
        if isinstance(first, Particles) and not others:
            locks.run_locked(wanted, lambda: interruptible(lambda: self._call_on(first, given)))
        else:
            locks.run_locked(wanted, lambda: uninterrupted(run))

    def _call(self, first: Particles | ParticleRange, given: dict[str, Any]) -> None:
        with _container(first, given) as p:
            interruptible(lambda: self._call_on(p, given))

    def _call_on(self, p: Particles, given: dict[str, Any]) -> None:
        layout = p._storage.layout
        passed, targets, serial_reason = self._plan(p, given)
        options = replace(layout.library.options, **self._changes) if self._changes else layout.library.options
        threads = 1 if serial_reason else self._team(p, options, targets)
        how = f"numba on {threads} thread{'s' * (threads > 1)}{serial_reason and f' ({serial_reason})'}"
        with layout.profiler.called(self.__name__, how):
            self._run(p, passed, targets, threads)

    def _plan(self, p: Particles, given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], str]:
        """Return the arguments as the kernel gets them, those that threads need copies of, and what forbids threads."""
        targets = {name: a for name, a in given.items() if name in self._scatters and isinstance(a, np.ndarray)}
        shared = {name: value if name in targets else _read_only(value) for name, value in given.items()}
        serial_reason = self._serial_reason(p, given, shared, targets)
        return (given, {}, serial_reason) if serial_reason else (shared, targets, "")

    def _team(self, p: Particles, options: Options, targets: dict[str, Any]) -> int:
        if options.backend == "original" or (targets and options.scatter == "ordered"):
            return 1
        least = 1 if "threads" in self._changes else PARTICLES_PER_THREAD + sum(a.size for a in targets.values()) // 4
        return max(min(options.team, len(p) // least, len(p._storage.buffer)), 1)

    def _serial_reason(
        self, p: Particles, given: dict[str, Any], shared: dict[str, Any], targets: dict[str, Any]
    ) -> str:
        """Return why the particles must be visited one by one, in order, or an empty string."""
        arrays = {name: value for name, value in given.items() if isinstance(value, np.ndarray)}
        for name, value in given.items():
            if name not in arrays and not _is_immutable(value):
                return f"`{name}` may be changed"
        for name, array in arrays.items():
            written = [p._storage.buffer, *(target for other, target in targets.items() if other != name)]
            if any(np.may_share_memory(array, memory) for memory in written):
                return f"`{name}` overlaps what is written"
        typed = (container_type(p._storage.layout).particle, *map(numba.typeof, shared.values()))
        if typed not in self._serial_reasons:
            try:
                self._kernel.compile(typed)
                self._serial_reasons[typed] = order_matters(self._kernel, typed)
            except numba.NumbaError:
                self._kernel.compile((typed[0], *map(numba.typeof, given.values())))  # raises if that was not why
                self._serial_reasons[typed] = "it writes an array, and not only by `+=`"
        return self._serial_reasons[typed]

    def _run(self, p: Particles, given: dict[str, Any], targets: dict[str, Any], parts: int, slack: float = 0) -> None:
        """Run the kernel in `parts`. The first adds to the targets, and the copies of the others follow in order."""
        p._storage.host_memory()

        def part(number: int) -> dict[str, Any]:
            own = {name: np.zeros_like(target) for name, target in targets.items() if number or slack}
            first, last = (len(p._storage.buffer) * n // parts for n in (number, number + 1))
            # The caller holds the container's lock, so another thread gets an alias with a lock of its own.
            mine = Particles(Storage(p._storage.layout, len(p), p._storage.store)) if number else p
            # It must not wait for the task whose callback called this op.
            scheduler.run_admitted(lambda: self._loop(mine, first, last, *(given | own).values()))
            return own

        later = [] if slack else [_pool.submit(functools.partial(part, number)) for number in range(1, parts)]
        try:
            first = part(0)
        finally:
            if later:
                wait(later)
        for copies in (first, *(future.result() for future in later), *map(part, range(len(later) + 1, parts))):
            for name, own in copies.items():
                targets[name] += own
                if slack and own.dtype.kind in "fc":
                    targets[name] += slack * np.finfo(own.dtype).eps * len(p) / parts * (abs(own) + abs(targets[name]))

    def _subject(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Subject:
        """Describe a call for `verify`. Its original is the same kernel on one thread."""
        first, given = self._bind(args, kwargs)
        p: Particles = whole_of(first)
        serial = self.using(backend="original")
        passed, targets, _ = self._plan(p, given)
        self._loop(p, 0, 0, *passed.values())  # compiles once, outside the timing

        def widened(*_: Any, **__: Any) -> None:
            with _container(first, given) as some:
                self._run(some, passed, targets, BOUND_PARTS, SLACK)

        arguments = {next(iter(self._signature.parameters)): p, **given}
        plain = serial, TrialSwitches()
        return Subject(
            self.__name__,
            dispatchers[p._storage.layout.library],
            arguments,
            [],
            serial,
            plain,
            plain,
            (widened, TrialSwitches()),
        )

    def __copy__(self, memo: object = None) -> ParticleOp:
        other = ParticleOp.__new__(ParticleOp)
        vars(other).update(vars(self))
        return other

    __deepcopy__ = __copy__

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle its function. If the op has taken that function's name, a copy goes by a path through the op."""
        kernel = self._kernel.py_func
        named = getattr(sys.modules.get(kernel.__module__), kernel.__qualname__, None)
        if isinstance(named, ParticleOp) and named._kernel is self._kernel:
            kernel = named._function
        return _restored, (kernel, self._changes)

    @functools.cached_property
    def _function(self) -> Callable[..., Any]:
        own = self._kernel.py_func
        twin = FunctionType(own.__code__, own.__globals__, own.__name__, own.__defaults__, own.__closure__)
        twin.__qualname__ = f"{own.__qualname__}._function"
        return twin

    def __repr__(self) -> str:
        return f"<numba particle op {self.__name__}{self._signature}>"


_op_of = functools.lru_cache(ParticleOp)  # so that a worker compiles a kernel once


def _restored(kernel: Callable[..., Any], changes: dict[str, Any]) -> ParticleOp:
    return _op_of(kernel).using(**changes)


@contextmanager
def _container(first: Particles | ParticleRange, others: dict[str, Any]) -> Iterator[Particles]:
    with ranges_as_containers({"": first, **others}, lambda name: not name) as given:
        yield given[""]


def _read_only(value: Any) -> Any:
    """Return an array as a read-only view, to which numba compiles no write, in the kernel or in its callees."""
    return read_only(value.view()) if isinstance(value, np.ndarray) else value


def _is_immutable(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_immutable, value))
    return value is None or isinstance(value, Number | np.bool_ | str | numba.core.dispatcher.Dispatcher)
