"""Carries a state along every path of a graph until nothing changes."""

from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from typing import TypeVar

from gpuasm.program.graph import Graph

State = TypeVar("State")


def forward(
    graph: Graph,
    initial: State,
    step: Callable[[int, State], State],
    join: Callable[[State, State], State],
    cross: Callable[[int, int, State], State] | None = None,
) -> list[State]:
    """The state at the start of each block. The roots start with `initial`.

    `step(block, state)` gives the state at the block's end, and changes no state that it is given. Its last
    call for a block has the final state, so it may keep what it finds by block, in place of what it found
    before. `join` only ever adds to its first argument, and can do so only a bounded number of times.
    `cross(block, successor, state)` gives the state after an edge, where edges change it.
    """
    edges = [block.successors for block in graph.blocks]
    return _solve(graph.order, edges, graph.roots, initial, step, join, cross)


def backward(
    graph: Graph, initial: State, step: Callable[[int, State], State], join: Callable[[State, State], State]
) -> list[State]:
    """As `forward`, against the flow: the state at the end of each block. All start with `initial`."""
    edges = [block.predecessors for block in graph.blocks]
    return _solve(graph.order[::-1], edges, graph.order, initial, step, join)


def _solve(
    order: Sequence[int],
    edges: Sequence[Sequence[int]],
    roots: Iterable[int],
    initial: State,
    step: Callable[[int, State], State],
    join: Callable[[State, State], State],
    cross: Callable[[int, int, State], State] | None = None,
) -> list[State]:
    """Sweeps the blocks in order. What a loop carries back waits for the next sweep.

    So the number of sweeps follows the depth of the loops, and not their number.
    """
    states = dict.fromkeys(roots, initial)
    rank = {block: position for position, block in enumerate(order)}
    queued = set(states)
    while queued:
        sweep = sorted(rank[block] for block in queued)
        while sweep:
            position = heappop(sweep)
            block = order[position]
            queued.remove(block)
            at_end = step(block, states[block])
            for following in edges[block]:
                state = cross(block, following, at_end) if cross else at_end
                if following not in states:
                    states[following] = state
                else:
                    known = states[following]
                    if state == known:
                        continue
                    joined = join(known, state)
                    if joined == known:
                        continue
                    states[following] = joined
                if following not in queued:
                    queued.add(following)
                    if rank[following] > position:
                        heappush(sweep, rank[following])
    return [states[block] for block in range(len(order))]
