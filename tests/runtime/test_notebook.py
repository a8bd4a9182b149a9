"""What a notebook's cells show, from a real kernel, and Fortran's output under other streams of Python's."""

import io
import re
from contextlib import redirect_stderr, redirect_stdout
from html import unescape

import nbformat
import pytest
from nbclient import NotebookClient

import fortlane

SOURCE = """module ions
  type :: place
    integer :: zone
  end type
  type :: ion_type
    real(8) :: x(2)
    character(4) :: tag
    type(place) :: origin
  end type
contains
  subroutine push(p)
    type(ion_type), intent(inout) :: p
    p%x = p%x + 0.5d0
  end subroutine
  subroutine talk(n)
    integer, intent(in) :: n
    do i = 1, n
      print '(a,1x,a)', 'Ångström', trim(spelt(i))
    end do
  end subroutine
  character(8) function spelt(i)
    if (i < 0) stop 'negative'
    write (spelt, '(i0)') i
  end function
  subroutine complain()
    write (0, '(a)') 'too hot'
    write (*, '(a)', advance='no') 'so'
    print '(1x,a,a)', 'far', spelt(-1)
  end subroutine
  subroutine chatter(n)
    integer, intent(in) :: n
    !$omp parallel do num_threads(3)
    do i = 1, n
      print '(i0)', i
    end do
  end subroutine
end module
"""
MANIFEST = """SOURCES("a.f90") FFLAGS("-O2 -fopenmp") PARTICLES(ion, ion_type) PARTICLE_OP(push, push)
ROUTINE(talk, talk) ROUTINE(complain, complain) ROUTINE(chatter, chatter)"""
CELLS = {
    "container": "p = k.ion(1000); p['x'][:, 0] = range(1000); p['tag'] = '<b>'; p['origin']['zone'] = 7; p",
    "member": "p['x'][10:13]",
    "range": "p[20:22]",
    "particle": "p[3]",
    "empty": "k.ion(0)",
    "report": "fortlane.verify(k.push.using(backend='lanes'), p)",
    "profile": "with k.profile() as times:\n    k.push(p)\ntimes",
    "order": "print('before'); k.talk(2); print('between'); k.talk(1); print('after')",
    "last": "k.talk(2000)",
    "next": "print('own')",
    "stop": "k.complain()",
    "quiet": "fortlane.verify(k.talk, 2).ok",
}


@pytest.fixture(scope="module")
def manifest(project):
    return project(MANIFEST, {"a.f90": SOURCE})


@pytest.fixture(scope="module")
def k(manifest, binding):
    return fortlane.load(manifest, binding=binding)


@pytest.fixture(scope="module")
def outputs(manifest, tmp_path_factory):
    fortlane.load(manifest)
    sources = [f"import fortlane; k = fortlane.load({str(manifest)!r})", *CELLS.values()]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTEST_CURRENT_TEST")  # with it, the kernel treats its descriptors differently
        for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # so that no setting or kernel of the user's applies
            patch.setenv(name, str(tmp_path_factory.mktemp("jupyter")))
        NotebookClient(notebook, timeout=120, allow_errors=True, startup_timeout=120).execute()
    assert notebook.cells[0].outputs == []
    return {name: cell.outputs for name, cell in zip(CELLS, notebook.cells[1:], strict=True)}


def rows(output):
    lines = re.findall(r"<tr>(.*)</tr>", output.data["text/html"])
    return [list(map(unescape, re.findall(r"<t[hd][^>]*>([^<]*)</t[hd]>", line))) for line in lines]


def printed(outputs, stream="stdout"):
    return "".join(each.text for each in outputs if each.get("name") == stream)


def test_a_container_shows_its_first_and_last_particles(outputs):
    (shown,) = outputs["container"]
    assert "1,000 `ion` particles" in shown.data["text/html"]
    table = rows(shown)
    assert table[:2] == [["", "x", "tag", "origin%zone"], ["0", "[0, 0]", "<b>", "7"]]
    assert [row[0] for row in table[5:8]] == ["4", "...", "995"]
    assert table[-1] == ["999", "[999, 0]", "<b>", "7"]


def test_the_parts_of_a_container_show_their_values(outputs):
    assert rows(*outputs["member"]) == [["", "x"], ["0", "[10, 0]"], ["1", "[11, 0]"], ["2", "[12, 0]"]]
    assert [row[1] for row in rows(*outputs["range"])] == ["x", "[20, 0]", "[21, 0]"]
    assert rows(*outputs["particle"])[1:] == [["x", "[3, 0]"], ["tag", "<b>"], ["origin%zone", "7"]]
    assert "0 `ion` particles" in outputs["empty"][0].data["text/html"]


def test_reports_and_profiles_are_tables(outputs):
    (report,), (profile,) = outputs["report"], outputs["profile"]
    assert all("agrees with the original" in report.data[kind] for kind in ("text/html", "text/plain"))
    assert rows(report)[0][:2] == ["Variable", "Result"]
    assert rows(report)[1][1] == "same bits"
    assert [row[:2] for row in rows(profile)] == [
        ["Driver", "Calls"],
        ["push", "1"],
        ["Driver", "Loop"],
        ["push", "a.f90:11"],
    ]


def test_fortrans_output_is_in_its_own_cell_once_and_in_order(outputs):
    assert printed(outputs["order"]) == "before\nÅngström 1\nÅngström 2\nbetween\nÅngström 1\nafter\n"
    assert printed(outputs["last"]) == "".join(f"Ångström {i}\n" for i in range(1, 2001))
    assert printed(outputs["next"]) == "own\n"
    assert [each.data["text/plain"] for each in outputs["quiet"]] == ["True"]


def test_output_before_a_stop_shows_with_the_error(outputs):
    assert (printed(outputs["stop"]), printed(outputs["stop"], "stderr")) == ("so far\n", "too hot\n")
    assert outputs["stop"][-1].ename == "FortranError"


def test_output_follows_a_redirected_stream_and_comes_back(k, python, manifest):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        with pytest.raises(fortlane.FortranError, match="negative"):
            k.complain()
        k.chatter(300)
    first, *numbers = out.getvalue().splitlines()
    assert (first, sorted(map(int, numbers)), err.getvalue()) == ("so far", list(range(1, 301)), "too hot\n")
    script = """
        import contextlib, io, sys, fortlane
        k = fortlane.load(sys.argv[1])
        k.talk(1)
        with contextlib.redirect_stdout(io.StringIO()):
            k.talk(3)
        k.talk(2)
    """
    assert python(script, manifest).split()[1::2] == ["1", "1", "2"]


def test_an_error_of_the_stream_ends_the_call(k):
    class Full(io.StringIO):
        def write(self, text):
            raise OSError("no room")

    with redirect_stdout(Full()), pytest.raises(OSError, match="no room"):
        k.talk(3)
    with redirect_stdout(io.StringIO()) as out:
        k.talk(1)
    assert out.getvalue() == "Ångström 1\n"
