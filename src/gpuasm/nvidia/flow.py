"""Where a SASS instruction sends control.

Convergence barriers (`BSSY`, `BSYNC`, `BREAK`) decide when threads run, and not where: they just go on.
"""

import re
from collections.abc import Iterable

from gpuasm.analysis.graph import Kind, Transfer
from gpuasm.analysis.records import Routine
from gpuasm.nvidia.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.operations import mnemonic

KINDS: dict[str, Kind] = {
    **dict.fromkeys(("BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU"), "jump"),
    **dict.fromkeys(("EXIT", "KILL", "RTT"), "end"),
    "CALL": "call",
    "RET": "return",
}
#: A guard, a condition among the operands, or a branch that depends on whether the warp has diverged.
_CONDITION = re.compile(r"^@|\bU?P[\dT]\b|\.(DIV|CONV)\b")
_DIRECT = re.compile(r"(?:BRA\b.*|CALL\.REL\S*(?: \S+,)?) (-?0x\w+)$")
#: ptxas puts a move's constant at one of these bytes: the first in a 32-bit move, the second in a 64-bit one.
_IMMEDIATE_BYTES = (4, 3)


def transfers(routine: Routine, indices: Iterable[int]) -> dict[int, Transfer]:
    """For the instructions at these indices, whose mnemonics are among `KINDS`."""
    found, constants = {}, set[int]()
    for index in indices:
        offset = index * INSTRUCTION_SIZE
        address = routine.address + offset
        text = routine.codec.engine.text(routine.code[offset : offset + INSTRUCTION_SIZE], address)
        kind, direct = KINDS[mnemonic(text)], _DIRECT.search(text)
        targets = routine.jumps.get(address, (int(direct[1], 16),) if direct else ())
        if kind == "call" and direct and targets:
            # A call whose return offset nothing loads is a far branch.
            constants = constants or _constants(routine.code)
            if not {offset + INSTRUCTION_SIZE, address + INSTRUCTION_SIZE} & constants:
                kind = "jump"
        found[index] = Transfer(
            kind, targets if kind in ("jump", "call") else (), bool(_CONDITION.search(text))
        )
    return found


def _constants(code: bytes) -> set[int]:
    padded, size = memoryview(code + bytes(INSTRUCTION_SIZE)), len(code) & -INSTRUCTION_SIZE
    return {value for start in _IMMEDIATE_BYTES for value in padded[start : start + size].cast("I")[::4]}
