"""The manifest: what to compile, and which kernels to expose under which names."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, cast

from fortlane.abi.names import RESERVED, python_name
from fortlane.compiler.frontend.read.directives import Clauses
from fortlane.compiler.frontend.read.listed_sources import Listed, Pattern, listed_sources
from fortlane.compiler.frontend.read.manifest_syntax import Directive, DirectiveArgument, read_directives
from fortlane.errors import Location, ManifestError, did_you_mean

Kind = Literal["ROUTINE", "PARTICLE_OP", "VECTOR_OP", "LOOP_OP", "MAP_OP", "HOOK"]
PROMISES = ("private", "independent", "pure", "random", "cache")
OPTIONS = {
    "ROUTINE": (),
    "HOOK": (),
    "PARTICLE_OP": ("particles", *PROMISES, "when"),
    "VECTOR_OP": (*PROMISES, "when"),
    "LOOP_OP": ("over", "line", *PROMISES, "when"),
    "MAP_OP": (*PROMISES, "when"),
}
EXAMPLES = {
    "SOURCES": 'SOURCES("modules.F90", "src/*.f")',
    "FFLAGS": 'FFLAGS("-fdefault-real-8 -DDELTA_F")',
    "CFLAGS": 'CFLAGS("-std=c11 -Iinclude")',
    "CXXFLAGS": 'CXXFLAGS("-std=c++17")',
    "DEPENDS": 'DEPENDS("mpi")',
    "LINK": 'LINK("-llapack")',
    "PARTICLES": "PARTICLES(electron, ptl_type)",
    "ROUTINE": "ROUTINE(setup, setup_grid)",
    "HOOK": "HOOK(collide, collision)",
    "PARTICLE_OP": "PARTICLE_OP(push, push_electron)",
    "VECTOR_OP": "VECTOR_OP(kick, kick_vector)",
    "LOOP_OP": "LOOP_OP(deposit, gpost2l, over=j)",
    "MAP_OP": "MAP_OP(density, sea_water_density)",
}
SOURCE_OPTIONS = ("flags", "cpp")
NAME = r"[a-z][a-z0-9_$]{0,62}"
QUALIFIED = rf"(?:{NAME}::)?{NAME}"
CALLABLE = rf"(?:{NAME}::)?(?:{NAME}|operator\((?:\.[a-z]{{1,63}}\.|[-+*/=<>]{{1,2}})\)|assignment\(=\))"
_SETTING = r"""-?\d{1,18}|\.true\.|\.false\.|"[-+.\w ]*"|'[-+.\w ]*'"""
VALUES = {"line": r"[1-9]\d{0,8}", "when": rf"(?a){NAME}(?:%{NAME})* *= *(?:{_SETTING})"}
VALUES["random"] = rf"{QUALIFIED}(?:%{NAME})*(?::uniform|:normal)?"
# Generated Fortran names add a prefix or a suffix, within the limit of 63 characters.
DRIVER = r"[a-z][a-z0-9_]{0,47}"


@dataclass(frozen=True)
class Entry:
    """A line of the manifest that exposes a kernel under the name of a driver. Names are in lower case."""

    kind: Kind
    driver: str
    kernel: str
    at: Location
    particles: str | None = None
    over: tuple[str, ...] = ()
    lines: tuple[int, ...] = ()
    private: tuple[str, ...] = ()
    independent: tuple[str, ...] = ()
    pure: tuple[str, ...] = ()
    random: tuple[str, ...] = ()
    cache: tuple[str, ...] = ()
    when: tuple[tuple[str, int | bool | str], ...] = ()
    clauses: Clauses | None = field(default=None, compare=False)  # of the one loop that is being compiled

    @property
    def is_op(self) -> bool:
        return self.kind.endswith("_OP")

    @property
    def spelling(self) -> str:
        """The entry as a message names it."""
        return f"{self.kind}({self.driver}, ...) in {self.at}"

    @property
    def text(self) -> str:
        """The entry as a manifest would spell it."""
        settings = [f"{name}={_spelt(value)}" for name, value in self.when]
        lists = {"line": self.lines, **{promise: getattr(self, promise) for promise in PROMISES}, "when": settings}
        over = f"({','.join(self.over)})" if self.over[1:] else "".join(self.over)
        options = [f"{key}={value}" for key, value in (("over", over), ("particles", self.particles)) if value]
        options += [f"{key}=({','.join(map(str, values))})" for key, values in lists.items() if values]
        return f"{self.kind}({', '.join([self.driver, self.kernel, *options])})"

    def promising(self, promise: str, names: Sequence[str]) -> Entry:
        """Return the entry with these names added to one of PROMISES."""
        changes: dict[str, Any] = {promise: tuple(dict.fromkeys((*getattr(self, promise), *names)))}
        return replace(self, **changes)


@dataclass(frozen=True)
class ParticlesEntry:
    """A container of the type named `type`, or of the one whose `members` the manifest declares."""

    name: str
    at: Location
    type: str = ""
    members: tuple[str, ...] = ()


@dataclass(frozen=True)
class Manifest:
    """A whole manifest. `files` holds it and what it includes, and `patterns` the words of SOURCES.

    `sources` are the Fortran files, and `c_sources` those of C and C++.
    """

    path: Path
    files: tuple[Path, ...]
    patterns: tuple[str, ...]
    sources: tuple[Listed, ...]
    fflags: tuple[str, ...]
    depends: dict[str, Location]
    link: tuple[str, ...]
    particles: tuple[ParticlesEntry, ...]
    entries: tuple[Entry, ...]
    c_sources: tuple[Listed, ...] = ()
    cflags: tuple[str, ...] = ()
    cxxflags: tuple[str, ...] = ()


def read_manifest(path: Path, compiler: Sequence[str]) -> Manifest:
    directives, files = read_directives(path, compiler)
    texts = {name: list[tuple[str, Location]]() for name in ("FFLAGS", "CFLAGS", "CXXFLAGS", "DEPENDS", "LINK")}
    patterns, particles, entries = [], [], []
    for directive in directives:
        if directive.name in texts:
            texts[directive.name] += [(_string(directive, argument), argument.at) for argument in directive.arguments]
        elif directive.name == "SOURCES":
            patterns += _patterns(directive)
        elif directive.name == "PARTICLES":
            particles.append(_particles(directive))
        elif directive.name in OPTIONS:
            entries.append(_entry(directive))
        else:
            remedy = did_you_mean(directive.name, EXAMPLES) or f"The entries are {', '.join(EXAMPLES)}."
            raise ManifestError(f"`{directive.name}` is not a manifest entry.", directive.at, remedy)
    if not patterns:
        raise ManifestError("the manifest lists no sources.", Location(str(path), 1), f"Add {EXAMPLES['SOURCES']}.")
    _check_names(particles, entries)
    sources = listed_sources(patterns, path.parent)
    return Manifest(
        path,
        files,
        tuple(pattern.text for pattern in patterns),
        tuple(listed for listed in sources if listed.language == "fortran"),
        _words(texts["FFLAGS"]),
        dict(texts["DEPENDS"]),
        _words(texts["LINK"]),
        tuple(particles),
        tuple(entries),
        tuple(listed for listed in sources if listed.language != "fortran"),
        _words(texts["CFLAGS"]),
        _words(texts["CXXFLAGS"]),
    )


def _malformed(directive: Directive, cause: str, at: Location | None = None) -> ManifestError:
    return ManifestError(cause, at or directive.at, f"Write it like {EXAMPLES[directive.name]}.")


def _string(directive: Directive, argument: DirectiveArgument) -> str:
    quoted = re.fullmatch(r'"((?:[^"\\]|\\.)*)"', argument.text)
    if not quoted:
        raise _malformed(directive, f"{directive.name} takes quoted strings with commas between them.", argument.at)
    return re.sub(r'\\(["\\])', r"\1", quoted[1])


def _words(texts: list[tuple[str, Location]]) -> tuple[str, ...]:
    words = []
    for text, at in texts:
        try:
            words += shlex.split(text)
        except ValueError as error:
            raise ManifestError(f"these flags cannot be split: {error}.", at, "Quote them as a shell would.") from None
    return tuple(words)


def _patterns(directive: Directive) -> list[Pattern]:
    texts, options = [], dict[str, tuple[str, ...]]()
    for argument in directive.arguments:
        if not (option := re.fullmatch(r"(\w+)\s*=\s*(.*)", argument.text, re.DOTALL)):
            texts.append((_string(directive, argument), argument.at))
        elif (key := option[1].lower()) not in SOURCE_OPTIONS:
            remedy = did_you_mean(key, SOURCE_OPTIONS) or "Its options are `flags=` and `cpp=`."
            raise ManifestError(f"`{key}` is not an option of SOURCES.", argument.at, remedy)
        elif key in options:
            raise ManifestError(f"`{key}=` is given twice.", argument.at, "Put all the words in one string.")
        else:
            options[key] = _words([(_string(directive, replace(argument, text=option[2])), argument.at)])
    if options and not texts:
        raise ManifestError("these options are for no files.", directive.at, 'Write SOURCES("a.F90", flags="-DION").')
    return [Pattern(text, at, options.get("flags"), options.get("cpp")) for text, at in texts]


def _name(directive: Directive, text: str, pattern: str, role: str) -> str:
    words, *string = re.split(r"(?=[\"'])", text.strip(), maxsplit=1)
    name = "".join([re.sub(r"\s*(::?|[%()])\s*", r"\1", words.lower()), *string])
    if not re.fullmatch(pattern, name):
        limit = " It takes up to 48 letters, digits and underscores." if pattern == DRIVER else ""
        raise _malformed(directive, f"`{text}` is not valid as {role}.{limit}")
    return name


def _particles(directive: Directive) -> ParticlesEntry:
    if len(directive.arguments) != 2:
        raise _malformed(directive, "PARTICLES takes a name and a type.")
    first, second = (argument.text for argument in directive.arguments)
    name = _name(directive, first, DRIVER, "the name of a container")
    if second.startswith("(") and second.endswith(")"):
        members = tuple(member.strip() for member in second[1:-1].split(";") if member.strip())
        if not members:
            raise _malformed(directive, f"`{name}` has no members.")
        return ParticlesEntry(name, directive.at, members=members)
    return ParticlesEntry(name, directive.at, _name(directive, second, QUALIFIED, "the name of a type"))


def _entry(directive: Directive) -> Entry:
    texts = [argument.text for argument in directive.arguments]
    if len(texts) < 2 or "=" in texts[0] + texts[1].partition("(")[0]:
        raise _malformed(directive, f"{directive.name} takes the name of a driver, then the name of a kernel.")
    options = _options(directive, texts[2:])
    if directive.name == "LOOP_OP" and "over" not in options:
        raise _malformed(directive, "LOOP_OP needs `over=`, the index of the loops to run in parallel.")
    if len(options.get("particles", ())) > 1:
        raise _malformed(directive, "`particles=` takes one name.")
    return Entry(
        cast(Kind, directive.name),
        _name(directive, texts[0], DRIVER, "the name of a driver"),
        _name(directive, texts[1], CALLABLE if directive.name == "ROUTINE" else QUALIFIED, "the name of a kernel"),
        directive.at,
        options.get("particles", (None,))[0],
        options.get("over", ()),
        tuple(map(int, options.get("line", ()))),
        **{promise: options.get(promise, ()) for promise in PROMISES},
        clauses=None,
        when=tuple(map(_setting, options.get("when", ()))),
    )


def _setting(text: str) -> tuple[str, int | bool | str]:
    name, _, value = (part.strip() for part in text.partition("="))
    return name, value[1:-1] if value[0] in "\"'" else value == ".true." if value[0] == "." else int(value)


def _spelt(value: int | bool | str) -> str:
    return f'"{value}"' if isinstance(value, str) else f".{value}.".lower() if isinstance(value, bool) else str(value)


def _options(directive: Directive, texts: list[str]) -> dict[str, tuple[str, ...]]:
    known, options = OPTIONS[directive.name], {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        key = key.lower()
        if not equals or key not in known:
            listed = f"Its options are {', '.join(f'`{option}=`' for option in known)}." if known else "It takes none."
            remedy = (did_you_mean(key, known) if equals else "") or f"{listed} A list goes in parentheses."
            raise ManifestError(f"`{key}` is not an option of {directive.name}.", directive.at, remedy)
        if key in options:
            raise ManifestError(f"`{key}=` is given twice.", directive.at, f"List the values once: {key}=(a, b).")
        items = value[1:-1].split(",") if value.startswith("(") and value.endswith(")") else [value]
        pattern = VALUES.get(key, rf"{QUALIFIED}(?:%{NAME})*")
        examples = ', which takes settings such as `trace=0`, `ozone=.false.` or `solver="hll"`' * (key == "when")
        role = f"a value of `{key}=`{examples}"
        options[key] = tuple(_name(directive, item, pattern, role) for item in items)
    return options


def _duplicate_remedy(name: str, entries: list[Entry]) -> str:
    """Return the remedy for a name that is given twice."""
    named = [entry for entry in entries if entry.driver == name]
    plain = [entry for entry in named if entry.kind == "ROUTINE"]
    if len(plain) == 1 < len(named) and all(entry.kernel == plain[0].kernel for entry in named):
        return f"Remove the ROUTINE at {plain[0].at}, since the other entry makes `{plain[0].kernel}` callable too."
    return "Rename one of them."


def _check_names(particles: list[ParticlesEntry], entries: list[Entry]) -> None:
    containers = [container.name for container in particles]
    seen: dict[str, Location] = {}
    for name, at in [*((item.name, item.at) for item in particles), *((item.driver, item.at) for item in entries)]:
        if name in RESERVED:
            raise ManifestError(f"`{name}` is taken by fortlane's own `k.{name}`.", at, "Choose another Python name.")
        if python_name(name) in seen:
            raise ManifestError(
                f"`{name}` is already defined at {seen[python_name(name)]}.", at, _duplicate_remedy(name, entries)
            )
        seen[python_name(name)] = at
    for entry in entries:
        if entry.particles and entry.particles not in containers:
            remedy = did_you_mean(entry.particles, containers) or f"Add PARTICLES({entry.particles}, its_type)."
            raise ManifestError(f"no PARTICLES entry is named `{entry.particles}`.", entry.at, remedy)
