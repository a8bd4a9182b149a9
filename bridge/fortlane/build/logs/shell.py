"""Split the text of a build's log into simple commands, each with the folder in which it ran."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from fortlane.errors import Location

SUBSTITUTION = re.compile(r"`[^`]*`|\$\((?:[^()]|\([^()]*\))*\)")
_WORD = rf"""(?:[^\s'"\\`$;&|()<>]+|'[^']*'|"(?:[^"\\]|\\.)*"|\\.|{SUBSTITUTION.pattern}|\$)+"""
_TOKEN = re.compile(rf"(\d?>&[\d-]|&>|\d?>>?|<|&&|\|\||[;&|()])|({_WORD})")
_PIECE = re.compile(rf"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|({SUBSTITUTION.pattern})""")
# automake's way to name a source that may lie in another folder.
_AUTOMAKE = re.compile(r"`test -f '([^']*)' \|\| echo '([^']*)'`")
_MOVE = re.compile(r"(\S*make|ninja)(?:\[\d+\])? ?: (Entering|Leaving)?[^'`«„“\"]*['`«„“\"]\s*(.*?)\s*['»“”\"].{0,24}$")
_COUNTER = re.compile(r"^\s*(?:\[\d+/\d+\]|\++)\s")  # of ninja, fpm and `sh -x`
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")


@dataclass(frozen=True)
class Command:
    """A simple command. `folders` has the one in which it ran, and then others that a parallel build may have meant."""

    words: tuple[str, ...]
    folders: tuple[Path, ...]
    at: Location
    output: str = ""  # where its standard output goes
    input: str = ""
    is_piped: bool = False  # whether it reads another command's output


@dataclass
class Log:
    """The lines of a log, and the folders that make has entered so far and not left."""

    text: str
    name: str
    start: Path
    entered: list[Path] = field(default_factory=list)

    def commands(self) -> Iterator[Command]:
        mentioned: dict[Path, None] = {}  # in a translated message, which does not say whether make enters or leaves
        for at in self._lines():
            if not (move := _MOVE.match(at.text)) or not (move[2] or os.path.isabs(move[3])):
                folders = (*self.entered[::-1], *reversed(mentioned), self.start)
                yield from split_line(at, tuple(dict.fromkeys(folders)))
                continue
            folder = self.start / move[3]
            if move[2] == "Entering":
                self.entered.append(folder)
            elif move[2] and folder in self.entered:
                del self.entered[-1 - self.entered[::-1].index(folder)]
            elif not move[2]:
                mentioned[folder] = mentioned.pop(folder, None)

    def _lines(self) -> Iterator[Location]:
        pieces: list[str] = []
        lines = _COLOUR.sub("", self.text).replace("\r\n", "\n").split("\n")
        for number, line in enumerate(lines, 1):
            pieces.append(line.removesuffix("\\"))
            if not line.endswith("\\") or number == len(lines):
                yield Location(self.name, number + 1 - len(pieces), _COUNTER.sub("", "".join(pieces)))
                pieces = []


def split_line(at: Location, folders: tuple[Path, ...]) -> Iterator[Command]:
    """Yield the commands of one line. A `cd` lasts until the end of its line or of its parentheses."""
    text = _AUTOMAKE.sub(lambda found: "" if (folders[0] / found[1]).is_file() else shlex.quote(found[2]), at.text)
    outer: list[tuple[Path, ...]] = []
    words: list[str] = []
    redirected: dict[str, str] = {}
    pending, is_piped = "", False
    for operator, word in (*_TOKEN.findall(text), (";", "")):
        if word and pending:
            redirected[pending], pending = _unquoted(word), ""
        elif word:
            words.append(_unquoted(word))
        elif ">" in operator or operator == "<":
            pending = "" if ">&" in operator else operator.removeprefix("1")[:1]
        else:
            if words[:1] == ["cd"] and words[1:]:
                folders = tuple(dict.fromkeys(Path(os.path.abspath(folder / words[-1])) for folder in folders))
            elif words:
                command = Command(tuple(words), folders, at, redirected.get(">", ""), redirected.get("<", ""))
                yield replace(command, is_piped=is_piped)
            words, redirected, is_piped = [], {}, operator == "|"
            if operator == "(":
                outer.append(folders)
            elif operator == ")" and outer:
                folders = outer.pop()


def _unquoted(word: str) -> str:
    """Return a word as the shell would pass it on, except that the output of a command stays as its text."""

    def plain(piece: re.Match[str]) -> str:
        text = piece[0]
        if text[0] == '"':
            return re.sub(r'\\([\\"$`])', r"\1", text[1:-1])
        return text if piece[1] else text[1:-1] if text[0] == "'" else text[1]

    return _PIECE.sub(plain, word)
