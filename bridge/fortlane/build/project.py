"""Write the generated sources as a meson project. Files that have not changed are left alone."""

from __future__ import annotations

import hashlib
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import get_args

import numpy as np
import numpy.f2py

from fortlane.abi.names import extension_name
from fortlane.build.bindings import abi_source, cffi_source, f2py_signatures
from fortlane.build.flags import Flags, Group, link_flags
from fortlane.build.processors import Machine, start_compiling
from fortlane.build.toolchain import Toolchain, python_headers
from fortlane.errors import BuildError
from fortlane.resources import FORTRAN
from fortlane.runtime.host.extension import BINDINGS
from fortlane.templating import render

RUNTIME = {path.name: path for path in sorted((FORTRAN / "runtime").rglob("*.*"))}  # a project has them in one folder
_DEFINES = re.compile(r"^\s*module\s+(\w+)\s*(?:!.*)?$", re.IGNORECASE | re.MULTILINE)
_USES = re.compile(r"^\s*use\s+(?:::\s*)?([\w$]+)", re.IGNORECASE | re.MULTILINE)


def target_of(path: str) -> str:
    return re.sub(r"\W", "_", path.rpartition(".")[0])


@dataclass(frozen=True)
class File:
    """A source of the project, at `folder/name`. A submodule counts among `submodules`, and in `uses`.

    `flags` are the user's for this file, if they are other than FFLAGS. `origin` is the name of the user's file.
    If patches have only added to the modules of that file, `unextended` is the copy without them.
    """

    path: str
    content: bytes
    group: Group
    modules: tuple[str, ...] = ()
    uses: frozenset[str] = frozenset()
    submodules: tuple[str, ...] = ()
    flags: tuple[str, ...] | None = None
    origin: str = ""
    unextended: File | None = field(default=None, repr=False)

    @classmethod
    def generated(cls, path: str, text: str, group: Group, flags: tuple[str, ...] | None = None) -> File:
        """Return a file of our own `text`, which has each `module` and `use` at the start of a line."""
        modules, uses = (tuple(name.lower() for name in pattern.findall(text)) for pattern in (_DEFINES, _USES))
        return cls(path, text.encode("utf-8", "surrogateescape"), group, modules, frozenset(uses), flags=flags)

    @property
    def target(self) -> str:
        return target_of(self.path)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def flags_file(self) -> str:
        return f"flags/{self.group}" + (f"-{zlib.crc32(ascii(self.flags).encode()):08x}" * (self.flags is not None))


@dataclass(frozen=True)
class Project:
    """A meson project. `linked` has digests of the files among `libraries`, so that a change means linking again."""

    toolchain: Toolchain
    flags: Flags
    files: Sequence[File]
    libraries: Sequence[str]
    linked: Sequence[str]
    lanes: Mapping[str, str]  # the LLVM IR, by path
    machine: Machine

    @property
    def lane_objects(self) -> list[str]:
        return [f"{path.removesuffix('.ll')}.o" for path in self.lanes]

    @property
    def machine_flags(self) -> dict[str, list[str]]:
        """The options that choose the processor's instructions, for the kernels and each set of the user's flags."""
        lists: dict[str, tuple[Group, tuple[str, ...] | None]]
        lists = {file.flags_file: (file.group, file.flags) for file in self.files if file.flags is not None}
        lists |= {"user": ("user", None), "kernel": ("kernel", None)}
        return {name: [flag for flag in self.flags.of(*pair) if flag.startswith("-m")] for name, pair in lists.items()}

    def start_lanes(self, folder: Path) -> Callable[[], None]:
        """Write the IR into `folder`, and start to compile what has changed. Return the function that waits for it."""
        stale = []
        for (path, text), made in zip(self.lanes.items(), self.lane_objects, strict=True):
            content = f"; For {self.machine}\n{text}".encode()
            if not (folder / path).is_file() or (folder / path).read_bytes() != content:
                (folder / made).unlink(missing_ok=True)
                write_if_changed(folder / path, content)
            stale += [] if (folder / made).is_file() else [path]
        return start_compiling(stale, self.machine, folder)

    def ordered(self) -> list[File]:
        """Return the files with the Fortran of the run time, in an order in which they compile."""
        texts = {name: path.read_text("utf-8") for name, path in RUNTIME.items() if path.suffix == ".f90"}
        # Only objects.f90 has an external procedure, whose symbol must follow the user's flags.
        support = [
            File.generated(f"runtime/{name}", text, "call" if name == "objects.f90" else "support")
            for name, text in {"abi.f90": abi_source("abi.f90"), **texts}.items()
        ]
        return in_build_order([*support, *self.files])

    @cached_property
    def glue(self) -> list[File]:
        """The C of the run time that both bindings link, and then that of cffi alone."""
        shared = {name: path for name, path in RUNTIME.items() if path.suffix == ".c" and name != "standalone.c"}
        contents = {name: path.read_bytes() for name, path in shared.items()}
        contents[f"{extension_name('cffi')}.c"] = cffi_source().encode()
        return [File(f"runtime/{name}", content, "glue") for name, content in contents.items()]

    @cached_property
    def headers(self) -> dict[str, bytes]:
        shipped = {f"runtime/{name}": path.read_bytes() for name, path in RUNTIME.items() if path.suffix == ".h"}
        return {"runtime/abi.h": abi_source("abi.h").encode(), **shipped}

    @cached_property
    def _words(self) -> dict[str, list[str]]:
        """The flags in each of the files of flags."""
        headers = [f"-I{path}" for path in (python_headers(), np.get_include(), numpy.f2py.get_include())]
        groups = (group for group in get_args(Group) if group != "c")
        words = {f"flags/{group}": [*self.flags.of(group), *headers * (group == "glue")] for group in groups}
        distinct = {file.flags_file: file for file in self.files if file.flags is not None}
        return words | {name: self.flags.of(file.group, file.flags) for name, file in distinct.items()}

    def words(self, file: File) -> list[str]:
        return self._words[file.flags_file]

    def write(self, folder: Path, more_targets: str = "", takes_offers: bool = False) -> set[str]:
        """Write it into `folder`, with `more_targets` at the end of meson.build. Return the names of its modules.

        If it `takes_offers`, it compiles through a script that first looks for those of `ahead/head_start.py`.
        """
        files = self.ordered()
        script = self._meson(files, takes_offers) + more_targets
        for stale in {*folder.glob("flags/*-" + "[0-9a-f]" * 8)} - {folder / name for name in self._words}:
            stale.unlink()
        others = [RUNTIME["standalone.c"], Path(numpy.f2py.get_include(), "fortranobject.c")]
        contents = {
            **{f"runtime/{path.name}": path.read_bytes() for path in others},
            **self.headers,
            **{file.path: file.content for file in (*files, *self.glue)},
            **{name: response_file(flags) for name, flags in self._words.items()},
            **({"compile.sh": render("build/compile.sh").encode()} if takes_offers else {}),
            "runtime/main.f": b"      PROGRAM FORTLANE_OPTIONS\n      END\n",  # see startup.c
            "flags/link": response_file([*link_flags(), *self.libraries]),
            "flags/libraries": response_file(self.linked),
            f"runtime/{extension_name('f2py')}.pyf": f2py_signatures().encode(),
            "meson.build": script.encode("utf-8", "surrogateescape"),
        }
        for name, content in contents.items():
            write_if_changed(folder / name, content)
        return {name for file in files for name in file.modules}

    def _meson(self, files: Sequence[File], takes_offers: bool) -> str:
        """Return meson.build. It lists dependencies, since meson misses a `use` that is continued or included."""
        outputs = {name: f"{file.target}[{n}]" for file in files for n, name in enumerate(file.modules, 1)}
        objects = {name: f"{file.target}[0]" for file in files for name in (*file.modules, *file.submodules)}
        needs = {}
        for file in files:
            # A submodule reads its parent's private names too, which the .mod file lacks.
            known = objects if file.submodules else outputs
            needs[file.path] = [
                known[name] for name in sorted(file.uses - {*file.modules, *file.submodules}) if name in known
            ]
        return render(
            "build/meson.build",
            compiler=self.toolchain.compiler,
            python=sys.executable,
            is_cross=self.flags.is_cross,
            files=files,
            lanes=self.lanes,
            lane_objects=self.lane_objects,
            needs=needs,
            glue=self.glue,
            headers=self.headers,
            takes_offers=takes_offers,
            bindings={binding: extension_name(binding) for binding in BINDINGS},
        )


def needs_of(files: Sequence[File]) -> dict[str, list[str]]:
    """Return the paths of the files whose modules each of them uses, by its own path."""
    homes = {name: file.path for file in files for name in (*file.modules, *file.submodules)}
    return {
        file.path: [homes[name] for name in sorted(file.uses) if homes.get(name, file.path) != file.path]
        for file in files
    }


def in_build_order(files: Sequence[File]) -> list[File]:
    by_path = {file.path: file for file in files}
    try:
        return [by_path[path] for path in TopologicalSorter(needs_of(files)).static_order()]
    except CycleError as error:
        names = ", ".join(name for path in error.args[1][1:] for name in by_path[path].modules)
        raise BuildError(
            f"the files of these modules use each other in a circle: {names}.",
            remedy="Move what they share into a file of its own.",
        ) from None


def response_file(words: Iterable[str]) -> bytes:
    """Return `words` as a file of arguments for gfortran, through which any text reaches it unchanged."""
    return "".join(re.sub(r"""([\s'"\\])""", r"\\\1", word) + "\n" for word in words).encode("utf-8", "surrogateescape")


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
