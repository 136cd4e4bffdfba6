"""Writes a cubin as exact source."""

from collections.abc import Iterator, Sequence
from struct import iter_unpack

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import printable
from gpuasm.exact.data import INDENT, Field, print_data
from gpuasm.exact.places import Layer
from gpuasm.exact.printer import Printer, Text
from gpuasm.exact.view import View
from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary import attributes, calls, cubin
from gpuasm.nvidia.binary.addresses import JUMP_ENTRY_SIZE, Addresses, Function, TableEntry
from gpuasm.nvidia.binary.attributes import Attribute
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE, PADDING
from gpuasm.nvidia.binary.dialect import ATTRIBUTE_NAMES, DIALECT
from gpuasm.nvidia.binary.search import Code
from gpuasm.nvidia.exact import second_form

_CODE_ALIGNMENT = 128
_TRAILER = ".Lpast"
_SYMBOL_PAIRS = (cubin.CALLS, cubin.REFERENCES)  # whose second words are symbols too


class CubinPrinter(Printer):
    """With `only` some sections of code, the others are not looked into."""

    def __init__(self, elf: Elf, codec: Codec, only: Sequence[int] | None, view: View) -> None:
        self._codec, self._code = codec, dict[int, Code]()
        super().__init__(elf, DIALECT, view)
        table = next(iter(self.indices(records.SHT_SYMTAB)), 0)
        self._symbols = self.symbols.get(table, [])
        self._names = self.symbol_names.get(table, [])
        self._kernels = cubin.kernels(elf, self._symbols)
        #: The sections that belong to each one of code.
        self._members = {index: list[int]() for index in range(len(self.sections)) if self.is_code(index)}
        for index, section in enumerate(self.sections):
            if section.info in self._members and self._belongs_to_code(index):
                self._members[section.info].append(index)
        self._owners = {member: owner for owner, members in self._members.items() for member in members}
        self._starts: dict[int, set[int]] = {}
        for symbol in self._symbols:
            if symbol.type == records.STT_FUNC:
                self._starts.setdefault(symbol.section, set()).add(symbol.value)
        self._banks = {
            index: bytes(elf.contents(self.sections[index]))
            for index in self._owners
            if self.sections[index].name.startswith(cubin.TABLE_BANK) and self.can_label(index, 0)
        }
        #: The function that each entry of a table leads into, by the entry's section and offset.
        self._entry_users: dict[tuple[int, int], int] = {}
        self._jump_tables: dict[int, dict[int, Sequence[int]]] = {}
        self._bodies: dict[int, str] = {}
        self._fields: dict[int, dict[int, Field]] = {}
        self._operands: dict[int, dict[int, str]] = {}
        self._targets: dict[int, dict[int, str]] = {}
        self._only, self._remarks = only, view.remarks
        for index in self._members if only is None else only:
            self._name_places(index)

    def print(self, target: str) -> Iterator[bytes]:
        return self.source(target, None if self._only is None else self._grouped(self._only))

    def order(self) -> list[int]:
        grouped = dict.fromkeys(self._grouped(list(self._members)))
        rest = [index for index in super().order() if index not in grouped]
        return [*grouped, *rest]

    def rank(self, index: int) -> int:
        section = self.sections[index]
        if cubin.is_second_form(section):
            return 2
        return -1 if section.type in ATTRIBUTE_NAMES else super().rank(index)

    def heading(self, index: int) -> str:
        if index not in self._members:
            return ""
        if not (kernel := self._kernels.get(index)):
            return f"// ======== Function {printable(self.sections[index].name.removeprefix('.text.'))}\n\n"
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
        if index not in self._members:
            return super().info_options(index)
        registers, symbol = divmod(section.info, 1 << cubin.REGISTERS_SHIFT)
        relocations = (each for member in self._members[index] for each in self.relocations.get(member, ()))
        original = calls.fingerprint(self.elf.contents(section), calls.callees(relocations, self._symbols))
        options = [f"original={original:#010x}"]
        if not 0 < symbol < len(self._symbols):
            return [f"info={section.info:#x}", *options]
        return [f"symbol={self._names[symbol]}", *([f"registers={registers}"] if registers else []), *options]

    def place_of(self, symbol: records.Symbol) -> tuple[int, int] | None:
        """NVIDIA's own assembler leaves symbols inside attributes, which must not break their lines up."""
        place = super().place_of(symbol)
        return None if place and self.sections[place[0]].type in ATTRIBUTE_NAMES else place

    def relocation_target(self, kind: int, index: int, offset: int) -> str:
        call, code = offset - INSTRUCTION_SIZE, self._code_of(index)
        if code.is_instruction(call) and code.text(call).startswith("CALL"):
            return self._end_of(index, call)
        return self.label(index, offset)

    def body(self, index: int) -> Text:
        kind = self.sections[index].type
        if index in self._members:
            return self._print_code(index)
        if index in self._fields:
            return self.data(index, self._fields[index])
        if kind in ATTRIBUTE_NAMES:
            return self._bodies.pop(index, None) or self._print_attributes(index)
        if kind in (cubin.SHT_CALLGRAPH, cubin.SHT_PROTOTYPE):
            return self.data(index, self._pairs(index))
        return super().body(index)

    # Functions.

    def _belongs_to_code(self, index: int) -> bool:
        section = self.sections[index]
        is_linked = section.flags & records.SHF_INFO_LINK or index in self.relocations
        is_own = section.name.startswith((".nv.info.", ".nv.constant", ".nv.shared.", ".nv.local."))
        return bool(is_linked or is_own) and not self.is_code(index) and not cubin.is_second_form(section)

    def _pending_tables(self, index: int) -> list[int]:
        return [member for member in self._members[index] if cubin.is_pending(self.sections[member])]

    def _grouped(self, functions: Sequence[int]) -> list[int]:
        return [index for function in functions for index in (function, *self._members[function])]

    def _code_of(self, index: int) -> Code:
        if index not in self._code:
            self._code[index] = Code(self._codec, bytes(self.elf.contents(self.sections[index])))
        return self._code[index]

    def label(self, index: int, offset: int, kind: str = "", layer: Layer = Layer.LABEL) -> str:
        """An instruction is named by a label on its own line, so that no new line can come between."""
        start = offset - offset % INSTRUCTION_SIZE
        if layer == Layer.TAG and self.is_code(index) and self.can_label(index, start + INSTRUCTION_SIZE):
            return f"{self._end_of(index, start)} - {start + INSTRUCTION_SIZE - offset}"
        return super().label(index, offset, kind, layer)

    def _tag(self, index: int, offset: int) -> str:
        return self.label(index, offset, "at", Layer.TAG)

    def _end_of(self, index: int, offset: int) -> str:
        return super().label(index, offset + INSTRUCTION_SIZE, _TRAILER.removeprefix(".L"), Layer.TRAILER)

    def _name_places(self, index: int) -> None:
        code, members = self._code_of(index), self._members[index]
        for member in members:
            section = self.sections[member]
            if section.type == cubin.SHT_INFO and self.can_label(member, 0):
                self._bodies[member] = self._print_attributes(member)
            elif section.type not in DIALECT.section_types.names:
                reason = f"{section.name}, whose type is not known, may hold its offset"
                self._pin_candidates(index, bytes(self.elf.contents(section)), reason)
        branches = dict(self._codec.engine.targets(code.data))
        found = Addresses(self._function(index, branches))
        operands = self._operands[index] = {
            at: self._end_of(index, call) for at, call in found.returns.items()
        }
        operands |= {at: self._tag(index, offset) for at, offset in found.offsets.items()}
        operands |= {at: f"-{self._end_of(index, at)}" for at in found.rewinds}
        for entry in found.entries:
            self._name_entry(index, entry)
        targets = {target for at, target in branches.items() if at not in operands}
        inside = sorted(t for t in targets if code.is_instruction(t) or t == len(code.data))
        self._targets[index] = {target: self.name(index, target) for target in inside}
        for call, counter in found.spans.items():
            reason = "the callee returns to a fixed distance from the LEPC"
            origin = self._end_of(index, counter), counter + INSTRUCTION_SIZE
            self.pin(index, call + INSTRUCTION_SIZE, reason, Layer.END, origin)
        for offset, reason in found.pins.items():
            if code.is_instruction(offset) or offset == len(code.data):
                self.pin(index, offset, reason)

    def _function(self, index: int, branches: dict[int, int]) -> Function:
        own = {member: self._banks[member] for member in self._members[index] if member in self._banks}
        relocated, referenced = set(), set()
        for member in self._pending_tables(index):
            symbols = self.symbols.get(self.sections[member].link, [])
            for offset, _, number, addend in self.relocations[member]:
                relocated.add(offset)
                if addend and number < len(symbols) and symbols[number].section == index:
                    referenced.add(symbols[number].value + addend)
        return Function(
            self._code_of(index),
            branches,
            starts=sorted(self._starts.get(index, ())),
            tables=self._jump_tables.get(index, {}),
            banks=own,
            table_banks=own if own or index in self._kernels else self._banks,
            relocated=frozenset(relocated),
            referenced=frozenset(referenced),
        )

    def _name_entry(self, index: int, entry: TableEntry) -> None:
        section, offset, size, target = entry
        if (user := self._entry_users.setdefault((section, offset), index)) != index:
            for each in user, index:
                self.pin(each, target, "an entry of a jump table may lead here, or into another function")
            return
        is_jump = size == JUMP_ENTRY_SIZE
        line = f".long {self.label(index, target)}" if is_jump else f".quad {self.name(index, target)}"
        self._fields.setdefault(section, {})[offset] = Field(size, line)

    def _print_code(self, index: int) -> Text:
        data, marks = self._code_of(index).data, self.marks(index)
        del self._code[index]
        end, tail = len(data), marks.pop(len(data), "")
        if tail.startswith(_TRAILER):
            marks[end], _, tail = tail.partition("\n")
        if end and end % _CODE_ALIGNMENT == 0:
            floor = max(marks, default=0)
            while end - INSTRUCTION_SIZE >= floor and data.endswith(PADDING, 0, end):
                end -= INSTRUCTION_SIZE
            whole = (len(data) - end) // _CODE_ALIGNMENT * (_CODE_ALIGNMENT // INSTRUCTION_SIZE)
            nops = f"{INDENT}.nops {whole}\n" if whole else ""
            tail = f"{nops}{INDENT}.balign {_CODE_ALIGNMENT}\n{tail}"
        comments = cubin.with_remarks(self._relocation_comments(index), self._remarks, index)
        render, targets, operands = self._codec.engine.render, self._targets[index], self._operands[index]
        if (index, 0) in self.revisions:
            return _join_trailers(self.revised(index, 0, end, targets, operands)) + tail.encode()
        return lambda: (
            _join_trailers(render(data[:end], 0, "exact", targets, marks, operands, comments)) + tail.encode()
        )

    def _relocation_comments(self, index: int) -> dict[int, str]:
        comments = {}
        for member in self._pending_tables(index):
            names = self.symbol_names.get(self.sections[member].link, ["0"])
            for offset, kind, symbol, _ in self.relocations[member]:
                if offset < self.sections[index].size:
                    comments[offset] = f" // {DIALECT.relocation_types.spell(kind)} {names[symbol]}"
        return comments

    # Attributes.

    def _print_attributes(self, index: int) -> str:
        section, owner = self.sections[index], self._owners.get(index, 0)
        data = bytes(self.elf.contents(section))
        found, marks = attributes.parse(data), self.marks(index)
        if marks or sum(attribute.size for attribute in found) < len(data):
            self._pin_candidates(owner, data, "its attributes cannot be read")
            return print_data(data, marks, {})
        return "".join([self._attribute_line(attribute, section.type, owner) for attribute in found])

    def _attribute_line(self, attribute: Attribute, section_type: int, owner: int) -> str:
        _, kind, code, value, payload = attribute
        name = ATTRIBUTE_NAMES[section_type].spell(code)
        if kind != attributes.SIZED:
            if value >> {attributes.FLAG: 0, attributes.BYTE: 8}.get(kind, 16):
                return print_data(attributes.RECORD.pack(kind, code, value), {}, {})
            option = {attributes.BYTE: f", byte={value}", attributes.HALF: f", half={_number(value)}"}
            return f"{INDENT}.attribute {name}{option.get(kind, '')}\n"
        is_info = section_type == cubin.SHT_INFO
        if not payload or len(payload) % 4:
            items = [f'bytes="{payload.hex()}"']
            if is_info and code not in attributes.WITHOUT_OFFSETS:
                self._pin_candidates(owner, payload, f"{name} may hold its offset")
        elif not is_info:
            items = [_number(word) for word in memoryview(payload).cast("I")]
        elif code in attributes.WITHOUT_OFFSETS or not owner:
            items = self._plain_items(code, payload)
        elif code == attributes.EXIT_INSTR_OFFSETS and self._lists_exits(payload, owner):
            items = ["every=EXIT"]
        else:
            items = self._offset_items(code, payload, owner)
        return f"{INDENT}.attribute {name}, {', '.join(items)}\n"

    def _lists_exits(self, payload: bytes, owner: int) -> bool:
        return memoryview(payload).cast("I").tolist() == self._code_of(owner).find("EXIT")

    def _plain_items(self, code: int, payload: bytes) -> list[str]:
        words = memoryview(payload).cast("I").tolist()
        count = len(words) if code == attributes.EXTERNS else int(code in attributes.STARTS_WITH_SYMBOL)
        items = [f"symbol={self._names[w]}" if 0 < w < len(self._names) else str(w) for w in words[:count]]
        size, fields = attributes.BIT_FIELDS.get(code, (-1, ()))
        if size != len(payload) - 4 * count:
            return items + [_number(word) for word in words[count:]]
        packed = int.from_bytes(payload[4 * count :], "little")
        for name, start, width, usual in fields:
            if (value := packed >> start & (1 << width) - 1) != usual:
                items.append(f"{name}={value:#x}" if name == "offset" else f"{name}={value}")
        return items

    def _offset_items(self, kind: int, payload: bytes, owner: int) -> list[str]:
        code, words = self._code_of(owner), memoryview(payload).cast("I").tolist()
        items, positions = list(map(_number, words)), attributes.offset_words(kind, words)
        if positions is None or not all(code.is_instruction(words[position]) for position in positions):
            name = ATTRIBUTE_NAMES[cubin.SHT_INFO].spell(kind)
            reason = f"attribute {name}, whose layout is not known, may hold its offset"
            self._pin_candidates(owner, payload, reason)
            return items
        if kind != attributes.INDIRECT_BRANCH_TARGETS:
            for position in positions:
                items[position] = self._tag(owner, words[position])
            return items
        items = []
        for offset, flags, targets in attributes.indirect_branches(words) or ():
            self._jump_tables.setdefault(owner, {})[offset] = targets
            items += self._tag(owner, offset), _number(flags), str(len(targets))
            items += [self.label(owner, target) for target in targets]
        return items

    def _pin_candidates(self, owner: int, data: bytes, reason: str) -> None:
        for (word,) in iter_unpack("<I", data[: len(data) & -4]) if owner else ():
            if word and self._code_of(owner).is_instruction(word):
                self.pin(owner, word, reason)

    def _pairs(self, index: int) -> dict[int, Field]:
        """A call graph is pairs of words, in parts that start with a zero and a negative number."""
        data, fields, both = self.elf.contents(self.sections[index]), {}, False
        for number, (first, second) in enumerate(iter_unpack("<II", data[: len(data) & -8])):
            both = both if first else second in _SYMBOL_PAIRS
            line = f".pair {self._symbol_or_number(first)}, {self._symbol_or_number(second, both)}"
            fields[number * 8] = Field(8, line)
        return fields

    def _symbol_or_number(self, word: int, is_symbol: bool = True) -> str:
        if is_symbol and 0 < word < len(self._names):
            return self._names[word]
        return str(word - (word >> 31 << 32))


def _join_trailers(text: bytes) -> bytes:
    """Moves each such label up, behind the semicolon of its instruction. After data it stays where it is."""
    start = _TRAILER.encode()
    pieces = text.split(b"\n" + start)
    for number in range(1, len(pieces)):
        above, newline, line = pieces[number - 1].rpartition(b"\n")
        name, _, below = pieces[number].partition(b"\n")
        instruction, semicolon, comment = line.partition(b";")
        if instruction.lstrip().startswith(b"["):
            pieces[number - 1] = above + newline + instruction + semicolon + b" " + start + name + comment
            pieces[number] = b"\n" + below
        else:
            pieces[number - 1] += b"\n" + start
    return b"".join(pieces)


def _number(value: int) -> str:
    return str(value) if value <= 1024 else hex(value)
