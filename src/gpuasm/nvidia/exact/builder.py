"""Builds a cubin from exact source."""

from functools import cached_property
from struct import pack
from typing import NamedTuple

from gpuasm.elf.records import ET_REL, SHT_REL, SHT_RELA, SHT_SYMTAB, Relocation, Symbol
from gpuasm.exact import vocabulary as words
from gpuasm.exact.builder import Builder
from gpuasm.exact.parts import Part
from gpuasm.exact.vocabulary import Reference
from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary import attributes, calls, cubin
from gpuasm.nvidia.binary.dialect import ATTRIBUTE_NAMES, DIALECT
from gpuasm.nvidia.binary.search import Code
from gpuasm.nvidia.exact import second_form
from gpuasm.source.assembler import Assembler
from gpuasm.source.statement import Expression, Place, SourceError, Statement

_MAX_PAYLOAD = 0xFFFF
_MAX_NOPS = 1 << 20
_WORD = -(1 << 31), (1 << 32) - 1
_WINDOWS = ".nv.constant", ".nv.shared", ".nv.local"
_SMALL_VALUES = {"byte": (attributes.BYTE, 0xFF), "half": (attributes.HALF, 0xFFFF)}


class _Derived(NamedTuple):
    """An attribute that lists every instruction with a mnemonic. It goes at `offset` of its section."""

    offset: int
    code: int
    mnemonic: str
    place: Place


class CubinBuilder(Builder):
    def __init__(self, assembler: Assembler, *, keeps_second_form: bool, is_rescheduled: bool) -> None:
        super().__init__(assembler, DIALECT)
        self._keeps_second_form, self.is_rescheduled = keeps_second_form, is_rescheduled
        #: The sections of code that are not as the compiler made them; known once labels have values.
        self.edited: list[Part] = []
        #: What `calls.callees` gives, by the index of the caller's section; known at the same time.
        self.callees: dict[int, dict[int, str]] = {}
        self._derived: dict[Part, list[_Derived]] = {}
        self._records: dict[Part, dict[int, bytes]] = {}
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

    @property
    def codec(self) -> Codec:
        assert self.assembler.codec  # `size_contents` has made sure
        return self.assembler.codec

    @cached_property
    def symbols(self) -> list[Symbol]:
        """Those of the first table; known once labels have values."""
        return next((table.symbols for table in self.of_type(SHT_SYMTAB)), [])

    @cached_property
    def pending(self) -> dict[int, list[Relocation]]:
        """The relocations that are yet to be applied, by the index of their section; known then too."""
        found: dict[int, list[Relocation]] = {}
        for table in self.parts.values():
            if cubin.is_pending(table.header):
                found.setdefault(table.header.info, []).extend(table.relocations)
        return found

    @cached_property
    def relocated_mnemonics(self) -> list[str]:
        """Those of the instructions that have such a relocation."""
        found = set[str]()
        for part in self.parts.values():
            if part.is_code and part.index in self.pending:
                code, offsets = Code(self.codec, part.contents), (r.offset for r in self.pending[part.index])
                found.update(map(code.mnemonic, filter(code.is_instruction, offsets)))
        return sorted(found)

    def opened(self, part: Part) -> None:
        part.body.place_at(0, apart=True)
        if part.is_code:
            part.body.pad_with(cubin.PADDING)

    def choose_sections(self) -> None:
        if not self._keeps_second_form:
            second_form.leave_out(self)

    def size_contents(self) -> None:
        self._check_target()
        if "note" in self.header_options and (note := self.find(self.header_options["note"])):
            flags = self.header.flags | min(note.index, cubin.MAX_NOTE_INDEX) << cubin.NOTE_SHIFT
            self.header = self.header._replace(flags=flags)
        by_index = {part.index: part for part in self.parts.values()}
        for part in self.parts.values():
            if "symbol" in part.options or "registers" in part.options:
                symbol, registers = part.options.get("symbol"), part.options.get("registers", 0)
                info = self.symbol_index(symbol) if symbol else part.header.info
                part.header = part.header._replace(info=info | registers << cubin.REGISTERS_SHIFT)
        for part, derived in self._derived.items():
            self._records[part] = self._derive(derived, by_index.get(part.header.info))
            part.data = bytes(part.body.size + sum(map(len, self._records[part].values())))

    def means_offset(self, user: Part, target: Part) -> bool:
        """Code counts from its own start, and so do constant, shared and local memory once linked."""
        if target.is_code:
            is_table = user.header.type in ATTRIBUTE_NAMES or user.header.name.startswith(cubin.TABLE_BANK)
            return is_table or user is target
        return self.header.type != ET_REL and target.header.name.startswith(_WINDOWS)

    def finish_contents(self) -> None:
        for part, records in self._records.items():
            data = bytearray(part.body.data)
            for offset in reversed(records):
                data[offset:offset] = records[offset]
            part.data = bytes(data)
        for table in self.of_type(SHT_REL, SHT_RELA):
            callees = calls.callees(table.relocations, self.symbols)
            self.callees.setdefault(table.header.info, {}).update(callees)
        for part in self.parts.values():
            if part.is_code:
                part.data = part.body.data
                if calls.fingerprint(part.data, self.callees.get(part.index, {})) != part.options.get(
                    "original"
                ):
                    self.edited.append(part)
        if self.edited:
            from gpuasm.nvidia.exact import edits

            edits.follow_up(self)
        if self.edited or self.is_rescheduled:
            second_form.warn(self)

    def _check_target(self) -> None:
        codec, processor = self.assembler.codec, cubin.processor(self.header)
        if codec is None:
            self.fail(self.header_place, "there is no .target line")
        elif codec.arch.rstrip("af") != processor:
            problem = f"these flags are those of {processor}, but the target is {codec.arch}"
            self.fail(self.header_place, f"{problem}; a cubin cannot be moved to another processor")

    def _derive(self, derived: list[_Derived], function: Part | None) -> dict[int, bytes]:
        records: dict[int, bytes] = {}
        for offset, code, mnemonic, place in derived:
            if function is None or not function.is_code:
                self.assembler.error(place, "every= needs a section whose info= is a section of code")
            elif not self.codec.table.forms(mnemonic):
                self.assembler.error(place, f"{self.codec.arch} has no instruction {mnemonic}")
            elif 4 * len(found := Code(self.codec, function.body.data).find(mnemonic)) > _MAX_PAYLOAD:
                self.assembler.error(place, f"an attribute holds at most {_MAX_PAYLOAD // 4} offsets")
            elif found:
                record = pack(f"<BBH{len(found)}I", attributes.SIZED, code, 4 * len(found), *found)
                records[offset] = records.get(offset, b"") + record
        return records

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
        part = self.current(statement, *ATTRIBUTE_NAMES)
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
                derived = _Derived(part.body.size, code, statement.symbol(), statement.last)
                return self._derived.setdefault(part, []).append(derived)
        items = _read_items(statement, code)
        size = sum(len(item) if isinstance(item, bytes) else 4 for item in items)
        if size > _MAX_PAYLOAD:
            raise SourceError(statement.place, f"an attribute holds at most {_MAX_PAYLOAD} bytes")
        record = attributes.RECORD.pack(attributes.SIZED, code, size)
        return self._emit(part, [record, *items], statement.place)

    def _emit(self, part: Part, items: list[bytes | Reference | Expression], place: Place) -> None:
        for item in items:
            if isinstance(item, bytes):
                self.assembler.emit(item, place)
            elif isinstance(item, Reference):
                self.emit_symbol_index(part, item)
            else:
                self.assembler.emit_expression(item, 4)


def _accept_key(statement: Statement, key: str) -> bool:
    if is_next := statement.accept(key):
        statement.expect("=")
    return is_next


def _word(statement: Statement) -> bytes:
    return (statement.integer(*_WORD) & 0xFFFFFFFF).to_bytes(4, "little")


def _read_items(statement: Statement, code: int) -> list[bytes | Reference | Expression]:
    if _accept_key(statement, "bytes"):
        return [words.hex_string(statement)]
    items: list[bytes | Reference | Expression] = []
    while not items or statement.accept(","):
        first = statement.peek()
        if first.isdigit():
            items.append(_word(statement))
        elif first == "s" and _accept_key(statement, "symbol"):
            items.append(words.reference(statement))
        elif first.isalpha() and code in attributes.BIT_FIELDS:
            items.append(_read_fields(statement, code))
        else:
            items.append(statement.expression())
    return items


def _read_fields(statement: Statement, code: int) -> bytes:
    size, fields = attributes.BIT_FIELDS[code]
    given, packed = words.read_options(statement, _FIELD_READERS[code], comma=False), 0
    for name, start, _, usual in fields:
        if (value := given.get(name, usual)) is None:
            raise SourceError(statement.place, f"this attribute needs {name}=")
        packed |= value << start
    return packed.to_bytes(size, "little")


_FIELD_READERS = {
    code: {field.name: words.unsigned(field.width) for field in fields}
    for code, (_, fields) in attributes.BIT_FIELDS.items()
}
