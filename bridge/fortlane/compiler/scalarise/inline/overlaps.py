"""Refuse array assignments whose sides overlap under different names or in a function. gfortran may make no copy."""

from __future__ import annotations

from collections.abc import Sequence

from fortlane.abi.layouts import MAX_RANK
from fortlane.compiler.analysis.accumulation import are_distinct, mentions, same_element
from fortlane.compiler.analysis.polynomial import polynomial
from fortlane.compiler.ir import (
    INTEGER,
    Apply,
    Assign,
    Attr,
    Expr,
    Invoke,
    Procedure,
    ProcedureAttr,
    Ref,
    Stmt,
    Variable,
    ref,
    scratch,
)
from fortlane.compiler.ir.fold import ONE, minus
from fortlane.compiler.ir.intrinsics import is_elemental
from fortlane.compiler.ir.walk import expressions, loads, references, replacing, rewrite, statements
from fortlane.compiler.scalarise.arrays.values import ArrayValue, Value
from fortlane.compiler.scalarise.inline.expressions import Values
from fortlane.errors import UnsafeKernelError

_POSITION = [scratch("position", INTEGER) for _ in range(MAX_RANK)]  # of any element, in an array of any rank


def check_overlaps(stmt: Assign, values: Values) -> None:
    """Refuse an assignment if it may store to an element that it has yet to read through an associate name."""
    target = stmt.target
    for read in loads(stmt.value) if target.rank else ():
        has_associate_name = read.root.has(Attr.ASSOCIATE_NAME) or target.root.has(Attr.ASSOCIATE_NAME)
        is_renamed = has_associate_name and read.root is not target.root
        if not is_renamed or not read.rank or _is_reduced_first(stmt.value, read):
            continue
        with values.out.collecting():
            stored, loaded = values.value(target), values.value(read)
            assert isinstance(stored, ArrayValue) and isinstance(loaded, ArrayValue)
            if _are_disjoint(stored, loaded) or (_is_elementwise(stmt.value, read) and _are_in_step(stored, loaded)):
                continue
        cause = f"`{target.root.name}` may overlap `{read.root.name}`, which gfortran overlooks in an associate name."
        raise UnsafeKernelError(cause, stmt.at, f"Copy `{read.root.name}` to an array of its own first.")


def check_result_disjoint(stmt: Assign, effects: Sequence[Stmt], values: Values) -> None:
    """Refuse `v = f()` if `f` uses `v` itself, since gfortran may build the result in `v`. `effects` are the call's."""
    call = stmt.value
    if not isinstance(call, Invoke) or not call.rank or not effects or _is_always_copied(stmt.target.root, call):
        return
    with values.out.collecting():
        stored = values.value(stmt.target)
        assert isinstance(stored, ArrayValue)
        passed = [values.value(arg) for arg in call.args if isinstance(arg, Ref) and arg.root is stmt.target.root]
        if any(not isinstance(array, ArrayValue) or not _are_disjoint(stored, array) for array in passed):
            return  # gfortran sees this overlap
        element = _any_element(stored)
    _check_callees(stmt, element, effects, is_elementwise=False)


def check_masked(stmt: Assign, operands: Sequence[Value], values: Values) -> None:
    """Refuse an assignment in a `where` if an elemental function in these operands reads another of its elements."""
    element = _stored_element(stmt, values)
    with values.out.collecting() as effects:
        for array in (operand for operand in operands if isinstance(operand, ArrayValue)):
            _any_element(array)
    _check_callees(stmt, element, effects, is_elementwise=True)


def check_masked_scalar(stmt: Assign, value: Expr, effects: Sequence[Stmt], values: Values) -> None:
    """Refuse a scalar right side in a `where` that reads the target, since gfortran evaluates it for each element."""
    element = _stored_element(stmt, values)
    _check_callees(stmt, element, effects, is_elementwise=False)
    if isinstance(element, Ref) and not isinstance(value, Ref) and mentions(value, element):
        cause = f"this reads `{element.root.name}`, which gfortran changes before it has finished the `where`."
        raise UnsafeKernelError(cause, stmt.at, "Assign the right side to a scalar of its own first.")


def _stored_element(stmt: Assign, values: Values) -> Expr:
    """Return any element of the target of an array assignment, and emit nothing."""
    with values.out.collecting():
        stored = values.value(stmt.target)
        assert isinstance(stored, ArrayValue)
        return _any_element(stored)


def _is_always_copied(target: Variable, call: Invoke) -> bool:
    """Return whether gfortran is sure to use a temporary (`arrayfunc_assign_needs_temporary` in trans-expr.cc)."""
    if target.storage == "dummy" and target.intent != "out":
        return True
    function = call.procedure
    if not isinstance(function, Procedure) or not (result := function.signature.result):
        return False
    is_local = target.storage == "local" and not target.has(Attr.ASSOCIATE_NAME)
    is_hosts = is_local and function.has(ProcedureAttr.INTERNAL)
    return result.is_indirect or (result.name == function.name and (is_hosts or target.storage == "common"))


def _check_callees(stmt: Assign, element: Expr, effects: Sequence[Stmt], is_elementwise: bool) -> None:
    if not isinstance(element, Ref):
        return
    own = [inner for inner in effects if isinstance(inner, Assign) and inner.at == stmt.at]
    held: dict[Expr, Expr] = {inner.target: inner.value for inner in own if not inner.target.indices}
    used = (found for inner in statements(effects) if inner.at != stmt.at for found in references(inner))
    for found in (found for found in used if found.path == element.path):
        spelt = rewrite(found, replacing(held))  # the subscripts of arguments are held in variables
        assert isinstance(spelt, Ref)
        if not are_distinct(spelt, element) and not (is_elementwise and same_element(spelt, element)):
            cause = f"a function here uses `{found.root.name}`, which gfortran may overwrite before it has finished."
            raise UnsafeKernelError(cause, stmt.at, "Assign the function's result to an array of its own first.")


def _any_element(array: ArrayValue) -> Expr:
    return array.element([ref(index) for index in _POSITION[: len(array.extents)]])


def _are_disjoint(a: ArrayValue, b: ArrayValue) -> bool:
    """Return whether two arrays are different variables, or some subscript of one lies wholly below the other's."""
    first, second = _any_element(a), _any_element(b)
    if not isinstance(first, Ref) or not isinstance(second, Ref):
        return False
    if any(x is not y for x, y in zip(first.path, second.path, strict=False)):
        return True
    if len(first.indices) != len(second.indices) or not (_is_affine(first) and _is_affine(second)):
        return False
    pairs = [(x, y) for x in _corners(a) for y in _corners(b)]
    for place in range(len(first.indices)):
        gaps = [(polynomial(x.indices[place]) - polynomial(y.indices[place])).constant or 0 for x, y in pairs]
        if min(gaps) > 0 or max(gaps) < 0:
            return True
    return False


def _corners(array: ArrayValue) -> list[Ref]:
    return [array.reference(array.origin), array.reference([minus(extent, ONE) for extent in array.extents])]


def _is_affine(element: Ref) -> bool:
    """Return whether each subscript depends on at most one index of the position, and linearly."""
    for subscript in map(polynomial, element.indices):
        moving = [atom for atom in subscript.atoms if any(load.root in _POSITION for load in loads(atom))]
        if len(moving) > 1 or any(atom != ref(loads(atom)[0].root) for atom in moving):
            return False
    return True


def _are_in_step(a: ArrayValue, b: ArrayValue) -> bool:
    """Return whether two arrays can share an element only at the same position, as two columns of a matrix can."""
    first, second = _any_element(a), _any_element(b)
    if not isinstance(first, Ref) or not isinstance(second, Ref) or len(first.indices) != len(second.indices):
        return False
    pairs = zip(first.indices, second.indices, strict=True)
    moving = [(x, y) for x, y in pairs if any(load.root in _POSITION for load in (*loads(x), *loads(y)))]
    return _is_affine(first) and all(polynomial(x) == polynomial(y) for x, y in moving)


def _is_reduced_first(expr: Expr, read: Ref) -> bool:
    """Return whether `read` stands only in scalar operands, which gfortran evaluates before it stores anything."""
    return not expr.rank or (expr != read and all(_is_reduced_first(operand, read) for operand in expressions(expr)))


def _is_elementwise(expr: Expr, read: Ref) -> bool:
    """Return whether each element of an expression needs only the same element of `read`."""
    if expr == read or _is_reduced_first(expr, read):
        return True
    is_elemental_call = isinstance(expr, Apply) and is_elemental(expr.name)
    return is_elemental_call and all(_is_elementwise(operand, read) for operand in expressions(expr))
