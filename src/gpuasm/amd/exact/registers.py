"""Raises a kernel's register counts when an edit uses more registers, and never changes them otherwise.

A `.registers` line records what a function used when it was disassembled. Only use beyond that counts, so
a kernel that declares less than it seems to use, or more, keeps what it has.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gpuasm.amd.binary import addresses, descriptor
from gpuasm.amd.binary.bodies import padding_size
from gpuasm.amd.isa.processors import Processor, Target
from gpuasm.elf.records import align_up
from gpuasm.isa.codec import Codec

_VCC_SIZE = 2
#: The versions of the processors with half as many VGPRs again.
_LARGE_FILES = ((11, 0, 0), (11, 0, 1), (11, 5, 1), (12, 0, 0), (12, 0, 1))


class Usage(NamedTuple):
    """One past the highest register of each file that code names."""

    vgprs: int = 0
    agprs: int = 0
    sgprs: int = 0
    #: 1 if it names `vcc`, unless a descriptor of its own is sure to leave room for that above the SGPRs.
    vcc: int = 0

    def __or__(self, other: "Usage") -> "Usage":
        return Usage(*map(max, self, other))

    def beyond(self, before: "Usage") -> "Usage":
        """Zero for each file of which it uses no more than `before`."""
        return Usage(*(now * (now > then) for now, then in zip(self, before, strict=True)))


def measure(
    codec: Codec, code: bytes | memoryview, fields: Mapping[str, int] | None, target: Target
) -> Usage:
    """`fields` are those of a kernel's descriptor. `code` has only instructions."""
    code = code[: len(code) - padding_size(code)]
    extents = codec.engine.extents(code)
    vgprs, agprs, sgprs = (extents.get(file, (0, 0))[0] for file in "vas")
    may_lack_room = target.processor.major < 10 and (
        fields is None or fields.get("sgpr_count", 0) < sgprs + _VCC_SIZE or addresses.has_call(codec, code)
    )
    return Usage(vgprs, agprs, sgprs, int(may_lack_room and b"vcc" in codec.engine.render(code, 0, "dump")))


def raise_counts(fields: dict[str, int], entry: dict[Any, Any], usage: Usage, target: Target) -> list[str]:
    """Changes a descriptor's `fields` and its `entry` in the metadata to cover `usage`, and says how.

    Raises DirectiveError if the processor has no such count.
    """
    chip = target.processor
    allocated = descriptor.unpack(descriptor.pack(fields, chip), chip)
    needed = {"vgpr_count": max(usage.vgprs, usage.agprs), "agpr_count": usage.agprs}
    if descriptor.has_unified_registers(chip) and needed["vgpr_count"]:
        declared = entry.get(".agpr_count")
        spare = allocated["vgpr_count"] - allocated["accum_offset"]
        agprs = max(usage.agprs, declared if type(declared) is int else spare, 0)
        needed["accum_offset"] = max(allocated["accum_offset"], align_up(usage.vgprs, 4))
        needed["vgpr_count"] = needed["accum_offset"] + agprs if agprs else usage.vgprs
    if usage.sgprs:
        needed["sgpr_count"] = descriptor.total_sgprs(usage.sgprs, target)
    changes = []
    for name, count in needed.items():
        before = []
        if count > allocated.get(name, count) and (name != "sgpr_count" or chip.major < 10):
            before.append(allocated[name])
            fields[name] = count
        if type(declared := entry.get(f".{name}")) is int and count > declared:
            before.append(declared)
            entry[f".{name}"] = count
        changes += [f"{name} from {min(before)} to {count}"] if before else []
    return changes


def most_vgprs(fields: Mapping[str, int], threads: int, chip: Processor) -> int:
    """With more, the waves of a workgroup do not fit the SIMDs that it may spread over."""
    wave_size = 32 if fields.get("wavefront_size32") else 64
    if chip.major < 10:
        per_simd, granule = (512, 8) if descriptor.has_unified_registers(chip) else (256, 4)
    else:
        in_wave32 = (
            (1536, 24) if chip.version in _LARGE_FILES else (1024, 8 if chip.version < (10, 3) else 16)
        )
        per_simd, granule = (count * 32 // wave_size for count in in_wave32)
    mode = "workgroup_processor_mode"
    simds = 2 if mode in descriptor.layout(chip) and not fields.get(mode) else 4
    waves = -(-threads // (wave_size * simds))
    return per_simd // waves // granule * granule
