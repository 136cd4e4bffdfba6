"""Finds the few instructions of a function that have some mnemonic or constant, without decoding the rest."""

from collections.abc import Iterator
from functools import cache, cached_property
from struct import pack

from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.isa.registers import registers

_OPCODE_MASK = 0xFFF
#: ptxas puts a move's constant at one of these bytes: the first in a 32-bit move, the second in a 64-bit one.
_IMMEDIATE_BYTES = (4, 3)
_IMMEDIATE_SIZE = 4


class Code:
    """A function's bytes."""

    def __init__(self, codec: Codec, data: bytes) -> None:
        self.codec, self.data = codec, data
        self._size = len(data) - len(data) % INSTRUCTION_SIZE
        self._low_bytes = data[: self._size : INSTRUCTION_SIZE]

    def find(self, *mnemonics: str) -> list[int]:
        """The offsets of the words that have an opcode of these mnemonics, in order."""
        found = []
        for low, highs in _opcodes(self.codec, mnemonics).items():
            number = -1
            while (number := self._low_bytes.find(low, number + 1)) >= 0:
                if self.data[number * INSTRUCTION_SIZE + 1] & _OPCODE_MASK >> 8 in highs:
                    found.append(number * INSTRUCTION_SIZE)
        return sorted(found)

    def holding(self, constant: int) -> Iterator[int]:
        """The offsets of the words that have this number where a move has its constant."""
        for column in self._immediates:
            for at in find_all(column, pack("<I", constant), _IMMEDIATE_SIZE):
                yield at // _IMMEDIATE_SIZE * INSTRUCTION_SIZE

    @cached_property
    def constants(self) -> set[int]:
        """Every number for which `holding` finds a word."""
        return {value for column in self._immediates for value in memoryview(column).cast("I")}

    def text(self, offset: int) -> str:
        """The vendor's text of an instruction, without its guard."""
        text = self.codec.engine.text(self.data[offset : offset + INSTRUCTION_SIZE], offset)
        return text.partition(" ")[2] if text.startswith("@") else text

    def mnemonic(self, offset: int) -> str:
        return self.text(offset).partition(" ")[0].partition(".")[0]

    def written(self, offset: int) -> frozenset[str]:
        """The registers that an instruction writes."""
        return registers(self.codec, self.data[offset : offset + INSTRUCTION_SIZE]).written

    def is_instruction(self, offset: int) -> bool:
        return 0 <= offset < len(self.data) and offset % INSTRUCTION_SIZE == 0

    @cached_property
    def _immediates(self) -> list[bytes]:
        """Four bytes of each instruction, for each place where a constant may start."""
        padded, stride = memoryview(self.data + bytes(INSTRUCTION_SIZE)), INSTRUCTION_SIZE // _IMMEDIATE_SIZE
        return [padded[at : at + self._size].cast("I")[::stride].tobytes() for at in _IMMEDIATE_BYTES]


def find_all(data: bytes, part: bytes, alignment: int) -> Iterator[int]:
    """Each aligned place of `part`, but for those that overlap the one before."""
    at = 0
    while (at := data.find(part, at)) >= 0:
        if at % alignment == 0:
            yield at
            at += len(part)
        else:
            at += 1


@cache
def _opcodes(codec: Codec, mnemonics: tuple[str, ...]) -> dict[int, set[int]]:
    """The high parts of the opcodes, by their low byte."""
    opcodes: dict[int, set[int]] = {}
    for mnemonic in mnemonics:
        for form in codec.table.forms(mnemonic):
            high, low = divmod(codec.table.pattern(form)[2] & _OPCODE_MASK, 256)
            opcodes.setdefault(low, set()).add(high)
    return opcodes
