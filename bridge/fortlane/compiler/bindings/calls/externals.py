"""The interface of a procedure dummy that is only declared `external`, as the calls to it show."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from fortlane.compiler.bindings.calls.sizes import extent
from fortlane.compiler.bindings.calls.usage import Receiver, receivers
from fortlane.compiler.bindings.declarations import is_explicit, is_open_ended
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import (
    OFFSET,
    Attr,
    Const,
    Dim,
    Expr,
    Invoke,
    Procedure,
    ProcedureName,
    Range,
    Ref,
    Signature,
    Type,
    Variable,
)
from fortlane.compiler.ir.fold import ONE, convert, fold
from fortlane.compiler.ir.walk import references, rewrite, written
from fortlane.errors import UnsupportedError

REMEDY = "Give the procedure dummy an interface."


@dataclass
class CallbackInterface:
    """The interface of a procedure dummy. `declared` is the explicit one, if there is one.

    Otherwise the arrays in `signature` have no shape: `extents` gives it in terms of the kernel's dummies, and those in
    `whole` may be the kernel's own arrays. `counts` has the place of the argument that gives an array's size. The
    scalars in `elements` may be the start of a vector, and some calls pass such a scalar for the arrays there.
    """

    signature: Signature
    declared: Procedure | None = None
    extents: dict[Variable, list[Expr]] = field(default_factory=dict)
    whole: set[Variable] = field(default_factory=set)
    elements: set[Variable] = field(default_factory=set)
    counts: dict[Variable, int] = field(default_factory=dict)


def interface_of(program: Program, kernel: Procedure, dummy: Variable) -> CallbackInterface:
    calls = []
    for receiver in [Receiver(kernel, dummy)] if dummy.type.interface else receivers(program, kernel, dummy):
        if declared := receiver.dummy.type.interface:
            return CallbackInterface(declared.signature, declared)
        made_there = (call for effects in receiver.effects(program) for call in effects.calls)
        calls += [(receiver, call) for call in made_there if call.procedure is receiver.dummy]
    if not calls:
        raise UnsupportedError(f"`{dummy.name}`, since no call shows its interface", dummy.at, REMEDY)
    first = calls[0][1]
    if other := next((receiver for receiver, call in calls if _pattern(call) != _pattern(first)), None):
        places = " and ".join(dict.fromkeys(f"`{receiver.procedure.name}`" for receiver in (calls[0][0], other)))
        cause = f"`{dummy.name}`, whose calls in {places} differ in the number or the types of their arguments"
        raise UnsupportedError(cause, dummy.at, REMEDY)
    result = None if first.type.base == "any" else Variable("result", first.type, storage="result", at=dummy.at)
    made = CallbackInterface(Signature((), result))
    dummies = []
    for position in range(len(first.args)):
        actuals = [(receiver, _data(call.args[position], dummy)) for receiver, call in calls]
        dummies.append(_dummy(program, made, kernel, f"argument_{position + 1}", actuals))
        is_open = dummies[-1].dims and dummies[-1] not in made.extents
        if is_open and (count := _count(program, calls, position)) is not None:
            made.counts[dummies[-1]] = count
    made.signature = Signature(tuple(dummies), result)
    return made


def _data(argument: Expr | ProcedureName | None, dummy: Variable) -> Expr:
    if argument is None or isinstance(argument, ProcedureName):
        raise UnsupportedError(f"`{dummy.name}`, which takes a procedure", dummy.at)
    return argument


def _pattern(call: Invoke) -> list[object]:
    typed = [argument for argument in (call, *call.args) if argument and not isinstance(argument, ProcedureName)]
    return [(expr.type.base, expr.type.kind, expr.type.derived) for expr in typed]


def _dummy(
    program: Program, interface: CallbackInterface, kernel: Procedure, name: str, actuals: list[tuple[Receiver, Expr]]
) -> Variable:
    sample = max((actual for _, actual in actuals), key=lambda actual: actual.rank)
    if sample.type.base == "procedure":
        return _forwarded(kernel, actuals)
    # Only a variable can be written, and a function gives its one scalar back as its result.
    writable = any(isinstance(e, Ref) and e.root.intent != "in" and not e.root.is_parameter for _, e in actuals)
    writable &= bool(sample.rank or sample.type.derived) or interface.signature.result is None
    of = replace(sample.type, length="*" if sample.type.base == "character" else None, polymorphic=False)
    dims = (Dim(ONE, assumed_size=True),) * bool(sample.rank)
    made = Variable(name, of, dims, "dummy", intent="" if writable else "in")
    if not sample.rank and any(isinstance(e, Ref) and e.parts[-1].subscripts for _, e in actuals):
        interface.elements.add(made)
    shapes: set[tuple[Expr, ...]] = set()
    for receiver, actual in actuals if sample.rank else ():
        if not actual.rank:
            interface.elements.add(made)
            shapes.add(())
            continue
        shape = _shape(program.scope_of(receiver.procedure), actual)
        traced = [_in_kernel(size, receiver, kernel) for size in shape or ()]
        if _is_kernel_array(program, actual, receiver):
            interface.whole.add(made)
        elif shape is not None and None not in traced:
            shapes.add(tuple(size for size in traced if size is not None))
        else:
            shapes.add(())
    if len(shapes) == 1 and (known := shapes.pop()):
        interface.extents[made] = list(known)
    return made


def _forwarded(kernel: Procedure, actuals: list[tuple[Receiver, Expr]]) -> Variable:
    """Return the callback's dummy for another procedure dummy of the kernel, under the name that it has there."""
    origins = set()
    for receiver, actual in actuals:
        found: Expr | ProcedureName | None = actual
        for call in reversed(receiver.calls):
            found = _actuals(call).get(found.root) if isinstance(found, Ref) else None
        origins.add(found.root if isinstance(found, Ref) and found.root in kernel.signature.dummies else None)
    if len(origins) > 1 or (origin := origins.pop()) is None or origin.has(Attr.POINTER):
        raise UnsupportedError(f"`{receiver.dummy.name}`, which takes a procedure", receiver.dummy.at)
    return Variable(origin.name, Type("procedure"), storage="dummy")


def _count(program: Program, calls: list[tuple[Receiver, Invoke]], position: int) -> int | None:
    """Return the place of the argument that is the size of the vector at `position`, wherever a call shows that."""
    sizes = [(receiver, call, _size(program, receiver, call.args[position])) for receiver, call in calls]
    known = [(receiver, call, size) for receiver, call, size in sizes if size is not None]
    if len(known) < len(calls) and all(isinstance(size, Const) for _, _, size in known):
        return None  # a constant may match by chance

    def gives(receiver: Receiver, argument: Expr | ProcedureName | None, size: Expr) -> bool:
        if not isinstance(argument, Expr) or argument.rank or argument.type.base != "integer":
            return False
        is_steady = written(receiver.procedure.body or ()).isdisjoint(used.root for used in references(argument))
        return is_steady and fold(convert(argument, OFFSET)) == fold(size)

    places = range(len(calls[0][1].args))
    return next((n for n in places if all(gives(receiver, call.args[n], size) for receiver, call, size in known)), None)


def _size(program: Program, receiver: Receiver, actual: Expr | ProcedureName | None) -> Expr | None:
    """Return the size of a vector, or 1 for a scalar that cannot start one. Of anything else, return None."""
    assert isinstance(actual, Expr)
    if not actual.rank:
        return None if isinstance(actual, Ref) and actual.parts[-1].subscripts else convert(ONE, OFFSET)
    shape = _shape(program.scope_of(receiver.procedure), actual)
    if shape and len(shape) > 1:
        return convert(Const(-1), OFFSET)  # which no count matches
    return shape[0] if shape else None


def _is_kernel_array(program: Program, actual: Expr | ProcedureName | None, receiver: Receiver) -> bool:
    for call in (*reversed(receiver.calls), None):
        if not isinstance(actual, Ref) or len(actual.parts) > 1 or actual.parts[0].subscripts:
            return False
        if call is None or actual.root.storage != "dummy":
            return actual.root.storage == "dummy"
        assert isinstance(call.procedure, Procedure)
        if actual.root.dims[-1].upper is not None and not is_open_ended(program.scope_of(call.procedure), actual.root):
            return False  # the callee has given it a shape of its own
        actual = _actuals(call).get(actual.root)
    return False


def _actuals(call: Invoke) -> dict[Variable, Expr | ProcedureName | None]:
    assert isinstance(call.procedure, Procedure)
    return dict(zip(call.procedure.signature.dummies, call.args, strict=True))


def _shape(scope: Scope, actual: Expr) -> list[Expr] | None:
    if not isinstance(actual, Ref):
        return None
    part = next(part for part in actual.parts if part.rank)
    dims: list[Dim] = []
    for dim, subscript in zip(part.variable.dims, part.subscripts or [Range()] * part.rank, strict=True):
        if isinstance(subscript, Range) and subscript.step in (None, ONE):
            upper = dim.upper if is_explicit(part.variable) else None
            if len(dims) == part.rank - 1 and not part.subscripts and is_open_ended(scope, part.variable):
                upper = None
            dims.append(Dim(subscript.lower or dim.lower, subscript.upper or upper))
    known = len(dims) == part.rank and all(dim.lower is not None and dim.upper is not None for dim in dims)
    return [extent(dim) for dim in dims] if known else None


def _in_kernel(size: Expr, receiver: Receiver, kernel: Procedure) -> Expr | None:
    """Return a size in terms of the kernel's own dummies, or None if something can change it during the call."""
    for call in (*reversed(receiver.calls), None):
        procedure = kernel if call is None else call.procedure
        assert isinstance(procedure, Procedure)
        given = _actuals(call) if call else {}
        for used in references(size):
            root = used.root
            is_steady = root.storage == "dummy" and root in procedure.signature.dummies and not root.has(Attr.OPTIONAL)
            if not (is_steady or root.storage in ("module", "common")):
                return None
            if call and root in given and (len(used.parts) > 1 or root.dims or isinstance(given[root], ProcedureName)):
                return None
            if root in written(procedure.body or ()):
                return None
        size = rewrite(size, lambda e, given=given: given.get(e.root) or e if isinstance(e, Ref) else e)  # type: ignore[misc]
    return size
