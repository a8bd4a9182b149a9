"""The scanner, which makes statements of lines: it drops comments, joins continuations and splits at semicolons."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.hollerith import masked
from fortlane.compiler.frontend.read.text import bracketed, key_of, split
from fortlane.errors import BuildError, Location

MAX_STATEMENT = 200_000  # characters
_SCATTER = re.compile(r"(if\(.*\))?scatter_add(?:_(replicated|atomic))?\(.*\)")
_LABEL = re.compile(r"\s*(\d{1,5})\s+(?=\S)")
_TAB_FORM = re.compile(r"([ \d]{0,5})\t([1-9]?)")


@dataclass(frozen=True, eq=False)
class Statement:
    """One statement, with its `key` as `key_of` gives it. `first` and `last` index the source's lines.

    If the statement was a scatter macro, `scatter` is its strategy, or "" for the default one.
    """

    text: str
    key: str
    label: int | None
    at: Location
    first: int
    last: int
    scatter: str | None = None


def scan(lines: Sequence[Location], fixed: bool, dialect: Dialect) -> list[Statement]:
    statements = []
    for text, first, last in _join_fixed(lines, dialect) if fixed else _join_free(lines, dialect):
        if len(text) > MAX_STATEMENT:
            raise BuildError(f"this statement has over {MAX_STATEMENT} characters.", lines[first], "Split it.")
        for piece in split(text, ";") if ";" in text else [text]:
            label = _LABEL.match(piece)
            if body := piece[label.end() if label else 0 :].strip():
                statements.append(_statement(body, int(label[1]) if label else None, lines[first], first, last))
    return statements


def _statement(text: str, label: int | None, at: Location, first: int, last: int) -> Statement:
    key = key_of(text)
    macro = _SCATTER.fullmatch(key) if "scatter_add" in key and "=" not in key[key.rfind(")") :] else None
    if macro:
        condition, call = (bracketed(text)[1:]) if macro[1] else ("", text)
        name, inside, after = bracketed(call)
        if name.lower().startswith("scatter_add") and not after:
            if len(operands := split(inside)) != 2:
                raise BuildError(f"{name} takes a target and a value.", at, f"Write {name}(rho(i), w).")
            text = (f"if ({condition}) " if condition else "") + "{0} = {0} + ({1})".format(*operands)
            return Statement(text, key_of(text), label, at, first, last, macro[2] or "")
    return Statement(text, key, label, at, first, last)


def code_past(line: Location, column: int) -> bool:
    """Return whether a free-form line has code, and not just a comment, beyond a column."""
    code = _without_comment(line.text, "")[0].rstrip() if 4 * len(line.text) > column else ""
    return len(code.encode(errors="surrogateescape")) > column and not code.startswith("#")


def _without_comment(code: str, quote: str) -> tuple[str, str]:
    """Return the code before any `!`, and the quote that is still open at its end."""
    for match in re.finditer("""['"!]""", code):
        if match[0] == quote:
            quote = ""
        elif not quote:
            if match[0] == "!":
                return code[: match.start()], ""
            quote = match[0]
    return code, quote


def _join_free(lines: Sequence[Location], dialect: Dialect) -> Iterator[tuple[str, int, int]]:
    openmp = dialect.has_openmp
    pieces: list[str] = []
    first, quote = 0, ""
    for number, line in enumerate(lines):
        code = line.text.strip()
        if openmp and code.startswith(("!$ ", "!$\t", "!$&")):
            code = code[2:].strip()
        if not code or code[0] in "!#":
            continue
        if not pieces:
            first, quote = number, ""
        code = code[1:] if code[0] == "&" else " " + code
        if not quote:
            code = masked(pieces, [code]) or code
        code, quote = _without_comment(code, quote)
        code = code.rstrip()
        pieces.append(code.removesuffix("&"))
        if not code.endswith("&"):
            yield "".join(pieces), first, number
            pieces = []


def _join_fixed(lines: Sequence[Location], dialect: Dialect) -> Iterator[tuple[str, int, int]]:
    width = dialect.fixed_width
    live = [r"[cC*!]\$(?=[\s\d])"] if dialect.has_openmp else []
    live += ["[dD]"] if dialect.has_debug_lines else []
    sentinel = re.compile("|".join(live) or "(?!)")
    cards: list[str] = []
    first, last, label = 0, 0, ""
    for number, line in enumerate(lines):
        card = line.text
        if marked := sentinel.match(card):
            card = " " * marked.end() + card[marked.end() :]
        if tabbed := _TAB_FORM.match(card):
            card = f"{tabbed[1]:5}{tabbed[2] or ' '}{card[tabbed.end() :]}"
        card = card[:width].ljust(6)
        if card[0] in "cC*!dD#" or not card.strip() or (card.lstrip()[0] == "!" and card.index("!") != 5):
            continue
        if card[5] in " 0":
            if cards:
                yield _joined(label, cards), first, last
            label, cards, first = "".join(card[:5].split()) + " ", [], number
        cards.append(card[6:].ljust((width or 6) - 6))
        last = number
    if cards:
        yield _joined(label, cards), first, last


def _joined(label: str, cards: list[str]) -> str:
    if text := masked([label], cards):
        return label + text
    pieces, quote = [label], ""
    for card in cards:
        code, quote = _without_comment(card, quote)
        pieces.append(code if quote else code.rstrip())
    return "".join(pieces)
