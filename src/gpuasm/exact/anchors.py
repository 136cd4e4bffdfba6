"""Maps the addresses that debug information holds to those of the edited module.

Line tables follow each instruction wherever it went. All else in DWARF describes ranges, which must stay in
order, so it follows only the anchors that have kept theirs.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise

from gpuasm.elf import records
from gpuasm.elf.dwarf.editor import LINKED, Address, Stretch
from gpuasm.exact.parts import Part
from gpuasm.isa.codec import Codec


class SectionMap:
    """That of one section, which went from the address `old_start` to `new_start`."""

    def __init__(self, part: Part, old_start: int, new_start: int, function_starts: Sequence[int]) -> None:
        self._part = part
        self._start = Stretch(new_start, old_start)
        self._stretches = [self._start]
        self._stretches += [Stretch(new_start + offset, address) for address, offset in part.anchors]
        places = {old_start: new_start}
        for _, inside in groupby(self._stretches, lambda each: bisect_right(function_starts, each.new)):
            for old, new in _in_order(list(inside)).items():
                places.setdefault(old, new)
        self._old = sorted(places)
        self._new = [places[address] for address in self._old]
        self._by_old: list[tuple[int, int]] = []

    @property
    def has_moved(self) -> bool:
        return any(each.new != each.old for each in self._stretches)

    def find_moves(self, codec: Codec, original: bytes) -> None:
        """Also follows the instructions that have moved without an anchor."""
        from gpuasm.exact.moves import find_moves

        self._stretches = find_moves(codec, original, self._part.contents, self._stretches)

    def out_of_order(self) -> tuple[int, int] | None:
        """Two anchors of different functions that have changed places."""
        for (first, first_place), (second, second_place) in pairwise(zip(self._old, self._new, strict=True)):
            if second_place < first_place:
                return first, second
        return None

    def move(self, address: int) -> int | None:
        """An address whose anchor was deleted goes to the next anchor. None if there is no next one."""
        found = bisect_left(self._old, address)
        return self._new[found] if found < len(self._old) else None

    @property
    def growth(self) -> int:
        return self._new[-1] - self._old[-1]

    def order(self, start: int, end: int) -> list[Stretch]:
        if not self._by_old:
            self._by_old = sorted((each.old, number) for number, each in enumerate(self._stretches))
        inside = self._by_old[bisect_left(self._by_old, (start, 0)) : bisect_left(self._by_old, (end, 0))]
        return [self._stretches[number] for number in sorted(number for _, number in inside)]


class Addresses:
    """`sections` are by index. `loaded` gives the old address of each that a linked file loads."""

    def __init__(self, sections: Mapping[int, SectionMap], loaded: Mapping[int, int]) -> None:
        self.sections = sections
        self._loaded = sorted((address, index) for index, address in loaded.items())

    def move(self, space: int, address: int) -> int:
        section = self._section(space, address)
        if section is None:
            return address
        moved = section.move(address)
        if moved is not None:
            return moved
        return address if space == LINKED else address + section.growth

    def order(self, start: Address, end: int) -> list[Stretch]:
        section = self._section(*start)
        return section.order(start.value, end) if section else []

    def _section(self, space: int, address: int) -> SectionMap | None:
        count = bisect_right(self._loaded, (address, 1 << 32)) if space == LINKED else 0
        return self.sections.get(self._loaded[count - 1][1] if count else space)


def function_starts(symbols: Iterable[records.Symbol]) -> Mapping[int, list[int]]:
    """By section, in order."""
    starts = defaultdict[int, list[int]](list)
    for symbol in sorted(symbols, key=lambda symbol: symbol.value):
        if symbol.type == records.STT_FUNC:
            starts[symbol.section].append(symbol.value)
    return starts


def _in_order(stretches: Sequence[Stretch]) -> dict[int, int]:
    """New places for the anchors of one function: the most whose addresses still rise, and the lowest."""
    #: For each length, the run of that length that ends at the lowest address, as its last stretch's number.
    ends: list[int] = []
    previous: list[int | None] = []
    for number, stretch in enumerate(stretches):
        length = bisect_left(ends, stretch.old, key=lambda end: stretches[end].old)
        previous.append(ends[length - 1] if length else None)
        if length == len(ends):
            ends.append(number)
        elif stretch.old < stretches[ends[length]].old:
            ends[length] = number
    places = {}
    last: int | None = ends[-1]
    while last is not None:
        places[stretches[last].old] = stretches[last].new
        last = previous[last]
    places[min(each.old for each in stretches)] = stretches[0].new
    return places
