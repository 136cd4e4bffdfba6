"""The figures of a code object's kernels: from the metadata, or else from the descriptors and the code."""

from collections.abc import Mapping

from gpuasm.amd.binary import calls, descriptor, metadata
from gpuasm.amd.binary.code import Counts
from gpuasm.amd.binary.codeobject import Descriptor
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.binary.padding import unpadded_size
from gpuasm.elf.records import Kernel
from gpuasm.errors import TargetError


def kernels(module: LiftedCodeObject) -> list[Kernel]:
    """Their code is decoded only for a figure that nothing declares."""
    described = metadata.kernels(module.metadata)
    found = []
    spans = {span.location: span for span in module.spans}
    for each in module.descriptors:
        entry, span = (
            described.get(each.symbol, {}),
            spans.get(each.entry) if each.entry and each in module.entries.get(each.entry, ()) else None,
        )
        vgprs, agprs, sgprs = (metadata.number(entry, f".{file}gpr_count") for file in "vas")
        size = span.end - span.start if span and span.end else 0
        if span and not size:
            routine = _routine(module, each)
            size = (
                len(routine.data)
                if routine
                else unpadded_size(module.contents(span.section)[span.start : span.limit])
            )
        if sgprs is None:
            sgprs = each.fields.get("sgpr_count") or _named(module, each).sgprs
        kernel = Kernel(
            each.name,
            registers=each.fields["vgpr_count"] if vgprs is None else vgprs,
            shared_memory=each.fields.get("group_segment_fixed_size", 0),
            local_memory=each.fields.get("private_segment_fixed_size", 0),
            code_size=size,
            scalar_registers=sgprs,
            accumulator_registers=_accumulators(module, each) if agprs is None else agprs,
        )
        found.append(kernel)
    return found


def _accumulators(module: LiftedCodeObject, kernel: Descriptor) -> int:
    """A descriptor rounds its count up, so a few registers past `accum_offset` may be no more than that."""
    fields: Mapping[str, int] = kernel.fields
    if "accum_offset" not in fields:
        return _named(module, kernel).agprs if module.chip.name == "gfx908" else 0
    spare = descriptor.register_limits(fields, module.chip)["a"]
    is_rounding = spare <= descriptor.ACCUM_GRANULE and not (spare and _named(module, kernel).agprs)
    return 0 if is_rounding else spare


def _named(module: LiftedCodeObject, kernel: Descriptor) -> Counts:
    routine = _routine(module, kernel)
    if not routine:
        return Counts()
    counts = routine.counts
    for call in calls.reached(routine):
        counts |= call.callee.counts
    return counts


def _routine(module: LiftedCodeObject, kernel: Descriptor) -> AmdRoutine | None:
    """None where the code cannot be decoded."""
    try:
        return module.code[kernel.entry] if kernel.entry else None
    except TargetError:
        return None
