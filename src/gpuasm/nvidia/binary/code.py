"""SASS code, in which a few instructions can be found and decoded without decoding the rest."""

from collections.abc import Iterator
from functools import cache
from struct import pack

from gpuasm.host.caching import cached_property
from gpuasm.isa import _scans
from gpuasm.isa.code import Code
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction, decode
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE

_OPCODE_MASK = 0xFFF
#: ptxas puts a move's constant at one of these bytes: the first in a 32-bit move, the second in a 64-bit one.
_IMMEDIATE_BYTES = (4, 3)
_IMMEDIATE_SIZE = 4
#: The bits of a word that are neither its guard nor its scheduling.
_OPERATION = ((1 << 105) - 1) ^ 0xF000


class SassCode(Code):
    """Every instruction has one size, so these members know an instruction by its offset."""

    def is_instruction(self, offset: int) -> bool:
        return 0 <= offset < len(self.data) and offset % INSTRUCTION_SIZE == 0

    def at(self, offset: int) -> Instruction:
        return next(decode(self.codec, self.data[offset : offset + INSTRUCTION_SIZE], self.address + offset))

    def operation(self, offset: int) -> int:
        """A number that an instruction shares with its copies, whatever their guards and scheduling."""
        return int.from_bytes(self.data[offset : offset + INSTRUCTION_SIZE], "little") & _OPERATION

    def offsets_of(self, *mnemonics: str) -> list[int]:
        """The words that have an opcode of these mnemonics, in order. Some may not be valid."""
        return _scans.find(self.data, INSTRUCTION_SIZE, _opcodes(self.codec, mnemonics), INSTRUCTION_SIZE)

    def instructions_of(self, *mnemonics: str) -> dict[int, Instruction]:
        """The valid ones, by offset."""
        decoded = {offset: self.at(offset) for offset in self.offsets_of(*mnemonics)}
        return {offset: each for offset, each in decoded.items() if each.mnemonic in mnemonics}

    def holding(self, constant: int) -> Iterator[int]:
        """The words that have this number where a move has its constant."""
        for column in self._immediates:
            for place in find_all(column, pack("<I", constant), _IMMEDIATE_SIZE):
                yield place // _IMMEDIATE_SIZE * INSTRUCTION_SIZE

    @cached_property
    def constants(self) -> set[int]:
        """Every number for which `holding` finds a word."""
        return {value for column in self._immediates for value in memoryview(column).cast("I")}

    @cached_property
    def branches(self) -> dict[int, int]:
        """The offset that each instruction with a relative target names."""
        return dict(self.codec.engine.targets(self.data))

    @property
    def guarded_opcodes(self) -> list[int]:
        """The first two bytes of each word, which hold its opcode and its guard, as a signed number."""
        return memoryview(self.data)[: self.whole_size].cast("h")[:: INSTRUCTION_SIZE // 2].tolist()

    @property
    def whole_size(self) -> int:
        """Without any bytes that are left after the last whole word."""
        return len(self.data) - len(self.data) % INSTRUCTION_SIZE

    @cached_property
    def _immediates(self) -> list[bytes]:
        """Four bytes of each instruction, for each place where a constant may start."""
        padded = memoryview(self.data + bytes(INSTRUCTION_SIZE))
        stride = INSTRUCTION_SIZE // _IMMEDIATE_SIZE
        return [padded[at : at + self.whole_size].cast("I")[::stride].tobytes() for at in _IMMEDIATE_BYTES]


def find_all(data: bytes, part: bytes, alignment: int) -> Iterator[int]:
    """Each aligned place of `part`, but for those that overlap the one before."""
    place = data.find(part)
    while place >= 0:
        is_aligned = place % alignment == 0
        if is_aligned:
            yield place
        place = data.find(part, place + (len(part) if is_aligned else 1))


@cache
def _opcodes(codec: Codec, mnemonics: tuple[str, ...]) -> bytes:
    """For each opcode, whether it is one of theirs."""
    marked = bytearray(_OPCODE_MASK + 1)
    for mnemonic in mnemonics:
        for form in codec.table.forms(mnemonic):
            _, _, value, _ = codec.table.pattern(form)
            marked[value & _OPCODE_MASK] = True
    return bytes(marked)
