"""A device for machines without one. It runs the PTX in an emulator, on memory of its own.

As a script, it runs another script with this device in the GPU's place: python -m device.host SCRIPT [ARGUMENTS].
"""

import ctypes
import runpy
import sys
import threading
import weakref
from collections import Counter
from functools import partial

import numpy as np

from device.emulator.modules import load_emulated
from fortlane.abi.gpu_description import PTX
from fortlane.errors import BackendError
from fortlane.runtime.gpu import devices

ALIGNMENT, FILLER, MEMORY = 256, 0x7B, 1 << 33
_ONE_GRID = threading.Lock()


class Allocation:
    """It starts as rubbish."""

    def __init__(self, size):
        raw = np.full(size + 2 * ALIGNMENT, FILLER, np.uint8)
        start = -raw.ctypes.data % ALIGNMENT
        self.bytes, self.ptr, self.size = raw[start : start + size], raw.ctypes.data + start, size


class HostDevice:
    """`counts` holds the transfers, their bytes and the launches of each kind of kernel."""

    name, capability, width, blocks, shared_bytes = "the host", 90, 3, 5, 4096

    def __init__(self):
        self.counts, self._live = Counter(), weakref.WeakSet()

    def _owns(self, address, size=0):
        return any(each.ptr <= address and address + size <= each.ptr + each.size for each in list(self._live))

    def load(self, folder):
        library = load_emulated(folder / PTX)

        def kernel(name):
            shape = (ctypes.c_int * 3).in_dll(library, f"{name}_shape")

            def launch(blocks, shared, words):
                assert blocks >= 1 and shared <= self.shared_bytes and shape[:2] == [1, words.nbytes]
                self.counts[name.rpartition("_")[2]] += 1
                given = (ctypes.c_void_p * 1)(words.ctypes.data)
                alive = list(self._live)
                spans = np.array([(memory.ptr, memory.ptr + memory.size, 0) for memory in alive], np.uint64)
                with _ONE_GRID:
                    fault = library.launch(
                        library[name], shape, given, blocks, self.width, shared, spans.ctypes, len(spans)
                    )
                assert not fault, f"{name}: {fault.decode()}"

            return lambda *arguments: partial(launch, *arguments)

        return kernel

    def allocate(self, size):
        if size > MEMORY:
            raise BackendError("the GPU is out of memory.")
        self._live.add(made := Allocation(size))
        return made

    def zero(self, address, size):
        assert self._owns(address, size)
        ctypes.memset(address, 0, size)

    def copy(self, to, source, size):
        assert self._owns(to, size) and self._owns(source, size)
        ctypes.memmove(to, source, size)

    def upload(self, to, host, size):
        assert self._owns(to, size) and not self._owns(host)
        self.counts.update(uploads=1, bytes=size)
        ctypes.memmove(to, host, size)

    def download(self, host, source, size):
        assert self._owns(source, size) and not self._owns(host)
        self.counts.update(downloads=1, bytes=size)
        ctypes.memmove(host, source, size)

    def argsort(self, keys, count):
        order = self.allocate(8 * count)
        order.bytes.view(np.int64)[:] = self.last_order = np.argsort(
            keys.bytes[: 8 * count].view(np.int64), stable=True
        )
        return order

    def why_out_of_reach(self, address):
        return "" if self._owns(address) else "on another GPU"

    def synchronize(self):
        self.counts["waits"] += 1


class DeviceArray:
    """What a CuPy array shows of itself."""

    def __init__(self, device, array, order="F", skip=0):
        self._memory = device.allocate(array.nbytes + skip)
        self._array = self._memory.bytes[skip:].view(array.dtype).reshape(array.shape, order=order)
        self._array[...] = array
        self.__cuda_array_interface__ = self._array.__array_interface__ | {"stream": 1}

    def get(self):
        return self._array.copy(order="K")

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")


if __name__ == "__main__":
    devices.open_device = HostDevice
    sys.argv = sys.argv[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")
