"""Tells which findings of an edited function its original did not have."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from gpuasm.program.alignment import align
from gpuasm.program.findings import Finding
from gpuasm.program.routine import Routine


def new_findings(
    original: Routine, known: Sequence[Finding], edited: Routine, found: Sequence[Finding]
) -> list[Finding]:
    """The findings of `found` that are not `known`. A known one excuses one finding that is no graver."""
    if not known or not found:
        return list(found)
    old, new = pair_lines(original, edited)
    known, found = list(known), list(found)
    for key in Side.same_lines, Side.same_lines_renamed, Side.same_texts, Side.same_producer:
        known, found = _cancel(old, known, new, found, key)
    return found


class Side:
    """One version of the function, with its lines paired to those of the other.

    Each `same_` method gives a key by which an old and a new finding match, or None where it does not apply.
    """

    def __init__(self, routine: Routine, *, is_original: bool) -> None:
        self._routine = routine
        self._is_original = is_original
        branches = {address for address, _ in routine.scan.targets}
        #: What each line does, apart from its scheduling and from where it lies.
        self.texts = [
            routine.mnemonic(index) if routine.address_of(index) in branches else routine.text(index)
            for index in range(routine.count)
        ]
        self.mnemonics = [routine.mnemonic(index) for index in range(routine.count)]
        #: A number for each line that the other version has too, which is the same in both.
        self.shared: dict[int, int] = {}
        #: The shared lines whose operands differ.
        self.changed: set[int] = set()

    def _line(self, address: int | None) -> int | None:
        return None if address is None else self._routine.index_of(address)

    def _shared(self, address: int | None) -> int | None:
        line = self._line(address)
        return None if line is None else self.shared.get(line)

    def _has_shared_lines(self, finding: Finding) -> bool:
        has_producer = finding.producer_address is not None
        is_producer_shared = self._shared(finding.producer_address) is not None
        return self._shared(finding.address) is not None and has_producer == is_producer_shared

    def same_lines(self, finding: Finding) -> Hashable:
        if finding.symbol:
            return finding.message
        if not self._has_shared_lines(finding):
            return None
        return finding.register, self._shared(finding.address), self._shared(finding.producer_address)

    def same_lines_renamed(self, finding: Finding) -> Hashable:
        if finding.symbol or not self._has_shared_lines(finding):
            return None
        if self._line(finding.address) not in self.changed:
            return None
        return self._shared(finding.address), self._shared(finding.producer_address)

    def same_texts(self, finding: Finding) -> Hashable:
        """For a finding of which one line has moved."""
        if finding.symbol or self._has_shared_lines(finding):
            return None
        lines = self._line(finding.address), self._line(finding.producer_address)
        return finding.register, *(None if line is None else self.texts[line] for line in lines)

    def same_producer(self, finding: Finding) -> Hashable:
        """For a finding whose consumer was deleted, so that it has passed to the next old consumer."""
        producer = self._shared(finding.producer_address)
        is_consumer_shared = self._shared(finding.address) is not None
        fits = not is_consumer_shared if self._is_original else is_consumer_shared
        return (finding.register, producer) if fits and producer is not None else None


def pair_lines(original: Routine, edited: Routine) -> tuple[Side, Side]:
    """Equal lines pair first. Between those, lines with one mnemonic do."""
    old, new = Side(original, is_original=True), Side(edited, is_original=False)
    equal = align(old.texts, new.texts)
    alike = []
    first = second = 0
    for here, there in [*equal, (len(old.texts), len(new.texts))]:
        if first < here and second < there:
            gap = align(old.mnemonics[first:here], new.mnemonics[second:there])
            alike += [(first + left, second + right) for left, right in gap]
        first, second = here + 1, there + 1
    for number, (here, there) in enumerate(equal + alike):
        old.shared[here] = new.shared[there] = number
    old.changed = {here for here, _ in alike}
    new.changed = {there for _, there in alike}
    return old, new


def unchanged_lines(old: Side, new: Side) -> dict[int, int]:
    """For each edited line that has kept its text and its order, the index of its original."""
    by_number = {number: index for index, number in old.shared.items()}
    return {index: by_number[number] for index, number in new.shared.items() if index not in new.changed}


def pair_moved_lines(original: Routine, edited: Routine) -> dict[int, int]:
    """For each edited line, the index of its original, even where it has moved past others."""
    old, new = pair_lines(original, edited)
    by_number = {number: index for index, number in old.shared.items()}
    former = unchanged_lines(old, new)
    taken = set(former.values())
    gone = defaultdict(list)
    for index in reversed(range(original.count)):
        if index not in taken:
            gone[old.texts[index]].append(index)
    for index, text in enumerate(new.texts):
        if index not in former and gone[text]:
            former[index] = gone[text].pop()
    taken = set(former.values())
    for index in new.changed - former.keys():
        if by_number[new.shared[index]] not in taken:
            former[index] = by_number[new.shared[index]]
    return former


def _cancel(
    old: Side,
    known: list[Finding],
    new: Side,
    found: list[Finding],
    key: Callable[[Side, Finding], Hashable],
) -> tuple[list[Finding], list[Finding]]:
    """Pairs the findings that have one rule and one key, and returns what is left of both lists."""
    waiting = defaultdict(list)
    for finding in known:
        waiting[finding.rule, key(old, finding)].append(finding)
    left = []
    for finding in found:
        own_key = key(new, finding)
        excuses = waiting[finding.rule, own_key] if own_key is not None else []
        fitting = [each for each in excuses if each.severity == "error" or finding.severity == "warning"]
        if fitting:
            excuses.remove(fitting[0])
        else:
            left.append(finding)
    return [finding for group in waiting.values() for finding in group], left
