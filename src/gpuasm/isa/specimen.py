"""One instruction under experiment: what it prints with other bits, and which of those words are legal.

A word is legal if it is of the same reference form, and its text assembles back to the bits that were
changed. The decoder alone cannot tell: like the vendors' tools, it prints much that no assembler takes.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property

from gpuasm.isa._engine import Trials
from gpuasm.isa.codec import Codec
from gpuasm.isa.fields import Slices, each_bit, mask_of, place
from gpuasm.isa.notation import UNNAMED, Line, read_line
from gpuasm.isa.operands import Operand, Register

#: Follows each word, for one that grows a literal.
_PADDING = bytes.fromhex("78563412") * 2
#: In an AMD source, this is the constant 0. In a register's number, it is a long way off.
_HALFWAY = 128


def trials_of(codec: Codec, code: bytes) -> Trials:
    return Trials(codec.engine, code, _PADDING, UNNAMED)


class Specimen:
    """`code` is one valid instruction."""

    def __init__(self, codec: Codec, code: bytes) -> None:
        self.codec = codec
        self.notation = codec.notation
        self.size = len(code)
        self.word = int.from_bytes(code, "little")
        line = read_line(codec.reader, code)
        assert line, "a specimen is an instruction"
        self.line = line
        self.spans = codec.engine.spans(code)
        self.classes = list(map(self.notation.form_class, line.operands))
        self._rules = tuple(self.notation.rules(codec.table.traits(line.form)))
        self._trials = trials_of(codec, code)
        self._lines = {self.word: line}

    def code(self, word: int) -> bytes:
        return word.to_bytes(self.size, "little") + _PADDING

    def each_word(self, slices: Slices, base: int | None = None) -> list[int]:
        """The instruction, or the word `base`, with each value in these slices, in order."""
        words = [(self.word if base is None else base) & ~mask_of(slices)]
        for start, width in slices:
            for bit in range(start, start + width):
                mask = 1 << bit
                words += [each | mask for each in words]
        return words

    def texts(self, words: list[int]) -> list[str]:
        """Empty for a word that is invalid."""
        return self._trials.texts(words)

    def operand_texts(self, words: list[int], position: int, longer: str) -> tuple[str, ...]:
        """What each prints as this operand. One that grows a literal gives `longer`."""
        return self._trials.operand_texts(words, position, longer)

    def line_of(self, word: int) -> Line:
        """That of a valid word."""
        if word not in self._lines:
            line = read_line(self.codec.reader, self.code(word))
            assert line, "the word is an instruction"
            self._lines[word] = line
        return self._lines[word]

    def kindred(self, words: list[int]) -> list[int]:
        """Those that are of the same reference form, and have a name for every value."""
        return self._trials.kindred(words, self._has_own_classes)

    def legal(self, words: list[int], mask: int = 0) -> list[int]:
        """Those that are `kindred`, and assemble."""
        kin = self.kindred(words)
        if not kin:
            return []
        accepted = self.accepted(kin, mask)
        return [word for word in dict.fromkeys(kin) if word in accepted]

    def accepted(self, words: list[int], mask: int = 0) -> set[int]:
        """Those whose text assembles to this form of the table, with the changed bits and those of `mask`.

        One that only breaks a rule across operands counts, if it passes once another operand gives way.
        """
        found = self._assembling(words, mask)
        if not self._rules or len(found) == len(words):
            return found
        refused = [word for word in words if word not in found]
        pairs = zip(refused, self.codec.engine.encode_each(self.texts(refused)), strict=True)
        unruly = [word for word, why in pairs if not isinstance(why, bytes) and why.kind == "rule"]
        for moved, bits in self._ways_out if unruly else ():
            trials = {word & ~moved | bits: word for word in unruly if not moved & (mask | word ^ self.word)}
            found.update(trials[each] for each in self._assembling(list(trials), mask))
            unruly = [word for word in unruly if word not in found]
            if not unruly:
                break
        return found

    def circumstances(self, mask: int) -> Hashable:
        """All that decides which values these bits of an operand can have, apart from its own node."""
        claimed = frozenset((fixed & mask, value & mask) for fixed, value in self._rivals)
        return claimed, self._rules, self._scalars

    @cached_property
    def _rivals(self) -> list[tuple[int, int]]:
        """The mask and value of each form that a line with this mnemonic is tried against."""
        table = self.codec.table
        return [table.pattern(number)[1:3] for number in table.forms(self.line.name.text)]

    @cached_property
    def _scalars(self) -> tuple[str, ...]:
        """The operands that a rule may count."""
        slots = self.codec.reader.slots(self.code(self.word), 0).values() if self._rules else ()
        return tuple(each.text for each in slots if _may_be_scalar_source(each))

    def _has_own_classes(self, word: int) -> bool:
        operands = self.codec.reader.operands(self.code(word), 0)
        return list(map(self.notation.form_class, operands)) == self.classes

    def _assembling(self, words: list[int], mask: int) -> set[int]:
        return self._trials.round_trip(words, mask, self._has_own_classes)

    @cached_property
    def _ways_out(self) -> list[tuple[int, int]]:
        return list(self._moves())

    def _moves(self) -> Iterator[tuple[int, int]]:
        """Changes of one operand or modifier that may satisfy a rule, each as a mask and its new bits."""
        owner, earlier = 0, dict[str, int]()
        for span in self.spans:
            if span.node == "operand":
                owner = span.mask
                if span.kind == "modifier":
                    yield owner, 0
            elif span.node == "register" and span.field:
                far = place(span.field[0], _HALFWAY)
                for bit in (far, *list(each_bit(span.mask))[:2]):
                    yield span.mask, (self.word ^ bit) & span.mask
                yield owner, far
                yield span.mask, place(span.field[0], earlier.get(span.label, 0))
                earlier[span.label] = span.value


def _may_be_scalar_source(operand: Operand) -> bool:
    """The implicit `exec` of a vector instruction is not on the constant bus."""
    if isinstance(operand, Register):
        return (
            operand.file not in ("v", "a") and operand.access != "w" and not operand.name.startswith("exec")
        )
    return True
