"""An unpickled `k`. It has a load to itself for as long as it, one of its drivers or one of its modules lives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from fortlane.abi.names import python_name
from fortlane.pickling.hosts import Host, Lease
from fortlane.pickling.reach import symbols_in
from fortlane.runtime.calls.map_drivers import driver_for
from fortlane.runtime.data.modules import Module
from fortlane.runtime.kernels import Kernels
from fortlane.runtime.library.options import Options
from fortlane.runtime.particles.particle_type import ParticleType
from fortlane.runtime.public import LazyNamespace, missing


@dataclass(frozen=True)
class _LeasedOptions(Options):
    """A driver passes its options on to all that `using` makes of it, and so the lease too."""

    lease: Lease | None = field(default=None, compare=False, repr=False)


class _LeasedKernels(Kernels):
    def __init__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)

    def __getattr__(self, name: str) -> Any:
        if name not in self._callees:
            raise missing("k", name, dir(self))
        self._host.require_usable(name, symbols_in(callee := self._callees[name]))
        return vars(self).setdefault(name, driver_for(self._dispatcher, callee, self._options))

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._callees})


def leased_kernels(host: Host, lease: Lease) -> Kernels:
    """Return the `k` of a load that a pickle has opened. Nothing in it forms a cycle, so its lease ends promptly."""
    assert host.kernels is not None
    opened, library = host.kernels, host.library

    def leased(title: str, namespace: Any) -> LazyNamespace:
        others = LazyNamespace(title, dir(namespace), lambda name, held=lease: getattr(namespace, name))  # type: ignore[misc]
        return LazyNamespace(title, dir(namespace), lambda name: Module(getattr(namespace, name)._members, others))

    return _LeasedKernels(
        {
            "_library": library,
            "_dispatcher": host.dispatcher,
            "_host": host,
            "_options": _LeasedOptions(library.options.backend, library.options.threads, lease=lease),
            "_callees": {python_name(callee.name): callee for callee in library.description.drivers},
            "modules": leased("k.modules", opened.modules),
            "common": leased("k.common", opened.common),
            "types": opened.types,
            **{name: kind for name, kind in vars(opened).items() if isinstance(kind, ParticleType)},
        }
    )
