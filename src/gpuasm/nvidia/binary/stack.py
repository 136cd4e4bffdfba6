"""Follows the stack pointer through a function, to tell its frame and where in that its accesses fall."""

from functools import lru_cache
from typing import NamedTuple

from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary import flow, idioms
from gpuasm.nvidia.binary.code import SassCode
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.isa import facts
from gpuasm.nvidia.isa.registers import LAYOUT

POINTER = "R1"
LOCAL_ACCESSES = facts.having(lambda each: "local" in (each.loads, each.stores))


class Stack(NamedTuple):
    #: The most bytes by which the function itself is known to lower the pointer.
    frame: int
    #: Whether it also moves the pointer by an amount that is not known, as `alloca` does.
    is_dynamic: bool
    #: The index, the start and the end of each access that is known to leave the frame. Bytes count from
    #: where the pointer stood at the entry, so the frame lies below 0.
    strays: list[tuple[int, int, int]]
    #: The returns that leave the pointer lower than it was, or higher.
    unbalanced: list[int]


def follow(routine: SassRoutine) -> Stack:
    """A call is taken to leave the pointer as it was."""
    native = routine.decoded.native
    # A word that is no instruction may write anything.
    changes: dict[int, tuple[int | None, bool]] = dict.fromkeys(
        flow.undecoded_code(routine.decoded), (None, False)
    )
    for index in native.writers(LAYOUT.bits[POINTER]):
        offset = index * INSTRUCTION_SIZE
        step, is_loaded = _change(routine.codec, routine.data[offset : offset + INSTRUCTION_SIZE])
        # A kernel starts by loading the top of its stack from the driver's constants.
        changes[index] = step, is_loaded and routine.is_kernel
    return Stack(*native.stack(changes))


@lru_cache(maxsize=1 << 10)
def _change(codec: Codec, word: bytes) -> tuple[int | None, bool]:
    """What a write adds to the pointer, if that is known; and whether it loads a constant of bank 0."""
    instruction = SassCode(codec, word).at(0)
    if instruction.guard:
        return None, False
    load = idioms.constant_read(instruction)
    is_loaded = load is not None and load.bank == 0 and not instruction.regs_read
    return idioms.step(instruction, POINTER), is_loaded
