"""Groups SASS instructions by how they are timed, and says which of them finish in order."""

import re
from typing import NamedTuple

#: The modifiers that move an instruction to another pipeline, or change how long it stays there.
_TIMING_MODIFIERS = re.compile(r"WIDE|HI|MMA|64")
#: Matrix multiplies are timed by their shape and by the types of their operands.
_MATRIX_MODIFIERS = re.compile(r"SP|SF|\d[\dx]{2,}|(?:T?F32|B?F16|[SU]4)")


class Queues(NamedTuple):
    """Instructions of one queue read their sources, or write their results, in the order of their issue.

    So a wait for one is a wait for all before it, and ptxas gives only the last a scoreboard.
    """

    reads: str = ""
    writes: str = ""


def _each(mnemonics: str, reads: str = "", writes: str = "") -> dict[str, Queues]:
    return dict.fromkeys(mnemonics.split(), Queues(reads, writes))


QUEUES = {
    **_each("LDS LDSM STS STSM ATOMS SHFL", "memory", "shared"),
    **_each("LD ST LDG STG LDL STL LDGSTS ATOM ATOMG RED REDG", "memory"),
    **_each("HGMMA IGMMA BGMMA QGMMA", "warpgroup", "warpgroup"),
}

#: Each commits a group of asynchronous copies, as a count on this barrier. A `DEPBAR.LE` waits for it.
COUNTED = {"LDGDEPBAR": "write_barrier", "UTMACMDFLUSH": "read_barrier"}
#: These let other threads or units at what this thread has loaded or stored, through no register. The
#: scheduler has them wait for everything.
SYNCHRONISING = frozenset(
    {"BAR", "MEMBAR", "FENCE", "ERRBAR", "CGAERRBAR", "CCTL", "SYNCS", "UCGABAR_ARV", "UTCBAR", "USETMAXREG"}
)


def operation(head: str) -> str:
    """The name under which a mnemonic with modifiers is timed: `IMAD.WIDE` for `IMAD.WIDE.U32`."""
    mnemonic, *modifiers = head.split(".")
    kept = _MATRIX_MODIFIERS if mnemonic.endswith("MMA") and "GMMA" not in mnemonic else _TIMING_MODIFIERS
    return ".".join([mnemonic, *filter(kept.fullmatch, modifiers)])
