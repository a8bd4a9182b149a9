"""Probes: shims that tell the run time where the members of a module or a derived type are.

The first slot holds the object's address, the operation as its length and the member's number as its tag.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from fortlane.abi.description import Datum, Owner
from fortlane.abi.layouts import Operation
from fortlane.compiler.bindings.catalogue import TypeCatalogue, is_extensible, is_plain, key_of, problem_of
from fortlane.compiler.bindings.shim import Shim, cases, guarded, slot
from fortlane.compiler.bindings.shim_modules import ShimModule, identifier
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import Attr, DerivedType, Type, TypeAttr, Variable
from fortlane.errors import UnsupportedError

REQUEST, DATA = slot(0), slot(1)


def _asked(operation: Operation) -> str:
    return f"{REQUEST}%length == {operation.value}"


def _members(
    shim: Shim, symbol: str, names: Iterable[str], find: Callable[[str], tuple[Variable, str] | None]
) -> tuple[list[Datum], list[str]]:
    """Return the descriptions of some members, and the statement that serves a request for one.

    `find` gives the variable and designator of a name, or None if it is no data.
    """
    members: list[Datum] = []
    branches = {}
    for name in names:
        try:
            shim.require_accepted(f"{symbol}%{name}")
            if found := find(name):
                datum = shim.types.datum(found[0])
                datum.common = found[0].owner if found[0].storage == "common" else None
                branches[str(len(members))] = [f"! member {name}", *operations(shim, *found, datum)]
                members.append(datum)
        except UnsupportedError as error:
            members.append(Datum(name, problem=problem_of(error)))
    return members, cases(f"{REQUEST}%tag", branches)


def operations(shim: Shim, variable: Variable, text: str, datum: Datum) -> list[str]:
    """Return the statements that allocate, free or describe one member, as the request asks."""
    lines = []
    if datum.dynamic and not datum.access:
        lines += guarded(_asked(Operation.ALLOCATE), shim.allocate(variable, text, DATA))
        lines += [f"if ({_asked(Operation.DEALLOCATE)}) deallocate({text})"] * (datum.base != "procedure")
        lines += [f"if ({_asked(Operation.NULLIFY)}) nullify({text})"] if datum.dynamic == "pointer" else []
    return [*lines, *shim.describe(variable, text, DATA)]


def probe_module(module: ShimModule, types: TypeCatalogue, scope: Scope) -> Owner:
    shim, host = Shim(module, types), scope.unit.name

    def find(name: str) -> tuple[Variable, str] | None:
        variable = scope.lookup(name)
        if not isinstance(variable, Variable):
            return None
        types.datum(variable)
        text = module.imports.name(host, name)
        return variable, _copy_of_parameter(shim, variable, text) if variable.is_parameter else text

    symbol = identifier("fl_module", host)
    members, lines = _members(shim, symbol, filter(scope.is_public, scope.data_names()), find)
    if members:
        shim.finish(symbol, f"The data of module {host}, {scope.unit.header.at}", lines)
    owner = Owner(host, symbol if members else "", members)
    _note_uses(owner, scope)
    return owner


def _note_uses(owner: Owner, scope: Scope) -> None:
    """Record the names that a module passes on. Whole modules are followed at run time, or the lists would be huge."""
    specification = scope.specification
    uses = [use for use in specification.uses if use.module in scope.program.modules]
    stated, own = {name: scope.is_public(name) for name in specification.names}, set(scope.names())
    for use in uses:
        owner.renames |= {
            local: [use.module, theirs] for local, theirs in use.renames.items() if scope.is_public(local)
        }
        if not use.only and "private" not in specification.defaults:
            renamed = [theirs for other in uses if other.module == use.module for theirs in other.renames.values()]
            owner.passes[use.module] = [*renamed, *(name for name, is_public in stated.items() if not is_public)]
    for name in (name for name, is_public in stated.items() if is_public and "private" in specification.defaults):
        found = None if name in own else scope.find(name)
        if isinstance(found, Variable) and found.storage == "module" and found.owner in scope.program.modules:
            owner.renames.setdefault(name, [found.owner, found.name])


def _copy_of_parameter(shim: Shim, variable: Variable, text: str) -> str:
    """Declare and return a static copy of a named constant, which has no address of its own."""
    name, axes = identifier("fl_value", variable.name), range(1, len(variable.dims) + 1)
    shape = f"({', '.join(f'lbound({text}, {n}):ubound({text}, {n})' for n in axes)})" if axes else ""
    shim.declare(f"{shim.module.imports.type_name(variable.type, f'len({text})')}, save :: {name}{shape} = {text}")
    return name


def probe_type(module: ShimModule, types: TypeCatalogue, derived: DerivedType) -> Owner:
    owner = Owner(derived.name, plain=is_plain(derived), listed=not derived.has(TypeAttr.PRIVATE))
    owner.extensible = is_extensible(derived)
    owner.ancestors = [key_of(ancestor) for ancestor in derived.lineage[1:]]
    owner.symbol = identifier("fl_type", derived.module, derived.name)
    shim, of = Shim(module, types), Type("derived", derived=derived)
    visible = {part.name: part for part in derived.components if not part.has(Attr.PRIVATE)}
    owner.hides = len(visible) < len(derived.components)
    this, point = shim.pointer("fl_object", of, 0, REQUEST)
    other, point_other = shim.pointer("fl_source", of, 0, DATA)
    many = shim.typed_pointer(derived, 1)
    # Being static, it has zeros wherever the type gives no default value.
    blank = shim.local("fl_blank", of, 0, ", save")
    owner.members, lines = _members(shim, owner.symbol, visible, lambda name: (visible[name], f"{this}%{name}"))
    destroy = [
        f"call c_f_pointer({REQUEST}%address, {many}, {DATA}%extent(1:1))",
        f"if ({DATA}%rank == 0) deallocate({this})",
        f"if ({DATA}%rank /= 0) deallocate({many})",
    ]
    whole = {
        str(Operation.BLANK.value): shim.describe(Variable("blank", of), blank, DATA),
        str(Operation.DESTROY.value): destroy,
        str(Operation.ASSIGN.value): [*point_other, f"{this} = {other}"],
        f":{Operation.NULLIFY.value}": lines,
    }
    shim.finish(owner.symbol, f"The type {derived.name}, {derived.at}", point, cases(f"{REQUEST}%length", whole))
    return owner
