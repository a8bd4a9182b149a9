"""Device code in a bundle, and what a machine that lacks something is told."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fortlane
from device.emulator.modules import LIBRARY
from device.host import HostDevice
from device.support import MANIFEST
from fortlane.cli.main import main
from fortlane.compiler.gpu import tools
from fortlane.digests import read_sealed, sealed_json
from fortlane.runtime.gpu import devices

BARE_NODE = """
    import sys
    sys.path.insert(0, sys.argv[2])
    import numpy as np
    for name in ("cffi", "_cffi_backend", "jinja2", "mesonbuild", "platformdirs", "rich"):
        sys.modules[name] = None
    import fortlane
    k = fortlane.load(sys.argv[1])
    k.axpy(3, 2.0, np.ones(3), y := np.ones(3))
    with k.resident():
        print(y, [name for name in sys.modules if name.startswith(("fortlane.runtime.gpu", "fortlane.compiler"))])
    from device.host import HostDevice, devices
    devices.open_device = HostDevice
    k.axpy.using(backend="cuda")(3, 2.0, np.ones(3), y)
    print(y, k._dispatcher.gpu.session.device.counts["run"], "fortlane.compiler" in sys.modules)
"""


@pytest.fixture(scope="module")
def bundle(loaded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    assert main(["build", str(MANIFEST), "--out", str(folder / "first"), "--binding", "cffi", "--cuda", "sm_90"]) == 0
    shutil.copy(loaded._library.find_image(90) / LIBRARY, next(folder.glob("first/cuda/sm_90-*")))
    return (folder / "first").rename(folder / "moved")


def test_a_moved_bundle_runs_with_no_compiler_or_cffi(bundle, python):
    printed = python(BARE_NODE, bundle, Path(__file__).parents[1], PATH="")
    assert printed.splitlines() == ["[3. 3. 3.] []", "[5. 5. 5.] 1 False"]


def test_a_bundle_refuses_an_older_gpu_and_a_damaged_file(bundle, monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "open_device", HostDevice)
    copy = Path(shutil.copytree(bundle, tmp_path / "copy"))
    ptx = next(copy.glob("cuda/sm_90-*/device.ptx"))
    ptx.write_bytes(ptx.read_bytes()[::-1])
    with pytest.raises(fortlane.BuildError, match=r"device\.ptx is missing or damaged"):
        fortlane.load(copy, backend="cuda")
    monkeypatch.setattr(HostDevice, "capability", 80)
    with pytest.raises(
        fortlane.BackendError, match=r"(?s)only for sm_90 or later, and this GPU is sm_80.*--cuda sm_80"
    ):
        fortlane.load(copy, backend="cuda")
    index = read_sealed(copy / "bundle.json")
    (copy / "bundle.json").write_text(sealed_json(index | {"cuda": {}}))
    with pytest.raises(fortlane.BackendError, match="for no GPU"):
        fortlane.load(copy, backend="cuda")


def test_each_load_of_a_rebuilt_bundle_gets_its_own_device_code_or_none(monkeypatch, tmp_path):
    def build(factor):
        loop = f"do j = 1, 3\nx(j) = {factor}*x(j)\nend do"
        (tmp_path / "s.f90").write_text(f"subroutine times(x)\nreal(8) x(3)\n{loop}\nend\n")
        assert main(["build", str(tmp_path / "k.h"), "--out", str(out), "--binding", "cffi", "--cuda", "sm_90"]) == 0
        return fortlane.load(out, backend="cuda")

    monkeypatch.setattr(devices, "open_device", HostDevice)
    (tmp_path / "k.h").write_text('SOURCES("s.f90")\nLOOP_OP(times, times, over=j)\n')
    out, x = tmp_path / "out", np.ones(3)
    first, late = build(2), fortlane.load(out)
    build(3).times(x)
    first.times(x)
    assert x.tolist() == [6, 6, 6]
    with pytest.raises(fortlane.BackendError, match="rebuilt"):
        late.times.using(backend="cuda")


def test_without_a_gpu_the_back_end_is_refused(bundle, python):
    script = """
        import sys, fortlane
        try:
            fortlane.load(sys.argv[1], backend="cuda")
        except fortlane.BackendError as error:
            print(error)
    """
    assert "CuPy" in python(script, bundle, CUDA_VISIBLE_DEVICES="")


def test_a_missing_libdevice_is_named_with_its_remedy(monkeypatch):
    monkeypatch.setattr(tools, "nvidia_file", lambda *_: None)
    with pytest.raises(fortlane.BackendError, match=r"(?s)libdevice.*not found.*\[cuda\]"):
        tools.libdevice()
