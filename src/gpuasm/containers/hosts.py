"""The files around GPU code: archives with members, and ELF and Windows files with sections."""

import re
from collections.abc import Iterator
from struct import Struct
from typing import NamedTuple

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import FormatError, damage

_ARCHIVE, _THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
#: A member's header: the length of a name that BSD puts before the contents, and at byte 48 the size.
_MEMBER = re.compile(rb"(?:#1/(\d{1,13}))?.*(?<=^.{48})(\d[\d ]{9})`\n", re.DOTALL)
_MEMBER_SIZE = 60
#: Such a file may hold a few modules as they are, but a search would miss the others without a word.
_COMPRESSED = {
    b"PK\x03\x04": "zip",
    b"\x1f\x8b\x08": "gzip",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"BZh9": "bzip2",
}

#: A Windows file starts with `MZ`, and then gives the offset of its own header.
_DOS_HEADER = Struct("<2s58xI")
#: The signature, the number of sections, and the size of the optional header that follows.
_WINDOWS_HEADER = Struct("<4s2xH12xH2x")
#: A section's name, its size in memory, and its size and offset in the file.
_WINDOWS_SECTION = Struct("<8sI4xII16x")
#: In a 64-bit optional header, the size of the publisher's signature.
_WINDOWS_SIGNATURE = Struct("<148xI")
#: Windows allows a name only eight bytes, so these stand for the names in an ELF file.
_ELF_NAMES = {
    b".nv_fatb": ".nv_fatbin",
    b"__nv_rel": "__nv_relfatbin",
    b".hip_fat": ".hip_fatbin",
    b".kpackrf": ".rocm_kpack_ref",
}


class Span(NamedTuple):
    """A part of the whole file."""

    start: int
    end: int


class Host(NamedTuple):
    """A program, a library or an object."""

    #: The name and the place of each section that has one of the names asked for.
    sections: list[tuple[str, Span]]
    is_linked: bool
    is_signed: bool = False


def is_archive(file: memoryview) -> bool:
    return file[: len(_ARCHIVE)] == _ARCHIVE


def members(file: memoryview) -> list[Span]:
    """Those of an archive. Any other file is its own one member."""
    start = bytes(file[: len(_ARCHIVE)])
    if start == _THIN_ARCHIVE:
        raise FormatError("a thin archive only names its members; open those")
    for magic, method in _COMPRESSED.items():
        if start.startswith(magic):
            raise FormatError(f"this is a {method} file; unpack it, and open what it holds")
    return list(_archive_members(file)) if is_archive(file) else [Span(0, len(file))]


def _archive_members(file: memoryview) -> Iterator[Span]:
    at = len(_ARCHIVE)
    while at < len(file):
        header = _MEMBER.fullmatch(bytes(file[at : at + _MEMBER_SIZE]))
        if not header or not header[2].rstrip().isdigit():
            raise damage(at, "the header of an archive's member is damaged")
        name_size, size = int(header[1] or 0), int(header[2])
        start = at + _MEMBER_SIZE
        if start + size > len(file):
            raise damage(at, f"a member says that it takes {size} bytes, but {len(file) - start} are left")
        yield Span(start + min(name_size, size), start + size)
        at = records.align_up(start + size, 2)


def read(file: memoryview, member: Span, names: tuple[str, ...]) -> Host | None:
    """The member with its sections whose names start with one of `names`. None for an unknown format."""
    data = file[member.start : member.end]
    if data[: len(records.IDENTITY)] == records.IDENTITY:
        return _read_elf(Elf(data, member.start), names)
    return _read_windows(data, member.start, names)


def _read_elf(elf: Elf, names: tuple[str, ...]) -> Host:
    sections = []
    for section in elf.sections:
        if section.name.startswith(names):
            start = elf.base + section.offset
            sections.append((section.name, Span(start, start + len(elf.contents(section)))))
    return Host(sections, is_linked=elf.header.type != records.ET_REL)


def _read_windows(data: memoryview, base: int, names: tuple[str, ...]) -> Host | None:
    if len(data) < _DOS_HEADER.size:
        return None
    magic, at = _DOS_HEADER.unpack_from(data)
    if magic != b"MZ" or at + _WINDOWS_HEADER.size > len(data):
        return None
    signature, count, optional_size = _WINDOWS_HEADER.unpack_from(data, at)
    if signature != b"PE\0\0":
        return None

    at += _WINDOWS_HEADER.size
    optional = data[at : at + optional_size]
    is_signed = len(optional) >= _WINDOWS_SIGNATURE.size and _WINDOWS_SIGNATURE.unpack_from(optional)[0] > 0
    at += optional_size
    table = data[at : at + count * _WINDOWS_SECTION.size]
    if len(table) < count * _WINDOWS_SECTION.size:
        raise damage(base + at, "the table of sections runs past the end of the file")

    sections = []
    for short_name, loaded_size, stored_size, offset in _WINDOWS_SECTION.iter_unpack(table):
        name = _ELF_NAMES.get(short_name)
        if name in names:
            size = min(loaded_size, stored_size)  # the file pads a section, and memory may add zeros
            if offset + size > len(data):
                raise damage(base + offset, f"section {name} ({size} bytes) runs past the end of the file")
            sections.append((name, Span(base + offset, base + offset + size)))
    return Host(sections, is_linked=True, is_signed=is_signed)
