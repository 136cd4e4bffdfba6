"""An architecture's registers, and where they lie in the frame of memory that each warp has.

A frame holds the active lanes, uniform temporaries, the uniform registers, the other registers, and their
temporaries. A uniform slot is a word, and any other a word for each lane.
"""

import random
from collections.abc import Mapping, Sequence
from functools import cached_property

from gpuasm.emulator.effects import File
from gpuasm.emulator.values import BOOL, Type

WORD = 4
#: How many uniform temporaries, and how many others, one instruction may use.
TEMPORARIES = 1024
_ACTIVE_BYTES = 8
_VECTOR_ALIGNMENT = 64


class Architecture:
    """What the interpreter must know of a kind of warp.

    With `diverges`, each thread has its own program counter. Without, all lanes are always active, even those
    past the end of a block, and the semantics apply a mask of their own with `when`. `nans` has the bits of a
    NaN result, where those are not the usual quiet one.
    """

    def __init__(
        self, lanes: int, files: Sequence[File], *, diverges: bool, nans: Mapping[Type, int]
    ) -> None:
        self.lanes = lanes
        self.files = files
        self.diverges = diverges
        self.nans = nans
        self.vector = WORD * lanes
        self.starts: dict[File, int] = {}
        self.uniform_temporaries = _ACTIVE_BYTES
        self.first_register = self.uniform_temporaries + WORD * TEMPORARIES
        uniform_end = self._place([file for file in files if file.uniform], self.first_register)
        self.first_vector = uniform_end + -uniform_end % _VECTOR_ALIGNMENT
        self.temporaries = self._place([file for file in files if not file.uniform], self.first_vector)
        self.size = self.temporaries + self.vector * TEMPORARIES

    def stride(self, file: File) -> int:
        return WORD if file.uniform else self.vector

    def offset(self, file: File, index: int) -> int:
        return self.starts[file] + index * self.stride(file)

    def register_at(self, offset: int) -> tuple[File, int]:
        file = next(
            file for file in self.files if self.starts[file] <= offset < self.offset(file, file.count)
        )
        return file, (offset - self.starts[file]) // self.stride(file)

    @cached_property
    def noise(self) -> bytes:
        """The registers of a fresh warp."""
        image = bytearray(random.Random(0).randbytes(self.temporaries))
        for file in self.files:
            start, end = self.starts[file], self.offset(file, file.count)
            if file.starts_clear:
                image[start:end] = bytes(end - start)
            elif file.type is BOOL:
                for at in range(start, end, WORD):
                    image[at : at + WORD] = b"\xff\xff\xff\xff" if image[at] & 1 else bytes(WORD)
        return bytes(image)

    def _place(self, files: Sequence[File], start: int) -> int:
        for file in files:
            self.starts[file] = start
            start += file.count * self.stride(file)
        return start
