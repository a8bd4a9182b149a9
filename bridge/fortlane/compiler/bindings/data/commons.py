"""COMMON blocks, which each routine may cut up in its own way."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from fortlane.abi.description import Datum, Owner
from fortlane.compiler.bindings.catalogue import TypeCatalogue, problem_of
from fortlane.compiler.bindings.data.probes import REQUEST, operations
from fortlane.compiler.bindings.declarations import common_block
from fortlane.compiler.bindings.shim import Shim, cases
from fortlane.compiler.bindings.shim_modules import Imports, ShimModule, identifier
from fortlane.compiler.frontend.read.directives import threadprivate_names
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import Attr, Variable
from fortlane.compiler.ir.fold import length_of
from fortlane.compiler.ir.shapes import alignment, constant_size, sizeof
from fortlane.errors import UnsupportedError


class CommonVariable(NamedTuple):
    """What one scope means by a name. Two that agree in `place` differ at most in shape."""

    scope: Scope
    variable: Variable
    place: tuple[object, ...]
    size: int


def probe_common(module: ShimModule, types: TypeCatalogue, block: str, scopes: list[Scope]) -> Owner:
    """Generate the probe of a block. A name with several meanings is refused, and each is `name__routine`."""
    owner, calls = Owner(block, identifier("fl_common", block)), []
    variants, refused = _survey(types, block, scopes)
    shown: dict[Scope, dict[str, Variable]] = {}
    for name, choices in variants.items():
        names = [f"{name}__{choice.scope.unit.name}" for choice in choices] if len(choices) > 1 else [name]
        names = [own if names.count(own) == 1 else f"{own}_{n}" for n, own in enumerate(names, 1)]
        for own, choice in zip(names, choices, strict=True):
            shown.setdefault(choice.scope, {})[own] = choice.variable
        if len(choices) > 1:
            cause = f"one `{name}`, since its place or type in /{block}/ differs from that at {choices[0].variable.at}"
            refused[name] = UnsupportedError(cause, choices[1].variable.at, f"Use `{'` or `'.join(names)}`.")
    for number, (scope, variables) in enumerate(shown.items()):
        shim, branches = Shim(module, types), {}
        lines, aliases = common_block(scope, block, module.imports)
        if f"/{block}/" in threadprivate_names(scope.unit):
            lines.append(f"!$omp threadprivate(/{block}/)")
        shim.declare(*lines)
        for name, variable in variables.items():
            datum = types.datum(variable)
            datum.name = name
            branches[str(len(owner.members))] = operations(shim, variable, aliases[variable], datum)
            owner.members.append(datum)
        calls.append(f"call {owner.symbol}_{number}(fl_slots)")
        comment = f"Common /{block}/ as it is declared at {scope.unit.header.at}"
        shim.finish(f"{owner.symbol}_{number}", comment, cases(f"{REQUEST}%tag", branches))
    owner.members += [Datum(name, problem=problem_of(error)) for name, error in refused.items()]
    Shim(module, types).finish(owner.symbol, f"Common /{block}/", calls)
    return owner


def _survey(
    types: TypeCatalogue, block: str, scopes: list[Scope]
) -> tuple[dict[str, list[CommonVariable]], dict[str, UnsupportedError]]:
    """Return the largest declaration of each name at each of its places, and why the other names have none."""
    found: dict[str, dict[object, CommonVariable]] = {}
    errors: dict[str, UnsupportedError] = {}
    for scope in scopes:
        try:
            common_block(scope, block, Imports())
        except UnsupportedError as error:
            errors = dict.fromkeys(scope.specification.commons[block], error) | errors
            continue
        for variant in _placed_variables(scope, block):
            try:
                types.datum(variant.variable)
            except UnsupportedError as error:
                errors.setdefault(variant.variable.name, error)
                continue
            places = found.setdefault(variant.variable.name, {})
            places[variant.place] = max(places.get(variant.place, variant), variant, key=lambda choice: choice.size)
    variants = {name: list(places.values()) for name, places in found.items()}
    return variants, {name: error for name, error in errors.items() if name not in found}


def _placed_variables(scope: Scope, block: str) -> Iterator[CommonVariable]:
    """Yield the variables of a block with their places.

    A place counts bytes up to the first object or pointer, whose size only the compiler knows, and lists what follows.
    """
    offset = 0
    beyond: list[object] = []
    for variable in scope.common(block):
        of, is_pointer = variable.type, variable.has(Attr.POINTER)
        size = 1 if is_pointer else constant_size(variable) or 0
        sort = (of.base, of.kind, of.derived, length_of(of), is_pointer and len(variable.dims) + 1)
        is_counted = not (beyond or of.derived or is_pointer)
        if is_counted and scope.program.dialect.enabled("align-commons", default=True):
            offset += -offset % alignment(of)
        yield CommonVariable(scope, variable, (offset, *beyond, sort), size)
        if is_counted:
            offset += sizeof(variable) or 0
        else:
            beyond.append((sort, size))
