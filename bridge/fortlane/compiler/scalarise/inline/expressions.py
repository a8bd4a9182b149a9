"""Lower expressions to scalar ones or to array values, with a callee's names bound to what its caller passed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from fortlane.compiler.analysis.polynomial import tidy
from fortlane.compiler.gfortran_rules.folding import rounds_once, unsafe_constants
from fortlane.compiler.gfortran_rules.list_sums import spelt_reduction
from fortlane.compiler.gfortran_rules.powers import guarded_power
from fortlane.compiler.ir import (
    FALSE,
    LOGICAL,
    OFFSET,
    TRUE,
    Apply,
    Array,
    Attr,
    Const,
    Dim,
    Expr,
    If,
    Internal,
    Invoke,
    Part,
    Range,
    Ref,
    Structure,
    Variable,
    ref,
)
from fortlane.compiler.ir.addresses import NULL, address_of, as_variable
from fortlane.compiler.ir.expressions import selected
from fortlane.compiler.ir.fold import ONE, all_of, apply, as_choice, convert, fold_node, integer, minus, plus, times
from fortlane.compiler.ir.intrinsics import BIT_CAST, COMPLEX_PARTS, INTRINSICS, STRING_OPERATIONS, is_elemental
from fortlane.compiler.ir.walk import (
    STATUS_INQUIRIES,
    expressions,
    has_calls,
    is_constant,
    loads,
    map_children,
    replacing,
)
from fortlane.compiler.scalarise.allocatables import Allocatable
from fortlane.compiler.scalarise.arrays.allocation import allocatable_behind, resolved, status
from fortlane.compiler.scalarise.arrays.stores import store
from fortlane.compiler.scalarise.arrays.strings import constant_length, frozen_string, substring
from fortlane.compiler.scalarise.arrays.transformational import lower_array_intrinsic
from fortlane.compiler.scalarise.arrays.values import (
    ArrayValue,
    Position,
    Value,
    common_extents,
    element_of,
    stored,
    variable_of,
    whole_value,
)
from fortlane.compiler.scalarise.builder import Builder
from fortlane.compiler.scalarise.inline.call_order import (
    Evaluation,
    check_called_once,
    check_order,
    check_skipped,
    check_unchanging,
    evaluated,
)
from fortlane.compiler.scalarise.inline.environment import Closure, Environment, MayBeAbsent, Unbound
from fortlane.errors import UnsafeKernelError

_OPTIONAL_PARAMETERS = ("dim", "mask", "back", "size", "pad", "order", "y", "vector", "boundary")
_MAY_BE_ABSENT = ("mask", "back")  # gfortran takes a zero for an absent dummy that stands for any of the others


@dataclass
class Values:
    """Lowers the expressions of one scope of an inlined call."""

    out: Builder
    names: Environment  # what each dummy and local stands for
    outside: Callable[[Variable], Value]  # gives the value of a variable that `names` lacks
    invoke: Callable[[Invoke, Values], Value]  # emits a call
    construct: Callable[[Values, Array | Structure], Value]  # emits a constructor
    guess: Callable[[Variable], Variable]  # gives an allocatable the constant bounds that it probably has
    optimised: bool  # whether the original is compiled with optimisation

    def within(self, names: Environment) -> Values:
        return replace(self, names={**self.names, **names})

    def scalar(self, expr: Expr) -> Expr:
        value = self.value(expr)
        if isinstance(value, ArrayValue):
            raise self.out.refuse("an array where a scalar should be")
        return value

    def value(self, expr: Expr) -> Value:
        if isinstance(expr, Apply | Array) and is_constant(expr) and rounds_once(expr):
            return self._named(expr)
        return self._computed(expr)

    def _computed(self, expr: Expr) -> Value:
        match expr:
            case Const():
                return expr
            case Ref():
                return self._designator(expr)
            case Apply():
                return self._apply(expr)
            case Invoke():
                return self.invoke(expr, self)
            case Array() | Structure():
                return self.construct(self, expr)
            case Internal():
                raise TypeError("only inlining and later passes make a builtin")
            case _:
                assert_never(expr)

    def _named(self, constant: Expr) -> Value:
        """Return a named constant for an expression, which the compiler then works out as it does in the original."""
        if constant not in self.out.constants:
            with self.out.collecting():
                value = self._computed(constant) if constant.rank else constant
            sizes = [integer(extent) for extent in value.extents] if isinstance(value, ArrayValue) else []
            if None in sizes:
                raise self.out.refuse("the shape of this constant")
            dims, marks = tuple(Dim(ONE, Const(size or 0)) for size in sizes), frozenset({Attr.PARAMETER})
            named = Variable("constant", constant.type, dims, attributes=marks, initial=constant, at=self.out.at)
            self.out.constants[constant] = named
        whole = ref(self.out.constants[constant])
        return replace(stored(whole), whole=None) if constant.rank else whole

    def _unfolded(self, expr: Expr) -> Expr:
        """Return an operation that the compiler cannot work out, although inlining has given it constant operands."""
        held = {operand: self.out.held(operand) for operand in unsafe_constants(expr)}
        return map_children(expr, replacing(held)) if held else expr

    def steady(self, value: Value) -> Value:
        """Return an operand of array syntax. A scalar one is copied, since it is evaluated before any store."""
        if isinstance(value, ArrayValue):
            return value
        if value.type.derived:
            store(self.out, copy := self.out.temporary("t", value.type), value)
            return copy
        if value.type.base == "character":
            return frozen_string(self.out, value)
        return value if isinstance(value, Const) else self.out.freeze(value)

    def _designator(self, expr: Ref) -> Value:
        return resolved(self.out, self.handle(expr))

    def allocatable(self, expr: Ref) -> Allocatable | None:
        """Return the allocatable of this iteration that a designator names as a whole, if it names one."""
        if not expr.path[-1].has(Attr.ALLOCATABLE) or expr.parts[-1].subscripts or any(map(has_calls, expr.indices)):
            return None
        bound = self.names.get(expr.root)
        if bound is None or isinstance(bound, Unbound):
            return None
        with self.out.collecting():
            return allocatable_behind(self.out, self.handle(expr))

    def handle(self, expr: Ref) -> Value:
        """Return the value of a designator, but for a whole allocatable of this iteration its handle."""
        bound = self.names.get(expr.root) or self.outside(expr.root)
        if isinstance(bound, Unbound):
            if bound.refusal:
                raise type(bound.refusal)(bound.refusal.cause, self.out.at, bound.refusal.remedy)
            if _is_link(expr.root):
                cause = f"`{expr.root.name}` may point into a linked list, and so depend on the iteration before."
                remedy = "Keep the elements in an array, or list the routine as a ROUTINE."
                raise UnsafeKernelError(cause, self.out.at, remedy)
            remedy = "Point or allocate it just once, before its uses and in the same block as they."
            raise self.out.refuse(f"what `{expr.root.name}` refers to at this point", remedy)
        if isinstance(bound, Closure):
            raise self.out.refuse(f"the procedure `{expr.root.name}` as a value")
        whole = bound.value if isinstance(bound, MayBeAbsent) else bound
        value = self.select(whole, expr.parts[0].subscripts, expr.rank > 0)
        for part in expr.parts[1:]:
            if isinstance(value, ArrayValue):
                value = resolved(self.out, value)
                assert isinstance(value, ArrayValue)
                subscripts = tuple(self.out.freeze(self.scalar(subscript)) for subscript in part.indices)
                value = _component_of(value, Part(part.variable, subscripts))
            else:
                owner = resolved(self.out, value)
                assert isinstance(owner, Ref)
                is_shared = not (owner.indices or owner.root.is_scratch)
                component = self.guess(part.variable) if is_shared else part.variable
                is_code = component.type.base == "procedure" and not owner.root.is_scratch
                member = selected(owner, Part(address_of(component) if is_code else component))
                value = self.select(whole_value(member), part.subscripts, expr.rank > 0)
        return self._unfolded(fold_node(value)) if isinstance(value, Ref) else value

    def select(self, array: Value, subscripts: Sequence[Expr | Range], freeze: bool) -> Value:
        """Return an element or a section. With `freeze`, its subscripts are evaluated now, and not when it is used."""
        array = resolved(self.out, array) if subscripts else array
        if not isinstance(array, ArrayValue) or not subscripts:
            return array
        hold = (lambda value: self.out.freeze(tidy(value))) if freeze else tidy
        picks: list[Callable[[list[Expr]], Expr]] = []
        extents: list[Expr] = []
        operands: list[Evaluation] = []
        for place, subscript in enumerate(subscripts):
            lower, extent = array.lower(place), array.extents[place]
            if isinstance(subscript, Range):
                first = self._limit(subscript.lower) if subscript.lower else lower
                last = self._limit(subscript.upper) if subscript.upper else minus(plus(lower, extent), ONE)
                step = self._limit(subscript.step) if subscript.step else ONE
                count = tidy(fold_node(apply("/", tidy(plus(minus(last, first), step)), step)))
                # An assignment to an array may change an element that gives its extent, but no scalar.
                extents.append(hold(count) if any(load.indices for load in loads(count)) else count)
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

        # A section with a vector subscript is passed as a copy.
        is_variable = array.is_variable and not any(isinstance(operand.value, ArrayValue) for operand in operands)
        return ArrayValue(array.type, tuple(extents), element, is_variable=is_variable) if extents else element(())

    def _limit(self, bound: Expr) -> Expr:
        operand = evaluated(self.out, bound, self.scalar)
        check_unchanging(self.out, operand, "the bounds of this section")
        return element_of(operand.value, ())

    def _apply(self, expr: Apply) -> Value:
        name, first = COMPLEX_PARTS.get(expr.name, expr.name), next(iter(expr.args), None)
        if name == "associated" and isinstance(first, Ref) and first.type.base == "procedure":
            same = (apply("==", self.address(first), self.address(target)) for target in expressions(expr)[1:])
            return convert(all_of([self.status(first), *same]), expr.type)
        if name in STATUS_INQUIRIES:
            if not isinstance(first, Ref) or any(expr.args[1:]):
                raise self.out.refuse(f"this use of `{name}`")
            return convert(self.presence(first.root) if name == "present" else self.status(first), expr.type)
        if not expr.rank and (choice := as_choice(expr)):
            return self._lazy(expr, *choice)
        if name in ("huge", "tiny", "epsilon"):
            return expr
        if spelt := spelt_reduction(expr):
            self.out.regroups = True
            return self.value(spelt)
        operands = [evaluated(self.out, arg, self.value) if arg else None for arg in self._given_arguments(expr)]
        check_order(self.out, [operand for operand in operands if operand], name)
        check_called_once(self.out, expr, operands)
        args = [operand.value if operand else None for operand in operands]
        if name == "len" and args[0]:
            return self._length(expr, args[0])
        if name == "spread" and args[0]:
            args[0] = self.steady(args[0])
        if not is_elemental(name) and name not in STRING_OPERATIONS:
            return lower_array_intrinsic(self.out, expr, args)

        def applied(scalars: Sequence[Expr | None]) -> Expr:
            made = Apply(name, tuple(scalars), expr.type)
            if name == "()" and scalars[0] and expr.type.derived:
                return scalars[0]  # it has been copied, or is an element of an array that will be
            result = substring(self.out, made) if name == "substring" else made
            result = fold_node(guarded_power(made, expr, self.optimised) if name == "**" else result)
            if name == BIT_CAST and is_constant(result):
                return self.out.held(result)  # the compiler rejects most operations on a constant NaN or infinity
            return result if is_constant(expr) else self._unfolded(result)

        if not expr.rank:
            return applied([element_of(self.steady(a) if a.type.derived else a, ()) if a else None for a in args])
        held = [arg and self.steady(arg) for arg in args]
        if name == "**" and expr.args[1] and is_constant(expr.args[1]):
            held[1] = args[1]  # the compiler must still see a constant exponent
        if name == "merge" and expr.type.derived:
            raise self.out.refuse("`merge` of arrays of structures")
        extents = common_extents([arg for arg in held if arg])
        return ArrayValue(expr.type, extents, lambda k: applied([element_of(a, k) if a else None for a in held]))

    def _given_arguments(self, call: Apply) -> list[Expr | None]:
        """Return the arguments of an intrinsic, less the optional dummies that are absent."""
        parameters = INTRINSICS[call.name].parameters if call.name in INTRINSICS else ()
        args = list(call.args)
        for place, arg in enumerate(args[1:], 1):
            is_extreme = call.name in ("min", "max")
            is_optional = place > 1 if is_extreme else set(parameters[place : place + 1]) & set(_OPTIONAL_PARAMETERS)
            name = arg.args[0] if is_extreme and isinstance(arg, Apply) and arg.name in ("int", "real") else arg
            is_name = isinstance(name, Ref) and name == ref(name.root)
            if not (is_optional and isinstance(name, Ref) and is_name) or call.name in ("merge", "dim", "hypot"):
                continue
            present = self.presence(name.root)
            if present == FALSE and (is_extreme or parameters[place] in _MAY_BE_ABSENT):
                args[place] = args[0] if is_extreme else None
            elif present != TRUE and is_extreme and arg and not arg.rank:
                args[place] = Apply("merge", (arg, args[0], Apply("present", (name,), LOGICAL)), call.type, call.rank)
            elif present != TRUE:
                raise self.out.refuse(f"the optional dummy `{name.root.name}` as an optional argument of `{call.name}`")
        return args

    def _length(self, call: Apply, value: Value) -> Expr:
        string = element_of(value, value.origin if isinstance(value, ArrayValue) else ())
        length = constant_length(string)
        return replace(call, args=(string,)) if length is None else Const(length, call.type)

    def presence(self, dummy: Variable) -> Expr:
        """Return the test that a dummy is present."""
        bound = self.names.get(dummy)
        if isinstance(bound, Unbound) and dummy.storage == "dummy":
            self.value(ref(dummy))  # which refuses it
        if bound is None and dummy.has(Attr.OPTIONAL):
            return Apply(
                "present", (self.address(ref(dummy)) if dummy.type.base == "procedure" else ref(dummy),), LOGICAL
            )
        return bound.present if isinstance(bound, MayBeAbsent) else TRUE

    def address(self, procedure: Expr) -> Expr:
        """Return the integer that holds the target of a procedure pointer or a dummy procedure."""
        assert isinstance(procedure, Ref)
        passed = self.names.get(procedure.root)
        address = self.scalar(ref(as_variable(passed.procedure)) if isinstance(passed, Closure) else procedure)
        if address.type != OFFSET or procedure.type.base != "procedure":
            raise self.out.refuse(f"the target of `{procedure.path[-1].name}`, which is chosen at run time,")
        return address

    def status(self, asked: Ref) -> Expr:
        """Return the test that an allocatable or a pointer has memory, or a target."""
        if asked.type.base == "procedure":
            return TRUE if isinstance(self.names.get(asked.root), Closure) else apply("/=", self.address(asked), NULL)
        if allocatable := self.allocatable(asked):
            return status(self.out, allocatable)
        whole = variable_of(self.value(asked))
        if not whole or whole.root.is_scratch or whole.parts[-1].subscripts:
            return TRUE  # a local name or a dummy that has been given its target
        variable = whole.path[-1]
        if not variable.is_indirect:
            return TRUE
        return Apply("associated" if variable.has(Attr.POINTER) else "allocated", (whole,), LOGICAL)

    def _lazy(self, expr: Apply, deciding: Expr, *operands: Expr) -> Expr:
        """Lower `.and.`, `.or.` or `merge`. gfortran evaluates only the operands that decide, and codes rely on it."""
        out, test = self.out, self.scalar(deciding)
        if isinstance(test, Const) and not self._may_call_anyway(expr, operands[1 if test.value else 0]):
            return convert(self.scalar(operands[0 if test.value else 1]), expr.type)
        with out.collecting() as then:
            chosen = self.scalar(operands[0])
        with out.collecting() as otherwise:
            other = self.scalar(operands[1])
        for operand in (Evaluation(operands[0], chosen, then), Evaluation(operands[1], other, otherwise)):
            check_skipped(out, operand, expr.name)
        if isinstance(test, Const):
            out.emitted += then if test.value else otherwise
            return convert(chosen if test.value else other, expr.type)
        if not then and not otherwise and not expr.type.derived:
            args = {"merge": (chosen, other, test), ".and.": (test, chosen), ".or.": (test, other)}[expr.name]
            return fold_node(Apply(expr.name, args, expr.type))
        result = out.temporary("chosen", chosen.type if expr.type.base == "character" else expr.type)
        for body, value in ((then, chosen), (otherwise, other)):
            with out.collecting() as stores:
                store(out, result, value)
            body.extend(stores)
        out.emit(If(out.at, test, tuple(then), tuple(otherwise)))
        return result

    def _may_call_anyway(self, choice: Apply, skipped: Expr) -> bool:
        """Return whether gfortran may call a function in an operand that does not decide the result."""
        return has_calls(skipped) and (choice.name == "merge" or not self.out.short_circuits)


def _is_link(variable: Variable) -> bool:
    """Return whether a variable points to a type that points to itself, as a node of a linked list does."""
    node = variable.type.derived if variable.has(Attr.POINTER) else None
    return node is not None and any(link.has(Attr.POINTER) and link.type.derived is node for link in node.components)


def _strided(start: Expr, step: Expr) -> Callable[[list[Expr]], Expr]:
    return lambda rest: plus(start, times(rest.pop(0), step))


def _indirect(vector: ArrayValue, lower: Expr) -> Callable[[list[Expr]], Expr]:
    return lambda rest: minus(vector.element([rest.pop(0)]), lower)


def _fixed(place: Expr) -> Callable[[list[Expr]], Expr]:
    return lambda _: place


def _component_of(array: ArrayValue, part: Part) -> ArrayValue:
    """Return the array that one component of every element makes."""

    def element(position: Position) -> Expr:
        return selected(array.reference(position), part)

    return ArrayValue(part.variable.type, array.extents, element, is_variable=array.is_variable)
