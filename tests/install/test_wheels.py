"""Wheels, installed outside the checkout in an environment that is not activated."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import fortlane
from fortlane.build.toolchain import ninja

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


def examples(page):
    """The page's first block in each language."""
    return dict(reversed(re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)))


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(command, cwd=cwd, env=environment | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_and_install(scripts, source, out, *options):
    """The build tools are this environment's, so nothing is downloaded."""
    tools = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    run(scripts / "python", "-m", "build", "--no-isolation", "--outdir", out, *options, cwd=source, PATH=tools)
    (wheel,) = out.glob("*.whl")
    run(scripts / "python", "-m", "pip", "install", "--no-index", "--no-deps", "--ignore-installed", wheel, cwd=out)
    return wheel.name


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """Of a new environment with fortlane's wheel, built from the sdist of the last commit. It borrows the libraries."""
    folder = tmp_path_factory.mktemp("new environment")
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    (folder / "bin/ninja").symlink_to(ninja())
    assert build_and_install(folder / "bin", ROOT, folder / "dist").endswith("-py3-none-any.whl")
    return folder / "bin"


@pytest.fixture
def example(project):
    readme = examples("README.md")
    return project(readme["c"], {"push.f90": readme["fortran"]}).parent


def test_the_wheel_runs_the_readmes_example(scripts, example):
    assert run(scripts / "python", "-c", examples("README.md")["python"], cwd=example) == "1000000.0\n"
    assert run(scripts / "fortlane", "--version", cwd=example) == f"fortlane {fortlane.__version__}\n"


def test_the_wheel_has_its_version_licence_and_types(scripts):
    (info,) = scripts.parent.glob("lib/*/site-packages/fortlane-*.dist-info")
    assert info.name == f"fortlane-{fortlane.__version__}.dist-info"
    assert "License-Expression: BSD-3-Clause" in (info / "METADATA").read_text()
    assert (info / "licenses/LICENSE").is_file()
    assert sorted(path.parent.name for path in info.parent.glob("*/py.typed")) == ["fortlane", "fortlane_apps"]


def test_an_installed_fortlane_names_a_missing_extra_for_its_own_python(scripts):
    script = """import sys; sys.modules["scipy"] = None; sys.stderr = sys.stdout
from fortlane.cli.main import main; assert main(["demo", "xgc"]) == 1"""
    printed = run(scripts / "python", "-c", script, cwd=scripts)
    assert f"""'{scripts / "python"}' -m pip install "fortlane[apps]\"""" in printed


def test_a_users_wheel_needs_no_compiler_and_no_sources(scripts, example, tmp_path):
    page = examples("docs/guide/shipping.md")
    (example / "waves").mkdir()
    for name, language in {"pyproject.toml": "toml", "meson.build": "meson", "waves/__init__.py": "python"}.items():
        (example / name).write_text(page[language])
    wheel = build_and_install(scripts, example, tmp_path, "--wheel")
    assert wheel.startswith(f"waves-1.0-cp3{sys.version_info.minor}-abi3-linux_")
    (example / "push.f90").unlink()
    script = """import numpy, waves
rho = numpy.zeros(16)
waves.kernels.push.using(backend="lanes")(1000, numpy.zeros(1000), numpy.ones(1000), 2.5, rho)
print(rho[2])"""
    bare = {"PATH": "", "FC": "absent", "FORTLANE_CACHE": str(tmp_path / "cache")}
    assert run(scripts / "python", "-c", script, cwd=tmp_path, **bare) == "1000.0\n"
    assert not (tmp_path / "cache").exists()
