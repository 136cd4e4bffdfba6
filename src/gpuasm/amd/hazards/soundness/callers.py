"""Checks what an edit of a function asks of its callers, which a build does not check again.

Finding the callers means decoding the whole module. So that is done only if the function has come to
overwrite another register, to reach other memory, or to lead into another function.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, reduce
from operator import or_

from gpuasm.amd.binary import calls
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.hazards.soundness import limits, memory, values
from gpuasm.amd.hazards.soundness.rules import at_instruction
from gpuasm.amd.isa import facts
from gpuasm.amd.isa.registers import LAYOUT
from gpuasm.program import liveness
from gpuasm.program.findings import Finding

_RETURN_ADDRESS = LAYOUT.mask(["s30", "s31"])


class Callers:
    def __init__(self, module: LiftedCodeObject, originals: Mapping[AmdRoutine, AmdRoutine]) -> None:
        self._module, self._originals = module, originals
        self._reached = cache(_surely_reached)
        self._kept = cache(_kept_across_calls)

    def check(self, routine: AmdRoutine) -> Iterator[Finding]:
        old = self._originals.get(routine)
        if old and old.fingerprint == routine.fingerprint:
            return
        overwritten = _overwritten(routine)
        # The results of a new function cannot be told from the registers that it spoils.
        new_writes = overwritten & ~_overwritten(old) if old else 0
        if new_writes:
            yield from self._spoilt(routine, new_writes)
        if not old or _needs(routine) != _needs(old):
            yield from self._unmet(routine)

    def _spoilt(self, routine: AmdRoutine, new_writes: int) -> Iterator[Finding]:
        """A compiler may keep a value across a call in any register that the callee left alone."""
        kept: dict[str, int] = defaultdict(int)
        for caller, index in self._callers[routine]:
            kept[f"{caller.name} keeps across its call"] |= self._kept(caller).get(index, 0)
        is_sure = bool(kept)
        returns = (routine.usage.read[index] & _RETURN_ADDRESS for index in routine.find(*facts.SETS_PC))
        if not kept and _RETURN_ADDRESS in returns:
            kept["the calling convention preserves"] = values.preserved()
        for reason, mask in kept.items():
            for index, written in enumerate(routine.usage.written):
                if written & mask & new_writes:
                    register = next(iter(LAYOUT.members(written & mask & new_writes)))
                    problem = f"overwrites {register}, which {reason}"
                    fix = "save it, or use another register"
                    yield at_instruction(
                        routine, index, "preserved-register", problem, fix, is_sure=is_sure, register=register
                    )
                    new_writes &= ~written

    def _unmet(self, routine: AmdRoutine) -> list[Finding]:
        """What the first calling kernel lacks for the function: its callees' registers, or scratch memory."""
        reached = calls.reached(routine)
        for caller in dict.fromkeys(caller for caller, _ in self._callers[routine]):
            # An edited kernel is checked itself.
            old = self._originals.get(caller)
            if not old or old.fingerprint != caller.fingerprint:
                continue
            for kernel in caller.descriptors:
                entry = self._module.metadata_of(kernel)
                found = [
                    *limits.callee_registers(routine, kernel, reached),
                    *memory.scratch(routine, kernel, entry),
                    *memory.callee_scratch(routine, kernel, entry, reached),
                ]
                if found:
                    return found
        return []

    @cached_property
    def _callers(self) -> dict[AmdRoutine, list[tuple[AmdRoutine, int]]]:
        """For each function, the others that are sure to lead into it, with the instruction that does."""
        found = defaultdict(list)
        for routine in self._module.routines:
            for index, callee, is_certain in calls.direct(routine):
                if is_certain:
                    for each in (callee, *self._reached(callee)):
                        found[each].append((routine, index))
        return found


def _surely_reached(routine: AmdRoutine) -> list[AmdRoutine]:
    return [call.callee for call in calls.reached(routine) if call.is_certain]


def _needs(routine: AmdRoutine) -> tuple[set[str], set[str]]:
    """The memory that it addresses, and the names of the functions that it leads into."""
    spaces = {operation.space for operation in routine.operations.values()} & {"scratch", "buffer"}
    return set(spaces), {call.callee.name for call in calls.direct(routine)}


def _overwritten(routine: AmdRoutine) -> int:
    """The registers that it writes before it has read them, and so without having saved them."""
    usage = routine.usage
    overwritten, untouched = 0, values.NUMBERED
    for read, written in zip(usage.read, usage.written, strict=True):
        if (read | written) & untouched:
            overwritten |= written & ~read & untouched
            untouched &= ~(read | written)
    return overwritten


def _kept_across_calls(caller: AmdRoutine) -> dict[int, int]:
    """By the index of each call, the registers that the caller has set and surely reads after it."""
    usage = caller.usage
    live = liveness.live(caller.graph, usage._replace(escaping=0, wakes={}))
    own = reduce(or_, usage.written, caller.preset)
    found = (index for index, transfer in caller.transfers.items() if transfer.kind == "call")
    return {index: live[index] & own & ~usage.read[index] & ~usage.written[index] for index in found}
