"""Open a built extension through cffi or f2py. Each opening has Fortran state of its own."""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fortlane.abi.layouts import (
    BOUND_FUNCTIONS,
    FUNCTIONS,
    VARIABLES,
    HostFlags,
    LoopCounters,
    StreamState,
    TrialSwitches,
)
from fortlane.abi.names import extension_name
from fortlane.errors import BuildError
from fortlane.runtime.host import openmp

BINDINGS = ("cffi", "f2py")

_files: dict[str, object] = {}
opened: list[Extension] = []  # none is ever closed
_process_flags = HostFlags()  # those that all loads have in common


class Extension:
    """One opened copy of a built library, with Fortran state of its own.

    `glue` has the functions of the binding, and `host` is the module of host.c. `handlers` serves the requests that
    the library makes during a call. The other attributes are the library's shared variables.
    """

    flags: HostFlags
    trial: TrialSwitches
    counters: LoopCounters
    random_state: StreamState

    def __init__(self, path: Path, binding: str, argv: bytes) -> None:
        self.path, self.binding = path, binding
        with openmp.loading():
            self.glue, self.host = _open(path, binding)
        self.symbol: Callable[[str], int] = self.host.symbol
        self.address: Callable[[object], int] = self.host.address
        self.handlers: dict[int, Callable[[int, int], object]] = {}
        for name, structure in VARIABLES.items():
            setattr(self, name, structure.from_address(self.symbol(f"fortlane_{name}")))
        opened.append(self)
        for flag in ("has_tasks", "any_resident", "watchers"):
            setattr(self.flags, flag, getattr(_process_flags, flag))
        units = opened[0].symbol("fortlane_own_units")  # I/O units belong to the process
        self.host.connect(lambda request, *rest: self.handlers[request](*rest), argv, units)

    def function(self, name: str) -> Callable[..., Any]:
        """Return the function `name` of the table of layouts. A call of it takes no lock, and releases the GIL."""
        return _function(self.host, name)


def set_in_all(flag: str, value: bool) -> None:
    """Give the field `flag` of HostFlags this value in every load, later ones included."""
    setattr(_process_flags, flag, value)
    for extension in opened:
        setattr(extension.flags, flag, value)


def require_supported_python() -> None:
    """Raise BuildError in a Python that lays objects out in another way than the stable interface does."""
    if "t" in sys.abiflags:
        cause = "fortlane does not run in a free-threaded build of Python, even with the GIL switched on."
        raise BuildError(cause, remedy="Use an ordinary build of CPython 3.11 or later.")


def _open(path: Path, binding: str) -> tuple[Any, Any]:
    """Return the binding's functions and the host module of a fresh copy of the library."""
    ticket = object()
    if _files.setdefault(path.name, ticket) is ticket:
        return _import_both(path, binding)
    # The dynamic loader would hand out the same state again for the same file.
    beside = path.parent if os.access(path.parent, os.W_OK) else None  # code may not run from the temporary folder
    # A file, and no folder: NFS keeps a removed library under another name for as long as it is mapped.
    with tempfile.NamedTemporaryFile(prefix=".fortlane-", suffix=path.suffix, dir=beside) as copy:
        shutil.copyfile(path, copy.name)
        return _import_both(Path(copy.name), binding)


def command_line(argv: Sequence[str | bytes | os.PathLike[str]] | None) -> bytes:
    """Return the words with a null after each. The default is Python's own command line."""
    if argv is None:
        argv = sys.argv or [""]
    if isinstance(argv, str | bytes | os.PathLike):
        raise TypeError(f'argv must be a list of words, such as ["name", "input.dat"], not {type(argv).__name__}.')
    try:
        words = [os.fsencode(word) for word in argv]
    except TypeError as error:
        raise TypeError(f"argv must be a list of strings or paths: {error}.") from None
    if not words:
        raise ValueError("argv is empty. Its first word is the program's name, as in sys.argv.")
    if any(b"\0" in word for word in words):
        raise ValueError("a word of argv holds a null character, which a command line cannot.")
    return b"".join(word + b"\0" for word in words)


def _import_both(path: Path, binding: str) -> tuple[Any, Any]:
    if binding == "cffi" and find_spec("_cffi_backend") is None:  # a bundle also loads without cffi
        host = _import("_fortlane_host", path)
        return SimpleNamespace(**{f"fortlane_{name}": _function(host, name) for name in BOUND_FUNCTIONS}), host
    module = _import(extension_name(binding), path)
    return module.lib if binding == "cffi" else module, _import("_fortlane_host", path)


@cache
def _function(host: Any, name: str) -> Callable[..., Any]:
    result, arguments, _ = FUNCTIONS[name]
    prototype = ctypes.CFUNCTYPE(result.ctype if result else None, *(of.ctype for of in arguments.values()))
    return prototype(host.symbol(f"fortlane_{name}"))


def _import(name: str, path: Path) -> Any:
    spec = spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    try:
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        remedy = "Check that the libraries in LINK and DEPENDS are installed here, and on LD_LIBRARY_PATH."
        if "version `GLIBC_" in str(error):
            remedy = "It was built on a newer Linux than this one. Build it here, or on one as old."
        elif re.search(r"version `(GFORTRAN|G?OMP)_", str(error)):
            remedy = "That library is older than the compiler. Put the compiler's own first on LD_LIBRARY_PATH."
        raise BuildError(f"the built library cannot be loaded: {error}", remedy=remedy) from None
    return module
