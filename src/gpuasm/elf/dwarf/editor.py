"""A cursor over one debug section, which records the changes that moved code makes necessary.

Reading a field that holds an address or a length also makes it *follow* the code: it gets its new value.
"""

from bisect import bisect_left
from collections.abc import Callable, Container, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

#: The space of an address that no relocation ties to a section.
LINKED = -1
SHF_COMPRESSED = 0x800
_DWARF64 = 0xFFFFFFFF
_MAX_LEB_BYTES = 19

#: Gives the new value of an address, in a section or in `LINKED`.
Move = Callable[[int, int], int]


class DwarfError(Exception):
    """A section that cannot be understood, or cannot hold its new addresses."""

    def __init__(self, section: str, problem: str) -> None:
        super().__init__(section, problem)
        self.section, self.problem = section, problem


class Address(NamedTuple):
    space: int
    value: int


class Stretch(NamedTuple):
    """The code from the address `new` on, up to the next stretch, has the source line that `old` had."""

    new: int
    old: int


#: Gives the stretches, in their new order, of the code that lay from one address to another.
Order = Callable[[Address, int], Sequence[Stretch]]


class Link(NamedTuple):
    """A relocation. Its symbol lies in `section`, and went from `old` to `new`. Only edits need `size`."""

    section: int
    old: int
    new: int
    #: None if the field holds it.
    addend: int | None
    size: int = 0


class Editor:
    """Offsets are those of the original bytes; `shift` gives the new ones once the walk is over."""

    def __init__(
        self,
        name: str,
        index: int,
        data: bytes,
        move: Move,
        old_address: int = 0,
        new_address: int | None = None,
    ) -> None:
        self.name, self.index, self.data, self.move = name, index, data, move
        self.old_address = old_address
        self.new_address = old_address if new_address is None else new_address
        self.at = 0
        self.links: dict[int, Link] = {}
        #: The sections in which `move` changes no address.
        self.unmoved: Container[int] = ()
        #: The new addend of each link that has one, after `result`.
        self.addends: dict[int, int] = {}
        self._patched = bytearray(data)
        self._splices: dict[int, tuple[int, bytes]] = {}
        self._later: list[tuple[int, int, Callable[[], int]]] = []

    def error(self, problem: str) -> DwarfError:
        return DwarfError(self.name, f"{problem} at offset {self.at:#x}")

    # Reading.

    def skip(self, size: int) -> None:
        if self.at + size > len(self.data):
            raise self.error("it is cut short")
        self.at += size

    def number(self, size: int) -> int:
        start, end = self.at, self.at + size
        if end > len(self.data):
            raise self.error("it is cut short")
        self.at = end
        return int.from_bytes(self.data[start:end], "little")

    def signed(self, size: int) -> int:
        self.skip(size)
        return int.from_bytes(self.data[self.at - size : self.at], "little", signed=True)

    def sleb(self) -> int:
        start = self.at
        value = self.uleb()
        bits = 7 * (self.at - start)
        return value - (1 << bits) if value >> bits - 1 else value

    def uleb(self) -> int:
        value = 0
        for count, byte in enumerate(self.data[self.at : self.at + _MAX_LEB_BYTES]):
            value |= (byte & 0x7F) << 7 * count
            if byte < 0x80:
                self.at += count + 1
                return value
        raise self.error("a number does not end")

    def string(self) -> bytes:
        start, end = self.at, self.data.find(0, self.at)
        if end < 0:
            raise self.error("a string does not end")
        self.at = end + 1
        return self.data[start:end]

    def unit(self) -> tuple[int, int]:
        """Reads a length, which will follow any growth. Returns its end, and the size of offsets in it."""
        size, length = 4, self.number(4)
        if length == _DWARF64:
            size, length = 8, self.number(8)
        start, end = self.at, self.at + length
        if end > len(self.data):
            raise self.error("a unit runs past the end")
        self.later(start - size, size, lambda: self.shift(end) - self.shift(start))
        return end, size

    def address(self, size: int) -> Address:
        """Reads an address, which will follow the code."""
        start, value = self.at, self.number(size)
        if start in self.links:
            return self.target(start, value)
        self.put(start, size, self.move(LINKED, value))
        return Address(LINKED, value)

    def offset(self, size: int, into: "Editor | None") -> int:
        """Reads an offset in a debug section, which will follow any growth there."""
        start, value = self.at, self.number(size)
        if start in self.links:
            return self.target(start, value).value
        if into:
            self.later(start, size, lambda: into.shift(value))
        return value

    def target(self, offset: int, held: int | None = None) -> Address:
        """What the relocation at `offset` pointed at. `held` is the number in its field, if that is known."""
        link = self.links[offset]
        if link.addend is not None:
            return Address(link.section, link.old + link.addend)
        return Address(link.section, link.old + (self._held(offset) if held is None else held))

    def length(self, start: Address, size: int) -> int:
        """Reads a distance from `start`, which will follow the code. With `size` 0 it is a ULEB128."""
        at = self.at
        length = self.number(size) if size else self.uleb()
        moved = self.distance(start, length)
        if moved != length and size:
            self.put(at, size, moved)
        elif moved != length:
            self.splice(at, self.at, self.encode_uleb(moved, self.at - at))
        return length

    def distance(self, start: Address, length: int) -> int:
        return self.move(start.space, start.value + length) - self.move(*start)

    # Changing.

    def encode_uleb(self, value: int, at_least: int = 1) -> bytes:
        if value < 0:
            raise self.error("the code is now in another order")
        return leb128(value, at_least=at_least)

    def put(self, offset: int, size: int, value: int) -> None:
        if not 0 <= value < 1 << 8 * size:
            raise self.error("the code is now in another order" if value < 0 else "a field is too small")
        self._patched[offset : offset + size] = value.to_bytes(size, "little")

    def later(self, offset: int, size: int, value: Callable[[], int]) -> None:
        """As `put`, with a value that depends on `shift`."""
        self._later.append((offset, size, value))

    def splice(self, start: int, end: int, data: bytes) -> None:
        self._splices[start] = end, data

    def replace_tail(self, start: int, end: int, data: bytes) -> None:
        """As `splice`, for the last bytes of a unit. Even if there are none, `data` stays inside it."""
        if start == end:
            earlier = next(reversed(self._splices), None)
            if earlier is not None and self._splices[earlier][0] == end:
                start, data = earlier, self._splices[earlier][1] + data
            else:
                start, data = end - 1, bytes(self._patched[end - 1 : end]) + data
        self.splice(start, end, data)

    def grew_at(self, start: int) -> bool:
        end, data = self._splices.get(start, (start, b""))
        return len(data) > end - start

    def shift(self, offset: int) -> int:
        starts, growth = self._growth
        return offset + growth[bisect_left(starts, offset)]

    def relink(self, offset: int, target: int) -> None:
        """Points the relocation at `offset` to `target`."""
        link = self.links[offset]
        if link.addend is not None:
            self.addends[offset] = target - link.new
        if link.addend is None or 0 != link.addend == self._held(offset):  # ptxas writes it in both places
            self.put(offset, link.size, (target - link.new) % (1 << 8 * link.size))

    def result(self) -> bytes:
        for offset, size, value in self._later:
            self.put(offset, size, value())
        pieces: list[bytes | bytearray] = []
        at = 0
        for start, (end, data) in sorted(self._splices.items()):
            pieces += self._patched[at:start], data
            at = end
        return b"".join([*pieces, self._patched[at:]])

    @cached_property
    def _growth(self) -> tuple[list[int], list[int]]:
        splices = sorted(self._splices.items())
        changes = (len(data) - (end - start) for start, (end, data) in splices)
        return [start for start, _ in splices], list(accumulate(changes, initial=0))

    def _held(self, offset: int) -> int:
        return int.from_bytes(self.data[offset : offset + self.links[offset].size], "little")


def leb128(value: int, *, signed: bool = False, at_least: int = 1) -> bytes:
    """Seven bits a byte, the lowest first. The top bit of a byte says that another follows."""
    bits = (~value if value < 0 else value).bit_length()
    if signed:
        bits += 1
    count = max(at_least, (bits + 6) // 7)
    groups = [value >> 7 * index & 0x7F for index in range(count)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])
