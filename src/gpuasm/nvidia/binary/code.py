"""SASS code, in which a few instructions can be found and decoded without decoding the rest."""

from collections.abc import Iterator
from functools import cache

from gpuasm.host.caching import cached_property
from gpuasm.isa import _scans
from gpuasm.isa.code import Code
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Instruction
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE

_OPCODE_MASK = 0xFFF
#: ptxas puts a move's constant at one of these bytes: the first in a 32-bit move, the second in a 64-bit one.
_IMMEDIATE_BYTES = (4, 3)
#: The bits of a word that are neither its guard nor its scheduling.
_OPERATION = ((1 << 105) - 1) ^ 0xF000


class SassCode(Code):
    """Every instruction has one size, so these members know an instruction by its offset."""

    def is_instruction(self, offset: int) -> bool:
        return 0 <= offset < len(self.data) and offset % INSTRUCTION_SIZE == 0

    def at(self, offset: int) -> Instruction:
        if offset not in self._instructions:
            word, address = self.data[offset : offset + INSTRUCTION_SIZE], self.address + offset
            self._instructions[offset] = Instruction(
                self.codec, word, address, self.codec.scan(word).forms[0]
            )
        return self._instructions[offset]

    def operation(self, offset: int) -> int:
        """A number that an instruction shares with its copies, whatever their guards and scheduling."""
        return int.from_bytes(self.data[offset : offset + INSTRUCTION_SIZE], "little") & _OPERATION

    def offsets_of(self, *mnemonics: str) -> list[int]:
        """The words that have an opcode of these mnemonics, in order. Some may not be valid."""
        return _scans.find(self.data, INSTRUCTION_SIZE, _opcodes(self.codec, mnemonics), INSTRUCTION_SIZE)

    def instructions_of(self, *mnemonics: str) -> dict[int, Instruction]:
        """The valid ones, by offset."""
        found = {}
        for offset in self.offsets_of(*mnemonics):
            instruction = self.at(offset)
            if instruction.mnemonic in mnemonics:
                found[offset] = instruction
        return found

    def holding(self, offset: int) -> list[int]:
        """The words that have the end of an instruction, by its offset, where a move has its constant."""
        return [holder for holders in self._holders for holder in holders.get(offset, ())]

    @cached_property
    def branches(self) -> dict[int, int]:
        """The offset that each instruction with a relative target names."""
        return dict(self.codec.engine.targets(self.data))

    @property
    def whole_size(self) -> int:
        """Without any bytes that are left after the last whole word."""
        return len(self.data) - len(self.data) % INSTRUCTION_SIZE

    @cached_property
    def _holders(self) -> list[dict[int, list[int]]]:
        return [_scans.holders(self.data, INSTRUCTION_SIZE, place) for place in _IMMEDIATE_BYTES]

    @cached_property
    def _instructions(self) -> dict[int, Instruction]:
        """Those that were asked for, by offset."""
        return {}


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
