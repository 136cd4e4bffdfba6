"""How many waves of a kernel fit a SIMD, as clang counts them."""

from collections.abc import Mapping
from math import prod

from gpuasm.amd.binary import descriptor, metadata
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.binary.occupancy import most_lds, vgpr_file
from gpuasm.amd.isa.processors import MAX_THREADS, Processor
from gpuasm.elf.records import align_up
from gpuasm.program.stats.occupancy import USUAL_THREADS, Limit, Occupancy, bound, fixed

#: Before gfx10, the most SGPRs with which a SIMD holds each number of waves. With more, it holds one fewer.
_WAVES_BY_SGPRS = {80: 10, 88: 9, 100: 8}
#: Each workgroup of several waves takes one of a compute unit's barriers.
_BARRIERS = 16


def registers(kernel: AmdRoutine) -> dict[str, int]:
    """A descriptor rounds its counts up. The metadata has the exact ones, unless the two disagree."""
    assert kernel.descriptor
    fields = kernel.descriptor.fields
    found = {}
    granules = descriptor.register_granules(kernel.chip, bool(fields.get("wavefront_size32")))
    for name, field in ("VGPRs", "vgpr_count"), ("SGPRs", "sgpr_count"):
        allocated, exact = fields.get(field, 0), metadata.number(kernel.metadata, f".{field}") or 0
        agrees = align_up(exact, granules[field]) == allocated
        found[name] = exact if agrees else allocated
    if kernel.chip.major >= 10:  # every wave has all the SGPRs
        found["SGPRs"] = metadata.number(kernel.metadata, ".sgpr_count") or kernel.counts.sgprs
    return found


def occupancy(kernel: AmdRoutine, given: int | None, dynamic_shared: int) -> Occupancy:
    assert kernel.descriptor
    chip, fields = kernel.chip, kernel.descriptor.fields
    required, largest = _declared_threads(kernel)
    declared = required or (largest if largest < MAX_THREADS else None)  # that is the compilers' default
    threads = given or declared or USUAL_THREADS
    wave_size = 32 if fields.get("wavefront_size32") else 64
    group = align_up(threads, wave_size) // wave_size
    simds, units = _home(chip, fields)
    most_waves = _most_waves(chip)
    most_groups = most_waves * simds // group
    if group > 1:
        most_groups = min(most_groups, _BARRIERS * units)

    def waves_of(groups: int) -> int:
        """The waves on the fullest SIMD."""
        return align_up(groups * group, simds) // simds

    def groups_by_lds(size: int) -> int:
        if size > most_lds(chip):
            return 0
        return most_lds(chip) * units // align_up(size, _lds_step(chip)) if size else most_groups

    def by_vgprs(count: int) -> int:
        file, step = vgpr_file(chip, wave_size)
        waves = file // align_up(max(count, 1), step)
        return waves if waves * simds >= group else 0

    def by_sgprs(count: int) -> int:
        fitting = [waves for most, waves in _WAVES_BY_SGPRS.items() if count <= most]
        return max(fitting, default=min(_WAVES_BY_SGPRS.values()) - 1)

    counts, lds = registers(kernel), fields.get("group_segment_fixed_size", 0) + dynamic_shared
    is_accepted = threads == required if required else threads <= largest
    limits = [
        fixed("waves", most_waves),
        fixed("workgroups", waves_of(most_groups)) if is_accepted else fixed("block size", 0),
        # clang declares more registers than it needs where LDS is the limit anyway, so LDS comes first.
        Limit("LDS", lds, lambda size: waves_of(groups_by_lds(size))),
        Limit("VGPRs", counts["VGPRs"], by_vgprs),
    ]
    if chip.major < 10:
        limits.append(Limit("SGPRs", counts["SGPRs"], by_sgprs))
    found = bound(limits)
    groups = min(found.level * simds // group, most_groups, groups_by_lds(lds))
    return Occupancy(threads, not (given or declared), groups, found.level, most_waves, "waves", *found)


def _declared_threads(kernel: AmdRoutine) -> tuple[int | None, int]:
    """The size that its workgroups must have, if any, and the largest that they may."""
    shape = kernel.metadata.get(".reqd_workgroup_size")
    is_shape = isinstance(shape, list) and all(isinstance(size, int) and size > 0 for size in shape)
    largest = metadata.number(kernel.metadata, ".max_flat_workgroup_size") or MAX_THREADS
    return prod(shape) if shape and is_shape else None, largest


def _home(chip: Processor, fields: Mapping[str, int]) -> tuple[int, int]:
    """The SIMDs, and the compute units, that one workgroup may spread over."""
    if "workgroup_processor_mode" not in descriptor.layout(chip):
        return 4, 1
    return (4, 2) if fields.get("workgroup_processor_mode") else (2, 1)


def _most_waves(chip: Processor) -> int:
    if chip.major < 10:
        return 8 if descriptor.has_unified_registers(chip) else 10
    return 20 if chip.version < (10, 3, 0) else 16


def _lds_step(chip: Processor) -> int:
    if chip.version >= (12, 5, 0):
        return 2048
    return 1280 if chip.name == "gfx950" else 512
