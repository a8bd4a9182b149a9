"""Choose among candidate files a set that links: a main program's closure, and one definition of each name."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from fortlane.cli.init.candidates import Candidates, listing
from fortlane.cli.init.inventory import Inventory
from fortlane.cli.init.needs import Needs, apparent_names
from fortlane.cli.init.symbols import Symbols
from fortlane.errors import Error, ManifestError, did_you_mean

WANTED, OPTIONAL, SPARE = range(3)


class Selection:
    """The `chosen` files, of which those in `needed` cannot be left out, and the reason why each of some others is."""

    def __init__(self, candidates: Candidates, inventory: Inventory) -> None:
        found = inventory.read(candidates.all)
        sources = (file.source for file in found.values() if isinstance(file, Symbols) and file.source)
        included = set() if candidates.is_logged else {path for source in sources for path in source.dependencies[1:]}
        found = {file: result for file, result in found.items() if file.path not in included}
        files = [file for file in found.values() if isinstance(file, Symbols)]

        self.candidates, self.needs = candidates, Needs(files, inventory.toolchain.compiler)
        self.unreadable = {file: error for file, error in found.items() if isinstance(error, Error)}
        self.chosen: dict[Symbols, None] = {}
        self.left_out: dict[Symbols, str] = {}
        self._owners: dict[str, Symbols] = {}
        self._offered: set[str] = set()
        self._ranks = dict.fromkeys(candidates.optional, OPTIONAL) | dict.fromkeys(candidates.wanted, WANTED)
        self._offers: dict[str, list[Symbols]] = defaultdict(list)
        # A C program beside Fortran sources is a client of them, and supplies nothing.
        for file in (file for file in files if file.source or not file.programs or candidates.is_logged):
            for name in file.offered:
                self._offers[name].append(file)

        wanted, optional = ([file for file in files if self._rank(file) == rank] for rank in (WANTED, OPTIONAL))
        self.programs = _with_program(wanted) or _with_program(optional)
        self.main = self._main()
        for file in (*filter(None, [self.main]), *sorted(wanted, key=self._preference)):
            self._take(self._closure(file, self.left_out))
        self.needed = set(self.chosen)
        self._take_if_harmless(optional)

    @property
    def is_whole(self) -> bool:
        """Whether there is a main program, and it lacks nothing."""
        return bool(self.main) and not self.needs.lacking_in(self.needed)

    def check_readable(self) -> None:
        """Raise the error of a file that cannot be read, unless the others do without it."""
        lacking, is_whole = self.needs.lacking_in(self.needed), self.is_whole
        for file, error in self.unreadable.items():
            rank = self._ranks.get(file, SPARE)
            is_listed = rank == WANTED or (rank == OPTIONAL and (self.candidates.is_logged or not is_whole))
            if is_listed or (lacking and lacking & apparent_names(file.path)):
                raise error
        if not any(file.source for file in self.chosen):
            raise ManifestError("none of these files is a Fortran source.", remedy="Name files, patterns or folders.")

    def drop(self, file: Symbols, reason: str) -> None:
        """Leave out a file, and those that need it."""
        if file in self.chosen:
            del self.chosen[file]
            self.left_out[file] = reason
            for other in [other for other in self.chosen if other.mentioned & file.defined]:
                self.drop(other, f"it needs {file.path.name}")

    def _rank(self, file: Symbols) -> int:
        return self._ranks.get(file.file, SPARE)

    def _preference(self, file: Symbols) -> tuple[int, bool, bool]:
        """Return the order among alternatives. A log keeps its own, as the linker does."""
        if self.candidates.is_linked:
            return self._rank(file), False, False
        is_named_after = any(name.rpartition(" ")[2] == file.path.stem.lower() for name in file.defined)
        return self._rank(file), self.candidates.is_aside(file.path), not is_named_after

    def _main(self) -> Symbols | None:
        """Return the program that --program names, or else the largest that is no test."""

        def rank(file: Symbols) -> tuple[bool, int]:
            sources = (other.source for other in self._closure(file, {}))
            return not self.candidates.is_aside(file.path), sum(len(source.lines) for source in sources if source)

        if not (name := self.candidates.program):
            return max(self.programs, key=rank, default=None)
        for file in self.programs:
            if name.lower() in (*file.programs, file.path.stem.lower(), file.path.name.lower()):
                return file
        names = [name for file in self.programs for name in file.programs]
        remedy = did_you_mean(name, names) or (f"They have {listing(names)}." if names else "Name its source file.")
        raise ManifestError(f"these sources have no main program `{name}`.", remedy=remedy)

    def _take_if_harmless(self, optional: Sequence[Symbols]) -> None:
        """Take each file that would not keep the main program from linking."""
        linked = self.needs.lacking_in(self.needed)  # so a library has them
        for file in sorted(optional, key=self._preference):
            if file.defined or not file.programs:
                closure = self._closure(file, self.left_out)
                if self.main and (missing := self.needs.lacking_in(closure) - linked):
                    reason = f"the main program does not use it, and it needs {min(missing)}, which has no source"
                    self.left_out[file] = reason
                else:
                    self._take(closure)

    def _closure(self, start: Symbols, passed_over: dict[Symbols, str]) -> list[Symbols]:
        """Return a file with those that it needs and that are not chosen yet, or nothing if a name of it is taken.

        The alternatives that it does not take go into `passed_over`.
        """
        found: list[Symbols] = []
        owners: dict[str, Symbols] = {}
        offered: set[str] = set()
        seen: set[Symbols] = set()

        def is_free(file: Symbols) -> bool:
            for name in sorted(file.defined):
                if owner := self._owners.get(name) or owners.get(name):
                    passed_over[file] = self._rivalry(file, owner, name)
                    return False
            return True

        def add(file: Symbols) -> None:
            found.append(file)
            seen.add(file)
            owners.update(dict.fromkeys(file.defined, file))
            offered.update(file.offered)

        if start not in self.chosen and is_free(start):
            add(start)
        for file in found:  # it grows
            for name in sorted(name for name in file.mentioned if name in self._offers):
                takes_all = name.startswith("submodules ")
                if takes_all or (name not in self._offered and name not in offered):
                    others = (other for other in self._offers[name] if other not in self.chosen and other not in seen)
                    nearest = sorted(others, key=lambda other: -len(os.path.commonpath([other.path, file.path])))
                    for other in filter(is_free, sorted(nearest, key=self._preference)):
                        if takes_all or name not in offered:
                            add(other)
        return found

    def _rivalry(self, file: Symbols, owner: Symbols, name: str) -> str:
        if file.path == owner.path:
            flags = " ".join(flag for flag in file.file.flags if flag not in owner.file.flags) or "fewer flags"
            return f"this is its compilation with {flags}. The build compiles it twice, and the other is listed"
        kind, _, bare = name.rpartition(" ")
        spelt = f"the {kind} `{bare}`" if kind else f"`{bare}`"
        return f"{os.path.relpath(owner.path, self.candidates.root)} is listed instead, which also defines {spelt}"

    def _take(self, files: Iterable[Symbols]) -> None:
        for file in files:
            self.chosen[file] = None
            self._owners.update(dict.fromkeys(file.defined, file))
            self._offered |= file.offered


def _with_program(files: Iterable[Symbols]) -> list[Symbols]:
    return [file for file in files if file.programs and file.source]
