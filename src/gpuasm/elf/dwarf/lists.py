"""Lists of ranges and of locations, and the other tables of addresses that units refer to."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpuasm.elf.dwarf.editor import Address, Editor

_OP_ADDR = 3
# The entries of DWARF 5, as location lists number them. Range lists have no default entry.
_END, _BASE_INDEX, _INDEX_INDEX, _INDEX_LENGTH, _PAIR, _DEFAULT, _BASE, _START_END, _START_LENGTH = range(9)


class Range(NamedTuple):
    start: Address
    length: int


#: Looks an address up in a unit's part of `.debug_addr`.
_Indexed = Callable[[int], Address]


class Lists:
    """One section of lists. Its entries are relative to a unit, so units say where each list starts."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self._has_locations = "loc" in editor.name
        self._is_version_5 = editor.name.endswith("lists")
        #: The offsets of the entries that have been followed, and the ranges of each list by its offset.
        self._seen: set[int] = set()
        self._lists: dict[int, list[Range]] = {}
        while self._is_version_5 and editor.at < len(editor.data):
            self._follow_index()

    def follow(self, offset: int, base: Address, address_size: int, indexed: _Indexed) -> list[Range]:
        """The ranges of a list, which will follow the code. `base` is the unit's address."""
        editor = self.editor
        editor.at = offset
        ranges = self._lists.setdefault(offset, [])
        while editor.at not in self._seen:
            self._seen.add(editor.at)
            if self._is_version_5:
                entry = self._entry(base, address_size, indexed)
            else:
                entry = self._pair(base, address_size)
            if entry is None:
                break
            if isinstance(entry, Address):
                base = entry
                continue
            ranges.append(entry)
            if self._has_locations:
                size = editor.uleb() if self._is_version_5 else editor.number(2)
                follow_expression(editor, size, address_size)
        return ranges

    def _follow_index(self) -> None:
        editor = self.editor
        end, size = editor.unit()
        editor.skip(4)  # the version, and the sizes of addresses and segments
        count = editor.number(4)
        start = editor.at
        for _ in range(count):
            editor.later(editor.at, size, partial(self._distance, start, start + editor.number(size)))
        editor.at = end

    def _distance(self, start: int, end: int) -> int:
        return self.editor.shift(end) - self.editor.shift(start)

    def _pair(self, base: Address, size: int) -> Range | Address | None:
        """An entry of DWARF 4: a range, a new base, or the end of the list."""
        editor = self.editor
        start = editor.at
        first, second = editor.number(size), editor.number(size)
        if start not in editor.links and start + size not in editor.links and not first and not second:
            return None
        if first == (1 << 8 * size) - 1:
            editor.at = start + size
            return editor.address(size)
        editor.at = start
        if start in editor.links:
            return _between(editor.address(size), editor.address(size))
        if not first and second and not editor.distance(base, second):
            raise editor.error("the code of a range is gone")  # two zeros would end the list
        return self._from_base(base, size)

    def _entry(self, base: Address, size: int, indexed: _Indexed) -> Range | Address | None:
        """As `_pair`, for DWARF 5."""
        editor = self.editor
        kind = editor.number(1)
        if kind >= _DEFAULT and not self._has_locations:
            kind += 1
        if kind == _END:
            return None
        if kind in (_BASE_INDEX, _BASE):
            return editor.address(size) if kind == _BASE else indexed(editor.uleb())
        if kind == _INDEX_INDEX:
            return _between(indexed(editor.uleb()), indexed(editor.uleb()))
        if kind == _PAIR:
            return self._from_base(base, 0)
        if kind == _START_END:
            return _between(editor.address(size), editor.address(size))
        if kind in (_INDEX_LENGTH, _START_LENGTH):
            start = editor.address(size) if kind == _START_LENGTH else indexed(editor.uleb())
            return Range(start, editor.length(start, 0))
        if kind == _DEFAULT:
            return Range(base, 0)
        raise editor.error("a list has an entry of an unknown kind")

    def _from_base(self, base: Address, size: int) -> Range:
        start, end = self.editor.length(base, size), self.editor.length(base, size)
        return Range(Address(base.space, base.value + start), end - start)


def _between(start: Address, end: Address) -> Range:
    return Range(start, end.value - start.value)


def follow_expression(editor: Editor, size: int, address_size: int) -> None:
    """Reads a location. Compilers start that of a global variable with its address."""
    if size > address_size and editor.data[editor.at : editor.at + 1] == bytes([_OP_ADDR]):
        editor.skip(1)
        editor.address(address_size)
        size -= 1 + address_size
    editor.skip(size)


def follow_addresses(editor: Editor) -> None:
    """`.debug_addr`."""
    while editor.at < len(editor.data):
        end, _ = editor.unit()
        version, size, segment_size = editor.number(2), editor.number(1), editor.number(1)
        if version != 5 or segment_size or not size:
            raise editor.error("a table is of an unknown kind")
        while editor.at < end:
            editor.address(size)


def follow_ranges_by_unit(editor: Editor) -> None:
    """`.debug_aranges`."""
    while editor.at < len(editor.data):
        start = editor.at
        end, offset_size = editor.unit()
        editor.skip(2 + offset_size)
        size, segment_size = editor.number(1), editor.number(1)
        if segment_size or not size:
            raise editor.error("a table is of an unknown kind")
        editor.skip((start - editor.at) % (2 * size))
        while editor.at < end:
            editor.length(editor.address(size), size)
