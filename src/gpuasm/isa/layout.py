"""Finds the fields of a form by experiment on its example.

The engine's spans give the bits of each register and number. A table may reach the rest of its text through
any tree of guards, so each other bit is flipped to see what it changes, and the groups that result are run
through all their values, alone and in pairs. A value counts only if it leaves the instruction in the same
reference form.
"""

import re
from collections.abc import Hashable, Iterator
from functools import cache, reduce
from itertools import combinations, count
from operator import or_
from typing import NamedTuple

from gpuasm.isa._engine import Span
from gpuasm.isa.codec import Codec
from gpuasm.isa.fields import Field, Kind, Slices, Value, each_bit, place, slices_of
from gpuasm.isa.notation import Line, Piece
from gpuasm.isa.operands import Constant, Immediate, Memory, Operand, Register, registers_in
from gpuasm.isa.specimen import Specimen

_NUMBERS = {"number": "int", "float": "float", "target": "target", "literal": "literal"}
_SIGNS = {"neg", "abs", "not", "inv", "sext"}
#: The widest group whose values are listed.
_LISTED_BITS = 10
#: The most bits of two groups that are tried together, and of two modifiers that are then made one.
_COUPLED_BITS, _JOINED_BITS = 8, 6
#: A number with such a spelling for some of its values has them listed.
_NAME = re.compile(r"[A-Z]{2}")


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


def lay_out(codec: Codec, code: bytes) -> Layout:
    """`code` is one valid instruction."""
    return _Survey(codec, code).layout()


class _Survey:
    def __init__(self, codec: Codec, code: bytes) -> None:
        self.codec, self.notation = codec, codec.notation
        self.specimen = Specimen(codec, code)
        everything = (1 << 8 * len(code)) - 1
        self.word, self.line = self.specimen.word, self.specimen.line
        self.spans = [(span.node, span) for span in codec.engine.spans(code)]
        self.pattern = codec.table.pattern(self.line.form)[1] & everything
        #: Bits with one legal value, and bits that change nothing.
        self.fixed, self.silent = 0, 0
        self.groups: dict[Hashable, _Group] = {}
        self.free = everything & ~self.pattern & ~sum(self.notation.SCHEDULING.values())
        owners = (s for node, s in self.spans if node == "operand" and "modifier" in (s.label, s.kind))
        self.owners = sorted(((s.mask, s) for s in owners), key=lambda pair: pair[0].bit_count())

    def layout(self) -> Layout:
        self._claim_numbers()
        self._flip_the_rest()
        self._join_cores()
        self._widen_modifiers()
        self._join_coupled()
        placed = [(self._field(group), group) for group in self.groups.values() if group.mask]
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
            mask = span.mask & self.free
            if mask and (node in _NUMBERS or node in ("register", "const")):
                start = span.start
                for position, piece in enumerate(self.line.operand_pieces):
                    if piece.start <= start < piece.end:
                        role = self.line.operands[position].role
                        group = self._group(span, "operand", role, start, span.end, position)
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
        for bit, text in zip(bits, self.specimen.texts([self.word ^ bit for bit in bits]), strict=True):
            if text == self.line.text:
                self.silent |= bit
                continue
            line = self.specimen.kindred(self.word ^ bit, text)
            if line:
                self._changed_by(bit, line).mask |= bit
            else:
                self.fixed |= bit

    def _changed_by(self, bit: int, line: Line) -> _Group:
        own = self.line
        if line.guard.text != own.guard.text:
            return self._group("guard", "guard", "guard", 0, own.guard.end)
        if _texts(line.modifiers) == _texts(own.modifiers):
            for position, (operand, other) in enumerate(zip(own.operands, line.operands, strict=True)):
                if operand.text != other.text:
                    piece = own.operand_pieces[position]
                    where = piece.start, piece.end, position
                    if _core(operand) != _core(other):
                        return self._group(("core", position), "operand", operand.role, *where)
                    flag = min(_SIGNS & (set(operand.modifiers) ^ set(other.modifiers)), default="suffix")
                    return self._group((flag, position), "flag", f"{operand.role}.{flag}", *where)
        owner = next((span for mask, span in self.owners if mask & bit), None)
        if owner:
            return self._modifier(owner)
        gone = _displaced(own.modifiers, line.modifiers)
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
        for position, operand in enumerate(self.line.operands):
            parts = {
                key: g for key, g in self.groups.items() if g.operand == position and g.kind == "operand"
            }
            leaves = [group for group in parts.values() if group.leaf]
            mask = sum(group.mask for group in parts.values())
            if len(leaves) == 1 and len(parts) == 2 and mask.bit_count() <= _LISTED_BITS:
                leaves[0].mask = mask
                del self.groups["core", position]
            elif len(parts) > 1:
                first = min(leaves, key=lambda group: group.start, default=None)
                for group in parts.values():
                    setting = self._setting_in(group.mask) if group.leaf else ""
                    group.name += "." + self.notation.part_name(operand, group.leaf, group is first, setting)

    def _setting_in(self, mask: int) -> str:
        """The name of the setting, such as `vmcnt`, whose value starts with these bits."""
        own = self.codec.reader.settings(self.specimen.code(self.word), 0)
        other = self.codec.reader.settings(self.specimen.code(self.word ^ mask & -mask), 0)
        for name, value in own.items():
            changed = other.get(name)
            if changed != value:
                is_later = isinstance(value, tuple) and isinstance(changed, tuple) and value[0] == changed[0]
                return "" if is_later else name
        return ""

    def _widen_modifiers(self) -> None:
        """A bit that does nothing alone, or is refused alone, may still count beside a modifier's others."""
        for mask, owner in self.owners:
            extra = mask & (self.fixed | self.silent)
            if extra:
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
        words = self.specimen.each_word(slices_of(group.mask | extra))
        texts = {word: text for word, text in zip(words, self.specimen.texts(words), strict=True) if text}
        kindred = self.specimen.kindred
        for bit in each_bit(extra):
            flipped = (kindred(word, text) for word, text in texts.items() if (word ^ self.word) & bit)
            telling = (kindred(word, text) for word, text in texts.items() if texts.get(word ^ bit) != text)
            if any(flipped) and any(telling):
                group.mask |= bit
                self.fixed, self.silent = self.fixed & ~bit, self.silent & ~bit

    def _join_coupled(self) -> None:
        """Makes one modifier of two groups with values that are legal only together, as `.HI.SX32` is."""
        specimen, tried = self.specimen, set[int]()
        alone = cache(
            lambda mask: {word & mask for word in specimen.legal(specimen.each_word(slices_of(mask)))}
        )
        while True:
            keys = {g.mask: key for key, g in self.groups.items() if g.kind == "modifier" and not g.leaf}
            runs = (place((run,), -1) for run in slices_of(self.fixed))
            for one, other in combinations(filter(None, [*keys, *runs]), 2):
                both, widest = one | other, _JOINED_BITS if other in keys else _COUPLED_BITS
                if both in tried or both.bit_count() > widest:
                    continue
                tried.add(both)
                ones, others, words = alone(one), alone(other), specimen.each_word(slices_of(both))
                together = [word for word in words if word & one not in ones or word & other not in others]
                found = specimen.legal(together)
                if found:
                    self._join([self.groups.pop(keys[mask]) for mask in (one, other) if mask in keys], found)
                    break
            else:
                return

    def _join(self, groups: list[_Group], lines: dict[int, Line]) -> None:
        """One modifier for these groups, and for the bits that differ in these words."""
        mask = reduce(or_, [*(group.mask for group in groups), *(word ^ self.word for word in lines)])
        places = [(group.start, group.end) for group in groups]
        for line in lines.values():
            places += [(piece.start, piece.end) for piece in _displaced(self.line.modifiers, line.modifiers)]
        places = places or [(self.line.name.end, self.line.name.end)]
        name = "+".join(group.name for group in groups if group.name)
        self._group(mask, "modifier", name, min(places)[0], max(end for _, end in places)).mask = mask
        self.fixed &= ~mask

    def _field(self, group: _Group) -> Field:
        leaf = group.leaf = group.leaf or self._omitted_number(group)
        field = Field(group.name, group.kind, group.slices, group.operand)
        if leaf and leaf.mask == group.mask and leaf.field:
            _, signed, scale, bias = leaf.field
            file = leaf.label if leaf.node == "register" and self.notation.PLAIN_NUMBERS else ""
            number = _NUMBERS.get(leaf.node, file)
            if number:
                field = field._replace(type=number, signed=signed, scale=scale, bias=bias)
        if field.width > _LISTED_BITS or (field.type and self.notation.PLAIN_NUMBERS):
            return field
        values = self._values(group)
        if field.type and not any(_NAME.search(value.text) for value in values):
            return field
        spelled = {value.text for value in values} - {""}
        name = spelled.pop().lstrip(".") if len(spelled) == 1 and not field.name else field.name
        return field._replace(name=name, values=values)

    def _omitted_number(self, group: _Group) -> Span | None:
        """The node of a number that is outside the operands, or that the example leaves out."""
        if group.kind == "guard" or group.mask.bit_count() < 2:
            return None
        spans = self.codec.engine.spans(self.specimen.code(self.word ^ group.mask & -group.mask))
        return next((span for span in spans if span.node in _NUMBERS and span.mask == group.mask), None)

    def _values(self, group: _Group) -> tuple[Value, ...]:
        specimen, where = self.specimen, range(group.start, group.end)
        if group.kind == "guard":
            return specimen.guard_values(group.slices)
        if group.operand is not None:
            is_listed_register = "." in group.name and group.leaf and group.leaf.node == "register"
            return specimen.operand_values(group.slices, group.operand, where if is_listed_register else None)
        leaves = (each for each in self.groups.values() if each.leaf and each.leaf.node == "register")
        return specimen.modifier_values(group.slices, where, {each.mask: each.name for each in leaves})

    def _plain_fields(self) -> Iterator[Field]:
        opcode = self.notation.opcode(self.codec.table.traits(self.line.form), self.pattern)
        if opcode:
            yield Field("opcode", "opcode", opcode)
        for run in slices_of(self.pattern & ~place(opcode, -1) | self.fixed):
            yield Field("fixed", "fixed", (run,))
        control = self.notation.control(self.word)
        if control:
            word = self.notation.with_control(self.word, control._replace(stall=1))  # legal with either yield
            for name, mask in self.notation.SCHEDULING.items():
                flips = [each ^ bit for each in (word, self.word) for bit in each_bit(mask)]
                is_free = any(self.specimen.texts(flips))
                yield Field(name, "scheduling" if is_free else "fixed", slices_of(mask))
        observed = self.silent if self.notation.ORIGIN == "observed" else 0
        for node, span in self.spans:
            if node == "hidden" and span.label == "observed":
                observed |= span.mask
            elif node == "hidden" and span.label:
                observed &= ~span.mask
        left = self.silent
        if isinstance(self.codec.reader.slots(self.specimen.code(self.word), 0).get("desc"), Register):
            for file, _, _, _, mask in self.codec.engine.effects(self.specimen.code(self.word)):
                if mask and left & mask == mask:
                    left, origin = left & ~mask, "observed" if observed & mask else "inferred"
                    yield Field("desc", "hidden", slices_of(mask), type=file, origin=origin)
        for origin, mask in (("observed", left & observed), ("inferred", left & ~observed)):
            yield from (Field("hidden", "hidden", (run,), origin=origin) for run in slices_of(mask))


def _core(operand: Operand) -> Hashable:
    """What an operand is, without its signs and suffixes."""
    names = tuple(register.name for register in registers_in(operand))
    if isinstance(operand, Constant):
        return names, operand.bank if isinstance(operand.bank, int) else None, operand.offset
    if isinstance(operand, Memory):
        return names, operand.descriptor is None, operand.offset
    return names or (operand.bits if isinstance(operand, Immediate) else operand.text)


def _texts(pieces: tuple[Piece, ...]) -> list[str]:
    return [piece.text for piece in pieces]


def _displaced(old: tuple[Piece, ...], new: tuple[Piece, ...]) -> tuple[Piece, ...]:
    """Those of `old` that are not in what both start and end with."""
    while old and new and old[0].text == new[0].text:
        old, new = old[1:], new[1:]
    while old and new and old[-1].text == new[-1].text:
        old, new = old[:-1], new[:-1]
    return old


def _distinct(fields: list[Field]) -> Iterator[Field]:
    """Numbers the fields that share a name. Runs of fixed and hidden bits need none of their own."""
    names = [field.name for field in fields]
    for position, field in enumerate(fields):
        is_shared = names.count(field.name) > 1 and field.kind not in ("fixed", "hidden")
        yield field._replace(name=f"{field.name}{names[:position].count(field.name)}") if is_shared else field
