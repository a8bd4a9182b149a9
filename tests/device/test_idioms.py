"""The idioms that need more of a launch than a plain loop does: values held at its start, new atomics, and the log."""

import pytest

import fortlane
from device.host import HostDevice
from faults.test_kernels import KERNELS, entry
from fortlane.runtime.gpu import devices
from helpers import assert_same_bytes, particles

SHAREABLE = ["second_counter", "flags_of_bits"]
WHOLE = ["work_array_of_unknown_size", "maximum_with_its_place", "compaction_by_losses"]


@pytest.fixture(scope="module")
def idioms(project):
    names = SHAREABLE + WHOLE
    source = "".join(KERNELS[name][1] for name in names)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "open_device", HostDevice)
        return fortlane.load(
            project('SOURCES("a.f90")\n' + "".join(map(entry, names)), {"a.f90": source}), backend="cuda"
        )


def results(driver, **settings):
    driver.using(**settings)(1003, *(arrays := particles(1003)))
    return arrays


@pytest.mark.parametrize("name", SHAREABLE + WHOLE)
def test_an_idiom_has_the_bytes_of_the_original(idioms, name):
    driver = getattr(idioms, name)
    assert_same_bytes(results(driver), results(driver, backend="original"))
    assert fortlane.verify(driver.using(backend="threads", threads=2), 1003, *particles(1003))


@pytest.mark.parametrize("name", SHAREABLE)
def test_the_cpu_may_take_a_share(idioms, name):
    driver = getattr(idioms, name)
    assert_same_bytes(results(driver, share=0.5), results(driver, backend="original"))


@pytest.mark.parametrize("name", WHOLE)
def test_a_loop_that_must_run_whole_refuses_a_share(idioms, name):
    with pytest.raises(fortlane.BackendError, match="cannot be shared"):
        results(getattr(idioms, name), share=0.5)
