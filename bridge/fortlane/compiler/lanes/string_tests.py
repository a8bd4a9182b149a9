"""Tests of a short string against a literal, as in `p(i)%kind == "std"`. Lanes make them by comparing words."""

from __future__ import annotations

from dataclasses import dataclass

from fortlane.compiler.ir import Apply, Const, Expr, Ref
from fortlane.compiler.ir.fold import ONE, integer, length_of

LONGEST = 32  # characters
_WORDS = (8, 4, 2, 1)  # bytes


@dataclass(frozen=True)
class StringTest:
    """A test whether the bytes of `string` from the offset `start` on are `text`, which is padded with blanks."""

    string: Ref
    start: int
    text: bytes

    def words(self) -> dict[int, bytes]:
        """Return pieces of one size that cover the text, by their offsets in the string. The last two may overlap."""
        length = len(self.text)
        size = next(size for size in _WORDS if size <= length)
        return {self.start + at: self.text[at : at + size] for at in (*range(0, length - size, size), length - size)}


def string_test(expr: Expr) -> StringTest | None:
    """Return the test that an `==` or a `/=` makes, if it is of this sort."""
    match expr:
        case Apply("==" | "/=", (left, right)) if left and right and not expr.rank:
            is_text = all((side.type.base, side.type.kind) == ("character", 1) for side in (left, right))
            return (_test(left, right) or _test(right, left)) if is_text else None
    return None


def _test(variable: Expr, constant: Expr) -> StringTest | None:
    span, text = _span(variable), _literal(constant)
    if span is None or text is None or not text.isascii() or not text.isprintable() or "\\" in text:
        return None  # the bytes of any other depend on the file's encoding, or on flags
    (string, places), text = span, text.rstrip(" ")
    is_short = max(len(text), 1) <= len(places) <= LONGEST
    return StringTest(string, places.start, text.ljust(len(places)).encode()) if is_short else None


def _span(string: Expr) -> tuple[Ref, range] | None:
    """Return the variable that holds a string, and the offsets of its characters, if those are constants."""
    match string:
        case Ref() if not string.root.is_parameter and (length := length_of(string.type)):
            return string, range(length)
        case Apply("trim" | "()", (inner,)) if inner:  # a comparison pads with blanks again
            return _span(inner)
        case Apply("substring", (Ref() as whole, first, last)) if span := _span(whole):
            start, end = integer(first or ONE), integer(last) if last else len(span[1])
            if start and end and 0 < start <= end <= len(span[1]):
                return whole, range(start - 1, end)
    return None


def _literal(string: Expr) -> str | None:
    match string:
        case Const(str(text)):
            return text
        case Ref() if string.root.is_parameter and not string.parts[1:] and not string.root.dims:
            value, length = string.root.initial and _literal(string.root.initial), length_of(string.type)
            return value[: max(length, 0)] if isinstance(value, str) and length is not None else None
    return None
