"""The units of `.debug_info`: their entries' addresses and lengths, and the lists that they refer to."""

from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from gpuasm.elf.dwarf.editor import LINKED, Address, Editor
from gpuasm.elf.dwarf.lists import Lists, Range, follow_expression


class Attribute(IntEnum):
    STMT_LIST, LOW_PC, HIGH_PC, COMP_DIR, START_SCOPE = 0x10, 0x11, 0x12, 0x1B, 0x2C
    ENTRY_PC, RANGES, CALL_COLUMN, CALL_FILE, CALL_LINE = 0x52, 0x55, 0x57, 0x58, 0x59
    ADDR_BASE, RNGLISTS_BASE, LOCLISTS_BASE = 0x73, 0x74, 0x8C


_RANGE_LISTS = (Attribute.RANGES, Attribute.START_SCOPE)
#: The attributes that hold a location, or refer to a list of them.
_LOCATIONS = (0x02, 0x19, 0x2A, 0x38, 0x40, 0x46, 0x48, 0x4A, 0x4D)
_WANTED = {*Attribute, *_LOCATIONS}

_ADDR, _STRING, _REF_ADDR, _SEC_OFFSET, _IMPLICIT_CONST = 0x01, 0x08, 0x10, 0x17, 0x21
#: The size of each DW_FORM_, where 0 is a LEB128. The comments name them.
_CONSTANTS = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x0F: 0}  # data1 to data8, udata
_ADDRESS_INDICES = {0x1B: 0, 0x29: 1, 0x2A: 2, 0x2B: 3, 0x2C: 4}  # addrx, addrx1 to addrx4
_LIST_INDICES = {0x22: 0, 0x23: 0}  # loclistx, rnglistx
_BLOCKS = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}  # the length of block1 to block4, block, exprloc
_REFERENCES = {0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x15: 0, 0x1C: 4, 0x20: 8, 0x24: 8}  # ref1 and so on
_STRING_INDICES = {0x1A: 0, 0x25: 1, 0x26: 2, 0x27: 3, 0x28: 4}  # strx, strx1 to strx4
_OTHERS = {0x0C: 1, 0x0D: 0, 0x1E: 16}  # flag, sdata, data16
_NUMBERS = _CONSTANTS | _ADDRESS_INDICES | _LIST_INDICES | _REFERENCES | _STRING_INDICES | _OTHERS
_OFFSETS = (0x0E, _SEC_OFFSET, 0x1D, 0x1F)  # also strp, strp_sup, line_strp
_EMPTY = (0x19, _IMPLICIT_CONST)  # also flag_present
#: The sections of ranges and of locations, before DWARF 5 and in it.
_OLD_LISTS, _NEW_LISTS = (".debug_ranges", ".debug_loc"), (".debug_rnglists", ".debug_loclists")
#: The kinds of unit in DWARF 5 that hold code: a whole one, and a partial one.
_KINDS = (1, 3)
_MAX_ATTRIBUTES = 256
_MAX_ABBREVIATIONS = 1 << 20  # over all units, which may read one table from many offsets


class _Abbreviation(NamedTuple):
    tag: int
    has_children: bool
    #: Pairs of an attribute and a form.
    fields: list[tuple[int, int]]


class _Value(NamedTuple):
    form: int
    offset: int


class Entry(NamedTuple):
    """`depth` is 0 for the entry of the unit itself. `values` has only the attributes that matter here."""

    tag: int
    depth: int
    values: dict[int, _Value]


Entries = Iterator[Entry]


def follow_units(editors: Mapping[str, Editor]) -> None:
    for unit in read_units(editors):
        for entry in unit.entries():
            if entry.values:
                unit.follow(entry)


def read_units(editors: Mapping[str, Editor]) -> Iterator["Unit"]:
    editor = editors[".debug_info"]
    if ".debug_abbrev" not in editors:
        raise editor.error("there is no .debug_abbrev")
    abbreviations = _Abbreviations(editors[".debug_abbrev"])
    lists = {name: Lists(editors[name]) for name in (*_OLD_LISTS, *_NEW_LISTS) if name in editors}
    offset = 0
    while offset < len(editor.data):
        editor.at = offset
        unit = Unit(editors, lists, abbreviations)
        yield unit
        offset = unit.end


class _Abbreviations:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._tables: dict[int, dict[int, _Abbreviation]] = {}
        self._count = 0

    def table(self, offset: int) -> dict[int, _Abbreviation]:
        """The table that starts at an offset, by code."""
        if offset in self._tables:
            return self._tables[offset]
        editor = self._editor
        editor.at = offset
        table = self._tables[offset] = {}
        while editor.at < len(editor.data):
            code = editor.uleb()
            if not code:
                break
            table[code] = self._read()
        return table

    def _read(self) -> _Abbreviation:
        editor = self._editor
        self._count += 1
        if self._count > _MAX_ABBREVIATIONS:
            raise editor.error("there are too many abbreviations")
        abbreviation = _Abbreviation(editor.uleb(), bool(editor.number(1)), [])
        for _ in range(_MAX_ATTRIBUTES + 1):
            attribute, form = editor.uleb(), editor.uleb()
            if not attribute and not form:
                return abbreviation
            if form == _IMPLICIT_CONST:
                editor.uleb()
            abbreviation.fields.append((attribute, form))
        raise editor.error("an abbreviation has too many attributes")


class Unit:
    """One unit of `.debug_info`. It reads its header when it is made."""

    def __init__(
        self, editors: Mapping[str, Editor], lists: Mapping[str, Lists], abbreviations: _Abbreviations
    ) -> None:
        self._editors = editors
        self._editor = editor = editors[".debug_info"]
        self.end, self._offset_size = editor.unit()
        self._version = editor.number(2)
        if not 2 <= self._version <= 5 or (self._version == 5 and editor.number(1) not in _KINDS):
            raise editor.error("a unit is of an unknown kind")
        if self._version == 5:
            self._address_size = editor.number(1)
            table = editor.offset(self._offset_size, None)
        else:
            table = editor.offset(self._offset_size, None)
            self._address_size = editor.number(1)
        self._first_entry = editor.at
        self._abbreviations = abbreviations.table(table)
        self._ranges, self._locations = map(lists.get, _NEW_LISTS if self._version == 5 else _OLD_LISTS)
        #: Where its parts of the tables of addresses and of lists start, and what lists count from.
        self._bases: dict[int, int] = {}
        self._start = Address(LINKED, 0)

    def entries(self) -> Entries:
        """Each comes before its children. An address that an entry holds itself is followed on the way."""
        editor = self._editor
        offset, depth = self._first_entry, 0
        while offset < self.end:
            is_first = offset == self._first_entry
            editor.at = offset
            code = editor.uleb()
            if not code:  # the end of a list of children
                offset, depth = editor.at, depth - 1
                continue
            if code not in self._abbreviations:
                raise editor.error(f"abbreviation {code} is unknown")
            tag, has_children, fields = self._abbreviations[code]
            entry = Entry(tag, depth, {})
            for attribute, form in fields:
                if attribute in _WANTED:
                    entry.values[attribute] = _Value(form, editor.at)
                self._pass(attribute, form)
            offset = editor.at
            if has_children:
                depth += 1
            if is_first:
                self._read_bases(entry)
            yield entry

    def follow(self, entry: Entry) -> None:
        """Has the entry's lengths, offsets and lists follow the code."""
        self.ranges(entry)
        self.line_table(entry)
        self._length(entry, Attribute.ENTRY_PC)
        for attribute, value in entry.values.items():
            if attribute in _RANGE_LISTS:
                self._list(self._ranges, value, Attribute.RNGLISTS_BASE)
            elif attribute in _LOCATIONS:
                self._list(self._locations, value, Attribute.LOCLISTS_BASE)

    def ranges(self, entry: Entry) -> list[Range]:
        """The code that the entry covers."""
        if Attribute.RANGES in entry.values:
            return self._list(self._ranges, entry.values[Attribute.RANGES], Attribute.RNGLISTS_BASE)
        low = self._address(entry, Attribute.LOW_PC)
        if low is None:
            return []
        high = self._address(entry, Attribute.HIGH_PC)
        return [Range(low, high.value - low.value if high else self._length(entry, Attribute.HIGH_PC))]

    def line_table(self, entry: Entry) -> int:
        """The offset in `.debug_line` that the entry names, or -1."""
        value = entry.values.get(Attribute.STMT_LIST)
        if value is None or not self._is_offset(value):
            return -1
        self._editor.at = value.offset
        return self._editor.offset(self._offset_size, self._editors.get(".debug_line"))

    def constant(self, entry: Entry, attribute: Attribute) -> int:
        """0 if the entry has none."""
        value = entry.values.get(attribute)
        if value is None or value.form not in _CONSTANTS:
            return 0
        self._editor.at = value.offset
        return self._number(_CONSTANTS[value.form])

    def text(self, entry: Entry, attribute: Attribute, read: Callable[[Editor, int, int], str | None]) -> str:
        """Empty if the entry has none. `read` is that of `files.Strings`."""
        value = entry.values.get(attribute)
        if value is None:
            return ""
        self._editor.at = value.offset
        return read(self._editor, value.form, self._offset_size) or ""

    def _pass(self, attribute: int, form: int) -> None:
        editor = self._editor
        if form in _NUMBERS:
            self._number(_NUMBERS[form])
        elif form in _OFFSETS or form == _REF_ADDR:
            editor.skip(self._address_size if form == _REF_ADDR and self._version == 2 else self._offset_size)
        elif form == _ADDR:
            editor.address(self._address_size)
        elif form == _STRING:
            editor.string()
        elif form in _BLOCKS and attribute in _LOCATIONS:
            follow_expression(editor, self._number(_BLOCKS[form]), self._address_size)
        elif form in _BLOCKS:
            editor.skip(self._number(_BLOCKS[form]))
        elif form not in _EMPTY:
            raise editor.error(f"form {form:#x} is unknown")

    def _read_bases(self, root: Entry) -> None:
        tables = {
            Attribute.ADDR_BASE: None,
            Attribute.RNGLISTS_BASE: self._ranges,
            Attribute.LOCLISTS_BASE: self._locations,
        }
        for attribute, lists in tables.items():
            if attribute in root.values:
                self._editor.at = root.values[attribute].offset
                into = lists.editor if lists else None
                self._bases[attribute] = self._editor.offset(self._offset_size, into)
        self._start = self._address(root, Attribute.LOW_PC) or self._start

    def _is_offset(self, value: _Value) -> bool:
        """Before DWARF 4, an offset in another section had the form of a constant."""
        if value.form == _SEC_OFFSET:
            return True
        return self._version < 4 and _CONSTANTS.get(value.form) == self._offset_size

    def _length(self, entry: Entry, attribute: Attribute) -> int:
        value = entry.values.get(attribute)
        low = self._address(entry, Attribute.LOW_PC) if value else None
        if value is None or low is None or value.form not in _CONSTANTS:
            return 0
        self._editor.at = value.offset
        length = self._editor.length(low, _CONSTANTS[value.form])
        if self._editor.grew_at(value.offset):
            raise self._editor.error("a length no longer fits its field")
        return length

    def _list(self, lists: Lists | None, value: _Value, base: Attribute) -> list[Range]:
        """`base` locates the table of offsets, where the value is an index in it."""
        if lists is None:
            return []
        self._editor.at = value.offset
        if self._is_offset(value):
            offset = self._editor.offset(self._offset_size, lists.editor)
        elif value.form in _LIST_INDICES:
            table = self._bases.get(base, 0)
            lists.editor.at = table + self._editor.uleb() * self._offset_size
            offset = table + lists.editor.number(self._offset_size)
        else:
            return []
        return lists.follow(offset, self._start, self._address_size, self._indexed)

    def _address(self, entry: Entry, attribute: Attribute) -> Address | None:
        value = entry.values.get(attribute)
        if value is None:
            return None
        self._editor.at = value.offset
        if value.form in _ADDRESS_INDICES:
            return self._indexed(self._number(_ADDRESS_INDICES[value.form]))
        return self._editor.address(self._address_size) if value.form == _ADDR else None

    def _indexed(self, index: int) -> Address:
        table = self._editors.get(".debug_addr")
        if table is None:
            raise self._editor.error("there is no .debug_addr")
        table.at = self._bases.get(Attribute.ADDR_BASE, 0) + index * self._address_size
        return table.address(self._address_size)

    def _number(self, size: int) -> int:
        return self._editor.number(size) if size else self._editor.uleb()
