"""What the driver gives a kernel: the contents of constant bank 0, and memory.

Processors are known by the number in their name.
"""

from typing import NamedTuple

LARGEST_STACK = 512 << 10
LARGEST_CLUSTER = 16
#: Parameters that take more than the usual bytes are recorded in another way, and before sm_90 lie elsewhere.
USUAL_PARAMETERS, LARGEST_PARAMETERS = 4352, 32764
#: The KiB of shared memory that a block may have, once the program has asked the driver for them.
_SHARED_KIB = {
    70: 96,
    72: 96,
    75: 64,
    80: 163,
    87: 163,
    90: 227,
    100: 227,
    101: 227,
    103: 227,
    107: 227,
    110: 227,
}
_USUAL_SHARED_KIB = 99
#: From sm_90 the driver keeps the start of shared memory for itself, and a kernel's size includes that.
RESERVED_SHARED = 0x400


class BankLayout(NamedTuple):
    """Where in constant bank 0 the code that ptxas makes looks for what the driver provides."""

    parameters: int
    block: int
    grid: int
    stack_top: int
    dynamic_shared: int
    grid_id: int
    multiprocessors: int
    #: Generic addresses: of local memory, of bank 3, and of the parameters or else of bank 0.
    local_window: int
    constant_window: int
    parameter_window: int | None = None
    bank_window: int | None = None
    shared_window: int | None = None
    #: Whether there are clusters, their size, its inverse as floats, how many there are, and its product.
    has_clusters: int | None = None
    cluster: int | None = None
    cluster_inverse: int | None = None
    clusters: int | None = None
    cluster_blocks: int | None = None
    #: Of the shared memory that the driver reserves: its size, its end, and the part for cooperative groups.
    reserved_shared: int | None = None
    reserved_end: int | None = None
    group_scratch: int | None = None
    #: The descriptor of global memory.
    descriptor: int | None = None


_TURING = BankLayout(0x160, 0, 0xC, 0x28, 0x2C, 0x30, 0x10C, 0x20, 0x50, bank_window=0x40, shared_window=0x18)
_AMPERE = _TURING._replace(descriptor=0x118, reserved_shared=0x114, reserved_end=0x120, group_scratch=0x124)
_HOPPER = _TURING._replace(
    parameters=0x210,
    constant_window=0xD0,
    parameter_window=0x198,
    bank_window=None,
    has_clusters=0x140,
    cluster=0x144,
    cluster_inverse=0x150,
    clusters=0x15C,
    cluster_blocks=0x188,
    reserved_shared=0x114,
    reserved_end=0x68,
    group_scratch=0x6C,
    descriptor=0x208,
)
_BLACKWELL = BankLayout(
    parameters=0x380,
    block=0x360,
    grid=0x370,
    stack_top=0x37C,
    dynamic_shared=0x2AC,
    grid_id=0x140,
    multiprocessors=0x2D0,
    local_window=0x2F8,
    constant_window=0x120,
    parameter_window=0x348,
    has_clusters=0x36C,
    cluster=0x2A0,
    cluster_inverse=0x2B0,
    clusters=0x2C0,
    cluster_blocks=0x2CC,
    reserved_shared=0x16C,
    reserved_end=0x278,
    group_scratch=0x27C,
    descriptor=0x358,
)


def bank_layout(sm: int) -> BankLayout:
    generations = {100: _BLACKWELL, 90: _HOPPER, 80: _AMPERE}
    return next((layout for first, layout in generations.items() if sm >= first), _TURING)


def reserved_shared(sm: int) -> int:
    return RESERVED_SHARED if sm >= 90 else 0


def pointer_space(sm: int) -> int:
    """The address space that a cubin records for a parameter that is a pointer."""
    return 5 if sm >= 100 else 0


def most_shared(sm: int) -> int:
    """In bytes, without what is reserved."""
    return _SHARED_KIB.get(sm, _USUAL_SHARED_KIB) << 10
