"""The lowering of the executable part of a procedure to structured IR."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.syntax import parse_expression
from fortlane.compiler.frontend.read.text import NAME, bracketed, is_assignment, key_of, outline, split, squeezed
from fortlane.compiler.frontend.resolve.actions import (
    define_statement_function,
    lower_action,
    opaque,
    opaque_expression,
)
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.frontend.resolve.headers import entry_statement
from fortlane.compiler.frontend.resolve.jumps import Mark, structure, without_stray_jumps
from fortlane.compiler.frontend.resolve.references import as_written, call_with_labels
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.frontend.resolve.specifications import is_specification, split_type
from fortlane.compiler.ir import (
    FALSE,
    INTEGER,
    Apply,
    Assign,
    Associate,
    Attr,
    Block,
    Body,
    Const,
    Declare,
    Dim,
    Do,
    Exit,
    Expr,
    If,
    Label,
    Opaque,
    Ref,
    Repeat,
    Stmt,
    Type,
    TypeGuard,
    Variable,
    Where,
    ref,
)
from fortlane.compiler.ir.fold import ONE, ZERO, all_of, any_of, apply, constant_bounds, convert, negation
from fortlane.compiler.ir.walk import designated, escapes, has_calls, is_designator, replaced
from fortlane.errors import Location, UnsupportedError

MAX_NESTING = 100
_CLOSERS = re.compile(
    r"end(if|do|select|where|forall|associate|block|critical)|else|case(\(|default)|(type|class)is\(|classdefault|rank(\(|default)"
)


def lower_bodies(scope: Scope) -> dict[tuple[str, bool], Body]:
    """Return the IR of a procedure's body, as it runs from each ENTRY point.

    The keys hold the name of that, and whether the body gives the number of its alternate return as a result.
    A statement that the IR lacks becomes Opaque, so valid Fortran passes.
    """
    unit, host = scope.unit, scope.unit.parent
    if host and not host.is_module:
        _ = scope.program.procedure(host).body  # its implicitly typed variables are ours too
    reader = _Reader(scope)
    reader.skip_specification()
    items = reader.sequence()
    scope.is_lowered = True
    if unit.end.label is not None:
        items.append(Mark(unit.end.at, reader.labels[unit.end.label]))

    def body_from(name: str) -> Body:
        start = reader.entered.get(name)
        jump = [Exit(start.at, start.label)] if start else []
        return without_stray_jumps(_block(unit.header.at, reader.returned, structure([*jump, *items])))

    def as_function(body: Body) -> Body:
        at, result, end = unit.header.at, ref(scope.alternate_return), Label(unit.name)
        returns: dict[Stmt, Body] = {s: (Assign(s.at, result, k), Exit(s.at, end)) for s, k in reader.returns.items()}
        return Assign(at, result, ZERO), *_block(at, end, replaced(body, returns))

    made = {(name, False): body_from(name) for name in (unit.name, *scope.entry_points)}
    return made | {(name, True): as_function(body) for (name, _), body in made.items() if "*" in scope.dummies}


def first_action(scope: Scope) -> Statement:
    """Return the statement that follows the specification part."""
    reader = _Reader(scope)
    reader.skip_specification()
    return (*reader.statements, scope.unit.contains or scope.unit.end)[reader.place]


def _block(at: Location, label: Label, body: Body) -> Body:
    return (Block(at, label, body),) if label in escapes(body) else body


class _Labels(dict[int, Label]):
    def __missing__(self, number: int) -> Label:
        self[number] = Label(f"to_{number}")
        return self[number]


class _Reader:
    """The state of one pass through a unit's statements, with a method for each construct."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.statements, self.place = scope, scope.unit.statements, 0
        self.inner_scopes, self.labels = scope.inner_scopes, _Labels()
        self.returned = Label(scope.unit.name)
        self.returns: dict[Stmt, Expr] = {}  # the number of each alternate return
        self.entered: dict[str, Mark] = {}  # the ENTRY points that follow the specification part
        self.constructs: list[tuple[str, Label, Label | None]] = []  # name, where `exit` goes, where `cycle` goes
        self.finished: int | None = None  # the label that has just ended a loop, and may end others

    def skip_specification(self) -> None:
        for statement in self.statements:
            if not is_specification(statement) and not define_statement_function(self.scope, statement):
                return
            self.place += 1

    def sequence(self, terminal: int | None = None) -> list[Stmt | Mark]:
        """Read up to the statement that ends or divides the open construct, or through the label `terminal`."""
        items: list[Stmt | Mark] = []
        while self.place < len(self.statements) and (terminal is None or self.finished != terminal):
            statement = self.statements[self.place]
            self.inner_scopes.setdefault(statement, self.scope)
            if statement.label is not None:
                items.append(Mark(statement.at, self.labels[statement.label]))
            if entry := entry_statement(statement):
                items.append(self.entered.setdefault(entry[1], Mark(statement.at, Label(entry[1]))))
            if _CLOSERS.match(key := statement.key) and not is_assignment(key) and not re.match(rf"{NAME}:", key):
                break
            self.place += 1
            self.finished = statement.label
            items += self.statement(statement, squeezed(statement.text))
        return items

    def body(self, terminal: int | None = None) -> Body:
        return structure(self.sequence(terminal))

    def take(self) -> Statement:
        if self.place == len(self.statements):
            raise UnsupportedError("a construct that has no end", self.statements[-1].at)
        self.place += 1
        self.finished = None
        return self.statements[self.place - 1]

    def statement(self, statement: Statement, text: str) -> Body:
        named = re.match(rf"({NAME}):(?!:)", text, re.IGNORECASE)
        name, text = (named[1].lower(), text[named.end() :]) if named else ("", text)
        key = key_of(text)
        shape = "=" if is_assignment(key) else outline(key)
        readers: dict[str, Callable[[Statement, str], Body]] = {
            r"if\(\)then": self._if,
            r"selectcase\(\)": self._select,
            r"where\(\)": partial(self._if, construct=Where),
            r"associate\(\)": self._associate,
            r"block": self._scoped,
            r"select(type|rank)\(\)": self._select_type,
            r"forall\(\)|critical": self._unsupported,
            r"do(?!uble(precision|complex)[^=]*$).*": self._do,
        }
        reader = next((reader for pattern, reader in readers.items() if re.fullmatch(pattern, shape)), None)
        if reader is None or (reader == self._do and "::" in shape):
            return self._simple(statement, text, shape)
        if len(self.constructs) == MAX_NESTING:
            raise UnsupportedError(f"constructs that nest over {MAX_NESTING} deep", statement.at)
        done = Label(name or "loop")
        self.constructs.append((name, done, Label(f"next_{name or 'trip'}") if reader == self._do else None))
        body = reader(statement, text)
        self.constructs.pop()
        return _block(statement.at, done, body)

    def _simple(self, statement: Statement, text: str, shape: str) -> Body:
        at = statement.at
        if shape.startswith(("if()", "where()")):
            _, test, rest = bracketed(text)
            if re.fullmatch(r"\d+,\d+,\d+", rest):
                below, zero, above = rest.split(",")
                jumps = self._branch(statement, test, [("<", 0, below), ("==", 0, zero)])
                return (*jumps, Exit(at, self.labels[int(above)]))
            failed: list[Stmt] = []
            lowered = self._test(statement, test, failed)
            return (*failed, (If if shape.startswith("if") else Where)(at, lowered, self.statement(statement, rest)))
        if jump := re.fullmatch(r"goto(\d+)", shape):
            return (Exit(at, self.labels[int(jump[1])]),)
        if shape.startswith("goto()"):
            _, labels, selector = bracketed(text)
            return self._branch(
                statement, selector.lstrip(","), [("==", *pair) for pair in enumerate(split(labels), 1)]
            )
        if shape == "return":
            return (Exit(at, self.returned),)
        if shape.startswith("return"):
            (unknown,) = lower_action(self.scope, statement, text, shape)
            with suppress(UnsupportedError):
                self.returns[unknown] = Lowering(self.scope, at)(text[len("return") :])
            return (unknown,)
        if shape.startswith("call") and (call := call_with_labels(Lowering(self.scope, at), text)):
            taken, choices = (
                ref(Variable("selector", INTEGER, at=at)),
                [("==", *pair) for pair in enumerate(call[1], 1)],
            )
            return self._jumps(at, [Declare(at, (taken.root,)), Assign(at, taken, call[0])], taken, choices)
        if jump := re.fullmatch(rf"(exit|cycle)({NAME})?", shape):
            for name, done, again in reversed(self.constructs):
                if name == jump[2] if jump[2] else again:
                    return (Exit(at, again if again and jump[1] == "cycle" else done),)
        declares = shape != "=" and is_specification(replace(statement, key=key_of(text)))
        if shape == "continue" or (declares and not shape.startswith(("entry", "include"))):
            return ()
        return lower_action(self.scope, statement, text, shape)

    def _test(self, statement: Statement, text: str, failed: list[Stmt]) -> Expr:
        try:
            return Lowering(self.scope, statement.at)(text)
        except UnsupportedError as error:
            failed.append(opaque_expression(self.scope, statement, text, error))
            return FALSE

    def _selector(self, statement: Statement, text: str, before: list[Stmt]) -> Expr:
        """Return a value that can be tested several times, and add to `before` what works it out once."""
        value = self._test(statement, text, before)
        if not has_calls(value) and (isinstance(value, Ref) or value.type.base == "character"):
            return value
        selector = ref(Variable("selector", value.type, at=statement.at))
        before += [Declare(statement.at, (selector.root,)), Assign(statement.at, selector, value)]
        return selector

    def _branch(self, statement: Statement, text: str, choices: list[tuple[str, int, str]]) -> Body:
        """Lower an arithmetic `if` or a computed `goto`. Each choice is a comparison, a number and a label."""
        before: list[Stmt] = []
        return self._jumps(statement.at, before, self._selector(statement, text, before), choices)

    def _jumps(self, at: Location, before: Sequence[Stmt], value: Expr, choices: list[tuple[str, int, str]]) -> Body:
        tests = ((apply(name, value, Const(number)), self.labels[int(to)]) for name, number, to in choices)
        jumps = (If(at, test, (Exit(at, label),)) for test, label in tests)
        return (Block(at, Label("branch"), (*before, *jumps)),)  # a jump backwards must not part them from the selector

    def _if(self, statement: Statement, text: str, construct: type[If | Where] = If) -> Body:
        failed: list[Stmt] = []
        test = self._test(statement, bracketed(text)[1], failed)
        items = self.sequence()
        closer = self.take()
        otherwise: Body = ()
        if closer.key.startswith(("elseif(", "elsewhere(")):
            otherwise = self._if(closer, closer.text, construct)
        elif closer.key.startswith("else"):
            otherwise = self.body()
            closer = self.take()
        end = self.statements[self.place - 1]
        built: list[Stmt | Mark] = [*failed, construct(statement.at, test, structure(items), otherwise)]
        return structure(built if end.label is None else [*built, Mark(end.at, self.labels[end.label])])

    def _select(self, statement: Statement, text: str) -> Body:
        before: list[Stmt] = []
        value = self._selector(statement, bracketed(text)[1], before)
        cases: list[tuple[Location, Expr, Body]] = []
        chosen: Body = ()
        self.sequence()
        while not (case := self.take()).key.startswith("endselect"):
            if case.key.startswith("casedefault"):
                chosen = self.body()
                continue
            tests = []
            for item in split(bracketed(case.text)[1]):
                limits = split(item, ":")
                names = (">=", "<=") if len(limits) == 2 else (".eqv." if value.type.base == "logical" else "==",)
                pairs = zip(names, limits, strict=True)
                tests.append(
                    all_of([apply(name, value, self._test(case, limit, before)) for name, limit in pairs if limit])
                )
            cases.append((case.at, any_of(tests), self.body()))
        for at, test, body in reversed(cases):
            chosen = (If(at, test, body, chosen),)
        return (*before, *chosen)

    def _do(self, statement: Statement, text: str) -> Body:
        at, (_, done, again) = statement.at, self.constructs[-1]
        label = re.match(r"do(\d*),?", text, re.IGNORECASE)
        assert label and again
        control, terminal = text[label.end() :], int(label[1]) if label[1] else None
        failed: list[Stmt] = []
        shape = outline(control.lower())
        ranges: list[tuple[str, list[str]]] = []
        test, outer, locality, opening = None, self.scope, "", list[Stmt]()
        if shape == "while()":
            test = self._test(statement, bracketed(control)[1], failed)
        elif shape.startswith("concurrent()") and "=" not in shape:
            self.scope = self.inner_scopes[statement] = outer.nested()
            _, listed, locality = bracketed(control)
            stated = listed.partition("::")[0] if "::" in outline(listed) else ""
            for item in split(listed.removeprefix(f"{stated}::")):
                name, *limits = split(item, "=")
                if len(limits) == 1 and len(bounds := split(limits[0], ":")) > 1:
                    opening += self._concurrent_index(name.lower(), stated, outer, statement)
                    ranges.append((name, bounds))
                else:
                    test = self._test(statement, item, failed)
        elif control:
            ranges.append((control.partition("=")[0], split(control.partition("=")[2])))
        heads = [
            [self._test(statement, piece, failed) for piece in (name, *bounds, "1")[:4]] for name, bounds in ranges
        ]
        self.finished = None
        opening += self._localise(statement, locality.lower()) if locality else ()
        body = (*opening, *_block(at, again, self.body(terminal)))
        if terminal is None or self.finished != terminal:
            self.finished = self.take().label
        self.scope = outer
        if not ranges:
            return (Repeat(at, (*failed, If(at, negation(test), (Exit(at, done),)), *body) if test else body),)
        body = (If(at, test, body),) if test else body
        for index, *values in heads:
            if failed or not isinstance(index, Ref) or index.type.base != "integer":
                failed.append(opaque_expression(outer, statement, control, "this loop control", True))
                return (*failed, Repeat(at, body))
            first, last, step = (convert(value, index.type) for value in values)
            body = (Do(at, index.root, first, last, step, body),)
        return body

    def _concurrent_index(self, name: str, stated: str, outer: Scope, statement: Statement) -> Body:
        """Declare an index of `do concurrent`. Return an opaque statement if its type is not that of its name outside.

        gfortran 16 then gives some of the body's expressions the outer type.
        """
        at = statement.at
        try:
            of = outer.make_type(split_type(stated)[0], at) if stated else outer.type_of(name, at)
            is_retyped = (outer.find(name) or outer.implicit_type(name)) and outer.type_of(name, at) != of
        except UnsupportedError as error:
            self.scope.unreadable[name] = error.cause
            return ()
        self.scope.entities[name] = Variable(name, of, attributes=frozenset({Attr.CONCURRENT_INDEX}), at=at)
        cause = f"the index `{name}`, which has another type outside its `do concurrent`"
        return (opaque_expression(outer, statement, name, cause),) if is_retyped else ()

    def _localise(self, statement: Statement, locality: str) -> Body:
        """Open the scope of an iteration of `do concurrent`, and return the statements that start the iteration.

        gfortran makes the locals within the mask's test. `shared`, `reduce` and `default` do not change its code.
        """
        at, outer = statement.at, self.scope
        self.scope = outer.nested()
        opening: list[Stmt] = []
        for is_copied, names in re.findall(r"local(_init)?\(([^)]*)\)", locality):
            for name in split(names):
                try:
                    shared = outer.variable(name, at)
                    own = self.scope.entities[name] = _local_like(shared, at)
                except UnsupportedError as error:
                    self.scope.unreadable[name] = error.cause
                    opening.append(opaque_expression(outer, statement, name, error))
                else:
                    opening += [Declare(at, (own,)), *[Assign(at, ref(own), ref(shared))] * bool(is_copied)]
        return tuple(opening)

    def _associate(self, statement: Statement, text: str) -> Body:
        failed: list[Stmt] = []
        names, inner = [], self.scope.nested()
        for item in split(bracketed(text)[1]):
            name, _, selector = item.partition("=>")
            try:
                tree = parse_expression(selector)
                value = as_written(self.scope, tree, Lowering(self.scope, statement.at).tree(tree))
                if _may_stay_a_view(value):
                    raise UnsupportedError(f"the associate name `{name}` for a bracketed or transposed array")
            except UnsupportedError as error:
                failed.append(opaque_expression(self.scope, statement, selector, error.cause, True))
                inner.unreadable[name.lower()] = error.cause
            else:
                names.append((_associate_name(name.lower(), value, statement.at), value))
        inner.entities.update((variable.name, variable) for variable, _ in names)
        return (*failed, Associate(statement.at, tuple(names), self._within(inner)))

    def _select_type(self, statement: Statement, text: str) -> Body:
        """Lower a `select type`. It stays opaque unless it chooses among the derived types of a scalar variable."""
        name, _, selector = bracketed(text)[1].partition("=>")
        name, outer, opening = name.lower(), self.scope, self._opaque_construct(statement, text)
        before, branches = self.body(), list[If]()
        while not (guard := self.take()).key.startswith("endselect"):
            self.scope, value, named = outer.nested(), None, None
            try:
                value = Lowering(outer, guard.at)(selector or name)
                named = self.scope.entities[name] = _selected(name, value, guard, outer)
            except UnsupportedError:
                self.scope.unreadable[name] = f"the type or rank of `{name}` in this branch"
            if named and isinstance(value, Ref) and value.type.derived and not value.rank and not has_calls(value):
                is_default = guard.key.startswith("classdefault")
                branches.append(
                    TypeGuard(statement.at, FALSE, self.body(), selector=value, name=named, is_default=is_default)
                )
            else:
                branches.append(If(guard.at, FALSE, self.body()))  # FALSE stands for any test that is opaque
            self.scope = outer
        if not all(isinstance(branch, TypeGuard) for branch in branches):
            return opening, *before, *branches
        chain: Body = ()
        for branch in reversed(branches):
            chain = (replace(branch, otherwise=chain),)
        return replace(opening, opens_guards=bool(chain)), *before, *chain

    def _scoped(self, statement: Statement, _: str) -> Body:
        start = self.place
        while self.place < len(self.statements) and is_specification(self.statements[self.place]):
            self.place += 1
        inner = self.inner_scopes[statement] = self.scope.nested(self.statements[start : self.place], statement)
        body = self._within(inner)
        own = (inner.entities.get(name) for name in inner.specification.names)
        declared = (variable for variable in own if isinstance(variable, Variable) and variable.storage == "local")
        return (Declare(statement.at, tuple(variable for variable in declared if not variable.is_parameter)), *body)

    def _within(self, inner: Scope) -> Body:
        outer, self.scope = self.scope, inner
        body = self.body()
        self.take()
        self.scope = outer
        return body

    def _opaque_construct(self, statement: Statement, text: str) -> Opaque:
        return opaque(self.scope, statement, text, f"`{statement.text.partition('(')[0].strip().lower()}`", True)

    def _unsupported(self, statement: Statement, text: str) -> Body:
        return (self._opaque_construct(statement, text), If(statement.at, FALSE, self._within(self.scope)))


def _local_like(shared: Variable, at: Location) -> Variable:
    """Return the variable that a `local` or `local_init` of `do concurrent` makes for each iteration."""
    is_number = shared.type.base in ("integer", "real", "complex", "logical")
    if not is_number or shared.is_indirect or (shared.dims and constant_bounds(shared) is None):
        raise UnsupportedError(f"the local `{shared.name}`, which is not numeric with constant bounds,")
    if shared.storage == "module" or shared.has(Attr.EQUIVALENCED, Attr.ASSOCIATE_NAME):  # gfortran 16 may crash
        raise UnsupportedError(f"the local `{shared.name}`, which is not a plain variable of the routine,")
    return Variable(shared.name, shared.type, shared.dims, at=at)


def _may_stay_a_view(selector: Expr) -> bool:
    """Return whether an array is only a variable in brackets or in `transpose`.

    Depending on its release, gfortran makes no copy of that, so later changes of the variable show.
    """
    match selector:
        case Apply("()" | "transpose", (inner,)) if inner and inner.rank:
            return is_designator(inner) or _may_stay_a_view(inner)
    return False


def _associate_name(name: str, value: Expr, at: Location) -> Variable:
    """Return the variable that stands for a selector. Only a section is certain to have the lower bound 1."""
    is_section = isinstance(value, Ref) and (not value.parts[-1].rank or bool(value.parts[-1].subscripts))
    dims = (Dim(ONE) if is_section else Dim(),) * value.rank
    return Variable(
        name, value.type, dims, attributes=frozenset({Attr.ASSOCIATE_NAME}), at=at, selector=designated(value)
    )


def _selected(name: str, value: Expr, guard: Statement, scope: Scope) -> Variable:
    """Return the associate name of a `select type`, with the type that it has in the branch under `guard`."""
    variable = _associate_name(name, value, guard.at)
    if guard.key.startswith("classdefault"):
        return variable
    stated = bracketed(guard.key)[1]
    if guard.key.startswith(("typeis(", "classis(")) and scope.has_type(stated):
        of = Type("derived", derived=scope.derived_type(stated), polymorphic=guard.key.startswith("class"))
        return replace(variable, type=of)
    if not guard.key.startswith("typeis("):
        raise UnsupportedError("this branch")
    return replace(variable, type=scope.make_type(split_type(stated)[0], guard.at))
