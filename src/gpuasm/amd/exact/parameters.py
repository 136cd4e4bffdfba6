"""Adds parameters to a kernel that has been compiled.

Its code has the offsets of its hidden arguments built in. So a new parameter lies behind those, though it is
listed, and passed, right after the kernel's own.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from gpuasm.amd.binary import descriptor, metadata
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.elf.records import align_up
from gpuasm.errors import Error, printable
from gpuasm.exact.revision import ParameterPlace
from gpuasm.source.signature import Parameter

_POINTER = "user_sgpr_kernarg_segment_ptr"
_WORD = 4


def place(kernel: AmdRoutine, added: Sequence[Parameter], size: int, alignment: int) -> ParameterPlace:
    """A new parameter goes after all of the kernel's and those `added` so far. Raises `Error`."""
    name = printable(kernel.name)
    if len(kernel.descriptors) != 1 or not kernel.metadata:
        raise Error(f"{name} needs one descriptor and its metadata to get a parameter")
    if not kernel.descriptors[0].fields.get(_POINTER):
        raise Error(f"{name} is given no pointer to its arguments, and adding one would move its other SGPRs")
    ends = [offset + length for _, offset, length in metadata.arguments(kernel.metadata)]
    ends += [each.offset + each.size for each in added]
    declared = metadata.number(kernel.metadata, ".kernarg_segment_size") or 0
    offset = align_up(max([declared, *ends]), alignment)
    pointer = descriptor.enabled_user_sgprs(kernel.descriptors[0].fields)[_POINTER]
    return ParameterPlace(offset, offset, f"s[{pointer[0]}:{pointer[1]}]")


def segment_size(added: Sequence[Parameter]) -> int:
    return align_up(added[-1].offset + added[-1].size, _WORD)


def argument(parameter: Parameter) -> dict[str, Any]:
    """Its entry in the metadata."""
    entry = {".name": parameter.name, ".offset": parameter.offset, ".size": parameter.size}
    if parameter.is_pointer:
        return {".address_space": "global", **entry, ".value_kind": "global_buffer"}
    return {**entry, ".value_kind": "by_value"}


def with_parameters(packed: bytes, added: Mapping[str, Sequence[Parameter]]) -> bytes:
    """The metadata, where `added` goes by the symbol of a kernel's descriptor."""
    document = metadata.decode(packed)
    for symbol, entry in metadata.kernels([document]).items():
        if symbol in added:
            old, new = entry.get(".args") or [], added[symbol]
            count = len(metadata.parameters(entry))
            entry[".args"] = [*old[:count], *map(argument, new), *old[count:]]
            entry[".kernarg_segment_size"] = segment_size(new)
            alignment = metadata.number(entry, ".kernarg_segment_align") or _WORD
            entry[".kernarg_segment_align"] = max(alignment, *(each.alignment for each in new))
    return metadata.encode(document)
