"""How each dummy of a kernel, and its result, travels through a slot."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from fortlane.abi.description import Datum
from fortlane.abi.kinds import OUTPUT_LENGTH
from fortlane.compiler.bindings.calls.sizes import Sizes
from fortlane.compiler.bindings.calls.trampolines import bind_callback
from fortlane.compiler.bindings.calls.usage import may_keep, may_reassociate
from fortlane.compiler.bindings.code_addresses import Likeness, likeness_of
from fortlane.compiler.bindings.declarations import is_explicit, local_name
from fortlane.compiler.bindings.shim import Shim, guarded, slot
from fortlane.compiler.bindings.shim_modules import identifier
from fortlane.compiler.fortran_text.expressions import expression, type_name
from fortlane.compiler.ir import Attr, Dim, Variable
from fortlane.compiler.ir.fold import ONE, length_of
from fortlane.errors import UnsupportedError


@dataclass
class PassedArgument:
    """The code that passes one argument. The shim passes `actual`, between the statements `before` and `after`.

    Where no actual argument can stand for an absent one, `presence` tests for it.
    """

    datum: Datum
    actual: str
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    presence: str = ""


def spelling(variable: Variable) -> str:
    """Return the declaration of a variable, as documentation shows it."""

    def dimension(dim: Dim) -> str:
        lower = "" if dim.lower in (None, ONE) else expression(dim.lower or ONE)
        upper = "*" if dim.assumed_size else "" if dim.upper is None else expression(dim.upper)
        return upper if upper and not lower else f"{lower}:{upper}"

    of = variable.type
    named = {"any": "class(*)" if of.polymorphic else "type(*)", "c_ptr": "type(c_ptr)"}
    named["procedure"] = f"procedure({of.interface.name})" if of.interface else "procedure"
    words = [named.get(of.base) or type_name(of)]
    words += [word for word in (Attr.ALLOCATABLE, Attr.POINTER, Attr.OPTIONAL, Attr.VALUE) if variable.has(word)]
    words += [f"intent({variable.intent})"] if variable.intent else []
    shape = f"({', '.join(map(dimension, variable.dims))})" if variable.dims else ""
    return f"{', '.join(words)} :: {variable.name}{'(..)' if variable.has(Attr.ASSUMED_RANK) else shape}"


def pass_dummy(sizes: Sizes, symbol: str, dummy: Variable, index: int, written: bool) -> PassedArgument:
    shim, place = sizes.shim, slot(index)
    if dummy.type.base == "procedure" and dummy.has(Attr.POINTER) and (dummy.type.interface or "out" in dummy.intent):
        moves = may_reassociate(shim.module.program, sizes.procedure, dummy)
        return _pass_procedure_pointer(shim, dummy, place, dummy.intent != "out", moves)
    if dummy.type.base == "procedure":
        datum, before = bind_callback(sizes, symbol, dummy, index)
        return PassedArgument(datum, local_name(dummy), before, [], f"{place}%tag /= 0" if datum.optional else "")
    datum = shim.types.datum(dummy)
    is_scalar = not (datum.rank or datum.type or datum.unlimited)
    datum.assumed_size = bool(dummy.dims) and dummy.dims[-1].assumed_size
    datum.explicit, datum.written = is_explicit(dummy), written
    moves = datum.dynamic == "pointer" and may_reassociate(shim.module.program, sizes.procedure, dummy)
    datum.handed_over = moves or datum.dynamic == "allocatable"
    datum.passed = not (dummy.intent == "out" and (is_scalar or datum.handed_over))
    datum.returned = moves or (written and (is_scalar or datum.handed_over))
    datum.kept = dummy.has(Attr.TARGET, Attr.POINTER) and may_keep(shim.module.program, sizes.procedure, dummy)
    datum.optional = dummy.has(Attr.OPTIONAL) and datum.passed
    if datum.any_rank:  # `with_ranks` declares it
        sizes.require(dummy, index)
        return PassedArgument(datum, local_name(dummy), presence=f"present({local_name(dummy)})" * datum.optional)
    source = identifier("fl_given", dummy.name) if datum.dynamic else local_name(dummy)
    pointer, before = shim.pointer(source, dummy.type, datum.rank, place)
    argument = PassedArgument(datum, pointer, before)
    if datum.dynamic:
        _through_descriptor(shim, dummy, place, argument)
    else:
        sizes.require(dummy, index)
    if dummy.has(Attr.VALUE) and datum.base == "character":
        # gfortran 12 passes the pointer's own bits in place of the characters.
        argument.actual = shim.local(identifier("fl_copy", dummy.name), dummy.type, length=_length(dummy))
        argument.before.append(f"if (associated({pointer})) {argument.actual} = {pointer}")
    # A null pointer means "absent", but not to a dummy that is itself dynamic, and gfortran 12 loads a `value` first.
    if datum.optional and (datum.dynamic or datum.polymorphic or dummy.has(Attr.VALUE)):
        argument.presence = f"c_associated({place}%address)"
    return argument


def _pass_procedure_pointer(shim: Shim, pointer: Variable, place: str, passed: bool, moves: bool) -> PassedArgument:
    datum, name = shim.types.datum(pointer), local_name(pointer)
    datum.passed, datum.optional = passed, passed and pointer.has(Attr.OPTIONAL)
    datum.handed_over = datum.returned = moves
    like = likeness_of(shim.module.program, pointer.type, identifier("fl_like", name))
    before = shim.procedure_pointer(name, like, f"{place}%address")
    after = Likeness(like.name).take_address(name, f"{place}%address") if moves else []
    presence = f"c_associated({place}%address)" * datum.optional
    return PassedArgument(datum, name, before, after, presence)


def _through_descriptor(shim: Shim, dummy: Variable, place: str, argument: PassedArgument) -> None:
    source, rank = argument.actual, len(dummy.dims)
    if dummy.has(Attr.POINTER):
        argument.actual = _pointer(shim, dummy)
        lower = f"({', '.join(f'{place}%lower({n}):' for n in range(1, rank + 1))})" if rank else ""
        argument.before += [
            f"nullify({argument.actual})",
            f"if (associated({source})) {argument.actual}{lower} => {source}",
        ]
        argument.after = shim.describe(dummy, argument.actual, place) if argument.datum.handed_over else []
        return
    argument.actual, start, argument.after = _allocatable(shim, dummy, place)
    fill = [*shim.allocate(dummy, argument.actual, place), f"{argument.actual} = {source}"]
    if dummy.type.polymorphic:
        fill = [f"allocate({argument.actual}, source={source})"]
    argument.before += [start, *guarded(f"associated({source})", fill)]


def _length(variable: Variable, may_defer: bool = False) -> str:
    is_ours = variable.type.length == "*" and variable.intent == "out" and variable.has(Attr.ALLOCATABLE)
    known = OUTPUT_LENGTH if is_ours else length_of(variable.type)
    if variable.type.base == "character" and known is None and variable.type.length != ":" and not may_defer:
        raise UnsupportedError(f"`{variable.name}`, whose length is neither constant nor deferred", variable.at)
    return ":" if known is None else str(known)


def _pointer(shim: Shim, variable: Variable) -> str:
    attributes = ", pointer, contiguous" if variable.has(Attr.CONTIGUOUS) else ", pointer"
    return shim.local(local_name(variable), variable.type, len(variable.dims), attributes, _length(variable))


def _allocatable(shim: Shim, variable: Variable, place: str) -> tuple[str, str, list[str]]:
    """Return an allocatable that outlives the shim: its designator, what creates it, and what hands it to Python."""
    name, length = local_name(variable), _length(variable, variable.storage == "result")
    # gfortran 12 crashes as it initialises a member that is one allocatable string of constant length.
    if variable.type.base == "character" and not variable.dims and length != ":":
        string = shim.local(identifier("fl_string", variable.name), variable.type, 0, ", allocatable", length)
        held, start, after = _allocatable(shim, replace(variable, type=replace(variable.type, length=":")), place)
        return string, start, [f"if (allocated({string})) {held} = {string}", *after]
    shim.declare(
        f"type({shim.module.holder(variable.type, len(variable.dims), ', allocatable', length)}), pointer :: {name}"
    )
    described = replace(variable, attributes=frozenset({Attr.ALLOCATABLE}))
    after = [*shim.describe(described, f"{name}%value", place), f"call fl_release(c_loc({name}))"]
    return f"{name}%value", f"allocate({name})", after


def _require_sound(result: Variable) -> None:
    """Raise for a result that gfortran 12 gets wrong, in any caller."""
    of, remedy = result.type, "Call it through a subroutine that has an allocatable dummy in place of the result."
    if result.has(Attr.SIZED_BY_RANK):
        raise UnsupportedError("a result whose shape depends on an array of assumed rank", result.at, remedy)
    if (
        result.dims
        and of.polymorphic
        and (not of.derived or (result.has(Attr.ALLOCATABLE) and "assignment(=)" in of.derived.bindings))
    ):
        cause = "a result that is an array of `class(*)`, or of a class with a defined assignment"
        raise UnsupportedError(cause, result.at, remedy)


def pass_result(shim: Shim, result: Variable, index: int) -> tuple[PassedArgument, str]:
    """Return the code that passes a function's result, and the statement that stores it, with `{}` for the call."""
    datum, place = shim.types.datum(result), slot(index)
    datum.name, datum.returned = "result", True
    _require_sound(result)
    if datum.base == "procedure":
        argument = _pass_procedure_pointer(shim, result, place, passed=False, moves=True)
        argument.datum.name = datum.name
        return argument, f"{argument.actual} => {{}}"
    if datum.dynamic == "pointer":
        datum.handed_over, target = True, _pointer(shim, result)
        return PassedArgument(datum, target, [], shim.describe(result, target, place)), f"{target} => {{}}"
    if datum.rank or datum.dynamic or datum.base == "character":
        datum.handed_over, datum.dynamic = True, "allocatable"
        target, start, after = _allocatable(shim, result, place)
        # gfortran 12 cannot take a function's array of a class as a `source`.
        store = f"allocate({target}, source={{}})" if datum.polymorphic and not datum.rank else f"{target} = {{}}"
        return PassedArgument(datum, target, [start], after), store
    target, before = shim.pointer(local_name(result), result.type, 0, place)
    return PassedArgument(datum, target, before), f"{target} = {{}}"
