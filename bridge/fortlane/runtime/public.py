"""What the objects that users see have in common."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from fortlane.abi.names import python_name
from fortlane.errors import did_you_mean


class Public:
    """An object that users see. `dir()` shows only `_public`, the attributes that the manual names."""

    __slots__ = ()
    _public: ClassVar[tuple[str, ...]] = ()

    def __dir__(self) -> list[str]:
        return list(self._public)


def missing(owner: str, name: str, known: Iterable[str]) -> AttributeError:
    return AttributeError(f"{owner} has no `{name}`. {did_you_mean(name, known)}".strip())


class LazyNamespace:
    """A read-only namespace, whose `names` are each made by `make` on first use. Its own names start with `_`."""

    def __init__(self, title: str, names: Iterable[str], make: Callable[[str], Any]) -> None:
        vars(self).update(_title=title, _names={python_name(name): name for name in names}, _make=make)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in self._names:
            raise missing(self._title, name, self._names)
        return vars(self).setdefault(name, self._make(self._names[name]))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"`{name}` of {self._title} cannot be assigned.")

    def __dir__(self) -> list[str]:
        return list(self._names)

    def __repr__(self) -> str:
        return f"<{self._title}: {', '.join(self._names) or 'empty'}>"
