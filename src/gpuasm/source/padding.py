"""Keeps branches off the one offset that gfx1010 to gfx1013 mishandle, 0x3f.

As in llvm-mc, an `s_nop 0` goes behind each such branch. That moves all later code, and may bring other
branches to the same offset, so the source is read again until there is none.
"""

from collections.abc import Callable
from typing import TypeVar

from gpuasm.source.assembler import Assembler
from gpuasm.source.branches import FaultyBranches
from gpuasm.source.sections import SourceLine

Prepare = Callable[[Assembler], None]
_Result = TypeVar("_Result")

_MAX_READINGS = 64


def read_padded(read: Callable[[Prepare], _Result], prepare: Prepare | None = None) -> _Result:
    """Calls `read` until it raises no `FaultyBranches`.

    `read` makes an assembler, passes it to the function that it was given, and reads the source.
    """
    padded: list[SourceLine] = []

    def prepare_with_padding(assembler: Assembler) -> None:
        if prepare:
            prepare(assembler)
        if padded:
            assembler.silence()
        for line in padded:
            assembler.branches.pad(line)

    for _ in range(_MAX_READINGS - 1):
        try:
            return read(prepare_with_padding)
        except FaultyBranches as found:
            padded += found.lines
    return read(prepare_with_padding)
