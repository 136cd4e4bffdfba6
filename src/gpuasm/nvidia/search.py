"""Finds the few instructions of a function that have some mnemonic, without decoding the others."""

from functools import cache

from gpuasm.isa.codec import Codec
from gpuasm.nvidia.cubin import INSTRUCTION_SIZE

_OPCODE_MASK = 0xFFF


class Code:
    """A function's bytes."""

    def __init__(self, codec: Codec, data: bytes) -> None:
        self.codec, self.data = codec, data
        self._low_bytes = data[: len(data) - len(data) % INSTRUCTION_SIZE : INSTRUCTION_SIZE]

    def find(self, *mnemonics: str) -> list[int]:
        """The offsets of the words that have an opcode of these mnemonics, in order."""
        found = []
        for low, highs in _opcodes(self.codec, mnemonics).items():
            number = -1
            while (number := self._low_bytes.find(low, number + 1)) >= 0:
                if self.data[number * INSTRUCTION_SIZE + 1] & _OPCODE_MASK >> 8 in highs:
                    found.append(number * INSTRUCTION_SIZE)
        return sorted(found)

    def text(self, offset: int) -> str:
        """The vendor's text of an instruction, without its guard."""
        text = self.codec.engine.text(self.data[offset : offset + INSTRUCTION_SIZE], offset)
        return text.partition(" ")[2] if text.startswith("@") else text

    def is_instruction(self, offset: int) -> bool:
        return 0 <= offset < len(self.data) and offset % INSTRUCTION_SIZE == 0


@cache
def _opcodes(codec: Codec, mnemonics: tuple[str, ...]) -> dict[int, set[int]]:
    """The high parts of the opcodes, by their low byte."""
    opcodes: dict[int, set[int]] = {}
    for mnemonic in mnemonics:
        for form in codec.table.forms(mnemonic):
            high, low = divmod(codec.table.pattern(form)[2] & _OPCODE_MASK, 256)
            opcodes.setdefault(low, set()).add(high)
    return opcodes
