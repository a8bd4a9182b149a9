"""The parser of expressions. It knows no names, so `f(x)` is the same tree for an array and for a function."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from fortlane.compiler.frontend.read.text import NAME, squeezed
from fortlane.errors import UnsupportedError, UnsupportedSizeError

MAX_BRACKETS = 40
MAX_DEPTH = 2000  # operators that are applied one to the result of another, as in a long sum

_STRING = r"""(?:'(?:[^']|'')*'|"(?:[^"]|"")*")"""
_DIGITS = r"\d+\.(?![a-z]+\.)\d*|\.\d+"  # the dot of `1.eq.2` belongs to the operator
_EXPONENT = r"[edq][-+]?\d+"
_TOKEN = re.compile(
    rf"(?P<boz>[bozx]{_STRING}|{_STRING}[bozx])"
    rf"|(?P<character>(?:\w+_)?{_STRING})"
    rf"|(?P<real>(?:(?:{_DIGITS})(?:{_EXPONENT})?|\d+{_EXPONENT})(?:_\w+)?)"
    r"|(?P<integer>\d+(?:_\w+)?)"
    r"|(?P<logical>\.(?:true|false)\.(?:_\w+)?)"
    rf"|(?P<name>{NAME})"
    r"|(?P<mark>\.[a-z]+\.|\(/|/\)|\*\*|//|[=/<>]=|.)",
    re.IGNORECASE | re.DOTALL,
)
DOTTED = {".eq.": "==", ".ne.": "/=", ".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">="}
# The operators from the loosest to the tightest. One that the user defines for two operands is looser still.
_LEVELS = (
    (".eqv.", ".neqv.", ".xor."), (".or.",), (".and.",), (".not.",), tuple(DOTTED.values()), ("//",), ("+", "-"),
    ("*", "/"), ("**",),
)  # fmt: skip
_LEVEL = {operator: level for level, operators in enumerate(_LEVELS, 1) for operator in operators}


@dataclass(frozen=True)
class Constant:
    """A literal. `text` has no quotes and no kind, and `kind` is the number or name that gave one."""

    base: Literal["integer", "real", "logical", "character", "boz"]
    text: str
    kind: str = ""


@dataclass(frozen=True)
class ComplexConstant:
    real: Syntax
    imaginary: Syntax


@dataclass(frozen=True)
class Triplet:
    lower: Syntax | None
    upper: Syntax | None
    step: Syntax | None = None


@dataclass(frozen=True)
class Argument:
    """An argument or a subscript."""

    keyword: str
    value: Syntax | Triplet


@dataclass(frozen=True)
class Step:
    """One name of a designator. `arguments` is None if no parentheses follow it."""

    name: str
    arguments: tuple[Argument, ...] | None = None


@dataclass(frozen=True)
class Designator:
    """A variable or a reference to a procedure, such as `x`, `f(x)` or `a(i)%b`."""

    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Substring:
    """A range after a literal or after subscripts. `s(1:2)` alone is a Designator."""

    string: Syntax
    limits: Triplet


@dataclass(frozen=True)
class OperatorNode:
    """An operator with one or two operands, or "()" with one. Comparisons are spelt as symbols."""

    operator: str
    operands: tuple[Syntax, ...]


@dataclass(frozen=True)
class Constructor:
    """An array constructor. `type` is the text before its `::`, if any."""

    type: str
    items: tuple[Syntax, ...]


@dataclass(frozen=True)
class ImpliedLoop:
    """An implied loop. `bounds` holds the first value, the last, and perhaps the step."""

    items: tuple[Syntax, ...]
    index: str
    bounds: tuple[Syntax, ...]


Syntax = Constant | ComplexConstant | Designator | Substring | OperatorNode | Constructor | ImpliedLoop


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Syntax:
    """Return the tree of an expression or of an implied loop, or raise UnsupportedError."""
    parser = _Parser(squeezed(text))  # blanks mean nothing in fixed form
    tree = parser.expression()
    parser.expect("")
    return tree


def spellings_of_generic(name: str) -> list[str]:
    """Return the ways to write a generic name, such as `operator(==)` and `operator(.eq.)`."""
    pairs = ([f"operator({spelling})" for spelling in pair] for pair in DOTTED.items())
    return next((pair for pair in pairs if name in pair), [name])


def bare_name(node: Syntax | Triplet) -> str:
    """Return the name that is the whole of this tree, or an empty string."""
    is_bare = isinstance(node, Designator) and len(node.steps) == 1 and node.steps[0].arguments is None
    return node.steps[0].name if isinstance(node, Designator) and is_bare else ""


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = [(match.lastgroup or "", match[0]) for match in _TOKEN.finditer(text)]
        self._lowered = [DOTTED.get(word := token.lower(), word) for _, token in self.tokens]
        self.place, self.brackets = 0, 0
        self.depth = 0  # of the tree that was read last

    def peek(self, ahead: int = 0) -> str:
        """Return a coming token in lower case, or an empty string past the end."""
        place = self.place + ahead
        return self._lowered[place] if place < len(self._lowered) else ""

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self.place += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise UnsupportedError("a conditional expression" if self.peek() == "?" else "the syntax of this statement")

    def name(self) -> str:
        name = self.peek()
        self.expect(name if re.fullmatch(NAME, name) else "a name")
        return name

    def expression(self, loosest: int = 0) -> Syntax:
        """Read operands for as long as the operators between them bind at least as tightly as `loosest`."""
        left = self._signed(loosest)
        while (level := _level(operator := self.peek())) is not None and level >= loosest and operator != ".not.":
            self.place += 1
            depth = self.depth
            right = self.expression(level if operator == "**" else level + 1)
            left = self._operation(operator, (left, right), depth)
        return left

    def _signed(self, loosest: int) -> Syntax:
        """Read an operand. As in gfortran, a sign may follow an operator: `a*-b*c` is `(a*(-b))*c`."""
        operator = self.peek()
        if operator in ("+", "-", ".not."):
            self.place += 1
            return self._operation(operator, (self.expression(max(_LEVEL[operator] + 1, loosest)),))
        if _level(operator) == 0:
            self.place += 1
            return self._operation(operator, (self._primary(),))
        return self._primary()

    def _operation(self, operator: str, operands: tuple[Syntax, ...], depth: int = 0) -> OperatorNode:
        self.depth = max(self.depth, depth) + 1
        if self.depth > MAX_DEPTH:
            raise UnsupportedSizeError(f"an expression with a chain of over {MAX_DEPTH} operators")
        return OperatorNode(operator, operands)

    def _primary(self) -> Syntax:
        family, text = self.tokens[self.place] if self.place < len(self.tokens) else ("", "")
        self.depth = 0
        if family == "name":
            return self._substring(self._designator())
        if text in ("[", "(/"):
            return self._constructor("]" if text == "[" else "/)")
        if text == "(":
            return self._parenthesised()
        self.expect(self.peek() if family not in ("", "mark") else "an operand")
        if family == "boz":
            return Constant("boz", text.lower())
        if family == "character":
            kind, quote, inside = re.split("""_?(['"])""", text[:-1], maxsplit=1)
            return self._substring(Constant("character", inside.replace(quote * 2, quote), kind.lower()))
        digits, _, kind = text.lower().partition("_")
        return Constant("real" if family == "real" else "integer" if family == "integer" else "logical", digits, kind)

    def _designator(self) -> Designator:
        steps: list[Step] = []
        while not steps or self.accept("%"):
            steps.append(Step(self.name(), self._arguments() if self.peek() == "(" else None))
        return Designator(tuple(steps))

    def _substring(self, string: Syntax) -> Syntax:
        if self.peek() != "(":
            return string
        match self._arguments():
            case (Argument("", Triplet(step=None) as limits),):
                return Substring(string, limits)
        raise UnsupportedError("the syntax of this statement")

    def _list(self, read: Callable[[], object], closer: str) -> None:
        """Pass an opening bracket, and call `read` for each item up to the closing one."""
        self.place += 1
        self.brackets += 1
        if self.brackets > MAX_BRACKETS:
            raise UnsupportedSizeError(f"an expression with over {MAX_BRACKETS} levels of brackets")
        deepest, more = self.depth, self.peek() != closer
        while more:
            read()
            deepest, more = max(deepest, self.depth), self.accept(",")
        self.expect(closer)
        self.brackets, self.depth = self.brackets - 1, deepest

    def _arguments(self) -> tuple[Argument, ...]:
        arguments: list[Argument] = []
        self._list(lambda: arguments.append(self._argument()), ")")
        return tuple(arguments)

    def _argument(self) -> Argument:
        if self.peek() in ("*", "&"):
            raise UnsupportedError("an alternate return")
        keyword = self.name() if self.peek(1) == "=" else ""
        self.place += bool(keyword)
        pieces: list[Syntax | None] = []
        while not pieces or (len(pieces) < 3 and self.accept(":")):
            is_omitted = self.peek() == ":" or (pieces and self.peek() in (",", ")"))
            pieces.append(None if is_omitted else self.expression())
        return Argument(keyword, pieces[0] if pieces[0] and len(pieces) == 1 else Triplet(*pieces))

    def _parenthesised(self) -> Syntax:
        arguments = self._arguments()
        values = tuple(argument.value for argument in arguments if not isinstance(argument.value, Triplet))
        keywords = [place for place, argument in enumerate(arguments) if argument.keyword]
        if len(values) == len(arguments):
            if len(keywords) == 1 and (start := keywords[0]) and len(values) - start in (2, 3):
                return ImpliedLoop(values[:start], arguments[start].keyword, values[start:])
            if not keywords and len(values) in (1, 2):
                return OperatorNode("()", values) if len(values) == 1 else ComplexConstant(*values)
        raise UnsupportedError("the syntax of this statement")

    def _constructor(self, closer: str) -> Constructor:
        start, length = self.place + 1, self._length_of_type()
        stated = "".join(text for _, text in self.tokens[start : start + length])
        self.place += length + 2 if length else 0
        items: list[Syntax] = []
        self._list(lambda: items.append(self.expression()), closer)
        return Constructor(stated, tuple(items))

    def _length_of_type(self) -> int:
        """Count the tokens between the opening bracket of a constructor and its `::`, or return 0."""
        depth, ahead = 0, 1
        while (token := self.peek(ahead)) and (depth or token not in (",", "]", "/)", "[", "(/", ":")):
            depth += (token == "(") - (token == ")")
            ahead += 1
        return ahead - 1 if token == ":" == self.peek(ahead + 1) else 0


def _level(operator: str) -> int | None:
    """Return how tightly an operator binds: 0 for one that the user defines, and None for any other token."""
    is_defined = re.fullmatch(r"\.(?!(true|false)\.)[a-z]+\.", operator)
    return _LEVEL.get(operator, 0 if is_defined else None)
