"""The C header with the drivers, the containers and the types that they take."""

from __future__ import annotations

from fortlane.abi.description import Callee, Datum, Description
from fortlane.abi.kinds import C_TYPES
from fortlane.compiler.bindings.binder import Binder
from fortlane.compiler.bindings.catalogue import is_plain, key_of
from fortlane.compiler.bindings.maps.wrappers import LAYOUT
from fortlane.compiler.bindings.standalone.module import obstacle, standalone_drivers
from fortlane.compiler.ir import DerivedType, Type
from fortlane.compiler.ir.fold import constant_bounds, length_of
from fortlane.templating import render

# The words of C and C++ that are valid Fortran names.
_KEYWORDS = set(
    "asm auto bool break case catch char class complex const continue default delete do double else enum explicit "  # noqa: SIM905
    "export extern false float for friend goto if inline int linux long namespace new operator private protected "
    "public register restrict return short signed sizeof static struct switch template this throw true try typedef "
    "typename union unix unsigned using virtual void volatile while".split()
)


def c_name(name: str) -> str:
    return f"{name}_" if name in _KEYWORDS else name.replace("$", "_")


class _Structs:
    """The C definitions of types, each after those that it needs. A type that C cannot lay out is `void`."""

    def __init__(self, prefix: str, binder: Binder) -> None:
        self.prefix, self.binder = prefix, binder
        self.names: dict[str, str] = {}
        self.definitions: dict[str, list[str]] = {}

    def of_key(self, key: str) -> str:
        derived = self.binder.types.all[key]
        return self.of(derived) if isinstance(derived, DerivedType) else "void"

    def of(self, derived: DerivedType) -> str:
        if (key := key_of(derived)) not in self.names:
            members = self._members(derived) if is_plain(derived) else []
            name = f"{self.prefix}_{c_name(derived.name)}_t"
            name = f"{self.prefix}_{derived.module}_{c_name(derived.name)}_t" if name in self.definitions else name
            is_whole = members and not any(member.startswith("void ") for member in members)
            self.names[key] = name if is_whole else "void"
            self.definitions.update({name: members} if is_whole else {})
        return self.names[key]

    def _members(self, derived: DerivedType) -> list[str]:
        parent = derived.parent
        members = [f"{self.of(parent)} {c_name(parent.name)}"] if parent else []
        for component in derived.own_components:
            bounds = constant_bounds(component)
            extents = [upper - lower + 1 for lower, upper in reversed(bounds or [])]
            extents += [length_of(component.type) or 0] if component.type.base == "character" else []
            spelt = "void" if bounds is None else self._type(component.type)
            members.append(f"{spelt} {c_name(component.name)}{''.join(f'[{extent}]' for extent in extents)}")
        return members

    def _type(self, of: Type) -> str:
        return self.of(of.derived) if of.derived else C_TYPES.get((of.base, of.kind), "void")


def c_header(prefix: str, description: Description, binder: Binder) -> str:
    structs = _Structs(prefix, binder)
    containers = [
        (container, *map(structs.of_key, (container.vector_type, container.type)))
        for container in description.containers
    ]
    callees = (callee for callee in standalone_drivers(description) if not obstacle(callee))
    drivers = [(callee, *_signature(prefix, callee, structs)) for callee in callees]
    values = {"structs": structs.definitions, "containers": containers, "drivers": drivers}
    return render(
        "compiler/bindings/standalone/drivers.h",
        prefix=prefix,
        packed=binder.program.dialect.enabled("pack-derived"),
        **values,
    )


def _signature(prefix: str, callee: Callee, structs: _Structs) -> tuple[str, list[str]]:
    """Return a driver's parameters, and the initialiser of each slot: address, length, rank, tag and extents."""
    parameters, slots = [], []
    for datum in callee.routines[0].slots:
        name, const = c_name(datum.name), "" if datum.written or datum.returned else "const "
        if datum.name == LAYOUT:
            slots.append("0")
            continue
        if datum.base == "particles":
            parameters.append(f"{const}{prefix}_{datum.type} *{name}")
            slots.append(f"{name}->blocks, 0, 0, 0, {{{prefix}_{datum.type}_structures({name}->count), {name}->count}}")
            continue
        spelt = structs.of_key(datum.type) if datum.type else C_TYPES.get((datum.base, datum.kind), "void")
        by_value = _is_value(datum) and spelt != "void"
        extents = [f"{name}_extent{axis + 1}" for axis in range(0 if datum.explicit else datum.rank)]
        lengths = [f"{name}_length"] if datum.base == "character" and datum.length is None else []
        parameters.append(f"{spelt} {name}" if by_value else f"{const}{spelt} *{name}")
        parameters += [f"int64_t {size}" for size in (*extents, *lengths)]
        rank, length = "FORTLANE_DECLARED_RANK" if datum.explicit else datum.rank, "".join(lengths) or datum.length or 0
        shape = ", ".join(extents or "1" * max(datum.rank, 1))
        slots.append(f"(void *){'&' if by_value else ''}{name}, {length}, {rank}, 0, {{{shape}}}")
    return ", ".join(parameters) or "void", slots


def _is_value(datum: Datum) -> bool:
    return not (datum.rank or datum.type or datum.returned or datum.optional or datum.base == "character")
