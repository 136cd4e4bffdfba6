"""Builds a cubin from `.kernel` blocks."""

from collections.abc import Callable, Iterable, Mapping
from struct import pack

from gpuasm.elf import records, writer
from gpuasm.elf.records import SHF_ALLOC, SHF_WRITE, Header, Note, Relocation, Section, Symbol
from gpuasm.nvidia.binary import cubin
from gpuasm.nvidia.binary.attributes import Attribute
from gpuasm.nvidia.binary.lift import Cubin
from gpuasm.nvidia.exact import needs
from gpuasm.nvidia.isa import targets
from gpuasm.nvidia.kernels.blocks import CODE_ALIGNMENT, CONSTANT_BANK, SassBlocks
from gpuasm.nvidia.kernels.declarations import Declarations
from gpuasm.nvidia.kernels.image import SYMBOLS, Image
from gpuasm.nvidia.kernels.references import References
from gpuasm.program.request import Request
from gpuasm.source.assembler import Assembler
from gpuasm.source.built import Built, Piece
from gpuasm.source.kernels import Block

_WRITABLE = SHF_ALLOC | SHF_WRITE
#: Before linking, variables have a type of symbol of their own, and tell their space in `st_other`.
_STT_VARIABLE = 0xD
_SPACES = {"device": 0x20, "zeroed": 0x20, "shared": 0x40, "constant": 0x80}
_STO_RESERVED_SHARED = 0xA0
_SHT_GLOBAL_INIT, _SHT_RELOCATION_INFO, _SHT_CONSTANT_0 = 0x70000008, 0x7000000B, 0x70000064
#: What ptxas puts in every `.nv.rel.action`, a section that linked cubins have before sm_90.
_RELOCATION_ACTIONS = pack("<4I", 0x73, 0, 0x11000000, 0x36050025)
_RESERVED = ".nv.shared.reserved.0"
#: CUDA 13 no longer compiles for the processors before this, so those get the ABI of CUDA 12.
_FIRST_WITH_ABI_8 = 75
_OS_ABIS = {7: 0x33, 8: 0x41}
#: In ABI 7: 64-bit addresses, and unified textures.
_ABI_7_FLAGS = 0x500
_TOOL_NOTE, _NOTE_OWNER = ".note.nv.tkinfo", "NVIDIA Corp"
_NOTE_VERSION, _TOOL_NOTE_TYPE, _MODULE_NOTE_TYPE = 2, 2000, 1000
_SHF_TOOL_NOTE, _SHF_MODULE_NOTE = 0x2000000, 0x1000000


def build(request: Request) -> tuple[Built, Cubin]:
    """Raises `AsmError`."""
    survey = _read(request, None, request.prepare_survey)
    blocks = _read(request, survey.blocks, request.prepare)
    assembler = blocks.assembler
    references = References(blocks)
    if not blocks.kernels and not (blocks.is_relocatable and (blocks.blocks or blocks.variables)):
        blocks.report_no_kernel("add a .kernel, or .relocatable for nvlink to add one")
    assembler.check()
    module = _Module(blocks, references)
    data = module.file()
    pieces = {module.sections[each.section.name]: [Piece(0, each.section)] for each in blocks.blocks.values()}
    return Built(data, assembler, pieces, assembler.finish(), blocks=blocks.section_indices), Cubin(data)


def _read(
    request: Request, survey: Mapping[str, Block] | None, prepare: Callable[[Assembler], None]
) -> SassBlocks:
    assert request.arch
    assembler = Assembler(targets.codec(request.arch), include_dirs=request.include_dirs)
    blocks = SassBlocks(assembler, survey)
    prepare(assembler)
    assembler.read(request.text, request.name)
    blocks.finish()
    return blocks


class _Module(Image):
    def __init__(self, blocks: SassBlocks, references: References) -> None:
        super().__init__()
        self._blocks, self._references = blocks, references
        self._conventions = blocks.conventions
        self._is_linked = not blocks.is_relocatable
        self._abi = 8 if blocks.sm >= _FIRST_WITH_ABI_8 else 7
        self._add_local_symbols()
        self._add_global_symbols()
        self._declared = Declarations(blocks, references, self.symbols)
        self._add_descriptions()
        self._add_relocations()
        self._add_reserved_memory()
        self._add_variables()
        for block in blocks.blocks.values():
            self._add_code(block)
        for kernel in blocks.kernels:
            self._add_memory(kernel)
        self.number()

    def file(self) -> bytes:
        sm, kind = self._blocks.sm, records.ET_EXEC if self._is_linked else records.ET_REL
        header = Header(_OS_ABIS[self._abi], self._abi, type=kind, machine=records.EM_CUDA)
        if self._abi == 7:
            header = header._replace(version=self._conventions.toolkit, flags=sm << 16 | _ABI_7_FLAGS | sm)
        else:
            note = self.sections[cubin.NOTE]
            header = header._replace(flags=note << cubin.NOTE_SHIFT | sm << 8 | cubin.ONE_FORM)
        return self.write(header)

    # Symbols.

    def _add_local_symbols(self) -> None:
        blocks = self._blocks
        names = [block.section.name for block in blocks.blocks.values()]
        names += [section.name for section in blocks.data_sections.values()]
        names += [section.name for section in blocks.table_banks.values()]
        names += [f".nv.constant0.{kernel.name}" for kernel in blocks.kernels]
        names += [f".nv.shared.{kernel.name}" for kernel in blocks.kernels if _has_shared(kernel)]
        for name in names:
            self.add_symbol(Symbol(name, type=records.STT_SECTION), name)
        for kernel in blocks.kernels:
            if blocks.is_relocatable and kernel.shared_size:
                # The linker lays shared memory out again. In one variable, the arrays stay where they are.
                alignment = _shared_alignment(kernel)
                variable = Symbol(f"${kernel.name}$shared", type=_STT_VARIABLE, other=_SPACES["shared"])
                variable = variable._replace(value=alignment, size=kernel.shared_size)
                self.add_symbol(variable, f".nv.shared.{kernel.name}")

    def _add_global_symbols(self) -> None:
        blocks = self._blocks
        for block in blocks.blocks.values():
            other = cubin.STO_ENTRY if block.is_kernel else 0
            function = Symbol(
                block.name, records.STB_GLOBAL, records.STT_FUNC, other, size=block.section.size
            )
            self.add_symbol(function, block.section.name)
        for variable in blocks.variables.values():
            symbol = self._variable(variable.name, variable.storage)
            self.add_symbol(symbol._replace(value=variable.offset, size=variable.size), variable.section.name)
        called = {each.symbol for each in self._references.relocations if each.is_call}
        for name in (each.symbol for each in self._references.relocations):
            if name not in self.symbols:
                function = Symbol(name, records.STB_GLOBAL, records.STT_FUNC)
                self.add_symbol(function if name in called else self._variable(name, "device"))

    def _variable(self, name: str, space: str) -> Symbol:
        if self._is_linked:
            return Symbol(name, records.STB_GLOBAL, records.STT_OBJECT)
        return Symbol(name, records.STB_GLOBAL, _STT_VARIABLE, _SPACES[space])

    # Sections that are not loaded.

    def _add_descriptions(self) -> None:
        compatibility = self._declared.compatibility()
        if self._abi == 8:
            self._add_notes(".nv.compat" if compatibility else "")
        self._add_attributes(".nv.info", self._declared.of_module())
        if compatibility:
            self.add_section(Section(".nv.compat", cubin.SHT_COMPAT, align=4), _packed(compatibility))
        for block in self._blocks.blocks.values():
            own = self._declared.of_block(block, has_barrier_count=self._abi == 8)
            self._add_attributes(f".nv.info.{block.name}", own, block.section.name)
        graph = Section(".nv.callgraph", cubin.SHT_CALLGRAPH, align=4, entry_size=8)
        self.add_section(graph, self._declared.call_graph(), link=SYMBOLS)
        if self._is_linked and not compatibility:
            actions = Section(".nv.rel.action", _SHT_RELOCATION_INFO, align=8, entry_size=8)
            self.add_section(actions, _RELOCATION_ACTIONS)

    def _add_notes(self, compatibility: str) -> None:
        """The tool's note has the offsets of five strings: a file, the tool, two versions and its flags."""
        strings = writer.StringTable()
        offsets = map(strings.add, ("", "gpuasm", "", "", f"-arch {self._blocks.codec.arch} "))
        tool = pack("<6I", _NOTE_VERSION, *offsets) + strings.data
        tool += bytes(-len(tool) % 4)
        header = Section(_TOOL_NOTE, records.SHT_NOTE, _SHF_TOOL_NOTE, align=4)
        self.add_section(header, writer.pack_note(Note(_NOTE_OWNER, _TOOL_NOTE_TYPE, tool)))
        module = pack("<HHI", _NOTE_VERSION, self._blocks.sm, self._conventions.toolkit)
        note = writer.pack_note(Note(_NOTE_OWNER, _MODULE_NOTE_TYPE, module))
        header = Section(cubin.NOTE, records.SHT_NOTE, _SHF_MODULE_NOTE, align=4)
        self.add_section(header, note, link=_TOOL_NOTE, info=compatibility)

    def _add_attributes(self, name: str, found: Iterable[Attribute], function: str = "") -> None:
        self.add_section(Section(name, cubin.SHT_INFO, align=4), _packed(found), link=SYMBOLS, info=function)

    def _add_relocations(self) -> None:
        tables: dict[str, list[Relocation]] = {}
        for section, offset, kind, symbol, addend in self._references.relocations:
            tables.setdefault(section.name, []).append(Relocation(offset, kind, self.symbols[symbol], addend))
        for name, table in tables.items():
            header = Section(f".rela{name}", records.SHT_RELA, align=8, entry_size=records.RELA.size)
            self.add_section(header, writer.pack_relocations(table), link=SYMBOLS, info=name)

    # Sections that are loaded.

    def _add_reserved_memory(self) -> None:
        """The start of shared memory, which the driver keeps from sm_90, and the symbols for it."""
        conventions = self._conventions
        if not self._blocks.shared_start() or not self._is_linked:
            return
        start, workaround = conventions.defined_shared, conventions.workaround_size
        partition = needs.PARTITION_SIZE if self._declared.allocates_tensor_memory else 0
        size = start + workaround + partition
        header = Section(_RESERVED, records.SHT_NOBITS, _WRITABLE, size=size, align=16 if workaround else 1)
        self.add_section(header)
        word = Symbol(binding=records.STB_WEAK, type=records.STT_OBJECT, size=4)
        self.add_symbol(word._replace(name=".nv.reservedSmem.offset0", value=start))
        alias = Symbol(
            "__nv_reservedSMEM_offset_0_alias", records.STB_WEAK, other=_STO_RESERVED_SHARED, value=start
        )
        self.add_symbol(alias, _RESERVED)
        if partition or (start and any(map(_has_shared, self._blocks.kernels))):
            self.add_symbol(word._replace(name=".nv.reservedSmem.cap", value=self._blocks.shared_start()))
        if workaround:
            variable = word._replace(name="__nv_reservedSMEM_gb10b_war_var", value=start, size=workaround)
            self.add_symbol(variable, _RESERVED)
        if partition:
            variable = word._replace(name=needs.PARTITION, value=start + workaround, size=partition)
            self.add_symbol(variable, _RESERVED)

    def _add_variables(self) -> None:
        kinds = {
            "constant": (records.SHT_PROGBITS, _SHT_CONSTANT_0 + CONSTANT_BANK, SHF_ALLOC),
            "device": (records.SHT_PROGBITS, _SHT_GLOBAL_INIT, _WRITABLE),
            "zeroed": (records.SHT_NOBITS, records.SHT_CUDA_GLOBAL, _WRITABLE),
        }
        for storage, section in self._blocks.data_sections.items():
            linked, unlinked, flags = kinds[storage]
            header = Section(
                section.name, self._type(linked, unlinked), flags, size=section.size, align=section.alignment
            )
            self.add_section(header, b"" if storage == "zeroed" else section.data)

    def _add_code(self, block: Block) -> None:
        flags, info = SHF_ALLOC | records.SHF_EXECINSTR, self.symbols[block.name]
        if self._abi == 7:
            flags |= self._declared.barriers(block) << cubin.BARRIERS_SHIFT
        if not self._conventions.compatibility:
            info |= self._declared.registers[block] << cubin.REGISTERS_SHIFT
        alignment = max(CODE_ALIGNMENT, block.section.alignment)
        header = Section(block.section.name, records.SHT_PROGBITS, flags, info=info, align=alignment)
        self.add_section(header, block.section.data, link=SYMBOLS)

    def _add_memory(self, kernel: Block) -> None:
        kind = self._type(records.SHT_PROGBITS, _SHT_CONSTANT_0)
        bank = bytes(self._blocks.parameters_start(kernel) + kernel.parameters_size)
        header = Section(f".nv.constant0.{kernel.name}", kind, SHF_ALLOC, align=4)
        self.add_section(header, bank, info=kernel.section.name)
        if tables := self._blocks.table_banks.get(kernel):
            header = Section(tables.name, records.SHT_PROGBITS, SHF_ALLOC, align=4)
            self.add_section(header, tables.data, info=kernel.section.name)
        if _has_shared(kernel):
            kind = self._type(records.SHT_NOBITS, records.SHT_CUDA_SHARED)
            size = kernel.shared_size + (self._blocks.shared_start() if self._is_linked else 0)
            header = Section(
                f".nv.shared.{kernel.name}", kind, _WRITABLE, size=size, align=_shared_alignment(kernel)
            )
            self.add_section(header, info=kernel.section.name)

    def _type(self, linked: int, unlinked: int) -> int:
        return linked if self._is_linked else unlinked


def _has_shared(kernel: Block) -> bool:
    return bool(kernel.shared.size or kernel.dynamic_alignment)


def _shared_alignment(kernel: Block) -> int:
    return max(kernel.shared.alignment, kernel.dynamic_alignment)


def _packed(found: Iterable[Attribute]) -> bytes:
    return b"".join(each.pack() for each in found)
