"""Many kernels in one build, by fortlane and by gfortran alone."""

import re
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import fortlane
from fortlane.abi.names import extension_name
from fortlane.build.ahead.head_start import HeadStart
from fortlane.build.cache import Variant
from fortlane.build.ninja import compile_project
from fortlane.build.project import RUNTIME
from fortlane.build.toolchain import Toolchain
from fortlane.compiler import generate as pipeline
from fortlane.digests import SEAL, is_sealed, seal
from fortlane.loading import obtain
from fortlane.runtime.host.extension import command_line
from fortlane.runtime.kernels import expose
from fortlane.runtime.library.loaded import Library
from fortlane.runtime.library.options import Options

SHARED = Path(__file__).with_name("shared.f90").read_text()
HEAD = """FFLAGS("-ffree-line-length-none")
PARTICLES(particles, particle)
ROUTINE(start, start)
ROUTINE(finish, finish)
"""
HARNESS = """subroutine run(which, n, ps)
  use shared
{uses}
  implicit none
  integer, intent(in) :: which, n
  type(particle), intent(inout) :: ps(n)
  real(8), allocatable :: x(:), y(:), v(:, :), out(:, :)
  real(4), allocatable :: s(:)
  integer, allocatable :: id(:), cell(:)
  integer :: j
  logical :: in_arrays
  allocate (x(n), y(n), v(3, n), out(n, outputs), s(n), id(n), cell(n))
  do j = 1, n
    x(j) = ps(j)%x; y(j) = ps(j)%y; v(:, j) = ps(j)%v; out(j, :) = ps(j)%out
    s(j) = ps(j)%s; id(j) = ps(j)%id; cell(j) = ps(j)%cell
  end do
  in_arrays = .false.
  select case (which)
{cases}
  end select
  if (.not. in_arrays) return
  do j = 1, n
    ps(j) = particle(x(j), y(j), v(:, j), out(j, :), s(j), id(j), cell(j))
  end do
end subroutine
"""
# fortlane compiles a whole file with stricter flags if one op has these, so such kernels get a file of their own.
_STRICT = re.compile(r"complex|cmplx|\(0.5d0, |sin|cos|exp|tanh|\*\*")
OPS_IN_A_FILE = 15
SHORT_WAVES = {"cached_bytes": 1024, "fewest_trips": 16, "team_work": 0, "byte_work": 0, "exit_work": 0}
SOURCES = ("shared.f90", "arithmetic.f90", "functions.f90", "harness.f90")


@dataclass(frozen=True)
class Build:
    """How a batch is built. With `by_load`, `fortlane.load` does it. FORTLANE_PASSES overrides `passes`.

    With `short_waves`, even a short loop runs in many waves, and resumes after each side exit.
    """

    flags: tuple = ()
    vec_len: int | None = None
    debug: bool = False
    by_load: bool = False
    binding: str = "cffi"
    passes: str = ""
    short_waves: bool = False


@dataclass
class Planned:
    """The ops of a batch. `errors` holds what planning raised for each of the other kernels, by name."""

    generated: pipeline.Generated = field(init=False)
    errors: dict = field(default_factory=dict)
    ops: dict = field(default_factory=dict)


def write_sources(kernels, build, folder):
    """Write the sources and the manifest, and return the kernel that each (file name, line) belongs to."""
    texts, owners = dict.fromkeys(SOURCES, "") | {"shared.f90": SHARED}, {}
    for kernel in kernels:
        file = "functions.f90" if _STRICT.search(kernel.text) else "arithmetic.f90"
        first = texts[file].count("\n") + 1
        owners |= {(file, first + line): kernel for line in range(kernel.text.count("\n"))}
        texts[file] += kernel.text
    uses = (f"  use m_{kernel.name}, only: {kernel.name}" for kernel in kernels)
    cases = (
        f"  case ({number}); {kernel.call}{'; in_arrays = .true.' if kernel.form == 'arrays' else ''}"
        for number, kernel in enumerate(kernels)
    )
    texts["harness.f90"] = HARNESS.format(uses="\n".join(uses), cases="\n".join(cases))
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text or "! no kernels\n")
    write_manifest(kernels, build, folder)
    return owners


def write_manifest(kernels, build, folder):
    lines = [f'SOURCES("*.f90") FFLAGS("{" ".join(build.flags)}")', HEAD + "ROUTINE(run, run)"]
    (folder / "kernels.h").write_text("\n".join([*lines, *(kernel.entry for kernel in kernels), ""]))


def plan(build, folder):
    """Run the real pipeline once, but go on past each op that it refuses.

    The harness calls the routines of LOOP_OP entries, so they get no shims of their own.
    """
    planned, plan_ops, binder = Planned(), pipeline.plan_ops, pipeline.Binder

    def plan_one_by_one(entries, *arguments):
        for entry in entries:
            try:
                planned.ops |= {op.entry.driver: op for op in plan_ops([entry], *arguments)}
            except Exception as error:
                planned.errors[entry.driver] = error
        return list(planned.ops.values())

    def bind_accepted(manifest, *arguments):
        kept = (entry for entry in manifest.entries if entry.kind != "LOOP_OP" and entry.driver not in planned.errors)
        return binder(replace(manifest, entries=tuple(kept)), *arguments)

    with patch.multiple(pipeline, plan_ops=plan_one_by_one, Binder=bind_accepted):
        planned.generated = pipeline.generate(folder / "kernels.h", _variant(build), Toolchain.find())
    return planned


def _variant(build):
    variant = Variant("exact", build.vec_len, build.debug)
    return replace(variant, passes=f"{build.passes} {variant.passes}".strip())


def compile_batch(planned, kernels, build, folder):
    """Build the accepted kernels, and return a function that loads them. Raises fortlane.BuildError."""
    manifest = folder / "kernels.h"
    if build.by_load:
        write_manifest([kernel for kernel in kernels if kernel.name in planned.ops], build, folder)
        obtain(manifest, _variant(build), build.binding)
        return partial(fortlane.load, manifest, vec_len=build.vec_len, debug=build.debug, binding=build.binding)
    # The run-time library is compiled again if the folder holds a module that the project does not list.
    project = replace(planned.generated.project, files=_joined(planned.generated.project.files))
    listed = {name for file in project.ordered() for name in file.modules}
    for earlier in filter(is_sealed, folder.glob("built/build-*")):
        for path in [earlier / SEAL, *(path for path in earlier.glob("*.mod") if path.stem not in listed)]:
            path.unlink()
        seal(earlier)
    (folder / "built").mkdir(exist_ok=True)
    waves = {"waves.f90": _short_waves(folder)} if build.short_waves else {}
    with patch.dict(RUNTIME, waves), closing(HeadStart(folder / "built")) as ahead:
        built = compile_project(project, folder / "built", build.binding, ahead)
    extension, description = built / f"{extension_name(build.binding)}.so", planned.generated.description
    return lambda: expose(
        Library(extension, build.binding, description, Options("auto", None), None, command_line(None))
    )


def _short_waves(folder):
    """Write the run time's waves.f90 with small figures, and return its path."""
    text = RUNTIME["waves.f90"].read_text()
    for name, value in SHORT_WAVES.items():
        text, count = re.subn(rf"\b{name} = [\w*]+", f"{name} = {value}", text)
        assert count == 1, name
    (path := folder / "runtime" / "waves.f90").parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def _joined(files):
    """Return the files with several ops in each, which spares starting the compiler for every one."""
    joined = [file for file in files if not file.path.startswith("ops/")]
    for group in sorted({file.group for file in files if file.path.startswith("ops/")}):
        members = [file for file in files if file.group == group]
        for first in range(0, len(members), OPS_IN_A_FILE):
            ops = members[first : first + OPS_IN_A_FILE]
            uses = frozenset().union(*(file.uses for file in ops))
            content = b"".join(b'# 1 "%s"\n%s\n' % (file.path.encode(), file.content) for file in ops)
            joined.append(replace(ops[0], path=f"ops/{group}{first}.f90", content=content, modules=(), uses=uses))
    return joined
