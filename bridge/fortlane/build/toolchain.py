"""Find the compiler and the build tools, and say how to get those that are missing."""

from __future__ import annotations

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from fortlane.errors import BuildError
from fortlane.runtime.host.processor import processor

OLDEST_GFORTRAN = 12
INSTALL_NEWEST = "conda install -c conda-forge gfortran"
INSTALL = {
    "apt-get": "sudo apt-get install gfortran",
    "dnf": "sudo dnf install gcc-gfortran",
    "zypper": "sudo zypper install gcc-fortran",
    "pacman": "sudo pacman -S gcc-fortran",
    "apk": "sudo apk add gfortran musl-dev",
}


@dataclass(frozen=True)
class Toolchain:
    """A gfortran. `compiler` is its command, which compiles the C glue and links too."""

    compiler: tuple[str, ...]
    version: str

    @classmethod
    def find(cls) -> Toolchain:
        """Return the compiler that FC names, or else `gfortran`. Raise BuildError if fortlane cannot use it."""
        if sys.platform != "linux":
            raise BuildError(
                f"fortlane needs Linux, and this is {platform.system()}.", remedy="Use WSL or a container."
            )
        chosen = os.environ.get("FC", "").strip()
        name, *arguments = _words(chosen) or ["gfortran"]
        remedy = f"Install gfortran with `{install_command()}`, or set FC to the path of one."
        if not (path := shutil.which(name)):
            hint = f" FC is `{chosen}`." if arguments else ""
            raise BuildError(f"the Fortran compiler `{name}` was not found.{hint}", remedy=remedy)
        compiler = (os.path.abspath(path), *arguments)
        try:
            version = _output(*compiler, "--version").partition("\n")[0]
        except OSError as error:
            raise BuildError(f"{path} cannot be run: {error.strerror}.", remedy=remedy) from None
        if not version.startswith("GNU Fortran"):
            cause = f"{shlex.join(compiler)} is not gfortran, the compiler that fortlane drives"
            remedy = "Unset FC, or set it to the path of a gfortran." if chosen and shutil.which("gfortran") else remedy
            raise BuildError(f"{cause}: it is `{version}`." if version else f"{cause}.", remedy=remedy)
        release = re.search(r"\s(\d+)\.\d", re.sub(r"\(.*?\)", "", version))
        if not release or int(release[1]) < OLDEST_GFORTRAN:
            remedy = (
                f"Install gfortran {OLDEST_GFORTRAN} or later, and set FC to its path. "
                f"Look for a package such as gfortran-{OLDEST_GFORTRAN}, or run `{INSTALL_NEWEST}`."
            )
            raise BuildError(f"{path} is too old: it is `{version}`.", remedy=remedy)
        return cls(compiler, version)

    def vector_functions(self) -> frozenset[str]:
        """Return the functions that have vector forms in the header which gfortran reads before every file."""
        steps = run(*self.compiler, "-###", "-fsyntax-only", "-x", "f95", os.devnull).stdout
        header = re.search(r'-fpre-include=([^"\n]+\.h)', steps)
        text = Path(header[1]).read_text("utf-8") if header else ""
        return frozenset(re.findall(r"builtin \((\w+)\) attributes simd", text))

    @property
    def architecture(self) -> str:
        """The processor family that it compiles for, such as `x86_64`."""
        return _output(*self.compiler, "-dumpmachine").partition("-")[0]

    def macros(self, *flags: str) -> frozenset[str]:
        """Return the names that its C preprocessor defines under `flags`."""
        listing = _output(*self.compiler, *flags, "-E", "-dM", "-x", "c", os.devnull)
        return frozenset(re.findall(r"^#define (\w+)", listing, re.MULTILINE))

    @property
    def identity(self) -> tuple[object, ...]:
        """Everything about this machine that compiled code depends on."""
        path, *arguments = self.compiler
        real = os.path.realpath(path)
        # A wrapper such as ccache or mpif90 acts on the name by which it is called, and gfortran does not.
        program = real if re.search(r"gfortran[-.\d]*$", real) else _in_real_folder(path)
        return program, arguments, self.version, processor(), sysconfig.get_config_var("SOABI")

    def file(self, name: str) -> Path:
        """Return the path of the file `name` in the compiler's installation. It is relative if there is none."""
        return Path(_output(*self.compiler, f"-print-file-name={name}"))


def _words(command: str) -> list[str]:
    """Split FC, which is a path that may hold spaces, or a command line such as `ccache gfortran`."""
    if shutil.which(command):
        return [command]
    try:
        return shlex.split(command)
    except ValueError:  # a lone quote, so it was meant as a path
        return [command]


def install_command() -> str:
    return next((line for tool, line in INSTALL.items() if shutil.which(tool)), INSTALL_NEWEST)


def _in_real_folder(program: str) -> str:
    return str(Path(program).parent.resolve() / Path(program).name)


def python() -> str:
    """Return this Python's path, which is the same by whichever link its environment was reached."""
    return _in_real_folder(sys.executable)


def meson() -> list[str]:
    return [python(), "-m", "mesonbuild.mesonmain"]


def ninja() -> str:
    """Return ninja's path. The environment need not be activated, so its own scripts are searched before PATH."""
    user_scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = [sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath), user_scripts]
    if found := shutil.which("ninja", path=os.pathsep.join(folders)):
        return found
    raise BuildError("ninja was not found.", remedy=f"Install it with `{sys.executable} -m pip install ninja`.")


def python_headers() -> Path:
    folder = Path(sysconfig.get_path("include"))
    if not (folder / "Python.h").is_file():
        remedy = "Install them, for example with `sudo apt-get install python3-dev`."
        raise BuildError(f"Python's C headers are not in {folder}.", remedy=remedy)
    return folder


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> subprocess.CompletedProcess[str]:
    """Run a tool with its messages in English, both streams in `stdout`."""
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "1", "NINJA": ninja()} | variables
    return subprocess.run(
        command,
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, errors="replace", check=False).stdout.strip()
