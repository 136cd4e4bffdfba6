"""Prints the emulator's values as expressions, in the manner of C."""

import struct
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from gpuasm.emulator.effects import File
from gpuasm.emulator.values import BF16, BOOL, F32, F64, I32, STRUCT_FORMATS, U32, U64, Type, Value

# How tightly a formula binds, loosest first.
CHOICE, COMPARISON, OR, XOR, AND, SHIFT, SUM, PRODUCT, UNARY, ATOM = range(10)
_OPERATORS = {
    "add": ("+", SUM), "sub": ("-", SUM), "mul": ("*", PRODUCT), "div": ("/", PRODUCT),
    "and": ("&", AND), "or": ("|", OR), "xor": ("^", XOR), "shl": ("<<", SHIFT), "shr": (">>", SHIFT),
    "lt": ("<", COMPARISON), "le": ("<=", COMPARISON), "eq": ("==", COMPARISON),
}  # fmt: skip
_LEAVES = {
    "lane_id": "lane", "active": "active_lanes", "every": "all_lanes", "address": "pc", "old": "old",
}  # fmt: skip
_STATES = {"block.x": "block_x", "block.y": "block_y", "block.z": "block_z", "live": "live_lanes"}
_NAMES = {"minimum": "min", "maximum": "max", "fma_to_odd": "fma", "whole": "round", "lanes_of": "lane_bit"}
#: The last argument of these is the set of lanes that are on, which goes without saying.
_AMONG_LANES = ("ballot", "first", "scatter", "match")
_SIGNLESS = ("add", "sub", "mul", "and", "or", "xor", "shl")
_ASSOCIATIVE = ("&", "|", "^")
_CONVERSIONS = ("convert", "widen", "narrow")
_LARGEST_DECIMAL, _LARGEST_SIGNED_DECIMAL = 64, 2048


class Formula(NamedTuple):
    text: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def parts(value: Value) -> Sequence[Value]:
    """The values that the formula of this one is made of."""
    if value.primitive == "idiom":
        given = (each if isinstance(each, list | tuple) else [each] for each in value.detail[1])
        return [each for group in given for each in group if isinstance(each, Value)]
    return value.arguments[:-1] if value.primitive in _AMONG_LANES else value.arguments


def bare(value: Value) -> Value:
    return value.arguments[0] if value.primitive == "view" else value


def register_of(value: Value) -> tuple[File, int] | None:
    value = bare(value)
    index = value.arguments[0].known if value.primitive == "register" else None
    return None if index is None else (value.detail, index)


def registers(file: File, first: int, count: int) -> str:
    if count == 1:
        return file.name(first)
    return file.prefix if count == file.count else f"{file.prefix}[{first}:{first + count - 1}]"


class Printer:
    """Prints values. `names` has a name for some, by their `id`, and `results` for some effects' words."""

    def __init__(self, names: Mapping[int, str], results: Mapping[int, Sequence[str]]) -> None:
        self._names = names
        self._results = results

    def text(self, value: Value) -> str:
        """The formula of a value of which only the bits count, as in an assignment."""
        value = value if id(value) in self._names else bare(value)
        if value.primitive in _CONVERSIONS and id(value) not in self._names:
            return self._conversion(value).text
        return self.formula(value, is_signless=True).text

    def words(self, words: Sequence[Value]) -> str:
        """The formula of several words that form one value, the lowest first."""
        place = register_of(words[0])
        if place and all(register_of(word) == (place[0], place[1] + n) for n, word in enumerate(words)):
            return registers(*place, len(words))
        sources = list(map(bare, words))
        kinds = {each.primitive for each in sources}
        if kinds == {"loaded"} and len({id(each.detail[0]) for each in sources}) == 1:
            whole, *own = self._results[id(sources[0].detail[0])]
            if [each.detail[1] for each in sources] == list(range(len(own))):
                return whole
        is_pair = kinds == {"word"} and [each.detail for each in sources] == [0, 1]
        if is_pair and sources[0].arguments[0] is sources[1].arguments[0]:
            return self.text(sources[0].arguments[0])
        texts = list(map(self.text, words))
        return texts[0] if len(texts) == 1 else f"{{{', '.join(texts)}}}"

    def formula(self, value: Value, *, is_signless: bool = False) -> Formula:
        """With `is_signless`, nothing depends on whether the result is signed."""
        if id(value) in self._names:
            return Formula(self._names[id(value)])
        if is_signless and value.type.kind != "float":
            if value.primitive == "view" and value.arguments[0].type.kind != "float":
                return self.formula(value.arguments[0], is_signless=True)
            if value.primitive in _SIGNLESS and not _is_unary(value) and not _masks_twice(value):
                return self._operation(value.primitive, *value.arguments, is_signless=True)
        return self.spelled_out(value)

    def spelled_out(self, value: Value) -> Formula:
        arguments, detail = value.arguments, value.detail
        match value.primitive:
            case "constant":
                return _constant(detail, value.type)
            case "register":
                index = arguments[0].known
                name = f"{detail}[{self.text(arguments[0])}]" if index is None else detail.name(index)
                return Formula(name)
            case "view":
                return self._view(arguments[0], value.type)
            case "join":
                return self._join(*arguments)
            case "word":
                return Formula(f"{self.formula(arguments[0]).within(ATOM)}.{'hi' if detail else 'lo'}")
            case "loaded":
                return Formula(self._results[id(detail[0])][1 + detail[1]])
            case "state":
                return Formula(_STATES.get(detail, detail))
            case "select":
                return self._select(*arguments)
            case "idiom":
                return self._idiom(*detail)
            case "xor" if _is_unary(value):
                return self.inverse(arguments[0])
            case "sub" if _is_unary(value):
                return Formula(f"-{self.formula(arguments[1]).within(ATOM)}", UNARY)
            case "and" if _masks_twice(value):
                return self.formula(arguments[0])
            case "shr" if signed_part(value) and id(arguments[0]) not in self._names:
                return self._signed_part(value)
            case "fma_to_odd" if is_one(arguments[1]):
                return self._operation("add", arguments[0], arguments[2])
            case "convert" if value.type is F64 and arguments[0].type is F32:
                return self.formula(_unwidened(value))
            case name if name in _LEAVES:
                return Formula(_LEAVES[name])
            case name if name in _CONVERSIONS:
                return self._conversion(value)
            case name if name in _OPERATORS and not detail:
                return self._operation(name, *arguments)
        return self._call(value.primitive, [*parts(value), *_options(detail)])

    def inverse(self, value: Value) -> Formula:
        if value.primitive == "eq" and id(value) not in self._names:
            return _binary("!=", COMPARISON, *map(self.formula, value.arguments))
        return Formula(f"{'!' if value.type is BOOL else '~'}{self.formula(value).within(ATOM)}", UNARY)

    def _view(self, inner: Value, type: Type) -> Formula:
        """Registers are unsigned words, so a type is shown where it is another."""
        is_typed = inner.type.kind != "unsigned"
        if type in (U32, U64) and not is_typed:
            return self.formula(inner)
        if type.bits < 32 and id(inner) not in self._names:  # a part of a word
            is_low = inner.primitive == "and" and inner.arguments[1].known == type.mask
            is_high = inner.primitive == "shr" and inner.arguments[1].known == 32 - type.bits
            if (is_low or is_high) and inner.arguments[0].primitive != "shr":
                index = 0 if is_low else 32 // type.bits - 1
                return Formula(f"{self.formula(inner.arguments[0]).within(ATOM)}.{type}[{index}]")
        return Formula(f"{self.formula(inner).within(ATOM)}.{type}")

    def _signed_part(self, value: Value) -> Formula:
        word, dropped = value.arguments[0].arguments
        width = 32 - value.arguments[1].detail
        index = (32 - dropped.detail) // width - 1
        return Formula(f"{self.formula(bare(word)).within(ATOM)}.i{width}[{index}]")

    def _join(self, low: Value, high: Value) -> Formula:
        sign = bare(high)
        if high.known == 0:
            return self._call("u64", [low])
        if sign.primitive == "shr" and bare(sign.arguments[0]) is bare(low) and sign.arguments[1].known == 31:
            return self._call("i64", [sign.arguments[0]])
        return Formula(self.words([low, high]))

    def _select(self, condition: Value, chosen: Value, otherwise: Value) -> Formula:
        if (chosen.known, otherwise.known) == (1, 0):
            return self._call("u32", [condition])
        test, first = (self.formula(each).within(COMPARISON) for each in (condition, chosen))
        return Formula(f"{test} ? {first} : {self.formula(otherwise).text}", CHOICE)

    def _idiom(self, name: str, arguments: Sequence[object]) -> Formula:
        if name == "neg" and isinstance(arguments[0], Value):
            return Formula(f"-{self.formula(arguments[0]).within(ATOM)}", UNARY)
        if name == "pack" and arguments[1] == 32 and isinstance(arguments[0], list):
            return self.formula(arguments[0][0])
        shown = [each for each in arguments if _options(each) or not isinstance(each, Enum)]
        return self._call(name, shown)

    def _conversion(self, value: Value) -> Formula:
        return self._call(value.type.name, [_unwidened(value.arguments[0]), *_options(value.detail)])

    def _operation(self, name: str, left: Value, right: Value, *, is_signless: bool = False) -> Formula:
        symbol, binding = _OPERATORS[name]
        first, second = (self.formula(each, is_signless=is_signless) for each in (left, right))
        is_negative = right.type.kind != "float" and (right.known or 0) & right.type.sign
        if name == "add" and is_negative:
            symbol, second = "-", _constant(-right.detail & right.type.mask, U64)
        elif binding == COMPARISON and left.known is not None:
            symbol, first, second = symbol.replace("<", ">"), second, first
        return _binary(symbol, binding, first, second)

    def _call(self, name: str, arguments: Sequence[object]) -> Formula:
        return Formula(f"{_NAMES.get(name, name)}({', '.join(map(self._argument, arguments))})")

    def _argument(self, given: object) -> str:
        if isinstance(given, Value):
            return self.formula(given).text
        if isinstance(given, list | tuple):
            return f"[{', '.join(map(self._argument, given))}]"
        if isinstance(given, Enum):
            return f"round_{given.name.lower()}"
        name = str(getattr(given, "__name__", given)).strip("_").lower()
        return _NAMES.get(name, name)


def _binary(symbol: str, binding: int, first: Formula, second: Formula) -> Formula:
    """Bitwise operations of different kinds get parentheses, since few readers know their order."""
    if binding == COMPARISON:
        least = SUM
    elif binding < SUM:
        least = UNARY
    else:
        least = binding
    head = first.text if first.binding == binding != COMPARISON else first.within(least)
    is_chain = symbol in _ASSOCIATIVE and second.binding == binding
    tail = second.text if is_chain else second.within(max(least, binding + 1))
    return Formula(f"{head} {symbol} {tail}", binding)


def _is_unary(value: Value) -> bool:
    """Whether it is an inversion or a negation."""
    left, right = value.arguments
    if value.primitive == "xor":
        return right.known == value.type.mask
    return value.primitive == "sub" and left.known == 0


def _masks_twice(value: Value) -> bool:
    inner, mask = value.arguments
    is_masked = value.primitive == inner.primitive == "and"
    return is_masked and mask.known is not None and inner.arguments[1].known == mask.known


def signed_part(value: Value) -> bool:
    """Whether it is a byte or a half of a word, extended with its sign by two shifts."""
    if value.primitive != "shr" or value.type is not I32 or value.arguments[0].primitive != "shl":
        return False
    left, right = value.arguments[0].arguments[1].known, value.arguments[1].known
    return (left, right) in ((16, 16), (8, 24), (16, 24), (24, 24))


def _unwidened(value: Value) -> Value:
    """The emulator computes many floats by way of a double, which holds any narrower one exactly."""
    while value.primitive == "widen" or (value.primitive == "convert" and value.type is F64):
        if value.arguments[0].type.kind != "float":
            break
        value = value.arguments[0]
    return value


def is_one(value: Value) -> bool:
    """The emulator adds narrow floats with an `fma` whose second factor is 1."""
    value = _unwidened(value)
    return value.known is not None and _constant(value.known, value.type).text == "1.0"


def _options(detail: object) -> list[object]:
    """A rounding other than to the nearest, and the saturation of a narrow float."""
    if isinstance(detail, tuple):
        rounding, is_finite = detail
        return _options(rounding) + (["saturate"] if is_finite else [])
    return [detail] if isinstance(detail, Enum) and detail.value else []


def _constant(bits: int, type: Type) -> Formula:
    if type is BOOL:
        return Formula("true" if bits else "false")
    if type is BF16:
        bits, type = bits << 16, F32
    if type in STRUCT_FORMATS:
        (number,) = struct.unpack(STRUCT_FORMATS[type], bits.to_bytes(type.bits // 8, "little"))
        text = repr(number if type is F64 else float(f"{number:.9g}"))
    else:
        signed = bits - 2 * (bits & type.sign)
        number = signed if type.kind == "signed" or -_LARGEST_DECIMAL <= signed < 0 else bits
        is_small = abs(number) <= (_LARGEST_SIGNED_DECIMAL if type.kind == "signed" else _LARGEST_DECIMAL)
        text = str(number) if is_small else hex(number)
    return Formula(text, UNARY if text.startswith("-") else ATOM)
