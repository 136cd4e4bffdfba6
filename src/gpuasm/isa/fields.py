"""The fields of a reference form: named groups of bits, and what their values spell."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["opcode", "fixed", "guard", "operand", "flag", "modifier", "scheduling", "hidden"]
Slices = tuple[tuple[int, int], ...]

_SHORTEST_RUN = 4
#: A run this long need not count up evenly: it is a list of digits, such as `quad_perm:[0,1,2,3]`.
_LONG_RUN = 64
_NUMBER = re.compile(r"(0x[0-9a-f]+|\d+)")


class Value(NamedTuple):
    """What one value of a field spells, or a run from `raw` to `last` that differs only in its numbers."""

    raw: int
    text: str
    last: int
    last_text: str
    step: int = 1
    #: What else it changes, such as the width of an operand.
    note: str = ""
    #: Other fields, each with the raw value that it must have for this one to be legal.
    needs: tuple[tuple[str, int], ...] = ()

    @property
    def raws(self) -> range:
        return range(self.raw, self.last + 1, self.step)

    def members(self) -> list[tuple[int, str]]:
        """Each raw value with its text. Inside a run that does not count evenly, the text is only a label."""
        raws = self.raws
        if len(raws) == 1:
            return [(self.raw, self.text)]
        (words, first), (_, last) = _apart(self.text), _apart(self.last_text)
        members = [(self.raw, self.text)]
        for at, raw in enumerate(raws[1:-1], 1):
            numbers = [a + (b - a) * at // (len(raws) - 1) for a, b in zip(first, last, strict=True)]
            spell = hex if "0x" in self.last_text else str
            text = words[0] + "".join(spell(n) + word for n, word in zip(numbers, words[1:], strict=True))
            members.append((raw, text))
        return [*members, (self.last, self.last_text)]


class Field(NamedTuple):
    """Bits of a form that have one job. Every bit of a form is in exactly one field."""

    name: str
    kind: Kind
    #: (start, width) pairs, from the field's least significant bit. Bit 0 is the lowest of the first byte.
    slices: Slices
    #: The position of the operand that it belongs to.
    operand: int | None = None
    #: For a number: a register file, `int`, `float`, `literal` or `target`. It is `raw * scale + bias`.
    type: str = ""
    signed: bool = False
    scale: int = 1
    bias: int = 0
    #: The legal values, unless the field is a plain number.
    values: tuple[Value, ...] = ()
    #: For hidden bits: whether their default was `observed` in the vendor's output, or `inferred`.
    origin: str = ""

    @property
    def width(self) -> int:
        return self.mask.bit_count()

    @property
    def mask(self) -> int:
        return mask_of(self.slices)

    def read(self, code: bytes) -> int:
        """Its raw value in an instruction."""
        word, raw = int.from_bytes(code, "little"), 0
        for start, width in reversed(self.slices):
            raw = raw << width | word >> start & (1 << width) - 1
        return raw


def place(slices: Slices, raw: int) -> int:
    """The word that holds `raw` in these slices, and zero elsewhere."""
    word = 0
    for start, width in slices:
        word |= (raw & (1 << width) - 1) << start
        raw >>= width
    return word


@lru_cache(maxsize=1 << 12)
def mask_of(slices: Slices) -> int:
    return place(slices, -1)


@lru_cache(maxsize=1 << 12)
def slices_of(mask: int) -> Slices:
    """The runs of ones, lowest first."""
    return tuple((run.start(), len(run[0])) for run in re.finditer("1+", f"{mask:b}"[::-1]))


def each_bit(mask: int) -> Iterator[int]:
    """The set bits, each as a mask, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest
        mask ^= lowest


@lru_cache(maxsize=1 << 10)
def in_runs(spellings: tuple[tuple[int, str], ...]) -> tuple[Value, ...]:
    """(raw, text) pairs in rising order, with each run as one value."""
    values = []
    start = 0
    while start < len(spellings):
        last = _end_of_run(spellings, start)
        step = spellings[start + 1][0] - spellings[start][0] if last > start else 1
        values.append(Value(*spellings[start], *spellings[last], step))
        start = last + 1
    return tuple(values)


def _end_of_run(spellings: Sequence[tuple[int, str]], start: int) -> int:
    steps: list[list[int]] = []
    for at in range(start + 1, len(spellings)):
        (raw, text), (next_raw, next_text) = spellings[at - 1], spellings[at]
        (words, numbers), (next_words, next_numbers) = _apart(text), _apart(next_text)
        if not numbers or words != next_words or (steps and next_raw - raw != steps[0][0]):
            break
        steps.append([next_raw - raw, *(b - a for a, b in zip(numbers, next_numbers, strict=True))])
    even = next((count for count, step in enumerate(steps) if step != steps[0]), len(steps))
    length = len(steps) if len(steps) >= _LONG_RUN - 1 and even < _SHORTEST_RUN else even
    return start + length if length >= _SHORTEST_RUN - 1 else start


@lru_cache(maxsize=1 << 14)
def _apart(text: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    parts = _NUMBER.split(text)
    return tuple(parts[::2]), tuple(int(digits, 16 if "x" in digits else 10) for digits in parts[1::2])
