"""The control-flow graph of a routine, from what its vendor says about each branch."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

Kind = Literal["next", "jump", "call", "return", "end"]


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
        pending, seen = deque(self.blocks[number].predecessors), set[int]()
        while pending:
            if (number := pending.popleft()) not in seen:
                seen.add(number)
                yield from range(self.blocks[number].end - 1, self.blocks[number].first - 1, -1)
                pending += self.blocks[number].predecessors


_NEXT = Transfer("next", conditional=True)


def build(
    offsets: Sequence[int], address: int, transfers: Mapping[int, Transfer], *, follow_calls: bool = True
) -> Graph:
    """`transfers` is keyed by an instruction's index, and leaves out those that only go on to the next.

    A call into the routine leads to its callee, whose returns lead to the block after each of its calls.
    Any other call, and every call without `follow_calls`, escapes and then goes on.
    """
    count = len(offsets) - 1
    index_of = {}
    for target in {target for transfer in transfers.values() for target in transfer.targets}:
        index = bisect_left(offsets, target - address)
        if index < count and offsets[index] == target - address:
            index_of[target] = index
    starts = sorted({0, *index_of.values(), *(index + 1 for index in transfers)} - {count})
    number_of = {first: number for number, first in enumerate(starts)}

    blocks: list[Block] = []
    callees: dict[int, list[int]] = {}
    for number, (first, end) in enumerate(zip(starts, [*starts[1:], count], strict=False)):
        kind, targets, goes_on = transfers.get(end - 1, _NEXT)
        inside = [number_of[index_of[target]] for target in targets if target in index_of]
        if kind == "call" and not follow_calls:
            inside = []
        elif kind == "call" and inside:
            callees[number] = inside
        escapes = kind in ("jump", "call", "return") and not 0 < len(targets) == len(inside)
        if goes_on or (kind == "call" and escapes):
            inside = [*inside, number + 1] if end < count else inside
            escapes |= end == count
        blocks.append(Block(first, end, kind, [*dict.fromkeys(inside)], [], escapes))

    if callees:
        _link_returns(blocks, callees)
    for number, block in enumerate(blocks):
        for successor in block.successors:
            blocks[successor].predecessors.append(number)
    return Graph(address, offsets, blocks, *_walk(blocks))


def _link_returns(blocks: list[Block], callees: Mapping[int, list[int]]) -> None:
    resumptions: dict[int, list[int]] = {}
    for call, entries in callees.items():
        for entry in entries:
            resumptions.setdefault(entry, []).extend([call + 1] if call + 1 < len(blocks) else [])
    returns = {entry: _returns(blocks, callees, entry) for entry in resumptions}
    to_caller = _returns(blocks, callees, 0)
    for entry, places in resumptions.items():
        for number in returns[entry]:
            successors = [*dict.fromkeys(blocks[number].successors + places)]
            blocks[number] = blocks[number]._replace(successors=successors, escapes=number in to_caller)


def _returns(blocks: list[Block], callees: Mapping[int, list[int]], entry: int) -> set[int]:
    """The returns of the subroutine at `entry`, and not those of its own callees."""
    seen, stack = {entry}, [entry]
    while stack:
        number = stack.pop()
        for successor in [number + 1] if number in callees else blocks[number].successors:
            if successor not in seen and successor < len(blocks):
                seen.add(successor)
                stack.append(successor)
    return {number for number in seen if blocks[number].kind == "return"}


def _walk(blocks: list[Block]) -> tuple[list[int], list[int]]:
    """The roots, and all blocks in reverse postorder."""
    seen = [False] * len(blocks)
    roots, finished = [], []
    for root in range(len(blocks)):
        if seen[root]:
            continue
        seen[root] = True
        roots.append(root)
        stack = [(root, iter(blocks[root].successors))]
        while stack:
            for successor in stack[-1][1]:
                if not seen[successor]:
                    seen[successor] = True
                    stack.append((successor, iter(blocks[successor].successors)))
                    break
            else:
                finished.append(stack.pop()[0])
    return roots, finished[::-1]
