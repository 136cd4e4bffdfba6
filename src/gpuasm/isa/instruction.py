"""A decoded instruction. It holds only its bytes and its address; all else is computed on request."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from gpuasm.isa import _engine
from gpuasm.isa.codec import Codec, Registers, Scan, checked_address
from gpuasm.isa.control import Control

if TYPE_CHECKING:
    from gpuasm.isa.forms import Form
    from gpuasm.isa.notation import Setting
    from gpuasm.isa.operands import Operand, Register
    from gpuasm.isa.rewrite import Given

__all__ = ["Control", "Half", "Instruction", "Registers", "batch", "decode"]

#: `decode` makes this many instructions at a time.
_BATCH = 128


class Half(NamedTuple):
    """One of the two operations of a dual instruction. Its slots lack their final `x` or `y`."""

    mnemonic: str
    slots: Mapping[str, Operand]


class Instruction:
    """One instruction, or bytes that are none. Instructions come from `ISA.decode`, and never change."""

    __slots__ = ("_address", "_bytes", "_codec", "_form")

    def __init__(self, codec: Codec, code: builtins.bytes, address: int, form: int) -> None:
        """`form` is the number of its form in the codec's table, or -1 for data."""
        self._codec = codec
        self._bytes = code
        self._address = address
        self._form = form

    @property
    def address(self) -> int:
        return self._address

    @property
    def size(self) -> int:
        return len(self._bytes)

    @property
    def bytes(self) -> builtins.bytes:
        return self._bytes

    @property
    def valid(self) -> bool:
        """False for data."""
        return self._form >= 0

    @property
    def text(self) -> str:
        """The vendor's text, with its guard and without scheduling prefix or semicolon."""
        return self._codec.engine.text(self._bytes, self._address)

    @property
    def mnemonic(self) -> str:
        """The name without modifiers, such as `IMAD` or `v_add_f32_e32`; for data, `.long` or `.byte`."""
        return self._codec.mnemonics[self._form] or (".byte" if self.size % 4 else ".long")

    @property
    def op_str(self) -> str:
        """The text after the mnemonic and its dotted modifiers."""
        return self._codec.reader.op_str(self._bytes, self._address)

    @property
    def guard(self) -> Register | None:
        """The predicate after the `@` of a SASS instruction. It has the modifier `not` for `@!P0`."""
        return self._codec.reader.guard(self._bytes, self._address)

    @property
    def modifiers(self) -> tuple[str, ...]:
        """`("E", "64")` for `LDG.E.64`; on AMD what follows the operands, such as `("offset:16", "glc")`."""
        return self._codec.reader.modifiers(self._bytes, self._address)

    @property
    def operands(self) -> tuple[Operand, ...]:
        """Those that are printed, in order."""
        return self._codec.reader.operands(self._bytes, self._address)

    @property
    def slots(self) -> Mapping[str, Operand]:
        """Every operand by its slot, with those that the text omits or implies."""
        return self._codec.reader.slots(self._bytes, self._address)

    @property
    def settings(self) -> Mapping[str, Setting]:
        """An AMD instruction's modifiers and wait counters by name, with the defaults that do not print."""
        return self._codec.settings(self._bytes, self._form) if self.valid else {}

    @property
    def halves(self) -> tuple[Half, ...]:
        """The two operations of an AMD dual instruction. Any other instruction has none."""
        second = self._codec.reader.second_mnemonic(self._bytes, self._address)
        if not second:
            return ()
        first_slots = {}
        second_slots = {}
        for slot, operand in self.slots.items():
            if slot.endswith("x"):
                first_slots[slot[:-1]] = operand
            elif slot.endswith("y"):
                second_slots[slot[:-1]] = operand
            else:  # the literal and the implicit registers are shared
                first_slots[slot] = second_slots[slot] = operand
        return Half(self.mnemonic, first_slots), Half(second, second_slots)

    @property
    def control(self) -> Control | None:
        """None on AMD, and for data."""
        return self._codec.notation.control(int.from_bytes(self._bytes, "little")) if self.valid else None

    @property
    def form(self) -> Form | None:
        """Its entry in the reference. None for data."""
        from gpuasm.isa.forms import catalog_of

        return catalog_of(self._codec).form_of(self._form, self._bytes) if self.valid else None

    @property
    def regs_read(self) -> frozenset[str]:
        return self._registers().read

    @property
    def regs_write(self) -> frozenset[str]:
        return self._registers().written

    def replace(
        self,
        *,
        guard: str | Register | None = None,
        mnemonic: str | None = None,
        modifiers: Sequence[str] | None = None,
        operands: Sequence[Given] | Mapping[int, Given] | None = None,
        target: int | None = None,
        address: int | None = None,
        control: Control | None = None,
    ) -> Instruction:
        """A copy with these parts changed, which has been through the assembler. Raises `AsmError`.

        All else stays: the scheduling, the bits that the text hides, and the address that a branch goes to.
        `operands` are all of them, or some by position. The guard `""` is none.
        """
        from gpuasm.isa.rewrite import Changes, rewrite

        address = self._address if address is None else checked_address(address)
        changes = Changes(address, guard, mnemonic, modifiers, operands, target, control)
        return next(decode(self._codec, rewrite(self._codec, self._bytes, self._address, changes), address))

    def _registers(self) -> Registers:
        return self._codec.registers(self._bytes) if self.valid else Registers()

    def _identity(self) -> tuple[object, ...]:
        return self._codec.arch, self._codec.modes, self._address, self._bytes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instruction) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[object, ...]:
        return Instruction, (self._codec, self._bytes, self._address, self._form)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Instruction {self._address:#x}: {self.text}>"


def decode(codec: Codec, data: bytes, address: int) -> Iterator[Instruction]:
    """Every byte of `data` belongs to one of these."""
    scan = codec.scan(data, address)
    starts = range(0, len(scan.forms), _BATCH)
    return chain.from_iterable(batch(codec, data, address, scan, start, start + _BATCH) for start in starts)


def batch(codec: Codec, data: bytes, address: int, scan: Scan, start: int, stop: int) -> list[Instruction]:
    """The items from `start` to `stop` of code that has been scanned."""
    codes, addresses = _engine.split(data, address, scan.offsets[start : stop + 1])
    forms = scan.forms[start:stop].tolist()
    return _engine.make_each(
        Instruction, len(codes), is_acyclic=True, _codec=codec, _bytes=codes, _address=addresses, _form=forms
    )
