"""Checks that an edited function's relocations and calls still have what they rely on."""

import re
from collections.abc import Iterator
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
            problem = "nothing loads the offset that this call returns to; it needs its own label and MOV"
            yield Fault(offset, "warning", problem)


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
