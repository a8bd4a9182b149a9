"""Patches that make the original draw the same random numbers, and round in the same way, as the drivers."""

from __future__ import annotations

import re

from fortlane.emit.copies import Copies
from fortlane.errors import UnsupportedError
from fortlane.inline.calls import Inliner
from fortlane.inline.powers import must_be_hidden
from fortlane.ir import Procedure
from fortlane.read.index import Unit
from fortlane.read.scan import Statement
from fortlane.read.text import STRING, bracketed, is_assignment
from fortlane.resolve.bodies import first_action
from fortlane.resolve.expressions import Lowering
from fortlane.resolve.program import Program

_REAL = r"(?:\d*\.\d+|\d+\.(?![a-z]+\.)|\d+(?=[de][-+]?\d))(?:[de][-+]?\d+)?(?:_\w+)?"
_PRIMARY = re.compile(rf"\s*(?:(%\s*)?[a-z][\w$]*|{_REAL}|(?=\())", re.IGNORECASE)  # or one piece of it


class Originals:
    def __init__(self, program: Program, copies: Copies) -> None:
        self.program, self.copies = program, copies
        self._generators: set[Procedure] = set()
        self._patched: set[Statement] = set()

    def adapt(self, inliner: Inliner, kernel: Procedure) -> None:
        random = inliner.entry.random
        for procedure in (kernel, *inliner.reached):
            if procedure.resolve_body is None or "statement" in procedure.attributes:
                if procedure.name in random and procedure.name != "random_number":
                    raise UnsupportedError(f"the generator `{procedure.name}` without its source")
                continue
            unit = self.program.unit_of(procedure)
            if procedure.name in random:
                self._redirect(procedure, unit)
                continue
            if "random_number" in random and any("callrandom_number(" in each.key for each in unit.statements):
                self.copies.add_use(unit, "use fortlane_loops, only: random_number => fl_random_number")
            for statement in unit.statements:
                is_delicate = statement.at in inliner.hidden_powers or statement.at in inliner.out.products
                if is_delicate and statement not in self._patched:
                    self._patch(statement, unit, inliner.top.optimised)

    def _redirect(self, generator: Procedure, unit: Unit) -> None:
        if generator in self._generators:
            return
        self._generators.add(generator)
        signature = generator.signature
        output = signature.result or next(each for each in signature.dummies if each.type.base == "real")
        self.copies.add_use(unit, "use fortlane_loops, only: fl_random_number, fl_streaming")
        lines = ["if (fl_streaming()) then", f"call fl_random_number({output.name})", "return", "end if"]
        self.copies.insert_before(first_action(self.program.scope(unit)), lines)

    def _patch(self, statement: Statement, unit: Unit, optimised: bool) -> None:
        self._patched.add(statement)
        if not is_assignment(statement.key) and re.match(r"([\w$]+:)?do(?!\d*,?while\()", statement.key):
            return  # the header of a migrated loop has a patch of its own
        scope = self.program.scope(unit)
        text = _with_exponents_hidden(statement.text, Lowering(scope, statement.at), optimised)
        if text != statement.text:
            self.copies.add_use(unit, "use fortlane_loops, only: fl_hidden")
        if "matmul(" in statement.key and scope.lookup("transpose") is None:
            text = _with_transposes_copied(text)
        if text != statement.text:
            self.copies.replace(statement, [f"{statement.label or ''} {text}"])


def _with_transposes_copied(text: str) -> str:
    """gfortran inlines the product of a copy and a vector, but calls its library for a transpose itself."""
    for found in reversed(list(re.finditer(rf"{STRING.pattern}|(?<![\w$%])(?P<name>transpose)\s*\(", text, re.I))):
        if found["name"]:
            end = len(text) - len(bracketed(text[found.start() :])[2])
            text = f"{text[: found.start()]}({text[found.start() : end]}){text[end:]}"
    return text


def _with_exponents_hidden(text: str, lower: Lowering, optimised: bool) -> str:
    """Whether the compiler finds a variable exponent to be constant is its own choice, and changes the bits."""
    for operator in reversed(list(re.finditer(rf"{STRING.pattern}|(\*\*)", text))):
        start = end = operator.end()
        while operator[1] and (step := _PRIMARY.match(text[end:])):
            if end > start and not step[1] and step[0].strip():
                break
            end = end + step.end() if step[0].strip() else len(text) - len(bracketed(text[end:])[2])
        if end > start and _is_variable_exponent(lower, text[start:end], optimised):
            text = f"{text[:start]}fl_hidden({text[start:end]}){text[end:]}"
    return text


def _is_variable_exponent(lower: Lowering, text: str, optimised: bool) -> bool:
    try:
        return must_be_hidden(lower(text), optimised)
    except UnsupportedError:
        return False
