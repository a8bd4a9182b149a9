"""The named constants that only gfortran can work out. Lanes get them by address, and device code holds their bytes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from fortlane.build.toolchain import run
from fortlane.compiler.fortran_text.declarations import Declarations
from fortlane.compiler.fortran_text.names import Namer
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Variable, ref
from fortlane.compiler.ir.shapes import sizeof
from fortlane.compiler.llvm.functions import Function
from fortlane.compiler.llvm.values import Value
from fortlane.errors import BackendError
from fortlane.templating import render


class Constants:
    """The constants that the device code of one library uses."""

    def __init__(self, program: Program) -> None:
        self._declarations = Declarations(program, Namer(["fl_constants"]), ())
        self._names: dict[Variable, str] = {}

    def address(self, constant: Variable, code: Function) -> Value:
        self._declarations.needs([ref(constant)])
        name = self._names.setdefault(constant, f"fl_value{len(self._names):08}")
        code.module.declarations[name] = f"@{name} = external constant i8, align 16"
        return Value(code, f"@{name}", "ptr")

    def definitions(self, compiler: Sequence[str], folder: Path) -> str:
        """Return the IR that defines them. In the object that gfortran makes, the bytes of each follow its name."""
        if not self._names:
            return ""
        source = render("compiler/gpu/constants.f90", declarations=self._declarations, names=self._names)
        (folder / "constants.f90").write_text(source, "utf-8", "surrogateescape")
        done = run(*compiler, "-fno-lto", "-c", "constants.f90", cwd=folder)
        if done.returncode:
            raise BackendError(f"the constants of the GPU's code cannot be compiled:\n{done.stdout}")
        made, lines = (folder / "constants.o").read_bytes(), []
        for constant, name in self._names.items():
            _, after = made.split(name.upper().encode())
            data = after[: sizeof(constant) or 0]
            spelt = "".join(f"\\{byte:02X}" for byte in data)
            lines.append(f'@{name} = constant [{len(data)} x i8] c"{spelt}", align 16')
        return "\n".join(lines)
