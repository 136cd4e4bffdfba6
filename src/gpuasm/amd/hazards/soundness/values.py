"""Checks that a register holds a value where it is read, and that a callee keeps its callers' values."""

from collections.abc import Iterable, Iterator
from functools import cache

from gpuasm.amd.binary import descriptor
from gpuasm.amd.binary.codeobject import Descriptor
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.hazards.soundness.rules import at_instruction
from gpuasm.amd.isa import facts
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import LAYOUT
from gpuasm.program.findings import Finding
from gpuasm.program.unwritten import unwritten_reads

#: A wave starts with a value in the other registers, such as `exec`, or they are the hardware's own.
_CHECKED = LAYOUT.file_mask("v") | LAYOUT.file_mask("a") | LAYOUT.file_mask("s")
_CHECKED |= LAYOUT.mask(["vcc_lo", "vcc_hi", "m0", "scc"])
#: Each of these fields takes one SGPR, after the user SGPRs.
_SYSTEM_SGPRS = (
    *(f"system_sgpr_workgroup_id_{axis}" for axis in "xyz"),
    "system_sgpr_workgroup_info",
    "system_sgpr_private_segment_wavefront_offset",
)
_RETURN_ADDRESS = LAYOUT.mask(["s30", "s31"])


def _mask(file: str, numbers: Iterable[int]) -> int:
    return LAYOUT.mask([name for name in (f"{file}{number}" for number in numbers) if name in LAYOUT.bits])


@cache
def _preserved() -> int:
    """What every version of LLVM's calling convention has a callee keep, but for the stack's pointers."""
    vector = _mask("v", (number for number in range(40, 256) if number % 16 >= 8))
    scalar = _mask("s", (number for number in range(35, 106) if number % 16 < 8 or number >= 96))
    return vector | scalar


def _set_up(kernel: Descriptor, chip: Processor) -> int:
    """The registers that hold a value when a wave starts."""
    fields = kernel.fields
    user = sum(map(len, descriptor.enabled_user_sgprs(fields).values()))
    first = fields.get("user_sgpr_count", 0)
    system = sum(fields.get(name, 0) for name in _SYSTEM_SGPRS)
    has_packed_ids = chip.major >= 11 or descriptor.has_unified_registers(chip)
    ids = 1 if has_packed_ids else 1 + fields.get("system_vgpr_workitem_id", 0)
    return _mask("s", range(user)) | _mask("s", range(first, first + system)) | _mask("v", range(ids))


def unwritten(routine: AmdRoutine) -> Iterator[Finding]:
    """Any register of a function that is no kernel may be an argument, so it gets only warnings."""
    usage, checked = routine.usage, _CHECKED
    # Registers that `m0` picks may be any of their file.
    for index in routine.where(lambda operation: "movrel" in operation.name or operation.indexes):
        is_scalar = routine.operation(index).name.startswith("s_movrel")
        checked &= ~(LAYOUT.file_mask("s") if is_scalar else LAYOUT.file_mask("v") | LAYOUT.file_mask("a"))
    kernel = routine.descriptor
    given = _set_up(kernel, routine.chip) if kernel else _preserved()
    if kernel and "accum_offset" in kernel.fields and routine.counts.agprs:
        split = kernel.fields["accum_offset"]
        shared = range(split, routine.counts.vgprs)
        given |= _mask("v", shared) | _mask("a", range(len(shared)))
    read = list(usage.read)
    for index in routine.where(lambda operation: operation.keeps_destination or operation.unit == "data"):
        read[index] = 0 if routine.scan.forms[index] < 0 else read[index] & ~usage.written[index]
    for index, mask, is_certain in unwritten_reads(routine.graph, read, usage.written, given | ~checked):
        register = next(iter(LAYOUT.members(mask)))
        why = "which nothing has written" if is_certain else "which some path leaves unwritten"
        problem, is_sure = f"reads {register}, {why}", is_certain and routine.is_kernel
        yield at_instruction(
            routine,
            index,
            "unwritten",
            problem,
            "write it first",
            is_sure=is_sure,
            register=register,
            if_new=True,
        )


def preserved(routine: AmdRoutine) -> Iterator[Finding]:
    """A function that returns as LLVM's do must save such a register, and so read it, before it writes it."""
    usage = routine.usage
    returns = (usage.read[index] & _RETURN_ADDRESS for index in routine.find(*facts.SETS_PC))
    if _RETURN_ADDRESS not in returns or routine.has_data:
        return
    untouched = _preserved()
    for index, written in enumerate(usage.written):
        untouched &= ~usage.read[index]
        if written & untouched:
            register = next(iter(LAYOUT.members(written & untouched)))
            problem = f"overwrites {register}, which the calling convention lets a caller keep a value in"
            fix = "save and restore it, or use another register"
            yield at_instruction(
                routine, index, "preserved-register", problem, fix, register=register, if_new=True
            )
            untouched &= ~written
