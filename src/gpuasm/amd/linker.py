"""Makes a loadable code object of one source, as `llvm-mc` and then `ld.lld -shared` would."""

import re
import struct
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from gpuasm.amd import descriptor, segments
from gpuasm.amd.codeobject import Relocation
from gpuasm.amd.mc.program import Options, Program
from gpuasm.amd.object import (
    SHF_EXCLUDE,
    SHF_GROUP,
    SHN_AMDGPU_LDS,
    SHT_FINI_ARRAY,
    SHT_INIT_ARRAY,
    Object,
    Reference,
    check_size,
    symbol_table_header,
)
from gpuasm.elf import hashes, writer
from gpuasm.elf import records as elf
from gpuasm.elf.records import Section, Symbol
from gpuasm.isa.errors import Diagnostic, TargetError, printable
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import signed
from gpuasm.source.statement import NOWHERE, SourceError
from gpuasm.source.target import declared_target

#: Sections with one of these names, alone or before a dot, are joined under it.
_JOINED = (".text", ".data.rel.ro", ".data", ".rodata", ".bss", ".init_array", ".fini_array")
_WAVE_SIZE = re.compile(rb"^[ \t]*\.amdhsa_wavefront_size32[ \t]+([01])\b", re.MULTILINE)
_BSS = Section(".bss", elf.SHT_NOBITS, elf.SHF_ALLOC | elf.SHF_WRITE)
_GOT_SLOT = 8
_BLOOM_BITS_PER_SYMBOL, _BLOOM_SHIFT = 12, 26


class _Tag(IntEnum):
    """Of an entry in `.dynamic`."""

    NULL, HASH, STRTAB, SYMTAB, RELA, RELASZ, RELAENT, STRSZ, SYMENT = 0, *range(4, 12)
    INIT_ARRAY, FINI_ARRAY, INIT_ARRAYSZ, FINI_ARRAYSZ = range(25, 29)
    GNU_HASH, RELACOUNT = 0x6FFFFEF5, 0x6FFFFFF9


class _Formula(NamedTuple):
    """How a relocation's field is computed. `shift` picks a half; None means that all of it must fit."""

    size: int
    is_relative: bool = False
    shift: int | None = None
    uses_got: bool = False


_FORMULAS = {
    Relocation.ABS32_LO: _Formula(4, False, 0),
    Relocation.ABS32_HI: _Formula(4, False, 32),
    Relocation.ABS32: _Formula(4),
    Relocation.ABS64: _Formula(8),
    Relocation.REL16: _Formula(2, True),
    Relocation.REL32: _Formula(4, True),
    Relocation.REL64: _Formula(8, True),
    Relocation.REL32_LO: _Formula(4, True, 0),
    Relocation.REL32_HI: _Formula(4, True, 32),
    Relocation.GOTPCREL: _Formula(4, True, 0, True),
    Relocation.GOTPCREL32_LO: _Formula(4, True, 0, True),
    Relocation.GOTPCREL32_HI: _Formula(4, True, 32, True),
}


def build(
    source: bytes,
    name: str,
    arch: str | None = None,
    include_dirs: Sequence[str] = (),
    warn: Callable[[Diagnostic], None] | None = None,
    watch: Callable[[Assembler], None] | None = None,
) -> bytes:
    """The code object of LLVM's source, for `arch` or else the target that it names. Raises `AsmError`.

    `watch` sees the assembler before it reads.
    """
    declared = declared_target(source)
    # Conditionals may choose between several directives, so the first yields to another processor.
    if declared and (not arch or declared.name.partition(":")[0] == arch):
        arch = declared.name
    if not arch:
        raise TargetError(f"{printable(name)} has no .amdgcn_target; give the target with --arch")
    sizes = {"32" if is_32 == b"1" else "64" for is_32 in _WAVE_SIZE.findall(source)}
    features = ",".join([*(f"+wavefrontsize{size}" for size in sizes), declared.features if declared else ""])
    program = Program(source, name, Options(arch, features, include_dirs=include_dirs), watch)
    data = link(program)
    for warning in program.assembler.finish():
        if warn:
            warn(warning)
    return data


def link(program: Program) -> bytes:
    """The loadable file, which is only good if `program.assembler` then has no errors."""
    code, assembler = program.object(), program.assembler
    assembler.check()
    linker = _Linker(code, assembler)
    data = linker.write()
    for section in assembler.sections:
        section.address = linker.address_in(section.index + 1, 0)
    for kernel in program.hsa.kernels:
        entry = assembler.symbol(kernel.name)
        if (
            entry.section
            and linker.address_in(entry.section.index + 1, entry.value) % descriptor.ENTRY_ALIGNMENT
        ):
            assembler.warning(
                entry.place, "a kernel must start at a multiple of 256; put .p2align 8 before it"
            )
        if linker.address_in(kernel.section.index + 1, kernel.offset) % descriptor.SIZE:
            assembler.warning(
                kernel.place, "a descriptor must start at a multiple of 64; put .p2align 6 before it"
            )
    return data


class _Output:
    """A section of the linked file."""

    def __init__(self, header: Section, data: bytes = b"") -> None:
        self.header, self.data, self.number = header._replace(size=len(data)), bytearray(data), 0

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
            self.data += bytes(offset - len(self.data)) + data
        return offset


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
        self._slots: dict[int, _Piece] = {}
        self._dynamic: list[_Dynamic] = []
        self._static: list[tuple[_Piece, Reference]] = []
        self._join_sections()
        self._scan_references()

    def address_in(self, section: int, offset: int) -> int:
        return self._pieces[section].address + offset if section in self._pieces else 0

    def _add(self, header: Section, size: int = 0) -> _Output:
        self._outputs.append(_Output(header, bytes(size)))
        return self._outputs[-1]

    def _join_sections(self) -> None:
        by_name: dict[str, _Output] = {}

        def place(header: Section, data: bytes) -> _Piece:
            name = next((stem for stem in _JOINED if f"{header.name}.".startswith(f"{stem}.")), header.name)
            if name not in by_name:
                by_name[name] = self._add(header._replace(name=name, flags=header.flags & ~SHF_GROUP))
            return _Piece(by_name[name], by_name[name].append(header, data))

        for index, symbol in enumerate(self._code.symbols):
            if symbol.section == elf.SHN_COMMON:
                self._homes[index] = place(_BSS._replace(size=symbol.size, align=symbol.value), b"")
        for index, (header, data, *_) in enumerate(self._code.sections[1:], 1):
            if not header.flags & SHF_EXCLUDE and header.name != ".note.GNU-stack":
                self._pieces[index] = place(header, data)
        for index, symbol in enumerate(self._code.symbols):
            if piece := self._pieces.get(symbol.section):
                self._homes[index] = piece._replace(offset=piece.offset + symbol.value)

    def _is_preemptible(self, index: int) -> bool:
        """Whether the loader picks the definition."""
        symbol = self._code.symbols[index]
        return symbol.binding != elf.STB_LOCAL and symbol.other == elf.STV_DEFAULT

    def _scan_references(self) -> None:
        through_got = set()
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
                if _FORMULAS[reference.type].uses_got:
                    through_got.add(reference.symbol)
        order = sorted(
            through_got, key=lambda index: (self._code.symbols[index].binding == elf.STB_LOCAL, index)
        )
        header = Section(".got", elf.SHT_PROGBITS, elf.SHF_ALLOC | elf.SHF_WRITE, align=_GOT_SLOT)
        self._got = _Output(header, bytes(_GOT_SLOT * len(order)))
        for position, index in enumerate(order):
            slot = self._slots[index] = _Piece(self._got, _GOT_SLOT * position)
            if index in self._homes or self._is_preemptible(index):
                self._dynamic.append(_Dynamic(slot, index, 0))
            else:
                self._static.append((slot, Reference(0, Relocation.ABS64, index, 0, NOWHERE)))

    def _needs_loader(self, reference: Reference, flags: int) -> bool:
        symbol, formula = self._code.symbols[reference.symbol], _FORMULAS[reference.type]
        name = (
            self._assembler.sections[symbol.section - 1].name
            if symbol.type == elf.STT_SECTION
            else symbol.name
        )
        if not flags & elf.SHF_ALLOC or (symbol.section == elf.SHN_ABS and not formula.is_relative):
            return False
        is_stored = reference.type == Relocation.ABS64
        if symbol.section == SHN_AMDGPU_LDS:
            raise SourceError(reference.place, f"{name} has no address in the LDS; assign it one with .set")
        if reference.symbol not in self._homes and symbol.section != elf.SHN_ABS:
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
        symbol = self._code.symbols[index]
        return (
            self._homes[index].address
            if index in self._homes
            else symbol.value * (symbol.section == elf.SHN_ABS)
        )

    def _linked(self, index: int) -> Symbol:
        symbol = self._code.symbols[index]
        is_hidden = symbol.other in (elf.STV_HIDDEN, elf.STV_INTERNAL)
        return symbol._replace(
            binding=elf.STB_LOCAL if is_hidden else symbol.binding,
            section=self._homes[index].output.number
            if index in self._homes
            else symbol.section * (symbol.section == elf.SHN_ABS),
            value=self._address(index) % (1 << 64),
        )

    def _apply(self, field: _Piece, reference: Reference) -> None:
        size, is_relative, shift, uses_got = _FORMULAS[reference.type]
        value = self._slots[reference.symbol].address if uses_got else self._address(reference.symbol)
        value += reference.addend - field.address * is_relative
        if reference.type == Relocation.REL16:
            value = (value - 4) // 4
        bits = 8 * size
        if shift is None and size < 8 and not -(1 << bits - 1) <= value < 1 << bits - is_relative:
            self._assembler.error(reference.place, f"{value} does not fit in {bits} bits")
        field.output.data[field.offset : field.offset + size] = (
            (value >> (shift or 0)) % (1 << bits)
        ).to_bytes(size, "little")

    def _add_loader_tables(self) -> list[int]:
        """Adds the sections that do not depend on addresses, and room for those that do.

        Returns the symbols of `.dynsym`.
        """
        symbols = self._code.symbols
        exported = [index for index in range(len(symbols)) if self._linked(index).binding != elf.STB_LOCAL]
        self._strings = writer.StringTable()
        for index in exported:
            self._strings.add(symbols[index].name)
        defined = [
            index for index in exported if symbols[index].section not in (elf.SHN_UNDEF, SHN_AMDGPU_LDS)
        ]
        buckets = max(len(defined) // 4, 1)
        defined.sort(key=lambda index: hashes.gnu_hash(symbols[index].name) % buckets)
        order = [0, *sorted(set(exported) - set(defined)), *defined]
        names = [symbols[index].name for index in order]
        bloom_words = 1 << (len(defined) * _BLOOM_BITS_PER_SYMBOL // 64).bit_length()
        gnu_table = hashes.gnu_table(names, len(order) - len(defined), buckets, bloom_words, _BLOOM_SHIFT)

        def table(name: str, kind: int, align: int, entry_size: int, data: bytes, flags: int = 0) -> _Output:
            return _Output(
                Section(name, kind, elf.SHF_ALLOC | flags, align=align, entry_size=entry_size), data
            )

        self._tables = {
            _Tag.SYMTAB: table(
                ".dynsym", elf.SHT_DYNSYM, 8, elf.SYMBOL.size, bytes(elf.SYMBOL.size * len(order))
            ),
            _Tag.GNU_HASH: table(".gnu.hash", elf.SHT_GNU_HASH, 8, 0, gnu_table),
            _Tag.HASH: table(".hash", elf.SHT_HASH, 4, 4, hashes.sysv_table(names, len(names))),
            _Tag.STRTAB: table(".dynstr", elf.SHT_STRTAB, 1, 0, bytes(self._strings.data)),
        }
        if self._dynamic:
            self._tables[_Tag.RELA] = table(
                ".rela.dyn", elf.SHT_RELA, 8, elf.RELA.size, bytes(elf.RELA.size * len(self._dynamic))
            )
        self._directory = table(".dynamic", elf.SHT_DYNAMIC, 8, 16, self._directory_entries(), elf.SHF_WRITE)
        padding = table(segments.RELRO_PADDING, elf.SHT_NOBITS, 1, 0, b"", elf.SHF_WRITE)
        self._outputs += [*self._tables.values(), self._directory, *[self._got] * bool(self._slots), padding]
        return order

    def _directory_entries(self) -> bytes:
        """The contents of `.dynamic`."""
        headers = {tag: output.header for tag, output in self._tables.items()}
        entries = {}
        if self._dynamic:
            relocations = headers[_Tag.RELA]
            entries = {
                _Tag.RELA: relocations.address,
                _Tag.RELASZ: relocations.size,
                _Tag.RELAENT: elf.RELA.size,
            }
        if count := sum(not self._is_preemptible(each.symbol) for each in self._dynamic):
            entries[_Tag.RELACOUNT] = count
        entries |= {_Tag.SYMTAB: headers[_Tag.SYMTAB].address, _Tag.SYMENT: elf.SYMBOL.size}
        entries |= {_Tag.STRTAB: headers[_Tag.STRTAB].address, _Tag.STRSZ: headers[_Tag.STRTAB].size}
        entries |= {tag: headers[tag].address for tag in (_Tag.GNU_HASH, _Tag.HASH)}
        arrays = (
            (SHT_INIT_ARRAY, _Tag.INIT_ARRAY, _Tag.INIT_ARRAYSZ),
            (SHT_FINI_ARRAY, _Tag.FINI_ARRAY, _Tag.FINI_ARRAYSZ),
        )
        for kind, start, size in arrays:
            for header in (output.header for output in self._outputs if output.header.type == kind):
                entries |= {start: header.address, size: header.size}
        return b"".join(struct.pack("<2Q", *entry) for entry in [*entries.items(), (_Tag.NULL, 0)])

    def _fill_loader_tables(self, order: list[int]) -> None:
        tables, positions = self._tables, {index: position for position, index in enumerate(order)}
        tables[_Tag.SYMTAB].data[:] = writer.pack_symbols(map(self._linked, order), self._strings)
        rows = [
            elf.Relocation(field.address, Relocation.ABS64, positions[symbol], addend)
            if self._is_preemptible(symbol)
            else elf.Relocation(
                field.address, Relocation.RELATIVE64, 0, signed(self._address(symbol) + addend)
            )
            for field, symbol, addend in self._dynamic
        ]
        if rows:
            tables[_Tag.RELA].data[:] = writer.pack_relocations(
                sorted(rows, key=lambda row: (row.symbol, row.offset))
            )
        self._directory.data[:] = self._directory_entries()
        symbols, strings = tables[_Tag.SYMTAB], tables[_Tag.STRTAB]
        for output in tables.values():
            output.header = output.header._replace(link=symbols.number * (output is not strings))
        symbols.header = symbols.header._replace(link=strings.number, info=1)
        self._directory.header = self._directory.header._replace(link=strings.number)

    def _symbol_table(self) -> list[Symbol]:
        rows = [
            self._linked(index)
            for index, symbol in enumerate(self._code.symbols)
            if symbol.type != elf.STT_SECTION
            and not symbol.name.startswith(".L")
            and (symbol.binding or index in self._homes or symbol.section == elf.SHN_ABS)
        ]
        directory = Symbol(
            "_DYNAMIC",
            other=elf.STV_HIDDEN,
            section=self._directory.number,
            value=self._directory.header.address,
        )
        return sorted([Symbol(), *rows, directory], key=lambda symbol: symbol.binding != elf.STB_LOCAL)

    def write(self) -> bytes:
        order = self._add_loader_tables()
        outputs = sorted(self._outputs, key=lambda output: segments.rank(output.header))
        headers, program_headers = segments.lay_out([output.header for output in outputs])
        for number, (output, header) in enumerate(zip(outputs, headers, strict=True), 1):
            output.header, output.number = header, number
        for field, reference in self._static:
            self._apply(field, reference)
        self._fill_loader_tables(order)

        symbols, strings, names = self._symbol_table(), writer.StringTable(), writer.StringTable()
        headers = [Section(), *(output.header for output in outputs)]
        headers.append(symbol_table_header(".symtab", symbols, strings=len(headers) + 2))
        headers += [Section(name, elf.SHT_STRTAB, align=1) for name in (".shstrtab", ".strtab")]
        headers = [header._replace(name_offset=names.add(header.name)) for header in headers]
        contents = [b"", *(bytes(output.data) for output in outputs), writer.pack_symbols(symbols, strings)]
        contents += [bytes(names.data), bytes(strings.data)]
        end = max(header.offset + header.size * (header.type != elf.SHT_NOBITS) for header in headers)
        for index in range(len(outputs) + 1, len(headers)):
            offset, size = elf.align_up(end, headers[index].align), len(contents[index])
            headers[index], end = headers[index]._replace(offset=offset, size=size), offset + size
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
