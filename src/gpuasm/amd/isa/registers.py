"""The registers that an AMD instruction reads and writes, those that its text leaves out included."""

import re
from functools import lru_cache, partial
from typing import Literal, NamedTuple

from gpuasm.amd.isa import processors, targets
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Registers
from gpuasm.program import _flow
from gpuasm.program.registers import Layout

#: Registers of 64 bits whose halves have names of their own.
_PAIRS = ("vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma")
#: No registers, but what a hazard can be about: a flag read as data, the hardware registers, shared memory.
_MARKS = ("vccz", "execz", "hwreg", "LDS")

LAYOUT = Layout(
    {"v": 256, "a": 256, "s": 106, "ttmp": 16},
    [*(f"{pair}_{half}" for pair in _PAIRS for half in ("lo", "hi")), "m0", "scc", *_MARKS],
)
VGPRS, AGPRS, SGPRS = (LAYOUT.file_mask(file) for file in "vas")
VECTOR = VGPRS | AGPRS
VCC_LO, VCC_HI, EXEC_LO, EXEC_HI, M0, SCC, VCCZ, EXECZ, HWREG, LDS = (
    LAYOUT.mask([name]) for name in ("vcc_lo", "vcc_hi", "exec_lo", "exec_hi", "m0", "scc", *_MARKS)
)
VCC, EXEC, MARKS = VCC_LO | VCC_HI, EXEC_LO | EXEC_HI, LAYOUT.mask(_MARKS)
#: What a scalar operand can name.
SCALAR = (1 << len(LAYOUT.names)) - 1 & ~(VECTOR | SCC | MARKS)

Unit = Literal["salu", "smem", "valu", "lds", "vmem", "export", "data"]

_UNITS: dict[str, Unit] = {"SMEM": "smem", "DS": "lds", "LDSDIR": "lds", "EXP": "export"}
_UNITS |= dict.fromkeys(("SOP1", "SOP2", "SOPC", "SOPK", "SOPP"), "salu")
_UNITS |= dict.fromkeys(("MUBUF", "MTBUF", "MIMG", "FLAT", "GLOBAL", "SCRATCH", "TENSOR"), "vmem")
_SUFFIX = re.compile(r"(_e32|_e64)?(_dpp|_sdwa)?$")

_CHANGES_EXEC = r"s_(\w+_(save|wr)exec_|cbranch_(\w_fork|join)|subvector_loop)"
#: The mnemonics that read, and those that write, each register without naming it.
_IMPLIED = {
    SCC: (
        r"s_(addc_|subb_|\w+_co_ci_|cselect|cmov|cbranch_scc)",
        r"s_(cmp|bitcmp|(addc?|subb?|addk|min|max|abs|absdiff|lshl\d_add)(_co|_co_ci)?_[iu]32"
        r"|(n?and|n?or|xn?or|not|andn\d|orn\d|wqm|quadmask|lshl|lshr|ashr|bfe|bcnt\d)_"
        r"|barrier_(signal_isfirst|leave)|alloc_vgpr)",
    ),
    EXEC: (rf"s_cbranch_exec|{_CHANGES_EXEC}", rf"v_cmpx_|{_CHANGES_EXEC}"),
    VCC: (r"s_cbranch_vcc|v_div_fmas", "$"),
    M0: (
        r"[sv]_(movrel|swaprel)|s_(sendmsg(halt)?$|ttracedata$|set_gpr_idx_(on|idx|mode))"
        r"|v_interp_(mov|p1(l[lv])?_|p2_(legacy_)?f\d+$)|ds_(\w+_addtid|append|consume|gws|ordered)"
        r"|l?ds_(param|direct)_load|\w+_(load|store)_lds_|cluster_load",
        r"s_set_gpr_idx_(on|idx|mode)",
    ),
    HWREG: (r"s_(getreg|rfe)", r"s_(setreg|setvskip)"),
    LDS: (r"s_barrier(_signal\w*)?$", "$"),
}
_READ_WITH = {"DS": ((" gds", M0),), "VOPD": (("v_dual_cndmask", VCC_LO),)}
_READ_WITH |= dict.fromkeys(("MUBUF", "FLAT", "GLOBAL", "SCRATCH"), ((" lds", M0),))
_IGNORES_EXEC = re.compile(r"v_(read|write)lane|v_nop|v_pipeflush|ds_nop|tensor_|buffer_(wb|inv|gl\d_inv)")
#: On gfx8, `m0` bounds the addresses of every other LDS instruction.
_NO_LDS_ADDRESS = re.compile(r"ds_(nop|swizzle|b?permute)")


class Operation(NamedTuple):
    """What all instructions of a form have in common."""

    #: The mnemonic without a suffix for the encoding, such as `_e32`.
    name: str
    unit: Unit
    traits: frozenset[str] = frozenset()
    #: The registers that its text leaves out.
    read: int = 0
    written: int = 0
    #: What it also reads if its text holds a string.
    read_with: tuple[tuple[str, int], ...] = ()


DATA = Operation("", "data")


def operation(codec: Codec, form: int) -> Operation:
    if form < 0:
        return DATA
    traits, major = codec.table.traits(form), processors.processor(codec.arch).major
    name, unit = _SUFFIX.sub("", codec.mnemonics[form]), _UNITS.get(traits[0], "valu")
    read, written = (
        sum(mask for mask, patterns in _IMPLIED.items() if re.match(patterns[side], name)) for side in (0, 1)
    )
    if unit not in ("salu", "smem") and not _IGNORES_EXEC.match(name):
        read |= EXEC
    if major == 8 and unit == "lds" and not _NO_LDS_ADDRESS.match(name):
        read |= M0
    if major >= 11 and name.startswith("v_interp"):
        read &= ~M0
    if not codec.modes & targets.WAVE64 and not name.endswith("_b64"):
        read, written = (mask & ~(VCC_HI | EXEC_HI) for mask in (read, written))
    return Operation(name, unit, frozenset(traits), read, written, _READ_WITH.get(traits[0], ()))


def _names() -> dict[str, list[int]]:
    names = {name: [name] for name in LAYOUT.members(SCALAR) if not name[-1].isdigit()}
    names |= {pair: [f"{pair}_lo", f"{pair}_hi"] for pair in _PAIRS}
    names |= {"m0": ["m0"], "src_lds_direct": ["m0"], "src_scc": ["scc"]}
    names |= {f"src_{pair}z": [*names[pair], f"{pair}z"] for pair in ("vcc", "exec")}
    return {spelling: [LAYOUT.bits[name] for name in members] for spelling, members in names.items()}


_NAMES = _names()


def lexicon(codec: Codec) -> _flow.Lexicon:
    """Its words have an `Operation`, and masks of `LAYOUT`."""
    return _flow.Lexicon(codec.engine, LAYOUT.ranges, _NAMES, partial(operation, codec))


@lru_cache(maxsize=1 << 14)
def registers(codec: Codec, code: bytes) -> Registers:
    """A half stands for its whole register: `v5.h` is `v5`, and `vcc_lo` is `vcc`."""
    words = lexicon(codec)
    words.split(code)
    word = words.words()[0]
    return Registers(_whole_names(word.read), _whole_names(word.written))


def _whole_names(mask: int) -> frozenset[str]:
    return frozenset(name.removesuffix("_lo").removesuffix("_hi") for name in LAYOUT.members(mask & ~MARKS))
