"""One instruction under experiment: what it prints with other bits, and what a field's values spell."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from gpuasm.isa.codec import Codec
from gpuasm.isa.fields import Slices, Value, in_runs, place
from gpuasm.isa.notation import Line, is_unnamed, read_line

#: The longest list of a modifier's values that is not folded into runs.
_UNFOLDED = 32
#: Follows each word, for one that grows a literal.
_PADDING = bytes.fromhex("78563412") * 2
#: The spellings of a value that asks for a literal, and of one that is invalid.
LITERAL, _INVALID = "literal", "\0"

#: Most forms share their operands' values. They are kept by the texts of a field, its role and its class.
_known_values: dict[tuple[tuple[str, ...], str, str], tuple[Value, ...]] = {}


class Specimen:
    """`code` is one valid instruction."""

    def __init__(self, codec: Codec, code: bytes) -> None:
        self.codec, self.notation, self.size = codec, codec.notation, len(code)
        self.word = int.from_bytes(code, "little")
        line = read_line(codec.reader, code)
        assert line, "a specimen is an instruction"
        self.line = line
        self._classes = list(map(self.notation.form_class, line.operands))
        self._lines: dict[str, Line | None] = {line.text: line, "": None}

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
            code = self.code(word)
            is_kin = not is_unnamed(text) and self._has_own_form(code)
            self._lines[text] = read_line(self.codec.reader, code) if is_kin else None
        return self._lines[text]

    def _has_own_form(self, code: bytes) -> bool:
        operands = self.codec.reader.operands(code, 0)
        if len(operands) != len(self._classes) or self.codec.scan(code).forms[0] != self.line.form:
            return False
        return list(map(self.notation.form_class, operands)) == self._classes

    def legal(self, words: list[int]) -> dict[int, Line]:
        """Those that are `kindred`."""
        return {words[raw]: line for raw, line in self._kin(words).items()}

    def guard_values(self, slices: Slices) -> tuple[Value, ...]:
        words = self.each_word(slices)
        parts = self._isolated(words, 0, self.line.name.start)
        if parts:
            return _listed(parts)
        return in_runs(tuple((raw, line.guard.text) for raw, line in self._kin(words).items()))

    def operand_values(self, slices: Slices, position: int, part: range | None) -> tuple[Value, ...]:
        """Each spells the whole operand, or only the `part` of the line where that is given."""
        words = self.each_word(slices)
        parts = self._isolated(words, part.start, part.stop) if part else ()
        if parts:
            return _listed(parts)
        codes = list(map(self.code, words))
        role, wanted = self.line.operands[position].role, self._classes[position]
        texts = self.codec.reader.texts_at(position, codes, self.code(self.word), LITERAL)
        key = texts, role, wanted
        if key not in _known_values:
            named = []
            for raw, text in enumerate(texts):
                if not text or is_unnamed(text):
                    continue
                operand = replace(self.codec.reader.operands(codes[raw], 0)[position], role=role)
                if self.notation.form_class(operand) == wanted:
                    named.append((raw, text))
            _known_values[key] = in_runs(tuple(named))
        return _known_values[key]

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
                new
                for new, old in zip(line.operands, self.line.operands, strict=True)
                if new.text != old.text
            )
            respelled = [f"{new.role} is {new.text}" for new in changed if new.role in roles]
            resized = [f"{registers[mask]} \u00d7{own[mask]}" for mask in varying if mask in own]
            notes.append(", ".join(respelled or resized))
        return notes


@lru_cache(maxsize=1 << 10)
def _listed(parts: tuple[str, ...]) -> tuple[Value, ...]:
    """The values with a name."""
    named = [(raw, text.strip()) for raw, text in enumerate(parts) if text != _INVALID]
    return in_runs(tuple(pair for pair in named if not is_unnamed(pair[1])))
