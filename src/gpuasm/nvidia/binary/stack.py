"""Follows the stack pointer through a function, to tell its frame and where in that its accesses fall."""

from typing import NamedTuple

from gpuasm.nvidia.binary import idioms
from gpuasm.nvidia.isa import facts
from gpuasm.program import dataflow, graph
from gpuasm.program.routine import Routine

POINTER = "R1"
LOCAL_ACCESSES = facts.having(lambda each: "local" in (each.loads, each.stores))


class Access(NamedTuple):
    instruction: int
    #: Its bytes, counted from where the pointer stood at the entry. The frame lies below 0.
    start: int
    end: int


class Stack(NamedTuple):
    #: The most bytes by which the function itself is known to lower the pointer.
    frame: int
    #: Whether it also moves the pointer by an amount that is not known, as `alloca` does.
    is_dynamic: bool
    #: Those at a known distance from the pointer.
    accesses: list[Access]
    #: The returns that leave the pointer lower than it was, or higher.
    unbalanced: list[int]


def follow(routine: Routine) -> Stack:
    """The routine must hold an instruction. A call is taken to leave the pointer as it was."""
    local = set(routine.find(*LOCAL_ACCESSES))
    pointer = routine.usage.layout.mask([POINTER])
    written = routine.usage.written
    paths = graph.build(routine.scan.offsets, routine.address, routine.transfers, follow_calls=False)
    other_entries = set(paths.roots[1:])
    found: dict[int, Stack] = {}

    def step(number: int, depth: int | None) -> int | None:
        block = paths.blocks[number]
        if number in other_entries:
            depth = None
        frame, is_dynamic, accesses = 0, False, []
        for index in range(block.first, block.end):
            if index in local and depth is not None:
                accesses += _access(routine, index, depth)
            if written[index] & pointer:
                depth = _depth_after(routine, index, depth)
                frame = max(frame, depth or 0)
                is_dynamic |= depth is None
        unbalanced = [block.end - 1] if block.kind == "return" and depth else []
        found[number] = Stack(frame, is_dynamic, accesses, unbalanced)
        return depth

    start: int | None = 0
    dataflow.forward(paths, start, step, lambda first, second: first if first == second else None)
    blocks = [found[number] for number in sorted(found)]
    return Stack(
        frame=max(each.frame for each in blocks),
        is_dynamic=any(each.is_dynamic for each in blocks),
        accesses=[access for each in blocks for access in each.accesses],
        unbalanced=[index for each in blocks for index in each.unbalanced],
    )


def _depth_after(routine: Routine, index: int, depth: int | None) -> int | None:
    instruction = routine.instruction(index)
    if instruction.guard:
        return None
    step = idioms.step(instruction, POINTER)
    if step is not None:
        return None if depth is None else depth - step
    # A kernel starts by loading the top of its stack from the driver's constants.
    load = idioms.constant_read(instruction)
    is_loaded = load and load.bank == 0 and not instruction.regs_read
    return 0 if is_loaded and routine.is_kernel else None


def _access(routine: Routine, index: int, depth: int) -> list[Access]:
    instruction = routine.instruction(index)
    address = idioms.address(instruction)
    if not address or [each.name for each in address.registers if each.number is not None] != [POINTER]:
        return []
    start = address.offset - depth
    return [Access(index, start, start + idioms.access_size(instruction))]
