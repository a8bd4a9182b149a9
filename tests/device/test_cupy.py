"""The layer on CuPy, against an imitation of the calls that it makes. Only a GPU can show that CuPy behaves so."""

import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fortlane
from device.host import DeviceArray, HostDevice
from device.support import MANIFEST, markers, original
from device.test_scatter import spread
from fortlane.cli import doctor
from fortlane.runtime.gpu.devices import Gpu
from helpers import assert_same_bytes


class CudaError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"error {status}")
        self.status = status


def imitation(host):
    def module(path):
        kernels = host.load(Path(path).parent)

        def function(name):
            def call(grid, block, args, shared_mem, stream):
                assert block == (host.width,) and args[0].size == 1 and len(args) == 1
                kernels(name)(grid[0], shared_mem, args[0])()

            return SimpleNamespace(kernel=call)

        return SimpleNamespace(get_function=function, compile=lambda: None)

    def memcpy(to, source, size, kind, stream=0):
        {1: host.upload, 2: host.download, 3: host.copy}[kind](to, source, size)

    def ndarray(shape, dtype, memory):
        return SimpleNamespace(argsort=lambda: SimpleNamespace(data=host.argsort(memory, shape[0])))

    properties = {"name": b"imitation", "major": 9, "minor": 0, "multiProcessorCount": 1, "sharedMemPerBlock": 4096}
    runtime = SimpleNamespace(
        CUDARuntimeError=CudaError,
        getDevice=lambda: 0,
        getDeviceProperties=lambda number: properties,
        pointerGetAttributes=lambda address: SimpleNamespace(type=2, device=int(not host._owns(address))),
        memcpy=memcpy,
        memcpyAsync=memcpy,
        memsetAsync=lambda address, value, size, stream: host.zero(address, size),
        deviceSynchronize=host.synchronize,
        memcpyHostToDevice=1,
        memcpyDeviceToHost=2,
        memcpyDeviceToDevice=3,
    )
    stream, driver = SimpleNamespace(null=nullcontext()), SimpleNamespace(CUDADriverError=CudaError)
    cuda = SimpleNamespace(runtime=runtime, driver=driver, Device=nullcontext, Stream=stream, alloc=host.allocate)
    return SimpleNamespace(cuda=cuda, RawModule=module, ndarray=ndarray)


@pytest.fixture
def cupy(loaded, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", made := imitation(HostDevice()))
    monkeypatch.setattr(Gpu, "width", HostDevice.width)
    return made


def test_every_call_of_the_layer_is_well_formed(cupy):
    k = fortlane.load(MANIFEST, backend="cuda")
    k.prepare()
    k.modules.plasma.cycles, ours, theirs = 300, markers(k, 100), markers(k, 100)
    with k.profile():
        k.orbit(ours, k.modules.plasma.mesh)
    original(k.orbit)(theirs, k.modules.plasma.mesh)
    assert ours.to_numpy().tolist() == theirs.to_numpy().tolist()
    assert_same_bytes(spread(k.spread_out.using(scatter="group"), 99, 9), spread(original(k.spread_out), 99, 9))
    assert k.leavers(2, 9, np.array([1, 2], np.int32), 0, np.zeros(9, np.int32)) == 3


def test_a_full_gpu_is_named_with_a_remedy(cupy):
    def fail(size):
        raise MemoryError(f"Out of memory allocating {size} bytes")

    k = fortlane.load(MANIFEST, backend="cuda")
    cupy.cuda.alloc = fail
    with pytest.raises(fortlane.BackendError, match=r"(?s)out of memory.*800 bytes.*fewer particles"):
        k.scale_all(100, np.ones(100))


def failing(error):
    def fail(*arguments):
        raise error

    return fail


@pytest.mark.parametrize(("status", "remedy"), [(700, "subscript"), (222, "driver"), (214, "nvidia-smi")])
def test_an_error_of_cudas_has_the_remedy_for_its_status(cupy, status, remedy):
    k = fortlane.load(MANIFEST, backend="cuda")
    cupy.cuda.runtime.memcpy = failing(CudaError(status))
    with pytest.raises(fortlane.BackendError, match=f"(?s)the GPU failed: error {status}.*{remedy}") as caught:
        k.scale_all(100, np.ones(100))
    assert ("subscript" in str(caught.value)) == (status == 700)


def test_a_missing_gpu_is_named(cupy):
    cupy.cuda.runtime.getDevice = failing(CudaError(100))
    with pytest.raises(fortlane.BackendError, match="no NVIDIA GPU"):
        fortlane.load(MANIFEST, backend="cuda")


def test_an_array_on_another_gpu_is_refused(cupy):
    k = fortlane.load(MANIFEST, backend="cuda")
    with pytest.raises(ValueError, match=r"`x` of scale_all\(\) is on GPU 1, and the kernels run on GPU 0"):
        k.scale_all(3, DeviceArray(HostDevice(), np.ones(3)))


def test_a_sort_without_nvrtc_names_the_extra_and_doctor_tries_one(cupy):
    check = doctor._gpu_checks()["GPU"]
    assert check() == "imitation, sm_90, and it can sort"
    cupy.ndarray = failing(RuntimeError("CuPy failed to load libnvrtc.so.12"))
    with pytest.raises(fortlane.BackendError, match=r"(?s)libnvrtc.*cupy-cuda12x\[ctk\]"):
        check()
