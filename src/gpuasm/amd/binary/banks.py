"""The vector registers from v256 up, which gfx1250 reaches through `s_set_vgpr_msb`.

That instruction picks a bank of 256 registers for each of three sources and for the destination. As in
llvm-objdump, its choice is followed up to the next jump or end, where compilers go back to the first bank.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gpuasm.amd.isa import facts, processors
from gpuasm.isa.code import Code

SELECTS = "s_set_vgpr_msb"
_BANK_SIZE = 256
#: Where the immediate holds the two bits of each bank.
_SRC0, _SRC1, _SRC2, _DESTINATION = 0, 2, 4, 6
_BY_ROLE = {
    **dict.fromkeys(("src0", "src0x", "src0y", "vaddr", "addr"), _SRC0),
    **dict.fromkeys(("src1", "src1x", "src1y", "vdata", "data0"), _SRC1),
    **dict.fromkeys(("src2", "src2x", "src2y", "data1"), _SRC2),
    **dict.fromkeys(("vdst", "vdstx", "vdsty"), _DESTINATION),
}


class HighRegister(NamedTuple):
    """`width` registers from `number`."""

    number: int
    width: int
    #: The columns of the instruction's text from the register's name to the end of its operand.
    rest: range

    @property
    def name(self) -> str:
        return f"v{self.number}" if self.width == 1 else f"v[{self.number}:{self.number + self.width - 1}]"


def high_registers(code: Code) -> dict[int, list[HighRegister]]:
    """By the index of each instruction that names any."""
    found = {}
    starts = code.find(SELECTS) if processors.processor(code.codec.arch).has_banks else []
    for start, following in zip(starts, [*starts[1:], code.count], strict=False):
        selection = code.bytes_of(start)[0]
        if not selection:
            continue
        for index in range(start + 1, following):
            control = facts.CONTROL.get(code.mnemonic(index))
            if control and control.kind != "call":
                break
            registers = list(_high_operands(code, index, selection))
            if registers:
                found[index] = registers
    return found


def _high_operands(code: Code, index: int, selection: int) -> Iterator[HighRegister]:
    is_buffer = facts.operation(code.codec, code.scan.forms[index]).space == "buffer"
    bank, role, end = 0, "", 0
    for span in code.codec.engine.spans(code.bytes_of(index)):
        if span.start == span.end:
            continue
        if span.node == "operand":
            position = _BY_ROLE.get(span.label)
            if is_buffer and span.label == "vdata":
                position = _DESTINATION
            elif role == "literal" and position == _SRC1:  # the addend of an `fmamk`
                position = _SRC2
            bank = 0 if position is None else selection >> position & 3
            role, end = span.label, span.end
        elif bank and span.node == "register" and span.label == "v":
            yield HighRegister(bank * _BANK_SIZE + span.value, span.count, range(span.end, end))
