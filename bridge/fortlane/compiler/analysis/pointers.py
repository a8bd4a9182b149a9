"""Memory that each iteration reaches through a pointer or an allocatable of its own. The call cannot check it."""

from __future__ import annotations

from collections.abc import Mapping

from fortlane.compiler.ir import Attr, Path, Variable


def may_share_memory(path: Path, other: Path) -> bool:
    """Whether two iterations may meet in `path` and `other`, although the variables at their roots do not overlap."""
    if not any(map(_is_indirect, path[1:])) or other[0].is_scratch or not _are_alike(path[-1], other[-1]):
        return False
    ours, theirs = _full(path), _full(other)
    if any(member.has(Attr.POINTER) for member in path[1:]):
        return other == path or any(
            part.has(Attr.TARGET) or part.storage == "dummy" or _points(part) for part in theirs
        )
    if other == path:
        return False
    if other[0].selector and all((a.name, a.at) == (b.name, b.at) for a, b in zip(ours, theirs, strict=False)):
        return True
    is_target = any(part.has(Attr.TARGET) or _points(part) for part in ours)
    root = theirs[0]
    # Only such a dummy may be changed under another name while the routine runs.
    is_open = root.storage == "dummy" and root.has(Attr.TARGET) and not any(dim.upper for dim in root.dims)
    return is_target and (any(map(_points, _full(other[:1]))) or (is_open and not any(map(_is_indirect, theirs))))


def shared_memory(changed: Mapping[Path, bool]) -> tuple[Path, Path] | None:
    """Return two paths that may meet, of which one is changed."""
    pairs = ((path, other) for path in changed for other in changed if changed[path] or changed[other])
    return next((pair for pair in pairs if may_share_memory(*pair)), None)


def _full(path: Path) -> Path:
    """Return the path from the declared variable, through associate names and captured components."""
    return (*_full(path[0].selector.path), *path[1:]) if path[0].selector else path


def _is_indirect(variable: Variable) -> bool:
    return variable.is_indirect


def _points(variable: Variable) -> bool:
    """An associate name with no selector may stand for the result of a pointer function."""
    return variable.has(Attr.POINTER, Attr.ASSOCIATE_NAME)


def _are_alike(a: Variable, b: Variable) -> bool:
    """A real pointer may point to a part of a complex number."""
    bases = {a.type.base, b.type.base}
    return a.type.kind == b.type.kind and (len(bases) == 1 or bases == {"real", "complex"})
