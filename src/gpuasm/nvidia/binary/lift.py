"""Lifts a cubin into the program model: its functions, with what the module declares about each."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Self

from gpuasm.elf import records
from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary import attributes, cubin
from gpuasm.nvidia.isa import targets
from gpuasm.program.graph import Transfer
from gpuasm.program.liveness import Usage
from gpuasm.program.routine import Binary, Parameter, Routine


class Cubin(Binary):
    """Raises `FormatError` unless `data` is a cubin. Each part is read when it is first needed."""

    def __init__(self, data: bytes | memoryview) -> None:
        self.elf = cubin.read(data)

    @cached_property
    def target(self) -> str:
        return cubin.target(self.elf)

    @cached_property
    def codec(self) -> Codec:
        return targets.codec(self.target)

    @cached_property
    def kernels(self) -> dict[int, records.Kernel]:
        """By the index of their code's section."""
        return cubin.kernels(self.elf, self.elf.symbols())

    @cached_property
    def routines(self) -> list["SassRoutine"]:
        """One for each section of code."""
        codec, found = self.codec, []
        for index, section in enumerate(self.elf.sections):
            if records.is_code(section) and section.size:
                kernel = self.kernels.get(index)
                routine = SassRoutine(
                    kernel.name if kernel else section.name.removeprefix(".text."),
                    codec,
                    bytes(self.elf.contents(section)),
                    section=index,
                    is_kernel=kernel is not None,
                    limits={"R": kernel.registers} if kernel and kernel.registers else {},
                )
                routine.module = self
                found.append(routine)
        return found

    @cached_property
    def attributes(self) -> dict[int, list[attributes.Attribute]]:
        """Those of each function, by the index of its code's section."""
        found = defaultdict[int, list[attributes.Attribute]](list)
        for section in self.elf.of_type(cubin.SHT_INFO):
            found[section.info] += attributes.parse(bytes(self.elf.contents(section)))
        return found

    @cached_property
    def relocated(self) -> dict[int, list[int]]:
        """The offsets that the linker or the loader completes, by section."""
        found = defaultdict[int, list[int]](list)
        for section in filter(cubin.is_pending, self.elf.sections):
            if section.info < len(self.elf.sections) and records.is_code(self.elf.sections[section.info]):
                found[section.info] += [each.offset for each in self.elf.relocations(section)]
        return found


class SassRoutine(Routine):
    #: None for bare code.
    module: Cubin | None = None

    @cached_property
    def parameters(self) -> list[Parameter]:
        found = []
        for attribute in self.module.attributes[self.section] if self.module else ():
            if attribute.code == attributes.KPARAM_INFO and len(attribute.words) == 3:
                _, place, shape = attribute.words
                found.append(Parameter(offset=place >> 16, size=shape >> 18))
        return sorted(found)

    @cached_property
    def fingerprint(self) -> Hashable:
        declared = self.module.attributes[self.section] if self.module else ()
        return self.data, tuple(self.limits.items()), tuple(self.jumps.items()), tuple(declared)

    @cached_property
    def jumps(self) -> dict[int, tuple[int, ...]]:
        """By address: no targets for an instruction that the linker completes, and each jump table's."""
        if not self.module:
            return {}
        jumps: dict[int, tuple[int, ...]] = dict.fromkeys(self.module.relocated[self.section], ())
        for attribute in self.module.attributes[self.section]:
            if attribute.code == attributes.INDIRECT_BRANCH_TARGETS:
                for branch in attributes.indirect_branches(attribute.words) or ():
                    jumps[branch.offset] = tuple(branch.targets)
        return jumps

    @cached_property
    def transfers(self) -> Mapping[int, Transfer]:
        from gpuasm.nvidia.binary import flow

        return flow.transfers(self, self.find(*flow.KINDS), self.jumps)

    @cached_property
    def usage(self) -> Usage:
        from gpuasm.nvidia.hazards.analyzer import Analyzer

        return Analyzer().usage(self)

    def with_data(self, data: bytes) -> Self:
        copy = type(self)(
            self.name,
            self.codec,
            data,
            self.address,
            section=self.section,
            is_kernel=self.is_kernel,
            limits=self.limits,
        )
        copy.module = self.module
        return copy
