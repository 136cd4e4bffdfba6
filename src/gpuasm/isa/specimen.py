"""One instruction under experiment: what it prints with other bits, and what a field's values spell."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from gpuasm.isa.codec import Codec
from gpuasm.isa.fields import Slices, Value, in_runs, place
from gpuasm.isa.notation import Line, Notation, Piece, is_unnamed

#: The longest list of a modifier's values that is not folded into runs.
_UNFOLDED = 32
#: Follows each word, for one that grows a literal.
_PADDING = bytes.fromhex("78563412") * 2
#: The spellings of a value that asks for a literal, and of one that is invalid.
LITERAL, _INVALID = "literal", "\0"


class Specimen:
    """`code` is an instruction of the table's form `number`."""

    def __init__(self, codec: Codec, notation: Notation, number: int, code: bytes) -> None:
        self.codec, self.notation, self.number, self.size = codec, notation, number, len(code)
        self.word = int.from_bytes(code, "little")
        self.line = notation.split(codec, code, codec.engine.text(code))
        self._classes = list(map(notation.form_class, self.line.operands))
        self._lines: dict[str, Line | None] = {self.line.text: self.line, "": None}

    def code(self, word: int) -> bytes:
        return word.to_bytes(self.size, "little") + _PADDING

    def each_word(self, slices: Slices) -> list[int]:
        """The instruction with each value in these slices, in order."""
        words = [self.word & ~place(slices, -1)]
        for start, width in slices:
            for bit in range(start, start + width):
                mask = 1 << bit
                words += [each | mask for each in words]
        return words

    def texts(self, words: Sequence[int]) -> list[str]:
        """Empty for a word that is invalid."""
        return [answer[1] if answer else "" for answer in self._decode(words)]

    def kindred(self, word: int, text: str) -> Line | None:
        """The word's text in pieces, if it is of the same reference form and has a name for every value."""
        if text not in self._lines:
            self._lines[text], code = None, self.code(word)
            if not is_unnamed(text) and self.codec.scan(code).forms[0] == self.number:
                line = self.notation.split(self.codec, code, text)
                if list(map(self.notation.form_class, line.operands)) == self._classes:
                    self._lines[text] = line
        return self._lines[text]

    def legal(self, words: list[int]) -> dict[int, Line]:
        """Those that are `kindred`."""
        commas = self.line.text.count(",") if self.notation.DOTTED else None  # a quick test of the signature
        texts = zip(words, self.texts(words), strict=True)
        lines = (
            (w, self.kindred(w, text)) for w, text in texts if text and commas in (None, text.count(","))
        )
        return {word: line for word, line in lines if line}

    def guard_values(self, slices: Slices) -> tuple[Value, ...]:
        words = self.each_word(slices)
        if parts := self._isolated(words, 0, self.line.name.start):
            return _listed(parts)
        return in_runs(tuple((raw, line.guard.text) for raw, line in self._kin(words).items()))

    def operand_values(self, slices: Slices, position: int, part: range | None) -> tuple[Value, ...]:
        """Each spells the whole operand, or only the `part` of the line where that is given."""
        words, piece = self.each_word(slices), self.line.operands[position]
        if part and (parts := self._isolated(words, part.start, part.stop)):
            return _listed(parts)
        parts = self._isolated(words, piece.start, piece.end)
        if not parts or (" " not in piece.text and " " in "".join(parts)):
            parts = tuple(map(partial(self._operand, position), words, self._decode(words)))
        return _listed(parts, self.notation.form_class, piece.role, self._classes[position])

    def modifier_values(self, slices: Slices, where: range, registers: dict[int, str]) -> tuple[Value, ...]:
        """`where` is the modifier in the line. `registers` names the register fields by their masks."""
        words = self.each_word(slices)
        if len(words) > _UNFOLDED:
            parts = self._isolated(words, len(self.line.text[: where.start].rstrip()), where.stop)
            if parts and len(set(parts)) > _UNFOLDED:
                return _listed(parts)
        lines = self._kin(words)
        spellings = tuple((raw, self._own_modifiers(line, where)) for raw, line in lines.items())
        if len(spellings) > _UNFOLDED:
            return in_runs(spellings)
        notes = self._notes([words[raw] for raw in lines], list(lines.values()), registers)
        return tuple(Value(*pair, *pair, note=note) for pair, note in zip(spellings, notes, strict=True))

    def _decode(self, words: Sequence[int]) -> list[tuple[int, str] | None]:
        size = self.size
        return self.codec.engine.decode_each([word.to_bytes(size, "little") + _PADDING for word in words])

    def _kin(self, words: list[int]) -> dict[int, Line]:
        lines = enumerate(map(self.kindred, words, self.texts(words)))
        return {raw: line for raw, line in lines if line}

    def _isolated(self, words: list[int], start: int, end: int) -> tuple[str, ...]:
        """What each word prints in place of this part of the line; nothing if one changes more than that.

        It is far quicker than taking each line apart.
        """
        before, after, size = self.line.text[:start], self.line.text[end:], self.size
        invalid, literal = (before + text + after for text in (_INVALID, LITERAL))
        texts = [
            invalid if not each else literal if each[0] > size else each[1] for each in self._decode(words)
        ]
        parts = "\n".join([after, *texts, before]).split(f"{after}\n{before}")[1:-1]
        return tuple(parts) if len(parts) == len(words) else ()

    def _operand(self, position: int, word: int, answer: tuple[int, str] | None) -> str:
        """One operand of a word that may change others too."""
        if not answer or answer[0] > self.size:
            return LITERAL if answer else _INVALID
        piece, own, text = self.line.operands[position], self.line.text, answer[1]
        if " " not in piece.text and text.count(" ") == own.count(" "):
            return text.split(" ")[own.count(" ", 0, piece.start)].removesuffix(",")
        line = self.kindred(word, text)
        return line.operands[position].text if line else _INVALID

    def _own_modifiers(self, line: Line, where: range) -> str:
        """The modifiers of `line`, less those that other fields give the specimen."""
        modifiers = [piece.text for piece in line.modifiers]
        for piece in self.line.modifiers:
            if piece.start < where.start and piece.text in modifiers:
                modifiers.remove(piece.text)
            elif piece.start >= where.stop and piece.text in modifiers:
                del modifiers[-1 - modifiers[::-1].index(piece.text)]
        return ("" if self.notation.DOTTED else " ").join(modifiers)

    def _notes(self, words: list[int], lines: list[Line], registers: dict[int, str]) -> list[str]:
        """For each of a modifier's values, what it does to the width or the spelling of registers."""
        effects = map(self.codec.engine.effects, map(self.code, words))
        widths = [{mask: width for _, _, width, _, mask in each} for each in effects]
        varying = [mask for mask in registers if len({each[mask] for each in widths if mask in each}) > 1]
        roles = {name.partition(".")[0] for name in registers.values()}
        notes = []
        for own, line in zip(widths, lines, strict=True):
            changed = (
                new for new, old in zip(line.operands, self.line.operands, strict=True) if new[0] != old[0]
            )
            respelled = [f"{new.role} is {new.text}" for new in changed if new.role in roles]
            resized = [f"{registers[mask]} \u00d7{own[mask]}" for mask in varying if mask in own]
            notes.append(", ".join(respelled or resized))
        return notes


@lru_cache(maxsize=1 << 10)
def _listed(
    parts: tuple[str, ...], classify: Callable[[Piece], str] | None = None, role: str = "", wanted: str = ""
) -> tuple[Value, ...]:
    """The values with a name. Those of an operand must also be of the `wanted` class."""
    named = (
        (raw, text.strip()) for raw, text in enumerate(parts) if text != _INVALID and not is_unnamed(text)
    )
    if classify:
        named = (pair for pair in named if pair[1] and classify(Piece(pair[1], 0, role)) == wanted)
    return in_runs(tuple(named))
