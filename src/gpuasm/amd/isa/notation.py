"""How LLVM writes an AMD instruction: its pieces, and the operand roles that keys are made of."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from gpuasm.errors import RangeError
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Control
from gpuasm.isa.notation import Line, Piece

if TYPE_CHECKING:
    from gpuasm.isa.operands import Operand

SCHEDULING: dict[str, int] = {}
DOTTED = False
PLAIN_NUMBERS = False
ORIGIN = "observed"  # in what LLVM's assembler writes

_WORD = 4
_WRAPPED = re.compile(r"(neg|abs|sext|lit|lit64)\((.*)\)|(\|)(.*)\||(-)([^\d].*)")
_HALF = re.compile(r"([va]\d+)\.([lh])")
_NAMES = {"|": "abs", "-": "neg"}
#: Encodings that share their mnemonics with older ones. They always show in a key, which keeps keys stable.
_VARIANTS = ("DPP8", "NSA")
#: The sources of an export, any of which may be `off`.
_EXPORTED = "vsrc"
_OPCODE_TRAIT = "opcode="


@lru_cache(maxsize=1 << 4)  # each part of an instruction asks for the whole
def split(codec: Codec, code: bytes, text: str) -> Line:
    operands, modifiers = [], []
    for span in codec.engine.spans(code):
        if not span.depth and span.node == "operand" and span.start < span.end:
            printed = text[span.start : span.end].lstrip(", ")
            piece = Piece(printed.rstrip(", "), span.end - len(printed), span.label)
            if span.kind == "modifier":
                modifiers.append(piece._replace(role=""))
            elif piece.text:
                operands.append(piece)
    return Line(text, Piece("", 0), Piece(text.partition(" ")[0], 0), tuple(modifiers), tuple(operands))


@lru_cache(maxsize=1 << 14)
def undecorate(operand: str) -> tuple[str, tuple[str, ...]]:
    if found := _WRAPPED.fullmatch(operand):
        mark, inner = (group for group in found.groups() if group is not None)
        core, names = undecorate(inner)
        return core, (_NAMES.get(mark, mark), *names)
    if found := _HALF.fullmatch(operand):
        return found[1], (found[2],)
    return operand, ()


def key(text: str, classes: Sequence[str], traits: Sequence[str]) -> str:
    """A dual-issue instruction has two mnemonics."""
    mnemonics = (half.partition(" ")[0] for half in text.split(" :: "))
    return ".".join(["_".join((*mnemonics, *classes)), *(trait for trait in traits if trait in _VARIANTS)])


def operand_class(operand: Piece) -> str:
    """A source takes registers and constants alike in one field, so what it holds makes no form."""
    return "off" if operand.text == "off" and not operand.role.startswith(_EXPORTED) else operand.role


form_class = operand_class


def part_name(operand: Piece, start: int, end: int) -> str:
    keyword = re.search(r"(\w+)[(:]$", operand.text[: start - operand.start])
    return keyword[1] if keyword else "part"


def opcode(traits: Sequence[str], fixed: int) -> tuple[tuple[int, int], ...]:
    declared = "".join(trait for trait in traits if trait.startswith(_OPCODE_TRAIT))
    slices = ((int(start), int(width)) for start, width in re.findall(r"(\d+):(\d+)", declared))
    return tuple((start, width) for start, width in slices if not ~fixed >> start & (1 << width) - 1)


def operands(codec: Codec, code: bytes, address: int) -> tuple["Operand", ...]:
    from gpuasm.amd.isa.operands import typed

    return typed(codec, code, address)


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
