"""The names under which a manifest lists the procedures of a program."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from fortlane.abi.names import RESERVED, python_name
from fortlane.compiler.frontend.read.manifest import DRIVER
from fortlane.compiler.frontend.read.source import Source
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.frontend.resolve.headers import read_header
from fortlane.compiler.frontend.resolve.program import Program


class Names:
    """The kernel's name and a driver's name for each procedure."""

    def __init__(self, program: Program) -> None:
        self._program, self._drivers = program, dict[str, str]()
        self._taken = set(RESERVED)
        # A bare name in a manifest also finds private procedures, and interfaces.
        self._counts = Counter(program.externals.keys())
        for unit in (unit for unit in program.units() if unit.kind == "module"):
            bodies = (body.name for face in unit.interfaces if not face.abstract for body in face.bodies)
            self._counts.update({*bodies, *(u.name for u in unit.children), *(face.name for face in unit.interfaces)})

    def kernel(self, host: str, name: str) -> str:
        return f"{host}::{name}" if host and self._counts[name] > 1 else name

    def kernel_of(self, unit: Unit) -> str:
        host = unit.parent
        if host and host.kind == "submodule" and self._program.interface_of(unit):
            return self.kernel(host.ancestors[0], unit.name)
        return (
            f"{host.name}::{unit.name}"
            if host and host.kind != "module"
            else self.kernel(host.name if host else "", unit.name)
        )

    def driver(self, kernel: str) -> str:
        if kernel not in self._drivers:
            name = kernel.replace("::", "_")
            base = driver = name if re.fullmatch(DRIVER, name) else name.replace("$", "_")[:44]
            number = 1
            while python_name(driver) in self._taken:
                driver = f"{base[:44]}_{(number := number + 1)}"
            self._taken.add(python_name(driver))
            self._drivers[kernel] = driver
        return self._drivers[kernel]

    def public(self, source: Source) -> Iterator[str]:
        """Yield the kernel's name of each public procedure of a file."""
        for unit in source.units:
            if unit.kind in ("subroutine", "function"):
                yield unit.name
            elif unit.kind == "module":
                generics = [face.name for face in unit.interfaces if face.name.isidentifier()]
                bodies = (body for face in unit.interfaces for body in face.bodies)
                separate = [body.name for body in bodies if "module" in read_header(body).prefixes]
                names = dict.fromkeys([*generics, *separate, *(child.name for child in unit.children)])
                module = self._program.modules[unit.name]
                yield from (self.kernel(unit.name, name) for name in names if module.is_public(name))
