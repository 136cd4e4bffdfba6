"""A cubin's functions, with what the module tells of their jump tables and registers."""

from collections import defaultdict

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.nvidia.binary import attributes, cubin
from gpuasm.nvidia.isa import targets
from gpuasm.program.records import Routine


def routines(module: bytes) -> list[Routine]:
    """One for each section of code."""
    elf = cubin.read(module)
    codec = targets.codec(cubin.target(elf))
    kernels = cubin.kernels(elf, elf.symbols())
    jumps = _jumps(elf)
    return [
        Routine(
            kernels[index].name if index in kernels else section.name.removeprefix(".text."),
            codec,
            bytes(elf.contents(section)),
            section=index,
            jumps=jumps.get(index, {}),
            limits={"R": kernels[index].registers} if index in kernels and kernels[index].registers else {},
        )
        for index, section in enumerate(elf.sections)
        if records.is_code(section) and section.size
    ]


def _jumps(elf: Elf) -> dict[int, dict[int, tuple[int, ...]]]:
    """By section: no targets for an instruction that the linker completes, and each jump table's."""
    jumps: dict[int, dict[int, tuple[int, ...]]] = defaultdict(dict)
    for section in filter(cubin.is_pending, elf.sections):
        if section.info < len(elf.sections) and records.is_code(elf.sections[section.info]):
            jumps[section.info] |= {relocation.offset: () for relocation in elf.relocations(section)}
    for section in elf.of_type(cubin.SHT_INFO):
        for attribute in attributes.parse(bytes(elf.contents(section))):
            if attribute.code == attributes.INDIRECT_BRANCH_TARGETS:
                branches = attributes.indirect_branches(attribute.words) or ()
                jumps[section.info] |= {branch.offset: tuple(branch.targets) for branch in branches}
    return jumps
