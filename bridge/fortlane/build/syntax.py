"""Ask the compiler whether the sources are valid Fortran, since it has the better message for a mistake in them."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from fortlane.build.diagnostics import compiler_error
from fortlane.build.flags import Flags
from fortlane.build.project import File, in_build_order
from fortlane.build.toolchain import Toolchain, run
from fortlane.errors import BuildError
from fortlane.progress import stage


def check_syntax(files: Sequence[File], flags: Flags, toolchain: Toolchain) -> None:
    """Raise BuildError for the first of `files` that `toolchain` rejects under the user's `flags`."""
    for _, error in rejections(files, flags, toolchain):
        raise error


def rejections(files: Sequence[File], flags: Flags, toolchain: Toolchain) -> Iterator[tuple[File, BuildError]]:
    """Yield each file that `toolchain` rejects, with its error. Those that need such a file are passed over."""
    failed: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        for number, file in enumerate(in_build_order(files), 1):
            if not failed & file.uses:
                name = Path(file.path).name
                stage(f"checking the syntax of file {number} of {len(files)}")
                Path(folder, name).write_bytes(file.content)
                words = ["-fsyntax-only", *flags.of(file.group, file.flags), name]
                if not (done := run(*toolchain.compiler, *words, cwd=Path(folder))).returncode:
                    continue
                yield file, compiler_error(done.stdout, folder)
            failed.update(file.modules, file.submodules)
