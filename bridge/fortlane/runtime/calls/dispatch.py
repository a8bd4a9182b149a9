"""What decides where the calls of one load run: its GPU session, and `k.resident()`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fortlane.abi.description import Callee
from fortlane.runtime.access import make_current
from fortlane.runtime.calls.caller import Caller
from fortlane.runtime.calls.load import Load
from fortlane.runtime.data.records import Records
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.options import Options
from fortlane.runtime.memory import root_of
from fortlane.runtime.public import Public


class Offloader(Protocol):
    """What drivers ask of the session in gpu/session.py, through which all calls go once it is open."""

    def check(self, callee: Callee, options: Options) -> None: ...

    def call(self, callee: Callee, options: Options, caller: Caller, given: dict[int, Any], settings: int) -> Any: ...

    def end_residence(self) -> None: ...


class Offload(Public):
    """The block that `k.resident()` returns, inside which data stays on the GPU between calls. Blocks may nest."""

    _public = ("release",)

    def __init__(self, library: Library, start: Callable[[Offload], Offloader]) -> None:
        """`start` opens the `session` of `library` on demand, and `depth` counts the open blocks."""
        self._library, self._start, self.depth = library, start, 0
        self.session: Offloader | None = None

    def open_session(self) -> Offloader:
        """Return the session. Raise BackendError if there is no GPU, or no code for it."""
        if self.session:  # without waiting for submitted calls
            return self.session
        with self._library:
            self.session = self.session or self._start(self)
            return self.session

    def __enter__(self) -> Offload:
        with self._library:
            self.depth += 1
        return self

    def __exit__(self, *exception: object) -> None:
        with self._library:
            self.depth -= 1
            if self.session and not self.depth:
                self.session.end_residence()

    def release(self, *arrays: object) -> None:
        """Make arrays current and writeable on the host. The next op that needs one sends it again.

        Args:
            *arrays: NumPy arrays, or arrays of objects, that ops have been given.

        Raises:
            TypeError: An argument is not an array.
            BackendError: An array was written on the host, through an earlier view, while the GPU held it.
        """
        for array in (given.raw if isinstance(given, Records) else given for given in arrays):
            if not isinstance(array, np.ndarray):
                raise TypeError(f"release() takes NumPy arrays, not {type(array).__name__}.")
            make_current(array, writes=True)
            if self.session and root_of(array).flags.writeable and not array.flags.writeable and all(array.strides):
                array.flags.writeable = True  # it was made while its base was locked


@dataclass
class Dispatcher:
    """What all drivers of one load share."""

    load: Load
    gpu: Offload


dispatchers: dict[Library, Dispatcher] = {}  # of every load in the process
