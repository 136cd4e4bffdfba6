"""What an edited function asks of the rest of its cubin: enough registers, and a word of warning."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from gpuasm.elf.records import ET_REL, STT_FUNC, align_up
from gpuasm.errors import printable
from gpuasm.exact.parts import Part
from gpuasm.nvidia.binary import attributes, calls, cubin
from gpuasm.nvidia.binary.search import Code
from gpuasm.nvidia.exact import ends, links, needs
from gpuasm.source.statement import Place

if TYPE_CHECKING:
    from gpuasm.nvidia.exact.builder import CubinBuilder

#: ptxas declares two registers more than it names.
_SPARE_REGISTERS = 2
_MAX_REGISTERS = 255
_REGISTERS_PER_BLOCK, _ALLOCATION_UNIT, _WARP_SIZE = 65536, 8, 32
_BLOCK_SIZES = attributes.MAX_THREADS, attributes.REQNTID
_LEFT_TO_THE_USER = (
    "the kernels that reach it get its registers, but not its stack, shared memory, barriers or jump tables"
)


def follow_up(builder: "CubinBuilder") -> None:
    counts = _Counts(builder, _list_calls(builder))
    starts: dict[int, list[int]] = {}
    for symbol in builder.symbols:
        if symbol.type == STT_FUNC:
            starts.setdefault(symbol.section, []).append(symbol.value)
    for part in builder.edited:
        _check_shape(builder, part)
        used, offset = builder.codec.engine.extents(part.contents).get("R", (0, 0))
        needed = min(used + _SPARE_REGISTERS, _MAX_REGISTERS)
        if used + _SPARE_REGISTERS > _MAX_REGISTERS:
            problem = (
                f"R{used - 1} needs {used + _SPARE_REGISTERS} registers, but a thread has {needed} at most"
            )
            builder.assembler.warning(part.place_of(offset), problem)
        code = Code(builder.codec, part.contents)
        if code.find("USETMAXREG"):
            _check_budgets(builder, part, counts.declared(part))
        elif used:
            counts.raise_to(part, needed, part.place_of(offset))
        if counts.is_missing(part):
            problem = (
                f"the kernel in {printable(part.key)} declares no registers; it needs an EIATTR_REGCOUNT"
            )
            builder.assembler.warning(part.place, f"{problem} in .nv.info")
        if builder.callees.get(part.index) and builder.header.type != ET_REL:
            counts.cover_callees(part)
        for offset, problem in (
            *needs.unmet(builder, part),
            *ends.overruns(code, starts.get(part.index, ())),
        ):
            builder.assembler.warning(part.place_of(offset), problem)
        for offset, severity, problem in links.faults(builder, part):
            report = builder.assembler.error if severity == "error" else builder.assembler.warning
            report(part.place_of(offset), problem)


def _check_shape(builder: "CubinBuilder", part: Part) -> None:
    if part.size % cubin.INSTRUCTION_SIZE:
        problem = f"{part.key} holds {part.size} bytes, which is no whole number of instructions"
        builder.assembler.error(part.place, problem)
    if (own := part.options.get("symbol")) and builder.assembler.symbol(own.key).value:
        problem = f"{own.key} must stay at the start of its section, from which returns and jump tables count"
        builder.assembler.error(builder.assembler.symbol(own.key).place, problem)


def _check_budgets(builder: "CubinBuilder", part: Part, declared: int) -> None:
    from gpuasm.nvidia.binary.lift import SassRoutine
    from gpuasm.nvidia.hazards import budgets
    from gpuasm.nvidia.hazards.program import Reader

    routine = SassRoutine(part.key, builder.codec, part.contents, limits={"R": declared} if declared else {})
    for index, register, limit in budgets.excesses(Reader(builder.codec, {}).read(routine), _SPARE_REGISTERS):
        needed = register + 1 + _SPARE_REGISTERS
        problem = f"R{register} needs {needed} registers, but under USETMAXREG the kernel has {limit} here"
        builder.assembler.error(part.place_of(index * cubin.INSTRUCTION_SIZE), problem)


def _list_calls(builder: "CubinBuilder") -> calls.CallGraph:
    """The module's call graph, which gains the calls that an edit has added."""
    section = next(iter(builder.of_type(cubin.SHT_CALLGRAPH)), None)
    graph = calls.CallGraph(section.contents if section else b"")
    for part in builder.edited:
        for callee, name in builder.callees.get(part.index, {}).items():
            is_new = _symbol(part) and callee and graph.add(_symbol(part), callee)
            if section and is_new:
                section.data = graph.data
                if builder.header.type != ET_REL:
                    problem = f"{printable(name)} is a new callee here: {_LEFT_TO_THE_USER}"
                    builder.assembler.warning(part.place, problem)
    return graph


def _symbol(function: Part) -> int:
    return function.header.info & cubin.SYMBOL_MASK


class _Record(NamedTuple):
    """An attribute with a function's count. `offset` is that of its payload."""

    part: Part
    offset: int
    registers: int


class _Counts:
    """The register count of each function, wherever the cubin holds it."""

    def __init__(self, builder: "CubinBuilder", graph: calls.CallGraph) -> None:
        self._builder = builder
        self._functions = {_symbol(part): part for part in builder.parts.values() if part.is_code}
        self._kernels = {number for number, symbol in enumerate(builder.symbols) if cubin.is_entry(symbol)}
        #: By symbol.
        self._records: dict[int, list[_Record]] = {}
        self._threads: dict[int, int] = {}
        for part in builder.of_type(cubin.SHT_INFO):
            for attribute in attributes.parse(part.contents):
                if attribute.code == attributes.REGCOUNT and len(attribute.words) == 2:
                    symbol, count = attribute.words
                    record = _Record(part, attribute.offset + attributes.RECORD.size, count)
                    self._records.setdefault(symbol, []).append(record)
                elif attribute.code in _BLOCK_SIZES and len(attribute.words) == 3:
                    self._threads[part.header.info] = prod(attribute.words)
        self._callers, self._callees = graph.callers(), graph.callees()

    def declared(self, function: Part) -> int:
        records = self._records.get(_symbol(function), ())
        return max([function.header.info >> cubin.REGISTERS_SHIFT, *(each.registers for each in records)])

    def is_missing(self, function: Part) -> bool:
        return _symbol(function) in self._kernels and not self.declared(function)

    def raise_to(self, function: Part, needed: int, cause: Place) -> None:
        """A caller's count covers its callees, so it rises with them."""
        if needed > self.declared(function):
            for each in dict.fromkeys([function, *self._reached(function, self._callers)]):
                self._raise_own(each, needed, cause)

    def cover_callees(self, function: Part) -> None:
        """A linker gives each kernel the largest count of the functions that it can reach."""
        needed = max(map(self.declared, self._reached(function, self._callees)), default=0)
        for each in self._reached(function, self._callers) if needed > self.declared(function) else ():
            if _symbol(each) in self._kernels:
                self._raise_own(each, needed, function.place)

    def _reached(self, function: Part, edges: Mapping[int, Sequence[int]]) -> list[Part]:
        symbols = calls.reach(_symbol(function), edges)
        return [self._functions[symbol] for symbol in symbols if symbol in self._functions]

    def _raise_own(self, function: Part, needed: int, cause: Place) -> None:
        symbol, threads = _symbol(function), self._threads.get(function.index, 0)
        allocated = align_up(needed, _ALLOCATION_UNIT) * align_up(threads, _WARP_SIZE)
        if needed > self.declared(function) and allocated > _REGISTERS_PER_BLOCK:
            problem = f"with {needed} registers, {function.key} cannot be launched with its {threads} threads"
            self._builder.assembler.warning(cause, problem)
        if 0 < function.header.info >> cubin.REGISTERS_SHIFT < needed:
            function.header = function.header._replace(info=symbol | needed << cubin.REGISTERS_SHIFT)
        for number, (part, offset, count) in enumerate(self._records.get(symbol, ())):
            if count < needed:
                data = bytearray(part.contents)
                attributes.SYMBOL_VALUE.pack_into(data, offset, symbol, needed)
                part.data, self._records[symbol][number] = bytes(data), _Record(part, offset, needed)
