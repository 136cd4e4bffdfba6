"""Sorts the bits of a form into groups that have one job, by experiment on its example.

The grammar gives the bits of each register and number. A table may reach the rest of its text through any
tree of guards, so each other bit is flipped to see what it changes. Bits that seem fixed are then tried
together with their neighbours, with each other, and beside other values of the other groups.
"""

from collections.abc import Hashable, Iterator
from functools import cache, reduce
from itertools import combinations
from operator import or_

from gpuasm.isa._engine import Span
from gpuasm.isa.fields import Kind, Slices, each_bit, mask_of, slices_of
from gpuasm.isa.notation import Piece, is_unnamed
from gpuasm.isa.operands import Constant, Immediate, Memory, Operand, Register, registers_in
from gpuasm.isa.specimen import Specimen

#: The grammar's nodes for a number, and the `type` of a field that is one.
NUMBERS = {"number": "int", "float": "float", "target": "target", "literal": "literal"}
#: The widest group whose values are listed.
LISTED_BITS = 10
#: The flag that moves an AMD operand from VGPRs to accumulation registers.
ACCUMULATES = "acc"
_SIGNS = {"neg", "abs", "not", "inv", "sext"}
#: The most bits of two groups that are tried together, and of two modifiers that are then made one.
_COUPLED_BITS, _JOINED_BITS = 8, 6
#: How many words are tried at once, in a search that ends with its first find.
_BATCH = 16


class Group:
    """A field in the making. `start` and `end` are its place in the text."""

    def __init__(self, kind: Kind, name: str, start: int, end: int, operand: int | None = None) -> None:
        self.kind = kind
        self.name = name
        self.start = start
        self.end = end
        self.operand = operand
        self.mask = 0
        #: The node that reads the group as a register or a number.
        self.leaf: Span | None = None
        #: Words beside which the group has values that it cannot have in the example.
        self.settings: list[int] = []

    @property
    def slices(self) -> Slices:
        if not self.leaf or not self.leaf.field or self.leaf.mask & ~self.mask:
            return slices_of(self.mask)
        own, rest = self.leaf.field[0], self.mask & ~self.leaf.mask
        if not rest:
            return own
        # A bit that picks the kind of operand counts as the highest, wherever it lies.
        return slices_of(self.mask) if len(slices_of(self.mask)) == 1 else own + slices_of(rest)


class Survey:
    """Every bit is in `pattern`, in the scheduling, in `fixed`, in `silent`, or in one of the `groups`."""

    def __init__(self, specimen: Specimen) -> None:
        self._specimen = specimen
        self._codec = specimen.codec
        self._word = specimen.word
        self._line = specimen.line
        everything = (1 << 8 * specimen.size) - 1
        #: The bits that pick the form in the table.
        self.pattern = self._codec.table.pattern(self._line.form)[1] & everything
        #: Other bits with one legal value.
        self.fixed = 0
        #: Bits that change nothing.
        self.silent = 0
        self._groups: dict[Hashable, Group] = {}
        self._free = everything & ~self.pattern & ~sum(specimen.notation.SCHEDULING.values())
        self._operands = [span for span in specimen.spans if span.node == "operand"]
        modifiers = [(span.mask, span) for span in self._operands if "modifier" in (span.label, span.kind)]
        #: The grammar's modifiers with their masks, the narrowest first.
        self._owners = sorted(modifiers, key=lambda pair: pair[0].bit_count())

        self._claim_numbers()
        self._claim_lists()
        self._flip_the_rest()
        self._complete_sources()
        self._widen_groups()
        self._join_coupled()
        self._free_the_dependent()
        self._find_settings()
        self._join_cores()
        self.groups = [group for group in self._groups.values() if group.mask]

    def _claim_numbers(self) -> None:
        for span in self._specimen.spans:
            mask = span.mask & self._free
            if not mask or not (span.node in NUMBERS or span.node in ("register", "const")):
                continue
            for position, piece in enumerate(self._line.operand_pieces):
                if piece.start <= span.start < piece.end:
                    role = self._line.operands[position].role
                    group = self._group(span, "operand", role, span.start, span.end, position)
                    group.mask, group.leaf = mask, span
                    self._free &= ~mask

    def _claim_lists(self) -> None:
        """Each number of a long list, such as `dpp8:[...]`, is a group."""
        for mask, owner in self._owners:
            if mask.bit_count() <= LISTED_BITS or mask & ~self._free:
                continue
            numbers = (span for span in self._specimen.spans if span.node == "number")
            inside = [span for span in numbers if owner.start <= span.start < owner.end]
            if len(inside) > 1 and sum(span.mask for span in inside) == mask:
                for position, span in enumerate(inside):
                    group = self._group(span, "modifier", f"{owner.label}[{position}]", span.start, span.end)
                    group.mask, group.leaf = span.mask, span
                self._free &= ~mask

    def _flip_the_rest(self) -> None:
        bits = list(each_bit(self._free))
        texts = self._specimen.texts([self._word ^ bit for bit in bits])
        self.silent = sum(bit for bit, text in zip(bits, texts, strict=True) if text == self._line.text)
        telling = list(each_bit(self._free & ~self.silent))
        legal = self._specimen.legal([self._word ^ bit for bit in telling])
        for bit in telling:
            if self._word ^ bit in legal:
                self._changed_by(bit, self._word, self._word ^ bit).mask |= bit
            else:
                self.fixed |= bit

    def _changed_by(self, bits: int, before: int, after: int) -> Group:
        """The group of these bits, which make one word of the other."""
        own, old, new = self._line, self._specimen.line_of(before), self._specimen.line_of(after)
        if new.guard.text != old.guard.text:
            return self._group("guard", "guard", "guard", 0, own.guard.end)
        if _texts(new.modifiers) == _texts(old.modifiers):
            for position, (operand, other) in enumerate(zip(old.operands, new.operands, strict=True)):
                if operand.text != other.text:
                    piece = own.operand_pieces[position]
                    where = piece.start, piece.end, position
                    flag = _flag(operand, other)
                    if flag:
                        return self._group((flag, position), "flag", f"{operand.role}.{flag}", *where)
                    return self._group(("core", position), "operand", operand.role, *where)
        owner = next((span for mask, span in self._owners if mask & bits), None)
        if owner:
            return self._modifier(owner)
        gone = _displaced(own.modifiers, new.modifiers)
        start, end = (gone[0].start, gone[-1].end) if gone else (own.name.end, own.name.end)
        return self._group(("modifier", start if gone else -bits), "modifier", "", start, end)

    def _modifier(self, owner: Span) -> Group:
        name = "" if owner.label == "modifier" else owner.label
        return self._group(owner, "modifier", name, owner.start, owner.end)

    def _group(
        self, key: Hashable, kind: Kind, name: str, start: int, end: int, operand: int | None = None
    ) -> Group:
        if key not in self._groups:
            self._groups[key] = Group(kind, name, start, end, operand)
        return self._groups[key]

    def _take(self, group: Group, bits: int) -> None:
        for other in self._groups.values():
            other.mask &= ~bits
        group.mask |= bits
        self.fixed &= ~bits
        self.silent &= ~bits

    def _complete_sources(self) -> None:
        """An AMD operand has the bits of all that it can hold, not only those of the example's register."""
        roles = [operand.role for operand in self._line.operands]
        for span in self._operands:
            own = [group for group in self._groups.values() if group.leaf and group.name == span.label]
            if span.label not in roles or len(own) != 1 or not span.reach & own[0].mask:
                continue
            picker = span.reach << 1 & span.mask & self.fixed  # between vector and scalar
            extra = (span.reach | picker) & self._free
            if (own[0].mask | extra).bit_count() <= LISTED_BITS:
                self._take(own[0], extra)

    def _widen_groups(self) -> None:
        """A bit that does nothing alone, or is refused alone, may still count beside a group's others."""
        for mask, owner in self._owners:
            extra = mask & (self.fixed | self.silent)
            if extra:
                self._widen(self._modifier(owner), extra)
        for group in self._groups.values():
            beside = group.mask << 1 | group.mask >> 1
            if group.mask.bit_count() > LISTED_BITS and not group.leaf:
                between = (1 << group.mask.bit_length()) - (group.mask & -group.mask)
                self._take(group, between & self.fixed)
            elif group.kind == "modifier" and not group.leaf:
                self._widen(group, beside & self.silent)
            elif group.name.endswith(".suffix") or (group.kind == "operand" and not group.leaf):
                self._widen(group, beside & (self.silent | self.fixed))

    def _widen(self, group: Group, extra: int) -> None:
        if not extra or (group.mask | extra).bit_count() > LISTED_BITS:
            return
        words = self._specimen.each_word(slices_of(group.mask | extra))
        for bit in each_bit(extra):
            flipped = [word for word in words if (word ^ self._word) & bit]
            if any(self._tells(bit, flipped[at : at + _BATCH]) for at in range(0, len(flipped), _BATCH)):
                self._take(group, bit)

    def _tells(self, bit: int, words: list[int]) -> bool:
        """Whether this bit shows in the text of one of these words that is legal."""
        texts = self._specimen.texts(words)
        without = self._specimen.texts([word ^ bit for word in words])
        telling = [word for word, one, other in zip(words, texts, without, strict=True) if one != other]
        return bool(self._specimen.legal(telling))

    def _join_coupled(self) -> None:
        """Makes one modifier of two groups with values that are legal only together, as `.HI.SX32` is."""
        specimen = self._specimen
        tried = set[int]()

        @cache
        def alone(mask: int) -> set[int]:
            return {word & mask for word in specimen.legal(specimen.each_word(slices_of(mask)))}

        while True:
            modifiers = (pair for pair in self._groups.items() if pair[1].kind == "modifier")
            keys = {group.mask: key for key, group in modifiers if not group.leaf}
            for one, other in combinations(filter(None, [*keys, *_runs(self.fixed)]), 2):
                both, widest = one | other, _JOINED_BITS if other in keys else _COUPLED_BITS
                if both in tried or both.bit_count() > widest:
                    continue
                tried.add(both)
                ones, others, words = alone(one), alone(other), specimen.each_word(slices_of(both))
                together = [word for word in words if word & one not in ones or word & other not in others]
                found = specimen.legal(together)
                if found:
                    self._join([self._groups.pop(keys[mask]) for mask in (one, other) if mask in keys], found)
                    break
            else:
                return

    def _join(self, groups: list[Group], words: list[int]) -> None:
        """One modifier for these groups, and for the bits that differ in these words."""
        mask = reduce(or_, [*(group.mask for group in groups), *(word ^ self._word for word in words)])
        places = [(group.start, group.end) for group in groups]
        for line in map(self._specimen.line_of, words):
            places += [(piece.start, piece.end) for piece in _displaced(self._line.modifiers, line.modifiers)]
        places = places or [(self._line.name.end, self._line.name.end)]
        owners = (span for span in self._operands if span.kind == "modifier" and span.mask & mask)
        name = "+".join(dict.fromkeys(span.label for span in owners))
        end = max(end for _, end in places)
        self._take(self._group(mask, "modifier", name, min(places)[0], end), mask)

    def _free_the_dependent(self) -> None:
        """Finds the bits that can vary once others have changed, as `.PHYS` needs a register."""
        specimen, runs = self._specimen, _runs(self.fixed)
        keywords = sum(
            each.mask for each in self._groups.values() if each.kind == "operand" and not each.leaf
        )
        beside = keywords << 1 | keywords >> 1
        doubtful = [run for run in runs if run & beside or not self._picks_another_form(run)]
        if not doubtful:
            return
        pairs = [self._word ^ bit ^ run & -run for bit in each_bit(sum(doubtful)) for run in runs]
        settings = [self._word, *self._other_settings()]
        if len(doubtful) > 1:
            pairs += [setting ^ sum(doubtful) for setting in settings]
        coupled = specimen.legal([word for word in pairs if word != self._word])
        searched = runs if coupled else doubtful
        for setting in specimen.legal(settings + coupled):
            for run in searched:
                self._vary(run & self.fixed, setting)
            left = (setting ^ self._word) & self.fixed
            if left:
                group = self._changed_by(left, self._word, setting)
                self._take(group, left)
                group.settings.append(setting)

    def _vary(self, bits: int, setting: int) -> None:
        """Gives a group those of these fixed bits that can change in the word `setting`."""
        found = self._specimen.legal(self._variations(bits, setting)) if bits else []
        changed = [word ^ setting for word in found if word != setting]
        if not changed:
            return
        simplest = min(changed, key=int.bit_count)
        group = self._changed_by(simplest, setting, setting ^ simplest)
        if group.kind == "modifier" and not group.mask and setting == self._word:
            self._join([group], found)
            return
        self._take(group, reduce(or_, changed))
        if setting != self._word:
            group.settings.append(setting)

    def _find_settings(self) -> None:
        """Finds room for the values of a modifier that print but do not assemble.

        One that widens an operand, for one, may need that operand to start at an even register.
        """
        specimen = self._specimen
        for group in self._groups.values():
            if group.kind != "modifier" or group.mask.bit_count() > _JOINED_BITS:
                continue
            kin = specimen.kindred(specimen.each_word(group.slices))
            accepted = specimen.accepted(kin)
            missing = [word for word in kin if word not in accepted]
            for setting in self._other_settings() if missing else ():
                trials = {setting & ~group.mask | word & group.mask: word for word in missing}
                freed = [trials[each] for each in specimen.legal(list(trials), group.mask)]
                if freed:
                    group.settings.append(setting)
                    missing = [word for word in missing if word not in freed]
                if not missing:
                    break

    def _variations(self, mask: int, base: int) -> list[int]:
        if mask.bit_count() > LISTED_BITS:
            return [base ^ bit for bit in each_bit(mask)]
        return self._specimen.each_word(slices_of(mask), base)

    def _picks_another_form(self, run: int) -> bool:
        """Whether each value of these bits prints, and some as another form: those of an optional operand."""
        words = self._variations(run, self._word)
        texts = self._specimen.texts(words)
        named = sum(not is_unnamed(text) for text in texts)
        kin = len(self._specimen.kindred(words))
        return all(texts) and kin <= 1 and named > kin

    def _other_settings(self) -> Iterator[int]:
        """The example with each value of a small group, and with the least and greatest of a large one."""
        for group in self._groups.values():
            if group.kind == "guard":
                continue
            if group.mask.bit_count() <= _JOINED_BITS and not group.leaf:
                yield from self._specimen.each_word(group.slices)
            else:
                yield from (self._word & ~group.mask, self._word | group.mask)

    def _join_cores(self) -> None:
        """Makes one group of a register's number and the bits that pick its file, or names several parts."""
        for position, operand in enumerate(self._line.operands):
            own = (group for group in self._groups.values() if group.operand == position)
            parts = [group for group in own if group.kind == "operand" and group.mask]
            leaves = [group for group in parts if group.leaf]
            mask = sum(group.mask for group in parts)
            if len(leaves) == 1 and len(parts) == 2 and mask.bit_count() <= LISTED_BITS:
                self._take(leaves[0], mask)
            elif len(parts) > 1:
                first = min(leaves, key=lambda group: group.start, default=None)
                for group in parts:
                    setting = self._setting_in(group.mask) if group.leaf else ""
                    part = self._specimen.notation.part_name(operand, group.leaf, group is first, setting)
                    group.name += f".{part}"

    def _setting_in(self, mask: int) -> str:
        """The name of the setting, such as `vmcnt`, whose value starts with these bits."""
        own = self._codec.reader.settings(self._specimen.code(self._word), 0)
        other = self._codec.reader.settings(self._specimen.code(self._word ^ mask & -mask), 0)
        for name, value in own.items():
            changed = other.get(name)
            if changed != value:
                is_later = isinstance(value, tuple) and isinstance(changed, tuple) and value[0] == changed[0]
                return "" if is_later else name
        return ""


def _flag(operand: Operand, other: Operand) -> str:
    """The name of a bit that makes one operand of the other, unless it is part of the operand's core."""
    if "off" in (operand.text, other.text):
        return "enable"
    if (
        isinstance(operand, Register)
        and isinstance(other, Register)
        and {operand.file, other.file} == {*"av"}
    ):
        return ACCUMULATES
    if _core(operand) != _core(other):
        return ""
    return min(_SIGNS & (set(operand.modifiers) ^ set(other.modifiers)), default="suffix")


def _core(operand: Operand) -> Hashable:
    """What an operand is, without its signs and suffixes."""
    names = tuple(register.name for register in registers_in(operand))
    if isinstance(operand, Constant):
        return names, operand.bank if isinstance(operand.bank, int) else None, operand.offset
    if isinstance(operand, Memory):
        return names, operand.descriptor is None, operand.offset
    return names or (operand.bits if isinstance(operand, Immediate) else operand.text)


def _runs(mask: int) -> list[int]:
    return [mask_of((run,)) for run in slices_of(mask)]


def _texts(pieces: tuple[Piece, ...]) -> list[str]:
    return [piece.text for piece in pieces]


def _displaced(old: tuple[Piece, ...], new: tuple[Piece, ...]) -> tuple[Piece, ...]:
    """Those of `old` that are not in what both start and end with."""
    while old and new and old[0].text == new[0].text:
        old, new = old[1:], new[1:]
    while old and new and old[-1].text == new[-1].text:
        old, new = old[:-1], new[:-1]
    return old
