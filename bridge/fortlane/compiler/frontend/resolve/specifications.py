"""What a specification part says about each name, still as syntax."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from fortlane.compiler.frontend.read.scan import Statement
from fortlane.compiler.frontend.read.syntax import (
    Designator,
    ImpliedLoop,
    Substring,
    Syntax,
    parse_expression,
    spellings_of_generic,
)
from fortlane.compiler.frontend.read.text import NAME, bracketed, is_assignment, names_in, split, squeezed
from fortlane.compiler.frontend.read.units import DECLARING_WORDS, GENERIC
from fortlane.compiler.ir import Attr
from fortlane.errors import Location, UnsupportedError

_ATTRIBUTES = (
    "allocatable|asynchronous|contiguous|dimension|external|intent|intrinsic|optional|pointer|private|protected"
    "|public|save|target|value|volatile|bind|automatic|static"
)
_TYPE = re.compile(rf"(?:{DECLARING_WORDS})|(?:type|class|procedure)(?=\()", re.IGNORECASE)
_OTHER = "use|implicit|parameter|common|equivalence|data|namelist|import|enumerator|enum|endenum|format|entry|include"
_KEYWORD = re.compile(f"{_ATTRIBUTES}|{_OTHER}|sequence|generic(?=,|::)")


@dataclass
class TypeText:
    """A type as it is spelt. `parameters` is what stands in its parentheses, and `star` what follows a `*`."""

    word: str
    parameters: str = ""
    star: str = ""


@dataclass
class Declared:
    """Everything that is said of one name. Expressions are kept as text until the name is looked up."""

    at: Location
    type: TypeText | None = None
    dims: str = ""
    length: str = ""
    initial: str = ""
    intent: str = ""
    passed: str = ""
    common: str | None = None
    attributes: set[Attr] = field(default_factory=set)
    problem: str = ""


@dataclass
class Use:
    module: str
    only: bool
    renames: dict[str, str]  # local name: the module's name


def is_specification(statement: Statement) -> bool:
    key = statement.key
    return (
        bool(_TYPE.match(key) or _KEYWORD.match(key)) and not is_assignment(key) and not re.match(rf"{NAME}:[^:]", key)
    )


def common_spelling(statements: Sequence[Statement]) -> tuple[str, ...]:
    """Return the statements that bear on a unit's COMMON blocks. Units that agree in these lay them out alike."""
    words = {
        word for statement in statements if statement.key.startswith("common") for word in _mentioned(statement.key)
    }
    spelling = []
    for statement in reversed(statements) if words else ():  # a constant is defined before it is used
        key = statement.key
        bears = key.startswith(("implicit", "use")) or not words.isdisjoint(_mentioned(key))
        if bears and is_specification(statement) and not key.startswith(("data", "format", "equivalence", "namelist")):
            spelling.append(key)
            words |= _mentioned(key)
    return tuple(spelling)


def common_binding(statements: Sequence[Statement], block: str) -> list[str]:
    """Return the `bind` statement of a COMMON block, if these hold one. It decides which symbol the block is."""
    found = (
        statement for statement in statements if statement.key.startswith("bind(c") and f"/{block}/" in statement.key
    )
    return [f"bind({bracketed(statement.text)[1]}) :: /{block}/" for statement in found]


@lru_cache(maxsize=1 << 14)  # an include file brings the same statements to many units
def _mentioned(key: str) -> frozenset[str]:
    keyword = _TYPE.match(key) or _KEYWORD.match(key)
    return frozenset(re.findall(NAME, key[keyword.end() :])) if keyword else frozenset()


def split_type(text: str) -> tuple[TypeText, str]:
    """Return the type at the start of text that has no blanks, and what follows it."""
    word = _TYPE.match(text)
    if word is None:
        raise UnsupportedError("this type")
    name, rest = word[0].lower(), text[word.end() :]
    if digits := re.match(r"\*(\d+),?(?!::)", rest) if name == "character" and "::" not in rest else None:
        return TypeText(name, star=digits[1]), rest[digits.end() :]
    if digits := re.match(r"\*(\d+)", rest):
        return TypeText(name, star=digits[1]), rest[digits.end() :]
    if rest.startswith(("(", "*(")):
        star, inside, rest = bracketed(rest)
        return (TypeText(name, star=inside) if star else TypeText(name, inside)), rest
    return TypeText(name), rest


class Specification:
    """The declarations of one scope. A statement that cannot be read spoils only the names in it."""

    def __init__(self, statements: Iterable[Statement]) -> None:
        self.names: dict[str, Declared] = {}
        self.uses: list[Use] = []
        self.implicit: dict[str, TypeText | None] = {}
        self.commons: dict[str, list[str]] = {}
        self.equivalences: list[set[str]] = []  # the names in each group
        self.data: list[tuple[Location, list[Syntax], str]] = []  # the objects and values of each set
        self.defaults: set[str] = set()  # `private`, `public`, `save` or `sequence`, standing alone
        self.unread: Statement | None = None  # an `include` whose file only the compiler can find
        self._enumerated = "0"
        for statement in statements:
            self._at = statement.at
            try:
                self._read(statement)
            except UnsupportedError as error:
                for name in names_in(statement.text.rpartition("::")[2]):
                    self._declared(name).problem = error.cause

    def shares_storage(self, name: str) -> bool:
        """Return whether a COMMON or EQUIVALENCE statement here lists a name."""
        declared = self.names.get(name)
        return declared is not None and (declared.common is not None or Attr.EQUIVALENCED in declared.attributes)

    def _declared(self, name: str) -> Declared:
        return self.names.setdefault(name.lower(), Declared(self._at))

    def _read(self, statement: Statement) -> None:
        text, key = squeezed(statement.text), statement.key
        if _TYPE.match(key):
            spelt, rest = split_type(text)
            attributes, colons, entities = rest.partition("::") if rest.startswith((",", "::")) else ("", "", rest)
            self._entities(entities if colons else rest.lstrip(","), spelt, split(attributes)[1:] if colons else [])
            return
        keyword = next(_KEYWORD.finditer(key))[0]
        rest = text[len(keyword) :]
        if keyword in ("private", "public", "save", "sequence") and not rest:
            self.defaults.add(keyword)
        elif keyword == "pointer" and rest.startswith("("):
            raise UnsupportedError("a Cray pointer")
        elif re.fullmatch(_ATTRIBUTES, keyword):
            if keyword in ("intent", "bind"):
                _, inside, rest = bracketed(rest)
                keyword += f"({inside})"
            items = [item for item in split(rest.removeprefix("::")) if not item.startswith("/")]
            listed = [
                item
                for item in items
                if not re.match(r"(operator|assignment)\(|(read|write)\((un)?formatted\)", item, re.I)
            ]
            for generic in (item.lower() for item in items if item not in listed):
                for spelling in spellings_of_generic(generic):
                    self._attribute(self._declared(spelling), keyword)
            self._entities(",".join(listed), None, [] if keyword == "dimension" else [keyword])
        elif stated := GENERIC.fullmatch(key):
            for spelling in spellings_of_generic(stated[2]) if stated[1] else ():
                self._attribute(self._declared(spelling), stated[1])
        elif keyword == "include":
            self.unread = statement
        elif reader := getattr(self, f"_read_{keyword}", None):
            reader(rest.removeprefix("::"))

    def _entities(self, text: str, spelt: TypeText | None, attributes: list[str]) -> None:
        if "=" not in text and len(pieces := split(text, "/")) > 1:  # integer i/1/
            for names, values in zip(pieces[::2], pieces[1::2], strict=False):
                self._read_data(f"{bracketed(split(names)[-1])[0]}/{values}/")
            text = "".join(pieces[::2])
        for entity in filter(None, split(text)):
            head = split(entity, "=")[0]
            initial = entity[len(head) + 1 :]
            parts = re.fullmatch(rf"({NAME})(.*)", head, re.IGNORECASE)
            if parts is None or "[" in parts[2]:
                raise UnsupportedError("this declaration")
            declared, rest = self._declared(parts[1]), parts[2]
            for attribute in attributes:
                self._attribute(declared, attribute)
            if digits := re.match(r"\*(\d+)(?=\()", rest):
                rest = rest[digits.end() :] + digits[0]
            if rest.startswith("("):
                _, declared.dims, rest = bracketed(rest)
            if rest:
                declared.length = bracketed(rest)[1] if rest.startswith("*(") else rest[1:]
            if initial and not initial.startswith(">"):
                declared.initial = initial
            if initial:
                declared.attributes.add(Attr.INITIALISED)
            if spelt:
                declared.type, declared.at = spelt, self._at

    def _attribute(self, declared: Declared, attribute: str) -> None:
        word, inside, _ = bracketed(attribute)
        if word.lower() == "dimension":
            declared.dims = inside
        elif word.lower() == "intent":
            declared.intent = inside.lower()
        elif word.lower() == "pass":
            declared.passed = inside.lower()
        elif re.fullmatch(f"{_ATTRIBUTES}|parameter|nopass", word.lower()):
            declared.attributes.add(Attr(word.lower().replace("static", "save")))
        else:
            raise UnsupportedError(f"the attribute `{word}`")

    def _read_use(self, text: str) -> None:
        module, *items = split(text.rpartition("::")[2].lower())
        only = bool(items) and items[0].startswith("only:")
        pairs = (item.removeprefix("only:").partition("=>") for item in items)
        self.uses.append(Use(module, only, {local: theirs or local for local, _, theirs in pairs if local}))

    def _read_implicit(self, text: str) -> None:
        if text.lower().startswith("none"):
            if text.lower() != "none(external)":
                self.implicit = dict.fromkeys("abcdefghijklmnopqrstuvwxyz")
            return
        for item in split(text):
            start = item.rindex("(")
            for span in item[start + 1 : -1].lower().split(","):
                letters = map(chr, range(ord(span[0]), ord(span[-1]) + 1))
                self.implicit.update(dict.fromkeys(letters, split_type(item[:start])[0]))

    def _read_parameter(self, text: str) -> None:
        self._entities(bracketed(text)[1] if text.startswith("(") else text, None, ["parameter"])

    def _read_enum(self, _: str) -> None:
        self._enumerated = "0"

    def _read_enumerator(self, text: str) -> None:
        for item in split(text):
            name, _, value = item.partition("=")
            self._entities(f"{name}={value or self._enumerated}", TypeText("integer", "4"), ["parameter"])
            self._enumerated = f"{name}+1"

    def _read_common(self, text: str) -> None:
        pieces = ["", *split(text, "/")]
        for block, members in zip(pieces[::2], pieces[1::2], strict=False):
            for member in filter(None, split(members)):
                self._entities(member, None, [])
                name = bracketed(member)[0].lower()
                self.names[name].common = block.lower()
                self.commons.setdefault(block.lower(), []).append(name)

    def _read_equivalence(self, text: str) -> None:
        for group in split(text):
            names = [bracketed(item)[0].lower() for item in split(bracketed(group)[1])]
            self.equivalences.append(set(names))
            for name in names:
                self._declared(name).attributes.add(Attr.EQUIVALENCED)

    def _read_namelist(self, text: str) -> None:
        for members in split(text, "/")[2::2]:
            for name in filter(None, split(members)):
                self._declared(name).attributes.add(Attr.IN_NAMELIST)

    def _read_data(self, text: str) -> None:
        pieces = split(text, "/")
        for listed, values in zip(pieces[::2], pieces[1::2], strict=False):
            objects = [parse_expression(item) for item in split(listed) if item]
            self.data.append((self._at, objects, values))
            for name in (name for item in objects for name in data_names(item)):
                self._declared(name).attributes.update((Attr.INITIALISED, Attr.IN_DATA))


def data_names(item: Syntax) -> Iterator[str]:
    """Yield the variables that an object of a DATA statement gives values to."""
    match item:
        case Designator():
            yield item.steps[0].name
        case Substring():
            yield from data_names(item.string)
        case ImpliedLoop():
            yield from (name for inner in item.items for name in data_names(inner))
        case _:
            raise UnsupportedError("this DATA statement")
