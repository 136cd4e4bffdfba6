"""Finds a first word of a form, which slot holds each of its operands, and what every other bit does."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from gpuasm.isa.fields import each_bit
from gpuasm.isa.grammar import bits
from gpuasm.solver.amd.layout import ANY, Format, Pattern, Slot, holding, ones
from gpuasm.solver.amd.listing import OBJECTION, Line, registers
from gpuasm.solver.amd.probing import Oracle, Trial, as_word
from gpuasm.solver.amd.spaces import ONE, space

#: The role of the constant that some opcodes always carry behind their word.
LITERAL = "literal"


class Base(NamedTuple):
    """A word of a form with its samples in place. `slots[i]` holds operand i, or is None for fixed text."""

    word: int
    line: Line
    slots: tuple[Slot | None, ...]
    #: What the assembler makes of the line.
    answer: bytes | str
    #: What the mnemonic needs at its end to assemble to this form, though it prints without.
    suffix: str = ""


@dataclass(frozen=True, slots=True)
class Survey:
    """`flips` maps each free bit to the line that flipping it gives, if that is still the same form."""

    oracle: Oracle
    format: Format
    pattern: Pattern
    word: int
    line: Line
    slots: tuple[Slot | None, ...]
    #: The word as the assembler writes it, or None if it refuses the line.
    canonical: int | None
    flips: dict[int, Line]
    #: The free bits that have no entry in `flips`.
    fixed: int
    suffix: str

    @property
    def free(self) -> int:
        return sum(self.flips)

    @property
    def ignored(self) -> int:
        """The free bits that change nothing in the text."""
        return sum(bit for bit, line in self.flips.items() if line.text == self.line.text)

    async def trials(self, words: list[int]) -> list[Trial | None]:
        return await self.oracle.trials(words, self.line)

    def same_but(self, answer: bytes | str, mask: int) -> int | None:
        """The assembler's word, if it is this form's with other bits in `mask` alone."""
        word = as_word(answer)
        if word is None or self.canonical is None or (word ^ self.canonical) & ~mask:
            return None
        return word


async def first_line(oracle: Oracle, layout: Format, pattern: Pattern) -> tuple[int, Line] | None:
    """The first of the format's seeds that decodes under `pattern`."""
    words = list(dict.fromkeys(map(pattern.put, layout.seeds)))
    for word, line in zip(words, await oracle.decode(words), strict=True):
        if line and _fits(layout, line):
            return word, line
    return None


def _fits(layout: Format, line: Line) -> bool:
    """A word with a marker for DPP or SDWA also decodes, as a shorter one, where the opcode has neither."""
    if layout.is_vector_alu and not line.name.startswith("v_"):
        return False
    if layout.is_extended:
        return line.size == layout.size and bool(line.modifiers or not line.operands)
    return line.size >= layout.size


async def find_base(oracle: Oracle, layout: Format, pattern: Pattern) -> Base | None:
    found = await first_line(oracle, layout, pattern)
    if not found:
        return None
    seed, first = found
    slots = [slot for slot in layout.slots if not slot.mask & pattern.mask]
    if first.size > layout.size:
        literal = bits(8 * layout.size, 8 * (first.size - layout.size))
        slots.append(Slot(LITERAL, literal, 0x1234, immediate=True))
    owners, samples = await _place_samples(oracle, slots, seed, first)
    words = list(dict.fromkeys(samples.put(pattern.put(each)) for each in (seed, *layout.seeds)))
    lines = await oracle.decode(words)
    usable = [
        (word, line)
        for word, line in zip(words, lines, strict=True)
        if line and line.clean and line.resembles(first)
    ]
    if not usable:
        return None
    word, line = usable[0]
    (answer,) = await oracle.encode([line.text])
    base = Base(word, line, owners, answer)
    if pattern.holds(as_word(answer)):
        return base
    return (
        await _with_suffix(oracle, layout, pattern, base)
        or await _with_other_word(oracle, pattern, base, words[1:])
        or base
    )


async def _with_suffix(oracle: Oracle, layout: Format, pattern: Pattern, base: Base) -> Base | None:
    """The assembler chose another encoding for the line; a suffix may force this one."""
    if isinstance(base.answer, bytes) and layout.is_vector_alu:
        for suffix in ("_e64", "_sdwa", "_e64_dpp"):
            (forced,) = await oracle.with_suffix(suffix).encode([base.line.text])
            if pattern.holds(as_word(forced)):
                return base._replace(answer=forced, suffix=suffix)
    return None


async def _with_other_word(oracle: Oracle, pattern: Pattern, base: Base, seeded: list[int]) -> Base | None:
    """Tries other seeds, a destination in another bank, a scalar or constant source, and `null` first."""
    words = seeded.copy()
    first = base.slots[0] if base.slots else None
    if first and isinstance(base.answer, str) and "banks" in base.answer:
        words.append(holding(first.field, first.sample + 2).put(base.word))
    for slot in base.slots:
        if slot and slot.field.width == 8 and "src" in slot.role:
            words += [slot.scalar(code).put(base.word) for code in (slot.sample, ONE)]
    null = [name.code for name in space(oracle).named(1) if name.group == "null"]
    if first:
        words += [holding(first.field, code).put(base.word) for code in null]
    for word, trial in zip(words, await oracle.trials(words, base.line), strict=True):
        if trial and pattern.holds(trial.word):
            return Base(word, trial.line, base.slots, trial.answer)
    return None


def _samples(slot: Slot) -> Iterator[Pattern]:
    """The ways to put the slot's sample in a word: as a vector register first."""
    sample = holding(slot.field, slot.sample // slot.field.scale)
    yield sample | slot.vector
    if slot.vector.mask:
        yield sample | slot.not_vector


async def _place_samples(
    oracle: Oracle, slots: list[Slot], seed: int, first: Line
) -> tuple[tuple[Slot | None, ...], Pattern]:
    """Tries each slot's samples, and sees which operand shows them."""
    tries = [(slot, sample) for slot in slots for sample in _samples(slot)]
    lines = await oracle.decode([sample.put(seed) for _, sample in tries])
    owners: list[Slot | None] = [None] * len(first.operands)
    placed: dict[Slot, Pattern] = {}
    for objected in (False, True):
        for (slot, sample), line in zip(tries, lines, strict=True):
            if not line or not line.resembles(first) or any(slot.mask & other.mask for other in placed):
                continue
            for position, (old, new) in enumerate(zip(first.operands, line.operands, strict=True)):
                is_changed = old != new and (OBJECTION in new) == objected
                if is_changed and not owners[position] and _shows(slot, new):
                    owners[position] = slot
                    # An operand that takes no numbered register still takes a constant.
                    placed[slot] = Pattern(slot.mask, slot.field.place(ONE)) if objected else sample
    return tuple(owners), reduce(or_, placed.values(), ANY)


def _shows(slot: Slot, operand: str) -> bool:
    shown = registers(operand.removeprefix("[").partition(",")[0] if slot.more else operand)
    if slot.immediate:
        return shown is None
    expected = slot.sample + 1 if slot.parity else slot.sample
    return shown is not None and shown.first == expected


def _dpp_mask(layout: Format) -> int:
    """The lane controls, whose syntax is declared and whose bits are not probed one by one."""
    if "DPP8" in layout.traits:
        return ones(layout.dpp + 8, 24) | ones(layout.dpp - 32, 2)
    return ones(layout.dpp + 8, 9) if layout.dpp else 0


async def survey(oracle: Oracle, layout: Format, pattern: Pattern, base: Base) -> Survey:
    taken = pattern.mask | _dpp_mask(layout)
    for slot in filter(None, base.slots):
        taken |= slot.mask
    free = list(each_bit(ones(0, 8 * layout.size) & ~taken))
    lines = await oracle.decode([base.word ^ bit for bit in free])
    flips = {
        bit: line
        for bit, line in zip(free, lines, strict=True)
        if line
        and line.clean
        and line.resembles(base.line)
        and (line.size, line.has_halves) == (base.line.size, base.line.has_halves)
    }
    destination = layout.slots[0].mask
    if layout.traits[0] == "VOP3" and base.line.name.startswith("v_cmpx") and not taken & destination:
        # LLVM insists on `exec` in the unused destination, but its older versions wrote zeros there.
        flips |= dict.fromkeys(each_bit(destination), base.line)
    fixed = sum(bit for bit in free if bit not in flips)
    oracle = oracle.with_suffix(base.suffix)
    canonical = as_word(base.answer)
    return Survey(
        oracle, layout, pattern, base.word, base.line, base.slots, canonical, flips, fixed, base.suffix
    )
