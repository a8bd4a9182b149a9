"""A Python or numba function in the place of a HOOK's own code."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any

from fortlane.abi.description import Callee, Routine
from fortlane.abi.layouts import Request, View
from fortlane.runtime.calls.callbacks import Callback, Callbacks
from fortlane.runtime.data.codecs import summary
from fortlane.runtime.data.private_data import read_views
from fortlane.runtime.frames import Frame
from fortlane.runtime.profile.recording import Profiler


class Hooks:
    """The replacements of one load's hooks. They run as `callbacks` do, and `profiler` records their time."""

    def __init__(self, callbacks: Callbacks, profiler: Profiler) -> None:
        self._library, self._callbacks, self._profiler = profiler.library, callbacks, profiler
        self.replaced: dict[int, tuple[str, Routine, Callable[..., Any]]] = {}  # by the hook's number
        self._running: set[tuple[int, int]] = set()  # each replacement that a thread is inside, and that thread
        self._library.handlers[Request.HOOK] = self._serve

    def _serve(self, number: int, views: int) -> None:
        """Run a replacement, and tell Fortran so in view 0. One that calls its own hook gets the original."""
        name, interface, function = replacement = self.replaced[number]
        if (key := (id(replacement), threading.get_ident())) in self._running:
            return
        frame = self._callbacks.frame or Frame.of([])
        what = f"the replacement of {name}()"
        callback = Callback(self._callbacks, interface, function, what, frame, -1, must_answer=True)
        self._running.add(key)
        try:
            with self._profiler.called(f"{name} (replacement)", "Python"):
                callback.serve(read_views(views, interface.slots))
        finally:
            self._running.discard(key)
        View.from_address(views).exists = True

    def replace(self, callee: Callee, name: str, function: Callable[..., Any] | None) -> None:
        """Put `function` in the place of the hook `callee`, which Python calls `name`. None restores the original."""
        if (interface := callee.replacement) is None:
            raise TypeError(f"`{name}` is not a HOOK, so it cannot be replaced. Make it one in the manifest.")
        if interface.problem:
            raise interface.problem.error(f"{name}.replace()")
        if function is not None and not callable(function):
            raise TypeError(f"{name}.replace() takes a callable or None, not {summary(function)}.")
        with self._library:
            flags, was_replaced = self._library.flags, self.replaced.pop(callee.hook, None) is not None
            flags.calls_back = True
            if function is not None:
                self.replaced[callee.hook] = name, interface, function
            if any(datum.assumed_size for datum in interface.slots):  # only a call through Python records sizes
                flags.watchers += (function is not None) - was_replaced
            self._switch(callee.hook, function is not None)

    def switch_all_off(self) -> None:
        for number in self.replaced:
            self._switch(number, False)

    def _switch(self, number: int, is_replaced: bool) -> None:
        ctypes.c_bool.from_address(self._library.symbol("fortlane_replaced") + number - 1).value = is_replaced
