"""Builds a code object from exact source: descriptors, metadata and addresses."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from gpuasm.amd.binary import descriptor, metadata
from gpuasm.amd.binary.bodies import S_NOP
from gpuasm.amd.binary.codeobject import Location, target_id
from gpuasm.amd.exact import kernel_names, origins, relocations, segments
from gpuasm.amd.exact.counts import Counts, Kernel
from gpuasm.amd.exact.dialect import DIALECT
from gpuasm.amd.exact.dynamic import LoaderTables
from gpuasm.amd.exact.functions import Functions, locate
from gpuasm.amd.isa import processors, targets
from gpuasm.elf import records
from gpuasm.errors import printable
from gpuasm.exact import vocabulary as words
from gpuasm.exact.builder import Builder
from gpuasm.exact.parts import Part
from gpuasm.isa.codec import Codec
from gpuasm.source.assembler import Assembler, Block
from gpuasm.source.statement import Expression, Place, SourceError, Statement

_ADDRESS_RULES = words.Words(1, {0: "usual", 1: "fixed"})


class _Descriptor(NamedTuple):
    part: Part
    offset: int
    entry: words.Reference | None
    #: What to store as the distance to the entry, where a relocation or nothing at all gives it.
    entry_offset: int | None
    fields: dict[str, int]
    place: Place


class _Metadata(NamedTuple):
    part: Part
    offset: int
    document: Any
    block: Block


class CodeObjectBuilder(Builder):
    def __init__(self, include_dirs: Sequence[str] = ()) -> None:
        super().__init__(Assembler(find_codec=self._select_target, include_dirs=include_dirs), DIALECT)
        self._target: processors.Target | None = None
        self._descriptors: list[_Descriptor] = []
        self._metadata: list[_Metadata] = []
        self._assertions: list[tuple[Expression, str]] = []
        self._placeholders: set[int] = set()
        self._unmatched: set[str] = set()
        self._functions = Functions(self)
        self._loader_tables = LoaderTables(self)
        self.header_readers["addresses"] = _ADDRESS_RULES.read
        self.assembler.directives |= {
            ".kernel_descriptor": self._read_descriptor,
            ".metadata": self._read_metadata,
            ".registers": self._functions.read_registers,
            ".open_end": self._functions.read_open_end,
            ".unmatched": lambda statement: self._unmatched.add(records.decode_name(statement.string())),
            ".assert": self._read_assertion,
            ".placeholder": lambda statement: self._placeholders.add(statement.integer(0)),
        }

    def _select_target(self, name: str, features: str) -> Codec:
        codec = targets.codec(name, features)
        self._target = self._target or processors.target(name, features)
        return codec

    # Directives.

    def _read_descriptor(self, statement: Statement) -> None:
        entry = None if statement.at_end() else words.reference(statement)
        statement.finish()
        fields: dict[str, int] = {}
        places: dict[str, Place] = {}

        def read_field(line: Statement) -> None:
            if (name := line.name[1:]) in fields:
                raise line.error(f"{line.name} is given twice")
            fields[name], places[name] = line.integer(high=(1 << 63) - 1), line.place

        self.assembler.block(statement, ".end_kernel_descriptor", read_field)
        part, entry_offset = self.current(statement), fields.pop("entry_offset", None)
        self.assembler.emit(bytes(descriptor.SIZE), statement.place)
        if not self._target or (entry is None and entry_offset is None):
            raise SourceError(statement.place, "a descriptor needs a .target, and the label of its kernel")
        try:
            descriptor.pack(fields, self._target.processor)
        except descriptor.DirectiveError as error:
            raise SourceError(places[error.directive], str(error)) from None
        offset = part.body.size - descriptor.SIZE
        self._descriptors.append(_Descriptor(part, offset, entry, entry_offset, fields, statement.place))

    def _read_metadata(self, statement: Statement) -> None:
        statement.finish()
        block = self.assembler.raw_block(statement, ".end_metadata")
        part = self.current(statement, records.SHT_NOTE)
        try:
            self._metadata.append(_Metadata(part, part.body.size, metadata.from_yaml(block.text), block))
        except metadata.MetadataError as error:
            index = sum(len(line) + 1 for line in block.text.split("\n")[: error.line]) + error.column
            raise SourceError(self.assembler.within(block, index), str(error)) from None

    def _read_assertion(self, statement: Statement) -> None:
        condition = statement.expression()
        statement.expect(",")
        self._assertions.append((condition, statement.string().decode(errors="replace")))

    # Hooks.

    def opened(self, part: Part) -> None:
        if part.is_code:
            part.body.pad_with(S_NOP)

    def size_contents(self) -> None:
        if self._target and self.assembler.codec:
            if (named := target_id(self.header)) != self._target.id:
                problem = f"these flags are those of {named}, but the .target is {self._target.id}"
                self.assembler.error(self.header_place, problem)
            kernels = [
                Kernel(entry, Location(each.part.body.index, each.offset), each.fields, each.place)
                for each in self._descriptors
                if (entry := self._entry(each))
            ]
            documents = [each.document for each in self._metadata]
            self._functions.cut([each.entry for each in kernels])
            Counts(self.assembler, self._functions).follow(
                kernels, documents, self._target, self.assembler.codec
            )
        for part, offset, document, _ in reversed(self._metadata):
            data = part.contents
            part.data = data[:offset] + metadata.note(metadata.encode(document)) + data[offset:]
        self._loader_tables.build_hash_tables()

    def assign_addresses(self) -> None:
        if not self.has_addresses or self.header_options.get("addresses"):
            return
        held = self.segments()
        placed = segments.assign((segment, [part.header for part in parts]) for segment, parts in held)
        for (_, parts), headers in zip(held, placed, strict=True):
            for part, header in zip(parts, headers, strict=False):
                if header.address + header.size >> 64:
                    self.assembler.error(part.place, f"{part.key} would pass the end of the address space")
                    self.assembler.check()
                if header.size != part.header.size:
                    part.options["size"] = header.size
                part.header = header
            if headers:
                self._check_overlap(parts)

    def finish_contents(self) -> None:
        self._loader_tables.fill_entries()
        for condition, problem in self._assertions:
            if not self.assembler.number(condition):
                self.assembler.error(condition.place, problem)
        for part in self.parts.values():
            if part.is_code and self.assembler.codec:
                origins.check(self.assembler, self.assembler.codec, part.body)
        if self.assembler.codec:
            self._functions.check_ends(self.assembler.codec)
        self._check_kernel_names()
        if self.assembler.codec and not self.has_addresses:
            self._check_relocations(self.assembler.codec)
        if self._target:
            for each in self._descriptors:
                self._write_descriptor(each, self._target.processor)

    # Steps.

    def _check_overlap(self, parts: Sequence[Part]) -> None:
        """Zeros take no room in the file, so bytes after them in a segment would get their addresses."""
        filled = [part for part in parts if part.header.size and not part.header.flags & records.SHF_TLS]
        for first, second in pairwise(filled):
            is_new = any(part.header.address != part.options.get("address") for part in (first, second))
            if is_new and second.header.address < first.header.address + first.header.size:
                problem = f"{second.key} would overlap {first.key}; give it an index= before that section's"
                self.assembler.error(second.place, printable(problem))

    def _check_kernel_names(self) -> None:
        tables = [table for kind in kernel_names.TABLES for table in self.of_type(kind)]
        if not (tables and self._metadata):
            return
        table = tables[0]
        sides = kernel_names.unmatched([each.document for each in self._metadata], table.symbols)
        dangling, undescribed = ([name for name in side if name not in self._unmatched] for side in sides)
        for name in dangling:
            fix = f"is it now {undescribed[0]}?" if len(undescribed) == 1 else "correct or delete its entry"
            problem = f"the metadata names {name}, which {table.key} does not define; {fix}"
            self.assembler.warning(self._place_in_metadata(name), printable(problem))
        if len(dangling) == len(undescribed) == 1:
            return
        places = {line.options.get("name", line.key): line.place for line in table.symbol_lines}
        for name in undescribed:
            problem = f"no kernel in the metadata has the .symbol {name}, so a runtime will not find this one"
            self.assembler.warning(places[name], printable(problem))

    def _place_in_metadata(self, symbol: str) -> Place:
        block = next(each.block for each in self._metadata if symbol in metadata.kernels([each.document]))
        found = re.search(rf"\.symbol\W+({re.escape(symbol)})(?![\w.])", block.text)
        return self.assembler.within(block, found.start(1) if found else 0)

    def _check_relocations(self, codec: Codec) -> None:
        by_section: dict[int, list[records.Relocation]] = {}
        for table in self.of_type(*words.RELOCATION_TABLES):
            by_section.setdefault(table.header.info, []).extend(table.relocations)
        for part in self.parts.values():
            if part.is_code:
                check = relocations.Check(self.assembler, codec, part.body, by_section.get(part.index, []))
                check.relocated_lines(self._placeholders)
                check.copied_lines(self._placeholders)

    def _entry(self, each: _Descriptor) -> Location | None:
        """None unless it is in code."""
        entry = locate(self.assembler, each.entry.key) if each.entry else None
        return entry if entry and self.part_of[entry.section].is_code else None

    def _write_descriptor(self, each: _Descriptor, chip: processors.Processor) -> None:
        distance = self._entry_distance(each, each.entry) if each.entry else each.entry_offset or 0
        each.part.body.patch(each.offset, descriptor.pack(each.fields, chip))
        field = (distance % (1 << 64)).to_bytes(8, "little")
        each.part.body.patch(each.offset + descriptor.ENTRY_OFFSET, field)

    def _entry_distance(self, each: _Descriptor, label: words.Reference) -> int:
        if not (entry := self._entry(each)):
            self.assembler.error(label.place, f"{label.key} is no label in code")
            return 0
        address = self.base(self.part_of[entry.section]) + entry.offset
        if address % descriptor.ENTRY_ALIGNMENT:
            problem = "it does not start at a multiple of 256; put .p2align 8 before it"
            self.assembler.warning(label.place, f"this kernel cannot run: {problem}")
        if each.entry_offset is not None:
            return each.entry_offset
        if not self.has_addresses and entry.section != each.part.body.index:
            problem = "before linking, an entry in another section needs .entry_offset 0 and a .reloc"
            self.assembler.error(label.place, problem)
        return address - self.base(each.part) - each.offset
