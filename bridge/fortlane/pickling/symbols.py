"""The static data of the user's Fortran in one load, found by the symbol table of its library."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fortlane.abi.serialisation import loads
from fortlane.abi.state_description import BOUND, ENVIRONMENT, EQUIVALENCED, STREAMS, State, Storage
from fortlane.errors import BuildError
from fortlane.runtime.library.loaded import Library

Key = tuple[str, str]  # the file of a local symbol, and the symbol
_SECTION = np.dtype("u4,u4,u8,u8,u8,u8,u4,u4,u8,u8")
_SYMBOL = np.dtype("u4,u1,u1,u2,u8,u8")
_SYMBOL_TABLE, _WRITEABLE = 2, 1
_OBJECT, _FUNCTION, _FILE, _THREAD_LOCAL = 1, 2, 4, 6
_CONSTANTS = b".data.rel.ro"
_ANCHOR = "fortlane_flags"
_USERS_FILE = re.compile(r"copy_.*\.f\w*")
_IN_MODULE = re.compile(r"(__|_F\.)(?:[\w$]+\.)?([\w$]+?)_MOD_([a-z][\w$]*)")
_LOCAL = re.compile(r"(_F\.(?:[\w$]+\.)?)?([a-z][\w$]*)(?:\.\d+)+")
SAVED_VIEWS = "__fortlane_loops_MOD_fl_saved"  # where ops remember the addresses of saved variables


class Static(NamedTuple):
    """Static data, under the `name` by which the graph of calls knows them, and their `title` for messages.

    They have no `storage` if they hold no address.
    """

    key: Key
    address: int
    size: int
    name: str
    title: str
    storage: Storage | None
    is_thread_local: bool


class Symbols:
    """The `statics` of a library by their keys, with its `state`. A stripped library lacks some or all."""

    def __init__(self, library: Library) -> None:
        self.state = state = loads(library.description.state, State)
        self._modules, self._labels, self._externals = set(state.modules), set(state.labels), set(state.externals)
        # A module's procedure pointer has its bare name for a symbol if its interface is `bind(c)`.
        self._procedure_pointers = {
            name.partition("::")[2]: storage
            for name, (storage, *_) in state.holders.items()
            if "::" in name and [reference.kind for reference in storage.references] == ["procedure"]
        }
        self._commons = {
            spelt: f"/{block}/"
            for block in state.commons
            for spelt in ((block, f"{block}_", f"{block}__") if block else ("__BLNK__",))
        }
        if not library.path.is_file():
            cause = f"pickling reads the library {library.path}, which has been removed since it was loaded."
            raise BuildError(cause, remedy="Load the manifest again.")
        table = list(_table(library.path))
        self.is_stripped = not any(file.endswith(".c") for (file, _), *_ in table)  # the run time has local symbols
        base = library.symbol(_ANCHOR) - next((offset for key, _, offset, *_ in table if key[1] == _ANCHOR), 0)
        self.statics: dict[Key, Static] = {}
        self.places = {key: (base + offset, size) for key, kind, offset, size, _ in table if kind != _THREAD_LOCAL}
        self._sorted = sorted((address, size, key) for key, (address, size) in self.places.items() if size)
        self.variables = {key for key, kind, _, _, is_writeable in table if kind != _FUNCTION and is_writeable}
        for key, kind, offset, size, _ in table:
            if key in self.variables and size and (found := self._identify(key, size)):
                self.statics[key] = Static(key, base + offset, size, *found, kind == _THREAD_LOCAL)

    def _identify(self, key: Key, size: int) -> tuple[str, str, Storage | None] | None:
        """Return the name, title and storage of the user's data, or None for the compiler's or fortlane's."""
        file, symbol = key
        if symbol == "fortlane_random_state":
            return STREAMS, "k.random_state", None
        if symbol == "fortlane_kept_environment":
            return ENVIRONMENT, f"the {ENVIRONMENT}", None
        if (found := _IN_MODULE.fullmatch(symbol)) and found[2] in self._modules and self._is_users(found[3]):
            storage = self._storage(f"{found[2]}::{found[3]}", size) if found[1] == "__" else None  # or else a length
            return found[3], f"`{found[3]}` of module {found[2]}", storage
        if _USERS_FILE.fullmatch(file) and (found := _LOCAL.fullmatch(symbol)) and self._is_users(found[2]):
            return found[2], f"the saved variable `{found[2]}`", None if found[1] else self._storage(found[2], size)
        if re.fullmatch(r"[\w$.]+\.eq\.\d+_*", symbol):
            return EQUIVALENCED, "an EQUIVALENCE group", None
        if not file and (block := self._commons.get(symbol)):
            return block, f"common {block}", self._storage(block, size)
        if not file and (pointer := self._procedure_pointers.get(symbol)):
            return symbol, f"`{symbol}`", pointer
        if not file and symbol.lower() in self._labels:
            return BOUND, f"`{symbol}`", Storage()
        return None

    def is_fortran(self, procedure: Key) -> bool:
        """Return whether a function's symbol is one of the user's Fortran."""
        file, symbol = procedure
        if symbol.lstrip("_").startswith(("fl_", "fortlane_")):
            return False
        return "_MOD_" in symbol or bool(_USERS_FILE.fullmatch(file)) or symbol.lower().rstrip("_") in self._externals

    def _is_users(self, name: str) -> bool:
        return not name.startswith("fl_") or name in self.state.prefixed

    def _storage(self, name: str, size: int) -> Storage | None:
        """Return the one layout of a name that fits, or an unknown one if there is a doubt."""
        if not (known := self.state.holders.get(name)):
            return None
        fitting = [storage for storage in known if storage.bytes in (0, size)]
        if len(fitting) != 1:
            return Storage()
        return fitting[0] if fitting[0].references or not fitting[0].bytes else None

    def around(self, address: int) -> tuple[Key, int] | None:
        """Return the symbol that holds `address` and the offset into it, or None if there is none."""
        if index := bisect_right(self._sorted, (address, 1 << 64)):
            start, size, key = self._sorted[index - 1]
            if address < start + size:
                return key, address - start
        return None


symbols_of = cache(Symbols)


def _table(path: Path) -> Iterator[tuple[Key, int, int, int, bool]]:
    """Yield the key, type, offset and size of each function and object of an ELF file, and whether it is writeable."""
    content = np.memmap(path, np.uint8, "r")
    start, count = int(content[0x28:0x30].view("u8")[0]), int(content[0x3C:0x3E].view("u2")[0])
    sections = content[start : start + count * _SECTION.itemsize].view(_SECTION).tolist()
    titles = sections[int(content[0x3E:0x40].view("u2")[0])][4]
    # The loader protects the constants that hold addresses, such as the table of a `select case` on strings.
    is_writeable = [
        bool(flags & _WRITEABLE) and content[titles + title :][: len(_CONSTANTS)].tobytes() != _CONSTANTS
        for title, _, flags, *_ in sections
    ]
    for _, kind, _, _, start, size, link, *_ in sections:
        if kind != _SYMBOL_TABLE:
            continue
        text, file = content[sections[link][4] :][: sections[link][5]].tobytes(), ""
        for at, info, _, section, offset, length in content[start : start + size].view(_SYMBOL).tolist():
            name, sort = text[at : text.index(0, at)].decode("latin-1"), info & 15
            if sort == _FILE:
                file = name
            elif sort in (_OBJECT, _FUNCTION, _THREAD_LOCAL) and 0 < section < count:
                key = ("" if info >> 4 or "_MOD_" in name else file, name)
                yield key, sort, offset, length, is_writeable[section]
