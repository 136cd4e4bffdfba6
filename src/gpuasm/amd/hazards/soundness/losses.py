"""Finds what an edit has taken from a kernel's descriptor or from the metadata."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from gpuasm.amd.binary import descriptor, metadata
from gpuasm.amd.binary.codeobject import Descriptor
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.hazards.soundness.declarations import Entry
from gpuasm.amd.isa.processors import MAX_THREADS
from gpuasm.errors import FormatError
from gpuasm.program.findings import Finding
from gpuasm.program.losses import PUT_BACK, first_uncovered, lost_padding, of_routine
from gpuasm.program.structure import LOST, of_module

#: These keys only describe the source, or how it was compiled.
_HARMLESS = frozenset({
    ".language", ".language_version", ".workgroup_size_hint", ".vec_type_hint", ".sgpr_spill_count",
    ".vgpr_spill_count", ".name", ".type_name", ".value_type", ".access", ".actual_access", ".is_const",
    ".is_restrict", ".is_volatile",
})  # fmt: skip
#: LLVM ends the code with at least three lines of the instruction cache, where it pads at all.
_PREFETCHED = 192


def findings(
    old: LiftedCodeObject, new: LiftedCodeObject, pairs: Mapping[AmdRoutine, AmdRoutine]
) -> Iterator[Finding]:
    """`pairs` has what each function of `new` was."""
    for routine, original in pairs.items():
        for before, after in zip(original.descriptors, routine.descriptors, strict=False):
            if before.fields != after.fields:
                faults = list(_fields(routine, before, after, new))
                yield from faults or _memory(routine, original, before, after)
            old_entry, new_entry = old.metadata_of(before), new.metadata_of(after)
            if new_entry and old_entry is not new_entry and old_entry != new_entry:
                yield from _keys(routine, old_entry, new_entry)
    if new.routines and old.routines and _padding(new) < _PREFETCHED <= _padding(old):
        yield lost_padding(new.routines[-1])
    try:
        documents = zip(old.metadata, new.metadata, strict=False)
    except FormatError:
        return
    for old_document, new_document in documents:
        for key in _lost_keys(old_document, new_document):
            yield of_module(LOST, f"{key} is gone from the metadata", PUT_BACK)


def _padding(module: LiftedCodeObject) -> int:
    """The bytes after its last function."""
    last = module.routines[-1]
    return module.elf.sections[last.section].size - last.offset - len(last.data)


def _fields(
    routine: AmdRoutine, old: Descriptor, new: Descriptor, module: LiftedCodeObject
) -> Iterator[Finding]:
    """A field that is left out is zero, which for most changes what the kernel computes or is given."""
    written = module.hints.written_fields.get(new.location)
    if written is None:
        return
    least = descriptor.register_granules(module.chip, new.wave_size == 32)
    for name, value in old.fields.items():
        if name not in written and new.fields.get(name, 0) < value:
            message = f"`.{name} {value}` is gone from the descriptor of {new.name}"
            finding = of_routine(routine, message, f"put it back, or write `.{name} {least.get(name, 0)}`")
            yield finding._replace(symbol=new.symbol)


def _memory(routine: AmdRoutine, original: AmdRoutine, old: Descriptor, new: Descriptor) -> Iterator[Finding]:
    """The same code needs the same memory."""
    for name in ("group_segment_fixed_size", "private_segment_fixed_size"):
        before, after = old.fields.get(name, 0), new.fields.get(name, 0)
        if after < before and routine.data == original.data:
            message = f"{name} of {new.name} has fallen from {before} to {after}, but its code is the same"
            yield of_routine(routine, message)._replace(symbol=new.symbol)


def _keys(routine: AmdRoutine, old: Entry, new: Entry) -> Iterator[Finding]:
    for key in _lost_keys(old, new):
        if key != ".args":
            yield of_routine(routine, f"{key} is gone from the metadata of {routine.name}")
    fault = _layout_fault(new)
    if fault and not _layout_fault(old):
        message = f"in the metadata of {routine.name}, {fault}"
        yield of_routine(routine, message, "correct it")._replace(rule="metadata")
        return
    before, after = _arguments(old), _arguments(new)
    gap = first_uncovered(before, after, metadata.number(new, ".kernarg_segment_size") or 0)
    if gap:
        message = f"no argument in the metadata of {routine.name} holds bytes {gap.start} to {gap.stop - 1}"
        yield of_routine(routine, f"{message} any more")
    for place, argument in after.items():
        original = before.get(place, {})
        if original.get(".value_kind") == argument.get(".value_kind"):
            for key in _lost_keys(original, argument):
                yield of_routine(routine, f"{key} is gone from the argument of {routine.name} at {place[0]}")


def _layout_fault(entry: Entry) -> str:
    """Hand-written kernels ship with such faults, where their host passes the arguments as one block."""
    spans = sorted((offset, offset + size) for _, offset, size in metadata.arguments(entry))
    for (start, end), (following, _) in pairwise(spans):
        if following < end:
            return f"the arguments at {start} and {following} overlap"
    size = metadata.number(entry, ".kernarg_segment_size")
    if spans and size is not None and spans[-1][1] > size:
        return f"the arguments end at {spans[-1][1]}, but .kernarg_segment_size is {size}"
    alignment = metadata.number(entry, ".kernarg_segment_align")
    if alignment is not None and alignment.bit_count() != 1:
        return f".kernarg_segment_align is {alignment}, which is no power of two"
    threads = metadata.number(entry, ".max_flat_workgroup_size")
    if threads is not None and not 0 < threads <= MAX_THREADS:
        return f".max_flat_workgroup_size is {threads}, but must be from 1 to {MAX_THREADS}"
    return ""


def _arguments(entry: Entry) -> dict[tuple[int, int], Entry]:
    """By offset and size."""
    listed = entry.get(".args")
    if not isinstance(listed, list):
        return {}
    found: dict[tuple[int, int], Entry] = {}
    for argument in listed:
        if isinstance(argument, dict):
            offset, size = metadata.number(argument, ".offset"), metadata.number(argument, ".size")
            if offset is not None and size is not None:
                found[offset, size] = argument
    return found


def _lost_keys(old: Any, new: Any) -> list[Any]:
    """A key that held 0 or false means what no key does."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return []
    return [key for key, value in old.items() if value and key not in new and key not in _HARMLESS]
