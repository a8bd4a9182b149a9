"""Call Fortran from Python, and run its loops on SIMD lanes and threads with the same bits."""

from fortlane import pickling  # noqa: F401
from fortlane.errors import (
    BackendError,
    BuildError,
    CheckpointError,
    Error,
    FortranError,
    ManifestError,
    UnsafeKernelError,
    UnsupportedError,
    VerifyError,
)
from fortlane.loading import load
from fortlane.numba import particle_op
from fortlane.resources import INCLUDE, VERSION
from fortlane.runtime.calls.drivers import Driver
from fortlane.runtime.data.members import allocate
from fortlane.runtime.kernels import Kernels
from fortlane.runtime.particles.container import Particles
from fortlane.runtime.profile.recording import Profile
from fortlane.verification.report import Report
from fortlane.verification.verify import verify

__version__ = VERSION
__all__ = [
    "BackendError",
    "BuildError",
    "CheckpointError",
    "Driver",
    "Error",
    "FortranError",
    "Kernels",
    "ManifestError",
    "Particles",
    "Profile",
    "Report",
    "UnsafeKernelError",
    "UnsupportedError",
    "VerifyError",
    "allocate",
    "get_include",
    "load",
    "particle_op",
    "verify",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def get_include() -> str:
    """Return the folder that holds `fortlane.h` and the applications' manifests.

    Returns:
        The folder's path. Pass it with `-I` to compile a source that has `#include "fortlane.h"` in your own build.
    """
    return str(INCLUDE)
