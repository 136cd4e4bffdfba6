"""Works out the register counts of a kernel whose code has come to use more registers.

A `.registers` line records what a function used when it was disassembled. Only use beyond that counts, so
a kernel that declares less than it seems to use, or more, keeps what it has.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from gpuasm.amd.binary import descriptor
from gpuasm.amd.binary.code import Counts
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.isa import facts
from gpuasm.amd.isa.processors import Target
from gpuasm.elf.records import align_up
from gpuasm.isa.code import mark_forms
from gpuasm.isa.codec import Codec

_USES_VCC = r"v_cmp_\w+_e32|s_cbranch_vccn?z"


class Use(NamedTuple):
    """What code names `now`, and what it named `before` the edit. `grown` has only the files that grew."""

    now: Counts = Counts()
    before: Counts = Counts()
    grown: Counts = Counts()

    def __or__(self, other: "Use") -> "Use":
        return Use(self.now | other.now, self.before | other.before, self.grown | other.grown)


def measure(now: Counts, before: Counts) -> Use:
    grown = [count if count > old else 0 for count, old in zip(now, before, strict=True)]
    return Use(now, before, Counts(*grown))


def may_lack_room_for_vcc(routine: AmdRoutine) -> bool:
    """Whether it names `vcc`, which before gfx10 lies above the SGPRs of a kernel and its callees."""
    from gpuasm.amd.isa.registers import VCC

    if routine.chip.major >= 10:
        return False
    has_room = routine.limits.get("s", 0) >= routine.counts.sgprs + descriptor.VCC_SIZE
    if has_room and not routine.find(*facts.CALLS):
        return False
    # Most functions show it by a short comparison or a branch, which is far quicker to find.
    return bool(routine.find_forms(_forms_with_vcc(routine.codec)) or routine.named & VCC)


@cache
def _forms_with_vcc(codec: Codec) -> bytes:
    names = enumerate(codec.mnemonics)
    return mark_forms(codec, [form for form, name in names if re.fullmatch(_USES_VCC, name)])


def needed(fields: Mapping[str, int], use: Use, target: Target) -> dict[str, int]:
    """The least of each count, by its name in the descriptor or the metadata. Raises DirectiveError."""
    grown = use.grown
    counts = {"vgpr_count": max(grown.vgprs, grown.agprs), "agpr_count": grown.agprs}
    if "accum_offset" in fields and counts["vgpr_count"]:
        split = _accum_offset(fields["accum_offset"], use)
        counts["accum_offset"] = split
        counts["vgpr_count"] = max(grown.vgprs, split + use.now.agprs if use.now.agprs else 0)
    if grown.sgprs:
        counts["sgpr_count"] = descriptor.total_sgprs(grown.sgprs, target)
    return counts


def _accum_offset(split: int, use: Use) -> int:
    """AGPRs start at the split, and a VGPR from there on is the same storage as one of them.

    Code that already named VGPRs past the split may count on that, so the split stays. It moves all the same
    when the edit brings the first AGPRs.
    """
    brings_agprs = use.now.agprs and not use.before.agprs
    if use.before.vgprs > split and not brings_agprs:
        return split
    return max(split, align_up(use.now.vgprs, descriptor.ACCUM_GRANULE))
