"""Names the operations by which SASS instructions are timed: a mnemonic, with the modifiers that matter."""

import re
from collections.abc import Sequence

from gpuasm.nvidia.isa import facts
from gpuasm.nvidia.isa.facts import Facts

#: The modifiers that move an instruction to another pipeline, or change how long it stays there.
_TIMING_MODIFIERS = re.compile(r"WIDE|HI|MMA|64")
#: Matrix multiplies are timed by their shape and by the types of their operands.
_MATRIX_MODIFIERS = re.compile(r"SP|SF|\d[\dx]{2,}|(?:T?F32|B?F16|[SU]4)")


def operation(mnemonic: str, modifiers: Sequence[str]) -> str:
    """`IMAD.WIDE` for `IMAD.WIDE.U32`. The files of latencies know it by this name."""
    about = facts.of(mnemonic)
    kept = _MATRIX_MODIFIERS if about.is_matrix and about.unit != "warpgroup" else _TIMING_MODIFIERS
    return ".".join([mnemonic, *filter(kept.fullmatch, modifiers)])


def mnemonic_of(name: str) -> str:
    """Of an operation, or of a port such as `IMAD.WIDE:wR`."""
    return name.partition(":")[0].partition(".")[0]


def facts_of(name: str) -> Facts:
    """Of an operation or a port."""
    return facts.of(mnemonic_of(name))
