"""fortlane's own time in a call on the back end "cuda", with a device that launches nothing. It needs no GPU."""

import sys
import timeit
from pathlib import Path

import numpy as np

import fortlane
from fortlane.runtime.gpu import devices

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from device.host import DeviceArray, HostDevice
from device.support import MANIFEST


class Idle(HostDevice):
    def load(self, folder):
        return lambda name: lambda *arguments: None


def main() -> None:
    device = Idle()
    devices.open_device = lambda: device
    k = fortlane.load(MANIFEST, backend="cuda")
    k.prepare()
    p, mesh, x, y = k.marker(100), k.modules.plasma.mesh, np.ones(100), np.ones(100)
    on_device = DeviceArray(device, x), DeviceArray(device, y)
    calls = {
        "a container and an object, repeated": lambda: k.orbit(p, mesh),
        "two NumPy arrays, repeated": lambda: k.axpy(100, 1.0, x, y),
        "two device arrays": lambda: k.axpy(100, 1.0, *on_device),
    }
    for name, call in calls.items():
        with k.resident():
            print(f"{name}: {min(timeit.repeat(call, number=20, repeat=200)) / 20 * 1e6:.1f} microseconds")


if __name__ == "__main__":
    main()
