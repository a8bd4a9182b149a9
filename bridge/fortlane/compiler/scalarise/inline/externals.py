"""Calls that are not inlined: those promised to be pure, and those that end the run."""

from __future__ import annotations

import re
from dataclasses import replace

from fortlane.compiler.analysis.refusals import proposing
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ir import Attr, Call, Const, Dim, Expr, Invoke, Procedure, ProcedureAttr, ProcedureName, Variable
from fortlane.compiler.ir.fold import ONE, integer
from fortlane.compiler.ir.shapes import has_descriptor
from fortlane.compiler.ir.walk import designated, is_designator
from fortlane.compiler.scalarise.arrays.stores import store
from fortlane.compiler.scalarise.arrays.strings import copy_of
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Value, element_of, stored
from fortlane.compiler.scalarise.builder import Builder
from fortlane.compiler.scalarise.inline.arguments import evaluate_actual
from fortlane.compiler.scalarise.inline.environment import Closure, MayBeAbsent
from fortlane.compiler.scalarise.inline.expressions import Values
from fortlane.errors import UnsafeKernelError

MAX_COPIED = 256
_ABORTS = ("mpi_abort", "abort", "exit")
# The intrinsic subroutines and the library routines that no promise of purity could be true of.
_IMPURE = re.compile(
    r"(p?mpi|omp|ieee|co|c_f|get_command|get_environment|atomic|random|h5\w*|nf90|nf)_\w+|s?rand?|irand|[de]time|second"
    r"|cpu_time|system_clock|date_and_time|execute_command_line|system|move_alloc|getarg|getenv|sleep|flush"
)


def is_abort(procedure: Procedure) -> bool:
    return procedure.name in _ABORTS and procedure.resolve_body is None


def _unknown_procedure(name: str, out: Builder, entry: Entry) -> UnsafeKernelError:
    if name == "random_number":
        error = UnsafeKernelError(f"`{name}` has a state that all iterations would share.", out.at)
        return proposing(error, entry, "To draw from a stream for each iteration", "random", name)
    if _IMPURE.fullmatch(name):
        return out.refuse(f"the call of `{name}`")
    cause = f"`{name}` has no source, so it may have side effects."
    return proposing(UnsafeKernelError(cause, out.at), entry, "If it has none", "pure", name)


def call_as_it_is(invoke: Invoke, caller: Values, entry: Entry) -> Value:
    """Emit a call that is promised to be pure. Arguments are copied, except large arrays, which it may only read."""
    out, procedure = caller.out, invoke.procedure
    assert isinstance(procedure, Procedure)
    name = procedure.name
    if name == "omp_get_thread_num" and invoke.type.base == "integer":
        return Const(0, invoke.type)  # an op runs only where the original would run on the first thread
    if name not in entry.pure:
        raise _unknown_procedure(name, out, entry)
    described = not procedure.has(ProcedureAttr.SOURCELESS)
    dummies: list[Variable | None] = list(procedure.signature.dummies) if described else [None] * len(invoke.args)
    is_function = invoke.type.base != "any"
    result_variable = procedure.signature.result if described else None
    is_number = not invoke.rank and invoke.type.base not in ("character", "derived")
    if not is_number or (result_variable and _is_indirect(result_variable)):
        raise out.refuse(f"the result of `{name}`, which is not a number,")
    args: list[Expr] = []
    changed: list[tuple[Value, Value]] = []
    for actual, dummy in zip(invoke.args, dummies, strict=True):
        descriptor = dummy and (has_descriptor(dummy) or _is_indirect(dummy))
        if actual is None or isinstance(actual, ProcedureName) or descriptor or actual.type.derived:
            raise out.refuse(f"an argument of `{name}` that is not a number or an explicit-shape array")
        if is_function and dummy and dummy.intent in ("out", "inout"):
            remedy = "Give its source, or call it through a subroutine that is named in pure=."
            raise out.refuse(f"the function `{name}`, which sets its argument `{dummy.name}`,", remedy)
        fixed = is_function or (dummy is not None and (dummy.intent == "in" or dummy.has(Attr.VALUE)))
        writable = not fixed and (named := designated(actual)) is not None and not _is_read_only(named.root)
        as_array = dummy or Variable(name, actual.type, (Dim(ONE, assumed_size=True),))
        value = evaluate_actual(caller, actual, as_array)
        if isinstance(value, MayBeAbsent | Closure):
            raise out.refuse(f"an argument of `{name}` that may be absent, or is a procedure")
        if actual.type.base == "character":
            string = None if isinstance(value, ArrayValue) else copy_of(out, value) if writable else value
            if string is None:
                raise out.refuse(f"what `{name}` does with an array of strings, or one whose length is not a constant,")
            args.append(string)
            if writable and not isinstance(value, ArrayValue) and is_designator(value):
                changed.append((value, string))
            continue
        size = integer(value.size) if isinstance(value, ArrayValue) else 1
        start = (value.start or value.origin) if isinstance(value, ArrayValue) else ()
        if isinstance(value, ArrayValue) and (size is None or size > MAX_COPIED or (value.start and size == 1)):
            element = value.reference(start)
            if writable or not (value.whole or value.by_offset) or element.root.is_container:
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
        if writable and not isinstance(value, Const):
            changed.append((value, copy))
    call = replace(invoke, args=tuple(args))
    if is_function:
        out.assign(result := out.temporary(name, invoke.type), call)
        return result
    out.emit(Call(out.at, call))
    for original, result_copy in changed:
        store(out, original, result_copy)
    return ONE


def _is_indirect(variable: Variable) -> bool:
    """Return whether a dummy or a result is passed as more than an address or a value."""
    is_flagged = variable.has(Attr.VALUE) and variable.has(Attr.OPTIONAL)
    return is_flagged or variable.is_indirect or variable.type.base == "any"


def _is_read_only(variable: Variable) -> bool:
    return variable.intent == "in" or variable.is_parameter
