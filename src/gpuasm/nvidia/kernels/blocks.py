"""Reads the `.kernel` blocks of SASS source, and gives each its prologue and its padding."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuasm.elf.records import align_up
from gpuasm.nvidia.binary import cubin, driver
from gpuasm.nvidia.isa import facts, targets
from gpuasm.nvidia.kernels.conventions import CONVENTIONS
from gpuasm.source.assembler import Assembler
from gpuasm.source.code import assemble_code
from gpuasm.source.kernels import Block, Blocks, Limits, Storage
from gpuasm.source.sections import Section
from gpuasm.source.statement import Place, Statement

CODE_ALIGNMENT = 128
CONSTANT_BANK = 3
#: The name of the uniform pair that holds the descriptor of global memory.
DESCRIPTOR = "global.desc"
#: Compiled functions leave this pair as it is, so a kernel that may call one keeps the descriptor there.
_PRESERVED_PAIR = "UR36"
_FIRST_PRINTING_CARRIES = 100
_FRAME_ALIGNMENT = 8
_CONVERGENCE_BARRIERS = 16
_DATA_SECTIONS: dict[Storage, str] = {
    "constant": f".nv.constant{CONSTANT_BANK}",
    "device": ".nv.global.init",
    "zeroed": ".nv.global",
}


class JumpTable(NamedTuple):
    place: Place
    #: Its bytes in the bank.
    entries: range
    #: It serves the first indirect branch at or after this offset.
    code_offset: int


def frame_size(kernel: Block) -> int:
    return align_up(kernel.local.size, max(kernel.local.alignment, _FRAME_ALIGNMENT))


class SassBlocks(Blocks):
    def __init__(self, assembler: Assembler, survey: Mapping[str, Block] | None) -> None:
        assert assembler.codec
        self.codec = assembler.codec
        self.sm = targets.generation(self.codec.arch)
        self.conventions = CONVENTIONS[self.sm]
        self.is_relocatable = False
        self.data_sections: dict[Storage, Section] = {}
        #: The bank that holds a kernel's jump tables, and those tables.
        self.table_banks: dict[Block, Section] = {}
        self.jump_tables: dict[Block, list[JumpTable]] = {}
        self._bank = driver.bank_layout(self.sm)
        self._nowhere = assembler.add_section("")
        self._nowhere.pad_with(cubin.PADDING)
        assembler.switch(self._nowhere)
        cluster = driver.LARGEST_CLUSTER if self._bank.cluster else 0
        limits = Limits(
            driver.LARGEST_PARAMETERS,
            driver.most_shared(self.sm),
            driver.LARGEST_STACK,
            cubin.MAX_REGISTERS,
            cluster,
        )
        super().__init__(assembler, survey, limits)
        accesses = facts.having(lambda each: each.uses_descriptor)
        is_hidden = self.codec.arch in facts.HIDING_DESCRIPTORS
        assembler.names.imply_descriptor(DESCRIPTOR, accesses, is_hidden=is_hidden)
        if self.sm >= _FIRST_PRINTING_CARRIES:
            assembler.names.imply_carries()
        self.add_declaration(".jump_table", self._read_jump_table)
        assembler.directives[".relocatable"] = self._read_relocatable

    def code_section(self, name: str, place: Place) -> Section:
        section = self.assembler.add_section(f".text.{name}")
        section.pad_with(cubin.PADDING)
        return section

    def data_section(self, storage: Storage) -> Section:
        if storage not in self.data_sections:
            name = _DATA_SECTIONS[storage]
            self.data_sections[storage] = self.assembler.add_section(name, has_bytes=storage != "zeroed")
        return self.data_sections[storage]

    def parameters_start(self, kernel: Block) -> int:
        is_large = self.survey is not None and self.surveyed(kernel).parameters_size > driver.USUAL_PARAMETERS
        if is_large and self.conventions.large_parameters:
            return self.conventions.large_parameters
        return self._bank.parameters

    def name_parameter(self, name: str, address: int, place: Place) -> None:
        self.assembler.names.define_operand(name, _in_bank(address), place)

    def shared_start(self) -> int:
        return driver.reserved_shared(self.sm)

    def enter(self, block: Block) -> Sequence[str]:
        names = self.assembler.names
        for index, axis in enumerate("xyz"):
            names.define_operand(f"block_dim.{axis}", _in_bank(self._bank.block + 4 * index))
            names.define_operand(f"grid_dim.{axis}", _in_bank(self._bank.grid + 4 * index))
        surveyed = self.surveyed(block)
        prologue = [*self._workarounds(block), *self._stack(surveyed)] if block.is_kernel else []
        if surveyed.dynamic_alignment:
            prologue.insert(0, ".allow_in_function shared-memory")  # the launch decides how much there is
        if self._bank.descriptor is not None:
            if self.is_relocatable and block.is_kernel:
                names.provide(DESCRIPTOR, _PRESERVED_PAIR, 2)
            else:
                names.declare(DESCRIPTOR, "UR", 2)
            if DESCRIPTOR in surveyed.used:
                source = _in_bank(self._bank.descriptor)
                prologue.append(f"{self.conventions.uniform_load} {DESCRIPTOR}, {source} ;")
        return prologue

    def leave(self, block: Block) -> None:
        """As ptxas does: a branch to itself, and no-ops."""
        if block.section.size % cubin.INSTRUCTION_SIZE:
            problem = (
                f"{block.name} holds {block.section.size} bytes, which is no whole number of instructions"
            )
            self.assembler.error(block.place, problem)
        spin = assemble_code(self.codec, "[B------:R-:W-:Y:S00] BRA 0x0 ;")
        self.assembler.emit(spin + cubin.PADDING * self.conventions.trailing_nops, block.place)
        self.assembler.align(CODE_ALIGNMENT, block.place)

    def finish(self) -> None:
        super().finish()
        if self._nowhere.size:
            stray = self._nowhere.line_at(0)
            problem = "this stands outside any .kernel, .function, .constant or .device"
            self.assembler.error(stray.place if stray else Place(0), problem)

    def _workarounds(self, kernel: Block) -> Iterator[str]:
        """What ptxas starts every kernel with on a few chips."""
        if self.conventions.starts_with_shuffle:
            yield "@!PT SHFL.IDX PT, RZ, RZ, RZ, RZ ;"
        if self.conventions.resets_barriers:
            done, last = f".Lreset{kernel.section.index}", _CONVERGENCE_BARRIERS - 1
            yield ".allow unwritten"  # the driver sets UR2
            yield "ISETP.NE.U32.AND P0, PT, RZ, UR2, PT ;"
            yield f"@P0 BRA `({done}) ;"
            yield "BMOV.32 B0, 0xffffffff ;"
            yield from (f"BMOV.32.CLEAR B{number + 1}, B{number} ;" for number in range(last))
            yield f"BMOV.32 B{last}, 0x0 ;"
            yield "UMOV UR2, 0x1 ;"
            yield f"{done}:"

    def _stack(self, kernel: Block) -> Iterator[str]:
        """A function may make a frame of its own below the kernel's."""
        has_functions = any(not block.is_kernel for block in (self.survey or {}).values())
        if kernel.local.size or has_functions or self.is_relocatable:
            yield f"{self.conventions.load} R1, {_in_bank(self._bank.stack_top)} ;"
        if kernel.local.size:
            yield f"IADD3 R1, R1, -{frame_size(kernel):#x}, RZ ;"

    def _read_jump_table(self, statement: Statement, kernel: Block) -> None:
        if self.is_relocatable:
            raise statement.error("a relocatable module cannot have a jump table")
        name, place = statement.symbol(), statement.last
        statement.expect(",")
        targets = [statement.expression()]
        while statement.accept(","):
            targets.append(statement.expression())
        if kernel not in self.table_banks:
            self.table_banks[kernel] = self.assembler.add_section(f"{cubin.TABLE_BANK}.{kernel.name}")
        bank = self.table_banks[kernel]
        start = bank.size
        self.assembler.names.define_number(name, start, place)
        self.assembler.switch(bank)
        try:
            for target in targets:
                self.assembler.emit_expression(target, 4)
        finally:
            self.assembler.switch(kernel.section)
        table = JumpTable(place, range(start, bank.size), kernel.section.size)
        self.jump_tables.setdefault(kernel, []).append(table)

    def _read_relocatable(self, statement: Statement) -> None:
        if self.blocks or self.variables:
            raise statement.error(".relocatable must come before every block")
        self.is_relocatable = True


def _in_bank(offset: int) -> str:
    return f"c[0x0][{offset:#x}]"
