"""Expressions become scalar ones, or array values, with the names of a callee bound to what its caller passed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from fortlane.errors import UnsafeKernelError
from fortlane.flow.polynomial import tidy
from fortlane.inline.arrays import ArrayValue, Position, Value, common_extents, element_of, stored
from fortlane.inline.builder import Builder
from fortlane.inline.order import Operand, check_order, evaluated
from fortlane.inline.powers import guarded_power
from fortlane.inline.transformational import lower_array_intrinsic
from fortlane.ir import (
    FALSE,
    TRUE,
    Apply,
    Array,
    Const,
    Do,
    Expr,
    If,
    ImpliedDo,
    Invoke,
    Part,
    ProcedureName,
    Range,
    Ref,
    Structure,
    Variable,
    ref,
)
from fortlane.ir.fold import ONE, ZERO, apply, convert, fold_node, minus, plus, times, trips
from fortlane.ir.intrinsics import is_elemental, is_library_call
from fortlane.ir.walk import expressions, has_calls, is_constant


@dataclass(frozen=True)
class Absent:
    """An optional argument that was left out. `stand_in` serves the statements that then never run."""

    stand_in: Value


class Unbound:
    """A local pointer or allocatable whose target is not certain here."""


Bound = Value | ProcedureName | Absent
Environment = Mapping[Variable, Bound | Unbound]


@dataclass
class Values:
    """`outside` gives the value of a variable that `names` lacks. `store` and `invoke` emit those operations."""

    out: Builder
    names: Environment
    outside: Callable[[Variable], Value]
    store: Callable[[Value, Value], None]
    invoke: Callable[[Invoke, Values], Value]
    guess: Callable[[Variable], Variable]
    optimised: bool

    def within(self, names: Environment) -> Values:
        return replace(self, names={**self.names, **names})

    def scalar(self, expr: Expr) -> Expr:
        value = self.value(expr)
        if isinstance(value, ArrayValue):
            raise self.out.refuse("an array where a scalar should be")
        return value

    def value(self, expr: Expr) -> Value:
        if isinstance(expr, Ref):
            return self._designator(expr)
        if isinstance(expr, Apply):
            return self._apply(expr)
        if isinstance(expr, Invoke):
            return self.invoke(expr, self)
        if isinstance(expr, Array):
            return self._constructor(expr)
        return self._structure(expr) if isinstance(expr, Structure) else expr

    def steady(self, value: Value) -> Value:
        """An operand of array syntax. A scalar one is evaluated before any element is stored."""
        if isinstance(value, ArrayValue):
            return value
        if value.type.derived:
            self.store(copy := self.out.temporary("t", value.type), value)
            return copy
        return value if isinstance(value, Const) else self.out.freeze(value)

    def _designator(self, expr: Ref) -> Value:
        bound = self.names.get(expr.root) or self.outside(expr.root)
        if isinstance(bound, Unbound):
            if _is_link(expr.root):
                cause = f"`{expr.root.name}` points into a linked list, so it may depend on the iteration before."
                remedy = "Keep the elements in an array, or list the routine as a ROUTINE."
                raise UnsafeKernelError(cause, self.out.at, remedy)
            remedy = "Point or allocate it just once, before its uses and in the same block as they."
            raise self.out.refuse(f"what `{expr.root.name}` refers to at this point", remedy)
        if isinstance(bound, ProcedureName):
            raise self.out.refuse(f"the procedure `{expr.root.name}` as a value")
        value = self.select(
            bound.stand_in if isinstance(bound, Absent) else bound, expr.parts[0].subscripts, expr.rank > 0
        )
        for part in expr.parts[1:]:
            if isinstance(value, ArrayValue):
                subscripts = tuple(self.out.freeze(self.scalar(s)) for s in part.subscripts if not isinstance(s, Range))
                value = _of_each(value, Part(part.variable, subscripts))
            else:
                assert isinstance(value, Ref)
                member = Ref((*value.parts, Part(part.variable if value.indices else self.guess(part.variable))))
                value = self.select(stored(member) if part.variable.dims else member, part.subscripts, expr.rank > 0)
        return value if isinstance(value, ArrayValue) else fold_node(value)

    def select(self, array: Value, subscripts: Sequence[Expr | Range], freeze: bool) -> Value:
        """An element or a section. With `freeze`, its subscripts are evaluated now, and not when it is used."""
        if not isinstance(array, ArrayValue) or not subscripts:
            return array
        hold = (lambda value: self.out.freeze(tidy(value))) if freeze else tidy
        picks: list[Callable[[list[Expr]], Expr]] = []
        extents: list[Expr] = []
        operands: list[Operand] = []
        for place, subscript in enumerate(subscripts):
            lower, extent = array.lower(place), array.extents[place]
            if isinstance(subscript, Range):
                first = self.scalar(subscript.lower) if subscript.lower else lower
                last = self.scalar(subscript.upper) if subscript.upper else minus(plus(lower, extent), ONE)
                step = self.scalar(subscript.step) if subscript.step else ONE
                extents.append(tidy(fold_node(apply("/", tidy(plus(minus(last, first), step)), step))))
                picks.append(_strided(minus(hold(first) if subscript.lower else first, lower), hold(step)))
                continue
            operands.append(evaluated(self.out, subscript, self.value))
            if isinstance(value := operands[-1].value, ArrayValue):
                extents.append(value.extents[0])
                picks.append(_indirect(value, lower))
            else:
                picks.append(_fixed(minus(hold(value), lower)))
        check_order(self.out, operands)

        def element(position: Position) -> Expr:
            rest = list(position)
            return array.element([pick(rest) for pick in picks])

        return (
            ArrayValue(array.type, tuple(extents), element, is_variable=array.is_variable) if extents else element(())
        )

    def _apply(self, expr: Apply) -> Value:
        name, first = expr.name, next(iter(expr.args), None)
        if name in ("present", "allocated", "associated") and isinstance(first, Ref):
            return self._status(expr, first)
        if name in (".and.", ".or.", "merge") and not expr.rank:
            return self._lazy(expr)
        if name in ("huge", "tiny", "epsilon"):
            return expr
        operands = [evaluated(self.out, arg, self.value) if arg else None for arg in expr.args]
        check_order(self.out, [each for each in operands if each], name)
        args = [each.value if each else None for each in operands]
        if not is_elemental(name) and name not in ("substring", "len", "formatted"):
            return lower_array_intrinsic(self.out, expr, args)

        def applied(scalars: Sequence[Expr | None]) -> Expr:
            made = Apply(name, tuple(scalars), expr.type)
            if is_library_call(made) and is_constant(made) and not is_constant(expr) and scalars[0]:
                made = replace(made, args=(self.out.held(scalars[0]), *scalars[1:]))
            return fold_node(guarded_power(made, expr, self.optimised) if name == "**" else made)

        if not expr.rank:
            return applied([element_of(arg, (ZERO,) * 15) if arg else None for arg in args])
        held = [arg and self.steady(arg) for arg in args]
        if name == "**" and expr.args[1] and is_constant(expr.args[1]):
            held[1] = args[1]  # the compiler must still see a constant exponent
        extents = common_extents([arg for arg in held if arg])
        return ArrayValue(
            expr.type, extents, lambda position: applied([element_of(a, position) if a else None for a in held])
        )

    def _status(self, expr: Apply, asked: Ref) -> Expr:
        bound = self.names.get(asked.root)
        if expr.name == "present" and isinstance(bound, Absent | ProcedureName):
            return FALSE if isinstance(bound, Absent) else TRUE
        value = self.value(asked)
        whole = value.whole if isinstance(value, ArrayValue) else value
        if expr.name == "present":
            element = value.element(self.out.origin(len(value.extents))) if isinstance(value, ArrayValue) else value
            if isinstance(element, Ref) and element.root.has("optional"):
                return Apply("present", (ref(element.root),), expr.type)
            if not isinstance(whole, Ref) or not whole.parts[-1].variable.has("allocatable", "pointer"):
                return TRUE
        if any(expr.args[1:]):
            raise self.out.refuse(f"this use of `{expr.name}`")
        if not isinstance(whole, Ref) or whole.root.has("scratch") or not whole.path[-1].has("allocatable", "pointer"):
            return TRUE  # a local name that has been given its target
        return Apply("associated" if whole.parts[-1].variable.has("pointer") else "allocated", (whole,), expr.type)

    def _lazy(self, expr: Apply) -> Expr:
        """gfortran evaluates only the operands that decide the result, and codes rely on it."""
        operands, out = list(expressions(expr)), self.out
        test = self.scalar(operands.pop(2 if expr.name == "merge" else 0))
        if expr.name != "merge":
            operands = [*operands, FALSE] if expr.name == ".and." else [TRUE, *operands]
        may_run_both = expr.name != "merge" and not out.short_circuits
        if isinstance(test, Const) and not (may_run_both and has_calls(expr)):
            return convert(self.scalar(operands[0 if test.value else 1]), expr.type)
        with out.apart() as then:
            chosen = self.scalar(operands[0])
        with out.apart() as otherwise:
            other = self.scalar(operands[1])
        if may_run_both and Operand(expr, test, [*then, *otherwise]).changed:
            what = f"a function with side effects after `{expr.name}`, without -ffrontend-optimize,"
            raise out.refuse(what, "Call it in a statement of its own, or raise the level in FFLAGS to -O1.")
        if not then and not otherwise and not expr.type.derived:
            args = {"merge": (chosen, other, test), ".and.": (test, chosen), ".or.": (test, other)}[expr.name]
            return fold_node(Apply(expr.name, args, expr.type))
        result = out.temporary("chosen", expr.type)
        for body, value in ((then, chosen), (otherwise, other)):
            with out.apart() as stores:
                self.store(result, value)
            body.extend(stores)
        out.emit(If(out.at, test, tuple(then), tuple(otherwise)))
        return result

    def _constructor(self, expr: Array) -> ArrayValue:
        out = self.out
        with out.apart():
            size = [self._count(expr.items)]
        array, filled = stored(out.temporary("list", expr.type, size)), out.temporary("filled", ONE.type)
        out.assign(filled, ZERO)

        def put(value: Expr) -> None:
            self.store(array.element([filled]), value)
            out.assign(filled, plus(filled, ONE))

        def fill(items: Sequence[Expr | ImpliedDo], values: Values) -> None:
            for item in items:
                out.frozen = {}
                if isinstance(item, ImpliedDo):
                    index = out.temporary(item.index.name, item.index.type)
                    first, last, step = (
                        convert(values.scalar(e), index.type) for e in (item.first, item.last, item.step)
                    )
                    with out.apart() as body:
                        fill(item.items, values.within({item.index: index}))
                    out.emit(Do(out.at, index.root, first, last, step, tuple(body)))
                elif isinstance(value := values.value(item), ArrayValue):
                    out.for_each(value.extents, _putting(put, value))
                else:
                    put(value)

        frozen = out.frozen
        fill(expr.items, self)
        out.frozen = frozen
        return replace(array, is_variable=False, whole=None)

    def _count(self, items: Sequence[Expr | ImpliedDo]) -> Expr:
        count: Expr = ZERO
        for item in items:
            if isinstance(item, ImpliedDo):
                repeats = apply("max", tidy(trips(*map(self.scalar, (item.first, item.last, item.step)))), ZERO)
                count = plus(count, times(repeats, self._count(item.items)))
            else:
                value = self.value(item) if item.rank else ONE
                count = plus(count, value.size if isinstance(value, ArrayValue) else ONE)
        return tidy(count)

    def _structure(self, expr: Structure) -> Expr:
        assert expr.type.derived
        made = self.out.temporary(expr.type.derived.name, expr.type)
        for component, given in zip(expr.type.derived.components, expr.values, strict=True):
            source = given or component.initial
            if source is None or component.has("allocatable", "pointer"):
                raise self.out.refuse(f"this constructor of `{expr.type.derived.name}`")
            member = Ref((*made.parts, Part(component)))
            self.store(stored(member) if component.dims else member, self.value(source))
        return made


def _putting(put: Callable[[Expr], None], array: ArrayValue) -> Callable[[Position], None]:
    return lambda position: put(array.element(position))


def _is_link(variable: Variable) -> bool:
    node = variable.type.derived
    links = (each for each in node.components if each.has("pointer")) if node and variable.has("pointer") else ()
    return any(each.type.derived is node for each in links)


def _strided(start: Expr, step: Expr) -> Callable[[list[Expr]], Expr]:
    return lambda rest: plus(start, times(rest.pop(0), step))


def _indirect(vector: ArrayValue, lower: Expr) -> Callable[[list[Expr]], Expr]:
    return lambda rest: minus(vector.element([rest.pop(0)]), lower)


def _fixed(place: Expr) -> Callable[[list[Expr]], Expr]:
    return lambda _: place


def _of_each(array: ArrayValue, part: Part) -> ArrayValue:
    """One component of every element."""
    return ArrayValue(
        part.variable.type,
        array.extents,
        lambda position: Ref((*array.reference(position).parts, part)),
        is_variable=array.is_variable,
    )
