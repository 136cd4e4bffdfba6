"""A decoded instruction. It holds only its place in the code; all else is computed on request."""

import builtins
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from operator import sub
from typing import TYPE_CHECKING, NamedTuple, Protocol

from gpuasm.isa.codec import Codec, checked_address

if TYPE_CHECKING:
    from gpuasm.isa.forms import Catalog, Form
    from gpuasm.isa.notation import Line, Notation
    from gpuasm.isa.operands import Operand, Register
    from gpuasm.isa.rewrite import Given


class Registers(NamedTuple):
    """The names of the registers that an instruction reads and writes, one for each register."""

    read: frozenset[str] = frozenset()
    written: frozenset[str] = frozenset()


class Control(NamedTuple):
    """The scheduling fields of a SASS instruction."""

    #: Cycles before the warp's next instruction may issue.
    stall: int
    #: Whether the scheduler should prefer another warp next: the `Y` of the prefix.
    yields: bool
    #: The scoreboards that are released once the sources have been read, and the results written.
    read_barrier: int | None
    write_barrier: int | None
    #: Bit n makes it wait for scoreboard n.
    wait_mask: int
    #: Bit n keeps source slot n in the reuse cache.
    reuse: int


class Vendor(Protocol):
    """What only the vendor's package can tell about a valid instruction."""

    @property
    def notation(self) -> "Notation": ...

    def catalog(self, codec: Codec) -> "Catalog": ...

    def registers(self, codec: Codec, code: bytes) -> Registers: ...

    def warn_about(self, codec: Codec, line: str, address: int) -> None:
        """Issues the warnings that the line would get in a source."""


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
    def guard(self) -> "Register | None":
        """The predicate after the `@` of a SASS instruction. It has the modifier `not` for `@!P0`."""
        if not (text := self._line().guard.text[1:] if self.valid else ""):
            return None
        from gpuasm.isa.operands import predicate

        return predicate(text)

    @property
    def modifiers(self) -> tuple[str, ...]:
        """`("E", "64")` for `LDG.E.64`; on AMD what follows the operands, such as `("offset:16", "glc")`."""
        return tuple(each.text.removeprefix(".") for each in self._line().modifiers) if self.valid else ()

    @property
    def operands(self) -> tuple["Operand", ...]:
        """Those that are printed, in order."""
        code = self._code
        return code.vendor.notation.operands(code.codec, self.bytes, self.address) if self.valid else ()

    @property
    def control(self) -> Control | None:
        """None on AMD, and for data."""
        return (
            self._code.vendor.notation.control(int.from_bytes(self.bytes, "little")) if self.valid else None
        )

    @property
    def form(self) -> "Form | None":
        """Its entry in the reference. None for data."""
        code = self._code
        return code.vendor.catalog(code.codec).form_of(self._form, self.bytes) if self.valid else None

    def replace(
        self,
        *,
        guard: "str | Register | None" = None,
        mnemonic: str | None = None,
        modifiers: Sequence[str] | None = None,
        operands: "Sequence[Given] | Mapping[int, Given] | None" = None,
        target: int | None = None,
        address: int | None = None,
        control: Control | None = None,
    ) -> "Instruction":
        """A copy with these parts changed, which has been through the assembler. Raises `AsmError`.

        All else stays: the scheduling, the bits that the text hides, and the address that a branch goes to.
        `operands` are all of them, or some by position. The guard `""` is none.
        """
        from gpuasm.isa.rewrite import Changes, rewrite

        code, address = self._code, self.address if address is None else checked_address(address)
        changes = Changes(address, guard, mnemonic, modifiers, operands, target, control)
        data = rewrite(code.codec, code.vendor, self, changes)
        return next(decode(code.codec, code.vendor, data, address))

    def _line(self) -> "Line":
        return self._code.vendor.notation.split(self._code.codec, self.bytes, self.text)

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

    def __reduce__(self) -> tuple[object, ...]:
        """A copy holds its own bytes, and not all the code around them."""
        return _alone, (self._code.codec, self._code.vendor, self.bytes, self.address, self._form)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Instruction {self.address:#x}: {self.text}>"


def _alone(codec: Codec, vendor: Vendor, data: bytes, address: int, form: int) -> Instruction:
    return Instruction(_Code(codec, vendor, data, address, codec.mnemonics), 0, len(data), form)


def decode(codec: Codec, vendor: Vendor, data: bytes, address: int) -> Iterator[Instruction]:
    """Every byte of `data` belongs to one of these."""
    offsets, forms, _ = codec.scan(data, address)
    code = _Code(codec, vendor, data, address, codec.mnemonics)
    return map(Instruction, repeat(code), offsets, map(sub, offsets[1:], offsets), forms)
