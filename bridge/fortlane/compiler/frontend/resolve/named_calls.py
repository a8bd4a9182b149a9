"""What a unit may call, judged from the names in its statements.

Lowering every body of a large program would take too long, and no construct can hide a name. So questions about
all that a routine reaches are answered from here, and err on the side of a call that never happens.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import NAME, outline
from fortlane.compiler.frontend.read.units import BLOCK, USE, Unit
from fortlane.compiler.frontend.resolve import ieee
from fortlane.compiler.frontend.resolve.headers import entry_points, read_header
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.specifications import is_specification
from fortlane.compiler.ir import Generic, Procedure, Variable
from fortlane.compiler.ir.entities import specific_procedures
from fortlane.compiler.ir.intrinsics import DOUBLES, INTRINSICS, OTHERS, SPECIFICS
from fortlane.errors import Location, UnsupportedError

HARMLESS = {"cpu_time", "system_clock", "sleep", "move_alloc", "mvbits"}  # they touch their arguments alone
_ALSO_KNOWN = """flush date_and_time get_command get_command_argument get_environment_variable c_loc c_f_pointer
    c_associated c_sizeof character complex integer logical abort exit"""
_KNOWN = {*INTRINSICS, *SPECIFICS, *DOUBLES, *OTHERS, *HARMLESS, *ieee.FUNCTIONS, *_ALSO_KNOWN.split()}
_CALL = re.compile(rf"(?:^|\))call(?:[^=]*(%))?({NAME})(?=\(|$)")
_FUNCTION = re.compile(rf"(?:(%)|[=(,+\-*/:<>.\[])({NAME})(?=\()")
_WHOLE_NAME = re.compile(rf"(?<![%a-z_$])({NAME})")
_AFTER_KEYWORD = re.compile(
    rf"(?:^|[):])(?:call|do(?:\d+,?)?|print|read|rewind|backspace|endfile|flush|return|goto|pause|(?:error)?stop|save|data"
    rf"|assign\d+to)({NAME})",
    re.MULTILINE,
)
# In an outline: a function that starts the list of a transfer, or stands right after a keyword.
_FIRST_OPERAND = re.compile(
    rf"(?:if\(\))?(?:(?:read|write|goto)\(\)|return|(?:error)?stop|print|read|rewind|backspace|endfile|flush)({NAME})\([^=]*"
)
_MAY_HAVE_OPERAND = re.compile("read|write|goto|return|stop|print|rewind|backspace|endfile|flush")
_SAVES = re.compile(
    r"^(?:save|data|static)|,(?:save|static)[,:]"
    r"|^(?!parameter|common|namelist|use|format|bind|generic|enumerator|.*,parameter(?:,.*)?::).*(?:/$|/,|::[^=]*=)"
)
_ALIAS = re.compile(rf"({NAME})=>(?=([\w$,]+))")
_IMPLIED = re.compile(r"(?:^final(?:::)?|\)=>)([\w$,]+)$")
_FINAL_OR_ASSIGNMENT = re.compile(r"final(?:::)?\w[\w$,]*$|generic.*::assignment\(=\)")


def saves(statement: Statement) -> bool:
    """Return whether a statement may make a local variable keep its value between calls."""
    return bool(_SAVES.search(statement.key)) and is_specification(statement)


class CallIndex:
    """The procedures of a program, by each name under which they may be called. `calls_of` takes a unit."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.calls_of = cache(lambda unit: NamedCalls(self, unit, self._statements_of(unit), unit.children))

    def _statements_of(self, unit: Unit) -> Sequence[Statement]:
        """Return a unit's statements, and the declarations that its header or its separate interface makes for it."""
        described = self.program.interface_of(unit) if unit.kind == "procedure" else None
        declared = list(described.statements) if described else []
        header = (described or unit).header
        if "character" in header.key and (spelt := read_header(described or unit).type):
            declared.append(replace(header, key=f"character({spelt.parameters or spelt.star})"))
        return [*declared, *unit.statements] if declared else unit.statements

    @cached_property
    def units(self) -> dict[str, list[Unit]]:
        """The units by their own names, and by those of ENTRY points, generics, bindings and renamings."""
        units: dict[str, list[Unit]] = {}
        aliases = []
        for unit in self.program.units():
            if unit.kind not in ("module", "submodule", "program"):
                for name in (unit.name, *(entry.name for entry in entry_points(unit))):
                    units.setdefault(name, []).append(unit)
            for face in unit.interfaces:
                aliases += [(face.name, name) for name in face.specifics]
            for line in (
                line for lines in (unit.statements, *unit.types.values()) for line in lines if "=>" in line.key
            ):
                for alias, names in _ALIAS.findall(line.key):
                    aliases += [
                        (alias, name) for name in names.split(",")[: None if line.key.startswith("generic") else 1]
                    ]
        is_growing = True
        while is_growing:  # a generic binding names other bindings, and what is renamed may be renamed again
            is_growing = False
            for alias, name in aliases:
                known = units.get(alias, [])
                units[alias] = list(dict.fromkeys([*known, *units.get(name, ())]))
                is_growing |= len(units[alias]) > len(known)
        return units

    @cached_property
    def _type_lines(self) -> list[str]:
        return [line.key for unit in self.program.units() for lines in unit.types.values() for line in lines]

    @cached_property
    def has_hidden_calls(self) -> bool:
        """Whether a type has a final procedure or a bound assignment, which the compiler calls with no statement."""
        return any(map(_FINAL_OR_ASSIGNMENT.match, self._type_lines))

    def implied(self) -> list[list[Unit]]:
        """Return the units behind each operator, assignment and final procedure, which no statement calls by name."""
        names = [name for line in self._type_lines for listed in _IMPLIED.findall(line) for name in listed.split(",")]
        names += [face.name for unit in self.program.units() for face in unit.interfaces if "(" in face.name]
        return [self.units.get(name, []) for name in set(names)]

    @cached_property
    def pointer_components(self) -> set[str]:
        lists = (line.partition("::")[2] for line in self._type_lines if re.match(r"procedure.*,pointer\b", line))
        return {item.partition("=>")[0] for listed in lists for item in listed.split(",")}

    @cached_property
    def sourceless_bindings(self) -> set[str]:
        """The bindings whose procedures have no source, and the generic bindings that list one of those."""
        found: set[str] = set()
        for line in sorted(self._type_lines, reverse=True):  # `procedure` comes before `generic`
            attributes, _, listed = line.partition("::")
            if line.startswith("generic") and not found.isdisjoint(listed.partition("=>")[2].split(",")):
                found.add(listed.partition("=>")[0])
            elif re.match(r"procedure(,|$)", attributes) and listed:
                pairs = (item.split("=>") for item in listed.split(","))
                found.update(pair[0] for pair in pairs if not self.units.get(pair[-1]))
        return found


class NamedCalls:
    """The calls in some statements of a unit. The `internal` procedures count as called too."""

    def __init__(
        self, index: CallIndex, unit: Unit, statements: Sequence[Statement], internal: Sequence[Unit] = ()
    ) -> None:
        self._index, self.statements, self._internal = index, statements, internal
        self.unit, self._scope = unit, index.program.scope(unit)

    @cached_property
    def _words(self) -> list[tuple[str, str, str]]:
        """Each name, between the `%` before it and the `(` after it, if it has them. A `use` calls nothing."""
        keys = (statement.key for statement in self.statements if not USE.fullmatch(statement.key))
        text = re.sub(r"([\n)])call", r"\1 ", "".join(f"\n{key}" for key in keys))
        first = (("", name, "(") for name in self._first_operands)
        return list(dict.fromkeys([*re.findall(rf"(%?)({NAME})(\(?)", text), *first]))

    @cached_property
    def _first_operands(self) -> list[str]:
        keys = (statement.key for statement in self.statements if _MAY_HAVE_OPERAND.search(statement.key))
        return [found[1] for key in keys if (found := _FIRST_OPERAND.fullmatch(outline(key)))]

    @cached_property
    def _has_inner_scope(self) -> bool:
        """Whether a `block` or a separate interface may give a name another meaning than the unit's scope does."""
        keys = [statement.key for statement in self.statements]
        if sum(bool(USE.fullmatch(key)) for key in keys) > len(self._scope.specification.uses):
            return True
        declares = any("external" in key or key.startswith("procedure(") for key in keys)
        return (declares and any(map(BLOCK.fullmatch, keys))) or any(face.block for face in self.unit.interfaces)

    @cached_property
    def names(self) -> frozenset[str]:
        """Every name in them that is not a component's. A keyword may be joined to the name after it, so both count."""
        texts = "\n".join(statement.key for statement in self.statements if not USE.fullmatch(statement.key))
        return frozenset([*_WHOLE_NAME.findall(texts), *_AFTER_KEYWORD.findall(texts)])

    @cached_property
    def bare_names(self) -> frozenset[str]:
        """The names that may be whole arguments or the targets of pointers."""
        texts = "\n".join(statement.key for statement in self.statements if not is_specification(statement))
        return frozenset(re.findall(rf"(?<=[(,=>])({NAME})(?=[,)]|$)", texts, re.MULTILINE))

    def functions(self, pattern: re.Pattern[str]) -> list[str]:
        """Return the functions that they refer to, of those whose names match a pattern."""
        names = (name for member, name, bracket in self._words if bracket and not member and pattern.fullmatch(name))
        return [name for name in names if not (isinstance(found := self._scope.find(name), Variable) and found.dims)]

    @cached_property
    def subroutines(self) -> list[str]:
        keys = (outline(statement.key) for statement in self.statements if "call" in statement.key)
        return [name for key in keys for member, name in _CALL.findall(key) if not member]

    def calls_external(self, name: str) -> bool:
        """Return whether they call a procedure of this name that is declared but has no source, unlike an intrinsic."""
        if ("", name, "(") not in self._words:
            return False
        return isinstance(found := self._scope.find(name), Procedure) and found.resolve_body is None

    def place_of(self, name: str) -> Location:
        """Return the first line that calls one of `functions` or `subroutines`."""
        call = re.compile(rf"call{re.escape(name)}(\(|$)" if name in self.subroutines else rf"{re.escape(name)}\(")
        return next(statement.at for statement in self.statements if call.search(statement.key))

    @cached_property
    def saved_at(self) -> Location | None:
        """The first line that makes a local variable keep its value between calls."""
        return next((statement.at for statement in self.statements if saves(statement)), None)

    @cached_property
    def callees(self) -> list[NamedCalls]:
        named = (unit for member, name, _ in self._words for unit in self._meant(name, bool(member)))
        return [self._index.calls_of(unit) for unit in dict.fromkeys((*self._internal, *named))]

    def _meant(self, name: str, is_member: bool) -> list[Unit]:
        """Return the units that a name stands for here, or all that it might if it cannot be resolved."""
        units = self._index.units.get(name, [])
        if is_member or not units or self._has_inner_scope:
            return units
        try:
            found = self._scope.lookup(name)
        except UnsupportedError:
            return units
        if isinstance(found, Procedure | Generic):
            return [
                unit
                for procedure in specific_procedures(found)
                for unit in self._index.units.get(procedure.name, ())
                if not procedure.module
                or (unit.parent and procedure.module in (unit.parent.name, *unit.parent.ancestors))
            ]
        if isinstance(found, Variable) and found.type.base != "procedure":
            # The type of an external function is declared like that of a scalar.
            return [unit for unit in units if unit.parent is None and unit.kind == "function" and not found.dims]
        return units if found else [unit for unit in units if unit.parent is None]

    @property
    def has_unknown_callee(self) -> bool:
        return bool(self.unknown_callees)

    @cached_property
    def unknown_callees(self) -> list[tuple[bool, str]]:
        """The dummy procedures, procedure pointers and routines without source in them, and which are members."""
        unbound: list[tuple[bool, str]] = []
        named: set[tuple[str, str, bool]] = set()
        for key in (statement.key for statement in self.statements if not is_specification(statement)):
            calls = _CALL.findall(outline(key)) if "call" in key else []
            unbound += [(True, name) for member, name in calls if member and not self._index.units.get(name)]
            named.update((member, name, ":" in key) for member, name in (*calls, *_FUNCTION.findall(key)))
        named.update(("", name, True) for name in self._first_operands)
        members = self._index.pointer_components, self._index.sourceless_bindings
        return unbound + [
            (bool(member), name)
            for member, name, has_colon in sorted(named)
            if (any(name in listed for listed in members) if member else self._is_unknown(name, has_colon))
        ]

    def _is_unknown(self, name: str, has_colon: bool) -> bool:
        try:
            found = self._scope.lookup(name)
        except UnsupportedError:
            return True
        if isinstance(found, Procedure | Generic):
            return name not in _KNOWN and any(callee.resolve_body is None for callee in specific_procedures(found))
        if isinstance(found, Variable):
            if found.dims or (found.type.base == "character" and has_colon):
                return False
            if found.type.base == "procedure" or found.storage == "dummy":
                return True
        elif found is not None:  # a type's constructor
            return False
        return name not in _KNOWN and name not in self._index.program.externals
