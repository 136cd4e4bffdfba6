"""Finds the functions of a source that use more registers than before, and the kernels that reach them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from gpuasm.amd.binary import addresses, descriptor, metadata
from gpuasm.amd.binary.bodies import padding_size
from gpuasm.amd.binary.codeobject import DESCRIPTOR_SUFFIX, Location
from gpuasm.amd.exact import registers
from gpuasm.amd.exact.functions import Functions
from gpuasm.amd.exact.registers import Usage
from gpuasm.amd.isa import processors, undecoded
from gpuasm.elf import records
from gpuasm.host.parallel import in_order
from gpuasm.isa.codec import Codec
from gpuasm.source.assembler import Assembler
from gpuasm.source.statement import Place


class Kernel(NamedTuple):
    """`fields` and `place` are those of its descriptor."""

    entry: Location
    descriptor: Location
    fields: dict[str, int]
    place: Place


class _Function(NamedTuple):
    """`grown` is the part of `usage` that its `.registers` line does not cover."""

    code: memoryview
    usage: Usage
    grown: Usage


class Counts:
    def __init__(self, assembler: Assembler, functions: Functions) -> None:
        self._assembler, self._source = assembler, functions

    def follow(
        self, kernels: Sequence[Kernel], documents: Sequence[Any], target: processors.Target, codec: Codec
    ) -> None:
        """Any kernel that calls or jumps out of itself may reach a function that has grown."""
        entries = {each.entry: each for each in kernels}
        functions = self._functions(entries, target, codec)
        if not any(any(function.grown) for function in functions.values()):
            return
        callees = [function for at, function in functions.items() if at not in entries]
        callee_usage = reduce(Usage.__or__, (each.usage for each in callees), Usage())
        callee_growth = reduce(Usage.__or__, (each.grown for each in callees), Usage())
        objects = self._source.symbols(records.STT_OBJECT)
        names = {each.at: each.name for each in objects if each.name.endswith(DESCRIPTOR_SUFFIX)}
        entries_by_name, waiting = metadata.kernels(documents), self._waiting_targets(sorted(functions))
        for each in kernels:
            code, usage, grown = functions[each.entry]
            code = code[: len(code) - padding_size(code)]
            if (grown.vcc or any(callee_growth)) and addresses.may_leave(codec, code, waiting[each.entry]):
                usage, grown = usage | callee_usage, grown | callee_growth
            grown = grown._replace(sgprs=usage.sgprs) if grown.vcc else grown
            name = names.get(each.descriptor, "")
            described, vgprs_before = entries_by_name.get(name, {}), each.fields.get("vgpr_count")
            try:
                changes = registers.raise_counts(each.fields, described, grown, target)
                descriptor.pack(each.fields, target.processor)
            except descriptor.DirectiveError as error:
                self._assembler.error(each.place, f"the edit needs too many registers: {error}")
                self._assembler.check()
            if changes:
                raised = ", ".join(changes)
                self._assembler.warning(each.place, f"the edit uses more registers, which raises {raised}")
            if each.fields.get("vgpr_count") != vgprs_before:
                self._check_launch(each, name.removesuffix(DESCRIPTOR_SUFFIX), described, target.processor)

    def _waiting_targets(self, starts: Sequence[Location]) -> defaultdict[Location, dict[int, int]]:
        """Where each function's branches to labels will lead, as offsets in it: -1 is another section."""
        found = defaultdict[Location, dict[int, int]](dict)
        for section, offset, target_section, target in self._assembler.waiting_branches():
            after = bisect_right(starts, (section, offset))
            if after and (start := starts[after - 1]).section == section:
                distance = target - start.offset if target_section == section else -1
                found[start][offset - start.offset] = distance
        return found

    def _functions(
        self, kernels: Mapping[Location, Kernel], target: processors.Target, codec: Codec
    ) -> dict[Location, _Function]:
        """`codec` serves those that have no `.registers` line.

        Code past the end of a function's symbol, with no such line, may be a part of it or a callee of any
        other. It is listed as both.
        """
        ends = {symbol.at: symbol.end for symbol in self._source.symbols(records.STT_FUNC)}
        bounds, codes = self._source.bounds, {at: each.code for at, each in self._source.current().items()}
        lines = {i: self._assembler.sections[i].instructions().offsets for i in {at.section for at in codes}}

        def measured(at: Location, skip: int = 0) -> _Function:
            fields = kernels[at].fields if at in kernels else None
            line, code = bounds[at], codes[at][skip:]
            before, own_codec = (line.usage, line.codec) if line else (Usage(), None)
            own_codec, first = own_codec or codec, at.offset + skip
            starts = lines[at.section]
            own = starts[bisect_left(starts, first) : bisect_left(starts, first + len(code))]
            instructions = undecoded.only_lines(own_codec, code, (start - first for start in own))
            usage = registers.measure(own_codec, instructions, fields, target)
            return _Function(code, usage, usage.beyond(before))

        functions = dict(zip(codes, in_order(measured, codes, lambda at: len(codes[at])), strict=True))
        for at, rest in ends.items():
            if rest and rest > at and rest not in bounds and at in codes and any(functions[at].grown):
                functions[rest] = measured(at, rest.offset - at.offset)
        return functions

    def _check_launch(
        self, each: Kernel, name: str, described: dict[Any, Any], chip: processors.Processor
    ) -> None:
        vgprs, threads = each.fields["vgpr_count"], described.get(".max_flat_workgroup_size")
        if type(threads) is int and threads > 0 and vgprs > registers.most_vgprs(each.fields, threads, chip):
            problem = f"with {vgprs} registers, {name} cannot be launched with its {threads} threads"
            self._assembler.warning(each.place, problem)
