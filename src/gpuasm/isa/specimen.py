"""One instruction under experiment: what it prints with other bits, and which of those words are legal.

A word is legal if it is of the same reference form, and its text assembles back to the bits that were
changed. The decoder alone cannot tell: like the vendors' tools, it prints much that no assembler takes.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from gpuasm.isa.codec import Codec
from gpuasm.isa.fields import Slices, each_bit, place
from gpuasm.isa.notation import Line, is_unnamed, read_line
from gpuasm.isa.operands import Operand, Register

#: Follows each word, for one that grows a literal.
_PADDING = bytes.fromhex("78563412") * 2
#: In an AMD source, this is the constant 0. In a register's number, it is a long way off.
_HALFWAY = 128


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
        self._lines: dict[str, Line | None] = {line.text: line, "": None}

    def code(self, word: int) -> bytes:
        return word.to_bytes(self.size, "little") + _PADDING

    def each_word(self, slices: Slices, base: int | None = None) -> list[int]:
        """The instruction, or the word `base`, with each value in these slices, in order."""
        words = [(self.word if base is None else base) & ~place(slices, -1)]
        for start, width in slices:
            for bit in range(start, start + width):
                mask = 1 << bit
                words += [each | mask for each in words]
        return words

    def texts(self, words: Sequence[int]) -> list[str]:
        """Empty for a word that is invalid."""
        size = self.size
        codes = [word.to_bytes(size, "little") + _PADDING for word in words]
        return [answer[1] if answer else "" for answer in self.codec.engine.decode_each(codes)]

    def kindred(self, word: int, text: str) -> Line | None:
        """The word's text in pieces, if it is of the same reference form and has a name for every value."""
        if text not in self._lines:
            code = self.code(word)
            is_kin = not is_unnamed(text) and self._has_own_form(code)
            self._lines[text] = read_line(self.codec.reader, code) if is_kin else None
        return self._lines[text]

    def legal(self, words: Sequence[int], mask: int = 0) -> dict[int, Line]:
        """Those that are `kindred`, and assemble."""
        texts = self.texts(words)
        lines = {word: self.kindred(word, text) for word, text in zip(words, texts, strict=True)}
        kin = {word: line for word, line in lines.items() if line}
        accepted = self.accepted(list(kin), [line.text for line in kin.values()], mask)
        return {word: line for word, line in kin.items() if word in accepted}

    def accepted(self, words: Sequence[int], texts: Sequence[str], mask: int = 0) -> set[int]:
        """Those whose text assembles to this form of the table, with the changed bits and those of `mask`.

        One that only breaks a rule across operands counts, if it passes once another operand gives way.
        """
        found = self._assembling(words, texts, mask)
        if not self._rules or len(found) == len(words):
            return found
        refused = {word: text for word, text in zip(words, texts, strict=True) if text and word not in found}
        failures = self.codec.engine.encode_each(list(refused.values()))
        pairs = zip(refused, failures, strict=True)
        unruly = [word for word, why in pairs if not isinstance(why, bytes) and why.kind == "rule"]
        for moved, bits in self._ways_out:
            trials = {word & ~moved | bits: word for word in unruly if not moved & (mask | word ^ self.word)}
            found.update(trials[each] for each in self._assembling([*trials], self.texts([*trials]), mask))
            unruly = [word for word in unruly if word not in found]
            if not unruly:
                break
        return found

    def circumstances(self, mask: int) -> Hashable:
        """All that decides which values these bits of an operand can have, apart from its own node."""
        table = self.codec.table
        patterns = map(table.pattern, table.forms(self.line.name.text))
        claimed = frozenset((fixed & mask, value & mask) for _, fixed, value, _ in patterns)
        slots = self.codec.reader.slots(self.code(self.word), 0).values() if self._rules else ()
        scalars = tuple(each.text for each in slots if _may_be_scalar_source(each))
        return self.codec.modes, claimed, self._rules, scalars

    def _has_own_form(self, code: bytes) -> bool:
        operands = self.codec.reader.operands(code, 0)
        if len(operands) != len(self.classes) or self.codec.scan(code).forms[0] != self.line.form:
            return False
        return list(map(self.notation.form_class, operands)) == self.classes

    def _assembling(self, words: Sequence[int], texts: Sequence[str], mask: int) -> set[int]:
        engine = self.codec.engine
        assembled = [each for each in zip(words, texts, engine.try_each(texts), strict=True) if each[2]]
        codes = [code or b"" for _, _, code in assembled]
        forms = self.codec.scan(b"".join(codes)).forms
        found = set()
        for (word, text, _), code, form in zip(assembled, codes, forms, strict=True):
            if form == self.line.form:
                is_kept = not (int.from_bytes(code, "little") ^ word) & (mask | word ^ self.word)
            else:  # the assembler may prefer another encoding of the same text
                is_kept = engine.text(code) == text and self._has_own_form(self.code(word))
            if is_kept:
                found.add(word)
        return found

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
    if isinstance(operand, Register):
        return operand.file not in ("v", "a") and operand.access != "w"
    return True
