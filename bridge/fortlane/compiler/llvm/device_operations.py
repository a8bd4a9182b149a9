"""Where a GPU's own instructions and library would not give the host's results."""

from __future__ import annotations

import math

import numpy as np

from fortlane.compiler.llvm.functions import Cell
from fortlane.compiler.llvm.maths import library_symbol
from fortlane.compiler.llvm.operations import Operations
from fortlane.compiler.llvm.values import BYTES, Value, bit_size, fma

_RMW = {"+": "add", "min": "min", "max": "max", "iand": "and", "ior": "or"}
_ORDERING = 'syncscope("device") monotonic'
_SAFE_TERM = 2.0**-100  # from here on, no subnormal in single precision can change a sum or come of it


class DeviceOperations(Operations):
    """The arithmetic of one GPU thread. The target's machine is the host, whose results it must give."""

    def library(self, name: str, *operands: Value) -> Value:
        first = operands[0]
        if name in ("csqrt_re", "csqrt_im"):
            return self._complex_root(*operands)[name == "csqrt_im"]
        if name == "hypot" and not self.target.fast:
            return self._hypot(abs(first), abs(operands[1]))
        value = first.code.call(f"__nv_{library_symbol(name, BYTES[first.element])}", operands, first.element)
        for exponent, exact in ((2, first * first), (1, first), (-1, 1 / first)) if name == "pow" else ():
            value = operands[1].equals(exponent).select(exact, value)
        return value

    def truncated(self, real: Value, element: str) -> Value:
        if not self.target.machine.is_x86:
            return real.code.call(f"llvm.fptosi.sat.{element}.{real.suffix}", [real], element)
        least = -1 << bit_size(element) - 1
        return (abs(real) < -least).select(real.to(element), least)

    def remainder(self, top: Value, bottom: Value) -> Value:
        return self.library("fmod", top, bottom)

    def _hypot(self, x: Value, y: Value) -> Value:
        """Return `hypot` of two sizes by the steps of glibc 2.35 and later, which follow Borges (2019)."""
        is_infinite = x.equals(math.inf) | y.equals(math.inf)
        if x.element == "float":
            x, y = x.to("double"), y.to("double")
            return is_infinite.select(math.inf, _root(x * x + y * y).to("float"))
        large, small = (x < y).select(y, x), (x < y).select(x, y)
        unit = (large > 2.0**511).select(2.0**600, (small < 2.0**-459).select(2.0**-600, x.like(1)))
        a, b = large / unit, small / unit
        if self.target.machine.is_x86:
            root = _root(a * a + b * b)
            near, far = root - b, root - a
            error = (root <= 2 * b).select(
                a * (2 * near - a) + (near - 2 * (a - b)) * near,
                2 * far * (a - 2 * b) + ((4 * far - b) * b + far * far),
            )
            root -= error / (2 * root)
        else:
            root = _root((b + b >= a).select(fma(b + b, a, (a - b) * (a - b)), fma(a, a, b * b)))
        return is_infinite.select(math.inf, (large >= small * 2.0**54).select(large + small, root * unit))

    def _complex_root(self, x: Value, y: Value) -> tuple[Value, Value]:
        """Return both parts of the square root of x + iy, with the roundings of glibc's `csqrt`."""
        model, across, up = np.finfo(f"f{BYTES[x.element]}"), abs(x), abs(y)
        most, least, raised = float(model.max) / 4, 2 * float(model.tiny), 2.0 ** (model.nmant // 2 + 1)
        is_huge, is_tiny = (across > most) | (up > most), (across < least) & (up < least)
        unit = is_huge.select(2, is_tiny.select(1 / raised, x.like(1)))
        a, b = across / (unit * unit), up / (unit * unit)
        root = _root(0.5 * (self.library("hypot", a, b) + a))
        larger, smaller = root * unit, (is_huge & (b < 1)).select(b / root, 0.5 * (b / root) * unit)
        diagonal = (up >= least).select(_root(0.5 * up), 0.5 * _root(2 * up))
        for is_special, special in (
            (x.equals(0), (diagonal, diagonal)),
            (y.equals(0) & x.equals(x), (_root(across), y.like(0))),
            (across.equals(math.inf), (across, up * 0)),
            (up.equals(math.inf), (up, up)),
        ):
            larger, smaller = is_special.select(special[0], larger), is_special.select(special[1], smaller)
        is_left = (x < 0) | ((up > most) & (across < 2 * least))  # there glibc takes x for 0
        return is_left.select(smaller, larger), is_left.select(larger, smaller).intrinsic("copysign", y)

    def update(self, address: Value, name: str, term: Value) -> None:
        """Combine the value at an address with a term by `+`, `min`, `max`, `iand` or `ior`, atomically."""
        code = address.code
        if name != "+":  # an extreme seldom changes, and one that is out of date only costs an update
            old = address.load(term.element)
            if name in ("min", "max"):
                changes = term < old if name == "min" else term > old
            else:
                changes = (old & term if name == "iand" else old | term).differs(old)
            with code.when(changes):
                fetch_and(name, address, term)
        elif term.element != "float" or self.target.fast:
            fetch_and(name, address, term)
        else:  # `atom.add.f32` flushes subnormals to zero
            for is_tiny in code.either(abs(term) < _SAFE_TERM):
                _add_by_exchange(address, term) if is_tiny else fetch_and(name, address, term)


def fetch_and(name: str, address: Value, term: Value) -> Value:
    """Make one native atomic update, and return the old value."""
    return address.code.compute(
        f"atomicrmw {'f' * term.is_real}{_RMW[name]} {address}, {term} {_ORDERING}", term.element
    )


def _add_by_exchange(address: Value, term: Value) -> None:
    code, seen = address.code, Cell(address.load("i32", volatile=True))
    with code.repeat() as end:
        old = seen.get()
        new = (old.bits() + term).bits()
        code.jump_unless(new.differs(old), end)
        outcome = code.compute(f"cmpxchg {address}, {old}, {new} {_ORDERING} monotonic", "{i32, i1}")
        seen.set(code.compute(f"extractvalue {outcome}, 0", "i32"))
        code.jump_unless(seen.get().differs(old), end)


def _root(value: Value) -> Value:
    return value.intrinsic("sqrt")
