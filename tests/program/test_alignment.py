"""Aligning two sequences."""

import random
from itertools import pairwise

from gpuasm.program.alignment import align


def test_an_insertion_and_a_deletion_leave_the_rest_paired():
    assert align("abcdef", "abXcef") == [(0, 0), (1, 1), (2, 3), (4, 4), (5, 5)]


def test_a_moved_item_is_the_one_left_out():
    assert align("abcdef", "bcdeaf") == [(1, 0), (2, 1), (3, 2), (4, 3), (5, 5)]


def test_a_long_unrolled_loop_with_insertions_throughout():
    old = list("abcd") * 5000
    new = [each for number, item in enumerate(old) for each in ([item] if number % 7 else ["nop", item])]
    assert len(align(old, new)) == len(old)


def test_pairs_are_equal_and_in_order():
    rng = random.Random(0)
    for _ in range(200):
        old, new = (rng.choices("abcde", k=rng.randrange(30)) for _ in range(2))
        pairs = align(old, new)
        assert all(old[left] == new[right] for left, right in pairs)
        assert all(a < c and b < d for (a, b), (c, d) in pairwise(pairs))
        assert bool(pairs) == bool(set(old) & set(new))
