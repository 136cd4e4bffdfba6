"""Where a SASS instruction sends control.

Convergence barriers (`BSSY`, `BSYNC`, `BREAK`) decide when threads run, and not where: they just go on.
"""

import re
from collections.abc import Iterable, Mapping

from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.search import Code
from gpuasm.nvidia.isa.operations import mnemonic
from gpuasm.program.graph import Kind, Transfer
from gpuasm.program.routine import Routine

KINDS: dict[str, Kind] = {
    **dict.fromkeys(("BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU"), "jump"),
    **dict.fromkeys(("EXIT", "KILL", "RTT"), "end"),
    "CALL": "call",
    "RET": "return",
}
#: A guard, a condition among the operands, or a branch that depends on whether the warp has diverged.
_CONDITION = re.compile(r"^@|\bU?P[\dT]\b|\.(DIV|CONV)\b")
_POINTER_CALL = re.compile(r"CALL\S* U?R\d")
_DIRECT = re.compile(r"(?:BRA\b.*|CALL\.REL\S*(?: \S+,)?) (-?0x\w+)$")


def is_conditional(text: str) -> bool:
    return bool(_CONDITION.search(text))


def is_pointer_call(text: str) -> bool:
    """For text without a guard."""
    return bool(_POINTER_CALL.match(text))


def transfers(
    routine: Routine, indices: Iterable[int], jumps: Mapping[int, tuple[int, ...]]
) -> dict[int, Transfer]:
    """For the instructions at these indices, whose mnemonics are among `KINDS`."""
    found, code = {}, Code(routine.codec, routine.data)
    for index in indices:
        offset = index * INSTRUCTION_SIZE
        address = routine.address + offset
        text = routine.codec.engine.text(routine.data[offset : offset + INSTRUCTION_SIZE], address)
        kind, direct = KINDS[mnemonic(text)], _DIRECT.search(text)
        targets = jumps.get(address, (int(direct[1], 16),) if direct else ())
        # A call whose return offset nothing loads is a far branch. A recursive one gets it by relocation.
        is_inner = kind == "call" and direct and targets and targets != (routine.address,)
        if is_inner and code.constants.isdisjoint({offset + INSTRUCTION_SIZE, address + INSTRUCTION_SIZE}):
            kind = "jump"
        found[index] = Transfer(kind, targets if kind in ("jump", "call") else (), is_conditional(text))
    return found
