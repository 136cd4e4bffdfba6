"""Runs a launch on the native interpreter, and reports what happened."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple

from gpuasm.emulator import _machine, faults
from gpuasm.emulator.code import LoadedCode
from gpuasm.emulator.launch import Launch, Placed, Region, Request, Triple
from gpuasm.emulator.lowering import Lowered, lower
from gpuasm.emulator.suspects import Checker, Roles, Suspects
from gpuasm.emulator.values import BOOL
from gpuasm.errors import FaultKind, RunError, Site
from gpuasm.isa.instruction import Instruction
from gpuasm.program.routine import Routine

_NO_LIMIT = (1 << 64) - 1
#: Above every level of the host's vector instructions. Level 0 is the baseline.
_ANY_VECTORS = 99


class Step(NamedTuple):
    """An instruction that the traced thread has passed."""

    function: str
    instruction: Instruction
    #: False if its guard turned the thread off.
    ran: bool
    #: The new value of each register, by name.
    written: dict[str, int | bool]


class Trace(NamedTuple):
    block: Triple
    #: Its number in the block, along x first.
    thread: int
    show: Callable[[Step], object]


class Count(NamedTuple):
    """How often warps ran one instruction. The last three are counted only in a run with `profile`."""

    function: str
    instruction: Instruction
    is_approximate: bool
    executed: int
    #: The 32-byte sectors of global memory that its accesses touched.
    sectors: int
    #: Its passes over the banks of shared memory, and how many of those were due to conflicts.
    passes: int
    conflicts: int


@dataclass(frozen=True)
class Options:
    limit: int | None = None
    #: None looks for no hazards.
    checker: Checker | None = None
    finds_races: bool = True
    profiles: bool = False
    trace: Trace | None = None
    #: Is told now and then how many blocks have ended, and how many warp instructions have run.
    progress: Callable[[int, int], object] | None = None
    #: Gives the file and line of an address in a function.
    locate: Callable[[Routine, int], tuple[str, int] | None] = lambda routine, address: None
    #: No result depends on these two. By default, all that the machine has is used.
    workers: int | None = None
    vectors: int = _ANY_VECTORS
    #: How often warps reach a place before the instructions from there are compiled together. No result
    #: depends on this either.
    warm_up: int = 200


class Report:
    """What a kernel did."""

    def __init__(
        self, host: "_Host", counts: list[tuple[int, int, int, int, int]], is_profiled: bool
    ) -> None:
        self._code, self._fetched = host.code, host.fetched
        #: Whether it counted sectors and conflicts.
        self.is_profiled = is_profiled
        self._counts: dict[int, list[int]] = {}
        for address, *numbers in sorted(counts):
            earlier = self._counts.get(address, [0] * len(numbers))
            self._counts[address] = [a + b for a, b in zip(earlier, numbers, strict=True)]

    @property
    def instructions(self) -> int:
        """The number of warp instructions that ran."""
        return sum(numbers[0] for numbers in self._counts.values())

    @cached_property
    def counts(self) -> list[Count]:
        """A count for each instruction that ran, in the order of the code."""
        return [self._count(address) for address in self._counts]

    @property
    def approximate(self) -> list[str]:
        """The operations that ran, and whose results may differ from the hardware's in the last bits."""
        used = [self._count(address) for address in self._counts if self._fetched[address][1].is_approximate]
        return sorted({count.instruction.mnemonic for count in used})

    def _count(self, address: int) -> Count:
        placed, lowered = self._fetched[address]
        instruction = self._code.instruction_at(placed, address)
        return Count(placed.routine.name, instruction, lowered.is_approximate, *self._counts[address])


def run(launch: Launch, request: Request, buffers: Sequence[Region], options: Options) -> Report:
    """Raises `RunError`. The buffers then hold what was written up to the fault."""
    architecture, trace = launch.semantics.architecture, options.trace
    regions = [*launch.regions, *buffers]
    limit = _NO_LIMIT if options.limit is None else min(options.limit, _NO_LIMIT)
    plan = SimpleNamespace(
        grid=request.grid,
        cluster=launch.cluster,
        threads=request.threads,
        lanes=architecture.lanes,
        diverges=architecture.diverges,
        registers=architecture.noise,
        first_register=architecture.first_register,
        first_vector=architecture.first_vector,
        frame_size=architecture.size,
        regions=regions,
        shared_start=launch.shared.start,
        shared_end=launch.shared.stop,
        local_size=launch.local_size,
        shared_window=launch.shared_window,
        local_window=launch.local_window,
        prologue=lower(launch.prologue, architecture, launch.entry, 0),
        entry=launch.entry,
        mode=launch.mode,
        limit=limit,
        workers=options.workers or len(os.sched_getaffinity(0)),
        vectors=options.vectors,
        warm_up=options.warm_up,
        finds_races=options.finds_races,
        finds_hazards=options.checker is not None,
        profiles=options.profiles,
        traced=(trace.block, trace.thread) if trace else None,
    )
    host = _Host(launch, request, options)
    fault, counts = _machine.run(plan, host)
    if fault:
        raise host.error(fault, regions, limit)
    return Report(host, counts, options.profiles)


class _Host:
    """Answers the interpreter's questions."""

    def __init__(self, launch: Launch, request: Request, options: Options) -> None:
        self._launch, self._request, self._options = launch, request, options
        self._suspects = Suspects(options.checker)
        self.code = LoadedCode(launch.semantics, launch.code)
        self.fetched: dict[int, tuple[Placed, Lowered]] = {}

    def fetch(self, address: int, mode: int) -> tuple[Lowered, Roles] | None:
        placed = self.code.function_at(address)
        if placed is None:
            return None
        lowered = self.code.lowered_at(placed, address, mode)
        if lowered.faults or address not in self.fetched:
            self.fetched[address] = placed, lowered
        return lowered, self._suspects.roles(placed, address)

    def confirm(self, suspect: int, path: list[int]) -> bool:
        return self._suspects.confirm(suspect, path)

    def trace(self, address: int, ran: bool, written: list[tuple[int, int]]) -> None:
        values: dict[str, int | bool] = {}
        for offset, word in written:
            file, index = self._launch.semantics.architecture.register_at(offset)
            if not file.hidden:
                values[file.name(index)] = bool(word) if file.type is BOOL else word
        placed = self.fetched[address][0]
        assert self._options.trace
        instruction = self.code.instruction_at(placed, address)
        self._options.trace.show(Step(placed.routine.name, instruction, ran, values))

    def poll(self, blocks: int, instructions: int) -> None:
        if self._options.progress:
            self._options.progress(blocks, instructions)

    def error(self, fault: _machine.Fault, regions: Sequence[Region], limit: int) -> RunError:
        other = None if fault.other_address is None else self._site(fault.other_address, fault.other_thread)
        kind: FaultKind
        if fault.cause == "hazard":
            placed, finding = self._suspects.found[fault.detail]
            kind, message = "hazard", finding.advice
            if finding.producer_address is not None:
                offset = finding.producer_address - placed.routine.address
                other = self._site(placed.start + offset, fault.thread)
        elif fault.cause == "described":
            kind, message = self.fetched[fault.address][1].faults[fault.detail]
        else:
            kind, message = faults.explain(fault, self._launch, regions, limit)
        x, y, z = fault.block
        kernel = self._site(self._launch.entry, 0).function
        return RunError(kind, message, kernel, (x, y, z), self._site(fault.address, fault.thread), other)

    def _site(self, address: int, thread: int) -> Site:
        width, height, _ = self._request.block
        position = (thread % width, thread // width % height, thread // width // height)
        placed = self.code.function_at(address)
        if placed is None:
            return Site("no function", address, "no code", position)
        instruction = self.code.instruction_at(placed, address)
        source = self._options.locate(placed.routine, instruction.address) or (None, None)
        return Site(placed.routine.name, instruction.address, instruction.text, position, *source)
