"""Finds the functions that a kernel may call, which must fit in the registers of its descriptor."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from gpuasm.amd.binary import addresses
from gpuasm.amd.binary.bodies import Body
from gpuasm.amd.isa import undecoded
from gpuasm.program.findings import Finding
from gpuasm.program.routine import Routine


class Callee(NamedTuple):
    """A function of the module that a kernel may reach, by way of its instruction at `address`."""

    address: int
    name: str
    #: One past the highest that it names, for each file.
    registers: Mapping[str, int]


def reached(routines: Sequence[Routine], bodies: Sequence[Body]) -> list[tuple[Callee, ...]]:
    """A function that makes calls may call any other whose address it computes, or that it branches to."""
    functions = {each.address: number for number, each in enumerate(routines) if not each.limits}

    @cache
    def references(number: int) -> list[tuple[int, int]]:
        """Each as its address and the function's number."""
        routine, body = routines[number], bodies[number]
        base = routine.address - body.start
        computed = [(each.offset, each.origin + each.distance) for each in body.pc_relative if each.distance]
        found = [(base + at, functions[base + to]) for at, to in computed if base + to in functions]
        found = found if found and addresses.has_call(routine.codec, routine.data) else []
        return found + [
            (base + at, functions[base + to]) for at, to in body.scan.targets if base + to in functions
        ]

    @cache
    def extents(number: int) -> dict[str, int]:
        body = bodies[number]
        used = body.codec.engine.extents(undecoded.without_data(body.code, body.scan))
        return {file: used[file][0] for file in "va" if file in used}

    def callees(kernel: int) -> Iterator[Callee]:
        seen = set[int]()
        for address, first in references(kernel):
            pending = [first]
            while pending:
                if (number := pending.pop()) not in seen:
                    seen.add(number)
                    yield Callee(address, routines[number].name, extents(number))
                    pending += (callee for _, callee in references(number))

    # Before linking, addresses in different sections may be equal.
    if not functions or len({each.section for each in routines if each.address == each.offset}) > 1:
        return [()] * len(routines)
    return [(*callees(n),) if each.limits else () for n, each in enumerate(routines)]


def past_limits(kernel: Routine, callees: Sequence[Callee]) -> Iterator[Finding]:
    """For each file, the callee that needs the most of it, if the kernel has less."""
    for file, limit in kernel.limits.items() if callees else ():
        address, name, registers = max(callees, key=lambda callee: callee.registers.get(file, 0))
        if (needed := registers.get(file, 0)) > limit:
            register = f"{file}{needed - 1}"
            message = (
                f"this may lead to {name}, which uses {register}, "
                f"but the kernel's descriptor gives it {limit} such registers"
            )
            fix = f"raise the descriptor's count to {needed}"
            yield Finding(kernel.name, address, "warning", "register-limit", message, fix, register)
