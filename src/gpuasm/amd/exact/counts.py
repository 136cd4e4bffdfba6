"""Finds the functions of a source that use more registers than before, and the kernels that reach them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from gpuasm.amd import addresses, descriptor, metadata, processors
from gpuasm.amd.bodies import padding_size
from gpuasm.amd.codeobject import DESCRIPTOR_SUFFIX, Location
from gpuasm.amd.exact import registers
from gpuasm.amd.exact.registers import Usage
from gpuasm.elf import records
from gpuasm.isa.codec import Codec
from gpuasm.isa.parallel import in_order
from gpuasm.source.assembler import Assembler
from gpuasm.source.module import vocabulary as words
from gpuasm.source.module.builder import Builder
from gpuasm.source.statement import Place, Statement

_USAGE_OPTIONS = dict.fromkeys(Usage._fields, words.unsigned(16))


class Kernel(NamedTuple):
    """`fields` and `place` are those of its descriptor."""

    entry: Location
    descriptor: Location
    fields: dict[str, int]
    place: Place


class _Symbol(NamedTuple):
    name: str
    at: Location
    end: Location | None


class _Function(NamedTuple):
    """`grown` is the part of `usage` that its `.registers` line does not cover."""

    code: memoryview
    usage: Usage
    grown: Usage


def locate(assembler: Assembler, label: str) -> Location | None:
    """Here a location counts the assembler's sections."""
    symbol = assembler.symbol(label)
    return Location(symbol.section.index, symbol.value) if symbol.section else None


class Counts:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._assembler = builder, builder.assembler
        #: What each `.registers` line says, and the codec there.
        self._used_before: dict[Location, tuple[Usage, Codec | None]] = {}

    def read_registers(self, statement: Statement) -> None:
        body = self._builder.current(statement).body
        usage = Usage(**words.read_options(statement, _USAGE_OPTIONS, comma=False))
        self._used_before[Location(body.index, body.size)] = usage, self._assembler.codec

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
        names = {
            at: name for name, at, _ in self._symbols(records.STT_OBJECT) if name.endswith(DESCRIPTOR_SUFFIX)
        }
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

    def _symbols(self, kind: int) -> Iterator[_Symbol]:
        """Those of this type that stand at a label.

        As for `dis`, the loader's table counts only if there is no other.
        """
        for table in (
            self._builder.of_type(records.SHT_SYMTAB)[:1] or self._builder.of_type(records.SHT_DYNSYM)[:1]
        ):
            for key, options, _ in table.symbol_lines:
                is_label = options.get("type") == kind and "section" not in options
                if is_label and (
                    at := locate(self._assembler, options["at"].key if "at" in options else key)
                ):
                    end = locate(self._assembler, options["end"].key) if "end" in options else None
                    yield _Symbol(options.get("name", key), at, end)

    def _bounds(self, starts: set[Location]) -> dict[Location, Location | None]:
        """Each place in code where a function or data starts, with the function's `.registers` line.

        Any line but the first after a symbol starts a function that has none.
        """
        data = {symbol.at for symbol in self._symbols(records.STT_OBJECT)}
        places = [
            at for at in {*starts, *data, *self._used_before} if self._builder.part_of[at.section].is_code
        ]
        bounds: dict[Location, Location | None] = {}
        open_function = None
        for at in sorted(places):
            awaits_line = open_function and open_function.section == at.section and not bounds[open_function]
            if at in starts or at in data or not awaits_line:
                bounds[at] = None
                open_function = at if at in starts or at in self._used_before else None
            if open_function and at in self._used_before:
                bounds[open_function] = at
        return bounds

    def _functions(
        self, kernels: Mapping[Location, Kernel], target: processors.Target, codec: Codec
    ) -> dict[Location, _Function]:
        """Each runs up to the next, or to data. `codec` serves those that have no `.registers` line.

        Code past the end of a function's symbol, with no such line, may be a part of it or a callee of any
        other. It is listed as both.
        """
        ends = {symbol.at: symbol.end for symbol in self._symbols(records.STT_FUNC)}
        starts = {*kernels, *ends}
        bounds, codes = self._bounds(starts), {}
        contents = {i: memoryview(self._builder.part_of[i].body.data) for i in {at.section for at in bounds}}
        for (at, line), following in zip(bounds.items(), [*list(bounds)[1:], None], strict=False):
            if at in starts or line:
                end = following.offset if following and following.section == at.section else None
                codes[at] = contents[at.section][at.offset : end]

        def measured(at: Location, skip: int = 0) -> _Function:
            fields = kernels[at].fields if at in kernels else None
            line, code = bounds[at], codes[at][skip:]
            before, own_codec = self._used_before[line] if line else (Usage(), None)
            usage = registers.measure(own_codec or codec, code, fields, target)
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
