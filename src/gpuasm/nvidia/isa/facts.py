"""The one table of facts about SASS operations: what each does beyond the registers that its form names.

Passes ask `of(mnemonic, modifiers)`, or pick mnemonics with `having`. None keeps a list of its own.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, NamedTuple

Transfer = Literal["next", "jump", "call", "return", "end"]
#: A generic address is global, shared or local by its value. Surfaces count as textures.
Space = Literal["", "global", "shared", "local", "generic", "constant", "texture", "tensor", "attribute"]
Unit = Literal[
    "unknown",
    "integer",
    "float",
    "half",
    "double",
    "function",
    "matrix",
    "double matrix",
    "warpgroup",
    "tensor core",
    "memory",
    "constant",
    "texture",
    "copy",
    "uniform",
    "special",
    "warp",
    "control",
    "graphics",
]
#: The lists of instructions that a cubin keeps for a function.
Listing = Literal["", "exits", "cooperative", "warp-wide", "mbarriers", "system calls"]
MbarrierStep = Literal[
    "",
    "init",
    "arrive",
    "arrive and drop",
    "test",
    "arrive after copies",
    "drop",
    "try",
    "expect",
    "complete",
]
#: A field of `Control`.
Barrier = Literal["", "read_barrier", "write_barrier"]


class Facts(NamedTuple):
    unit: Unit
    transfer: Transfer = "next"
    #: Its target is a register's value, which only a jump table can tell.
    indirect: bool = False
    #: An operand may be a distance in code.
    holds_distance: bool = False
    #: It writes an address in its own code to general registers.
    reads_pc: bool = False
    #: It may stop the thread, so ptxas puts nothing after it. Under a debugger the thread goes on.
    traps: bool = False
    no_op: bool = False
    #: It copies its last operand to its result, unless a modifier narrows that or a mask picks from it.
    copies: bool = False
    #: Without modifiers, it adds its sources as integers of 32 bits.
    adds: bool = False

    #: The memory that it reads, and the memory that it writes. An atomic does both.
    loads: Space = ""
    stores: Space = ""
    atomic: bool = False
    #: It works on after its issue, and something other than its own barriers tells when it has finished.
    asynchronous: bool = False
    #: It lets other threads or units at what this thread has loaded or stored, through no register.
    fence: bool = False
    #: Multiplies of a warpgroup see only those writes to their registers that come before it.
    fences_registers: bool = False
    #: It changes state that is neither a register nor the memory in `stores`, such as a barrier or a cache.
    changes_state: bool = False

    #: Its result depends on the registers of other lanes, or on which lanes are active.
    cross_lane: bool = False
    #: It decides which threads of a warp run together.
    convergence: bool = False
    #: It uses a convergence barrier that another has set.
    needs_convergence: bool = False
    #: It sets a convergence barrier, or waits at one and so ends its region.
    starts_region: bool = False
    ends_region: bool = False
    #: Its operand is the mask of the lanes that take part in the next collective.
    names_lanes: bool = False
    #: It gathers a predicate from every lane.
    votes: bool = False
    #: Its result may differ between two runs with the same registers and memory.
    volatile: bool = False
    #: It reads the special register that its last operand names. See `is_steady`.
    reads_special: bool = False

    #: It reads a descriptor of global memory from two uniform registers, unprinted on sm_80 to sm_89.
    uses_descriptor: bool = False
    #: It sets how many registers the warp has.
    sets_register_count: bool = False
    #: Its operands name scoreboards to wait for.
    waits_by_operand: bool = False
    #: It commits a group of asynchronous copies, as a count on this barrier. `DEPBAR.LE` waits for it.
    commits: Barrier = ""
    #: ptxas gives it this barrier, which guards no register, and waits for it before what depends on it.
    signals: Barrier = ""

    #: The list that ptxas enters it in, and others where it has been seen.
    listed_in: Listing = ""
    also_listed_in: tuple[Listing, ...] = ()
    mbarrier_step: MbarrierStep = ""

    #: Operations of one queue read their sources, or write their results, in the order of their issue. So a
    #: wait for one is a wait for all before it, and ptxas gives only the last a scoreboard.
    read_queue: str = ""
    write_queue: str = ""
    #: With a variable latency, it reads its uniform registers some time after its issue.
    holds_uniform_sources: bool = False
    #: Its predicate result is ready once it has read its sources.
    early_predicate: bool = False
    #: It waits for the block's other warps. One that `blocks` does so at once, when its queue has emptied.
    meets: bool = False
    blocks: bool = False
    #: The cycles that ptxas leaves between it and the next access to memory.
    settling: int = 0
    #: ptxas always gives it a stall of 0, which drains the pipeline.
    drains: bool = False

    @property
    def touches_memory(self) -> bool:
        """Constant banks do not count, because nothing changes them while a kernel runs."""
        return self.loads not in ("", "constant") or bool(self.stores)

    @property
    def has_effects(self) -> bool:
        """Whether it does anything but write its registers."""
        changes = bool(self.stores) or self.changes_state or self.fence or self.asynchronous
        return changes or self.convergence or self.traps or self.transfer != "next"

    @property
    def is_pure(self) -> bool:
        """Whether it only writes registers, with values that follow from its own lane's operands."""
        depends = self.touches_memory or self.cross_lane or self.volatile or self.reads_special
        return not (self.has_effects or depends)

    @property
    def is_matrix(self) -> bool:
        return self.unit in ("matrix", "double matrix", "warpgroup", "tensor core") and not self.fence

    @property
    def has_unequal_unit(self) -> bool:
        """Whether its unit differs between chips that run the same code.

        A quick unit has a fixed latency and a slow one needs barriers, so code for a whole family has both.
        """
        return self.read_queue in ("half", "double", "matrix", "double matrix")


#: The targets on which the text of a global access leaves out its descriptor.
HIDING_DESCRIPTORS = ("sm_80", "sm_86", "sm_87", "sm_88", "sm_89")

#: An operation of which nothing is known may do anything but branch.
UNKNOWN = Facts("unknown", loads="generic", stores="generic", changes_state=True, volatile=True)

_TABLE: dict[str, Facts] = {}
#: By mnemonic: the modifiers that change its facts, each with the changes.
_VARIANTS: dict[str, list[tuple[str, dict[str, Any]]]] = {}


def _define(mnemonics: str, unit: Unit, **facts: Any) -> None:
    for mnemonic in mnemonics.split():
        _TABLE[mnemonic] = Facts(unit, holds_uniform_sources=mnemonic.startswith("U"), **facts)


def _amend(mnemonics: str, **changes: Any) -> None:
    for mnemonic in mnemonics.split():
        _TABLE[mnemonic] = _TABLE[mnemonic]._replace(**changes)


def _vary(mnemonics: str, modifiers: str, **changes: Any) -> None:
    for mnemonic in mnemonics.split():
        _VARIANTS.setdefault(mnemonic, []).extend((modifier, changes) for modifier in modifiers.split())


def _queue(name: str) -> dict[str, str]:
    return {"read_queue": name, "write_queue": f"{name} results"}


# Arithmetic.
_define("IADD IADD3 IMUL IMAD CLMAD LEA IABS IMNMX ISETP IDP LOP3 BMSK SHF SGXT PRMT SEL", "integer")
_define("VABSDIFF VABSDIFF4 VIADD VIADDMNMX VIMNMX VIMNMX3 VISET I2I I2IP PLOP3 P2R R2P MOV64IUR", "integer")
_define("FADD FADD2 FHADD FHADD2 FMUL FMUL2 FHMUL2 FFMA FFMA2 FHFMA FHFMA2 FMNMX FMNMX3", "float")
_define("FSEL FSET FSETP F2FP F2IP I2FP QADD4 QMUL4 QFMA4", "float")
_define("FSWZADD", "float", cross_lane=True)
_define("HADD2 HMUL2 HFMA2 HSET2 HSETP2 HMNMX2", "half", **_queue("half"))
_define("VHMNMX", "half")
_define("DADD DMUL DFMA DSETP DMNMX", "double", **_queue("double"))
_define("MUFU I2F F2I F2F FRND FLO POPC BREV FCHK", "function", **_queue("function"))
_define("USEL UPRMT UIADD3 UIMAD UIABS UIMNMX UISETP UVIADD UVIMNMX ULEA UCLEA ULOP3 UBMSK", "uniform")
_define("UBREV UFLO UPOPC USGXT USHF UPLOP3 UP2UR UR2UP UFADD UFMUL UFFMA UFHADD UFHFMA UFMNMX", "uniform")
_define("UFRND UFSEL UFSET UFSETP UF2F UF2FP UF2I UF2IP UI2F UI2FP UI2I UI2IP", "uniform")

_amend("IADD IADD3 VIADD", adds=True)
_vary("IMAD", "MOV", copies=True)
_define("MOV", "integer", copies=True)
_define("UMOV", "uniform", copies=True)

# Matrix multiplies. Where the two queues have one name, an operation may add to the result of the one before.
_define("HMMA IMMA BMMA", "matrix", cross_lane=True, read_queue="matrix", write_queue="matrix")
_define("QMMA OMMA", "matrix", cross_lane=True)
_define("DMMA", "double matrix", cross_lane=True, **_queue("double matrix"))
_define(
    "HGMMA IGMMA BGMMA QGMMA",
    "warpgroup",
    loads="shared",
    cross_lane=True,
    asynchronous=True,
    read_queue="warpgroup",
    write_queue="warpgroup",
)
_define("WARPGROUP", "control", fence=True, fences_registers=True)
_vary("WARPGROUP", "DEPBAR", waits_by_operand=True, fences_registers=False)
_define("WARPGROUPSET", "control", changes_state=True)
_define(
    "UTCHMMA UTCIMMA UTCQMMA UTCOMMA",
    "tensor core",
    loads="shared",
    stores="tensor",
    asynchronous=True,
    read_queue="tensor core",
)
_define("UTCBAR", "tensor core", stores="shared", asynchronous=True, fence=True, read_queue="tensor core")
_define("UTCCP", "copy", loads="shared", stores="tensor", asynchronous=True)
_define("UTCSHIFT", "copy", loads="tensor", stores="tensor", asynchronous=True)
# It allocates and frees tensor memory.
_define("UTCATOMSWS", "uniform", stores="tensor", changes_state=True, volatile=True)
_define("LDTM", "memory", loads="tensor", cross_lane=True, write_queue="tensor memory")
_define("STTM", "memory", stores="tensor", cross_lane=True)

# Memory.
_GLOBAL: dict[str, Any] = {"read_queue": "memory", "uses_descriptor": True}
_SHARED: dict[str, Any] = {"read_queue": "memory", "write_queue": "shared"}
_define("LDG LDGMC", "memory", loads="global", **_GLOBAL)
_define("STG", "memory", stores="global", **_GLOBAL)
_define("ATOMG REDG", "memory", loads="global", stores="global", atomic=True, **_GLOBAL)
_define("LD", "memory", loads="generic", **_GLOBAL)
_define("ST", "memory", stores="generic", **_GLOBAL)
_define("RED", "memory", loads="generic", stores="generic", atomic=True, **_GLOBAL)
_define("ATOM", "memory", loads="generic", stores="generic", atomic=True, early_predicate=True, **_GLOBAL)
_define("LDGSTS", "memory", loads="global", stores="shared", asynchronous=True, **_GLOBAL)
_define("LDL", "memory", loads="local", read_queue="memory")
_define("STL", "memory", stores="local", read_queue="memory")
_define("LDS", "memory", loads="shared", **_SHARED)
_define("STS", "memory", stores="shared", **_SHARED)
_define("LDSM", "memory", loads="shared", cross_lane=True, **_SHARED)
_define("STSM", "memory", stores="shared", cross_lane=True, **_SHARED)
_define("ATOMS", "memory", loads="shared", stores="shared", atomic=True, **_SHARED)
_define("STAS", "memory", stores="shared", asynchronous=True, read_queue="memory")
_define(
    "REDAS", "memory", loads="shared", stores="shared", atomic=True, asynchronous=True, read_queue="memory"
)
_define("QSPC", "memory", read_queue="memory", write_queue="queries")
_define("LDC ULDC LDCU", "constant", loads="constant", copies=True)
_define("USTGR", "uniform", stores="global")
_define("UREDGR", "uniform", loads="global", stores="global", atomic=True)
_define("UMEMSETS", "uniform", stores="shared", asynchronous=True)
_define("TEX TXD TLD4 TMML", "texture", loads="texture", cross_lane=True, **_queue("texture"))
_define("TLD TXQ SULD", "texture", loads="texture", **_queue("texture"))
_define("SUST", "texture", stores="texture", **_queue("texture"))
_define("SUATOM SURED", "texture", loads="texture", stores="texture", atomic=True, **_queue("texture"))
_define("FOOTPRINT SUQUERY", "texture", loads="texture")

# Bulk copies.
_COPY: dict[str, Any] = {"asynchronous": True, "read_queue": "copy"}
_define("UTMALDG", "copy", loads="global", stores="shared", **_COPY)
_define("UTMASTG", "copy", loads="shared", stores="global", **_COPY)
_define("UTMAREDG", "copy", loads="shared", stores="global", atomic=True, **_COPY)
_define("UBLKCP", "copy", loads="generic", stores="generic", **_COPY)
_define("UBLKRED", "copy", loads="shared", stores="generic", atomic=True, **_COPY)
_define("UTMAPF UBLKPF UTMACCTL", "copy", changes_state=True, **_COPY)
_define("UTMAL2CCTL UBLKL2CCTL", "copy", changes_state=True)
_define("UTMACMDFLUSH", "copy", changes_state=True, commits="read_barrier", read_queue="copy")
_define("LDGDEPBAR", "memory", changes_state=True, commits="write_barrier")

# Barriers, fences and caches.
_define("BAR", "control", fence=True, meets=True, blocks=True, settling=6, read_queue="memory")
_vary("BAR", "ARV", meets=False, blocks=False)
_vary("BAR", "DEFER_BLOCKING", blocks=False)
_define("B2R", "control", volatile=True)
_define("R2B", "control", changes_state=True)
_define("SYNCS", "memory", loads="shared", stores="shared", fence=True, **_SHARED)
_vary("SYNCS", "EXCH", holds_uniform_sources=True, signals="write_barrier")
_vary("SYNCS", "CCTL", signals="write_barrier")
_define("SYNCSU USYNCS ARRIVES", "memory", loads="shared", stores="shared", changes_state=True)
_define("MEMBAR ERRBAR CGAERRBAR UCGABAR_ARV", "control", fence=True)
_vary("MEMBAR", "CTA", signals="read_barrier")
_define("FENCE", "control", fence=True, signals="write_barrier")
_define("CCTL", "memory", fence=True, settling=4)
_vary("CCTL", "LDCU", signals="write_barrier")
_define("CCTLL CCTLT UCCTL", "memory", changes_state=True)
_define("UCGABAR_WAIT ACQBULK ACQSHMINIT PREEXIT", "control", changes_state=True)
_define("DEPBAR", "control", changes_state=True, waits_by_operand=True)

# Between the lanes of a warp.
_define("SHFL MOVM", "warp", cross_lane=True, **_SHARED)
_define("VOTE VOTEU MATCH REDUX CREDUX ELECT", "warp", cross_lane=True)
_define("R2UR", "warp", cross_lane=True, copies=True)
_define("BSSY BSYNC BREAK BMOV WARPSYNC YIELD", "control", convergence=True)
_amend("BSYNC BREAK", needs_convergence=True)
_amend("BSSY", starts_region=True)
_amend("BSYNC", ends_region=True)
_amend("WARPSYNC", names_lanes=True)
_amend("VOTE VOTEU", votes=True)
_define("ENDCOLLECTIVE", "control", convergence=True, fence=True)

# Control.
_define("BRA JMP", "control", transfer="jump")
_define("BRX BRXU JMX JMXU", "control", transfer="jump", indirect=True)
_vary("BRA JMP", "DIV CONV", convergence=True)
_define("CALL", "control", transfer="call")
_define("RET", "control", transfer="return")
_define("EXIT KILL RTT", "control", transfer="end")
_define("BPT", "control", traps=True)
_define("NOP", "control", no_op=True)
_define("NANOSLEEP PMTRIG UTRACEEVENT", "control", changes_state=True)

# The state of the thread and the chip.
_define("S2R S2UR", "special", reads_special=True, **_queue("special"))
_define("CS2R CS2UR", "special", reads_special=True)
_define("LEPC ULEPC GETLMEMBASE", "special", volatile=True)
_define("RPCMOV UGETNEXTWORKID UVIRTCOUNT", "special", changes_state=True, volatile=True)
_define("SETLMEMBASE SETCTAID USETSHMSZ", "special", changes_state=True)
_define("USETMAXREG", "control", fence=True, sets_register_count=True)
_vary("USETMAXREG", "DEALLOC", signals="write_barrier", drains=True)

# Graphics shaders.
_define("ALD IPA ISBERD LDTRAM PIXLD AL2P", "graphics", loads="attribute")
_define("AST ISBEWR OUT CSMTEST", "graphics", stores="attribute", changes_state=True)

# Addresses in code.
_amend("BRA BRX BRXU JMX JMXU CALL RET BSSY WARPSYNC LEPC", holds_distance=True)
_amend("LEPC", reads_pc=True)

# The lists of a cubin.
_amend("EXIT", listed_in="exits")
_amend("CALL", listed_in="system calls", also_listed_in=("cooperative",))
_amend("SHFL VOTE MATCH REDUX CREDUX", listed_in="cooperative", also_listed_in=("warp-wide",))
_amend("VOTEU", listed_in="warp-wide")
_amend("SYNCS ARRIVES ATOMS", listed_in="mbarriers")
_amend("WARPSYNC BAR", also_listed_in=("cooperative",))
_amend("LDS STS", also_listed_in=("mbarriers",))
_amend("NOP", also_listed_in=("cooperative", "mbarriers"))
# Of several modifiers, the last here counts.
_vary("SYNCS", "IV", mbarrier_step="drop")
_vary("SYNCS", "PHASECHK", mbarrier_step="test")
_vary("SYNCS", "TRYWAIT", mbarrier_step="try")
_vary("SYNCS", "A0TX", mbarrier_step="complete")
_vary("SYNCS", "A0TR", mbarrier_step="expect")
_vary("SYNCS", "ART0 A1T0", mbarrier_step="arrive")
_vary("SYNCS", "OPTOUT", mbarrier_step="arrive and drop")
_vary("SYNCS", "EXCH", mbarrier_step="init")
_vary("ATOMS", "ARRIVE", mbarrier_step="arrive")
_vary("ARRIVES", "LDGSTSBAR", mbarrier_step="arrive after copies")

_REGISTER_SIZE = 4
_ACCESS_SIZES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16, "256": 32}

#: The starts of the names of special registers that keep one value while a thread runs.
_STEADY = (
    *("SRZ", "SR_TID", "SR_CTAID", "SR_NTID", "SR_LANEID", "SR_CgaCtaId", "SR_CgaSize", "SR_SMEMSZ"),
    *("SR_EQMASK", "SR_LTMASK", "SR_LEMASK", "SR_GTMASK", "SR_GEMASK", "SR_SWIN", "SR_LWIN"),
)


def of(mnemonic: str, modifiers: Collection[str] = ()) -> Facts:
    """`of("BAR", ["ARV"])`. Only the facts that `_vary` changes depend on the modifiers."""
    facts = _TABLE.get(mnemonic, UNKNOWN)
    for modifier, changes in _VARIANTS.get(mnemonic, ()):
        if modifier in modifiers:
            facts = facts._replace(**changes)
    return facts


def having(test: Callable[[Facts], object]) -> tuple[str, ...]:
    """The mnemonics whose facts pass the test, for `Code.find`."""
    return tuple(mnemonic for mnemonic, facts in _TABLE.items() if test(facts))


def access_size(about: Facts, modifiers: Iterable[str]) -> int:
    """The bytes that one thread loads or stores, or takes from a constant bank as an operand."""
    if not (about.loads or about.stores) or about is UNKNOWN:
        return 2 * _REGISTER_SIZE if about.unit == "double" else _REGISTER_SIZE
    return next((_ACCESS_SIZES[each] for each in modifiers if each in _ACCESS_SIZES), _REGISTER_SIZE)


def is_steady(special: str) -> bool:
    """Whether a special register, unlike a clock or a counter, gives one thread the same value every time."""
    return special.startswith(_STEADY)
