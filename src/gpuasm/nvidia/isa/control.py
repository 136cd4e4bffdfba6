"""The scheduling fields, which every SASS word has in the same place."""

from gpuasm.errors import RangeError
from gpuasm.isa.control import Control

STALL = 0xF << 105
#: Clear when the warp yields.
YIELD = 1 << 109
WRITE_BARRIER = 7 << 110
READ_BARRIER = 7 << 113
WAIT_MASK = 0x3F << 116
REUSE = 0xF << 122
NO_BARRIER = 7

#: By the name of each one's attribute in `Control`.
FIELDS = {
    "stall": STALL,
    "yields": YIELD,
    "write_barrier": WRITE_BARRIER,
    "read_barrier": READ_BARRIER,
    "wait_mask": WAIT_MASK,
    "reuse": REUSE,
}


def read(word: int) -> Control:
    stall, keeps, written, read, waits, reuse = ((word & mask) // (mask & -mask) for mask in FIELDS.values())
    return Control(
        stall=stall,
        yields=not keeps,
        read_barrier=None if read == NO_BARRIER else read,
        write_barrier=None if written == NO_BARRIER else written,
        wait_mask=waits,
        reuse=reuse,
    )


def write(word: int, control: Control) -> int:
    """`word` with other scheduling. Whether that is legal for its opcode is for the table to say."""
    for name, mask in FIELDS.items():
        value, lowest = getattr(control, name), mask & -mask
        is_barrier = mask in (READ_BARRIER, WRITE_BARRIER)
        largest = mask // lowest - is_barrier
        if is_barrier and value is None:
            value = NO_BARRIER
        elif not isinstance(value, int) or not 0 <= value <= largest:
            raise RangeError(f"{name} cannot be {value!r}; use 0 to {largest}{', or None' * is_barrier}")
        word = word & ~mask | (not value if mask == YIELD else value) * lowest
    return word
