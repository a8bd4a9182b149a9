"""The applications' manifests."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fortlane


def load_application(name: str, **options: Any) -> fortlane.Kernels:
    """Build or fetch an application's kernels, with Fortran state of their own. Options go to `fortlane.load`."""
    return fortlane.load(Path(fortlane.get_include()) / f"{name}.h", **options)


class Verifying:
    """Stands in for `kernels`, and checks each call against the original before it makes it.

    `reports` has them by the driver's name. The settings are those of `using`.
    """

    def __init__(self, kernels: fortlane.Kernels, **settings: Any) -> None:
        self._kernels, self._settings, self.modules = kernels, settings, kernels.modules
        self.reports: dict[str, list[fortlane.Report]] = defaultdict(list)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        driver = getattr(self._kernels, name).using(**self._settings)

        def call(*arguments: Any) -> Any:
            self.reports[name].append(fortlane.verify(driver, *arguments))
            return driver(*arguments)

        return call
