"""Makes a loadable code object of one source, as `llvm-mc` and then `ld.lld -shared` would."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, NoReturn

from gpuasm.amd.binary import descriptor
from gpuasm.amd.binary.codeobject import RELRO_PADDING, Relocation
from gpuasm.amd.llvm import loader, segments
from gpuasm.amd.llvm.declared import read_as_declared
from gpuasm.amd.llvm.object import (
    SHF_EXCLUDE,
    SHF_GROUP,
    SHN_AMDGPU_LDS,
    Contents,
    Object,
    Reference,
    check_size,
    symbol_table_header,
)
from gpuasm.amd.llvm.program import Program
from gpuasm.elf import records as elf
from gpuasm.elf import writer
from gpuasm.elf.records import Section, Symbol
from gpuasm.program.request import Request
from gpuasm.source.assembler import Assembler
from gpuasm.source.built import Built, Piece
from gpuasm.source.sections import signed
from gpuasm.source.statement import NOWHERE, SourceError, Statement

#: Sections with one of these names, alone or before a dot, are joined under it.
_JOINED = (".text", ".data.rel.ro", ".data", ".rodata", ".bss", ".init_array", ".fini_array")
_BSS = Section(".bss", elf.SHT_NOBITS, elf.SHF_ALLOC | elf.SHF_WRITE)
#: An entry of length 0 ends `.eh_frame`.
_LAST_FRAME = bytes(4)
_LOWEST_PRIORITY = 1 << 16
_GOT_SLOT = 8
_GOT = Section(".got", elf.SHT_PROGBITS, elf.SHF_ALLOC | elf.SHF_WRITE, align=_GOT_SLOT)
_PADDING = Section(RELRO_PADDING, elf.SHT_NOBITS, elf.SHF_ALLOC | elf.SHF_WRITE, align=1)


class _Formula(NamedTuple):
    """How a relocation's field is computed. `shift` picks a half; None means that all of it must fit."""

    size: int
    is_relative: bool = False
    shift: int | None = None
    uses_got: bool = False


_FORMULAS = {
    Relocation.ABS32_LO: _Formula(4, shift=0),
    Relocation.ABS32_HI: _Formula(4, shift=32),
    Relocation.ABS32: _Formula(4),
    Relocation.ABS64: _Formula(8),
    Relocation.REL16: _Formula(2, is_relative=True),
    Relocation.REL32: _Formula(4, is_relative=True),
    Relocation.REL64: _Formula(8, is_relative=True),
    Relocation.REL32_LO: _Formula(4, is_relative=True, shift=0),
    Relocation.REL32_HI: _Formula(4, is_relative=True, shift=32),
    Relocation.GOTPCREL: _Formula(4, is_relative=True, shift=0, uses_got=True),
    Relocation.GOTPCREL32_LO: _Formula(4, is_relative=True, shift=0, uses_got=True),
    Relocation.GOTPCREL32_HI: _Formula(4, is_relative=True, shift=32, uses_got=True),
}


class _BlockFoundError(Exception):
    """Ends the reading of a source as LLVM's alone."""


def build(request: Request) -> Built | None:
    """The code object of LLVM's source; None if the source turns out to have blocks. Raises `AsmError`."""

    def stop(statement: Statement) -> NoReturn:
        raise _BlockFoundError

    def prepare(assembler: Assembler) -> None:
        request.prepare(assembler)
        assembler.directives |= dict.fromkeys((".kernel", ".function", ".constant", ".device"), stop)

    try:
        program = read_as_declared(request.text, request.name, request.arch, request.include_dirs, prepare)
    except _BlockFoundError:
        return None
    _warn_of_unlaunchable(program)
    return link(program)


def _warn_of_unlaunchable(program: Program) -> None:
    hsa, assembler = program.hsa, program.assembler
    if not hsa.kernels:
        problem = "this module has no kernel, so nothing in it can be launched"
        assembler.warning(NOWHERE, f"{problem}; write a .kernel block, or use --raw for bare code")
    elif not hsa.metadata_places:
        problem = "the source has no .amdgpu_metadata, without which a runtime finds no kernel"
        assembler.warning(hsa.kernels[0].place, f"{problem}; add that, or write a .kernel block")


def link(program: Program) -> Built:
    code, assembler = program.object(), program.assembler
    assembler.check()
    linker = _Linker(code, assembler)
    data = linker.write()
    if misplaced := _misplaced_sections(program, linker):
        code = program.object()
        for number, alignment in misplaced.items():
            contents = code.sections[number]
            code.sections[number] = contents._replace(header=contents.header._replace(align=alignment))
        linker = _Linker(code, assembler)
        data = linker.write()
    for section in assembler.sections:
        section.address = linker.address_in(section.index + 1, 0)
    return Built(data, assembler, linker.pieces(), assembler.finish())


def _misplaced_sections(program: Program, linker: "_Linker") -> dict[int, int]:
    """The alignment that each section needs, where its kernels or descriptors are not aligned without it."""
    needed: dict[int, int] = {}
    for kernel in program.hsa.kernels:
        entry = program.assembler.symbol(kernel.name)
        places = [(kernel.section, descriptor.SIZE)]
        if entry.section:
            places.append((entry.section, descriptor.ENTRY_ALIGNMENT))
            if entry.value % descriptor.ENTRY_ALIGNMENT:
                problem = "a kernel must start at a multiple of 256; put .p2align 8 before it"
                program.assembler.error(entry.place, problem)
        for section, alignment in places:
            number = section.index + 1
            needed[number] = max(needed.get(number, 1), section.alignment, alignment)
    program.assembler.check()
    is_misplaced = any(linker.address_in(number, 0) % alignment for number, alignment in needed.items())
    return needed if is_misplaced else {}


def _by_priority(sections: list[tuple[int, Contents]]) -> list[tuple[int, Contents]]:
    """Reorders the pieces of `.init_array` and of `.fini_array` by the numbers that end their names."""

    def priority(numbered: tuple[int, Contents]) -> int:
        suffix = numbered[1].header.name.rpartition(".")[2]
        return int(suffix) if re.fullmatch("[0-9]{1,9}", suffix) else _LOWEST_PRIORITY

    ordered = sections.copy()
    for stem in (".init_array.", ".fini_array."):
        slots = [at for at, (_, each) in enumerate(sections) if f"{each.header.name}.".startswith(stem)]
        for at, section in zip(slots, sorted((sections[at] for at in slots), key=priority), strict=True):
            ordered[at] = section
    return ordered


class _Output:
    """A section of the linked file."""

    def __init__(self, header: Section, data: bytes = b"") -> None:
        self.header, self.data = header._replace(size=len(data)), bytearray(data)
        #: Its index, after layout; until then, any that does not mean "undefined".
        self.number = 1

    def append(self, header: Section, data: bytes) -> int:
        """Adds a section of the object, and returns its offset."""
        offset, own = elf.align_up(self.header.size, header.align), self.header
        flags = own.flags | header.flags & ~SHF_GROUP
        if own.flags != header.flags or own.entry_size != header.entry_size:
            own, flags = own._replace(entry_size=0), flags & ~(elf.SHF_MERGE | elf.SHF_STRINGS)
        self.header = own._replace(
            type=header.type if data else own.type,
            flags=flags,
            size=offset + header.size,
            align=max(own.align, header.align),
        )
        if data:
            check_size(offset + len(data))
            self.data += bytes(offset - len(self.data))
            self.data += data
        return offset

    def take(self) -> bytes:
        """The final contents. It keeps no second copy, since they may be large."""
        data, self.data = bytes(self.data), bytearray()
        return data


class _Piece(NamedTuple):
    output: _Output
    offset: int

    @property
    def address(self) -> int:
        return self.output.header.address + self.offset


class _Dynamic(NamedTuple):
    """An address that the loader stores at `field`."""

    field: _Piece
    symbol: int
    addend: int


class _Linker:
    def __init__(self, code: Object, assembler: Assembler) -> None:
        self._code, self._assembler = code, assembler
        self._outputs: list[_Output] = []
        #: Where each section of the object went, and each symbol that has an address.
        self._pieces: dict[int, _Piece] = {}
        self._homes: dict[int, _Piece] = {}
        self._got = _Output(_GOT)
        self._slots: dict[int, _Piece] = {}
        self._dynamic: list[_Dynamic] = []
        self._static: list[tuple[_Piece, Reference]] = []
        self._join_sections()
        self._scan_references()
        self._fill_got()

    def address_in(self, section: int, offset: int) -> int:
        return self._pieces[section].address + offset if section in self._pieces else 0

    def pieces(self) -> dict[int, list[Piece]]:
        """The sections of the source that went into each section of code."""
        found: dict[int, list[Piece]] = {}
        for number, (output, offset) in self._pieces.items():
            if elf.is_code(output.header) and number <= len(self._assembler.sections):
                found.setdefault(output.number, []).append(
                    Piece(offset, self._assembler.sections[number - 1])
                )
        return found

    def _join_sections(self) -> None:
        by_name: dict[str, _Output] = {}

        def place(header: Section, data: bytes) -> _Piece:
            name = next((stem for stem in _JOINED if f"{header.name}.".startswith(f"{stem}.")), header.name)
            if name not in by_name:
                by_name[name] = _Output(header._replace(name=name, flags=header.flags & ~SHF_GROUP))
                self._outputs.append(by_name[name])
            return _Piece(by_name[name], by_name[name].append(header, data))

        for index, symbol in enumerate(self._code.symbols):
            if symbol.section == elf.SHN_COMMON:
                self._homes[index] = place(_BSS._replace(size=symbol.size, align=symbol.value), b"")
        for index, (header, data, *_) in _by_priority(list(enumerate(self._code.sections))[1:]):
            if not header.flags & SHF_EXCLUDE and header.name != ".note.GNU-stack":
                self._pieces[index] = place(header, data)
        if ".eh_frame" in by_name:
            place(by_name[".eh_frame"].header._replace(size=len(_LAST_FRAME), align=1), _LAST_FRAME)
        for index, symbol in enumerate(self._code.symbols):
            if piece := self._pieces.get(symbol.section):
                self._homes[index] = piece._replace(offset=piece.offset + symbol.value)
            elif not symbol.section and symbol.binding != elf.STB_LOCAL:
                self._define_bound(index, by_name)

    def _define_bound(self, index: int, outputs: Mapping[str, _Output]) -> None:
        """Defines the symbol if it names the start or the end of a section."""
        symbol = self._code.symbols[index]
        of_array = re.fullmatch(r"__(init_array|fini_array)_(start|end)", symbol.name)
        of_section = re.fullmatch(r"__(start|stop)_(\w+)", symbol.name)
        if of_array:
            name, edge = of_array.groups()
            # Without the section, both edges are the start of the file.
            output = outputs.get(f".{name}", _Output(Section()))
            visibility = elf.STV_HIDDEN
        elif of_section and of_section[2] in outputs:
            edge, name = of_section.groups()
            output = outputs[name]
            visibility = symbol.other or elf.STV_PROTECTED
        else:
            return
        self._homes[index] = _Piece(output, 0 if edge == "start" else output.header.size)
        self._code.symbols[index] = symbol._replace(binding=elf.STB_GLOBAL, other=visibility)

    def _is_preemptible(self, index: int) -> bool:
        """Whether the loader picks the definition."""
        symbol = self._code.symbols[index]
        return symbol.binding != elf.STB_LOCAL and symbol.other == elf.STV_DEFAULT

    def _scan_references(self) -> None:
        for index, piece in self._pieces.items():
            for reference in self._code.sections[index].references:
                field = piece._replace(offset=piece.offset + reference.offset)
                try:
                    if self._needs_loader(reference, field.output.header.flags):
                        self._dynamic.append(_Dynamic(field, reference.symbol, reference.addend))
                        continue
                except SourceError as error:
                    self._assembler.error(*error.args)
                    continue
                self._static.append((field, reference))

    def _fill_got(self) -> None:
        through_got = {each.symbol for _, each in self._static if _FORMULAS[each.type].uses_got}
        order = sorted(
            through_got, key=lambda index: (self._code.symbols[index].binding == elf.STB_LOCAL, index)
        )
        self._got.append(_GOT._replace(size=_GOT_SLOT * len(order)), bytes(_GOT_SLOT * len(order)))
        for position, index in enumerate(order):
            slot = self._slots[index] = _Piece(self._got, _GOT_SLOT * position)
            if index in self._homes or self._is_preemptible(index):
                self._dynamic.append(_Dynamic(slot, index, 0))
            else:
                self._static.append((slot, Reference(0, Relocation.ABS64, index, 0, NOWHERE)))

    def _needs_loader(self, reference: Reference, flags: int) -> bool:
        symbol, formula = self._code.symbols[reference.symbol], _FORMULAS[reference.type]
        name = symbol.name
        if symbol.type == elf.STT_SECTION:
            name = self._assembler.sections[symbol.section - 1].name
        if not flags & elf.SHF_ALLOC or (symbol.section == elf.SHN_ABS and not formula.is_relative):
            return False
        is_stored = reference.type == Relocation.ABS64
        if symbol.section == SHN_AMDGPU_LDS:
            raise SourceError(reference.place, f"{name} has no address in the LDS; assign it one with .set")
        if reference.symbol not in self._homes and symbol.section != elf.SHN_ABS:
            is_null = symbol.binding == elf.STB_WEAK and not self._is_preemptible(reference.symbol)
            if is_null and (is_stored or formula.uses_got):
                return False
            if not self._is_preemptible(reference.symbol) or not (is_stored or formula.uses_got):
                raise SourceError(reference.place, f"undefined symbol {name}")
            self._assembler.warning(reference.place, f"{name} is undefined, so the loader must supply it")
        if not formula.is_relative and not (is_stored and flags & elf.SHF_WRITE):
            raise SourceError(
                reference.place,
                f"an address in {name} is not known until load time; only a writable .quad can hold it",
            )
        return is_stored

    def _address(self, index: int) -> int:
        if index in self._homes:
            return self._homes[index].address
        symbol = self._code.symbols[index]
        return symbol.value if symbol.section == elf.SHN_ABS else 0

    def _linked(self, index: int) -> Symbol:
        symbol = self._code.symbols[index]
        is_hidden = symbol.other in (elf.STV_HIDDEN, elf.STV_INTERNAL)
        homeless = elf.SHN_ABS if symbol.section == elf.SHN_ABS else 0
        return symbol._replace(
            binding=elf.STB_LOCAL if is_hidden else symbol.binding,
            section=self._homes[index].output.number if index in self._homes else homeless,
            value=self._address(index) % (1 << 64),
        )

    def _apply(self, field: _Piece, reference: Reference) -> None:
        size, is_relative, shift, uses_got = _FORMULAS[reference.type]
        value = self._slots[reference.symbol].address if uses_got else self._address(reference.symbol)
        value += reference.addend
        if is_relative:
            value -= field.address
        if reference.type == Relocation.REL16:
            value = (value - 4) // 4
        bits = 8 * size
        lowest = -(1 << bits - 1)
        limit = -lowest if is_relative else 1 << bits  # an address may be unsigned
        if shift is None and size < 8 and not lowest <= value < limit:
            self._assembler.error(reference.place, f"{value} does not fit in {bits} bits")
        stored = (value >> (shift or 0)) % (1 << bits)
        field.output.data[field.offset : field.offset + size] = stored.to_bytes(size, "little")

    def _for_loader(self, wanted: _Dynamic) -> elf.Relocation:
        field, symbol, addend = wanted
        if self._is_preemptible(symbol):
            return elf.Relocation(field.address, Relocation.ABS64, symbol, addend)
        return elf.Relocation(field.address, Relocation.RELATIVE64, 0, signed(self._address(symbol) + addend))

    def _loader_tables(self, sections: Sequence[Section]) -> list[loader.Table]:
        linked = enumerate(map(self._linked, range(len(self._code.symbols))))
        exported = {index: symbol for index, symbol in linked if symbol.binding != elf.STB_LOCAL}
        return loader.tables(exported, list(map(self._for_loader, self._dynamic)), sections)

    def _symbol_table(self, dynamic: _Output) -> list[Symbol]:
        rows = []
        for index, symbol in enumerate(self._code.symbols):
            is_temporary = symbol.type == elf.STT_SECTION or symbol.name.startswith(".L")
            is_defined = index in self._homes or symbol.section == elf.SHN_ABS
            if not is_temporary and (is_defined or symbol.binding != elf.STB_LOCAL):
                rows.append(self._linked(index))
        directory = Symbol(
            "_DYNAMIC",
            other=elf.STV_HIDDEN,
            section=dynamic.number,
            value=dynamic.header.address,
        )
        return sorted([Symbol(), *rows, directory], key=lambda symbol: symbol.binding != elf.STB_LOCAL)

    def write(self) -> bytes:
        tables = [_Output(*table) for table in self._loader_tables([each.header for each in self._outputs])]
        got = [self._got] if self._slots else []
        outputs = [*self._outputs, *tables, *got, _Output(_PADDING)]
        outputs.sort(key=lambda output: segments.rank(output.header))
        headers, program_headers = segments.lay_out([output.header for output in outputs])
        for number, (output, header) in enumerate(zip(outputs, headers, strict=True), 1):
            output.header, output.number = header, number
        for output in self._outputs:
            linked = self._pieces.get(output.header.link)
            output.header = output.header._replace(link=linked.output.number if linked else 0)
        for field, reference in self._static:
            self._apply(field, reference)
        for output, (header, data) in zip(tables, self._loader_tables(headers), strict=True):
            output.header, output.data = output.header._replace(link=header.link), bytearray(data)
        return self._file(outputs, program_headers, self._symbol_table(tables[-1]))

    def _file(
        self, outputs: list[_Output], program_headers: Sequence[elf.Segment], symbols: list[Symbol]
    ) -> bytes:
        """The outputs, which have their places, and behind them the tables that are not loaded."""
        strings, names = writer.StringTable(), writer.StringTable()
        headers = [Section(), *(output.header for output in outputs)]
        headers.append(symbol_table_header(".symtab", symbols, strings=len(headers) + 2))
        headers += [Section(name, elf.SHT_STRTAB, align=1) for name in (".shstrtab", ".strtab")]
        headers = [header._replace(name_offset=names.add(header.name)) for header in headers]
        contents = [b"", *(output.take() for output in outputs), writer.pack_symbols(symbols, strings)]
        contents += [bytes(names.data), bytes(strings.data)]
        end = max(header.offset + segments.size_in_file(header) for header in headers)
        for index in range(len(outputs) + 1, len(headers)):
            offset, size = elf.align_up(end, headers[index].align), len(contents[index])
            headers[index] = headers[index]._replace(offset=offset, size=size)
            end = offset + size
        check_size(end)
        file_header = self._code.platform.header(elf.ET_DYN)._replace(
            segments_offset=elf.HEADER.size,
            segment_size=elf.SEGMENT.size,
            segment_count=len(program_headers),
            sections_offset=elf.align_up(end, 8),
            section_count=len(headers),
            names_section=len(headers) - 2,
        )
        return bytes(writer.write(file_header, headers, contents, program_headers))
