"""Multiplies into tensor memory. One thread issues one for its block, or for a pair of blocks.

Shapes and types are not in the instruction but in a word, its descriptor, so all is chosen at run time.
"""

from typing import NamedTuple

from gpuasm.emulator import asynchronous, effects, matrices
from gpuasm.emulator.effects import TENSOR_ROW_STRIDE
from gpuasm.emulator.matrices import E8M0, I8, U1, U2, U8, Matrix, Sum
from gpuasm.emulator.tiles import Number, Steps
from gpuasm.emulator.values import (
    BF16,
    E2M1,
    E2M3,
    E3M2,
    E4M3,
    E5M2,
    F16,
    F32,
    FALSE,
    I32,
    TF32,
    Type,
    Value,
    constant,
    join,
    select,
)
from gpuasm.isa.operands import Memory
from gpuasm.nvidia.semantics import descriptors, fragments, tensor_memory
from gpuasm.nvidia.semantics.descriptors import Packing
from gpuasm.nvidia.semantics.operands import Operation, look_up, meaning
from gpuasm.nvidia.semantics.tensor_memory import in_rows, place
from gpuasm.nvidia.semantics.waits import Queue

_ROW = TENSOR_ROW_STRIDE
#: Bits of the descriptor. The one for B follows each that is for A.
_SPARSE, _SATURATES, _NEGATES_A, _TRANSPOSES_A, _SCALES_BY_POWERS = 2, 3, 13, 15, 23
#: These only spare the hardware a second read of the same factor.
_COLLECTOR_HINTS = ("A_KEEP", "A_REUSE")


class _Family(NamedTuple):
    #: By their number in the descriptor, with the bits that each takes of a row's 256.
    types: dict[int, tuple[Type, int]]
    results: dict[int, Type]


_FAMILIES = {
    "UTCHMMA": _Family({0: (F16, 16), 1: (BF16, 16), 2: (TF32, 32)}, {0: F16, 1: F32}),
    "UTCIMMA": _Family({0: (U8, 8), 1: (I8, 8)}, {2: I32}),
    "UTCQMMA": _Family(
        {0: (E4M3, 8), 1: (E5M2, 8), 3: (E2M3, 8), 4: (E3M2, 8), 5: (E2M1, 8)}, {0: F16, 1: F32}
    ),
    "UTCOMMA": _Family({1: (E2M1, 4)}, {1: F32}),
}


def _require(holds: Value, what: str) -> None:
    with effects.when(~holds):
        effects.fault("unsupported", f"{what} has no semantics")


def _among(number: Value, allowed: tuple[int, ...]) -> Value:
    return constant(sum(1 << each for each in allowed)).bit(number)


class _Multiply:
    def __init__(self, op: Operation) -> None:
        self.op, self.family, self.ranks = op, _FAMILIES[op.mnemonic], tensor_memory.ranks(op)
        word = self.word = op.bracketed("src4", 1)[0]
        self.is_scaled = isinstance(op.slots.get("src5"), Memory)
        self.is_sparse = word.bit(_SPARSE)
        self.result = constant(1) if self.is_scaled else word.field(4, 2)
        self.columns = word.field(17, 6) << 3
        #: The rows that each block has.
        self.rows = word.field(24, 5) << 4 >> len(self.ranks) - 1
        self.formats = word.field(7, 3), word.field(10, 3)
        self.bits = self._bits(self.formats[0])
        self.kept = constant(256) // self.bits
        #: With 64 rows in each of two blocks, the rows from 64 hold the second half of the columns.
        self.is_folded = self.rows == 64 if len(self.ranks) == 2 else FALSE
        # With 64 rows in one block, each warp has 16 of them.
        spread = (self.rows == 64) & ~self.is_folded
        self.lines = Steps(16, _ROW, group_stride=select(spread, 32 * _ROW, 16 * _ROW))

    def _bits(self, format: Value) -> Value:
        return look_up({number: bits for number, (_, bits) in self.family.types.items()}, format)

    def require_known(self) -> None:
        is_known = _among(self.result, tuple(self.family.results)) & ((self.rows == 64) | (self.rows == 128))
        for format in self.formats:
            is_known &= _among(format, tuple(self.family.types)) & (self._bits(format) == self.bits)
        _require(is_known & (self.columns != 0) & (self.columns <= 256), "this instruction descriptor")
        if self.is_scaled:
            _require((self.rows == 128) & ~self.word.bit(31), "this shape of a scaled multiply")
        elif self.op.wants("src5"):
            for word in self.op.words("src5", 4 * len(self.ranks)):
                _require(word == 0, "leaving rows out")
        _require(~(self.is_folded & self.is_sparse), "a sparse multiply of 128 rows in two blocks")

    def in_shared(self, index: int, rank: Value, shape: tuple[Number, Number]) -> Matrix:
        """Floats of four and six bits are packed at the start of their 16 bytes."""
        types, format = self.family.types, self.formats[index]
        element = look_up({n: matrices.element(type) for n, (type, _) in types.items()}, format)
        pitch = look_up({n: 32 if type is TF32 else type.bits for n, (type, _) in types.items()}, format)
        descriptor = join(*self.op.bracketed(f"src{index}", 2))
        packing = Packing(element, pitch, self.kept >> 1)
        _require(~descriptor.high.bit(20), "a leading dimension that is an address")
        return descriptors.factor(
            descriptor, rank, shape, packing, self.word.bit(_TRANSPOSES_A + index)
        ).load()

    def a(self, rank: Value) -> Matrix:
        for hint in _COLLECTOR_HINTS:
            self.op.marked("src0", hint)
        shape = self.rows, self.kept
        if self.op.operand("src0", Memory).space == "gdesc":
            packed = self.in_shared(0, rank, shape)
        else:
            elements = {
                n: matrices.element(type, 2 if (type, bits) == (E2M1, 8) else 0)
                for n, (type, bits) in self.family.types.items()
            }
            packing = Packing(look_up(elements, self.formats[0]), self.bits, self.kept >> 1)
            packed = in_rows(place(self.op.address("src0", "tmem"), rank), shape, packing, self.lines).load()
        with effects.when(self.is_sparse):
            dense = matrices.expand(packed, self._positions(rank), select(self.bits == 32, 2, 4))
        return Matrix(select(self.is_sparse, dense.number, packed.number))

    def _positions(self, rank: Value) -> Matrix:
        """The sparsity metadata. For wide elements, a word has the same half of two rows, eight apart."""
        start = place(self.op.address("src3", "tmem") + self.word.field(0, 2), rank)
        if self.op.mnemonic != "UTCHMMA":
            return in_rows(start, (self.rows, 32), Packing(matrices.element(U2), 2, 32), self.lines).load()
        is_single = self.bits == 32
        element = select(is_single, matrices.element(U1, 1), matrices.element(U2))
        packing = Packing(element, self.bits >> 3, self.kept >> 1)
        lines, chunks = Steps(8, _ROW, 2, 2, self.lines.group_stride), Steps(2, 8 * _ROW)
        return in_rows(start, (self.rows, self.kept), packing, lines, chunks).load()

    def b(self) -> Matrix:
        """Each block of a pair has half of its columns."""
        shape = self.columns >> len(self.ranks) - 1, select(self.is_sparse, self.kept * 2, self.kept)
        parts = [self.in_shared(1, rank, shape) for rank in self.ranks]
        return parts[0] if len(parts) == 1 else matrices.stack(*parts)

    def scaled(self, index: int, factor: Matrix, rank: Value) -> Matrix:
        """A word has the scales of one row, and a column those of 32 rows."""
        count = 4 if "4X" in self.op.instruction.modifiers else 2
        if self.op.mnemonic == "UTCQMMA":
            count = 1
        first_byte = self.word.field(4 if index else 29, 2)
        start = place(self.op.bracketed("src5", 2)[index], rank)
        element = select(self.word.bit(_SCALES_BY_POWERS), matrices.element(E8M0), matrices.element(E4M3))
        shape = self.columns if index else self.rows, count
        lines = Steps(32, _ROW, group_stride=4)
        factors = in_rows(start + first_byte.to(start.type), shape, Packing(element, 8, count), lines).load()
        return matrices.scale(factor, factors)

    def add_up(self, a: Matrix, b: Matrix, rank: Value) -> None:
        """A sum takes a word even if it is a half."""
        op, address = self.op, self.op.address("src2", "tmem")
        element = look_up({n: matrices.element(type) for n, type in self.family.results.items()}, self.result)
        held = select(self.is_folded, self.columns >> 1, self.columns)
        tensor_memory.require_allocated(address, held)
        chunks = Steps(held >> 2, 16, group_stride=64 * _ROW)
        sums = in_rows(
            place(address, rank), (self.rows, self.columns), Packing(element, 32, 4), self.lines, chunks
        )
        with effects.when(op.truth("psrc0")):
            c = sums.load()
        if "src6" in op.slots and op.number("src6"):
            c = matrices.scale(c, matrices.gather([constant(127 - op.number("src6"))], matrices.ONE, E8M0))
        negated = self.word.bit(_NEGATES_A) ^ self.word.bit(_NEGATES_A + 1)
        sums.store(matrices.product(a, b, c, element, self._summation(), negated=negated))

    def _summation(self) -> Sum:
        if self.op.mnemonic == "UTCIMMA":
            return Sum(saturates=self.word.bit(_SATURATES))
        effects.approximate()
        usual = fragments.summation(self.op.generation, 4 if self.op.mnemonic == "UTCOMMA" else 16, F32)
        return usual._replace(block=self.kept * 2, truncates=self.result != 0)


@meaning(" ".join(_FAMILIES))
def multiply(op: Operation) -> None:
    """The sources are A, B, the sums, where sparse A's metadata is, the descriptor, and the scales."""
    op.allow({"4X"} if op.mnemonic == "UTCOMMA" else ())
    work = _Multiply(op)
    work.require_known()
    if not work.is_scaled:
        op.ignore("src5")
    with asynchronous.work(Queue.MULTIPLIES):
        b = work.b()
        for rank in work.ranks:
            a = work.a(rank)
            if work.is_scaled:
                work.add_up(work.scaled(0, a, rank), work.scaled(1, b, rank), rank)
            else:
                work.add_up(a, b, rank)
