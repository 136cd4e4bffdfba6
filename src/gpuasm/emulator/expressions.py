"""Lowers values to the ops that compute them. See `native/emulator/op.hpp` for what an op is."""

from array import array
from collections.abc import Sequence

from gpuasm.emulator import _machine
from gpuasm.emulator.effects import Unsupported
from gpuasm.emulator.floats import Rounding
from gpuasm.emulator.frame import TEMPORARIES, WORD, Architecture
from gpuasm.emulator.lanes import STATES
from gpuasm.emulator.values import U64, Type, Value

#: Where each word of a value is: an offset in the frame, or `CONSTANT` with the word itself.
Place = tuple[int, ...]

CONSTANT = 1 << 32
ZERO, ONES = CONSTANT, CONSTANT | 0xFFFFFFFF
OPERANDS, PARAMETERS = 10, 5
OP_NUMBERS = 2 + OPERANDS + PARAMETERS

_NUMBERS = {name: number for number, name in enumerate(_machine.primitives())}
_BITWISE = frozenset({"and", "or", "xor"})
#: For these, signed and unsigned integers are alike.
_SIGNLESS = frozenset({"add", "sub", "mul", "eq", "shl"})


class Expressions:
    """The ops of one instruction so far. Each result has its own temporary, and is computed once."""

    def __init__(self, architecture: Architecture, address: int) -> None:
        self.architecture = architecture
        self.address = address
        self.uses_address = False
        self.numbers = array("q")
        #: By the `id` of each value. Whoever lowers them keeps the values alive.
        self.places: dict[int, Place] = {}
        self._results: dict[tuple[object, ...], Place] = {}
        self._used = {True: 0, False: 0}

    def emit(self, name: str, uniform: bool, operands: Sequence[int], parameters: Sequence[int] = ()) -> None:
        self.numbers.extend((_NUMBERS[name], uniform, *operands))
        self.numbers.extend([0] * (OPERANDS - len(operands)))
        self.numbers.extend(parameters)
        self.numbers.extend([0] * (PARAMETERS - len(parameters)))

    def temporaries(self, count: int, uniform: bool) -> Place:
        first = self._used[uniform]
        self._used[uniform] += count
        if first + count > TEMPORARIES:
            raise Unsupported("its description is too long")
        architecture = self.architecture
        start = architecture.uniform_temporaries if uniform else architecture.temporaries
        stride = WORD if uniform else architecture.vector
        return tuple(range(start + first * stride, start + (first + count) * stride, stride))

    def is_uniform(self, words: Sequence[int]) -> bool:
        return not any(self.architecture.first_vector <= word < CONSTANT for word in words)

    def in_every_lane(self, words: Sequence[int]) -> Place:
        """The same words, with the uniform ones copied to each lane. Constants are there already."""
        first_vector = self.architecture.first_vector
        return tuple(
            self._result("broadcast", 1, False, (word,))[0] if word < first_vector else word for word in words
        )

    def uniform(self, words: Place, lanes: Place) -> Place:
        """The same words in the first of `lanes`."""
        return tuple(
            word if self.is_uniform((word,)) else self._result("first", 1, True, (word, *lanes))[0]
            for word in words
        )

    def copy(self, word: int) -> int:
        return self._lanewise("copy", 1, [(word,)])[0]

    def place(self, value: Value) -> Place:
        found = self.places.get(id(value))
        if found is None:
            found = self.places[id(value)] = self._compute(value)
        return found

    def _compute(self, value: Value) -> Place:
        architecture, primitive, arguments = self.architecture, value.primitive, value.arguments
        match primitive:
            case "constant":
                return _constant(value.detail, _words(value.type))
            case "view" | "idiom":
                return self.place(arguments[0])
            case "register" if arguments[0].known is not None:
                return (architecture.offset(value.detail, arguments[0].known),)
            case "register":
                index = self.uniform(self.place(arguments[0]), self._active())
                operands = (architecture.starts[value.detail], *index)
                return self._result("read_indexed", 1, value.detail.uniform, operands, (value.detail.count,))
            case "join":
                return self.place(arguments[0]) + self.place(arguments[1])
            case "word":
                return (self.place(arguments[0])[value.detail],)
            case "loaded":
                effect, word = value.detail
                return (self.places[id(effect)][word],)
            case "active":
                return self._active()
            case "every":
                return _constant((1 << architecture.lanes) - 1, 2)
            case "address":
                self.uses_address = True
                return _constant(self.address, 2)
            case "add" if arguments[0].primitive == "address" and arguments[1].known is not None:
                self.uses_address = True
                return _constant(self.address + arguments[1].known & U64.mask, 2)
            case "state":
                return self._result("state", 2, True, (), (STATES.index(value.detail),))
            case "ballot":
                return self._ballot(*arguments)
            case "lanes_of" | "lane_id" | "first" | "shuffle" | "scatter" | "match":
                return self._across_lanes(primitive, [self.place(each) for each in arguments])
            case "select":
                condition, chosen, otherwise = map(self.place, arguments)
                pairs = zip(chosen, otherwise, strict=True)
                return tuple(self._lanewise("select", 1, [condition, (a,), (b,)])[0] for a, b in pairs)
            case "widen" | "narrow":
                return self._change_format(value)
        return self._fused(value) or self._arithmetic(value)

    def _active(self) -> Place:
        architecture = self.architecture
        if architecture.diverges:
            return (0, WORD if architecture.lanes > 32 else ZERO)
        return _constant((1 << architecture.lanes) - 1, 2)

    def _ballot(self, condition: Value, among: Value) -> Place:
        lanes = self.place(among)
        if condition.primitive == "lanes_of":
            mask = self.place(condition.arguments[0])
        else:
            truth = self.place(condition)
            if not self.is_uniform(truth):
                low, high = self._result("ballot", 2, False, (*truth, *lanes), is_result_uniform=True)
                return (low, high if self.architecture.lanes > 32 else ZERO)
            mask = truth * 2
        return tuple(self._bitwise("and", a, b) for a, b in zip(mask, lanes, strict=True))

    def _across_lanes(self, primitive: str, places: list[Place]) -> Place:
        if primitive == "lane_id":
            return self._result(primitive, 1, False, ())
        if primitive == "lanes_of":
            return self._result(primitive, 1, False, self.uniform(places[0], self._active()))
        if primitive == "first":
            return self.uniform(*places)
        if primitive == "match":
            return self._result(primitive, 2, False, self.in_every_lane(places[0]) + places[1])
        words: list[int] = []
        for word in self.in_every_lane(places[0]):
            if primitive == "shuffle":
                uniform = self.is_uniform(places[1])
                words += self._result(primitive, 1, uniform, (word, *places[1]), (self.architecture.lanes,))
            else:
                words += self._result(primitive, 1, False, (word, *self.in_every_lane(places[1]), *places[2]))
        return tuple(words)

    def _fused(self, value: Value) -> Place | None:
        """Some common pairs of primitives are one op."""
        if value.type.kind == "float" or len(value.arguments) != 2:
            return None
        first, second = map(_bare, value.arguments)
        if value.primitive == "add":
            return self._multiply_add(first, second) or self._multiply_add(second, first)
        if value.primitive == "xor" and first.primitive == "eq" and second.known == value.type.mask:
            compared = first.arguments[0].type
            if compared.kind != "float":
                places = [self.place(each) for each in first.arguments]
                return self._lanewise(f"ne.u{compared.bits}", 1, places)
        return None

    def _multiply_add(self, product: Value, addend: Value) -> Place | None:
        if product.primitive != "mul" or product.type.kind == "float":
            return None
        a, b = map(self.place, product.arguments)
        if product.type.bits == 32:
            return self._lanewise("mad.u32", 1, [a, b, self.place(addend)])
        if a[1] == b[1] == ZERO:
            return self._lanewise("mad_wide.u32", 2, [a[:1], b[:1], self.place(addend)])
        return None

    def _arithmetic(self, value: Value) -> Place:
        primitive, given = value.primitive, value.arguments[0].type
        places = [self.place(each) for each in value.arguments]
        if primitive in _BITWISE:
            return tuple(self._bitwise(primitive, a, b) for a, b in zip(*places, strict=True))
        rounding = value.detail or Rounding.NEAREST
        if primitive == "convert":
            name = f"{value.type}.from.{given}"
        elif primitive == "whole":
            name, rounding = f"whole.{rounding.name.lower()}", Rounding.NEAREST
        elif primitive in _SIGNLESS and given.kind != "float":
            name = f"{primitive}.u{given.bits}"
        else:
            name = f"{primitive}.{given}"
        nan = self._nan(value.type) if value.type.kind == "float" else 0
        return self._lanewise(name, _words(value.type), places, nan, rounding)

    def _bitwise(self, name: str, a: int, b: int) -> int:
        neutral = ONES if name == "and" else ZERO
        if neutral in (a, b):
            return b if a == neutral else a
        if name == "and" and ZERO in (a, b):
            return ZERO
        return self._lanewise(name, 1, [(a,), (b,)])[0]

    def _change_format(self, value: Value) -> Place:
        given = self.place(value.arguments[0])
        narrow = value.type if value.primitive == "narrow" else value.arguments[0].type
        format = narrow.fraction | (narrow.bits - 1 - narrow.fraction) << 8
        first_special = {"ieee": narrow.infinity, "nan": narrow.sign - 1, "none": narrow.sign}
        largest = first_special[narrow.specials] - 1
        if value.primitive == "widen":
            infinity = largest + 1 if narrow.specials == "ieee" else 0
            constants = [_constant(each, 1) for each in (format, largest, infinity)]
            return self._lanewise("widen", 1, [given, *constants], self._nan(value.type))
        rounding, finite = value.detail
        too_large = largest if finite or narrow.specials == "none" else largest + 1
        specials = _constant(too_large | self._nan(narrow) << 32, 2)
        return self._lanewise(
            "narrow", 1, [given, _constant(format | rounding << 16, 1), _constant(largest, 1), specials]
        )

    def _nan(self, type: Type) -> int:
        usual = type.quiet_nan if type.specials == "ieee" else type.sign - 1
        return self.architecture.nans.get(type, usual)

    def _lanewise(self, name: str, words: int, places: list[Place], nan: int = 0, rounding: int = 0) -> Place:
        key = (name, rounding, *places)
        if key in self._results:
            return self._results[key]
        uniform = all(map(self.is_uniform, places))
        result = self._results[key] = self.temporaries(words, uniform)
        operands = [result[0], result[-1]]
        for place in places:
            place = place if uniform else self.in_every_lane(place)
            operands += (place[0], place[-1])
        if rounding:
            self.emit("rounding", True, (), (rounding,))
        self.emit(name, uniform, operands, (nan & 0xFFFFFFFF, nan >> 32))
        if rounding:
            self.emit("rounding", True, (), (Rounding.NEAREST,))
        return result

    def _result(
        self,
        name: str,
        words: int,
        uniform: bool,
        operands: Place,
        parameters: tuple[int, ...] = (),
        is_result_uniform: bool = False,
    ) -> Place:
        """Emits an op, once, whose first operands are the words of its result. Returns those words."""
        key = (name, operands, parameters)
        if key not in self._results:
            self._results[key] = self.temporaries(words, uniform or is_result_uniform)
            self.emit(name, uniform, self._results[key] + operands, parameters)
        return self._results[key]


def _bare(value: Value) -> Value:
    """The same bits, without the names and types that were put around them."""
    while value.primitive in ("view", "idiom"):
        value = value.arguments[0]
    return value


def _words(type: Type) -> int:
    return 2 if type.bits > 32 else 1


def _constant(bits: int, words: int) -> Place:
    low = CONSTANT | bits & 0xFFFFFFFF
    return (low,) if words == 1 else (low, CONSTANT | bits >> 32)
