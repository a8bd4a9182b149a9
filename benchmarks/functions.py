"""The maths routines of lanes against a scalar loop that calls the C library. Two options check them at length."""

from __future__ import annotations

import argparse
import ctypes
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fortlane.build import llvm_objects
from fortlane.build.processors import Machine, machine_for
from fortlane.compiler.llvm.functions import Function, Module
from fortlane.compiler.llvm.maths import FUNCTIONS, library_symbol, maths_module, symbol
from fortlane.compiler.llvm.maths.estimates import Estimate
from fortlane.compiler.llvm.maths.passes import Passes
from fortlane.compiler.llvm.maths.routines import VECTORISED, estimates
from fortlane.compiler.llvm.values import REALS
from fortlane.errors import Location
from harness import ROOT, Entrant, options, print_table, race

Case = tuple[str, int]
Array = np.ndarray[Any, Any]
CASES = [(name, kind) for kind in (8, 4) for name in VECTORISED]
BATCH = 1 << 16


def widths() -> dict[str, Machine]:
    """Return this machine, and AVX2 as well if its own registers are wider."""
    native = machine_for("native")
    return {"AVX-512": native, "AVX2": machine_for("x86-64-v3")} if native.has("avx512f") else {"Native": native}


def _c_source(name: str, kind: int, counts_calls: bool) -> str:
    """Return a loop over blocks, the scalar loop, and perhaps a wrapper that counts the routine's calls."""
    real, arity, scalar = REALS[kind], FUNCTIONS[name], library_symbol(name, kind)
    arrays = [f"a{place}" for place in range(sum(arity))]
    declared, inputs = ", ".join(f"{real} *{array}" for array in arrays), arrays[: arity.inputs]
    values = ", ".join(f"{array}[i]" for array in inputs)
    passed, result = ", ".join(inputs), real
    wrapped = ", ".join(f"{real} {array}" for array in inputs)
    callee = f"__real_{scalar}" if counts_calls else scalar
    statement = f"{arrays[-1]}[i] = {callee}({values})"
    if arity.outputs == 2:
        statement, passed, result = f"{callee}({values}, a1 + i, a2 + i)", "a0, a1, a2", "void"
        wrapped += f", {real} *a1, {real} *a2"
    wrapper = f"{result} __wrap_{scalar}({wrapped}) {{ calls++; return {callee}({passed}); }}"
    return f"""
        {result} {callee}({wrapped}); {wrapper * counts_calls}
        void {symbol(name, kind)}(int, char *, {declared});
        void blocks_{name}_{kind}(int n, int block, char *on, {declared}) {{
          for (int i = 0; i < n; i += block)
            {symbol(name, kind)}(n - i < block ? n - i : block, on ? on + i : 0, {" + i, ".join(arrays)} + i);
        }}
        void scalar_{name}_{kind}(int n, int block, char *on, {declared}) {{
          if (on) {{ for (int i = 0; i < n; i++) if (on[i]) {statement}; }}
          else for (int i = 0; i < n; i++) {statement};
        }}"""


def link(module: Module, machine: Machine, source: str, folder: Path, *flags: str) -> ctypes.CDLL:
    """Compile a module and some C into a library in a new folder, and load it."""
    folder.mkdir()
    (folder / "maths.ll").write_text(str(module))
    (folder / "loops.c").write_text(source)
    llvm_objects.main(machine.triple, machine.cpu, machine.features, str(folder / "maths.ll"))
    command = ["gcc", "-O2", "-fno-builtin", "-shared", "-fPIC", "-o", "maths.so", "loops.c", "maths.o", *flags, "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "maths.so"))


class Routines:
    """Compiled routines, with the scalar loops beside them."""

    def __init__(
        self,
        cases: Sequence[Case],
        machine: Machine,
        folder: Path,
        vector_library: Collection[str] | None = None,
        counts_calls: bool = False,
    ) -> None:
        source = "long calls;" + "".join(_c_source(*case, counts_calls) for case in cases)
        flags = [str(ROOT / "fortran/runtime/loops/maths.c")]
        if counts_calls:  # The check of the library would take the wrappers for another one.
            source += "int fortlane_maths_library;"
            flags = [f"-Wl,--wrap={library_symbol(*case)}" for case in cases]
        source += "extern int fortlane_maths_library; int *known(void) { return &fortlane_maths_library; }"
        self.library = link(maths_module(cases, machine, vector_library), machine, source, folder, *flags)
        self.library.known.restype = ctypes.POINTER(ctypes.c_int)
        self.known, self.calls = self.library.known().contents, ctypes.c_long.in_dll(self.library, "calls")

    def bound(
        self, loop: str, name: str, inputs: Sequence[Array], block: int = 256, on: Array | None = None, n: int = 0
    ) -> tuple[partial[None], list[Array]]:
        """Return a call of the loop "blocks" or "scalar", and its outputs. The inputs must come from `aligned`."""
        outputs = [aligned(np.zeros_like(inputs[0])) for _ in range(FUNCTIONS[name].outputs)]
        pointers = [
            None if array is None else array.ctypes.data_as(ctypes.c_void_p) for array in (on, *inputs, *outputs)
        ]
        function = self.library[f"{loop}_{name}_{inputs[0].itemsize}"]
        return partial(function, n or len(inputs[0]), block, *pointers), outputs

    def results(self, loop: str, name: str, inputs: Sequence[Array], **settings: Any) -> list[Array]:
        call, outputs = self.bound(loop, name, inputs, **settings)
        call()
        return outputs


def aligned(values: Array, kind: int = 0) -> Array:
    """Return a copy at a multiple of 64 bytes, with room after it."""
    dtype = np.dtype(f"f{kind}") if kind else values.dtype
    room = np.empty(len(values) * dtype.itemsize + 256, np.uint8)
    copy = room[-room.ctypes.data % 64 :][: len(values) * dtype.itemsize].view(dtype)
    with np.errstate(all="ignore"):
        copy[:] = values
    return copy


def differing(ours: Sequence[Array], theirs: Sequence[Array]) -> Array:
    """Return the lanes in which any output has other bits. All NaNs count as one."""
    masks = [
        (a.view(f"i{a.itemsize}") != b.view(f"i{a.itemsize}")) & ~(np.isnan(a) & np.isnan(b))
        for a, b in zip(ours, theirs, strict=True)
    ]
    return np.flatnonzero(np.any(masks, axis=0))


def ordinary(name: str, kind: int, count: int, random: np.random.Generator) -> list[Array]:
    """Return arguments such as a kernel has."""
    spread = random.uniform(-10, 10, count)
    choices = {
        "log": [10 ** (spread / 5)],
        "pow": [10 ** (spread / 5), np.full(count, 2.47)],
        "atan": [spread / 3],
        "atan2": [spread, random.uniform(-10, 10, count)],
    }
    return [aligned(values, kind) for values in choices.get(name, [spread])]


@np.errstate(all="ignore")
def adversarial(name: str, kind: int, count: int, random: np.random.Generator) -> list[Array]:
    """Return arguments from equal shares of many ranges: wide ones, and those where an error is largest."""
    share, digits, limit = count // 8, 53 if kind == 8 else 24, 750 if kind == 8 else 105

    def between(low: float, high: float) -> Array:
        return random.uniform(low, high, share)

    def signed(low: float, high: float) -> Array:
        return np.copysign(np.exp2(between(low, high)), between(-1, 1))

    def near(centres: Array | float, widest: float = -3) -> Array:
        return centres * (1 + signed(-digits - 1, widest))

    def any_bits() -> Array:
        return np.frombuffer(random.bytes(share * kind), f"f{kind}")

    def bases() -> list[Array]:
        edges = near(np.round(between(128, 512)) / 256, -8)
        return [
            near(1.0),
            between(0.9, 1.1),
            between(0.5, 2),
            edges,
            abs(signed(-9, 9)),
            np.exp(between(-limit, limit)),
        ]

    if name == "exp":
        steps = near(np.round(between(-2000, 2000)) * np.log(2) / 32)
        ranges = [between(-1, 1), between(-30, 30), between(-limit, limit), signed(-60, 0), steps, near(-limit * 0.95)]
        columns = [[*ranges, between(-0.03, 0.03), any_bits()]]
    elif name == "log":
        columns = [[*bases(), between(0.93, 1.07), any_bits()]]
    elif name == "pow":
        x = bases()
        y = [between(-limit, limit) / np.log(x[0]), signed(0, 14), signed(-8, 11), between(-60, 60), between(-4, 4)]
        columns = [[*x, between(-2, 30), any_bits()], [*y, signed(-30, 1), np.round(between(-16, 16)) / 2, any_bits()]]
    elif name.startswith("atan"):
        ratios = [between(-1, 1), between(0.05, 0.14), signed(-6, 6), signed(-70, 70), near(1.0), between(0, 0.5)]
        ratios.append(near(np.round(between(0, 400)) / random.choice([16, 126, 512], share), -8))
        x = [signed(-0.6 * limit, 0.6 * limit) if place % 2 else signed(-2, 2) for place in range(7)]
        y = [ratio * scale for ratio, scale in zip(ratios, x, strict=True)]
        columns = [[*ratios, any_bits()]] if name == "atan" else [[*y, any_bits()], [*x, any_bits()]]
    else:
        turns = np.round(signed(0, 27)) * np.pi / 2
        edges = near(np.round(between(-400, 400)) * random.choice([1 / 256, np.pi / 128], share), -8)
        ranges = [between(-3, 3), between(-130, 130), signed(-32, 0), signed(0, 30), turns + signed(-40, -2), edges]
        columns = [[*ranges, np.round(between(-4, 4)) * np.pi / 2 + between(-0.26, 0.26), any_bits()]]
    return [aligned(np.concatenate(column), kind) for column in columns]


def speeds(folder: Path, rounds: int) -> None:
    routines = {width: Routines(CASES, machine, folder / width) for width, machine in widths().items()}
    first = next(iter(routines.values()))
    counted = Routines(CASES, machine_for("native"), folder / "counted", counts_calls=True)
    counted.known.value = first.known.value
    labels = {f"{width}, {block}": (each, block) for width, each in routines.items() for block in (256, 64)}

    def row(name: str, kind: int) -> list[object]:
        # So many that the processor cannot learn their branches.
        inputs, counted.calls.value = ordinary(name, kind, BATCH, np.random.default_rng(1)), 0
        entrants = [
            Entrant(label, each.bound("blocks", name, inputs, block)[0]) for label, (each, block) in labels.items()
        ]
        best = race([Entrant("scalar", first.bound("scalar", name, inputs)[0]), *entrants], rounds, cpu=True)
        counted.results("blocks", name, inputs)
        gains = [best["scalar"] / best[label] for label in labels]
        return [f"`{name}`", kind, best["scalar"] / BATCH * 1e9, *gains, 100 * counted.calls.value / BATCH]

    print("Gains over a scalar loop, on one core, by the width of registers and the lanes in a block:\n")
    print_table(["Function", "Kind", "C library (ns)", *labels, "Hard lanes (%)"], (row(*case) for case in CASES))


def _batches(name: str, kind: int, count: int) -> Iterator[list[Array]]:
    if kind == 4 and FUNCTIONS[name].inputs == 1:
        starts = range(0, 1 << 32, BATCH * max(1, 10**9 // count))
        return ([aligned((np.arange(BATCH, dtype=np.uint32) + np.uint32(start)).view("f4"))] for start in starts)
    random = np.random.default_rng(2)
    return (adversarial(name, kind, BATCH, random) for _ in range(0, count, BATCH))


def comparison(folder: Path, cases: Sequence[Case], count: int) -> bool:
    """Compare bits with the library's at every width, and return whether all agree."""
    routines, rows = [Routines(cases, machine, folder / width) for width, machine in widths().items()], []
    assert routines[0].known.value, "this C library gets scalar calls"

    def row(name: str, kind: int) -> list[object]:
        tried = wrong = 0
        for inputs in _batches(name, kind, count):
            expected = routines[0].results("scalar", name, inputs)
            wrong += sum(len(differing(each.results("blocks", name, inputs), expected)) for each in routines)
            tried += len(inputs[0])
        rows.append(wrong)
        return [f"`{name}`", kind, tried, wrong]

    print_table(["Function", "Kind", "Arguments", "Results that differ"], (row(*case) for case in cases))
    return not any(rows)


_ERRORS = """
#include <quadmath.h>
void parts(void *x, void *y, double *parts);
void errors(int n, REAL *x, REAL *y, REAL *library, double *worst) {
  double part[5][16];
  for (int i = 0; i < n; i++) {
    if (i % 16 == 0) parts(x + i, y + i, part[0]);
    double high = part[0][i % 16], low = part[1][i % 16], slack = part[2][i % 16], scale = part[3][i % 16];
    if (!part[4][i % 16]) continue;
    __float128 truth = TRUTH, ulp = scalbnq(1, ilogbq(truth) + 1 - DIGITS), room = fabsq((__float128)slack * scale);
    if (truth == 0 || room > ulp / 2) continue; /* such a lane is always hard */
    double own = fabsq(((__float128)high + low) * scale - truth) / ulp, theirs = fabsq(library[i] - truth) / ulp;
    double found[3] = {own, theirs, (own + fmaxq(theirs - 0.5, 0)) * ulp / room};
    for (int j = 0; j < 3; j++) worst[j] = fmaxq(worst[j], found[j]);
  }
}"""


def largest_errors(name: str, kind: int, routines: Routines, folder: Path, count: int) -> list[float]:
    """Return the largest error in ulps of the estimate and of the library, and the largest share of the slack used."""
    machine, real, module = machine_for("native"), REALS[kind], Module()
    code = Function(module, "parts", ["ptr"] * 3, Location("generated by fortlane", 1))
    arguments = code.parameters[: FUNCTIONS[name].inputs]
    with Passes(machine, code.constant(16, "i64"), arguments, real) as passes:
        (found,) = estimates(name, kind, passes)
        assert isinstance(found, Estimate)
        counts = found.in_range if found.special is None else found.in_range & ~found.special[0]
        low, scale = (0.0 if found.low is None else found.low), (1.0 if found.scale is None else found.scale)
        for place, part in enumerate([found.high, low, found.slack, scale, counts.to("i64").to("double")]):
            code.parameters[2].at(passes.first + 16 * place, "double").store(found.high.like(part))
    truth = f"{name}q({', '.join(['x[i]', 'y[i]'][: len(arguments)])})"
    flags = [f"-DREAL={real}", f"-DTRUTH={truth}", f"-DDIGITS={53 if kind == 8 else 24}", "-lquadmath"]
    library, worst, random = link(module, machine, _ERRORS, folder, *flags), np.zeros(3), np.random.default_rng(3)
    for _ in range(0, count, BATCH):
        inputs = adversarial(name, kind, BATCH, random)
        arrays = [inputs[0], inputs[-1], *routines.results("scalar", name, inputs), worst]
        library.errors(BATCH, *(array.ctypes.data_as(ctypes.c_void_p) for array in arrays))
    return list(worst)


def margins(folder: Path, count: int) -> None:
    cases = [(name, kind) for name, kind in CASES if name != "sincos" and (kind == 8 or "atan" not in name)]
    routines = Routines(cases, machine_for("native"), folder / "scalar")
    found = ((case, largest_errors(*case, routines, folder / symbol(*case), count)) for case in cases)
    print_table(
        ["Function", "Kind", "Estimate (ulp)", "C library (ulp)", "Share of the slack used"],
        ([f"`{name}`", kind, *(f"{error:.4f}" for error in errors)] for (name, kind), errors in found),
    )


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--bits", action="store_true", help="compare a billion arguments of each, or every single one")
    parser.add_argument("--errors", action="store_true", help="measure errors against quadruple precision")
    chosen = options(__doc__, parser)
    with tempfile.TemporaryDirectory() as folder:
        if chosen.bits:
            return not comparison(Path(folder), CASES, 10**7 if chosen.quick else 10**9)
        if chosen.errors:
            margins(Path(folder), 10**6 if chosen.quick else 2 * 10**7)
        elif not chosen.build:
            speeds(Path(folder), 10 if chosen.quick else 100)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
