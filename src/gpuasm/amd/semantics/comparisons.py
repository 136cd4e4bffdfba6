"""Comparisons. A scalar one sets `scc`, a vector one a lane mask, and `v_cmpx` sets `exec`."""

from collections.abc import Callable, Mapping

from gpuasm.amd.semantics.formats import B16, B32
from gpuasm.amd.semantics.machine import EXEC, SCC
from gpuasm.amd.semantics.operands import split
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator import effects, floats, lanes
from gpuasm.emulator.values import FALSE, TRUE, Value, idiom, select

Test = Callable[[Value, Value], Value]

_ORDERS: dict[str, Test] = {
    "f": lambda a, b: FALSE,
    "t": lambda a, b: TRUE,
    "lt": Value.__lt__,
    "le": Value.__le__,
    "eq": Value.__eq__,
    "ge": Value.__ge__,
    "gt": Value.__gt__,
}
_OF_INTEGERS: dict[str, Test] = {**_ORDERS, "ne": Value.__ne__, "lg": Value.__ne__}
#: Those that start with `n` hold for a NaN.
_OF_FLOATS: dict[str, Test] = {
    **_ORDERS,
    "tru": lambda a, b: TRUE,
    "lg": lambda a, b: (a < b) | (a > b),
    "o": lambda a, b: ~(floats.is_nan(a) | floats.is_nan(b)),
    "u": lambda a, b: floats.is_nan(a) | floats.is_nan(b),
    "nlt": lambda a, b: ~(a < b),
    "nle": lambda a, b: ~(a <= b),
    "neq": Value.__ne__,
    "nge": lambda a, b: ~(a >= b),
    "ngt": lambda a, b: ~(a > b),
    "nlg": lambda a, b: ~((a < b) | (a > b)),
}


def _named(stems: str, tests: Mapping[str, Test]) -> dict[str, Test]:
    return {f"{stem}_{name}": test for stem in stems.split() for name, test in tests.items()}


@meanings(_named("s_cmp v_cmp v_cmpx", _OF_INTEGERS), "u16 i16 u32 i32 u64 i64")
@meanings(_named("s_cmp v_cmp v_cmpx", _OF_FLOATS), "f16 f32 f64")
def compare(op: Operation, test: Test) -> None:
    _report(op, test(*op.sources()))


@meanings(_named("s_cmpk", _OF_INTEGERS), "u32 i32")
def compare_with_constant(op: Operation, test: Test) -> None:
    SCC[0] = test(op.accumulator(), op.short_constant())


@meanings({"s_bitcmp0": False, "s_bitcmp1": True}, "b32 b64")
def test_bit(op: Operation, expected: bool) -> None:
    is_set = op.source(0).bit(op.source(1, B32) & op.format.bits - 1)
    SCC[0] = is_set if expected else ~is_set


@meaning("v_cmp_class v_cmpx_class", "f16 f32 f64")
def test_class(op: Operation) -> None:
    classes = op.source(1, B16 if op.format.bits == 16 else B32)
    _report(op, classes.bit(_class_of(op.unflushed(0))))


@idiom
def _class_of(value: Value) -> Value:
    """0 and 1 are signalling and quiet NaNs. 2 to 9 run from -infinity through both zeros to +infinity."""
    type, magnitude = value.type, abs(value).bits
    infinity = floats.infinity(type).bits
    is_denormal = magnitude < 1 << type.fraction
    size = select(magnitude == 0, 0, select(is_denormal, 1, select(magnitude < infinity, 2, 3)))
    number = select(value.bit(type.bits - 1), 5 - size, 6 + size)
    return select(magnitude > infinity, select(value.bit(type.fraction - 1), 1, 0), number)


def _report(op: Operation, holds: Value) -> None:
    if op.is_scalar:
        SCC[0] = holds
        return
    op.setting("clamp")  # it asks for an exception on any NaN
    op.write_truth("sdst", holds)
    if op.name.startswith("v_cmpx"):
        mask = split(lanes.ballot(holds))
        with effects.every_lane():
            for n in range(op.lanes // 32):
                EXEC[n] = mask[n]
