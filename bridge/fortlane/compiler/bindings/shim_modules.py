"""Generated Fortran modules, and the names by which they reach the user's entities, private ones included."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Mapping

from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import DerivedType, Procedure, Type, TypeAttr
from fortlane.errors import UnsupportedError
from fortlane.templating import render


def identifier(prefix: str, *path: str) -> str:
    """Return a Fortran name that is unique to `path`, shows its last part, and stays when others are added."""
    shown = "".join(c if c.isascii() and c.isalnum() else "_" for c in path[-1].lower())
    return f"{prefix}_{shown[:36]}_{zlib.crc32(ascii(path).encode()):08x}"


def deferred(rank: int) -> str:
    return f"({', '.join(':' * rank)})" if rank else ""


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


class Imports:
    """The `use` statements of one scope. Each name gets a prefix, so that none can hide an intrinsic."""

    def __init__(self, host: str = "") -> None:
        self.host = host
        self._aliases: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()

    def reserve(self, names: Iterable[str]) -> None:
        """Keep these names of the scope's own from being given to anything else."""
        self._taken.update(names)

    def name(self, module: str, name: str, renamed: bool = True) -> str:
        if module == self.host:
            return name
        if (module, name) not in self._aliases:
            alias = f"u_{name}" if renamed and not name.startswith("fl_") else name
            fits = alias not in self._taken and len(alias) <= 63
            self._aliases[module, name] = alias if fits else identifier("u", module, name)
            self._taken.add(alias)
        return self._aliases[module, name]

    def derived(self, derived: DerivedType) -> str:
        if not derived.module:
            raise UnsupportedError(f"the type `{derived.name}`, which is not declared in a module", derived.at)
        if derived.has(TypeAttr.PRIVATE) and derived.module != self.host:
            raise UnsupportedError(f"the private type `{derived.name}` in this place", derived.at)
        return self.name(derived.module, derived.name)

    def type_name(self, of: Type, length: str = "*") -> str:
        if of.derived:
            return f"{'class' if of.polymorphic else 'type'}({self.derived(of.derived)})"
        if of.base == "any":
            return "class(*)" if of.polymorphic else "type(*)"
        if of.base == "c_ptr":
            return f"type({self.name('iso_c_binding', 'c_ptr')})"
        return f"character(len={length})" if of.base == "character" else f"{of.base}({of.kind})"

    @property
    def lines(self) -> list[str]:
        by_module: dict[str, list[str]] = {}
        for (module, name), alias in self._aliases.items():
            by_module.setdefault(module, []).append(name if alias == name else f"{alias} => {name}")
        return [
            f"use {module}, only: {', '.join(names[start : start + 4])}"
            for module, names in by_module.items()
            for start in range(0, len(names), 4)
        ]


class Exports:
    """Public additions to the copies of the user's modules. No name that was private becomes public.

    `rejected` holds the shims that the compiler could not build, each with its complaint.
    """

    def __init__(self, program: Program, copies: Copies, rejected: Mapping[str, str]) -> None:
        self.program, self.copies, self.rejected = program, copies, rejected
        self._added: set[str] = set()

    def add(self, module: str, name: str, declaration: list[str], procedure: list[str] | None = None) -> None:
        if name not in self._added:
            self._added.add(name)
            unit = self.program.modules[module].unit
            self.copies.add_declaration(unit, [*declaration, f"public :: {name}"])
            if procedure:
                self.copies.add_procedure(unit, procedure)


class ShimModule:
    """One generated module of shims. The flags of the `source` that they serve decide how they are compiled.

    One that `is_pooled` serves many sources with the same flags.
    """

    def __init__(self, name: str, exports: Exports, source: Source | None = None, is_pooled: bool = False) -> None:
        self.name, self.exports, self.program, self.source = name, exports, exports.program, source
        self.is_pooled, self.imports = is_pooled, Imports()
        self.holders: dict[str, list[str]] = {}
        self.procedures: list[str] = []
        self.public: list[str] = []  # the procedures that other generated modules call

    def procedure(self, module: str, procedure: Procedure) -> str:
        """Return the name by which shims call a module procedure. A private one gets a public generic of its own."""
        name = procedure.name
        scope = self.program.modules[module]
        if not scope.is_public(name) or any(interface.name == name for interface in scope.unit.interfaces):
            name = identifier("fl_alias", module, name)
            self.exports.add(module, name, [f"interface {name}", f"module procedure {procedure.name}", "end interface"])
        return self.imports.name(module, name)

    def holder(self, of: Type, rank: int, attributes: str, length: str = "*") -> str:
        """Return the name of a type whose one member, `value`, is such a variable. It can hold a private type too."""
        host = of.derived.module if of.derived and of.derived.has(TypeAttr.PRIVATE) else ""
        spelt = Imports(host).type_name(of) if host else self.imports.type_name(of, length)
        name = identifier("fl_holder", host, spelt, str(rank), attributes, of.derived.name if of.derived else of.base)
        definition = [f"type :: {name}", f"  {spelt}{attributes} :: value{deferred(rank)}", "end type"]
        if not host:
            self.holders[name] = definition
            return name
        self.exports.add(host, name, definition)
        return self.imports.name(host, name)

    def render(self) -> str:
        holders = [line for definition in self.holders.values() for line in definition]
        # These are public, since gfortran 16 hides a private routine from dlsym even if it is bind(C).
        symbols = re.findall(r'bind\(C, name="(\w+)"\)$', "\n".join(self.procedures), re.MULTILINE)
        values = {"uses": self.imports.lines, "holders": holders, "symbols": [*symbols, *self.public]}
        return render("compiler/bindings/module.f90", name=self.name, procedures=self.procedures, **values)
