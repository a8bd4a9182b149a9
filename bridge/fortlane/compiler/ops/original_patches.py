"""Patches that make the original draw the same random numbers, and round in the same way, as the drivers."""

from __future__ import annotations

import re
from collections.abc import Collection

from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.text import STRING, bracketed, is_assignment
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.bodies import first_action
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.gfortran_rules.powers import is_product, must_be_hidden
from fortlane.compiler.ir import Expr, Procedure, ProcedureAttr
from fortlane.compiler.ir.fold import apply
from fortlane.compiler.ir.walk import is_constant
from fortlane.compiler.scalarise.generators import Distribution, outputs_of
from fortlane.compiler.scalarise.inline.inliner import Inliner
from fortlane.errors import Location, ManifestError, UnsupportedError

_REAL = r"(?:\d*\.\d+|\d+\.(?![a-z]+\.)|\d+(?=[de][-+]?\d))(?:[de][-+]?\d+)?(?:_\w+)?"
_GROUP = re.compile(r"[([][^][()]*[])]")
_PRIMARY = re.compile(rf"\s*(?:(%\s*)?[a-z][\w$]*|{_REAL}|\d+(?:_\w+)?|(?=\())", re.IGNORECASE)  # or one piece of it


class Originals:
    """Patches the user's procedures that ops have inlined, each of them once."""

    def __init__(self, program: Program, copies: Copies) -> None:
        self.program, self.copies = program, copies
        self._generators: dict[Procedure, Distribution | None] = {}  # None for one that an op with streams inlines
        self._patched: set[Statement] = set()

    def adapt(self, inliner: Inliner, kernel: Procedure, foldable: Collection[Location]) -> None:
        """Patch what an op has inlined. `foldable` holds the lines with a power whose base might become a constant."""
        random = inliner.streams.replaced
        for procedure in (kernel, *inliner.reached):
            if procedure.resolve_body is None or procedure.has(ProcedureAttr.STATEMENT_FUNCTION):
                if procedure in random and procedure.name != "random_number":
                    raise UnsupportedError(f"the generator `{procedure.name}` without its source")
                continue
            unit = self.program.unit_of(procedure)
            if random and self._is_new(procedure, random.get(procedure), inliner.entry) and procedure in random:
                self._redirect(procedure, unit, random[procedure])
            if procedure in random:
                continue
            draws = ("callrandom_number(" in statement.key for statement in unit.statements)
            if "random_number" in inliner.entry.random and any(draws):
                self.copies.add_use(unit, "use fortlane_loops, only: random_number => fl_random_number")
            for statement in unit.statements:
                may_round_otherwise = statement.at in inliner.hidden_powers or statement.at in inliner.out.products
                if (may_round_otherwise or statement.at in foldable) and statement not in self._patched:
                    self._patch(statement, unit, inliner.top.optimised)

    def _is_new(self, procedure: Procedure, distribution: Distribution | None, entry: Entry) -> bool:
        """Return whether no earlier op with streams has met a procedure. It has one original, so they must agree."""
        is_new = procedure not in self._generators
        if self._generators.setdefault(procedure, distribution) != distribution:
            cause = f"this op and an earlier one both call `{procedure.name}`, and differ in what `random=` says of it."
            raise ManifestError(cause, entry.at, "Name the same generators in both.")
        return is_new

    def _redirect(self, generator: Procedure, unit: Unit, distribution: Distribution) -> None:
        """Make a user's generator draw from the iteration's stream while one is open."""
        if self.program.way_into(generator) is not unit:
            raise UnsupportedError(f"the generator `{generator.name}`, which is an ENTRY point", generator.at)
        draw = "fl_random_number" if distribution == "uniform" else "fl_random_normal"
        self.copies.add_use(unit, f"use fortlane_loops, only: {draw}, fl_streaming")
        draws = [f"call {draw}({output.name})" for output in outputs_of(generator)]
        lines = ["if (fl_streaming()) then", *draws, "return", "end if"]
        self.copies.insert_at_start(first_action(self.program.scope(unit)), lines)

    def _patch(self, statement: Statement, unit: Unit, optimised: bool) -> None:
        self._patched.add(statement)
        if not is_assignment(statement.key) and re.match(r"([\w$]+:)?do(?!\d*,?while\()", statement.key):
            return  # the header of a migrated loop has a patch of its own
        scope = self.program.scope(unit).at(statement)
        text = _with_operands_hidden(statement.text, Lowering(scope, statement.at), optimised)
        if text != statement.text:
            self.copies.add_use(unit, "use fortlane_loops, only: fl_hidden")
        if "matmul(" in statement.key and scope.lookup("transpose") is None:
            text = _with_transposes_copied(text)
        if text != statement.text:
            self.copies.replace(statement, [f"{statement.label or ''} {text}"])


def _with_transposes_copied(text: str) -> str:
    """Bracket each `transpose`. gfortran inlines the product of a copy and a vector, but not that of a transpose."""
    for found in reversed(list(re.finditer(rf"{STRING.pattern}|(?<![\w$%])(?P<name>transpose)\s*\(", text, re.I))):
        if found["name"]:
            end = len(text) - len(bracketed(text[found.start() :])[2])
            text = f"{text[: found.start()]}({text[found.start() : end]}){text[end:]}"
    return text


def _with_operands_hidden(text: str, lower: Lowering, optimised: bool) -> str:
    """Hide the variable operands of powers. If the compiler finds one to be constant, that changes the bits."""
    hidden: list[tuple[int, int]] = []
    for operator in (found for found in re.finditer(rf"{STRING.pattern}|(\*\*)", text) if found[1]):
        place = len(text[: operator.start()].rstrip())
        start, end = _start_of_operand(text, place), _end_of_exponent(text, operator.end())
        base, exponent = _lowered(lower, text[start:place]), _lowered(lower, text[operator.end() : end])
        if exponent and must_be_hidden(exponent, optimised):
            hidden.append((operator.end(), end))
        elif optimised and base and exponent and not is_constant(base) and is_product(apply("**", base, exponent)):
            hidden.append((start, place))
    insertions = [pair for start, end in hidden for pair in ((start, "fl_hidden("), (end, ")"))]
    for place, inserted in sorted(insertions, reverse=True):
        text = text[:place] + inserted + text[place:]
    return text


def _end_of_exponent(text: str, start: int) -> int:
    """Return where an exponent ends. Powers group from the right, so that of `x**a**b` is `a**b`."""
    end = _end_of_operand(text, start)
    while operator := re.match(r"\s*\*\*", text[end:]):
        end = _end_of_operand(text, end + operator.end())
    return end


def _end_of_operand(text: str, start: int) -> int:
    end = start + len(sign[0]) if (sign := re.match(r"\s*[-+]", text[start:])) else start
    first = end
    if text[end:].lstrip().startswith("["):
        return end + _without_groups(text[end:]).index("\0") + 1
    while (step := _PRIMARY.match(text[end:])) and (end == first or step[1] or not step[0].strip()):
        end = end + step.end() if step[0].strip() else len(text) - len(bracketed(text[end:])[2])
    return end


def _start_of_operand(text: str, end: int) -> int:
    """Return where the designator, literal or bracket that ends at `end` starts."""
    group = r"(?:\s*<-*\0)"
    found = re.search(
        rf"(?:{_REAL}|(?:[a-z][\w$]*{group}*\s*%\s*)*[a-z][\w$]*{group}?|{group}|\d+(?:_\w+)?)$",
        _without_groups(text[:end]),
        re.I,
    )
    return found.start() if found else end


def _without_groups(text: str) -> str:
    """Return text of the same length, in which each outermost pair of brackets is `<`, dashes and a null."""
    bare = STRING.sub(lambda found: "_" * len(found[0]), text)
    while (emptied := _GROUP.sub(lambda found: f"<{'-' * (len(found[0]) - 2)}\0", bare)) != bare:
        bare = emptied
    return bare


def _lowered(lower: Lowering, text: str) -> Expr | None:
    try:
        return lower(text)
    except UnsupportedError:
        return None
