"""The name, the evidence and the wording of each kind of hazard.

`counters`, `wait_states`, `matrix` and `errata` say which instructions break them. A rule's evidence is AMD's
instruction set manual for the processor, LLVM's calling convention, or only what LLVM 22 keeps to.
"""

from gpuasm.program.patterns import Rule

#: By name.
RULES: dict[str, Rule] = {}


def _listed(rule: Rule) -> Rule:
    RULES[rule.name] = rule
    return rule


def _manual(name: str, kind: str, summary: str, says: str = "") -> Rule:
    return _listed(Rule(name, kind, "manual", summary, says))


def _llvm(name: str, kind: str, summary: str, says: str = "") -> Rule:
    return _listed(Rule(name, kind, "compiler", summary, says))


def _uncertain(rule: Rule, *, is_on_purpose: bool = False) -> Rule:
    return _listed(rule._replace(is_uncertain=True, is_on_purpose=is_on_purpose))


_WAIT, _STATES = "wait", "wait-states"
_UNREAD = "overwrites {register} before {producer} is known to have read it"
_UNWRITTEN = "reads {register} before {producer} is known to have written it"

# Counters

LOAD_READ = _manual(
    "load-wait",
    _WAIT,
    "a register is used before the load into it has finished",
    "reads {register} before {producer} has written it",
)
LOAD_OVERWRITTEN = LOAD_READ._replace(says="overwrites {register} before {producer} has written it")
EXPORT = _manual(
    "export-wait",
    _WAIT,
    "a source of an export is overwritten before it is read",
    "overwrites {register} before {producer} has read it",
)
GDS = _llvm("gds-wait", _WAIT, "a source of a GDS operation is overwritten before it is read", _UNREAD)
GDS_ORDER = GDS._replace(says="may overtake {producer}")
RETURN = _listed(
    Rule(
        "return-wait",
        _WAIT,
        "convention",
        "a function returns while a load is unfinished",
        "hands its caller {register} before {producer} has written it",
    )
)
ENTRY = _llvm(
    "entry-wait",
    _WAIT,
    "a function does not start by waiting for its caller's loads",
    "may use the arguments before the caller is known to have loaded them",
)
FLAT = _uncertain(
    _manual(
        "flat-wait",
        _WAIT,
        "a wait is too weak if a flat address is in LDS",
        "uses {register} before {producer} has written it, if a flat address is in LDS",
    )
)
LOAD_ORDER = _llvm(
    "load-order",
    _WAIT,
    "two unfinished loads, or a load and a sample, write one register",
    "may write {register} before {producer} does",
)
HALF = _llvm(
    "half-wait",
    _WAIT,
    "one half of a register is used while the other is being loaded",
    "uses a half of {register} before {producer} has written the other",
)
BARRIER = _uncertain(
    _manual(
        "barrier-wait",
        "barrier",
        "a write to LDS is unfinished at a barrier",
        "lets other waves read LDS before {producer} has written it",
    )
)
LDS_COPY = _uncertain(
    _manual(
        "lds-copy-wait",
        _WAIT,
        "LDS is accessed, or a barrier is reached, while a load into LDS is unfinished",
        "may access LDS before {producer} has written it",
    ),
    is_on_purpose=True,
)
LDS_COPY_AT_BARRIER = LDS_COPY._replace(says="lets other waves read LDS before {producer} has written it")
#: The same, where the original of an edit had waited for the load.
LATE_COPY = LDS_COPY._replace(is_uncertain=False, is_on_purpose=False)
ORDER = _manual(
    "order-wait",
    "order",
    "an edit leaves an access unfinished at a barrier, a release or a cache invalidation",
    "runs before {producer} has finished, unlike in the original, so other waves may see them out of order",
)
#: The same, where the original may have waited only by chance.
DOUBTFUL_ORDER = ORDER._replace(is_uncertain=True)
DRAIN = _uncertain(
    _llvm(
        "drain-wait",
        _WAIT,
        "a memory access is unfinished at a cache invalidation, or before gfx90a at a barrier",
        "runs before {producer} has finished",
    ),
    is_on_purpose=True,
)
SCALAR_STORE = _llvm(
    "scalar-store",
    _WAIT,
    "a wave ends with a scalar store in the cache",
    "ends the wave while the data of {producer} may still be in the cache",
)
BARRIER_SCC = _llvm("barrier-scc", _WAIT, "`scc` is used before a barrier signal has set it", _UNWRITTEN)
REPLAY = _llvm("replay-wait", _WAIT, "a source of an access that may be replayed is overwritten", _UNREAD)

# Wait states

SGPR_MEMORY = _manual("sgpr-to-memory", _STATES, "vector memory reads an SGPR that a VALU instruction wrote")
EXEC_MEMORY = _llvm("exec-to-memory", _STATES, "the same for `exec` and `m0`")
LANE_SELECT = _manual("lane-select", _STATES, "a lane is selected by an SGPR that a VALU instruction wrote")
DIV_FMAS = _manual("div-fmas", _STATES, "`v_div_fmas` reads a `vcc` that a VALU instruction wrote")
FLAG_DATA = _manual("flag-as-data", _STATES, "`vccz` or `execz` is read after a VALU instruction set it")
DPP = _manual("dpp-source", _STATES, "DPP permutes a VGPR, or uses an `exec`, that a VALU instruction wrote")
DPP_CAUTION = _llvm("dpp-caution", _STATES, "the same for its other operands, or after a load")
STORE_DATA = _manual("store-data", _STATES, "the data of a store of over 64 bits is overwritten")
M0_EARLY = _manual("m0-write", _STATES, "a message, GDS, `s_movrel` or the like reads a fresh `m0`")
M0_BUFFER = _llvm("m0-to-buffer", _STATES, "a buffer load into LDS reads a fresh `m0`")
HWREG = _manual("hwreg-write", _STATES, "a hardware register is used just after `s_setreg`")
CLAUSE = _llvm("replay-clause", _STATES, "with XNACK, adjacent accesses could not be replayed together")
STALE_VCCZ = _llvm(
    "stale-vccz",
    _WAIT,
    "a branch tests `vccz` after a write of half of `vcc`",
    "tests vccz, which {producer} has not updated",
)
SGPR_FORWARD = _manual("sgpr-forward", _STATES, "a VALU instruction reads an SGPR that another just wrote")
MASK_FORWARD = _llvm("mask-forward", _STATES, "the same for a lane mask or a carry")
LANE_ACCESS = _manual("lane-access", _STATES, "`v_readlane` or `v_permlane` reads a fresh VGPR or `exec`")
LANE_CAUTION = _llvm("lane-caution", _STATES, "the same for `v_readfirstlane`, or any VALU write of `exec`")
TRANS_FORWARD = _manual("trans-forward", _STATES, "the result of a transcendental is read at once")
PARTIAL_READ = _manual("partial-result", _STATES, "a result that SDWA or `op_sel` has placed is read at once")
PARTIAL_USE = _llvm("packed-result", _STATES, "it is overwritten at once, or the result is packed or mixed")

# Matrix units

MFMA_INPUT = _manual("mfma-input", _STATES, "an MFMA reads a VGPR or `exec` that a VALU instruction wrote")
MFMA_RESULT = _manual("mfma-result", _STATES, "the result of an MFMA is used too soon")
MFMA_ADDEND = _manual("mfma-addend", _STATES, "a VALU instruction overwrites the addend of an MFMA")
MFMA_LOAD = _llvm("mfma-load", _STATES, "a load overwrites the addend or the result of an MFMA")
MFMA_MARGIN = _uncertain(
    _manual("mfma-margin", _STATES, "a distance is short of the manual's, but as long as LLVM's")
)
ACCUMULATOR = _manual("accvgpr-move", _STATES, "what `v_accvgpr_write` has moved is used too soon")
DOT_RESULT = _manual("dot-result", _STATES, "the result of a dot product is used too soon")
DOUBLE_MFMA = _llvm("f64-mfma", _STATES, "an f64 MFMA precedes `v_fma_f64`, or lies between VALU and memory")
MATRIX_CAUTION = _llvm(
    "matrix-caution", _STATES, "LLVM leaves more room around a matrix unit than the manual"
)
SHIFT = _llvm(
    "shift-amount",
    "erratum",
    "a 64-bit shift takes its amount from the last allocated VGPR",
    "may read a wrong amount from {register}, unless the register after it is allocated",
)
WMMA_RESULT = _manual("wmma-result", _STATES, "a WMMA reads the result of the one before as a factor")
WMMA_OVERLAP = _llvm("wmma-overlap", _STATES, "the registers of a WMMA that is still running are used")

# Errata from gfx10

VMEM_SGPR = _llvm("memory-sgpr", _WAIT, "a scalar write follows a vector access that reads the SGPR", _UNREAD)
SMEM_SGPR = _llvm("smem-sgpr", _WAIT, "a VALU write follows a scalar load that reads the SGPR", _UNREAD)
EXEC_READ = _llvm(
    "exec-read",
    _WAIT,
    "`v_cmpx` follows another unit's read of `exec`",
    _UNREAD.replace("{register}", "exec"),
)
LDS_BRANCH = _llvm("lds-branch", _WAIT, "only a branch lies between an LDS and a vector access")
NSA_BUFFER = _llvm("nsa-buffer", _STATES, "a buffer access with an offset follows a long image instruction")
ATOMIC_DENORM = _llvm("atomic-denorm", _STATES, "`s_denorm_mode` follows a floating-point atomic")
CMPX_PERMLANE = _llvm("cmpx-permlane", _STATES, "`v_permlane` is the next VALU instruction after `v_cmpx`")
TRANS_USE = _llvm("trans-use", _WAIT, "the registers of a transcendental that is still running are used")
PARTIAL_FORWARD = _llvm(
    "partial-forward", _WAIT, "two sources were written on either side of a change of `exec`"
)
MASK_WRITE = _llvm(
    "mask-write",
    _WAIT,
    "an SGPR that was read as a lane mask is written and read again",
    _UNWRITTEN + ", and it was a lane mask before",
)
LDS_DIRECT = _llvm(
    "lds-direct",
    _WAIT,
    "a direct load from LDS overwrites a VGPR that is in use",
    "overwrites {register} before {producer} is known to be done with it",
)
SGPR_PAIR = _llvm(
    "sgpr-pair",
    _WAIT,
    "a pair of SGPRs that a VALU instruction has read is written and read again",
    _UNWRITTEN + ", and a vector instruction has read its pair",
)
SGPR_PAIR_CALL = SGPR_PAIR._replace(says="hands on {register} before {producer} is known to have written it")
SCRATCH_BASE = _llvm("scratch-base", _WAIT, "the base of scratch is read soon after a write of s102 or s103")
PRELUDE = _llvm(
    "required-wait",
    _WAIT,
    "an instruction lacks the wait or no-ops that always go with it",
    "lacks what must stand just before it",
)

UNCHECKED = _llvm(
    "unchecked", "unchecked", "some code could not be followed", "may use what {producer} holds"
)
