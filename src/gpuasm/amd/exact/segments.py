"""Gives the sections of a linked code object their addresses again, after an edit has changed their sizes."""

from collections.abc import Iterable, Iterator, Sequence

from gpuasm.amd.binary.codeobject import PAGE, RELRO_PADDING
from gpuasm.elf import records
from gpuasm.elf.records import Section, Segment, align_up


def assign(segments: Iterable[tuple[Segment, Sequence[Section]]]) -> Iterator[list[Section]]:
    """The sections of each segment, whose offsets and sizes are new and whose addresses are the old ones.

    A loaded segment starts in its old page, or else the first that is free, as far into it as the loader
    requires: an address and its offset in the file are the same modulo the segment's alignment.
    """
    end = 0
    for segment, sections in segments:
        if segment.type != records.PT_LOAD or not sections:
            yield []
            continue
        first, page = sections[0], segment.align or 1
        start = max(first.address - first.address % page, align_up(end, page)) + first.offset % page
        shift = 0 if segment.offset == 0 else start - first.offset  # the file's header is at address 0
        end = first.offset + shift
        placed = []
        for section in sections:
            is_empty = section.type == records.SHT_NOBITS
            address = align_up(end, section.align) if is_empty else section.offset + shift
            size = -address % PAGE if is_empty and section.name == RELRO_PADDING else section.size
            placed.append(section._replace(address=address, size=size))
            end = address + size
        yield placed
