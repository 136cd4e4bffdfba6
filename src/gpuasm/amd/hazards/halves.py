"""The halves of vector registers that an instruction uses. From gfx11 a compiler allocates each on its own.

A mask of halves lies above the bits of `LAYOUT`, so that one number holds whole registers and halves.
"""

import re

from gpuasm.amd.hazards.words import Code
from gpuasm.amd.isa import modes
from gpuasm.amd.isa.registers import LAYOUT, VGPRS, Operation
from gpuasm.isa.codec import Codec
from gpuasm.isa.operands import Register, RegisterList

#: How far the bit of each half is from that of its register.
_SHIFTS = {"l": len(LAYOUT.names), "h": 2 * len(LAYOUT.names)}
_WHOLE = (1 << len(LAYOUT.names)) - 1
#: The operations whose data or result is one half, though their text names a whole register.
_NAMES_WHOLE = re.compile(
    r"\w+_(load_(d16(_hi)?_([uib]\d+|format_x)|[ui]\d+_d16(_hi)?)"
    r"|store_((d16(_hi)?_)?b(8|16)(_d16_hi)?|d16(_hi)?_format_x)|mix(lo|hi)_b?f16)$"
)
_DATA_ROLES = ("vdst", "vdata", "data0")


def both(registers: int) -> int:
    """The halves of the VGPRs among these."""
    vgprs = registers & VGPRS
    return vgprs << _SHIFTS["l"] | vgprs << _SHIFTS["h"]


def whole(mask: int) -> int:
    """With each half as its register."""
    return (mask | mask >> _SHIFTS["l"] | mask >> _SHIFTS["h"]) & _WHOLE


def loads_half(operation: Operation) -> bool:
    return "_d16" in operation.name and "_load_" in operation.name and bool(_implied(operation))


def loaded(operation: Operation, written: int) -> int:
    """What a load fills. One with a status word has two registers, which are taken whole."""
    is_half = loads_half(operation) and written.bit_count() == 1
    return written << _SHIFTS[_implied(operation)] if is_half else written


def used(code: Code, index: int) -> int:
    """The older spelling hides which half an operand is, so this reads the newer."""
    own, word = code.routine.codec, code.words[index]
    codec = own if own.modes & modes.TRUE16 else Codec(own.arch, own.path, own.modes | modes.TRUE16)
    named = 0
    for operand in codec.reader.operands(code.routine.data[code.offsets[index] : code.offsets[index + 1]], 0):
        for each in operand.registers if isinstance(operand, RegisterList) else [operand]:
            if isinstance(each, Register) and each.file == "v" and each.number is not None:
                mask = (1 << each.count) - 1 << LAYOUT.ranges["v"][0] + each.number
                implied = _implied(word.operation) if each.role in _DATA_ROLES and each.count == 1 else ""
                half = next((name for name in each.modifiers if name in _SHIFTS), implied)
                named |= (mask & VGPRS) << _SHIFTS[half] if half else both(mask)
    return named | both(word.touched & ~whole(named))


def _implied(operation: Operation) -> str:
    if not _NAMES_WHOLE.match(operation.name):
        return ""
    return "h" if "hi_" in operation.name or operation.name.endswith("_hi") else "l"
