"""Translate a file of PTX to C, and build a library that has a function for each kernel."""

import ctypes
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from device.emulator.instructions import Instruction
from device.emulator.operands import c_name, listed, read, word
from fortlane.build.locks import locked

LIBRARY = "emulated.so"
FLAGS = ["-O0", "-w", "-shared", "-fPIC", "-fwrapv", "-ffp-contract=off", "-frounding-math", "-fno-strict-aliasing"]
PARAMETER_BYTES = 4096
_VARIABLE = re.compile(
    r"\.[bsuf](\d+)\s+(?:\.ptr\s+(?:\.\w+\s+)*?\.align \d+\s+)?([\w$%]+)(?:\[(\d*)\])?\s*(?:=(.*))?$", re.DOTALL
)
_PIECE = re.compile(r"\s*(?:([{}])|([\w$]+):\s*\.branchtargets([^;]*);|([\w$]+):|([^;]*);)")
_FUNCTION = re.compile(
    r"(?ms)^(?:\.\w+ )*\.(entry|func)\s*(?:\(([^)]*)\))?\s*([\w$]+)\s*\(([^)]*)\)[^;{]*(;|\{.*?^\}$(?=\s*(?:^\.|\Z)))"
)


class Variable(NamedTuple):
    name: str
    bits: int
    count: int
    values: str | None

    @classmethod
    def of(cls, declaration):
        bits, name, count, values = _VARIABLE.search(declaration.strip()).groups()
        return cls(c_name(name), int(bits), int(count or 1), values)

    @property
    def size(self):
        return self.bits // 8 * self.count


def _statement(text):
    if text.startswith(".reg"):
        groups = re.findall(r"([%\w]+)(?:<(\d+)>)?\s*(?:,|$)", text)
        names = (f"{name}{n}" for name, count in groups for n in (range(int(count)) if count else [""]))
        return f"u64 {', '.join(f'{c_name(name)} = JUNK' for name in names)};"
    if text.startswith((".local", ".param")):
        room = Variable.of(text)
        made = f"_Alignas(64) char {room.name}[{room.size}]; memset({room.name}, 0x7b, {room.size});"
        return made + f" frame({room.name}, {room.size});" * text.startswith(".local")
    if not text or text.startswith(".pragma"):
        return ""
    if guard := re.match(r"@(\S+)\s+", text):
        return f"if ({read(guard[1], 'pred')}) {{ {Instruction(text[guard.end() :]).statement()} }}"
    return Instruction(text).statement()


def _body(text):
    at = 0
    while found := _PIECE.match(text, at):
        at, (brace, table, targets, label, statement) = found.end(), found.groups()
        if table:
            yield f"static void *{c_name(table)}[] = {{{', '.join('&&' + c_name(to) for to in listed(targets))}}};"
        else:
            yield brace or (f"{c_name(label)}:;" if label else _statement(statement))


def translated(ptx):
    ptx, lines = re.sub(r"//.*", "", ptx), ['#include "grid.c"']
    tables = list(map(Variable.of, re.findall(r"(?m)^(?:\.visible )?\.(?:global|const) [^;]*", ptx)))
    for table in tables:
        values = ", ".join(map(word, listed((table.values or "0").strip().strip("{}"))))
        lines.append(f"_Alignas(64) static uint{table.bits}_t {table.name}[{table.count}] = {{{values}}};")
    noted = " ".join(f"constant({table.name}, {table.size});" for table in tables)
    lines.append(f"__attribute__((constructor)) static void tables(void) {{ {noted} }}")
    for kind, result, name, parameters, text in _FUNCTION.findall(ptx):
        passed = list(map(Variable.of, listed(f"{result},{parameters}")))
        head = f"static void {c_name(name)}{'_' * (kind == 'entry')}({', '.join(f'char *{p.name}' for p in passed)})"
        lines += [f"{head};"] if text == ";" else [f"{head} {{ int carry = 0;", *_body(text), "}"]
        if kind == "entry":
            assert sum(parameter.size for parameter in passed) <= PARAMETER_BYTES
            lines.append(f"void {name}(char **p) {{ {name}_({', '.join(f'p[{n}]' for n in range(len(passed)))}); }}")
            lines.append(f"const int {name}_shape[] = {{{len(passed)}, {passed[0].size}, {int('bar' in text)}}};")
    return "\n".join(lines)


def load_emulated(ptx):
    """Return the library of a file of PTX, which is built beside it."""
    library, source = ptx.with_name(LIBRARY), ptx.with_name("emulated.c")
    with locked(ptx.parent):
        if not library.exists():
            source.write_text(translated(ptx.read_text()))
            subprocess.run(["gcc", *FLAGS, f"-I{Path(__file__).parent}", source, "-o", library, "-lm"], check=True)
    loaded = ctypes.CDLL(str(library))
    loaded.launch.restype = ctypes.c_char_p
    return loaded
