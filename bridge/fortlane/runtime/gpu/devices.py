"""The device that a session runs on. This module holds all the calls of CuPy."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from fortlane.abi.gpu_description import PTX
from fortlane.errors import BackendError
from fortlane.runtime.memory import Array

Result = TypeVar("Result")
GET_CUPY = 'Install the CuPy for your driver: pip install "cupy-cuda12x[ctk]", or "cupy-cuda13x[ctk]".'
CHECK_GPU = 'Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or use backend="auto".'
MAKE_ROOM = "Pass fewer particles at a time, `release` resident arrays, or delete containers and CuPy arrays."
# By CUDA's status, whose numbers the driver and the run time share.
REMEDIES = {
    (2,): MAKE_ROOM,
    (35, 209, 218, 221, 222): "The driver cannot run this code. Update it, or install the CuPy that goes with it.",
    (700, 716, 717): "This is most often a subscript out of bounds, perhaps in an earlier call: load with debug=True, "
    "on the CPU. Only a new process can use the GPU again.",
    (702,): "A kernel ran for longer than a GPU with a display allows. Pass fewer particles at a time.",
}
OLDEST = 70
UNREGISTERED, ON_DEVICE = 0, 2  # kinds of memory
# Takes the blocks, the bytes of shared memory, and the words that go by value. Returns what launches with those words.
KernelLauncher = Callable[[int, int, Array], Callable[[], None]]


class Allocation(Protocol):
    """Device memory, aligned to 256 bytes. It may be dropped as soon as its last use has been asked for."""

    ptr: int


def open_device() -> Gpu:
    """Return the current GPU, or raise BackendError if there is none."""
    return Gpu()


class Gpu:
    """The GPU that was current when this was made. Work runs on its default stream, in the order of the requests."""

    width = 128  # threads in a block

    def __init__(self) -> None:
        try:
            import cupy
        except ImportError as error:
            cause = 'the back end "cuda" needs CuPy, which cannot be imported.'
            raise BackendError(cause, remedy=GET_CUPY) from error
        self._cupy, self._runtime = cupy, cupy.cuda.runtime
        self._errors = cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError
        try:
            self._number = self._runtime.getDevice()
            properties = self._runtime.getDeviceProperties(self._number)
        except (RuntimeError, ImportError, OSError) as error:
            raise BackendError(f"there is no NVIDIA GPU that CuPy can use: {error}", remedy=CHECK_GPU) from None
        self.name: str = properties["name"].decode()
        self.capability: int = 10 * properties["major"] + properties["minor"]  # 90 for sm_90
        self.blocks: int = properties["multiProcessorCount"] * 8  # as many as keep the whole device busy
        self.shared_bytes: int = properties["sharedMemPerBlock"]
        if self.capability < OLDEST:
            raise BackendError(f"{self.name} is sm_{self.capability}, and fortlane needs sm_{OLDEST} or later.")

    def _do(self, action: Callable[..., Result], *arguments: object) -> Result:
        """Call CuPy with this GPU current, and turn CUDA's errors into BackendError."""
        try:
            if self._runtime.getDevice() == self._number:
                return action(*arguments)
            with self._cupy.cuda.Device(self._number):
                return action(*arguments)
        except self._errors as error:
            remedy = next((text for statuses, text in REMEDIES.items() if error.status in statuses), CHECK_GPU)
            raise BackendError(f"the GPU failed: {error}", remedy=remedy) from None
        except MemoryError as error:
            raise BackendError(f"the GPU is out of memory: {error}", remedy=MAKE_ROOM) from None

    def _on_stream(self, action: Callable[[], Result]) -> Result:
        """Do what takes CuPy's current stream, with the default stream as that."""
        with self._cupy.cuda.Stream.null:
            return action()

    def load(self, folder: Path) -> Callable[[str], KernelLauncher]:
        """Load the image in `folder`, and return a function that gives its kernels by name."""
        module, stream = self._cupy.RawModule(path=str(folder / PTX)), self._cupy.cuda.Stream.null
        self._do(module.compile)  # CuPy would read the file at the first launch, when a rebuild may have removed it

        def kernel(name: str) -> KernelLauncher:
            function = self._do(lambda: module.get_function(name).kernel)  # a RawKernel looks this up at each launch

            def bound(blocks: int, shared: int, words: Array) -> Callable[[], None]:
                structure = words.view(f"V{words.nbytes}")  # CuPy passes a NumPy array of one element by value
                return partial(self._do, function, (blocks,), (self.width,), (structure,), shared, stream)

            return bound

        return kernel

    def allocate(self, size: int) -> Allocation:
        memory: Allocation = self._do(self._on_stream, lambda: self._cupy.cuda.alloc(max(size, 1)))
        return memory

    def zero(self, address: int, size: int) -> None:
        self._do(self._runtime.memsetAsync, address, 0, size, 0)

    def copy(self, to: int, source: int, size: int) -> None:
        """Copy `size` bytes from `source` to `to`, both on the device."""
        self._do(self._runtime.memcpyAsync, to, source, size, self._runtime.memcpyDeviceToDevice, 0)

    def upload(self, to: int, host: int, size: int) -> None:
        """Copy `size` bytes from `host` to `to`. The host may change its memory once this returns."""
        self._do(self._runtime.memcpy, to, host, size, self._runtime.memcpyHostToDevice)

    def download(self, host: int, source: int, size: int) -> None:
        """Copy `size` bytes from `source` to `host`, and return when they are there."""
        self._do(self._runtime.memcpy, host, source, size, self._runtime.memcpyDeviceToHost)

    def argsort(self, keys: Allocation, count: int) -> Allocation:
        """Return the stable order of `count` 64-bit integer `keys`, as 64-bit integers."""
        try:
            order: Allocation = self._do(self._on_stream, self._cupy.ndarray((count,), np.int64, keys).argsort).data
        except BackendError:
            raise
        except Exception as error:  # the class depends on what is missing, and on CuPy's version
            cause = f"CuPy cannot sort, for which it needs NVRTC and CUDA's headers: {error}"
            raise BackendError(cause, remedy=GET_CUPY) from error
        return order

    def why_out_of_reach(self, address: int) -> str:
        """Return where the memory at `address` is if this GPU's kernels cannot use it, and else nothing."""
        memory = self._do(self._runtime.pointerGetAttributes, address)
        if memory.type == ON_DEVICE and memory.device != self._number:
            return f"on GPU {memory.device}, and the kernels run on GPU {self._number}"
        return "in memory that CUDA does not know" if memory.type == UNREGISTERED else ""

    def synchronize(self) -> None:
        """Wait for all work on the device, that of other streams too."""
        self._do(self._runtime.deviceSynchronize)
