"""Sections that describe code, such as `.stack_sizes`, and hold its addresses with no relocation."""

import re
from collections.abc import Iterator

from gpuasm.elf import records
from gpuasm.elf.dwarf.editor import DwarfError, Editor
from gpuasm.exact.data import Field
from gpuasm.exact.debug import is_debug
from gpuasm.exact.printer import Printer

_ADDRESS = 8
#: Eight bytes at any offset that hold a number under 4 GiB, but for 0.
_SMALL_NUMBER = re.compile(rb"(?=(?!\0{4})(.{4})\0{4})", re.DOTALL)
_LLVM_TYPES = range(0x6FFF4C00, 0x6FFF4D00)


def stack_size_fields(printer: Printer, index: int) -> dict[int, Field] | None:
    """The addresses in a `.stack_sizes` section as labels. None for any other section, or a damaged one."""
    section = printer.sections[index]
    places = {}
    if section.name != ".stack_sizes":
        return None
    cursor = Editor(section.name, index, bytes(printer.elf.contents(section)), lambda _, address: address)
    try:
        while printer.has_addresses and (at := cursor.at) < section.size:
            places[at] = printer.locate(cursor.number(_ADDRESS))
            cursor.uleb()
    except DwarfError:
        return None
    return {at: Field(_ADDRESS, f".quad {printer.name(*place)}") for at, place in places.items() if place}


def candidates(printer: Printer) -> Iterator[int]:
    """The sections of data that nothing else looks into."""
    for index, section in enumerate(printer.sections):
        is_data = section.type == records.SHT_PROGBITS or section.type in _LLVM_TYPES
        if is_data and section.size and not printer.is_code(index) and not is_debug(section.name):
            yield index


def described(printer: Printer, index: int, relocated: int) -> Iterator[int]:
    """The sections of code whose addresses a section may hold, beyond the `relocated` ones in it.

    It may if it links to code, or if it is not loaded and has eight bytes that are such an address.
    """
    section = printer.sections[index]
    is_linked_to_code = section.link < len(printer.sections) and printer.is_code(section.link)
    if section.size == relocated * _ADDRESS:
        return
    if is_linked_to_code:
        yield section.link
    if printer.has_addresses and not section.flags & (records.SHF_ALLOC | records.SHF_STRINGS):
        data = bytes(printer.elf.contents(section))
        for found in _SMALL_NUMBER.finditer(data):
            place = printer.locate(int.from_bytes(found[1], "little"))
            if place and printer.is_code(place[0]):
                yield place[0]
