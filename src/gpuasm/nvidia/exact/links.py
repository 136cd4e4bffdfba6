"""Checks that an edited function's relocations and calls still have what they rely on."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from gpuasm.elf.records import Relocation
from gpuasm.exact.parts import Part
from gpuasm.nvidia.binary import flow
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.dialect import DIALECT
from gpuasm.nvidia.binary.search import Code

if TYPE_CHECKING:
    from gpuasm.nvidia.exact.builder import CubinBuilder

#: The relocations of a number in an instruction. Each name ends with the lowest bit of that.
_OF_A_NUMBER = re.compile(r"R_CUDA_(?:ABS|CONST_FIELD|FUNC_DESC|UNIFIED)\d\d\w*_(\d\d)")
#: Text leaves out an offset of 0, so a word is looked at with this bit of the number set.
_PROBED_BIT = 4
#: What `dis` ends the line of a relocated instruction with.
_COMMENT = re.compile(r"// (R_CUDA_\w+)")
_DIRECT_CALL = re.compile(r"CALL\.(REL|ABS)\S* (0x\w+)")
_NO_RETURN = "nothing loads the offset that this call returns to; give it a label of its own, and load that"


class Fault(NamedTuple):
    offset: int
    severity: Literal["error", "warning"]
    message: str


def faults(builder: "CubinBuilder", part: Part) -> Iterator[Fault]:
    code = Code(builder.codec, part.contents)
    relocations = builder.pending.get(part.index, [])
    for relocation in relocations:
        yield from _of_relocation(code, relocation)
    relocated = {relocation.offset for relocation in relocations}
    copies = dict(_copies(builder, part, code, relocated))
    for offset, name in copies.items():
        yield Fault(offset, "warning", f"this line has no {name}; give it a label and a .reloc of its own")
    symbols = builder.symbols
    calls = {at: found for at in code.find("CALL") if (found := _DIRECT_CALL.fullmatch(code.text(at)))}
    may_return = calls and code.find("RET")
    inner = (
        {each.value for each in symbols if each.section == part.index and each.value} if may_return else ()
    )
    for offset in sorted(calls.keys() - relocated - copies.keys()):
        kind, target = calls[offset][1], int(calls[offset][2], 16)
        if kind == "ABS" and not target:
            yield Fault(offset, "warning", "this call has no target; give it a label and a .reloc of its own")
        elif kind == "REL" and target in inner and offset + INSTRUCTION_SIZE not in code.constants:
            yield Fault(offset, "warning", _NO_RETURN)
    yield from _of_pointer_calls(code, relocations)
    yield from _of_indirect_branches(code)


def _of_pointer_calls(code: Code, relocations: Sequence[Relocation]) -> Iterator[Fault]:
    """The place to return to is a constant, the operand of an `LEPC`, or the addend of a relocation."""
    if calls := [offset for offset in code.find("CALL") if flow.is_pointer_call(code.text(offset))]:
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
    if not (found := _OF_A_NUMBER.fullmatch(name)) or not code.is_instruction(offset):
        return
    word = int.from_bytes(code.data[offset : offset + INSTRUCTION_SIZE], "little")
    bit = 1 << int(found[1]) + _PROBED_BIT
    spans = code.codec.engine.spans((word | bit).to_bytes(INSTRUCTION_SIZE, "little"), offset)
    numbers = [span for span in spans if span.node in ("number", "float") and span.mask & bit]
    if spans and not numbers:
        problem = f"{name} fills in a number that this instruction lacks; remove its .reloc"
        yield Fault(offset, "error", problem)
    elif numbers and relocation.addend is not None and word & numbers[0].mask:
        yield Fault(offset, "warning", f"{name} replaces this line's number; change its .reloc instead")


def _copies(
    builder: "CubinBuilder", part: Part, code: Code, relocated: set[int]
) -> Iterator[tuple[int, str]]:
    """Each instruction without a relocation whose comment still names one, and that name."""
    offsets, _, places = part.body.instructions()
    for offset in code.find(*builder.relocated_mnemonics):
        line = bisect_left(offsets, offset)
        if offset not in relocated and offset in offsets[line : line + 1]:
            source = builder.assembler.diagnostic(places[line], "").source
            yield from ((offset, name) for name in _COMMENT.findall(source)[:1])
