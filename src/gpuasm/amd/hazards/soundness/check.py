"""Runs every check of a routine against its module's declarations."""

from collections.abc import Sequence

from gpuasm.amd.binary import calls
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.hazards.soundness import control, declarations, limits, memory, values
from gpuasm.amd.hazards.soundness.callers import Callers
from gpuasm.program.findings import Finding


def findings(routines: Sequence[AmdRoutine]) -> list[list[Finding]]:
    """The routines are of one module. Bare code declares nothing, and may be a part of anything."""
    module = routines[0].module if routines else None
    if not module:
        return [[] for _ in routines]
    found = [_check(module, routine) for routine in routines]
    if isinstance(module.hints.original, LiftedCodeObject):
        callers = Callers(module, module.hints.original)
        for routine, own in zip(routines, found, strict=True):
            if not routine.is_kernel:
                own += callers.check(routine)
    return found


def module_findings(module: LiftedCodeObject) -> list[Finding]:
    return [*declarations.kernel_names(module), *control.empty_functions(module)]


def _check(module: LiftedCodeObject, routine: AmdRoutine) -> list[Finding]:
    found = [*control.open_end(routine), *control.addresses(routine)]
    # Where code goes astray, what it then reaches is no further mistake.
    reached = calls.reached(routine) if routine.is_kernel and not found else []
    found += control.relocations(routine)
    is_misdeclared = False
    for kernel in routine.descriptors:
        entry = module.metadata_of(kernel)
        at_entry = [
            *declarations.wave_size(routine, kernel, entry),
            *declarations.user_sgprs(routine, kernel),
        ]
        is_misdeclared |= any(not finding.if_new for finding in at_entry)
        found += at_entry
        found += declarations.sizes(routine, kernel, entry)
        found += declarations.launch(routine, kernel, entry)
        found += limits.own_registers(routine, kernel)
        found += limits.callee_registers(routine, kernel, reached)
        found += memory.arguments(routine, kernel, entry)
        found += memory.scratch(routine, kernel, entry)
        found += memory.callee_scratch(routine, kernel, entry, reached)
    # Only an edit's unwritten reads are shown, and not if the wrong registers at the entry cause them.
    if (module.hints.original or module.hints.is_original) and not is_misdeclared:
        found += values.unwritten(routine)
    return found
