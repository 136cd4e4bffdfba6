"""Warns where an edited function no longer ends: control reaches the loop after it, or the next function."""

from collections.abc import Iterable, Iterator

from gpuasm.nvidia.binary import flow
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.search import Code

#: ptxas puts nothing after a trap, or after a direct call that it knows not to return.
_FINAL = (*flow.KINDS, "BPT")


def overruns(code: Code, starts: Iterable[int]) -> Iterator[tuple[int, str]]:
    """`starts` are the offsets of the functions inside `code`."""
    idle, size = set(code.find("NOP")), len(code.data) - len(code.data) % INSTRUCTION_SIZE

    def before(offset: int) -> int:
        earlier = range(offset - INSTRUCTION_SIZE, -1, -INSTRUCTION_SIZE)
        return next((at for at in earlier if at not in idle), -1)

    ends, last = dict.fromkeys(filter(code.is_instruction, starts), "into the next function"), before(size)
    if last >= 0 and code.text(last) == f"BRA {last:#x}":
        ends[last] = "into the endless loop after the function"
    else:
        ends[size] = "past the end of the function"
    for end, where in ends.items():
        if (offset := before(end)) >= 0 and _goes_on(code, offset):
            yield offset, f"control can run on from here {where}; an EXIT or a RET may be missing"


def _goes_on(code: Code, offset: int) -> bool:
    text = code.codec.engine.text(code.data[offset : offset + INSTRUCTION_SIZE])
    if text.startswith("."):  # it cannot be decoded
        return False
    return code.mnemonic(offset) not in _FINAL or flow.is_conditional(text) or flow.is_pointer_call(text)
