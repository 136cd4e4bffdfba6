"""What nvdisasm has said about one opcode: samples, their labels, and what each change of bits changed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from gpuasm.solver.nvidia import layout, readers
from gpuasm.solver.nvidia.labels import Label, Labels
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
    *map(bit_cube, layout.set_bits(layout.KEEP_WARP.mask | layout.REUSE.place(7))),
)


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
    #: One an item. Empty until every number in the text has a reader.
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

    def record(
        self, sample: Sample, guide: Sequence[Label] = (), fitted: Mapping[int, tuple[Reader, ...]] = {}
    ) -> bool:
        """Files a sample, unless a number in it has no reader. `guide` serves if its parent has no labels."""
        parent = sample.parent
        if sample.text and not self._label(sample, guide, fitted):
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
            self._fresh[sample.labels, tuple([item.trim for item in sample.items])] |= 1 << sample.number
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

    def _note_doubt(self, sample: Sample) -> None:
        if self.labels.is_doubtful(sample.labels, sample.items, sample.word, sample.address):
            self.doubtful |= 1 << sample.number

    def _label(
        self, sample: Sample, guide: Sequence[Label], fitted: Mapping[int, tuple[Reader, ...]]
    ) -> bool:
        word, address, items, parent = sample.word, sample.address, sample.items, sample.parent
        if parent and not parent.labelled:
            parent = None
        changed = 0
        if parent:
            guide, changed = parent.labels, parent.word ^ word
        if len(guide) == len(items):  # mostly the same labels hold
            retrimmed = False
            for label, item, before in zip(guide, items, parent.items if parent else items, strict=True):
                if parent and item is before and not label.mask & changed:
                    continue
                if not label.matches(item, word, address):
                    break
                retrimmed |= item.trim != before.trim
            else:
                line = parent.labels if parent else self.labels.settle(tuple(guide), items, word, address)
                if line is None:
                    return False
                sample.labels = line
                if parent and retrimmed:
                    self._compare(parent, sample, range(len(items)))
                return True
        aligned = self.labels.align(items, word, address, guide, changed, fitted)
        sample.unread = tuple(
            item.shape for item, label in zip(items, aligned.labels, strict=True) if not label
        )
        if sample.unread:
            return False
        if (line := self.labels.settle(tuple(filter(None, aligned.labels)), items, word, address)) is None:
            return False
        sample.labels = line
        if parent:
            self._compare(parent, sample, aligned.places)
        else:
            for label, place in zip(sample.labels, aligned.places, strict=True):
                if place is not None and guide[place] not in sample.labels:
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
        if [item.shape for item in parent.items] == [item.shape for item in child.items] and any(
            self.labels.is_doubtful(s.labels, s.items, s.word, s.address) for s in (parent, child)
        ):
            return
        for label in set(parent.labels).symmetric_difference(child.labels):
            label.cubes[0].update(cubes)
            if cubes or not label.causes:
                label.causes |= changed
        for label, item, place in zip(child.labels, child.items, places, strict=True):
            if place is None:
                continue
            before = parent.labels[place]
            if before not in child.labels and label not in parent.labels:
                self.swaps[before, label] += 1 + 8 * (len(parent.items) == len(child.items)) + 2 * bool(cubes)
            trim = parent.items[place].trim
            if trim != item.trim and (before is label or before.mask & label.mask):
                for facet, (old, new) in enumerate(zip(trim, item.trim, strict=True), 1):
                    if old != new:
                        label.cubes[facet].update(cubes)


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
    for label in parent.labels + child.labels:
        if changed & label.mask == changed:
            for reader in label.readers:
                if changed & reader.mask == changed:
                    for values in (reader.defaults, reader.specials, reader.masks):
                        if found := [
                            Cube(reader.mask, w & reader.mask) for w in words if w & reader.mask in values
                        ]:
                            return found
    for reader in known:  # a register that is not printed may have to be the zero register
        if changed & reader.mask == changed and reader.kind in ("R", "UR"):
            zeros = [Cube(reader.mask, zero) for zero in reader.defaults]
            if found := [zero for zero in zeros if any(word & zero.mask == zero.value for word in words)]:
                return found
    return [bit_cube(changed.bit_length() - 1)] if changed.bit_count() == 1 else []


def fit_readers(base: Sample, children: Sequence[Sample]) -> dict[int, tuple[Reader, ...]]:
    """Readers for the items of `base` that have numbers, from the children that differ from it in one bit."""
    fitted = {}
    for section in (Section.GUARD, Section.OPERAND):
        places = [at for at, item in enumerate(base.items) if item.section == section]
        shapes = [base.items[at].shape for at in places]
        alike, masked = [], set()
        for child in children:
            changed = child.word ^ base.word
            if changed.bit_count() == 1 and changed & layout.OPERANDS:
                items = [item for item in child.items if item.section == section]
                if not child.text or [item.shape for item in items] != shapes:
                    masked.add(changed.bit_length() - 1)
                    continue
                moved = sum(item != other for item, other in zip(base.items, child.items, strict=False))
                moved += child.head != base.head
                alike.append((changed.bit_length() - 1, child.address, items, moved))
        # A branch target differs in every child, as each has another address.
        background = min((moved for _, _, _, moved in alike), default=0)
        for rank, at in enumerate(places):
            item, found = base.items[at], []
            for slot, kind in enumerate(PLACEHOLDER.findall(item.shape)):
                flips = [
                    Flip(bit, address, items[rank].numbers[slot], moved <= background + 1)
                    for bit, address, items, moved in alike
                ]
                found.append(readers.fit(kind, base.word, base.address, item.numbers[slot], flips, masked))
            if found:
                fitted[at] = tuple(found)
    return fitted
