"""How long a multiply keeps the tensor core of a quarter of an SM busy, at the chip's published peak rate."""

import re
from math import prod

from gpuasm.nvidia.binary.decoded import Head

#: Dense multiply-adds of halves in a cycle, by generation. The others have `_USUAL_RATE`.
_RATES = {80: 256, 87: 256, 90: 256, 100: 256, 101: 256, 103: 256, 107: 256, 110: 256}
_USUAL_RATE, _WARPGROUP_RATE = 128, 512
#: The same for doubles. The other chips have only a token unit.
_DOUBLE_RATES = {80: 16, 90: 32, 100: 16}
_TOKEN_DOUBLE_RATE = 0.5
#: How much quicker than halves each type is, by the first letter of the mnemonic, and by modifier.
_SPEED_BY_LETTER = {"H": 1, "I": 2, "Q": 2, "O": 4, "B": 16}
_SPEED_BY_MODIFIER = {"TF32": 0.5, "S4": 2, "U4": 2}
_WARPS_IN_GROUP = 4
#: M, N and K, as in `16816` or `64x128x16`.
_SHAPE = re.compile(r"(16|8)(8)(\d+)|(\d+)x(\d+)x(\d+)")


def busy_cycles(head: Head, generation: int) -> int | None:
    """None where a descriptor in a register holds the shape."""
    shape = next(filter(None, map(_SHAPE.fullmatch, head.modifiers)), None)
    if not shape:
        return None
    products = prod(int(size) for size in shape.groups() if size)
    if head.facts.unit == "double matrix":
        return round(products / _DOUBLE_RATES.get(generation, _TOKEN_DOUBLE_RATE))
    rate: float = _RATES.get(generation, _USUAL_RATE)
    if head.facts.unit == "warpgroup":
        rate = _WARPGROUP_RATE * _WARPS_IN_GROUP
    rate *= _SPEED_BY_LETTER[head.mnemonic[0]]
    if "SP" in head.modifiers:
        rate *= 2  # a sparse multiply skips half of its products
    rate *= next((speed for name, speed in _SPEED_BY_MODIFIER.items() if name in head.modifiers), 1)
    return max(round(products / rate), 1)
