"""The native part of `graph.build`. A kind is its position in `graph.KINDS`."""

from collections.abc import Sequence

def build(
    count: int, transfers: Sequence[tuple[int, int, bool, bool, Sequence[int]]], follow_calls: bool
) -> tuple[list[tuple[int, int, int, tuple[list[int], list[int], bool]]], list[int], list[int]]:
    """The blocks, the roots and the order of a graph of `count` instructions.

    A transfer is its index, its kind, whether it is conditional, whether it may leave the code, and the
    indices of its targets. A block is its first instruction, its end, its kind, and the rest of a `Block`.
    """
