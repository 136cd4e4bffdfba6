"""Works out what a cubin must declare for its edited functions: registers, stack, barriers and the like.

Nothing is refused here for what the code does. `hazards/soundness.py` judges the result.
"""

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from gpuasm.elf.records import ET_REL, Symbol
from gpuasm.errors import printable
from gpuasm.exact.builder import Builder
from gpuasm.exact.parts import Part
from gpuasm.nvidia.binary import attributes, calls, cubin, stack
from gpuasm.nvidia.binary.attributes import FRAME_SIZE, HALF, MIN_STACK_SIZE, REGCOUNT, UNBOUNDED, Attribute
from gpuasm.nvidia.binary.code import SassCode
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.exact import lists, needs
from gpuasm.nvidia.exact.info import Info, ModuleInfo
from gpuasm.nvidia.isa import facts
from gpuasm.source.statement import Place

_REGISTER_SETTERS = facts.having(lambda each: each.sets_register_count)
_MAX_HALF = 0xFFFF


class Edited(NamedTuple):
    part: Part
    new: SassRoutine
    #: As it was compiled, if the source tells.
    old: SassRoutine | None
    #: The symbols that its calls are relocated to.
    callees: Sequence[int]


def derive(builder: Builder, symbols: Sequence[Symbol], edited: Sequence[Edited]) -> None:
    """Changes the contents and headers of the builder's parts."""
    declarations = _Declarations(builder, symbols, edited)
    for function in edited:
        declarations.cover_code(function)
    declarations.cover_new_callees()
    declarations.save()


def _symbol(function: Part) -> int:
    return function.header.info & cubin.SYMBOL_MASK


def _may_be_new(function: Edited) -> Container[int]:
    """The offsets at which an edit may have put an instruction.

    A source of format 1 has no record of the compiled code, so there only a line without a prefix is known.
    """
    if function.old or "original" not in function.part.options:
        return range(len(function.new.data))
    offsets, prefixed, _ = function.part.body.instructions()
    return {offset for offset, has_prefix in zip(offsets, prefixed, strict=True) if not has_prefix}


class _Declarations:
    """What is declared only rises, but for what `needs.MAY_FALL` names."""

    def __init__(self, builder: Builder, symbols: Sequence[Symbol], edited: Sequence[Edited]) -> None:
        self._builder = builder
        self._symbols = symbols
        self._codec = edited[0].new.codec
        self._sm = cubin.sm(builder.header)
        self._is_linked = builder.header.type != ET_REL
        self._functions = {_symbol(part): part for part in builder.parts.values() if part.is_code}
        self._by_name = {part.header.name: part for part in builder.parts.values()}
        self._info_parts = {part.header.info: part for part in builder.of_type(cubin.SHT_INFO)}
        self._infos: dict[Part, Info] = {}
        counts = self._by_name.get(".nv.info")
        self._counts = ModuleInfo(counts) if counts else None
        #: The caller and callee of each call that the call graph did not have.
        self._new_calls: list[tuple[Part, int]] = []
        graph = self._list_calls(edited)
        self._callers = graph.callers()
        self._callees = graph.callees()
        #: For each function, the registers or stack that it had and the line that has asked for more.
        self._register_rises: dict[Part, tuple[int, Place]] = {}
        self._stack_rises: dict[Part, tuple[int, Place]] = {}

    def cover_code(self, function: Edited) -> None:
        part = function.part
        self._cover_registers(function)
        self._cover_frame(function)
        self._cover_needs(function)
        self._cover_class(function)
        if part.index in self._info_parts:
            lists.update(self._info(part), function.new, function.old, self._sm, _may_be_new(function))
            self._cover_parameters(part)

    def cover_new_callees(self) -> None:
        """Gives each kernel what a linker would have. Before linking, that is left to the linker."""
        if not self._is_linked:
            return
        for caller, callee in self._new_calls:
            reached = self._parts(calls.reach([callee], self._callees))
            for kernel in self._kernels_reaching(caller):
                self._raise_registers(kernel, max(map(self._registers, reached), default=0), caller.place)
                self._raise_stack(kernel, self._deepest_stack(kernel), caller.place)
                for function in reached:
                    for attribute in needs.FORMATS:
                        self._raise_need(kernel, attribute, self._need(function, attribute))

    def save(self) -> None:
        for info in self._infos.values():
            info.save()
        if self._counts:
            self._counts.save()
        for part, (before, cause) in self._register_rises.items():
            now = self._registers(part)
            note = f"the registers of {self._name(part)} rise from {before} to {now}"
            if self._is_kernel(part) and cubin.most_threads(now) < cubin.most_threads(before):
                note += f", so its blocks can have at most {cubin.most_threads(now)} threads"
            self._builder.note(cause, note)
        for part, (before, cause) in self._stack_rises.items():
            now = self._stack(part)
            size = "no known bound, as its calls now recurse" if now == UNBOUNDED else f"{now} bytes"
            self._builder.note(cause, f"the stack of {self._name(part)} rises from {before} to {size}")

    # Functions, and the calls between them.

    def _name(self, function: Part) -> str:
        return printable(function.header.name.removeprefix(".text."))

    def _is_kernel(self, function: Part) -> bool:
        return _symbol(function) < len(self._symbols) and cubin.is_entry(self._symbols[_symbol(function)])

    def _parts(self, symbols: Iterable[int]) -> list[Part]:
        return [self._functions[symbol] for symbol in symbols if symbol and symbol in self._functions]

    def _reaching(self, function: Part) -> list[Part]:
        """It, and all that may call it."""
        return list(dict.fromkeys([function, *self._parts(calls.reach([_symbol(function)], self._callers))]))

    def _kernels_reaching(self, function: Part) -> list[Part]:
        return list(filter(self._is_kernel, self._reaching(function)))

    def _list_calls(self, edited: Sequence[Edited]) -> calls.CallGraph:
        section = next(iter(self._builder.of_type(cubin.SHT_CALLGRAPH)), None)
        graph = calls.CallGraph(section.contents if section else b"")
        for function in edited:
            caller = _symbol(function.part)
            for callee in function.callees:
                if caller and callee and graph.add(caller, callee):
                    self._new_calls.append((function.part, callee))
        if section:
            section.data = graph.data
        return graph

    def _info(self, function: Part) -> Info:
        if function not in self._infos:
            self._infos[function] = Info(self._info_parts[function.index])
        return self._infos[function]

    def _declared(self, attribute: int, function: Part) -> int:
        return self._counts.declared(attribute, _symbol(function)) if self._counts else 0

    def _declare(self, attribute: int, function: Part, value: int) -> None:
        if self._counts and _symbol(function):
            self._counts.declare(attribute, _symbol(function), value)
        else:
            self._lacks_room(function, attribute, "a section .nv.info, and symbol= on its own section")

    def _lacks_room(self, function: Part, attribute: int, what: str) -> None:
        problem = f"{self._name(function)} needs an {attributes.INFO_NAMES[attribute]}, and for that {what}"
        self._builder.assembler.error(function.place, problem)

    # Registers.

    def _registers(self, function: Part) -> int:
        return max(function.header.info >> cubin.REGISTERS_SHIFT, self._declared(REGCOUNT, function))

    def _cover_registers(self, function: Edited) -> None:
        """A caller's count covers its callees, so it rises with them."""
        used, offset = self._codec.engine.extents(function.new.data).get("R", (0, 0))
        needed = min(used + cubin.SPARE_REGISTERS, cubin.MAX_REGISTERS)
        if used and needed > self._registers(function.part):
            cause = function.part.place_of(offset)
            for each in self._reaching(function.part):
                self._raise_registers(each, needed, cause)

    def _raise_registers(self, function: Part, needed: int, cause: Place) -> None:
        """The warps of a kernel with `USETMAXREG` trade registers within its count, so that count stays."""
        before = self._registers(function)
        if needed <= before or SassCode(self._codec, function.contents).offsets_of(*_REGISTER_SETTERS):
            return
        first, _ = self._register_rises.get(function, (before, cause))
        self._register_rises[function] = first, cause
        is_in_header = function.header.info >> cubin.REGISTERS_SHIFT > 0
        if is_in_header:
            info = _symbol(function) | needed << cubin.REGISTERS_SHIFT
            function.header = function.header._replace(info=info)
        if not is_in_header or self._declared(REGCOUNT, function):
            self._declare(REGCOUNT, function, needed)
        if function.index in self._info_parts:
            own = self._info(function)
            if 0 < own.value(attributes.MAXREG_COUNT) < needed:
                own.put(attributes.MAXREG_COUNT, Attribute(HALF, attributes.MAXREG_COUNT, needed))

    # The stack.

    def _stack(self, function: Part) -> int:
        return max(self._declared(FRAME_SIZE, function), self._declared(MIN_STACK_SIZE, function))

    def _cover_frame(self, function: Edited) -> None:
        part = function.part
        if not function.new.offsets_of(*stack.LOCAL_ACCESSES):
            return
        frame = stack.follow(function.new).frame
        growth = frame - self._declared(FRAME_SIZE, part)
        if growth <= 0:
            return
        self._stack_rises[part] = self._stack(part), part.place
        self._declare(FRAME_SIZE, part, frame)
        if self._is_linked:
            for kernel in self._kernels_reaching(part):
                # Its own section may hold subroutines with frames, which the call graph does not show.
                own = self._declared(MIN_STACK_SIZE, kernel) + growth if kernel is part else 0
                self._raise_stack(kernel, max(own, self._deepest_stack(kernel)), part.place)

    def _deepest_stack(self, kernel: Part) -> int:
        def frame(symbol: int) -> int:
            return self._counts.declared(FRAME_SIZE, symbol) if self._counts else 0

        return calls.deepest_stack(_symbol(kernel), self._callees, frame)

    def _raise_stack(self, kernel: Part, needed: int, cause: Place) -> None:
        needed = min(needed, UNBOUNDED)
        if needed > self._declared(MIN_STACK_SIZE, kernel):
            self._stack_rises.setdefault(kernel, (self._stack(kernel), cause))
            self._declare(MIN_STACK_SIZE, kernel, needed)

    # Barriers, flags and parameters.

    def _need(self, function: Part, attribute: int) -> int:
        value = self._info(function).value(attribute) if function.index in self._info_parts else 0
        if attribute == needs.ENTRY_FRAGMENTS and function.index in self._info_parts:
            return max(self._info(function).words(attribute), default=0)
        if attribute == attributes.NUM_BARRIERS:
            return max(value, cubin.barriers(function.header.flags))
        return value

    def _cover_needs(self, function: Edited) -> None:
        """ptxas may have known better than the code shows, so only what the edit has changed counts."""
        part = function.part
        new = needs.of(function.new, self._sm)
        old = needs.of(function.old, self._sm) if function.old else {}
        for attribute, value in new.items():
            was = old.get(attribute, 0)
            if needs.covering(attribute, was, value) != was:
                for each in [part, *self._kernels_reaching(part)] if self._is_linked else [part]:
                    self._raise_need(each, attribute, value)
        may_serve_callees = _symbol(part) in self._callees or function.callees
        if part.index in self._info_parts and not may_serve_callees:
            for attribute in needs.MAY_FALL:
                value, info = new.get(attribute, 0), self._info(part)
                if value < old.get(attribute, 0) == info.value(attribute):
                    info.put(attribute, *([needs.record(attribute, value)] if value else []))

    def _cover_class(self, function: Edited) -> None:
        needed = needs.isa_class(function.new)
        if function.old and needed > needs.isa_class(function.old):
            for part in self._builder.of_type(cubin.SHT_COMPAT):
                compatibility = Info(part)
                if needed > compatibility.value(needs.ISA_CLASS):
                    compatibility.put(needs.ISA_CLASS, Attribute(attributes.BYTE, needs.ISA_CLASS, needed))
                    compatibility.save()

    def _raise_need(self, function: Part, attribute: int, value: int) -> None:
        before = self._need(function, attribute)
        value = needs.covering(attribute, before, value)
        if value == before:
            return
        if function.index not in self._info_parts:
            self._lacks_room(function, attribute, "a section of type cuda_info whose info= names its code")
            return
        self._info(function).put(attribute, needs.record(attribute, value))
        if attribute == attributes.NUM_BARRIERS:
            note = f"the barriers of {self._name(function)} rise from {before} to {value}"
            self._builder.note(function.place, note)
            if cubin.barriers(function.header.flags):
                flags = function.header.flags & ~cubin.BARRIERS_MASK
                function.header = function.header._replace(flags=flags | value << cubin.BARRIERS_SHIFT)

    def _cover_parameters(self, kernel: Part) -> None:
        """A new or larger parameter needs room in two attributes, and in the constant bank."""
        info = self._info(kernel)
        needed = max((offset + size for offset, size in attributes.parameters(info.records)), default=0)
        words = info.words(attributes.PARAM_CBANK)
        bank = self._by_name.get(f".nv.constant0.{kernel.header.name.removeprefix('.text.')}")
        if len(words) != 2 or not bank:
            return
        size, start = divmod(words[1], 1 << 16)
        # What follows the parameters in the bank, such as the handles of textures, cannot be moved.
        if size < needed <= _MAX_HALF and (bank.size <= start + size or bank.size == start + needed):
            info.set_words(attributes.PARAM_CBANK, [words[0], needed << 16 | start])
            info.put(attributes.CBANK_PARAM_SIZE, Attribute(HALF, attributes.CBANK_PARAM_SIZE, needed))
            bank.data = bank.contents.ljust(start + needed, b"\0")
            note = f"the parameters of {self._name(kernel)} grow from {size} to {needed} bytes"
            self._builder.note(kernel.place, note)
