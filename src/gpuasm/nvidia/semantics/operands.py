"""An instruction as its semantics see it: operands by slot, as typed values.

It notes each modifier and operand that is asked for. Whatever is left over makes the instruction
unsupported, so that nothing is ever ignored by mistake.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from gpuasm.emulator import effects, lanes
from gpuasm.emulator.effects import Space, Unsupported
from gpuasm.emulator.values import BOOL, FALSE, I32, TRUE, U32, U64, Type, Value, constant, join, like, select
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import BranchTarget, Constant, Immediate, Memory, Operand, Register
from gpuasm.nvidia.semantics.machine import FILES, Mode, bank_address

_Choice = TypeVar("_Choice")
_Kind = TypeVar("_Kind", bound=Operand)
Meaning = Callable[["Operation"], None]

#: By mnemonic. Each module of this package adds its own.
MEANINGS: dict[str, Meaning] = {}

_SCALES = {"X4": 4, "X8": 8, "X16": 16}
#: The descriptor of a global access only picks how it is cached, and halves are read as their whole.
_NEVER_READ = frozenset({"guard", "desc", "src1.hi", "src1.lo", "src2.hi", "src2.lo"})


def meaning(mnemonics: str) -> Callable[[Meaning], Meaning]:
    def register(function: Meaning) -> Meaning:
        MEANINGS.update(dict.fromkeys(mnemonics.split(), function))
        return function

    return register


def look_up(table: Sequence[Value | int] | Mapping[int, Value | int], index: Value) -> Value:
    """An entry that is picked at run time. One that the table lacks gives the first."""
    (_, first), *others = table.items() if isinstance(table, Mapping) else enumerate(table)
    found = like(first, U32)
    for key, entry in others:
        found = select(index == key, entry, found)
    return found


class Operation:
    def __init__(self, instruction: Instruction, generation: int, mode: int = 0) -> None:
        self.instruction = instruction
        #: Such as 90, for sm_90a.
        self.generation = generation
        self.mode = Mode.of(mode)
        self.mnemonic = instruction.mnemonic
        self.slots = instruction.slots
        self._modifiers = list(instruction.modifiers)
        #: For each slot that has been asked for, the modifiers that have not been.
        self._decorations: dict[str, set[str]] = {}

    def require_understood(self) -> None:
        if self._modifiers:
            raise Unsupported(f"the modifier .{self._modifiers[0]} of {self.mnemonic} has no semantics")
        for slot, operand in self.slots.items():
            if slot not in self._decorations:
                is_idle = slot in _NEVER_READ or (slot.startswith(("dst", "pdst")) and not self.wants(slot))
            else:
                is_idle = not self._decorations[slot]
            if not is_idle:
                raise self.refusal(operand)

    def refusal(self, operand: Operand) -> Unsupported:
        return Unsupported(f"the operand {operand.text} of {self.mnemonic} has no semantics")

    # Modifiers.

    def has(self, modifier: str) -> bool:
        if modifier not in self._modifiers:
            return False
        self._modifiers.remove(modifier)
        return True

    def allow(self, modifiers: Iterable[str]) -> None:
        """Accepts modifiers that change no result."""
        self._modifiers = [each for each in self._modifiers if each not in modifiers]

    def choice(self, choices: Mapping[str, _Choice], default: _Choice | None = None) -> _Choice:
        """What the first modifier among `choices` stands for. Without a default, there must be one."""
        for modifier in self._modifiers:
            if modifier in choices:
                self._modifiers.remove(modifier)
                return choices[modifier]
        if default is None:
            raise Unsupported(f"this kind of {self.mnemonic} has no semantics")
        return default

    def word(self, names: str, default: str | None = None) -> str:
        """The first modifier among `names`."""
        return self.choice({name: name for name in names.split()}, default)

    def marked(self, slot: str, modifier: str) -> bool:
        """Whether an operand has a modifier, such as `neg` or `H1`."""
        self.operand(slot, Operand)
        is_marked = modifier in self._decorations[slot]
        self._decorations[slot].discard(modifier)
        return is_marked

    def mark(self, slot: str, choices: Mapping[str, _Choice], default: _Choice) -> _Choice:
        return next((choices[name] for name in choices if self.marked(slot, name)), default)

    # Sources.

    def operand(self, slot: str, kind: type[_Kind]) -> _Kind:
        operand = self.slots.get(slot)
        if operand is None:
            raise Unsupported(f"this form of {self.mnemonic} has no semantics")
        if not isinstance(operand, kind):
            raise self.refusal(operand)
        if slot not in self._decorations:
            self._decorations[slot] = set(operand.modifiers) - {"reuse"}
        return operand

    def ignore(self, *slots: str) -> None:
        """Accepts operands that change no result."""
        self._decorations.update({slot: set() for slot in slots})

    def sources(self) -> list[str]:
        return [slot for slot in ("src0", "src1", "src2") if slot in self.slots]

    def number(self, slot: str) -> int:
        return self.operand(slot, Immediate).bits

    def read(self, slot: str, type: Type = U32) -> Value:
        """A source of 32 or 64 bits, with its sign or its bits changed as its modifiers say."""
        return self.signed(slot, self.plain(slot, type))

    def signed(self, slot: str, value: Value) -> Value:
        """Applies a source's modifiers to a value that was taken from it."""
        if self.marked(slot, "abs"):
            value = abs(value)
        if self.marked(slot, "neg"):
            value = -value
        return ~value if self.marked(slot, "inv") else value

    def plain(self, slot: str, type: Type = U32) -> Value:
        operand = self.operand(slot, Operand)
        if isinstance(operand, Immediate):
            # A 64-bit integer has the sign that it is printed with.
            is_extended = type.bits == 64 and type.kind != "float"
            return constant(int(operand.typed) if is_extended else operand.bits, type)  # type: ignore[arg-type]
        words = self.words(slot, type.bits // 32)
        return (join(*words) if len(words) == 2 else words[0]).view(type)

    def words(self, slot: str, count: int) -> list[Value]:
        operand = self.operand(slot, Operand)
        if isinstance(operand, Constant):
            return effects.load(Space.CONSTANT, self.constant_address(slot), 4 * count)
        return self._registers(self.operand(slot, Register), count)

    def truth(self, slot: str) -> Value:
        """A predicate, or the sign of a register."""
        register = self.operand(slot, Register)
        if self.marked(slot, "SIGN"):
            return self.plain(slot, I32) < 0
        if register.file not in ("P", "UP"):
            raise self.refusal(register)
        value = TRUE if register.number is None else FILES[register.file][register.number]
        return ~value if self.marked(slot, "not") else value

    def truth_or(self, slot: str, default: Value) -> Value:
        return self.truth(slot) if slot in self.slots else default

    def require(self, slot: str, expected: Value) -> None:
        """Refuses the instruction unless an operand has its usual value."""
        if slot in self.slots:
            value = self.truth(slot) if expected.type is BOOL else self.read(slot)
            if value.known != expected.known:
                raise self.refusal(self.slots[slot])

    def carries(self, is_extended: bool) -> list[Value]:
        """The carries in, as 0 or 1."""
        slots = [slot for slot in ("psrc0", "psrc1") if is_extended and slot in self.slots]
        return [self.truth_or(slot, FALSE).to(U32) for slot in slots]

    def address(self, slot: str = "addr", space: str = "") -> Value:
        """Of 64 bits if one of its registers is a pair, and else of 32."""
        memory = self.operand(slot, Memory)
        if memory.space != space:
            raise self.refusal(memory)
        type = U64 if any(register.count == 2 for register in memory.registers) else U32
        total = constant(0, type)
        for register in memory.registers:
            if not set(register.modifiers) <= {"64", "U32", "reuse", *_SCALES} or register.count > 2:
                raise self.refusal(memory)
            words = self._registers(register, register.count)
            term = join(*words) if len(words) == 2 else words[0].to(type)
            total += term * next((_SCALES[each] for each in register.modifiers if each in _SCALES), 1)
        return total + memory.offset

    def bracketed(self, slot: str, count: int) -> list[Value]:
        """`count` registers, from the one in an operand's brackets up. They hold more than an address."""
        memory = self.operand(slot, Memory)
        if len(memory.registers) != 1 or memory.offset:
            raise self.refusal(memory)
        return self._registers(memory.registers[0], count)

    def constant_address(self, slot: str) -> Value:
        operand = self.operand(slot, Constant)
        if not isinstance(operand.bank, int):
            raise self.refusal(operand)
        index = self._registers(operand.index, 1)[0] if operand.index else constant(0)
        return join(index + operand.offset, bank_address(operand.bank) >> 32)

    def target(self) -> Value:
        """Where in memory the operand `target` points."""
        distance = self.operand("target", BranchTarget).address - self.instruction.address
        return lanes.instruction_address() + distance

    def _registers(self, register: Register, count: int) -> list[Value]:
        if register.file not in ("R", "UR", "B"):
            raise self.refusal(register)
        if register.number is None:
            return [constant(0)] * count
        return [FILES[register.file][register.number + n] for n in range(count)]

    # Results.

    def wants(self, slot: str) -> bool:
        """Whether a result goes anywhere: it has a slot, which is not `RZ` or `PT`."""
        operand = self.slots.get(slot)
        return isinstance(operand, Register) and operand.name not in ("RZ", "URZ", "PT", "UPT")

    def write(self, value: Value, slot: str = "dst") -> None:
        self.write_words([value.low, value.high] if value.type.bits == 64 else [value], slot)

    def write_words(self, words: Sequence[Value], slot: str = "dst") -> None:
        if not self.wants(slot):
            return
        register = self.operand(slot, Register)
        file = FILES.get(register.file)
        if not file or register.number is None or (file.type is BOOL) != (words[0].type is BOOL):
            raise self.refusal(register)
        for n, word in enumerate(words):
            file[register.number + n] = word
