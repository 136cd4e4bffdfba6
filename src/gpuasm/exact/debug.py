"""Debug information stays as the compiler wrote it, and is rewritten only when an edit has moved code.

`.debug_anchor ADDRESS` marks the place in source that debug information knows by that address. One walk
over DWARF serves both directions: it finds the addresses that need anchors, and it replaces them.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from gpuasm.elf import records
from gpuasm.elf.dwarf.editor import LINKED, DwarfError, Editor, Link
from gpuasm.elf.dwarf.walk import is_debug, require_plain, walk
from gpuasm.elf.records import Relocation, Symbol
from gpuasm.exact import vocabulary as words
from gpuasm.exact.contents import Contents
from gpuasm.exact.parts import Part
from gpuasm.exact.places import Places

__all__ = ["anchors", "follow_code", "is_debug"]


def anchors(printer: Places) -> list[tuple[int, int]]:
    """The section and offset of each place that debug information refers to, but for sections' starts."""
    sections, found = printer.sections, set[tuple[int, int]]()

    def note(space: int, address: int) -> int:
        found.add((space, address))
        return address

    editors = {
        index: Editor(section.name, index, bytes(printer.elf.contents(section)), note, section.address)
        for index, section in enumerate(sections)
        if is_debug(section.name) and section.size and printer.can_label(index, 0)
    }
    for index, relocations in printer.relocations.items():
        if editor := editors.get(sections[index].info):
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
    addresses = _Addresses(builder)
    if not addresses.has_moved:
        return
    parts = [
        p for p in builder.parts.values() if is_debug(p.header.name) and p.size and "same_as" not in p.options
    ]
    editors = {
        part.index: Editor(
            part.header.name,
            part.index,
            part.contents,
            addresses.move,
            _old_address(part),
            part.header.address,
        )
        for part in parts
    }
    by_index = {part.index: part for part in builder.parts.values()}
    tables = [table for table in builder.of_type(*words.RELOCATION_TABLES) if table.header.info in editors]
    for table in tables:
        symbols = by_index.get(table.header.link, table).symbols or [Symbol()]
        origins = [line.options.get("origin", 0) for line in table.relocation_lines]
        editors[table.header.info].links |= _links(builder.dialect, table.relocations, symbols, origins)
    try:
        require_plain(part.header for part in parts)
        walk(editors.values(), [s for table in builder.of_type(*words.SYMBOL_TABLES) for s in table.symbols])
        for part in parts:
            part.data = editors[part.index].result()
            if (
                part.header.flags & records.SHF_ALLOC
                and builder.has_addresses
                and part.size != part.header.size
            ):
                raise DwarfError(part.header.name, "it is loaded, and would have to grow")
    except DwarfError as error:
        place = next(part.place for part in parts if part.header.name == error.section)
        problem = f"the edit moves code, and the addresses in {error.section} cannot follow: {error.problem}"
        fix = "delete the section to build without it"
        if stray := addresses.out_of_order():
            fix = f"put .debug_anchor {stray[0]:#x} back before .debug_anchor {stray[1]:#x}, or {fix}"
        builder.assembler.error(place, f"{problem}; {fix}")
        return
    for table in tables:
        editor = editors[table.header.info]
        table.relocations = [
            relocation._replace(
                offset=editor.shift(relocation.offset), addend=_addend(editor, relocation, builder)
            )
            for relocation in table.relocations
        ]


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


class _Addresses:
    """Maps the addresses that debug information holds to those of the edited module."""

    def __init__(self, builder: Contents) -> None:
        #: By section: its anchors' old addresses in order, and their new ones.
        self._anchors: dict[int, tuple[list[int], list[int]]] = {}
        self._mapped: list[tuple[int, int]] = []
        for part in builder.parts.values():
            if part.anchors or part.header.flags & records.SHF_ALLOC:
                start, base = _old_address(part) if builder.has_addresses else 0, builder.base(part)
                offsets = part.anchors | {start: 0}
                old = sorted(offsets)
                self._anchors[part.index] = old, [base + offsets[address] for address in old]
                if builder.has_addresses and part.header.flags & records.SHF_ALLOC:
                    self._mapped.append((start, part.index))
        self._mapped.sort()
        self.has_moved = any(old != new for old, new in self._anchors.values())

    def out_of_order(self) -> tuple[int, int] | None:
        """Two anchors that have changed places."""
        for old, new in self._anchors.values():
            for number in range(1, len(old)):
                if new[number] < new[number - 1]:
                    return old[number - 1], old[number]
        return None

    def move(self, space: int, address: int) -> int:
        """An address whose anchor was deleted goes to the next anchor."""
        is_linked = space == LINKED
        if is_linked and (found := bisect_right(self._mapped, (address, 1 << 32))):
            space = self._mapped[found - 1][1]
        if space not in self._anchors:
            return address
        old, new = self._anchors[space]
        if (found := bisect_left(old, address)) < len(old):
            return new[found]
        return address if is_linked else address + new[-1] - old[-1]
