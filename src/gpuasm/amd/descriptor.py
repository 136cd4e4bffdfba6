"""The 64-byte kernel descriptor: to and from named fields, and from llvm-mc's `.amdhsa_*` directives.

Exact source uses the fields, which lose nothing. They have the directives' names wherever the two mean the
same. The directives have defaults, count registers in their own way, and cannot set every bit.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from gpuasm.amd.processors import Processor, Target
from gpuasm.isa.errors import Error, printable

SIZE = 64
#: Where the descriptor holds the signed 64-bit distance from itself to the kernel's first instruction.
ENTRY_OFFSET = 16
ENTRY_ALIGNMENT = 256

_PREFIX = ".amdhsa_"
_RSRC3, _RSRC1, _RSRC2, _PROPERTIES, _PRELOAD = (8 * offset for offset in (44, 48, 52, 56, 58))
_ENTRY_MASK = (1 << 64) - 1 << 8 * ENTRY_OFFSET
_SGPR_GRANULE, _ACCUM_GRANULE = 8, 4
_ADDRESSABLE_SGPRS = 102
#: These processors start a wave wrongly unless it has exactly this many SGPRs.
_FIXED_SGPRS = {"gfx802": 96, "gfx805": 96}
#: The optional user SGPRs in the order of their enable bits, and how many registers each takes.
_USER_SGPRS = {
    "user_sgpr_private_segment_buffer": 4,
    "user_sgpr_dispatch_ptr": 2,
    "user_sgpr_queue_ptr": 2,
    "user_sgpr_kernarg_segment_ptr": 2,
    "user_sgpr_dispatch_id": 2,
    "user_sgpr_flat_scratch_init": 2,
    "user_sgpr_private_segment_size": 1,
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


def _has_architected_scratch(chip: Processor) -> bool:
    return chip.major >= 11 or (9, 4, 0) <= chip.version < (10, 0, 0)


@cache
def layout(chip: Processor) -> dict[str, Field]:
    """The fields of a processor's descriptor, in the order that source shows them."""
    major, gfx125 = chip.major, chip.version >= (12, 5, 0)
    unified, architected = has_unified_registers(chip), _has_architected_scratch(chip)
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
        *((name, Field(_PROPERTIES + bit), name not in legacy) for bit, name in enumerate(_USER_SGPRS)),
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


def _granules(chip: Processor, wave32: bool) -> dict[str, int]:
    """The fields that hold a count of blocks less one, and the registers in a block."""
    if chip.version >= (12, 5, 0):
        vector = 16 if wave32 else 8
    else:
        vector = 8 if wave32 or has_unified_registers(chip) else 4
    return {"vgpr_count": vector, "sgpr_count": _SGPR_GRANULE, "accum_offset": _ACCUM_GRANULE}


def wave_size(data: bytes | memoryview, chip: Processor) -> int:
    field = layout(chip).get("wavefront_size32")
    return 32 if field and data[field.start // 8] >> field.start % 8 & 1 else 64


def entry_distance(data: bytes | memoryview) -> int:
    return int.from_bytes(data[ENTRY_OFFSET : ENTRY_OFFSET + 8], "little", signed=True)


def unpack(data: bytes | memoryview, chip: Processor) -> dict[str, int]:
    """The fields that are not zero, without the entry. Register counts are in registers, not in blocks.

    Bits without a name appear as `reserved_N`, the 32-bit word at byte N.
    """
    word = int.from_bytes(data, "little") & ~_ENTRY_MASK
    granules = _granules(chip, wave_size(data, chip) == 32)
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
        if reserved := word >> 8 * offset & 0xFFFFFFFF:
            fields[f"reserved_{offset}"] = reserved
    return fields


def pack(fields: Mapping[str, int], chip: Processor) -> bytes:
    """The inverse of `unpack`, with an entry of zero. Register counts round up to whole blocks."""
    known = layout(chip)
    granules = _granules(chip, bool(fields.get("wavefront_size32")))
    word = 0
    for name, value in fields.items():
        field = known.get(name) or _reserved(name)
        if field is None:
            raise DirectiveError(name, _unknown(name, list(known), chip))
        granule = granules.get(name)
        limit = granule << field.width if granule else (1 << field.width) - 1
        if not 0 <= value <= limit:
            raise DirectiveError(name, f"{name} is {value}, but must be from 0 to {limit}")
        word |= (max(value - 1, 0) // granule if granule else value) << field.start
    return word.to_bytes(SIZE, "little")


def _reserved(name: str) -> Field | None:
    offsets = (at for at in range(0, SIZE, 4) if not _ENTRY_MASK >> 8 * at & 1)
    return next((Field(8 * at, 32) for at in offsets if name == f"reserved_{at}"), None)


def _unknown(name: str, known: list[str], chip: Processor) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(name, known, n=1, cutoff=0.85)
    hint = f"; did you mean {nearest[0]}?" if nearest else ""
    return f"a kernel descriptor of {chip.name} has no {printable(name)}{hint}"


def extra_sgprs(chip: Processor, *, vcc: bool = True, xnack: bool = True, flat_scratch: bool = True) -> int:
    """How many SGPRs above the numbered ones hold these special registers."""
    if chip.major < 10 and (flat_scratch or _has_architected_scratch(chip)):
        return 6
    return 4 if chip.major < 10 and xnack else 2 * vcc


def _uses_xnack(target: Target) -> bool:
    return target.processor.xnack and target.xnack is not False


def total_sgprs(numbered: int, target: Target) -> int:
    """The count for a kernel with so many numbered SGPRs, whichever special registers it uses."""
    chip = target.processor
    total, fixed = numbered + extra_sgprs(chip), _FIXED_SGPRS.get(chip.name)
    if fixed and total > fixed:
        raise DirectiveError("sgpr_count", f"sgpr_count is {total}, but must be {fixed} on {chip.name}")
    return fixed or total


def _defaults(target: Target) -> dict[str, int]:
    """Every directive that the target has, without its prefix, and the value that it has when left out."""
    chip = target.processor
    defaults = {
        "float_denorm_mode_16_64": 3,
        "dx10_clamp": 1,
        "ieee_mode": 1,
        "system_sgpr_workgroup_id_x": 1,
        "wavefront_size32": int(target.wave_size == 32 or target.any_wave),
        "workgroup_processor_mode": int(not target.cumode),
        "memory_ordered": 1,
        "forward_progress": 1,
        "tg_split": int(target.tgsplit),
    }
    return {
        "next_free_vgpr": 0,
        "next_free_sgpr": 0,
        "reserve_vcc": 1,
        **({} if _has_architected_scratch(chip) else {"reserve_flat_scratch": 1}),
        "reserve_xnack_mask": int(_uses_xnack(target)),
        **{name: defaults.get(name, 0) for name, field in layout(chip).items() if field.directive},
    }


def amdhsa(directives: Mapping[str, int], target: Target) -> bytes:
    """The descriptor that llvm-mc builds from the body of an `.amdhsa_kernel`, with an entry of zero."""
    chip, values = target.processor, _defaults(target)
    for directive, value in directives.items():
        name = directive.removeprefix(_PREFIX)
        if name not in values or name == directive:
            raise DirectiveError(directive, _unknown(directive, [_PREFIX + name for name in values], chip))
        if value < 0 or (name.startswith("reserve_") and value > 1):
            raise DirectiveError(directive, f"{directive} cannot be {value}")
        values[name] = value
    required = ["next_free_vgpr", "next_free_sgpr"] + ["accum_offset"] * has_unified_registers(chip)
    for name in required:
        if _PREFIX + name not in directives:
            raise DirectiveError("", f"this kernel needs {_PREFIX}{name}")
    try:
        values["user_sgpr_count"] = _user_sgprs(values, _PREFIX + "user_sgpr_count" in directives, chip)
        fields = {name: value for name, value in values.items() if name in layout(chip)}
        fields |= {"vgpr_count": values["next_free_vgpr"], "sgpr_count": _sgprs(values, target)}
        _check_vgprs(fields, chip, bool(directives.get(_PREFIX + "wavefront_size32")))
        return pack(fields, chip)
    except DirectiveError as error:
        renamed = {"vgpr_count": "next_free_vgpr", "sgpr_count": "next_free_sgpr"}
        directive = _PREFIX + renamed.get(error.directive, error.directive)
        message = str(error).replace(error.directive, directive, 1)
        raise DirectiveError(directive if directive in directives else "", message) from None


def _user_sgprs(values: Mapping[str, int], explicit: bool, chip: Processor) -> int:
    preload, skipped = (values.get(f"user_sgpr_kernarg_preload_{part}", 0) for part in ("length", "offset"))
    name, limit = "user_sgpr_kernarg_preload_length", 32 if chip.major >= 12 else 16
    if preload > limit:
        raise DirectiveError(name, f"{name} is {preload}, but must be from 0 to {limit}")
    if preload and 0 < values["kernarg_size"] < 4 * (preload + skipped):
        raise DirectiveError(name, f"{name} reaches past the {values['kernarg_size']} bytes of arguments")
    implied = preload + sum(count * values.get(name, 0) for name, count in _USER_SGPRS.items())
    if explicit and values["user_sgpr_count"] < implied:
        raise DirectiveError("user_sgpr_count", f"user_sgpr_count is below the {implied} that are enabled")
    return values["user_sgpr_count"] if explicit else implied


def _sgprs(values: Mapping[str, int], target: Target) -> int:
    chip, numbered = target.processor, values["next_free_sgpr"]
    if values["reserve_xnack_mask"] != _uses_xnack(target):
        raise DirectiveError(
            "reserve_xnack_mask", f"reserve_xnack_mask does not match the target {target.id}"
        )
    if chip.major >= 10:
        return 0
    if values.get("user_sgpr_kernarg_preload_length"):
        numbered = max(numbered, values["user_sgpr_count"])
    vcc, flat_scratch = bool(values["reserve_vcc"]), bool(values.get("reserve_flat_scratch"))
    extra = extra_sgprs(chip, vcc=vcc, xnack=_uses_xnack(target), flat_scratch=flat_scratch)
    fixed = _FIXED_SGPRS.get(chip.name)
    if numbered > (limit := fixed - extra if fixed else _ADDRESSABLE_SGPRS):
        raise DirectiveError("next_free_sgpr", f"next_free_sgpr is {numbered}, but must be from 0 to {limit}")
    return fixed or numbered + extra


def _check_vgprs(fields: Mapping[str, int], chip: Processor, asked_wave32: bool) -> None:
    count = max(fields["vgpr_count"], 1)
    if "accum_offset" in fields:
        limit = min(count + -count % _ACCUM_GRANULE, 256)
        if fields["accum_offset"] not in range(_ACCUM_GRANULE, limit + 1, _ACCUM_GRANULE):
            raise DirectiveError("accum_offset", f"accum_offset must be a multiple of 4 from 4 to {limit}")
    if shared := fields.get("shared_vgpr_count"):
        if asked_wave32:
            raise DirectiveError("shared_vgpr_count", "shared_vgpr_count needs a wave size of 64")
        if 2 * shared + (count - 1) // _granules(chip, bool(fields["wavefront_size32"]))["vgpr_count"] > 63:
            raise DirectiveError("shared_vgpr_count", "shared_vgpr_count takes the VGPRs past 256")


def to_amdhsa(data: bytes | memoryview, target: Target) -> dict[str, int] | None:
    """Directives from which `amdhsa` builds this descriptor, but for its entry; None if there are none."""
    chip = target.processor
    fields = unpack(data, chip)
    values = {name: fields.get(name, 0) for name in _defaults(target) if name != "reserve_xnack_mask"}
    # The special registers are counted in the block already, so reserve as few of them as LLVM allows.
    extra = extra_sgprs(chip, vcc=False, xnack=_uses_xnack(target), flat_scratch=False)
    values["next_free_vgpr"] = fields["vgpr_count"]
    values["next_free_sgpr"] = min(max(fields.get("sgpr_count", 0) - extra, 0), _ADDRESSABLE_SGPRS)
    if chip.major < 10 and values["next_free_sgpr"] + extra <= fields["sgpr_count"] - _SGPR_GRANULE:
        values["reserve_flat_scratch"] = 1
    directives = {_PREFIX + name: value for name, value in values.items()}
    try:
        return directives if unpack(amdhsa(directives, target), chip) == fields else None
    except DirectiveError:
        return None
