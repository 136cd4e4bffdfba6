"""What every SASS word since Volta has in common. All else is found by probing."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from gpuasm.isa.grammar import bits

WORD_BYTES = 16
WORD_BITS = 128

#: Mostly set where an operand is a uniform register. Volta has none of those, and ignores the bit.
HIGH_OPCODE_BIT = 1 << 91
OPCODE = 0xFFF | HIGH_OPCODE_BIT
#: Opcodes that differ only above these bits are mostly one operation with other kinds of operand.
FAMILY = 0x1FF
#: Everything below the scheduling fields.
OPERATION = (1 << 105) - 1
#: The bits that an opcode gives its own meaning to.
OPERANDS = OPERATION & ~OPCODE
SCHEDULING = (1 << WORD_BITS) - 1 & ~OPERATION

GUARD = bits(12, 4)
#: The index of `PT`.
TRUE = 7
#: Where an opcode keeps its predicate operands.
PREDICATES = bits(77, 14).mask
#: Bits above the operands and modifiers, which only steer the disassembly.
ANNOTATIONS = bits(96, 9).mask

STALL = bits(105, 4)
#: Clear when the warp yields.
KEEP_WARP = bits(109)
WRITE_BARRIER = bits(110, 3)
READ_BARRIER = bits(113, 3)
WAIT = bits(116, 6)
REUSE = bits(122, 4)
#: The flags of the three sources. Where the warp yields, they mean something else and no operand shows them.
OPERAND_REUSE = REUSE.place(0b111)
NO_BARRIER = 7
#: The barriers that a line without a prefix sets, if its results or its reads complete at an unknown time.
DEFAULT_BARRIERS = {WRITE_BARRIER: 0, READ_BARRIER: 1}

#: Scheduling that nearly every opcode accepts, and under which `.reuse` prints.
PLAIN = STALL.place(1) | KEEP_WARP.mask | WRITE_BARRIER.mask | READ_BARRIER.mask


def code(word: int) -> bytes:
    return word.to_bytes(WORD_BYTES, "little")


def pack(words: Iterable[int]) -> bytes:
    return b"".join(map(code, words))


def split(packed: bytes) -> list[bytes]:
    """The code of each word."""
    return [packed[at : at + WORD_BYTES] for at in range(0, len(packed), WORD_BYTES)]


def set_bits(mask: int) -> list[int]:
    """The positions of the ones in `mask`, lowest first."""
    gaps = f"{mask:b}"[::-1].split("1")[:-1]
    return list(accumulate([len(gap) + 1 for gap in gaps], initial=-1))[1:]


def subsets(mask: int) -> Iterator[int]:
    """Every value of the bits in `mask`, in place, from 0 up."""
    value = 0
    yield value
    while value := value - mask & mask:
        yield value
