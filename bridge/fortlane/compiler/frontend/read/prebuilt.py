"""A module that has no source here, such as `mpi`, as the compiler sees it."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.text import NAME
from fortlane.compiler.ir.intrinsics import INTRINSICS
from fortlane.resources import INCLUDE

_SYMBOL = re.compile(rf"^  symtree: '({NAME})'.*\n((?:    .*\n)*)", re.MULTILINE)
_INTEGER = re.compile(r"type spec : \(INTEGER (\d+).*\s+attributes: \(PARAMETER .*\s+value: (-?\d+)(?:_\d+)? *\n")


@dataclass(frozen=True)
class Prebuilt:
    """`integers` gives the kind and the value of each scalar integer constant."""

    names: frozenset[str]
    integers: Mapping[str, tuple[int, int]]


def read_prebuilt(module: str, dialect: Dialect, compiler: Sequence[str]) -> Prebuilt | None:
    """None if the compiler cannot find the module, or lists it in a way that is not known here."""
    folders = [f"-I{folder}" for folder in dialect.include_folders]
    command = [*compiler, *folders, "-fsyntax-only", "-fdump-fortran-original", "-ffree-form", "-xf95", "-"]
    # The compiler also looks in its working folder, so that must hold no module.
    done = subprocess.run(
        command, input=f"use {module}\nend\n", capture_output=True, cwd=INCLUDE, errors="replace", check=False
    )
    symbols = dict(_SYMBOL.findall(done.stdout))
    if done.returncode or not any("USE-ASSOC" in text for text in symbols.values()):
        return None
    found = {name: _INTEGER.search(text) for name, text in symbols.items()}
    names = frozenset(name for name, text in symbols.items() if not (name in INTRINSICS and "INTRINSIC" in text))
    return Prebuilt(names, {name: (int(each[1]), int(each[2])) for name, each in found.items() if each})
