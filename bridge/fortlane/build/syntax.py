"""Ask the compiler whether the sources are valid Fortran, since it has the better message for a mistake in them."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from fortlane.build.diagnostics import compiler_error
from fortlane.build.flags import Flags
from fortlane.build.project import File, in_build_order
from fortlane.build.toolchain import Toolchain, run


def check_syntax(files: Sequence[File], flags: Flags, toolchain: Toolchain) -> None:
    """Raise BuildError for the first of `files` that `toolchain` rejects under the user's `flags`."""
    with tempfile.TemporaryDirectory() as folder:
        for file in in_build_order(files):
            name = Path(file.path).name
            Path(folder, name).write_bytes(file.content)
            done = run(*toolchain.compiler, "-fsyntax-only", *flags.of(file.group, file.flags), name, cwd=Path(folder))
            if done.returncode:
                raise compiler_error(done.stdout, folder)
