"""The random numbers of philox.f90, for a vector of streams."""

from __future__ import annotations

from fortlane.compiler.llvm.values import Value

_LOW = 2**32 - 1
_MULTIPLIERS, _KEY_STEPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)
_ONE = 0x3FF << 52  # the bits of 1.0


def uniform(seed: Value, call: Value, stream: Value, drawn: Value, kind: int) -> Value:
    """Return the draw numbered `drawn` of a stream. Each 32-bit word is held in a 64-bit integer."""
    words = [drawn & _LOW, stream & _LOW, ((stream >> 32) & 0xFFFF) | ((call >> 32) & 0xFFFF) << 16, call & _LOW]
    key = [seed & _LOW, seed >> 32]
    for _ in range(10):
        first, third = (words[0] & _LOW) * _MULTIPLIERS[0], (words[2] & _LOW) * _MULTIPLIERS[1]
        words = [(third >> 32) ^ words[1] ^ key[0], third, (first >> 32) ^ words[3] ^ key[1], first]
        key = [word + step for word, step in zip(key, _KEY_STEPS, strict=True)]
    if kind == 4:
        return (((words[0] & _LOW) >> 9).to("i32").to("float") + 0.5) * 2.0**-23
    return (((words[0] & _LOW) << 20) | ((words[1] & _LOW) >> 12) | _ONE).bits() - (1 - 2.0**-53)
