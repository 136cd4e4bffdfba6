"""Runs every check of a routine against its module's declarations."""

from collections.abc import Sequence

from gpuasm.amd.binary import calls
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.hazards.soundness import control, declarations, limits, loader, memory, values
from gpuasm.amd.hazards.soundness.callers import Callers
from gpuasm.program.findings import Finding


def findings(routines: Sequence[AmdRoutine]) -> list[list[Finding]]:
    """The routines are of one module. Bare code declares nothing, and may be a part of anything."""
    module = routines[0].module if routines else None
    if not module:
        return [[] for _ in routines]
    originals = _originals(module)
    found = [_check(module, routine, originals.get(routine)) for routine in routines]
    if module.hints.original:
        callers = Callers(module, originals)
        for routine, own in zip(routines, found, strict=True):
            if not routine.is_kernel:
                own += callers.check(routine)
    return found


def module_findings(module: LiftedCodeObject) -> list[Finding]:
    return [
        *loader.dynamic_tables(module.elf),
        *loader.metadata_faults(module),
        *declarations.kernel_names(module),
        *control.empty_functions(module),
    ]


def _originals(module: LiftedCodeObject) -> dict[AmdRoutine, AmdRoutine]:
    """What each function was before the edit. It is known by its name, or if it has none, by its order."""
    if not isinstance(module.hints.original, LiftedCodeObject):
        return {}
    new, old = module.routines, module.hints.original.routines
    by_name = {routine.name: routine for routine in old if routine.has_name}
    found = {routine: by_name[routine.name] for routine in new if routine.name in by_name}
    new_unnamed = [routine for routine in new if not routine.has_name]
    old_unnamed = [routine for routine in old if not routine.has_name]
    if len(new_unnamed) == len(old_unnamed):
        found.update(zip(new_unnamed, old_unnamed, strict=True))
    return found


def _check(module: LiftedCodeObject, routine: AmdRoutine, original: AmdRoutine | None) -> list[Finding]:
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
    # Unwritten reads are shown only for an edit or a `.kernel`, and not if a wrong entry causes them.
    hints = module.hints
    is_edit_or_block = hints.original or hints.is_original or (hints.lines and hints.lines.has_blocks)
    if is_edit_or_block and not is_misdeclared:
        found += values.unwritten(routine, original)
    return found
