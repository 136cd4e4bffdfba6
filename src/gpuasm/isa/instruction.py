"""A decoded instruction. It holds only its place in the code; all else is computed on request."""

import builtins
from collections.abc import Iterator
from itertools import repeat
from operator import sub
from typing import NamedTuple, Protocol

from gpuasm.isa.codec import Codec


class Registers(NamedTuple):
    """The names of the registers that an instruction reads and writes, one for each register."""

    read: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()


class Vendor(Protocol):
    """What only the vendor's package can tell about a valid instruction."""

    def registers(self, codec: Codec, code: bytes) -> Registers: ...


class _Code(NamedTuple):
    codec: Codec
    vendor: Vendor
    data: bytes
    address: int
    #: By form number, and last for data, whose number is -1.
    mnemonics: list[str]


class Instruction:
    """One instruction, or bytes that are none. Instructions come from `ISA.decode`, and never change."""

    __slots__ = ("_code", "_form", "_offset", "_size")

    def __init__(self, code: _Code, offset: int, size: int, form: int) -> None:
        self._code, self._offset, self._size, self._form = code, offset, size, form

    @property
    def address(self) -> int:
        return self._code.address + self._offset

    @property
    def size(self) -> int:
        return self._size

    @property
    def bytes(self) -> builtins.bytes:
        return self._code.data[self._offset : self._offset + self._size]

    @property
    def valid(self) -> bool:
        """False for data."""
        return self._form >= 0

    @property
    def text(self) -> str:
        """The vendor's text, with its guard and without scheduling prefix or semicolon."""
        return self._code.codec.engine.text(self.bytes, self.address)

    @property
    def mnemonic(self) -> str:
        """The name without modifiers, such as `IMAD` or `v_add_f32_e32`; for data, `.long` or `.byte`."""
        return self._code.mnemonics[self._form] or self.text.partition(" ")[0]

    @property
    def op_str(self) -> str:
        """The text after the mnemonic and its modifiers."""
        text = self.text
        return "".join(text.split(" ", 2)[2:]) if text[0] == "@" else text.partition(" ")[2]

    @property
    def regs_read(self) -> frozenset[str]:
        return self._registers().read

    @property
    def regs_write(self) -> frozenset[str]:
        return self._registers().written

    def _registers(self) -> Registers:
        return self._code.vendor.registers(self._code.codec, self.bytes) if self.valid else Registers()

    def _identity(self) -> tuple[object, ...]:
        return self._code.codec.arch, self._code.codec.modes, self.address, self.bytes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instruction) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Instruction {self.address:#x}: {self.text}>"


def decode(codec: Codec, vendor: Vendor, data: bytes, address: int) -> Iterator[Instruction]:
    """Every byte of `data` belongs to one of these."""
    offsets, forms, _ = codec.scan(data, address)
    code = _Code(codec, vendor, data, address, codec.mnemonics)
    return map(Instruction, repeat(code), offsets, map(sub, offsets[1:], offsets), forms)
