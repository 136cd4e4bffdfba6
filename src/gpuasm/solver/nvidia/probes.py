"""Chooses the words to ask about next: surveys, special values, unseen cells and random tests."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import prod
from random import Random
from typing import Any, NamedTuple

from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.evidence import Evidence, Sample
from gpuasm.solver.nvidia.labels import Label
from gpuasm.solver.nvidia.lexer import ARTEFACT
from gpuasm.solver.nvidia.model import Column, Facet, Model
from gpuasm.solver.nvidia.oracle import Verdict
from gpuasm.solver.nvidia.readers import Reader
from gpuasm.solver.nvidia.trees import Cube, Split, cubes_of, decide, mask_of, relabel, union

#: A facet with more cells than this is not enumerated: each leaf of its tree gets some random ones.
#: Which modifiers combine follows no rule that a sample could show, while scheduling is regular.
_USUAL_MAX_CELLS = 5000
_MAX_CELLS: dict[int, int] = {Verdict.UNKNOWN: 1 << 16, Verdict.BAD_SCHEDULING: 1000}
_CELLS_A_LEAF, _CELLS_A_TREE = 12, 400
_MAX_BLANK_BITS = 9
_MAX_HEADS = 500
_TRIES_A_CELL = 2
_PARENTS_A_TRY = 4
#: Fields up to this width are surveyed bit by bit even when they are known.
_NARROW = 4
#: The share of random words that get a barrier or reuse flags whatever the model thinks of them.
_RESCHEDULED = 0.15
_TRIES_FOR_ORDINARY = 16
_FLAGS = layout.KEEP_WARP.mask | layout.OPERAND_REUSE


class Probe(NamedTuple):
    word: int
    parent: Sample | None = None


#: One combination of a facet's variables. A variable is the cubes that share a mask; the cell gives those
#: cubes, and the one that holds, if any.
Cell = tuple[tuple[Sequence[Cube], Cube | None], ...]


class Prober:
    """Its choices depend only on the opcode and the answers so far, so a repeated solve repeats them."""

    def __init__(self, opcode: int, evidence: Evidence) -> None:
        self._opcode, self._evidence, self._random = opcode, evidence, Random(opcode)
        self._tried: Counter[tuple[int, tuple[Cube | None, ...]]] = Counter()
        self._covered: set[tuple[int, tuple[Cube, ...]]] = set()
        self._drawn: set[frozenset[tuple[Cube, bool]]] = set()
        self._blanked: set[int] = set()
        self._swept: set[Reader] = set()

    def survey(self, base: Sample) -> list[Probe]:
        """The word with each bit flipped in turn. One change stands for all the bits of a known field."""
        base.surveyed = True
        word = base.word
        changes = []
        free = layout.OPERANDS | layout.KEEP_WARP.mask | layout.REUSE.mask
        for reader in (reader for label in base.labels for reader in label.readers):
            if reader.field.width > _NARROW:
                free &= ~reader.mask
                values = (*reader.defaults, self._ordinary(reader.mask, reader.specials))
                changes += [word & reader.mask ^ value for value in values]
        for field, values in (
            (layout.STALL, (0, 1, 12)),
            (layout.WAIT, (0, 1)),
            (layout.WRITE_BARRIER, (0, layout.NO_BARRIER)),
            (layout.READ_BARRIER, (0, layout.NO_BARRIER)),
        ):
            changes += [word & field.mask ^ field.place(value) for value in values]
        changes += [1 << bit for bit in layout.set_bits(free)]
        return [Probe(word ^ change, base) for change in dict.fromkeys(changes) if change]

    def special_values(self, model: Model) -> Iterator[Probe]:
        """Each new field at its defaults. If a modifier depends on a value, each at its powers of two too."""
        for label in self._evidence.labels.all:
            for reader in label.readers:
                if reader.mask and reader not in self._swept and label.trims:
                    self._swept.add(reader)
                    base = self._first_with(label)
                    for value in reader.defaults:
                        if value != base.word & reader.mask:
                            yield Probe(base.word & ~reader.mask | value, base)
        for column in model.columns:  # a reuse flag is legal only while its operand is there
            if column.reuse.cubes:
                present = cubes_of(relabel(column.core.tree, bool))
                model.refusals[Verdict.BAD_SCHEDULING].notes.update(present)
        for facet in model.head:
            if tested := {cube.mask for cube in facet.cubes if cube.mask.bit_count() > _NARROW}:
                gates = model.refusals[Verdict.UNKNOWN].cubes
                facet.notes.update(cube for cube in gates if cube.mask & layout.OPERANDS)
                for reader in self._evidence.labels.readers:
                    if reader.mask in tested:
                        facet.notes.update(Cube(reader.mask, value) for value in reader.specials)

    def blanks(self, model: Model) -> Iterator[Probe]:
        """Refused modifiers again, with every field blank: a variant without operands may insist on that."""
        mask = _gates(model)
        if self._evidence.has_fatal or mask.bit_count() > _MAX_BLANK_BITS:
            return
        blank = _blank(self._opcode | layout.PLAIN, self._evidence.labels.readers)
        for word in (blank & ~mask | value for value in layout.subsets(mask)):
            if word not in self._blanked and model.verdict(word) == Verdict.UNKNOWN:
                self._blanked.add(word)
                yield Probe(word)

    def rarities(self) -> list[Probe]:
        """The last check of a model, on what random words seldom hit."""
        return [*map(Probe, self._masks()), *self._flags()]

    def relatives(self, model: Model) -> Iterator[Probe]:
        """Each combination of modifiers that has a name, with one or two neighbouring bits of them flipped.

        A modifier may depend on another's bits only beside a third, which no survey has to come across.
        """
        facets: list[Facet[Any]] = [*model.head, model.refusals[Verdict.UNKNOWN]]
        cubes = (cube for facet in facets for cube in facet.cubes if cube.mask.bit_count() == 1)
        mask = mask_of(cubes) & layout.OPERANDS
        flips = [1 << bit for bit in layout.set_bits(mask)]
        flips += [3 << bit for bit in layout.set_bits(mask & mask >> 1)]
        named = [
            samples for head, samples in self._evidence.heads.items() if not ARTEFACT.search("".join(head))
        ]
        for samples in named[:_MAX_HEADS]:
            base = self._evidence.samples[(samples & -samples).bit_length() - 1]
            yield from (Probe(base.word ^ flip, base) for flip in flips)

    def islands(self, model: Model) -> Iterator[Probe]:
        """A printed word with each mix of the gate bits. Some were seen only with illegal scheduling."""
        mask, base = _gates(model), self._evidence.printed[0]
        if not self._evidence.has_fatal and mask.bit_count() <= _MAX_BLANK_BITS:
            plain = base.word & layout.OPERATION & ~mask | layout.PLAIN
            yield from (Probe(plain | value, base) for value in layout.subsets(mask))

    def missed_cells(self, model: Model) -> list[Probe]:
        """The cells still unseen: one may have been given up while it was wrongly thought refused."""
        self._tried.clear()
        self._covered.clear()
        return self.unseen_cells(model)

    def _flags(self) -> Iterator[Probe]:
        """Each kind of line with each set of reuse flags. Which are legal depends on its exact variant."""
        for base in self._evidence.printed:
            if base.surveyed:
                word = base.word & ~layout.STALL.mask & ~_FLAGS | layout.STALL.place(1)
                yield from (Probe(word | flags, base) for flags in layout.subsets(_FLAGS))

    def _masks(self) -> list[int]:
        """Each wide number at each run of low ones, among ordinary operands and among blank ones."""
        words: list[int] = []
        for label in self._evidence.labels.all:
            if label.trims and not ARTEFACT.search(label.shape):
                base = self._first_with(label)
                blank = _blank(base.word, [reader for other in base.labels for reader in other.readers])
                for reader in label.readers:
                    words += [
                        word & ~reader.mask | value for word in (base.word, blank) for value in reader.masks
                    ]
        return words

    def _first_with(self, label: Label) -> Sample:
        samples = next(iter(label.trims.values()))
        return self._evidence.samples[(samples & -samples).bit_length() - 1]

    def unseen_cells(self, model: Model) -> list[Probe]:
        """For each facet, a word in each combination of its cubes that no sample has shown yet."""
        probes: dict[tuple[Cube | None, ...], Probe] = {}
        for verdict, refusal in enumerate(model.refusals):
            self._fill(model, refusal, verdict, None, probes)
        for facet in model.head:
            self._fill(model, facet, Verdict.PRINTED, None, probes)
        for column in model.columns:
            self._fill(model, column.core, Verdict.PRINTED, None, probes)
            for facet in column.trims:
                self._fill(model, facet, Verdict.PRINTED, column, probes)
        return list(probes.values())

    def _fill(
        self,
        model: Model,
        facet: Facet[Any],
        reaching: int,
        column: Column | None,
        probes: dict[tuple[Cube | None, ...], Probe],
    ) -> None:
        """A word shows the facet if its verdict is at least `reaching`, and if `column` prints."""
        owner = id(facet.notes)
        if not facet.cubes or facet.conflicts or (owner, tuple(facet.cubes)) in self._covered:
            return
        by_mask: dict[int, list[Cube]] = defaultdict(list)
        for cube in facet.cubes:
            by_mask[cube.mask].append(cube)
        variables, support = list(by_mask.values()), mask_of(facet.cubes)
        parents, complete = self._parents(facet), True
        gates = _gates(model) & support if reaching != Verdict.UNKNOWN else 0
        islands: dict[int, list[Sample]] = defaultdict(list)
        if gates:
            for parent in parents:
                islands[parent.word & gates].append(parent)
        limit = _MAX_CELLS.get(reaching, _USUAL_MAX_CELLS)
        is_large = prod(len(cubes) + 1 for cubes in variables) > limit
        cells: Iterable[Cell]
        if is_large:
            cells = self._leaf_cells(variables, facet.tree, facet.shown & self._evidence.scattered, {})
        else:
            cells = self._empty_cells(variables, facet.shown)

        def shows(word: int) -> bool:
            return model.verdict(word) >= reaching and (not column or bool(decide(column.core.tree, word)))

        for cell in cells:
            key = tuple(cube for _, cube in cell if cube)
            if self._tried[support, key] >= _TRIES_A_CELL:
                continue
            # An island is a legal mix of the gate bits. Flipping one of those alone is refused, so the parent
            # must be on the cell's island already.
            relatives = islands.get(union(cube.value for cube in key) & gates) or parents
            probe = self._vary(relatives, cell, shows)
            complete = complete and not probe
            place = Cube(support, 0), *key
            if not probe or place not in probes:
                self._tried[support, key] += 1
            if probe:
                probes.setdefault(place, probe)
        if complete and not is_large:
            self._covered.add((owner, tuple(facet.cubes)))

    def _vary(self, parents: Sequence[Sample], cell: Cell, shows: Callable[[int], bool]) -> Probe | None:
        """One of the parents, moved into a cell."""
        for attempt in range(_PARENTS_A_TRY):
            parent = self._random.choice(parents)
            # The cell may not allow the parent's barriers.
            start = parent.word & layout.OPERATION | layout.PLAIN if attempt else parent.word
            word = self._enter(start, cell)
            if word and shows(word):
                return Probe(word, parent)
        return None

    def _parents(self, facet: Facet[Any]) -> list[Sample]:
        """Printed samples to vary. With the column filled, a new spelling is seen to replace the old one."""
        samples = facet.shown & self._evidence.verdicts[Verdict.PRINTED]
        if facet.outcomes[0][0] in (None, ""):
            samples &= ~facet.outcomes[0][1]
        numbers = layout.set_bits(samples & ~self._evidence.doubtful or samples)
        return [self._evidence.samples[number] for number in numbers] or self._evidence.printed

    def _empty_cells(self, variables: list[list[Cube]], shown: int) -> list[Cell]:
        index = self._evidence.index
        cells: list[tuple[Cell, int]] = [((), shown)]
        for cubes in variables:
            options: list[tuple[Cube | None, int]] = [(cube, index[cube]) for cube in cubes]
            options.append((None, ~sum(inside for _, inside in options)))
            cells = [
                ((*cell, (cubes, cube)), samples & inside)
                for cell, samples in cells
                for cube, inside in options
            ]
        return [cell for cell, samples in cells if not samples]

    def _leaf_cells(
        self, variables: list[list[Cube]], tree: Split[Any] | Any, samples: int, path: dict[Cube, bool]
    ) -> Iterator[Cell]:
        if isinstance(tree, Split):
            inside = self._evidence.index[tree.cube]
            yield from self._leaf_cells(variables, tree.inside, samples & inside, {**path, tree.cube: True})
            yield from self._leaf_cells(
                variables, tree.outside, samples & ~inside, {**path, tree.cube: False}
            )
            return
        leaf = frozenset(path.items())
        if leaf not in self._drawn:
            self._drawn.add(leaf)
            options: list[list[Cube | None]] = []
            for cubes in variables:
                held: list[Cube | None] = [cube for cube in cubes if path.get(cube)]
                options.append(held or [None, *(cube for cube in cubes if cube not in path)])
            cells = prod(map(len, options))
            share = _CELLS_A_TREE * cells // prod(len(cubes) + 1 for cubes in variables)
            for _ in range(min(max(_CELLS_A_LEAF, share), cells) - samples.bit_count()):
                yield tuple(zip(variables, map(self._random.choice, options), strict=True))

    def _enter(self, word: int, cell: Cell) -> int:
        """The word changed as little as it takes to lie in a cell, or 0 if the cell's cubes contradict."""
        for cubes, cube in cell:
            mask = cubes[0].mask
            if cube:
                word = word & ~mask | cube.value
            elif (mask, word & mask) in cubes:
                word = word & ~mask | self._ordinary(mask, [cube.value for cube in cubes])
        for cubes, cube in cell:
            held = cubes[0].mask, word & cubes[0].mask
            is_inside = held == cube if cube else held not in cubes
            if not is_inside:
                return 0
        return word

    def _ordinary(self, mask: int, specials: Sequence[int]) -> int:
        """A value of a field that is none of the specials, if it has one."""
        if mask.bit_count() == 1:
            return 0
        for _ in range(_TRIES_FOR_ORDINARY):
            value = self._random.getrandbits(layout.WORD_BITS) & mask
            if value not in specials:
                break
        return value

    def tests(self, model: Model, count: int) -> list[Probe]:
        """Random words: sparse and dense, rich in special values, and mostly ones that should print."""
        random, printed = self._random, self._evidence.printed
        gates = mask_of(cube for refusal in model.refusals for cube in refusal.cubes)
        readers = [reader for reader in self._evidence.labels.readers if reader.specials]
        probes = []
        for _ in range(count):
            word = random.getrandbits(layout.WORD_BITS)
            for _ in range(random.choice((0, 0, 0, 1, 2))):
                word &= random.getrandbits(layout.WORD_BITS)
            word = word & ~layout.OPCODE | self._opcode
            share = random.choice((0, 0.2, 0.5, 0.8))
            for reader in readers:
                if random.random() < share:
                    values = random.choice((reader.defaults, reader.specials))
                    word = word & ~reader.mask | random.choice(values)
            if model.verdict(word) != Verdict.PRINTED:
                copied = random.choice((gates,) * 6 + (gates & layout.SCHEDULING, 0))
                word = word & ~copied | random.choice(printed).word & copied
            if random.random() < _RESCHEDULED:
                field = random.choice((layout.WRITE_BARRIER, layout.READ_BARRIER, layout.REUSE, layout.REUSE))
                word = word & ~layout.STALL.mask | layout.STALL.place(1) | layout.KEEP_WARP.mask
                word = word & ~field.mask | field.place(random.getrandbits(4))
            if not self._evidence.has_fatal or model.verdict(word) != Verdict.UNKNOWN:
                probes.append(Probe(word))
        return probes


def _blank(word: int, readers: Iterable[Reader]) -> int:
    for reader in readers:
        if reader.defaults:
            word = word & ~reader.mask | reader.defaults[0]
    return word


def _gates(model: Model) -> int:
    """The single bits of the operation that decide whether nvdisasm knows a word."""
    cubes = model.refusals[Verdict.UNKNOWN].cubes
    return mask_of(cube for cube in cubes if cube.mask.bit_count() == 1) & layout.OPERANDS
