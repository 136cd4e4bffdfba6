"""Pairs the equal items of two sequences, in order, in nearly linear time.

This is the patience method. An item that occurs equally often on both sides is paired occurrence by
occurrence. The longest run of such pairs that is in order is kept, and each gap in it is aligned in turn.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Sequence

#: Where that pairs nothing, `difflib` searches the gap, unless its two lengths multiply to more than this.
_MAX_PAIRS = 1 << 16


def align(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Each pair is an index in `old` and one in `new`. Both rise from pair to pair."""
    pairs: list[tuple[int, int]] = []
    gaps = [(range(len(old)), range(len(new)))]
    while gaps:
        left, right = gaps.pop()
        while left and right and old[left[0]] == new[right[0]]:
            pairs.append((left[0], right[0]))
            left, right = left[1:], right[1:]
        while left and right and old[left[-1]] == new[right[-1]]:
            pairs.append((left[-1], right[-1]))
            left, right = left[:-1], right[:-1]
        if not left or not right:
            continue
        anchors = _longest_rising(_candidates(old, new, left, right))
        if not anchors:
            pairs += _search(old, new, left, right)
            continue
        pairs += anchors
        first, second = left.start, right.start
        for here, there in [*anchors, (left.stop, right.stop)]:
            if first < here and second < there:
                gaps.append((range(first, here), range(second, there)))
            first, second = here + 1, there + 1
    return sorted(pairs)


def _candidates(
    old: Sequence[Hashable], new: Sequence[Hashable], left: range, right: range
) -> list[tuple[int, int]]:
    here, there = defaultdict(list), defaultdict(list)
    for index in left:
        here[old[index]].append(index)
    for index in right:
        there[new[index]].append(index)
    found: list[tuple[int, int]] = []
    for item, indices in here.items():
        if len(indices) == len(there[item]):
            found += zip(indices, there[item], strict=True)
    return sorted(found)


def _longest_rising(pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest subsequence of the pairs in which the second members rise."""
    # For each length, the lowest second member that ends a run of that length, and the number of its pair.
    lowest: list[int] = []
    ends: list[int] = []
    previous = []
    for number, (_, second) in enumerate(pairs):
        length = bisect_left(lowest, second)
        previous.append(ends[length - 1] if length else -1)
        lowest[length : length + 1] = [second]
        ends[length : length + 1] = [number]
    run = []
    number = ends[-1] if ends else -1
    while number >= 0:
        run.append(pairs[number])
        number = previous[number]
    return run[::-1]


def _search(
    old: Sequence[Hashable], new: Sequence[Hashable], left: range, right: range
) -> list[tuple[int, int]]:
    if len(left) * len(right) > _MAX_PAIRS:
        return []
    from difflib import SequenceMatcher

    matcher = SequenceMatcher(
        None, old[left.start : left.stop], new[right.start : right.stop], autojunk=False
    )
    return [
        (left.start + first + step, right.start + second + step)
        for first, second, size in matcher.get_matching_blocks()
        for step in range(size)
    ]
