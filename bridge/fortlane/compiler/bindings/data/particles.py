"""The layout of a container: a module with the type of one structure, made from the type of one particle."""

from __future__ import annotations

from dataclasses import replace

from fortlane.compiler.bindings.catalogue import datum_of
from fortlane.compiler.bindings.shim_modules import identifier
from fortlane.compiler.frontend.read.manifest import ParticlesEntry
from fortlane.compiler.frontend.read.source import source_from_text
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.ir import Attr, DerivedType, TypeAttr, Variable
from fortlane.compiler.ir.fold import constant_bounds, length_of
from fortlane.compiler.ops.container_ops import Layout
from fortlane.errors import ManifestError, UnsupportedError
from fortlane.templating import render

LENGTH_MODULE = "fortlane_vector_length"


def lay_out(entries: tuple[ParticlesEntry, ...], program: Program, lanes: int) -> dict[str, Layout]:
    """Return the layout of each container, and add the generated modules to the program."""
    if entries:
        text = (
            f"module {LENGTH_MODULE}\n  implicit none\n  integer, parameter, public :: VEC_LEN = {lanes}\nend module\n"
        )
        program.add(source_from_text(f"{LENGTH_MODULE}.f90", text, program.dialect))
    return {entry.name: _layout(entry, program, lanes) for entry in entries}


def _layout(entry: ParticlesEntry, program: Program, lanes: int) -> Layout:
    name = entry.name
    if entry.members:
        text = render("compiler/bindings/particle.f90", name=name, members=entry.members)
        declared = source_from_text(f"{name}_particle.f90", text, program.dialect)
        # Whatever is wrong in it is wrong in the manifest.
        program.add(replace(declared, lines=tuple(entry.at._replace(text=line.text) for line in declared.lines)))
    types: dict[str, list[str]] = {}
    try:
        particle = program.find_type(entry.type or f"{name}_particle::{name}_type", entry.at)
        _define(f"{name}_vec", particle, types, entry)
    except UnsupportedError as error:
        cause = f"`{name}` cannot be laid out, since fortlane cannot read {error.cause}."
        remedy = "Use intrinsic types with constant kinds and bounds."
        raise ManifestError(cause, error.at or entry.at, remedy) from None
    text = render("compiler/bindings/vector.f90", name=name, types=types)
    program.add(source_from_text(f"{name}_vector.f90", text, program.dialect))
    return Layout(name, particle, program.modules[f"{name}_vector"].derived_type(f"{name}_vec"), lanes)


def _define(name: str, derived: DerivedType, types: dict[str, list[str]], entry: ParticlesEntry) -> None:
    if not derived.components or derived.has(TypeAttr.ABSTRACT):
        raise ManifestError(
            f"`{derived.name}` is abstract or has no members.", entry.at, "Name a type that holds data."
        )
    members = []
    for member in derived.components:
        shape = [f"{lower}:{upper}" for lower, upper in _bounds(member, entry)]
        if nested := member.type.derived:
            inner = identifier("vec", entry.name, nested.module, nested.name)
            _define(inner, nested, types, entry)
            members.append(f"type({inner}) :: {member.name}{'({})'.format(', '.join(shape)) if shape else ''}")
        else:
            datum = datum_of(member)
            spelt = f"character(len={datum.length})" if datum.base == "character" else f"{datum.base}({datum.kind})"
            members.append(f"{spelt} :: {member.name}({', '.join(['VEC_LEN', *shape])})")
    types[name] = members


def _bounds(member: Variable, entry: ParticlesEntry) -> list[tuple[int, int]]:
    if reason := next((word for word in (Attr.ALLOCATABLE, Attr.POINTER, Attr.PRIVATE) if member.has(word)), None):
        remedy = f"Name a type with public members of fixed size in PARTICLES({entry.name}, ...) at {entry.at}."
        raise ManifestError(f"a particle cannot have the {reason} member `{member.name}`.", member.at, remedy)
    bounds = constant_bounds(member)
    has_no_length = member.type.base == "character" and not length_of(member.type)
    if bounds is None or member.type.base == "c_ptr" or has_no_length:
        raise UnsupportedError(f"the size of `{member.name}`", member.at)
    return bounds
