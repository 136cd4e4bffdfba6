"""Groups SASS instructions by how they are timed, and says which of them finish in order."""

import re
from typing import NamedTuple

_MNEMONIC = re.compile(r"(?:@\S+ )?(\w+)")
#: The modifiers that move an instruction to another pipeline, or change how long it stays there.
_TIMING_MODIFIERS = re.compile(r"WIDE|HI|MMA|64")
#: Matrix multiplies are timed by their shape and by the types of their operands.
_MATRIX_MODIFIERS = re.compile(r"SP|SF|\d[\dx]{2,}|(?:T?F32|B?F16|[SU]4)")


class Habit(NamedTuple):
    """How ptxas schedules an operation."""

    #: Whether scoreboards guard its results and general registers, and not stalls.
    variable: bool
    #: The shortest stall that it was given, where 0 drains the pipeline.
    stall: int = 15
    #: Whether it counts on a scoreboard although it has no result.
    signals: bool = False
    #: Whether some functions, which are for the chips with a quick unit alone, give it no barriers.
    optional: bool = False


class Queues(NamedTuple):
    """Instructions of one queue read their sources, or write their results, in the order of their issue.

    So a wait for one is a wait for all before it, and ptxas gives only the last a scoreboard.
    """

    reads: str = ""
    writes: str = ""


def _each(mnemonics: str, reads: str = "", writes: str = "") -> dict[str, Queues]:
    return dict.fromkeys(mnemonics.split(), Queues(reads, writes))


QUEUES = {
    **_each("LDS LDSM STS STSM ATOMS SHFL SYNCS MOVM", "memory", "shared"),
    **_each("LD ST LDG STG LDL STL LDGSTS LDGMC ATOM ATOMG RED REDG STAS REDAS BAR", "memory"),
    **_each("QSPC", "memory", "queries"),
    **_each("MUFU I2F F2I F2F FRND FLO POPC BREV FCHK", "function", "function results"),
    **_each("DADD DMUL DFMA DSETP DMNMX", "double", "double results"),
    **_each("TEX TLD TLD4 TXD TXQ TMML SULD SUST SUATOM SURED", "texture", "texture results"),
    **_each("HADD2 HMUL2 HFMA2 HSET2 HSETP2 HMNMX2", "half", "half results"),
    **_each("HMMA IMMA BMMA", "matrix", "matrix"),
    **_each("DMMA", "double matrix", "double matrix results"),
    **_each("S2R S2UR", "special", "special results"),
    **_each("UTMALDG UTMASTG UTMAREDG UTMAPF UTMACCTL UTMACMDFLUSH UBLKCP UBLKRED UBLKPF", "copy"),
    **_each("HGMMA IGMMA BGMMA QGMMA", "warpgroup", "warpgroup"),
    **_each("LDTM", writes="tensor memory"),
    **_each("UTCBAR UTCHMMA UTCIMMA UTCQMMA UTCOMMA", "tensor core"),
}
#: The queues of units that differ between chips that run the same code. A quick one has a fixed latency and
#: a slow one needs barriers, so code for a whole family has both.
UNEQUAL_UNITS = ("double", "half", "matrix", "double matrix")
#: The predicate of a generic atomic tells which memory its address is in, so it is ready with its sources.
EARLY_PREDICATE = "ATOM"
#: Each commits a group of asynchronous copies, as a count on this barrier. A `DEPBAR.LE` waits for it.
COUNTED = {"LDGDEPBAR": "write_barrier", "UTMACMDFLUSH": "read_barrier"}
#: These let other threads or units at what this thread has loaded or stored, through no register. The
#: scheduler has them wait for everything.
SYNCHRONISING = frozenset(
    {"BAR", "MEMBAR", "FENCE", "ERRBAR", "CGAERRBAR", "CCTL", "SYNCS", "UCGABAR_ARV", "UTCBAR"}
    | {"USETMAXREG", "WARPGROUP", "ENDCOLLECTIVE"}
)
#: A load acquires when a fence after it waits for it, so these need a write barrier even into `RZ`.
ATOMICS = frozenset({"ATOM", "ATOMG", "ATOMS"})
#: ptxas gives these a write barrier that guards no register, and waits for it before what depends on them.
SIGNALS_WHEN_DONE = re.compile(r"FENCE|SYNCS\.(EXCH|CCTL)|CCTL\S*\.LDCU|USETMAXREG\.DEALLOC")
#: The same with a read barrier, on the processors where that has a variable latency.
SIGNALS_WHEN_READ = re.compile(r"MEMBAR\.\w+\.CTA")
#: ptxas always gives it a stall of 0.
DRAINING = "USETMAXREG.DEALLOC"
#: ptxas leaves this many cycles between these and the next access to memory.
SETTLING = {"BAR": 6, "CCTL": 4}


def mnemonic(text: str) -> str:
    """Of a line, an operation or a port."""
    found = _MNEMONIC.match(text)
    return found[1] if found else ""


def head(text: str) -> str:
    """A line's mnemonic with its modifiers."""
    return re.sub(r"^@\S+ ", "", text).partition(" ")[0]


def is_matrix(text: str) -> bool:
    """Whether a line, an operation or a port is a matrix multiply's."""
    return mnemonic(text).endswith("MMA")


def unit(text: str) -> str:
    """The queue in which a line, an operation or a port reads its sources; empty if none is known."""
    return QUEUES.get(mnemonic(text), Queues()).reads


def holds_uniform_sources(head: str) -> bool:
    """Whether, with a variable latency, it reads uniform registers some time after its issue.

    ptxas gives no other instruction a read barrier for them.
    """
    return head.startswith(("U", "SYNCS.EXCH"))


def operation(head: str) -> str:
    """The name under which a mnemonic with modifiers is timed: `IMAD.WIDE` for `IMAD.WIDE.U32`."""
    name, *modifiers = head.split(".")
    kept = _MATRIX_MODIFIERS if is_matrix(name) and "GMMA" not in name else _TIMING_MODIFIERS
    return ".".join([name, *filter(kept.fullmatch, modifiers)])
