"""A run of machine code, split into instructions once."""

from array import array
from bisect import bisect_left
from functools import lru_cache

from gpuasm.host.caching import cached_property
from gpuasm.isa._engine import Table
from gpuasm.isa.codec import Codec, Scan
from gpuasm.isa.instruction import Instruction, batch


class Code:
    """The bytes `data`, which run at `address`. Its instructions and items of data are known by index."""

    def __init__(self, codec: Codec, data: bytes, address: int = 0) -> None:
        self.codec = codec
        self.data = data
        self.address = address

    @cached_property
    def scan(self) -> Scan:
        return self.codec.scan(self.data, self.address)

    @property
    def count(self) -> int:
        return len(self.scan.forms)

    def address_of(self, index: int) -> int:
        """The index `count` gives the end of the code."""
        return self.address + self.scan.offsets[index]

    def index_of(self, address: int) -> int | None:
        """None unless an item starts at this address."""
        offsets = self.scan.offsets
        index = bisect_left(offsets, address - self.address)
        if index < self.count and offsets[index] == address - self.address:
            return index
        return None

    def bytes_of(self, index: int) -> bytes:
        offsets = self.scan.offsets
        return self.data[offsets[index] : offsets[index + 1]]

    def instruction(self, index: int) -> Instruction:
        return Instruction(self.codec, self.bytes_of(index), self.address_of(index), self.scan.forms[index])

    def instructions(self) -> list[Instruction]:
        """All of them, far sooner than one by one."""
        return batch(self.codec, self.data, self.address, self.scan, 0, self.count)

    def mnemonic(self, index: int) -> str:
        """Empty for data."""
        return self.codec.mnemonics[self.scan.forms[index]]

    def text(self, index: int) -> str:
        """The vendor's text, for a message."""
        return self.codec.engine.text(self.bytes_of(index), self.address_of(index))

    def find(self, *mnemonics: str) -> list[int]:
        """The indices of the instructions that have one of these mnemonics, in order."""
        packed, found = self._packed_forms, []
        for pattern in _packed_forms_of(self.codec.table, mnemonics):
            at = packed.find(pattern)
            while at >= 0:
                index, within = divmod(at, len(pattern))
                if not within:
                    found.append(index)
                at = packed.find(pattern, at + 1)
        return sorted(found)

    @cached_property
    def _packed_forms(self) -> bytes:
        """Bytes are searched far more quickly than an array is."""
        return self.scan.forms.tobytes()


@lru_cache(maxsize=1 << 10)
def _packed_forms_of(table: Table, mnemonics: tuple[str, ...]) -> list[bytes]:
    """The empty mnemonic is that of data, whose form is -1."""
    names = enumerate(["", *table.names()], -1)
    return [array("i", [form]).tobytes() for form, name in names if name in mnemonics]
