"""Reads a whole source, and gathers its sections, symbols and relocations into an object."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from gpuasm.amd.binary.codeobject import Relocation
from gpuasm.amd.isa import targets
from gpuasm.amd.isa.processors import target as parse_target
from gpuasm.amd.llvm.frames import Frames
from gpuasm.amd.llvm.hsa import Hsa
from gpuasm.amd.llvm.lines import Lines
from gpuasm.amd.llvm.object import (
    CODE_OBJECT_VERSIONS,
    HSA_TRIPLE,
    Contents,
    Object,
    Platform,
    Reference,
    parse_triple,
)
from gpuasm.amd.llvm.sections import Sections
from gpuasm.amd.llvm.symbols import Attributes, Symbols
from gpuasm.elf import records as elf
from gpuasm.errors import AsmError, Diagnostic
from gpuasm.isa.errata import faulty_distance
from gpuasm.source.assembler import Assembler, Manner
from gpuasm.source.padding import Prepare, read_padded
from gpuasm.source.sections import Fixup, Symbol, signed
from gpuasm.source.statement import Expression, SourceError

_SPECIFIERS = {
    "rel32@lo": Relocation.REL32_LO,
    "rel32@hi": Relocation.REL32_HI,
    "rel64": Relocation.REL64,
    "abs32@lo": Relocation.ABS32_LO,
    "abs32@hi": Relocation.ABS32_HI,
    "abs64": Relocation.ABS64,
    "gotpcrel": Relocation.GOTPCREL,
    "gotpcrel32@lo": Relocation.GOTPCREL32_LO,
    "gotpcrel32@hi": Relocation.GOTPCREL32_HI,
}
#: By the field's width, and whether it is relative to its own address.
_PLAIN = {
    (32, False): Relocation.ABS32,
    (32, True): Relocation.REL32,
    (64, False): Relocation.ABS64,
    (64, True): Relocation.REL64,
}
_MAX_READINGS = 10
_MAX_SYMBOLS = 1_000_000
_NO_ATTRIBUTES = Attributes()
_BRANCH_TO_ITSELF = b"\xff\xff"
#: Mesa's loader supplies these words of the scratch buffer's descriptor.
_SCRATCH_SYMBOLS = ("SCRATCH_RSRC_DWORD0", "SCRATCH_RSRC_DWORD1")


class Options(NamedTuple):
    """What llvm-mc's flags say. `arch` is a processor or a target id."""

    arch: str
    features: str = ""
    triple: str = HSA_TRIPLE
    version: int = CODE_OBJECT_VERSIONS[-1]
    include_dirs: Sequence[str] = ()
    constants: Mapping[str, int] = MappingProxyType({})
    #: Whether to add debug information about the source itself.
    describes_source: bool = False
    #: Whether gpuasm goes on to link it. Then it supplies what a loader needs, and is stricter than llvm-mc.
    is_linked: bool = False


class _Wanted(NamedTuple):
    """A relocation whose symbol has no index yet."""

    fixup: Fixup
    type: Relocation
    symbol: str
    addend: int


class Program:
    """A source that has been read. Its errors are in `assembler`, whose `finish` the caller must call."""

    def __init__(
        self,
        source: bytes,
        name: str,
        options: Options,
        watch: Callable[[Assembler], None] | None = None,
        *,
        quiet: bool = False,
        extend: "Extension | None" = None,
    ) -> None:
        """`watch` sees each assembler before it reads. `quiet` silences `.print`."""
        self.codec = targets.codec(options.arch, options.features)
        self.constants = options.constants
        self._source, self._name, self._options, self._is_quiet = source, name, options, quiet
        self._extend = extend
        self.fixups = read_padded(self._read, watch)

    def _read(self, prepare: Prepare) -> list[Fixup]:
        """A size that depends on later lines takes its value from the reading before, until all stay."""
        sizes: list[int] = []
        earlier: Assembler | None = None
        for _ in range(_MAX_READINGS):
            self._begin()
            finish_extension = self._extend(self) if self._extend else None
            prepare(self.assembler)
            if earlier:
                self.assembler.share_limit(earlier)
            if earlier or self._is_quiet:
                self.assembler.silence()
            earlier = self.assembler
            self.assembler.assume(sizes)
            self.assembler.read(self._source, self._name)
            if finish_extension:
                finish_extension()
            forwards = self.assembler.forwards()
            unsettled = [each for each in forwards if each.value != each.assumed]
            if not unsettled:
                break
            sizes = [each.value for each in forwards]
        else:
            message = f"this size has not settled after the limit of {_MAX_READINGS} readings of the source"
            self.assembler.error(unsettled[0].place, message)
        return self._finish()

    def _begin(self) -> None:
        options = self._options
        target = parse_target(options.arch, options.features)
        platform = Platform(target, parse_triple(options.triple), options.version)
        manner = Manner.STRICT if options.is_linked else Manner.LLVM_MC
        self.assembler = assembler = Assembler(self.codec, include_dirs=options.include_dirs, manner=manner)
        for constant, value in options.constants.items():
            assembler.define_constant(constant, value, listed=True)
        self.sections = Sections(assembler)
        self.symbols = Symbols(assembler, self.sections)
        self.hsa = Hsa(assembler, self.sections, self.symbols, platform, options.is_linked)
        self._frames = Frames(assembler, self.sections)
        self._lines = Lines(assembler, self.sections, self._name if options.describes_source else None)

    def _finish(self) -> list[Fixup]:
        for part in (self._frames, self._lines):
            try:
                part.finish()
            except SourceError as error:
                self.assembler.error(*error.args)
        fixups = self.assembler.resolve()
        if faulty_distance(self.codec.arch):  # a linker may give a branch any offset
            branches = [(each.section, each.offset) for each in fixups if each.kind == "target"]
            self.assembler.branches.require_padded(self.codec, branches)
        return [*fixups, *self.hsa.finish(), *self.sections.fixups]

    def object(self) -> Object:
        if self.assembler.symbol_count() > _MAX_SYMBOLS:
            raise AsmError(
                [Diagnostic(self._name, 1, 1, f"the source passes the limit of {_MAX_SYMBOLS} symbols")]
            )
        symbols = {symbol.name: symbol for symbol in self.assembler.symbols(temporary=True)}
        wanted = []
        for fixup in self.fixups:
            try:
                wanted += self._relocate(fixup, symbols)
            except SourceError as error:
                self.assembler.error(*error.args)
        table, indices = self._symbol_table(symbols, {each.symbol for each in wanted})
        references: list[list[Reference]] = [[] for _ in self.assembler.sections]
        for fixup, kind, name, addend in wanted:
            reference = Reference(_field(fixup), kind, indices[name], addend, fixup.place)
            references[fixup.section.index].append(reference)
        contents = [Contents(elf.Section(), b"", [])]
        for section, given in zip(self.assembler.sections, self.sections.attributes, strict=True):
            linked = self.assembler.symbol(given.linked).section if given.linked else None
            header = elf.Section(
                section.name,
                given.type,
                given.flags,
                size=section.size,
                link=linked.index + 1 if linked else 0,
                align=section.alignment,
                entry_size=given.entry_size,
            )
            group = indices.get(given.group, 0) if given.group else 0
            contents.append(
                Contents(header, section.data, sorted(references[section.index]), group, given.is_comdat)
            )
        names = self.symbols.significant
        significant = None if names is None else [indices[name] for name in names if name in indices]
        return Object(self.hsa.platform, contents, table, significant)

    def _relocate(self, fixup: Fixup, symbols: dict[str, Symbol]) -> list[_Wanted]:
        """The fixup's relocation; or none, where it can be filled in after all."""
        addend, name, minus, specifier = fixup.value
        for each in filter(None, (name, minus)):
            if each not in symbols:
                symbols[each] = self.assembler.symbol(each)
            is_external = each == name and fixup.kind != "target" and _is_relocatable(fixup)
            if symbols[each].kind == "undefined" and not is_external:
                raise SourceError(fixup.place, f"undefined symbol {each}")
        if not name:
            raise SourceError(fixup.place, "no relocation can express this value")
        # LLVM takes an operand that is a symbol, or a symbol plus a number, to mean its distance.
        is_relative = fixup.kind == "operand" and fixup.is_sum and name not in _SCRATCH_SYMBOLS
        if minus:
            if symbols[minus].section is not fixup.section:
                raise SourceError(fixup.place, f"{minus} can only be subtracted in its own section")
            is_relative, addend = True, addend + _field(fixup) - symbols[minus].value
        kind = _relocation_type(fixup, is_relative)
        if kind == Relocation.REL16:
            fixup.section.patch(_field(fixup), _BRANCH_TO_ITSELF)
        symbol = symbols[name]
        if symbol.section and self.symbols.binding(name) == elf.STB_LOCAL:
            if symbol.section is fixup.section and is_relative and not specifier:
                distance = (symbol.value + addend - _field(fixup)) % (1 << fixup.width)
                fixup.section.patch(_field(fixup), distance.to_bytes(fixup.width // 8, "little"))
                return []
            # A linker may move the pieces of a mergeable section, and finds each by its own symbol.
            if not (addend and self.sections.attributes[symbol.section.index].flags & elf.SHF_MERGE):
                name, addend = self.sections.starts[symbol.section.index], addend + symbol.value
        return [_Wanted(fixup, kind, name, signed(addend))]

    def _symbol_table(
        self, symbols: dict[str, Symbol], used: set[str]
    ) -> tuple[list[elf.Symbol], dict[str, int]]:
        """The table, and the index of each name in it."""
        starts = set(self.sections.starts)
        groups = {attributes.group for attributes in self.sections.attributes}
        rows = []
        for name, symbol in symbols.items():
            is_alias_of_nothing = symbol.kind == "undefined" and symbol.base
            if name in starts and symbol.section:
                if name in used:
                    rows.append(elf.Symbol(name, type=elf.STT_SECTION, section=symbol.section.index + 1))
            elif name in used or name in groups or not (name.startswith(".L") or is_alias_of_nothing):
                rows.append(self._entry(symbol, is_only_a_group=name in groups and name not in used))
        table = [elf.Symbol(), *sorted(rows, key=lambda row: row.binding != elf.STB_LOCAL)]
        return table, {row.name: index for index, row in enumerate(table)}

    def _entry(self, symbol: Symbol, *, is_only_a_group: bool) -> elf.Symbol:
        known = self.symbols.attributes
        own, base = known.get(symbol.name, _NO_ATTRIBUTES), known.get(symbol.base, _NO_ATTRIBUTES)
        size = base.size if own.size is None else own.size
        is_undefined = symbol.kind == "undefined"
        binding = own.binding
        if binding is None or (is_undefined and not binding):
            binding = elf.STB_GLOBAL if is_undefined and not is_only_a_group else elf.STB_LOCAL
        if symbol.section:
            section, value = symbol.section.index + 1, symbol.value
        elif is_undefined:
            section, value = own.common_section, own.alignment
        else:
            section, value = elf.SHN_ABS, symbol.value
        size = self.assembler.number(size, 0) if isinstance(size, Expression) else size or 0
        return elf.Symbol(
            symbol.name, binding, max(own.type, base.type), own.visibility, section, value % (1 << 64), size
        )


#: Adds directives to each reading before it starts, and gives what to call once the source has been read.
Extension = Callable[[Program], Callable[[], None]]


def _field(fixup: Fixup) -> int:
    return fixup.offset + fixup.start // 8


def _is_relocatable(fixup: Fixup) -> bool:
    """Whether the field is one that a linker can fill with an address."""
    return not fixup.start % 8 and (fixup.width, False) in _PLAIN


def _relocation_type(fixup: Fixup, is_relative: bool) -> Relocation:
    specifier = fixup.value.specifier
    if fixup.kind == "target" and not specifier and not fixup.value.minus:
        return Relocation.REL16
    if not _is_relocatable(fixup):
        raise SourceError(
            fixup.place,
            f"a field of {fixup.width} bits cannot hold {fixup.value.symbol}, which is no constant",
        )
    if not specifier and fixup.value.symbol in _SCRATCH_SYMBOLS:
        return Relocation.ABS32_LO
    if not specifier:
        return _PLAIN[fixup.width, is_relative]
    if specifier not in _SPECIFIERS:
        raise SourceError(
            fixup.place, f"unknown specifier @{specifier}; there are @{', @'.join(_SPECIFIERS)}"
        )
    if specifier.endswith("64") and fixup.width < 64:
        raise SourceError(fixup.place, f"@{specifier} needs a field of 64 bits")
    return _SPECIFIERS[specifier]
