"""Sorts the words of an opcode's heads, such as `LDG .E .64`, into ordered columns.

This is a multiple alignment. The longest heads go first, as they show most of the order. A spelling may
serve several columns, as in `F2F.F16.F16`; where the text alone cannot tell which, the word's bits do.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gpuasm.solver.nvidia.evidence import Evidence
from gpuasm.solver.nvidia.layout import OPERANDS, set_bits
from gpuasm.solver.nvidia.lexer import Head
from gpuasm.solver.nvidia.trees import Cube, mask_of

#: What it is worth to put a word in a column: one that has it, one with a word that it was seen to
#: replace, one that every head so far has filled.
_KNOWN, _SWAPPED, _FILLED = 8, 4, 6
_MAX_PLACINGS = 12


@dataclass(slots=True)
class HeadColumn:
    """The samples with each word, and the cubes seen to change it."""

    words: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    cubes: set[Cube] = field(default_factory=set)


@dataclass(slots=True)
class _Place:
    """A column while heads are aligned, and how many of them have filled it."""

    heads: int = 0
    #: The columns that print after it, as a set of their numbers.
    followers: int = 0


#: A column's number for each word of a head; None asks for a new column.
Placing = tuple[int | None, ...]


class Heads:
    """An opcode's heads in columns. A head that does not fit them makes the alignment start again."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._aligner = _Aligner({})
        self._placings: dict[Head, list[tuple[int, ...]]] = {}

    def arrange(self) -> list[HeadColumn]:
        """The columns in print order; the first holds the mnemonic."""
        evidence, placings = self._evidence, self._placings
        for head in evidence.heads:
            if head not in placings:
                placings[head] = self._aligner.known_placings(head)
        if not all(placings.values()):
            self._aligner = _Aligner(evidence.head_swaps)
            for head in sorted(evidence.heads, key=lambda head: -len(head)):
                self._aligner.learn(head)
            placings.update({head: self._aligner.known_placings(head) for head in evidence.heads})
        columns = [HeadColumn() for _ in self._aligner.columns]
        for head, options in placings.items():
            if len(options) == 1:
                for number, word in zip(options[0], head, strict=True):
                    columns[number].words[word] |= evidence.heads[head]
        chosen = _choose_by_bits(evidence, columns, placings)
        for parent, child, cubes in evidence.head_changes:
            before, after = (
                set(zip(chosen.get(sample.number) or placings[sample.head][0], sample.head, strict=True))
                for sample in (parent, child)
            )
            for number, _ in before ^ after:
                columns[number].cubes.update(cubes)
        order = sorted(
            range(len(columns)), key=lambda number: -self._aligner.columns[number].followers.bit_count()
        )
        return [columns[number] for number in order if columns[number].words]


def _choose_by_bits(
    evidence: Evidence, columns: list[HeadColumn], placings: Mapping[Head, list[tuple[int, ...]]]
) -> dict[int, tuple[int, ...]]:
    """Places each sample of an ambiguous head where its words keep the bits that they always had there."""
    certain = [dict(column.words) for column in columns]
    changing = [cube for _, _, cubes in evidence.head_changes for cube in cubes]
    refusing = [cube for cubes in evidence.refusal_cubes for cube in cubes]
    telling = mask_of(cube for cube in changing + refusing if cube.mask.bit_count() == 1)
    signatures: dict[tuple[int, str], Cube | None] = {}

    def doubt(word: int, number: int, spelling: str) -> int:
        if (number, spelling) not in signatures:
            samples = certain[number].get(spelling)
            signatures[number, spelling] = (
                evidence.index.hull(samples, telling & OPERANDS) if samples else None
            )
        hull = signatures[number, spelling]
        return ((word ^ hull.value) & hull.mask).bit_count() if hull else 1

    chosen = {}
    for head, options in placings.items():
        if len(options) > 1:
            for sample in set_bits(evidence.heads[head]):
                word = evidence.samples[sample].word
                chosen[sample] = best = min(
                    options,
                    key=lambda placing: sum(doubt(word, *pair) for pair in zip(placing, head, strict=True)),
                )
                for number, spelling in zip(best, head, strict=True):
                    columns[number].words[spelling] |= 1 << sample
    return chosen


class _Aligner:
    def __init__(self, swaps: Mapping[str, Counter[str]]) -> None:
        self.columns: list[_Place] = []
        self._swaps = swaps
        self._homes: dict[str, list[int]] = defaultdict(list)
        self._learned = 0

    def learn(self, head: Head) -> None:
        """Fits a head into the columns, which gain words, order and new columns as needed."""
        homes = [self._homes[word] for word in head]
        filled = [number for number, column in enumerate(self.columns) if column.heads == self._learned]
        placing: Placing | None = next((p for p in self._placings(homes) if set(filled) <= set(p)), None)
        if placing is None:
            placing = self._best([self._offers(word, filled) for word in head])
        numbers = []
        for number, word in zip(placing, head, strict=True):
            if number is None:
                number = len(self.columns)
                self.columns.append(_Place())
            if number not in self._homes[word]:
                self._homes[word].append(number)
            self.columns[number].heads += 1
            numbers.append(number)
        self._learned += 1
        for at in reversed(range(len(numbers) - 1)):
            first, second = numbers[at : at + 2]
            if not self._precedes(first, second):
                followers = self.columns[second].followers | 1 << second
                for number, column in enumerate(self.columns):
                    if number == first or self._precedes(number, first):
                        column.followers |= followers

    def known_placings(self, head: Head) -> list[tuple[int, ...]]:
        """The ways to place a learned head that rest only on order that has been seen."""
        return list(self._placings([self._homes[word] for word in head], proven=True))

    def _placings(self, homes: Sequence[list[int]], proven: bool = False) -> Iterator[tuple[int, ...]]:
        """The ways to give each word one of its columns. With `proven`, their order must have been seen."""
        placings: list[tuple[tuple[int, ...], int]] = [((), 0)]
        for options in homes:
            longer = []
            for placing, used in placings:
                for number in options:
                    is_unproven = proven and placing and not self._precedes(placing[-1], number)
                    if self._may_come_next(number, used) and not is_unproven:
                        longer.append(((*placing, number), used | 1 << number))
            placings = longer
        return (placing for placing, _ in placings)

    def _precedes(self, first: int, second: int) -> bool:
        """Whether the first column is known to print before the second."""
        return bool(self.columns[first].followers >> second & 1)

    def _may_come_next(self, number: int, used: int) -> bool:
        """Whether the set `used` has neither this column nor one that prints after it."""
        return not used & (self.columns[number].followers | 1 << number)

    def _offers(self, word: str, filled: list[int]) -> list[tuple[int | None, float]]:
        if not word.startswith("."):
            return [(0 if self.columns else None, 0)]
        offers: dict[int | None, float] = defaultdict(float, {None: 0})
        swaps = self._swaps.get(word, Counter())
        for other, count in swaps.items():
            for number in self._homes.get(other, ()):
                offers[number] += _SWAPPED * count / swaps.total()
        for number in self._homes[word]:
            offers[number] += _KNOWN
        for number in filled[1:]:
            offers[number] += _FILLED
        return list(offers.items())

    def _best(self, offers: Sequence[list[tuple[int | None, float]]]) -> Placing:
        """The placing that is worth most, by a beam search from the first word to the last."""
        beam: list[tuple[float, Placing, int]] = [(0, (), 0)]
        for options in offers:
            longer: list[tuple[float, Placing, int]] = []
            for worth, placing, used in beam:
                for number, gain in options:
                    if number is None:
                        longer.append((worth + gain, (*placing, None), used))
                    elif self._may_come_next(number, used):
                        longer.append((worth + gain, (*placing, number), used | 1 << number))
            beam = sorted(longer, key=lambda entry: -entry[0])[:_MAX_PLACINGS]
        return beam[0][1]
