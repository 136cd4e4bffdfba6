"""What every builder of a module gives back."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from gpuasm.errors import Diagnostic
from gpuasm.source.assembler import Assembler
from gpuasm.source.sections import Section


class Piece(NamedTuple):
    """A section of the source, at `offset` in a section of the file."""

    offset: int
    section: Section


class Built(NamedTuple):
    """A file, with the assembler that still knows the line of each of its instructions."""

    data: bytes
    assembler: Assembler
    #: By the index of a section of code in the file: what went into it, in order.
    pieces: Mapping[int, Sequence[Piece]]
    #: Warnings and notes.
    messages: Sequence[Diagnostic]
    #: The indices of the assembler's sections that are known to differ from what `dis` printed.
    edited: Collection[int] = ()
    #: The indices of those that are a `.kernel` or a `.function`, which is always scheduled.
    blocks: Collection[int] = ()
