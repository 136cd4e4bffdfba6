"""Writes a code object as exact source, with a label for every address that an edit may move."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise

from gpuasm.amd.binary import descriptor, ends, metadata
from gpuasm.amd.binary.addresses import PcRelative
from gpuasm.amd.binary.bodies import Body
from gpuasm.amd.binary.codeobject import CodeObject, Descriptor, Function, Location, between
from gpuasm.amd.exact import dynamic, kernel_names, registers, segments, side_tables
from gpuasm.amd.exact.dialect import DIALECT
from gpuasm.amd.exact.relocations import replaced
from gpuasm.amd.isa import undecoded
from gpuasm.amd.isa.lengths import WORD
from gpuasm.elf import records
from gpuasm.elf.records import Symbol, encode_name
from gpuasm.elf.writer import pack_note
from gpuasm.errors import FormatError, printable
from gpuasm.exact import layout
from gpuasm.exact.data import INDENT, Field
from gpuasm.exact.places import Layer
from gpuasm.exact.printer import Printer, Text
from gpuasm.exact.view import View
from gpuasm.host.parallel import in_order
from gpuasm.source.statement import quote, quote_bytes

#: A label that names one instruction shares its line, so that nothing is inserted between them by mistake.
_TAG = re.compile(rb"(\.L(?:pc|at)\w+:)\n +")
#: How far outside its table a compiler may fold a constant index into an address.
_MAX_OVERSHOOT = 1 << 16
#: Firmware that preloads a kernel's arguments skips this much of its code, which would load them.
_PRELOAD_PROLOGUE = 256


class CodeObjectPrinter(Printer):
    """With `functions`, an excerpt that has only those, and the descriptors of the kernels among them."""

    def __init__(self, module: CodeObject, functions: Sequence[Function] | None, view: View) -> None:
        self.module, self._is_whole, self._remarks = module, functions is None, view.remarks
        self._descriptors = {each.entry: each for each in module.descriptors}
        self._kernel_fields = {
            entry: descriptor.unpack(each.data, module.target.processor)
            for entry, each in self._descriptors.items()
        }
        self._bodies: dict[int, list[Body]] = {}
        self._usage: dict[Body, registers.Usage] = {}
        self._open_ends: set[Body] = set()
        chosen = module.functions if functions is None else functions
        for body, usage in in_order(self._study, chosen, lambda function: function.limit - function.start):
            self._bodies.setdefault(body.function.section, []).append(body)
            self._usage[body] = usage
        #: Each literal that holds a part of a distance, with the sequence that it belongs to.
        self._literals = {
            Location(index, operand.offset + WORD): found
            for index, bodies in self._bodies.items()
            for body in bodies
            for found in body.pc_relative
            for operand in found.operands
        }
        self._fields: dict[int, dict[int, Field]] = {}
        self._labels: dict[Body, dict[int, str]] = {}
        self._operands: dict[Body, dict[int, str]] = {}
        #: Where relocations are yet to be applied, with a comment for each.
        self._relocated: dict[int, dict[int, str]] = {}
        self._pinned: set[int] = set()
        self._entry_fields = {each.entry_field for each in module.descriptors}
        super().__init__(module.elf, DIALECT, view)
        self._find_relocated()
        for index, bodies in self._bodies.items():
            if not self.can_label(index, 0):
                raise self.elf.damage(self.sections[index].offset, "this code overlaps another section")
            for body in bodies:
                self._name_places(index, body)
        for each in module.descriptors:
            self._add_descriptor(each)
        for index in self.indices(records.SHT_DYNAMIC):
            self._fields[index] = dict(dynamic.entry_fields(self, index))
        for index in side_tables.candidates(self):
            self._follow_side_table(index)
        self._has_usual_addresses = self._check_addresses()

    def _study(self, function: Function) -> tuple[Body, registers.Usage]:
        body, fields = Body(self.module, function), self._kernel_fields.get(function.location)
        code = self.module.elf.contents(self.module.elf.sections[function.section])[
            body.start : function.limit
        ]
        is_function = function.names or not ends.is_only_padding(code)
        if is_function and ends.open_end(body.codec, code, body.scan, body.start) is not None:
            self._open_ends.add(body)
        instructions = undecoded.without_data(body.code, body.scan)
        return body, registers.measure(body.codec, instructions, fields, self.module.target)

    def text(self) -> Iterator[bytes]:
        target = self._target(self.module.wave_size)
        yield from self.source(target, None if self._is_whole else list(self._bodies))
        if not self._is_whole:
            entries = [body.function.location for bodies in self._bodies.values() for body in bodies]
            for each in filter(None, map(self._descriptors.get, entries)):
                yield f"\n{quote(each.name + '.kd')}:\n{INDENT}{self._descriptor(each).text}\n".encode()

    def _target(self, wave_size: int) -> str:
        features = self.module.features(wave_size)
        return self.module.target.id + f', "{features}"' * bool(features)

    # Naming places.

    def label(self, index: int, offset: int, kind: str = "", layer: Layer = Layer.LABEL) -> str:
        """A relocation inside an instruction or a descriptor is found from the start of that."""
        start, bodies = offset, self._bodies.get(index, []) if kind == "at" else []
        if kind == "at" and (index, offset) in self._entry_fields:
            start -= descriptor.ENTRY_OFFSET
        elif position := bisect_right(bodies, offset, key=lambda body: body.function.start):
            start = bodies[position - 1].instruction_at(offset)
        return super().label(index, start, kind, layer) + f" + {offset - start}" * (start != offset)

    def addend_options(
        self, symbol: Symbol | None, kind: int, addend: int, where: tuple[int, int] | None
    ) -> list[str]:
        """The addend of a distance includes how far its field is from the place that the distance is from."""
        if symbol and where:
            if found := self._literals.get(Location(*where)):
                target = self._sum(symbol, addend - (where[1] - found.origin))
                field = self.label(*where, "at", Layer.TAG)
                return [f"to={target} + ({field} - {self._origin(where[0], found)})"]
            if where in self._entry_fields:
                return [
                    f"to={self._sum(symbol, addend - descriptor.ENTRY_OFFSET)} + {descriptor.ENTRY_OFFSET}"
                ]
            if kind in DIALECT.address_sizes and addend and self.place_of(symbol):
                return [f"to={self._sum(symbol, addend)}"]
        return super().addend_options(symbol, kind, addend, where)

    def _sum(self, symbol: Symbol, addend: int) -> str:
        """An expression for a symbol's value plus `addend`: a label, wherever one can stand."""
        start = self.place_of(symbol)
        if start and self.can_label(start[0], start[1] + addend):
            return self.name(start[0], start[1] + addend)
        return f"{self.name(*start)} + {addend}" if start else str((symbol.value + addend) % (1 << 64))

    def relocation_target(self, kind: int, index: int, offset: int) -> str:
        return self.name(index, offset)

    def _find_relocated(self) -> None:
        for index, relocations in self.relocations.items():
            table = self.sections[index]
            for relocation in relocations if self.module.is_pending(table) else ():
                offset, kind, number, _ = relocation
                where = self.locate(offset) if self.has_addresses else (table.info, offset)
                if where and where[0] in self._bodies:
                    name = self.symbol_names[table.link][number] if number else ""
                    comment = f"  // {DIALECT.relocation_types.spell(kind)} {name}"
                    self._relocated.setdefault(where[0], {})[where[1]] = comment
                    code = self.elf.contents(self.sections[where[0]])
                    if not self.has_addresses and (blank := replaced(code, relocation)):
                        self.insert(where[0], 0, f"{INDENT}.placeholder {blank:#x}\n", Layer.HEADING)
                elif where and self.can_label(*where):
                    self._relocated.setdefault(where[0], {})[where[1]] = ""

    def _name_places(self, index: int, body: Body) -> None:
        function = body.function
        self._labels[body], self._operands[body] = {}, {}
        if function.names and quote(function.names[0]) != function.names[0]:
            self.insert(index, function.start, f"// {printable(function.names[0])}\n", Layer.HEADING)
        if body.code:
            used = ", ".join(f"{file}={n}" for file, n in self._usage[body]._asdict().items() if n)
            self.insert(index, body.start, f"{INDENT}.registers {used}".rstrip() + "\n", Layer.SYMBOL)
            if body in self._open_ends:
                self.insert(index, body.start, f"{INDENT}.open_end\n", Layer.SYMBOL)
            if self._kernel_fields.get(function.location, {}).get("user_sgpr_kernarg_preload_length"):
                self._pin_second_entry(index, body)
        for offset, target in body.scan.targets:
            if target not in self._labels[body]:
                if place := self._place(index, target):
                    self._labels[body][target] = self.name(*place)
                else:
                    self._pin_all(index, offset, "branch")
        for found in body.pc_relative:
            relocated = self._relocated.get(index, {})
            if not any(operand.offset + WORD in relocated for operand in found.operands):
                self._name_distance(index, body, found)
        for offset in islice(body.hidden_addresses(), 1):
            self._pin_all(index, offset, "code hidden in the words")

    def _pin_second_entry(self, index: int, body: Body) -> None:
        start, entry = body.function.start, body.function.start + _PRELOAD_PROLOGUE
        if entry < body.stop and body.instruction_at(entry) == entry:
            reason = "a wave with preloaded arguments starts here; make up for it in the s_nop lines above"
            self.pin(index, entry, reason, origin=(self.name(index, start), start))

    def _place(self, index: int, offset: int) -> tuple[int, int] | None:
        """What lies `offset` bytes from the start of a section, which may be in another."""
        if self.can_label(index, offset):
            return index, offset
        return self.locate(self.base(index) + offset) if self.has_addresses else None

    def _origin(self, index: int, found: PcRelative) -> str:
        return f"({self.label(index, found.offset, 'pc', Layer.TAG)} + {found.origin - found.offset})"

    def _name_distance(self, index: int, body: Body, found: PcRelative) -> None:
        target = None if found.distance is None else self._expression(index, found.origin + found.distance)
        if target is None or found.distance is None:
            return self._pin_all(index, found.offset, found.mnemonic)
        origin = self._origin(index, found)
        for each in found.operands:
            expression = each.expression(target, origin)
            self._operands[body][each.offset] = (
                f"{each.size_mark}({expression})" if each.size_mark else expression
            )
        if found.has_fixed_sign:
            side, test = ("before", "<") if found.distance < 0 else ("after", ">=")
            line = f'{INDENT}.assert {target} - {origin} {test} 0, "this address must stay {side} the code"\n'
            self.insert(index, found.offset, line, Layer.LABEL)
        return None

    def _expression(self, index: int, offset: int) -> str | None:
        """A name for an address in code or data, or for one just outside a section of data."""
        place = self._place(index, offset)
        if place and self.sections[place[0]].type in (records.SHT_PROGBITS, records.SHT_NOBITS):
            return self.name(*place)
        if not self.has_addresses:
            return None
        address, near = self.base(index) + offset, []
        for other in self._data_sections():
            edge = 0 if address < self.base(other) else self.sections[other].size
            near.append((abs(beyond := address - self.base(other) - edge), other, edge, beyond))
        if not near or min(near)[0] > _MAX_OVERSHOOT:
            return None
        _, other, edge, beyond = min(near)
        return f"({self.name(other, edge)} {'-' if beyond < 0 else '+'} {abs(beyond)})"

    def _data_sections(self) -> list[int]:
        return [
            index
            for index in self.indices(records.SHT_PROGBITS, records.SHT_NOBITS)
            if self.sections[index].flags & records.SHF_ALLOC
            and not self.is_code(index)
            and self.can_label(index, 0)
        ]

    def _pin_all(self, index: int, offset: int, what: str) -> None:
        """An address that is not understood may lead anywhere, so nothing may move."""
        reason = f"the address that the {what} at {self.base(index) + offset:#x} leads to cannot be followed"
        self.pin(index, offset, reason)
        if index in self._pinned:
            return
        self._pinned.add(index)
        for body in self._bodies[index]:
            self.pin(index, body.stop, reason, Layer.END)
        others = [*self._data_sections(), *self._bodies] if self.has_addresses else []
        for other in filter(index.__ne__, others):
            size = self.sections[other].size
            self.pin(other, size, reason, Layer.HEADING if other in self._bodies else Layer.END)
            distance = (
                f"{self.label(other, 0)} - {self.label(index, 0)} == {self.base(other) - self.base(index)}"
            )
            problem = quote_bytes(encode_name(f"the edit moves {self.sections[other].name}, but {reason}"))
            self.insert(index, offset, f"{INDENT}.assert {distance}, {problem}\n", Layer.HEADING)

    def _follow_side_table(self, index: int) -> None:
        if not self.can_label(index, 0):
            return
        if (fields := side_tables.stack_size_fields(self, index)) is not None:
            self._fields[index] = fields
            return
        reason = f"the addresses in {self.sections[index].name} cannot follow"
        for code in set(side_tables.described(self, index, len(self._relocated.get(index, ())))):
            for body in self._bodies.get(code, ()):
                self.pin(code, body.stop, reason, Layer.END)
            if self.has_addresses and code in self._bodies:
                problem = quote_bytes(encode_name(f"the edit moves {self.sections[code].name}, but {reason}"))
                line = f"{INDENT}.assert {self.label(code, 0)} == {self.base(code):#x}, {problem}\n"
                self.insert(code, 0, line, Layer.HEADING)

    def _add_descriptor(self, each: Descriptor) -> None:
        """One that follows other data stays aligned when that is edited."""
        index, offset = each.location
        fields = self._fields.setdefault(index, {})
        fields[offset] = self._descriptor(each)
        follows_data = offset and offset - descriptor.SIZE not in fields and not self.is_code(index)
        if follows_data and (offset | self.sections[index].align) % descriptor.SIZE == 0:
            self.insert(index, offset, f"{INDENT}.balign {descriptor.SIZE}\n", Layer.PADDING)

    def _descriptor(self, each: Descriptor) -> Field:
        index, offset = each.location
        fields = descriptor.unpack(each.data, self.module.target.processor)
        is_relocated = offset + descriptor.ENTRY_OFFSET in self._relocated.get(index, {})
        is_computed = each.entry and not is_relocated and (self.has_addresses or each.entry.section == index)
        if not is_computed:
            fields["entry_offset"] = descriptor.entry_distance(each.data)
        lines = [f".kernel_descriptor {self.name(*each.entry) if each.entry else ''}".rstrip()]
        lines += [
            f"{INDENT}.{name} {hex(n) if name.startswith('reserved') else n}" for name, n in fields.items()
        ]
        return Field(descriptor.SIZE, f"\n{INDENT}".join([*lines, ".end_kernel_descriptor"]))

    def _check_addresses(self) -> bool:
        """Whether the builder would give the sections their addresses again. If not, they are pinned."""
        keys = [
            key for key, placement in self._placements.items() if not placement.same_as and key != layout.END
        ]
        parts = [self._parts[key] for key in keys]
        held = [
            (segment, [parts[i] for i in layout.find_span(segment, parts, True) if keys[i][0] != "@"])
            for segment in self.elf.segments
            if segment.type == records.PT_LOAD and self.has_addresses
        ]
        if list(segments.assign(held)) == [sections for _, sections in held]:
            return True
        for index in (*self._data_sections(), *self._bodies):
            self.pin(index, self.sections[index].size, "the sections' addresses follow no rule that is known")
        return False

    # Writing.

    def header_options(self) -> dict[str, str]:
        return super().header_options() | ({} if self._has_usual_addresses else {"addresses": "fixed"})

    def rank(self, index: int) -> int:
        """The loader's tables go with those of ELF itself, and the long metadata after the descriptors."""
        kind = self.sections[index].type
        is_table = kind in (records.SHT_DYNAMIC, records.SHT_HASH, records.SHT_GNU_HASH)
        return 3 if is_table else 2 if kind == records.SHT_NOTE else super().rank(index)

    def body(self, index: int) -> Text:
        kind = self.sections[index].type
        if index in self._bodies:
            return b"".join(self._code(index))
        if kind in (records.SHT_HASH, records.SHT_GNU_HASH) and not self.marks(index):
            return dynamic.hash_table_line(self, index) or super().body(index)
        if index in self._note_fields:
            return self.data(index, self._note_fields[index])
        return self.data(index, self._fields[index]) if index in self._fields else super().body(index)

    @cached_property
    def _note_fields(self) -> dict[int, dict[int, Field]]:
        """The first block of metadata follows the names on which all of them and the symbols disagree."""
        notes = {i: list(self._notes(i)) for i in self.indices(records.SHT_NOTE) if not self.marks(i)}
        documents = [metadata.decode(packed) for each in notes.values() for _, _, packed in each]
        tables = [table for kind in kernel_names.TABLES for table in self.elf.of_type(kind)]
        sides = kernel_names.unmatched(documents, self.elf.symbols(tables[0])) if tables and documents else ()
        lead = "".join(
            f".unmatched {quote_bytes(encode_name(name))}\n{INDENT}" for side in sides for name in side
        )
        fields: dict[int, dict[int, Field]] = {index: {} for index in notes}
        for index, each in notes.items():
            for offset, field, _ in each:
                fields[index][offset], lead = field._replace(text=lead + field.text), ""
        return fields

    def _notes(self, index: int) -> Iterator[tuple[int, Field, bytes]]:
        """The offset, text and MessagePack of each note that can be written as YAML."""
        data, offset = bytes(self.elf.contents(self.sections[index])), 0
        try:
            notes = self.elf.notes(self.sections[index])
        except FormatError:
            return
        for note in notes:
            if not data.startswith(packed := pack_note(note), offset):
                return
            text = metadata.to_yaml(note.data) if metadata.is_metadata(note) else None
            if text and ".end_metadata" not in text.lower():
                yield offset, Field(len(packed), f".metadata\n{text}{INDENT}.end_metadata"), note.data
            offset += len(packed)

    def _code(self, index: int) -> Iterator[bytes]:
        bodies, (closing, marks) = self._bodies[index], self._split_marks(index)
        relocated, remarks = self._relocated.get(index, {}), self._remarks(index) if self._remarks else {}
        offsets, commented = sorted({*closing, *marks}), sorted({*relocated, *remarks})
        successors = {body: following.function for body, following in pairwise(bodies)}

        def text(body: Body) -> bytes:
            start, limit, following = body.function.start, body.function.limit, successors.get(body)
            own = {at: closing.get(at, "") + marks.get(at, "") for at in between(offsets, start, limit)}
            if start > 0:  # what ends here belongs to the function before
                own[start] = marks.get(start, "")
            comments: dict[int, str] = {}
            for at in between(commented, start, limit):
                line = body.instruction_at(at)
                comments[line] = comments.get(line, "") + remarks.get(at, "") + relocated.get(at, "")
            fields = self._fields.get(index, {})
            labels, operands = self._labels[body], self._operands[body]
            if (index, body.start) in self.revisions:
                code = self.revised(index, body.start, body.padding_start(own), labels, operands)
            else:
                code = body.text("exact", own, fields, labels, operands, comments)
            padding, end = "".join(body.padding(body.padding_start(own), following)), closing.get(limit, "")
            tail = padding + end if body.stop < limit else end + padding
            tail += "\n" if following else marks.get(limit, "")
            return (_TAG.sub(rb"\1 ", code) if body.pc_relative or self.relocations else code) + tail.encode()

        wave_size = self.module.wave_size
        texts = in_order(text, bodies, lambda body: len(body.code))
        for body, each in zip(bodies, texts, strict=True):
            if wave_size != (wave_size := body.function.wave_size):
                yield f".target {self._target(wave_size)}\n".encode()
            yield each
        if wave_size != self.module.wave_size:
            yield f".target {self._target(self.module.wave_size)}\n".encode()

    def _split_marks(self, index: int) -> tuple[dict[int, str], dict[int, str]]:
        """By offset, the lines that belong to what ends there, and the others: padding goes between."""
        closing = {
            offset: "".join(line for line, layer in lines.items() if layer == Layer.END)
            for offset, lines in self._marks.get(index, {}).items()
            if Layer.END in lines.values()
        }
        return closing, {
            at: lines.removeprefix(closing.get(at, "")) for at, lines in self.marks(index).items()
        }
