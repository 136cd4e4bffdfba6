"""Checks the waits that LLVM's calling convention leaves to a callee, and that the counters rely on."""

import re
from collections.abc import Iterator
from itertools import takewhile

from gpuasm.amd.hazards.words import Code, Hazard
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import Operation
from gpuasm.program._flow import Word

_RETURN_ADDRESS = " s[30:31]"
_SPLIT_COUNTERS = "loadcnt", "dscnt", "kmcnt"
_WAITS_FOR_ALL = re.compile(r"s_wait_idle|s_waitcnt ")
#: The wait stands among this many instructions, after any that set a mode.
_PROLOGUE = 2


def returns(code: Code) -> set[int]:
    """The instructions that return to a caller."""
    jumps = code.where(lambda operation: operation.name in ("s_setpc_b64", "s_set_pc_i64"))
    return {index for index in jumps if code.words[index].text.endswith(_RETURN_ADDRESS)}


def entry_hazards(code: Code, chip: Processor) -> Iterator[Hazard]:
    """A caller may still be loading the arguments. Only a module tells a function from a kernel."""
    is_function = code.routine.section and not code.routine.limits and returns(code)
    if not is_function:
        return
    first = next((n for n, word in enumerate(code.words[:_PROLOGUE]) if _is_wait(word)), 0)
    waits = " ".join(word.text for word in takewhile(_is_wait, code.words[first:]))
    if chip.major >= 12 and not _WAITS_FOR_ALL.search(waits):
        unawaited = (counter for counter in _SPLIT_COUNTERS if not re.search(rf"{counter}\w* 0x0\b", waits))
        remedy = tuple(f"s_wait_{counter} 0x0" for counter in unawaited)
    elif chip.major < 12 and not ("vmcnt(0)" in waits and "lgkmcnt(0)" in waits):
        remedy = ("s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)",)
    else:
        return
    if remedy:
        reason = "before the caller is known to have loaded them"
        yield Hazard(0, 0, "the arguments", "may use", "wait", reason, remedy, "warning")


def _is_wait(word: Word) -> bool:
    operation: Operation = word.operation
    return operation.name.startswith("s_wait")
