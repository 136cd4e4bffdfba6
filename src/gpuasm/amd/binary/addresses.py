"""Finds the addresses that code computes from its own position, which carry no relocation once linked.

Compilers reach data, functions and far branch targets like this, with other instructions between on gfx12:

    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, LOW
    s_addc_u32 s5, s5, HIGH

Tensile puts the distance in a register first. Anything else is reported as not understood.
"""

import re
from array import array
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Literal, NamedTuple

from gpuasm.amd.isa import undecoded
from gpuasm.amd.isa.facts import ADDS_TO_PC, CALLS, FINAL, READS_PC
from gpuasm.amd.isa.lengths import WORD
from gpuasm.isa import _engine
from gpuasm.isa.codec import Codec, Scan

_LOW = {"s_add_u32": 1, "s_add_co_u32": 1, "s_sub_u32": -1, "s_sub_co_u32": -1}
_HIGH = {"s_addc_u32": 1, "s_add_co_ci_u32": 1, "s_subb_u32": -1, "s_sub_co_ci_u32": -1}
_LEAVES = re.compile(r"s_(c?branch|endpgm|call|set_?pc|swap_?pc|add_pc|rfe)")
_NUMBER = re.compile(r"(?:lit(?:64)?\()?(-?(?:0x[0-9a-f]+|\d+))\)?")
_REGISTERS = re.compile(r"\b(s|ttmp)(?:(\d+)|\[(\d+):(\d+)\])")
#: How many instructions after the one that reads the counter are looked at.
_WINDOW = 256
#: The largest integer that needs no literal.
_MAX_INLINE = 64


class Operand(NamedTuple):
    """A literal of the instruction at `offset`. It holds a part of `sign * distance - bias`."""

    offset: int
    part: Literal["low", "high", "whole"]
    sign: int = 1
    bias: int = 0
    #: `lit` or `lit64`, where source must say how long the literal is and the vendor's text does not.
    size_mark: str = ""

    def expression(self, target: str, origin: str) -> str:
        """The literal in terms of two expressions, which must need no parentheses."""
        distance = f"{target} - {origin}" if self.sign > 0 else f"{origin} - {target}"
        if self.part == "high":
            return f"({distance}) >> 32"
        return f"{distance} - {self.bias}" if self.bias else distance


class PcRelative(NamedTuple):
    """An address `distance` bytes from `origin`, the end of the instruction at `offset`.

    `distance` is None where the code is not understood.
    """

    mnemonic: str
    offset: int
    origin: int
    distance: int | None = None
    operands: tuple[Operand, ...] = ()

    @property
    def has_fixed_sign(self) -> bool:
        """Whether the upper half is no literal, so that the address must stay on its side of the origin."""
        return all(operand.part == "low" for operand in self.operands)


class _Addend(NamedTuple):
    """A number that comes from a literal, and whether it is to be added (1) or subtracted (-1)."""

    literal: Operand
    value: int
    sign: int


class _Line(NamedTuple):
    offset: int
    size: int
    mnemonic: str
    operands: list[str]

    def number(self, position: int) -> int | None:
        found = _NUMBER.fullmatch(self.operands[position]) if position < len(self.operands) else None
        return int(found[1], 0) if found else None

    def touches(self, registers: list[str]) -> bool:
        return any(name in registers for operand in self.operands for name in _expand(operand))


def _expand(operand: str) -> list[str]:
    """The scalar registers that an operand names, one by one."""
    if "vcc" in operand:
        return ["vcc_lo", "vcc_hi"]
    if not (found := _REGISTERS.search(operand)):
        return []
    first, last = int(found[2] or found[3]), int(found[2] or found[4])
    return [f"{found[1]}{index}" for index in range(first, last + 1)]


@cache
def _forms(table: _engine.Table, mnemonics: tuple[str, ...]) -> list[bytes]:
    return [array("i", [form]).tobytes() for form, name in enumerate(table.names()) if name in mnemonics]


def _items(codec: Codec, scan: Scan, mnemonics: tuple[str, ...]) -> list[int]:
    """The numbers of the items with one of these mnemonics."""
    forms, items = scan.forms.tobytes(), []
    for pattern in _forms(codec.table, mnemonics):
        at = -1
        while (at := forms.find(pattern, at + 1)) >= 0:
            items += [at // len(pattern)] * (at % len(pattern) == 0)
    return sorted(items)


def has_call(codec: Codec, code: bytes | memoryview) -> bool:
    return bool(_items(codec, undecoded.scan(codec, code), CALLS))


def may_leave(codec: Codec, code: bytes | memoryview, waiting: Mapping[int, int]) -> bool:
    """Whether a function, without its padding, has a call or a jump out of it, or runs past its end.

    `waiting` holds the targets of the branches that have yet to be filled in.
    """
    scan = undecoded.scan(codec, code)
    if len(scan.forms) - 1 not in _items(codec, scan, FINAL) or _items(codec, scan, CALLS):
        return True
    return any(not 0 <= waiting.get(at, target) < len(code) for at, target in scan.targets)


def pc_relative(codec: Codec, code: memoryview, start: int, scan: Scan) -> Iterator[PcRelative]:
    """`scan` is that of `code`, which lies `start` bytes into its section."""

    def lines(first: int) -> Iterator[_Line]:
        for item in range(first, min(first + _WINDOW, len(scan.forms))):
            at, end = scan.offsets[item : item + 2]
            mnemonic, _, operands = codec.engine.text(bytes(code[at:end])).partition(" ")
            yield _Line(start + at, end - at, mnemonic, operands.split(", "))

    for item in _items(codec, scan, (*READS_PC, ADDS_TO_PC)):
        following = lines(item)
        line = next(following)
        found = PcRelative(line.mnemonic, line.offset, line.offset + line.size)
        if line.mnemonic == ADDS_TO_PC:
            yield _whole(found, line, 0)
        elif len(pair := _expand(line.operands[0])) == 2:
            yield _follow(found, pair, following)
        else:
            yield found


def _signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _whole(found: PcRelative, line: _Line, position: int) -> PcRelative:
    """One addition of 64 bits. Whether a literal of 32 is extended with its sign is clear only for a jump."""
    value, bits = line.number(position), 8 * (line.size - WORD)
    if value is None or not bits or (bits == 32 and value >> 31 and line.mnemonic != ADDS_TO_PC):
        return found
    mark = "" if line.operands[position].startswith("lit") else "lit64" if bits == 64 else "lit"
    operand = Operand(line.offset, "whole", size_mark=mark)
    return found._replace(distance=_signed(value, bits), operands=(operand,))


def _follow(found: PcRelative, pair: list[str], lines: Iterator[_Line]) -> PcRelative:
    low, high = pair
    held: dict[str, _Addend] = {}
    step: _Addend | None = None
    for line in lines:
        target, first, second = [*line.operands, "", ""][:3]
        if _LEAVES.match(line.mnemonic) or line.mnemonic.startswith("."):
            break
        if line.mnemonic == "s_add_nc_u64" and _expand(target) == _expand(first) == pair and not step:
            return _whole(found, line, 2)
        if line.mnemonic in _LOW and target == first == low and not step:
            sign = _LOW[line.mnemonic]
            if line.size > WORD and (value := line.number(2)) is not None:
                step = _Addend(Operand(line.offset, "low", sign), value, sign)
            elif second in held and held[second].sign == sign:
                step = held[second]
            else:
                break
        elif line.mnemonic in _HIGH and target == first == high and step:
            (operand, value, sign), upper = step, line.number(2)
            if upper is None or _HIGH[line.mnemonic] != sign:
                break
            operands = (operand, Operand(line.offset, "high", sign)) if line.size > WORD else (operand,)
            distance = sign * _signed(upper << 32 | value % (1 << 32), 64)
            return found._replace(distance=distance, operands=operands)
        elif line.touches(pair):
            if (line.mnemonic, target, first) != ("s_sext_i32_i16", high, high):
                break
        else:
            _track(held, line)
    return found


def _track(held: dict[str, _Addend], line: _Line) -> None:
    """Follows `s_add_i32 sN, LITERAL, 4`, and the `s_abs_i32 sN, sN` of a backward jump."""
    register, literal, bias = line.operands[0], line.number(1), line.number(2)
    before = held.get(register)
    for name in [name for name in held if line.touches([name])]:
        del held[name]
    if line.mnemonic in ("s_add_i32", "s_add_co_i32") and line.size > WORD:
        if literal is not None and bias is not None and 0 <= bias <= _MAX_INLINE:
            held[register] = _Addend(Operand(line.offset, "low", 1, bias), _signed(literal + bias, 32), 1)
    elif line.mnemonic == "s_abs_i32" and before and before.value < 0 and line.operands[1] == register:
        held[register] = _Addend(before.literal, -before.value, -1)
