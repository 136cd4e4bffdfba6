"""Aligns two versions of a function, so that moved addresses and renamed registers are no changes."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple

from gpuasm.isa.instruction import Instruction
from gpuasm.program.alignment import align
from gpuasm.program.comparison.steps import Version, Vocabulary


class Row(NamedTuple):
    """A line of the listing. One side is None where the line is only in the other."""

    old: Instruction | None
    new: Instruction | None


class Changes(NamedTuple):
    #: Each run of changed lines, with a few unchanged ones around it.
    hunks: Sequence[Sequence[Row]] = ()
    #: The new name of each register that has one in most of its lines.
    renamed: tuple[tuple[str, str], ...] = ()
    #: How many lines differ only in their scheduling.
    rescheduled: int = 0


_CONTEXT = 2
_Pair = tuple[int | None, int | None]


def changes(old: Version, new: Version, vocabulary: Vocabulary) -> Changes:
    old_count, new_count = _unpadded(old), _unpadded(new)
    old_operations = [step.operation for step in old.steps[:old_count]]
    new_operations = [step.operation for step in new.steps[:new_count]]
    renamed = _renaming(old, new, align(old_operations, new_operations))
    # Each distinct key gets a number, which is quicker to compare.
    numbers = defaultdict[Hashable, int](count().__next__)
    before = [numbers[key] for key in _keys(old, old_count, renamed)]
    after = [numbers[key] for key in _keys(new, new_count, {})]
    equal = _without_redirected(align(before, after), old, new)

    pairs: list[_Pair] = []
    first = second = 0
    for here, there in [*equal, (old_count, new_count)]:
        if first < here or second < there:
            pairs += [(index, None) for index in range(first, here)]
            pairs += [(None, index) for index in range(second, there)]
        pairs.append((here, there))
        first, second = here + 1, there + 1
    pairs.pop()

    names = list(vocabulary.slots)
    return Changes(
        [[_row(pair, old, new) for pair in hunk] for hunk in _hunks(pairs)],
        tuple((names[slot], names[other]) for slot, other in sorted(renamed.items()) if slot != other),
        _rescheduled(equal, old, new),
    )


def _unpadded(version: Version) -> int:
    return version.kept[-1] + 1 if version.kept else 0


def _renaming(old: Version, new: Version, pairs: Sequence[tuple[int, int]]) -> dict[int, int]:
    """The likeliest new slot of each register. No two get the same."""
    before = chain.from_iterable(old.steps[here].named for here, _ in pairs)
    after = chain.from_iterable(new.steps[there].named for _, there in pairs)
    votes = Counter(zip(before, after, strict=True))
    found: dict[int, int] = {}
    taken = set()
    # The most votes first. In a tie, a register keeps its name.
    for slot, other in sorted(votes, key=lambda pair: (-votes[pair], pair[0] != pair[1])):
        if slot not in found and other not in taken:
            found[slot] = other
            taken.add(other)
    return found


def _keys(version: Version, size: int, renamed: dict[int, int]) -> Iterator[Hashable]:
    names = {index: reference.name for index, reference in version.behaviour.references.items()}
    for index, step in enumerate(version.steps[:size]):
        yield step.operation, names.get(index), *map(renamed.get, step.named, step.named)


def _without_redirected(equal: list[tuple[int, int]], old: Version, new: Version) -> list[tuple[int, int]]:
    """A branch has changed if another unchanged line now lies between it and its target."""
    old_lines = [here for here, _ in equal]
    new_lines = [there for _, there in equal]

    def place(version: Version, index: int, shared: Sequence[int]) -> int | None:
        reference = version.behaviour.references.get(index)
        if not reference or reference.address is None:
            return None
        target = version.routine.index_of(reference.address)
        return None if target is None else bisect_left(shared, target)

    return [
        (here, there)
        for here, there in equal
        if here not in old.leading or place(old, here, old_lines) == place(new, there, new_lines)
    ]


def _rescheduled(equal: Sequence[tuple[int, int]], old: Version, new: Version) -> int:
    bits, before, after = old.behaviour.scheduling_bits, old.routine.bytes_of, new.routine.bytes_of
    if not bits:
        return 0
    changed = 0
    for here, there in equal:
        if (int.from_bytes(before(here), "little") ^ int.from_bytes(after(there), "little")) & bits:
            changed += 1
    return changed


def _hunks(pairs: Sequence[_Pair]) -> list[Sequence[_Pair]]:
    spans: list[range] = []
    for position, pair in enumerate(pairs):
        if None in pair:
            start = max(0, position - _CONTEXT)
            if spans and start <= spans[-1].stop:
                start = spans.pop().start
            spans.append(range(start, position + _CONTEXT + 1))
    return [pairs[span.start : span.stop] for span in spans]


def _row(pair: _Pair, old: Version, new: Version) -> Row:
    here, there = pair
    return Row(
        None if here is None else old.routine.instruction(here),
        None if there is None else new.routine.instruction(there),
    )
