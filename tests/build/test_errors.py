"""What is said when the sources cannot be built."""

import pytest

import fortlane

GOOD = """module m
  type :: t
    real, allocatable :: x(:)
  end type
contains
  subroutine setup()
  end subroutine
end module
"""


@pytest.mark.parametrize(
    ("entries", "error", "message"),
    [
        ("ROUTINE(f, setpu)", fortlane.ManifestError, "kernels.h:2: .*Did you mean `setup`"),
        ("ROUTINE(f, n::setup)", fortlane.ManifestError, "kernels.h:2: no source defines a module `n`"),
        ('SOURCES(".")', fortlane.ManifestError, r"is a folder.*\./\*\.f90"),
        ("PARTICLES(p, t)", fortlane.ManifestError, "m.f90:3: .*allocatable member `x`"),
        ("PARTICLES(p, (real(dp) :: x))", fortlane.ManifestError, "kernels.h:2: "),
        ('FFLAGS("-fno-such-flag")', fortlane.BuildError, "-fno-such-flag.*Check FFLAGS"),
        ('LINK("-lno_such_library")', fortlane.BuildError, "cannot find -lno_such_library"),
        ('DEPENDS("no-such-package")', fortlane.BuildError, "kernels.h:2: meson cannot find `no-such-package`"),
    ],
)
def test_a_wrong_entry(project, entries, error, message):
    with pytest.raises(error, match=f"(?s){message}"):
        fortlane.load(project(f'SOURCES("m.f90")\n{entries}', {"m.f90": GOOD}))


def test_a_compiler_error_points_at_the_users_line_and_a_fix_is_seen(project):
    source = "subroutine f(n)\n  implicit none\n  integer n\n  include 'body.inc'\nend\n"
    manifest = project('SOURCES("f.F90") ROUTINE(f, f)', {"f.F90": source, "body.inc": "n = 1\nn = typo\n"})
    with pytest.raises(fortlane.BuildError, match=r"body.inc:2: Symbol 'typo'.*\n +2 \| n = typo"):
        fortlane.load(manifest)
    (manifest.parent / "body.inc").write_text("n = 1\ncall absent(n)\n")
    for _ in range(2):
        with pytest.raises(fortlane.BuildError, match=r"body.inc:2: nothing defines `absent`"):
            fortlane.load(manifest)
    (manifest.parent / "body.inc").write_text("n = 5\n")
    assert fortlane.load(manifest).f(0) == 5


def test_an_error_with_two_places_is_told_at_the_first(project):
    source = GOOD + "subroutine f(n)\n  integer n\n  use m\nend\n"
    with pytest.raises(fortlane.BuildError, match=r"^a.f90:11: USE statement"):
        fortlane.load(project('SOURCES("a.f90")', {"a.f90": source}))


def test_free_form_in_a_fixed_form_file_is_recognised(project):
    with pytest.raises(fortlane.ManifestError, match=r"a.f:1 is free form"):
        fortlane.load(project('SOURCES("a.f") ROUTINE(s, s)', {"a.f": "subroutine s(x)\n x=1\nend\n"}))


def test_without_a_compiler_the_message_says_how_to_install_one(project, monkeypatch, tmp_path):
    manifest = project('SOURCES("m.f90")', {"m.f90": GOOD})
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("FC", raising=False)
    with pytest.raises(fortlane.BuildError, match=r"(?s)`gfortran` was not found.*install .*gfortran"):
        fortlane.load(manifest)


def test_wrong_settings_are_refused_before_any_work(tmp_path):
    for settings in ({"binding": "ctypes"}, {"math": "quick"}, {"vec_len": 0}, {"backend": "gpu"}, {"threads": -1}):
        with pytest.raises(ValueError, match=next(iter(settings))):
            fortlane.load(tmp_path / "absent.h", **settings)
    with pytest.raises(fortlane.ManifestError, match="no manifest"):
        fortlane.load(tmp_path / "absent.h")
    with pytest.raises(fortlane.ManifestError, match="not a bundle"):
        fortlane.load(tmp_path)
