"""The error messages for a loop that cannot be proved safe."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from fortlane.compiler.analysis.accesses import Access
from fortlane.compiler.analysis.advice import Advice, is_updated
from fortlane.compiler.analysis.promises import Carried, Found, callers
from fortlane.compiler.analysis.symbolic.values import is_unknown
from fortlane.compiler.frontend.read.manifest import Entry
from fortlane.compiler.ir import Attr, Path, Stmt, path_name
from fortlane.errors import Location, UnsafeKernelError

LEAVE = "Otherwise list the routine as a ROUTINE."
KEEP_SERIAL = "List the routine as a ROUTINE, or name another of its loops."


def name_of(access: Access) -> str:
    return path_name(access.ref.path)


def proposing(error: UnsafeKernelError, entry: Entry, condition: str, promise: str, *names: str) -> UnsafeKernelError:
    """Return a refusal with the remedy that a promise removes it, if `condition` holds."""
    error.remedy = f"{condition}, add {promise}=({','.join(names)}) to {entry.spelling}."
    error.promise = promise, names
    return error


def of_variables(
    failures: dict[Path, UnsafeKernelError], found: Found, carried: Carried, entry: Entry
) -> UnsafeKernelError:
    """Return the first failure, with the others attached. Old codes have dozens of scratch variables."""
    for path, error in failures.items():
        error.variable = path_name(path)
        may_be_private = error.promise is not None and error.promise[0] == "private"
        if path in carried.keys or (may_be_private and any(path[0] in held for held in carried.keys.values())):
            writers = {tuple(callers(access)[-1:]) for access in found[path] if access.is_write}
            is_saved = path[0].storage in ("module", "common") and len(writers) == 1
            names = (is_saved and writers.pop()) or (path_name(path),)
            proposing(error, entry, "If it only remembers earlier work", "cache", *names)
    _name_whole_structures(failures, found, entry)
    first, *others = failures.values()
    first.others = others
    return first


def _name_whole_structures(failures: dict[Path, UnsafeKernelError], found: Found, entry: Entry) -> None:
    """Propose one name for a structure, if its members need the same promise and the loop writes no other."""
    members = defaultdict(list)
    for path, accesses in found.items():
        if "%" in path_name(path) and any(access.is_write for access in accesses):
            members[path_name(path).partition("%")[0]].append(failures.get(path))
    for name, errors in members.items():
        options = {error.promise[0] if error and error.promise else "" for error in errors}
        for error in filter(None, errors if errors[1:] and len(options) == 1 and all(options) else ()):
            proposing(error, entry, error.remedy.partition(", add ")[0], *options, name)


def _advised(cause: str, at: Location, entry: Entry, accesses: Sequence[Access], advice: Advice) -> UnsafeKernelError:
    """Return a refusal that proposes the promise that may be true of a variable, if there is one."""
    error, name = UnsafeKernelError(cause, at, KEEP_SERIAL), name_of(accesses[0])
    if advice.may_be_private(accesses):
        return proposing(error, entry, "If every iteration sets it first", "private", name)
    if advice.may_be_independent(accesses):
        return proposing(error, entry, "If each iteration keeps to elements of its own", "independent", name)
    return error


def carried(entry: Entry, read: Access, accesses: Sequence[Access], advice: Advice) -> UnsafeKernelError:
    """Return the error for a read that may see the value of an earlier iteration."""
    is_recurrence = not read.may_follow(accesses) and is_updated(read, [write for write in accesses if write.is_write])
    cause = (
        f"`{name_of(read)}` is read before this iteration has written it, "
        "so it carries a value from one iteration to the next."
    )
    only_sums = f"Only a sum, a minimum or a maximum may do so, in one statement such as `s = s + w`. {LEAVE}"
    if is_recurrence:
        return UnsafeKernelError(cause, read.stmt.at, only_sums)
    return _advised(cause, read.stmt.at, entry, accesses, advice)


def shared_element(
    entry: Entry, meeting: tuple[Access, Access], accesses: Sequence[Access], advice: Advice
) -> UnsafeKernelError:
    """Return the error for two accesses by which different iterations may touch one element."""
    write, other = meeting
    name, indirect = name_of(write), any(is_unknown(atom) for subscript in write.subscripts for atom in subscript.atoms)
    if other is write or other.is_write:
        why = ", since its subscript is computed" if indirect else ""
        cause = f"two iterations may write the same element of `{name}`{why}."
    else:
        where = "" if other.stmt.at == write.stmt.at else f" at {other.stmt.at}"
        cause = f"one iteration may write an element of `{name}` that another reads{where}."
    return _advised(cause, write.stmt.at, entry, accesses, advice)


def used_while_accumulated(use: Access, update: Access) -> UnsafeKernelError:
    return UnsafeKernelError(
        f"`{name_of(use)}` is accumulated at {update.stmt.at}, and also {'written' if use.is_write else 'read'} here, "
        "so the result depends on the order of the iterations.",
        use.stmt.at,
        f"Move this use out of the loop. {LEAVE}",
    )


def through_pointer(entry: Entry, access: Access, other: Access, is_deposit: bool) -> UnsafeKernelError:
    """Return the error for memory that a pointer may share. It proposes no promise for a sum, which would then race."""
    meets = "the same memory" if other.ref.path == access.ref.path else f"the memory of `{name_of(other)}`"
    how = "reached through a pointer" if any(part.has(Attr.POINTER) for part in access.ref.path) else "another name"
    cause = f"`{name_of(access)}` is {how}, so in two iterations it may be {meets}."
    error = UnsafeKernelError(cause, access.stmt.at, KEEP_SERIAL)
    return error if is_deposit else proposing(error, entry, "If it never is", "independent", name_of(access))


def stray_output(stmt: Stmt) -> UnsafeKernelError:
    cause = "this `print` or `write` would appear in another order in a parallel loop."
    remedy = f"Only output under an `if`, or before a `stop`, is accepted. {KEEP_SERIAL}"
    return UnsafeKernelError(cause, stmt.at, remedy)


def early_end(at: Location) -> UnsafeKernelError:
    cause = "this leaves the loop, so whether an iteration runs depends on the earlier ones."
    return UnsafeKernelError(cause, at, "Find the last iteration before the loop, or list the routine as a ROUTINE.")
