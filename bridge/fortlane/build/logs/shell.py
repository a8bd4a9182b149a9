"""Split the text of a build's log or script into simple commands, each with the folder in which it ran."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise
from pathlib import Path

from fortlane.build.logs.words import WORD, UnknownVariable, fields
from fortlane.errors import Location

_TOKEN = re.compile(rf"(\d?>&[\d-]|&>|\d?>>?|<|&&|\|\||[;&|()])|#.*|({WORD})")
# automake's way to name a source that may lie in another folder.
_AUTOMAKE = re.compile(r"`test -f '([^']*)' \|\| echo '([^']*)'`")
_MOVE = re.compile(r"(\S*make|ninja)(?:\[\d+\])? ?: (Entering|Leaving)?[^'`«„“\"]*['`«„“\"]\s*(.*?)\s*['»“”\"].{0,24}$")
_COUNTER = re.compile(r"^\s*(?:\[\d+/\d+\]|\++)\s")  # of ninja, fpm and `sh -x`
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_OPEN_STRING = re.compile(r"""\s*(?:export\s+)?\w+\+?=(?:(")[^"]*|(')[^']*)""")
_KEYWORDS = ("if", "then", "elif", "else", "do", "{")
_DECLARATIONS = ("export", "local", "readonly", "declare")
_MOST_FOLDERS = 16  # that a command may have run in


@dataclass(frozen=True)
class Command:
    """A simple command. `folders` has the one in which it ran, and then others that a parallel build may have meant."""

    words: tuple[str, ...]
    folders: tuple[Path, ...]
    at: Location
    output: str = ""  # where its standard output goes
    input: str = ""
    unknown: str = ""  # a variable of unknown value, which stays in its word
    is_conditional: bool = False  # whether it lies in a branch of `if` or `case`


@dataclass
class Log:
    """The lines of a log, and the folders that make has entered so far and not left."""

    text: str
    name: str
    start: Path
    entered: list[Path] = field(default_factory=list)

    def commands(self) -> Iterator[Command]:
        # A translated message does not say whether make enters or leaves, and a quiet make shows only where it starts.
        mentioned: dict[Path, None] = {}
        shell, is_quiet = Shell(), not re.search(r"make\[\d+\] ?: ", self.text)
        for at in self._lines():
            if not (move := _MOVE.match(at.text)) or not (move[2] or os.path.isabs(move[3])):
                for command in shell.commands(at, (*self.entered[::-1], *reversed(mentioned), self.start)):
                    if is_quiet and (folder := _folder_of_make(command)):
                        mentioned[folder] = mentioned.pop(folder, None)
                    yield command
                continue
            folder, shell.folders = self.start / move[3], ()
            if move[2] == "Entering":
                self.entered.append(folder)
            elif move[2] and folder in self.entered:
                del self.entered[-1 - self.entered[::-1].index(folder)]
            elif not move[2]:
                mentioned[folder] = mentioned.pop(folder, None)

    def _lines(self) -> Iterator[Location]:
        pieces: list[str] = []
        quote = ""  # that an assignment has left open
        lines = _COLOUR.sub("", self.text).replace("\r\n", "\n").split("\n")
        for number, line in enumerate(lines, 1):
            opened = None if pieces else _OPEN_STRING.fullmatch(line)
            quote = opened[1] or opened[2] if opened else "" if quote in line else quote
            pieces.append(line[:-1] if line.endswith("\\") else f"{line} " if quote else line)
            if not (quote or line.endswith("\\")) or number == len(lines):
                yield Location(self.name, number + 1 - len(pieces), _COUNTER.sub("", "".join(pieces)))
                pieces = []


@dataclass
class Shell:
    """What lasts from one line of a script to the next. A variable is None if only a run would show its value."""

    variables: dict[str, str | None] = field(default_factory=lambda: dict(os.environ))
    folders: tuple[Path, ...] = ()  # after a `cd` that ends a line
    branches: int = 0  # the `if` and `case` constructs that are open

    def commands(self, at: Location, start: Sequence[Path]) -> Iterator[Command]:
        """Yield the commands of one line.

        make gives each line a new shell, so a `cd` outlasts its line only if no command follows it there. Even then
        the earlier folders stay possible, since a trace does not show where a subshell ends.
        """
        folders = tuple(dict.fromkeys((*self.folders, *start)))
        text = _AUTOMAKE.sub(lambda found: "" if (folders[0] / found[1]).is_file() else shlex.quote(found[2]), at.text)
        outer: list[tuple[Path, ...]] = []
        ends_in_cd, previous = False, ";"
        for written, redirected, operator in _simple_commands(text):
            raw = self._after_keywords(written, previous)
            if raw and not self._assign(raw, is_certain=not self.branches and previous not in ("&&", "||")):
                words, unknown = self._expanded(raw)
                ends_in_cd = False
                if words in (["popd"], ["cd", "-"]):
                    self.folders = self.folders[1:]
                    folders = tuple(dict.fromkeys((*self.folders, *start)))
                elif words[:1] in (["cd"], ["pushd"]) and words[1:]:
                    folders = tuple(dict.fromkeys(Path(os.path.abspath(folder / words[-1])) for folder in folders))
                    ends_in_cd = True
                else:
                    output, given = ("".join(self._expanded(redirected.get(sign, ()))[0]) for sign in "><")
                    yield Command(tuple(words), folders, at, output, given, unknown, self.branches > 0)
            if operator == "(":
                outer.append(folders)
            elif operator == ")" and outer:
                folders, ends_in_cd = outer.pop(), False
            previous = operator
        if ends_in_cd:
            self.folders = (next(filter(os.path.isdir, folders), folders[0]), *self.folders)[:_MOST_FOLDERS]

    def _after_keywords(self, raw: list[str], previous: str) -> list[str]:
        """Return the words of a command without those of the constructs that it lies in."""
        words = list(dropwhile(_KEYWORDS.__contains__, raw))
        # A compiler's message may quote Fortran, whose `then` follows a parenthesis.
        self.branches += raw[:1] == ["then"] and previous == ";"
        match words:
            case ["case", _, "in", *_]:
                self.branches += 1
            case ["fi" | "esac"]:
                self.branches = max(self.branches - 1, 0)
            case ["for" | "read", name, *_]:
                self.variables[name] = None
            case ["." | "source", _, *_]:  # the file may set any that the script has set
                self.variables |= {name: None for name, value in self.variables.items() if value != os.getenv(name)}
        return words

    def _assign(self, raw: list[str], is_certain: bool) -> bool:
        """Carry out a command if all that it does is to set variables, and return whether it is such a one."""
        found = [_ASSIGNMENT.fullmatch(word) for word in raw]
        if raw[0] not in _DECLARATIONS and not all(found):
            return False
        for name, appends, word in (assignment.groups() for assignment in found if assignment):
            value, earlier = None, f"${{{name}:-}}" * bool(appends)
            with suppress(UnknownVariable):
                value = "".join(fields(earlier + word, self.variables, is_split=False))
            self.variables[name] = value if is_certain else None
        return True

    def _expanded(self, raw: Sequence[str]) -> tuple[list[str], str]:
        """Return the arguments for some words, and the first variable in them whose value is unknown."""
        words: list[str] = []
        unknown = ""
        for word in raw:
            try:
                words += fields(word, self.variables)
            except UnknownVariable as error:
                words.append(word.replace('"', ""))
                unknown = unknown or ("" if word.startswith("-Wl,") else error.args[0])
        return words, unknown


def _folder_of_make(command: Command) -> Path | None:
    """Return the folder in which a command starts make, if it does."""
    if not re.fullmatch(r"(.*/)?g?make", "".join(command.words[:1])):
        return None
    named = next((folder for option, folder in pairwise(command.words) if option == "-C"), "")
    return next(filter(os.path.isdir, (Path(os.path.abspath(folder / named)) for folder in command.folders)), None)


def _simple_commands(text: str) -> Iterator[tuple[list[str], dict[str, list[str]], str]]:
    """Yield the words of each command as they are written, its redirections, and the operator that ends it."""
    words: list[str] = []
    redirected: dict[str, list[str]] = {}
    pending = ""
    for operator, word in (*_TOKEN.findall(text), (";", "")):
        if word and pending:
            redirected[pending], pending = [word], ""
        elif word:
            words.append(word)
        elif ">" in operator or operator == "<":
            pending = "" if ">&" in operator else operator.removeprefix("1")[:1]
        elif operator:
            yield words, redirected, operator
            words, redirected = [], {}
