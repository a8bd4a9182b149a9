"""The object that `load` returns."""

from __future__ import annotations

import operator
import os
from typing import Any

from fortlane.runtime.description import Description, Owner
from fortlane.runtime.drivers import Driver, method, with_entry
from fortlane.runtime.library import Library
from fortlane.runtime.members import Members, Namespace
from fortlane.runtime.names import BLANK_COMMON, Catalogue, missing, python_name
from fortlane.runtime.particles import ParticleType
from fortlane.runtime.records import Types


class Kernels:
    """A manifest's drivers and containers by name, with `modules`, `common` and `types`."""

    modules: Any
    common: Any
    types: Any

    def __init__(self, library: Library) -> None:
        description = library.description
        library.types = Types(library, method)

        def namespaces(title: str, owners: dict[str, Owner], label: str) -> Catalogue:
            return Catalogue(title, owners, lambda name: Namespace(Members(library, owners[name], label.format(name))))

        keys = type_names(description)
        attributes = {
            "_library": library,
            "modules": namespaces("k.modules", {owner.name: owner for owner in description.modules}, "module {}"),
            "common": namespaces("k.common", {o.name or BLANK_COMMON: o for o in description.commons}, "common /{}/"),
            "types": Catalogue("k.types", keys, lambda name: library.types[keys[name]]),
            **{python_name(item.name): ParticleType(library, item) for item in description.containers},
            **{
                python_name(item.name): with_entry(Driver(library, item, library.options))
                for item in description.drivers
            },
        }
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        raise missing("the manifest", name, dir(self))

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "random_state":
            raise AttributeError(f"`{name}` cannot be assigned here. Module data is under k.modules.")
        pair = list(map(operator.index, value))
        if len(pair) != 2 or not all(-(1 << 63) <= number < 1 << 63 for number in pair):
            raise ValueError("random_state is a pair (seed, counter) of 64-bit integers.")
        with self._library:
            self._library.random_state[:] = pair

    @property
    def random_state(self) -> tuple[int, int]:
        """The (seed, counter) of the streams that `random=` gives to iterations."""
        with self._library:
            seed, counter = self._library.random_state
        return seed, counter

    def __dir__(self) -> list[str]:
        return [*(name for name in vars(self) if not name.startswith("_")), "random_state"]

    def __repr__(self) -> str:
        library: Library = self._library
        settings = f"{library.binding}, backend {library.options.backend}"
        return f"<fortlane {os.path.basename(library.description.manifest)} ({settings}): {', '.join(dir(self))}>"


def type_names(description: Description) -> dict[str, str]:
    """The keys of the public types by name. A name that two modules define is `module__name`."""
    by_name: dict[str, list[str]] = {}
    for key in (key for key, owner in description.types.items() if owner.listed):
        by_name.setdefault(key.rpartition("::")[2], []).append(key)
    return {name if len(same) == 1 else key.replace("::", "__"): key for name, same in by_name.items() for key in same}
