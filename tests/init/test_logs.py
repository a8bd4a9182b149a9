"""What is read from a build's log. No compiler runs here."""

import json
from pathlib import Path

import pytest

from fortlane.build.logs.reading import read_build
from fortlane.build.logs.vendors import LENIENT, for_gcc, last_of_each
from fortlane.cli.init.logged_sources import of_build
from fortlane.errors import ManifestError

FILES = ("a.f90", "b.F90", "main.f90", "sub/c.f", "my dir/e.f90")


@pytest.fixture
def read(tmp_path, monkeypatch):
    for name in FILES:
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("end\n")
    monkeypatch.chdir(tmp_path)

    def candidates(text, name="log", program=None):
        Path(name).write_bytes(text.replace("@@", str(tmp_path)).encode("latin-1"))
        return of_build(read_build(name), tmp_path, program, ())

    return candidates


def shown(files):
    """Each file with its flags, apart from the folder in which it was compiled."""
    here = f"{Path.cwd()}/"
    words = ([str(file.path), *file.flags[: -1 if file.is_fortran else None]] for file in files)
    return [" ".join(line).replace(here, "") for line in words]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("gfortran -O2 -Wall -g -c a.f90 -o a.o -J mods\r\n", ["a.f90 -O2 -Imods"]),
        ("gfortran -O2 \\\n\t-DX='a b' -D Y -c b.F90\n", ["b.F90 -O2 -DX=a b -DY"]),
        ('[3/9] ccache /opt/bin/gfortran-13 -c "my dir/e.f90" 2>&1 | tee out\n', ["my dir/e.f90"]),
        ("echo caf\xe9 it's\n(cd sub && gfortran -I../x -c c.f); f95 -c a.f90\n", ["sub/c.f -Ix", "a.f90"]),
        ("make[1]: Entering directory '@@/sub'\nf77 -c c.f\nmake[1]: Leaving directory '@@/sub'\n", ["sub/c.f"]),
        ("make: Verzeichnis '@@/sub' wird betreten\ngfortran -c c.f\n", ["sub/c.f"]),
        ("echo \"  FC  \" a.o;gfortran -c -o a.o `test -f 'c.f' || echo 'sub/'`c.f\n", ["sub/c.f"]),
        ("/bin/bash ./libtool --tag=FC --mode=compile gfortran -O1 -c -o a.lo a.f90\n", ["a.f90 -O1"]),
        ("gfortran -O3 -O1 -DA=1 -UA -fno-automatic -fautomatic -c a.f90\n", ["a.f90 -O1 -UA -fautomatic"]),
        ("gfortran -c *.f90\n", ["a.f90", "main.f90"]),
        ("echo gfortran -c b.F90\ngfortran -c a.f90", ["a.f90"]),
        ("gfortran -c a.f90 # -fdefault-real-8; gfortran -c b.F90\n", ["a.f90"]),
        ('FC=${NO_FC:-f95}\nexport F="-O1 -DX"\nF+=" -DY"\n$FC $F "-DZ=$FC" -c a.f90\n', ["a.f90 -O1 -DX -DY -DZ=f95"]),
        ("S=\"\n  a.f90\n  b.F90\"\ngfortran -c ${S} '-DV=$S'\n", ["a.f90 -DV=$S", "b.F90 -DV=$S"]),
        ("cd sub\nf77 -Ii -c c.f\ncd ..\ngfortran -Ii -c a.f90\n", ["sub/c.f -Isub/i", "a.f90 -Ii"]),
        ("+ cd sub\n+ f77 -c c.f\n+ cd 'my dir'\n+ f95 -c e.f90\n", ["sub/c.f", "my dir/e.f90"]),
        ("cd sub; f77 -c c.f\ngfortran -Ii -c a.f90\n", ["sub/c.f", "a.f90 -Ii"]),
        ("if true; then :; fi\n  if (x) then\nF=-O1\ngfortran $F -c a.f90 -Wl,-rpath,$ORIGIN\n", ["a.f90 -O1"]),
        ("make -C sub\nf77 -c c.f\ncd 'my dir' && make\nf95 -c e.f90\n", ["sub/c.f", "my dir/e.f90"]),
        ("cp a.f90 gone.f90\ngfortran -c gone.f90\nrm gone.f90\n", ["a.f90"]),
    ],
)
def test_commands_are_split_as_a_shell_would(read, log, expected):
    assert shown(read(log).optional) == expected


def test_the_link_line_picks_the_files_and_the_libraries(read):
    log = """gfortran -c a.f90 b.F90 main.f90
    gfortran -c sub/c.f -o other.o
    ar rcs libmine.a b.o
    mpif90 main.o a.o -L. -lmine -llapack /opt/x/libx.so -o big
    gfortran other.o -o small
    """
    found = read(log)
    assert (shown(found.wanted), shown(found.optional), found.depends) == (["main.f90", "a.f90"], ["b.F90"], ["mpi"])
    assert found.link[1:] == ["-llapack", "/opt/x/libx.so"]
    assert shown(read(log, program="small").wanted) == ["sub/c.f"]
    with pytest.raises(ManifestError, match="Did you mean `small`"):
        read(log, program="smal")


@pytest.mark.parametrize(
    ("compiler", "depends"),
    [
        ("mpif90", ["mpi"]),
        ("h5fc", ["hdf5"]),
        ("h5pfc", ["mpi", "hdf5"]),
        ("gfortran `nf-config --fflags`", ["netcdf"]),
    ],
)
def test_wrappers_become_dependencies(read, compiler, depends):
    assert read(f"{compiler} -c a.f90\n").depends == depends


def test_a_separate_preprocessor_is_traced_to_its_source_unless_something_edits_its_output(read):
    (file,) = read("cpp -P -DX b.F90 > tmp.f\ngfortran -c tmp.f\nrm tmp.f\n").optional
    assert (file.path.name, file.cpp, file.flags[0], "-nocpp" in file.flags) == (
        "b.F90",
        ("-DX",),
        "-ffixed-form",
        True,
    )
    (file,) = read("gfortran -cpp -DX -E a.f90 -o pp.f90\ngfortran -fpreprocessed -c pp.f90\n").optional
    assert (file.path.name, file.cpp, {"-DX", "-cpp"} <= {*file.flags}) == ("a.f90", None, True)
    for edit in ("cpp b.F90 > t.f90; sed -i s/a/b/ t.f90", "cpp b.F90 | sed s/a/b/ > t.f90"):
        with pytest.raises(ManifestError, match=r"(?s)t\.f90, which does not exist.*generates"):
            read(f"{edit}\ngfortran -c t.f90 a.f90\n")


@pytest.mark.parametrize(
    ("flags", "kept", "lost"),
    [
        ("-r8|-convert big_endian|-xHost|-warn all", "-fdefault-real-8 -fdefault-double-8 -fconvert=big-endian", ""),
        ("-real-size 64|-i8|-ftz", "-fdefault-real-8 -fdefault-double-8 -fdefault-integer-8", "-ftz"),
        ("-assume byterecl,bscc|-convert vaxd|-qopenmp|-fpp", "-fbackslash -fopenmp -cpp", "-convert vaxd"),
        ("-Mfree|-byteswapio|-Msave|-Mdaz|-Kieee", "-ffree-form -fconvert=big-endian -fno-automatic", "-Mdaz"),
        ("-r8|-i8|-save|-r4|-convert swap|-convert native|-auto", "-fdefault-integer-8 -frecursive", ""),
        ("-r16|-Mr8intrinsics", "-fdefault-real-16 -fdefault-double-8", "-Mr8intrinsics"),
        ("-s real64|-eZ|-WF,-DX,-DY|-qzerosize", "-fdefault-real-8 -fdefault-double-8 -cpp -DX -DY", "-qzerosize"),
        ("-openmp|-132|-double-size 128", "-fopenmp -ffixed-line-length-132", "-double-size 128"),
    ],
)
def test_flags_of_other_vendors_are_translated_or_named(flags, kept, lost):
    assert for_gcc(flags.split("|"), True, False) == ([*LENIENT, *kept.split()], [lost] * bool(lost))


def test_no_flag_that_runs_a_program_is_kept(read):
    flags = "-fplugin=./x.so -B/tmp/x -wrapper ./x -specs=x -Wp,-fplugin=x.so -Wl,-plugin=x $(touch ran) -fuse-ld=x"
    (file,) = read(f"touch ran\ngfortran {flags} -c a.f90\n").optional
    assert shown([file]) == ["a.f90"]
    assert {"-fplugin=./x.so", "-B/tmp/x", "$(touch ran)"} <= {*file.lost}
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("log", "is_doubted"),
    [
        ("[1/2] gfortran -c a.f90\n[2/2] gfortran a.o\n", False),
        ("[1/2] gfortran -c a.f90\n", True),
        ("[ 50%] Building a.o\ngfortran -c a.f90\n", True),
        ("make[1]: Entering directory '@@'\ngfortran -shared a.f90\n", True),
        ("gfortran -c a.f90 main.f90\ngfortran -o run main.o", True),
    ],
)
def test_a_log_that_may_be_cut_short_gets_a_comment(read, log, is_doubted):
    assert ["cut short" in note for note in read(log).notes] == [True] * is_doubted


def test_an_unknown_wrapper_is_read_and_named_and_a_makefile_is_no_log(read):
    (file,) = read("tau_f90.sh -DX -imacros sub/c.f -c a.f90\ngrep -c x main.f90\n").optional
    assert (shown([file]), file.lost) == (["a.f90 -DX"], ("-imacros sub/c.f", "those that tau_f90.sh adds"))
    with pytest.raises(ManifestError, match="Makefile describes a build"):
        read("all:\n\tgfortran $(FLAGS) a.f90\n", "Makefile")


def test_folders_keep_their_order_while_later_flags_win():
    assert last_of_each(["-Ia", "-Ib", "-Ia", "-O1", "-DX=1", "-O2", "-DX=2"]) == ["-Ia", "-Ib", "-O2", "-DX=2"]


def test_a_database_takes_commands_arguments_and_the_link_lines_of_cmake(read):
    Path("CMakeFiles/run.dir").mkdir(parents=True)
    Path("CMakeFiles/run.dir/link.txt").write_text("gfortran CMakeFiles/run.dir/a.o @more -o run\n")
    Path("more").write_text("-lz")
    entries = [
        {"directory": "@@", "command": "gfortran -O1 -c a.f90 -o CMakeFiles/run.dir/a.o", "file": "a.f90"},
        {"directory": "sub", "arguments": ["gfortran", "-c", "c.f"], "file": "c.f"},
    ]
    found = read(json.dumps(entries), "compile_commands.json")
    assert (shown(found.wanted), found.link) == (["a.f90 -O1"], ["-lz"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("[]", "is empty"),
        ('[{"directory": "@@", "command": "gfortran -c a.', "cut short"),
        ('[{"file": "a.f90"}]', "entry 1 .* lacks"),
        ('[{"directory": "/no/such", "command": "gfortran -c a.f90"}]', "another folder"),
        ("make: Nothing to be done for 'all'.\n", "no command that compiles Fortran"),
        ("gfortran -c x.f90\ngfortran -c y.f90\n", "another folder"),
        ("gfortran -c a.f90\ngfortran -O2 -fdefa", "cut short"),
        ("gfortran -c a.f90\ngfortran -c b.F", "cut short"),
        ("gfortran -c a.f90\nar rcs lib.a a", "cut short"),
        ("gfortran -c a.f90\ngfortran -O2 \\\n", "cut short"),
        ("gfortran -c a.f90\nmake: *** [all] Error 1\n", "failed here"),
        ("gfortran -c a.f90\ngfortran a.o main.o\n", "lacks the command that makes main.o"),
        ("for f in a b; do gfortran -c $f; done\n", "shell variable"),
        ("gfortran $NO_FLAGS -c a.f90\n", "shell variable .NO_FLAGS"),
        ("$NO_FC -c a.f90\n", "shell variable .NO_FC"),
        ("F=-O2\nif [ $1 = d ]\nthen\n  F=-fdefault-real-8\nfi\ngfortran $F -c a.f90\n", "shell variable .F"),
        ("F=-O2\n[ -n $D ] && F=-DX\ngfortran $F -c a.f90\n", "shell variable .F"),
        ("F=-O2\n. ./site.sh\ngfortran $F -c a.f90\n", "shell variable .F"),
        ("if [ $1 ]; then\n gfortran -DX a.f90\nelse\n gfortran a.f90\nfi\n", "two branches"),
        ("case $1 in\n a) gfortran -DX a.f90;;\n *) gfortran a.f90;;\nesac\n", "two branches"),
        ("gfortran -c a.f90 -O2 -DX\ngfortran -c b.F90 -O2", "cut short"),
    ],
)
def test_a_bad_log_gets_its_cause(read, text, cause):
    with pytest.raises(ManifestError, match=cause):
        read(text)
