"""A bind(C) subroutine in the making, with the statements that move a variable into and out of a slot."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.bindings.catalogue import TypeCatalogue, UnlimitedRoutine, tag_literal
from fortlane.compiler.bindings.code_addresses import Likeness, likeness_of
from fortlane.compiler.bindings.shim_modules import ShimModule, deferred, identifier, indented
from fortlane.compiler.ir import Attr, DerivedType, Type, TypeAttr, Variable
from fortlane.compiler.ir.fold import length_of
from fortlane.errors import UnsupportedError
from fortlane.templating import render

UNLIMITED_MODULE = "fl_unlimited"
_TESTS = {Attr.ALLOCATABLE: "allocated", Attr.POINTER: "associated", Attr.OPTIONAL: "present"}


def slot(index: int) -> str:
    return f"fl_slots({index + 1})"


def bounds(place: str, rank: int) -> str:
    """Return the bounds that a slot holds, in parentheses."""
    pairs = (f"{place}%lower({n}):{place}%lower({n}) + {place}%extent({n}) - 1" for n in range(1, rank + 1))
    return f"({', '.join(pairs)})" if rank else ""


def guarded(test: str, lines: list[str]) -> list[str]:
    return [f"if ({test}) then", *indented(lines), "end if"]


def cases(selector: str, branches: dict[str, list[str]]) -> list[str]:
    arms = [line for value, lines in branches.items() for line in (f"case ({value})", *indented(lines))]
    return [f"select case ({selector})", *arms, "end select"]


class Shim:
    """The declarations of one shim, which are collected as its statements are generated."""

    def __init__(self, module: ShimModule, types: TypeCatalogue) -> None:
        self.module, self.types = module, types
        self.uses: list[str] = []
        self.declarations: dict[str, None] = {}

    def local(self, name: str, of: Type, rank: int = 0, attributes: str = "", length: str = "*") -> str:
        """Declare a variable, and return its designator. `attributes` starts with a comma."""
        if of.derived and of.derived.module and of.derived.has(TypeAttr.PRIVATE):
            saved = ", save" if ", save" in attributes else ""
            self.declare(f"type({self.module.holder(of, rank, attributes.replace(', save', ''))}){saved} :: {name}")
            return f"{name}%value"
        self.declare(f"{self.module.imports.type_name(of, length)}{attributes} :: {name}{deferred(rank)}")
        return name

    def declare(self, *lines: str) -> None:
        """Add declarations that belong together. They appear once, however often they are asked for."""
        self.declarations["\n".join(lines)] = None

    def pointer(self, name: str, of: Type, rank: int, place: str) -> tuple[str, list[str]]:
        """Return a pointer to what a slot holds, and the statements that set it. It is null for a null address."""
        if of.base == "any":
            return self._unlimited_pointer(name, replace(of, polymorphic=True), rank, place)
        known = length_of(of) if of.base == "character" else None
        length = f"{place}%length" if known is None else str(known)
        target = self.local(name, of, rank, ", pointer, contiguous" if rank else ", pointer", length)
        shape = f", {place}%extent(1:{rank})" if rank else ""
        if not (of.polymorphic and of.derived):
            return target, [f"call c_f_pointer({place}%address, {target}{shape})"]
        branches = {}
        for derived in self.types.dynamic_types(of.derived):
            exact = self.typed_pointer(derived, rank)
            branches[tag_literal(derived)] = [
                f"call c_f_pointer({place}%address, {exact}{shape})",
                f"{target} => {exact}",
            ]
        return target, [f"nullify({target})", *cases(f"{place}%tag", branches)]

    def _unlimited_pointer(self, name: str, of: Type, rank: int, place: str) -> tuple[str, list[str]]:
        if not rank:
            return self.local(name, of, 0, ", pointer"), [self._shared(UnlimitedRoutine("point", 0), place, name)]
        target, flat = (self.local(*named, ", pointer, contiguous") for named in ((name, of, rank), ("fl_flat", of, 1)))
        shape = ", ".join(f"1:{place}%extent({n})" for n in range(1, rank + 1))
        point = self._shared(UnlimitedRoutine("point", 1), place, flat)
        return target, [point, f"nullify({target})", f"if (associated({flat})) {target}({shape}) => {flat}"]

    def _shared(self, routine: UnlimitedRoutine, place: str, text: str) -> str:
        self.types.unlimited_routines.add(routine)
        return f"call {self.module.imports.name(UNLIMITED_MODULE, routine.name)}({place}, {text})"

    def typed_pointer(self, derived: DerivedType, rank: int = 0) -> str:
        """Declare and return a pointer of exactly this type."""
        name = identifier(f"fl_as{rank}", derived.module, derived.name)
        return self.local(
            name, Type("derived", derived=derived), rank, ", pointer, contiguous" if rank else ", pointer"
        )

    def describe(self, variable: Variable, text: str, place: str, strided: bool = False) -> list[str]:
        """Return the statements that put the address, size and bounds of the variable `text` into a slot."""
        of, axes = variable.type, range(1, len(variable.dims) + 1)
        if of.base == "procedure":
            return self._likeness(variable, text).take_address(text, f"{place}%address")
        strided = bool(axes) and (strided or variable.has(Attr.POINTER) or of.polymorphic)

        def element(moved: int) -> str:
            return f"{text}({', '.join(f'lbound({text}, {n})' + ' + 1' * (n == moved) for n in axes)})"

        # gfortran 12 crashes on the storage size of a whole array of a class.
        first = element(0) if strided else text
        bits = f"8*len({text}, 8)" if of.base == "character" else f"storage_size({first}, 8)"
        pairs = [f"{which}bound({text}, {n}, 8)" for which in "lu" for n in axes]
        if axes and variable.dims[-1].assumed_size:
            pairs[-1] = pairs[len(axes) - 1]
        limits = f", [integer(8) :: {', '.join(pairs)}]" if axes else ""
        lines = [f"call fl_describe({place}, loc({first}), {bits}{limits})"]
        lines += [f"call fl_stride({place}, {n}_8, loc({element(n)}))" for n in axes if strided]
        if of.polymorphic and of.derived:
            lines += [f"{place}%tag = 0", *self.identify(of.derived, text, place)]
        elif of.base == "any":
            lines.append(self._shared(UnlimitedRoutine("identify", len(axes)), place, text))
        test = next((test for has, test in _TESTS.items() if variable.has(has)), None)
        return [f"{place}%address = c_null_ptr", *guarded(f"{test}({text})", lines)] if test else lines

    def identify(self, declared: DerivedType | None, text: str, place: str) -> list[str]:
        """Return the statements that put the tag of a `class` object's derived type into a slot."""
        return [
            f"if (same_type_as({text}, {self.typed_pointer(derived)})) {place}%tag = {tag_literal(derived)}"
            for derived in self.types.dynamic_types(declared)
        ]

    def _likeness(self, pointer: Variable, text: str) -> Likeness:
        """Return the likeness of a procedure pointer. One that is no component can stand for its own interface."""
        is_named = pointer.storage != "component" and pointer.type.interface
        return Likeness(text) if is_named else likeness_of(self.module.program, pointer.type)

    def procedure_pointer(self, name: str, like: Likeness, address: str) -> list[str]:
        """Declare a procedure pointer, and return the statements that point it at an address."""
        self.declare(*like.lines, f"procedure({like.name}), pointer :: {name}")
        return Likeness(like.name).point(name, address)

    def allocations(self, declared: DerivedType | None, target: str) -> dict[str, list[str]]:
        """Return, by tag, the statement that allocates a `class` object with each derived type."""
        known = self.types.dynamic_types(declared)
        return {tag_literal(derived): [f"allocate({target}, mold={self.typed_pointer(derived)})"] for derived in known}

    def allocate(self, variable: Variable, text: str, place: str) -> list[str]:
        """Return the statements that allocate `text` with the bounds, length and type that a slot holds.

        A procedure pointer gets the slot's address.
        """
        of, rank, target = variable.type, len(variable.dims), text + bounds(place, len(variable.dims))
        if of.base == "procedure":
            return self._likeness(variable, text).point(text, f"{place}%address")
        if of.base == "any":
            routine = UnlimitedRoutine("pointer" if variable.has(Attr.POINTER) else "allocatable", rank)
            return [self._shared(routine, place, text)]
        if of.polymorphic and of.derived:
            return cases(f"{place}%tag", self.allocations(of.derived, target))
        return [f"allocate({f'character(len={place}%length) :: ' if of.length == ':' else ''}{target})"]

    @property
    def declaration_lines(self) -> list[str]:
        return [line for group in self.declarations for line in group.split("\n")]

    def require_accepted(self, part: str) -> None:
        """Raise if the compiler has rejected a shim, named by its symbol, or a probe's member, as `symbol%name`."""
        if complaint := self.module.exports.rejected.get(part):
            raise UnsupportedError(f"it, since the compiler rejects the code generated for it ({complaint})")

    def finish(self, symbol: str, comment: str, *sections: list[str]) -> None:
        self.require_accepted(symbol)
        values = {"uses": self.uses, "declarations": self.declaration_lines, "sections": sections}
        self.module.procedures.append(
            render("compiler/bindings/shim.f90", symbol=symbol, comment=ascii(comment)[1:-1], **values)
        )
