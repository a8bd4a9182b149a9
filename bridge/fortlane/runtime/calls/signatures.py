"""A routine as Python sees it: what is passed, what comes back, and its documentation."""

from __future__ import annotations

from inspect import Parameter, Signature

from fortlane.abi.description import Datum, Routine
from fortlane.abi.names import python_name


def inputs(routine: Routine) -> list[int]:
    """Return the slots of `routine` that the caller passes, in order."""
    return [index for index, datum in enumerate(routine.slots) if datum.passed and datum.name != routine.receiver]


def outputs(routine: Routine) -> list[int]:
    """Return the slots of `routine` that come back: a function's result, then the dummies in order."""
    returned = [index for index, datum in enumerate(routine.slots) if datum.returned]
    return returned[-1:] + returned[:-1] if routine.is_function else returned


def out_keyword(routine: Routine) -> str:
    """Return the keyword by which a routine that takes arrays for scalars is given those of its results."""
    return "out_" if any(routine.slots[index].name == "out" for index in inputs(routine)) else "out"


def returned_if_numbers(routine: Routine) -> list[Datum]:
    """Return the dummies of any type or rank that come back in a call that passes numbers for them."""
    may_be_scalars = (datum for datum in routine.slots if datum.any_rank or (datum.unlimited and not datum.rank))
    return [datum for datum in may_be_scalars if datum.written and not (datum.type or datum.dynamic)]


def signature(routine: Routine) -> Signature:
    data = [routine.slots[index] for index in inputs(routine)]
    parameters = [
        Parameter(python_name(d.name), Parameter.POSITIONAL_OR_KEYWORD, default=None if d.optional else Parameter.empty)
        for d in data
    ]
    if routine.maps and outputs(routine):
        parameters.append(Parameter(out_keyword(routine), Parameter.KEYWORD_ONLY, default=None))
    # Fortran lets a required dummy follow an optional one.
    return Signature(parameters, __validate_parameters__=False)


def headline(name: str, routine: Routine) -> str:
    if routine.problem:
        return str(routine.problem.error(f"{python_name(name)}()"))
    returned = [python_name(routine.slots[index].name) for index in outputs(routine)]
    result = f"({', '.join(returned)})" if len(returned) > 1 else "".join(returned) or "None"
    numbers = " and ".join(python_name(datum.name) for datum in returned_if_numbers(routine))
    return (
        f"{python_name(name)}{signature(routine)} -> {result}{f', and {numbers} if given as a number' * bool(numbers)}"
    )


def document(name: str, routine: Routine) -> str:
    declarations = "\n".join(
        f"    {datum.declaration}{'  ! changed in place' if datum.written and not datum.returned else ''}"
        for datum in routine.slots
        if not datum.target
    )
    return "\n\n".join(filter(None, [headline(name, routine), routine.comment, routine.origin, declarations]))
