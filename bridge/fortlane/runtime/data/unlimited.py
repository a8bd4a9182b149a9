"""The Fortran type that a Python value has as a `class(*)`, and the type that such a variable has in Fortran."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fortlane.abi.description import Datum
from fortlane.abi.kinds import STORAGE
from fortlane.abi.names import intrinsic_tag
from fortlane.runtime.data.codecs import summary
from fortlane.runtime.data.quadruple import QuadComplex, is_quad
from fortlane.runtime.data.values import Accessor, Catalogue
from fortlane.runtime.frames import Slot
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.memory import Pin

_BY_TAG = {intrinsic_tag(*key): key for key in STORAGE}
_BY_DTYPE = {dtype: key for key, dtype in STORAGE.items() if key[0] != "logical" and dtype.kind in "ifc"}


class Form(NamedTuple):
    """The type, kind and rank of a value. The fields are those of a Datum."""

    base: str
    kind: int
    type: str
    rank: int


def form_of(library: Library, value: Any, what: str) -> Form:
    """Return the form that a generic name would see in `value`, or raise TypeError. `what` names it in messages."""
    description, is_list = library.description, isinstance(value, list | tuple)
    if kind := getattr(value[0] if is_list and value else value, "_type", None):
        if not kind.owner.extensible:
            raise TypeError(f"{what} cannot be {summary(value)}: `select type` cannot see a sequence or bind(C) type.")
        return Form("derived", 0, kind.key, int(is_list) or (0 if hasattr(value, "_address") else value.ndim))
    if isinstance(value, QuadComplex):
        return Form("complex", 16, "", 0)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{what} must be rectangular.") from None
    dtype, default = array.dtype, description.default_integer
    found = {"b": ("logical", default), "S": ("character", 1), "U": ("character", 1)}.get(dtype.kind)
    if type(value) is int or (dtype.kind == "i" and not hasattr(value, "dtype")):
        found = "integer", default
    if not (found := found or (("real", 16) if is_quad(dtype) else _BY_DTYPE.get(dtype.newbyteorder("=")))):
        choices = "a number, a string, an object of a derived type, or an array of those"
        raise TypeError(f"{what} must be {choices}. Fortran has no type for {summary(value)}.")
    return Form(*found, "", array.ndim)


def with_form(datum: Datum, form: Form) -> Datum:
    """Return a `class(*)` datum as one of that type. Its rank stays, unless that is assumed too."""
    rank = form.rank if datum.any_rank else datum.rank
    is_text = form.base == "character"
    return replace(datum, **form._replace(rank=rank)._asdict(), polymorphic=bool(form.type), deferred_length=is_text)


def as_found(types: Catalogue, datum: Datum, slot: Slot) -> Datum:
    """Return `datum` with the type and rank of the value that Fortran has described in `slot`."""
    if not datum.unlimited:
        return replace(datum, rank=len(slot.shape)) if datum.any_rank else datum
    if key := types.keys_by_tag.get(slot.tag):
        return with_form(datum, Form("derived", 0, key, len(slot.shape)))
    if slot.tag not in _BY_TAG:
        raise TypeError(f"the dynamic type of `{datum.name}` is not one that Python can see.")
    return with_form(datum, Form(*_BY_TAG[slot.tag], "", len(slot.shape)))


class Source(NamedTuple):
    """A value for a `class(*)` variable, as the `accessor` of its own type has `accepted` it."""

    value: object
    form: Form
    accessor: Accessor[Any]
    accepted: Any


class UnlimitedAccessor:
    """The Accessor of a `class(*)` variable, which hands each job to that of the type that it has or will get."""

    def __init__(self, types: Catalogue, datum: Datum) -> None:
        self.types, self.datum = types, datum

    def _at(self, slot: Slot) -> Accessor[Any]:
        return self.types.accessor(as_found(self.types, self.datum, slot))

    def read(self, slot: Slot, block: Pin | None, writeable: bool = True) -> object:
        return self._at(slot).read(slot, block, writeable)

    def accept(self, value: object, what: str) -> Source:
        form = form_of(self.types.library, value, what)
        accessor = self.types.accessor(with_form(self.datum, form))
        return Source(value, form, accessor, accessor.accept(value, what))

    def allocation(self, source: Source, value: object) -> Slot:
        slot = source.accessor.allocation(source.accepted, value)
        if source.form.type:
            return slot
        length = slot.length if source.form.base == "character" else STORAGE[source.form[:2]].itemsize
        return slot._replace(tag=intrinsic_tag(*source.form[:2]), length=length)

    def detached(self, source: Source, what: str) -> Source:
        return source._replace(accepted=source.accessor.detached(source.accepted, what))

    def write(self, slot: Slot, source: Source, what: str) -> None:
        accessor, is_same = self._at(slot), slot.tag == self.allocation(source, source.value).tag
        accessor.write(slot, source.accepted if is_same else accessor.accept(source.value, what), what)

    def clear(self, slot: Slot) -> None:
        self._at(slot).clear(slot)
