"""Declarations of a procedure's dummies in a generated scope, with all that their bounds and lengths mention."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from fortlane.abi.kinds import OUTPUT_LENGTH
from fortlane.compiler.bindings.shim_modules import Imports, identifier, indented
from fortlane.compiler.fortran_text.call_sites import declare_common
from fortlane.compiler.fortran_text.expressions import expression
from fortlane.compiler.frontend.read.text import split
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import Attr, Dim, Expr, Invoke, Procedure, ProcedureAttr, Ref, Signature, Variable
from fortlane.compiler.ir.fold import constant_bounds, length_of
from fortlane.compiler.ir.walk import subexpressions
from fortlane.errors import UnsupportedError

_ATTRIBUTES = (
    Attr.OPTIONAL,
    Attr.VALUE,
    Attr.ALLOCATABLE,
    Attr.POINTER,
    Attr.TARGET,
    Attr.CONTIGUOUS,
    Attr.VOLATILE,
    Attr.ASYNCHRONOUS,
)


def local_name(variable: Variable) -> str:
    return f"a_{variable.name}" if len(variable.name) <= 56 else identifier("a", variable.name)


def is_explicit(variable: Variable) -> bool:
    """Return whether a variable is an array of explicit shape or of assumed size."""
    return bool(variable.dims) and (variable.dims[-1].upper is not None or variable.dims[-1].assumed_size)


def is_open_ended(scope: Scope, variable: Variable) -> bool:
    """Return whether an array's last extent is spelt `1`, as it was before Fortran had `*`."""
    declared = scope.specification.names.get(variable.name)
    return variable.storage in ("dummy", "common") and declared is not None and split(declared.dims)[-1] == "1"


def closure(expressions: Iterable[Expr]) -> Iterator[Expr]:
    """Yield every subexpression, and those in the declarations of the dummies and locals among them."""
    for expr in expressions:
        for inner in subexpressions(expr):
            yield inner
            if isinstance(inner, Ref) and inner.root.storage in ("dummy", "local"):
                yield from closure(inner.root.sizes)
                if inner.root.is_parameter and inner.root.initial:
                    yield from closure([inner.root.initial])


def common_block(scope: Scope, block: str, imports: Imports) -> tuple[list[str], dict[Variable, str]]:
    """Return the declaration of a COMMON block as a scope has it, and the names that its variables get there."""
    aliases = {variable: identifier("c", block, variable.name) for variable in scope.common(block)}
    for variable in aliases:
        has_shape = variable.has(Attr.POINTER) or constant_bounds(variable) is not None
        has_length = variable.type.base != "character" or length_of(variable.type) is not None
        if not (has_shape and has_length) or variable.type.base in ("any", "procedure"):
            raise UnsupportedError(f"the size of `{variable.name}` in common /{block}/", variable.at)
    return declare_common(scope, block, aliases, lambda of: imports.type_name(of, str(length_of(of)))), aliases


class Declarer:
    """Declarations in an order that the compiler accepts. `scope` is that of the user's procedure."""

    def __init__(self, scope: Scope, host: str = "") -> None:
        self.scope, self.imports = scope, Imports(host)
        self.lines: list[str] = []
        self.names: dict[Variable, str] = {}
        self.spell: Callable[[Variable], str] = local_name
        self.read_only = False  # declare dummies as intent(in), whatever they were

    def text(self, expr: Expr) -> str:
        for inner in subexpressions(expr):
            if isinstance(inner, Invoke):
                self._function(inner)
            for part in inner.parts if isinstance(inner, Ref) and not self.imports.host else ():
                if part.variable.has(Attr.PRIVATE):
                    raise UnsupportedError(f"the private `{part.variable.name}` in a bound", self.scope.unit.header.at)
        return expression(expr, self.name)

    def _function(self, invoke: Invoke) -> None:
        called = invoke.procedure
        if not isinstance(called, Procedure) or not called.module:
            raise UnsupportedError(f"a bound that calls the external `{called.name}`", self.scope.unit.header.at)
        if called.has(ProcedureAttr.PRIVATE) and called.module != self.imports.host:
            raise UnsupportedError(f"a bound that calls the private `{called.name}`", self.scope.unit.header.at)
        self.imports.name(called.module, called.name, renamed=False)

    def name(self, variable: Variable) -> str:
        if variable not in self.names:
            if variable.storage == "module" and variable.owner not in self.scope.program.submodules:
                self.names[variable] = self.imports.name(variable.owner, variable.name)
            elif variable.storage == "common":
                self._common(variable)
            else:
                self.declare(variable)
        return self.names[variable]

    def _common(self, variable: Variable) -> None:
        for name, module in self.scope.program.modules.items():
            if module.entities.get(variable.name) is variable:
                self.names[variable] = self.imports.name(name, variable.name)
                return
        lines, aliases = common_block(self.scope, variable.owner, self.imports)
        self.lines += lines
        self.names |= aliases

    def declare(self, variable: Variable, exact: bool = True) -> None:
        """Declare a variable. Unless `exact`, bounds and lengths that do not change how it is passed are left open."""
        of, name = variable.type, self.spell(variable)
        is_constant = variable.is_parameter and variable.initial is not None
        if variable.has(Attr.UNREADABLE) or (variable.storage in ("local", "module") and not is_constant):
            raise UnsupportedError(f"`{variable.name}` in a declaration", variable.at)
        self.names[variable] = name
        if of.base == "procedure":
            pointer = "procedure(), pointer" if variable.has(Attr.POINTER) else "external"
            self.lines.append(f"{pointer} :: {name}")
            if variable.has(Attr.OPTIONAL):
                self.lines.append(f"optional :: {name}")
            return
        length: str = of.length if isinstance(of.length, str) else "*"
        if of.length is not None and not isinstance(of.length, str) and (exact or length_of(of) is not None):
            length = self.text(of.length)
        if length == "*" and variable.storage == "result":
            length = str(OUTPUT_LENGTH)
        shape = ", ".join(map(self._dimension, variable.dims)) if exact or not is_explicit(variable) else "*"
        shape = ".." if variable.has(Attr.ASSUMED_RANK) else shape
        kept = (Attr.ALLOCATABLE, Attr.POINTER) if self.read_only else _ATTRIBUTES
        attributes: list[str] = [attribute for attribute in kept if variable.has(attribute)]
        intent = "in" if self.read_only and variable.storage == "dummy" else variable.intent
        attributes += [f"intent({intent})"] if intent else ["parameter"] if is_constant else []
        value = f" = {self.text(variable.initial)}" if is_constant and variable.initial else ""
        words = ", ".join([self.imports.type_name(of, length), *attributes])
        self.lines.append(f"{words} :: {name}{f'({shape})' if shape else ''}{value}")

    def _dimension(self, dim: Dim) -> str:
        lower, upper = (self.text(bound) if bound is not None else "" for bound in (dim.lower, dim.upper))
        return f"{lower}:{'*' if dim.assumed_size else upper}"


def procedure_head(
    scope: Scope, signature: Signature, name: str, exact: bool, suffix: str = "", keeps_names: bool = False
) -> list[str]:
    """Return the header and declarations of a procedure with this signature.

    Its dummies have `local_name`s, unless it `keeps_names`. gfortran compares the bounds of two interfaces by name.
    """
    declarer, result = Declarer(scope), signature.result
    declarer.spell = lambda variable: (
        variable.name if keeps_names and variable.storage == "dummy" else local_name(variable)
    )
    for variable in [*filter(None, [result]), *signature.dummies]:
        if variable not in declarer.names:
            declarer.declare(variable, exact or variable is result)
    dummies = ", ".join(map(declarer.spell, signature.dummies))
    head = f"function {name}({dummies}) result({local_name(result)})" if result else f"subroutine {name}({dummies})"
    return [f"{head} {suffix}".strip(), *indented([*declarer.imports.lines, *declarer.lines])]


def interface_block(head: list[str], prefix: str = "") -> list[str]:
    return ["interface", *indented([prefix + head[0], *head[1:], f"end {head[0].split()[0]}"]), "end interface"]


def binding_suffix(header: str) -> str:
    found = re.search(r"\bbind\s*\([^()]*\)(?=\s*(result\s*\(.*\))?\s*$)", header, re.IGNORECASE)
    return found[0] if found else ""
