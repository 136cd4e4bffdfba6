"""The ELF reader gives back what the writer wrote, and names the offset of any damage."""

import mmap
import struct

import pytest

from gpuasm.elf import records, writer
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Header, Note, Relocation, Section, Symbol
from gpuasm.errors import FormatError

SYMBOLS = [Symbol(), Symbol("caf\udcff", records.STB_GLOBAL, records.STT_FUNC, 2, 1, 4, 8)]
RELOCATIONS = [Relocation(4, 7, 1, -16)]
NOTE = Note("Owner", 9, b"12345")


@pytest.fixture
def image():
    strings = writer.StringTable()
    symbols = writer.pack_symbols(SYMBOLS, strings)
    parts = [
        (Section(), b""),
        (Section(".text", records.SHT_PROGBITS, align=64), bytes(range(12))),
        (Section(".bss", records.SHT_NOBITS, size=1 << 40), b""),
        (Section(".symtab", records.SHT_SYMTAB, link=4, align=8), symbols),
        (Section(".strtab", records.SHT_STRTAB), bytes(strings.data)),
        (
            Section(".rela.text", records.SHT_RELA, link=3, info=1, align=8),
            writer.pack_relocations(RELOCATIONS),
        ),
        (Section(".note", records.SHT_NOTE, align=4), writer.pack_note(NOTE) * 2),
    ]
    return bytearray(writer.link(Header(machine=62), *zip(*parts, strict=True)))


def read_all(data):
    elf = Elf(data)
    return [elf.contents(s) for s in elf.sections], elf.symbols(), elf.notes(), elf.segments


def test_records_come_back(image):
    elf = Elf(image)
    assert elf.contents(elf.find(".text")) == bytes(range(12))
    assert (elf.find(".bss").size, len(elf.contents(elf.find(".bss")))) == (1 << 40, 0)
    assert [symbol._replace(name_offset=0) for symbol in elf.symbols()] == SYMBOLS
    assert elf.symbols(in_sections=True) == elf.symbols()[1:]
    assert elf.relocations(elf.find(".rela.text")) == RELOCATIONS
    assert elf.notes() == [NOTE, NOTE]
    assert writer.write(elf.header, elf.sections, [bytes(elf.contents(s)) for s in elf.sections]) == image


def test_sections_need_no_names(image):
    named = Elf(bytes(image)).sections
    struct.pack_into("<H", image, records.NAMES_SECTION_AT, 0)
    assert Elf(image).sections == [section._replace(name="") for section in named]


def test_contents_are_views_of_the_buffer(image):
    mapped = mmap.mmap(-1, len(image))
    mapped.write(image)
    elf = Elf(mapped)
    assert elf.contents(elf.find(".text")).obj is mapped


def test_counts_too_large_for_the_header_are_in_the_null_section(image):
    header = Elf(image).header
    struct.pack_into("<HH", image, 60, 0, records.SHN_XINDEX)
    struct.pack_into("<QI", image, header.sections_offset + 32, header.section_count, header.names_section)
    assert [section.name for section in Elf(image).sections][-2:] == [".note", ".shstrtab"]


def test_every_truncation_names_an_offset(image):
    for size in range(len(image)):
        with pytest.raises(FormatError, match=r"^offset 0x"):
            read_all(image[:size])


@pytest.mark.parametrize(
    ("section", "field", "value", "message"),
    [
        (1, 0, 1 << 20, "lies outside its string table"),
        (1, 32, 1 << 30, r"section \.text \(1073741824 bytes\) runs past the end"),
        (3, 32, 25, "no multiple of 24"),
        (3, 40, 99, "links to section 99"),
        (6, 32, 20, "a note runs past the end"),
    ],
)
def test_a_field_that_lies_is_reported(image, section, field, value, message):
    struct.pack_into("<I", image, Elf(image).header.sections_offset + 64 * section + field, value)
    with pytest.raises(FormatError, match=message):
        read_all(image)


def test_offsets_count_from_the_enclosing_file(image):
    image[4] = 1
    with pytest.raises(FormatError, match="offset 0x1004: only little-endian 64-bit"):
        Elf(image, base=0x1000)
