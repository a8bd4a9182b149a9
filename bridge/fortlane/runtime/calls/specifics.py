"""A routine with dummies of `class(*)` or of assumed rank is called as if it had a specific procedure for each form."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fortlane.abi.description import Datum
from fortlane.abi.layouts import MAX_RANK
from fortlane.abi.names import intrinsic_tag, tag_of
from fortlane.runtime.calls.caller import Caller
from fortlane.runtime.data.records import Types
from fortlane.runtime.data.unlimited import Form, form_of, with_form
from fortlane.runtime.particles.container import Particles, whole_of

Choice = tuple[int, Form, bool]  # a slot, the form of its value, and whether that is a NumPy array


def specific(caller: Caller, given: dict[int, Any]) -> Caller:
    """Return the caller whose dummies have the types and ranks of the values `given`."""
    choices = []
    for index in caller.open_slots:
        datum, value, what = caller.routine.slots[index], given.get(index), caller.labels[index]
        if datum.passed and not (value is None and (datum.optional or datum.dynamic)):
            form = argument_form(caller.load.types, datum, value, what)
            if form.rank > MAX_RANK:
                raise ValueError(f"{what} has rank {form.rank}, and Fortran's arrays have at most {MAX_RANK}.")
            choices.append((index, form, isinstance(value, np.ndarray)))
    return _specific(caller, tuple(choices))


def argument_form(types: Types, datum: Datum, value: Any, what: str) -> Form:
    """Return the form in which the dummy `datum` gets `value`. What its declaration states is kept."""
    if isinstance(value := whole_of(value), Particles):
        return Form("derived", 0, value._storage.layout.record_type.key, 1)
    if datum.unlimited:
        return form_of(types.library, value, what)
    if datum.type:
        rank = types[datum.type].accept(value, what, datum.polymorphic).ndim
    else:
        rank = np.ndim(np.array(value, object) if isinstance(value, list | tuple) else value)
    return Form(datum.base, datum.kind, datum.type, rank)


@cache
def _specific(caller: Caller, choices: tuple[Choice, ...]) -> Caller:
    slots = list(caller.routine.slots)
    for index, form, is_array in choices:
        datum = slots[index]
        slots[index] = datum = with_form(datum, form) if datum.unlimited else replace(datum, rank=form.rank)
        datum.tag = tag_of(datum.type) if datum.type else intrinsic_tag(datum.base, datum.kind)
        if datum.written and not (datum.rank or datum.type or datum.dynamic):
            datum.returned = not is_array  # one of rank 0 is changed in place
    return Caller(caller.load, replace(caller.routine, slots=slots), caller.name, caller.is_op)
