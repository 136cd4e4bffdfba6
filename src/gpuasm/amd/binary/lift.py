"""Lifts a code object into the program model: its functions, with what the module declares about each."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any, Self

from gpuasm.amd.binary import descriptor
from gpuasm.amd.binary.bodies import Body
from gpuasm.amd.binary.codeobject import DESCRIPTOR_SUFFIX, CodeObject, Descriptor
from gpuasm.amd.isa import undecoded
from gpuasm.isa.codec import Scan
from gpuasm.program.graph import Transfer
from gpuasm.program.liveness import Usage
from gpuasm.program.routine import Binary, Parameter, Routine


class LiftedCodeObject(CodeObject, Binary):
    @cached_property
    def routines(self) -> list["AmdRoutine"]:
        from gpuasm.amd.hazards import callees

        descriptors = {each.entry: each for each in self.descriptors}
        routines, bodies = [], []
        for function in self.functions:
            body, section = Body(self, function), self.elf.sections[function.section]
            kernel = descriptors.get(function.location)
            place = f"{section.name}+{function.start:#x}" if function.start else section.name
            routine = AmdRoutine(
                function.names[0] if function.names else place,
                body.codec,
                bytes(body.code),
                section.address + body.start,
                section=function.section,
                offset=body.start,
                is_kernel=kernel is not None,
                limits=self._limits(kernel) if kernel else {},
            )
            routine.module, routine.descriptor = self, kernel
            if routine.data:
                routines.append(routine)
                bodies.append(body)
        for routine, reached in zip(routines, callees.reached(routines, bodies), strict=True):
            routine.callees = reached
        return routines

    @cached_property
    def kernel_metadata(self) -> Mapping[str, Any]:
        """By the name of the descriptor's symbol."""
        from gpuasm.amd.binary import metadata

        return metadata.kernels(self.metadata)

    def _limits(self, kernel: Descriptor) -> dict[str, int]:
        """From gfx90a, a kernel's accumulation registers follow its others within one allocation."""
        fields = descriptor.unpack(kernel.data, self.target.processor)
        total, split = fields["vgpr_count"], fields.get("accum_offset")
        if split is None:
            return {"v": total, "a": total}
        return {"v": min(split, total), "a": max(total - split, 0)}


class AmdRoutine(Routine):
    #: None for bare code.
    module: LiftedCodeObject | None = None
    #: None but for a kernel.
    descriptor: Descriptor | None = None
    #: The functions that a kernel's limits hold for too.
    callees: tuple[Any, ...] = ()

    @cached_property
    def scan(self) -> Scan:
        return undecoded.scan(self.codec, self.data, self.address)

    @cached_property
    def parameters(self) -> list[Parameter]:
        if not self.module or not self.descriptor:
            return []
        entry = self.module.kernel_metadata.get(self.descriptor.name + DESCRIPTOR_SUFFIX, {})
        explicit = (each for each in entry.get(".args", ()) if not each[".value_kind"].startswith("hidden_"))
        return [Parameter(each[".offset"], each[".size"]) for each in explicit]

    @cached_property
    def fingerprint(self) -> Hashable:
        return (
            self.data,
            tuple(self.limits.items()),
            tuple((each.name, *each.registers.items()) for each in self.callees),
        )

    @cached_property
    def transfers(self) -> Mapping[int, Transfer]:
        from gpuasm.amd.hazards import flow, words

        return flow.transfers(words.Vocabulary(self.codec).decode(self))

    @cached_property
    def usage(self) -> Usage:
        from gpuasm.amd.hazards import flow, words

        return flow.usage(words.Vocabulary(self.codec).decode(self))

    def with_data(self, data: bytes) -> Self:
        copy = type(self)(
            self.name,
            self.codec,
            data,
            self.address,
            section=self.section,
            offset=self.offset,
            is_kernel=self.is_kernel,
            limits=self.limits,
        )
        copy.module, copy.descriptor, copy.callees = self.module, self.descriptor, self.callees
        return copy
