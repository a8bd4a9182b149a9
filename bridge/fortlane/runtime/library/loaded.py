"""One loaded copy of the Fortran, with its lock and the calls into it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from fortlane.abi.description import Description
from fortlane.abi.layouts import Request, Status
from fortlane.runtime.host import output
from fortlane.runtime.host.extension import Extension
from fortlane.runtime.library.failures import ArgumentMismatch, fortran_error
from fortlane.runtime.library.options import Options
from fortlane.runtime.library.phases import Clash, uncovered
from fortlane.runtime.tasks import scheduler
from fortlane.runtime.tasks.access_sets import EVERYTHING


class Library(Extension):
    """An Extension with its `description`, the default `options` of its calls, and a lock.

    `with library:` holds that re-entrant lock, once the submitted calls have ended or this thread has its turn among
    them. `find_image` gives the folder of the library's code for a GPU of some compute capability.
    """

    loaded_with: Mapping[str, Any] = MappingProxyType({})  # the arguments of `load` that give another copy of it

    def __init__(
        self,
        path: Path,
        binding: str,
        description: Description,
        options: Options,
        find_image: Callable[[int], Path],
        argv: bytes,
    ) -> None:
        super().__init__(path, binding, argv)
        self.description, self.options, self.find_image = description, options, find_image
        self.host.Entry.__copy__ = lambda entry: entry  # copy.copy asks the class, which would lead to a pickle
        self.handlers |= {
            Request.FLUSH: lambda *_: output.make_way(self.flags),
            Request.RELAY: output.relay,
            Request.WAIT: lambda *_: scheduler.in_turn(EVERYTHING, lambda: None),
        }
        self._unlock = ctypes.PYFUNCTYPE(None, *[ctypes.py_object] * 3)(self.symbol("fortlane_unlock"))

    def __enter__(self) -> None:
        held = self.glue.fortlane_holds_lock()
        try:
            if self.glue.fortlane_lock() == 1 and scheduler.pending:
                self.glue.fortlane_unlock()
                scheduler.in_turn(EVERYTHING, self.glue.fortlane_lock, raises=False)
        except BaseException:  # from a signal handler
            if self.glue.fortlane_holds_lock() > held:
                self.glue.fortlane_unlock()
            raise

    if TYPE_CHECKING:

        def __exit__(self, *exception: object) -> None: ...

    else:  # a signal handler could raise at the start of a Python method, and leave the lock held
        __exit__ = property(attrgetter("_unlock"))

    def call(self, shim: int, slots: int = 0, options: int = 0, may_stop: bool = False, unlocked: bool = False) -> None:
        """Call `shim` with the frame at `slots` and the Settings at `options`, and raise its failure, if any.

        With `may_stop`, a plain `stop` is a normal end. An `unlocked` call does not take the library's lock.
        """
        status = (self.glue.fortlane_call_unlocked if unlocked else self.glue.fortlane_call)(shim, slots, options)
        if status != Status.OK and not (may_stop and status == Status.STOP):
            raise self.failure()

    def failure(self) -> BaseException:
        """Return the exception for what ended this thread's last call."""
        status, text, detail, argument, needed = self.host.failure()
        if isinstance(detail, BaseException):
            return detail
        if status in (Status.SHAPE, Status.LENGTH):
            return ArgumentMismatch(Status(status), argument, needed)
        if status in (Status.UNCOVERED, Status.CLASH):
            return (uncovered if status == Status.UNCOVERED else Clash)(*needed)
        return fortran_error(text, self.path, detail)
