"""The generated header and module agree with Python on every size, offset and code."""

import ctypes
import enum
import subprocess

import pytest

from fortlane.abi import layouts
from fortlane.build.bindings import abi_source, snake_case
from fortlane.build.toolchain import Toolchain

CLASSES = {snake_case(name): cls for name, cls in vars(layouts).items() if isinstance(cls, type)}
STRUCTURES = {name: cls for name, cls in CLASSES.items() if ctypes.Structure in cls.__bases__}
FIELDS = [(name, field, getattr(cls, field)) for name, cls in STRUCTURES.items() for field, _ in cls._fields_]
CODES = {f"{name}_{code.name}": code for name, cls in CLASSES.items() if issubclass(cls, enum.IntEnum) for code in cls}
CODES |= {name: value for name, value in vars(layouts).items() if name.isupper() and isinstance(value, int)}


def printed(folder, files, *flags):
    for name, text in files.items():
        (folder / name).write_text(text)
    sources = [name for name in files if not name.endswith(".h")]
    subprocess.run([*Toolchain.find().compiler, *flags, *sources, "-o", "main"], cwd=folder, check=True)
    return list(map(int, subprocess.run([folder / "main"], capture_output=True, check=True).stdout.split()))


def test_the_header_has_the_layouts_and_codes_of_python(tmp_path):
    expected = {f"sizeof(fortlane_{name})": ctypes.sizeof(cls) for name, cls in STRUCTURES.items()}
    expected |= {f"offsetof(fortlane_{name}, {field})": place.offset for name, field, place in FIELDS}
    expected |= {f"sizeof(((fortlane_{name} *)0)->{field})": place.size for name, field, place in FIELDS}
    expected |= {f"FORTLANE_{name.upper()}": value for name, value in CODES.items()}
    lines = "".join(f'printf("%lld\\n", (long long){text});\n' for text in expected)
    main = f'#include <stddef.h>\n#include <stdio.h>\n#include "abi.h"\nint main(void) {{\n{lines}}}\n'
    found = printed(tmp_path, {"abi.h": abi_source("abi.h"), "main.c": main}, "-Wall", "-Werror")
    assert {"slot", "view", "settings"} <= STRUCTURES.keys()
    assert dict(zip(expected, found, strict=True)) == expected


@pytest.mark.parametrize("flags", [[], ["-fpack-derived"]])
def test_the_module_has_the_layouts_and_codes_of_python(tmp_path, flags):
    expected = {f"sizeof(a_{name})": ctypes.sizeof(cls) for name, cls in STRUCTURES.items()}
    expected |= {f"loc(a_{name}%{field}) - loc(a_{name})": place.offset for name, field, place in FIELDS}
    expected |= {f"sizeof(a_{name}%{field})": place.size for name, field, place in FIELDS}
    lines = ["use fortlane_abi", "implicit none", *(f"type(fl_{name}) :: a_{name}" for name in STRUCTURES)]
    main = "\n".join([*lines, *(f"print *, {text}" for text in expected | CODES), "end\n"])
    found = printed(tmp_path, {"abi.f90": abi_source("abi.f90"), "main.f90": main}, "-ffree-line-length-none", *flags)
    assert dict(zip(expected | CODES, found, strict=True)) == expected | CODES
