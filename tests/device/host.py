"""A device for machines without one. It runs the IR that flang made for the GPU, on memory of its own.

As a script, it runs another script with this device in the GPU's place: python -m device.host SCRIPT [ARGUMENTS].
"""

import ctypes
import re
import runpy
import subprocess
import sys
import threading
import weakref
from collections import Counter
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

from fortlane.build.locks import locked
from fortlane.runtime.gpu import devices

GUARD, FILLER = 256, 0x7B
_ONE_GRID = threading.Lock()


def for_the_host(folder):
    """Only the thread's registers, the barrier and the maths library are exchanged."""
    library = folder / "host.so"
    with locked(folder):
        if library.exists():
            return library
        text = (folder / "device.ll").read_text()
        for pattern, replacement in (
            (r"llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x", r"emulated_\1"),
            (r"llvm\.nvvm\.barrier[\w.]+", "emulated_barrier"),
            (r"@__nv_(?!erfcx)", "@"),
            (r"addrspacecast \(ptr addrspace\(3\) @fl_shared to ptr\)", "@fl_shared"),
            (r'ptx_kernel |byval\(\[\d+ x i64\]\) |addrspace\(3\) |"target-\w+"="[^"]*"|syncscope\("device"\)', ""),
            (r"(?m)^target .*", ""),
        ):
            text = re.sub(pattern, replacement, text)
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_default_triple().create_target_machine(opt=1, reloc="pic", codemodel="default")
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = llvm.get_default_triple(), str(machine.target_data)
        passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
        passes.getModulePassManager().run(module, passes)
        (folder / "host.o").write_bytes(machine.emit_object(module))
        sources = [folder / "host.o", Path(__file__).with_name("threads.c")]
        subprocess.run(["gcc", "-O1", "-shared", "-fPIC", "-pthread", *sources, "-o", library, "-lm"], check=True)
    return library


class Allocation:
    """It starts as rubbish, between two guards."""

    def __init__(self, size):
        raw = np.full(size + 3 * GUARD, FILLER, np.uint8)
        start = GUARD + -raw.ctypes.data % GUARD
        self.bytes, self.guards = raw[start : start + size], (raw[:start], raw[start + size :])
        self.ptr, self.size = raw.ctypes.data + start, size


class HostDevice:
    """`counts` holds the transfers, their bytes and the launches of each kind of kernel."""

    name, capability, width, blocks, shared_bytes = "the host", 90, 3, 5, 4096

    def __init__(self):
        self.counts, self._live = Counter(), weakref.WeakSet()

    def _owns(self, address, size=0):
        return any(each.ptr <= address and address + size <= each.ptr + each.size for each in list(self._live))

    def load(self, folder):
        library = ctypes.CDLL(str(for_the_host(folder)))

        def kernel(name):
            def launch(blocks, shared, words, addresses):
                assert blocks >= 1 and shared <= self.shared_bytes
                assert all(map(self._owns, addresses)), f"{name} got an address that is not the device's"
                self.counts[name.rpartition("_")[2]] += 1
                given = (ctypes.c_void_p * 134)(words.ctypes.data, *addresses)
                with _ONE_GRID:
                    library.emulate(library[name], blocks, self.width, shared, given)
                guards = (guard for each in list(self._live) for guard in each.guards)
                assert all((guard == FILLER).all() for guard in guards), f"{name} wrote outside its memory"

            return launch

        return kernel

    def allocate(self, size):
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
