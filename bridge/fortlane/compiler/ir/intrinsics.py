"""The one table of intrinsic functions: their arguments, their results, and how they run on lanes."""

from __future__ import annotations

from typing import Literal, NamedTuple

from fortlane.compiler.ir.expressions import Apply, Expr

Family = Literal["simd", "scalar", "reduction", "inquiry", "array"]


class Intrinsic(NamedTuple):
    """The description of one intrinsic function."""

    parameters: tuple[str, ...]
    result: str  # a base type, "same" (as the arguments), or "part" (the real part of a complex argument)
    family: Family  # "simd" and "scalar" are elemental, but a "scalar" one has no SIMD form with the same bits


# The integer with the bits of a real of its size, or the reverse. It is elemental, and no source can name it.
BIT_CAST = "bit-cast"
_ROWS: tuple[tuple[str, str, str, Family], ...] = (
    ("abs", "a", "part", "simd"),
    ("sqrt", "x", "same", "simd"),
    ("min max", "a1 a2", "same", "simd"),
    ("sign", "a b", "same", "simd"),
    ("dim", "x y", "same", "simd"),
    ("dprod", "x y", "real", "simd"),
    ("mod modulo", "a p", "same", "simd"),
    ("merge", "tsource fsource mask", "same", "simd"),
    ("int floor ceiling", "a kind", "integer", "simd"),
    ("nint", "a kind", "integer", "scalar"),
    ("real", "a kind", "real", "simd"),
    ("aint", "a kind", "same", "simd"),
    ("anint", "a kind", "same", "scalar"),
    ("logical", "l kind", "logical", "simd"),
    ("cmplx", "x y kind", "complex", "scalar"),
    ("aimag", "z", "part", "scalar"),
    ("conjg", "z", "same", "scalar"),
    ("iand ior ieor", "i j", "same", "simd"),
    ("not", "i", "same", "simd"),
    ("ishft shiftl shiftr shifta", "i shift", "same", "simd"),
    ("ibset ibclr", "i pos", "same", "simd"),
    ("btest", "i pos", "logical", "simd"),
    ("ishftc", "i shift size", "same", "scalar"),
    ("ibits", "i pos len", "same", "scalar"),
    ("popcnt poppar leadz trailz", "i", "integer", "scalar"),
    ("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp log log10", "x", "same", "scalar"),
    ("erf erfc erfc_scaled gamma log_gamma bessel_j0 bessel_j1 bessel_y0 bessel_y1", "x", "same", "scalar"),
    ("fraction spacing rrspacing", "x", "same", "scalar"),
    ("atan2", "y x", "same", "scalar"),
    ("hypot", "x y", "same", "scalar"),
    ("scale set_exponent", "x i", "same", "scalar"),
    ("nearest", "x s", "same", "scalar"),
    ("exponent", "x", "integer", "scalar"),
    ("isnan", "x", "logical", "simd"),
    (BIT_CAST, "source", "same", "simd"),
    ("ichar iachar len_trim", "c kind", "integer", "scalar"),
    ("index scan verify", "string set back kind", "integer", "scalar"),
    ("char achar", "i kind", "character", "scalar"),
    ("trim adjustl adjustr", "string", "same", "scalar"),
    ("sum product minval maxval", "array dim mask", "same", "reduction"),
    ("any all", "mask dim", "same", "reduction"),
    ("count", "mask dim kind", "integer", "reduction"),
    ("norm2", "x dim", "same", "reduction"),
    ("dot_product", "vector_a vector_b", "same", "reduction"),
    ("minloc maxloc", "array dim mask kind back", "integer", "array"),
    ("matmul", "matrix_a matrix_b", "same", "array"),
    ("pack", "array mask vector", "same", "array"),
    ("eoshift", "array shift boundary dim", "same", "array"),
    ("findloc", "array value dim mask kind back", "integer", "array"),
    ("transfer", "source mold size", "same", "array"),
    ("transpose", "matrix", "same", "array"),
    ("reshape", "source shape pad order", "same", "array"),
    ("spread", "source dim ncopies", "same", "array"),
    ("cshift", "array shift dim", "same", "array"),
    ("size lbound ubound", "array dim kind", "integer", "inquiry"),
    ("shape", "source kind", "integer", "inquiry"),
    ("len", "string kind", "integer", "inquiry"),
    ("present allocated", "a", "logical", "inquiry"),
    ("associated", "pointer target", "logical", "inquiry"),
    ("huge tiny epsilon", "x", "same", "inquiry"),
    ("kind precision range digits radix bit_size minexponent maxexponent storage_size", "x", "integer", "inquiry"),
    ("selected_real_kind", "p r radix", "integer", "inquiry"),
    ("selected_int_kind", "r", "integer", "inquiry"),
    ("selected_char_kind", "name", "integer", "inquiry"),
)
INTRINSICS = {
    name: Intrinsic(tuple(parameters.split()), result, family)
    for names, parameters, result, family in _ROWS
    for name in names.split()
}

# The specific names of FORTRAN 77 and of GNU Fortran, and the generic that each stands for.
SPECIFICS = {
    specific: generic
    for generic, specifics in {
        "abs": "iabs dabs cabs cdabs zabs",
        "aimag": "dimag imag imagpart",
        "aint": "dint",
        "anint": "dnint",
        "conjg": "dconjg",
        "cos": "dcos ccos cdcos zcos",
        "dim": "idim ddim",
        "exp": "dexp cexp cdexp zexp",
        "iand": "and",
        "ieor": "xor",
        "int": "ifix idint",
        "ior": "or",
        "log": "alog dlog clog cdlog zlog",
        "log10": "alog10 dlog10",
        "log_gamma": "lgamma algama dlgama",
        "max": "max0 amax1 dmax1",
        "min": "min0 amin1 dmin1",
        "mod": "amod dmod",
        "nint": "idnint",
        "real": "float sngl dreal realpart",
        "shifta": "rshift",
        "shiftl": "lshift",
        "sign": "isign dsign",
        "sin": "dsin csin cdsin zsin",
        "sqrt": "dsqrt csqrt cdsqrt zsqrt",
        **{name: f"d{name}" for name in ("tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh")},
        **{name: f"d{name}" for name in ("erf", "erfc", "gamma")},
    }.items()
    for specific in specifics.split()
}

# These convert to the kind of `double precision`.
DOUBLES = {"dble": "real", "dfloat": "real", "dcmplx": "cmplx"}

# Known to change none of their arguments, though the IR has no form for them.
_OTHERS = """amax0 amin0 max1 min1 unpack repeat new_line lge lgt lle llt null iall
    iany iparity parity maskl maskr merge_bits dshiftl dshiftr bge bgt ble blt bessel_jn bessel_yn is_contiguous rank
    loc sizeof c_sizeof c_loc c_funloc c_associated is_iostat_end is_iostat_eor same_type_as extends_type_of lnblnk
    command_argument_count iargc complex sind cosd tand cotan"""
OTHERS = frozenset(_OTHERS.split())
# These are intrinsics only in releases after gfortran 12, so a code may have its own. The IR has no form for them.
_NEWER = """sinpi cospi tanpi asinpi acospi atanpi atan2pi out_of_range reduce selected_logical_kind
    selected_unsigned_kind uint umaskl umaskr"""
NEWER = frozenset(_NEWER.split())

_EXACT = ("cmplx", "aimag", "conjg", "anint")

ARITHMETIC = ("+", "-", "*", "/", "**")
COMPARISONS = ("==", "/=", "<", "<=", ">", ">=")
CONNECTIVES = (".and.", ".or.", ".eqv.", ".neqv.")
OPERATORS = frozenset((*ARITHMETIC, *COMPARISONS, *CONNECTIVES, "//", "neg", ".not.", "()"))
# The parts of a complex variable, which are variables too, and the intrinsic that gives the value of each.
COMPLEX_PARTS = {"%re": "real", "%im": "aimag"}
# "substring" takes (string, first, last). "formatted" takes (format, items...), and gives what a `write` stores.
STRING_OPERATIONS = ("substring", "formatted")
APPLIED = frozenset((*INTRINSICS, *OPERATORS, *COMPLEX_PARTS, *STRING_OPERATIONS))  # every name that an Apply may have


def is_elemental(name: str) -> bool:
    is_function = name in INTRINSICS and INTRINSICS[name].family in ("simd", "scalar")
    return is_function or name in OPERATORS or name in COMPLEX_PARTS


def is_library_call(expr: Expr) -> bool:
    """Return whether the maths library computes an expression, and so decides its last bit."""
    if not isinstance(expr, Apply) or expr.type.base not in ("real", "complex") or expr.name in _EXACT:
        return False
    return expr.name in INTRINSICS and INTRINSICS[expr.name].family == "scalar"
