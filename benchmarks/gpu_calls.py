"""fortlane's own time in a call on the back end "cuda", with a device that launches nothing. It needs no GPU."""

import ctypes
import sys
import time
import timeit
from itertools import count, cycle
from pathlib import Path

import numpy as np

import fortlane
from fortlane.runtime.gpu import devices

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from device.host import DeviceArray, HostDevice
from device.support import MANIFEST

LARGE = 20_000_000


class Idle(HostDevice):
    """It launches and copies nothing, and every status that it reports is clear."""

    def load(self, folder):
        return lambda name: lambda *arguments: lambda: None

    def upload(self, to, host, size):
        pass

    copy = upload

    def zero(self, address, size):
        pass

    def download(self, host, source, size):
        if size < 64:
            ctypes.memset(host, 0, size)


def main() -> None:
    device = Idle()
    devices.open_device = lambda: device
    k = fortlane.load(MANIFEST, backend="cuda")
    k.prepare()
    p, mesh, x, y = k.marker(100), k.modules.plasma.mesh, np.ones(100), np.ones(100)
    on_device, steps, sides = (DeviceArray(device, x), DeviceArray(device, y)), count(), cycle([(x, y), (y, x)])
    grouped = k.deposit.using(scatter="group")
    calls = {
        "a container and an object": lambda: k.orbit(p, mesh),
        "two NumPy arrays": lambda: k.axpy(100, 1.0, x, y),
        "two NumPy arrays that change places": lambda: k.axpy(100, 1.0, *next(sides)),
        "an integer that counts the steps": lambda: k.axpy(100, next(steps), x, y),
        "two device arrays": lambda: k.axpy(100, 1.0, *on_device),
        'a deposit of two kernels, under scatter="group"': lambda: grouped(p),
        "a loop that may stop, and so reports": lambda: k.checked(100, x),
        "six scalars that are returned": lambda: k.survey(100, x, 0.0, 0.0, 0, True, False, 0.0),
    }
    for name, call in calls.items():
        with k.resident():
            print(f"{name}: {min(timeit.repeat(call, number=10, repeat=500)) / 10 * 1e6:.1f} microseconds")
    large, laps = np.ones(LARGE), []
    for _ in range(3):
        started = time.process_time()
        with k.resident():
            k.scale_all(LARGE, large)
        laps.append(time.process_time() - started)
    print(f"guarding an array that is written in a resident block: {min(laps) / large.nbytes * 1e9:.2f} s for each GB")


if __name__ == "__main__":
    main()
