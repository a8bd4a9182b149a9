"""The loads of this process on which unpickled things live, and the `Origin` by which a pickle names its own."""

from __future__ import annotations

import gc
import os
import secrets
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fortlane.abi.description import Callee, Datum
from fortlane.abi.serialisation import loads
from fortlane.abi.state_description import POINTED, State
from fortlane.digests import fortlane_digest
from fortlane.errors import BuildError, UnsupportedError
from fortlane.loading import load
from fortlane.pickling.reach import reach_of, symbols_in
from fortlane.pickling.states import CarriedState
from fortlane.runtime.calls.dispatch import dispatchers
from fortlane.runtime.data.records import Objects
from fortlane.runtime.host.signals import uninterrupted
from fortlane.runtime.kernels import Kernels
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Pin

MAX_TOKENS = 8
_SETTINGS = ("binding", "backend", "threads", "argv")
_hosts: dict[Library, Host] = {}
_choosing = threading.RLock()


@dataclass(frozen=True)
class Origin:
    """The load that a pickle was made from: the `arguments` of `load`, and a `build` that tells equal libraries.

    `tokens` name that load, and then those whose pickles it has taken in, so that an object finds its way back.
    """

    arguments: Mapping[str, Any]
    build: tuple[object, ...]
    tokens: tuple[str, ...]
    process: int


class Lease:
    """What an unpickled `k` and all its parts refer to. While it lives, no other `k` gets their load."""


class Host:
    """A load. If it has `kernels`, a pickle has opened it, and its state means nothing unless a `k` leases it."""

    def __init__(self, library: Library, kernels: Kernels | None = None) -> None:
        self.library, self.dispatcher, self.kernels = library, dispatchers[library], kernels
        self.tokens: tuple[str, ...] = (secrets.token_hex(8),)
        self.lease: Callable[[], Lease | None] = lambda: None
        self.refusals: Mapping[str, str] = {}  # why routines cannot run under the lease, by their symbols
        self._targets: list[Pin] = []  # those of the pointers that the last lease has brought
        self._active: CarriedState | None = None
        self._calls = 0
        description = library.description
        lanes = [container.lanes for container in description.containers]
        self.build = (loads(description.state, State).sources, fortlane_digest(), description.fast, lanes)
        if kernels:
            self._guard_methods()

    @property
    def is_spare(self) -> bool:
        return self.kernels is not None and self.lease() is None

    def origin(self) -> Origin:
        return Origin(dict(self.library.loaded_with), self.build, self.tokens, os.getpid())

    def run(self, state: CarriedState | None, work: Callable[[], Any]) -> Any:
        """Return `work()`, with `state` in the place of the load's own. A spare load keeps it for the next call."""
        with self.library:
            before = self._active
            try:
                self._calls += 1
                self._activate(state)
                return work()
            finally:
                self._calls -= 1
                if self._calls or not self.is_spare:
                    self._activate(before)

    def _activate(self, state: CarriedState | None) -> None:
        def exchange() -> None:
            for each in filter(None, (self._active, state)):
                each.exchange()
            self._active = state

        if state is not self._active:
            uninterrupted(exchange)

    def install(self, state: CarriedState, refusals: Mapping[str, str]) -> None:
        """Give the variables these values for good, and forget what the last user has set up."""
        with self.library:
            self._activate(None)
            uninterrupted(state.exchange)
            self.refusals, self._targets, state.targets = refusals, state.targets, self._targets
            hooks = self.dispatcher.load.hooks
            for callee in self.library.description.drivers:
                if callee.hook in hooks.replaced:
                    hooks.replace(callee, callee.name, None)

    def require_usable(self, name: str, symbols: Sequence[str]) -> None:
        """Raise an error if the routines behind `symbols` would not see the state of the load that they came from."""
        if not self.is_spare:
            if refusal := next(filter(None, map(self.refusals.get, symbols)), None):
                raise UnsupportedError(refusal)
        elif any(reach.statics or reach.problem() for reach in (reach_of(self.library, each) for each in symbols)):
            cause = f"`{name}` may use Fortran state, which a pickled object does not bring to this process."
            raise UnsupportedError(cause, remedy="Pickle `k` with the object, or pickle the bound method itself.")

    def _guard_methods(self) -> None:
        types = self.dispatcher.load.types
        make_method, operate, pointer = types.make_method, types.operate, types.pointers.pointer

        def guarded_method(callee: Callee) -> Callable[[Any], object]:
            bind = make_method(callee)

            def guarded(receiver: Any) -> object:
                self.require_usable(callee.name, symbols_in(callee))
                return bind(receiver)

            return guarded

        def guarded_pointer(datum: Datum, address: int, owner: object = None) -> Any:
            self.require_usable(datum.name, [POINTED])
            return pointer(datum, address, owner)

        def guarded_operator(symbol: str, operands: Sequence[Any]) -> object:
            tried = ("==", "/=") if symbol in ("==", "/=") else (symbol,)
            for operand in (operand for operand in operands if isinstance(operand, Objects)):
                for callee in (callee for callee in operand._type.owner.operators if callee.name in tried):
                    self.require_usable(callee.name, symbols_in(callee))
            return operate(symbol, operands)

        types.make_method, types.operate = guarded_method, guarded_operator
        types.pointers.pointer = guarded_pointer  # type: ignore[method-assign]

    def take_in(self, origin: Origin) -> Host:
        if self.tokens[0] not in origin.tokens:
            self.tokens = tuple(dict.fromkeys((self.tokens[0], *origin.tokens, *self.tokens)))[:MAX_TOKENS]
        return self


def host_of(library: Library) -> Host:
    with _choosing:
        if library not in _hosts:
            _hosts[library] = Host(library)
        return _hosts[library]


def home_for(origin: Origin, needs_argv: bool = False, may_differ: bool = False) -> Host:
    """Return the load for what comes from `origin`: that very one, else the latest like it, else a new one.

    If it `may_differ`, a load of the same manifest serves even if the sources have changed.
    """

    def rank(host: Host) -> tuple[bool, ...]:
        is_relative = origin.tokens[0] in host.tokens
        is_leased = host.kernels is not None and not host.is_spare
        is_source = host.tokens[0] in origin.tokens
        is_sender = host.tokens[0] == origin.tokens[0] and origin.process == os.getpid()
        return (
            host.build == origin.build,
            is_sender,
            is_leased and is_relative,
            is_source,
            not host.is_spare,
            is_relative,
        )

    with _choosing:
        hosts = [host_of(library) for library in list(dispatchers) if library.loaded_with]
        hosts = [
            host for host in hosts if not needs_argv or host.library.loaded_with["argv"] == origin.arguments["argv"]
        ]
        is_same = origin.arguments["manifest"].__eq__
        fitting = [
            host
            for host in hosts
            if host.build == origin.build or (may_differ and is_same(host.library.loaded_with["manifest"]))
        ]
        chosen = max(reversed(fitting), key=rank) if fitting else _open(origin, {"backend": "auto"}, may_differ)
        return chosen.take_in(origin)


def lease_for(origin: Origin) -> tuple[Host, Lease]:
    """Return a load like `origin` that nothing else uses, and the lease on it."""

    def spare() -> Host | None:
        return next((host for host in alike if host.is_spare), None)

    with _choosing:
        alike = [
            host
            for host in _hosts.values()
            if host.kernels
            and host.build == origin.build
            and all(host.library.loaded_with[name] == origin.arguments[name] for name in _SETTINGS)
        ]
        if alike and not spare():
            gc.collect()  # a load is never closed, so that is cheaper than another one
        host, lease = spare() or _open(origin, {}, may_differ=False), Lease()
        host.lease, host.tokens = weakref.ref(lease), (secrets.token_hex(8), *origin.tokens)[:MAX_TOKENS]
        return host, lease


def _open(origin: Origin, changes: Mapping[str, Any], may_differ: bool) -> Host:
    kernels = load(**{**origin.arguments, **changes})
    host = _hosts[kernels._library] = Host(kernels._library, kernels)
    if not may_differ:
        require_same_build(host, origin)
    return host


def require_same_build(host: Host, origin: Origin) -> None:
    if host.build != origin.build:
        cause = f"{origin.arguments['manifest']}, its sources or fortlane have changed since this pickle's load."
        raise BuildError(cause, remedy="Load it again where the pickle is made.")
