"""Matrix products across a wave: MFMA on CDNA and WMMA on RDNA, dense, sparse and scaled.

All lanes take part, whatever `exec` holds. Integers are exact, and singles and doubles are a chain of fused
multiply-adds. For narrower factors no rule has been measured: here one instruction rounds once.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpuasm.amd.semantics import layouts
from gpuasm.amd.semantics.formats import FORMATS
from gpuasm.amd.semantics.layouts import Shape
from gpuasm.amd.semantics.operands import insert
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.tiny_floats import tiny_type
from gpuasm.emulator import effects, floats, matrices
from gpuasm.emulator.effects import Unsupported
from gpuasm.emulator.matrices import E8M0, I4, I8, U2, U4, U8, Layout, Matrix, Sum, gather
from gpuasm.emulator.values import BF16, F16, F32, F64, TF32, Type, Value, pack
from gpuasm.isa.operands import Immediate

#: A name holds the result's format, the shape, and the formats of the factors. Those of gfx90a run together.
_NAME = re.compile(r"v_(mfma_scale|s?mfmac?|s?wmmac?)_(\w+?)_(\d+)x(\d+)x(\d+)(?:_\d+b)?_?(\w+?)(?:_1k)?")
_PLAIN = {"f64": F64, "f32": F32, "xf32": TF32, "f16": F16, "bf16": BF16, "i8": I8}
#: Unsigned and signed.
_EITHER_SIGN = {"iu8": (U8, I8), "iu4": (U4, I4)}
#: What `cbsz` and `blgp` stand for where the name leaves the formats open.
_CHOICES = ("fp8", "bf8", "fp6", "bf6", "fp4")
#: The elements of a row that share a scale.
_SCALED_TOGETHER = 32


class Kind(NamedTuple):
    result: Type
    a: Type
    b: Type
    rows: int
    depth: int
    is_sparse: bool


def multiply(op: Operation) -> None:
    """The meaning of every operation of the matrix pipes."""
    kind = _kind(op)
    if (kind.result.kind == "float" and _width(kind.a) < 32) or kind.a is TF32:
        effects.approximate()
    with effects.every_lane():
        if op.chip.major == 9:
            _mfma(op, kind)
        elif op.chip.major == 11:
            _wmma_of_gfx11(op, kind)
        else:
            _wmma(op, kind)


def _kind(op: Operation) -> Kind:
    parts = _NAME.fullmatch(op.name)
    if not parts:
        raise Unsupported(f"{op.name} has no semantics")
    family, result, rows, _, depth, factors = parts.groups()
    names = factors.split("_")
    a, b = _factor_type(op, names[0], 0), _factor_type(op, names[-1], 1)
    return Kind(FORMATS[result].type, a, b, int(rows), int(depth), family.startswith("s"))


def _factor_type(op: Operation, name: str, index: int) -> Type:
    if name in _PLAIN:
        return _PLAIN[name]
    if name in _EITHER_SIGN:
        return _EITHER_SIGN[name][op.flag("neg_lo", index)]
    if name == "f8f6f4":
        choice = op.setting("blgp" if index else "cbsz")
        if choice >= len(_CHOICES):
            raise Unsupported(f"there is no format {choice} for a factor")
        name = _CHOICES[choice]
    return tiny_type(op, name)


def _width(type: Type) -> int:
    """The bits that an element takes in a register."""
    return 32 if type is TF32 else type.bits


def _product(op: Operation, kind: Kind, a: Matrix, b: Matrix, c: Matrix, batches: int = 1) -> Matrix:
    if kind.result.kind != "float":
        how = Sum(saturates=bool(op.setting("clamp")))
    else:
        how = Sum() if kind.a in (F32, F64) else Sum(block=kind.depth)
    return matrices.product(a, b, c, kind.result, how, batches=batches)


def _factor_words(op: Operation, index: int) -> list[Value]:
    slot = op.slot(index)
    return op.words(slot, op.count(slot))


def _addend_words(op: Operation, kind: Kind) -> list[Value]:
    """A sparse product adds to its destination. A constant stands for every element."""
    slot = "vdst" if kind.is_sparse else "src2"
    count, bits = op.count("vdst"), kind.result.bits
    if not isinstance(op.operand(slot), Immediate):
        return op.words(slot, count)
    if bits == 16:
        return [pack([op.word(slot)] * 2, 16)] * count
    return op.words(slot, bits // 32) * (count * 32 // bits)


def _sparse_factor(
    op: Operation, words: Sequence[Value], packed: Layout, positions: Layout, type: Type, key: int
) -> Matrix:
    """The third source holds the positions for several instructions, and `key` says which are this one's."""
    size = positions.highest + U2.bits
    chosen = op.word("src2") >> key * size % 32
    return matrices.expand(gather(words, packed, type), gather([chosen], positions, U2))


# CDNA.


def _mfma(op: Operation, kind: Kind) -> None:
    result_bits, a_bits, b_bits = map(_width, (kind.result, kind.a, kind.b))
    blocks = op.count("vdst") * 32 * op.lanes // (kind.rows**2 * result_bits)
    shape = Shape(kind.rows, kind.depth, blocks)
    a_words, b_words, c_words = _factor_words(op, 0), _factor_words(op, 1), _addend_words(op, kind)
    if op.chip.name == "gfx90a" and a_bits == 16:  # it has no denormals here
        a_words, b_words = (_flushed(words, kind.a) for words in (a_words, b_words))
    if kind.result is F64:
        a_words = _negated_doubles(a_words, op.flag("neg", 0))
        b_words = _negated_doubles(b_words, op.flag("neg", 1))
        c_words = _negated_doubles(c_words, op.flag("neg", 2))

    # These three pick other lanes, unless they have another use.
    has_patterns = not kind.is_sparse and kind.result is not F64 and "f8f6f4" not in op.name
    shared, leader, pattern = (op.setting(name) if has_patterns else 0 for name in ("cbsz", "abid", "blgp"))
    if not leader < 1 << shared <= blocks:
        raise Unsupported(f"{op.name} has no such blocks to broadcast")
    if kind.is_sparse:
        packed = shape._replace(depth=kind.depth // 2)
        key = op.setting("abid") if not op.setting("cbsz") else 0
        elements, positions = layouts.mfma_factor(packed, a_bits), layouts.mfma_factor(packed, U2.bits)
        a = _sparse_factor(op, a_words, elements, positions, kind.a, key)
    else:
        a = gather(a_words, layouts.mfma_factor(shape, a_bits, shared=shared, leader=leader), kind.a)
    b = gather(b_words, layouts.mfma_factor(shape, b_bits, pattern=pattern), kind.b)
    if op.name.startswith("v_mfma_scale"):
        a, b = _scaled(op, a, shape, 0), _scaled(op, b, shape, 1)

    layout = layouts.mfma_result(shape, result_bits)
    d = _product(op, kind, a, b, gather(c_words, layout, kind.result), blocks)
    op.write_words("vdst", matrices.spread(d, layout, kind.result))


def _flushed(words: Sequence[Value], type: Type) -> list[Value]:
    return [pack([floats.flush(word.part(n, type)) for n in (0, 1)], 16) for word in words]


def _negated_doubles(words: Sequence[Value], is_negated: bool) -> list[Value]:
    return [word ^ 1 << 31 if is_negated and n % 2 else word for n, word in enumerate(words)]


def _scaled(op: Operation, factor: Matrix, shape: Shape, index: int) -> Matrix:
    """Each lane has the scale of its own elements in one byte. Of a constant, the exponent counts."""
    slot, byte = f"scale_src{index}", op.flag("op_sel", index) + 2 * op.flag("op_sel_hi", index)
    scales = op.word(slot) >> (F32.fraction if isinstance(op.operand(slot), Immediate) else 8 * byte)
    layout = layouts.mfma_factor(shape._replace(depth=shape.depth // _SCALED_TOGETHER), E8M0.bits)
    return matrices.scale(factor, gather([scales], layout, E8M0))


# RDNA.


def _signed_factor(op: Operation, index: int, type: Type) -> list[Value]:
    """`neg_lo` and `neg_hi` negate the floats in the low and the high halves of the registers."""
    words = _factor_words(op, index)
    if type.bits != 16:
        return words
    signs = op.flag("neg_lo", index) << 15 | op.flag("neg_hi", index) << 31
    return [word ^ signs for word in words]


def _signed_addend(op: Operation, kind: Kind) -> list[Value]:
    """Here `neg_hi` takes the magnitude."""
    words = _addend_words(op, kind)
    if kind.result.kind != "float" or kind.is_sparse:
        return words
    signs = 0x8000_8000 if kind.result.bits == 16 else F32.sign
    cleared, flipped = (signs if op.flag(name, 2) else 0 for name in ("neg_hi", "neg_lo"))
    return [word & ~cleared ^ flipped for word in words]


def _wmma_of_gfx11(op: Operation, kind: Kind) -> None:
    """Each row of 16 lanes holds both factors whole, and computes a share of the rows of the result.

    A narrow result takes one half of each register.
    """
    op.setting("op_sel_hi")
    shares, bits = op.lanes // 16, kind.a.bits
    a_layout = layouts.replicated_factor(op.lanes, bits, is_shared_out=True)
    b_layout = layouts.replicated_factor(op.lanes, bits, is_shared_out=False)
    a = gather(_signed_factor(op, 0, kind.a), a_layout, kind.a)
    b = gather(_signed_factor(op, 1, kind.b), b_layout, kind.b)
    offset, layout = 16 * op.flag("op_sel", 2), layouts.shared_out_result(op.lanes)
    c = gather([word >> offset for word in _signed_addend(op, kind)], layout, kind.result)
    words = matrices.spread(_product(op, kind, a, b, c, shares), layout, kind.result)
    if kind.result.bits == 16:
        held = op.words("vdst", len(words))
        words = [insert(old, new, offset, 16) for old, new in zip(held, words, strict=True)]
    op.write_words("vdst", words)


def _wmma(op: Operation, kind: Kind) -> None:
    op.setting("op_sel_hi")
    bits, depth = kind.a.bits, kind.depth
    a_words, b_words = _signed_factor(op, 0, kind.a), _signed_factor(op, 1, kind.b)
    if kind.is_sparse:
        packed = layouts.wmma_factor(op.lanes, depth // 2, bits, width=bits)
        positions = layouts.wmma_factor(op.lanes, depth // 2, bits, width=U2.bits)
        a = _sparse_factor(op, a_words, packed, positions, kind.a, op.setting("index_key"))
        b = gather(b_words, layouts.wmma_factor(op.lanes, depth, bits, width=bits, run_bits=128), kind.b)
    else:
        layout = layouts.wmma_factor(op.lanes, depth, bits, width=bits)
        a, b = gather(a_words, layout, kind.a), gather(b_words, layout, kind.b)
    layout = layouts.wmma_result(op.lanes, kind.result.bits)
    d = _product(op, kind, a, b, gather(_signed_addend(op, kind), layout, kind.result))
    op.write_words("vdst", matrices.spread(d, layout, kind.result))
