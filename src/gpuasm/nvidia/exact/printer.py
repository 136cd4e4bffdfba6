"""Writes a cubin as exact source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from struct import iter_unpack
from typing import TYPE_CHECKING

from gpuasm.elf import records
from gpuasm.errors import printable
from gpuasm.exact.data import INDENT, Field, print_data
from gpuasm.exact.places import BranchLabels, Layer
from gpuasm.exact.printer import Printer, Rank, Text
from gpuasm.exact.runs import Run
from gpuasm.exact.view import View
from gpuasm.host.deferred import Deferred
from gpuasm.nvidia.binary import attributes, calls, cubin
from gpuasm.nvidia.binary.addresses import CALLS, JUMP_ENTRY_SIZE, TableEntry
from gpuasm.nvidia.binary.attributes import Attribute
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE, PADDING
from gpuasm.nvidia.binary.dialect import ATTRIBUTE_NAMES, CALL_RELOCATIONS, DIALECT
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
from gpuasm.nvidia.exact import second_form

if TYPE_CHECKING:
    from gpuasm.nvidia.exact import parameters
    from gpuasm.source.signature import Parameter
else:
    parameters = Deferred("gpuasm.nvidia.exact.parameters")

_CODE_ALIGNMENT = 128
#: The parts of a call graph in which the second word of a pair is a symbol too.
_SYMBOL_PAIRS = (cubin.CALLS, cubin.REFERENCES)
#: The bits that a record without a payload has for its value.
_VALUE_BITS = {attributes.FLAG: 0, attributes.BYTE: 8, attributes.HALF: 16}


class CubinPrinter(Printer):
    """With `only` some sections of code, the others are not looked into."""

    def __init__(self, module: Cubin, only: Sequence[int] | None, view: View) -> None:
        self._module = module
        self._functions = module.functions
        #: The labels that end an instruction's line, by its section and its end.
        self._trailers: dict[int, dict[int, str]] = {}
        super().__init__(module.elf, DIALECT, view)
        self.run_codec = module.codec
        self._only = only
        self._remarks = view.remarks
        table = next(iter(self.indices(records.SHT_SYMTAB)), 0)
        self._symbols = self.symbols.get(table, [])
        self._names = self.symbol_names.get(table, [])
        #: The function that each section belongs to, if any.
        self._owners = {index: each for each in self._functions.values() for index in each.own.sections}
        #: The function that each entry of a table leads into, by the entry's section and offset.
        self._entry_users: dict[tuple[int, int], int] = {}
        self._plain_lines: dict[tuple[int, Attribute], str] = {}
        #: By section: text that is ready, the entries of tables, and what `render` puts for numbers.
        self._bodies: dict[int, str] = {}
        self._fields: dict[int, dict[int, Field]] = {}
        self._operands: dict[int, dict[int, str]] = {}
        printed = self._functions if only is None else only
        for index in printed:
            self._name_places(self._functions[index])

    def print(self) -> Iterator[bytes]:
        return self.source(self._module.target, None if self._only is None else self._grouped(self._only))

    def order(self) -> list[int]:
        grouped = dict.fromkeys(self._grouped(list(self._functions)))
        rest = [index for index in super().order() if index not in grouped]
        return [*grouped, *rest]

    def rank(self, index: int) -> Rank:
        section = self.sections[index]
        if cubin.is_second_form(section):
            return Rank.DEBUG
        return Rank.ATTRIBUTES if section.type in ATTRIBUTE_NAMES else super().rank(index)

    def heading(self, index: int) -> str:
        if index not in self._functions:
            return ""
        kernel = self._module.kernels.get(index)
        if not kernel:
            return f"// ======== Function {printable(self._functions[index].name)}\n\n"
        uses = f"{kernel.registers} registers, {kernel.shared_memory} bytes of shared memory"
        return f"// ======== Kernel {printable(kernel.name)}\n// As compiled: {uses}\n\n"

    def header_options(self) -> dict[str, str]:
        options, flags = super().header_options(), self.elf.header.flags
        index = next((i for i, section in enumerate(self.sections) if section.name == cubin.NOTE), 0)
        if index and flags >> cubin.NOTE_SHIFT == min(index, cubin.MAX_NOTE_INDEX):
            options |= {"flags": hex(flags % (1 << cubin.NOTE_SHIFT)), "note": self.section_names[index]}
        return options

    def info_options(self, index: int) -> list[str]:
        section = self.sections[index]
        if index in self._owners:
            return [f"info={self.section_names[section.info]}"]
        if section.type == second_form.SHT_SYMBOLS and 0 < section.link < len(self.sections):
            elf, strings = self.elf, self.elf.contents(self.sections[section.link])
            original = second_form.fingerprint(
                elf.header, elf.data, self.sections[1:], self._symbols, strings
            )
            return [*super().info_options(index), f"original={original:#010x}"]
        if index in self._functions:
            return self._function_options(self._functions[index])
        return super().info_options(index)

    def place_of(self, symbol: records.Symbol) -> tuple[int, int] | None:
        """NVIDIA's own assembler leaves symbols inside attributes, which must not break their lines up."""
        place = super().place_of(symbol)
        return None if place and self.sections[place[0]].type in ATTRIBUTE_NAMES else place

    def relocation_target(self, kind: int, index: int, offset: int) -> str:
        routine, call = self._functions.get(index), offset - INSTRUCTION_SIZE
        if routine and routine.is_instruction(call) and routine.at(call).mnemonic in CALLS:
            return self._end_of(index, call)
        return self.label(index, offset)

    def body(self, index: int) -> Text:
        kind = self.sections[index].type
        added = self._added_parameters(index)
        if added and self.sections[index].name.startswith(".nv.constant0."):
            growth = parameters.growth(self._owners[index], added)
            bank = print_data(self._module.contents(index), self.marks(index), {})
            return f"{bank}{INDENT}.zero {growth}\n"
        if index in self._functions:
            return self._print_code(self._functions[index])
        if index in self._fields:
            return self.data(index, self._fields[index])
        if kind in ATTRIBUTE_NAMES:
            return self._bodies.pop(index, None) or self._print_attributes(index)
        if kind in (cubin.SHT_CALLGRAPH, cubin.SHT_PROTOTYPE):
            return self.data(index, self._pairs(index))
        return super().body(index)

    # Functions.

    def _grouped(self, functions: Sequence[int]) -> list[int]:
        return [index for each in functions for index in (each, *self._functions[each].own.sections)]

    def _function_options(self, routine: SassRoutine) -> list[str]:
        info = self.sections[routine.section].info
        registers, symbol = divmod(info, 1 << cubin.REGISTERS_SHIFT)
        if not 0 < symbol < len(self._symbols):
            options = [f"info={info:#x}"]
        elif registers:
            options = [f"symbol={self._names[symbol]}", f"registers={registers}"]
        else:
            options = [f"symbol={self._names[symbol]}"]
        called = {each.symbol for each in routine.own.relocations if each.type in CALL_RELOCATIONS}
        callees = [self._symbols[each].name for each in called if each < len(self._symbols)]
        return [*options, f"original={calls.fingerprint(routine.data, callees):#010x}"]

    def label(self, index: int, offset: int, kind: str = "", layer: Layer = Layer.LABEL) -> str:
        """An instruction is named by a label on its own line, so that no new line can come between."""
        start = offset - offset % INSTRUCTION_SIZE
        if layer == Layer.TAG and self.is_code(index) and self.can_label(index, start + INSTRUCTION_SIZE):
            return f"{self._end_of(index, start)} - {start + INSTRUCTION_SIZE - offset}"
        return super().label(index, offset, kind, layer)

    def _tag(self, index: int, offset: int) -> str:
        return self.label(index, offset, "at", Layer.TAG)

    def _end_of(self, index: int, offset: int) -> str:
        end = offset + INSTRUCTION_SIZE
        name = super().label(index, end, "past", Layer.TRAILER)
        self._trailers.setdefault(index, {})[end] = f"{name}:"
        return name

    def _name_places(self, routine: SassRoutine) -> None:
        index, found = routine.section, routine.addresses
        for member, section in routine.own.sections.items():
            if section.type == cubin.SHT_INFO and self.can_label(member, 0):
                self._bodies[member] = self._print_attributes(member)
            elif section.type == cubin.SHT_INFO:
                self._pin_candidates(routine, self._module.contents(member), "its attributes cannot be read")
            elif section.type not in DIALECT.section_types.names:
                reason = f"{section.name}, whose type is not known, may hold its offset"
                self._pin_candidates(routine, self._module.contents(member), reason)

        operands = {offset: self._end_of(index, call) for offset, call in found.returns.items()}
        operands |= {offset: self._tag(index, counter) for offset, counter in found.offsets.items()}
        operands |= {offset: f"-{self._end_of(index, offset)}" for offset in found.rewinds}
        self._operands[index] = operands
        for entry in found.entries:
            self._name_entry(index, entry)

        for call, counter in found.spans.items():
            reason = "the callee returns to a fixed distance from the LEPC"
            origin = self._end_of(index, counter), counter + INSTRUCTION_SIZE
            self.pin(index, call + INSTRUCTION_SIZE, reason, Layer.END, origin)
        for offset, reason in found.pins.items():
            if _is_place(routine, offset):
                self.pin(index, offset, reason)

    def _name_entry(self, index: int, entry: TableEntry) -> None:
        section, offset, size, target = entry
        if not self.can_label(index, target):
            return  # it leads out of the code, and stays a number
        user = self._entry_users.setdefault((section, offset), index)
        if user != index or not self.can_label(section, offset):
            for each in user, index:
                self.pin(each, target, "an entry of a jump table may lead here, or into another function")
            return
        is_jump = size == JUMP_ENTRY_SIZE
        line = f".long {self.label(index, target)}" if is_jump else f".quad {self.name(index, target)}"
        self._fields.setdefault(section, {})[offset] = Field(size, line)

    def _print_code(self, routine: SassRoutine) -> Text:
        index, data = routine.section, routine.data
        targets, numbered, prefix = self._branch_targets(routine)
        marks, trailers = self.marks(index), self._trailers.get(index, {})
        for offset, label in trailers.items():
            marks[offset] = marks[offset].removeprefix(f"{label}\n")
        tail = marks.pop(len(data), "")
        end = len(data)
        if data and len(data) % _CODE_ALIGNMENT == 0:
            end = _start_of_padding(data, floor=max([0, *marks, *trailers, *numbered]))
            tail = _print_padding(len(data) - end) + tail
        operands = self._operands[index]
        if (index, 0) in self.revisions:
            return self.revised(index, 0, end, targets, operands) + tail.encode()
        comments = cubin.with_remarks(self._relocation_comments(routine), self._remarks, index)
        run = Run(memoryview(data)[:end], 0, targets, marks, operands, comments, trailers, numbered, prefix)
        return run, tail.encode()

    def _branch_targets(self, routine: SassRoutine) -> BranchLabels:
        index, size, operands = routine.section, len(routine.data), self._operands[routine.section]
        targets = {target for offset, target in routine.branches.items() if offset not in operands}
        places = set(filter(range(0, size, INSTRUCTION_SIZE).__contains__, targets))
        if size in targets:
            places.add(size)
            self.name(index, size)  # its line follows any padding
        if (index, 0) in self.revisions:
            return BranchLabels({place: self.name(index, place) for place in places})
        return self.branch_labels(index, places)

    def _relocation_comments(self, routine: SassRoutine) -> dict[int, str]:
        comments = {}
        for member, section in routine.own.sections.items():
            names = self.symbol_names.get(section.link, ["0"])
            if not cubin.is_pending(section):
                continue
            for offset, kind, symbol, _ in self.relocations[member]:
                if offset < len(routine.data):
                    comments[offset] = f" // {DIALECT.relocation_types.spell(kind)} {names[symbol]}"
        return comments

    # Attributes.

    def _added_parameters(self, index: int) -> Sequence[Parameter]:
        """Those that an edit gives the kernel to which a section belongs."""
        owner = self._owners.get(index)
        revision = self.revisions.get((owner.section, 0)) if owner else None
        return revision.parameters if revision else ()

    def _print_attributes(self, index: int) -> str:
        data, owner = self._module.contents(index), self._owners.get(index)
        found, marks = attributes.parse(data), self.marks(index)
        size = attributes.RECORD.size * len(found) + sum([len(each.payload) for each in found])
        if marks or size < len(data):
            self._pin_candidates(owner, data, "its attributes cannot be read")
            return print_data(data, marks, {})
        section_type, added = self.sections[index].type, self._added_parameters(index)
        if added:
            found = parameters.with_parameters(self._owners[index], added)
        return "".join([self._attribute_line(attribute, section_type, owner) for attribute in found])

    def _attribute_line(self, attribute: Attribute, section_type: int, owner: SassRoutine | None) -> str:
        """Most lines are the same in every kernel."""
        line = self._plain_lines.get((section_type, attribute))
        if line:
            return line
        kind, code, value, payload = attribute
        name = ATTRIBUTE_NAMES[section_type].spell(code)
        is_info = section_type == cubin.SHT_INFO
        has_words = payload and len(payload) % 4 == 0
        may_hold_offsets = payload and is_info and code not in attributes.WITHOUT_OFFSETS
        if kind != attributes.SIZED:
            if value >> _VALUE_BITS[kind]:
                return print_data(attribute.pack(), {}, {})
            options = {attributes.BYTE: [f"byte={value}"], attributes.HALF: [f"half={_number(value)}"]}
            items = options.get(kind, [])
        elif not has_words:
            items = [f'bytes="{payload.hex()}"']
            if may_hold_offsets:
                self._pin_candidates(owner, payload, f"{name} may hold its offset")
        elif may_hold_offsets and owner:
            items = self._offset_items(attribute, owner)
        elif is_info:
            items = self._plain_items(attribute)
        else:
            items = [_number(word) for word in attribute.words]
        line = ", ".join([f"{INDENT}.attribute {name}", *items]) + "\n"
        if not may_hold_offsets:
            self._plain_lines[section_type, attribute] = line
        return line

    def _plain_items(self, attribute: Attribute) -> list[str]:
        code, words = attribute.code, attribute.words
        symbols = len(words) if code == attributes.EXTERNS else int(code in attributes.STARTS_WITH_SYMBOL)
        items = [f"symbol={self._names[w]}" if 0 < w < len(self._names) else str(w) for w in words[:symbols]]
        rest = attribute.payload[4 * symbols :]
        size, fields = attributes.BIT_FIELDS.get(code, (None, ()))
        if size != len(rest):
            return items + [_number(word) for word in words[symbols:]]
        packed = int.from_bytes(rest, "little")
        for name, start, width, usual in fields:
            value = packed >> start & (1 << width) - 1
            if value != usual:
                items.append(f"{name}={value:#x}" if name == "offset" else f"{name}={value}")
        return items

    def _offset_items(self, attribute: Attribute, owner: SassRoutine) -> list[str]:
        code, words, index = attribute.code, attribute.words, owner.section
        if code == attributes.EXIT_INSTR_OFFSETS and words == owner.offsets_of("EXIT"):
            return ["every=EXIT"]
        items = [_number(word) for word in words]
        positions = attributes.offset_words(code, words)
        if positions is None or not all(owner.is_instruction(words[position]) for position in positions):
            name = ATTRIBUTE_NAMES[cubin.SHT_INFO].spell(code)
            reason = f"attribute {name}, whose layout is not known, may hold its offset"
            self._pin_candidates(owner, attribute.payload, reason)
        elif code == attributes.INDIRECT_BRANCH_TARGETS:
            items = []
            for offset, flags, targets in attributes.indirect_branches(words) or ():
                items += self._tag(index, offset), _number(flags), str(len(targets))
                items += [self.label(index, target) for target in targets]
        else:
            for position in positions:
                items[position] = self._tag(index, words[position])
        return items

    def _pin_candidates(self, owner: SassRoutine | None, data: bytes, reason: str) -> None:
        """Pins each instruction whose offset is a word of `data`."""
        for (word,) in iter_unpack("<I", data[: len(data) - len(data) % 4]):
            if owner and word and owner.is_instruction(word):
                self.pin(owner.section, word, reason)

    def _pairs(self, index: int) -> dict[int, Field]:
        """A call graph is pairs of words, in parts that start with a zero and a negative number."""
        data = self._module.contents(index)
        fields = {}
        has_two_symbols = False
        for number, (first, second) in enumerate(iter_unpack("<II", data[: len(data) - len(data) % 8])):
            if not first:
                has_two_symbols = second in _SYMBOL_PAIRS
            line = f".pair {self._symbol_or_number(first)}, {self._symbol_or_number(second, has_two_symbols)}"
            fields[number * 8] = Field(8, line)
        return fields

    def _symbol_or_number(self, word: int, is_symbol: bool = True) -> str:
        if is_symbol and 0 < word < len(self._names):
            return self._names[word]
        return str(word - (1 << 32) if word >> 31 else word)


def _is_place(routine: SassRoutine, offset: int) -> bool:
    return routine.is_instruction(offset) or offset == len(routine.data)


def _start_of_padding(data: bytes, floor: int) -> int:
    end = len(data)
    while end - INSTRUCTION_SIZE >= floor and data.endswith(PADDING, 0, end):
        end -= INSTRUCTION_SIZE
    return end


def _print_padding(size: int) -> str:
    """Alignment gives all but the whole lines of the instruction cache."""
    nops = (size - size % _CODE_ALIGNMENT) // INSTRUCTION_SIZE
    alignment = f"{INDENT}.balign {_CODE_ALIGNMENT}\n"
    return f"{INDENT}.nops {nops}\n{alignment}" if nops else alignment


def _number(value: int) -> str:
    return str(value) if value <= 1024 else hex(value)
