"""Typed expressions that have a value in each lane, and the integer and bit primitives.

Nothing is computed here but constants: an expression is a tree, which is lowered or printed later. It is
uniform, and computed once a warp, if all its leaves are. Integers wrap, and their type says whether a shift,
a comparison or a widening is signed. A shift by the width or more leaves only zeros or copies of the sign.
"""

import operator
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeAlias


@dataclass(frozen=True, eq=False)
class Type:
    name: str
    bits: int
    kind: Literal["truth", "unsigned", "signed", "float"]
    #: A float's bits after the point.
    fraction: int = 0
    #: Which of its highest codes are not numbers: those of IEEE 754, only the last (`nan`), or `none`.
    #: With `fnuz`, which only matrices can hold, the NaN takes the place of -0 and the bias is one more.
    specials: Literal["ieee", "nan", "none", "fnuz"] = "ieee"

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    @property
    def sign(self) -> int:
        return 1 << self.bits - 1

    @property
    def infinity(self) -> int:
        """The bits of an IEEE float's positive infinity, which are the mask of its exponent."""
        return self.sign - (1 << self.fraction)

    @property
    def quiet_nan(self) -> int:
        """The bits of the usual NaN: the whole exponent, and the top bit of the fraction."""
        return self.sign - (1 << self.fraction) // 2

    def __repr__(self) -> str:
        return self.name


BOOL = Type("bool", 32, "truth")
U32, I32 = Type("u32", 32, "unsigned"), Type("i32", 32, "signed")
U64, I64 = Type("u64", 64, "unsigned"), Type("i64", 64, "signed")
F32, F64 = Type("f32", 32, "float", 23), Type("f64", 64, "float", 52)
#: A narrower float lies in the low bits of a word, and the others are zero.
F16, BF16, TF32 = Type("f16", 16, "float", 10), Type("bf16", 16, "float", 7), Type("tf32", 19, "float", 10)
E5M2, E4M3 = Type("e5m2", 8, "float", 2), Type("e4m3", 8, "float", 3, "nan")
E3M2, E2M3 = Type("e3m2", 6, "float", 2, "none"), Type("e2m3", 6, "float", 3, "none")
E2M1 = Type("e2m1", 4, "float", 1, "none")
STRUCT_FORMATS = {F16: "<e", F32: "<f", F64: "<d"}

#: A Python number stands for a constant of the type of the value beside it.
Like: TypeAlias = "Value | int | float"


class Value:
    """A primitive applied to arguments. `detail` is what else it needs, such as a constant's bits."""

    __slots__ = ("arguments", "detail", "primitive", "type")

    def __init__(self, primitive: str, type: Type, arguments: tuple["Value", ...] = (), detail: Any = None):
        self.primitive = primitive
        self.type = type
        self.arguments = arguments
        self.detail = detail

    @property
    def known(self) -> int | None:
        """Its bits, if it is a constant."""
        return self.detail if self.primitive == "constant" else None

    def view(self, type: Type) -> "Value":
        """The same bits as another type. A narrow float takes the lowest."""
        if type is self.type:
            return self
        if (type.bits > 32) != (self.type.bits > 32):
            raise TypeError(f"{self.type} cannot be seen as {type}")
        if type.bits < self.type.bits:
            return self.part(0, type)
        return _retyped(self, type)

    @property
    def bits(self) -> "Value":
        """The same bits as an unsigned integer."""
        return self.view(U64 if self.type.bits > 32 else U32)

    @property
    def signed(self) -> "Value":
        return self.view(I64 if self.type.bits > 32 else I32)

    def to(self, type: Type) -> "Value":
        """An integer cut or extended to another width, or a truth as 0 or 1. See `floats.convert`."""
        if "float" in (type.kind, self.type.kind):
            raise TypeError("floats are converted by floats.convert")
        if self.type is BOOL:
            return select(self, constant(1, U32), 0).to(type)
        if type.bits == self.type.bits:
            return self.view(type)
        if type.bits < self.type.bits:
            return self.low.view(type)
        return join(self, self >> 31 if self.type is I32 else 0).view(type)

    @property
    def low(self) -> "Value":
        """The low word of a 64-bit value."""
        return _word(self, 0)

    @property
    def high(self) -> "Value":
        return _word(self, 1)

    def field(self, offset: "Value | int", width: int, signed: bool = False) -> "Value":
        """`width` bits from `offset` up, extended to the width of this value. They must lie inside it."""
        size = self.bits.type.bits
        if signed:
            return self.signed << (size - width - offset) >> (size - width)
        if isinstance(offset, int) and offset + width == size:
            return self.bits >> offset
        return self.bits >> offset & (1 << width) - 1

    def part(self, index: int, type: Type) -> "Value":
        """One of the narrow floats that are packed in a word, counted from the low end."""
        return _retyped(self.field(index * type.bits, type.bits), type)

    def bit(self, index: "Value | int") -> "Value":
        """Whether one bit is set."""
        return self.bits & constant(1, self.bits.type) << index != 0

    # fmt: off
    def __add__(self, other: Like) -> "Value": return _binary("add", self, other)
    def __radd__(self, other: Like) -> "Value": return _binary("add", self, other)
    def __sub__(self, other: Like) -> "Value": return _binary("sub", self, other)
    def __rsub__(self, other: Like) -> "Value": return _binary("sub", like(other, self.type), self)
    def __mul__(self, other: Like) -> "Value": return _binary("mul", self, other)
    def __rmul__(self, other: Like) -> "Value": return _binary("mul", self, other)
    def __truediv__(self, other: Like) -> "Value": return _binary("div", self, other)
    def __rtruediv__(self, other: Like) -> "Value": return _binary("div", like(other, self.type), self)
    def __floordiv__(self, other: Like) -> "Value": return _binary("div", self.bits, other)
    def __mod__(self, other: Like) -> "Value": return self.bits - self // other * other
    def __and__(self, other: Like) -> "Value": return _binary("and", self, other)
    def __rand__(self, other: Like) -> "Value": return _binary("and", self, other)
    def __or__(self, other: Like) -> "Value": return _binary("or", self, other)
    def __ror__(self, other: Like) -> "Value": return _binary("or", self, other)
    def __xor__(self, other: Like) -> "Value": return _binary("xor", self, other)
    def __rxor__(self, other: Like) -> "Value": return _binary("xor", self, other)
    def __invert__(self) -> "Value": return _binary("xor", self, self.type.mask)
    def __lshift__(self, count: "Value | int") -> "Value": return _shift("shl", self, count)
    def __rlshift__(self, value: int) -> "Value": return _shift("shl", constant(value, U32), self)
    def __rshift__(self, count: "Value | int") -> "Value": return _shift("shr", self, count)
    def __rrshift__(self, value: int) -> "Value": return _shift("shr", constant(value, U32), self)
    def __lt__(self, other: Like) -> "Value": return _compare("lt", self, other)
    def __le__(self, other: Like) -> "Value": return _compare("le", self, other)
    def __gt__(self, other: Like) -> "Value": return _compare("lt", like(other, self.type), self)
    def __ge__(self, other: Like) -> "Value": return _compare("le", like(other, self.type), self)
    def __eq__(self, other: Like) -> "Value": return _compare("eq", self, other)  # type: ignore[override]
    def __ne__(self, other: Like) -> "Value": return ~_compare("eq", self, other)  # type: ignore[override]
    # fmt: on

    def __neg__(self) -> "Value":
        """For a float, only the sign bit changes."""
        if self.type.kind == "float":
            return _named("neg", _retyped(self.bits ^ self.type.sign, self.type), self)
        return 0 - self

    def __abs__(self) -> "Value":
        if self.type.kind == "float":
            return _named("abs", _retyped(self.bits & self.type.sign - 1, self.type), self)
        return _named("abs", select(self.signed < 0, -self, self), self)

    def __bool__(self) -> bool:
        raise TypeError("a lane's value is not known yet; use select() or when()")

    def __repr__(self) -> str:
        parts = self.arguments if self.detail is None else (*self.arguments, self.detail)
        return f"{self.primitive}.{self.type}({', '.join(map(repr, parts))})"


def constant(bits: int, type: Type = U32) -> Value:
    """The value with these bits, even of a float."""
    return Value("constant", type, (), bits & type.mask)


TRUE, FALSE = constant(-1, BOOL), constant(0, BOOL)


def like(given: Like, type: Type) -> Value:
    """`given` as a value of `type`. A number keeps its meaning, and a value of the same width its bits."""
    if isinstance(given, Value):
        if given.type.bits != type.bits or (given.type is BOOL) != (type is BOOL):
            raise TypeError(f"{given.type} is used as {type}")
        return given.view(type)
    if type is BOOL:
        return TRUE if given else FALSE
    if type.kind != "float":
        if isinstance(given, float):
            raise TypeError(f"{given} is used as {type}")
        return constant(given, type)
    if type is BF16:
        return constant(int.from_bytes(struct.pack("<f", given), "little") >> 16, type)
    return constant(int.from_bytes(struct.pack(STRUCT_FORMATS[type], given), "little"), type)


_Arguments = ParamSpec("_Arguments")


def idiom(build: Callable[_Arguments, Value]) -> Callable[_Arguments, Value]:
    """Marks a function that is made of primitives, so that pseudocode shows a call of it and not its body."""

    @wraps(build)
    def marked(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Value:
        return _named(build.__name__.lstrip("_"), build(*arguments, **options), *arguments, *options.values())

    return marked


def select(condition: Value, chosen: Like, otherwise: Like) -> Value:
    """`chosen` in the lanes where `condition` holds. Two Python numbers give a `U32`."""
    type = next((each.type for each in (chosen, otherwise) if isinstance(each, Value)), U32)
    condition, chosen, otherwise = like(condition, BOOL), like(chosen, type), like(otherwise, type)
    if condition.known is not None:
        return chosen if condition.known else otherwise
    return Value("select", type, (condition, chosen, otherwise))


def join(low: "Value | int", high: "Value | int") -> Value:
    """The `U64` with these words."""
    low, high = like(low, U32), like(high, U32)
    if low.known is not None and high.known is not None:
        return constant(low.known | high.known << 32, U64)
    return Value("join", U64, (low, high))


@idiom
def pack(parts: Sequence[Value], width: int) -> Value:
    """A word of the low `width` bits of each part, the first lowest."""
    word = constant(0)
    for index, part in enumerate(parts):
        has_spare_bits = part.type.bits > width and (index + 1) * width < 32
        word |= (part.field(0, width) if has_spare_bits else part.bits) << index * width
    return word


def minimum(a: Value, b: Like) -> Value:
    """For floats, a number wins over a NaN, and -0 is less than +0."""
    b = like(b, a.type)
    if a.type in (U64, I64):
        return _named("minimum", select(a < b, a, b), a, b)
    return _binary("min", a, b)


def maximum(a: Value, b: Like) -> Value:
    b = like(b, a.type)
    if a.type in (U64, I64):
        return _named("maximum", select(a < b, b, a), a, b)
    return _binary("max", a, b)


@idiom
def clamp(value: Value, least: Like, most: Like) -> Value:
    """A NaN gives `least`."""
    return minimum(maximum(value, least), most)


def clamp_to_bits(value: Value, bits: int, signed: bool) -> Value:
    """The nearest integer that fits in so many bits."""
    least = -(1 << bits - 1) if signed else 0
    return clamp(value, least, least + (1 << bits) - 1)


@idiom
def count_ones(value: Value) -> Value:
    if value.type.bits == 64:
        return count_ones(value.low) + count_ones(value.high)
    return Value("count_ones", U32, (value.bits,))


@idiom
def leading_zeros(value: Value) -> Value:
    """Zero has as many as its width."""
    if value.type.bits == 64:
        return select(value.high == 0, leading_zeros(value.low) + 32, leading_zeros(value.high))
    return Value("leading_zeros", U32, (value.bits,))


@idiom
def reverse_bits(value: Value) -> Value:
    if value.type.bits == 64:
        return join(reverse_bits(value.high), reverse_bits(value.low))
    return Value("reverse_bits", U32, (value.bits,))


def truth_table(table: int, a: Value, b: Value, c: Value) -> Value:
    """The bitwise function that gives `table` for 0xF0, 0xCC and 0xAA, as a short expression."""
    return _from_table(table & 0xFF, (a, like(b, a.type), like(c, a.type)), a.type)


def _from_table(table: int, inputs: tuple[Value, ...], type: Type) -> Value:
    if not inputs:
        return constant(-table, type)
    half = 1 << len(inputs) - 1
    ones = (1 << half) - 1
    first, if_set, if_clear = inputs[0], table >> half, table & ones

    def rest(part: int) -> Value:
        return _from_table(part, inputs[1:], type)

    if if_set == if_clear:
        return rest(if_set)
    if if_clear == 0:
        return first & rest(if_set)
    if if_set == 0:
        return ~first & rest(if_clear)
    if if_set == ones:
        return first | rest(if_clear)
    if if_clear == ones:
        return ~first | rest(if_set)
    if if_set ^ if_clear == ones:
        return first ^ rest(if_clear)
    return first & rest(if_set) | ~first & rest(if_clear)


def widened(value: Value) -> Value:
    """A narrow float as the single that equals it. Any other value stays."""
    return Value("widen", F32, (value,)) if value.type.bits < 32 else value


_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: a // b if b else -1,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "shl": lambda a, count: a << min(count, 64),
    "shr": operator.rshift,
    "eq": operator.eq,
    "lt": operator.lt,
    "le": operator.le,
}
_COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor"})
#: The right operand that changes nothing, and the one that is the result whatever the left is.
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1, "and": -1, "or": 0, "xor": 0}
_ABSORBING = {"mul": 0, "and": 0, "or": -1}


def _number(value: Value) -> int:
    bits: int = value.detail
    return bits - (bits & value.type.sign) * 2 if value.type.kind == "signed" else bits


def _binary(primitive: str, a: Value, other: Like) -> Value:
    type = a.type
    b = like(other, type)
    if type.kind == "float":
        if type.bits < 32:
            raise TypeError(f"{type} has no operators; use gpuasm.emulator.floats, or widen it")
        return Value(primitive, type, (a, b))
    if a.primitive == "constant":
        if b.primitive == "constant":
            return constant(_FOLDS[primitive](_number(a), _number(b)), type)
        if primitive in _COMMUTATIVE:
            a, b = b, a
    if b.primitive == "constant":
        if primitive in _NEUTRAL and b.detail == _NEUTRAL[primitive] & type.mask:
            return a
        if primitive in _ABSORBING and b.detail == _ABSORBING[primitive] & type.mask:
            return b
        if primitive == a.primitive == "xor" and a.arguments[1].known == b.detail:
            return a.arguments[0]
    return Value(primitive, type, (a, b))


def _shift(primitive: str, value: Value, given: "Value | int") -> Value:
    count = like(given, U32)
    if count.known == 0 or value.known == 0:
        return value
    if value.known is not None and count.known is not None:
        return constant(_FOLDS[primitive](_number(value), count.known), value.type)
    return Value(primitive, value.type, (value, count))


def _compare(primitive: str, a: Value, other: Like) -> Value:
    b = like(other, a.type)
    if a.type.kind != "float" and a.known is not None and b.known is not None:
        return TRUE if _FOLDS[primitive](_number(a), _number(b)) else FALSE
    return Value(primitive, BOOL, (widened(a), widened(b)))


def _retyped(value: Value, type: Type) -> Value:
    if value.primitive == "constant":
        return constant(value.detail, type)
    inner = value.arguments[0] if value.primitive == "view" else value
    return inner if inner.type is type else Value("view", type, (inner,))


def _word(value: Value, index: int) -> Value:
    if value.type.bits != 64:
        raise TypeError(f"{value.type} has no halves")
    inner = value.arguments[0] if value.primitive == "view" else value
    if inner.primitive == "constant":
        return constant(inner.detail >> 32 * index)
    if inner.primitive == "join":
        return inner.arguments[index]
    return Value("word", U32, (inner,), index)


def _named(name: str, meaning: Value, *arguments: object) -> Value:
    if meaning.primitive == "constant":
        return meaning
    return Value("idiom", meaning.type, (meaning,), (name, arguments))
