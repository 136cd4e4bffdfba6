"""A run of machine code, split into instructions once."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import TypeVar

from gpuasm.host.caching import cached_property
from gpuasm.isa import _scans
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
        return self.find_forms(_marked_mnemonics(self.codec, mnemonics))

    def find_forms(self, marked: bytes) -> list[int]:
        """The indices of the instructions whose forms `mark_forms` has marked, in order."""
        forms = self.scan.forms
        return _scans.find(forms, forms.itemsize, marked)

    @cached_property
    def used_forms(self) -> list[int]:
        """Each form number of the scan, once."""
        forms = self.scan.forms
        return _scans.distinct(forms, forms.itemsize)


_Code = TypeVar("_Code", bound=Code)
_BATCH_SIZE = 128 << 10


def batches(codes: Iterable[_Code]) -> Iterator[list[_Code]]:
    """Neighbours that have one codec, and are together worth a call of the engine from another thread."""
    for _, alike in groupby(codes, lambda code: code.codec):
        found = []
        size = 0
        for code in alike:
            found.append(code)
            size += len(code.data)
            if size >= _BATCH_SIZE:
                yield found
                found = []
                size = 0
        if found:
            yield found


def total_size(codes: Iterable[Code]) -> int:
    return sum(len(code.data) for code in codes)


def rehearse(codes: Sequence[Code]) -> None:
    """Has the engine prove each line of one of the `batches`, so that printing its exact source is quick."""
    codes[0].codec.engine.rehearse(b"".join(code.data for code in codes))


def mark_forms(codec: Codec, forms: Iterable[int]) -> bytes:
    """A byte for each form. The last is that of data, whose form is -1."""
    marked = bytearray(1 << len(codec.mnemonics).bit_length())
    for form in forms:
        marked[form] = True
    return bytes(marked)


@lru_cache(maxsize=1 << 10)
def _marked_mnemonics(codec: Codec, mnemonics: tuple[str, ...]) -> bytes:
    """The empty mnemonic is that of data."""
    forms = [-1] if "" in mnemonics else []
    for mnemonic in mnemonics:
        forms += [form for form in codec.table.forms(mnemonic) if codec.mnemonics[form] == mnemonic]
    return mark_forms(codec, forms)
