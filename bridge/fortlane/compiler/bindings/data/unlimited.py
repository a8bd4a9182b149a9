"""The routines by which shims handle `class(*)`. Each has a branch for every type, so all shims share them."""

from __future__ import annotations

from collections.abc import Callable

from fortlane.abi.kinds import STORAGE
from fortlane.abi.names import intrinsic_tag
from fortlane.compiler.bindings.catalogue import TypeCatalogue, UnlimitedRoutine, tag_literal
from fortlane.compiler.bindings.shim import Shim, bounds, cases
from fortlane.compiler.bindings.shim_modules import ShimModule, deferred, identifier, indented
from fortlane.compiler.ir import Type

PLACE, VALUE = "fl_place", "fl_value"


def add_unlimited_routines(module: ShimModule, types: TypeCatalogue) -> None:
    """Generate the routines that shims have asked for. Each takes a slot and a variable."""
    for routine in sorted(types.unlimited_routines):
        shim = Shim(module, types)
        attributes, body = _BODIES[routine.job](shim, routine)
        declarations = [f"type(fl_slot) :: {PLACE}", f"class(*){attributes} :: {VALUE}{deferred(routine.rank)}"]
        lines = indented([*declarations, *shim.declaration_lines, *body])
        module.public.append(routine.name)
        module.procedures.append(
            "\n".join([f"recursive subroutine {routine.name}({PLACE}, {VALUE})", *lines, "end subroutine"])
        )


def _intrinsic() -> dict[str, Type]:
    """Return the intrinsic types by their tags."""
    return {f"{intrinsic_tag(base, kind)}_8": Type(base, kind) for base, kind in STORAGE if kind}  # type: ignore[arg-type]


def _point(shim: Shim, routine: UnlimitedRoutine) -> tuple[str, list[str]]:
    """Point at what the slot holds, as a scalar or as one row of all its elements."""
    derived = {tag_literal(known): Type("derived", derived=known) for known in shim.types.dynamic_types(None)}
    shape, branches = f", [product({PLACE}%extent(1:{PLACE}%rank))]" * routine.rank, {}
    attributes = ", pointer, contiguous" if routine.rank else ", pointer"
    for tag, of in (_intrinsic() | derived).items():
        exact = shim.local(identifier("fl_as", tag), of, routine.rank, attributes, f"{PLACE}%length")
        branches[tag] = [f"call c_f_pointer({PLACE}%address, {exact}{shape})", f"{VALUE} => {exact}"]
    return attributes, [f"nullify({VALUE})", *cases(f"{PLACE}%tag", branches)]


def _identify(shim: Shim, routine: UnlimitedRoutine) -> tuple[str, list[str]]:
    """Put the tag of the type into the slot, and for strings their length and strides."""
    lines, axes = [f"{PLACE}%tag = 0", f"select type ({VALUE})"], range(1, routine.rank + 1)
    for tag, of in _intrinsic().items():
        lines += [f"type is ({shim.module.imports.type_name(of)})", f"  {PLACE}%tag = {tag}"]
        lines += [f"  call measure({VALUE})"] * (of.base == "character")
    # gfortran 12 misplaces the elements of such an array of strings, until it has been passed on.
    measure = [f"character(*), intent(in), target :: text{deferred(routine.rank)}", f"{PLACE}%length = len(text, 8)"]
    for moved in axes:
        second = f"text({', '.join(str(1 + (n == moved)) for n in axes)})"
        measure.append(
            f"if (size(text) > 0 .and. size(text, {moved}) > 1) call fl_stride({PLACE}, {moved}_8, loc({second}))"
        )
    internal = ["contains", "subroutine measure(text)", *indented(measure), "end subroutine"]
    return ", intent(in), target", [*lines, "end select", *shim.identify(None, VALUE, PLACE), *internal]


def _allocate(shim: Shim, routine: UnlimitedRoutine) -> tuple[str, list[str]]:
    """Allocate with the type, length and bounds that the slot holds."""
    target, spell = VALUE + bounds(PLACE, routine.rank), shim.module.imports.type_name
    branches = {tag: [f"allocate({spell(of, f'{PLACE}%length')} :: {target})"] for tag, of in _intrinsic().items()}
    return f", {routine.job}", cases(f"{PLACE}%tag", branches | shim.allocations(None, target))


_BODIES: dict[str, Callable[[Shim, UnlimitedRoutine], tuple[str, list[str]]]] = {
    "point": _point,
    "identify": _identify,
    "allocatable": _allocate,
    "pointer": _allocate,
}
