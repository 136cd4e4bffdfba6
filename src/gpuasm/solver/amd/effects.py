"""What an instruction reads and writes beyond what its encoding shows. These facts are the manuals'."""

import re
from functools import cache
from typing import Literal as OneOf

from gpuasm.amd.isa.processors import Processor

Access = OneOf["", "r", "w", "rw"]


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# Destinations that are also read.
_TIED = _any_of(
    r"v_(dual_|pk_)?(f?mac_|dot\d(c|acc)_)|v_(smfmac|swmmac|cvt_pkaccum)|^s_(addk|mulk|fmac)",  # accumulators
    r"v_(writelane|swap|permlanex?(16|32))|^s_(cmov|bitset|subvector)",  # some lanes or bits stay
    r"mix(lo|hi)_|v_cvt_(scalef32_)?(pk|sr)(_pk)?_(fp8|bf8|fp4)_|v_cvt_sr_b?f16_f32",  # some bytes stay
    r"_d16(_hi(_x)?)?$|_d16_(hi_)?(format_x|[uib]\d+)$",
)
_SWAPS = re.compile(r"v_swap|v_permlane\d+_swap")
_SOPK_READS = re.compile(r"s_(cmpk|setreg|waitcnt|cbranch)")
_STORES = re.compile(r"store|atomic")

_KEEPS_SCC = _any_of(
    r"s_(c?mov|cselect|mul|bfm|pack|brev|ff\d|ctz|flbit|cl[zs]|sext|bitset|bitreplicate|cvt|add_nc|sub_nc)",
    r"s_([gs]et_?pc|swap_?pc|add_pc|rfe|cbranch|call|subvector)",
    r"s_(set_gpr|setvskip|[gs]etreg|get_|sendmsg|sleep|barrier_(?!signal_isfirst)|wakeup|version|waitcnt)",
    r"_f(16|32)$",
)
_READS_SCC = re.compile(r"s_(addc|subb|add_co_ci|sub_co_ci|cselect|cmov|cbranch_scc)")
_UPDATES_EXEC = re.compile(r"^v_cmpx|saveexec|wrexec|s_cbranch_(._fork|join)|s_subvector")
_IGNORES_EXEC = re.compile(r"v_(readlane|writelane|nop|pipeflush|illegal)|^(buffer|global)_(gl\d_)?(inv|wb)")
_READS_M0 = _any_of(
    r"movrel|swaprel|^s_(sendmsg(halt)?|ttracedata)$|^v_interp",
    r"^ds_(gws|append|consume|ordered|\w+_addtid)|^(lds|ds)_(param|direct)_load",
    r"(load|store)_lds|^cluster_load",
)


def access(name: str, traits: tuple[str, ...], role: str) -> Access:
    """For a dual instruction, `name` is that of the half which has the operand."""
    if role.startswith(("vdst", "sdst")):
        if traits[0] == "SOPK" and _SOPK_READS.match(name):
            return "r"
        keeps_other_lanes = traits[-1].startswith("DPP") and role == "vdst" and "cmp" not in name
        accumulates = name.startswith("v_interp_p2_f32") and traits[0] != "VINTERP"
        return "rw" if keeps_other_lanes or accumulates or _TIED.search(name) else "w"
    if role in ("vdata", "sdata") and traits[0] not in ("FLAT", "GLOBAL", "SCRATCH"):
        if _STORES.search(name):
            return "r"
        return "rw" if _TIED.search(name) else "w"
    if role == "src0" and _SWAPS.match(name):
        return "rw"
    return "rw" if role == "addr" and "bvh_stack" in name else "r"


def returns_in_place(name: str, traits: tuple[str, ...], role: str) -> bool:
    """Whether the operand is an atomic's data, which a cache bit turns into its result as well."""
    return "atomic" in name and role in ("vdata", "sdata") and traits[0] in ("MUBUF", "MIMG", "SMEM")


@cache
def implicit(name: str, encoding: str, chip: Processor, to_lds: bool) -> tuple[tuple[str, Access], ...]:
    """The registers that an instruction uses without naming them. `to_lds` is for the modifier `lds`."""
    reads_vcc = "cbranch_vcc" in name or "v_div_fmas" in name or (encoding == "VOPD" and "cndmask" in name)
    used: dict[str, Access] = {
        "exec": _exec(name, encoding),
        "vcc": "r" if reads_vcc else "",
        "scc": _scc(name, encoding),
        "m0": "r" if to_lds else _m0(name, encoding, chip),
    }
    return tuple((register, how) for register, how in used.items() if how)


def _exec(name: str, encoding: str) -> Access:
    if _UPDATES_EXEC.search(name):
        return "rw"
    has_lanes = not encoding.startswith(("SOP", "SMEM", "TENSOR")) and not _IGNORES_EXEC.search(name)
    return "r" if has_lanes or "cbranch_exec" in name else ""


def _scc(name: str, encoding: str) -> Access:
    computes = encoding in ("SOP1", "SOP2", "SOPK", "SOPC") and not _KEEPS_SCC.search(name)
    reads = _READS_SCC.match(name)
    if computes or name.startswith(("s_cmp", "s_barrier_leave")):
        return "rw" if reads else "w"
    return "r" if reads else ""


def _m0(name: str, encoding: str, chip: Processor) -> Access:
    if name.startswith("s_set_gpr_idx"):
        return "" if name.endswith("_off") else "rw"
    bounds_lds = encoding == "DS" and chip.major == 8 and not re.search("permute|swizzle|nop", name)
    return "r" if bounds_lds or (_READS_M0.search(name) and encoding not in ("VINTERP", "TENSOR")) else ""
