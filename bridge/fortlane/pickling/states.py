"""Fortran state that a pickle has brought. It is kept aside, and changes places with a load's own for a call."""

from __future__ import annotations

import numpy as np

from fortlane.abi.state_description import Storage
from fortlane.pickling.images import Image, Target, bytes_at, put, references_in, size_of
from fortlane.pickling.symbols import SAVED_VIEWS, Key, symbols_of
from fortlane.runtime.access import arrays_in, make_current
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Array, Pin, root_of


class CarriedState:
    """Values for some of the static variables of `library`, with the allocations that they own."""

    def __init__(self, library: Library, image: Image) -> None:
        self._library, self._symbols = library, symbols_of(library)
        self._aside: dict[Key, Array] = {}
        self.targets: list[Pin] = []  # the blocks that were allocated here for pointers
        aside = {key: np.zeros(size_of(content), np.uint8) for key, content in image.roots.items()}
        self.targets = put(library, self._symbols, image, {key: library.address(own) for key, own in aside.items()})
        self._aside = aside
        places = self._symbols.places
        self._pairs = [(bytes_at(*places[key]), own) for key, own in aside.items()]
        if any(file for file, _ in aside) and (views := places.get(("", SAVED_VIEWS))):
            self._pairs.append((bytes_at(*views), np.zeros(views[1], np.uint8)))

    def exchange(self) -> None:
        """Swap the values that are kept here with those of the variables. The caller holds the library's lock."""
        make_current(self._library)
        for live, own in self._pairs:
            before = live.copy()
            live[...] = own
            own[...] = before

    def covers(self, value: object) -> bool:
        """Return whether an argument or a result lies in a variable that `exchange` changes."""
        arrays = [array for array in arrays_in(value) if root_of(array).base is not None]
        return any(np.may_share_memory(array, live) for array in arrays for live, _ in self._pairs)

    def __del__(self) -> None:
        """Free the allocations of the values that are kept here. What Fortran has allocated for a pointer stays."""
        symbols, owned = self._symbols, set[int]()
        targets = {pin.address for pin in self.targets if not pin.is_freed}
        pending: list[tuple[Storage | None, int]] = [
            (symbols.statics[key].storage, self._library.address(own)) for key, own in self._aside.items()
        ]
        for storage, address in pending:
            for reference, place in references_in(symbols, storage, address) if storage else ():
                if reference.kind in ("procedure", "c_ptr"):
                    continue
                target = Target(symbols, reference, place)
                is_own = target.address in targets if reference.kind == "pointer" else target.address
                if is_own and target.address not in owned:
                    owned.add(target.address)
                    pending += [(target.storage, element) for element in target.elements()]
        for address in owned | targets:
            self._library.glue.fortlane_release(address)
