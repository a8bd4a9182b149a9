"""The procedures that define operators on a derived type, by a generic binding or by an interface block."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from fortlane.compiler.frontend.read.syntax import DOTTED
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import Binding, DerivedType, Procedure
from fortlane.errors import UnsupportedError

_SYNONYMS = DOTTED | {".xor.": ".neqv."}
# These are bound even if private, since Python would otherwise compare identities.
_EQUALITIES = ("==", "/=")


def _symbol(name: str) -> str:
    """Return the operator in a generic's name, `=` for an assignment, and else nothing."""
    found = re.fullmatch(r"(?:operator|assignment)\((.+)\)", name)
    return _SYNONYMS.get(found[1], found[1]) if found else ""


def specifics_of(derived: DerivedType, name: str) -> list[Binding]:
    """Return the specific bindings behind a name. A generic binding includes those of its parent's."""
    return [derived.bindings[specific] for specific in dict.fromkeys(derived.bindings[name].specifics or [name])]


class DefinedOperators:
    def __init__(self, program: Program) -> None:
        self.program = program

    def of(self, derived: DerivedType) -> dict[str, list[Binding]]:
        """Return what takes an object of this type, by operator. Only a type-bound procedure has a passed dummy."""
        found: dict[str, list[Binding]] = {}
        for name, binding in derived.bindings.items():
            if (symbol := _symbol(name)) and (not binding.private or symbol in _EQUALITIES):
                found.setdefault(symbol, []).extend(specifics_of(derived, name))
        for symbol, procedure in self._interfaces:
            if _takes(procedure, derived):
                found.setdefault(symbol, []).append(Binding(procedure, None))
        return found

    @cached_property
    def _interfaces(self) -> list[tuple[str, Procedure]]:
        return list(dict.fromkeys(pair for scope in self.program.modules.values() for pair in _declared(scope)))


def _declared(scope: Scope) -> Iterator[tuple[str, Procedure]]:
    for interface in scope.unit.interfaces:
        if (symbol := _symbol(interface.name)) and (symbol in _EQUALITIES or scope.is_public(interface.name)):
            for name in interface.specifics:
                yield symbol, scope.specific(name)


def _takes(procedure: Procedure, derived: DerivedType) -> bool:
    """Return whether a dummy accepts this type. One that cannot be read counts for the types of its module."""
    try:
        types = [dummy.type for dummy in procedure.signature.dummies]
    except UnsupportedError:
        return procedure.module == derived.module
    if procedure.module == derived.module and any(of.base == "any" for of in types):
        return True
    return any(of.derived is derived or (of.polymorphic and of.derived in derived.lineage[1:]) for of in types)
