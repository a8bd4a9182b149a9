"""A Python or numba function in the place of a HOOK's own code."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import Any

from fortlane.abi.description import Callee, Routine
from fortlane.abi.layouts import View
from fortlane.runtime.calls.callbacks import Callback
from fortlane.runtime.data.codecs import summary
from fortlane.runtime.data.private_data import sighted
from fortlane.runtime.frames import Frame
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.profile.recording import called


class Replacement:
    def __init__(self, library: Library, interface: Routine, name: str, function: Callable[..., Any]) -> None:
        self.library, self.interface, self.name, self.function = library, interface, name, function
        self.needs_sizes = any(datum.assumed_size for datum in interface.slots)
        self._inside: set[int] = set()

    def __call__(self, views: int) -> None:
        """View 0 tells Fortran whether the call is done. A replacement that calls its own hook gets the original."""
        library, thread = self.library, threading.get_ident()
        if thread in self._inside:
            return
        what = f"the replacement of {self.name}()"
        callback = Callback(
            library, self.interface, self.function, what, library.frame or Frame.of([]), -1, must_answer=True
        )
        self._inside.add(thread)
        try:
            with called(library, f"{self.name} (replacement)", "Python"):
                callback.serve(sighted(views, self.interface.slots))
        finally:
            self._inside.discard(thread)
        View.from_address(views).exists = True


def replace_hook(library: Library, callee: Callee, name: str, function: Callable[..., Any] | None) -> None:
    if callee.replacement is None:
        raise TypeError(f"`{name}` is not a HOOK, so it cannot be replaced. Make it one in the manifest.")
    if callee.replacement.problem:
        raise callee.replacement.problem.error(f"{name}.replace()")
    if function is not None and not callable(function):
        raise TypeError(f"{name}.replace() takes a callable or None, not {summary(function)}.")
    with library:
        library.flags.calls_back = True
        old = library.hooks.pop(callee.hook, None)
        new = None if function is None else Replacement(library, callee.replacement, name, function)
        library.hooks.update({callee.hook: new} if new else {})
        # Only a call that goes through Python leaves the sizes of its arrays behind.
        library.flags.watchers += bool(new and new.needs_sizes) - bool(old and old.needs_sizes)
        _flag(library, callee.hook).value = new is not None


def restore_all(library: Library) -> None:
    for number in library.hooks:
        _flag(library, number).value = False


def _flag(library: Library, number: int) -> ctypes.c_bool:
    return ctypes.c_bool.from_address(library.symbol("fortlane_replaced") + number - 1)
