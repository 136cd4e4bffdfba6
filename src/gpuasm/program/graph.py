"""The control-flow graph of a routine, from what its vendor says about each branch."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from gpuasm.program import _graph

Kind = Literal["next", "jump", "call", "return", "end"]
#: By the numbers that native code gives them.
KINDS: tuple[Kind, ...] = ("next", "jump", "call", "return", "end")


class Transfer(NamedTuple):
    """Where an instruction sends control. One that is `conditional` may also do nothing.

    A jump or call with no `targets`, which are addresses, goes to code that is not known.
    """

    kind: Kind
    targets: tuple[int, ...] = ()
    conditional: bool = False


class Block(NamedTuple):
    """The instructions with indices from `first` up to `end`. Blocks are named by their position."""

    first: int
    end: int
    #: What its last instruction does.
    kind: Kind
    successors: list[int]
    predecessors: list[int]
    #: Whether unknown code may run after it: a callee, a caller, or the target of a jump.
    escapes: bool


class Graph(NamedTuple):
    """Instruction i is `code[offsets[i] : offsets[i + 1]]`, at `address + offsets[i]`."""

    address: int
    offsets: Sequence[int]
    #: In the order of the code.
    blocks: list[Block]
    #: The entry, and then the start of each part that no known path reaches.
    roots: list[int]
    #: Every block, before its successors except around loops.
    order: list[int]

    def address_of(self, index: int) -> int:
        return self.address + self.offsets[index]

    def block_of(self, index: int) -> int:
        return bisect_right(self.blocks, index, key=attrgetter("first")) - 1

    def reachable(self) -> list[int]:
        """The blocks that a path from the entry leads to."""
        return self.order[self.order.index(0) :] if self.blocks else []

    def before(self, index: int) -> Iterator[int]:
        """The instructions that may run before one: those of its own block first, and then ever further."""
        number = self.block_of(index)
        yield from range(index - 1, self.blocks[number].first - 1, -1)
        pending = deque(self.blocks[number].predecessors)
        seen: set[int] = set()
        while pending:
            number = pending.popleft()
            if number not in seen:
                seen.add(number)
                yield from range(self.blocks[number].end - 1, self.blocks[number].first - 1, -1)
                pending += self.blocks[number].predecessors


def build(
    offsets: Sequence[int], address: int, transfers: Mapping[int, Transfer], *, follow_calls: bool = True
) -> Graph:
    """`transfers` is keyed by an instruction's index, and leaves out those that only go on to the next.

    A call into the routine leads to its callee, whose returns lead to the block after each of its calls.
    Any other call, and every call without `follow_calls`, escapes and then goes on.
    """
    count = len(offsets) - 1
    rows = []
    for index, (kind, targets, conditional) in transfers.items():
        inside = []
        for target in targets:
            found = bisect_left(offsets, target - address)
            if found < count and offsets[found] == target - address:
                inside.append(found)
        leaves = not targets or len(inside) < len(targets)
        rows.append((index, KINDS.index(kind), conditional, leaves, inside))
    built, roots, order = _graph.build(count, rows, follow_calls)
    blocks = [Block(first, end, KINDS[kind], *edges) for first, end, kind, edges in built]
    return Graph(address, offsets, blocks, roots, order)
