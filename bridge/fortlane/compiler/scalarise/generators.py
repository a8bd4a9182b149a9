"""Which procedures `random=` names, and whether each gives uniform or normal numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, get_args

from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.analysis.effects import effects_of, written_variables
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Apply, Const, DerivedType, Generic, If, Procedure, Variable
from fortlane.compiler.ir.walk import subexpressions, variables
from fortlane.errors import ManifestError, UnsupportedError

Distribution = Literal["uniform", "normal"]
_NORMAL_NAME = re.compile(r"norm|gaus|gasdev|randn|rnor|box_?mul")
_SHAPING = {"log", "log10", "exp", "sqrt", "sin", "cos", "tan", "erf", "erfc"}  # no uniform generator needs these


class Generators:
    """The generators of one op."""

    def __init__(self, program: Program, entry: Entry) -> None:
        self._program, self._entry = program, entry
        self._aliases = {procedure: word for word in entry.random for procedure in self._behind(word)}

    def word_for(self, procedure: Procedure) -> str | None:
        """Return the value of `random=` that names a procedure, if one does."""
        names = (procedure.name, f"{procedure.module}::{procedure.name}")
        return next((word for word in self._entry.random if _name(word) in names), self._aliases.get(procedure))

    def distribution(self, generator: Procedure) -> Distribution:
        """Return what the manifest says of a generator, or else what its name and its formulas agree on."""
        word = self.word_for(generator) or generator.name
        for stated in get_args(Distribution):
            if word.endswith(f":{stated}"):
                return stated  # type: ignore[no-any-return]
        if found := likely_distribution(generator, _name(word)):
            return found
        cause = f"fortlane cannot tell whether `{generator.name}` gives uniform or standard normal numbers."
        remedy = (
            f"Write random=({word}:uniform) or random=({word}:normal). "
            "If it gives neither, name the uniform generator that it calls."
        )
        raise ManifestError(cause, self._entry.at, remedy)

    def _behind(self, word: str) -> Iterator[Procedure]:
        """Yield the specific procedures of a generic name, or of a binding and all that override it."""
        owner, _, name = _name(word).rpartition("::")[2].rpartition("%")
        types: list[DerivedType] = []
        for scope in self._program.modules.values():
            with suppress(UnsupportedError):
                is_generic = not owner and any(face.name == name for face in scope.unit.interfaces)
                if is_generic and isinstance(generic := scope.lookup(name), Generic):
                    yield from generic.specifics
                for type_name, lines in scope.unit.types.items():
                    if "extends(" in lines[0].key or any(name in line.key for line in lines):
                        types += [found for found in [scope.derived_type(type_name)] if name in found.bindings]
        types = [found for found in types if owner in (base.name for base in found.lineage)] or types
        families = sorted({next(base.name for base in found.lineage[::-1] if name in base.bindings) for found in types})
        if families[1:] and not any(unit.name == name for unit in self._program.units()):
            choices = " or ".join(f"`{family}%{name}`" for family in families)
            raise ManifestError(f"several types have a binding `{name}`.", self._entry.at, f"Write {choices}.")
        for bindings in (found.bindings for found in types if not families[1:]):
            specifics = (bindings[specific].procedure for specific in bindings[name].specifics or (name,))
            yield from filter(None, specifics)


def _name(word: str) -> str:
    return re.sub(r":(uniform|normal)$", "", word) if re.search(r"[^:]:\w+$", word) else word


def likely_distribution(generator: Procedure, alias: str = "") -> Distribution | None:
    """Return the distribution that a generator's formulas and its name leave no doubt of."""
    operations, subtracts_six = set[str](), False
    for procedure in reachable(generator, callees):
        exprs = effects_of(procedure).expressions if procedure.resolve_body else ()
        for part in (part for expr in exprs for part in subexpressions(expr)):
            operations |= {part.name} if isinstance(part, Apply) else set()
            subtracts_six |= isinstance(part, Apply) and part.type.base == "real" and _has_six(part)
    is_shaped = subtracts_six or not operations.isdisjoint(_SHAPING)  # a sum of twelve draws has the mean 6
    is_named = bool(_NORMAL_NAME.search(f"{generator.name} {alias}"))
    is_box_muller = {"log", "sqrt"} <= operations and not operations.isdisjoint(("sin", "cos"))
    if is_shaped:
        return "normal" if is_named or (is_box_muller and len(outputs_of(generator)) == 1) else None
    return None if is_named else "uniform"


def _has_six(operation: Apply) -> bool:
    literals = (str(operand.value) for operand in operation.args if isinstance(operand, Const))
    return operation.name in ("-", "neg") and any(re.fullmatch(r"6(\.0*)?([de][-+]?0+)?", text) for text in literals)


def callees(procedure: Procedure) -> list[Procedure]:
    calls = effects_of(procedure).calls if procedure.resolve_body else ()
    return [call.procedure for call in calls if isinstance(call.procedure, Procedure)]


def outputs_of(generator: Procedure) -> list[Variable]:
    """Return the variables in which a generator with source gives its numbers."""
    signature = generator.signature
    if signature.result:
        return [signature.result]
    return [dummy for dummy in signature.dummies if dummy.type.base == "real" and dummy in written_variables(generator)]


def parameters_of(generator: Procedure) -> list[Variable]:
    """Return the real dummies that shape a generator's numbers, such as a mean. One that it tests selects a mode."""
    effects = effects_of(generator)
    read = {found.root for found in effects.accesses} - written_variables(generator)
    if likely_distribution(generator) == "uniform":
        read -= variables(*(stmt.test for stmt in effects.statements if isinstance(stmt, If)))
    return [dummy for dummy in generator.signature.dummies if dummy.type.base == "real" and dummy in read]
