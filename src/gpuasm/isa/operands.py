"""The typed operands of an instruction. Two are equal if they mean the same, whatever their place.

`native/bindings/objects.cpp` makes them, and names each of their fields.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from operator import attrgetter
from typing import ClassVar, Literal

Access = Literal["", "r", "w", "rw"]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Operand:
    """An operand of any kind. One of exactly this class is a keyword, such as `2D`, `off` or `vmcnt(0)`."""

    kind: ClassVar[str] = "keyword"
    #: As the vendor prints it.
    text: str
    #: The name of its field in the reference: `op0` and so on in SASS, `vdst` or `src0` on AMD.
    role: str = field(default="", compare=False)
    #: Its job, which stays the same whichever other operands print: `dst`, `src1`, `pdst0`, `vaddr`.
    slot: str = field(default="", compare=False)
    #: What decorates it: `neg`, `abs`, `not`, `inv`, `sext`, and suffixes such as `reuse`, `H0_H0` or `h`.
    modifiers: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text

    # `dataclass` would compile these for each class, at the start of most commands.

    def __repr__(self) -> str:
        values = ", ".join(f"{each.name}={getattr(self, each.name)!r}" for each in fields(self))
        return f"{type(self).__name__}({values})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Operand) or type(other) is not type(self):
            return NotImplemented
        return self._meaning() == other._meaning()

    def __hash__(self) -> int:
        return hash(self._meaning())

    def _meaning(self) -> tuple[object, ...]:
        kind: type = type(self)
        return _compared_fields(kind)(self)


@cache
def _compared_fields(kind: type[Operand]) -> Callable[[object], tuple[object, ...]]:
    return attrgetter(*(each.name for each in fields(kind) if each.compare))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Register(Operand):
    """One register, or `count` of them from `name` up."""

    kind: ClassVar[str] = "register"
    #: Without decoration: `R2`, `RZ`, `SR_TID.X`, `v[4:7]`, `vcc`.
    name: str
    #: `R`, `UR`, `P`, `UP`, `B`, `SB` or `SR`; `v`, `a`, `s`, `ttmp`, or `special`.
    file: str
    #: None for one that has a name instead, such as `RZ`, `PT` or `exec`.
    number: int | None
    count: int = field(default=1, compare=False)
    #: Empty where the table does not know.
    access: Access = field(default="", compare=False)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class RegisterList(Operand):
    """Registers that need not be adjacent, as in the address `[v2, v9]` of an AMD image instruction."""

    kind: ClassVar[str] = "registers"
    registers: tuple[Register, ...]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Immediate(Operand):
    """A number."""

    kind: ClassVar[str] = "immediate"
    #: As it is printed. An AMD literal is the integer of its bits.
    value: int | float
    #: The unsigned bit pattern that the operand gets. That of a double has all 64 bits.
    bits: int = field(default=0, compare=False)
    #: What those bits are in the operand's type. Two packed floats are a tuple, the low one first.
    typed: int | float | tuple[float, float] = field(default=0, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Constant(Operand):
    """`c[bank][index + offset]`. The bank of `cx[UR4][0x10]` is a register."""

    kind: ClassVar[str] = "constant"
    bank: int | Register
    index: Register | None
    offset: int


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class Memory(Operand):
    """A SASS address: the sum of `registers` and `offset`."""

    kind: ClassVar[str] = "memory"
    #: The word before the address's own bracket, as in `tmem[UR4]`. Mostly there is none.
    space: str
    #: The register of `desc[UR4]`.
    descriptor: Register | None
    registers: tuple[Register, ...]
    offset: int


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class BranchTarget(Operand):
    """A code address that the instruction holds as a distance from itself."""

    kind: ClassVar[str] = "target"
    address: int


def registers_in(operand: Operand) -> list[Register]:
    """The operand itself if it is a register, or else those inside its brackets."""
    parts: Sequence[object] = (operand,)
    if isinstance(operand, Constant):
        parts = operand.bank, operand.index
    elif isinstance(operand, Memory):
        parts = operand.descriptor, *operand.registers
    elif isinstance(operand, RegisterList):
        parts = operand.registers
    return [part for part in parts if isinstance(part, Register)]
