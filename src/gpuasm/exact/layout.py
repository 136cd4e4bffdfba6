"""Where the parts of a file lie, and what its segments span.

The parts are the ELF header, the sections by index, the two tables of headers and the end of the file.
Each starts at the first aligned offset after the one before. Source states only the departures.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpuasm.elf import records
from gpuasm.elf.records import Section, Segment, align_up

HEADER, SECTION_HEADERS, SEGMENT_HEADERS, END = "@header", "@section_headers", "@segment_headers", "@end"
TABLE_ALIGNMENT = 8
#: The largest module that is read or built.
MAX_FILE_SIZE = 1 << 30
#: The fields of a segment that its parts give. An `extra_` option adds to one.
SPANNED_FIELDS = ("offset", "address", "physical_address", "file_size", "memory_size")


class Placement(NamedTuple):
    """How a part departs from the rule. Each field is an option of the same name."""

    #: The part that it follows, if that is not the one before it in the usual order.
    after: str = ""
    #: A section whose bytes it shares.
    same_as: str = ""
    #: What lies before it, ahead of the alignment: so many zeros, an overlap if negative, or these bytes.
    gap: int | bytes = 0
    #: Replaces its alignment, in the file only.
    file_align: int | None = None


USUAL = Placement()


def file_size(section: Section) -> int:
    return 0 if section.type in records.WITHOUT_BYTES else section.size


def file_order(placements: Mapping[str, Placement]) -> list[str]:
    """The parts in the order of the file, given in the usual one. A cycle of `after` leaves its parts out."""
    followers: dict[str, list[str]] = {}
    for key, placement in placements.items():
        if not placement.same_as:
            followers.setdefault(placement.after, []).append(key)
    order = []
    pending = followers.pop("", [])[::-1]
    while pending:
        key = pending.pop()
        order.append(key)
        if key in followers:
            pending += followers[key][::-1]
    return order


def next_offset(end: int, align: int, placement: Placement) -> int:
    """Where a part starts, if those before it end at `end`."""
    if placement is USUAL:
        return align_up(end, align)
    gap = placement.gap if isinstance(placement.gap, int) else len(placement.gap)
    return align_up(end + gap, align if placement.file_align is None else placement.file_align)


def explain(parts: Mapping[str, Section], image: memoryview) -> dict[str, Placement]:
    """The placements that give each part, listed in the usual order, its offset. They are in file order."""
    rank = {key: number for number, key in enumerate(parts)}
    shared = _sharing(parts)
    inner = [key for key in parts if key not in shared and key not in (HEADER, END)]
    order = [HEADER, *sorted(inner, key=lambda key: (parts[key].offset, file_size(parts[key]) > 0)), END]
    placements = {HEADER: USUAL}
    end = records.HEADER.size
    in_line = HEADER  # the last part that was in its usual place
    for previous, key, following in zip(order, order[1:], [*order[2:], END], strict=False):
        part = parts[key]
        is_usual = rank[in_line] < rank[key] <= rank[following]
        if is_usual:
            in_line = key
        file_align = 1 if part.offset % (part.align or 1) or part.align > MAX_FILE_SIZE else None
        gap: int | bytes = 0
        between = bytes(image[end : part.offset]).rstrip(b"\0")
        if between:
            gap = between.ljust(part.offset - end, b"\0")
        elif align_up(end, file_align or part.align) != part.offset:
            gap = part.offset - end
        if is_usual and not gap and not file_align:
            placements[key] = USUAL
        else:
            placements[key] = Placement(after="" if is_usual else previous, gap=gap, file_align=file_align)
        end = max(end, part.offset + file_size(part))
    return placements | shared


def _sharing(parts: Mapping[str, Section]) -> dict[str, Placement]:
    """The placements of the sections that have the very bytes of an earlier one."""
    shared = {}
    owners: dict[tuple[int, int], str] = {}
    for key, part in parts.items():
        if key[0] != "@" and file_size(part):
            owner = owners.setdefault((part.offset, part.size), key)
            if owner != key and not _is_interpreted(part):
                shared[key] = Placement(same_as=owner)
    return shared


def span(parts: Sequence[Section], has_addresses: bool) -> Segment:
    """The offset, addresses and sizes of a segment that holds these neighbouring parts."""
    first, last = parts[0], parts[-1]
    filled = [part.offset + part.size for part in parts if part.type != records.SHT_NOBITS]
    size = memory = max(filled, default=first.offset) - first.offset
    if has_addresses:
        memory = last.address + last.size - first.address
    else:
        for part in parts:
            if part.type == records.SHT_NOBITS:
                memory = align_up(memory, part.align) + part.size
    return Segment(0, 0, first.offset, first.address, first.address, size, memory)


def find_span(segment: Segment, parts: Sequence[Section], has_addresses: bool) -> range:
    """The parts, given in file order, that come nearest to being what `segment` holds."""
    if not (segment.offset or segment.file_size or segment.memory_size):
        return range(0)
    stop = segment.offset + segment.file_size
    writable = bool(segment.flags & records.PF_W)

    def belongs(part: Section) -> bool:
        if not segment.offset <= part.offset <= part.offset + file_size(part) <= stop:
            return part.type == records.SHT_NOBITS and has_addresses and is_inside(part)
        if has_addresses:
            return part.flags & records.SHF_ALLOC != 0 and is_inside(part)
        return file_size(part) > 0 or (part.type == records.SHT_NOBITS and writable)

    def is_inside(part: Section) -> bool:
        return segment.address <= part.address <= segment.address + segment.memory_size - part.size

    inside = [number for number, part in enumerate(parts) if belongs(part)]
    if inside:
        return range(inside[0], inside[-1] + 1)
    nearest = max(0, bisect_right([part.offset for part in parts], segment.offset) - 1)
    return range(nearest, nearest + 1)


def _is_interpreted(section: Section) -> bool:
    """Whether source says more of this section than its bytes, so that it needs a body of its own."""
    tables = *records.SYMBOL_TABLES, records.SHT_STRTAB, records.SHT_REL, records.SHT_RELA
    return section.type in tables or bool(section.flags & records.SHF_EXECINSTR)
