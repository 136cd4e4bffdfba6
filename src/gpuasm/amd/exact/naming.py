"""Gives a label to every address of a code object that an edit may move."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import filterfalse

from gpuasm.amd.binary import descriptor
from gpuasm.amd.binary.addresses import Reference
from gpuasm.amd.binary.bodies import Body
from gpuasm.amd.binary.codeobject import Descriptor, Function, Location
from gpuasm.amd.binary.lift import LiftedCodeObject
from gpuasm.amd.exact import dynamic, parameters, registers, segments, side_tables
from gpuasm.amd.exact.dialect import DIALECT
from gpuasm.amd.isa.lengths import WORD
from gpuasm.elf import records
from gpuasm.elf.records import Symbol, encode_name
from gpuasm.errors import printable
from gpuasm.exact import layout
from gpuasm.exact.data import INDENT, Field
from gpuasm.exact.places import BranchLabels, Layer
from gpuasm.exact.printer import Printer
from gpuasm.exact.view import View
from gpuasm.isa import errata
from gpuasm.source.signature import Parameter
from gpuasm.source.statement import quote, quote_bytes

#: How far outside its table a compiler may fold a constant index into an address.
_MAX_OVERSHOOT = 1 << 16
UNPADDED_LINE = f"{INDENT}{errata.UNPADDED}\n"


def _registers_line(body: Body) -> str:
    options = [f"{file}={count}" for file, count in body.routine.counts._asdict().items() if count]
    if registers.may_lack_room_for_vcc(body.routine):
        options.append("vcc=1")
    return f"{INDENT}.registers {', '.join(options)}".rstrip() + "\n"


class Naming(Printer):
    """The labels, pins and fields of a code object; or, with `functions`, only those that these need."""

    def __init__(self, module: LiftedCodeObject, functions: Sequence[Function] | None, view: View) -> None:
        self.module = module
        self._bodies: dict[int, list[Body]] = {}
        for function in module.functions if functions is None else functions:
            self._bodies.setdefault(function.section, []).append(Body(module, function))
        self._fields: dict[int, dict[int, Field]] = {}
        self._labels: dict[Body, dict[int, str]] = {}
        self._operands: dict[Body, dict[int, str]] = {}
        #: Where relocations are yet to be applied, with a comment for each.
        self._relocated: dict[int, dict[int, str]] = {}
        self._pinned: set[int] = set()
        self._entry_fields = {each.entry_field for each in module.descriptors}
        #: The parameters that edits add, by the symbol of the kernel's descriptor.
        self._added: dict[str, Sequence[Parameter]] = {}
        for routine in module.routines if view.revisions else ():
            revision = view.revisions.get((routine.section, routine.offset))
            if revision and revision.parameters:
                self._added[routine.descriptors[0].symbol] = revision.parameters
        super().__init__(module.elf, DIALECT, view)
        self._name_all_places()
        self._has_usual_addresses = self._check_addresses()

    def _name_all_places(self) -> None:
        self._find_relocated()
        for index, bodies in self._bodies.items():
            if not self.can_label(index, 0):
                raise self.elf.damage(self.sections[index].offset, "this code overlaps another section")
            for body in bodies:
                self._name_places(index, body)
        for each in self.module.descriptors:
            self._add_descriptor(each)
        for index in self.indices(records.SHT_DYNAMIC):
            self._fields[index] = dict(dynamic.entry_fields(self, index))
        for index in side_tables.candidates(self):
            self._follow_side_table(index)

    @cached_property
    def _literals(self) -> dict[Location, tuple[Body, Reference]]:
        """The computed address that each literal is a part of, by the literal's place."""
        found = {}
        for index, bodies in self._bodies.items():
            for body in bodies:
                for reference in body.references:
                    for part in reference.parts:
                        found[Location(index, body.offset_of(part.instruction) + WORD)] = body, reference
        return found

    def label(self, index: int, offset: int, kind: str = "", layer: Layer = Layer.LABEL) -> str:
        """A relocation inside an instruction or a descriptor is found from the start of that."""
        start = offset
        if kind == "at" and (index, offset) in self._entry_fields:
            start -= descriptor.ENTRY_OFFSET
        elif kind == "at" and index in self._bodies:
            bodies = self._bodies[index]
            position = bisect_right(bodies, offset, key=lambda body: body.function.start)
            start = bodies[position - 1].instruction_at(offset) if position else offset
        name = super().label(index, start, kind, layer)
        return name if start == offset else f"{name} + {offset - start}"

    def addend_options(
        self, symbol: Symbol | None, kind: int, addend: int, where: tuple[int, int] | None
    ) -> list[str]:
        """The addend of a distance includes how far its field is from the place that the distance is from."""
        if symbol and where:
            if where in self._literals:
                body, reference = self._literals[Location(*where)]
                target = self._sum(symbol, addend - (body.base + where[1] - reference.origin))
                field = self.label(*where, "at", Layer.TAG)
                return [f"to={target} + ({field} - {self._origin(body, reference)})"]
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
            if not self.module.is_pending(table):
                continue
            for offset, kind, number, _ in relocations:
                where = self.locate(offset) if self.has_addresses else (table.info, offset)
                if where and where[0] in self._bodies:
                    name = self.symbol_names[table.link][number] if number else ""
                    comment = f"  // {DIALECT.relocation_types.spell(kind)} {name}"
                    self._relocated.setdefault(where[0], {})[where[1]] = comment
                elif where and self.can_label(*where):
                    self._relocated.setdefault(where[0], {})[where[1]] = ""

    def _name_places(self, index: int, body: Body) -> None:
        function = body.function
        self._labels[body] = {}
        self._operands[body] = {}
        if function.names and quote(function.names[0]) != function.names[0]:
            self.insert(index, function.start, f"// {printable(function.names[0])}\n", Layer.HEADING)
        if body.routine.data:
            self.insert(index, body.start, _registers_line(body), Layer.SYMBOL)
            if any(each.fields.get("user_sgpr_kernarg_preload_length") for each in body.routine.descriptors):
                self._pin_second_entry(index, body)
        # Most branches stay within their function, and `_branch_labels` names those.
        is_plain = not body.routine.has_data and (index, body.start) not in self.revisions
        inside = range(body.start + 1, body.stop if is_plain else 0)
        for target in filterfalse(inside.__contains__, body.branches):
            place = self._place(index, target)
            if place:
                self._labels[body][target] = self.name(*place)
            else:
                self._pin_all(index, body.branches[target], "branch")
        faulty = errata.faulty_distance(body.codec.arch)
        if faulty:
            for at, target in body.routine.scan.targets:
                if target - at == faulty:
                    self.insert(index, at - body.base, UNPADDED_LINE, Layer.TAG)
        relocated = self._relocated.get(index, {})
        for reference in body.references:
            if not any(body.offset_of(part.instruction) + WORD in relocated for part in reference.parts):
                self._name_distance(index, body, reference)
        hidden = body.hidden_address()
        if hidden is not None:
            self._pin_all(index, hidden, "code hidden in the words")

    def _branch_labels(self, index: int, body: Body) -> BranchLabels:
        """A branch that leads out of the file keeps its number."""
        named = self._labels[body]
        inside = {target for target in body.branches if body.start < target < body.stop}
        rest = self.branch_labels(index, inside.difference(named))
        return rest._replace(named=named | rest.named)

    def _pin_second_entry(self, index: int, body: Body) -> None:
        start, entry = body.function.start, body.function.start + descriptor.PRELOAD_PROLOGUE
        if entry < body.stop and body.instruction_at(entry) == entry:
            reason = "a wave with preloaded arguments starts here; make up for it in the no-ops above"
            self.pin(index, entry, reason, origin=(self.name(index, start), start))

    def _place(self, index: int, offset: int) -> tuple[int, int] | None:
        """What lies `offset` bytes from the start of a section, which may be in another."""
        if self.can_label(index, offset):
            return index, offset
        return self.locate(self.base(index) + offset) if self.has_addresses else None

    def _origin(self, body: Body, reference: Reference) -> str:
        label = self.label(body.function.section, body.offset_of(reference.instruction), "pc", Layer.TAG)
        return f"({label} + {reference.origin - body.routine.address_of(reference.instruction)})"

    def _name_distance(self, index: int, body: Body, reference: Reference) -> None:
        offset = body.offset_of(reference.instruction)
        target = None if reference.target is None else self._expression(index, reference.target - body.base)
        if target is None or reference.target is None:
            self._pin_all(index, offset, body.routine.mnemonic(reference.instruction))
            return
        origin = self._origin(body, reference)
        for part in reference.parts:
            literal = part.expression(target, origin)
            self._operands[body][body.offset_of(part.instruction)] = (
                f"{part.size_mark}({literal})" if part.size_mark else literal
            )
        if reference.has_fixed_sign:
            side, test = ("before", "<") if reference.target < reference.origin else ("after", ">=")
            line = f'{INDENT}.assert {target} - {origin} {test} 0, "this address must stay {side} the code"\n'
            self.insert(index, offset, line, Layer.LABEL)

    def _expression(self, index: int, offset: int) -> str | None:
        """A name for an address in code or data, or for one just outside a section of data."""
        place = self._place(index, offset)
        if place and self.sections[place[0]].type in (records.SHT_PROGBITS, records.SHT_NOBITS):
            return self.name(*place)
        if not self.has_addresses:
            return None
        address = self.base(index) + offset
        near = []
        for other in self._data_sections():
            edge = 0 if address < self.base(other) else self.sections[other].size
            beyond = address - self.base(other) - edge
            near.append((abs(beyond), other, edge, beyond))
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
        fields = side_tables.stack_size_fields(self, index)
        if fields is not None:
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
        fields = dict(each.fields)
        if each.symbol in self._added:
            fields["kernarg_size"] = parameters.segment_size(self._added[each.symbol])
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
