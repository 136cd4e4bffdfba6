"""Arithmetic on pairs of 16-bit floats."""

from gpuasm.emulator import floats
from gpuasm.emulator.values import BF16, F16, F32, TRUE, Type, Value, constant, like, pack, select
from gpuasm.nvidia.semantics.integers import COMBINATIONS, set_predicates
from gpuasm.nvidia.semantics.operands import Operation, meaning
from gpuasm.nvidia.semantics.reals import COMPARISONS, Mode, bound
from gpuasm.nvidia.semantics.tensor_maps import NAN_FILL

#: Which half of a source goes to the low position and to the high one.
_SWIZZLES = {"H0_H0": (0, 0), "H1_H1": (1, 1), "H1_H0": (0, 1)}


def _format(op: Operation) -> Type:
    return BF16 if op.has("BF16_V2") else F16


def _plain_halves(op: Operation, slot: str, type: Type) -> list[Value]:
    word = op.plain(slot)
    if op.marked(slot, "F32"):
        return [floats.convert(word.view(F32), type, floats.Rounding.ZERO)] * 2
    if op.marked(slot, "H0_NH1"):
        return [word.part(0, type), -word.part(1, type)]
    return [word.part(index, type) for index in op.mark(slot, _SWIZZLES, (0, 1))]


def _signed_halves(op: Operation, slot: str, halves: list[Value]) -> list[Value]:
    if op.marked(slot, "abs"):
        halves = [abs(half) for half in halves]
    return [-half for half in halves] if op.marked(slot, "neg") else halves


def _terms(op: Operation, type: Type) -> list[tuple[Value, ...]]:
    """The low half of each source, and the high half of each."""
    sources = [_signed_halves(op, slot, _plain_halves(op, slot, type)) for slot in op.sources()]
    return list(zip(*sources, strict=True))


def rectified(value: Value) -> Value:
    """Zero for what is negative. A NaN stays."""
    zero = constant(0, value.type)
    return select(value <= zero, zero, value)


def _shortcut(mnemonic: str, terms: tuple[Value, ...], is_widened: bool) -> Value | None:
    """Compilers load constants and widen halves by adding to -0, which changes no number."""
    type = terms[0].type
    known = [term.known for term in terms]
    if mnemonic == "HFMA2" and known[:2] == [type.sign, 0] and known[2] is not None:
        is_number = known[2] & ~type.sign <= type.infinity
        return terms[2] if is_number else None
    if mnemonic == "HADD2" and is_widened and type.sign in known:
        return terms[1 - known.index(type.sign)]
    return None


@meaning("HADD2 HMUL2 HFMA2")
def arithmetic(op: Operation) -> None:
    """With `.F32`, the result is the low one, as a single. With `.OOB`, a tensor copy's NaN gives zero."""
    op.allow({"MMA"})  # the unit that does it
    op.require("psrc0", TRUE)
    mode, is_rectified, is_widened = Mode.of(op), op.has("RELU"), op.has("F32")
    knows_filling = op.has("OOB")
    results = []
    for terms in _terms(op, _format(op)):
        result = None if any(mode) else _shortcut(op.mnemonic, terms, is_widened)
        if result is None:
            result = mode.compute(op.mnemonic, terms)
        if knows_filling:
            for term in terms:
                result = select(term.bits == NAN_FILL, constant(0, result.type), result)
        results.append(rectified(result) if is_rectified else result)
    op.write(floats.convert(results[0], F32) if is_widened else pack(results, 16))


def _comparisons(op: Operation, type: Type) -> list[Value]:
    test, mode = op.choice(COMPARISONS), Mode.of(op)
    return [test(mode.taken(a), mode.taken(b)) for a, b in _terms(op, type)]


@meaning("HSETP2")
def compare(op: Operation) -> None:
    low, high = _comparisons(op, _format(op))
    if op.has("H_AND"):
        set_predicates(op, low & high, ~(low & high))
    else:
        set_predicates(op, low, high)


@meaning("HSET2")
def compare_to_numbers(op: Operation) -> None:
    type, combine, other = _format(op), op.choice(COMBINATIONS), op.truth("psrc0")
    yes = like(1.0, type).bits if op.has("BF") else 0xFFFF
    op.write(pack([select(combine(holds, other), yes, 0) for holds in _comparisons(op, type)], 16))


@meaning("HMNMX2 VHMNMX")
def least_or_most(op: Operation) -> None:
    type, is_least = _format(op), op.truth("psrc0")
    keeps_nan, mixes_signs, mode = op.has("NAN"), op.has("XORSIGN"), Mode.of(op)
    plain = {slot: _plain_halves(op, slot, type) for slot in op.sources()}
    signed = [_signed_halves(op, slot, halves) for slot, halves in plain.items()]
    results = []
    for index in range(2):
        signs = [halves[index] for halves in plain.values()] if mixes_signs else []
        results.append(bound(is_least, [mode.taken(halves[index]) for halves in signed], keeps_nan, signs))
    op.write(pack(results, 16))
