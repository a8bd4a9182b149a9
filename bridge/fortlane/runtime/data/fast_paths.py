"""What the C entry and the C variables are told, so that they can take the usual cases without Python."""

from __future__ import annotations

from array import array
from itertools import chain
from typing import Any

from fortlane.abi.description import Datum
from fortlane.abi.layouts import FastCallRule, FastVariable
from fortlane.runtime.data.codecs import codec
from fortlane.runtime.frames import Slot
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Array, SpareViews

MAX_SPARE_VIEWS = 64  # of one variable, which has one for each object or allocation


def number_rule(datum: Datum, **flags: Any) -> FastCallRule | None:
    """Return what C takes for a number or an array of numbers, or None if `datum` needs Python's conversions."""
    is_as_bool = datum.base == "logical" and (not datum.rank or (datum.kind == 1 and datum.passed))
    is_numeric = datum.base in ("integer", "real", "complex") or is_as_bool
    if not is_numeric or datum.kind > 8:
        return None
    coder = codec(datum.base, datum.kind)
    size = coder.storage(0).itemsize
    return FastCallRule(type=id(coder.dtype), code=ord(coder.dtype.kind), bytes=size, rank=datum.rank, **flags)


class FastVariables:
    """The attributes in C of `kind`, which is a class for the namespaces of one owner alone."""

    def __init__(self, library: Library, base: type[Any]) -> None:
        self._host, self._views = library.host, dict[str, SpareViews]()
        shown = {name: getattr(base, name) for name in ("__doc__", "__module__")}
        setters = {"__setattr__": library.host.set_variable, "_assign": base.__setattr__}
        self.kind = type(base.__name__, (base,), {"__slots__": (), **shown, **setters})

    def add(self, name: str, place: FastVariable, rule: FastCallRule) -> SpareViews:
        """Give the class the attribute `name` unless it has that, and return the attribute's table of views."""
        if name not in vars(self.kind):
            views = self._views.setdefault(name, SpareViews())
            setattr(self.kind, name, self._host.Variable(name, views, bytes(place), bytes(rule)))
        return self._views[name]


def add_view(views: SpareViews, slot: Slot | None, spare: Array, number: int = 0) -> None:
    """Note a view that holds no memory, for a variable or argument `number` at `slot`; with None, for good."""
    if len(views) >= MAX_SPARE_VIEWS:
        views.clear()
    axes = zip(slot.shape, slot.lower, slot.strides, strict=True) if slot else ()
    views.add(slot and array("q", [number, slot.address, *chain(*axes)]).tobytes(), spare)
