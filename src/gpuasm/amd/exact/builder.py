"""Builds a code object from exact source: descriptors, metadata, register counts and addresses."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

from gpuasm.amd import addresses, descriptor, metadata, processors, targets
from gpuasm.amd.bodies import S_NOP, padding_size
from gpuasm.amd.codeobject import DESCRIPTOR_SUFFIX, Location, target_id
from gpuasm.amd.exact import origins, registers, relocations, segments
from gpuasm.amd.exact.dialect import DIALECT
from gpuasm.amd.exact.dynamic import LoaderTables
from gpuasm.amd.exact.registers import Usage
from gpuasm.elf import records
from gpuasm.isa.codec import Codec
from gpuasm.isa.parallel import in_order
from gpuasm.source.assembler import Assembler
from gpuasm.source.module import vocabulary as words
from gpuasm.source.module.builder import Builder
from gpuasm.source.module.parts import Part
from gpuasm.source.statement import Expression, Place, SourceError, Statement

_USAGE_OPTIONS = dict.fromkeys(Usage._fields, words.unsigned(16))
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


class _Symbol(NamedTuple):
    name: str
    at: Location
    end: Location | None


class _Function(NamedTuple):
    """`grown` is the part of `usage` that its `.registers` line does not cover."""

    code: memoryview
    usage: Usage
    grown: Usage


class CodeObjectBuilder(Builder):
    def __init__(self, include_dirs: Sequence[str] = ()) -> None:
        super().__init__(Assembler(find_codec=self._select_target, include_dirs=include_dirs), DIALECT)
        self._target: processors.Target | None = None
        self._descriptors: list[_Descriptor] = []
        self._metadata: list[_Metadata] = []
        #: What each `.registers` line says, and the codec there.
        #: Locations in this class count the assembler's sections.
        self._used_before: dict[Location, tuple[Usage, Codec | None]] = {}
        self._assertions: list[tuple[Expression, str]] = []
        self._placeholders: set[int] = set()
        self._loader_tables = LoaderTables(self)
        self.header_readers["addresses"] = _ADDRESS_RULES.read
        self.assembler.directives |= {
            ".kernel_descriptor": self._read_descriptor,
            ".metadata": self._read_metadata,
            ".registers": self._read_registers,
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
            self._metadata.append(_Metadata(part, part.body.size, metadata.from_yaml(block.text)))
        except metadata.MetadataError as error:
            index = sum(len(line) + 1 for line in block.text.split("\n")[: error.line]) + error.column
            raise SourceError(self.assembler.within(block, index), str(error)) from None

    def _read_registers(self, statement: Statement) -> None:
        body = self.current(statement).body
        usage = Usage(**words.read_options(statement, _USAGE_OPTIONS, comma=False))
        self._used_before[Location(body.index, body.size)] = usage, self.assembler.codec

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
            self._raise_counts(self._target, self.assembler.codec)
        for part, offset, document in reversed(self._metadata):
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

    def finish_contents(self) -> None:
        self._loader_tables.fill_entries()
        for condition, problem in self._assertions:
            if not self.assembler.number(condition):
                self.assembler.error(condition.place, problem)
        for part in self.parts.values():
            if part.is_code and self.assembler.codec:
                origins.check(self.assembler, self.assembler.codec, part.body)
        if self.assembler.codec and not self.has_addresses:
            self._check_relocations(self.assembler.codec)
        if self._target:
            for each in self._descriptors:
                self._write_descriptor(each, self._target.processor)

    # Steps.

    def _check_relocations(self, codec: Codec) -> None:
        by_section: dict[int, list[records.Relocation]] = {}
        for table in self.of_type(*words.RELOCATION_TABLES):
            by_section.setdefault(table.header.info, []).extend(table.relocations)
        for part in self.parts.values():
            if part.is_code:
                check = relocations.Check(self.assembler, codec, part.body, by_section.get(part.index, []))
                check.relocated_lines(self._placeholders)
                check.copied_lines(self._placeholders)

    def _label(self, name: str) -> Location | None:
        symbol = self.assembler.symbol(name)
        return Location(symbol.section.index, symbol.value) if symbol.section else None

    def _entry(self, each: _Descriptor) -> Location | None:
        """None unless it is in code."""
        entry = self._label(each.entry.key) if each.entry else None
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

    def _symbols(self, kind: int) -> Iterator[_Symbol]:
        """Those of this type that stand at a label.

        As for `dis`, the loader's table counts only if there is no other.
        """
        for table in self.of_type(records.SHT_SYMTAB)[:1] or self.of_type(records.SHT_DYNSYM)[:1]:
            for key, options, _ in table.symbol_lines:
                is_label = options.get("type") == kind and "section" not in options
                if is_label and (at := self._label(options["at"].key if "at" in options else key)):
                    end = self._label(options["end"].key) if "end" in options else None
                    yield _Symbol(options.get("name", key), at, end)

    def _bounds(self, starts: set[Location]) -> dict[Location, Location | None]:
        """Each place in code where a function or data starts, with the function's `.registers` line.

        Any line but the first after a symbol starts a function that has none.
        """
        data = {symbol.at for symbol in self._symbols(records.STT_OBJECT)}
        places = [at for at in {*starts, *data, *self._used_before} if self.part_of[at.section].is_code]
        bounds: dict[Location, Location | None] = {}
        open_function = None
        for at in sorted(places):
            awaits_line = open_function and open_function.section == at.section and not bounds[open_function]
            if at in starts or at in data or not awaits_line:
                bounds[at] = None
                open_function = at if at in starts or at in self._used_before else None
            if open_function and at in self._used_before:
                bounds[open_function] = at
        return bounds

    def _functions(self, target: processors.Target, codec: Codec) -> dict[Location, _Function]:
        """Each runs up to the next, or to data. `codec` serves those that have no `.registers` line.

        Code past the end of a function's symbol, with no such line, may be a part of it or a callee of any
        other. It is listed as both.
        """
        kernels = {self._entry(each): each for each in self._descriptors}
        ends = {symbol.at: symbol.end for symbol in self._symbols(records.STT_FUNC)}
        starts = {*filter(None, kernels), *ends}
        bounds, codes = self._bounds(starts), {}
        contents = {i: memoryview(self.part_of[i].body.data) for i in {at.section for at in bounds}}
        for (at, line), following in zip(bounds.items(), [*list(bounds)[1:], None], strict=False):
            if at in starts or line:
                end = following.offset if following and following.section == at.section else None
                codes[at] = contents[at.section][at.offset : end]

        def measured(at: Location, skip: int = 0) -> _Function:
            fields = kernels[at].fields if at in kernels else None
            line, code = bounds[at], codes[at][skip:]
            before, own_codec = self._used_before[line] if line else (Usage(), None)
            usage = registers.measure(own_codec or codec, code, fields, target)
            return _Function(code, usage, usage.beyond(before))

        functions = dict(zip(codes, in_order(measured, codes, lambda at: len(codes[at])), strict=True))
        for at, rest in ends.items():
            if rest and rest > at and rest not in bounds and at in codes and any(functions[at].grown):
                functions[rest] = measured(at, rest.offset - at.offset)
        return functions

    def _raise_counts(self, target: processors.Target, codec: Codec) -> None:
        """Any kernel that calls or jumps out of itself may reach a function that has grown."""
        functions = self._functions(target, codec)
        if not any(any(function.grown) for function in functions.values()):
            return
        entries = {self._entry(each) for each in self._descriptors}
        callees = [function for at, function in functions.items() if at not in entries]
        callee_usage = reduce(Usage.__or__, (each.usage for each in callees), Usage())
        callee_growth = reduce(Usage.__or__, (each.grown for each in callees), Usage())
        names = {
            at: name for name, at, _ in self._symbols(records.STT_OBJECT) if name.endswith(DESCRIPTOR_SUFFIX)
        }
        entries_by_name = metadata.kernels(each.document for each in self._metadata)
        for each in self._descriptors:
            if not (entry := self._entry(each)):
                continue
            code, usage, grown = functions[entry]
            code = code[: len(code) - padding_size(code)]
            if (grown.vcc or any(callee_growth)) and addresses.may_leave(codec, code):
                usage, grown = usage | callee_usage, grown | callee_growth
            grown = grown._replace(sgprs=usage.sgprs) if grown.vcc else grown
            name = names.get(Location(each.part.body.index, each.offset), "")
            described, vgprs_before = entries_by_name.get(name, {}), each.fields.get("vgpr_count")
            try:
                changes = registers.raise_counts(each.fields, described, grown, target)
                descriptor.pack(each.fields, target.processor)
            except descriptor.DirectiveError as error:
                self.assembler.error(each.place, f"the edit needs too many registers: {error}")
                self.assembler.check()
            if changes:
                raised = ", ".join(changes)
                self.assembler.warning(each.place, f"the edit uses more registers, which raises {raised}")
            if each.fields.get("vgpr_count") != vgprs_before:
                self._check_launch(each, name.removesuffix(DESCRIPTOR_SUFFIX), described, target.processor)

    def _check_launch(
        self, each: _Descriptor, name: str, described: dict[Any, Any], chip: processors.Processor
    ) -> None:
        vgprs, threads = each.fields["vgpr_count"], described.get(".max_flat_workgroup_size")
        if type(threads) is int and threads > 0 and vgprs > registers.most_vgprs(each.fields, threads, chip):
            problem = f"with {vgprs} registers, {name} cannot be launched with its {threads} threads"
            self.assembler.warning(each.place, problem)
