"""Finds the kernels on whose names the metadata and the symbols disagree. A runtime needs both."""

from collections.abc import Iterable, Sequence
from typing import Any

from gpuasm.amd.binary import metadata
from gpuasm.amd.binary.codeobject import DESCRIPTOR_SUFFIX
from gpuasm.elf import records

#: The loader's table counts. A file that has yet to be linked has only the other.
TABLES = records.SHT_DYNSYM, records.SHT_SYMTAB


def unmatched(documents: Sequence[Any], symbols: Iterable[records.Symbol]) -> tuple[list[str], list[str]]:
    """The descriptors that only the metadata names, and those that only have a symbol."""
    described = metadata.kernels(documents).keys()
    defined = {each.name for each in symbols if each.section and each.name.endswith(DESCRIPTOR_SUFFIX)}
    return sorted(described - defined), sorted(defined - described)
