"""Finds the fields of a form by experiment on its example.

The engine's spans give the bits of each register and number. A table may reach the rest of its text through
any tree of guards, so each other bit is flipped to see what it changes, and the groups that result are run
through all their values. A value counts only if it leaves the instruction in the same reference form.
"""

import re
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from gpuasm.isa._engine import Span
from gpuasm.isa.codec import Codec
from gpuasm.isa.fields import Field, Kind, Slices, Value, each_bit, in_runs, place, slices_of
from gpuasm.isa.notation import Line, Notation, Piece, is_unnamed

_NUMBERS = {"number": "int", "float": "float", "target": "target", "literal": "literal"}
_SIGNS = {"neg", "abs", "not", "inv", "sext"}
#: The widest group whose values are listed, and the longest list that is not folded into runs.
_LISTED_BITS, _UNFOLDED = 10, 32
#: A number with such a spelling for some of its values has them listed.
_NAME = re.compile(r"[A-Z]{2}")
#: Follows each probe, for one that grows a literal.
_LITERAL = bytes.fromhex("78563412") * 2


class Layout(NamedTuple):
    """Fields in the order of their lowest bits, and each one's place in the example's text.

    Places count from the end of the mnemonic, so that forms which differ only in opcode can share a layout.
    """

    fields: tuple[Field, ...]
    places: tuple[tuple[int, int], ...]


class _Group:
    """A field in the making."""

    def __init__(self, kind: Kind, name: str, start: int, end: int, operand: int | None = None) -> None:
        self.kind, self.name, self.start, self.end, self.operand = kind, name, start, end, operand
        self.mask = 0
        #: The node that reads the group as a register or a number.
        self.leaf: Span | None = None

    @property
    def slices(self) -> Slices:
        own = self.leaf.field if self.leaf and self.leaf.mask == self.mask else None
        return own[0] if own else slices_of(self.mask)


def lay_out(codec: Codec, notation: Notation, number: int, code: bytes) -> Layout:
    """`code` is an instruction of the table's form `number`."""
    return _Survey(codec, notation, number, code).layout()


class _Survey:
    def __init__(self, codec: Codec, notation: Notation, number: int, code: bytes) -> None:
        self.codec, self.notation, self.number, self.code = codec, notation, number, code
        self.word, everything = int.from_bytes(code, "little"), (1 << 8 * len(code)) - 1
        self.line = notation.split(codec, code, codec.engine.text(code))
        self.classes = list(map(notation.form_class, self.line.operands))
        self.lines: dict[str, Line | None] = {self.line.text: self.line}
        self.spans = [(span.node, span) for span in codec.engine.spans(code)]
        self.pattern = codec.table.pattern(number)[1] & everything
        #: Bits with one legal value, and bits that change nothing.
        self.fixed, self.silent = 0, 0
        self.groups: dict[Hashable, _Group] = {}
        self.free = everything & ~self.pattern & ~sum(notation.SCHEDULING.values())
        owners = (s for node, s in self.spans if node == "operand" and "modifier" in (s.label, s.kind))
        self.owners = sorted(((s.mask, s) for s in owners), key=lambda pair: pair[0].bit_count())

    def layout(self) -> Layout:
        self._claim_numbers()
        self._flip_the_rest()
        self._join_cores()
        self._widen_modifiers()
        placed = [(field, group) for group in self.groups.values() if (field := self._field(group))]
        names = (f"mod{number}" for number in count(1))
        origin, found = self.line.name.end, []
        for field, group in sorted(placed, key=lambda pair: (pair[1].start, pair[0].slices)):
            field = field if field.name else field._replace(name=next(names))
            found.append((field, (group.start - origin, group.end - origin)))
        found += [(field, (0, 0)) for field in self._plain_fields()]
        found.sort(key=lambda pair: min(pair[0].slices))
        return Layout(tuple(_distinct([field for field, _ in found])), tuple(at for _, at in found))

    def _claim_numbers(self) -> None:
        for node, span in self.spans:
            if (node in _NUMBERS or node in ("register", "const")) and (mask := span.mask & self.free):
                start = span.start
                for position, piece in enumerate(self.line.operands):
                    if piece.start <= start < piece.end:
                        group = self._group(span, "operand", piece.role, start, span.end, position)
                        group.mask, group.leaf = mask, span
                        self.free &= ~mask
        for mask, owner in self.owners:  # a list of numbers, such as `dpp8:[...]`
            inside = [s for node, s in self.spans if node == "number" and owner.start <= s.start < owner.end]
            if len(inside) > 1 and sum(s.mask for s in inside) == mask == mask & self.free:
                for position, span in enumerate(inside if mask.bit_count() > _LISTED_BITS else ()):
                    group = self._group(span, "modifier", f"{owner.label}[{position}]", span.start, span.end)
                    group.mask, group.leaf = span.mask, span
                    self.free &= ~span.mask

    def _flip_the_rest(self) -> None:
        bits = list(each_bit(self.free))
        for bit, (code, text) in zip(bits, self._probe([self.word ^ bit for bit in bits]), strict=True):
            if text == self.line.text:
                self.silent |= bit
            elif line := self._line(code, text):
                self._changed_by(bit, line).mask |= bit
            else:
                self.fixed |= bit

    def _changed_by(self, bit: int, line: Line) -> _Group:
        own = self.line
        if line.guard.text != own.guard.text:
            return self._group("guard", "guard", "guard", 0, own.guard.end)
        if _texts(line.modifiers) == _texts(own.modifiers):
            for position, (piece, other) in enumerate(zip(own.operands, line.operands, strict=True)):
                if piece.text != other.text:
                    (core, marks), (new_core, new_marks) = map(
                        self.notation.undecorate, _texts((piece, other))
                    )
                    where = piece.start, piece.end, position
                    if core != new_core:
                        return self._group(("core", position), "operand", piece.role, *where)
                    flag = min(_SIGNS & (set(marks) ^ set(new_marks)), default="suffix")
                    return self._group((flag, position), "flag", f"{piece.role}.{flag}", *where)
        if owner := next((span for mask, span in self.owners if mask & bit), None):
            return self._modifier(owner)
        gone = [piece for piece in own.modifiers if piece.text not in _texts(line.modifiers)]
        start, end = (gone[0].start, gone[-1].end) if gone else (own.name.end, own.name.end)
        return self._group(("modifier", start if gone else -bit), "modifier", "", start, end)

    def _modifier(self, owner: Span) -> _Group:
        name = "" if owner.label == "modifier" else owner.label
        return self._group(owner, "modifier", name, owner.start, owner.end)

    def _group(
        self, key: Hashable, kind: Kind, name: str, start: int, end: int, operand: int | None = None
    ) -> _Group:
        if key not in self.groups:
            self.groups[key] = _Group(kind, name, start, end, operand)
        return self.groups[key]

    def _join_cores(self) -> None:
        """Makes one field of a register's number and the bit that picks its file, or names several parts."""
        for position, piece in enumerate(self.line.operands):
            parts = {
                key: g for key, g in self.groups.items() if g.operand == position and g.kind == "operand"
            }
            leaves = [group for group in parts.values() if group.leaf]
            mask = sum(group.mask for group in parts.values())
            if len(leaves) == 1 and len(parts) == 2 and mask.bit_count() <= _LISTED_BITS:
                leaves[0].mask = mask
                del self.groups["core", position]
            elif len(parts) > 1:
                for group in parts.values():
                    group.name += "." + self.notation.part_name(piece, group.start, group.end)

    def _widen_modifiers(self) -> None:
        """A bit that does nothing alone, or is refused alone, may still count beside a modifier's others."""
        for mask, owner in self.owners:
            if extra := mask & (self.fixed | self.silent):
                self._widen(self._modifier(owner), extra)
        for group in self.groups.values():
            beside = group.mask << 1 | group.mask >> 1
            if group.kind == "modifier" and not group.leaf:
                self._widen(group, beside & self.silent)
            elif group.name.endswith(".suffix") or (group.kind == "operand" and not group.leaf):
                self._widen(group, beside & (self.silent | self.fixed))

    def _widen(self, group: _Group, extra: int) -> None:
        if not extra or (group.mask | extra).bit_count() > _LISTED_BITS:
            return
        words = _each_word(self.word, slices_of(group.mask | extra))
        probes = zip(words, self._probe(words), strict=True)
        texts = {word: text for word, (code, text) in probes if self._line(code, text)}
        for bit in each_bit(extra):
            varies = any((word ^ self.word) & bit for word in texts)
            if varies and any(texts.get(word ^ bit) != text for word, text in texts.items()):
                group.mask |= bit
                self.fixed, self.silent = self.fixed & ~bit, self.silent & ~bit

    def _field(self, group: _Group) -> Field | None:
        if not group.mask:
            return None
        leaf = group.leaf = group.leaf or self._omitted_number(group)
        field = Field(group.name, group.kind, group.slices, group.operand)
        if leaf and leaf.mask == group.mask and (own := leaf.field):
            file = leaf.label if leaf.node == "register" and self.notation.PLAIN_NUMBERS else ""
            if number := _NUMBERS.get(leaf.node, file):
                field = field._replace(type=number, signed=own[1], scale=own[2], bias=own[3])
        if field.width > _LISTED_BITS or (field.type and self.notation.PLAIN_NUMBERS):
            return field
        probes = self._probe(_each_word(self.word, field.slices))
        values = (
            self._operand_values(group, probes) if group.operand is not None else self._values(group, probes)
        )
        if field.type and not any(_NAME.search(value.text) for value in values):
            return field
        spelled = {value.text for value in values} - {""}
        name = spelled.pop().lstrip(".") if len(spelled) == 1 and not field.name else field.name
        return field._replace(name=name, values=values)

    def _omitted_number(self, group: _Group) -> Span | None:
        """The node of a number that is outside the operands, or that the example leaves out."""
        if group.kind == "guard" or group.mask.bit_count() < 2:
            return None
        spans = self.codec.engine.spans(self._probe([self.word ^ group.mask & -group.mask])[0][0])
        return next((span for span in spans if span.node in _NUMBERS and span.mask == group.mask), None)

    def _operand_values(self, group: _Group, probes: list[tuple[bytes, str]]) -> tuple[Value, ...]:
        assert group.operand is not None
        piece, size = self.line.operands[group.operand], len(self.code)
        before, after = self.line.text[: piece.start], self.line.text[piece.end :]
        spellings = []
        for raw, (code, text) in enumerate(probes):
            spelled = text.removeprefix(before).removesuffix(after)
            if len(code) > size:
                spellings.append((raw, "literal"))
            elif spelled and " " not in spelled and len(spelled) == len(text) - len(before) - len(after):
                if _class_of(self.notation.form_class, spelled, piece.role) == self.classes[group.operand]:
                    spellings.append((raw, spelled))  # far quicker than taking the line apart
            elif line := self._line(code, text):
                spellings.append((raw, line.operands[group.operand].text))
        return in_runs(tuple(spellings))

    def _values(self, group: _Group, probes: list[tuple[bytes, str]]) -> tuple[Value, ...]:
        """Those of a guard or a modifier."""
        if len(probes) > _UNFOLDED and (quick := self._isolated_values(group, probes)):
            return quick
        lines = {raw: line for raw, probe in enumerate(probes) if (line := self._line(*probe))}
        if group.kind == "guard":
            return in_runs(tuple((raw, line.guard.text) for raw, line in lines.items()))
        spellings = tuple((raw, self._modifier_text(group, line)) for raw, line in lines.items())
        if len(spellings) > _UNFOLDED:
            return in_runs(spellings)
        notes = self._notes([probes[raw][0] for raw in lines], list(lines.values()))
        return tuple(Value(*pair, *pair, note=note) for pair, note in zip(spellings, notes, strict=True))

    def _isolated_values(self, group: _Group, probes: list[tuple[bytes, str]]) -> tuple[Value, ...]:
        """The many values of a modifier that changes no text but its own; none if it does."""
        before, after = self.line.text[: group.start].rstrip(), self.line.text[group.end :]
        texts = [(raw, text) for raw, (_, text) in enumerate(probes) if text and not is_unnamed(text)]
        if len(texts) <= _UNFOLDED or not all(t.startswith(before) and t.endswith(after) for _, t in texts):
            return ()
        return in_runs(
            tuple((raw, text[len(before) : len(text) - len(after)].strip()) for raw, text in texts)
        )

    def _modifier_text(self, group: _Group, line: Line) -> str:
        """The modifiers of `line`, less those that other fields give the example."""
        modifiers = _texts(line.modifiers)
        for piece in self.line.modifiers:
            if piece.start < group.start and piece.text in modifiers:
                modifiers.remove(piece.text)
            elif piece.start >= group.end and piece.text in modifiers:
                del modifiers[-1 - modifiers[::-1].index(piece.text)]
        return ("" if self.notation.DOTTED else " ").join(modifiers)

    def _notes(self, codes: list[bytes], lines: list[Line]) -> list[str]:
        """For each of a modifier's values, what it does to the width or the spelling of registers."""
        registers = [group for group in self.groups.values() if group.leaf and group.leaf.node == "register"]
        names = {group.mask: group.name for group in registers}
        positions = sorted({group.operand or 0 for group in registers})
        effects = map(self.codec.engine.effects, codes)
        widths = [{mask: width for _, _, width, _, mask in each if mask in names} for each in effects]
        varying = [mask for mask in names if len({each[mask] for each in widths if mask in each}) > 1]
        notes = []
        for own, line in zip(widths, lines, strict=True):
            pairs = ((line.operands[at], self.line.operands[at]) for at in positions)
            respelled = [f"{new.role} is {new.text}" for new, old in pairs if new.text != old.text]
            resized = [f"{names[mask]} x{own[mask]}" for mask in varying if mask in own]
            notes.append(", ".join(respelled or resized))
        return notes

    def _plain_fields(self) -> Iterator[Field]:
        opcode = self.notation.opcode(self.codec.table.traits(self.number), self.pattern)
        if opcode:
            yield Field("opcode", "opcode", opcode)
        for run in slices_of(self.pattern & ~place(opcode, -1) | self.fixed):
            yield Field("fixed", "fixed", (run,))
        if control := self.notation.control(self.word):
            word = self.notation.with_control(self.word, control._replace(stall=1))  # legal with either yield
            for name, mask in self.notation.SCHEDULING.items():
                flips = [each ^ bit for each in (word, self.word) for bit in each_bit(mask)]
                is_free = any(text for _, text in self._probe(flips))
                yield Field(name, "scheduling" if is_free else "fixed", slices_of(mask))
        observed = self.silent * (self.notation.ORIGIN == "observed")
        for node, span in self.spans:
            if node == "hidden" and span.label:
                observed = observed & ~span.mask | span.mask * (span.label == "observed")
        for origin, mask in (("observed", self.silent & observed), ("inferred", self.silent & ~observed)):
            yield from (Field("hidden", "hidden", (run,), origin=origin) for run in slices_of(mask))

    def _probe(self, words: list[int]) -> list[tuple[bytes, str]]:
        """Each word's bytes and text; both are empty if it is invalid."""
        size = len(self.code)
        buffers = [word.to_bytes(size, "little") + _LITERAL for word in words]
        answers = zip(buffers, self.codec.engine.decode_each(buffers), strict=True)
        return [(buffer[: answer[0]], answer[1]) if answer else (b"", "") for buffer, answer in answers]

    def _line(self, code: bytes, text: str) -> Line | None:
        """None unless this is an instruction of the same reference form, with a name for every value."""
        if text not in self.lines:
            self.lines[text] = None
            if text and not is_unnamed(text) and self.codec.scan(code).forms[0] == self.number:
                line = self.notation.split(self.codec, code, text)
                if list(map(self.notation.form_class, line.operands)) == self.classes:
                    self.lines[text] = line
        return self.lines[text]


def _texts(pieces: tuple[Piece, ...]) -> list[str]:
    return [piece.text for piece in pieces]


@lru_cache(maxsize=1 << 14)
def _class_of(form_class: Callable[[Piece], str], operand: str, role: str) -> str | None:
    return None if is_unnamed(operand) else form_class(Piece(operand, 0, role))


def _each_word(word: int, slices: Slices) -> list[int]:
    """`word` with each value in these slices, in order."""
    words = [word & ~place(slices, -1)]
    for start, width in slices:
        for bit in range(start, start + width):
            words += [each | 1 << bit for each in words]
    return words


def _distinct(fields: list[Field]) -> Iterator[Field]:
    """Numbers the fields that share a name. Runs of fixed and hidden bits need none of their own."""
    names = [field.name for field in fields]
    for position, field in enumerate(fields):
        is_shared = names.count(field.name) > 1 and field.kind not in ("fixed", "hidden")
        yield field._replace(name=f"{field.name}{names[:position].count(field.name)}") if is_shared else field
