"""What each flag of a user's build means for the generated kernels. A flag that is not listed here refuses every op.

The lists follow gfortran 12 to 16: `--help=fortran`, `--help=optimizers`, `--help=common` and `--help=target`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal

Effect = Literal["dropped", "convention", "forwarded", "read", "harmless"]


def _switches(names: str) -> str:
    """Return a pattern for these options, each as -fNAME and as -fno-NAME."""
    return f"-f(no-)?({'|'.join(names.split())})"


def any_of(patterns: str) -> str:
    """Return a pattern that matches what any of these does. Blanks separate them."""
    return "|".join(patterns.split())


_PATTERNS: dict[Effect, list[str]] = {
    # No file is compiled with these. They would break exact maths, the patched copies or the layout of the build.
    "dropped": [
        any_of("""-ffast-math -funsafe-math-optimizations -fassociative-math -freciprocal-math -ffinite-math-only
            -fno-protect-parens -fno-signed-zeros -f(no-)?cx-limited-range -fcx-method=limited-range -flto.*
            -fsyntax-only -Werror.* -pedantic-errors -J.* -[lL].*"""),
    ],
    # These decide how one file calls another, or how it lays out a type, so all Fortran files get them.
    "convention": [_switches("f2c underscoring second-underscore pack-derived")],
    # The kernels are compiled with these too.
    "forwarded": [
        _switches("""sign-zero wrapv strict-overflow range-check signaling-nans aggressive-loop-optimizations
            allow-leading-underscore"""),
        r"-fmax-array-constructor=\d+",
    ],
    # The IR holds the meaning of these, by way of read/dialect.py. ops/flags.py refuses the cases where it cannot.
    "read": [
        _switches("""default-(real-(8|10|16)|double-8|integer-8) automatic module-private openmp openmp-simd backslash
            frontend-optimize init-local-zero init-derived external-blas dec dec-intrinsic-ints all-intrinsics"""),
        any_of(r"""-O([0-9]+|s|z|g|fast)? -[DUI].* -(no)?cpp -f(fixed|free)-form -f(fixed|free)-line-length-\w+
            -fd-lines-as-(code|comments) -freal-[48]-real-\d+ -finteger-4-integer-8 -fmax-stack-var-size=\d+
            -finit-(real|integer|logical|character)=.* -ftrivial-auto-var-init=.* -f(inline|blas)-matmul-limit=\d+
            -std=.*"""),
    ],
    # These change no result of a valid program, or only what lies outside the loops.
    "harmless": [
        # Messages, debugging information, profiles, the preprocessor and the linker.
        any_of(r"""-W.* -w -pedantic -v -H -P -pipe -g.* -pg? --coverage -save-temps.* -pthread -rdynamic -shared
            -static-lib.* -(no-)?pie -undef -nostdinc -traditional(-cpp)? -i(system|quote|dirafter|sysroot).+ -B.+
            --sysroot=.+ -fintrinsic-modules-path=.+ --param=.+ -Xlinker"""),
        _switches(r"""diagnostics-.* message-length=\d+ max-errors=\d+ show-column dump-.* opt-info.* time-report
            mem-report save-optimization-record verbose-asm record-gcc-switches (debug|file|macro)-prefix-map=.*
            debug-.* eliminate-unused-debug-.* var-tracking.* dwarf2-cfi-asm ident working-directory stack-usage
            profile(-.*)? test-coverage branch-probabilities instrument-functions.* use-ld=.* use-linker-plugin
            fat-lto-objects lto random-seed=.* backtrace whole-file canon-prefix-map (condition|path)-coverage.*
            link-libatomic"""),
        # Checks. They stop an invalid program in the original, and `debug=True` adds them to the kernels.
        _switches(r"""check=.* bounds-check check-array-temporaries sanitize.* trapv fpe-trap=.* fpe-summary=.*
            stack-(protector.*|clash-protection|check.*) cf-protection.* harden-.* hardcfr-.* unreachable-traps
            implicit-none"""),
        # Input and output, which libgfortran is told of.
        any_of(r"-fconvert=.* -frecord-marker=[48] -fmax-subrecord-length=\d+"),
        # Syntax. What the reader does not know blocks the ops that reach it.
        _switches(r"""allow-argument-mismatch allow-invalid-boz dollar-ok cray-pointer coarray=(none|single)
            dec-(structure|static|math|include|format-defaults|blank-format-item|char-conversions)
            max-identifier-length=\d+ unsigned"""),
        # Where data lies, and how symbols bind.
        _switches(r"""recursive stack-arrays realloc-lhs repack-arrays inline-arg-packing align-commons common
            tail-call-workaround(=\d)? PIC pic PIE pie plt semantic-interposition visibility=.* tls-model=.*
            (function|data)-sections zero-initialized-in-bss (asynchronous-)?unwind-tables exceptions
            merge-constants keep-.* stack-reuse=.* conserve-stack trampoline-impl=.*
            zero-init-padding-bits=.*"""),
        # Arithmetic, on SSE and its successors. Contraction is switched off again later.
        _switches(r"""fp-contract=.* rounding-math trapping-math math-errno float-store excess-precision=.*
            fp-int-builtin-inexact"""),
        any_of("""-fno-(fast-math|unsafe-math-optimizations|associative-math|reciprocal-math|finite-math-only)
            -fprotect-parens -fsigned-zeros -fcx-fortran-rules -fcx-method=fortran -fpad-source
            -fno-aggressive-function-elimination -fno-short-enums -fno-openacc"""),
        # Passes of the optimiser, which keep every value.
        _switches(r"""(tree|ipa|loop|ira|ssa|sel-sched|split|reorder|move-loop|align|cse|optimize)-[\w=:-]+
            (sched|gcse|graphite|inline|unroll|peephole|modulo-sched|selective-scheduling|if-conversion)[\w=-]*
            (vect|simd)-cost-model(=.*)? omit-frame-pointer strict-aliasing peel-loops unswitch-loops tracer web
            prefetch-loop-arrays predictive-commoning rename-registers expensive-optimizations ivopts
            variable-expansion-in-unroller version-loops-for-strides frontend-loop-interchange caller-saves
            (early|indirect|partial)-inlining crossjumping thread-jumps jump-tables guess-branch-probability
            delete-null-pointer-checks code-hoisting forward-propagate defer-pop dce dse store-merging shrink-wrap
            toplevel-reorder rerun-cse-after-loop live-range-shrinkage allow-store-data-races finite-loops
            strength-reduce force-addr unsafe-loop-optimizations avoid-store-forwarding dep-fusion ext-dce
            fold-mem-offsets late-combine-instructions malloc-dce(=\d)? min-function-alignment=\d+"""),
        # The processor. Approximate reciprocals and vector libraries act only under fast maths.
        any_of(r"""-m(arch|tune|cpu|cmodel|tune-ctrl|prefer-vector-width|veclibabi|tls-dialect|branch-protection)=.+
            -mlarge-data-threshold=\d+ -m64 -malign-double -mfpmath=sse -mieee-fp -msse2? -mhard-float"""),
        r"-m(no-)?("
        + any_of(r"""ss?se3 sse4.* avx.* amx-.* fma4? f16c bmi2? popcnt lzcnt abm movbe mmx 3dnow aes pclmul cx16 sahf
            adx xop fxsr xsave.* recip(=.*)? prefer-avx128 vzeroupper omit-leaf-frame-pointer stackrealign red-zone
            outline-atomics gather scatter unroll-only-small-loops apxf evex512""")
        + ")",
    ],
}
_EFFECTS = {effect: re.compile("|".join(patterns)) for effect, patterns in _PATTERNS.items()}


def effect_of(flag: str) -> Effect | None:
    """Return None for a flag that the kernels cannot honour, or that is unknown."""
    return next((effect for effect, pattern in _EFFECTS.items() if pattern.fullmatch(flag)), None)


def compiler_flags(words: Sequence[str]) -> Iterator[str]:
    """Yield the words of a command line, without those that are the linker's."""
    return (word for before, word in zip(("", *words), words, strict=False) if before != "-Xlinker")
