"""Choose among candidate files a set that links: a main program's closure, and one definition of each name."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fortlane.cli.init.candidates import Candidates
from fortlane.cli.init.symbols import Symbols


@dataclass
class Selection:
    """The `chosen` files, of which those in `needed` cannot be left out, and the reason why each of some others is."""

    candidates: Candidates
    files: Sequence[Symbols]
    chosen: dict[Symbols, None] = field(default_factory=dict)
    needed: set[Symbols] = field(default_factory=set)
    main: Symbols | None = None
    left_out: dict[Symbols, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._owners: dict[str, Symbols] = {}
        self._offered: set[str] = set()
        self._offers: dict[str, list[Symbols]] = defaultdict(list)
        self._ranks = dict.fromkeys(self.candidates.optional, 1) | dict.fromkeys(self.candidates.wanted, 0)
        for file in self.files:
            for name in file.offered:
                self._offers[name].append(file)

    def choose(self, lacking: Callable[[Symbols], list[str]], program: str | None = None) -> None:
        """Take the wanted files and what they need, and then each optional one for which nothing is `lacking`."""
        wanted, optional = ([file for file in self.files if self._rank(file) == rank] for rank in (0, 1))
        self.main = self._main(wanted, program) or self._main(optional, program)
        first = [self.main] if self.main else []
        for file in (*first, *sorted(wanted, key=self._preference)):
            self._take(self._closure(file))
        self.needed = set(self.chosen)
        linked = {name for file in self.needed for name in lacking(file)}  # so a library has them
        for file in sorted(optional, key=self._preference):
            if file in self.chosen or (file.programs and not file.defined):
                continue
            closure = self._closure(file)
            if self.main and (missing := [name for other in closure for name in lacking(other) if name not in linked]):
                self.left_out[file] = (
                    f"the main program does not use it, and it needs {missing[0]}, which has no source"
                )
            else:
                self._take(closure)
        for file in (*wanted, *optional):
            if file in self.chosen:
                self.left_out.pop(file, None)

    def _rank(self, file: Symbols) -> int:
        return self._ranks.get(file.file, 2)

    def _preference(self, file: Symbols) -> tuple[int, bool, bool]:
        """Return the order among alternatives. A log keeps its own, as the linker does."""
        if self.candidates.is_linked:
            return self._rank(file), False, False
        is_named_after = any(name.rpartition(" ")[2] == file.path.stem.lower() for name in file.defined)
        return self._rank(file), self.candidates.is_aside(file.path), not is_named_after

    def _main(self, files: Sequence[Symbols], name: str | None) -> Symbols | None:
        programs = [file for file in files if file.programs and file.source]
        named = [file for file in programs if name and name.lower() in (*file.programs, file.path.stem.lower())]

        def rank(file: Symbols) -> tuple[bool, int]:
            sources = (other.source for other in self._closure(file))
            return not self.candidates.is_aside(file.path), sum(len(source.lines) for source in sources if source)

        return max(named or programs, key=rank, default=None)

    def _closure(self, start: Symbols) -> list[Symbols]:
        """Return a file with those that it needs and that are not chosen yet, or nothing if a name of it is taken."""
        found: list[Symbols] = []
        owners: dict[str, Symbols] = {}
        offered: set[str] = set()

        def add(file: Symbols) -> bool:
            for name in sorted(file.defined):
                if owner := self._owners.get(name) or owners.get(name):
                    other = os.path.relpath(owner.path, self.candidates.root)
                    self.left_out[file] = f"{other} is listed instead, which also defines {_spelt(name)}"
                    return False
            found.append(file)
            owners.update(dict.fromkeys(file.defined, file))
            offered.update(file.offered)
            return True

        if start in self.chosen or not add(start):
            return []
        for file in found:  # it grows
            for name in sorted(file.mentioned & self._offers.keys()):
                takes_all = name.startswith("submodules ")
                if takes_all or (name not in self._offered and name not in offered):
                    others = (other for other in self._offers[name] if other not in self.chosen and other not in found)
                    nearest = sorted(others, key=lambda other: -len(os.path.commonpath([other.path, file.path])))
                    for other in sorted(nearest, key=self._preference):
                        if add(other) and not takes_all:
                            break
        return found

    def _take(self, files: Sequence[Symbols]) -> None:
        for file in files:
            self.chosen[file] = None
            self._owners.update(dict.fromkeys(file.defined, file))
            self._offered |= file.offered

    def drop(self, file: Symbols, reason: str) -> None:
        """Leave out a file, and those that need it."""
        if file in self.chosen:
            del self.chosen[file]
            self.left_out[file] = reason
            for other in [other for other in self.chosen if other.mentioned & file.defined]:
                self.drop(other, f"it needs {file.path.name}")


def _spelt(name: str) -> str:
    kind, _, bare = name.rpartition(" ")
    return f"the {kind} `{bare}`" if kind else f"`{bare}`"
