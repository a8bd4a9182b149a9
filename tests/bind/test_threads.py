"""Which routines a task must run on its caller's thread."""

from fortlane.build.cache import Variant
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.generate import generate

UNSEEN = {
    "subroutine": "call outside(x)",
    "function": "write(7, *) 1 + outer(x)",
    "condition": "if (x > 0) call outside(x)",
    "callee": "call s_subroutine(x)",
    "described": "x = faced(x)",
    "pointer": "call action()",
    "component": "call things(1)%act()",
    "component_function": "x = things(1)%value()",
}
SEEN = {
    "file": "open(7, file=trim(label(1:3))//'call a(b)'); write(7, *) sqrt(table(2)), real(x, 8); close(7)",
    "aliasing": "p => table(2); p = inner(x)",
    "binding": "call things(1)%bound(); p => table(1)",
}
HEAD = """module m
  type thing
    procedure(), pointer, nopass :: act => null()
    procedure(faced), pointer, nopass :: value => null()
  contains
    procedure, nopass :: bound
  end type
  interface
    real function faced(x)
      real, optional :: x
    end function
  end interface
  type(thing) :: things(2)
  procedure(), pointer :: action
  real, target :: table(3)
  real, pointer :: p
  character(9) :: label
contains
  subroutine bound()
  end subroutine
  real function inner(x)
    inner = x
  end function
"""


def keeping_thread(project, bodies, more=""):
    routines = "".join(f"subroutine s_{name}(x)\n{body}\nend subroutine\n" for name, body in bodies.items())
    entries = "".join(f"ROUTINE(s_{name}, s_{name})\n" for name in bodies)
    manifest = project(f'SOURCES("a.f90")\n{entries}', {"a.f90": f"{HEAD}{routines}end module\n{more}"})
    drivers = generate(manifest, Variant("exact", None, False), Toolchain.find()).description.drivers
    return {driver.name[2:] for driver in drivers if driver.routines[0].keeps_thread}


def test_a_routine_keeps_its_thread_if_it_calls_what_has_no_source(project):
    assert keeping_thread(project, UNSEEN | SEEN) == set(UNSEEN)


def test_so_does_one_that_may_reach_the_generator_through_a_final_procedure(project):
    more = """module noisy
      type t
      contains
        final :: done
      end type
    contains
      subroutine done(x)
        type(t) :: x
        call random_number(y)
      end subroutine
    end module"""
    assert keeping_thread(project, SEEN, more) == set(SEEN)
