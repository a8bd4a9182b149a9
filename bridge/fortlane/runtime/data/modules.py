"""Modules, which show the public data of the modules that they use as well as their own."""

from __future__ import annotations

from typing import Any

from fortlane.abi.names import python_name
from fortlane.runtime.data.members import Members, Namespace, VariableUse


class Module(Namespace):
    """A Fortran module with these `members`. It finds the modules that it uses in `others`, which is `k.modules`."""

    __slots__ = ("_others",)
    _others: Any

    def __init__(self, members: Members, others: Any) -> None:
        super().__init__(members)
        object.__setattr__(self, "_others", others)

    def _variable(self, name: str) -> VariableUse:
        return Namespace._variable(*(self._search(name, set()) or (self, name)))

    def _search(self, name: str, seen: set[tuple[str, str]]) -> tuple[Namespace, str] | None:
        owner = self._members.owner
        if name in self._members.numbers:
            return self, name
        routes = [route for local, route in owner.renames.items() if python_name(local) == name]
        routes += [[module, name] for module, held in owner.passes.items() if name not in map(python_name, held)]
        for module, theirs in routes:
            if (module, theirs) not in seen:
                seen.add((module, theirs))
                other: Module = getattr(self._others, python_name(module))
                if found := other._search(python_name(theirs), seen):
                    return found
        return None

    def __dir__(self) -> list[str]:
        listed = (python_name(name) for name in self._members.owner.renames)
        return [*super().__dir__(), *(name for name in listed if self._search(name, set()))]
