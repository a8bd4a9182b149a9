"""Memory that each iteration reaches through a pointer or an allocatable of its own. The call cannot check it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from fortlane.compiler.ir import Attr, Do, Path, Procedure, Variable
from fortlane.compiler.ir.expressions import declared_path
from fortlane.compiler.ir.walk import references, statements
from fortlane.errors import InlinedLocation


def may_share_memory(path: Path, other: Path) -> bool:
    """Return whether two iterations may meet in `path` and `other`, although their roots do not overlap."""
    if not any(part.is_indirect for part in path[1:]) or other[0].is_scratch or not _are_alike(path[-1], other[-1]):
        return False
    full, full_other = declared_path(path), declared_path(other)
    if any(member.has(Attr.POINTER) for member in path[1:]):
        may_be_target = any(part.has(Attr.TARGET) or part.storage == "dummy" or _points(part) for part in full_other)
        return other == path or may_be_target
    if other == path:
        return False
    if other[0].selector and all((a.name, a.at) == (b.name, b.at) for a, b in zip(full, full_other, strict=False)):
        return True
    is_target = any(map(_is_pointed, full))
    root = full_other[0]
    # Only such a dummy may be changed under another name while the routine runs.
    is_open = root.storage == "dummy" and root.has(Attr.TARGET) and not any(dim.upper for dim in root.dims)
    is_direct = not any(part.is_indirect for part in full_other)
    return is_target and (any(map(_points, declared_path(other[:1]))) or (is_open and is_direct))


def shared_memory(changed: Mapping[Path, bool]) -> tuple[Path, Path] | None:
    """Return two paths that may meet, of which one is changed."""
    pairs = ((path, other) for path in changed for other in changed if changed[path] or changed[other])
    return next((pair for pair in pairs if may_share_memory(*pair)), None)


def may_alias(loop: Do, callees: Iterable[Procedure]) -> bool:
    """Return whether two variables of an inlined loop may share memory that it writes.

    They may not if it lies in callees that name no pointer or target. Whatever their callers passed, Fortran then
    forbids the overlap, and gfortran relies on that.
    """
    if not isinstance(loop.at, InlinedLocation) or not loop.at.calls:
        return True
    places = [stmt.at for stmt in statements([loop])]
    chains = [at.calls for at in places if isinstance(at, InlinedLocation)]
    names = {name for chain in chains for name, _ in chain[len(loop.at.calls) - 1 :]}
    bodies = [callee.body for callee in callees if callee.name in names]
    used = (found for body in bodies for stmt in statements(body or ()) for found in references(stmt))
    return (
        not bodies or None in bodies or any(_is_pointed(part) for found in used for part in declared_path(found.path))
    )


def _is_pointed(variable: Variable) -> bool:
    """Return whether a variable may be either end of a pointer."""
    return variable.has(Attr.TARGET) or _points(variable)


def _points(variable: Variable) -> bool:
    """Return whether a variable may be a pointer. An associate name with no selector may be a pointer result."""
    return variable.has(Attr.POINTER, Attr.ASSOCIATE_NAME)


def _are_alike(a: Variable, b: Variable) -> bool:
    """Return whether their types let two variables share memory. A real pointer may point into a complex number."""
    bases = {a.type.base, b.type.base}
    return a.type.kind == b.type.kind and (len(bases) == 1 or bases == {"real", "complex"})
