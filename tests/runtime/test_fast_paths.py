"""What C takes by itself gives the bytes, and the errors, that the way through Python gives."""

import gc
import itertools
import pickle
import sys
import threading
import warnings

import numpy as np
import pytest

import fortlane
from fortlane.runtime.memory import extent_of, has_user_view

TYPES = {
    f"{base[0]}{kind}": f"{base}({kind})"
    for base, kinds in {"integer": (1, 2, 4, 8), "logical": (1, 4), "real": (4, 8), "complex": (4, 8)}.items()
    for kind in kinds
}
DECLARATIONS = "\n".join(f"{spelt} :: {name}, all_{name}(2)" for name, spelt in TYPES.items())
ECHOES = "\n".join(
    f"""{spelt} function echo_{name}(x, bytes)
      {spelt}, intent(in) :: x
      integer(1), intent(inout) :: bytes(16)
      bytes(:storage_size(x)/8) = transfer(x, bytes)
      echo_{name} = x
    end function"""
    for name, spelt in TYPES.items()
)
SOURCE = f"""
module state
  {DECLARATIONS}
  character(6) :: title
  real(8) :: apart(4) = 1
  integer, protected :: fixed = 3
  real(8), allocatable, target :: rho(:, :)
  real(8), pointer :: some(:) => null()
  integer, volatile :: signal = 0
  type :: shape
    integer :: n = 1
    real(8), allocatable :: v(:)
  contains
    procedure :: sides
    procedure, pass(this) :: grow
  end type
  type, extends(shape) :: square
  contains
    procedure :: sides => four
  end type
  interface operator(*)
    module procedure by_integer, by_real
  end interface
  type(shape) :: one
  type(shape), allocatable :: many(:)
  interface which
    module procedure which_integer, which_single, which_double, which_array, which_shape
  end interface
contains
  {ECHOES}
  type(shape) function by_integer(n, b)
    integer, intent(in) :: n
    type(shape), intent(in) :: b
    by_integer%v = [1d0*n, 1d0*b%n]
  end function
  type(shape) function by_real(x, b)
    real(8), intent(in) :: x
    type(shape), intent(in) :: b
    by_real%v = [-x]
  end function
  integer function any_text(s, bytes)
    character(*), intent(in) :: s
    integer(1), intent(inout) :: bytes(200)
    if (len(s) > 0) bytes(:len(s)) = transfer(s, bytes)
    any_text = len(s)
  end function
  integer function fixed_text(s, bytes)
    character(3), intent(in) :: s
    integer(1), intent(inout) :: bytes(200)
    fixed_text = any_text(s, bytes)
  end function
  integer function sized_text(s, bytes)
    integer(1), intent(inout) :: bytes(:)
    character(size(bytes)/50), intent(in) :: s
    sized_text = any_text(s, bytes)
  end function
  real(8) function corners(x, y)
    real(8), intent(in) :: x(*), y(2, *)
    corners = x(4) + 10*y(2, 2)
  end function
  subroutine repeat(f, work, n)
    interface
      real(4) function f(i, y, rest, count, flag)
        integer, intent(in) :: i
        real(8), intent(in) :: y(:)
        real(8), intent(inout) :: rest(*)
        integer(2), intent(inout) :: count
        logical, intent(in), optional :: flag
      end function
    end interface
    real(8), intent(inout) :: work(8)
    integer(2), intent(inout) :: n
    integer :: i
    do i = 1, 6
      work(1) = f(i, work(2:4:1 + mod(i, 2)), work(5 + i/4:), n)
    end do
  end subroutine
  integer function sides(this)
    class(shape), intent(in) :: this
    sides = 0
  end function
  integer function four(this)
    class(square), intent(in) :: this
    four = 4
  end function
  subroutine grow(by, this)
    integer, intent(in) :: by
    class(shape), intent(inout) :: this
    this%n = this%n + by*this%sides()
  end subroutine
  subroutine renew(lower, n)
    integer, intent(in) :: lower, n
    if (allocated(rho)) deallocate (rho)
    allocate (rho(lower:lower + n - 1, 2), source=1d0*n)
    some => rho(lower, :)
  end subroutine
  integer function first(x)
    real(8), allocatable, intent(in) :: x(:, :)
    first = lbound(x, 1)
  end function
  subroutine add(x)
    real(8), intent(in) :: x(:, :)
    rho = rho + x
  end subroutine
  subroutine spin(flags)
    integer, volatile :: flags(2)
    flags(1) = 1
    do while (flags(2) == 0)
    end do
    signal = signal + 1
  end subroutine
  integer function which_integer(x) result(n)
    integer, intent(in) :: x
    n = 1
  end function
  integer function which_single(x) result(n)
    real(4), intent(in) :: x
    n = 2
  end function
  integer function which_double(x) result(n)
    real(8), intent(in) :: x
    n = 3
  end function
  integer function which_array(x) result(n)
    real(8), intent(in) :: x(:)
    n = 4
  end function
  integer function which_shape(x) result(n)
    class(shape), intent(in) :: x
    n = 5
  end function
end module
"""
# A final procedure hides what any routine touches, so this has a build of its own.
FINALISED = """
module state
  integer :: finals = 0
  type :: counted
    real(8) :: x = 7, y = 8
  contains
    final :: count_final
  end type
contains
  subroutine count_final(this)
    type(counted), intent(inout) :: this
    finals = finals + 1
  end subroutine
  type(counted) function make(n, x)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    if (n < 0) error stop 'negative'
    make%x = sum(x)
  end function
end module
"""
ROUTINES = [*(f"echo_{name}" for name in TYPES), "renew", "first", "add", "spin", "grow", "which"]
ROUTINES += ["any_text", "fixed_text", "sized_text", "corners", "repeat"]
TEXTS = ["", "a", "abc", "abc  ", "abcdefg", "éé", "é" * 70, "a\0", "a\0b", "\udc80", b"ab", 1]
SIGNALLING = np.array(0x7FA00001, np.uint32).view(np.float32)[()]
VALUES = [
    *(0, -1, 127, 128, -129, 2**15, 2**31 - 1, 2**31, 2**60 + 2**36 + 1, -(2**63), 2**63, 2**70),
    *(0.1, -0.0, 1e-46, 3.5e38, np.inf, np.nan, 1 + 2j, complex(0, 1e39), True, False, np.True_, "1", None, [1]),
    *(kind(limit) for code in "bBhHiIlLqQ" for kind in [np.dtype(code).type] for limit in (1, np.iinfo(code).max)),
    *(np.dtype(code).type(value) for code in "efdgFDG" for value in (0.1, -np.inf)),
    *(SIGNALLING, np.int8(-128), np.complex64(1 + 0.1j), np.timedelta64(1), np.array(1.5)),
]


@pytest.fixture(scope="module")
def k(project, binding):
    manifest = 'SOURCES("a.f90")\n' + "\n".join(f"ROUTINE({name}, {name})" for name in ROUTINES)
    return fortlane.load(project(manifest, {"a.f90": SOURCE}), binding=binding)


def outcome(function, *arguments):
    try:
        with warnings.catch_warnings(action="ignore"):
            return pickle.dumps(function(*arguments))
    except (TypeError, ValueError) as error:
        return type(error), str(error)


def python_calls(work):
    """Return the names of fortlane's functions that `work` runs."""
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        work()
    finally:
        sys.setprofile(None)
    return names[1:]


@pytest.mark.parametrize("name", TYPES)
def test_a_scalar_argument_arrives_as_python_converts_it(k, name):
    entry = getattr(k, f"echo_{name}")
    for value in VALUES:
        ours, theirs = np.zeros(16, np.int8), np.zeros(16, np.int8)
        assert outcome(entry, value, ours) == outcome(entry.__call__, value, theirs), repr(value)
        assert ours.tobytes() == theirs.tobytes(), repr(value)


@pytest.mark.parametrize("name", [*TYPES, *(f"all_{name}" for name in TYPES)])
def test_a_variable_is_assigned_and_read_as_python_does_it(k, name):
    m, results = k.modules.state, []
    arrays = [np.array([1, 100], dtype) for dtype in ("i1", "i4", "q", "f4", ">f8", "f8", "c8", "?")]
    for value in (*VALUES, *arrays, *(array[::-1] for array in arrays), np.ones(3), np.ones((2, 1))):
        for assign, read in ((setattr, getattr), (type(m)._assign, type(m).__getattr__)):
            type(m)._assign(m, name, False if "l" in name[-2] else 0)
            results.append((outcome(assign, m, name, value), outcome(read, m, name)))
        assert results[-1] == results[-2], repr(value)


@pytest.mark.parametrize("name", ["any_text", "fixed_text", "sized_text"])
def test_a_string_arrives_as_python_converts_it(k, name):
    entry, m = getattr(k, name), k.modules.state
    for value in TEXTS:
        ours, theirs = np.zeros(200, np.int8), np.zeros(200, np.int8)
        assert outcome(entry, value, ours) == outcome(entry.__call__, value, theirs), repr(value)
        assert ours.tobytes() == theirs.tobytes(), repr(value)
        m.title = "before"
        ours = outcome(setattr, m, "title", value), m.title
        m.title = "before"
        assert ours == (outcome(m._assign, "title", value), m.__getattr__("title"))


def test_an_assumed_size_takes_the_shapes_that_python_takes(k):
    shapes = [(), (4,), (2, 2), (4, 1), (2, 2, 2)]
    arrays = [np.arange(float(np.prod(shape))).reshape(shape, order=order) for shape in shapes for order in "CF"]
    for x, y in itertools.product(arrays, repeat=2):
        assert outcome(k.corners, x, y) == outcome(k.corners.__call__, x, y)


def test_a_module_array_is_taken_unless_the_routine_uses_it(k):
    m = k.modules.state
    k.renew(1, 2)
    other = m.apart.reshape(2, 2, order="F")
    k.add(other)
    assert python_calls(lambda: k.add(other)) == []
    assert m.rho.tolist() == [[4, 4], [4, 4]]


def test_a_result_is_finalised_as_often_as_through_python(project):
    k = fortlane.load(project('SOURCES("a.f90") ROUTINE(make, make)', {"a.f90": FINALISED}))
    m, seen = k.modules.state, []
    for make in (k.make, k.make.__call__):
        m.finals = 0
        made = make(2, np.ones(2))
        seen.append([made.x, made.y, m.finals])
        del made
        for n, error in ((3, ValueError), (-1, fortlane.FortranError)):
            with pytest.raises(error):
                make(n, np.ones(2))
        gc.collect()
        seen[-1].append(m.finals)
    assert seen[0] == seen[1] and seen[0][:2] == [2, 8]


def test_an_operator_is_chosen_anew_for_each_kind_of_operand(k):
    one = k.types.shape(n=5)
    for _ in range(2):
        assert [(x * one).v.tolist() for x in (2, 2.0, 3)] == [[2, 5], [-2], [3, 5]]
        with pytest.raises(TypeError):
            one * 2


@pytest.mark.parametrize("last", [(0.1, 3), 0.1, (np.float32(2), np.int8(1)), (1, 2**15), (1e39, 1), None, (1, 2, 3)])
def test_a_callback_gets_and_gives_the_same_each_time(k, monkeypatch, last):
    def run():
        work, seen = np.arange(8.0), []

        def function(i, y, rest, count, flag):
            seen.append((i, y.tolist(), y.flags.writeable, rest.shape, count, flag))
            rest += i
            return last if i == 6 else (i / 3, count + 1)

        return outcome(k.repeat, function, work, 0), seen, work.tobytes()

    ours = run()
    monkeypatch.setattr(k._library.host, "callback_arguments", lambda *_: None)
    assert ours == run()
    assert ours[1][-1] == (6, [1, 2, 3], False, (3,), 5, None)


def test_the_usual_cases_run_no_python(k):
    m, bytes_, square = k.modules.state, pickle.loads(pickle.dumps(np.zeros(16, np.int8))), k.types.square(v=[1, 2])
    values, number, grow = np.ones((3, 2), order="F"), np.float32(2), square.grow
    text = np.zeros(200, np.int8)
    k.renew(1, 3)

    def work():
        k.echo_r8(number, bytes_), k.grow(1, square), grow(1)
        m.r4, m.all_r8, m.rho, m.one.n, square.v = m.r8, number, values, square.n, 0
        k.corners(values, m.apart)
        m.title = m.title[: k.fixed_text("a", text)]
        return m.all_r8, m.rho, m.some, square.v

    work()
    assert python_calls(work) == []


def test_views_follow_each_allocation_and_keep_the_old_ones(k):
    m, views = k.modules.state, []
    for lower, n in itertools.product((1, -2), (3, 3, 0, 50)):
        k.renew(lower, n)
        views += [(n, m.rho) for _ in range(3)]
        assert m.rho is not m.rho
        assert (k.first(m.rho), m.rho.shape) == (lower if n else 1, (n, 2))
        if n:
            assert m.some.strides == m.some.strides == (8 * n,)
            with pytest.raises(ValueError, match="overlaps `state::rho`"):
                k.add(m.rho)
    m.some = m.rho = None
    assert m.rho is None
    assert all((view == n).all() for n, view in views)


def test_a_dropped_view_holds_nothing(k):
    m = k.modules.state
    k.renew(1, 100)
    for name in ("rho", "all_r8"):
        view = [getattr(m, name) for _ in range(3)][-1][1:]
        start, size = extent_of(view)
        assert has_user_view(start, size)
        del view
        getattr(m, name), getattr(m, name)
        assert not has_user_view(start, size)
    start = m.rho.ctypes.data
    m.some = m.rho = None
    assert not k._library.glue.fortlane_is_freed(start)  # which only a pinned address can be


def test_a_view_can_be_changed_without_changing_the_next(k):
    m = k.modules.state
    for _ in range(3):
        view = m.all_r8
        assert (view.shape, view.flags.writeable) == ((2,), True)
        view.flags.writeable = False


def test_objects_have_their_own_members_and_methods(k):
    objects = [k.types.shape(n=1, v=[1]), k.types.square(n=2, v=[2, 2]), k.types.square(n=3, v=[3, 3])]
    for _ in range(3):
        for item in objects:
            item.grow(1), k.grow(by=1, this=item)
        assert [item.v.tolist() for item in objects] == [[1], [2, 2], [3, 3]]
    assert [item.n for item in objects] == [1, 26, 27]
    view = objects.pop().v
    assert [k.types.square(v=[0, 0]) for _ in range(5)] and view.tolist() == [3, 3]


def test_what_cannot_be_assigned_stays_so_after_it_has_been_read(k):
    m = k.modules.state
    stale = fortlane.allocate(m, "many", 2)[0]
    assert (m.fixed, m.fixed, k.types.shape(n=2).n, stale.n) == (3, 3, 2, 1)
    m.many = None
    with pytest.raises(AttributeError, match="is protected"):
        m.fixed = 4
    with pytest.raises(ValueError, match="has deallocated"):
        stale.n = 4
    with pytest.raises(AttributeError, match="has no `signals`"):
        m.signals = 4


def test_a_generic_name_is_resolved_anew_for_each_kind_of_argument(k):
    cases = [(1, 1), (np.float32(1), 2), (1.0, 3), (np.ones(2), 4), (k.types.square(), 5), (np.array(1.0), 3)]
    for value, number in cases * 3:
        assert k.which(value) == k.which(x=value) == number
    for value in (2**70, True, np.ones(2, np.float32), np.ones((2, 2)), k.types.shape.array(1)):
        with pytest.raises(TypeError, match="no specific procedure"):
            k.which(value)


@pytest.mark.parametrize("is_task", [False, True])
def test_a_call_lets_other_threads_run_and_their_reads_wait(k, is_task):
    m, flags = k.modules.state, np.zeros(2, np.int32)
    m.signal = m.signal * 0
    k.spin.submit(flags) if is_task else threading.Thread(target=k.spin, args=(flags,)).start()
    while not flags[0]:
        pass
    threading.Timer(0.05, flags.fill, (1,)).start()
    assert m.signal == 1
