"""Works out a kernel's descriptor and its metadata, as clang would write them."""

from collections.abc import Iterator
from math import prod
from typing import Any

from gpuasm.amd.binary import descriptor
from gpuasm.amd.binary.code import Counts
from gpuasm.amd.binary.codeobject import DESCRIPTOR_SUFFIX
from gpuasm.amd.exact.parameters import argument
from gpuasm.amd.kernels.blocks import AmdBlocks
from gpuasm.amd.llvm import amdhsa
from gpuasm.elf.records import align_up
from gpuasm.source.kernels import MAX_THREADS, Block

_KEEP_DENORMALS = 3
#: `inst_pref_size` counts lines of the instruction cache.
_PREFETCH_UNIT = 128
_WORD = 4
_HIDDEN_SIZE, _HIDDEN_ALIGNMENT = 256, 8
#: The hidden arguments that clang lists, one for each axis: the name, the offset of the first, and its size.
_HIDDEN = (
    ("block_count", 0, 4),
    ("group_size", 12, 2),
    ("remainder", 18, 2),
    ("global_offset", 40, 8),
)
_GRID_DIMS_AT = 64
#: Before gfx9, no register holds these.
_APERTURES = {"private_base": 192, "shared_base": 196}


class Declared:
    """What is declared of one kernel. `counts` covers the kernel and all that it may call."""

    def __init__(self, blocks: AmdBlocks, kernel: Block, counts: Counts) -> None:
        self._blocks, self._kernel = blocks, kernel
        self._target, self._chip = blocks.target, blocks.target.processor
        self._entry = entry = blocks.entries[kernel]
        self._counts = counts | Counts(vgprs=entry.vgprs, sgprs=entry.sgprs)
        self._accum_offset = align_up(self._counts.vgprs, descriptor.ACCUM_GRANULE)
        self.vgpr_count = max(self._counts.vgprs, counts.agprs)
        if counts.agprs and descriptor.has_unified_registers(self._chip):
            self.vgpr_count = self._accum_offset + counts.agprs
        self._kernarg_size = align_up(kernel.parameters_size, _WORD)
        if entry.hidden_start is not None:
            self._kernarg_size = entry.hidden_start + _HIDDEN_SIZE
        self._local_size = align_up(kernel.local.size, _WORD)

    def descriptor(self) -> bytes:
        """Its entry is zero. Raises `DirectiveError`."""
        layout = descriptor.layout(self._chip)
        has_fast_denormals = self._chip.major >= 9 or self._chip.name == "gfx801"
        values = {
            "group_segment_fixed_size": self._kernel.shared_size,
            "private_segment_fixed_size": self._local_size,
            "kernarg_size": self._kernarg_size,
            "next_free_vgpr": self.vgpr_count,
            "next_free_sgpr": self._counts.sgprs,
            "float_denorm_mode_32": _KEEP_DENORMALS if has_fast_denormals else 0,
        }
        if not descriptor.has_architected_scratch(self._chip):
            values["reserve_flat_scratch"] = 0
        if "accum_offset" in layout:
            values["accum_offset"] = self._accum_offset
        if "inst_pref_size" in layout:
            code_size = self._blocks.program.symbols.attributes[self._kernel.name].size
            assert isinstance(code_size, int)
            most = (1 << layout["inst_pref_size"].width) - 1
            values["inst_pref_size"] = min(-(-code_size // _PREFETCH_UNIT), most)
        directives = {f".amdhsa_{name}": value for name, value in (values | self._entry.fields).items()}
        directives |= {name: value for name, (value, _) in self._blocks.fields[self._kernel].items()}
        return amdhsa.build(directives, self._target)

    def metadata(self, fields: dict[str, int]) -> dict[str, Any]:
        """`fields` are those of its descriptor."""
        kernel, chip = self._kernel, self._chip
        alignments = [_WORD, *(each.alignment for each in kernel.parameters)]
        if self._entry.hidden_start is not None:
            alignments.append(_HIDDEN_ALIGNMENT)
        most_threads = kernel.max_threads or MAX_THREADS
        entry: dict[str, Any] = {
            ".name": kernel.name,
            ".symbol": kernel.name + DESCRIPTOR_SUFFIX,
            ".args": [*map(argument, kernel.parameters), *self._hidden_arguments()],
            ".kernarg_segment_size": self._kernarg_size,
            ".kernarg_segment_align": max(alignments),
            ".group_segment_fixed_size": kernel.shared_size,
            ".private_segment_fixed_size": self._local_size,
            ".max_flat_workgroup_size": prod(kernel.threads) if kernel.threads else most_threads,
            ".uniform_work_group_size": 1,
            ".uses_dynamic_stack": bool(fields.get("uses_dynamic_stack")),
            ".wavefront_size": self._target.wave_size,
            ".sgpr_count": self._sgpr_count(),
            ".vgpr_count": self.vgpr_count,
            ".sgpr_spill_count": 0,
            ".vgpr_spill_count": 0,
        }
        if kernel.threads:
            entry[".reqd_workgroup_size"] = list(kernel.threads)
        if chip.name == "gfx908" or descriptor.has_unified_registers(chip):
            entry[".agpr_count"] = self._counts.agprs
        if "workgroup_processor_mode" in descriptor.layout(chip):
            entry[".workgroup_processor_mode"] = fields.get("workgroup_processor_mode", 0)
        return entry

    def _sgpr_count(self) -> int:
        uses_xnack = self._chip.xnack and self._target.xnack is not False
        has_flat_scratch = "reserve_flat_scratch" in self._entry.fields
        extra = descriptor.extra_sgprs(self._chip, xnack=uses_xnack, flat_scratch=has_flat_scratch)
        return descriptor.FIXED_SGPRS.get(self._chip.name, self._counts.sgprs + extra)

    def _hidden_arguments(self) -> Iterator[dict[str, Any]]:
        start = self._entry.hidden_start
        if start is None:
            return
        for name, offset, size in _HIDDEN:
            for index, axis in enumerate("xyz"):
                at = start + offset + index * size
                yield {".offset": at, ".size": size, ".value_kind": f"hidden_{name}_{axis}"}
        yield {".offset": start + _GRID_DIMS_AT, ".size": 2, ".value_kind": "hidden_grid_dims"}
        if self._chip.major < 9:
            for name, offset in _APERTURES.items():
                yield {".offset": start + offset, ".size": _WORD, ".value_kind": f"hidden_{name}"}
