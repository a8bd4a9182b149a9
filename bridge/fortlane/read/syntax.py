"""Statement and expression text becomes a plain tree. This is the only module that imports fparser."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from fparser.two import Fortran2003, Fortran2008
from fparser.two.parser import ParserFactory
from fparser.two.utils import Base, FparserException

from fortlane.errors import UnsupportedError
from fortlane.read.text import NAME, STRING, bracketed, squeezed

MAX_BRACKETS = 40
_SIGNED_OPERAND = re.compile(rf"(\*\*|[*/+-])\s*([-+])\s*((?:\d+\.?\d*|\.\d+)(?:[edq][-+]?\d+)?(?:_\w+)?|{NAME})", re.I)
_ARGUMENT_LIST = re.compile(rf"(?<![\w$])({NAME})\s*\(", re.IGNORECASE)


class Node(NamedTuple):
    """`kind` is the name of fparser's class. Names are lower-case strings, and lists are Python lists."""

    kind: str
    items: list[Any]


@cache
def _start() -> None:
    ParserFactory().create(std="f2008")


def parse(rule: str, text: str) -> Any:
    """The tree of `text` under the grammar rule of that name, such as "Use_Stmt"."""
    _start()
    grammar = getattr(Fortran2008, rule, None) or getattr(Fortran2003, rule)
    for attempt in dict.fromkeys((text, squeezed(text))):  # blanks mean nothing in fixed form
        try:
            tree = grammar(attempt)
        except (FparserException, ValueError, AssertionError):
            continue
        except RecursionError:
            raise UnsupportedError("a statement that is nested so deeply") from None
        if tree is not None:
            return _plain(tree)
    raise UnsupportedError("the syntax of this statement")


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Any:
    """The tree of an expression. Every `name(...)` comes out as a reference, whatever the name is."""
    text = squeezed(text)
    if re.fullmatch(NAME, text, re.IGNORECASE):
        return text.lower()
    depth = 0
    for bracket in re.findall(r"[][()]", STRING.sub("", text)):
        depth += 1 if bracket in "([" else -1
        if depth > MAX_BRACKETS:
            raise UnsupportedError(f"an expression with over {MAX_BRACKETS} levels of brackets")
    pieces = re.split(f"({STRING.pattern})", text)
    pieces[::2] = [_repaired(piece) for piece in pieces[::2]]
    return parse("Expr", "".join(pieces))


def _repaired(code: str) -> str:
    """Bracket the `-2` of `y**-2`, and disguise names, since fparser takes a user's `size(1,2,3,4)` for a bad call."""

    def bracket(match: re.Match[str]) -> str:
        simple = match.string[match.end() : match.end() + 2] != "**" and match.string[match.end() :][:1] not in (
            "(",
            "%",
        )
        constructor = match.string[match.start() - 1 : match.start() + 1] == "(/"
        return f"{match[1]}({match[2]}{match[3]})" if simple and not constructor else match[0]

    def disguise(match: re.Match[str]) -> str:
        _, _, after = bracketed(match.string[match.start() :])
        return match[0] if after.startswith("::") else f"{match[1]}__("

    return _ARGUMENT_LIST.sub(disguise, _SIGNED_OPERAND.sub(bracket, code))


def _plain(tree: Any) -> Any:
    if isinstance(tree, list | tuple):
        return [_plain(item) for item in tree]
    if not isinstance(tree, Base):
        return tree
    kind = type(tree).__name__
    if not hasattr(tree, "items"):
        return str(tree).lower().removesuffix("__")
    return _plain(tree.items) if kind.endswith("_List") else Node(kind, _plain(tree.items))
