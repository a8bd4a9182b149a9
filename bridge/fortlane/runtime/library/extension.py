"""Open a built extension through cffi or f2py. Each opening has Fortran state of its own."""

from __future__ import annotations

import ctypes
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fortlane.errors import BuildError

BINDINGS = ("cffi", "f2py")
# The C functions that both bindings expose, with their arguments. Every value is a 64-bit integer.
FUNCTIONS = {
    "fortlane_call": ("shim", "slots", "options"),
    "fortlane_call_apart": ("shim", "slots", "options"),
    "fortlane_holds_lock": (),
    "fortlane_lock": (),
    "fortlane_unlock": (),
    "fortlane_pin": ("address",),
    "fortlane_unpin": ("address",),
    "fortlane_is_freed": ("address",),
    "fortlane_is_mapped": ("address",),
    "fortlane_allocate": ("bytes",),
    "fortlane_release": ("address",),
}
_opened: dict[str, object] = {}
_units: list[int] = []


def module_name(binding: str) -> str:
    return f"_fortlane_{binding}"


def require_supported_python() -> None:
    """Raise BuildError in a Python that lays objects out in another way than the stable interface does."""
    if "t" in sys.abiflags:
        cause = "fortlane does not run in a free-threaded build of Python, even with the GIL switched on."
        raise BuildError(cause, remedy="Use an ordinary build of CPython 3.11 or later.")


def open_extension(path: Path, binding: str) -> tuple[Any, Any]:
    """The object that has FUNCTIONS, and the host module."""
    ticket = object()
    if _opened.setdefault(path.name, ticket) is ticket:
        return _import_both(path, binding)
    # The dynamic loader would hand out the same state again for the same file.
    beside = path.parent if os.access(path.parent, os.W_OK) else None  # code may not run from the temporary folder
    with tempfile.TemporaryDirectory(prefix=".fortlane-", dir=beside) as folder:
        return _import_both(Path(shutil.copy(path, folder)), binding)


def shared_units(host: Any) -> int:
    """Return the address of the first load's table of I/O units, which all loads use."""
    _units.append(host.symbol("fortlane_own_units"))
    return _units[0]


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
    if binding == "cffi" and find_spec("_cffi_backend") is None:
        host = _import("_fortlane_host", path)
        return _through_ctypes(host), host
    module = _import(module_name(binding), path)
    return module.lib if binding == "cffi" else module, _import("_fortlane_host", path)


def _through_ctypes(host: Any) -> SimpleNamespace:
    """A bundle also loads where cffi is not installed, as on many GPU nodes."""
    types = {name: ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + len(arguments))) for name, arguments in FUNCTIONS.items()}
    return SimpleNamespace(**{name: of(host.symbol(name)) for name, of in types.items()})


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
