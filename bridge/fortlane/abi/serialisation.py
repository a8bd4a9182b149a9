"""The JSON form of the descriptions that the compiler writes and the run time reads."""

import json
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

Described = TypeVar("Described")
_CLASSES: dict[str, type] = {}


@dataclass_transform(field_specifiers=(field,))
def serialisable(cls: type[Described]) -> type[Described]:
    """Make `cls` a dataclass that `dumps` and `loads` know by its name."""
    _CLASSES[cls.__name__] = cls = dataclass(slots=True)(cls)
    return cls


def dumps(description: object) -> str:
    """Return a description as JSON, without the fields that have their default values."""

    def encode(item: Any) -> dict[str, Any]:
        values = {f.name: getattr(item, f.name) for f in fields(item) if getattr(item, f.name) != f.default}
        return {"@": type(item).__name__, **values}

    return json.dumps(description, default=encode)


def loads(text: str, expected: type[Described]) -> Described:
    """Return the description of the class `expected` that `dumps` wrote as `text`."""
    description = json.loads(text, object_hook=lambda d: _CLASSES[d.pop("@")](**d) if "@" in d else d)
    assert isinstance(description, expected)
    return description
