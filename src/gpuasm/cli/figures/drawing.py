"""Lays out a control-flow graph, in pixels.

Each block stands one row below the lowest earlier block that leads to it. An edge to the next row is a
direct line. Any other runs along a lane: on the right if it leads down, and on the left if it leads up.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

BOX_WIDTH, BOX_HEIGHT = 104, 36
_GAP_X, _GAP_Y, _LANE, _MARGIN = 12, 30, 9, 16
#: An edge along a lane joins a box this far from its middle, and turns this far from it.
_PORT, _TURN = 32, 10


class Edge(NamedTuple):
    #: As SVG spells it.
    path: str
    leads_up: bool


class Drawing(NamedTuple):
    width: int
    height: int
    #: The upper left corner of each block's box.
    corners: Mapping[int, tuple[int, int]]
    edges: Sequence[Edge]


def draw(successors: Mapping[int, Sequence[int]]) -> Drawing:
    """Blocks are known by their addresses, and come in that order."""
    rows: dict[int, int] = {}
    last_row = -1
    for block, following in successors.items():
        row = rows.setdefault(block, last_row + 1)
        last_row = max(last_row, row)
        for other in following:
            if other > block:
                rows[other] = max(rows.get(other, 0), row + 1)
    pairs = [(block, other) for block, following in successors.items() for other in following]
    up = _lanes([pair for pair in pairs if pair[1] <= pair[0]], rows)
    down = _lanes([pair for pair in pairs if rows[pair[1]] > rows[pair[0]] + 1], rows)

    sizes, placed = Counter(rows.values()), Counter[int]()
    left = _MARGIN + _LANE * max(up.values(), default=0)
    right = left + max(sizes.values()) * (BOX_WIDTH + _GAP_X)
    corners = {}
    for block in successors:
        row = rows[block]
        start = (left + right + _GAP_X - sizes[row] * (BOX_WIDTH + _GAP_X)) // 2
        corners[block] = start + placed[row] * (BOX_WIDTH + _GAP_X), _MARGIN + row * (BOX_HEIGHT + _GAP_Y)
        placed[row] += 1

    edges = []
    for block, other in pairs:
        (x, y), (end_x, end_y) = corners[block], corners[other]
        x, y, end_x = x + BOX_WIDTH // 2, y + BOX_HEIGHT, end_x + BOX_WIDTH // 2
        if rows[other] == rows[block] + 1 and other > block:
            middle = y + _GAP_Y // 2
            path = f"M{x} {y}C{x} {middle} {end_x} {middle - _TURN} {end_x} {end_y}"
        else:
            port, lane = (
                (-_PORT, left - _LANE * up[other]) if other <= block else (_PORT, right + _LANE * down[other])
            )
            path = f"M{x + port} {y}v{_TURN}H{lane}V{end_y - _TURN - 3}H{end_x + port}V{end_y}"
        edges.append(Edge(path, other <= block))
    width = right + _LANE * max(down.values(), default=0) + _MARGIN
    return Drawing(width, (last_row + 1) * (BOX_HEIGHT + _GAP_Y) + _MARGIN, corners, edges)


def _lanes(edges: Sequence[tuple[int, int]], rows: Mapping[int, int]) -> dict[int, int]:
    """For each target, the lane that its edges share, from 1. No two in one lane overlap."""
    ends = defaultdict[int, list[int]](list)
    for block, target in edges:
        ends[target] += rows[block], rows[target]
    lanes: dict[int, int] = {}
    #: The last row of each lane that is taken, and the lanes that are free again.
    taken, free = list[tuple[int, int]](), list[int]()
    for target, own in sorted(ends.items(), key=lambda item: (min(item[1]), max(item[1]))):
        while taken and taken[0][0] < min(own):
            heappush(free, heappop(taken)[1])
        lanes[target] = heappop(free) if free else len(taken) + 1
        heappush(taken, (max(own), lanes[target]))
    return lanes
