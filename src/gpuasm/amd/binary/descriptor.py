"""The 64-byte kernel descriptor, to and from named fields.

The fields lose nothing. They have the names of llvm-mc's directives wherever the two mean the same.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from gpuasm.amd.isa.processors import PROCESSORS, Processor, Target
from gpuasm.errors import Error, printable

SIZE = 64
#: Where the descriptor holds the signed 64-bit distance from itself to the kernel's first instruction.
ENTRY_OFFSET = 16
#: Firmware that preloads a kernel's arguments skips this much of its code, which would load them.
PRELOAD_PROLOGUE = 256
ENTRY_ALIGNMENT = 256

_RSRC3, _RSRC1, _RSRC2, _PROPERTIES, _PRELOAD = (8 * offset for offset in (44, 48, 52, 56, 58))
_ENTRY_MASK = (1 << 64) - 1 << 8 * ENTRY_OFFSET
SGPR_GRANULE, ACCUM_GRANULE = 8, 4
VCC_SIZE = 2
#: These processors start a wave wrongly unless it has exactly this many SGPRs.
FIXED_SGPRS = {"gfx802": 96, "gfx805": 96}
#: The optional user SGPRs in the order of their enable bits, and how many registers each takes.
USER_SGPRS = {
    "user_sgpr_private_segment_buffer": 4,
    "user_sgpr_dispatch_ptr": 2,
    "user_sgpr_queue_ptr": 2,
    "user_sgpr_kernarg_segment_ptr": 2,
    "user_sgpr_dispatch_id": 2,
    "user_sgpr_flat_scratch_init": 2,
    "user_sgpr_private_segment_size": 1,
}
#: Each of these takes one SGPR, after the user SGPRs.
_SYSTEM_SGPRS = (
    *(f"system_sgpr_workgroup_id_{axis}" for axis in "xyz"),
    "system_sgpr_workgroup_info",
    "system_sgpr_private_segment_wavefront_offset",
)
#: The fields of which the metadata has a copy, with the copy's key.
COPIED_FIELDS = {
    "group_segment_fixed_size": ".group_segment_fixed_size",
    "private_segment_fixed_size": ".private_segment_fixed_size",
    "kernarg_size": ".kernarg_segment_size",
}
_EXCEPTIONS = (
    "fp_ieee_invalid_op", "fp_denorm_src", "fp_ieee_div_zero", "fp_ieee_overflow", "fp_ieee_underflow",
    "fp_ieee_inexact", "int_div_zero",
)  # fmt: skip


class DirectiveError(Error):
    """A descriptor that cannot be built. `directive` names the field or directive at fault, if one is."""

    def __init__(self, directive: str, message: str) -> None:
        super().__init__(message)
        self.directive = directive


class Field(NamedTuple):
    """`width` bits from bit `start` of the descriptor. `directive` says whether llvm-mc sets it by name."""

    start: int
    width: int = 1
    directive: bool = True

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.start


def has_unified_registers(chip: Processor) -> bool:
    """Whether AGPRs follow the VGPRs in one file, from the descriptor's `accum_offset`."""
    return chip.name == "gfx90a" or (9, 4, 0) <= chip.version < (10, 0, 0)


def has_packed_ids(chip: Processor) -> bool:
    """Whether `v0` starts with all three ids of a thread, in ten bits each."""
    return chip.major >= 11 or has_unified_registers(chip)


def has_architected_scratch(chip: Processor) -> bool:
    return chip.major >= 11 or (9, 4, 0) <= chip.version < (10, 0, 0)


@cache
def layout(chip: Processor) -> dict[str, Field]:
    """The fields of a processor's descriptor, in the order that source shows them."""
    major, gfx125 = chip.major, chip.version >= (12, 5, 0)
    unified, architected = has_unified_registers(chip), has_architected_scratch(chip)
    legacy = ("user_sgpr_private_segment_buffer", "user_sgpr_flat_scratch_init") if architected else ()
    scratch = "enable_private_segment" if architected else "system_sgpr_private_segment_wavefront_offset"
    rows = [
        ("vgpr_count", Field(_RSRC1, 6, directive=False), True),
        ("sgpr_count", Field(_RSRC1 + 6, 4, directive=False), True),
        ("accum_offset", Field(_RSRC3, 6), unified),
        ("shared_vgpr_count", Field(_RSRC3, 4), major in (10, 11)),
        ("named_barrier_count", Field(_RSRC3 + 14, 3), gfx125),
        ("group_segment_fixed_size", Field(0, 32), True),
        ("private_segment_fixed_size", Field(32, 32), True),
        ("kernarg_size", Field(64, 32), True),
        ("user_sgpr_count", Field(_RSRC2 + 1, 6 if gfx125 else 5), True),
        *((name, Field(_PROPERTIES + bit), name not in legacy) for bit, name in enumerate(USER_SGPRS)),
        ("user_sgpr_kernarg_preload_length", Field(_PRELOAD, 7), unified or gfx125),
        ("user_sgpr_kernarg_preload_offset", Field(_PRELOAD + 7, 9), unified or gfx125),
        ("wavefront_size32", Field(_PROPERTIES + 10), major >= 10),
        ("uses_dynamic_stack", Field(_PROPERTIES + 11), True),
        (scratch, Field(_RSRC2), True),
        *((f"system_sgpr_workgroup_id_{axis}", Field(_RSRC2 + 7 + i), True) for i, axis in enumerate("xyz")),
        ("system_sgpr_workgroup_info", Field(_RSRC2 + 10), True),
        ("system_vgpr_workitem_id", Field(_RSRC2 + 11, 2), True),
        ("priority", Field(_RSRC1 + 10, 2, directive=False), True),
        ("float_round_mode_32", Field(_RSRC1 + 12, 2), True),
        ("float_round_mode_16_64", Field(_RSRC1 + 14, 2), True),
        ("float_denorm_mode_32", Field(_RSRC1 + 16, 2), True),
        ("float_denorm_mode_16_64", Field(_RSRC1 + 18, 2), True),
        ("dx10_clamp" if major < 12 else "round_robin_scheduling", Field(_RSRC1 + 21), True),
        ("ieee_mode", Field(_RSRC1 + 23), major < 12),
        ("fp16_overflow", Field(_RSRC1 + 26), major >= 9),
        ("tg_split", Field(_RSRC3 + 16), unified),
        ("workgroup_processor_mode", Field(_RSRC1 + 29), major >= 10 and not gfx125),
        ("memory_ordered", Field(_RSRC1 + 30), major >= 10),
        ("forward_progress", Field(_RSRC1 + 31), major >= 10),
        ("inst_pref_size", Field(_RSRC3 + 4, 6 if major == 11 else 8), major >= 11),
        *((f"exception_{name}", Field(_RSRC2 + 24 + bit), True) for bit, name in enumerate(_EXCEPTIONS)),
    ]
    return {name: field for name, field, present in rows if present}


def register_granules(chip: Processor, wave32: bool) -> dict[str, int]:
    """The fields that hold a count of blocks less one, and the registers in a block."""
    if chip.version >= (12, 5, 0):
        vector = 16 if wave32 else 8
    else:
        vector = 8 if wave32 or has_unified_registers(chip) else 4
    return {"vgpr_count": vector, "sgpr_count": SGPR_GRANULE, "accum_offset": ACCUM_GRANULE}


def entry_distance(data: bytes | memoryview) -> int:
    return int.from_bytes(data[ENTRY_OFFSET : ENTRY_OFFSET + 8], "little", signed=True)


def with_entry(data: bytes, distance: int) -> bytes:
    return data[:ENTRY_OFFSET] + (distance % (1 << 64)).to_bytes(8, "little") + data[ENTRY_OFFSET + 8 :]


def unpack(data: bytes | memoryview, chip: Processor) -> dict[str, int]:
    """The fields that are not zero, without the entry. Register counts are in registers, not in blocks.

    Bits without a name appear as `reserved_N`, the 32-bit word at byte N.
    """
    return dict(_unpack(int.from_bytes(data, "little") & ~_ENTRY_MASK, chip))


@lru_cache(maxsize=1 << 10)  # a library's kernels have few different ones
def _unpack(word: int, chip: Processor) -> dict[str, int]:
    wave32 = layout(chip).get("wavefront_size32")
    granules = register_granules(chip, bool(wave32 and word & wave32.mask))
    fields = {}
    for name, (start, width, _) in layout(chip).items():
        raw = word >> start & (1 << width) - 1
        word ^= raw << start
        # From gfx10 every wave has all the SGPRs, though older compilers still wrote a count.
        if name in granules and (raw or name != "sgpr_count" or chip.major < 10):
            fields[name] = (raw + 1) * granules[name]
        elif raw:
            fields[name] = raw
    for offset in range(0, SIZE if word else 0, 4):
        reserved = word >> 8 * offset & 0xFFFFFFFF
        if reserved:
            fields[f"reserved_{offset}"] = reserved
    return fields


def pack(fields: Mapping[str, int], chip: Processor) -> bytes:
    """The inverse of `unpack`, with an entry of zero. Register counts round up to whole blocks."""
    return _pack(tuple(fields.items()), chip)


@lru_cache(maxsize=1 << 10)
def _pack(items: tuple[tuple[str, int], ...], chip: Processor) -> bytes:
    known, fields = layout(chip), dict(items)
    granules = register_granules(chip, bool(fields.get("wavefront_size32")))
    word = 0
    for name, value in fields.items():
        field = known.get(name) or _reserved(name)
        if field is None:
            raise DirectiveError(name, no_such_field(name, list(known), chip))
        granule = granules.get(name)
        limit = granule << field.width if granule else (1 << field.width) - 1
        if not 0 <= value <= limit:
            raise DirectiveError(name, f"{name} is {value}, but must be from 0 to {limit}")
        word |= (max(value - 1, 0) // granule if granule else value) << field.start
    return word.to_bytes(SIZE, "little")


def _reserved(name: str) -> Field | None:
    offsets = (at for at in range(0, SIZE, 4) if not _ENTRY_MASK >> 8 * at & 1)
    return next((Field(8 * at, 32) for at in offsets if name == f"reserved_{at}"), None)


def no_such_field(name: str, known: list[str], chip: Processor) -> str:
    """The message for a name that is not among those `known`."""
    from difflib import get_close_matches

    if any(name.removeprefix(".amdhsa_") in layout(other) for other in PROCESSORS.values() if other != chip):
        nearest = []  # it is no misspelling, and a field with a like name means something else
    else:
        nearest = get_close_matches(name, known, n=1, cutoff=0.85)
    hint = f"; did you mean {nearest[0]}?" if nearest else ""
    return f"a kernel descriptor of {chip.name} has no {printable(name)}{hint}"


def extra_sgprs(chip: Processor, *, vcc: bool = True, xnack: bool = True, flat_scratch: bool = True) -> int:
    """How many SGPRs above the numbered ones hold these special registers."""
    if chip.major < 10 and (flat_scratch or has_architected_scratch(chip)):
        return 6
    if chip.major < 10 and xnack:
        return 4
    return VCC_SIZE if vcc else 0


def total_sgprs(numbered: int, target: Target) -> int:
    """The count for a kernel with so many numbered SGPRs, whichever special registers it uses."""
    chip = target.processor
    total, fixed = numbered + extra_sgprs(chip), FIXED_SGPRS.get(chip.name)
    if fixed and total > fixed:
        raise DirectiveError("sgpr_count", f"sgpr_count is {total}, but must be {fixed} on {chip.name}")
    return fixed or total


def enabled_user_sgprs(fields: Mapping[str, int]) -> dict[str, range]:
    """The SGPRs that each enabled field fills before a wave starts. Preloaded arguments come last."""
    sizes = {name: size for name, size in USER_SGPRS.items() if fields.get(name)}
    sizes["user_sgpr_kernarg_preload_length"] = fields.get("user_sgpr_kernarg_preload_length", 0)
    found = {}
    first = 0
    for name, size in sizes.items():
        found[name] = range(first, first + size)
        first += size
    return found


def least_set_sgprs(chip: Processor, wave_size: int) -> int:
    """A few processors start a wave wrongly, unless it has this many user SGPRs and workgroup ids in all."""
    return 16 if chip.name in ("gfx1100", "gfx1102", "gfx11-generic") and wave_size == 32 else 0


def preset_registers(fields: Mapping[str, int], chip: Processor) -> list[str]:
    """The SGPRs and VGPRs that hold a value when a wave starts."""
    user = sum(map(len, enabled_user_sgprs(fields).values()))
    first = fields.get("user_sgpr_count", 0)
    system = sum(fields.get(name, 0) for name in _SYSTEM_SGPRS)
    ids = 1 if has_packed_ids(chip) else 1 + fields.get("system_vgpr_workitem_id", 0)
    sgprs = (*range(user), *range(first, first + system))
    return [f"s{number}" for number in sgprs] + [f"v{number}" for number in range(ids)]


def register_limits(fields: Mapping[str, int], chip: Processor) -> dict[str, int]:
    """How many registers of each file a wave has. In one file, VGPRs from `accum_offset` on are the AGPRs."""
    total = fields["vgpr_count"]
    limits = {"v": total, "a": max(total - fields.get("accum_offset", 0), 0)}
    if chip.major < 10:
        limits["s"] = fields["sgpr_count"]
    return limits
