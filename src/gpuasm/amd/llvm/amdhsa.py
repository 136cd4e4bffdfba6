"""Kernel descriptors to and from llvm-mc's `.amdhsa_*` directives.

The directives have defaults, count registers in their own way, and cannot set every bit.
"""

from collections.abc import Mapping

from gpuasm.amd.binary import descriptor
from gpuasm.amd.binary.descriptor import DirectiveError
from gpuasm.amd.isa.processors import Processor, Target

_PREFIX = ".amdhsa_"
_ADDRESSABLE_SGPRS = 102


def _uses_xnack(target: Target) -> bool:
    return target.processor.xnack and target.xnack is not False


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
        **({} if descriptor.has_architected_scratch(chip) else {"reserve_flat_scratch": 1}),
        "reserve_xnack_mask": int(_uses_xnack(target)),
        **{name: defaults.get(name, 0) for name, field in descriptor.layout(chip).items() if field.directive},
    }


def directive_names(target: Target) -> list[str]:
    return [_PREFIX + name for name in _defaults(target)]


def build(directives: Mapping[str, int], target: Target) -> bytes:
    """The descriptor that llvm-mc builds from the body of an `.amdhsa_kernel`, with an entry of zero."""
    chip, values = target.processor, _defaults(target)
    for directive, value in directives.items():
        name = directive.removeprefix(_PREFIX)
        if name not in values or name == directive:
            raise DirectiveError(
                directive, descriptor.no_such_field(directive, directive_names(target), chip)
            )
        if value < 0 or (name.startswith("reserve_") and value > 1):
            raise DirectiveError(directive, f"{directive} cannot be {value}")
        values[name] = value
    required = ["next_free_vgpr", "next_free_sgpr"] + ["accum_offset"] * descriptor.has_unified_registers(
        chip
    )
    for name in required:
        if _PREFIX + name not in directives:
            raise DirectiveError("", f"this kernel needs {_PREFIX}{name}")
    try:
        values["user_sgpr_count"] = _user_sgprs(values, _PREFIX + "user_sgpr_count" in directives, chip)
        fields = {name: value for name, value in values.items() if name in descriptor.layout(chip)}
        fields |= {"vgpr_count": values["next_free_vgpr"], "sgpr_count": _sgprs(values, target)}
        _check_vgprs(fields, chip, bool(directives.get(_PREFIX + "wavefront_size32")))
        return descriptor.pack(fields, chip)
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
    implied = preload + sum(count * values.get(name, 0) for name, count in descriptor.USER_SGPRS.items())
    if explicit and values["user_sgpr_count"] < implied:
        raise DirectiveError("user_sgpr_count", f"user_sgpr_count is below the {implied} that are enabled")
    return values["user_sgpr_count"] if explicit else implied


def _sgprs(values: Mapping[str, int], target: Target) -> int:
    chip, numbered = target.processor, values["next_free_sgpr"]
    if values["reserve_xnack_mask"] != _uses_xnack(target):
        message = f"reserve_xnack_mask does not match the target {target.id}"
        if _uses_xnack(target):
            message += f"; 0 needs the target {target._replace(xnack=False).id}"
        raise DirectiveError("reserve_xnack_mask", message)
    if chip.major >= 10:
        return 0
    if values.get("user_sgpr_kernarg_preload_length"):
        numbered = max(numbered, values["user_sgpr_count"])
    vcc, flat_scratch = bool(values["reserve_vcc"]), bool(values.get("reserve_flat_scratch"))
    extra = descriptor.extra_sgprs(chip, vcc=vcc, xnack=_uses_xnack(target), flat_scratch=flat_scratch)
    fixed = descriptor.FIXED_SGPRS.get(chip.name)
    limit = fixed - extra if fixed else _ADDRESSABLE_SGPRS
    if numbered > limit:
        raise DirectiveError("next_free_sgpr", f"next_free_sgpr is {numbered}, but must be from 0 to {limit}")
    return fixed or numbered + extra


def _check_vgprs(fields: Mapping[str, int], chip: Processor, asked_wave32: bool) -> None:
    count = max(fields["vgpr_count"], 1)
    if "accum_offset" in fields:
        limit = min(count + -count % descriptor.ACCUM_GRANULE, 256)
        if fields["accum_offset"] not in range(descriptor.ACCUM_GRANULE, limit + 1, descriptor.ACCUM_GRANULE):
            raise DirectiveError("accum_offset", f"accum_offset must be a multiple of 4 from 4 to {limit}")
    if shared := fields.get("shared_vgpr_count"):
        if asked_wave32:
            raise DirectiveError("shared_vgpr_count", "shared_vgpr_count needs a wave size of 64")
        if (
            2 * shared
            + (count - 1)
            // descriptor.register_granules(chip, bool(fields["wavefront_size32"]))["vgpr_count"]
            > 63
        ):
            raise DirectiveError("shared_vgpr_count", "shared_vgpr_count takes the VGPRs past 256")


def directives_of(data: bytes | memoryview, target: Target) -> dict[str, int] | None:
    """Directives from which `build` makes this descriptor, but for its entry; None if there are none."""
    chip = target.processor
    fields = descriptor.unpack(data, chip)
    values = {name: fields.get(name, 0) for name in _defaults(target) if name != "reserve_xnack_mask"}
    # The special registers are counted in the block already, so reserve as few of them as LLVM allows.
    extra = descriptor.extra_sgprs(chip, vcc=False, xnack=_uses_xnack(target), flat_scratch=False)
    values["next_free_vgpr"] = fields["vgpr_count"]
    values["next_free_sgpr"] = min(max(fields.get("sgpr_count", 0) - extra, 0), _ADDRESSABLE_SGPRS)
    if chip.major < 10 and values["next_free_sgpr"] + extra <= fields["sgpr_count"] - descriptor.SGPR_GRANULE:
        values["reserve_flat_scratch"] = 1
    directives = {_PREFIX + name: value for name, value in values.items()}
    try:
        return directives if descriptor.unpack(build(directives, target), chip) == fields else None
    except DirectiveError:
        return None
