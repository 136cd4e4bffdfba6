"""An instruction as its meaning sees it: typed sources, and a typed result.

All that an encoding adds to an operation happens here, so that a meaning need not know of it: the choice of a
byte, a half or another lane, signs, denormal modes, the output multiplier and the clamp.
"""

from collections.abc import Callable, Mapping

from gpuasm.amd.semantics import dpp
from gpuasm.amd.semantics.formats import B32, Format
from gpuasm.amd.semantics.machine import EXEC, Mode, Wave
from gpuasm.amd.semantics.operands import Operands, insert, joined, split
from gpuasm.emulator import effects, floats, lanes
from gpuasm.emulator.effects import Unsupported
from gpuasm.emulator.floats import Rounding
from gpuasm.emulator.values import F16, F32, F64, I32, I64, TRUE, Value, constant, pack, select
from gpuasm.isa.instruction import Instruction
from gpuasm.isa.operands import Immediate, Operand

#: The offset and width of what SDWA selects.
_FIELDS = {
    **{f"BYTE_{n}": (8 * n, 8) for n in range(4)},
    **{f"WORD_{n}": (16 * n, 16) for n in range(2)},
    "DWORD": (0, 32),
}
#: On gfx9, these keep the upper half of their destination although they have no `op_sel`.
_KEEP_UPPER_HALF = frozenset({"v_mac_f16", "v_madak_f16", "v_madmk_f16"})
_FLOATS = {16: F16, 32: F32, 64: F64}


class Operation(Operands):
    def __init__(self, name: str, slots: Mapping[str, Operand], instruction: Instruction, wave: Wave) -> None:
        super().__init__(name, slots, instruction.settings, wave)
        self.instruction = instruction
        #: The formats that its name gives to its result and to its sources.
        self.result = self.format = B32
        self.is_scalar = name.startswith("s_")
        self.destination = "sdst" if self.is_scalar else "vdst"
        self._route: dpp.Route | None = None
        #: While a packed operation is described, the results of its parts so far.
        self._parts: list[Value] | None = None

    @property
    def rounding(self) -> Rounding:
        return self.mode.rounding(self.result.type)

    def describe(self, meaning: Callable[["Operation"], None]) -> None:
        """A packed operation applies the meaning of one number to each of two."""
        self._route = dpp.route(self, lanes.lanes_of(self.lane_mask(EXEC)))
        with effects.when(self._route.is_enabled if self._route else TRUE):
            if not self.name.startswith("v_pk_"):
                meaning(self)
                return
            parts = self._parts = []
            meaning(self)
            meaning(self)
            self.write_words(self.destination, parts if self.result.bits == 32 else [pack(parts, 16)])

    @property
    def part(self) -> int:
        """Which of the two parts of a packed operation is being described."""
        return len(self._parts or ())

    # Sources.

    def slot(self, index: int) -> str:
        return f"ssrc{index}" if self.is_scalar else f"src{index}"

    def sources(self) -> list[Value]:
        return [self.source(index) for index in range(3) if self.slot(index) in self.slots]

    def source(self, index: int, format: Format | None = None) -> Value:
        """A source, by default in the format that the name gives."""
        return self.flushed(self.unflushed(index, format))

    def unflushed(self, index: int, format: Format | None = None) -> Value:
        """As `source`, but a denormal stays in any mode."""
        format = format or self.format
        if self._parts is not None:
            return self.element(index, format, self.part)
        slot = self.slot(index)
        if format.bits == 64:
            value = self.fetch(index, 2).view(format.type)
            is_short_literal = value.known is not None and not value.known >> 32
            if format.is_signed and is_short_literal:
                value = value.low.signed.to(I64)
            return self.signed(slot, value)
        word = self.fetch(index)
        if f"{slot}_sel" in self.settings:
            word = word.field(*_FIELDS[self.setting(f"{slot}_sel")], signed=self.marked(slot, "sext"))
        is_high = format.bits == 16 and self.is_high(slot, index)
        return self.signed(slot, format.part(word, is_high), format.bits)

    def fetch(self, index: int, count: int = 1) -> Value:
        """All bits of a source. With DPP, the first source comes from another lane."""
        value = joined(self.words(self.slot(index), count))
        return self._route.fetch(value) if self._route and index == 0 else value

    def element(self, index: int, format: Format, part: int) -> Value:
        """What a source of two packed numbers gives to the low or to the high part of an operation."""
        chooser, negator = ("op_sel_hi", "neg_hi") if part else ("op_sel", "neg_lo")
        which = self.flag(chooser, index) if chooser in self.settings else part
        if format.bits == 32:
            value = split(self.fetch(index, 2))[which].view(format.type)
        else:
            value = format.part(self.fetch(index), which)
        return -value if format.is_float and self.flag(negator, index) else value

    def signed(self, slot: str, value: Value, bits: int = 64) -> Value:
        """Applies `abs` and `neg`, which take any operand for a float of its width."""
        is_absolute, is_negated = self.marked(slot, "abs"), self.marked(slot, "neg")
        if not is_absolute and not is_negated:
            return value
        real = value if value.type.kind == "float" else value.view(_FLOATS.get(bits, F32))
        real = abs(real) if is_absolute else real
        return (-real if is_negated else real).view(value.type)

    def flushed(self, value: Value) -> Value:
        is_flushed = value.type in (F16, F32, F64) and not self.mode.reads_denormals(value.type)
        return floats.flush(value) if is_flushed else value

    def accumulator(self) -> Value:
        """What the destination holds."""
        slot, format = self.destination, self.result
        if format.bits == 64:
            return self.flushed(self.pair(slot).view(format.type))
        part = self.part or (format.bits == 16 and self.is_high(slot, -1))
        return self.flushed(format.part(self.word(slot), part))

    def literal(self) -> Value:
        return self.flushed(self.format.part(self.word("literal")))

    def short_constant(self) -> Value:
        """The 16 bits that an instruction such as `s_movk_i32` holds."""
        return self.word("simm16").field(0, 16, self.format.is_signed)

    def inline_float(self, index: int) -> float | None:
        """A source such as `0.5`, whose bits depend on the format that it is read in."""
        operand = self.operand(self.slot(index))
        return operand.value if isinstance(operand, Immediate) and isinstance(operand.value, float) else None

    def terms(self) -> list[Value]:
        """The sources of an integer operation, wide enough for `write_exact` if the operation saturates."""
        return [self.exact(each) for each in self.sources()]

    def exact(self, value: Value) -> Value:
        return value.to(I64) if self.settings.get("clamp") else value

    def is_high(self, slot: str, index: int) -> bool:
        """Whether 16 bits are the upper half of their register. `index` is their flag in `op_sel`."""
        self.marked(slot, "l")
        is_selected = self.flag("op_sel", index)
        return self.marked(slot, "h") or is_selected

    # Results.

    def write_exact(self, value: Value) -> None:
        """Writes what has been computed from `terms`."""
        self.write(self.result.saturated(value) if self.setting("clamp") else value)

    def write(self, value: Value) -> None:
        if value.type.kind == "float":
            value = self.finished(value)
        if self._parts is not None:
            self._parts.append(value)
        elif value.type.bits == 64:
            self.write_words(self.destination, split(value))
        else:
            self.write_words(self.destination, [self._placed(value)])

    def finished(self, value: Value) -> Value:
        """A float result after the output multiplier, the denormal mode and the clamp."""
        type, mode = value.type, self.mode
        if type is F16 and self.format.type is F16 and mode.has(Mode.CLAMPS_OVERFLOW):
            raise Unsupported("arithmetic on halves has no semantics in the mode that clamps their overflow")
        factor = self.setting("omod", 1)
        if type in (F16, F32, F64) and not mode.writes_denormals(type):
            # The hardware ignores the multiplier in the other modes. With it, a zero loses its sign.
            if factor != 1 and not mode.has(Mode.IEEE):
                value = floats.add(floats.flush(floats.multiply(value, factor, mode.rounding(type))), 0)
            value = floats.flush(value)
        if not self.setting("clamp"):
            return value
        if self.chip.major >= 12 or mode.has(Mode.CLAMPS_NAN):
            return floats.saturate(value)
        return select(floats.is_nan(value), value, floats.saturate(value))

    def _placed(self, value: Value) -> Value:
        """The whole destination, with a result that may fill only a part of it."""
        slot, word, is_half = self.destination, value.bits, self.result.bits == 16
        if is_half and value.type.bits > 16:
            word &= 0xFFFF
        if "dst_sel" in self.settings:
            return self._selected(word)
        if not is_half or not self._keeps_other_half():
            return word
        return insert(self.word(slot), word, 16 * self.is_high(slot, -1), 16)

    def _selected(self, word: Value) -> Value:
        offset, width = _FIELDS[self.setting("dst_sel")]
        rest = self.setting("dst_unused")
        if rest == "UNUSED_SEXT":
            return word.field(0, width, signed=True).view(I32) << offset
        kept = self.word(self.destination) if rest == "UNUSED_PRESERVE" else constant(0)
        return insert(kept, word, offset, width)

    def _keeps_other_half(self) -> bool:
        if self.is_scalar or self.name.startswith("v_s_"):
            return False
        if self.chip.major == 9:
            return "op_sel" in self.settings or self.name in _KEEP_UPPER_HALF
        return self.chip.major > 9
