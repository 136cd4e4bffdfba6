"""An opcode as decision trees: one for each way to be refused, and one for each facet of each column."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

from gpuasm.solver.nvidia.columns import arrange
from gpuasm.solver.nvidia.evidence import SCHEDULING_CUBES, Evidence, Sample
from gpuasm.solver.nvidia.labels import FACETS, Label
from gpuasm.solver.nvidia.layout import OPERANDS, set_bits
from gpuasm.solver.nvidia.lexer import Head, Section, Trim
from gpuasm.solver.nvidia.modifiers import Heads
from gpuasm.solver.nvidia.oracle import Verdict
from gpuasm.solver.nvidia.readers import Reader
from gpuasm.solver.nvidia.trees import (
    Conflict,
    Cube,
    Index,
    Split,
    cubes_of,
    decide,
    grow,
    leaves_of,
    path_of,
    union,
)

T = TypeVar("T")

#: The numbers of two of a column's facets. Its core is facet 0, and the fields of `Trim` follow.
_CLOSING = 1 + Trim._fields.index("closing")
_SUFFIX = 1 + Trim._fields.index("suffix")


@dataclass(slots=True)
class Facet(Generic[T]):
    """One thing that varies from word to word, as a function of the word."""

    tree: Split[T] | T
    outcomes: list[tuple[T, int]]
    #: The samples that show it, and the cubes that it is taken to depend on.
    shown: int
    cubes: list[Cube]
    conflicts: list[Conflict]
    #: Where a newly found cube is noted.
    notes: set[Cube] = field(default_factory=set)


@dataclass(slots=True)
class Column:
    """A place in the line. Its core is None where it prints nothing; `trims` follow the fields of `Trim`."""

    section: Section
    core: Facet[Label | None]
    trims: list[Facet[str]]

    @property
    def reuse(self) -> Facet[str]:
        return self.trims[Trim._fields.index("reuse")]

    def labels(self) -> list[Label]:
        return [label for label in dict.fromkeys(leaves_of(self.core.tree)) if label]


@dataclass
class Model:
    #: Whether each kind of refusal applies, by verdict.
    refusals: list[Facet[bool]]
    #: The mnemonic, then the columns of modifiers, each "" where it prints nothing.
    head: list[Facet[str]]
    columns: list[Column]
    #: A word that prints.
    specimen: int = 0

    @cached_property
    def fields(self) -> int:
        """The bits of all its numbers."""
        return union(label.mask for column in self.columns for label in column.labels())

    @cached_property
    def ambiguous(self) -> list[Facet[Any]]:
        """The facets that reach one outcome in several ways."""
        found = []
        for facet in self.text_facets():
            leaves = list(leaves_of(facet.tree))
            if len(leaves) > len(set(leaves)):
                found.append(facet)
        return found

    def spell(self, word: int) -> Head:
        texts = [decide(facet.tree, word) for facet in self.head]
        return tuple(filter(None, texts))

    def shown(self, word: int) -> int:
        """The bits that a word's text fixes."""
        mask = union(path_of(facet.tree, word).mask for facet in self.head)
        for column in self.columns:
            mask |= path_of(column.core.tree, word).mask
            if label := decide(column.core.tree, word):
                mask |= label.mask | union(path_of(facet.tree, word).mask for facet in column.trims)
        return mask

    def facets(self) -> Iterator[Facet[Any]]:
        yield from self.refusals
        yield from self.text_facets()

    def text_facets(self) -> Iterator[Facet[Any]]:
        yield from self.head
        for column in self.columns:
            yield column.core
            yield from column.trims

    def verdict(self, word: int) -> int:
        for verdict, refusal in enumerate(self.refusals):
            if decide(refusal.tree, word):
                return verdict
        return Verdict.PRINTED

    def labels(self, word: int) -> list[Label]:
        labels = [decide(column.core.tree, word) for column in self.columns]
        return list(filter(None, labels))

    def explains(self, sample: Sample) -> bool:
        word = sample.word
        if sample.verdict != Verdict.PRINTED:
            return self.verdict(word) == sample.verdict
        if sample.head != self.spell(word):
            return False
        return self.explains_items(sample) and self.verdict(word) == Verdict.PRINTED

    def explains_items(self, sample: Sample) -> bool:
        word, items = sample.word, iter(sample.items)
        for column in self.columns:
            if label := decide(column.core.tree, word):
                item = next(items, None)
                if not item or not label.matches(item, word, sample.address):
                    return False
                for facet, text in zip(column.trims, item.trim, strict=False):
                    if facet.tree != text and decide(facet.tree, word) != text:
                        return False
        return next(items, None) is None


class Fitter:
    """Fits a model to an opcode's evidence, as often as that grows."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._finishing = False
        self._heads = Heads(evidence)
        self._head_notes: dict[str, set[Cube]] = defaultdict(set)
        #: For a label: the samples of look-alike labels that it was tried on, and those that it fits too.
        self._also: dict[Label, tuple[int, int]] = {}

    def finish(self) -> Model:
        """The last fit, which takes the time to make its trees small."""
        self._finishing = True
        return self.fit()

    def fit(self) -> Model:
        evidence = self._evidence
        evidence.commit()
        refusals: list[Facet[bool]] = []
        shown = (1 << len(evidence.samples)) - 1
        spare = [cube for cubes in SCHEDULING_CUBES.values() for cube in cubes]
        for refused, notes in zip(evidence.verdicts, evidence.refusal_cubes, strict=False):
            verdicts = [(False, shown & ~refused), (True, refused)]
            refusals.append(self._facet(verdicts, shown, notes, spare, notes))
            shown &= ~refused
            # Flipping one of these bits alone is refused, which hides what else it would change.
            spare = sorted({*spare, *refusals[-1].cubes})
        spare = [cube for cube in spare if cube.mask & OPERANDS]
        head = []
        for column in self._heads.arrange():
            outcomes = [("", shown & ~sum(column.words.values())), *column.words.items()]
            known = column.cubes.union(*(self._head_notes[word] for word in column.words))
            head.append(self._facet(outcomes, shown, known, spare, self._head_notes[min(column.words)]))
        # A doubtful sample may have the wrong labels, so it counts only if the others do not account for it.
        counted = shown & ~evidence.doubtful or shown
        model = Model(refusals, head, self._columns(counted, spare), evidence.printed[0].word)
        while True:
            unexplained = 0
            for number in set_bits(shown & ~counted):
                if not model.explains_items(evidence.samples[number]):
                    unexplained |= 1 << number
            if not unexplained:
                return model
            counted |= unexplained
            model.columns = self._columns(counted, spare)

    def _columns(self, shown: int, spare: list[Cube]) -> list[Column]:
        lines = [labels for labels, samples in self._evidence.lines.items() if samples & shown]
        swaps = [pair for pair, _ in self._evidence.swaps.most_common()]
        return [self._column(labels, shown, spare) for labels in arrange(lines, swaps)]

    def _column(self, labels: list[Label], shown: int, spare: list[Cube]) -> Column:
        having: dict[Label, int] = defaultdict(int)
        first: dict[tuple[str, tuple[Reader, ...]], Label] = {}
        trims: list[dict[str, int]] = [defaultdict(int) for _ in range(FACETS - 1)]
        present = 0
        for label in labels:
            twin = first.setdefault((label.shape, label.readers), label)
            for trim, samples in label.trims.items():
                samples &= shown
                present |= samples
                having[twin] |= samples
                for outcomes, text in zip(trims, trim, strict=True):
                    outcomes[text] |= samples
        cores: list[tuple[Label | None, int]] = [(None, shown & ~present)]
        cores += sorted(self._widen(having), key=lambda pair: -pair[0].mask.bit_count())
        cubes = [set().union(*(label.cubes[facet] for label in labels)) for facet in range(FACETS)]
        cubes[_CLOSING] = cubes[_SUFFIX] = cubes[_CLOSING] | cubes[_SUFFIX]  # a suffix may go inside the bars
        core = self._facet(cores, shown, cubes[0], spare, labels[0].cubes[0])
        spare = sorted({*spare, *core.cubes})
        facets = [
            self._facet(sorted(outcomes.items()), present, cubes[facet], spare, labels[0].cubes[facet])
            for facet, outcomes in enumerate(trims, 1)
        ]
        return Column(labels[0].section, core, facets)

    def _widen(self, having: dict[Label, int]) -> Iterator[tuple[Label, int]]:
        """Each label with every sample that it would print rightly: a signed and an unsigned 5 look alike."""
        for label, samples in having.items():
            tried, fitting = self._also.get(label, (0, 0))
            for other, others in having.items():
                if label.mask and other is not label and other.shape == label.shape:
                    fitting |= union(self._prints(label, other, n) << n for n in set_bits(others & ~tried))
                    tried |= others
                    samples |= fitting & others
            self._also[label] = tried, fitting
            yield label, samples

    def _prints(self, label: Label, other: Label, number: int) -> bool:
        """Whether a label gives the item that a sample has in the other's column."""
        sample = self._evidence.samples[number]
        pairs = zip(sample.items, sample.labels, strict=True)
        item = next(item for item, own in pairs if other.column >> own.number & 1)
        return label.matches(item, sample.word, sample.address)

    def _facet(
        self,
        outcomes: list[tuple[T, int]],
        shown: int,
        known: set[Cube],
        spare: Sequence[Cube],
        notes: set[Cube],
    ) -> Facet[T]:
        for outcome, samples in outcomes:
            if samples == shown:
                return Facet(outcome, outcomes, shown, [], [], notes)
        index, cubes = self._evidence.index, sorted(known)
        conflicts: list[Conflict] = []
        tree = grow(shown, outcomes, _located(cubes, index), conflicts)
        others = [cube for cube in spare if cube not in known] if conflicts else []
        if helpful := _remedies(conflicts, outcomes, _located(others, index)):
            cubes = cubes + sorted(helpful)
            conflicts = []
            tree = grow(shown, outcomes, _located(cubes, index), conflicts)
        if self._finishing and len(cubes) > 1:
            located = _located(cubes, index)
            tree = grow(shown, outcomes, located, [], _one_a_cell(shown, located))
        return Facet(tree, outcomes, shown, cubes, conflicts, notes)


def _located(cubes: Sequence[Cube], index: Index) -> list[tuple[Cube, int]]:
    return [(cube, index[cube]) for cube in cubes]


def _remedies(
    conflicts: Sequence[Conflict], outcomes: list[tuple[T, int]], spare: list[tuple[Cube, int]]
) -> set[Cube]:
    """The spare cubes that wholly resolve some conflict. Those that already helped are offered first."""
    helpful: set[Cube] = set()
    for majority, minority in conflicts:
        left: list[Conflict] = []
        offered = [pair for pair in spare if pair[0] in helpful] + spare
        remedy = grow(majority | minority, outcomes, offered, left)
        if not left:
            helpful.update(cubes_of(remedy))
    return helpful


def _one_a_cell(samples: int, cubes: Sequence[tuple[Cube, int]]) -> int:
    """One sample from each cell, which is a set of samples that the cubes do not tell apart.

    Surveys crowd some cells, and that should not decide the order of a tree's tests.
    """
    cells = [samples]
    for _, inside in cubes:
        cells = [part for cell in cells for part in (cell & inside, cell & ~inside) if part]
    return sum(cell & -cell for cell in cells)
