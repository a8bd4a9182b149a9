"""One loaded copy of the Fortran, and the calls into it.

`with library:` holds its re-entrant lock, once the submitted calls have ended or this thread has its turn among them.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from fortlane.abi.description import Description
from fortlane.abi.layouts import Request, Status
from fortlane.abi.names import tag_of
from fortlane.errors import FortranError
from fortlane.runtime.frames import Frame
from fortlane.runtime.host import output
from fortlane.runtime.host.extension import Extension
from fortlane.runtime.library.failures import Misfit, fortran_error
from fortlane.runtime.library.options import Options
from fortlane.runtime.library.phases import Clash, uncovered
from fortlane.runtime.library.tuned import Tuned
from fortlane.runtime.tasks import scheduler
from fortlane.runtime.tasks.claims import EVERYTHING

if TYPE_CHECKING:
    from fortlane.runtime.calls.caller import Caller
    from fortlane.runtime.calls.hooks import Replacement
    from fortlane.runtime.data.records import RecordType
    from fortlane.runtime.gpu.session import Session
    from fortlane.runtime.memory import Block
    from fortlane.runtime.particles.container import ParticleType
    from fortlane.runtime.profile.recording import Profile


class Library(Extension):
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
        self.description, self.options = description, options
        self.handlers |= {
            Request.FLUSH: lambda *_: output.make_way(self.flags),
            Request.RELAY: output.relay,
            Request.RAISE: lambda number, slots: self.compiled_callers[number].fail(slots),
            Request.WAIT: lambda *_: scheduler.wait(EVERYTHING),
            Request.HOOK: lambda number, views: self.hooks[number](views),
            Request.CALLBACK: self._serve,
        }
        self.types: dict[str, RecordType] = {}
        self.containers: dict[str, ParticleType] = {}
        self.type_keys = {tag_of(key): key for key in description.types}
        self.callbacks: dict[int, Callable[[int], None]] = {}
        self.kept: dict[tuple[int, int], object] = {}  # arguments that a Fortran pointer may still refer to
        self.own_targets: dict[int, Block] = {}  # what Python has allocated for Fortran's pointers
        self.in_rows: list[Callable[[], AbstractContextManager[None]]] = []  # shows such a container to a callback
        self.hooks: dict[int, Replacement] = {}
        self.frame: Frame | None = None  # of the innermost call that went through Python
        self.compiled_callers: list[Caller] = []  # that numba has compiled calls of
        self.profile: Profile | None = None
        self.tuned = Tuned()
        self.recorder: Callable[..., None] | None = None  # of `fortlane tune`; it sees each call before it runs
        self.find_image = find_image  # gives the folder of its device code, for a GPU of this compute capability
        self.session: Session | None = None  # once a GPU has been asked for
        self.resident = 0  # the open blocks of `k.resident()`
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

    def open_session(self) -> Session:
        """Raises BackendError if there is no GPU, or no code for it."""
        from fortlane.runtime.gpu.session import Session

        if self.session:  # without waiting for submitted calls
            return self.session
        with self:
            self.session = self.session or Session(self)
            return self.session

    def reclaim(self) -> None:
        """Python is about to touch any of Fortran's memory, so a device must give it back."""
        if self.session and self.session.is_watching:
            self.session.reclaim()

    def call(self, shim: int, slots: int = 0, options: int = 0, may_stop: bool = False, apart: bool = False) -> None:
        """Returns the frame as the shim left it. With `may_stop`, a plain `stop` is a normal end.

        A call that is `apart` takes no lock.
        """
        status = (self.glue.fortlane_call_unlocked if apart else self.glue.fortlane_call)(shim, slots, options)
        if status != Status.OK and not (may_stop and status == Status.STOP):
            raise self.failure()

    def failure(self) -> BaseException:
        """What ended this thread's last call."""
        status, text, detail, argument, needed = self.host.failure()
        if isinstance(detail, BaseException):
            return detail
        if status in (Status.SHAPE, Status.LENGTH):
            return Misfit(Status(status), argument, needed)
        if status in (Status.UNCOVERED, Status.CLASH):
            return (uncovered if status == Status.UNCOVERED else Clash)(*needed)
        return fortran_error(text, self.path, detail)

    def _serve(self, number: int, slots: int) -> None:
        if number in self.callbacks:
            self.callbacks[number](slots)
        else:
            cause = "Fortran called a Python callback after the call that received it had returned."
            raise FortranError(cause, remedy="Pass the callback to the routine that uses it.")
