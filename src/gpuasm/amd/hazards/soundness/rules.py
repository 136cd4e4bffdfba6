"""The rules about a code object's declarations, and the making of their findings."""

from typing import Literal

from gpuasm.amd.binary.codeobject import Descriptor
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.program.findings import Finding

RULES = {
    "past-end": "a path runs past the end of its function",
    "computed-address": "an address from the program counter has been copied or parted, or leads astray",
    "relocated-number": "a number in a line that the linker will overwrite",
    "relocation": "a relocation with no literal to fill in, or a literal that waits for one",
    "unwritten": "a register is read, and nothing has written it",
    "register-limit": "a register past what the kernel's descriptor allocates",
    "callee-registers": "a kernel has fewer registers than a function that it may call",
    "shared-registers": "a VGPR from `accum_offset` on, which is the storage of an AGPR",
    "preserved-register": "a function overwrites a register that its callers may keep values in",
    "parameters": "a read past the kernel's arguments",
    "stack": "scratch memory that the kernel does not declare",
    "wave-size": "the descriptor, the metadata and the code disagree on the wave size",
    "user-sgprs": "`user_sgpr_count` is not that of the enabled user SGPRs",
    "declared-size": "a size differs between the descriptor and the metadata",
    "launch-limit": "a workgroup needs more registers or LDS than the processor has",
    "kernel-entry": "a kernel does not start at a multiple of 256",
    "metadata": "the metadata lacks a key that a runtime needs, or holds a value that it cannot use",
    "kernel-name": "the metadata and the symbols disagree on a kernel's name",
}


def at_instruction(
    routine: AmdRoutine,
    index: int,
    rule: str,
    problem: str,
    fix: str,
    *,
    is_sure: bool = True,
    register: str | None = None,
    if_new: bool = False,
) -> Finding:
    """`problem` ends a sentence that starts with the instruction. What is not sure is a warning."""
    text, address = routine.text(index), routine.address_of(index)
    severity: Literal["error", "warning"] = "error" if is_sure else "warning"
    message = f"`{text}` {problem}"
    return Finding(
        routine.name, address, severity, rule, message, fix, register, text, rule=rule, if_new=if_new
    )


def at_descriptor(routine: AmdRoutine, kernel: Descriptor, rule: str, message: str, fix: str) -> Finding:
    return Finding(
        routine.name, routine.address, "error", rule, message, fix, rule=rule, symbol=kernel.symbol
    )
