"""The routines: vectors where they serve, and then the C library for a list of the other lanes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial, reduce
from operator import and_

from fortlane.build.processors import Machine
from fortlane.compiler.llvm.functions import Cell, Function, Module
from fortlane.compiler.llvm.maths import doubles, singles
from fortlane.compiler.llvm.maths.estimates import Estimate
from fortlane.compiler.llvm.maths.library import FUNCTIONS, library_symbol, symbol
from fortlane.compiler.llvm.maths.passes import BLOCK, Passes, pieces
from fortlane.compiler.llvm.values import REALS, Value, concatenated
from fortlane.errors import Location

# The functions that have estimates, and the name of each in `doubles` and `singles`.
VECTORISED = {
    "exp": "exp",
    "log": "log",
    "pow": "power",
    **dict.fromkeys(["sin", "cos", "sincos"], "sincos"),
    **dict.fromkeys(["atan", "atan2"], "atan2"),
}
# The variable of fortran/runtime/loops/maths.c, and its bits.
_LIBRARY, _HAS_KNOWN_BOUNDS, _HAS_KNOWN_ATAN2F = "fortlane_maths_library", 1, 2
# Where the estimates, without the test for a tie, beat glibc's vector library.
_FASTER_THAN_LIBRARY = ("pow", "sincos")
# Those whose scalar call takes only a few nanoseconds.
_CHEAP = {("exp", 8), ("log", 8), ("exp", 4), ("log", 4), ("pow", 4)}

# This makes the results and the lanes in which they serve.
Vectors = Callable[[Passes], tuple[list[Value], Value]]


def maths_module(
    needed: Collection[tuple[str, int]], machine: Machine, vector_library: Collection[str] | None
) -> Module:
    """Return a module with a routine for each name and kind. `vector_library` is None in exact maths."""
    module = Module()
    for name, kind in sorted(set(needed)):
        is_exact, has_estimate = vector_library is None, name in VECTORISED and machine.has_fma
        # The vector library's sincos stores each lane through a pointer of its own, which gains nothing.
        is_in_library = name != "sincos" and library_symbol(name, kind) in (vector_library or ())
        vectors: Vectors | None = None
        if is_in_library and not (has_estimate and name in _FASTER_THAN_LIBRARY):
            vectors = partial(_from_vector_library, name, kind)
        elif has_estimate:
            vectors = partial(_from_estimates, name, kind, is_exact)
        _Routine(module, name, kind, machine).define(vectors, is_exact)
    return module


def estimates(name: str, kind: int, passes: Passes) -> Sequence[Estimate | singles.Arctangent]:
    """Return an estimate of each output of a function in `VECTORISED`."""
    found: Sequence[Estimate] = getattr(doubles if kind == 8 else singles, VECTORISED[name])(passes)
    return {"sin": found[:1], "cos": found[1:]}.get(name, found)


def _from_estimates(name: str, kind: int, is_exact: bool, passes: Passes) -> tuple[list[Value], Value]:
    rounded = [estimate.rounded(is_exact) for estimate in estimates(name, kind, passes)]
    return [result for result, _ in rounded], reduce(and_, [serves for _, serves in rounded])


def _from_vector_library(name: str, kind: int, passes: Passes) -> tuple[list[Value], Value]:
    arguments, machine = passes.arguments(), passes.machine
    code, lanes = arguments[0].code, machine.register_bytes // kind
    letter = {16: "b", 32: "d", 64: "e"}[machine.register_bytes] if machine.is_x86 else "n"
    variant = f"_ZGV{letter}N{lanes}{'v' * len(arguments)}_{library_symbol(name, kind)}"
    registers = zip(*(pieces(argument, lanes) for argument in arguments), strict=True)
    result = concatenated([code.call(variant, register, REALS[kind], lanes) for register in registers])
    return [result], code.constant(1, "i1", result.lanes)


class _LaneList:
    """A list of lanes, one byte for each, that grows without a branch."""

    def __init__(self, code: Function) -> None:
        self._code, self._lanes, self.length = code, code.slot("i8", count=BLOCK + 8), Cell(code.constant(0, "i64"))

    def extend(self, first: Value, bits: Value, lanes: int) -> None:
        """Add those lanes of a vector whose bits are set. The lowest bit is for the lane `first`."""
        places = [bytes(bit for bit in range(8) if byte >> bit & 1) for byte in range(256)]
        table = self._code.table([int.from_bytes(row, "little") for row in places], "i64")
        for start in range(0, lanes, 8):
            byte, length = (bits >> start) & 255, self.length.get()
            self._lanes.at(length).store(table.at(byte, "i64").load("i64") + (first + start) * 0x0101010101010101)
            self.length.set(length + byte.intrinsic("ctpop"))

    def __getitem__(self, place: Value) -> Value:
        return self._lanes.at(place).load("i8").cast("zext", "i64")


class _Routine:
    """The routine for one function and kind."""

    def __init__(self, module: Module, name: str, kind: int, machine: Machine) -> None:
        self.name, self.kind, self.machine, self.real = name, kind, machine, REALS[kind]
        arity, at = FUNCTIONS[name], Location("generated by fortlane", 1)
        self.code = code = Function(module, symbol(name, kind), ["i32", "ptr", *["ptr noalias"] * sum(arity)], at)
        count, self.on, *arrays = code.parameters
        self.count, self.inputs, self.outputs = count.to("i64"), arrays[: arity.inputs], arrays[arity.inputs :]
        self.has_mask = self.on.cast("ptrtoint", "i64").differs(0)
        self.within = code.table([1] * BLOCK + [0] * 16, "i8").at(BLOCK - self.count)
        self.flags = self.has_mask.select(self.on, self.within)
        self.listed = _LaneList(code)

    def define(self, vectors: Vectors | None, is_exact: bool) -> None:
        code, length = self.code, self.listed.length
        if vectors is None:
            self._list_lanes_that_are_on()
        else:
            may_estimate = self._library_is_predictable() if is_exact else code.constant(1, "i1")
            # Measured: how many lanes must be on to repay vectors, and how sparse they must be to repay packing.
            is_cheap = (self.name, self.kind) in _CHEAP
            fewest = (self.count >> 4) + 5 if is_cheap else self.count.like(3)
            sparseness = 2 if self.kind == 8 and not is_cheap else 3
            scalar_calls = code.label()
            with code.when(self.has_mask | ~may_estimate | (self.count < fewest)):
                self._list_lanes_that_are_on()
                code.jump_unless(may_estimate & (length.get() >= fewest), scalar_calls)
                with code.when(length.get() * sparseness + 16 < self.count):
                    self._run_packed()
                    length.set(0)
                    code.jump(scalar_calls)
                length.set(0)
            self._run_vectors(vectors)
            code.start(scalar_calls)
        self._call_library()

    def _library_is_predictable(self) -> Value:
        """Test that the bounds hold: the C library is a known one, and rounding is to nearest."""
        code = self.code
        code.module.declarations[_LIBRARY] = f"@{_LIBRARY} = external global i32"
        needed = _HAS_KNOWN_ATAN2F if self.kind == 4 and self.name.startswith("atan") else _HAS_KNOWN_BOUNDS
        tiny = code.table([2.0**-60], "double").load("double", volatile=True)
        return (Value(code, f"@{_LIBRARY}", "ptr").load("i32") & needed).differs(0) & (1.0 + tiny).equals(1.0 - tiny)

    def _is_on(self, first: Value, lanes: int = 16) -> Value:
        return (self.flags.at(first).load("i8", lanes) & self.within.at(first).load("i8", lanes)).differs(0)

    def _list_lanes_that_are_on(self) -> None:
        with self.code.count(self.count, 16) as first:
            self.listed.extend(first, self._is_on(first).as_integer(), 16)

    def _run_packed(self) -> None:
        """Copy the listed lanes next to each other, call this routine for them, and copy the results back."""
        code, real, length = self.code, self.real, self.listed.length.get()
        inputs, outputs = ([code.slot(real, count=BLOCK // 2) for _ in group] for group in (self.inputs, self.outputs))
        with code.count(length) as place:
            for packed, array in zip(inputs, self.inputs, strict=True):
                packed.at(place, real).store(array.at(self.listed[place], real).load(real))
        code.call(code.name, [length.to("i32"), Value(code, "null", "ptr"), *inputs, *outputs])
        with code.count(length) as place:
            for packed, array in zip(outputs, self.outputs, strict=True):
                array.at(self.listed[place], real).store(packed.at(place, real).load(real))

    def _run_vectors(self, vectors: Vectors) -> None:
        """Fill the outputs, and list the lanes that are on and in which the vectors do not serve."""
        with Passes(self.machine, self.count, self._without_garbage(), self.real) as passes:
            results, serves = vectors(passes)
            for array, result in zip(self.outputs, results, strict=True):
                array.at(passes.first, self.real).store(result)
            # The masks meet as integers, since LLVM would otherwise narrow one to the other in many steps.
            is_hard = self._is_on(passes.first, passes.lanes).as_integer().frozen() & ~serves.as_integer()
            self.listed.extend(passes.first, is_hard, passes.lanes)

    def _without_garbage(self) -> list[Value]:
        """Return the inputs, or copies with an ordinary number in each lane that is off.

        Garbage could be subnormal, which is slow, or send the vector library to its scalar path.
        """
        code, real, harmless = self.code, self.real, 1.5 if self.name == "acosh" else 0.75
        copies, has_garbage = (
            [code.slot(real, count=BLOCK) for _ in self.inputs],
            self.has_mask | (self.count & 15).differs(0),
        )
        with code.when(has_garbage), code.count(self.count, 16) as first:
            is_on = self._is_on(first)
            for copy, array in zip(copies, self.inputs, strict=True):
                copy.at(first, real).store(is_on.select(array.at(first, real).load(real, 16), harmless))
        return [has_garbage.select(copy, array) for copy, array in zip(copies, self.inputs, strict=True)]

    def _call_library(self) -> None:
        code, real, function = self.code, self.real, library_symbol(self.name, self.kind)
        with code.count(self.listed.length.get()) as place:
            lane = self.listed[place]
            arguments = [array.at(lane, real).load(real) for array in self.inputs]
            results = [array.at(lane, real) for array in self.outputs]
            if len(results) == 1:
                results[0].store(code.call(function, arguments, real))
            else:
                code.call(function, [*arguments, *results])
