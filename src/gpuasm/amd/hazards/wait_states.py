"""Finds instructions that follow another too closely on some path, by the rules of `rules` and `matrix`."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from itertools import compress, count, groupby
from operator import or_
from typing import NamedTuple

from gpuasm.amd.hazards import matrix, rules
from gpuasm.amd.hazards.rules import Rule, Side
from gpuasm.amd.hazards.words import Code, Facts, Hazard, Vocabulary
from gpuasm.amd.isa.registers import LAYOUT, Operation
from gpuasm.program._flow import Word
from gpuasm.program.graph import Graph

#: The bits of `s_nop` that hold how many more wait states it takes.
_NOP_COUNT = 15


class _Search:
    """The rules that are looked for from one side, in one direction."""

    def __init__(self, side: Side, backward: bool, members: list[Rule]) -> None:
        self.side, self.backward, self._members = side, backward, members
        self.reach = max(rule.states for rule in members)
        self._by_form: dict[int, list[tuple[Rule, Side]]] = {}

    def against(self, word: Word) -> list[tuple[Rule, Side]]:
        """The rules whose other side fits `word`, each with that side."""
        if (found := self._by_form.get(word.form)) is None:
            sides = [(rule, rule.first if self.backward else rule.second) for rule in self._members]
            found = self._by_form[word.form] = [pair for pair in sides if pair[1].fits(word.operation)]
        return found


class _Pair(NamedTuple):
    """Two instructions that are too close. Fewer wait states than `least` are an error."""

    producer: int
    consumer: int
    needed: int
    least: int
    registers: int
    subject: str


class WaitStates:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._major = vocabulary.chip.major
        groups: dict[tuple[Side, bool], list[Rule]] = {}
        for rule in (*rules.rules(vocabulary.chip), *matrix.rules(vocabulary.chip)):
            side = rule.second if rule.from_second else rule.first
            groups.setdefault((side, rule.from_second), []).append(rule)
        self._searches = [_Search(*key, members) for key, members in groups.items()]
        self._starts = Facts(vocabulary, self._start_reader)

    def hazards(self, code: Code, graph: Graph, checked: int, inserted: Mapping[int, int]) -> list[Hazard]:
        """One for each consumer. `inserted` counts what other fixes put before each index."""
        if not any(starts := self._starts.of(code)):
            return []
        words = code.words
        paths = _Paths(graph, code, self._durations(code))
        pairs = sorted(_close_pairs(words, paths, starts, checked), key=lambda pair: pair.consumer)
        # Each fix lengthens the paths of the pairs after it, which may then need less, or nothing.
        added, found = dict(inserted) if self._major < 10 else {}, []
        for consumer, own in groupby(pairs, lambda pair: pair.consumer):
            measured = [(pair, paths.distance(pair.producer, consumer, pair.needed, added)) for pair in own]
            worst, distance = max(measured, key=lambda each: each[0].needed - each[1])
            if (missing := worst.needed - distance) > 0:
                # A branch that is taken lasts longer than it counts for, and shipped code relies on that.
                is_error = any(
                    paths.distance(pair.producer, consumer, pair.least, added, straight=True) < pair.least
                    for pair, _ in measured
                )
                added[consumer] = added.get(consumer, 0) + missing
                hazard = self._hazard(words, worst, missing)
                found.append(hazard if is_error else hazard._replace(severity="warning"))
        return found

    def _hazard(self, words: list[Word], pair: _Pair, missing: int) -> Hazard:
        producer, consumer = words[pair.producer], words[pair.consumer]
        register = pair.registers & -pair.registers
        did = "writes" if producer.written & register or pair.subject else "reads"
        verb = "overwrites" if did == "reads" or consumer.written & ~consumer.read & register else "reads"
        unit, remedy = "vector instruction", ["v_nop"] * missing
        if self._major < 10:
            most = 16 if self._major == 9 else 8
            unit, remedy = "wait state", [f"s_nop {min(left, most) - 1}" for left in range(missing, 0, -most)]
        need = f"{pair.needed} {unit}{'s' * (pair.needed > 1)}"
        reason = (
            f"too soon after {{}} {did} it, with {pair.needed - missing} of the {need} that must lie between"
        )
        name = pair.subject or LAYOUT.members(register)[0]
        return Hazard(pair.consumer, pair.producer, name, verb, "wait-states", reason, (*remedy,))

    def _start_reader(self, operation: Operation) -> Callable[[Word], list[_Search] | None] | None:
        """Words share their operation's list of searches: a list for each would keep the collector busy."""
        if not (searches := [search for search in self._searches if search.side.fits(operation)]):
            return None
        read, written = (reduce(or_, (search.side.only_if[i] for search in searches)) for i in (0, 1))

        def starts(word: Word) -> list[_Search] | None:
            if word.written & written or word.read & read:
                for search in searches:
                    if search.side.registers(word):
                        return searches
            return None

        return starts

    def _durations(self, code: Code) -> list[int]:
        """From gfx10, only vector instructions keep matrix instructions apart."""
        if self._major >= 10:
            return [int(code.operations[form].unit == "valu") for form in code.forms]
        durations = [1] * len(code.words)
        for index in code.where(lambda operation: operation.name == "s_nop"):
            durations[index] += code.words[index].immediate & _NOP_COUNT
        return durations


class _Paths:
    """Short walks along the graph. A distance is the wait states between two instructions, without either."""

    def __init__(self, graph: Graph, code: Code, durations: list[int]) -> None:
        self._blocks, self._code, self._durations = graph.blocks, code, durations
        self._firsts = [block.first for block in graph.blocks]

    def near(self, start: int, mask: int, reach: int, backward: bool) -> list[tuple[int, int, int]]:
        """The index and distance of each instruction within `reach` that touches a register of `mask`, and
        those registers. One that an instruction on the way has written is dropped."""
        words, touched, durations, found = self._code.words, self._code.touched, self._durations, []
        step = -1 if backward else 1
        stack = [(bisect_right(self._firsts, start) - 1, start + step, 0, mask)]
        seen: dict[tuple[int, int], int] = {}
        while stack:
            number, index, distance, mask = stack.pop()
            block = self._blocks[number]
            for other in range(index, block.first - 1 if backward else block.end, step):
                if touched[other] & mask:
                    found.append((other, distance, mask))
                    mask &= ~words[other].written
                distance += durations[other]
                if distance >= reach or not mask:
                    break
            else:
                for following, entry in self._beyond(number, backward):
                    if distance < seen.get((following, mask), reach):
                        seen[following, mask] = distance
                        stack.append((following, entry, distance, mask))
        return found

    def distance(
        self, producer: int, consumer: int, reach: int, added: Mapping[int, int], straight: bool = False
    ) -> int:
        """The shortest, or `reach`, with `added` wait states before the instructions that it names.

        With `straight`, only the path that takes no branch counts.
        """
        shortest, seen = reach, dict[int, int]()
        stack = [(bisect_right(self._firsts, consumer) - 1, consumer - 1, added.get(consumer, 0))]
        while stack:
            number, index, distance = stack.pop()
            for other in range(index, self._blocks[number].first - 1, -1):
                if other == producer:
                    shortest = min(shortest, distance)
                distance += self._durations[other] + added.get(other, 0)
                if distance >= shortest:
                    break
            else:
                for before, entry in self._beyond(number, backward=True):
                    if distance < seen.get(before, shortest) and (before == number - 1 or not straight):
                        seen[before] = distance
                        stack.append((before, entry, distance))
        return shortest

    def _beyond(self, number: int, backward: bool) -> Iterator[tuple[int, int]]:
        """Each neighbouring block, and its instruction that a walk meets first. Unknown callees take long."""
        blocks = self._blocks
        for other in blocks[number].predecessors if backward else blocks[number].successors:
            earlier = blocks[other if backward else number]
            if not (earlier.kind == "call" and earlier.escapes):
                yield other, blocks[other].end - 1 if backward else blocks[other].first


def _close_pairs(
    words: list[Word], paths: _Paths, starts: list[list[_Search] | None], checked: int
) -> Iterator[_Pair]:
    for index in compress(count(), starts):
        for search in starts[index] or ():
            mask = search.side.registers(words[index]) & checked
            if not mask:
                continue
            for other, distance, left in paths.near(index, mask, search.reach, search.backward):
                for rule, side in search.against(words[other]):
                    if distance >= rule.states or not (shared := left & side.registers(words[other])):
                        continue
                    producer, consumer = (other, index) if search.backward else (index, other)
                    both = words[producer], words[consumer]
                    needed = rule.exactly(*both) if rule.exactly else rule.states
                    if needed > distance:
                        least = min(needed, rule.compiled(*both)) if rule.compiled else needed
                        yield _Pair(producer, consumer, needed, least, shared, rule.subject)
