"""Ask meson for the flags of DEPENDS. They are needed before the build, to read `include 'mpif.h'`."""

from __future__ import annotations

import json
import re
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

from fortlane.build.toolchain import Toolchain, meson, run
from fortlane.errors import BuildError, Location
from fortlane.progress import stage
from fortlane.templating import render


def find_dependencies(
    names: Mapping[str, Location], toolchain: Toolchain, language: str = "fortran"
) -> tuple[list[str], list[str]]:
    """Return the flags for compiling, and those for linking, that `toolchain` needs for the libraries `names`.

    `language` is meson's name for it. C and C++ go without a library that only Fortran has.
    """
    if not names:
        return [], []
    stage(f"looking for {', '.join(names)}")
    compiler = shlex.join(toolchain.compiler)  # its driver runs the compilers of C and C++ too
    with tempfile.TemporaryDirectory(prefix="fortlane-") as scratch:
        folder = Path(scratch)
        (folder / "meson.build").write_text(render("build/depends.meson", names=names, language=language), "utf-8")
        done = run(*meson(), "setup", "build", cwd=folder, FC=compiler, CC=compiler, CXX=compiler)
        if done.returncode:
            line = re.search(r"meson\.build:(\d+):\d+: ERROR: (.*)", done.stdout)
            if not line or int(line[1]) < 2:
                raise BuildError(f"meson could not look for the dependencies:\n{done.stdout.strip()}")
            name = list(names)[int(line[1]) - 2]
            remedy = "Install its development package and pkg-config, or name the library in LINK."
            raise BuildError(f"meson cannot find `{name}`: {line[2]}", names[name], remedy)
        found = json.loads((folder / "build/meson-info/intro-dependencies.json").read_text("utf-8"))
    return [word for dependency in found for word in dependency["compile_args"]], [
        word for dependency in found for word in dependency["link_args"]
    ]
