"""One library for all these tests, with the host in the place of the GPU."""

import pytest

import fortlane
from device.host import HostDevice
from device.support import MANIFEST
from fortlane.runtime.gpu import devices


@pytest.fixture(scope="session")
def loaded():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "open_device", HostDevice)
        return fortlane.load(MANIFEST, backend="cuda", threads=2)


@pytest.fixture
def k(loaded):
    loaded.prepare()
    loaded._dispatcher.gpu.session.device.counts.clear()
    return loaded


@pytest.fixture
def device(k):
    return k._dispatcher.gpu.session.device


@pytest.fixture
def counts(device):
    return device.counts
