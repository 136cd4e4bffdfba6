"""Learns one opcode: ask, fit a model, and ask next about whatever the model lacks or gets wrong.

A *survey* flips each bit of one word. It shows which field lies behind each number, and which bits each
facet of the line depends on there. Every combination of a facet's bits is then asked, and random words
test the whole. Two samples that differ in a facet but not in its bits prove that it has more: both are
surveyed, and the cycle repeats until nothing is left to ask and the random words hold no surprise.
"""

from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

from gpuasm.solver.nvidia import layout
from gpuasm.solver.nvidia.evidence import Evidence, Sample, fit_readers
from gpuasm.solver.nvidia.lexer import ARTEFACT, Section
from gpuasm.solver.nvidia.model import Facet, Fitter, Model
from gpuasm.solver.nvidia.oracle import Answer, Verdict
from gpuasm.solver.nvidia.probes import Probe, Prober
from gpuasm.solver.nvidia.trees import Cube, bit_cube, disorder, path_of, union

_MAX_ROUNDS = 40
_SURVEYS_A_ROUND = 6
_MAX_SAMPLES = 100_000
_MAX_UNREAD = 400
#: How many samples are compared for the best one to survey.
_CHOICES = 24
_SPECIMENS, _FRESH = 4, 60
#: Random words that must pass in a row: a few, and more for each thing that the line was seen to do.
_TESTS, _TESTS_A_LINE, _MAX_TESTS = 120, 2, 500


@dataclass(frozen=True, slots=True)
class Learned:
    """`settled` is False if the rounds ran out first."""

    model: Model
    #: Some words that print for each list of operands, and random words that were never asked.
    specimens: list[int]
    fresh: list[int]
    settled: bool


class Learner:
    def __init__(self, opcode: int) -> None:
        self._opcode, self._evidence = opcode, Evidence()
        self._prober, self._fitter = Prober(opcode, self._evidence), Fitter(self._evidence)
        self._model = Model([], [], [])
        #: Printed samples with a number that no reader gives yet.
        self._unread: list[Sample] = []
        self._passed = 0

    def run(self, seeds: Sequence[tuple[int, Answer]]) -> Generator[list[int], list[Answer], Learned]:
        """Yields the words of each round and is sent their answers. `seeds` are words known to print."""
        self._unread = sorted((Sample.of(word, answer, None) for word, answer in seeds), key=_poverty)
        probes = self._prober.survey(self._unread[0])
        for _ in range(_MAX_ROUNDS):
            answers = yield [probe.word for probe in probes]
            self._absorb(_samples(probes, answers))
            self._model = self._fitter.fit()
            probes = (
                self._plan()
                or (yield from self._surprises(self._prober.rarities()))
                or (yield from self._surprises(self._prober.missed_cells(self._model)))
                or (yield from self._surprises(list(self._prober.relatives(self._model))))
                or (yield from self._surprises(list(self._prober.islands(self._model))))
            )
            if not probes or len(self._evidence.samples) > _MAX_SAMPLES:
                break
        self._model = self._fitter.finish()
        fresh = [probe.word for probe in self._prober.tests(self._model, _FRESH)]
        return Learned(self._model, self._specimens(), fresh, not probes)

    def _surprises(self, probes: list[Probe]) -> Generator[list[int], list[Answer], list[Probe]]:
        """Asks many probes that seldom bring news, and keeps those that the model does not explain."""
        if not probes:
            return []
        answers = yield [probe.word for probe in probes]
        samples = _samples(probes, answers)
        return [probe for probe, each in zip(probes, samples, strict=True) if not self._model.explains(each)]

    def _specimens(self) -> list[int]:
        alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for sample in sorted(self._evidence.printed, key=lambda sample: (sample.artefacts, len(sample.head))):
            operands = (item for item in sample.items if item.section == Section.OPERAND)
            shapes = (item.shape if item.numbers else "" for item in operands)
            alike[sample.head[0], *shapes].append(sample.word)
        return [word for words in alike.values() for word in words[:_SPECIMENS]]

    def _absorb(self, samples: list[Sample]) -> None:
        evidence, model = self._evidence, self._model
        waiting = self._unread
        self._unread = []
        for base in waiting:
            if base.surveyed:
                fitted = fit_readers(base, [sample for sample in samples if sample.parent is base])
                evidence.record(base, model.labels(base.word), fitted)
        self._passed += sum(not sample.parent for sample in samples)
        for sample in samples + [sample for sample in waiting if not sample.surveyed]:
            parent = sample.parent
            if not parent and not (model.head and model.explains(sample)):
                self._passed = 0
                if not model.head:  # no guide yet
                    self._unread.append(sample)
                    continue
            guided = not sample.text or (parent and parent.labelled)
            if not evidence.record(sample, () if guided else model.labels(sample.word)) and sample.unread:
                self._unread.append(sample)
        del self._unread[_MAX_UNREAD:]

    def _plan(self) -> list[Probe]:
        model, prober = self._model, self._prober
        bases: dict[Sample, None] = {}
        kinds: dict[tuple[str, ...], Sample] = {}
        for sample in sorted(self._unread, key=_poverty):
            if sample.unread:
                kinds.setdefault(sample.unread, sample)
        bases.update(dict.fromkeys(list(kinds.values())[: _SURVEYS_A_ROUND // 2]))
        conflicted = [facet for facet in model.facets() if facet.conflicts]
        for facet in conflicted:
            if len(bases) < _SURVEYS_A_ROUND:
                bases.update(dict.fromkeys(self._investigate(facet, list(bases))))
        if not bases:
            bases.update(dict.fromkeys(self._unsurveyed()))
        probes = [probe for base in bases for probe in prober.survey(base)]
        probes += prober.special_values(model)
        probes += prober.unseen_cells(model)
        probes += prober.blanks(model)
        needed = min(_TESTS + _TESTS_A_LINE * len(self._evidence.lines), _MAX_TESTS)
        if probes or conflicted or self._unread:
            return probes + prober.tests(model, _TESTS // 3)
        return prober.tests(model, needed - self._passed)

    def _unsurveyed(self) -> list[Sample]:
        """A sample of each shape of operand, special spelling and island that no survey has started from."""
        samples = self._evidence.samples
        chosen = []
        covered = union(1 << sample.number for sample in self._evidence.printed if sample.surveyed)
        columns = [column.core for column in self._model.columns if column.section == Section.OPERAND]
        spellings = [f for f in self._model.head if any(cube.mask.bit_count() > 1 for cube in f.cubes)]
        wanted = []
        for facet in columns:
            for label, having in facet.outcomes:
                if not label or (label.mask and not ARTEFACT.search(label.shape)):
                    wanted.append(having)
        wanted += [having for facet in spellings for _, having in facet.outcomes]
        wanted += self._islands()
        while wanted := [having for having in wanted if having and not having & covered]:
            # Narrow the first set by each that overlaps it, so that one sample serves many.
            most = wanted[0]
            for having in wanted:
                most = most & having or most
            chosen.append(min((samples[number] for number in layout.set_bits(most)[:_CHOICES]), key=_poverty))
            covered |= 1 << chosen[-1].number
        return chosen[:_SURVEYS_A_ROUND]

    def _islands(self) -> list[int]:
        """The printed samples by their way past the refusals: no single flip may lead between these."""
        ways: dict[Cube, int] = defaultdict(int)
        gates, tree = self._model.refusals[Verdict.UNKNOWN].cubes, self._model.refusals[Verdict.UNKNOWN].tree
        if sum(bool(cube.mask & layout.OPERANDS) for cube in gates) > 1:
            for sample in self._evidence.printed:
                mask = path_of(tree, sample.word).mask & layout.OPERANDS
                ways[Cube(mask, sample.word & mask)] |= 1 << sample.number
        return list(ways.values())

    def _investigate(self, facet: Facet[Any], planned: list[Sample]) -> list[Sample]:
        """Samples to survey for the bit that a facet lacks. If that was tried, statistics name the bit."""
        samples = self._evidence.samples
        conflict = max(facet.conflicts, key=lambda conflict: conflict.minority.bit_count())
        minorities = sum(conflict.minority for conflict in facet.conflicts)
        if any(minorities >> sample.number & 1 for sample in planned if sample.number >= 0):
            return []
        for side in (conflict.minority, conflict.majority):
            members = [samples[number] for number in layout.set_bits(side)]
            members = [sample for sample in members if not sample.is_fatal]
            if members and not any(sample.surveyed for sample in members):
                return [min(members, key=_poverty)]
        self._guess_bit(facet)
        return []

    def _guess_bit(self, facet: Facet[Any]) -> None:
        index = self._evidence.index

        def remaining(bit: int) -> float:
            return sum(disorder(conflict, index[bit_cube(bit)]) for conflict in facet.conflicts)

        facet.notes.add(bit_cube(min(layout.set_bits(layout.OPERANDS | layout.SCHEDULING), key=remaining)))


def _samples(probes: Sequence[Probe], answers: Sequence[Answer]) -> list[Sample]:
    return [Sample.of(word, answer, parent) for (word, parent), answer in zip(probes, answers, strict=True)]


def _poverty(sample: Sample) -> tuple[int, int, int]:
    """A sort key for words to survey. The best have varied numbers, many items and a name for everything."""
    numbers = [number for item in sample.items for number in item.numbers]
    ordinary = {number for number in numbers if number not in (0, -1, "0.0")}
    return len(numbers) - len(ordinary) + sample.artefacts - len(sample.items), sample.artefacts, sample.word
