"""Debug information stays as the compiler wrote it, and is rewritten only when an edit has moved code.

`.debug_anchor ADDRESS` marks the place in source that debug information knows by that address. One walk
over DWARF serves both directions: it finds the addresses that need anchors, and it replaces them.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from gpuasm.elf import records
from gpuasm.elf.dwarf.editor import LINKED, DwarfError, Editor, Link
from gpuasm.elf.dwarf.walk import LINE_TABLES, is_debug, require_plain, walk
from gpuasm.elf.records import Relocation, Symbol
from gpuasm.exact import vocabulary as words
from gpuasm.exact.anchors import Addresses, SectionMap, function_starts

if TYPE_CHECKING:
    from gpuasm.elf.reader import Elf
    from gpuasm.exact.contents import Contents
    from gpuasm.exact.parts import Part
    from gpuasm.exact.places import Places

__all__ = ["anchors", "follow_code", "is_debug"]


def anchors(printer: Places) -> list[tuple[int, int]]:
    """The section and offset of each place that debug information refers to, but for sections' starts."""
    sections = printer.sections
    found = set[tuple[int, int]]()

    def note(space: int, address: int) -> int:
        found.add((space, address))
        return address

    editors = {
        index: Editor(section.name, index, bytes(printer.elf.contents(section)), note, section.address)
        for index, section in enumerate(sections)
        if is_debug(section.name) and section.size and printer.can_label(index, 0)
    }
    for index, relocations in printer.relocations.items():
        editor = editors.get(sections[index].info)
        if editor:
            symbols = printer.symbols.get(sections[index].link, [Symbol()])
            origins = [symbols[relocation.symbol].value for relocation in relocations]
            editor.links |= _links(printer.dialect, relocations, symbols, origins)
    try:
        require_plain(sections[index] for index in editors)
        walk(editors.values(), [symbol for table in printer.symbols.values() for symbol in table])
        places = set[tuple[int, int]]()
    except DwarfError:  # it will refuse an edit in turn, which an anchor at the end of the code must show
        places = {(index, 0) for index in range(len(sections)) if printer.is_code(index)}
    for space, address in found:
        place = printer.locate(address) if space == LINKED else (space, address - printer.base(space))
        if place and printer.can_label(*place) and place[0] not in editors:
            places.add(place)
    places |= {(index, sections[index].size) for index, _ in places}
    return sorted(place for place in places if place[1] and printer.can_label(*place))


def follow_code(builder: Contents) -> None:
    """Rewrites the debug sections and their relocations, if any place that they refer to has moved."""
    parts = [part for part in builder.parts.values() if _has_debug_information(part)]
    if not parts:
        return
    symbols = {table.index: table.symbol_records() for table in builder.of_type(*records.SYMBOL_TABLES)}
    all_symbols = [symbol for table in symbols.values() for symbol in table]
    has_lines = any(part.header.name in LINE_TABLES for part in parts)
    addresses = _addresses(builder, all_symbols, builder.original_elf() if has_lines else None)
    if not any(section.has_moved for section in addresses.sections.values()):
        return

    unmoved = {part.index for part in builder.parts.values()} - addresses.sections.keys()
    editors = {}
    for part in parts:
        header = part.header
        editors[part.index] = Editor(
            header.name, part.index, part.contents, addresses.move, _old_address(part), header.address
        )
        editors[part.index].unmoved = unmoved
    tables = [table for table in builder.of_type(*words.RELOCATION_TABLES) if table.header.info in editors]
    for table in tables:
        named = symbols.get(table.header.link, [Symbol()])
        origins = [line.options.get("origin", 0) for line in table.relocation_lines]
        editors[table.header.info].links |= _links(builder.dialect, table.relocations, named, origins)
    try:
        require_plain(part.header for part in parts)
        walk(editors.values(), all_symbols, addresses.order)
        for part in parts:
            part.data = editors[part.index].result()
            if _is_loaded(builder, part) and part.size != part.header.size:
                raise DwarfError(part.header.name, "it is loaded, and would have to grow")
    except DwarfError as error:
        place = next(part.place for part in parts if part.header.name == error.section)
        builder.assembler.error(place, _refusal(error, addresses))
        return
    for table in tables:
        editor = editors[table.header.info]
        table.relocations = [
            each._replace(offset=editor.shift(each.offset), addend=_addend(editor, each, builder))
            for each in table.relocations
        ]


def _has_debug_information(part: Part) -> bool:
    return is_debug(part.header.name) and part.size > 0 and "same_as" not in part.options


def _is_loaded(builder: Contents, part: Part) -> bool:
    return builder.has_addresses and bool(part.header.flags & records.SHF_ALLOC)


def _addresses(builder: Contents, symbols: Iterable[Symbol], original: Elf | None) -> Addresses:
    """With the `original`, it also follows the instructions that have moved without an anchor."""
    starts, codec = function_starts(symbols), builder.assembler.codec
    sections = {}
    loaded = {}
    for part in builder.parts.values():
        old_start = _old_address(part) if builder.has_addresses else 0
        if _is_loaded(builder, part):
            loaded[part.index] = old_start
        elif not part.anchors:
            continue
        start, old_code = builder.base(part), _changed_code(part, original)
        if old_code or part.index in loaded or any(old != start + offset for old, offset in part.anchors):
            sections[part.index] = SectionMap(part, old_start, start, starts[part.index])
        if old_code and codec:
            sections[part.index].find_moves(codec, old_code)
    return Addresses(sections, loaded)


def _changed_code(part: Part, original: Elf | None) -> bytes:
    """What a section of code with anchors was, if it differs now."""
    section = original.find(part.header.name) if original and part.is_code and part.anchors else None
    old_code = bytes(original.contents(section)) if original and section else b""
    return b"" if old_code == part.contents else old_code


def _refusal(error: DwarfError, addresses: Addresses) -> str:
    problem = f"the edit moves code, and the addresses in {error.section} cannot follow: {error.problem}"
    fix = "delete the section to build without it"
    for section in addresses.sections.values():
        if stray := section.out_of_order():
            fix = f"put .debug_anchor {stray[0]:#x} back before .debug_anchor {stray[1]:#x}, or {fix}"
            break
    return f"{problem}; {fix}"


def _links(
    dialect: words.Dialect, relocations: Iterable[Relocation], symbols: list[Symbol], origins: list[int]
) -> dict[int, Link]:
    sizes = {**dialect.address_sizes, **dialect.distance_sizes}
    return {
        offset: Link(symbols[number].section, origin, symbols[number].value, addend, sizes[kind])
        for (offset, kind, number, addend), origin in zip(relocations, origins, strict=True)
        if kind in sizes
    }


def _addend(editor: Editor, relocation: Relocation, builder: Contents) -> int | None:
    is_linked = (
        relocation.type in builder.dialect.address_sizes or relocation.type in builder.dialect.distance_sizes
    )
    return editor.addends.get(relocation.offset, relocation.addend) if is_linked else relocation.addend


def _old_address(part: Part) -> int:
    address: int = part.options.get("address", 0)
    return address
