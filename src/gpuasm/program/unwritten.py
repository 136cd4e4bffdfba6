"""Finds the reads of registers that nothing has written.

Along one path a register is untouched until it is written, or until it is read. That read is the mistake, and
the path has nothing more to say about the register. So a sum that a loop never starts is certainly wrong,
although the loop itself writes it.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from gpuasm.program import dataflow
from gpuasm.program.graph import Block, Graph

_ALL = -1


class UnwrittenRead(NamedTuple):
    instruction: int
    #: A mask.
    registers: int
    #: Whether no path writes them first. Otherwise some path does not, and that one may never be taken.
    is_certain: bool


class _State(NamedTuple):
    """Masks of the registers that are in each condition on at least one path to a place."""

    untouched: int = 0
    #: Written once, under a guard. A second such write is taken to cover the other case.
    guarded: int = 0
    written: int = 0


def unwritten_reads(
    graph: Graph, read: Sequence[int], written: Sequence[int], given: int = 0, guarded: Container[int] = ()
) -> list[UnwrittenRead]:
    """The first such read of each register, in the order of the code.

    `read` and `written` are each instruction's masks, and `given` has the registers that hold a value at the
    entry. `guarded` has the indices of the instructions that a predicate may switch off.
    """
    paths, callee_writes = _step_over_calls(graph, written)
    # Without a jump to unknown places, no path from the entry goes through them. Padding is one such part.
    may_jump_anywhere = any(block.kind == "jump" and block.escapes for block in graph.blocks)
    unknown_entries = set(graph.roots[1:]) if may_jump_anywhere else set()
    found: dict[int, list[UnwrittenRead]] = {}

    def step(number: int, state: _State) -> _State:
        block = paths.blocks[number]
        if number == 0:
            state = _join(state, _State(untouched=~given, written=given))
        elif number in unknown_entries:
            state = state._replace(written=_ALL)
        untouched, half_written, set_up = state
        reads = found[number] = []
        for index in range(block.first, block.end):
            sources, results = read[index], written[index]
            if not (sources | results) & (untouched | half_written):
                continue
            is_guarded = index in guarded
            missing = sources & (untouched if is_guarded else untouched | half_written)
            if missing & ~set_up:
                reads.append(UnwrittenRead(index, missing & ~set_up, is_certain=True))
            if missing & set_up:
                reads.append(UnwrittenRead(index, missing & set_up, is_certain=False))
            if is_guarded:
                half_written = half_written & ~results | untouched & results
            else:
                half_written &= ~(sources | results)
                untouched &= ~sources
            set_up |= untouched & results
            untouched &= ~results
        outside = _ALL if block.kind == "call" and block.escapes else callee_writes.get(number, 0)
        return _State(untouched & ~outside, half_written & ~outside, set_up | untouched & outside)

    if graph.blocks:
        dataflow.forward(paths, _State(), step, _join)
    return _first_of_each([each for number in sorted(found) for each in found[number]])


def _join(first: _State, second: _State) -> _State:
    untouched = first.untouched | second.untouched
    return _State(untouched, first.guarded | second.guarded, first.written | second.written)


def _first_of_each(reads: Sequence[UnwrittenRead]) -> list[UnwrittenRead]:
    """A certain read of a register hides the doubtful ones."""
    reported = 0
    kept = []
    for each in sorted(reads, key=lambda each: not each.is_certain):
        if each.registers & ~reported:
            kept.append(each._replace(registers=each.registers & ~reported))
            reported |= each.registers
    return sorted(kept)


def _step_over_calls(graph: Graph, written: Sequence[int]) -> tuple[Graph, dict[int, int]]:
    """A graph in which returns lead nowhere, so that one caller's state never reaches another.

    Each call of a subroutine also leads on through a new, empty block. The dictionary has what the
    subroutine may write, by that block.
    """
    blocks = list(graph.blocks)
    order = []
    callees: dict[int, tuple[int, ...]] = {}
    for number in graph.order:
        block, following = blocks[number], number + 1
        order.append(number)
        if block.kind == "return":
            blocks[number] = block._replace(successors=[following] if following in block.successors else [])
        elif block.kind == "call" and not block.escapes and following < len(graph.blocks):
            bridge = len(blocks)
            callees[bridge] = tuple(each for each in block.successors if each != following)
            blocks[number] = block._replace(successors=[*block.successors, bridge])
            blocks.append(Block(0, 0, "next", [following], [number], escapes=False))
            order.append(bridge)
    writes = {entries: _writes_from(blocks, entries, written) for entries in set(callees.values())}
    by_bridge = {bridge: writes[entries] for bridge, entries in callees.items()}
    return graph._replace(blocks=blocks, order=order), by_bridge


def _writes_from(blocks: Sequence[Block], entries: Sequence[int], written: Sequence[int]) -> int:
    pending = list(entries)
    seen = set(entries)
    mask = 0
    while pending:
        block = blocks[pending.pop()]
        if block.kind == "call" and block.escapes:
            return _ALL
        for index in range(block.first, block.end):
            mask |= written[index]
        pending += set(block.successors) - seen
        seen.update(block.successors)
    return mask
