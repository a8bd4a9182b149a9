"""Calls that are not inlined: those promised to be pure, and those that end the run."""

from __future__ import annotations

from dataclasses import replace

from fortlane.errors import UnsafeKernelError
from fortlane.inline.arguments import evaluate_actual
from fortlane.inline.arrays import ArrayValue, Value, element_of, stored
from fortlane.inline.stores import store
from fortlane.inline.values import Absent, Values
from fortlane.ir import Call, Dim, Expr, Invoke, Procedure, ProcedureName, Ref, Variable
from fortlane.ir.fold import ONE, integer
from fortlane.read.manifest import Entry

MAX_COPIED = 256
_ABORTS = ("mpi_abort", "abort", "exit")


def is_abort(procedure: Procedure) -> bool:
    return procedure.name in _ABORTS and procedure.resolve_body is None


def call_as_it_is(invoke: Invoke, caller: Values, entry: Entry) -> Value:
    """Arguments go through contiguous copies, apart from arrays of unknown size, which must only be read."""
    out, procedure = caller.out, invoke.procedure
    assert isinstance(procedure, Procedure)
    name = procedure.name
    if name not in entry.pure:
        promise = "random" if name == "random_number" else "pure"
        reason = "To draw from a stream for each iteration" if promise == "random" else "If it has none"
        raise UnsafeKernelError(
            f"`{name}` has no source, so it may have side effects.",
            out.at,
            f"{reason}, add {promise}=({name}) to {spelling(entry)}.",
        )
    described = "sourceless" not in procedure.attributes
    dummies: list[Variable | None] = list(procedure.signature.dummies) if described else [None] * len(invoke.args)
    is_function = invoke.type.base != "any"
    if invoke.rank or invoke.type.base in ("character", "derived"):
        raise out.refuse(f"the result of `{name}`, which is not a number,")
    args: list[Expr] = []
    changed: list[tuple[Value, Value]] = []
    for actual, dummy in zip(invoke.args, dummies, strict=True):
        descriptor = dummy and any(dim.upper is None and not dim.assumed_size for dim in dummy.dims)
        if actual is None or isinstance(actual, ProcedureName) or descriptor or actual.type.derived:
            raise out.refuse(f"an argument of `{name}` that is not a number or an explicit-shape array")
        if is_function and dummy and dummy.intent in ("out", "inout"):
            remedy = "Give its source, or call it through a subroutine that is named in pure=."
            raise out.refuse(f"the function `{name}`, which sets its argument `{dummy.name}`,", remedy)
        fixed = is_function or (dummy is not None and (dummy.intent == "in" or dummy.has("value")))
        writable = not fixed and isinstance(actual, Ref) and not _is_read_only(actual.root)
        if actual.type.base == "character":
            args.append(caller.scalar(actual))
            continue
        as_array = dummy or Variable(name, actual.type, (Dim(ONE, assumed_size=True),))
        value = evaluate_actual(caller, actual, as_array, False)
        if isinstance(value, Absent | ProcedureName):
            raise out.refuse(f"an argument of `{name}` that is absent or a procedure")
        size = integer(value.size) if isinstance(value, ArrayValue) else 1
        start = (value.start or out.origin(len(value.extents))) if isinstance(value, ArrayValue) else ()
        if isinstance(value, ArrayValue) and (size is None or size > MAX_COPIED or (value.start and size == 1)):
            element = value.reference(start)
            if writable or not (value.whole or value.by_offset) or element.root.has("container"):
                remedy = (
                    f"Pass a small array of constant size, or describe `{name}` in an interface block with intents."
                )
                raise out.refuse(f"what `{name}` does with `{element.root.name}`", remedy)
            args.append(element)
            continue
        whole = out.temporary(name, value.type, value.extents if isinstance(value, ArrayValue) else ())
        copy = stored(whole) if isinstance(value, ArrayValue) else whole
        if not (dummy and dummy.intent == "out" and not dummy.dims):
            store(out, copy, value)
        args.append(element_of(copy, start))
        changed += [(value, copy)] if writable else []
    call = replace(invoke, args=tuple(args))
    if is_function:
        out.assign(result := out.temporary(name, invoke.type), call)
        return result
    out.emit(Call(out.at, call))
    for original, result_copy in changed:
        store(out, original, result_copy)
    return ONE


def _is_read_only(variable: Variable) -> bool:
    return variable.intent == "in" or variable.has("parameter")


def spelling(entry: Entry) -> str:
    """An entry, as a message names it."""
    return f"{entry.kind}({entry.driver}, ...) in {entry.at}"
