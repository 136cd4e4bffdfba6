"""Decision trees over the bits of a word, fitted to samples.

A set of samples is an integer with a bit for each, so that a split is one `&` however many there are.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from math import log
from operator import or_
from typing import Any, Generic, NamedTuple, TypeVar

from gpuasm.solver.nvidia.layout import WORD_BITS, set_bits

T = TypeVar("T")
U = TypeVar("U")


class Cube(NamedTuple):
    """The words with `word & mask == value`."""

    mask: int
    value: int


def bit_cube(bit: int) -> Cube:
    return Cube(1 << bit, 1 << bit)


class Split(NamedTuple, Generic[T]):
    """A tree's test. Each branch is a `Split[T]` or a leaf `T`."""

    cube: Cube
    inside: Any
    outside: Any


class Index:
    """The samples that lie in any cube."""

    def __init__(self) -> None:
        self.count = 0
        self._ones = [0] * WORD_BITS
        self._found: dict[Cube, int] = {}

    def extend(self, words: Sequence[int]) -> None:
        if words:
            digits = "".join([f"{word:0{WORD_BITS}b}" for word in reversed(words)])
            for bit in range(WORD_BITS):
                self._ones[bit] |= int(digits[WORD_BITS - 1 - bit :: WORD_BITS], 2) << self.count
            self.count += len(words)
            self._found = {}

    def hull(self, samples: int, mask: int) -> Cube:
        """The bits of `mask` that all the samples agree on."""
        ones = sum(1 << bit for bit in set_bits(mask) if self._ones[bit] & samples == samples)
        zeros = sum(1 << bit for bit in set_bits(mask) if not self._ones[bit] & samples)
        return Cube(ones | zeros, ones)

    def __getitem__(self, cube: Cube) -> int:
        samples = self._found.get(cube)
        if samples is None:
            samples = (1 << self.count) - 1
            for bit in set_bits(cube.mask):
                samples &= self._ones[bit] if cube.value >> bit & 1 else ~self._ones[bit]
            self._found[cube] = samples
        return samples


class Conflict(NamedTuple):
    """Samples that no cube tells apart: those with the commonest outcome, and the rest."""

    majority: int
    minority: int


def decide(tree: Split[T] | T, word: int) -> T:
    while isinstance(tree, Split):
        (mask, value), inside, outside = tree
        tree = inside if word & mask == value else outside
    return tree


def cubes_of(tree: Split[T] | T) -> Iterator[Cube]:
    if isinstance(tree, Split):
        yield tree.cube
        yield from cubes_of(tree.inside)
        yield from cubes_of(tree.outside)


def leaves_of(tree: Split[T] | T) -> Iterator[T]:
    if isinstance(tree, Split):
        yield from leaves_of(tree.inside)
        yield from leaves_of(tree.outside)
    else:
        yield tree


def path_of(tree: Split[T] | T, word: int) -> Cube:
    """The bits that a word is tested on and that the arm for its leaf would pin."""
    mask = 0
    while isinstance(tree, Split):
        holds = word & tree.cube.mask == tree.cube.value
        if holds or tree.cube.mask.bit_count() == 1:
            mask |= tree.cube.mask
        tree = tree.inside if holds else tree.outside
    return Cube(mask, word & mask)


def relabel(tree: Split[T] | T, change: Callable[[T], U]) -> Split[U] | U:
    if not isinstance(tree, Split):
        return change(tree)
    return _split(tree.cube, relabel(tree.inside, change), relabel(tree.outside, change))


def prune(tree: Split[T | None] | T | None) -> Split[T] | T | None:
    """The tree for the words that do not give None."""
    if not isinstance(tree, Split):
        return tree
    inside, outside = prune(tree.inside), prune(tree.outside)
    if inside is None:
        return outside
    if outside is None:
        return inside
    return _split(tree.cube, inside, outside)


def restrict(tree: Split[T] | T, cube: Cube, holds: bool) -> Split[T] | T:
    """The tree for the words inside a cube, or for those outside it."""
    if not isinstance(tree, Split):
        return tree
    inside, outside = restrict(tree.inside, cube, holds), restrict(tree.outside, cube, holds)
    if tree.cube == cube:
        return inside if holds else outside
    return _split(tree.cube, inside, outside)


def fixed(tree: Split[T] | T, mask: int, word: int) -> Split[T] | T:
    """The tree for the words that equal `word` in the bits of `mask`."""
    for cube in set(cubes_of(tree)):
        if not cube.mask & ~mask:
            tree = restrict(tree, cube, word & cube.mask == cube.value)
    return tree


def both(first: Split[bool] | bool, second: Split[bool] | bool) -> Split[bool] | bool:
    if not isinstance(first, Split):
        return first and second
    inside, outside = (restrict(second, first.cube, holds) for holds in (True, False))
    return _split(first.cube, both(first.inside, inside), both(first.outside, outside))


def _split(cube: Cube, inside: Split[T] | T, outside: Split[T] | T) -> Split[T] | T:
    return inside if inside == outside else Split(cube, inside, outside)


def mask_of(cubes: Iterable[Cube]) -> int:
    return union(cube.mask for cube in cubes)


def union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


def grow(
    samples: int,
    outcomes: Sequence[tuple[T, int]],
    cubes: Sequence[tuple[Cube, int]],
    conflicts: list[Conflict],
    weighed: int = -1,
) -> Split[T] | T:
    """A tree that gives each sample one of its outcomes; a sample may have several that fit it equally.

    Where it cannot, the commonest wins and `conflicts` gains an entry. Only `weighed` samples choose splits.
    """
    outcomes = _among(outcomes, samples)
    for outcome, having in outcomes:
        if having == samples:
            return outcome
    # A cube that holds all of the samples tells none of them apart.
    cubes = [(cube, inside) for cube, inside in _among(cubes, samples) if inside != samples]
    if not cubes:
        outcome, having = max(outcomes, key=lambda pair: pair[1].bit_count())
        conflicts.append(Conflict(having, samples & ~having))
        return outcome
    groups = [having & weighed for _, having in outcomes]
    cube, inside = cubes[0] if len(cubes) == 1 else min(cubes, key=lambda pair: disorder(groups, pair[1]))
    if_inside = grow(inside, outcomes, cubes, conflicts, weighed)
    if_outside = grow(samples & ~inside, outcomes, cubes, conflicts, weighed)
    return _split(cube, if_inside, if_outside)


def _among(pairs: Sequence[tuple[T, int]], samples: int) -> list[tuple[T, int]]:
    """Narrows each pair's set to `samples`, and drops the pairs that have none of them."""
    narrowed = []
    for key, having in pairs:
        part = having & samples
        if part:
            narrowed.append((key, part))
    return narrowed


def disorder(groups: Sequence[int], inside: int) -> float:
    """The entropy left in `groups` after a split, rounded so that ties break alike on every machine."""
    entropy, total_in, total_out = 0.0, 0, 0
    for group in groups:
        count_in = (group & inside).bit_count()
        count_out = group.bit_count() - count_in
        total_in += count_in
        total_out += count_out
        entropy -= count_in * log(count_in or 1) + count_out * log(count_out or 1)
    return round(entropy + total_in * log(total_in or 1) + total_out * log(total_out or 1), 6)
