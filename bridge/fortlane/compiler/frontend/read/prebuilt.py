"""What only the compiler knows: the modules that have no source here, such as `mpi`, and its own intrinsics."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fortlane.compiler.frontend.read.text import NAME
from fortlane.compiler.frontend.read.units import Unit
from fortlane.compiler.ir.intrinsics import INTRINSICS
from fortlane.resources import INCLUDE

_SYMBOL = re.compile(rf"^  symtree: '({NAME})'.*\n((?:    .*\n)*)", re.MULTILINE)
_INTEGER = re.compile(r"type spec : \(INTEGER (\d+).*\s+attributes: \(PARAMETER .*\s+value: (-?\d+)(?:_\d+)? *\n")


@dataclass(frozen=True)
class Prebuilt:
    """The names in a compiled module. `integers` gives the kind and the value of each scalar integer constant."""

    names: frozenset[str]
    integers: Mapping[str, tuple[int, int]]


def read_prebuilt(module: str, include_folders: Sequence[Path], compiler: Sequence[str]) -> Prebuilt | None:
    """Return what a compiled module holds, or None if the compiler cannot find it or lists it in an unknown way."""
    folders = [f"-I{folder}" for folder in include_folders]
    done = _check([*compiler, *folders, "-fdump-fortran-original"], f"use {module}\nend\n")
    symbols = dict(_SYMBOL.findall(done.stdout))
    if done.returncode or not any("USE-ASSOC" in text for text in symbols.values()):
        return None
    found = {name: _INTEGER.search(text) for name, text in symbols.items()}
    names = frozenset(name for name, text in symbols.items() if not (name in INTRINSICS and "INTRINSIC" in text))
    return Prebuilt(names, {name: (int(match[1]), int(match[2])) for name, match in found.items() if match})


def shadowed(units: Iterable[Unit], compiler: Sequence[str]) -> frozenset[str]:
    """Return the names of the units that the compiler takes for intrinsics, unless they are declared `external`."""
    text = "".join(f"{unit.kind} {unit.name}()\nend\n" for unit in units if unit.kind != "program")
    warnings = _check([*compiler, "-Wintrinsic-shadow", "-fdollar-ok"], text).stderr
    return frozenset(re.findall(r"'(\w+)' declared at \(1\) is also the name of an intrinsic", warnings))


def _check(compiler: Sequence[str], text: str) -> subprocess.CompletedProcess[str]:
    """Have the compiler check some Fortran. It also looks for modules in its working folder, so that holds none."""
    command, env = [*compiler, "-fsyntax-only", "-ffree-form", "-xf95", "-"], os.environ | {"LC_ALL": "C"}
    return subprocess.run(command, input=text, capture_output=True, cwd=INCLUDE, env=env, errors="replace", check=False)
