"""Python's operators on objects of derived types, and on arrays of them. runtime/calls/operators.py does the work."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fortlane.abi.names import BINARY, COMPARISONS, UNARY

if TYPE_CHECKING:
    from fortlane.runtime.data.records import RecordType


class Operand:
    """Has the special methods of the tables above. It hashes by identity, since its value can change."""

    __slots__ = ()
    _type: RecordType

    @property
    def __array_priority__(self) -> float:
        """Make `array * self` come here, where the type has operators."""
        return 1.0 if self._type.owner.operators else -1e6


def _method(symbol: str, step: int = 1) -> Callable[..., Any]:
    return lambda *operands: operands[0]._type.library.types.operate(symbol, operands[::step])


for _name, _symbol in (*BINARY.items(), *COMPARISONS.items(), *UNARY.items()):
    setattr(Operand, f"__{_name}__", _method(_symbol))
for _name, _symbol in BINARY.items():
    setattr(Operand, f"__r{_name}__", _method(_symbol, step=-1))
