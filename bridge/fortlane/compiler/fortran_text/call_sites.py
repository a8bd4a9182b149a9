"""The lines in the user's own code that hand a loop to its driver."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from fortlane.compiler.fortran_text.descriptors import SHARING_INTRINSICS, existence, share
from fortlane.compiler.fortran_text.expressions import type_name
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.resolve.program import Program
from fortlane.compiler.frontend.resolve.scope import Scope
from fortlane.compiler.frontend.resolve.specifications import common_binding
from fortlane.compiler.ir import Attr, Type, Variable
from fortlane.compiler.ir.addresses import named_procedure
from fortlane.compiler.ir.fold import constant_bounds
from fortlane.compiler.scalarise.outline.views import Views
from fortlane.errors import UnsupportedError

USED = (
    "fl_loop, fl_view, fl_launcher, fl_begin, fl_entry, fl_scalar, fl_shape, fl_place, fl_place_objects, fl_scattered"
    ", fl_hold, fl_hold_target, fl_type_in"
)
_STREAMS = "fl_open_streams, fl_enter_stream, fl_close_streams"
USE = f"use fortlane_loops, only: {USED}, fl_end, fl_resume, fl_in_copy, fl_end_trial, fl_is_ordered, {_STREAMS}"


@dataclass(frozen=True)
class Staging:
    """The lines with which a site copies data for its op."""

    declarations: Sequence[str] = ()
    start: Sequence[str] = ()  # once for each run of the loop
    before_launch: Sequence[str] = ()  # these may leave the loop to the original
    after_launch: Sequence[str] = ()
    end: Sequence[str] = ()


@dataclass(frozen=True)
class Site:
    """The lines that launch a parallel loop from the user's code, or from a shim."""

    loop: str  # the name of its `fl_loop` variable
    declarations: list[str]
    statements: list[str]  # after these, the original loop must run if `serial` is true
    random: bool  # whether the loop draws random numbers
    again: int | None  # the label at which the op resumes after a side exit
    uses: list[str] = field(default_factory=lambda: [USE])

    @property
    def serial(self) -> str:
        return f"{self.loop}%serial"

    @property
    def after(self) -> list[str]:
        """The lines that follow the original loop."""
        timing = f"if ({self.loop}%started /= 0) call fl_end({self.loop})"
        lines = [timing, f"if (fl_in_copy) call fl_end_trial({self.loop})"]
        return [*lines, f"call fl_close_streams({self.loop})"] if self.random else lines

    def each_trip(self, index: str) -> list[str]:
        """Return the lines that start a trip of the original loop, and go back to the op where that resumes."""
        closing = [f"call fl_close_streams({self.loop})"] if self.random else []
        steps = [*closing, f"call fl_resume({self.loop})", f"go to {self.again}"]
        return [f"if ({index} == {self.loop}%resume) then", *steps, "end if"] if self.again else []

    def each_particle(self, number: str) -> list[str]:
        """Return the lines that the original loop runs before the iteration with this number."""
        return [f"{self.loop}%stream = {number}", f"call fl_enter_stream({self.loop})"] if self.random else []


@dataclass(frozen=True)
class LoopLaunch:
    """What a call site needs to know of the parallel loop that it launches."""

    name: str
    views: Views
    own: Sequence[Variable]  # the variables that the site itself describes
    random: bool
    fewest: int  # `auto` leaves a loop with fewer trips to the original
    number: int  # its place among the loops of the library's description

    @property
    def launcher(self) -> str:
        return f"fl_launch_{self.name}"

    def site(
        self,
        bounds: Sequence[str],
        wanted: str,
        spelt: Callable[[Variable], str],
        shadowed: Callable[[str], bool],
        label: int | None,
        staging: Staging = Staging(),
    ) -> Site:
        """Return the site for these first, last and step. `shadowed` says whether a user's name hides an intrinsic.

        `label` is a free one, or None if the original cannot jump out of its loop.
        """
        again = label if self.views.kernel.exits else None
        loop, views = f"fl_loop_{self.name}", f"fl_views_{self.name}"
        declarations = [
            f"type(fl_loop) :: {loop}",
            f"type(fl_view) :: {views}({len(self.views.all)})",
            f"procedure(fl_launcher), bind(c) :: {self.launcher}",
            *staging.declarations,
        ]
        shares = _shared(self.views, views, {variable: spelt(variable) for variable in self.own}, shadowed)
        statements = [
            *(f"{loop}%{name} = {text}" for name, text in zip(("first", "last", "step"), bounds, strict=True)),
            f"{loop}%wanted = {wanted}",
            *([f"call fl_open_streams({loop})"] if self.random else []),
            *([f"{loop}%stretch = 0"] if self.views.kernel.exits else []),
            *staging.start,
            *([f"{again} continue"] if again else []),
            f"call fl_begin({loop}, {views}, {self.fewest}_8, {self.number}_8)",
            *([f"if ({loop}%wanted) then", *staging.before_launch, "end if"] if staging.before_launch else []),
            f"if ({loop}%wanted) then",
            *(f"  {line}" for line in (*shares, f"call {self.launcher}({loop}, {views})", *staging.after_launch)),
            "end if",
        ]
        return Site(loop, declarations, statements, self.random, again)


def _shared(views: Views, array: str, spelt: dict[Variable, str], shadowed: Callable[[str], bool]) -> list[str]:
    places = ((f"{array}({views.number(variable)})", variable, text) for variable, text in spelt.items())
    return [line for place in places for line in filled(*place, shadowed)]


def filled(view: str, variable: Variable, text: str, shadowed: Callable[[str], bool]) -> list[str]:
    """Return the statements that fill in a variable's view, even where a user's name hides an intrinsic."""
    alias = "fl_own"
    aliased = share(view, variable, alias, existence(variable, alias))
    hidden = [name for name in SHARING_INTRINSICS if any(f"{name}(" in line for line in aliased) and shadowed(name)]
    if text in hidden and existence(variable, text):  # an associate name could not be asked for its status
        raise UnsupportedError(f"the name `{text}` for this variable in place of the intrinsic", variable.at)
    own = aliased if text in hidden else share(view, variable, text, existence(variable, text))
    own = ["block", f"intrinsic :: {', '.join(hidden)}", *own, "end block"] if hidden else own
    return [f"associate ({alias} => {text})", *own, "end associate"] if text in hidden else own


def add_sharers(name: str, views: Views, foreign: Sequence[Variable], program: Program, copies: Copies) -> list[str]:
    """Give each module, and each declaration of a COMMON block, a routine that describes its variables."""
    by_scope, externals = defaultdict(list), []
    for variable in (variable for variable in foreign if not variable.has(Attr.CACHED)):
        if scope := _home(variable, program):
            by_scope[scope].append(variable)
        else:
            externals.append(variable)
    sharers: list[str] = []
    for scope, held in by_scope.items():
        sharers.append(f"fl_share_{name}_{len(sharers) + 1}")
        in_module = scope.unit.is_module
        blocks = [] if in_module else dict.fromkeys(variable.owner for variable in held)
        lines = [
            *(line for block in blocks for line in _common(block, scope)),
            *_shared(views, "fl_views", {variable: variable.name for variable in held}, partial(is_shadowed, scope)),
        ]
        routine = sharer(sharers[-1], lines)
        if in_module:
            copies.add_procedure(scope.unit, routine)
        else:
            copies.append(scope.unit.source, routine)
    if externals:
        sharers.append(f"fl_share_{name}_{len(sharers) + 1}")
        declared = [f"external :: {variable.name}" for variable in externals]
        shared = _shared(views, "fl_views", {variable: variable.name for variable in externals}, lambda _: False)
        copies.apart += sharer(sharers[-1], [*declared, *shared])
    if cached := [variable for variable in foreign if variable.has(Attr.CACHED)]:
        sharers.append(f"fl_share_{name}_{len(sharers) + 1}")
        copies.apart += _cache_sharer(sharers[-1], views, cached)
    return sharers


def _home(variable: Variable, program: Program) -> Scope | None:
    """Return the scope that can name a variable, or None for the address of an external procedure."""
    if procedure := named_procedure(variable):
        return program.scope_of(procedure).host
    return (program.declaring(variable) if variable.storage == "common" else None) or program.home_of(variable)


def sharer(name: str, lines: Sequence[str], use: str = f"use fortlane_loops, only: {USED}") -> list[str]:
    """Return a routine whose lines fill in the views of a loop."""
    head = use, "type(fl_view), intent(inout) :: fl_views(*)"
    return [f"subroutine {name}(fl_views) bind(c)", *(f"  {line}" for line in (*head, *lines)), "end subroutine"]


def _cache_sharer(name: str, views: Views, cached: Sequence[Variable]) -> list[str]:
    """Return a routine that holds the first thread's caches, and marks each as empty by clearing its flag."""
    names = {variable: f"fl_{number}" for number, variable in enumerate(cached, 1)}
    lines = [f"{type_name(variable.type)}, save :: {text}{_shape(variable)}" for variable, text in names.items()]
    lines += [f"{text} = .false." for variable, text in names.items() if variable.type.base == "logical"]
    lines += _shared(views, "fl_views", names, lambda _: False)
    return sharer(name, lines)


def _shape(variable: Variable) -> str:
    bounds = constant_bounds(variable)
    dims = [f"{lower}:{upper}" for lower, upper in bounds] if bounds else [":" for _ in variable.dims]
    return f"({', '.join(dims)})" if dims else ""


def is_shadowed(scope: Scope, name: str) -> bool:
    """Return whether a name may mean something other than the intrinsic in a scope."""
    try:
        return scope.lookup(name) is not None
    except UnsupportedError:
        return True


def _common(block: str, scope: Scope) -> list[str]:
    for member in scope.common(block):
        if constant_bounds(member) is None or member.type.derived or member.has(Attr.POINTER):
            raise UnsupportedError(f"the layout of the COMMON block that holds `{member.name}`", member.at)
    return declare_common(scope, block, {member: member.name for member in scope.common(block)}, type_name)


def declare_common(scope: Scope, block: str, names: dict[Variable, str], spell: Callable[[Type], str]) -> list[str]:
    """Return the declaration of a scope's COMMON block, whose variables are pointers or have constant bounds."""
    lines = []
    for member, name in names.items():
        pointer = ", pointer" if member.has(Attr.POINTER) else ""
        lines += [f"{spell(member.type)}{pointer} :: {name}{_shape(member)}", f"common /{block}/ {name}"]
    return [*lines, *common_binding(scope.unit.statements, block)]
