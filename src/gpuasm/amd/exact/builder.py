"""Builds a code object from exact source: descriptors, metadata and addresses."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from gpuasm.amd.binary import descriptor, metadata
from gpuasm.amd.binary.code import Counts
from gpuasm.amd.binary.codeobject import Location, target_id
from gpuasm.amd.binary.hints import Hints, Lines
from gpuasm.amd.binary.lift import LiftedCodeObject
from gpuasm.amd.binary.padding import S_NOP
from gpuasm.amd.exact import derived, segments
from gpuasm.amd.exact.dialect import DIALECT
from gpuasm.amd.exact.dynamic import LoaderTables
from gpuasm.amd.isa import processors, targets
from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import Diagnostic, FormatError, TargetError, printable
from gpuasm.exact import vocabulary as words
from gpuasm.exact.builder import Builder
from gpuasm.exact.parts import Part
from gpuasm.isa.codec import Codec
from gpuasm.program.request import Request
from gpuasm.source.assembler import Assembler, Block
from gpuasm.source.built import Built
from gpuasm.source.padding import Prepare, read_padded
from gpuasm.source.statement import Expression, Place, SourceError, Statement

_ADDRESS_RULES = words.Words(1, {0: "usual", 1: "fixed"})
_RECORD_OPTIONS = dict.fromkeys((*Counts._fields, "vcc"), words.unsigned(16))


class _Descriptor(NamedTuple):
    part: Part
    offset: int
    entry: words.Reference | None
    #: What to store as the distance to the entry, where a relocation or nothing at all gives it.
    entry_offset: int | None
    data: bytes
    place: Place
    field_names: Collection[str]


class _Metadata(NamedTuple):
    part: Part
    offset: int
    block: Block


class _Start(NamedTuple):
    """A `.registers` line."""

    part: Part
    offset: int
    record: derived.Record
    wave_size: int


def build(request: Request) -> tuple[Built, LiftedCodeObject]:
    """The file as its source has it is lifted, and that shows which of its declarations must follow."""
    builder, built = _read(request)
    module = LiftedCodeObject(built.data, builder.hints(built))
    original = builder.original
    if original and original.elf.data == built.data:
        return built, module
    changes = list(derived.derive(module, original, builder.records(module)))
    if not changes:
        return built, module
    remarks = builder.report(changes)
    notes = [_amended(packed, changes) for packed in builder.packed]
    if [len(metadata.note(each)) for each in notes] != [len(metadata.note(each)) for each in builder.packed]:
        # Longer numbers move all that follows the metadata.
        builder, built = _read(request, notes)
        module = LiftedCodeObject(built.data, builder.hints(built))
    data = builder.amend(built.data, notes, changes)
    module.amend(data)
    return built._replace(data=data, messages=[*built.messages, *remarks]), module


def _read(request: Request, packed: Sequence[bytes] = ()) -> tuple["CodeObjectBuilder", Built]:
    def read(prepare: Prepare) -> tuple[CodeObjectBuilder, Built]:
        builder = CodeObjectBuilder(request, packed)
        prepare(builder.assembler)
        return builder, builder.build(request.text, request.name)

    return read_padded(read, request.prepare)


def _skip_number(statement: Statement) -> None:
    statement.integer(0)


def _amended(packed: bytes, changes: Sequence[derived.Change]) -> bytes:
    document = metadata.decode(packed)
    entries = metadata.kernels([document])
    for change in changes:
        entries.get(change.kernel.symbol, {}).update(change.entry)
    return metadata.encode(document)


class CodeObjectBuilder(Builder):
    """`packed` is the MessagePack of each block of metadata, where that is known already."""

    def __init__(self, request: Request, packed: Sequence[bytes] = ()) -> None:
        super().__init__(
            Assembler(find_codec=self._select_target, include_dirs=request.include_dirs), DIALECT
        )
        self.packed = packed
        self._request = request
        #: That of each `.target` line so far. The first is the module's.
        self._targets: list[processors.Target] = []
        self._descriptors: list[_Descriptor] = []
        self._metadata: list[_Metadata] = []
        self._starts: list[_Start] = []
        self._assertions: list[tuple[Expression, str]] = []
        self._unmatched: set[str] = set()
        self._loader_tables = LoaderTables(self)
        self.header_readers["addresses"] = _ADDRESS_RULES.read
        self.assembler.directives |= {
            ".kernel_descriptor": self._read_descriptor,
            ".metadata": self._read_metadata,
            ".registers": self._read_registers,
            ".assert": self._read_assertion,
            # Format 1 has no original, and so marks these faults of it.
            ".open_end": lambda statement: request.allow("past-end"),
            ".unmatched": lambda statement: self._unmatched.add(records.decode_name(statement.string())),
            ".placeholder": _skip_number,
        }
        self.assembler.postpone(".registers")

    def _select_target(self, name: str, features: str) -> Codec:
        codec = targets.codec(name, features)
        self._targets.append(processors.target(name, features))
        return codec

    @cached_property
    def original(self) -> LiftedCodeObject | None:
        """The source's spelling spares a search of all the original's code for one that fits."""
        original = self._request.original()
        if not isinstance(original, LiftedCodeObject) or not self._targets:
            return None
        original.needs_true16, original.hints = self._spells_halves(), Hints(is_original=True)
        try:
            return original if original.routines and original.chip == self._targets[0].processor else None
        except (FormatError, TargetError):
            return None

    def original_elf(self) -> Elf | None:
        original = self._request.original()
        return original.elf if original else None

    def _spells_halves(self) -> bool:
        return any(each.true16 and each.processor.major >= 12 for each in self._targets)

    # Directives.

    def _read_descriptor(self, statement: Statement) -> None:
        entry = None if statement.at_end() else words.reference(statement)
        statement.finish()
        fields, places = self.assembler.fields(statement, ".end_kernel_descriptor")
        part, entry_offset = self.current(statement), fields.pop("entry_offset", None)
        self.reserve(part, descriptor.SIZE, statement.place)
        if not self._targets or (entry is None and entry_offset is None):
            raise SourceError(statement.place, "a descriptor needs a .target, and the label of its kernel")
        try:
            data = descriptor.pack(fields, self._targets[0].processor)
        except descriptor.DirectiveError as error:
            raise SourceError(places[error.directive], str(error)) from None
        offset = part.body.size - descriptor.SIZE
        self._descriptors.append(
            _Descriptor(part, offset, entry, entry_offset, data, statement.place, fields)
        )

    def _read_metadata(self, statement: Statement) -> None:
        statement.finish()
        block = self.assembler.raw_block(statement, ".end_metadata")
        part = self.current(statement, records.SHT_NOTE)
        self._metadata.append(_Metadata(part, part.body.size, block))

    def _read_registers(self, statement: Statement) -> None:
        part = self.current(statement)
        options = words.read_options(statement, _RECORD_OPTIONS, comma=False)
        names_vcc = bool(options.pop("vcc", 0))
        if self._targets:
            record = derived.Record(Counts(**options), names_vcc)
            self._starts.append(_Start(part, statement.offset, record, self._targets[-1].wave_size))

    def _read_assertion(self, statement: Statement) -> None:
        condition = statement.expression()
        statement.expect(",")
        self._assertions.append((condition, statement.string().decode(errors="replace")))

    # Hooks.

    def opened(self, part: Part) -> None:
        if part.is_code:
            part.body.pad_with(S_NOP)

    def size_contents(self) -> None:
        if not self._targets:
            self.fail(self.header_place, "the source names no target; put a .target line above this one")
        named, target = target_id(self.header), self._targets[0]
        if named != target.id:
            problem = f"these flags are those of {named}, but the .target is {target.id}"
            self.assembler.error(self.header_place, problem)
        self.packed = self.packed or [self._pack(each.block) for each in self._metadata]
        for (part, offset, _), packed in zip(self._metadata[::-1], self.packed[::-1], strict=True):
            data = part.contents
            part.data = data[:offset] + metadata.note(packed) + data[offset:]
        self._loader_tables.build_hash_tables()

    def assign_addresses(self) -> None:
        if not self.has_addresses or self.header_options.get("addresses"):
            return
        held = self.segments()
        placed = segments.assign((segment, [part.header for part in parts]) for segment, parts in held)
        for (_, parts), headers in zip(held, placed, strict=True):
            for part, header in zip(parts, headers, strict=False):
                if header.address + header.size >> 64:
                    self.fail(part.place, f"{part.key} would pass the end of the address space")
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
        for each in self._descriptors:
            distance = self._entry_distance(each, each.entry) if each.entry else each.entry_offset or 0
            each.part.body.patch(each.offset, descriptor.with_entry(each.data, distance))

    # Steps.

    def _pack(self, block: Block) -> bytes:
        """Reading YAML is slow, so a block that is still the original's is taken from there."""
        packed = self.original.notes_by_yaml.get(block.text.strip()) if self.original else None
        try:
            return packed or metadata.encode(metadata.from_yaml(block.text))
        except metadata.MetadataError as error:
            index = sum(len(line) + 1 for line in block.text.split("\n")[: error.line]) + error.column
            self.assembler.error(self.assembler.within(block, index), str(error))
            return b""

    def _check_overlap(self, parts: Sequence[Part]) -> None:
        """Zeros take no room in the file, so bytes after them in a segment would get their addresses."""
        filled = [part for part in parts if part.header.size and not part.header.flags & records.SHF_TLS]
        for first, second in pairwise(filled):
            is_new = any(part.header.address != part.options.get("address") for part in (first, second))
            if is_new and second.header.address < first.header.address + first.header.size:
                problem = f"{second.key} would overlap {first.key}; give it an index= before that section's"
                self.assembler.error(second.place, printable(problem))

    def _entry_distance(self, each: _Descriptor, label: words.Reference) -> int:
        entry = self.assembler.symbol(label.key)
        part = self.part_of[entry.section.index] if entry.section else None
        if not part or not part.is_code:
            self.assembler.error(label.place, f"{label.key} is no label in code")
            return 0
        if each.entry_offset is not None:
            return each.entry_offset
        if not self.has_addresses and part is not each.part:
            problem = "before linking, an entry in another section needs .entry_offset 0 and a .reloc"
            self.assembler.error(label.place, problem)
        return self.base(part) + entry.value - self.base(each.part) - each.offset

    # For after the build.

    def hints(self, built: Built) -> Hints:
        starts = {}
        emptied = []
        for each in self._starts:
            at = Location(each.part.index, each.offset)
            if at in starts or each.offset == each.part.size:
                emptied.append(at)
            starts[at] = each.wave_size
        return Hints(
            Lines(built),
            dict(sorted(starts.items())),
            emptied,
            unmatched=self._unmatched,
            written_fields={
                Location(each.part.index, each.offset): each.field_names for each in self._descriptors
            },
            true16=self._spells_halves(),
            original=self.original,
        )

    def records(self, module: LiftedCodeObject) -> Mapping[Location, derived.Record]:
        """What the `.registers` line of each function says, by the function's location."""
        found = {}
        for each in self._starts:
            owner = module.owner(Location(each.part.index, each.offset))
            if owner and owner.function:
                found[owner.function.location] = each.record
        return found

    def report(self, changes: Sequence[derived.Change]) -> list[Diagnostic]:
        """The notes, at each kernel's descriptor. Raises AsmError for a change that cannot be made."""
        places = {(each.part.index, each.offset): each.place for each in self._descriptors}
        notes = []
        for change in changes:
            place = places.get(change.kernel.location, self.header_place)
            notes += [self.assembler.diagnostic(place, note, "note") for note in change.notes]
            if change.error:
                self.assembler.error(place, change.error)
        self.assembler.check()
        return notes

    def amend(self, data: bytes, packed: Sequence[bytes], changes: Sequence[derived.Change]) -> bytes:
        """The file with the changed descriptors, and with other metadata of the same size."""
        image, chip = bytearray(data), self._targets[0].processor
        sections = {part.index: part.header for part in self.parts.values()}
        for change in changes:
            start = sections[change.kernel.location.section].offset + change.kernel.location.offset
            distance = descriptor.entry_distance(data[start : start + descriptor.SIZE])
            amended = descriptor.pack({**change.kernel.fields, **change.fields}, chip)
            image[start : start + descriptor.SIZE] = descriptor.with_entry(amended, distance)
        inserted = dict.fromkeys(self.parts.values(), 0)
        for (part, offset, _), note in zip(self._metadata, map(metadata.note, packed), strict=True):
            start = part.header.offset + offset + inserted[part]
            image[start : start + len(note)] = note
            inserted[part] += len(note)
        return bytes(image)
