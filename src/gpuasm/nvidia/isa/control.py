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
#: The scoreboards that a wait mask names. The one after them is `gsb0`, which only an instruction waits for.
SCOREBOARDS = 6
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


def _get(word: int, mask: int) -> int:
    return (word & mask) // (mask & -mask)


def _barrier(word: int, mask: int) -> int | None:
    number = _get(word, mask)
    return None if number == NO_BARRIER else number


def read(word: int) -> Control:
    return Control(
        stall=_get(word, STALL),
        yields=not word & YIELD,
        read_barrier=_barrier(word, READ_BARRIER),
        write_barrier=_barrier(word, WRITE_BARRIER),
        wait_mask=_get(word, WAIT_MASK),
        reuse=_get(word, REUSE),
    )


def write(word: int, control: Control) -> int:
    """`word` with other scheduling. Whether that is legal for its opcode is for the table to say."""
    for name, mask in FIELDS.items():
        value = getattr(control, name)
        is_barrier = mask in (READ_BARRIER, WRITE_BARRIER)
        largest = NO_BARRIER - 1 if is_barrier else _get(mask, mask)
        if is_barrier and value is None:
            value = NO_BARRIER
        elif not isinstance(value, int) or not 0 <= value <= largest:
            or_none = ", or None" if is_barrier else ""
            raise RangeError(f"{name} cannot be {value!r}; use 0 to {largest}{or_none}")
        if mask == YIELD:
            value = not value
        lowest_bit = mask & -mask
        word = word & ~mask | value * lowest_bit
    return word
