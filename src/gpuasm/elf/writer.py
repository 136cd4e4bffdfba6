"""Turns records into bytes: single tables, a file whose places are given, or a file laid out here."""

from collections.abc import Iterable, Sequence
from io import BytesIO

from gpuasm.elf import records
from gpuasm.elf.records import Header, Note, Relocation, Section, Segment, Symbol, align_up, encode_name


class StringTable:
    """A string table that grows. A name that it already holds is shared."""

    def __init__(self) -> None:
        self.data = bytearray(1)
        self._offsets = {"": 0}

    def add(self, name: str) -> int:
        if name not in self._offsets:
            self._offsets[name] = len(self.data)
            self.data += encode_name(name) + b"\0"
        return self._offsets[name]


def pack_symbols(symbols: Iterable[Symbol], strings: StringTable | None = None) -> bytes:
    """Adds each name to `strings`; without that table, each symbol's `name_offset` is kept."""
    return b"".join(
        records.SYMBOL.pack(
            strings.add(s.name) if strings else s.name_offset,
            s.binding << 4 | s.type,
            s.other,
            s.section,
            s.value,
            s.size,
        )
        for s in symbols
    )


def pack_relocations(relocations: Iterable[Relocation]) -> bytes:
    return b"".join(
        records.REL.pack(r.offset, r.type, r.symbol) if r.addend is None else records.RELA.pack(*r)
        for r in relocations
    )


def pack_note(note: Note) -> bytes:
    owner = encode_name(note.owner) + b"\0"
    padded = (part + bytes(-len(part) % 4) for part in (owner, note.data))
    return records.NOTE.pack(len(owner), len(note.data), note.type) + b"".join(padded)


def pack_headers(
    header: Header, sections: Sequence[Section], segments: Sequence[Segment]
) -> list[tuple[int, bytes]]:
    """The two tables of headers and the file's own, each with its offset."""
    section_table = b"".join(records.SECTION.pack(s.name_offset, s.stored_type, *s[2:-2]) for s in sections)
    return [
        (header.sections_offset, section_table),
        (header.segments_offset, b"".join(records.SEGMENT.pack(*segment) for segment in segments)),
        (0, records.HEADER.pack(records.IDENTITY, *header)),
    ]


def write(
    header: Header,
    sections: Sequence[Section],
    contents: Sequence[bytes],
    segments: Sequence[Segment] = (),
    gaps: Iterable[tuple[int, bytes]] = (),
    least_size: int = 0,
) -> bytes:
    """The file with every field as given, and `contents[i]` at `sections[i].offset`.

    `gaps` are other bytes, each with its offset. The rest is zero.
    """
    pieces = [
        *((section.offset, data) for section, data in zip(sections, contents, strict=True)),
        *pack_headers(header, sections, segments),
        *gaps,
    ]
    # The last byte goes first, so that the buffer never moves. It then becomes the result without a copy.
    size = max(least_size, *(offset + len(data) for offset, data in pieces if data))
    image = BytesIO()
    for offset, data in [(size - 1, b"\0"), *pieces]:
        if data:
            image.seek(offset)
            image.write(data)
    return image.getvalue()


def link(header: Header, sections: Sequence[Section], contents: Sequence[bytes]) -> bytes:
    """A file without segments: the sections in order, each aligned, then their headers.

    `sections[0]` is the null section. Their names go into a new last section, `.shstrtab`. Offsets and
    sizes are computed, but for the size of an `SHT_NOBITS` section.
    """
    names = StringTable()
    sections = [*sections, Section(".shstrtab", records.SHT_STRTAB, align=1)]
    sections = [section._replace(name_offset=names.add(section.name)) for section in sections]
    contents = [*contents, bytes(names.data)]
    placed = [sections[0]]
    end = records.HEADER.size
    for section, data in zip(sections[1:], contents[1:], strict=True):
        size = section.size if section.type == records.SHT_NOBITS else len(data)
        placed.append(section._replace(offset=align_up(end, section.align), size=size))
        end = placed[-1].offset + len(data)
    header = header._replace(
        sections_offset=align_up(end, 8), section_count=len(placed), names_section=len(placed) - 1
    )
    return write(header, placed, contents)
