"""Recognises what an instruction does, where ptxas has several ways to write it."""

from typing import NamedTuple

from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Constant, Immediate, Memory, Operand, Register
from gpuasm.nvidia.isa import facts


class Move(NamedTuple):
    register: str
    #: The name of a register, or a number.
    source: str | int


class ConstantRead(NamedTuple):
    bank: int
    offset: int
    size: int
    #: Whether a register is added to the offset.
    is_indexed: bool


def register(instruction: Instruction) -> str | None:
    """The first general or uniform register among the operands, such as the one that a branch uses."""
    for operand in instruction.operands:
        if isinstance(operand, Register) and operand.file in ("R", "UR") and operand.number is not None:
            return operand.name
    return None


def number(instruction: Instruction) -> int | None:
    """The last operand, if that is an integer."""
    return _integer(instruction.operands[-1]) if instruction.operands else None


def barrier(instruction: Instruction) -> int | None:
    """The named barrier of a `BAR`, where that is a number."""
    return _integer(instruction.operands[0]) if instruction.operands else None


def move(instruction: Instruction) -> Move | None:
    """None unless it copies a register or a number, unchanged."""
    about = facts.of(instruction.mnemonic)
    if about.copies and about.is_pure and not about.loads:
        target, source, *_ = instruction.operands
    elif instruction.mnemonic == "IMAD" and "MOV" in instruction.modifiers:
        target, first, second, source, *_ = instruction.operands
        if not (_is_zero(first) and _is_zero(second)):
            return None
    else:
        return None
    value = source.name if isinstance(source, Register) and _is_plain(source) else _integer(source)
    return Move(target.name, value) if isinstance(target, Register) and value is not None else None


def step(instruction: Instruction, name: str) -> int | None:
    """The signed number that an addition adds to the register `name`; None for anything else."""
    if not facts.of(instruction.mnemonic).adds or instruction.modifiers:
        return None
    values = [each for each in instruction.operands if not (isinstance(each, Register) and each.file == "P")]
    terms = [each for each in values[1:] if not _is_zero(each)]
    numbers = [value for value in map(_integer, terms) if value is not None]
    registers = [each.name for each in terms if isinstance(each, Register) and _is_plain(each)]
    if len(terms) != 2 or len(numbers) != 1 or registers != [name]:
        return None
    return (numbers[0] + (1 << 31)) % (1 << 32) - (1 << 31)


def constant_read(instruction: Instruction) -> ConstantRead | None:
    """None unless an operand lies in a constant bank that is known by its number."""
    for operand in instruction.operands:
        if isinstance(operand, Constant) and isinstance(operand.bank, int):
            is_indexed = operand.index is not None and operand.index.number is not None
            return ConstantRead(operand.bank, operand.offset, access_size(instruction), is_indexed)
    return None


def address(instruction: Instruction) -> Memory | None:
    return next((operand for operand in instruction.operands if isinstance(operand, Memory)), None)


def access_size(instruction: Instruction) -> int:
    return facts.access_size(facts.of(instruction.mnemonic), instruction.modifiers)


def _integer(operand: Operand) -> int | None:
    return operand.value if isinstance(operand, Immediate) and isinstance(operand.value, int) else None


def _is_zero(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.name in ("RZ", "URZ")


def _is_plain(operand: Operand) -> bool:
    return set(operand.modifiers) <= {"reuse"}
