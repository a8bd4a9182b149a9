"""The splitting of statement text at its strings and parentheses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

STRING = re.compile(r"""'[^']*'|"[^"]*\"""")
NAME = r"[a-z][\w$]*"
_PUNCTUATION = re.compile(r"""'[^']*'|"[^"]*"|[][(),;=:/]""")
_DESIGNATOR = re.compile(rf"{NAME}(\(\))*(%{NAME}(\(\))*)*")


def key_of(text: str) -> str:
    """Return a statement in lower case, with no blanks and with its strings emptied, as either source form gives it."""
    return "".join(STRING.sub("''", text).lower().split())


def squeezed(text: str) -> str:
    """Return the text with no blanks outside its strings."""
    return re.sub(rf"({STRING.pattern})|\s+", lambda match: match[1] or "", text)


def _top_level(text: str) -> Iterator[tuple[int, str]]:
    """Yield the place of each punctuation mark outside all brackets, the outermost brackets included."""
    depth = 0
    for match in _PUNCTUATION.finditer(text):
        mark = match[0]
        depth -= mark in (")", "]")
        if depth == 0:
            yield match.start(), mark
        depth += mark in ("(", "[")


def split(text: str, separator: str = ",") -> list[str]:
    """Return the pieces between the separators that stand outside all brackets."""
    cuts = [-1, *(place for place, mark in _top_level(text) if mark == separator), len(text)]
    return [text[start + 1 : end].strip() for start, end in pairwise(cuts)]


def bracketed(text: str) -> tuple[str, str, str]:
    """Return the text before, inside and after the first parentheses."""
    start = text.find("(")
    end = next((place for place, mark in _top_level(text) if mark == ")"), None)
    if start < 0 or end is None:
        return text, "", ""
    return text[:start].strip(), text[start + 1 : end].strip(), text[end + 1 :].strip()


def outline(key: str) -> str:
    """Return a key with its brackets emptied: `a(i)%b=f(x),2` gives `a()%b=f(),2`."""
    if "(" not in key and "[" not in key:
        return key
    pieces, start = [], 0
    for place, mark in _top_level(key):
        if mark in ("(", "["):
            pieces.append(key[start : place + 1])
            start = len(key)
        elif mark in (")", "]"):
            start = place
    return "".join(pieces) + key[start:]


def is_assignment(key: str) -> bool:
    """Return whether a key is an assignment, a pointer assignment or a statement function. No word is reserved."""
    if "=" not in key:
        return False
    left, equals, right = outline(key).partition("=")
    return bool(equals and "," not in right and _DESIGNATOR.fullmatch(left))


def names_in(text: str) -> list[str]:
    """Return the names in a statement, without those of components."""
    bare = re.sub(r"\.[a-z]+\.", " ", STRING.sub("''", text).lower())
    return [name for percent, name in re.findall(rf"(%\s*)?(?<![\w$.])({NAME})", bare) if not percent]
