"""What a main program would do for the Fortran: pass on its flags and its command line, and close its files."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fortlane
from fortlane.build.toolchain import Toolchain

OPTIONS = """subroutine report(path)
  character(*) :: path
  character(8) :: card
  card = '1,22,333'
  i = -1
  j = -1
  read (card, '(2i5)', iostat=ios) i, j
  open (10, file=path//'.txt')
  write (10, '(3i6, f5.1)') i, j, ios, -0.01
  open (12, file=path//'.txt', iostat=ios)
  write (10, *) ios
  close (12)
  close (10)
  open (10, file=path//'.bin', form='unformatted')
  write (10) (k, k = 1, 9)
  close (10)
end
"""
FILES = """module state
  integer :: log = 0
end module
subroutine words(count, second, whole, old)
  integer, intent(out) :: count
  character(20), intent(out) :: second, whole, old
  count = command_argument_count()
  call get_command_argument(1, second)
  call get_command(whole)
  call getarg(0, old)
end
integer function first(path, unit)
  character(*) :: path
  integer :: unit
  logical :: busy
  inquire (file=path, opened=busy)
  if (busy) stop 'busy'
  if (unit == 0) open (newunit=unit, file=path)
  if (unit > 0) open (unit, file=path)
  read (unit, *) first
  if (first < 1) stop 'not positive'
  close (unit)
end
integer function next(path)
  character(*) :: path
  open (21, file=path)
  read (21, *) next
  if (next < 1) stop 'not positive'
end
subroutine note(path, value)
  use state
  character(*) :: path
  integer :: value
  if (log == 0) open (newunit=log, file=path)
  write (log, '(i0)') value
  flush (log)
  if (value < 1) stop 'not positive'
end
program deck
  character(500) :: path
  call get_command_argument(1, path)
  open (22, file=path)
  read (22, *) i
  if (i /= 1) stop 'not at the start'
end
"""
ENTRIES = " ".join(f"ROUTINE({name}, {name})" for name in ("report", "words", "first", "next", "note", "deck"))
UNUSUAL = "-std=legacy -fno-sign-zero -fconvert=swap -frecord-marker=8 -fmax-subrecord-length=16"


@pytest.fixture(scope="module")
def manifest(project):
    return project(f'SOURCES("*.f90") {ENTRIES}', {"options.f90": OPTIONS, "files.f90": FILES})


@pytest.fixture(scope="module")
def k(manifest):
    return fortlane.load(manifest)


def test_each_load_reads_and_writes_as_a_program_with_its_flags_does(k, project, tmp_path):
    def written(name):
        return [(tmp_path / f"{name}.{suffix}").read_bytes() for suffix in ("txt", "bin")]

    manifest = project(f'SOURCES("a.f90") FFLAGS("{UNUSUAL}") ROUTINE(report, report)', {"a.f90": OPTIONS})
    (tmp_path / "main.f90").write_text(f"{OPTIONS}call report('program')\nend\n")
    outputs = []
    for load, flags in ((fortlane.load(manifest), UNUSUAL.split()), (k, [])):
        subprocess.run([*Toolchain.find().compiler, *flags, "main.f90"], cwd=tmp_path, check=True)
        subprocess.run(["./a.out"], cwd=tmp_path, check=True)
        load.report(str(tmp_path / "load"))
        assert written("load") == written("program")
        outputs.append(written("load"))
        for path in [*tmp_path.glob("*.txt"), *tmp_path.glob("*.bin")]:
            path.unlink()
    assert outputs[0][0] != outputs[1][0]


def test_each_load_has_its_own_command_line(manifest, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["run.py", "-v"])
    default, given = fortlane.load(manifest), fortlane.load(manifest, argv=["code", Path("in put"), b"", "3"])
    assert tuple(default.words()) == (1, "-v", "run.py -v", "run.py")
    assert tuple(given.words()) == (3, "in put", "code in put  3", "code")


@pytest.mark.parametrize(
    ("argv", "error"), [("code input", TypeError), (["code", 3], TypeError), ([], ValueError), (["a\0"], ValueError)]
)
def test_a_bad_command_line_is_refused(manifest, argv, error):
    with pytest.raises(error, match="argv"):
        fortlane.load(manifest, argv=argv)


@pytest.mark.parametrize("unit", [0, 11])
def test_a_retry_reads_a_corrected_file_from_its_start_even_in_another_load(k, manifest, tmp_path, unit):
    deck = tmp_path / "deck"
    for retrying in (k, fortlane.load(manifest)):
        deck.write_text("0\n9\n")
        with pytest.raises(fortlane.FortranError, match="not positive"):
            k.first(str(deck), unit)
        deck.write_text("5\n9\n")
        assert retrying.first(str(deck), unit)[0] == 5


def test_a_unit_from_an_earlier_call_keeps_its_place_after_a_failure(k, tmp_path):
    deck = tmp_path / "deck"
    deck.write_text("1\n0\n3\n")
    assert k.next(str(deck)) == 1
    with pytest.raises(fortlane.FortranError):
        k.next(str(deck))
    assert k.next(str(deck)) == 3


def test_a_log_that_a_failed_call_opened_goes_on_and_failures_use_up_no_descriptors(k, tmp_path):
    log, before = tmp_path / "log", len(os.listdir("/proc/self/fd"))
    with pytest.raises(fortlane.FortranError):
        k.note(str(log), 0)
    k.note(str(log), 1)
    for number in range(100):
        (deck := tmp_path / f"deck{number}").write_text("0\n")
        with pytest.raises(fortlane.FortranError):
            k.first(str(deck), 0)
    k.note(str(log), 2)
    assert log.read_text() == "0\n1\n2\n"
    assert len(os.listdir("/proc/self/fd")) <= before + 17


def test_a_main_program_runs_twice(manifest, tmp_path):
    (tmp_path / "deck").write_text("1\n2\n")
    k = fortlane.load(manifest, argv=["deck", tmp_path / "deck"])
    assert [k.deck(), k.deck()] == [None, None]
