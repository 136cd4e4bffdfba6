"""Which registers a name may have in AMD code: see `program.allocation.rules`."""

from collections.abc import Iterator, Sequence
from functools import partial

from gpuasm.amd.binary import behaviour, descriptor
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.isa import facts
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import LAYOUT
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Operand, Register
from gpuasm.program.allocation.rules import Rules, Spread

#: From gfx10, a bank of VGPRs gives two registers to an instruction without delay.
_BANKS, _PORTS = 4, 2
#: The two halves of a dual instruction need different banks in each of these, out of so many.
_DUAL_BANKS = {"vdst": 2, "src0": 4, "src1": 4, "src2": 4}
_SCRATCH = LAYOUT.mask([*(f"v{number}" for number in range(32)), *(f"s{number}" for number in range(16, 30))])
#: A function's scratch descriptor, return address, and stack, frame and base pointers.
_CALL_SGPRS = 0b1111 | 0b11111 << 30


def rules(routine: AmdRoutine) -> Rules:
    codec = routine.codec
    usable = {file.prefix: (1 << file.size) - 1 for file in codec.naming.files}
    if not routine.is_kernel:
        usable["s"] &= ~_CALL_SGPRS
    return Rules(
        uses=partial(behaviour.uses, codec),
        usable=usable,
        alignment=partial(_alignment, routine.chip),
        reads_late=partial(_reads_late, codec),
        spreads=partial(_spreads, routine.chip),
        scratch=_SCRATCH,
        callees=behaviour.callees(routine),
        indexed_files=[file for file in "sv" if _indexes(routine, file)],
        reads_idle_lanes=_reads_idle_lanes,
    )


def _indexes(routine: AmdRoutine, file: str) -> bool:
    prefix = f"{file}_movrel"
    return bool(
        routine.where(lambda operation: operation.indexes == file or operation.name.startswith(prefix))
    )


def _reads_idle_lanes(instruction: Instruction) -> bool:
    """`fi` asks a permutation to fetch from inactive lanes."""
    return instruction.mnemonic.startswith("v_readlane") or bool(instruction.settings.get("fi"))


def _alignment(chip: Processor, file: str, width: int) -> int:
    if file == "s":
        return 2 if width == 2 else 4
    return 2 if descriptor.has_unified_registers(chip) or chip.version >= (12, 5, 0) else 1


def _reads_late(codec: Codec, instruction: Instruction) -> bool:
    """A wide result is written in several steps, and an access that faults is run again from its sources."""
    operation = facts.operation(codec, codec.scan(instruction.bytes).forms[0])
    results = [each for each in instruction.operands if isinstance(each, Register) and "w" in each.access]
    is_wide = any(each.count > 1 and each.file != "special" for each in results)
    return (
        is_wide or operation.unit in ("smem", "vmem") or bool(operation.pipe == "dot" or instruction.halves)
    )


def _spreads(chip: Processor, instruction: Instruction) -> Iterator[Spread]:
    if instruction.halves:
        for slot, banks in _DUAL_BANKS.items():
            numbers = _vgprs([half.slots.get(slot) for half in instruction.halves])
            if len(numbers) == 2:
                yield Spread("v", numbers, banks, 1, is_required=True)
    elif chip.major >= 10:
        numbers = _vgprs([each for each in instruction.operands if "r" in getattr(each, "access", "")])
        if len(numbers) > _PORTS:
            yield Spread("v", numbers, _BANKS, _PORTS)


def _vgprs(operands: Sequence[Operand | None]) -> list[int]:
    registers = [each for each in operands if isinstance(each, Register) and each.file == "v"]
    return list({each.number for each in registers if each.number is not None and each.count == 1})
