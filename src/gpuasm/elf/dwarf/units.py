"""The units of `.debug_info`: their entries' addresses and lengths, and the lists that they refer to."""

from collections.abc import Mapping
from typing import NamedTuple

from gpuasm.elf.dwarf.editor import LINKED, Address, Editor
from gpuasm.elf.dwarf.lists import Lists, follow_expression

_LOW_PC, _STMT_LIST, _ADDR_BASE, _RNGLISTS_BASE, _LOCLISTS_BASE = 0x11, 0x10, 0x73, 0x74, 0x8C
#: As constants, these count from `low_pc`: high_pc and entry_pc.
_LENGTHS = (0x12, 0x52)
_RANGE_LISTS = (0x55, 0x2C)
_LOCATIONS = (0x02, 0x19, 0x2A, 0x38, 0x40, 0x46, 0x48, 0x4A, 0x4D)
_BASES = (_ADDR_BASE, _RNGLISTS_BASE, _LOCLISTS_BASE)
_WANTED = {_LOW_PC, _STMT_LIST, *_BASES, *_LENGTHS, *_RANGE_LISTS, *_LOCATIONS}

_ADDR, _STRING, _REF_ADDR, _SEC_OFFSET, _IMPLICIT_CONST = 0x01, 0x08, 0x10, 0x17, 0x21
#: The sizes of the forms of each class, where 0 is a LEB128.
_CONSTANTS = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x0F: 0}
_ADDRESS_INDICES = {0x1B: 0, 0x29: 1, 0x2A: 2, 0x2B: 3, 0x2C: 4}
_LIST_INDICES = {0x22: 0, 0x23: 0}
_BLOCKS = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}
_REFERENCES = {0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x15: 0, 0x1C: 4, 0x20: 8, 0x24: 8}
_STRING_INDICES = {0x1A: 0, 0x25: 1, 0x26: 2, 0x27: 3, 0x28: 4}
_OTHERS = {0x0C: 1, 0x0D: 0, 0x1E: 16}  # flag, sdata, data16
_NUMBERS = _CONSTANTS | _ADDRESS_INDICES | _LIST_INDICES | _REFERENCES | _STRING_INDICES | _OTHERS
_OFFSETS = (0x0E, _SEC_OFFSET, 0x1D, 0x1F)
_EMPTY = (0x19, _IMPLICIT_CONST)
#: The sections of ranges and of locations, before DWARF 5 and in it.
_OLD_LISTS, _NEW_LISTS = (".debug_ranges", ".debug_loc"), (".debug_rnglists", ".debug_loclists")
_MAX_ATTRIBUTES = 256
_MAX_ABBREVIATIONS = 1 << 20  # over all units, which may read one table from many offsets

_Abbreviations = dict[int, list[tuple[int, int]]]


class _Value(NamedTuple):
    form: int
    offset: int


def follow_units(editors: Mapping[str, Editor]) -> None:
    editor = editors[".debug_info"]
    if ".debug_abbrev" not in editors:
        raise editor.error("there is no .debug_abbrev")
    lists = {name: Lists(editors[name]) for name in (*_OLD_LISTS, *_NEW_LISTS) if name in editors}
    tables: dict[int, _Abbreviations] = {}
    count = 0
    while editor.at < len(editor.data):
        unit = _Unit(editors, lists)
        if unit.abbreviations not in tables:
            tables[unit.abbreviations] = _read_abbreviations(editors[".debug_abbrev"], unit.abbreviations)
            if (count := count + len(tables[unit.abbreviations])) > _MAX_ABBREVIATIONS:
                raise editor.error("there are too many abbreviations")
        unit.follow(tables[unit.abbreviations])


def _read_abbreviations(editor: Editor, offset: int) -> _Abbreviations:
    editor.at, table = offset, _Abbreviations()
    while editor.at < len(editor.data) and (code := editor.uleb()):
        editor.uleb()  # the tag, then whether it has children
        editor.skip(1)
        table[code] = []
        while any(pair := (editor.uleb(), editor.uleb())):
            if pair[1] == _IMPLICIT_CONST:
                editor.uleb()
            table[code].append(pair)
        if len(table[code]) > _MAX_ATTRIBUTES:
            raise editor.error("an abbreviation has too many attributes")
    return table


class _Unit:
    """Reads its header when it is made."""

    def __init__(self, editors: Mapping[str, Editor], lists: Mapping[str, Lists]) -> None:
        self._editors, self._editor = editors, editors[".debug_info"]
        editor = self._editor
        self._end, self._offset_size = editor.unit()
        self._version = editor.number(2)
        if not 2 <= self._version <= 5 or (self._version == 5 and editor.number(1) not in (1, 3)):
            raise editor.error("a unit is of an unknown kind")
        if self._version == 5:
            self._address_size, self.abbreviations = editor.number(1), editor.offset(self._offset_size, None)
        else:
            self.abbreviations, self._address_size = editor.offset(self._offset_size, None), editor.number(1)
        self._ranges, self._locations = map(lists.get, _NEW_LISTS if self._version == 5 else _OLD_LISTS)
        self._bases: dict[int, int] = {}
        self._start: Address | None = None

    def follow(self, abbreviations: _Abbreviations) -> None:
        editor = self._editor
        while editor.at < self._end:
            if not (code := editor.uleb()):
                continue
            if code not in abbreviations:
                raise editor.error(f"abbreviation {code} is unknown")
            values = {}
            for attribute, form in abbreviations[code]:
                if attribute in _WANTED:
                    values[attribute] = _Value(form, editor.at)
                self._pass(attribute, form)
            if values or self._start is None:
                end = editor.at
                self._follow_entry(values)
                editor.at = end
        editor.at = self._end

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

    def _follow_entry(self, values: dict[int, _Value]) -> None:
        editor = self._editor
        for attribute, lists in zip(_BASES, (None, self._ranges, self._locations), strict=True):
            if attribute in values:
                editor.at = values[attribute].offset
                self._bases[attribute] = editor.offset(self._offset_size, lists.editor if lists else None)
        low = self._address(values[_LOW_PC]) if _LOW_PC in values else None
        self._start = self._start or low or Address(LINKED, 0)
        for attribute, (form, editor.at) in values.items():
            is_offset = form == _SEC_OFFSET or (
                self._version < 4 and _CONSTANTS.get(form) == self._offset_size
            )
            if attribute in _LENGTHS and form in _CONSTANTS and low:
                start = editor.at
                editor.length(low, _CONSTANTS[form])
                if editor.grew_at(start):
                    raise editor.error("a length no longer fits its field")
            elif attribute == _STMT_LIST and is_offset:
                editor.offset(self._offset_size, self._editors.get(".debug_line"))
            elif attribute in _RANGE_LISTS and (is_offset or form in _LIST_INDICES):
                self._follow_list(self._ranges, None if is_offset else _RNGLISTS_BASE, self._start)
            elif attribute in _LOCATIONS and (is_offset or form in _LIST_INDICES):
                self._follow_list(self._locations, None if is_offset else _LOCLISTS_BASE, self._start)

    def _follow_list(self, lists: Lists | None, base: int | None, start: Address) -> None:
        """`base` is the attribute that locates the table of offsets, if the value is an index in it."""
        if lists is None:
            return
        if base is None:
            offset = self._editor.offset(self._offset_size, lists.editor)
        else:
            table = self._bases.get(base, 0)
            lists.editor.at = table + self._editor.uleb() * self._offset_size
            offset = table + lists.editor.number(self._offset_size)
        lists.follow(offset, start, self._address_size, self._indexed)

    def _address(self, value: _Value) -> Address | None:
        self._editor.at = value.offset
        if value.form in _ADDRESS_INDICES:
            return self._indexed(self._number(_ADDRESS_INDICES[value.form]))
        return self._editor.address(self._address_size) if value.form == _ADDR else None

    def _indexed(self, index: int) -> Address:
        if not (table := self._editors.get(".debug_addr")):
            raise self._editor.error("there is no .debug_addr")
        table.at = self._bases.get(_ADDR_BASE, 0) + index * self._address_size
        return table.address(self._address_size)

    def _number(self, size: int) -> int:
        return self._editor.number(size) if size else self._editor.uleb()
