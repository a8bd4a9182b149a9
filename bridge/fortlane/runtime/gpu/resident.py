"""`k.resident()`: host arrays and module data stay on the device from call to call."""

from __future__ import annotations

import numpy as np

from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.registry import bring_home
from fortlane.runtime.memory import extent_of, root_of
from fortlane.runtime.tasks import scheduler
from fortlane.runtime.tasks.claims import Claim, Data


class Resident:
    """Blocks may nest. Without a device, it does nothing."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def __enter__(self) -> Resident:
        with self._library:
            self._library.resident += 1
        return self

    def __exit__(self, *exception: object) -> None:
        with self._library:
            self._library.resident -= 1
            if self._library.session and not self._library.resident:
                self._library.session.end_residence()

    def release(self, *arrays: object) -> None:
        """Make these current and writeable on the host. The next op that needs one sends it again."""
        for array in (getattr(each, "raw", each) for each in arrays):
            if not isinstance(array, np.ndarray):
                raise TypeError(f"release() takes NumPy arrays, not {type(array).__name__}.")
            scheduler.wait(Claim(writes=Data(spans=[extent_of(root_of(array))], is_view=True)))
            bring_home(array, writes=True)
            root = root_of(array)
            if self._library.session and root.flags.writeable and not array.flags.writeable and all(array.strides):
                array.flags.writeable = True  # it was made while its base was locked
