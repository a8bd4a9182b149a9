"""Which of push, deposition and shift are migrated, and the drivers that follow from that."""

from dataclasses import dataclass
from typing import Any

from fortlane import Kernels
from fortlane_apps.xgc.markers import Markers
from fortlane_apps.xgc.shift import legacy_shift, migrated_shift


@dataclass(frozen=True)
class Migration:
    """True is an op, and False the code's own serial loop."""

    push: bool = True
    deposit: bool = True
    shift: bool = True


STAGES = {
    "all legacy": Migration(False, False, False),
    "push migrated": Migration(True, False, False),
    "deposition too": Migration(True, True, False),
    "shift too": Migration(True, True, True),
}


@dataclass(frozen=True)
class Drivers:
    """The shift owns the markers' memory. While it is legacy they are an array of structures, and then a container.

    fortlane converts them for any driver that wants the other layout.
    """

    k: Kernels
    migration: Migration

    def store(self, markers: Markers) -> Any:
        """A copy, in the shift's layout."""
        return self.k.electron.from_numpy(markers) if self.migration.shift else markers.copy()

    def push(self, markers: Any, species: Any, dt: float, cycles: int) -> None:
        if self.migration.push:
            self.k.push(markers, species, dt, cycles)
        else:
            self.k.legacy_push(len(markers), markers, species, dt, cycles)

    def deposit(self, markers: Any) -> None:
        if self.migration.deposit:
            self.k.deposit(markers)
        else:
            self.k.legacy_deposit(len(markers), markers)

    def deposit_h(self, markers: Any, adiabatic: Any) -> None:
        if self.migration.deposit:
            self.k.deposit_h(markers, adiabatic)
        else:
            self.k.legacy_deposit_h(len(markers), markers, adiabatic)

    def shift(self, markers: Any, comm: Any) -> Any:
        """Gives the markers that this rank has afterwards."""
        return (migrated_shift if self.migration.shift else legacy_shift)(self.k, markers, comm)
