"""The C of PTX's operands. Every register is a 64-bit word, which an instruction reads as its own type."""

import re


def c_name(text):
    return re.sub(r"\W", "_", text.strip())


def bits(of):
    return 1 if of == "pred" else int(of[1:])


def c_type(of):
    named = {"f32": "float", "f64": "double", "pred": "uint8_t"}
    return named.get(of) or f"{'' if of[0] == 's' else 'u'}int{bits(of)}_t"


def word(text):
    """Return the bits of a register, a literal or an address."""
    if found := re.fullmatch(r"0[fFdD]([0-9A-Fa-f]{8,16})", text):
        return f"0x{found[1]}ULL"
    return f"(u64){text.rstrip('U')}ULL" if re.match(r"-?\d", text) else f"(u64){c_name(text)}"


def read(text, of, flushes=False):
    if of == "pred":
        return f"!({word(text[1:])} & 1)" if text[0] == "!" else f"({word(text)} & 1)"
    if of[0] != "f":
        return f"(({c_type(of)}){word(text)})"
    return f"flush_{of}({of}({word(text)}))" if flushes else f"{of}({word(text)})"


def write(text, of, value, flushes=False):
    if text == "_":
        return ""
    if of[0] == "f":
        return f"{c_name(text)} = of_{of}({f'flush_{of}' if flushes else ''}({value}));"
    return f"{c_name(text)} = " + (f"({value}) & 1;" if of == "pred" else f"(u64)({c_type(of)})({value});")


def listed(text):
    """Split at the commas outside brackets."""
    return [item.strip() for item in re.findall(r"\s*(\{[^}]*\}|\([^)]*\)|[^,]+)", text) if item.strip()]


def address(text):
    base, _, offset = text.strip("[]").partition("+")
    return f"({word(base.strip())} + ({offset or 0}))"
