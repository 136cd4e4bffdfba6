"""Checks the waits that LLVM's calling convention leaves to a callee, and that the counters rely on."""

from collections.abc import Iterator

from gpuasm.amd.checks.words import Code, Hazard
from gpuasm.amd.processors import Processor

_RETURN_ADDRESS = " s[30:31]"
_SPLIT_COUNTERS = "loadcnt", "dscnt", "kmcnt"
#: The wait stands among this many instructions, after any that set a mode.
_PROLOGUE = 2


def returns(code: Code) -> set[int]:
    """The instructions that return to a caller."""
    jumps = code.where(lambda operation: operation.name in ("s_setpc_b64", "s_set_pc_i64"))
    return {index for index in jumps if code.words[index].text.endswith(_RETURN_ADDRESS)}


def entry_hazards(code: Code, chip: Processor) -> Iterator[Hazard]:
    """A caller may still be loading the arguments. Only a module tells a function from a kernel."""
    is_function = code.routine.section and not code.routine.limits and returns(code)
    if is_function and not any(word.operation.name.startswith("s_wait") for word in code.words[:_PROLOGUE]):
        split = tuple(f"s_wait_{counter} 0x0" for counter in _SPLIT_COUNTERS)
        remedy = split if chip.major >= 12 else ("s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)",)
        reason = "before the caller is known to have loaded them"
        yield Hazard(0, 0, "the arguments", "may use", "wait", reason, remedy, "warning")
