"""Huge sources are planned, or refused at a stated limit, in a process with little memory and a deadline."""

import pytest

SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
from pathlib import Path
import fortlane
from fortlane.build.cache import Variant
from fortlane.build.toolchain import Toolchain
from fortlane.compiler.generate import generate
try:
    generate(Path(sys.argv[1]), Variant("exact", None, False), Toolchain.find())
    print("planned")
except fortlane.UnsafeKernelError as error:
    print(error.cause)
"""
LOOP = "subroutine loop(n, x, y)\nreal(8) :: x(n), y(n)\ndo j = 1, n\n{}\nend do\nend\n"
TABLE = "function look(k)\ninteger :: table({0})\ndata table /{0}*2/\nlook = table(k)\nend\n"
TREE = "".join(f"subroutine s{n}\ncall s{n + 1}\ncall s{n + 1}\nend\n" for n in range(40)) + "subroutine s40\nend\n"
SQUARES = "".join(f"real(8), parameter :: c{n + 1} = c{n}*c{n}\n" for n in range(60))


def long_sum(terms):
    return LOOP.format("x(j) = x(j)" + "".join(f" &\n + {term}*y(j + {term % 50})" for term in range(1, terms)))


SOURCES = {
    "a sum of 1000 terms": (long_sum(1000), "planned"),
    "a sum of 5000 terms": (long_sum(5000), "over 2000 operators"),
    "a table of 60000 elements": (LOOP.format("x(j) = look(j)") + TABLE.format(60_000), "planned"),
    "a table of 5e7 elements": (LOOP.format("x(j) = look(j)") + TABLE.format(50_000_000), "over 65535 elements"),
    "a tree of empty calls": (LOOP.format("call s0") + TREE, "over 20000 statements"),
    "a chain of constants": (
        LOOP.format(f"block\nreal(8), parameter :: c0 = 1\n{SQUARES}x(j) = x(j)**c60\nend block"),
        "planned",
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_huge_source_gets_an_answer(project, python, name):
    source, answer = SOURCES[name]
    manifest = project('SOURCES("a.f90") LOOP_OP(loop, loop, over=j)', {"a.f90": source})
    assert answer in python(SCRIPT, manifest, OPENBLAS_NUM_THREADS="1")
