"""The applications' manifests."""

from pathlib import Path
from typing import Any

import fortlane


def load_application(name: str, **options: Any) -> fortlane.Kernels:
    """Build or fetch an application's kernels, with Fortran state of their own. Options go to `fortlane.load`."""
    return fortlane.load(Path(fortlane.get_include()) / f"{name}.h", **options)
