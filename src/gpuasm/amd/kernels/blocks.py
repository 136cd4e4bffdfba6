"""Reads the `.kernel` blocks of AMD source. They may stand among LLVM's directives."""

from collections.abc import Mapping, Sequence

from gpuasm.amd.binary import descriptor, occupancy
from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.isa import facts
from gpuasm.amd.kernels.entry import FLAT_SCRATCH, NAMES, Entry
from gpuasm.amd.llvm import amdhsa
from gpuasm.amd.llvm.program import Program
from gpuasm.elf import records as elf
from gpuasm.source.kernels import Block, Blocks, Limits, Storage
from gpuasm.source.sections import Section
from gpuasm.source.statement import Place, Statement

_MAX_PARAMETERS = 1 << 16
_MAX_LOCAL = 128 << 10
_MAX_REGISTERS = 1024
_DATA_SECTIONS: dict[Storage, str] = {"constant": ".rodata", "device": ".data", "zeroed": ".bss"}
#: The fields of a descriptor that follow from a block. A kernel may set any other.
_DERIVED = (
    *("user_sgpr_", "system_", "next_free_", "reserve_", "enable_private_segment", "accum_offset"),
    *("group_segment_fixed_size", "private_segment_fixed_size", "kernarg_size", "wavefront_size32"),
)
#: Numbers the sections of blocks apart from any that the source makes itself.
_FIRST_UNIQUE = 1 << 32


class AmdBlocks(Blocks):
    def __init__(self, program: Program, survey: Mapping[str, Block] | None) -> None:
        self.program = program
        self.target = program.hsa.platform.target
        self.entries: dict[Block, Entry] = {}
        #: The value and the place of each `.amdhsa_` directive of each kernel.
        self.fields: dict[Block, dict[str, tuple[int, Place]]] = {}
        limits = Limits(
            _MAX_PARAMETERS, occupancy.most_lds(self.target.processor), _MAX_LOCAL, _MAX_REGISTERS
        )
        super().__init__(program.assembler, survey, limits)
        for directive in amdhsa.directive_names(self.target):
            self.add_declaration(directive, self._read_field)

    def code_section(self, name: str, place: Place) -> Section:
        """It has no name of its own, since the linker joins all code."""
        return self.program.sections.find(
            ".text", unique=_FIRST_UNIQUE + len(self.assembler.sections), place=place
        )

    def data_section(self, storage: Storage) -> Section:
        return self.program.sections.find(_DATA_SECTIONS[storage])

    def enter(self, block: Block) -> Sequence[str]:
        self.assembler.align(descriptor.ENTRY_ALIGNMENT, block.place)
        if not block.is_kernel:
            return ()
        surveyed = self.surveyed(block)
        everything = Entry(self.target, NAMES, 0, has_scratch=False)
        entry = Entry(
            self.target, surveyed.used, surveyed.parameters_size, has_scratch=bool(surveyed.local.size)
        )
        # A name that the survey saw no use of stands only in lines with errors. Any register will do there.
        for name, (register, count) in (everything.registers | entry.registers).items():
            self.assembler.names.provide(name, register, count)
        self.entries[block] = entry
        self.fields[block] = {}
        return entry.prologue

    def leave(self, block: Block) -> None:
        if block.local.size and AmdCode(self.program.codec, block.section.data).where(_may_use_flat_scratch):
            block.used = {*block.used, FLAT_SCRATCH}
        symbol = self.program.symbols.attributes[block.name]
        symbol.type, symbol.size = elf.STT_FUNC, block.section.size
        if block.is_kernel:
            symbol.binding, symbol.visibility = elf.STB_GLOBAL, elf.STV_PROTECTED
        self.assembler.align(descriptor.ENTRY_ALIGNMENT, block.place)

    def finish(self) -> None:
        super().finish()
        for variable in self.variables.values():
            symbol = self.program.symbols.attributes[variable.name]
            symbol.type, symbol.size = elf.STT_OBJECT, variable.size
            symbol.binding, symbol.visibility = elf.STB_GLOBAL, elf.STV_PROTECTED

    def _read_field(self, statement: Statement, kernel: Block) -> None:
        if statement.name == ".amdhsa_wavefront_size32":
            raise statement.error('the target sets the wave size, as in .target gfx1100, "+wavefrontsize64"')
        if statement.name.removeprefix(".amdhsa_").startswith(_DERIVED):
            raise statement.error(f"a .kernel works out {statement.name} from its declarations and its code")
        if statement.name in self.fields[kernel]:
            raise statement.error(f"{kernel.name} already has {statement.name}")
        self.fields[kernel][statement.name] = statement.integer(0, (1 << 32) - 1), statement.last


def _may_use_flat_scratch(operation: facts.Operation) -> bool:
    return operation.space in ("flat", "scratch") or operation.name in facts.CALLS
