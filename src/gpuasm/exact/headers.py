"""The directives that stand for the ELF header and the segments: `.elf`, `.place` and `.segment`."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Header, Section, Segment, Symbol
from gpuasm.errors import printable
from gpuasm.exact import layout
from gpuasm.exact import vocabulary as words
from gpuasm.exact.layout import Placement
from gpuasm.source.sections import signed
from gpuasm.source.statement import Statement

MAX_SEGMENTS = 256
#: Where the file header holds these counts, for messages.
_SEGMENT_COUNT_AT, _SECTION_COUNT_AT = 56, 60
#: Header fields that are written only where they differ from `_usual_header`.
_RARE_FIELDS = {"version": 32, "entry": 64, "size": 16, "segment_size": 16, "segments_offset": 64}


def check(elf: Elf, dialect: words.Dialect) -> None:
    """Raises FormatError for a file that source cannot describe."""
    header, sections = elf.header, elf.sections
    if header.machine != dialect.machine:
        problem = f"the file is for ELF machine {header.machine}, not {dialect.machine}"
        raise elf.damage(records.MACHINE_AT, problem)
    if len(elf.data) > layout.MAX_FILE_SIZE:
        raise elf.damage(0, f"the module passes the limit of {layout.MAX_FILE_SIZE >> 20} MiB")
    if not 0 < header.section_count < records.SHN_LORESERVE or not sections:
        raise elf.damage(_SECTION_COUNT_AT, f"a module must have 1 to {records.SHN_LORESERVE - 1} sections")
    if len(elf.segments) > MAX_SEGMENTS:
        raise elf.damage(_SEGMENT_COUNT_AT, f"a module may have at most {MAX_SEGMENTS} segments")
    if any(sections[0][1:]):
        raise elf.damage(header.sections_offset, "the first section is not the null section")
    if header.names_section >= len(sections) or sections[header.names_section].type != records.SHT_STRTAB:
        raise elf.damage(records.NAMES_SECTION_AT, "the section names are in no string table")
    for section in sections:
        if section.offset + layout.file_size(section) > len(elf.data):
            raise elf.damage(
                section.offset, f"section {printable(section.name)} runs past the end of the file"
            )
    if sum(map(layout.file_size, sections)) > 3 * len(elf.data):
        raise elf.damage(header.sections_offset, "the sections overlap too much")


def first_global(symbols: Sequence[Symbol]) -> int:
    """The `sh_info` of a symbol table: one past its last local symbol."""
    return next(i + 1 for i in reversed(range(len(symbols))) if symbols[i].binding == records.STB_LOCAL)


def table_part(offset: int, size: int, has_addresses: bool) -> Section:
    """A part that is no section, described as one."""
    address = offset if has_addresses else 0
    return Section(
        "", records.SHT_PROGBITS, records.SHF_ALLOC, address, offset, size, 0, 0, layout.TABLE_ALIGNMENT
    )


def parts(elf: Elf, keys: Sequence[str], has_addresses: bool) -> dict[str, Section]:
    """Every part of a file, in the usual order."""
    header = elf.header
    found = {layout.HEADER: table_part(0, records.HEADER.size, has_addresses)}
    found |= zip(keys[1:], elf.sections[1:], strict=True)
    size = len(elf.sections) * records.SECTION.size
    found[layout.SECTION_HEADERS] = table_part(header.sections_offset, size, has_addresses)._replace(flags=0)
    if elf.segments:
        size = len(elf.segments) * records.SEGMENT.size
        found[layout.SEGMENT_HEADERS] = table_part(header.segments_offset, size, has_addresses)
    return found | {layout.END: Section(offset=len(elf.data))}


def print_header(header: Header, section_names: Sequence[str]) -> dict[str, str]:
    options = {
        "type": words.FILE_TYPES.spell(header.type),
        "os_abi": hex(header.os_abi),
        "abi_version": str(header.abi_version),
        "flags": hex(header.flags),
        "names": section_names[header.names_section],
    }
    usual = _usual_header(header.segment_count)
    if header.segment_count:
        usual = usual._replace(segments_offset=header.segments_offset)
    for key in _RARE_FIELDS:
        value = getattr(header, key)
        if value != getattr(usual, key):
            options[key] = str(value)
    if any(header.padding):
        options["padding"] = hex(int.from_bytes(header.padding, "little"))
    return options


def make_header(options: Mapping[str, Any], machine: int, segment_count: int) -> Header:
    """All but the places of the tables, the count of sections and the index of their names."""
    fields = {key: value for key, value in options.items() if key in Header._fields}
    fields["padding"] = options.get("padding", 0).to_bytes(7, "little")
    return _usual_header(segment_count)._replace(machine=machine, **fields)


def print_placement(placement: Placement) -> list[str]:
    if placement is layout.USUAL:
        return []
    options = [f"after={words.spell_key(placement.after)}"] if placement.after else []
    if placement.same_as:
        options.append(f"same_as={words.spell_key(placement.same_as)}")
    if placement.gap:
        gap = placement.gap if isinstance(placement.gap, int) else f'"{placement.gap.hex()}"'
        options.append(f"gap={gap}")
    if placement.file_align:
        options.append(f"file_align={placement.file_align}")
    return options


def print_trailer(
    elf: Elf, parts: Mapping[str, Section], placements: Mapping[str, Placement], has_addresses: bool
) -> str:
    """The `.place` and `.segment` lines."""
    lines = [
        f".place {key}, {', '.join(print_placement(placements[key]))}"
        for key in (layout.SECTION_HEADERS, layout.SEGMENT_HEADERS, layout.END)
        if placements.get(key, layout.USUAL) is not layout.USUAL
    ]
    keys = [key for key, placement in placements.items() if not placement.same_as and key != layout.END]
    ordered = [parts[key] for key in keys]
    for segment in elf.segments:
        line = [f".segment {words.SEGMENT_TYPES.spell(segment.type)}"]
        line += [f"flags={words.SEGMENT_FLAGS.spell(segment.flags)}", f"align={segment.align}"]
        spanned = Segment()
        if held := layout.find_span(segment, ordered, has_addresses):
            spanned = layout.span(ordered[held.start : held.stop], has_addresses)
            line.append(f"from={words.spell_key(keys[held[0]])}")
            if len(held) > 1:
                line.append(f"to={words.spell_key(keys[held[-1]])}")
        for field in layout.SPANNED_FIELDS:
            if extra := signed(getattr(segment, field) - getattr(spanned, field)):
                line.append(f"extra_{field}={extra:#x}")
        lines.append(", ".join(line))
    if not lines:
        return ""
    return "\n" + "\n".join(lines) + "\n"


def _usual_header(segment_count: int) -> Header:
    return Header(segment_size=records.SEGMENT.size if segment_count else 0, segment_count=segment_count)


def _read_gap(statement: Statement) -> int | bytes:
    if statement.peek() != '"':
        return statement.integer(-layout.MAX_FILE_SIZE, layout.MAX_FILE_SIZE)
    return words.hex_string(statement)


HEADER_OPTIONS: dict[str, words.Reader] = {
    "type": words.FILE_TYPES.read,
    "os_abi": words.unsigned(8),
    "abi_version": words.unsigned(8),
    "flags": words.unsigned(32),
    "names": words.reference,
    "padding": words.unsigned(56),
    **{key: words.unsigned(bits) for key, bits in _RARE_FIELDS.items()},
}
PLACEMENT_OPTIONS: dict[str, words.Reader] = {
    "after": words.reference,
    "gap": _read_gap,
    "file_align": words.unsigned(32),
}
SEGMENT_OPTIONS: dict[str, words.Reader] = {
    "flags": words.SEGMENT_FLAGS.read,
    "align": words.unsigned(64),
    "from": words.reference,
    "to": words.reference,
    **{f"extra_{field}": Statement.integer for field in layout.SPANNED_FIELDS},
}
