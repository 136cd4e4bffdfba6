"""The state of a wave, and where the emulator puts things in memory."""

from functools import cache
from typing import NamedTuple

from gpuasm.amd.isa.processors import Processor
from gpuasm.emulator.effects import File
from gpuasm.emulator.floats import Rounding
from gpuasm.emulator.frame import Architecture
from gpuasm.emulator.values import BOOL, F32, Type


def _pair(name: str) -> File:
    return File(name, 2, uniform=True, names={0: f"{name}_lo", 1: f"{name}_hi"})


V, A = File("v", 256), File("a", 256)
S, TTMP = File("s", 106, uniform=True), File("ttmp", 16, uniform=True)
VCC, EXEC, FLAT_SCRATCH, XNACK_MASK = map(_pair, ("vcc", "exec", "flat_scratch", "xnack_mask"))
M0 = File("m0", uniform=True)
SCC = File("scc", type=BOOL, uniform=True)

FILES = {file.prefix: file for file in (V, A, S, TTMP)}
_SPECIAL = (VCC, EXEC, FLAT_SCRATCH, XNACK_MASK, M0)
#: The file and the index of each register that has a name. A pair starts at its low half.
NAMED = {
    **{file.prefix: (file, 0) for file in _SPECIAL},
    **{name: (file, index) for file in _SPECIAL for index, name in file.names.items()},
}

#: A descriptor holds only the top 16 bits of the address of a window.
WINDOW_SHIFT = 48
SHARED_WINDOW, LOCAL_WINDOW = 1 << WINDOW_SHIFT, 2 << WINDOW_SHIFT
#: Each of these has 4 GiB of addresses to itself. `SCRATCH` is the base of the buffer of local memory.
IMAGE, EXTERNALS, ARGUMENTS, PACKET, QUEUE, SCRATCH = (n << 32 for n in range(0x7000, 0x700C, 2))


@cache
def architecture(lanes: int) -> Architecture:
    return Architecture(lanes, [S, TTMP, *_SPECIAL, SCC, V, A], diverges=False, nans={})


class Wave(NamedTuple):
    """The kind of wave that an instruction is described for."""

    chip: Processor
    lanes: int
    mode: "Mode"


_ROUNDINGS = (Rounding.NEAREST, Rounding.UP, Rounding.DOWN, Rounding.ZERO)


class Mode(int):
    """The `MODE` register. Halves and doubles share one rounding and denormal mode; singles have another."""

    ROUNDING, DENORMALS = 0, 4
    CLAMPS_NAN, IEEE, CLAMPS_OVERFLOW, INDEXES_REGISTERS, SKIPS_VECTORS = (1 << n for n in (8, 9, 23, 27, 28))
    #: Where registers have error correction, a load of one half clears the other.
    HAS_ECC = 1 << 31
    #: The wave has loaded into LDS, so that its waits matter.
    COUNTS_ACCESSES = 1 << 30
    #: These bits are the emulator's, and code does not see them.
    OUR_OWN = HAS_ECC | COUNTS_ACCESSES

    def has(self, flag: int) -> bool:
        return bool(self & flag)

    def rounding(self, type: Type) -> Rounding:
        return _ROUNDINGS[self._setting(self.ROUNDING, type)]

    def reads_denormals(self, type: Type) -> bool:
        return bool(self._setting(self.DENORMALS, type) & 1)

    def writes_denormals(self, type: Type) -> bool:
        return bool(self._setting(self.DENORMALS, type) & 2)

    def _setting(self, start: int, type: Type) -> int:
        return self >> (start if type is F32 else start + 2) & 3
