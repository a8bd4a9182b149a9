"""Sources as the compiler sees them, and the patched copies that are compiled in their place."""

import subprocess

import pytest

from fortlane import BuildError
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.fortran_text.patched_sources import Copies
from fortlane.compiler.frontend.read.dialect import Dialect
from fortlane.compiler.frontend.read.source import read_source


@pytest.fixture(scope="module")
def read(project):
    compiler = Toolchain.find().compiler

    def source(files, *flags):
        folder = project("", files).parent
        return read_source(folder / next(iter(files)), Dialect(tuple(flags), folder), compiler)

    return source


def test_statements_keep_the_users_file_and_line(read):
    text = "#ifdef TWO\nn = 2; m = &  ! why\n\n  & 3\n#else\nn = 1\n#endif\ninclude 'tail.inc'\n"
    source = read({"a.F90": text, "inc/tail.inc": "\nend\n"}, "-DTWO", "-Iinc")
    assert [(str(each.at), each.key) for each in source.statements] == [
        ("a.F90:2", "n=2"),
        ("a.F90:2", "m=3"),
        ("tail.inc:2", "end"),
    ]
    assert [path.name for path in source.dependencies if path.exists()] == ["a.F90", "tail.inc"]


@pytest.mark.parametrize(
    ("name", "text", "key"),
    [
        ("a.f", "      CALL F(4HOK !, N) ! why", "callf(4#'',n)"),
        ("a.f", "      CALL F(57HIT'S\n     &!, N)", "callf(57#'''',n)"),
        ("a.f", "      DATA A/2*2H'(/, B/1H!/", "dataa/2*2#''''/,b/1#''/"),
        ("a.f", "      REAL*8 H ! IT'S", "real*8h"),
        ("a.f", "      DO 10 H = 1, 2 ! (2H", "do10h=1,2"),
        ("a.f", "      PRINT *, '(2H' ! why", "print*,''"),
        ("a.f90", "call f(a, &\n  2h!&, n) ! why", "callf(a,2#'',n)"),
    ],
)
def test_a_hollerith_constant_is_taken_whole(read, name, text, key):
    assert [each.key for each in read({name: text}).statements] == [key]


def test_a_file_that_includes_itself_or_lacks_an_end_is_refused(read):
    with pytest.raises(BuildError, match="nest over"):
        read({"a.f90": "include 'a.f90'\n"})
    with pytest.raises(BuildError, match=r"a.f90:2: the file ends inside"):
        read({"a.f90": "\nsubroutine f\n"}).units  # noqa: B018


@pytest.mark.parametrize(("name", "indent"), [("a.f", " " * 6), ("a.f90", "")])
def test_a_long_patch_is_wrapped_for_the_source_form(read, tmp_path, name, indent):
    source, copies, words = read({name: f"{indent}n = 1; n = 2\n{indent}end\n"}), Copies(), "é & it's ! " * 30
    copies.insert_after(source.statements[0], ["print '(i0,a)', n, '" + words.replace("'", "''") + "'"])
    (tmp_path / name).write_bytes(copies.render(source))
    subprocess.run([*Toolchain.find().compiler, name], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"], capture_output=True, check=True).stdout.decode() == f"1{words}\n"
