"""How many cycles an AMD instruction takes to issue, and to pass through its unit.

Before gfx10 a pass takes four cycles, because a SIMD does a quarter of a wave in each. From then on it takes
one, and a wave of 64 lanes makes two. Slow operations make several passes.
"""

import re
from typing import NamedTuple

from gpuasm.amd.binary import descriptor
from gpuasm.amd.isa.facts import Operation
from gpuasm.amd.isa.processors import Processor

_QUARTER_RATE = 4
_WIDE_PRODUCTS = re.compile(r"v_(mul_(lo|hi)_[iu]32|mad_(co_)?[iu]64|m?qsad)")
#: K, and the type of the factors.
_WMMA = re.compile(r"_\d+x\d+x(\d+)_\D+(\d+)")


class Passage(NamedTuple):
    #: Until the wave can issue again.
    issue: int
    #: Until its pipe takes another instruction.
    busy: int


def pass_cycles(chip: Processor) -> int:
    return 4 if chip.major < 10 else 1


def passage(chip: Processor, operation: Operation, is_wave64: bool) -> Passage:
    one = pass_cycles(chip)
    if operation.unit != "valu":
        return Passage(one, one)
    if chip.major >= 10 and is_wave64:
        one *= 2
    if operation.pipe == "mfma":
        return Passage(one, one * operation.passes)
    busy = one * _passes(chip, operation)
    has_own_pipe = operation.pipe == "transcendental" and chip.major >= 10
    has_own_pipe |= operation.pipe == "wmma" and chip.version >= (12, 5, 0)
    return Passage(one if has_own_pipe else busy, busy)


def _passes(chip: Processor, operation: Operation) -> int:
    name = operation.name
    if operation.pipe == "wmma":
        return _wmma_passes(chip, name)
    passes = _double_passes(chip) if "f64" in name else 1
    is_slow = operation.pipe == "transcendental" or _WIDE_PRODUCTS.match(name)
    return passes * _QUARTER_RATE if is_slow else passes


def _double_passes(chip: Processor) -> int:
    if descriptor.has_unified_registers(chip):
        return 1
    if chip.name in ("gfx906", "gfx908", "gfx1251"):
        return 2
    return 16 if chip.major < 11 else 32


def _wmma_passes(chip: Processor, name: str) -> int:
    """They follow from the bits of a row of one factor."""
    shape = _WMMA.search(name)
    if not shape:
        return 1
    depth, bits = int(shape[1]), int(shape[2])
    if chip.major == 11:  # bytes are no quicker than halves
        return depth * min(2 * bits, 16) // 8
    if name.startswith("v_swmmac"):
        depth //= 2
    return max(depth * bits // (16 if chip.version < (12, 5, 0) else 64), 1)
