"""The choice of the device that a session runs on."""

from fortlane.runtime.gpu.cupy_device import Gpu
from fortlane.runtime.gpu.interface import Device


def open_device() -> Device:
    """Return the current GPU, or raise BackendError if there is none."""
    return Gpu()
