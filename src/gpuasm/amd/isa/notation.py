"""How LLVM writes an AMD instruction, and the operand roles that keys are made of."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpuasm.errors import RangeError

if TYPE_CHECKING:
    from gpuasm.isa._engine import Span
    from gpuasm.isa.control import Control
    from gpuasm.isa.operands import Operand

SCHEDULING: dict[str, int] = {}
DOTTED = False
PLAIN_NUMBERS = False
ORIGIN = "observed"  # in what LLVM's assembler writes

_WORD = 4
#: Encodings that share their mnemonics with older ones. They always show in a key, which keeps keys stable.
_VARIANTS = ("DPP8", "NSA")
#: The sources of an export, any of which may be `off`.
_EXPORTED = "vsrc"
_OPCODE_TRAIT = "opcode="
_SOURCES = ("src0", "src1", "src2")
_RULES = {
    "bus:1": "It reads at most one scalar register or literal, implicit ones included.",
    "bus:2": "It reads at most two different scalar registers or literals, implicit ones included.",
    **{f"whole:{each}": f"{each} is vdst itself, or shares no register with it." for each in _SOURCES},
    **{f"low:{each}": f"If {each} is scalar, its op_sel and op_sel_hi are 0." for each in _SOURCES},
    "VOPD": "One of vdstx and vdsty is even, and the other odd.",
    "VOPD3": "vdstx and vdsty share no register.",
    "banks:src0": "As VGPRs, src0x and src0y are in different banks, and so are third sources.",
    "banks:src1": "As VGPRs, src1x and src1y are in different banks.",
}


def key(mnemonics: Sequence[str], classes: Sequence[str], traits: Sequence[str]) -> str:
    variants = [trait for trait in traits if trait in _VARIANTS]
    return ".".join(["_".join((*mnemonics, *classes)), *variants])


def operand_class(operand: Operand) -> str:
    """A source takes registers and constants alike in one field, so what it holds makes no form."""
    return "off" if operand.text == "off" and not operand.role.startswith(_EXPORTED) else operand.role


form_class = operand_class


def part_name(operand: Operand, leaf: Span | None, is_first: bool, setting: str) -> str:
    return setting or "part"


def opcode(traits: Sequence[str], fixed: int) -> tuple[tuple[int, int], ...]:
    declared = "".join(trait for trait in traits if trait.startswith(_OPCODE_TRAIT))
    slices = ((int(start), int(width)) for start, width in re.findall(r"(\d+):(\d+)", declared))
    return tuple((start, width) for start, width in slices if not ~fixed >> start & (1 << width) - 1)


def rules(traits: Sequence[str]) -> list[str]:
    """`native/amd/legality.hpp` defines these traits."""
    return [sentence for trait, sentence in _RULES.items() if trait in traits]


def spell_number(number: float) -> str:
    return repr(number)


def spell_target(target: int, end: int) -> str:
    distance, rest = divmod(target - end, _WORD)
    if rest or not -(1 << 15) <= distance < 1 << 15:
        cause = f"is no multiple of {_WORD} bytes away" if rest else "is more than 128 KiB away"
        raise RangeError(f"the branch cannot reach {target:#x}, which {cause}")
    return str(distance)


def control(word: int) -> None:
    return None


def with_control(word: int, control: Control) -> int:
    raise RangeError("an AMD instruction has no scheduling fields")
