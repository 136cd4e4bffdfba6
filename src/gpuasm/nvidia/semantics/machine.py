"""The state of a warp, and where the emulator puts things in memory."""

from typing import NamedTuple

from gpuasm.emulator.effects import File
from gpuasm.emulator.frame import Architecture
from gpuasm.emulator.values import BF16, BOOL, F16, F32, F64, TF32

LANES = 32

R = File("R", 255)
UR = File("UR", 255, uniform=True)
P = File("P", 7, BOOL)
UP = File("UP", 7, BOOL, uniform=True)
#: Convergence barriers: the lanes that each thread will rejoin.
B = File("B", 16, starts_clear=True)
FILES = {file.prefix: file for file in (R, UR, P, UP, B)}

#: The thread's position in its block, and the bytes of shared memory that the block has.
THREAD_ID = File("SR_TID", 3, hidden=True)
SHARED_SIZE = File("SR_SMEMSZ", uniform=True, hidden=True)
#: The lanes that a `WARPSYNC` waits for.
AWAITED = File("awaited", hidden=True)
#: Whether the last `BAR.RED` asked if all threads vote yes, rather than any.
NEEDS_ALL_VOTES = File("needs_all_votes", type=BOOL, uniform=True, hidden=True)
#: The registers that the warp may use, for `USETMAXREG`.
REGISTER_COUNT = File("register_count", uniform=True, hidden=True)
#: In `Space.BLOCK`: the registers that warps have given up, and a mask of the allocated tensor memory.
SPARE_REGISTERS, ALLOCATED_COLUMNS = 0, 4

ARCHITECTURE = Architecture(
    LANES,
    [UR, UP, SHARED_SIZE, REGISTER_COUNT, NEEDS_ALL_VOTES, P, B, AWAITED, THREAD_ID, R],
    diverges=True,
    nans={F16: 0x7FFF, BF16: 0x7FFF, TF32: 0x3FFFF, F32: 0x7FFF_FFFF, F64: 0xFFF8 << 48},
)

#: Each of these has 4 GiB of addresses to itself.
WINDOW = 1 << 32
CODE, EXTERNALS, SHARED_WINDOW, LOCAL_WINDOW = (WINDOW * n for n in range(0x7000, 0x7008, 2))
VARIABLES = WINDOW * 0x7200
_BANKS = WINDOW * 0x7100


class Mode(NamedTuple):
    """What a kernel's asynchronous work asks of its other instructions. Most kernels need neither."""

    #: The mask of the scoreboards that count groups of copies.
    scoreboards: int = 0
    #: Whether ordinary accesses to shared memory may be meant for an mbarrier.
    has_plain_mbarriers: bool = False

    @property
    def word(self) -> int:
        return self.scoreboards << 1 | self.has_plain_mbarriers

    @classmethod
    def of(cls, word: int) -> "Mode":
        return cls(word >> 1, bool(word & 1))


def bank_address(bank: int) -> int:
    return _BANKS + WINDOW * bank
