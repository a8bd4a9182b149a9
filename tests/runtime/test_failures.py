"""Stops, failed input and output, run-time checks, signals and threads."""

import signal
import threading
import time

import numpy as np
import pytest

import fortlane

SOURCE = """module risky
  implicit none
  integer :: counter = 0
  type :: cell
    real(8) :: x
  end type
contains
  subroutine fail(how, marks)
    integer, intent(in) :: how
    logical, intent(inout) :: marks(2)
    real(8), allocatable, volatile :: a(:)  ! or an unused allocation may be dropped
    character(len=3) :: text
    integer :: n
    marks(1) = .true.
    text = 'x'
    if (how == 1) stop
    if (how == 2) stop 'same'
    if (how == 3) stop 'same'
    if (how == 4) error stop 44
    if (how == 5) open(11, file='/no/such/folder/file', status='old')
    if (how == 6) read(text, *) n
    if (how == 7) write(text, '(a)') 'too long'
    if (how == 8) print *, 'inside', stops()
    if (how == 9) deallocate(a)
    if (how == 10) allocate(a(2_8**58))
    if (how == 11) call exit(3)
    if (how == 12) marks(how) = .true.
    if (how == 13) read(text(2:), *, err=10) n
10  marks(2) = .true.
  end subroutine
  integer function stops()
    stop 'in a list'
  end function
  integer function handled(text)
    character(*), intent(in) :: text
    integer :: status
    read(text, *, iostat=status) handled
    read(text, *, err=10, end=20) handled
    return
10  handled = -10*sign(1, status)
    return
20  handled = -20*sign(1, status)
  end function
  subroutine say(n, f)
    integer, intent(in) :: n
    external :: f
    print '(i0)', n
    call f()
    print '(i0)', n + 2
  end subroutine
  subroutine count_slowly()
    integer :: seen
    seen = counter
    call nap(20000)
    counter = seen + 1
  end subroutine
  subroutine nap(microseconds)
    integer, intent(in) :: microseconds
    interface
      subroutine usleep(n) bind(c)
        integer, value :: n
      end subroutine
    end interface
    call usleep(microseconds)
  end subroutine
  subroutine grind(p, n)
    type(cell), intent(inout) :: p
    integer, intent(in) :: n
    integer :: i
    do i = 1, n
      p%x = sqrt(p%x + 2)
    end do
  end subroutine
  subroutine read_later()
    integer, asynchronous :: n
    integer :: unit
    open(newunit=unit, status='scratch', form='unformatted', asynchronous='yes')
    read(unit, asynchronous='yes') n
    wait(unit)
  end subroutine
end module

program main
  use risky
  integer :: fresh(3)
  counter = counter + 100 + sum(fresh)
  stop
end program
"""
ENTRIES = "".join(f"ROUTINE({n}, {n})" for n in ("fail", "handled", "say", "count_slowly", "nap", "main", "read_later"))


@pytest.fixture(scope="module")
def manifest(project):
    return project(
        f'SOURCES("risky.f90") {ENTRIES} PARTICLES(cell, cell) PARTICLE_OP(grind, grind)', {"risky.f90": SOURCE}
    )


@pytest.fixture
def k(manifest, binding):
    return fortlane.load(manifest, binding=binding)


@pytest.mark.parametrize(
    ("how", "line", "text"),
    [
        (1, 16, "STOP"),
        (2, 17, "STOP same"),
        (3, 18, "STOP same"),
        (4, 19, "ERROR STOP 44"),
        (5, 20, "No such file"),
        (6, 21, "Bad integer"),
        (7, 22, "End of record"),
        (8, 32, "in a list"),
        (9, 24, "DEALLOCATE unallocated"),
        (10, 25, "allocating"),
        (11, 26, "EXIT 3"),
        (13, 28, "End of file"),
    ],
)
def test_a_failure_names_its_line_and_keeps_earlier_writes(k, how, line, text):
    marks = np.zeros(2, bool)
    with pytest.raises(fortlane.FortranError, match=f"risky.f90:{line}: .*{text}"):
        k.fail(how, marks)
    assert marks.tolist() == [True, False]
    k.say(0, lambda: None)
    k.fail(0, marks)
    assert marks.all()


def test_a_failed_asynchronous_read_is_an_error_too(k):
    with pytest.raises(fortlane.FortranError, match=r"(?s)End of file.*wait\(unit\)"):
        k.read_later()


def test_debug_checks_bounds(manifest):
    with pytest.raises(fortlane.FortranError, match=r"risky.f90:27: Index '12'.*'marks'"):
        fortlane.load(manifest, debug=True).fail(12, np.zeros(2, bool))


def test_the_codes_own_error_handling_is_left_alone(k):
    assert [k.handled(text) for text in ("5", "x", " ")] == [5, -10, 20]


def test_a_main_program_runs_and_may_end_with_stop(k):
    assert k.main() is None
    assert k.modules.risky.counter == 100


def test_output_keeps_its_order(manifest, binding, python, tmp_path):
    script = """
        import os, sys, fortlane
        os.dup2(os.open(sys.argv[3], os.O_WRONLY | os.O_CREAT), 1)
        k = fortlane.load(sys.argv[1], binding=sys.argv[2])
        print(0); k.say(1, lambda: print(2)); print(4)
    """
    python(script, manifest, binding, tmp_path / "out")
    assert (tmp_path / "out").read_text().split() == ["0", "1", "2", "3", "4"]


def test_threads_take_turns_in_one_library(k):
    threads = [threading.Thread(target=k.count_slowly) for _ in range(5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert k.modules.risky.counter == 5


def test_a_call_releases_the_gil(k):
    thread, ticks = threading.Thread(target=k.nap, args=(300_000,)), 0
    thread.start()
    while thread.is_alive():
        time.sleep(0.005)
        ticks += 1
    assert ticks > 5


@pytest.mark.parametrize("backend", ["original", "threads"])
def test_a_signal_handler_that_raises_ends_a_long_op(k, backend):
    p, previous = k.cell(1_000_000), signal.signal(signal.SIGALRM, signal.default_int_handler)
    started = time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            k.grind.using(backend=backend, threads=2)(p, 10_000)  # a minute's work
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - started < 5
    small = k.cell(3)
    k.grind(small, 1)
    assert np.asarray(small["x"]).tolist() == [2**0.5] * 3


def test_a_forked_child_can_use_threads(manifest, python):
    script = """
        import os, signal, sys, fortlane
        k = fortlane.load(sys.argv[1], backend="threads", threads=2)
        p = k.cell(100_000)
        k.grind(p, 10)
        if not os.fork():
            signal.alarm(20)
            k.grind(p, 100)
            os._exit(int(p["x"][-1] != 2))
        print(os.wait()[1])
    """
    assert python(script, manifest) == "0\n"
