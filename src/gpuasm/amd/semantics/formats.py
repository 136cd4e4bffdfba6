"""The formats of operands, as the names of operations spell them."""

from typing import NamedTuple

from gpuasm.emulator.values import BF16, F16, F32, F64, I32, I64, U32, U64, Type, Value, clamp_to_bits


class Format(NamedTuple):
    """`bits` bits, which are computed with as a `type`. A narrow integer is extended to a word."""

    bits: int
    type: Type

    @property
    def is_float(self) -> bool:
        return self.type.kind == "float"

    @property
    def is_signed(self) -> bool:
        return self.type.kind == "signed"

    def part(self, word: Value, index: int = 0) -> Value:
        """One of the numbers that are packed in a word, counted from the low end."""
        if self.bits >= 32:
            return word.view(self.type)
        if self.is_float:
            return word.part(index, self.type)
        return word.field(index * self.bits, self.bits, self.is_signed)

    def saturated(self, value: Value) -> Value:
        """The nearest number in this format to a wider integer."""
        return clamp_to_bits(value, self.bits, self.is_signed).to(self.type)


FORMATS = {
    **{f"{kind}{bits}": Format(bits, U32) for kind in "bu" for bits in (4, 8, 16, 24, 32)},
    **{f"i{bits}": Format(bits, I32) for bits in (4, 8, 16, 24, 32)},
    "b64": Format(64, U64),
    "u64": Format(64, U64),
    "i64": Format(64, I64),
    **{type.name: Format(type.bits, type) for type in (F16, BF16, F32, F64)},
}
B16, B32 = FORMATS["b16"], FORMATS["b32"]
HALF, SINGLE = FORMATS["f16"], FORMATS["f32"]
