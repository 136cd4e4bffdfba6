"""Reads the long tables of an ELF file, and hashes names as a loader does.

Names come from `strings`, and may take `budget` bytes in all. A bad one raises `ValueError` with its row,
its offset in `strings`, and the problem.
"""

from gpuasm.elf.records import Section, Symbol

def sections(table: memoryview, strings: bytes | None, budget: int, cls: type[Section]) -> list[Section]:
    """Without `strings`, every name is empty."""

def symbols(
    table: memoryview, strings: bytes, budget: int, cls: type[Symbol], in_sections: bool
) -> list[Symbol]: ...
def gnu_hash(name: bytes) -> int: ...
def sysv_hash(name: bytes) -> int: ...
