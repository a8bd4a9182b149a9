"""Reading manifests, and what is said of bad ones."""

import pytest

from fortlane import ManifestError
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.frontend.read.manifest import read_manifest

FILES = {"a.f90": "", "src/b.f": "", "src/c.f": "", "odd [1].f90": "", "timer.c": "", "timer.o": ""}


@pytest.fixture(scope="module")
def read(project):
    compiler = Toolchain.find().compiler
    return lambda text, more=None: read_manifest(project("", FILES | {"kernels.h": text} | (more or {})), compiler)


def test_every_entry_is_read(read):
    manifest = read(
        """SOURCES("a.f90", "src/*.f",
                   "a.f90", "odd [1].f90")   /* one file twice */
        FFLAGS("-O3 -DNAME='a b'", "-g") LINK("-llapack"); DEPENDS("mpi")
        #include "more.h"
        #ifdef ABSENT
        ROUTINE(never, never)
        #endif
        PARTICLES(Ion, (real(8) :: x(3), v(3); integer :: id))
        PARTICLE_OP(push, Mover :: Push_One, particles=ion, random=(ran3))  // a comment
        LOOP_OP(advect, step, over=(K, j), line=(120,188), private=w, independent=(grid%a, b), pure=(f))
        """,
        {"more.h": "\nROUTINE(linux, unix)"},
    )
    assert [listed.path.name for listed in manifest.sources] == ["a.f90", "b.f", "c.f", "odd [1].f90"]
    assert [path.name for path in manifest.files] == ["kernels.h", "more.h"]
    assert (manifest.fflags, manifest.link, list(manifest.depends)) == (
        ("-O3", "-DNAME=a b", "-g"),
        ("-llapack",),
        ["mpi"],
    )
    assert manifest.particles[0].members == ("real(8) :: x(3), v(3)", "integer :: id")
    routine, push, loop = manifest.entries
    assert (routine.driver, routine.kernel, str(routine.at)) == ("linux", "unix", "more.h:2")
    assert (push.kernel, push.particles, push.random, push.at.line) == ("mover::push_one", "ion", ("ran3",), 9)
    assert (loop.over, loop.lines, loop.private, loop.independent, loop.pure) == (
        ("k", "j"), (120, 188), ("w",), ("grid%a", "b"), ("f",),
    )  # fmt: skip


def test_a_file_is_compiled_once_for_each_set_of_options_and_a_plain_wildcard_yields(read):
    manifest = read(
        """SOURCES("src/*.f", "a.f90", "*.c") SOURCES("src/b.f", "a.f90", flags="-O0 -DX='a b'")
        SOURCES(cpp="", "src/b.f") SOURCES("src/b*.f", cpp="") CFLAGS("-DC") CXXFLAGS("-DD")"""
    )
    assert [(listed.path.name, listed.flags, listed.cpp, listed.repeat) for listed in manifest.sources] == [
        ("c.f", (), None, 0),
        ("a.f90", (), None, 0),
        ("b.f", ("-O0", "-DX=a b"), None, 0),
        ("a.f90", ("-O0", "-DX=a b"), None, 1),
        ("b.f", (), (), 1),
    ]
    assert (manifest.c_sources[0].path.name, manifest.cflags, manifest.cxxflags) == ("timer.c", ("-DC",), ("-DD",))


def test_a_mark_crlf_tabs_and_latin_1_change_nothing(read):
    manifest = read(b'\xef\xbb\xbfSOURCES("a.f90")\r\n/* gr\xfcn */\r\n\tROUTINE(\tf,\tg)\r\n')
    assert [(entry.driver, entry.kernel, entry.at.line) for entry in manifest.entries] == [("f", "g", 3)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ROUTIN(f, f)", "Did you mean `ROUTINE`"),
        ("routine(f, f)", "Did you mean `ROUTINE`"),
        ("ROUTINE(f)", r"Write it like ROUTINE\(setup"),
        ("ROUTINE(f, f", "never closed"),
        ("ROUTINE(f, 2f)", "`2f` is not valid"),
        ("ROUTINE(f, f, over=i)", "It takes none"),
        ("ROUTINE(f, f) ROUTINE(F, g)", "already defined at kernels.h:2"),
        ("LOOP_OP(f, f, over=i) ROUTINE(f, f)", "Remove the ROUTINE at kernels.h:2"),
        ("ROUTINE(modules, f)", "k.modules"),
        ("ROUTINE(resident, f)", "k.resident"),
        ("ROUTINE(random_state, f)", "k.random_state"),
        ("LOOP_OP(f, f)", "needs `over=`"),
        ("LOOP_OP(f, f, ovr=i)", "Did you mean `over`"),
        ("LOOP_OP(f, f, over=i, j)", "parentheses"),
        ("LOOP_OP(f, f, over=i, over=j)", "given twice"),
        ("LOOP_OP(f, f, over=i, line=x)", "`x` is not valid"),
        ("PARTICLES(ion, t) PARTICLE_OP(f, f, particles=ions)", "Did you mean `ion`"),
        ("PARTICLES(ion)", "a name and a type"),
        ('SOURCES("aa.f90")', "Did you mean `a.f90`"),
        ('SOURCES("*.o")', "takes Fortran, C and C.*LINK"),
        ('SOURCES("timer.c", cpp="")', "`cpp=` is for Fortran"),
        ('SOURCES("a.f90", flag="-g")', "Did you mean `flags`"),
        ('SOURCES("a.f90", flags=-g)', "takes quoted strings"),
        ('SOURCES("a.f90", flags="-g", flags="-w")', "given twice"),
        ('SOURCES("a.f90") SOURCES(flags="-g")', "for no files"),
        ("SOURCES(a.f90)", "quoted strings"),
        ("SOURCES(src/*.f)", "opens a comment"),
        ("SOURCES(src/*.f)\nROUTINE(f, f) /* swallowed */", "opens a comment"),
        ('FFLAGS("-D\'")', "cannot be split"),
        ('#include "absent.h"', "absent.h: No such file"),
        ('#include "kernels.h"', "nested depth"),
        ("! a Fortran comment", "does not start an entry"),
    ],
)
def test_a_mistake_gets_its_line_and_a_remedy(read, line, message):
    with pytest.raises(ManifestError, match=f"(?s)kernels.h:2: .*{message}"):
        read(f'SOURCES("a.f90")\n{line}\n')


def test_sources_are_required(read):
    with pytest.raises(ManifestError, match="no sources"):
        read("")
