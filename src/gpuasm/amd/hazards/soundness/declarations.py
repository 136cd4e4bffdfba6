"""Checks a kernel's descriptor against its metadata, its code and the processor."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from gpuasm.amd.binary import descriptor, metadata, occupancy
from gpuasm.amd.binary.codeobject import DESCRIPTOR_SUFFIX, Descriptor
from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.hazards.soundness.rules import at_descriptor
from gpuasm.amd.isa.processors import MAX_THREADS
from gpuasm.elf import records
from gpuasm.errors import FormatError
from gpuasm.isa.codec import Codec
from gpuasm.program.findings import Finding

#: A kernel's entry in the metadata, which may hold anything.
Entry = Mapping[Any, Any]


def wave_size(routine: AmdRoutine, kernel: Descriptor, entry: Entry) -> Iterator[Finding]:
    size = kernel.wave_size
    start = f"the descriptor of {kernel.name} asks for a wave size of {size}"
    fix = "make .wavefront_size32, the metadata's .wavefront_size and the target agree"
    described = metadata.number(entry, ".wavefront_size")
    assembled = routine.module.hints.starts.get(routine.location(routine.address)) if routine.module else None
    other = 64 if size == 32 else 32
    if assembled not in (None, size):
        message = f"{start}, but its code is written for {assembled}"
        yield at_descriptor(routine, kernel, "wave-size", message, fix)
    elif described not in (None, size):
        yield at_descriptor(routine, kernel, "wave-size", f"{start}, but its metadata says {described}", fix)
    elif _saves_exec(routine, other) and not _saves_exec(routine, size):
        message = f"{start}, but its code saves an `exec` of {other} lanes"
        yield at_descriptor(routine, kernel, "wave-size", message, fix)._replace(if_new=True)


def _saves_exec(routine: AmdRoutine, lanes: int) -> bool:
    return bool(routine.find(*_savers_of_exec(routine.codec, lanes)))


@lru_cache(maxsize=64)
def _savers_of_exec(codec: Codec, lanes: int) -> set[str]:
    return {name for name in codec.mnemonics if name.endswith(f"_saveexec_b{lanes}")}


def user_sgprs(routine: AmdRoutine, kernel: Descriptor) -> Iterator[Finding]:
    """Compilers count more than are enabled, to get round a fault of some gfx11 processors."""
    count = kernel.fields.get("user_sgpr_count", 0)
    enabled = sum(map(len, descriptor.enabled_user_sgprs(kernel.fields).values()))
    ids = sum(kernel.fields.get(f"system_sgpr_workgroup_id_{axis}", 0) for axis in "xyz")
    padded = max(enabled, descriptor.least_set_sgprs(routine.chip, wave_size=32) - ids)
    if count not in (enabled, padded):
        relation = "more" if count > enabled else "fewer"
        message = f"user_sgpr_count of {kernel.name} is {count}, which is {relation} than are enabled"
        fix = f"make it {enabled}, and mind that the system SGPRs start there"
        yield at_descriptor(routine, kernel, "user-sgprs", message, fix)._replace(if_new=count > enabled)


def sizes(routine: AmdRoutine, kernel: Descriptor, entry: Entry) -> Iterator[Finding]:
    """A `kernarg_size` of 0 leaves that size to the metadata."""
    for name, key in descriptor.COPIED_FIELDS.items():
        size, copy = kernel.fields.get(name, 0), metadata.number(entry, key)
        if copy not in (None, size) and (size or name != "kernarg_size"):
            message = f"{name} of {kernel.name} is {size} in its descriptor, but {copy} in its metadata"
            finding = at_descriptor(routine, kernel, "declared-size", message, "make them the same")
            yield _doubted_if_shipped(routine, finding)


def _doubted_if_shipped(routine: AmdRoutine, finding: Finding) -> Finding:
    """Hand-written kernels ship with such declarations, and run because their host asks for less.

    In a source, the author can mend them or allow them. So only a module on its own gets a warning.
    """
    hints = routine.module.hints if routine.module else None
    is_from_source = hints and (hints.lines or hints.is_original)
    return finding if is_from_source else finding._replace(severity="warning")


def launch(routine: AmdRoutine, kernel: Descriptor, entry: Entry) -> Iterator[Finding]:
    chip, name = routine.chip, kernel.name
    if routine.address % descriptor.ENTRY_ALIGNMENT:
        message = f"{name} cannot run, as it does not start at a multiple of {descriptor.ENTRY_ALIGNMENT}"
        yield at_descriptor(routine, kernel, "kernel-entry", message, "put .p2align 8 before it")
    vgprs, threads = kernel.fields["vgpr_count"], metadata.number(entry, ".max_flat_workgroup_size") or 0
    most = occupancy.most_vgprs(kernel.fields, threads, chip) if threads > 0 else vgprs
    if vgprs > most:
        # The message leaves the count out, so that a rise which costs no threads is no new finding.
        sizes = range(kernel.wave_size, min(threads, MAX_THREADS), kernel.wave_size)
        fitting = max(
            (size for size in sizes if occupancy.most_vgprs(kernel.fields, size, chip) >= vgprs), default=0
        )
        message = f"{name} has registers for {fitting} threads, and cannot be launched with its {threads}"
        fix = f"use at most {most}, not {vgprs}, or lower .max_flat_workgroup_size"
        finding = at_descriptor(routine, kernel, "launch-limit", message, fix)
        finding = finding._replace(register=f"v{vgprs - 1}")
        yield finding if ".reqd_workgroup_size" in entry else _doubted_if_shipped(routine, finding)
    lds, most = kernel.fields.get("group_segment_fixed_size", 0), occupancy.most_lds(chip)
    if lds > most:
        message = f"with {lds} bytes of LDS, {name} cannot be launched on {chip.name}"
        yield at_descriptor(routine, kernel, "launch-limit", message, f"use at most {most}")


def kernel_names(module: LiftedCodeObject) -> Iterator[Finding]:
    """A runtime needs both a kernel's entry in the metadata and its symbol. The loader's table counts."""
    tables = module.elf.of_type(records.SHT_DYNSYM) or module.elf.of_type(records.SHT_SYMTAB)
    try:
        symbols = module.elf.symbols(tables[0]) if tables and module.described else None
    except FormatError:
        return
    if symbols is None:
        return
    defined = {each.name for each in symbols if each.section and each.name.endswith(DESCRIPTOR_SUFFIX)}
    dangling = sorted(module.described.keys() - defined - set(module.hints.unmatched))
    undescribed = sorted(defined - module.described.keys() - set(module.hints.unmatched))
    for name in dangling:
        message = f"the metadata names {name}, which {tables[0].name} does not define"
        if len(dangling) == len(undescribed) == 1:
            yield _name_finding(undescribed[0], message, f"is it now {undescribed[0]}?")
            return
        yield _name_finding(name, message, "correct or delete its entry")
    for name in undescribed:
        message = f"no kernel in the metadata has the .symbol {name}, so a runtime will not find this one"
        yield _name_finding(name, message, "add its entry")


def _name_finding(symbol: str, message: str, fix: str) -> Finding:
    kernel = symbol.removesuffix(DESCRIPTOR_SUFFIX)
    return Finding(kernel, 0, "error", "kernel-name", message, fix, rule="kernel-name", symbol=symbol)
