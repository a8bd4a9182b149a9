"""The lowering of single statements, and the facts that are kept of those that the IR lacks."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import cast

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.syntax import Designator, parse_expression
from fortlane.compiler.frontend.read.text import NAME, bracketed, is_assignment, key_of, names_in, split, squeezed
from fortlane.compiler.frontend.read.units import TYPE_WORDS
from fortlane.compiler.frontend.resolve.allocations import lower_with_options
from fortlane.compiler.frontend.resolve.bit_patterns import typed_boz
from fortlane.compiler.frontend.resolve.expressions import Lowering
from fortlane.compiler.frontend.resolve.headers import entry_statement
from fortlane.compiler.frontend.resolve.intrinsic_calls import knows
from fortlane.compiler.frontend.resolve.references import defined_operation, line_up, pointer_target
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.ir import (
    Allocate,
    Apply,
    Assign,
    Attr,
    Body,
    Call,
    Const,
    Deallocate,
    DerivedType,
    Expr,
    Generic,
    ImpliedDo,
    Invoke,
    Nullify,
    Opaque,
    Output,
    PointerAssign,
    Procedure,
    ProcedureAttr,
    ProcedureName,
    Rebinding,
    Ref,
    Signature,
    Stmt,
    Stop,
    Strategy,
    Type,
    Variable,
    ref,
)
from fortlane.compiler.ir.entities import specific_procedures, statement_function
from fortlane.compiler.ir.fold import fold_node, with_part
from fortlane.compiler.ir.intrinsics import COMPLEX_PARTS, OTHERS
from fortlane.compiler.ir.walk import designated, has_calls, implied_indices
from fortlane.errors import UnsupportedError, UnsupportedSizeError

_WRITTEN_SPECIFIERS = ("iostat", "iomsg", "size", "newunit", "stat", "errmsg")
_LABEL_ARGUMENT = re.compile(r"[(,]((err|end|eor)=|[*&])\d")
_STORED_ADDRESS = re.compile(rf"=c_(?:fun)?loc\(({NAME})\)")
_REBINDINGS = {"allocate()": Allocate, "deallocate()": Deallocate, "nullify()": Nullify}
_KEYWORDS = re.compile(
    "call|read|write|print|open|close|inquire|rewind|backspace|endfile|flush|allocate|deallocate|nullify|forall"
    "|include|pause|assign|return|goto|(?:error)?stop"
)


def lower_action(scope: Scope, statement: Statement, text: str, shape: str) -> Body:
    """Return the IR of one statement. `text` has no blanks, and `shape` is its outline, or "=" for an assignment."""
    lower = Lowering(scope, statement.at)
    try:
        if shape == "=":
            return (_assignment(lower, statement, text),)
        if entry_statement(statement):
            return (Opaque(statement.at, "`entry`", is_entry=True),)
        if _is_flush(scope, text, shape):
            return (replace(opaque(scope, statement, text, "`flush`"), may_write=(), is_flush=True),)
        if shape.startswith("call") and isinstance(callee := parse_expression(text[4:]), Designator):
            if assignment := _intrinsic_subroutine(lower, callee):
                return (assignment,)
            invoke = lower.designator(callee, call=True)
            if address := _STORED_ADDRESS.search(key_of(text)):
                raise UnsupportedError(f"the address of `{address[1]}`")
            if isinstance(invoke, Invoke):
                return (Call(statement.at, invoke),)
        if stop := re.match("(error)?stop", shape):
            return (Stop(statement.at, lower(text[stop.end() :]) if text[stop.end() :] else None, bool(stop[1])),)
        if shape.startswith(("print", "write()")):
            return (_output(lower, text),)
        keyword = _KEYWORDS.match(shape)
        raise UnsupportedError(f"`{keyword[0]}`" if keyword else "this statement")
    except UnsupportedError as error:
        if rebinding := _rebinding(lower, text, shape):
            return (rebinding,)
        unknown, has_options = opaque(scope, statement, text, error), "=" in text or "::" in text
        is_allocation = shape in ("allocate()", "deallocate()") and has_options
        return (lower_with_options(lower, text, unknown) if is_allocation else None) or (unknown,)


def _is_flush(scope: Scope, text: str, shape: str) -> bool:
    """Return whether this is the `flush` statement or intrinsic, with nothing to set and no function to call."""
    if not re.fullmatch(r"flush(\(\)|\w+)|callflush(\(\))?", shape) or "=" in text or text.count("(") > 1:
        return False
    return not shape.startswith("call") or not _is_procedure(scope, "flush")


def _rebinding(lower: Lowering, text: str, shape: str) -> Rebinding | None:
    """Return a pointer assignment, `allocate`, `deallocate` or `nullify`, if it holds nothing but designators."""
    left, arrow, right = text.partition("=>")
    with suppress(UnsupportedError):
        if shape == "=" and arrow and split(text, "=")[0] == left:
            pointer, target = lower(left), None if right.lower() == "null()" else pointer_target(lower, right)
            if isinstance(pointer, Ref) and isinstance(target, Ref | None):
                return PointerAssign(lower.at, (pointer,), target)
        elif shape in _REBINDINGS and "=" not in text and "::" not in text:
            items = split(bracketed(text)[1])
            objects = tuple(found for found in map(lower, items) if isinstance(found, Ref))
            return _REBINDINGS[shape](lower.at, objects) if len(objects) == len(items) else None
    return None


def _assignment(lower: Lowering, statement: Statement, text: str) -> Stmt:
    left = split(text, "=")[0]
    if text[len(left) + 1] == ">":
        raise lower.unsupported("a pointer assignment")
    target = lower(left)
    value = typed_boz(lower.or_boz(parse_expression(text[len(left) + 1 :])), target.type)
    families = {
        "number" if expr.type.base in ("integer", "real", "complex") else expr.type.base for expr in (target, value)
    }
    definable = len(families) > 1 or "derived" in families or value.rank not in (0, target.rank)
    passed = _right_side(lower, target, value) if definable else value
    if definable and (defined := defined_operation(lower, ["assignment(=)"], [target, passed])):
        return Call(statement.at, defined)
    match target:
        case Apply("%re" | "%im" as part, (Ref() as whole,)) if families == {"number"} and not has_calls(whole):
            target, value = whole, with_part(whole, COMPLEX_PARTS[part], value)
    if not isinstance(target, Ref) or len(families) > 1 or not families.isdisjoint(("any", "procedure")):
        raise lower.unsupported("this kind of assignment")
    return Assign(statement.at, target, value, cast(Strategy, statement.scatter or ""))


def _right_side(lower: Lowering, target: Expr, value: Expr) -> Expr:
    """Return what a defined assignment is passed, which may be a copy if it is part of the target's variable."""
    changed, derived = designated(target), value.type.derived
    if changed is None or not isinstance(value, Ref) or value.root is not changed.root:
        return value
    if value.rank or target.rank or (derived and _has_defaults(derived)):
        return Apply("()", (value,), value.type, value.rank)
    if value == target and defined_operation(lower, ["assignment(=)"], [target, value]):
        raise lower.unsupported("a defined assignment of a variable to itself")
    return value


def _has_defaults(derived: DerivedType) -> bool:
    plain = [member for member in derived.components if not member.is_indirect]
    return any(
        member.has(Attr.INITIALISED) or (member.type.derived and _has_defaults(member.type.derived)) for member in plain
    )


def _output(lower: Lowering, text: str) -> Stmt:
    given: dict[str, str] = {}
    if text.lower().startswith("print"):
        form, *items = split(text[5:])
        unit = "*"
    else:
        _, control, rest = bracketed(text)
        pairs = zip(("unit", "fmt", *"?" * 20), (split(item, "=") for item in split(control)), strict=False)
        given = {(pieces[0].lower() if len(pieces) > 1 else position): pieces[-1] for position, pieces in pairs}
        if set(given) - {"advance"} != {"unit", "fmt"}:
            raise lower.unsupported("this form of `write`")
        unit, form, items = given["unit"], given["fmt"], list(filter(None, split(rest)))
    if form.isdigit():
        labelled = (statement.text for statement in lower.scope.unit.statements if statement.label == int(form))
        spelt = next(labelled, "()")
        spelt = spelt[spelt.index("(") :]
        layout: Expr | None = Const(spelt, Type("character", 1, Const(len(spelt))))
    else:
        layout = None if form == "*" else lower(form)
    if layout and (layout.rank or layout.type.base != "character"):
        raise lower.unsupported("a format that is not one string")
    target = None if unit == "*" else lower(unit)
    values: list[Expr | ImpliedDo] = [lower.item(parse_expression(item)) for item in items]
    if target and target.type.base == "character":
        scalars = [
            value for value in values if not isinstance(value, ImpliedDo) and not value.rank and not value.type.derived
        ]
        if not isinstance(target, Ref) or target.rank or len(scalars) < len(values):
            raise lower.unsupported("this `write` to a string")
        return Assign(lower.at, target, Apply("formatted", (layout, *scalars), target.type))
    indices = tuple(lower.scope.variable(index.name, lower.at) for index in implied_indices(values))
    advance = lower(given["advance"]) if "advance" in given else None
    return Output(lower.at, target, layout, tuple(values), advance, indices)


def opaque_expression(
    scope: Scope, statement: Statement, text: str, reason: str | UnsupportedError, writes_all: bool = False
) -> Opaque:
    """Return `opaque` for a part of a statement, whose first name may start like a keyword, as `reading` does."""
    return opaque(scope, statement, f"({text})", reason, writes_all)


def opaque(
    scope: Scope, statement: Statement, text: str, reason: str | UnsupportedError, writes_all: bool = False
) -> Opaque:
    """Return the node for a statement that the IR lacks, with all that its words say it may do."""
    keyword = None if is_assignment(text.lower()) else _KEYWORDS.match(text.lower())
    word, rest = (keyword[0], text[keyword.end() :]) if keyword else ("", text)
    names = names_in(rest)
    if writes_all or word in ("call", "forall", "inquire", "include") or any(_is_procedure(scope, n) for n in names):
        targets = names
    elif word:
        targets = _written_by(scope, word, rest)
    else:
        pieces = split(rest, "=")
        pointed = names_in(pieces[1])[:1] if pieces[1:] and pieces[1].startswith(">") else []
        targets = names[:1] + pointed if is_assignment(text.lower()) else []
    # An address can be written through, and a function without source may write what it is given.
    targets = [*targets, *re.findall(rf"(?<![\w$])loc\(({NAME})", key_of(rest))]
    called = re.findall(rf"(?<![\w$%])({NAME})\(", key_of(rest))
    selected = set(re.findall(rf"%({NAME})\(", key_of(rest)))
    is_bound = selected and any(selected & _procedures_of(variable.type) for variable in _variables(scope, None, names))
    if is_bound or any(_is_unknown_function(scope, name) for name in called):
        targets = names
    # The `k` of `k=` may be a keyword or the index of an implied loop, so it counts only if it is known.
    operands = names_in(re.sub(rf"(?<=[(,]){NAME}=(?![=>])", " ", rest, flags=re.IGNORECASE))
    mentions = tuple(dict.fromkeys((*_variables(scope, statement, operands), *_variables(scope, None, names))))
    changed = _variables(scope, None, targets)
    cause, is_too_large = reason if isinstance(reason, str) else reason.cause, isinstance(reason, UnsupportedSizeError)
    may_jump = word == "goto" or bool(word and _LABEL_ARGUMENT.search(key_of(rest)))
    named = (found for found in map(scope.find, names) if isinstance(found, Procedure | Generic))
    procedures = tuple(procedure for found in named for procedure in specific_procedures(found))
    return Opaque(statement.at, cause, mentions, changed, procedures, *_pointing(scope, text), may_jump, is_too_large)


def _pointing(scope: Scope, text: str) -> tuple[tuple[Variable, ...], tuple[Variable, ...]]:
    """Return the pointers that a statement may reassociate, and the variables whose addresses it may store."""
    key = key_of(text)
    pointers, targets = [], _STORED_ADDRESS.findall(key)
    if re.match(r"((de)?allocate|nullify|callc_f_pointer)\(", key):
        pointers = re.findall(rf"(?:[(,]|::|fptr=)({NAME})(?![\w$%])", key)
    elif is_assignment(key) and (pointing := re.match(rf"({NAME})(%)?[^=]*=>({NAME})", key)):
        pointers, targets = [] if pointing[2] else [pointing[1]], [pointing[3]]
    # The name of a `select type` may be unreadable in its branch, where it still stands for the routine's variable.
    scopes = dict.fromkeys((scope, scope.program.scope(scope.unit)))
    return _variables(scope, None, pointers), sum((_variables(host, None, targets) for host in scopes), ())


def _written_by(scope: Scope, word: str, rest: str) -> list[str]:
    """Return the names that the statement with the keyword `word` may write. `rest` follows that keyword."""
    _, control, items = bracketed(rest) if rest.startswith("(") else ("", "", rest)
    listed = [split(item, "=") for item in split(control)]
    targets = [pieces[1] for pieces in listed if pieces[0].lower() in _WRITTEN_SPECIFIERS and pieces[1:]]
    if word in ("allocate", "deallocate", "nullify"):
        targets += [pieces[0].rpartition("::")[2] for pieces in listed if len(pieces) == 1]
    elif word == "write":
        unit = _variables(scope, None, names_in(listed[0][-1])[:1])
        targets += [variable.name for variable in unit if variable.type.base != "integer"]
    if word in ("write", "print"):
        targets += re.findall(rf",({NAME})=(?!=)", key_of(items))  # the indices of implied loops
    elif word == "read":
        pending = split(items)
        for item in pending:
            if item.startswith("("):  # an implied loop: its items and its index
                inside = split(bracketed(item)[1])
                pending += inside[: next((n for n, part in enumerate(inside, 1) if len(split(part, "=")) > 1), 0)]
            else:
                targets.append(item)
    return [name for target in targets for name in names_in(target)[:1]]


def _procedures_of(of: Type) -> set[str]:
    """Return the names of the bindings and procedure components that an object of this type can reach."""
    found, pending = set[str](), [of.derived] if of.derived else []
    with suppress(UnsupportedError):
        for derived in pending:
            found.update(
                derived.bindings,
                (component.name for component in derived.components if component.type.base == "procedure"),
            )
            pending += {
                inner for component in derived.components if (inner := component.type.derived) and inner not in pending
            }
    return found


def _is_procedure(scope: Scope, name: str) -> bool:
    try:
        named = scope.lookup(name)
    except UnsupportedError:
        return False
    if isinstance(named, Variable) and named.dims:
        return False
    return isinstance(named, Procedure | Generic) or (name in scope.program.externals and name != scope.unit.name)


def _is_unknown_function(scope: Scope, name: str) -> bool:
    try:
        named = scope.lookup(name)
    except UnsupportedError:
        return False
    if isinstance(named, Variable):
        return not named.dims and named.type.base != "character"
    return named is None and not knows(name) and name not in OTHERS and not re.fullmatch(TYPE_WORDS, name)


def _variables(scope: Scope, statement: Statement | None, names: list[str]) -> tuple[Variable, ...]:
    """Return the variables among some names. With a `statement`, declare those that it types implicitly."""
    found = []
    for name in dict.fromkeys(names):
        try:
            use = rf"(?<![\w$]){re.escape(name)}\(|(^|\))call{re.escape(name)}(\(|$)"
            called = statement is None or re.search(use, statement.key)
            named = scope.lookup(name) or (None if called or statement is None else scope.variable(name, statement.at))
        except UnsupportedError:
            continue
        found += [named] if isinstance(named, Variable) else []
    return tuple(found)


def define_statement_function(scope: Scope, statement: Statement) -> bool:
    """Add to the scope the function that a statement defines, and return whether it defines one."""
    head = re.match(rf"({NAME})\(((?:{NAME}(?:,{NAME})*)?)\)=(?!>)", statement.key)
    if head is None:
        return False
    at = statement.at
    if isinstance(known := scope.entities.get(head[1]), Procedure) and known.has(ProcedureAttr.STATEMENT_FUNCTION):
        return True
    try:
        named = scope.variable(head[1], at)
        if named.dims:
            return False
        is_hosts = scope.entities.get(named.name) is not named
        result = Variable(
            named.name, scope.type_by_letter(named.name, at) if is_hosts else named.type, (), "result", at=at
        )
        inner = scope.nested()
        dummies = tuple(
            Variable(name, scope.variable(name, at).type, (), "dummy", intent="in", at=at)
            for name in head[2].split(",")
            if name
        )
    except UnsupportedError:
        return False
    inner.entities.update((dummy.name, dummy) for dummy in dummies)
    try:
        body: Body = (Assign(at, ref(result), Lowering(inner, at)(statement.text.partition("=")[2])),)
    except UnsupportedError as error:
        body = (opaque_expression(inner, statement, squeezed(statement.text.partition("=")[2]), error),)
    scope.entities[named.name] = statement_function(named.name, Signature(dummies, result), body, at)
    return True


def _intrinsic_subroutine(lower: Lowering, callee: Designator) -> Assign | None:
    """Return the assignment that a call of the intrinsic `mvbits` makes, or None if the call stays a call."""
    scope, (step, *components) = lower.scope, callee.steps
    if components or step.name != "mvbits":
        return None
    if scope.lookup(step.name) or step.name in scope.program.externals or scope.prebuilt_source(step.name):
        return None  # the name may be that of the user's own procedure
    nodes = step.arguments or ()
    actuals = line_up(
        ("from", "frompos", "len", "to", "topos"), [(node.keyword, lower.tree(node.value)) for node in nodes]
    )
    # The assignment repeats some arguments, so none may call a function.
    match [arg for arg in actuals or () if arg and not isinstance(arg, ProcedureName) and not has_calls(arg)]:
        case [source, source_place, length, Ref() as target, target_place] if source.type == target.type:
            return Assign(lower.at, target, _moved_bits(source, source_place, length, target, target_place))
    if any(node.keyword for node in nodes):  # a call with no interface would lose them
        raise lower.unsupported("this use of `mvbits`")
    return None


def _moved_bits(source: Expr, source_place: Expr, length: Expr, target: Ref, target_place: Expr) -> Expr:
    """Return the target's new value. It avoids `ibits`, which gfortran 12 gets wrong for a whole word."""

    def bits(name: str, *args: Expr) -> Expr:
        return fold_node(Apply(name, args, target.type, max(arg.rank for arg in args)))

    mask = bits("not", bits("shiftl", Const(-1, target.type), length))
    field = bits("iand", bits("shiftr", source, source_place), mask)
    kept = bits("iand", target, bits("not", bits("shiftl", mask, target_place)))
    return bits("ior", kept, bits("shiftl", field, target_place))
