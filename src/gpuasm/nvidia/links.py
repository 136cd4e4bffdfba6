"""Checks that an edited function's relocations and calls still have what they rely on."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from gpuasm.elf import records
from gpuasm.elf.records import Relocation
from gpuasm.nvidia.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.dialect import DIALECT
from gpuasm.nvidia.search import Code
from gpuasm.source.module.parts import Part

if TYPE_CHECKING:
    from gpuasm.nvidia.builder import CubinBuilder

#: The relocations of an operand that always prints. Each name ends with a bit of that operand.
_OF_A_NUMBER = re.compile(r"R_CUDA_(?:ABS|FUNC_DESC|UNIFIED)(?:32|47|5\d)\w*_(32|34)")
_DIRECT_CALL = re.compile(r"CALL\.(REL|ABS)\S* (0x\w+)")
_POINTER_CALL = re.compile(r"CALL\S* U?R\d")
_NO_RETURN = "nothing loads the offset that this call returns to; give it a label of its own, and load that"


class Fault(NamedTuple):
    offset: int
    severity: Literal["error", "warning"]
    message: str


def faults(builder: "CubinBuilder", part: Part) -> Iterator[Fault]:
    code = Code(builder.codec, part.contents)
    tables = builder.of_type(records.SHT_REL, records.SHT_RELA)
    relocations = [each for table in tables if table.header.info == part.index for each in table.relocations]
    for relocation in relocations:
        yield from _of_relocation(code, relocation)
    symbols = (symbol for table in builder.of_type(records.SHT_SYMTAB) for symbol in table.symbols)
    calls = {at: found for at in code.find("CALL") if (found := _DIRECT_CALL.fullmatch(code.text(at)))}
    inner = {each.value for each in symbols if each.section == part.index and each.value} if calls else set()
    for offset in sorted(calls.keys() - {relocation.offset for relocation in relocations}):
        kind, target = calls[offset][1], int(calls[offset][2], 16)
        if kind == "ABS" and not target:
            yield Fault(offset, "warning", "this call has no target; give it a label and a .reloc of its own")
        elif kind == "REL" and target in inner and offset + INSTRUCTION_SIZE not in code.constants:
            yield Fault(offset, "warning", _NO_RETURN)
    yield from _of_pointer_calls(code, relocations)
    yield from _of_indirect_branches(code)


def _of_pointer_calls(code: Code, relocations: Sequence[Relocation]) -> Iterator[Fault]:
    """The place to return to is a constant, the operand of an `LEPC`, or the addend of a relocation."""
    if calls := [offset for offset in code.find("CALL") if _POINTER_CALL.match(code.text(offset))]:
        loaded = {each.addend for each in relocations} | code.constants
        counters = {code.text(offset).rpartition(" ")[2] for offset in code.find("LEPC")}
        for offset in calls:
            if (end := offset + INSTRUCTION_SIZE) not in loaded and hex(end) not in counters:
                yield Fault(offset, "warning", _NO_RETURN)


def _of_indirect_branches(code: Code) -> Iterator[Fault]:
    """Each leads back to the function's start from its own end, and a copy from that of its original."""
    rewinds = {hex(-offset - INSTRUCTION_SIZE): offset for offset in code.find("BRX", "BRXU")}
    for offset in rewinds.values():
        if (other := rewinds.get(code.text(offset).rpartition(" ")[2], offset)) != offset:
            problem = f"this counts from the end of the branch at {other:#x}; it needs a label of its own"
            yield Fault(offset, "warning", f"{problem}, and an entry in EIATTR_INDIRECT_BRANCH_TARGETS")


def _of_relocation(code: Code, relocation: Relocation) -> Iterator[Fault]:
    offset, name = relocation.offset, DIALECT.relocation_types.spell(relocation.type)
    word = code.data[offset : offset + INSTRUCTION_SIZE]
    if not (found := _OF_A_NUMBER.fullmatch(name)) or not code.is_instruction(offset):
        return
    spans = code.codec.engine.spans(word, offset)
    numbers = [span for span in spans if span.node in ("number", "float") and span.mask >> int(found[1]) & 1]
    # A call through a register leaves out an offset of 0.
    if spans and not numbers and not code.text(offset).startswith("CALL"):
        problem = f"{name} fills in a number that this instruction lacks; remove its .reloc"
        yield Fault(offset, "error", problem)
    elif numbers and relocation.addend is not None and int.from_bytes(word, "little") & numbers[0].mask:
        yield Fault(offset, "warning", f"{name} replaces this line's number; change its .reloc instead")
