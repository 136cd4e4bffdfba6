"""What nvdisasm has said about one opcode: samples, their labels, and what each change of bits changed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpuasm.solver.nvidia import layout, readers
from gpuasm.solver.nvidia.labels import Fitted, Label, Labels
from gpuasm.solver.nvidia.lexer import ARTEFACT, PLACEHOLDER, Head, Item, Section, Trim, lex
from gpuasm.solver.nvidia.oracle import FATAL, Answer, Verdict
from gpuasm.solver.nvidia.readers import Flip, Reader
from gpuasm.solver.nvidia.trees import Cube, Index, bit_cube

#: The values of scheduling fields that legality singles out: no stall, 12-15 cycles, no wait, no barrier.
SCHEDULING_CUBES = {
    layout.STALL.mask: (Cube(layout.STALL.mask, 0), Cube(layout.STALL.place(12), layout.STALL.place(12))),
    layout.WAIT.mask: (Cube(layout.WAIT.mask, 0),),
    layout.WRITE_BARRIER.mask: (Cube(layout.WRITE_BARRIER.mask, layout.WRITE_BARRIER.mask),),
    layout.READ_BARRIER.mask: (Cube(layout.READ_BARRIER.mask, layout.READ_BARRIER.mask),),
}
#: nvdisasm looks these up together, and which combinations it lacks is too fine to find by chance.
_TIMING_CUBES = (
    *SCHEDULING_CUBES[layout.STALL.mask],
    *map(bit_cube, layout.set_bits(layout.KEEP_WARP.mask | layout.OPERAND_REUSE)),
)
#: What makes it surer that one label replaced another: the lines are as long, or one cube tells them apart.
_SAME_LENGTH, _ONE_CAUSE = 8, 2


@dataclass(eq=False, slots=True)
class Sample:
    """A word and its answer. `parent` is the word that it was made from, if any."""

    word: int
    verdict: Verdict
    address: int
    text: str
    head: Head
    items: Sequence[Item]
    parent: "Sample | None"
    #: One for each item. Empty until every number in the text has a reader.
    labels: tuple[Label, ...] = ()
    #: Its bit in a set of samples is `1 << number`; -1 until it is recorded.
    number: int = -1
    surveyed: bool = False
    #: The shapes of the items that have no label.
    unread: tuple[str, ...] = ()

    @classmethod
    def of(cls, word: int, answer: Answer, parent: "Sample | None") -> "Sample":
        verdict, address, text = answer
        if parent and parent.text == text:
            return cls(word, verdict, address, text, parent.head, parent.items, parent)
        head, items = lex(text) if text else ((), [])
        return cls(word, verdict, address, text, head, items, parent)

    @property
    def is_fatal(self) -> bool:
        return self.address == FATAL.address

    @property
    def labelled(self) -> bool:
        return self.number >= 0 and bool(self.text)

    @property
    def artefacts(self) -> int:
        return len(ARTEFACT.findall(self.text))


class Evidence:
    def __init__(self) -> None:
        self.labels = Labels()
        self.samples: list[Sample] = []
        self.printed: list[Sample] = []
        self.index = Index()
        #: Sets of samples: by verdict, by their labels, and those that other labels would fit as well.
        self.verdicts = [0] * len(Verdict)
        self.lines: dict[tuple[Label, ...], int] = defaultdict(int)
        self.doubtful = 0
        #: The samples that are no close copy of another.
        self.scattered = 0
        self.has_fatal = False
        self.heads: dict[Head, int] = defaultdict(int)
        #: Pairs of samples whose heads differ through the given cubes alone; words seen to replace a word.
        self.head_changes: list[tuple[Sample, Sample, Sequence[Cube]]] = []
        self.head_swaps: dict[str, Counter[str]] = defaultdict(Counter)
        #: For each kind of refusal, the cubes that were seen to bring it on.
        self.refusal_cubes: list[set[Cube]] = [set() for _ in range(Verdict.PRINTED)]
        self.refusal_cubes[Verdict.BAD_SCHEDULING].update(_TIMING_CUBES)
        #: Labels seen in each other's place, and how sure that is.
        self.swaps: Counter[tuple[Label, Label]] = Counter()
        self._known_readers = 0
        self._fresh: dict[tuple[tuple[Label, ...], tuple[Trim, ...]], int] = defaultdict(int)

    def record(self, sample: Sample, guide: Sequence[Label], fitted: Fitted | None = None) -> bool:
        """Files a sample, unless a number in it has no reader. `guide` serves if its parent has no labels."""
        parent = sample.parent
        if sample.text and not self._label(sample, guide, fitted or {}):
            return False
        if parent and parent.verdict != sample.verdict:
            self.refusal_cubes[min(parent.verdict, sample.verdict)].update(
                _cubes_between(parent, sample, self.labels.readers)
            )
        sample.number = len(self.samples)
        self.samples.append(sample)
        if not parent or (parent.word ^ sample.word).bit_count() > 2:
            self.scattered |= 1 << sample.number
        self.has_fatal |= sample.is_fatal
        self.verdicts[sample.verdict] |= 1 << sample.number
        if sample.text:
            self._note_doubt(sample)
            self.heads[sample.head] |= 1 << sample.number
            if parent and parent.labelled and parent.head != sample.head:
                self._compare_heads(parent, sample)
            self.printed.append(sample)
            self._fresh[sample.labels, _trims(sample)] |= 1 << sample.number
        return True

    def commit(self) -> None:
        """Brings the sets of samples up to date with what has been recorded."""
        self.index.extend([sample.word for sample in self.samples[self.index.count :]])
        for (labels, trims), samples in self._fresh.items():
            self.lines[labels] |= samples
            for label, trim in zip(labels, trims, strict=True):
                label.trims[trim] = label.trims.get(trim, 0) | samples
        self._fresh.clear()
        if self._known_readers < len(self.labels.readers):  # a new field may cast doubt on old samples
            self._known_readers = len(self.labels.readers)
            for sample in self.printed:
                self._note_doubt(sample)

    def _is_doubtful(self, sample: Sample) -> bool:
        return self.labels.is_doubtful(sample.labels, sample.items, sample.word, sample.address)

    def _note_doubt(self, sample: Sample) -> None:
        if self._is_doubtful(sample):
            self.doubtful |= 1 << sample.number

    def _label(self, sample: Sample, guide: Sequence[Label], fitted: Fitted) -> bool:
        word, address, items = sample.word, sample.address, sample.items
        parent = sample.parent if sample.parent and sample.parent.labelled else None
        changed = 0
        if parent:
            guide = parent.labels
            changed = parent.word ^ word
        if not _keeps_labels(sample, guide, parent):  # mostly it does
            return self._relabel(sample, guide, parent, changed, fitted)
        line = parent.labels if parent else self.labels.settle(tuple(guide), items, word, address)
        if line is None:
            return False
        sample.labels = line
        if parent and items is not parent.items and _trims(sample) != _trims(parent):
            self._compare(parent, sample, range(len(items)))
        return True

    def _relabel(
        self, sample: Sample, guide: Sequence[Label], parent: Sample | None, changed: int, fitted: Fitted
    ) -> bool:
        word, address, items = sample.word, sample.address, sample.items
        aligned = self.labels.align(items, word, address, guide, changed, fitted)
        sample.unread = tuple(
            item.shape for item, label in zip(items, aligned.labels, strict=True) if not label
        )
        if sample.unread:
            return False
        line = self.labels.settle(tuple(filter(None, aligned.labels)), items, word, address)
        if line is None:
            return False
        sample.labels = line
        if parent:
            self._compare(parent, sample, aligned.places)
        else:
            for label, place in zip(line, aligned.places, strict=True):
                if place is not None and guide[place] not in line:
                    self.swaps[guide[place], label] += 1
        return True

    def _compare_heads(self, parent: Sample, child: Sample) -> None:
        if cubes := _cubes_between(parent, child, self.labels.readers):
            self.head_changes.append((parent, child, cubes))
        if len(parent.head) == len(child.head):
            for old, new in zip(parent.head, child.head, strict=True):
                if old != new:
                    self.head_swaps[old][new] += 1
                    self.head_swaps[new][old] += 1

    def _compare(self, parent: Sample, child: Sample, places: Sequence[int | None]) -> None:
        """Notes what the difference between two words did to their lines."""
        changed, cubes = parent.word ^ child.word, _cubes_between(parent, child, self.labels.readers)
        if _shapes(parent) == _shapes(child) and (self._is_doubtful(parent) or self._is_doubtful(child)):
            return
        for label in set(parent.labels).symmetric_difference(child.labels):
            label.cubes[0].update(cubes)
            if cubes or not label.causes:
                label.causes |= changed
        sureness = 1
        if len(parent.items) == len(child.items):
            sureness += _SAME_LENGTH
        if cubes:
            sureness += _ONE_CAUSE
        for label, item, place in zip(child.labels, child.items, places, strict=True):
            if place is None:
                continue
            before = parent.labels[place]
            if before not in child.labels and label not in parent.labels:
                self.swaps[before, label] += sureness
            trim = parent.items[place].trim
            if trim != item.trim and (before is label or before.mask & label.mask):
                for facet, (old, new) in enumerate(zip(trim, item.trim, strict=True), 1):
                    if old != new:
                        label.cubes[facet].update(cubes)


def _shapes(sample: Sample) -> list[str]:
    return [item.shape for item in sample.items]


def _trims(sample: Sample) -> tuple[Trim, ...]:
    return tuple([item.trim for item in sample.items])


def _keeps_labels(sample: Sample, guide: Sequence[Label], parent: Sample | None) -> bool:
    """Whether the guide's labels print the sample. What it shares with its parent is not read again."""
    word, items = sample.word, sample.items
    if len(guide) != len(items):
        return False
    changed = parent.word ^ word if parent else 0
    earlier = parent.items if parent else items
    for label, item, before in zip(guide, items, earlier, strict=True):
        is_shared = parent and item is before and not label.mask & changed
        if not is_shared and not label.matches(item, word, sample.address):
            return False
    return True


def _cubes_between(parent: Sample, child: Sample, known: Iterable[Reader]) -> Sequence[Cube]:
    """What tells two words apart, if that is one bit or one field's special value."""
    changed, words = parent.word ^ child.word, (parent.word, child.word)
    for mask, cubes in SCHEDULING_CUBES.items():
        if changed & mask == changed:
            crossed = [
                c for c in cubes if (parent.word & c.mask == c.value) != (child.word & c.mask == c.value)
            ]
            if crossed:
                return crossed
    for reader in (reader for label in parent.labels + child.labels for reader in label.readers):
        if changed & reader.mask == changed:
            held = [word & reader.mask for word in words]
            for values in (reader.defaults, reader.specials, reader.masks):
                if found := [Cube(reader.mask, value) for value in held if value in values]:
                    return found
    for reader in known:  # a register that is not printed may have to be the zero register
        if changed & reader.mask == changed and reader.kind in ("R", "UR"):
            zeros = [Cube(reader.mask, zero) for zero in reader.defaults]
            if found := [zero for zero in zeros if any(word & zero.mask == zero.value for word in words)]:
                return found
    return [bit_cube(changed.bit_length() - 1)] if changed.bit_count() == 1 else []


class _Neighbour(NamedTuple):
    """A word one bit from a base, with items of the same shapes. `moved` counts what prints differently."""

    bit: int
    address: int
    items: list[Item]
    moved: int


def fit_readers(base: Sample, children: Sequence[Sample]) -> Fitted:
    """Readers for the items of `base` that have numbers, from the children that differ from it in one bit."""
    fitted: dict[int, tuple[Reader, ...]] = {}
    for section in Section:
        places = [at for at, item in enumerate(base.items) if item.section == section]
        neighbours, masked = _neighbours(base, children, section)
        # A branch target differs in every child, as each has another address.
        background = min((each.moved for each in neighbours), default=0)
        for rank, at in enumerate(places):
            item = base.items[at]
            for slot, kind in enumerate(PLACEHOLDER.findall(item.shape)):
                flips = [
                    Flip(bit, address, items[rank].numbers[slot], moved <= background + 1)
                    for bit, address, items, moved in neighbours
                ]
                reader = readers.fit(kind, base.word, base.address, item.numbers[slot], flips, masked)
                fitted[at] = *fitted.get(at, ()), reader
    return fitted


def _neighbours(
    base: Sample, children: Sequence[Sample], section: Section
) -> tuple[list[_Neighbour], set[int]]:
    """The children in which a section's numbers can be followed, and the flipped bits of the others."""
    shapes = [item.shape for item in base.items if item.section == section]
    neighbours = []
    masked = set()
    for child in children:
        changed = child.word ^ base.word
        if changed.bit_count() != 1 or not changed & layout.OPERANDS:
            continue
        bit = changed.bit_length() - 1
        items = [item for item in child.items if item.section == section]
        if child.text and [item.shape for item in items] == shapes:
            moved = sum(item != other for item, other in zip(base.items, child.items, strict=False))
            if child.head != base.head:
                moved += 1
            neighbours.append(_Neighbour(bit, child.address, items, moved))
        else:
            masked.add(bit)
    return neighbours, masked
