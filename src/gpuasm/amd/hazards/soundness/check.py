"""Runs every check of a routine against its module's declarations."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

from gpuasm.amd.binary import calls
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.hazards.soundness import control, declarations, limits, memory, values
from gpuasm.program.findings import Finding


class Soundness:
    """Of the routines of one module."""

    def __init__(self, module: LiftedCodeObject) -> None:
        self._module = module
        self._reached = cache(calls.reached)
        self._kept = cache(values.kept_across_calls)

    def check(self, routine: AmdRoutine) -> list[Finding]:
        found = [*control.open_end(routine), *control.addresses(routine)]
        # Where code goes astray, what it then reaches is no further mistake.
        reached = [] if found else self._reached(routine)
        found += control.relocations(routine)
        is_misdeclared = False
        for kernel in routine.descriptors:
            entry = self._module.metadata_of(kernel)
            at_entry = [
                *declarations.wave_size(routine, kernel, entry),
                *declarations.user_sgprs(routine, kernel),
            ]
            is_misdeclared |= any(not finding.if_new for finding in at_entry)
            found += at_entry
            found += declarations.sizes(routine, kernel, entry)
            found += declarations.launch(routine, kernel, entry)
            found += limits.own_registers(routine, kernel)
            found += memory.arguments(routine, kernel, entry)
            found += memory.scratch(routine, kernel, entry)
            found += limits.callee_registers(routine, kernel, reached)
            found += memory.callee_scratch(routine, kernel, entry, reached)
        # With the wrong registers at the entry, every use of them would be a further finding.
        if not is_misdeclared:
            found += values.unwritten(routine)
        if not routine.is_kernel:
            found += values.preserved(routine, self._kept_by_callers(routine))
            found += self._for_callers(routine)
        return found

    def _for_callers(self, routine: AmdRoutine) -> list[Finding]:
        """A build checks only edited functions. So a callee also answers for what it asks of its kernels."""
        reached = self._reached(routine)
        kernels = {
            kernel.name: kernel for caller, _ in self._callers[routine] for kernel in caller.descriptors
        }
        for kernel in kernels.values():
            entry = self._module.metadata_of(kernel)
            found = [
                *limits.callee_registers(routine, kernel, reached),
                *memory.scratch(routine, kernel, entry),
                *memory.callee_scratch(routine, kernel, entry, reached),
            ]
            if found:
                return [finding._replace(if_new=True) for finding in found]
        return []

    def _kept_by_callers(self, routine: AmdRoutine) -> dict[str, int]:
        kept: dict[str, int] = defaultdict(int)
        for caller, index in self._callers[routine]:
            name = caller.name if caller.function and caller.function.names else "a caller"
            kept[name] |= self._kept(caller).get(index, 0)
        return kept

    @cached_property
    def _callers(self) -> dict[AmdRoutine, list[tuple[AmdRoutine, int]]]:
        """For each function, the others that are sure to lead into it, with the instruction that does."""
        found = defaultdict(list)
        for routine in self._module.routines:
            for index, callee, is_certain in calls.direct(routine):
                if is_certain:
                    further = (call.callee for call in self._reached(callee) if call.is_certain)
                    for each in (callee, *further):
                        found[each].append((routine, index))
        return found


def findings(routines: Sequence[AmdRoutine]) -> list[list[Finding]]:
    """Bare code declares nothing, and may be a part of anything."""
    module = routines[0].module if routines else None
    if not module:
        return [[] for _ in routines]
    return list(map(Soundness(module).check, routines))


def module_findings(module: LiftedCodeObject) -> list[Finding]:
    return [*declarations.kernel_names(module), *control.empty_functions(module)]
