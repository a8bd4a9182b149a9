"""Turn one word of a shell's command into the arguments that it stands for."""

from __future__ import annotations

import re
from collections.abc import Mapping

SUBSTITUTION = re.compile(r"`[^`]*`|\$\((?:[^()]|\([^()]*\))*\)")
_VARIABLE = r"\$(?:[A-Za-z_]\w*|[\d@*]|\{[^}]*\})"
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
WORD = rf"""(?:[^\s'"\\`$;&|()<>]+|{_QUOTED}|{SUBSTITUTION.pattern}|{_VARIABLE}|\$)+"""
_PIECE = re.compile(rf"""{_QUOTED}|{SUBSTITUTION.pattern}|{_VARIABLE}|[^'"\\`$]+|.""", re.DOTALL)
_WITHIN_QUOTES = re.compile(rf"""\\([\\"$`])|{SUBSTITUTION.pattern}|({_VARIABLE})""")
_BLANKS = re.compile(rf"({SUBSTITUTION.pattern})|\s+")
_BREAK = "\ud800"  # between two arguments; no decoded log holds it


class UnknownVariable(LookupError):
    """A word holds a variable whose value the log does not settle."""


def fields(word: str, variables: Mapping[str, str | None], is_split: bool = True) -> list[str]:
    """Return what the shell would pass on for a word, except that the output of a command stays as its text."""

    def within_quotes(found: re.Match[str]) -> str:
        return found[1] or (_value(found[2], variables) if found[2] else found[0])

    def plain(found: re.Match[str]) -> str:
        piece = found[0]
        if piece[0] == '"':
            return _WITHIN_QUOTES.sub(within_quotes, piece[1:-1])
        if re.fullmatch(_VARIABLE, piece):
            value = _value(piece, variables)
            return _BLANKS.sub(lambda part: part[1] or _BREAK, value) if is_split else value
        return piece[1:-1] if piece[0] == "'" else piece.removeprefix("\\")

    return [argument for argument in _PIECE.sub(plain, word).split(_BREAK) if argument]


def _value(variable: str, variables: Mapping[str, str | None]) -> str:
    """Return the value of `$NAME`, `${NAME}` or `${NAME:-DEFAULT}`."""
    parts = re.fullmatch(r"\$\{?([A-Za-z_]\w*)(?:(:?)-([^}]*))?\}?", variable)
    if parts and parts[3] is not None and (parts[1] not in variables or (parts[2] and variables[parts[1]] == "")):
        return "".join(fields(parts[3], variables, is_split=False))
    if not parts or (value := variables.get(parts[1])) is None:
        raise UnknownVariable(variable)
    return value
