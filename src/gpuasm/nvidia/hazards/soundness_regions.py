"""Checks that each region of divergent code has both its ends: a `BSSY`, and the `BSYNC` of the same barrier.

Convergence barriers are no part of a routine's usage, so they are followed here. A state is a mask of them.
"""

from collections.abc import Iterator
from operator import or_

from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import BranchTarget, Register
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards.soundness_rules import finding
from gpuasm.nvidia.isa import facts
from gpuasm.program import dataflow
from gpuasm.program.findings import Finding

_CONVERGENCE = facts.having(lambda each: each.convergence)
_ALL = -1


def check(routine: SassRoutine) -> list[Finding]:
    lines = [each for each in routine.instructions_of(*_CONVERGENCE).items() if _barrier(each[1])]
    if not lines or routine.decoded.undecoded():
        return []
    by_block: list[dict[int, Instruction]] = [{} for _ in routine.graph.blocks]
    for offset, instruction in sorted(lines):
        by_block[routine.graph.block_of(offset // INSTRUCTION_SIZE)][offset] = instruction
    return [*_unstarted(routine, by_block), *_unended(routine, by_block)]


def _barrier(instruction: Instruction) -> int:
    """The mask of the one that it names, or 0."""
    for operand in instruction.operands:
        if isinstance(operand, Register) and operand.file == "B" and operand.number is not None:
            return 1 << operand.number
    return 0


def _name(instruction: Instruction) -> str:
    return f"B{_barrier(instruction).bit_length() - 1}"


def _unstarted(routine: SassRoutine, by_block: list[dict[int, Instruction]]) -> Iterator[Finding]:
    """The first use of each barrier that no path has set since its last region ended."""
    graph = routine.graph
    unknown_entries = set(graph.roots[1:])
    unset: dict[int, list[int]] = {}

    def step(number: int, started: int) -> int:
        if number in unknown_entries:  # nothing is known of code that no path reaches
            started = _ALL
        unset[number] = []
        for offset, instruction in by_block[number].items():
            about, barrier = facts.of(instruction.mnemonic), _barrier(instruction)
            if not about.needs_convergence:
                started |= barrier
            elif not started & barrier:
                unset[number].append(offset)
            elif about.ends_region and not routine.decoded.is_guarded(offset // INSTRUCTION_SIZE):
                started &= ~barrier
        return started

    dataflow.forward(graph, 0, step, or_)
    reported = set()
    for offset in sorted(offset for offsets in unset.values() for offset in offsets):
        user = routine.at(offset)
        if _name(user) not in reported:
            reported.add(_name(user))
            message = f"{user.mnemonic} uses {_name(user)}, which no BSSY has set"
            yield finding(routine, offset, "unwritten", message, "set it, or delete this too", if_new=True)


def _unended(routine: SassRoutine, by_block: list[dict[int, Instruction]]) -> Iterator[Finding]:
    """The starts of regions from which no path leads to an end."""
    graph = routine.graph
    open_ended: dict[int, list[int]] = {}

    def step(number: int, awaited: int) -> int:
        if graph.blocks[number].kind == "jump" and graph.blocks[number].escapes:
            awaited = _ALL
        open_ended[number] = []
        for offset, instruction in reversed(by_block[number].items()):
            about, barrier = facts.of(instruction.mnemonic), _barrier(instruction)
            if about.starts_region:
                if not awaited & barrier:
                    open_ended[number].append(offset)
                if not routine.decoded.is_guarded(offset // INSTRUCTION_SIZE):
                    awaited &= ~barrier
            elif about.ends_region or not about.needs_convergence:  # a move may save it for later
                awaited |= barrier
        return awaited

    dataflow.backward(graph, 0, step, or_)
    for offset in sorted(offset for offsets in open_ended.values() for offset in offsets):
        start = routine.at(offset)
        if not _has_end_at_target(routine, start):
            message = f"{start.mnemonic} sets {_name(start)}, but its threads reach no BSYNC to meet again"
            fix = f"put `BSYNC {_name(start)}` before its label, or delete this too"
            yield finding(routine, offset, "convergence", message, fix, if_new=True)


def _has_end_at_target(routine: SassRoutine, start: Instruction) -> bool:
    """If so, its threads leave before they get there, as when an edit ends a kernel early."""
    targets = (each.address for each in start.operands if isinstance(each, BranchTarget))
    index = routine.index_of(next(targets, 0) - INSTRUCTION_SIZE)
    if index is None:
        return False
    end = routine.instruction(index)
    return facts.of(end.mnemonic).ends_region and _barrier(end) == _barrier(start)
