"""Recognises the same item in different lines of one opcode.

Items come and go: `PT` is left out, a modifier brings an operand. So each line is aligned with a guide,
usually the line of the word that it was made from, and its items take the labels that they line up with.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from gpuasm.solver.nvidia.lexer import PLACEHOLDER, Item, Section, Trim
from gpuasm.solver.nvidia.readers import Reader, shared
from gpuasm.solver.nvidia.trees import Cube

#: The parts of an item that vary on their own: its core, then each part of its trim.
FACETS = 1 + len(Trim._fields)
#: A field this wide does not equal a number by chance often enough to matter.
_TELLING_WIDTH = 6
#: What an alignment gains by an item that stays, and by one that is replaced in its place.
_KEPT, _SAME_SHAPE, _OTHER_SHAPE = 10, 2, 1


@dataclass(eq=False, slots=True)
class Label:
    """An item's core with a reader for each number."""

    number: int
    section: Section
    shape: str
    readers: tuple[Reader, ...]
    #: The bits of its numbers.
    mask: int
    #: The bits that differed between words with and without it.
    causes: int = 0
    #: For each facet, the cubes that were seen to change it.
    cubes: list[set[Cube]] = field(default_factory=lambda: [set() for _ in range(FACETS)])
    #: The samples that have it, by their trim.
    trims: dict[Trim, int] = field(default_factory=dict)
    #: Sets of label numbers: those known to print after it, and those last arranged in its column.
    followers: int = 0
    column: int = 0

    def precedes(self, other: "Label") -> bool:
        """Whether it is known to print before the other."""
        return bool(self.followers >> other.number & 1)

    def matches(self, item: Item, word: int, address: int) -> bool:
        """Whether it prints the item's core for this word."""
        if self.shape != item.shape or self.section != item.section:
            return False
        for reader, number in zip(self.readers, item.numbers, strict=True):
            if reader.read(word, address) != number:
                return False
        return True


Line = tuple[Label, ...]
#: New readers for the numbers of some items of a line, by their places.
Fitted = Mapping[int, tuple[Reader, ...]]


@dataclass(slots=True)
class Alignment:
    """For each item: its label, or None if a number in it has no reader yet; and its place in the guide."""

    labels: list[Label | None]
    places: list[int | None]


class Labels:
    """An opcode's labels."""

    def __init__(self) -> None:
        self.all: list[Label] = []
        self.readers: dict[Reader, None] = {}
        self._rivals: dict[tuple[Line, int], list[tuple[int, Label]]] = {}
        self._settled: dict[Line, Line] = {}
        self._by_shape: dict[str, list[Label]] = defaultdict(list)

    def align(
        self,
        items: Sequence[Item],
        word: int,
        address: int,
        guide: Sequence[Label],
        changed: int,
        fitted: Fitted,
    ) -> Alignment:
        """Gives each item a label: the guide's if that prints it, else another known one, else a new one.

        `changed` has the bits in which the guide's word differs, if any.
        """
        places = _line_up(items, word, address, guide, changed)
        labels: list[Label | None] = [
            guide[place] if place is not None and guide[place].matches(item, word, address) else None
            for item, place in zip(items, places, strict=True)
        ]
        for at, found in fitted.items():
            label = labels[at]
            if label and all(reader.mask for reader in found) and not label.mask & found[0].mask:
                labels[at] = None
        vacated = [label for label in guide if label not in labels]
        for at, item in enumerate(items):
            if labels[at]:
                continue
            place = places[at]
            replaced = None if place is None else guide[place]
            candidates = [
                label
                for label in self._by_shape[item.shape]
                if label not in labels and label.matches(item, word, address) and _fits(label, labels, at)
            ]
            if at in fitted:
                candidates = [label for label in candidates if label.readers == fitted[at]]
            if candidates:
                taken = sum(label.mask for label in labels if label)
                labels[at] = max(
                    candidates, key=lambda c: (not c.mask & taken, _affinity(c, replaced, changed))
                )
                continue
            readers = fitted[at] if at in fitted else self._borrow(item, word, address, vacated)
            if readers is not None:
                labels[at] = self._add(item, readers)
        return Alignment(labels, places)

    def settle(self, line: Line, items: Sequence[Item], word: int, address: int) -> Line | None:
        """The line as it is filed, with its order noted; None if it cannot be trusted.

        Operands swap places in some opcodes. No one order fits then, so a label gets a twin for the other
        place, and a line takes the oldest twin that can stand where its item does. But where two fields
        hold one value, as `RZ, RZ` do, a surprising order more likely means that they were mixed up.
        """
        if line in self._settled:
            return self._settled[line]
        options = [
            [label for label in self._by_shape[item.shape] if label.matches(item, word, address)]
            for item in items
        ]
        doubtful = any(
            other.readers != label.readers
            for label, some in zip(line, options, strict=True)
            for other in some
        )
        if doubtful and not _is_proven(line):
            proven = _proven_line(line, options)
            if proven:
                return self.settle(proven, items, word, address)
        labels: list[Label | None] = [None] * len(line)
        for at, label in sorted(enumerate(line), key=lambda pair: not pair[1].mask):
            twins = (twin for twin in options[at] if twin.readers == label.readers and twin not in labels)
            labels[at] = next((twin for twin in twins if _fits(twin, labels, at)), None)
            if not labels[at] and doubtful:
                return None
            labels[at] = labels[at] or self._add(items[at], label.readers)
        settled = tuple(filter(None, labels))
        self._settled[line] = settled
        self._note_order(settled)
        return settled

    def _note_order(self, line: Line) -> None:
        """Each label comes to precede the next in the line, and all that the next precedes."""
        for second, first in pairwise(reversed(line)):
            if not first.precedes(second):
                followers = second.followers | 1 << second.number
                for label in self.all:
                    if label is first or label.precedes(first):
                        label.followers |= followers

    def is_doubtful(self, line: Line, items: Sequence[Item], word: int, address: int) -> bool:
        """Whether a field that the line is taken to leave out would print one of its items just as well."""
        key = line, len(self.all)
        if key not in self._rivals:
            rivals = []
            for at, label in enumerate(line):
                for rival in self._by_shape[label.shape]:
                    if rival not in line and not rival.mask & label.mask and _fits(rival, line, at):
                        rivals.append((at, rival))
            self._rivals[key] = rivals
        return any(rival.matches(items[at], word, address) for at, rival in self._rivals[key])

    def _borrow(self, item: Item, word: int, address: int, vacated: list[Label]) -> tuple[Reader, ...] | None:
        """Readers for a new shape, from the items that it replaces, or any that no coincidence explains."""
        offered: list[Reader] = []
        for label in vacated:
            if label.section == item.section:
                offered += [reader for reader in label.readers if reader.mask]
        offered += [shared(Reader("raw", reader.field)) for reader in offered if reader.kind == "R"]
        if item.numbers:
            offered += [
                reader
                for reader in self.readers
                if reader.field.width >= _TELLING_WIDTH
                and 1 < (word & reader.mask).bit_count() < reader.field.width
            ]
        readers: list[Reader] = []
        for kind, number in zip(PLACEHOLDER.findall(item.shape), item.numbers, strict=True):
            for reader in offered:
                if reader.kind == kind and reader not in readers and reader.read(word, address) == number:
                    readers.append(reader)
                    break
            else:
                return None
        return tuple(readers)

    def _add(self, item: Item, readers: tuple[Reader, ...]) -> Label:
        label = Label(len(self.all), item.section, item.shape, readers, 0)
        for reader in readers:
            label.mask |= reader.mask
            if reader.mask:
                self.readers[reader] = None
        self.all.append(label)
        self._by_shape[item.shape].append(label)
        return label


def _affinity(label: Label, replaced: Label | None, changed: int) -> int:
    """How well a label suits a place. Being akin to the label that it replaces counts most."""
    affinity = 0
    if replaced and (replaced.column >> label.number & 1 or replaced.mask & label.mask):
        affinity += 2
    if changed & (label.causes | label.mask):
        affinity += 1
    return affinity


def _is_proven(line: Line) -> bool:
    """Whether the order of its labels has been seen before."""
    return all(first.section < second.section or first.precedes(second) for first, second in pairwise(line))


def _proven_line(line: Line, options: Sequence[Sequence[Label]]) -> Line | None:
    """The nearest line of `options` whose order has been seen before."""
    lines: list[Line] = [()]
    for labels in options:
        lines = [(*start, label) for start in lines for label in labels if _is_proven((*start[-1:], label))]
    return max(lines, key=lambda other: len(set(other).intersection(line)), default=None)


def _fits(label: Label, labels: Sequence[Label | None], at: int) -> bool:
    """Whether the order of the lines so far allows `label` at this place."""
    before, after = filter(None, labels[:at]), filter(None, labels[at + 1 :])
    if any(label.precedes(other) for other in before):
        return False
    return not any(other.precedes(label) for other in after)


def _line_up(
    items: Sequence[Item], word: int, address: int, guide: Sequence[Label], changed: int
) -> list[int | None]:
    """Each item's place in the guide, by the alignment that keeps most and replaces the rest in place."""
    start, item_end, guide_end = 0, len(items), len(guide)

    def kept(label: Label, item: Item) -> bool:
        return not changed & (label.causes | label.mask) and label.matches(item, word, address)

    while start < min(item_end, guide_end) and kept(guide[start], items[start]):
        start += 1
    while start < min(item_end, guide_end) and kept(guide[guide_end - 1], items[item_end - 1]):
        item_end, guide_end = item_end - 1, guide_end - 1

    # What lies between the common ends is aligned as in an edit distance. `best[n]` is the score and the
    # places of the items so far, against the first n labels.
    best: list[tuple[int, tuple[int | None, ...]]] = [(0, ())] * (guide_end - start + 1)
    for item in items[start:item_end]:
        row = [(0, (*best[0][1], None))]
        for column, label in enumerate(guide[start:guide_end]):
            score, path = best[column + 1]
            cell = row[-1] if row[-1][0] > score else (score, (*path, None))
            if label.section == item.section:
                if label.matches(item, word, address):
                    gain = _KEPT
                else:
                    gain = _SAME_SHAPE if label.shape == item.shape else _OTHER_SHAPE
                score, path = best[column]
                if score + gain > cell[0]:
                    cell = score + gain, (*path, start + column)
            row.append(cell)
        best = row
    return [*range(start), *best[-1][1], *range(guide_end, len(guide))]
