"""The summary of a procedure's effects, the walk of the call graph, and the questions that are asked of them."""

import pytest

from fortlane.compiler import ir
from fortlane.compiler.analysis.call_graph import reachable
from fortlane.compiler.analysis.effects import Effects, effects_of, written_dummies, written_variables
from fortlane.compiler.bindings.calls.usage import may_keep, may_reassociate
from fortlane.compiler.bindings.footprints import Footprints
from fortlane.compiler.bindings.outside_state import OutsideState
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.source import source_from_text
from fortlane.compiler.frontend.resolve.named_calls import CallIndex
from fortlane.compiler.frontend.resolve.program import Program

DATA = """type box
real, pointer :: p(:)
real, allocatable :: v(:)
end type
real :: table(8), total
real, allocatable :: grown(:)
real, pointer :: kept(:)
type(box) :: shelf
integer :: extent
"""


def parsed(dummies, text, others="", externals=""):
    """A program whose module holds `subroutine s(dummies)`, and that routine. No compiler is there to be asked."""
    text = (
        f"module m\n{DATA}contains\nsubroutine s({dummies})\n{text}\nend subroutine\n{others}\nend module\n{externals}"
    )
    program = Program([source_from_text("a.f90", text, Dialect())], Dialect(), ["false"])
    return program, program.find("s", ir.NOWHERE)


def names(variables):
    return " ".join(sorted(variable.name for variable in variables))


def test_the_walk_visits_each_node_once_and_the_nearest_first():
    assert "".join(reachable("a", {"a": "bcb", "b": "da", "c": "d", "d": "b"}.get)) == "abcd"


def test_the_walk_goes_no_further_than_it_is_asked_to():
    assert next(reachable("a", pytest.fail)) == "a"


@pytest.mark.parametrize(
    ("text", "node", "is_simple"),
    [
        ("kept => x", ir.PointerAssign, True),
        ("kept => null()", ir.PointerAssign, True),
        ("kept(0:) => x", ir.PointerAssign, False),
        ("shelf%p => x", ir.PointerAssign, False),
        ("nullify(kept)", ir.Nullify, True),
        ("allocate(grown(0:extent), kept(2))", ir.Allocate, True),
        ("allocate(shelf%v(2))", ir.Allocate, False),
        ("deallocate(grown)", ir.Deallocate, True),
    ],
)
def test_pointer_statements_have_nodes_of_their_own(text, node, is_simple):
    (stmt,) = parsed("x", f"real, target :: x(:)\n{text}")[1].body
    assert (type(stmt), stmt.is_simple) == (node, is_simple)


def test_an_opaque_statement_says_what_it_may_do():
    _, s = parsed("", "allocate(kept(f(extent)), stat=i)", "function f(n)\nf = n\nend function")
    (stmt,) = effects_of(s).opaque
    assert (stmt.reason, names(stmt.procedures), names(stmt.mentions)) == ("`allocate`", "f", "extent i kept")
    assert "kept" in names(stmt.may_reassociate)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("a = b + c", "a"),
        ("call set(b, a)", "b"),
        ("call rotate(a, b, c, 3)", "a b c"),
        ("call elsewhere(a, b + 1)", "a"),
        ("read (*, *) c", "c"),
        ("associate (u => b)\nassociate (v => u)\nv = a\nend associate\nend associate", "b"),
        ("call inner(a)\ncontains\nsubroutine inner(x)\nc = x\nend subroutine", "c"),
        ("write (*, *, iostat=i) inner()\ncontains\nreal function inner()\nc = 1\ninner = a\nend function", "c"),
    ],
)
def test_writes_are_followed_through_calls_and_other_names(text, written):
    others = """subroutine set(x, y)\nx = y\nend subroutine
        recursive subroutine rotate(x, y, z, n)\nif (n > 0) call rotate(y, z, x, n - 1)\nx = 0\nend subroutine"""
    assert names(written_dummies(parsed("a, b, c", text, others)[1])) == written


def test_stated_intents_spare_the_lowering_of_a_body():
    _, s = parsed("a, b", "real, intent(in) :: a\nreal, intent(inout) :: b\nb = a")
    assert names(written_dummies(s)) == "b"
    assert "body" not in vars(s)


def test_an_allocation_writes_its_objects_and_not_its_bounds():
    assert names(written_variables(parsed("n", "allocate(grown(n))")[1])) == "grown"


def test_skipped_statements_leave_only_what_the_declarations_read():
    _, s = parsed("x", "real :: x(extent)\nx = table(1)")
    assert names({found.root for found in effects_of(s).accesses}) == "extent table x"
    assert names({found.root for found in Effects(s, s.body).accesses}) == "extent"


def footprint(text, others=""):
    program, s = parsed("", text, others)
    return Footprints(CallIndex(program), ()).of(s)


def test_a_footprint_covers_callees_bounds_and_common_blocks():
    found = footprint("real :: w(extent)\nw = 1\ncall t()", "subroutine t()\ncommon /c/ q\nq = total\nend subroutine")
    assert (found.reads, found.writes, found.prints) == (["m::extent", "m::total"], ["/c/"], False)


@pytest.mark.parametrize(
    ("declaration", "is_static"),
    [
        ("real :: w(8192)", False),
        ("real :: w(8193)", True),
        ("real(10) :: w(2049)", True),
        ("real :: w(extent)", False),
    ],
)
def test_a_large_local_is_static(declaration, is_static):
    assert bool(footprint(f"{declaration}\nw = 1").writes) == is_static


@pytest.mark.parametrize("text", ["kept = 1", "call elsewhere()", "rewind 7", "allocate(shelf%v(2))"])
def test_what_cannot_be_followed_has_no_footprint(text):
    assert footprint(text) is None


@pytest.mark.parametrize(
    ("text", "is_kept"),
    [
        ("kept => x", True),
        ("shelf%p => x(1:2)", True),
        ("call hold(x)", True),
        ("address = c_loc(x)", True),
        ("p => x\nkept => p", True),
        ("associate (y => x)\nkept => y\nend associate", True),
        ("p => x\np = 1", False),
        ("p(0:) => x", False),
    ],
)
def test_a_target_is_kept_if_a_lasting_pointer_may_refer_to_it(text, is_kept):
    head = "use iso_c_binding\nreal, target :: x(:)\nreal, pointer :: p(:)\ntype(c_ptr), save :: address"
    program, s = parsed("x", f"{head}\n{text}", "subroutine hold(y)\nreal, target :: y(:)\nkept => y\nend subroutine")
    assert may_keep(program, s, s.signature.dummies[0]) == is_kept


@pytest.mark.parametrize(
    ("text", "moves"),
    [("p => kept", True), ("allocate(p(3), stat=i)", True), ("call drop(p)", True), ("p = 1\nkept => p", False)],
)
def test_a_pointer_dummy_is_reassociated_only_by_pointer_statements(text, moves):
    others = "subroutine drop(q)\nreal, pointer :: q(:)\nnullify(q)\nend subroutine"
    program, s = parsed("p", f"real, pointer :: p(:)\n{text}", others)
    assert may_reassociate(program, s, s.signature.dummies[0]) == moves


@pytest.mark.parametrize(
    ("text", "called", "needs_thread"),
    [
        ("if (total > 0) call mpi_barrier(0, i)", "mpi_barrier", True),
        ("call check(nf90_put_var(1, 2, table))", "nf90_put_var", True),
        ("call side_entrance()", "system", True),
        ("call random_number(total)", None, True),
        ("call elsewhere()", None, True),
        ("integer :: nf_defaults(2)\ntotal = sqrt(total) + nf_defaults(1)", None, False),
    ],
)
def test_outside_state_is_found_through_callees_without_lowering_them(text, called, needs_thread):
    external = "subroutine front()\nentry side_entrance()\ncall system('true')\nend"
    program, s = parsed("", "call t()", f"subroutine t()\n{text}\nend subroutine", external)
    state, unit = OutsideState(CallIndex(program)), program.unit_of(s)
    effect = state.lasting_effect(unit) or state.mpi_call(unit)
    assert (effect and effect.cause.split("`")[1]) == called
    assert state.needs_callers_thread(unit, has_footprint=False) == needs_thread
    assert "body" not in vars(program.find("t", ir.NOWHERE))
