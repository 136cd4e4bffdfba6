"""Checks that a register holds a value where it is read."""

from collections.abc import Iterable, Iterator
from functools import cache, reduce
from operator import or_

from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.hazards.soundness.rules import at_instruction
from gpuasm.amd.isa.registers import LAYOUT
from gpuasm.program.findings import Finding
from gpuasm.program.unwritten import UnwrittenRead, unwritten_reads

NUMBERED = LAYOUT.file_mask("v") | LAYOUT.file_mask("a") | LAYOUT.file_mask("s")
#: A wave starts with a value in the other registers, such as `exec`, or they are the hardware's own.
_CHECKED = NUMBERED | LAYOUT.mask(["vcc_lo", "vcc_hi", "m0", "scc"])


def _mask(file: str, numbers: Iterable[int]) -> int:
    return LAYOUT.mask([name for name in (f"{file}{number}" for number in numbers) if name in LAYOUT.bits])


@cache
def preserved() -> int:
    """What every version of LLVM's calling convention has a callee keep, but for the stack's pointers."""
    vector = _mask("v", (number for number in range(40, 256) if number % 16 >= 8))
    scalar = _mask("s", (number for number in range(35, 106) if number % 16 < 8 or number >= 96))
    return vector | scalar


def unwritten(routine: AmdRoutine, original: AmdRoutine | None) -> Iterator[Finding]:
    """Compilers read such registers on purpose, so those that the `original` read too are left out.

    A function that is no kernel may be given any register. It is sure to lack only one that it used to write.
    """
    if original and original.fingerprint == routine.fingerprint:
        return
    reads = _unwritten_reads(routine)
    if not reads:
        return
    known = _unwritten_reads(original) if original else []
    was_written = reduce(or_, original.usage.written, 0) if original else 0
    for index, mask, is_certain in reads:
        for each in known:
            if each.is_certain >= is_certain:
                mask &= ~each.registers
        if mask:
            register = next(iter(LAYOUT.members(mask)))
            why = "which nothing has written" if is_certain else "which some path leaves unwritten"
            problem, fix = f"reads {register}, {why}", "write it first"
            is_sure = is_certain and (routine.is_kernel or bool(mask & was_written))
            yield at_instruction(
                routine, index, "unwritten", problem, fix, is_sure=is_sure, register=register, if_new=True
            )


def _unwritten_reads(routine: AmdRoutine) -> list[UnwrittenRead]:
    usage, checked = routine.usage, _CHECKED
    # Registers that `m0` picks may be any of their file.
    for index in routine.where(lambda operation: "movrel" in operation.name or operation.indexes):
        is_scalar = routine.operation(index).name.startswith("s_movrel")
        checked &= ~(LAYOUT.file_mask("s") if is_scalar else LAYOUT.file_mask("v") | LAYOUT.file_mask("a"))
    kernel = routine.descriptor
    given = routine.preset if kernel else preserved()
    if kernel and "accum_offset" in kernel.fields and routine.counts.agprs:
        split = kernel.fields["accum_offset"]
        shared = range(split, routine.counts.vgprs)
        given |= _mask("v", shared) | _mask("a", range(len(shared)))
    read = list(usage.read)
    for index in routine.where(lambda operation: operation.keeps_destination or operation.unit == "data"):
        read[index] = 0 if routine.scan.forms[index] < 0 else read[index] & ~usage.written[index]
    for index in routine.where(lambda operation: operation.name.startswith(("s_sendmsg", "s_set_gpr_idx"))):
        read[index] &= ~LAYOUT.mask(["m0"])  # most messages ignore it, and the others replace a part
    return unwritten_reads(routine.graph, read, usage.written, given | ~checked)
