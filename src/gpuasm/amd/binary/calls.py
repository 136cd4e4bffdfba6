"""Finds the other functions of its module that a function may lead into."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.binary.padding import unpadded_size
from gpuasm.amd.isa import facts


class Call(NamedTuple):
    """`callee` may run by way of the caller's `instruction`."""

    instruction: int
    callee: AmdRoutine
    #: Whether branches and calls lead there. If not, code that makes calls computes its address.
    is_certain: bool


def reached(routine: AmdRoutine) -> list[Call]:
    """Each function that it may lead into, directly or through others, once."""
    found: dict[AmdRoutine, Call] = {}
    pending = list(direct(routine))
    while pending:
        call = pending.pop()
        known = found.get(call.callee)
        if call.callee is routine or (known and known.is_certain >= call.is_certain):
            continue
        found[call.callee] = call
        for further in direct(call.callee):
            pending.append(Call(call.instruction, further.callee, call.is_certain and further.is_certain))
    return list(found.values())


def may_leave(routine: AmdRoutine) -> bool:
    """Whether it has a call or a jump out of itself, or may run past its end."""
    if routine.find(*facts.CALLS):
        return True
    end = routine.address + unpadded_size(routine.data)
    if not any(routine.address_of(index + 1) == end for index in routine.find(*facts.FINAL)):
        return True
    return any(not routine.address <= target < end for _, target in routine.scan.targets)


def direct(routine: AmdRoutine) -> Iterator[Call]:
    """Each place where it may lead into another function itself."""
    module = routine.module
    if not module or not may_leave(routine):
        return
    inside = range(routine.address, routine.address + len(routine.data))
    places = []
    for index, transfer in routine.transfers.items():
        places += [
            (index, routine.place(target), True) for target in transfer.targets if target not in inside
        ]
    if routine.find(*facts.CALLS):
        places += [(each.instruction, routine.destination(each), False) for each in routine.references]
    for index, at, is_certain in places:
        callee = module.owner(at) if at else None
        if not at or not callee or not 0 <= at.offset - callee.offset < len(callee.data):
            continue
        if is_certain or not callee.is_kernel:
            yield Call(index, callee, is_certain)
