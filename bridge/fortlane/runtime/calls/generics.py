"""Pick the specific procedure of a generic name, by type, kind and rank."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fortlane.abi.description import Datum
from fortlane.runtime.calls.caller import Caller
from fortlane.runtime.calls.specifics import argument_form
from fortlane.runtime.data.codecs import codec, summary
from fortlane.runtime.data.mpi_handles import takes_handle
from fortlane.runtime.data.quadruple import QuadComplex
from fortlane.runtime.data.records import Objects, Record, Types
from fortlane.runtime.particles.container import Particles, whole_of

_SCALARS = {bool, float, complex, str, *(np.dtype(code).type for code in "?bhilfdFD")}


def resolve(
    callers: Sequence[Caller], receiver: object, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Caller, dict[int, Any]]:
    """Return the one of `callers` that takes these arguments, and their values by slot. Raise TypeError otherwise."""
    found = []
    for caller in callers:
        if not caller.routine.problem:
            try:
                given = caller.bind(receiver, args, kwargs)
            except TypeError:
                continue
            if all(matches(caller.load.types, caller.routine.slots[index], value) for index, value in given.items()):
                found.append((caller, given))
    if len(found) > 1:
        distances = [_distance(*choice) for choice in found]
        found = [choice for choice, distance in zip(found, distances, strict=True) if distance == min(distances)]
    if len(found) == 1:
        return found[0]
    passed = [*map(_spell, args), *(f"{name}={_spell(value)}" for name, value in kwargs.items())]
    count, remedy = ("no", "") if not found else ("more than one", "\nName the one you mean in the manifest.")
    choices = "".join(f"\n    {_spell_choice(caller)}" for caller in [choice for choice, _ in found] or callers)
    name = callers[0].name
    raise TypeError(f"{count} specific procedure of `{name}` takes ({', '.join(passed)}). It has:{choices}{remedy}")


def kinds_of(values: Sequence[Any]) -> tuple[object, ...] | None:
    """Return all that a choice of procedure depends on, as a key, or None if `values` are not of the usual sorts."""
    kinds: list[object] = []
    for value in values:
        kind = type(value)
        if kind is np.ndarray and value.dtype.kind in "biufc":
            kinds.append((value.dtype, value.ndim))
        elif kind in _SCALARS or isinstance(value, Record) or (kind is int and abs(value) < 1 << 63):
            kinds.append(kind)  # each derived type has a class of its own
        else:
            return None
    return tuple(kinds)


def _distance(caller: Caller, given: dict[int, Any]) -> int:
    """Return how far some values are from the dummies that take them, in steps of inheritance and in conversions."""
    total = 0
    for index, value in given.items():
        datum = caller.routine.slots[index]
        if isinstance(value, Objects) and datum.type in value._type.owner.ancestors:
            total += 1 + value._type.owner.ancestors.index(datum.type)
        total += datum.kind == 16 and not codec(datum.base, datum.kind).is_dtype_of(value)
    return total


def _spell(value: object) -> str:
    return f"{value.dtype} of rank {value.ndim}" if isinstance(value, np.ndarray) else summary(value)


def _spell_choice(caller: Caller) -> str:
    routine = caller.routine
    if routine.problem:
        return f"{routine.name}, which is not available: {routine.problem.cause}"
    return f"{routine.name}({'; '.join(routine.slots[index].declaration for index in caller.positions.values())})"


def matches(types: Types, datum: Datum, value: Any) -> bool:
    """Return whether `value` has the type, kind and rank of the dummy `datum`."""
    if value is None:
        return datum.optional or bool(datum.dynamic)
    if datum.base == "procedure":
        return callable(value)
    if datum.unlimited or datum.any_rank:
        try:
            form = argument_form(types, datum, value, datum.name)
        except TypeError:
            return False
        if datum.unlimited:
            return datum.any_rank or form.rank == datum.rank
        datum = replace(datum, rank=form.rank)
    if takes_handle(datum, value):
        return True
    value = whole_of(value)
    if datum.type:
        return _matches_derived(types, datum, value)
    if isinstance(value, Objects | Particles) or callable(value):
        return False
    array = np.asarray(value)
    dtype = array.dtype
    if dtype.kind == "i" and not hasattr(value, "dtype"):
        dtype = codec("integer", types.library.description.default_integer).dtype
    if isinstance(value, QuadComplex):
        return (datum.base, datum.kind, datum.rank) == ("complex", 16, 0)
    is_text = datum.base == "character" and dtype.kind == "U"
    return array.ndim == datum.rank and (is_text or codec(datum.base, datum.kind).writes_to(dtype))


def _matches_derived(types: Types, datum: Datum, value: Any) -> bool:
    kind = types[datum.type]
    if isinstance(value, Particles):
        return value._storage.layout.record_type is kind and datum.rank == 1
    try:
        return kind.accept(value, datum.name, datum.polymorphic).ndim == datum.rank
    except TypeError:
        return False
