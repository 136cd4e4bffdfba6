"""Finds the loops of a routine, those with several entries included."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuasm.program.graph import Graph


class Cycle(NamedTuple):
    """Blocks, by number, of which each leads to every other."""

    #: The block by which control enters. Of several, it is the first in the code.
    header: int
    blocks: list[int]
    #: The position of the enclosing loop in the list that `find` returns, or None.
    parent: int | None


def find(graph: Graph) -> list[Cycle]:
    """The loops that control can reach from the entry, each before those inside it."""
    edges = _edges_within_functions(graph)
    predecessors: dict[int, list[int]] = {block: [] for block in edges}
    for block, successors in edges.items():
        for successor in successors:
            predecessors[successor].append(block)
    found: list[Cycle] = []
    pending: list[tuple[list[int], int | None]] = [(each, None) for each in reversed(_cycles(edges, edges))]
    while pending:
        blocks, parent = pending.pop()
        members = set(blocks)
        entries = [block for block in blocks if block == 0 or not members.issuperset(predecessors[block])]
        header = min(entries or blocks)
        found.append(Cycle(header, blocks, parent))
        members.remove(header)
        pending += [(inner, len(found) - 1) for inner in reversed(_cycles(edges, members))]
    return found


def _edges_within_functions(graph: Graph) -> dict[int, list[int]]:
    """A call leads to the block after it here, or two calls of one subroutine would look like a loop."""
    edges: dict[int, list[int]] = {}
    pending = [0] if graph.blocks else []
    while pending:
        number = pending.pop()
        if number in edges:
            continue
        block = graph.blocks[number]
        edges[number] = block.successors
        if block.kind == "return":
            edges[number] = [each for each in block.successors if each == number + 1]
        elif block.kind == "call":
            edges[number] = [number + 1] if number + 1 < len(graph.blocks) else []
        pending += [*block.successors, *edges[number]]
    return edges


def _cycles(edges: Mapping[int, Sequence[int]], members: Collection[int]) -> list[list[int]]:
    """The strongly connected sets among `members` that hold a cycle, in the order of the code."""
    found = [sorted(blocks) for blocks in _components(edges, members)]
    return sorted(blocks for blocks in found if len(blocks) > 1 or blocks[0] in edges[blocks[0]])


def _components(edges: Mapping[int, Sequence[int]], members: Collection[int]) -> Iterator[list[int]]:
    """The strongly connected components, by the path-based method and without recursion.

    `starts` holds where each unfinished component begins on `stack`.
    """
    position: dict[int, int] = {}
    finished: set[int] = set()
    stack: list[int] = []
    starts: list[int] = []
    walk = [(-1, iter(members))]
    while walk:
        block, successors = walk[-1]
        following = next(successors, None)
        if following is None:
            walk.pop()
            if walk and starts[-1] == position[block]:
                start = starts.pop()
                finished.update(stack[start:])
                yield stack[start:]
                del stack[start:]
        elif following in members and following not in position:
            position[following] = len(stack)
            starts.append(len(stack))
            stack.append(following)
            walk.append((following, iter(edges[following])))
        elif following in members and following not in finished:
            while starts[-1] > position[following]:
                starts.pop()
