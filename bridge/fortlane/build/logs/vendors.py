"""Which flags of a log belong in a manifest, and what those of Intel's and NVIDIA's compilers are for gfortran."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from fortlane.build.flag_effects import any_of, effect_of

# Those compilers accept these without being asked.
LENIENT = ("-ffree-line-length-none", "-fallow-argument-mismatch", "-fallow-invalid-boz")
_DOUBLED = "-fdefault-real-8 -fdefault-double-8"
# Each pattern matches a flag with its value, if that is a word of its own, after a blank.
_TRANSLATIONS = {
    r"-r8|-real[-_]size[ =]?64|-autodouble|-Mr8|-s ?real64|-qrealsize=8": _DOUBLED,
    r"-r16|-real[-_]size[ =]?128": "-fdefault-real-16 -fdefault-double-8",
    r"-s ?default64": "-fdefault-real-8 -fdefault-integer-8",
    r"-i8|-integer[-_]size[ =]?64|-s ?integer64|-qintsize=8": "-fdefault-integer-8",
    r"-convert[ =](?i:big_endian)|-M?byteswapio|-h ?byteswapio": "-fconvert=big-endian",
    r"-convert[ =](?i:little_endian)": "-fconvert=little-endian",
    r"-convert[ =](?i:swap)": "-fconvert=swap",
    r"-fpp|-Mpreprocess|-e ?[ZF]|-qpreprocess": "-cpp",
    r"-nofpp": "-nocpp",
    r"-free|-FR|-nofixed|-Mfree(form)?|-Mnofixed|-f ?free|-qfree(=f90)?": "-ffree-form",
    r"-fixed|-FI|-nofree|-Mfixed|-Mnofree(form)?|-f ?fixed|-qfixed": "-ffixed-form",
    r"-132|-extend[-_]source( 132)?|-Mextend": "-ffixed-line-length-132",
    r"-80|-extend[-_]source 80": "-ffixed-line-length-80",
    r"-save|-noauto(matic)?|-Msave": "-fno-automatic",
    r"-auto(matic)?|-recursive|-Mrecursive|-assume recursion": "-frecursive",
    r"-zero|-init[ =]zero(,arrays?)?|-init[ =]arrays?,zero": "-finit-local-zero",
    r"-[qf]?i?openmp|--openmp|-mp(=.*)?|-h ?omp|-qsmp=omp": "-fopenmp",
    r"-[qf]?i?openmp-simd": "-fopenmp-simd",
    r"-fast|-fastsse": "-O3",
    r"-u|-implicitnone|-Mdclchk": "-fimplicit-none",
    r"-CB|-check (all|bounds)|-Mbounds": "-fcheck=bounds",
    r"-d[-_]lines|-Mdlines": "-fd-lines-as-code",
    r"-assume bscc|-Mnobackslash": "-fbackslash",
    r"-assume nounderscore|-nus": "-fno-underscoring",
    r"-assume 2underscores|-Msecond_underscore": "-fsecond-underscore",
    r"-assume norealloc_lhs|-nostandard-realloc-lhs|-Mallocatable=95": "-fno-realloc-lhs",
    r"-mcmodel[ =]medium|-Mlarge_arrays": "-mcmodel=medium",
}
# Of the flags that match one of these, only the last counts.
_SETTINGS = (
    r"-r(4|8|16)|-real[-_]size.*|-autodouble|-M(no)?r8",
    r"-i[248]|-integer[-_]size.*",
    r"-convert.*",
    r"-(72|80|132)|-(no)?extend[-_]source.*",
    r"-(no)?save|-(no)?auto(matic)?|-auto[-_]scalar|-M(no)?save",
    r"-(no)?zero",
    r"-[qf]?(no-)?i?openmp|-(no)?mp",
    r"-assume (no)?bscc|-M(no)?backslash",
    r"-assume (no)?underscore|-n?us",
    r"-assume (no)?realloc_lhs|-(no)?standard-realloc-lhs|-Mallocatable=.*",
)
# gfortran behaves so anyway, or they concern only speed, messages and debugging.
_NO_EFFECT = any_of(
    r"""-[ri]4 -(real|integer)[-_]size.?32 -double[-_]size.?64 -convert.native -72 -extend[-_]source.72
        -assume.(no)?(buffered_io|protect_parens|cc_omp|buffered_stdout|source_include)
        -assume.(byterecl|realloc_lhs|minus0|nobscc|underscore)
        -nosave -Mnosave -auto[-_]scalar -nozero -Mnor8 -qno-openmp -nomp -noextend[-_]source
        -standard-realloc-lhs -Mallocatable=03 -Mbackslash -fp[-_]model.* -fp-speculation.* -fimf-.* -(no-)?prec-.* -mp1
        -(no-)?fma -K(no)?ieee -M(no)?(fma|fprelaxed).* -no-ftz -Mno(flushz|daz) -fpe-?(all=)?\d -Ktrap=.* -ftrapuv
        -(no)?(warn|check|debug|align|traceback|stand|gen-interfaces|heap-arrays|diag-|pad|logo|module).*
        -std(\d+|\sf\d+)?
        -a?x[A-Z].* -xhost -tp.* -(no-)?(ip|vec|simd|inline|unroll|ansi-alias|wrap-margin|shared-intel|static-intel).*
        -q?(no-)?opt-.* -qoverride-limits -reentrancy.* -threads -init.(snan|arrays?).* -sox
        -M(no)?(info|inform|neginfo|vect|unroll|inline|ipa|cache_align|frame|chk|standard|stack_arrays|lre|pre\b).*"""
)
# gfortran knows these, and they decide nothing that a library built from the same sources could show.
_NOISE = re.compile(
    r"-W(?!no-(error=)?line-truncation).*|-g.*|-p(g|ipe|edantic.*|thread)?|-[vHPcES]|-M[MDPG]*|-M[FTQ].*|-[Jo].*|-m64"
    r"|-B(dynamic|static)|-rdynamic|-shared|-static.*|-(no-)?pie|--coverage|-save-temps.*|-dump.*|-undef|-nostdinc|--param.*"
    r"|-f(no-)?(PIC|pic|PIE|pie|diagnostics-.*|message-length.*|max-errors.*|backtrace|dump-.*|opt-info.*|profile.*"
    r"|test-coverage|\w+-prefix-map=.*|lto.*|fat-lto-objects|use-l.*|stack-(protector|clash|usage).*|cf-protection.*"
    r"|fpe-.*|preprocessed|visibility.*|sanitize.*|color-diagnostics|syntax-only)"
)
# None of these names a program or a plug-in for the compiler to run, or a file for it to write.
_PLAIN = re.compile(r"-[DUI].+|-O\w*|-w|-W.*|-std=[\w+]+|-(no)?cpp|-C|-x[\w+-]+|-traditional(-cpp)?|-include .+|-ansi")
_OPTION = re.compile(r"-[fm](?!plugin|module-mapper|compare-debug|offload|deps-|pre-include)[\w=+,.:-]+")


def for_gcc(flags: Iterable[str], is_fortran: bool, is_gnu: bool) -> tuple[list[str], list[str]]:
    """Return the flags that give a file the same meaning under GCC, and those that could not be carried over.

    `is_gnu` says whether the compiler is known to be GCC, whose flags count even if fortlane does not know them.
    """
    kept: list[str] = []
    lost, is_foreign = [], False
    separated = [part for given in flags for part in _separated(given)]
    for flag in separated if is_gnu else _in_force(separated):
        translated = next((words for pattern, words in _TRANSLATIONS.items() if re.fullmatch(pattern, flag)), None)
        is_theirs = flag == "--openmp" or not (is_gnu or effect_of(flag))
        if is_theirs and (translated or re.fullmatch(_NO_EFFECT, flag)):
            is_foreign |= flag != "--openmp"
            kept += [word for word in (translated or "").split() if is_fortran or word in ("-fopenmp", "-O3")]
        elif _NOISE.fullmatch(flag):
            continue
        elif _PLAIN.fullmatch(flag) or (_OPTION.fullmatch(flag) and (is_gnu or effect_of(flag))):
            kept.append(flag)
        else:
            lost.append(flag)
    return last_of_each([*LENIENT * (is_foreign and is_fortran), *kept]), lost


def _in_force(flags: Sequence[str]) -> list[str]:
    """Return another vendor's flags without those that a later one overrides, as `-r4` does `-r8`."""
    settings = [next((setting for setting in _SETTINGS if re.fullmatch(setting, flag)), None) for flag in flags]
    return [flag for n, flag in enumerate(flags) if not settings[n] or settings[n] not in settings[n + 1 :]]


def _separated(flag: str) -> list[str]:
    """Return the flags that a list of values stands for, as in `-assume byterecl,bscc` or `-Wp,-DX`."""
    if flag.startswith("-assume "):
        return [f"-assume {value.lower()}" for value in flag.partition(" ")[2].split(",")]
    if flag.startswith(("-Wp,", "-WF,")):
        return [word for word in flag.split(",") if word.startswith(("-D", "-U"))]
    return [flag]


def last_of_each(flags: Sequence[str]) -> list[str]:
    """Return flags with the same meaning, of which none overrides another, so that only folders have an order."""
    found: dict[str, str] = {}
    for flag in flags:
        subject = _subject(flag)
        if not flag.startswith("-I"):
            found.pop(subject, None)
        found[subject] = flag
    return list(found.values())


def _subject(flag: str) -> str:
    if named := re.match(r"-[DU](\w+)", flag):
        return f"-D{named[1]}"
    if flag.startswith(("-I", "-fcheck=", "-include")):
        return flag
    for family in (r"-O.*", r"-f(fixed|free)-form", r"-(no)?cpp", r"-ffixed-line-length-.*", r"-ffree-line-length-.*"):
        if re.fullmatch(family, flag):
            return family
    return re.sub(r"^(-[fm])no-|=.*", r"\1", flag)
