"""Lays out the sections of a loadable code object, and its segments, as ld.lld does."""

from enum import IntEnum
from itertools import groupby

from gpuasm.amd.binary.codeobject import PAGE, RELRO_PADDING
from gpuasm.amd.llvm.object import SHT_FINI_ARRAY, SHT_INIT_ARRAY
from gpuasm.elf import records as elf
from gpuasm.elf.records import Section, Segment, align_up

_RELOCATED_THEN_CONSTANT = (".data.rel.ro", ".dynamic", ".got", RELRO_PADDING)


class Region(IntEnum):
    """In the order of the file. Each but the last is a segment."""

    CONSTANT, CODE, RELRO, DATA, UNLOADED = range(5)


_PERMISSIONS = {
    Region.CONSTANT: elf.PF_R,
    Region.CODE: elf.PF_R | elf.PF_X,
    Region.RELRO: elf.PF_R | elf.PF_W,
    Region.DATA: elf.PF_R | elf.PF_W,
}


def region(section: Section) -> Region:
    if not section.flags & elf.SHF_ALLOC:
        return Region.UNLOADED
    if section.flags & elf.SHF_EXECINSTR:
        return Region.CODE
    if not section.flags & elf.SHF_WRITE:
        return Region.CONSTANT
    is_relro = section.name in _RELOCATED_THEN_CONSTANT or section.type in (SHT_INIT_ARRAY, SHT_FINI_ARRAY)
    return Region.RELRO if is_relro else Region.DATA


def size_in_file(section: Section) -> int:
    return 0 if section.type == elf.SHT_NOBITS else section.size


def rank(section: Section) -> tuple[Region, int]:
    """Sorts sections into their order: within a region, notes, the loader's tables, contents, zeros."""
    kinds = {elf.SHT_NOTE: 0, elf.SHT_PROGBITS: 2, elf.SHT_NOBITS: 3}
    if region(section) == Region.CONSTANT:
        return Region.CONSTANT, kinds.get(section.type, 1)
    return region(section), section.type == elf.SHT_NOBITS and region(section) != Region.UNLOADED


def lay_out(sections: list[Section]) -> tuple[list[Section], list[Segment]]:
    """Gives addresses and offsets to sections, which have their sizes and are in order."""
    # The table of segments comes first in the file, and its length does not depend on addresses.
    count = len(_segments(sections, 0))
    offset = address = elf.HEADER.size + count * elf.SEGMENT.size
    placed = []
    for kind, run in groupby(sections, region):
        members = list(run)
        page = max(PAGE, *(section.align for section in members))
        if kind not in (Region.CONSTANT, Region.UNLOADED) and any(section.size for section in members):
            # A new page, at the same place in it, so that the file needs no padding.
            address = align_up(align_up(address, page) + address % page, members[0].align)
            offset += (address - offset) % page
        shift = address - offset
        for section in members:
            if section.name == RELRO_PADDING:
                placed.append(section._replace(address=address, offset=offset, size=-address % PAGE))
                continue
            if kind == Region.UNLOADED:
                address, offset = 0, align_up(offset, section.align)
            else:
                address = align_up(address, section.align)
                if section.type != elf.SHT_NOBITS or section == members[0]:
                    offset = address - shift
            placed.append(section._replace(address=address, offset=offset))
            address += section.size
            offset += size_in_file(section)
    return placed, _segments(placed, count)


def _segments(sections: list[Section], count: int) -> list[Segment]:
    start, size = elf.HEADER.size, count * elf.SEGMENT.size
    segments = [Segment(elf.PT_PHDR, elf.PF_R, start, start, start, size, size, 8)]
    regions = {kind: list(run) for kind, run in groupby(sections, region)}
    regions[Region.CONSTANT].insert(0, Section(size=start))
    for kind, permissions in _PERMISSIONS.items():
        if any(section.size for section in regions.get(kind, ())):
            segments.append(_covering(elf.PT_LOAD, permissions, regions[kind], PAGE))
    dynamic = [section for section in sections if section.type == elf.SHT_DYNAMIC]
    segments.append(_covering(elf.PT_DYNAMIC, elf.PF_R | elf.PF_W, dynamic))
    segments.append(_covering(elf.PT_GNU_RELRO, elf.PF_R, regions[Region.RELRO])._replace(align=1))
    segments.append(Segment(elf.PT_GNU_STACK, elf.PF_R | elf.PF_W))
    notes = (section for section in regions[Region.CONSTANT] if section.type == elf.SHT_NOTE)
    for _, run in groupby(notes, lambda note: note.align):
        segments.append(_covering(elf.PT_NOTE, elf.PF_R, list(run)))
    return segments


def _covering(kind: int, permissions: int, sections: list[Section], align: int = 1) -> Segment:
    first, last = sections[0], sections[-1]
    file_size = last.offset + size_in_file(last) - first.offset
    memory_size = last.address + last.size - first.address
    align = max(align, *(section.align for section in sections))
    return Segment(
        kind, permissions, first.offset, first.address, first.address, file_size, memory_size, align
    )
