"""Builds a code object from source with `.kernel` blocks."""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from operator import or_
from typing import Any

from gpuasm.amd.binary import descriptor, metadata, padding
from gpuasm.amd.binary.code import AmdCode, Counts
from gpuasm.amd.binary.codeobject import DESCRIPTOR_SUFFIX
from gpuasm.amd.isa.lengths import WORD
from gpuasm.amd.kernels.blocks import AmdBlocks
from gpuasm.amd.kernels.declarations import Declared
from gpuasm.amd.llvm import linker
from gpuasm.amd.llvm.declared import read_as_declared
from gpuasm.amd.llvm.hsa import Kernel
from gpuasm.amd.llvm.program import Program
from gpuasm.elf import records as elf
from gpuasm.program.request import Request
from gpuasm.source.assembler import Assembler
from gpuasm.source.built import Built
from gpuasm.source.kernels import Block
from gpuasm.source.sections import Section
from gpuasm.source.statement import NOWHERE, SourceError

#: The version of the metadata, from code object version 5.
_METADATA_VERSION = [1, 2]
_FIRST_VERSION = 5


def build(request: Request) -> Built:
    """Raises `AsmError`."""
    survey = _read(request, None, request.prepare_survey)
    blocks = _read(request, survey.blocks, request.prepare)
    program, assembler = blocks.program, blocks.assembler
    if blocks.kernels:
        _require_no_other_kernels(blocks)
        assembler.check()
        _describe(blocks)
        _pad_end(blocks)
    elif not program.hsa.kernels:
        blocks.report_no_kernel("add a .kernel")
    return linker.link(program)._replace(blocks=blocks.section_indices)


def _read(
    request: Request, survey: Mapping[str, Block] | None, prepare: Callable[[Assembler], None]
) -> AmdBlocks:
    """The source may be read several times, and the last reading counts."""
    readings: list[AmdBlocks] = []

    def extend(program: Program) -> Callable[[], None]:
        readings[:] = [AmdBlocks(program, survey)]
        return readings[0].finish

    read_as_declared(request.text, request.name, request.arch, request.include_dirs, prepare, extend)
    return readings[0]


def _require_no_other_kernels(blocks: AmdBlocks) -> None:
    hsa = blocks.program.hsa
    places = [kernel.place for kernel in hsa.kernels] + hsa.metadata_places
    if places:
        problem = "a loader reads one note of metadata, and the .kernel blocks of this source make that"
        blocks.assembler.error(places[0], f"{problem}; write every kernel as a .kernel, or none")
    if hsa.platform.version < _FIRST_VERSION:
        problem = f"a .kernel needs a code object of version {_FIRST_VERSION} or later"
        blocks.assembler.error(blocks.kernels[0].place, problem)


def _describe(blocks: AmdBlocks) -> None:
    program, assembler = blocks.program, blocks.assembler

    @cache
    def counts(section: Section) -> Counts:
        is_code = program.sections.attributes[section.index].flags & elf.SHF_EXECINSTR
        return AmdCode(program.codec, section.data).counts if is_code else Counts()

    reached = blocks.reached(program.fixups)
    entries: list[dict[str, Any]] = []
    for kernel in blocks.kernels:
        with_callees = reduce(or_, map(counts, reached[kernel.section]), counts(kernel.section))
        declared = Declared(blocks, kernel, with_callees)
        blocks.require_registers(kernel, declared.vgpr_count)
        try:
            data = declared.descriptor()
            _add_descriptor(program, kernel, data)
        except descriptor.DirectiveError as error:
            _, place = blocks.fields[kernel].get(error.directive, (0, kernel.place))
            assembler.error(place, str(error))
        except SourceError as error:
            assembler.error(*error.args)
        else:
            entries.append(declared.metadata(descriptor.unpack(data, blocks.target.processor)))
    platform = program.hsa.platform
    target = "-".join(["amdgcn", *platform.triple[1:], platform.target.id])
    document = {"amdhsa.kernels": entries, "amdhsa.target": target, "amdhsa.version": _METADATA_VERSION}
    program.hsa.add_metadata(metadata.encode_as_llvm(document), NOWHERE)


def _add_descriptor(program: Program, kernel: Block, data: bytes) -> None:
    assembler, name = program.assembler, kernel.name + DESCRIPTOR_SUFFIX
    with program.sections.inside(".rodata") as section:
        assembler.align(descriptor.SIZE, kernel.place)
        described = Kernel(kernel.name, section, section.size, kernel.place, {})
        assembler.define_label(name, kernel.place)
        assembler.emit(data, kernel.place)
    program.fixups.append(described.entry())
    symbol = program.symbols.attributes[name]
    symbol.binding, symbol.visibility = elf.STB_GLOBAL, elf.STV_PROTECTED
    symbol.type, symbol.size = elf.STT_OBJECT, descriptor.SIZE


def _pad_end(blocks: AmdBlocks) -> None:
    """Instructions are fetched ahead, so as much follows the last function as clang puts there."""
    chip, assembler = blocks.target.processor, blocks.assembler
    if descriptor.has_unified_registers(chip):
        filler = padding.S_NOP * (1024 // WORD)
    elif chip.major >= 10:
        cache_line = 128 if chip.major >= 11 else 64
        filler = padding.S_CODE_END * (3 * cache_line // WORD)
    else:
        return
    assembler.switch(blocks.code_section("", NOWHERE))
    assembler.align(WORD, NOWHERE)
    assembler.emit(filler, NOWHERE)
