"""Finds the addresses that code computes from its own position, which carry no relocation once linked.

Compilers reach data, functions and far branch targets like this, with other instructions between on gfx12:

    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, LOW
    s_addc_u32 s5, s5, HIGH

Tensile puts the distance in a register first. Anything else is reported as not understood.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from gpuasm.amd.isa import facts
from gpuasm.amd.isa.lengths import WORD
from gpuasm.isa.code import Code
from gpuasm.isa.operands import Immediate, Register

#: The largest integer that needs no literal.
_MAX_INLINE = 64


class Part(NamedTuple):
    """An instruction's literal, which holds a half of `sign * distance - bias`, or all of that."""

    instruction: int
    half: Literal["low", "high", "whole"]
    sign: int = 1
    bias: int = 0
    #: `lit` or `lit64`, where source must say how long the literal is and the vendor's text does not.
    size_mark: str = ""

    def expression(self, target: str, origin: str) -> str:
        """The literal in terms of two expressions, which must need no parentheses."""
        distance = f"{target} - {origin}" if self.sign > 0 else f"{origin} - {target}"
        if self.half == "high":
            return f"({distance}) >> 32"
        return f"{distance} - {self.bias}" if self.bias else distance


class Reference(NamedTuple):
    """The address `target`, computed from `origin`, which is the end of the `instruction` with that index.

    `target` is None, and there are no `parts`, where the code is not understood.
    """

    instruction: int
    origin: int
    target: int | None = None
    parts: tuple[Part, ...] = ()

    @property
    def has_fixed_sign(self) -> bool:
        """Whether the upper half is no literal, so that the address must stay on its side of the origin."""
        return all(part.half == "low" for part in self.parts)


class _Addend(NamedTuple):
    """A number that comes from a literal, and whether it is to be added (1) or subtracted (-1)."""

    part: Part
    value: int
    sign: int


#: A register's file and number. A pair with a name, such as `vcc`, is a file of its own.
_Register = tuple[str, int]


class _Line:
    """A scalar instruction, whose operands are in the slots `sdst`, `ssrc0` and `ssrc1`."""

    def __init__(self, code: Code, index: int) -> None:
        self.index, self.mnemonic, self.slots = index, code.mnemonic(index), code.instruction(index).slots
        #: The bytes after the first word.
        self.literal = code.bytes_of(index)[WORD:]

    def number(self, slot: str) -> int | None:
        """The bits of a literal, or the value of an inline integer."""
        operand = self.slots.get(slot)
        return operand.value if isinstance(operand, Immediate) and isinstance(operand.value, int) else None

    def registers(self, slot: str) -> tuple[_Register, ...]:
        operand = self.slots.get(slot)
        if not isinstance(operand, Register):
            return ()
        if operand.number is None:
            file = operand.name.removesuffix("_lo").removesuffix("_hi")
            first = 1 if operand.name.endswith("_hi") else 0
        else:
            file, first = operand.file, operand.number
        return tuple((file, first + step) for step in range(operand.count))

    def updates(self, *registers: _Register) -> bool:
        """Whether these are both its destination and its first source."""
        return self.registers("sdst") == self.registers("ssrc0") == registers

    def named(self) -> set[_Register]:
        return {each for slot in self.slots for each in self.registers(slot)}


def references(code: Code) -> list[Reference]:
    found = []
    for index in code.find(*facts.READS_PC, facts.ADDS_TO_PC):
        line = _Line(code, index)
        unknown = Reference(index, code.address_of(index + 1))
        pair = line.registers("sdst")
        if line.mnemonic == facts.ADDS_TO_PC:
            found.append(_add_whole(unknown, line, "ssrc0"))
        elif len(pair) == 2:
            found.append(_follow(unknown, *pair, _straight_run(code, index + 1)))
        else:
            found.append(unknown)
    return found


def _straight_run(code: Code, first: int) -> Iterator[_Line]:
    for index in range(first, code.count):
        mnemonic = code.mnemonic(index)
        if not mnemonic or mnemonic in facts.CONTROL:
            return
        yield _Line(code, index)


def _signed(value: int, bits: int) -> int:
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def _add_whole(unknown: Reference, line: _Line, slot: str) -> Reference:
    """One addition of 64 bits. Whether a literal of 32 is extended with its sign is clear only for a jump."""
    if line.number(slot) is None or not line.literal:
        return unknown
    distance = int.from_bytes(line.literal, "little", signed=True)
    is_short = len(line.literal) == WORD
    if is_short and distance < 0 and line.mnemonic != facts.ADDS_TO_PC:
        return unknown
    mark = "lit" if is_short else "lit64"
    if mark in line.slots[slot].modifiers:
        mark = ""
    return unknown._replace(
        target=unknown.origin + distance, parts=(Part(line.index, "whole", size_mark=mark),)
    )


def _follow(unknown: Reference, low: _Register, high: _Register, lines: Iterator[_Line]) -> Reference:
    held: dict[tuple[_Register, ...], _Addend] = {}
    addend: _Addend | None = None
    for line in lines:
        if not addend and line.mnemonic == facts.ADDS_WHOLE and line.updates(low, high):
            return _add_whole(unknown, line, "ssrc1")
        if not addend and line.mnemonic in facts.ADDS_LOW and line.updates(low):
            addend = _low_addend(line, held)
            if not addend:
                break
        elif addend and line.mnemonic in facts.ADDS_HIGH and line.updates(high):
            return _add_high(unknown, addend, line)
        elif line.named().isdisjoint((low, high)):
            _track(held, line)
        elif line.mnemonic != facts.EXTENDS_SIGN or not line.updates(high):
            break
    return unknown


def _low_addend(line: _Line, held: dict[tuple[_Register, ...], _Addend]) -> _Addend | None:
    sign, value = facts.ADDS_LOW[line.mnemonic], line.number("ssrc1")
    if line.literal and value is not None:
        return _Addend(Part(line.index, "low", sign), value, sign)
    addend = held.get(line.registers("ssrc1"))
    return addend if addend and addend.sign == sign else None


def _add_high(unknown: Reference, low: _Addend, line: _Line) -> Reference:
    upper = line.number("ssrc1")
    if upper is None or facts.ADDS_HIGH[line.mnemonic] != low.sign:
        return unknown
    parts = (low.part, Part(line.index, "high", low.sign)) if line.literal else (low.part,)
    distance = low.sign * _signed(upper << 32 | low.value % (1 << 32), 64)
    return unknown._replace(target=unknown.origin + distance, parts=parts)


def _track(held: dict[tuple[_Register, ...], _Addend], line: _Line) -> None:
    """Follows `s_add_i32 sN, LITERAL, 4`, and the `s_abs_i32 sN, sN` of a backward jump."""
    result = line.registers("sdst")
    before = held.get(result)
    for register in line.named():
        held.pop((register,), None)
    if line.mnemonic in facts.ADDS_SIGNED and line.literal:
        value, bias = line.number("ssrc0"), line.number("ssrc1")
        if value is not None and bias is not None and 0 <= bias <= _MAX_INLINE:
            held[result] = _Addend(Part(line.index, "low", bias=bias), _signed(value + bias, 32), 1)
    elif line.mnemonic == facts.ABSOLUTE and before and before.value < 0 and line.updates(*result):
        held[result] = _Addend(before.part, -before.value, -1)
