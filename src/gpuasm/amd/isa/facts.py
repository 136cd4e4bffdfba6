"""The one table of what each AMD operation does beyond what its operands say.

`operation(codec, form)` gives the row of a form. The tables of control transfers are keyed by mnemonic, so
that `Code.find` can search for them. In the others, a pattern matches the start of a name; the first counts.
"""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Literal, NamedTuple, TypeVar

from gpuasm.amd.isa import modes, processors
from gpuasm.amd.isa.processors import Processor
from gpuasm.isa.codec import Codec

Unit = Literal["salu", "smem", "valu", "lds", "vmem", "export", "data"]
Space = Literal["", "global", "flat", "scratch", "buffer", "image", "lds"]
Access = Literal["", "load", "store", "atomic", "prefetch", "cache"]
Idle = Literal["", "nop", "wait", "hint"]
Pipe = Literal["", "transcendental", "dot", "mfma", "wmma"]
Half = Literal["", "l", "h"]
Value = TypeVar("Value")


class Control(NamedTuple):
    """How an operation transfers control. One that is `conditional` may also go on to the next."""

    kind: Literal["jump", "call", "return", "end"]
    conditional: bool = False
    #: Whether the target is computed. `s_setpc_b64` counts as a return until its target is known.
    indirect: bool = False


class Operation(NamedTuple):
    """What all instructions of a form have in common."""

    #: The mnemonic without a suffix for the encoding, such as `_e32`.
    name: str
    unit: Unit
    #: The table's traits, such as `VOP3` and `DPP16`.
    traits: frozenset[str] = frozenset()
    control: Control | None = None
    #: Whether it writes the address of the next instruction to its destination, and does nothing else.
    reads_pc: bool = False
    #: The memory that it addresses. A copy into or out of LDS has the space and access of its other side.
    space: Space = ""
    access: Access = ""
    #: The counters that it raises. An atomic that returns its old value raises `returning_counters` instead.
    counters: tuple[str, ...] = ()
    returning_counters: tuple[str, ...] = ()
    #: The registers that its operands leave out. `hwreg` stands for the hardware registers.
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    #: A flag, such as `gds`, and the register that an instruction with that flag also reads.
    reads_with: tuple[tuple[str, str], ...] = ()
    #: Whether it may leave a part of its destination, or all of it, as it was.
    keeps_destination: bool = False
    #: Whether its result depends on what its destination held.
    accumulates: bool = False
    #: Whether `op_sel` can choose the part of its destination that the result goes to.
    places_result: bool = False
    #: The half of its data register that it loads, stores or computes, where its name says so.
    half: Half = ""
    #: The register file that it indexes by `m0`, so that it may read any register of that file.
    indexes: Literal["", "s", "v"] = ""
    #: Whether it may leave any bits of its destination as they were. Unlike the above, this errs towards yes.
    may_write_part: bool = False
    #: Whether it uses registers that it does not name, or makes later operations do so or do nothing.
    renumbers: bool = False
    #: Whether it writes `exec`, and can only switch lanes off.
    narrows_lanes: bool = False
    #: Why it computes nothing. A hint changes only the speed.
    idle: Idle = ""
    #: Whether it changes, or depends on, more than its registers and the memory that it loads.
    has_effects: bool = False
    #: Whether a lane may get a value from another.
    crosses_lanes: bool = False
    #: Whether it copies from other memory into LDS. A load with the flag `lds` does so too.
    fills_lds: bool = False
    pipe: Pipe = ""
    #: For an MFMA, its passes of four cycles. With a choice of formats, an 8-bit factor doubles them.
    passes: int = 0


#: A word that is no instruction. Nothing is known of it.
DATA = Operation("", "data", has_effects=True)

# Control

_CONDITIONS = (
    "scc0", "scc1", "vccz", "vccnz", "execz", "execnz", "i_fork",
    "cdbgsys", "cdbguser", "cdbgsys_or_user", "cdbgsys_and_user",
)  # fmt: skip
_BRANCH = Control("jump", conditional=True)

READS_PC = ("s_getpc_b64", "s_get_pc_i64")
ADDS_TO_PC = "s_add_pc_i64"
SETS_PC = ("s_setpc_b64", "s_set_pc_i64")
SWAPS_PC = ("s_swappc_b64", "s_swap_pc_i64")

CONTROL: Mapping[str, Control] = {
    "s_branch": Control("jump"),
    **{f"s_cbranch_{condition}": _BRANCH for condition in _CONDITIONS},
    "s_subvector_loop_begin": _BRANCH,
    "s_subvector_loop_end": _BRANCH,
    "s_cbranch_g_fork": Control("jump", conditional=True, indirect=True),
    "s_cbranch_join": Control("jump", conditional=True, indirect=True),
    ADDS_TO_PC: Control("jump", indirect=True),
    "s_call_b64": Control("call"),
    "s_call_i64": Control("call"),
    **dict.fromkeys(SWAPS_PC, Control("call", indirect=True)),
    **dict.fromkeys(SETS_PC, Control("return", indirect=True)),
    **dict.fromkeys(("s_rfe_b64", "s_rfe_i64", "s_rfe_restore_b64"), Control("return", indirect=True)),
    **dict.fromkeys(("s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done"), Control("end")),
}
#: The instruction after one of these runs only if something leads there.
FINAL = tuple(name for name, control in CONTROL.items() if control.kind != "call" and not control.conditional)
#: These may lead into another function.
CALLS = (*(name for name, control in CONTROL.items() if control.kind == "call"), *SETS_PC, ADDS_TO_PC)

# Arithmetic on addresses

#: The operations that add to (1) or subtract from (-1) the lower half of an address, and the upper.
ADDS_LOW = {"s_add_u32": 1, "s_add_co_u32": 1, "s_sub_u32": -1, "s_sub_co_u32": -1}
ADDS_HIGH = {"s_addc_u32": 1, "s_add_co_ci_u32": 1, "s_subb_u32": -1, "s_sub_co_ci_u32": -1}
ADDS_WHOLE = "s_add_nc_u64"
ADDS_SIGNED = ("s_add_i32", "s_add_co_i32")
ADDITIONS = (*ADDS_LOW, *ADDS_HIGH, ADDS_WHOLE, *ADDS_SIGNED)
ABSOLUTE = "s_abs_i32"
#: gfx12 leaves the upper bits of the program counter to be filled in by this.
EXTENDS_SIGN = "s_sext_i32_i16"

# Units and memory, by encoding

_UNITS: Mapping[str, Unit] = {
    **dict.fromkeys(("SOP1", "SOP2", "SOPC", "SOPK", "SOPP"), "salu"),
    **dict.fromkeys(("MUBUF", "MTBUF", "MIMG", "FLAT", "GLOBAL", "SCRATCH", "TENSOR"), "vmem"),
    "SMEM": "smem",
    "DS": "lds",
    "LDSDIR": "lds",
    "EXP": "export",
}
_SPACES: Mapping[str, Space] = {
    r"(s_|t)?buffer_|s_atc_probe_buffer": "buffer",
    r"(s_)?scratch_": "scratch",
    r"flat_": "flat",
    r"image_": "image",
    r"l?ds_": "lds",
    r"": "global",
}
#: Of the operations of the memory units.
_PREFETCH = r"\w*(prefetch|atc_probe)"
_ACCESSES: Mapping[str, Access] = {
    r"ds_(nop|swizzle|b?permute|gws)|s_(mem(real)?time|get_waveid)|tensor_(save|stop)": "",
    _PREFETCH: "prefetch",
    r"s_(dcache|gl1)_|(buffer|global)_(wb|inv|gl\d_inv)": "cache",
    r"\w+_atomic_|ds_(storexchg|cmpstore)": "atomic",
    r"\w+_(store|write)": "store",
    r"\w+_(load|read)|image_": "load",
    r"ds_": "atomic",
}

# Implicit registers

_CHANGES_EXEC = r"s_(\w+_(save|wr)exec_|cbranch_(\w_fork|join)|subvector_loop)"
_SETS_INDEX = r"s_set_gpr_idx_(on|idx|mode)"
_READS = {
    "scc": r"s_(addc_|subb_|\w+_co_ci_|cselect|cmov|cbranch_scc)",
    "exec": rf"s_cbranch_exec|{_CHANGES_EXEC}",
    "vcc": r"s_cbranch_vcc|v_div_fmas",
    "m0": (
        rf"[sv]_(movrel|swaprel)|s_(sendmsg(halt)?$|ttracedata$)|{_SETS_INDEX}"
        r"|ds_(\w+_addtid|append|consume|gws|ordered)|l?ds_(param|direct)_load"
        r"|\w+_(load|store)_lds_|cluster_load|\w+_(load|store)_block"
    ),
    "hwreg": r"s_(getreg|rfe)",
}
_WRITES = {
    "scc": (
        r"s_(cmp|bitcmp|(addc?|subb?|addk|min|max|abs|absdiff|lshl\d_add)(_co|_co_ci)?_[iu]32"
        r"|(n?and|n?or|xn?or|not|andn\d|orn\d|wqm|quadmask|lshl|lshr|ashr|bfe|bcnt\d)_"
        r"|barrier_(signal_isfirst|leave)|alloc_vgpr)"
    ),
    "exec": rf"v_cmpx_|{_CHANGES_EXEC}",
    "m0": _SETS_INDEX,
    "hwreg": r"s_(setreg|setvskip)",
}
#: By encoding.
_READS_WITH = {
    "DS": (("gds", "m0"),),
    **dict.fromkeys(("MUBUF", "FLAT", "GLOBAL", "SCRATCH"), (("lds", "m0"),)),
}
_IGNORES_EXEC = r"v_(read|write)lane|v_nop|v_pipeflush|ds_nop|tensor_|buffer_(wb|inv|gl\d_inv)"
_WITHOUT_ADDRESS = r"ds_(nop|swizzle|b?permute)"
_KEEPS_DESTINATION = (
    r"v_writelane|s_cmov|s_bitset|[sv]_movrel(d|sd)|v_\w+mix(lo|hi)_|v_cvt_pkaccum"
    r"|\w+_(load|read)\w*_d16|\w+_load_block"
)
_ACCUMULATES = r"v_\w*(mac_|mmac_|accum|dot\d(c|acc)_|swap|permlane)|s_bitset|\w+_atomic"
_PLACES_RESULT = (
    r"v_(?!cmp|(cvt_)?(pk_?(norm|rtz|[iu]16|b?f16)|pack|sad_|mad_[iu]32))"  # these fill their destination
    r".*(_(b?f|[biu])16|_(bf|fp)[48]_)"
)
_HALVES: Mapping[str, Half] = {
    r"\w+_(d16_hi|mixhi)": "h",
    r"\w+_(d16(_[uib]\d+|_format_x)?$|store_b(8|16)$|mixlo)": "l",
}
_INDEXES: Mapping[str, Literal["", "s", "v"]] = {
    r"s_movrels": "s",
    r"v_movrels|v_swaprel|s_set_gpr_idx_on": "v",
}

_NARROW = r"v_(?!cmp).*(_(b?f|[biu])(16|8)|_(bf|fp)[468])|image_|t?buffer_load_format"
_RENUMBERS = r"[sv]_(movrel|swaprel)|s_(set_gpr_idx|set_vgpr_msb|setvskip)|v_\w+_ld_scale"

# Everything else

_IDLE: Mapping[str, Idle] = {
    r"[sv]_nop|ds_nop|s_code_end": "nop",
    r"s_wait(cnt|_(?!event))": "wait",
    r"s_(delay_alu|clause|setprio|sleep|inst_prefetch|set_inst_prefetch|version)|\w*prefetch_": "hint",
}
#: Beside control transfers, stores, atomics, cache controls and exports.
_HAS_EFFECTS = (
    r"s_(barrier|wakeup|get_barrier|sendmsg|ttracedata|trap|sethalt|setkill|[gs]etreg|setvskip|set_gpr_idx"
    r"|set_vgpr_msb|(round|denorm)_mode|alloc_vgpr|icache_inv|(inc|dec)perflevel|wait_event|monitor_sleep"
    r"|mem(real)?time|get_shader_cycles)"
    r"|[sv]_(movrel|swaprel)|v_(illegal|clrexcp|pipeflush)|ds_gws|tensor_|\w+_(to_lds|load_lds|load_monitor)"
)
_CROSSES_LANES = (
    r"v_(read(first)?lane|writelane|permlane|s?mfma|s?wmma|interp)|ds_(swizzle|b?permute)|\w+_tr\d*_"
)
_FILLS_LDS = r"\w+_(to_lds|load_lds)"
_PIPES: Mapping[str, Pipe] = {
    r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_": "transcendental",
    r"v_dot": "dot",
    r"v_s?mfma(?!_ld_scale)": "mfma",
    r"v_s?wmma(?!_ld_scale)": "wmma",
}
_COUNTED_AS_SCALAR = "s_sendmsg", "s_get_barrier_state", "s_barrier_signal_isfirst"
_DUAL_CNDMASK = 9
_SUFFIX = re.compile(r"(_e32|_e64)?(_dpp|_sdwa)?$")
_SHAPE = re.compile(r"_(\d+)x\d+x\d+(_\d+b_)?")
_PASSES_BY_ROWS = {4: 2, 16: 8, 32: 16}


@lru_cache(maxsize=1 << 13)
def operation(codec: Codec, form: int) -> Operation:
    """The facts of a form. The form of data is -1."""
    if form < 0:
        return DATA
    is_wave64 = bool(codec.modes & modes.WAVE64)
    traits = tuple(codec.table.traits(form))
    facts = _operation(codec.arch, codec.mnemonics[form], traits, is_wave64)
    if traits[0] == "VOPD" and _selects(codec, form):
        return facts._replace(reads=(*facts.reads, "vcc_lo"))
    return facts


def may_prefetch(mnemonic: str) -> bool:
    """False rules out the `access` "prefetch", far sooner than `operation` does."""
    return bool(re.match(_PREFETCH, mnemonic))


def _selects(codec: Codec, form: int) -> bool:
    """Whether either half of a dual form is `v_dual_cndmask_b32`. The mnemonic names only the first."""
    _, _, bits, _ = codec.table.pattern(form)
    return _DUAL_CNDMASK in (bits >> 22 & 15, bits >> 17 & 31)


def stem(mnemonic: str) -> str:
    """Without the suffix that picks an encoding: `v_add_f32` for `v_add_f32_e64_dpp`."""
    return _SUFFIX.sub("", mnemonic, count=1)


@cache
def _operation(arch: str, mnemonic: str, traits: tuple[str, ...], is_wave64: bool) -> Operation:
    chip, name, encoding = processors.processor(arch), stem(mnemonic), traits[0]
    facts = _by_name(name, _UNITS.get(encoding, "valu"))
    return facts._replace(
        traits=frozenset(traits),
        reads=_lane_masks(_implicit_reads(chip, facts), name, is_wave64),
        writes=_lane_masks(facts.writes, name, is_wave64),
        reads_with=_READS_WITH.get(encoding, ()),
        places_result=facts.places_result and encoding == "VOP3",
        may_write_part=facts.may_write_part or "SDWA" in traits,
        crosses_lanes=facts.crosses_lanes or "DPP16" in traits or "DPP8" in traits,
        passes=_passes(chip, name) if facts.pipe == "mfma" else 0,
        counters=_counters(chip, facts, traits, returns=False),
        returning_counters=_counters(chip, facts, traits, returns=True),
    )


@cache
def _by_name(name: str, unit: Unit) -> Operation:
    """What holds in every encoding, and on every processor."""
    access: Access = _look_up(_ACCESSES, name, "") if unit in ("smem", "vmem", "lds") else ""
    changes_memory = access in ("store", "atomic", "cache") or unit == "export"
    reads = _matching(_READS, name)
    if unit not in ("salu", "smem") and not _starts(_IGNORES_EXEC, name):
        reads += ("exec",)
    keeps_destination = _starts(_KEEPS_DESTINATION, name)
    return Operation(
        name,
        unit,
        control=CONTROL.get(name),
        reads_pc=name in READS_PC,
        space=_look_up(_SPACES, name, "") if access else "",
        access=access,
        reads=reads,
        writes=_matching(_WRITES, name),
        keeps_destination=keeps_destination,
        accumulates=_starts(_ACCUMULATES, name),
        places_result=_starts(_PLACES_RESULT, name),
        half=_look_up(_HALVES, name, ""),
        indexes=_look_up(_INDEXES, name, ""),
        may_write_part=keeps_destination or _starts(_NARROW, name),
        renumbers=_starts(_RENUMBERS, name),
        narrows_lanes=name.startswith(("v_cmpx_", "s_and_saveexec_")),
        idle=_look_up(_IDLE, name, ""),
        has_effects=name in CONTROL or changes_memory or _starts(_HAS_EFFECTS, name),
        crosses_lanes=_starts(_CROSSES_LANES, name),
        fills_lds=_starts(_FILLS_LDS, name),
        pipe=_look_up(_PIPES, name, "") if unit == "valu" else "",
    )


_compiled = cache(re.compile)


def _starts(pattern: str, name: str) -> bool:
    return _compiled(pattern).match(name) is not None


def _look_up(table: Mapping[str, Value], name: str, default: Value) -> Value:
    for pattern, value in table.items():
        if _starts(pattern, name):
            return value
    return default


def _matching(patterns: Mapping[str, str], name: str) -> tuple[str, ...]:
    return tuple(register for register, pattern in patterns.items() if _starts(pattern, name))


def _implicit_reads(chip: Processor, facts: Operation) -> tuple[str, ...]:
    """Before gfx11, `m0` locates what is interpolated. On gfx8 it also bounds every address in LDS."""
    interpolates = chip.major < 11 and facts.name.startswith("v_interp")
    is_bounded = chip.major == 8 and facts.unit == "lds" and not _starts(_WITHOUT_ADDRESS, facts.name)
    if "m0" not in facts.reads and (interpolates or is_bounded):
        return (*facts.reads, "m0")
    return facts.reads


def _lane_masks(registers: tuple[str, ...], name: str, is_wave64: bool) -> tuple[str, ...]:
    """In a wave of 32 lanes, a lane mask is the lower half of its pair."""
    if is_wave64 or (name.startswith("s_") and name.endswith("_b64")):
        return registers
    return tuple(f"{each}_lo" if each in ("vcc", "exec") else each for each in registers)


def _passes(chip: Processor, name: str) -> int:
    shape = _SHAPE.search(name)
    if not shape:
        return 0
    rows, has_blocks = int(shape[1]), bool(shape[2])
    if name.endswith("f64"):
        if rows == 4:
            return 4
        return 16 if chip.version >= (9, 5, 0) else 8
    # From gfx942, a single block of narrow factors runs at twice the rate.
    is_quick = chip.version >= (9, 4, 0) and not has_blocks and not name.endswith("_f32")
    return _PASSES_BY_ROWS[rows] // 2 if is_quick else _PASSES_BY_ROWS[rows]


def _counters(chip: Processor, facts: Operation, traits: tuple[str, ...], returns: bool) -> tuple[str, ...]:
    is_split = chip.major >= 12
    shared, scalar = ("dscnt", "kmcnt") if is_split else ("lgkmcnt", "lgkmcnt")
    if facts.unit == "export" or "LDSDIR" in traits:
        return ("expcnt",)
    if facts.idle or facts.access == "prefetch":
        return ()
    if facts.unit == "smem" or facts.name.startswith(_COUNTED_AS_SCALAR):
        return (scalar,)
    if facts.unit == "lds":
        return ("asynccnt",) if "_async_" in facts.name else (shared,)
    if facts.unit != "vmem":
        return ()
    counter = _vector_counter(chip, facts, traits, returns)
    return (counter, shared) if facts.space == "flat" else (counter,)


def _vector_counter(chip: Processor, facts: Operation, traits: tuple[str, ...], returns: bool) -> str:
    is_load = facts.access == "load" or (facts.access == "atomic" and returns) or facts.name == "global_inv"
    if chip.major < 10:
        return "vmcnt"
    if chip.major < 12:
        return "vmcnt" if is_load or facts.access == "cache" else "vscnt"
    if facts.name.startswith("tensor_"):
        return "tensorcnt"
    if "_async_" in facts.name:
        return "asynccnt"
    if "bvh" in facts.name:
        return "bvhcnt"
    if "VSAMPLE" in traits:
        return "samplecnt"
    return "loadcnt" if is_load else "storecnt"
