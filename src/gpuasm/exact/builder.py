"""Builds an ELF file from exact source. A vendor's subclass adds its directives and fills in the hooks."""

from collections.abc import Collection, Sequence
from typing import Any

from gpuasm.elf import records, writer
from gpuasm.elf.records import Section, Segment
from gpuasm.exact import debug, headers, layout, loading, tables
from gpuasm.exact import vocabulary as words
from gpuasm.exact.contents import Contents
from gpuasm.exact.layout import Placement
from gpuasm.exact.parts import Part
from gpuasm.exact.vocabulary import Reference
from gpuasm.source.assembler import Assembler
from gpuasm.source.built import Built, Piece
from gpuasm.source.statement import NOWHERE, Place, SourceError, Statement


class Builder(Contents):
    """Reads one source. The hooks run in the order in which they are defined here."""

    def __init__(self, assembler: Assembler, dialect: words.Dialect) -> None:
        super().__init__(assembler, dialect)
        self.header_place = NOWHERE
        #: The sections of code that a vendor knows to differ from what `dis` printed.
        self.edited: list[Part] = []
        #: The options of `.elf` and `.section`, for a vendor to add to.
        self.header_readers = dict(headers.HEADER_OPTIONS)
        self.section_readers = _SECTION_OPTIONS | {"type": dialect.section_types.read}
        self._segment_lines: list[tuple[int, dict[str, Any]]] = []
        self._table_options: dict[str, dict[str, Any]] = {}
        self._symbol_uses: list[tuple[Part, int, Reference]] = []
        self._unpinned: set[str] = set()
        self._tables = tables.Tables(self)
        #: Every part that has bytes of its own, in the order of the file, as last placed.
        self._placed: dict[str, Section] = {}
        self._placements: dict[str, Placement] = {}
        self._gaps: dict[int, bytes] = {}
        assembler.directives |= {
            ".elf": self._read_header,
            ".section": self._open_section,
            ".symbol": self._tables.read_symbol,
            ".reloc": self._tables.read_relocation,
            ".debug_anchor": self._read_anchor,
            ".pin": self._check_pin,
            ".place": self._read_table_placement,
            ".segment": self._read_segment,
        }
        assembler.allow_string_lists()
        assembler.postpone(".debug_anchor")

    def build(self, source: bytes, name: str) -> Built:
        """Raises AsmError with every error."""
        assembler = self.assembler
        assembler.read(source, name)
        if not self.header_options:
            problem = "there is no .elf line: only the exact source of a whole module can be built"
            self.fail(self.header_place or next((p.place for p in self.parts.values()), NOWHERE), problem)
        self.header = headers.make_header(self.header_options, self.dialect.machine, len(self._segment_lines))
        self.choose_sections()
        self._number_sections()
        self._tables.assign_names()
        self.size_contents()
        self._placements = self._read_placements()
        self._place_parts()
        self.assign_addresses()
        for part in self.parts.values():
            part.body.place_at(self.base(part), apart=not self.has_addresses)
        assembler.resolve_all()
        loading.check_addresses(self)
        self._tables.fill()
        for part, offset, symbol in self._symbol_uses:
            part.body.patch(offset, self.symbol_index(symbol).to_bytes(4, "little"))
        assembler.check()
        debug.follow_code(self)
        self.finish_contents()
        self._tables.pack()
        self._place_parts()
        image = self._write()
        pieces = {part.index: [Piece(0, part.body)] for part in self.parts.values() if part.is_code}
        edited = [part.body.index for part in self.edited]
        return Built(image, assembler, pieces, [*assembler.finish(), *self._notes], edited)

    # Hooks.

    def opened(self, part: Part) -> None:
        """A `.section` line has made `part`, and its body comes next."""

    def choose_sections(self) -> None:
        """The source has been read, and `header` made. It is not too late to `leave_out` some."""

    def size_contents(self) -> None:
        """Sections have indices and links, and `part.symbols` names. Give `part.data` its final size."""

    def assign_addresses(self) -> None:
        """Each `part.header` has its offset and size. Set the addresses; `segments` shows what they span."""

    def finish_contents(self) -> None:
        """Labels, symbols and relocations have values. Set `part.data`."""

    # For a vendor's directives and hooks.

    def leave_out(self, keys: Collection[str]) -> None:
        """Removes sections, and the segments that start at one. A segment that ends at one ends earlier."""
        kept_before = {}
        last = ""
        for part in self._by_index():
            kept_before[part.key] = last = last if part.key in keys else part.key
        self.parts = {key: part for key, part in self.parts.items() if key not in keys}
        for options in (*(part.options for part in self.parts.values()), *self._table_options.values()):
            if "after" in options and options["after"].key in keys:
                del options["after"]
        self._segment_lines = [
            (kind, options)
            for kind, options in self._segment_lines
            if "from" not in options or options["from"].key not in keys
        ]
        self.header = self.header._replace(segment_count=len(self._segment_lines))
        for _, options in self._segment_lines:
            if "to" in options and options["to"].key in keys:
                options["to"] = options["to"]._replace(key=kept_before[options["to"].key])

    def reserve(self, part: Part, size: int, place: Place) -> int:
        """Appends bytes to the open section, `part`, that are patched later. Returns their offset."""
        if part.header.type in records.WITHOUT_BYTES:
            raise SourceError(place, f"the type of {part.key} gives it no contents, so it cannot hold this")
        self.assembler.emit(bytes(size), place)
        return part.body.size - size

    def emit_symbol_index(self, part: Part, symbol: Reference) -> None:
        """Appends four bytes to the open section, `part`, that will hold `symbol_index(symbol)`."""
        offset = self.reserve(part, 4, symbol.place)
        self._symbol_uses.append((part, offset, symbol))

    def segments(self) -> list[tuple[Segment, list[Part]]]:
        """Each segment as the parts now lie, with the sections that it holds."""
        keys = list(self._placed)
        found = []
        for kind, options in self._segment_lines:
            held, spanned = self._held_keys(options, keys), Segment()
            if held:
                spans = [self.parts[key].header if key in self.parts else self._placed[key] for key in held]
                spanned = layout.span(spans, self.has_addresses)
            fields = [
                (getattr(spanned, f) + options.get(f"extra_{f}", 0)) % (1 << 64)
                for f in layout.SPANNED_FIELDS
            ]
            segment = Segment._make([kind, options.get("flags", 0), *fields, options.get("align", 0)])
            found.append((segment, [self.parts[key] for key in held if key in self.parts]))
        return found

    # Directives.

    def _read_header(self, statement: Statement) -> None:
        if self.header_place:
            self.fail(statement.place, "a module has one .elf line; give each module a source of its own")
        self.header_place = statement.place
        options = words.read_options(statement, self.header_readers, comma=False)
        if "names" not in options:
            raise SourceError(statement.place, ".elf needs names=, the string table of the sections' names")
        self.header_options = options

    def _open_section(self, statement: Statement) -> None:
        key, place = statement.symbol(), statement.last
        if key in self.parts and statement.at_end():
            self.part = self.parts[key]
            return self.assembler.switch(self.part.body)
        options: dict[str, Any] = {}
        try:
            if key in self.parts:
                raise statement.error(f"{key} is already declared; `.section {key}` alone goes back to it")
            if key[:1] in ("", "@") or "\0" in key:
                raise statement.error("give the section another name here, and its real one with name=")
            options = words.read_options(statement, self.section_readers)
        finally:  # the lines that follow need a section, whatever is wrong with this one
            self._add_part(key, options, place)

    def _add_part(self, key: str, options: dict[str, Any], place: Place) -> None:
        get = options.get
        stored_type = get("type", records.SHT_PROGBITS)
        kind = records.standard_type(stored_type, self.dialect.machine)
        header = Section(
            name=get("name", key),
            type=kind,
            flags=get("flags", 0),
            address=get("address", 0),
            align=get("align", 1),
            entry_size=get("entry_size", words.ENTRY_SIZES.get(kind, 0)),
            vendor_type=0 if kind == stored_type else stored_type,
        )
        body = self.assembler.add_section(key, has_bytes=kind not in records.WITHOUT_BYTES)
        self.part = self.part_of[body.index] = Part(key, header, body, options, place)
        if key[:1] not in ("", "@"):
            self.parts.setdefault(key, self.part)
        self.assembler.switch(body)
        self.opened(self.part)

    def _read_anchor(self, statement: Statement) -> None:
        part = self.current(statement)
        part.anchors.append((statement.integer(0), statement.offset))

    def _check_pin(self, statement: Statement) -> None:
        part, offset = self.current(statement), statement.integer(0)
        statement.expect(",")
        reason = statement.string().decode(errors="replace")
        now, where = part.body.size, ""
        if label := words.read_options(statement, {"from": words.reference}).get("from"):
            origin = self.assembler.symbol(label.key)
            if origin.section is not part.body:
                raise statement.error(f"{label.key} must be a label earlier in this section")
            now, where = now - origin.value, f" past {label.key}"
        if now != offset and part.key not in self._unpinned:
            self._unpinned.add(part.key)
            moved = f"the edit moves this place from {offset:#x} to {now:#x}{where}"
            raise SourceError(statement.place, f"{moved}, but {reason}")

    def _read_table_placement(self, statement: Statement) -> None:
        key = words.reference(statement).key
        known = layout.SECTION_HEADERS, layout.SEGMENT_HEADERS, layout.END
        if key not in known:
            raise statement.error(f".place takes one of {', '.join(known)}")
        self._table_options[key] = words.read_options(statement, headers.PLACEMENT_OPTIONS)

    def _read_segment(self, statement: Statement) -> None:
        if len(self._segment_lines) == headers.MAX_SEGMENTS:
            raise statement.error(f"a module may have at most {headers.MAX_SEGMENTS} segments")
        kind = words.SEGMENT_TYPES.read(statement)
        self._segment_lines.append((kind, words.read_options(statement, headers.SEGMENT_OPTIONS)))

    # Steps.

    def _by_index(self) -> list[Part]:
        return sorted(self.parts.values(), key=lambda part: part.options.get("index", 1 << 32))

    def _number_sections(self) -> None:
        ordered = self._by_index()
        self.parts = {part.key: part for part in ordered}
        if len(ordered) >= records.SHN_LORESERVE - 1:
            self.fail(ordered[-1].place, f"a module must have under {records.SHN_LORESERVE} sections")
        for index, part in enumerate(ordered, 1):
            part.index = index
        for part in ordered:
            link, info = self._number(part.options.get("link", 0)), self._number(part.options.get("info", 0))
            if link or info:
                part.header = part.header._replace(link=link, info=info)
            if "size" in part.options and part.header.type not in records.WITHOUT_BYTES:
                self.assembler.error(part.place, "only a section without bytes takes size=")

    def _number(self, section: Reference | int) -> int:
        if isinstance(section, int):
            return section
        part = self.find(section)
        return part.index if part else 0

    def _read_placements(self) -> dict[str, Placement]:
        """Every part, in the order of the file; then those that share another's bytes."""
        table_keys = [layout.SECTION_HEADERS, *([layout.SEGMENT_HEADERS] if self._segment_lines else [])]
        options = {layout.HEADER: {}, **{key: part.options for key, part in self.parts.items()}}
        options |= {key: self._table_options.get(key, {}) for key in (*table_keys, layout.END)}
        placements = dict.fromkeys(options, layout.USUAL)
        for key, given in options.items():
            if not given.keys().isdisjoint(Placement._fields):
                after, same_as = (given[f].key if f in given else "" for f in ("after", "same_as"))
                placements[key] = Placement(after, same_as, given.get("gap", 0), given.get("file_align"))
        ordered = {key: placements[key] for key in layout.file_order(placements)}
        for key, placement in placements.items():
            if not placement.same_as:
                if key not in ordered:
                    self.fail(options[key]["after"].place, f"{placement.after} has no place in the file")
            elif placement.same_as not in ordered or placement.same_as not in self.parts:
                self.fail(options[key]["same_as"].place, "this must be a section with bytes of its own")
            elif self.parts[key].body.size:
                self.assembler.error(self.parts[key].place, "a section with same_as= has no lines of its own")
        return ordered | placements

    def _place_parts(self) -> None:
        sizes = {
            layout.HEADER: records.HEADER.size,
            layout.SECTION_HEADERS: (len(self.parts) + 1) * records.SECTION.size,
            layout.SEGMENT_HEADERS: len(self._segment_lines) * records.SEGMENT.size,
        }
        end = 0
        self._gaps = {}
        for key, placement in self._placements.items():
            part = self.parts.get(key)
            if part and placement.same_as:
                owner = self.parts[placement.same_as].header
                part.header = part.header._replace(offset=owner.offset, size=owner.size)
                continue
            if part:
                offset = layout.next_offset(end, part.header.align, placement)
                placed = part.header = part.header.placed(offset, part.size)
            else:
                offset = layout.next_offset(end, layout.TABLE_ALIGNMENT if key in sizes else 1, placement)
                placed = headers.table_part(offset, sizes.get(key, 0), self.has_addresses)
            if isinstance(placement.gap, bytes):
                self._gaps[end] = placement.gap
            self._placed[key], end = placed, max(end, offset + layout.file_size(placed))
            if offset < 0 or end > layout.MAX_FILE_SIZE:
                problem = (
                    f"{key} would lie outside a file of {layout.MAX_FILE_SIZE >> 20} MiB, which is the limit"
                )
                self.fail(part.place if part else self.header_place, problem)

    def _held_keys(self, options: dict[str, Any], keys: Sequence[str]) -> Sequence[str]:
        ends: list[Reference] = [options[key] for key in ("from", "to") if key in options]
        for end in ends:
            if end.key not in self._placed:
                self.assembler.error(end.place, f"{end.key} has no place in the file")
                return []
        held = keys[keys.index(ends[0].key) : keys.index(ends[-1].key) + 1] if ends else []
        if ends and not held:
            self.assembler.error(ends[-1].place, f"{ends[-1].key} lies before {ends[0].key}")
        return held

    def _write(self) -> bytes:
        parts, segments = list(self.parts.values()), [segment for segment, _ in self.segments()]
        header = self.header._replace(
            sections_offset=self._placed[layout.SECTION_HEADERS].offset,
            section_count=len(parts) + 1,
            names_section=self._number(self.header_options["names"]),
        )
        if segments:
            header = header._replace(segments_offset=self._placed[layout.SEGMENT_HEADERS].offset)
        self.assembler.check()
        contents = [part.contents if layout.file_size(part.header) else b"" for part in parts]
        sections = [Section(), *(part.header for part in parts)]
        size = self._placed[layout.END].offset
        image = writer.write(header, sections, [b"", *contents], segments, self._gaps.items(), size)
        if any(isinstance(p.gap, int) and p.gap < 0 for p in self._placements.values()):
            for part, data in zip(parts, contents, strict=True):
                if not image.startswith(data, part.header.offset):
                    self.assembler.error(part.place, f"{part.key} overlaps another part that has other bytes")
            tables = writer.pack_headers(header, sections, segments)
            if not all(image.startswith(data, offset) for offset, data in tables):
                self.assembler.error(self.header_place, "headers overlap another part that has other bytes")
        return image


_SECTION_OPTIONS: dict[str, words.Reader] = {
    "flags": words.SECTION_FLAGS.read,
    **dict.fromkeys(("address", "align", "entry_size", "size"), words.unsigned(64)),
    **dict.fromkeys(("link", "info"), words.reference_or_number),
    **dict.fromkeys(("index", "name_offset"), words.unsigned(32)),
    "name": words.read_name,
    "same_as": words.reference,
    **headers.PLACEMENT_OPTIONS,
}
