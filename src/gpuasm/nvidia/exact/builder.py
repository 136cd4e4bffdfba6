"""Builds a cubin from exact source."""

import re
from typing import NamedTuple

from gpuasm.elf.reader import Elf
from gpuasm.elf.records import ET_REL, SHT_REL, SHT_RELA, SHT_SYMTAB
from gpuasm.exact import vocabulary as words
from gpuasm.exact.builder import Builder
from gpuasm.exact.parts import Part
from gpuasm.exact.vocabulary import Reference
from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary import attributes, calls, cubin
from gpuasm.nvidia.binary.attributes import MAX_PAYLOAD, Attribute
from gpuasm.nvidia.binary.code import SassCode
from gpuasm.nvidia.binary.dialect import ATTRIBUTE_NAMES, CALL_RELOCATIONS, DIALECT
from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
from gpuasm.nvidia.exact import second_form
from gpuasm.nvidia.isa import targets
from gpuasm.program.request import Request
from gpuasm.source.assembler import Assembler
from gpuasm.source.built import Built
from gpuasm.source.statement import Expression, Place, SourceError, Statement

_MAX_NOPS = 1 << 20
_WORD = -(1 << 31), (1 << 32) - 1
_WINDOWS = ".nv.constant", ".nv.shared", ".nv.local"
_SMALL_VALUES = {"byte": (attributes.BYTE, 0xFF), "half": (attributes.HALF, 0xFFFF)}
#: The start of the labels that end the line of an instruction which something names.
_TRAILER = ".Lpast"
#: The text of an attribute that names nothing, and so gives the same bytes on any line.
_ONLY_NUMBERS = re.compile(r" \w+(, (?!symbol|every)([a-z_]+=)?(0x[0-9a-f]+|[0-9]+))*")


def build(request: Request) -> tuple[Built, Cubin]:
    """Only an edit outside the code is seen too late to leave the second form out, and is built twice."""
    builder = CubinBuilder(request, keeps_second_form=not request.is_rescheduled)
    built = builder.build(request.text, request.name)
    if second_form.is_stale(builder, built.data):
        builder = CubinBuilder(request, keeps_second_form=False)
        built = builder.build(request.text, request.name)
    return built, Cubin(built.data)


class _Every(NamedTuple):
    """An attribute that lists every instruction with a mnemonic. It goes at `offset` of its section."""

    offset: int
    code: int
    mnemonic: str
    place: Place


class _Listed(NamedTuple):
    """A label in a list of instructions, and what is added to it."""

    label: Reference
    addend: int


_Item = bytes | Reference | Expression | _Listed


class CubinBuilder(Builder):
    def __init__(self, request: Request, *, keeps_second_form: bool) -> None:
        assembler = Assembler(find_codec=targets.codec, include_dirs=request.include_dirs)
        super().__init__(assembler, DIALECT)
        self._request = request
        self._keeps_second_form = keeps_second_form
        #: The symbols that each edited function calls.
        self._callees: dict[Part, list[Reference]] = {}
        self._every: dict[Part, list[_Every]] = {}
        #: Each with the section and the offset that its value goes to.
        self._listed: list[tuple[Part, int, _Listed]] = []
        self.header_readers["note"] = words.reference
        self.section_readers |= {
            "symbol": words.reference,
            "registers": words.unsigned(8),
            "original": words.unsigned(32),
        }
        assembler.directives |= {
            ".attribute": self._read_attribute,
            ".pair": self._read_pair,
            ".nops": self._pad,
        }
        request.prepare(assembler)

    @property
    def codec(self) -> Codec:
        assert self.assembler.codec  # `choose_sections` has made sure
        return self.assembler.codec

    def original_elf(self) -> Elf | None:
        original = self._request.original()
        return original.elf if original else None

    def opened(self, part: Part) -> None:
        part.body.place_at(0, apart=True)
        if part.is_code:
            part.body.pad_with(cubin.PADDING)
        elif part.header.type in ATTRIBUTE_NAMES:
            part.body.join(part.header.type)

    def choose_sections(self) -> None:
        """No section of a cubin has an address, so its code is final as soon as the source has been read."""
        self._check_target()
        self.assembler.resolve_all()
        self._find_edits()
        if self.edited or not self._keeps_second_form:
            second_form.leave_out(self)

    def size_contents(self) -> None:
        note = self.find(self.header_options["note"]) if "note" in self.header_options else None
        if note:
            flags = self.header.flags | min(note.index, cubin.MAX_NOTE_INDEX) << cubin.NOTE_SHIFT
            self.header = self.header._replace(flags=flags)
        for part in self.parts.values():
            if "symbol" in part.options or "registers" in part.options:
                symbol, registers = part.options.get("symbol"), part.options.get("registers", 0)
                info = self.symbol_index(symbol) if symbol else part.header.info
                part.header = part.header._replace(info=info | registers << cubin.REGISTERS_SHIFT)
        self._fill_lists()

    def means_offset(self, user: Part, target: Part) -> bool:
        """Code counts from its own start, and so do constant, shared and local memory once linked."""
        if target.is_code:
            is_table = user.header.type in ATTRIBUTE_NAMES or user.header.name.startswith(cubin.TABLE_BANK)
            return is_table or user is target
        return self.header.type != ET_REL and target.header.name.startswith(_WINDOWS)

    def finish_contents(self) -> None:
        by_index = {part.index: part for part in self.parts.values()}
        for part, lists in self._every.items():
            data = bytearray(part.body.data)
            for every in reversed(lists):
                data[every.offset : every.offset] = self._list_every(every, by_index.get(part.header.info))
            part.data = bytes(data)
        for part in self.edited:
            self._check_shape(part)
        if self.edited:
            self._derive()

    # Steps.

    def _check_target(self) -> None:
        codec, processor = self.assembler.codec, cubin.processor(self.header)
        if codec is None:
            self.fail(self.header_place, "there is no .target line")
        elif targets.processor(codec.arch) != processor:
            problem = f"these flags are those of {processor}, but the target is {codec.arch}"
            self.fail(self.header_place, f"{problem}; a cubin cannot be moved to another processor")

    def _find_edits(self) -> None:
        symbols = next((table.symbols for table in self.of_type(SHT_SYMTAB)), None)

        def real_name(key: str) -> str:
            return symbols.name(symbols.index_of(key)) if symbols and symbols.index_of(key) else key

        called: dict[str, dict[str, Reference]] = {}
        for table in filter(lambda each: cubin.is_pending(each.header), self.of_type(SHT_REL, SHT_RELA)):
            code = table.options.get("info")
            for _, kind, symbol, _ in table.relocation_lines:
                if kind in CALL_RELOCATIONS and isinstance(symbol, Reference) and isinstance(code, Reference):
                    called.setdefault(code.key, {})[symbol.key] = symbol
        for part in self.parts.values():
            if part.is_code:
                callees = called.get(part.key, {})
                fingerprint = calls.fingerprint(part.body.data, list(map(real_name, callees)))
                if fingerprint != part.options.get("original"):
                    self.edited.append(part)
                    self._callees[part] = list(callees.values())

    def _fill_lists(self) -> None:
        """In an edited function, a line may have been deleted with the label by which a list names it."""
        edited = {part.index for part in self.edited}
        for part, offset, (label, addend) in self._listed:
            symbol = self.assembler.symbol(label.key)
            value = (symbol.value + addend) % (1 << 32)
            if symbol.kind == "undefined":
                value = attributes.DELETED
                if not (label.key.startswith(_TRAILER) and part.header.info in edited):
                    self.assembler.error(label.place, f"undefined symbol {label.key}")
            part.body.patch(offset, value.to_bytes(4, "little"))

    def _list_every(self, every: _Every, function: Part | None) -> bytes:
        if function is None or not function.is_code:
            self.assembler.error(every.place, "every= needs a section whose info= is a section of code")
            return b""
        if not self.codec.table.forms(every.mnemonic):
            self.assembler.error(every.place, f"{self.codec.arch} has no instruction {every.mnemonic}")
            return b""
        offsets = SassCode(self.codec, function.contents).offsets_of(every.mnemonic)
        if 4 * len(offsets) > MAX_PAYLOAD:
            self.assembler.error(every.place, f"an attribute holds at most {MAX_PAYLOAD // 4} offsets")
            return b""
        return Attribute.of_words(every.code, offsets).pack() if offsets else b""

    def _check_shape(self, part: Part) -> None:
        if part.size % cubin.INSTRUCTION_SIZE:
            problem = f"{part.key} holds {part.size} bytes, which is no whole number of instructions"
            self.assembler.error(part.place, problem)
        lines = part.body.instructions()
        for offset, place in zip(lines.offsets, lines.places, strict=True):
            if offset % cubin.INSTRUCTION_SIZE:
                problem = f"the data before this instruction puts it at {offset:#x}"
                self.assembler.error(
                    Place(place), f"{problem}, which is no multiple of {cubin.INSTRUCTION_SIZE}"
                )
                break
        own = self.assembler.symbol(part.options["symbol"].key) if "symbol" in part.options else None
        if own and own.value:
            reason = "from which returns and jump tables count"
            self.assembler.error(own.place, f"{own.name} must stay at the start of its section, {reason}")

    def _derive(self) -> None:
        from gpuasm.nvidia.exact import edits

        symbols = self.symbol_table.symbol_records() if self.symbol_table else []
        kernels = {symbol.section for symbol in symbols if cubin.is_entry(symbol)}
        original = self._request.original()
        olds = original.functions if isinstance(original, Cubin) else {}
        by_name = {f".text.{each.name}": each for each in olds.values()}
        edited = []
        for part, callees in self._callees.items():
            new = SassRoutine(part.key, self.codec, part.contents, is_kernel=part.index in kernels)
            old = by_name.get(part.header.name) or olds.get(part.options.get("index", 0))  # if renamed
            edited.append(edits.Edited(part, new, old, [self.symbol_index(each) for each in callees]))
        edits.derive(self, symbols, edited)

    # Directives.

    def _pad(self, statement: Statement) -> None:
        self.assembler.emit(cubin.PADDING * statement.integer(0, _MAX_NOPS), statement.place)

    def _read_pair(self, statement: Statement) -> None:
        part = self.current(statement)
        for separator in ",", "":
            if statement.peek() in "-0123456789":
                self._emit(part, [_word(statement)], statement.place)
            else:
                self.emit_symbol_index(part, words.reference(statement))
            if separator:
                statement.expect(separator)

    def _read_attribute(self, statement: Statement) -> None:
        """Most lines are the same in every kernel."""
        part = self.current(statement, *ATTRIBUTE_NAMES)
        text, start = statement.unread(), part.body.size
        self._read_new_attribute(statement, part)
        if _ONLY_NUMBERS.fullmatch(text) and statement.at_end():
            self.assembler.learn(statement, part.body.read(start, part.body.size - start))

    def _read_new_attribute(self, statement: Statement, part: Part) -> None:
        code = ATTRIBUTE_NAMES[part.header.type].read(statement)
        if statement.at_end():
            return self.assembler.emit(attributes.RECORD.pack(attributes.FLAG, code, 0), statement.place)
        statement.expect(",")
        if statement.peek() in "bhe":
            for key, (kind, limit) in _SMALL_VALUES.items():
                if _accept_key(statement, key):
                    record = attributes.RECORD.pack(kind, code, statement.integer(0, limit))
                    return self.assembler.emit(record, statement.place)
            if _accept_key(statement, "every"):
                every = _Every(part.body.size, code, statement.symbol(), statement.last)
                return self._every.setdefault(part, []).append(every)
        items = _read_items(statement, code)
        size = sum(len(item) if isinstance(item, bytes) else 4 for item in items)
        if size > MAX_PAYLOAD:
            raise SourceError(statement.place, f"an attribute holds at most {MAX_PAYLOAD} bytes")
        record = attributes.RECORD.pack(attributes.SIZED, code, size)
        return self._emit(part, [record, *items], statement.place)

    def _emit(self, part: Part, items: list[_Item], place: Place) -> None:
        for item in items:
            if isinstance(item, bytes):
                self.assembler.emit(item, place)
            elif isinstance(item, Reference):
                self.emit_symbol_index(part, item)
            elif isinstance(item, _Listed):
                self._listed.append((part, self.reserve(part, 4, place), item))
            else:
                self.assembler.emit_expression(item, 4)


def _accept_key(statement: Statement, key: str) -> bool:
    if not statement.accept(key):
        return False
    statement.expect("=")
    return True


def _word(statement: Statement) -> bytes:
    return (statement.integer(*_WORD) & 0xFFFFFFFF).to_bytes(4, "little")


def _read_items(statement: Statement, code: int) -> list[_Item]:
    if _accept_key(statement, "bytes"):
        return [words.hex_string(statement)]
    items: list[_Item] = []
    while not items or statement.accept(","):
        first = statement.peek()
        if first.isdigit():
            items.append(_word(statement))
        elif first == "s" and _accept_key(statement, "symbol"):
            items.append(words.reference(statement))
        elif first == "." and attributes.is_list(code):
            label = words.reference(statement)
            items.append(_Listed(label, statement.integer(*_WORD) if statement.peek() in ("+", "-") else 0))
        elif first.isalpha() and code in attributes.BIT_FIELDS:
            items.append(_read_fields(statement, code))
        else:
            items.append(statement.expression())
    return items


def _read_fields(statement: Statement, code: int) -> bytes:
    size, fields = attributes.BIT_FIELDS[code]
    given, packed = words.read_options(statement, _FIELD_READERS[code], comma=False), 0
    for name, start, _, usual in fields:
        value = given.get(name, usual)
        if value is None:
            raise SourceError(statement.place, f"this attribute needs {name}=")
        packed |= value << start
    return packed.to_bytes(size, "little")


_FIELD_READERS = {
    code: {field.name: words.unsigned(field.width) for field in fields}
    for code, (_, fields) in attributes.BIT_FIELDS.items()
}
