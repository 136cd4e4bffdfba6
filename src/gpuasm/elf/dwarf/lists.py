"""Lists of ranges and of locations, and the other tables of addresses that units refer to."""

from collections.abc import Callable
from functools import partial

from gpuasm.elf.dwarf.editor import Address, Editor

_OP_ADDR = 3
# The entries of DWARF 5, as location lists number them. Range lists have no default entry.
_END, _BASE_INDEX, _INDEX_INDEX, _INDEX_LENGTH, _PAIR, _DEFAULT, _BASE, _START_END, _START_LENGTH = range(9)


class Lists:
    """One section of lists. Its entries are relative to a unit, so units say where each list starts."""

    def __init__(self, editor: Editor) -> None:
        self.editor, self._has_locations = editor, "loc" in editor.name
        self._seen: set[int] = set()
        while editor.name.endswith("lists") and editor.at < len(editor.data):
            self._follow_index()

    def follow(
        self, offset: int, base: Address, address_size: int, indexed: Callable[[int], Address]
    ) -> None:
        """`base` is the unit's address, and `indexed` looks one up in its part of `.debug_addr`."""
        editor, next_base = self.editor, self._entry if self.editor.name.endswith("lists") else self._pair
        editor.at = offset
        current: Address | None = base
        while current and editor.at not in self._seen:
            self._seen.add(editor.at)
            current = next_base(current, address_size, indexed)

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

    def _pair(self, base: Address, size: int, _: Callable[[int], Address]) -> Address | None:
        """Follows an entry of DWARF 4. Returns the base for the next one, or None at the end."""
        editor, start = self.editor, self.editor.at
        first, second = editor.number(size), editor.number(size)
        if start not in editor.links and start + size not in editor.links and not first and not second:
            return None
        if first == (1 << 8 * size) - 1:
            editor.at = start + size
            return editor.address(size)
        if start not in editor.links:
            if not first and second and not editor.distance(base, second):
                raise editor.error("the code of a range is gone")  # two zeros would end the list
            editor.at = start
            editor.length(base, size)
            editor.length(base, size)
        if self._has_locations:
            follow_expression(editor, editor.number(2), size)
        return base

    def _entry(self, base: Address, size: int, indexed: Callable[[int], Address]) -> Address | None:
        """As `_pair`, for DWARF 5."""
        editor = self.editor
        kind = editor.number(1)
        kind += kind >= _DEFAULT and not self._has_locations
        if kind == _END:
            return None
        if kind in (_BASE_INDEX, _BASE):
            return editor.address(size) if kind == _BASE else indexed(editor.uleb())
        if kind == _INDEX_INDEX:
            editor.uleb()
            editor.uleb()
        elif kind == _PAIR:
            editor.length(base, 0)
            editor.length(base, 0)
        elif kind == _START_END:
            editor.address(size)
            editor.address(size)
        elif kind in (_INDEX_LENGTH, _START_LENGTH):
            editor.length(editor.address(size) if kind == _START_LENGTH else indexed(editor.uleb()), 0)
        elif kind != _DEFAULT:
            raise editor.error("a list has an entry of an unknown kind")
        if self._has_locations:
            follow_expression(editor, editor.uleb(), size)
        return base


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
