import os
from pathlib import Path

import numpy as np
import pytest
from freeqdsk import geqdsk

from fortlane_apps import xgc

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir() and not os.environ.get("CI"):
        pytest.skip(f"the public equilibria and meshes are not in {DATA}")
    return DATA


@pytest.fixture(scope="session")
def kernels():
    return xgc.load_kernels()


@pytest.fixture(scope="session")
def solovev():
    return xgc.solovev_equilibrium()


@pytest.fixture(scope="session")
def generated_mesh(solovev):
    return xgc.generate_mesh(solovev)


@pytest.fixture(scope="session")
def solovev_file(solovev, tmp_path_factory):
    """The built-in equilibrium as a G-EQDSK file."""
    unused = np.ones_like(solovev.f)
    contents = {
        "rleft": solovev.r[0],
        "rdim": np.ptp(solovev.r),
        "zmid": solovev.z.mean(),
        "zdim": np.ptp(solovev.z),
        "rcentr": 1.7,
        "bcentr": 2.0,
        "cpasma": 1e6,
        "rmagx": solovev.axis[0],
        "zmagx": solovev.axis[1],
        "simagx": solovev.psi_axis,
        "sibdry": solovev.psi_edge,
        "fpol": solovev.f,
        "pres": unused,
        "qpsi": unused,
        "psi": solovev.psi,
    }
    path = tmp_path_factory.mktemp("equilibrium") / "solovev.geqdsk"
    with path.open("w") as file:
        geqdsk.write(contents, file)
    return path


@pytest.fixture(scope="session")
def d3d_file(data):
    return data / "equilibria" / "g145419.02100"


@pytest.fixture(scope="session")
def d3d(d3d_file):
    return xgc.read_eqdsk(d3d_file)


@pytest.fixture(scope="session")
def xgc_mesh(data):
    return xgc.read_mesh(data / "meshes" / "xgc_24k.node")


@pytest.fixture(params=["g145419.02100", "g13127.1050", "compass_u_baseline.geqdsk"])
def real_file(request, data):
    return data / "equilibria" / request.param


@pytest.fixture(params=[("solovev", "generated_mesh"), ("d3d", "xgc_mesh")], ids=["built-in", "DIII-D"])
def tokamak(request, kernels):
    return xgc.Tokamak(kernels, *map(request.getfixturevalue, request.param), planes=32)
