"""The layer on CuPy, against an imitation of the calls that it makes. Only a GPU can show that CuPy behaves so."""

import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fortlane
from device.host import HostDevice
from device.support import MANIFEST, markers, original
from device.test_scatter import spread
from fortlane.runtime.gpu.devices import Gpu
from helpers import assert_same_bytes


class CudaError(RuntimeError):
    pass


def imitation(host):
    def module(path):
        kernels = host.load(Path(path).parent)

        def function(name):
            def call(grid, block, args, *, shared_mem, stream):
                assert block == (host.width,) and args[0].size == 1 and all(type(each) is int for each in args[1:])
                kernels(name)(grid[0], shared_mem, args[0], args[1:])

            return call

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


def test_cudas_errors_become_backend_errors(cupy):
    def fail(*arguments):
        raise CudaError("cudaErrorIllegalAddress")

    k = fortlane.load(MANIFEST, backend="cuda")
    cupy.cuda.runtime.memcpy = fail
    with pytest.raises(fortlane.BackendError, match="the GPU failed: cudaErrorIllegalAddress"):
        k.scale_all(100, np.ones(100))
    cupy.cuda.runtime.getDevice = fail
    with pytest.raises(fortlane.BackendError, match="no NVIDIA GPU"):
        fortlane.load(MANIFEST, backend="cuda")
