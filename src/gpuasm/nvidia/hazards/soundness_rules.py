"""The rules by which a function must agree with its cubin, and the findings that name them."""

from typing import Literal

from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.program.findings import Finding

Severity = Literal["error", "warning"]

RULES = {
    "past-end": "Control can run past the end of a function, or branch to where no instruction starts",
    "return-address": "Nothing loads the offset that a call returns to",
    "jump-table": "An indirect branch is parted from its label, its table or its list of targets",
    "relocation": "An instruction and its relocation no longer fit each other",
    "call-graph": "The address of a function is taken, and the call graph does not list it",
    "unwritten": "A register or descriptor is read that nothing has written",
    "convergence": "A BSSY has no BSYNC at which its threads meet again",
    "descriptor": "An edit overwrites the descriptor of global memory before an access uses it",
    "register-count": "A kernel declares no registers, or a function needs more than a thread has",
    "callee-registers": "A kernel has fewer registers than a function that it calls",
    "launch-limit": "A kernel has too many registers for the size of its blocks",
    "barrier-count": "A named barrier is used that the function does not declare",
    "parameters": "A read goes past the parameters, or their sizes disagree",
    "constant-bank": "A read goes past the end of a constant bank",
    "stack": "Local memory is used outside the declared stack",
    "shared-memory": "Shared memory is used that the kernel does not declare",
}


def finding(
    routine: SassRoutine,
    offset: int,
    rule: str,
    message: str,
    fix: str,
    *,
    severity: Severity = "error",
    if_new: bool = False,
) -> Finding:
    """About the instruction at `offset`."""
    consumer = routine.at(offset).text
    return Finding(
        routine.name, offset, severity, rule, message, fix, consumer=consumer, rule=rule, if_new=if_new
    )


def of_declaration(
    routine: SassRoutine, rule: str, message: str, fix: str, *, if_new: bool = False
) -> Finding:
    return Finding(
        routine.name, 0, "error", rule, message, fix, rule=rule, if_new=if_new, symbol=routine.name
    )
