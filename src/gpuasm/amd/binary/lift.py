"""Lifts a code object into the program model: its functions, with what the module declares about each."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from gpuasm.amd.binary import descriptor, metadata, unnamed
from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.binary.codeobject import CodeObject, Descriptor, Function, Location, Pending, Relocation
from gpuasm.amd.binary.hints import Hints
from gpuasm.amd.binary.padding import unpadded_size
from gpuasm.amd.isa import facts
from gpuasm.amd.isa.lengths import WORD
from gpuasm.elf.reader import Buffer, Elf
from gpuasm.errors import FormatError
from gpuasm.host.caching import cached_property
from gpuasm.isa.codec import ADDRESS_LIMIT, Codec
from gpuasm.program.routine import Binary, Parameter, Routine

if TYPE_CHECKING:
    from gpuasm.amd.binary.addresses import Reference
    from gpuasm.program.graph import Transfer
    from gpuasm.program.liveness import Usage

#: The keys of a kernel's metadata that its findings depend on.
_CHECKED_KEYS = (*descriptor.COPIED_FIELDS.values(), ".wavefront_size", ".max_flat_workgroup_size")
#: From this generation on, how code is decoded depends on whether its source spells halves of registers.
_FIRST_WITH_HALVES = 11


class LiftedCodeObject(CodeObject, Binary):
    def __init__(self, data: Buffer, hints: Hints | None = None) -> None:
        super().__init__(data)
        self.hints = hints or Hints()
        if self.hints.true16 is not None:
            self.needs_true16 = self.hints.true16

    @cached_property
    def functions(self) -> list[Function]:
        """They cover every section of code, in order."""
        marked = list(self.hints.starts)
        functions = []
        for span in self.spans:
            first, stop = (bisect_left(marked, (span.section, at)) for at in (span.start, span.limit))
            starts = [at.offset for at in marked[first:stop]]
            # The first mark within a symbol is its own, even if lines have been put above it.
            own_end = span.end if span.end and span.kind != "data" else span.limit
            if starts and starts[0] < own_end:
                del starts[0]
            functions += unnamed.split(self, span, starts)
        return functions

    @cached_property
    def code(self) -> dict[Location, "AmdRoutine"]:
        """That of each of the `functions`, by its location. It is empty for most data."""
        return {function.location: self._lift(function) for function in self.functions}

    @cached_property
    def routines(self) -> list["AmdRoutine"]:
        return [routine for routine in self.code.values() if routine.data]

    def _lift(self, function: Function) -> "AmdRoutine":
        section, codec = self.elf.sections[function.section], self.codec(function.wave_size)
        name = f"{section.name}+{function.start:#x}" if function.start else section.name
        data = self.contents(function.section)[function.code_start : self._code_end(function, codec)]
        address = section.address % ADDRESS_LIMIT + function.code_start
        return AmdRoutine(
            function.names[0] if function.names else name, codec, bytes(data), address, self, function
        )

    def _code_end(self, function: Function, codec: Codec) -> int:
        """Where the padding after a function starts."""
        contents, start, limit = self.contents(function.section), function.code_start, function.limit
        if limit % WORD:
            return limit
        floor = function.end or min(start + WORD, limit)
        stop = floor + unpadded_size(contents[floor:limit])
        if stop in (function.end, limit):
            return stop
        last = codec.scan(contents[stop - WORD : stop]).forms[0]
        if codec.mnemonics[last] in facts.FINAL:
            return stop
        # The last instruction may end in a literal that looks like padding.
        offsets = AmdCode(codec, bytes(contents[start:limit])).scan.offsets
        return start + offsets[bisect_left(offsets, stop - start)]

    def owner(self, at: Location) -> "AmdRoutine | None":
        """The function in whose data, code or padding a place lies."""
        position = bisect_right(self._locations, at)
        function = self.functions[position - 1] if position else None
        if function and at < (function.section, function.limit):
            return self.code[function.location]
        return None

    @cached_property
    def _locations(self) -> list[Location]:
        return [function.location for function in self.functions]

    def metadata_of(self, kernel: Descriptor) -> Mapping[Any, Any]:
        """A kernel's entry. It is empty if there is none."""
        return self.described.get(kernel.symbol, {})

    @cached_property
    def described(self) -> Mapping[str, Mapping[Any, Any]]:
        """The entries of the metadata, by the symbol of their descriptor. Damaged metadata has none."""
        try:
            return metadata.kernels(self.metadata)
        except FormatError:
            return {}

    @cached_property
    def relocated(self) -> list[Location]:
        """The keys of `relocations`, in order."""
        return sorted(self.relocations)

    @cached_property
    def notes_by_yaml(self) -> Mapping[str, bytes]:
        """The MessagePack of each note of metadata, by the YAML that exact source has for it."""
        try:
            notes = filter(metadata.is_metadata, self.elf.notes())
        except FormatError:
            return {}
        texts = {metadata.to_yaml(note.data): note.data for note in notes}
        return {text.strip(): packed for text, packed in texts.items() if text}

    def read_declarations(self) -> None:
        """Works out now all that does not depend on `hints`."""
        for part in ("spans", "described", "notes_by_yaml"):
            getattr(self, part)
        if self.chip.major < _FIRST_WITH_HALVES:
            for routine in self.routines:
                hash(routine.fingerprint)

    def amend(self, data: bytes) -> None:
        """For a build: takes the same file with other sizes and counts in its descriptors and metadata."""
        self.elf = Elf(data)
        _forget(self, "descriptors", "entries", "metadata", "described", "notes_by_yaml")
        for routine in self.code.values():
            routine.read_declarations()
            _forget(routine, "parameters", "preset")


def _forget(owner: object, *cached: str) -> None:
    for name in cached:
        vars(owner).pop(name, None)


class AmdRoutine(AmdCode, Routine):
    """Bare code has no `module` and no `function`."""

    def __init__(
        self,
        name: str,
        codec: Codec,
        data: bytes,
        address: int = 0,
        module: LiftedCodeObject | None = None,
        function: Function | None = None,
    ) -> None:
        section, offset = (function.section, function.code_start) if module and function else (0, 0)
        super().__init__(name, codec, data, address, section=section, offset=offset)
        self.module, self.function = module, function
        #: Those that lead to it. A kernel has one, as a rule.
        self.descriptors: Sequence[Descriptor] = ()
        self.read_declarations()

    def read_declarations(self) -> None:
        if self.module and self.function:
            self.descriptors = self.module.entries.get(self.function.location, ())
        if self.module and self.descriptors:
            self.is_kernel = True
            self.limits = descriptor.register_limits(self.descriptors[0].fields, self.module.chip)

    @property
    def has_name(self) -> bool:
        """If not, it is called after its place."""
        return bool(self.function and self.function.names)

    @property
    def descriptor(self) -> Descriptor | None:
        return self.descriptors[0] if self.descriptors else None

    @property
    def metadata(self) -> Mapping[Any, Any]:
        """A kernel's entry, or else an empty one."""
        return self.module.metadata_of(self.descriptors[0]) if self.module and self.descriptors else {}

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [Parameter(offset, size) for offset, size in metadata.parameters(self.metadata)]

    @cached_property
    def preset(self) -> int:  # type: ignore[override]
        from gpuasm.amd.isa.registers import LAYOUT

        names = descriptor.preset_registers(self.descriptor.fields, self.chip) if self.descriptor else []
        return LAYOUT.mask([name for name in names if name in LAYOUT.bits])

    def location(self, address: int) -> Location:
        """The place of an address in the function's own section."""
        return Location(self.section, self.offset + address - self.address)

    def place(self, address: int) -> Location | None:
        """The place of any address. Before linking, only those in the function's own section are known."""
        if not self.module:
            return None
        at = self.location(address)
        return (
            at if 0 <= at.offset <= self.module.elf.sections[at.section].size else self.module.locate(address)
        )

    @cached_property
    def relocations(self) -> dict[int, Pending]:
        """Those that are yet to be applied to its code, by their address."""
        if not self.module or not self.module.relocations:
            return {}
        places, end = self.module.relocated, self.offset + len(self.data)
        first, stop = (bisect_left(places, (self.section, at)) for at in (self.offset, end))
        return {
            self.address + at.offset - self.offset: self.module.relocations[at] for at in places[first:stop]
        }

    def destination(self, reference: "Reference") -> Location | None:
        """Where a computed address leads, or will lead once the linker has filled it in."""
        if reference.target is None:
            return None
        field = self.address_of(reference.parts[0].instruction) + WORD
        pending = self.relocations.get(field)
        if not pending:
            return self.place(reference.target)
        if not pending.symbol or pending.type not in (
            Relocation.REL32_LO,
            Relocation.REL32,
            Relocation.REL64,
        ):
            return None
        offset = pending.symbol.value + (pending.addend or 0) - (field - reference.origin)
        return Location(pending.symbol.section, offset + reference.parts[0].bias)

    @cached_property
    def fingerprint(self) -> Hashable:
        return _Fingerprint(self)

    @cached_property
    def transfers(self) -> "Mapping[int, Transfer]":
        from gpuasm.amd.binary.flow import transfers

        return transfers(self)

    @cached_property
    def usage(self) -> "Usage":
        from gpuasm.amd.binary.usage import usage

        return usage(self, self.transfers)

    def is_load(self, index: int) -> bool:
        return self.operation(index).access == "load"

    @cached_property
    def named(self) -> int:
        """The mask of every register that an instruction reads or writes."""
        return self.usage.escaping

    def with_data(self, data: bytes) -> Self:
        return type(self)(self.name, self.codec, data, self.address, self.module, self.function)


class _Fingerprint:
    """An edit of one function changes the distances that others hold. Those still count as the same."""

    def __init__(self, routine: AmdRoutine) -> None:
        self._routine = routine
        names = routine.function.names if routine.function else ()
        self._key = (*names, len(routine.data), routine.codec.modes, len(routine.descriptors))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Fingerprint) or self._key != other._key:
            return False
        one, two = self._routine, other._routine
        if not _declare_alike(one, two) or _relocation_types(one) != _relocation_types(two):
            return False
        return one.data == two.data or self._portable == other._portable

    @cached_property
    def _portable(self) -> tuple[bytearray, list[Hashable]]:
        """The code without the literals of its addresses, and where those lead."""
        routine = self._routine
        code = bytearray(routine.data)
        destinations = []
        for reference in routine.references:
            at = routine.destination(reference)
            if at and routine.module and not routine.relocations:
                destinations.append(_wherever(routine.module, at))
                for part in reference.parts:
                    start, end = routine.scan.offsets[part.instruction : part.instruction + 2]
                    code[start + WORD : end] = bytes(end - start - WORD)
        return code, destinations


def _declare_alike(one: AmdRoutine, two: AmdRoutine) -> bool:
    """Whether two routines with as many descriptors agree in all of those that their findings depend on."""
    if not one.descriptors or not one.module or not two.module:
        return True
    for first, second in zip(one.descriptors, two.descriptors, strict=True):
        if first.fields != second.fields:
            return False
        entry, other = one.module.metadata_of(first), two.module.metadata_of(second)
        if entry is not other and _checked_numbers(entry) != _checked_numbers(other):
            return False
    return (one.address - two.address) % descriptor.ENTRY_ALIGNMENT == 0


def _checked_numbers(entry: Mapping[Any, Any]) -> list[int | None]:
    return [metadata.number(entry, key) for key in _CHECKED_KEYS]


def _relocation_types(routine: AmdRoutine) -> list[tuple[int, int]]:
    return [(address - routine.address, each.type) for address, each in routine.relocations.items()]


def _wherever(module: LiftedCodeObject, at: Location) -> Hashable:
    """A place in terms that do not change when code moves."""
    owner = module.owner(at)
    if owner and owner.function:
        return *owner.function.names, at.offset - owner.offset
    return at
