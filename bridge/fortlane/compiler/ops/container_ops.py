"""PARTICLE_OP and VECTOR_OP: a loop over a container's structures, around one over the live lanes of each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ir import (
    INTEGER,
    OFFSET,
    Attr,
    Call,
    Const,
    Declare,
    DerivedType,
    Dim,
    Do,
    Expr,
    Invoke,
    Origin,
    Part,
    Procedure,
    ProcedureAttr,
    Ref,
    Strategy,
    Type,
    Variable,
    given,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, apply, convert, minus, plus, times
from fortlane.compiler.ir.shapes import constant_size
from fortlane.compiler.ir.walk import rewrite_all
from fortlane.compiler.ops.vector_op import narrow
from fortlane.compiler.scalarise.arrays.values import position_of, stored
from fortlane.compiler.scalarise.inline.inliner import Inliner
from fortlane.compiler.scalarise.outline.kernel import Parallel
from fortlane.errors import ManifestError


@dataclass(frozen=True)
class Layout:
    """The layout of a particle container: a plain array of structures, each with the members of `lanes` particles."""

    name: str
    type: DerivedType  # one particle
    vector_type: DerivedType  # one structure, in which each member of `type` has the lane as its first index
    lanes: int


@dataclass(frozen=True)
class ContainerLoop:
    """The inlined loop of a PARTICLE_OP or a VECTOR_OP, and the variables by which a shim calls it."""

    layout: Layout
    bound: tuple[Variable, ...]  # the kernel's dummies that the container supplies
    structures: Variable
    count: Variable
    actuals: dict[Variable, Variable]  # the variable that stands for each other dummy
    parallel: Parallel
    wanted: str  # a Fortran test, which is false where sums must be made in an order that only the original has


def container_loop(inliner: Inliner, kernel: Procedure, layouts: Mapping[str, Layout]) -> ContainerLoop:
    """Inline a kernel into a loop over all particles of its container."""
    entry, at, dummies = inliner.entry, kernel.at, kernel.signature.dummies
    if kernel.signature.result or kernel.has(ProcedureAttr.PROGRAM):
        remedy = f"The kernel of a {entry.kind} must be one."
        raise ManifestError(f"`{kernel.name}` is not a subroutine.", entry.at, remedy)
    layout, bound = _binding(entry, kernel, layouts)
    vector = Type("derived", derived=layout.vector_type)
    pointer = frozenset({Attr.POINTER})
    structures = Variable(layout.name, vector, (Dim(ONE),), "dummy", attributes=pointer, origin=Origin.CONTAINER)
    count = Variable("count", OFFSET, storage="dummy")
    number, lane = scratch("structure", OFFSET), scratch("lane", INTEGER)
    actuals = {dummy: _actual(dummy) for dummy in dummies if dummy not in bound}
    if entry.kind == "VECTOR_OP":
        limits = [given(variable.name, variable.type) for variable in bound[1:]]
        supplied = [ref(structures, ref(number)), *map(ref, limits)]
    else:
        particle = Variable(bound[0].name, Type("derived", derived=layout.type), origin=Origin.CONTAINER)
        members = {component.name: Ref((Part(particle), Part(component))) for component in layout.type.components}
        supplied = [members[variable.name] for variable in bound] if entry.particles else [ref(particle)]
    args = dict(zip(bound, supplied, strict=True)) | {dummy: ref(actual) for dummy, actual in actuals.items()}
    body = inliner.lower((Call(at, Invoke(kernel, tuple(args[dummy] for dummy in dummies), Type("any"))),))
    reordered: set[Strategy] = set()
    if entry.kind == "VECTOR_OP":
        body, reordered = narrow(body, structures, (limits[0], limits[1]), lane, layout.lanes)
    else:
        body = rewrite_all(body, partial(_in_lane, particle, ref(structures, ref(number)), lane))
    before = times(minus(ref(number), ONE), Const(layout.lanes))
    live = convert(apply("min", Const(layout.lanes), minus(ref(count), before)), INTEGER)
    lanes = Do(at, lane, ONE, live, ONE, inliner.streams.started(plus(before, ref(lane)), body))
    last = apply("/", plus(ref(count), Const(layout.lanes - 1)), Const(layout.lanes))
    loop = Do(at, number, Const(1, OFFSET), last, Const(1, OFFSET), (Declare(at, (lane,)), lanes))
    parallel = Parallel(
        entry,
        loop,
        {(at, lane.name)},
        lambda kept: not kept.has(Attr.CACHED),
        inliner.out.required,
        explained=inliner.saved.explained,
    )
    wanted = ".false." if "ordered" in reordered else ".not. fl_is_ordered()" if "" in reordered else ".true."
    return ContainerLoop(layout, bound, structures, count, actuals, parallel, wanted)


def _actual(dummy: Variable) -> Variable:
    """Return the variable that a shim passes for a dummy: with the declared extents, and as a pointer if optional."""
    dims = tuple(
        Dim(dim.lower, dim.upper if isinstance(dim.upper, Const) else None, dim.assumed_size)
        if isinstance(dim.lower, Const)
        else Dim(ONE, None, dim.assumed_size)
        for dim in dummy.dims
    )
    if dummy.is_indirect:
        return replace(dummy, attributes=dummy.attributes & {Attr.ALLOCATABLE, Attr.POINTER})
    return replace(dummy, dims=dims, attributes=(dummy.attributes & {Attr.OPTIONAL}) | {Attr.FROM_SHIM})


def _in_lane(particle: Variable, structure: Ref, lane: Variable, member: Expr) -> Expr:
    """Turn a member of the particle, such as `p%ph(k)`, into that of its lane, `structure%ph(lane, k)`."""
    if not isinstance(member, Ref) or member.root is not particle:
        return member
    parts, derived = list(structure.parts), structure.type.derived
    for part in member.parts[1:]:
        assert derived
        twin = next(component for component in derived.components if component.name == part.variable.name)
        subscripts = part.indices
        if len(subscripts) == 1 < len(part.variable.dims):
            array = stored(ref(part.variable))
            subscripts = array.reference(position_of(subscripts[0], array.extents)).indices
        derived = twin.type.derived
        parts.append(Part(twin, subscripts if derived else (ref(lane), *subscripts)))
    return Ref(tuple(parts))


def _binding(entry: Entry, kernel: Procedure, layouts: Mapping[str, Layout]) -> tuple[Layout, tuple[Variable, ...]]:
    """Return the layout of the container that an op runs on, and the dummies that come from it."""
    dummies, where = kernel.signature.dummies, f"`{kernel.name}` at {kernel.at}"
    if entry.particles:
        layout = layouts[entry.particles]
        members = {component.name: component for component in layout.type.components}
        bound = tuple(dummy for dummy in dummies if dummy.name in members)
        if not bound:
            cause = f"no dummy of {where} is named like a member of `{layout.name}`."
            raise ManifestError(cause, entry.at, f"Its members are {', '.join(members)}.")
        for variable in bound:
            _check_member(entry, variable, members[variable.name])
        return layout, bound
    first = dummies[0].type.derived if dummies and not dummies[0].dims else None
    if entry.kind == "VECTOR_OP":
        fitting = [layout for layout in layouts.values() if layout.vector_type is first]
        if not fitting or [(dummy.type.base, dummy.dims) for dummy in dummies[1:3]] != [("integer", ())] * 2:
            remedy = "Give it the dummies `(p, first, last, ...)`, with `use NAME_vector` and `type(NAME_vec) :: p`."
            raise ManifestError(f"{where} does not take a structure and a range of lanes.", entry.at, remedy)
        return fitting[0], dummies[:3]
    fitting = [layout for layout in layouts.values() if layout.type is first]
    if not fitting:
        remedy = (
            f"Add PARTICLES(name, {first.name})." if first else "If its dummies are the members, add particles=NAME."
        )
        raise ManifestError(f"the first dummy of {where} is not one particle of a PARTICLES type.", entry.at, remedy)
    return fitting[0], dummies[:1]


def _check_member(entry: Entry, dummy: Variable, member: Variable) -> None:
    same_type = len({(of.base, of.kind, of.derived) for of in (dummy.type, member.type)}) == 1
    wanted, held = constant_size(dummy), constant_size(member)
    if not same_type or bool(dummy.dims) != bool(member.dims) or (wanted or 0) > (held or 0):
        cause = f"the dummy `{dummy.name}` at {dummy.at} differs in type or shape from the member of that name."
        raise ManifestError(cause, entry.at, f"Make it agree with the member at {member.at}, or rename one of them.")
