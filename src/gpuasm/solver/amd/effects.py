"""What an instruction reads and writes beyond what its encoding shows. These facts are the manuals'."""

import re
from functools import cache
from typing import Literal as OneOf

from gpuasm.amd.processors import Processor

Access = OneOf["", "r", "w", "rw"]

# Destinations that are also read: accumulators, partial writes and swaps.
_TIED = re.compile(
    r"v_(dual_|pk_)?(f?mac_|dot\d(c|acc)_)|v_(smfmac|swmmac|writelane|swap|permlane|cvt_pkaccum)|mix(lo|hi)_"
    r"|v_interp_p2_f32|v_cvt_(scalef32_)?(pk|sr)(_pk)?_(fp8|bf8|fp4)_|v_cvt_sr_b?f16_f32"
    r"|^s_(addk|mulk|cmov|bitset|fmac|subvector)|_(d16|d16_hi)$|_d16_(hi_)?(format_x|[uib]\d+)$|_d16_hi_x$"
)
_SWAPS = re.compile(r"v_swap|v_permlane\d+_swap")
_SOPK_READS = re.compile(r"s_(cmpk|setreg|waitcnt|cbranch)")
_STORES = re.compile(r"store|atomic")

_KEEPS_SCC = re.compile(
    r"s_(c?mov|cselect|mul|bfm|pack|brev|ff\d|ctz|flbit|cl[zs]|sext|bitset|bitreplicate|[gs]etpc|swappc|rfe|cbranch"
    r"|[gs]et_pc|swap_pc|add_pc|set_gpr|sendmsg|setvskip|sleep|get_|cvt|barrier_(?!signal_isfirst)|wakeup|call"
    r"|[gs]etreg|version|waitcnt|subvector|add_nc|sub_nc)|_f(16|32)$"
)
_READS_SCC = re.compile(r"s_(addc|subb|add_co_ci|sub_co_ci|cselect|cmov|cbranch_scc)")
_UPDATES_EXEC = re.compile(r"^v_cmpx|saveexec|wrexec|s_cbranch_(._fork|join)|s_subvector")
_IGNORES_EXEC = re.compile(
    r"v_(readlane|writelane|nop|pipeflush|illegal)|^buffer_(gl\d_inv|wb|inv)|^global_(inv|wb)"
)
_READS_M0 = re.compile(
    r"movrel|swaprel|^v_interp_(p\d|mov)(?!0)|^s_(sendmsg(halt)?|ttracedata)$|^ds_(gws|append|consume|ordered)|addtid_b32"
    r"|^(lds|ds)_(param|direct)_load|load_lds|store_lds|^cluster_load"
)


def access(name: str, traits: tuple[str, ...], role: str) -> Access:
    """For a dual instruction, `name` is that of the half which has the operand."""
    if role.startswith(("vdst", "sdst")):
        if traits[0] == "SOPK" and _SOPK_READS.match(name):
            return "r"
        keeps_other_lanes = traits[-1].startswith("DPP") and role == "vdst" and "cmp" not in name
        return "rw" if keeps_other_lanes or _TIED.search(name) else "w"
    if role in ("vdata", "sdata") and traits[0] not in ("FLAT", "GLOBAL", "SCRATCH"):
        return "r" if _STORES.search(name) else "rw" if _TIED.search(name) else "w"
    if role == "src0" and _SWAPS.match(name):
        return "rw"
    return "rw" if role == "addr" and "bvh_stack" in name else "r"


def returns_in_place(name: str, traits: tuple[str, ...], role: str) -> bool:
    """Whether the operand is an atomic's data, which a cache bit turns into its result as well."""
    return "atomic" in name and role in ("vdata", "sdata") and traits[0] in ("MUBUF", "MIMG", "SMEM")


@cache
def implicit(
    name: str, traits: tuple[str, ...], chip: Processor, flags: tuple[str, ...]
) -> tuple[tuple[str, Access], ...]:
    """The registers that an instruction uses without naming them. `flags` are modifiers that it always has."""
    encoding, used = traits[0], {}
    scalar = encoding.startswith("S") and encoding != "SCRATCH"
    if _UPDATES_EXEC.search(name):
        used["exec"] = "rw"
    elif "cbranch_exec" in name or not (scalar or encoding == "TENSOR" or _IGNORES_EXEC.search(name)):
        used["exec"] = "r"
    if "cbranch_vcc" in name or name.startswith("v_div_fmas") or (encoding == "VOPD" and "cndmask" in name):
        used["vcc"] = "r"
    compares = name.startswith(("s_cmp", "s_bitcmp"))
    writes = encoding in ("SOP1", "SOP2", "SOPK", "SOPC") and (compares or not _KEEPS_SCC.search(name))
    if scc := "r" * bool(_READS_SCC.match(name)) + "w" * (writes or name == "s_barrier_leave"):
        used["scc"] = scc
    bounded_lds = encoding == "DS" and chip.major == 8 and not re.search("permute|swizzle|nop", name)
    if name.startswith("s_set_gpr_idx") and name != "s_set_gpr_idx_off":
        used["m0"] = "rw"
    elif bounded_lds or "lds" in flags or (_READS_M0.search(name) and encoding not in ("VINTERP", "GLOBAL")) or (encoding == "GLOBAL" and re.search("load_lds|^cluster", name)):
        used["m0"] = "r"
    return tuple(
        (register, "rw" if how == "rw" else "w" if how == "w" else "r") for register, how in used.items()
    )
