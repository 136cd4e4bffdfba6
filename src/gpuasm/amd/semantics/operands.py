"""The operands and settings of an instruction, as words.

It notes each one that is asked for. Whatever is left over makes the instruction unsupported, so that nothing
is ever ignored by mistake.
"""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from gpuasm.amd.semantics import machine
from gpuasm.amd.semantics.machine import EXEC, M0, SCC, VCC, Mode, Wave
from gpuasm.emulator import effects, lanes
from gpuasm.emulator.effects import File, Unsupported
from gpuasm.emulator.values import U32, U64, Value, constant, join, select
from gpuasm.isa.notation import Setting
from gpuasm.isa.operands import Immediate, Operand, Register

#: These slots repeat what a meaning reads or writes by name.
_IMPLICIT = frozenset({"exec", "vcc", "scc", "m0"})
#: These settings choose how memory is cached, which changes no result.
_CACHING = frozenset({"glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th", "scope"})
#: These modifiers tell only how a number is encoded.
_SPELLINGS = frozenset({"lit", "lit64"})
#: A setting changes nothing if it is false, or has its value here.
_NEUTRAL = {"omod": 1, "dst_sel": "DWORD", "src0_sel": "DWORD", "src1_sel": "DWORD"}
_LAST_OF_WINDOW = (1 << 32) - 1
_APERTURES = {
    "src_shared_base": machine.SHARED_WINDOW,
    "src_shared_limit": machine.SHARED_WINDOW + _LAST_OF_WINDOW,
    "src_private_base": machine.LOCAL_WINDOW,
    "src_private_limit": machine.LOCAL_WINDOW + _LAST_OF_WINDOW,
}
#: After `s_set_gpr_idx_on`, the bit of `m0` that says whether its low byte is added to a slot's register.
_INDEX_ENABLES = {"src0": 12, "src1": 13, "src2": 14, "vdst": 15}


class Operands:
    def __init__(
        self, name: str, slots: Mapping[str, Operand], settings: Mapping[str, Setting], wave: Wave
    ) -> None:
        self.name = name
        self.slots = slots
        self.settings = settings
        self.chip, self.lanes, self.mode = wave
        #: By slot, what is added to the number of its register as the wave runs.
        self.indices: dict[str, Value] = {}
        self._unread = set(settings) - _CACHING
        #: For each slot that has been asked for, the modifiers that have not been.
        self._modifiers: dict[str, set[str]] = {}

    def require_understood(self) -> None:
        for name in sorted(self._unread):
            value = self.settings[name]
            is_set = any(value) if isinstance(value, tuple) else bool(value)
            if is_set and value != _NEUTRAL.get(name):
                raise Unsupported(f"the modifier {name} of {self.name} has no semantics")
        for slot in self.slots:
            was_asked_for = slot in self._modifiers
            if self._modifiers.get(slot) or not (was_asked_for or slot in _IMPLICIT):
                raise self.refusal(slot)

    def refusal(self, slot: str) -> Unsupported:
        return Unsupported(f"the operand {self.slots[slot].text} of {self.name} has no semantics")

    def ignore(self, *slots: str) -> None:
        """Accepts operands that change no result."""
        self._modifiers |= {slot: set() for slot in slots}

    def setting(self, name: str, default: Any = 0) -> Any:
        self._unread.discard(name)
        return self.settings.get(name, default)

    def flag(self, name: str, index: int) -> bool:
        """One element of a setting such as `op_sel:[0,1,0]`. The last is the destination's."""
        flags = self.setting(name, ())
        return bool(flags) and index < len(flags) and bool(flags[index])

    def operand(self, slot: str) -> Operand:
        if slot not in self.slots:
            raise Unsupported(f"this form of {self.name} has no semantics")
        self._modifiers.setdefault(slot, set(self.slots[slot].modifiers) - _SPELLINGS)
        return self.slots[slot]

    def marked(self, slot: str, modifier: str) -> bool:
        """Whether an operand has a modifier, such as `neg` or `h`."""
        is_marked = modifier in self.operand(slot).modifiers
        self._modifiers[slot].discard(modifier)
        return is_marked

    def has(self, slot: str) -> bool:
        """Whether an optional operand is there, and is neither `off` nor `null`."""
        if slot not in self.slots:
            return False
        operand = self.operand(slot)
        return operand.name != "null" if isinstance(operand, Register) else isinstance(operand, Immediate)

    def count(self, slot: str) -> int:
        """The registers that an operand spans."""
        operand = self.operand(slot)
        return operand.count if isinstance(operand, Register) else 1

    def register(self, slot: str) -> Register:
        operand = self.operand(slot)
        if not isinstance(operand, Register):
            raise self.refusal(slot)
        return operand

    def number(self, slot: str) -> int:
        operand = self.operand(slot)
        if not isinstance(operand, Immediate):
            raise self.refusal(slot)
        return operand.bits

    # Reading.

    def word(self, slot: str) -> Value:
        return self.words(slot, 1)[0]

    def pair(self, slot: str) -> Value:
        return join(*self.words(slot, 2))

    def words(self, slot: str, count: int) -> list[Value]:
        operand = self.operand(slot)
        if isinstance(operand, Immediate):
            return [constant(operand.bits >> 32 * n) for n in range(count)]
        if not isinstance(operand, Register):
            raise self.refusal(slot)
        if operand.name == "null":
            return [constant(0)] * count
        if operand.name.startswith("src_") and count <= 2:
            return split(self._status(slot, operand.name))[:count]
        file, first = self._locate(slot)
        return [file[first + n] for n in range(count)]

    def lane_mask(self, file: File) -> Value:
        """`vcc` or `exec`, with a bit for each lane."""
        return join(file[0], file[1]) if self.lanes == 64 else file[0]

    def truth(self, slot: str) -> Value:
        """Whether each lane's bit of a mask is set."""
        return lanes.lanes_of(self.pair(slot) if self.lanes == 64 else self.word(slot))

    def _status(self, slot: str, name: str) -> Value:
        """The 64 bits of a source that is no register."""
        if name in _APERTURES:
            return constant(_APERTURES[name], U64)
        if name == "src_scc":
            return SCC[0].to(U64)
        if name in ("src_vccz", "src_execz"):
            return (self.lane_mask(VCC if name == "src_vccz" else EXEC) == 0).to(U64)
        raise self.refusal(slot)

    def _locate(self, slot: str) -> tuple[File, Value]:
        register = self.register(slot)
        if register.name in machine.NAMED:
            file, first = machine.NAMED[register.name]
            return file, constant(first)
        if register.number is None or register.file not in machine.FILES:
            raise self.refusal(slot)
        file, index = machine.FILES[register.file], constant(register.number)
        if self.mode.has(Mode.INDEXES_REGISTERS) and self.name.startswith("v_") and not file.uniform:
            index += select(M0[0].bit(_INDEX_ENABLES[slot]), M0[0] & 0xFF, 0)
        return file, index + self.indices.get(slot, 0)

    # Writing.

    def write_words(self, slot: str, words: Sequence[Value]) -> None:
        """A scalar register is written even if no lane is on."""
        if not self.has(slot):
            return
        file, first = self._locate(slot)
        with effects.every_lane() if file.uniform else nullcontext():
            for n, word in enumerate(words):
                file[first + n] = word

    def write_truth(self, slot: str, condition: Value) -> None:
        """Writes a lane mask. The bits of lanes that are off become 0."""
        self.write_words(slot, split(lanes.ballot(condition))[: self.lanes // 32])


def split(value: Value) -> list[Value]:
    """The words of a value, the low one first."""
    return [value.low, value.high] if value.type.bits == 64 else [value.view(U32)]


def joined(words: Sequence[Value]) -> Value:
    """The inverse of `split`."""
    return join(*words) if len(words) == 2 else words[0]


def insert(word: Value, part: Value, offset: int, width: int) -> Value:
    """The word with `width` of its bits replaced by the low bits of `part`."""
    mask = (1 << width) - 1 << offset
    return word & ~mask | part.bits << offset & mask
