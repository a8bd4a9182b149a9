"""Statements inside the user's own units that say where variables are, since no shim can name those."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fortlane.abi.description import Datum, Owner
from fortlane.abi.names import first_views
from fortlane.compiler.bindings.catalogue import TypeCatalogue
from fortlane.compiler.bindings.shim_modules import identifier, indented
from fortlane.compiler.fortran_text.call_sites import is_shadowed
from fortlane.compiler.fortran_text.descriptors import SHARING_INTRINSICS, existence, share
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import Attr, DerivedType, Variable
from fortlane.errors import UnsupportedError

USE = "use fortlane_views, only: fl_view, fl_scalar, fl_shape, fl_place, fl_place_objects, fl_scattered"


def fill_descriptors(scope: Scope, variables: Sequence[Variable], prefix: str = "") -> tuple[list[str], list[str]]:
    """Return the declarations and statements that fill `fl_described` with the descriptors of some variables.

    Each variable is named by `prefix` and its own name.
    """
    starts, lines = first_views([len(variable.dims) for variable in variables]), []
    for variable, start in zip(variables, starts, strict=False):
        text, whole, axes = prefix + variable.name, f"fl_described({start})", range(1, len(variable.dims) + 1)
        lines += share(whole, variable, text, existence(variable, text))
        for moved in (0, *axes) if axes else ():
            element = f"{text}({', '.join(f'{whole}%lower({n})' + ' + 1' * (n == moved) for n in axes)})"
            tests = [f"{whole}%count > 0"]
            if moved:
                tests.append(f"{whole}%upper({moved}) > {whole}%lower({moved})")
            lines += share(f"fl_described({start + 1 + moved})", replace(variable, dims=()), element, tests)
    hidden = [name for name in SHARING_INTRINSICS if is_shadowed(scope, name)]
    return [f"intrinsic :: {', '.join(hidden)}"] if hidden else [], lines


def describable(types: TypeCatalogue, variable: Variable) -> Datum:
    """Return the datum of a variable that `fill_descriptors` can take, or raise. A `class` has its declared type."""
    if variable.name in SHARING_INTRINSICS or (variable.type.polymorphic and variable.dims):
        raise UnsupportedError(f"`{variable.name}` where it is declared", variable.at)
    return replace(types.fixed_datum(variable), polymorphic=False)


def show_private_data(owner: Owner, scope: Scope, types: TypeCatalogue, copies: Copies) -> None:
    """Add a routine that describes a module's private variables, so that `verify` compares them too."""
    private = (scope.find(name) for name in scope.data_names() if not scope.is_public(name))
    variables = [found for found in private if isinstance(found, Variable) and not found.is_parameter]
    _add_routine(owner, scope, _usable(types, variables), copies, [], [])


def show_private_members(owner: Owner, derived: DerivedType, types: TypeCatalogue, copies: Copies) -> None:
    """Add a routine that describes the private members that a type declares. Descriptor 0 holds the object."""
    uses = ["use, intrinsic :: iso_c_binding, only: fl_point => c_f_pointer"]
    start = [f"type({derived.name}), pointer :: fl_object", "call fl_point(fl_described(0)%address, fl_object)"]
    usable = _usable(types, [variable for variable in derived.own_components if variable.has(Attr.PRIVATE)])
    _add_routine(owner, types.program.modules[derived.module], usable, copies, uses, start)


def _usable(types: TypeCatalogue, variables: list[Variable]) -> dict[Variable, Datum]:
    usable = {}
    for variable in variables:
        with suppress(UnsupportedError):
            usable[variable] = describable(types, variable)
    return usable


def _add_routine(
    owner: Owner, scope: Scope, data: dict[Variable, Datum], copies: Copies, uses: list[str], start: list[str]
) -> None:
    if not data:
        return
    owner.private = list(data.values())
    owner.private_symbol = identifier("fl_private", scope.unit.name, owner.name)
    declarations, lines = fill_descriptors(scope, list(data), "fl_object%" if start else "")
    body = [USE, *uses, "type(fl_view), intent(inout) :: fl_described(0:*)", *declarations, *start, *lines]
    header = f"subroutine {owner.private_symbol}(fl_described) bind(c)"
    copies.add_declaration(scope.unit, [f"public :: {owner.private_symbol}"])  # or gfortran 16 would hide it
    copies.add_procedure(scope.unit, [header, *indented(body), "end subroutine"])
