"""How nvdisasm writes an instruction, and the operand classes that keys are made of."""

from __future__ import annotations

from collections.abc import Sequence
from math import copysign, isfinite, isnan
from typing import TYPE_CHECKING

from gpuasm.isa.operands import BranchTarget, Constant, Immediate, Memory, Operand, Register
from gpuasm.nvidia.isa import control as scheduling

if TYPE_CHECKING:
    from gpuasm.isa._engine import Span

SCHEDULING = scheduling.FIELDS
DOTTED = True
PLAIN_NUMBERS = True
ORIGIN = "inferred"
control, with_control = scheduling.read, scheduling.write

_OPCODE = (0, 12), (91, 1)


def key(mnemonics: Sequence[str], classes: Sequence[str], traits: Sequence[str]) -> str:
    return "_".join((*mnemonics, *classes))


def operand_class(operand: Operand) -> str:
    match operand:
        case Register(name="PR" | "UPR"):
            return operand.name
        case Register():
            return operand.file
        case Immediate():
            return "F" if isinstance(operand.value, float) else "I"
        case BranchTarget():
            return "I"
        case Constant():
            bank = "cx[UR]" if isinstance(operand.bank, Register) else "c[I]"
            return bank + _sum_class([operand.index] if operand.index else [], operand.offset)
        case Memory():
            return _space(operand) + _sum_class(operand.registers, operand.offset)
    return "SET" if operand.text.startswith("{") else "NAME"


def form_class(operand: Operand) -> str:
    """nvdisasm leaves out the parts of an address that are zero, but a uniform part is another mode."""
    if isinstance(operand, Constant):
        bank = "cx[UR]" if isinstance(operand.bank, Register) else "c[]"
        return bank + _mode([operand.index] if operand.index else [])
    if isinstance(operand, Memory):
        return _space(operand) + _mode(operand.registers)
    return operand_class(operand)


def _space(address: Memory) -> str:
    return "desc[UR]" if address.descriptor else address.space


def _sum_class(registers: Sequence[Register], offset: int) -> str:
    terms = [register.file for register in registers]
    if offset or not terms:
        terms.append("I")
    return f"[{'+'.join(terms)}]"


def _mode(registers: Sequence[Register]) -> str:
    return "[UR]" if any(register.file == "UR" for register in registers) else "[]"


def part_name(operand: Operand, leaf: Span | None, is_first: bool, setting: str) -> str:
    if is_first and isinstance(operand, Constant):
        return "bank"
    if is_first and isinstance(operand, Memory) and operand.descriptor and leaf and leaf.label == "UR":
        return "desc"
    if leaf and leaf.node == "register":
        return leaf.label
    return "offset" if isinstance(operand, Constant | Memory) else "part"


def opcode(traits: Sequence[str], fixed: int) -> tuple[tuple[int, int], ...]:
    return tuple((start, width) for start, width in _OPCODE if not ~fixed >> start & (1 << width) - 1)


def rules(traits: Sequence[str]) -> list[str]:
    return []


def spell_number(number: float) -> str:
    if isfinite(number):
        return repr(number)
    return ("-" if copysign(1, number) < 0 else "+") + ("QNAN" if isnan(number) else "INF")


def spell_target(target: int, end: int) -> str:
    return f"{target:#x}"
