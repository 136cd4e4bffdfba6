"""Finds the forms of one opcode: its variants, and the modes in which each exists."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from gpuasm.amd.isa.modes import TRUE16, WAVE64
from gpuasm.amd.isa.processors import Processor
from gpuasm.isa.fields import each_bit
from gpuasm.isa.grammar import Arm, Form, choice
from gpuasm.solver.amd import alu_formats, forms, memory_formats
from gpuasm.solver.amd.forms import Solved
from gpuasm.solver.amd.layout import Format, Pattern, each_value, holding
from gpuasm.solver.amd.listing import Line, registers
from gpuasm.solver.amd.probing import Oracle, accepted, as_word
from gpuasm.solver.amd.survey import Base, find_base, first_line, survey


@dataclass(frozen=True, slots=True)
class Modes:
    """An oracle for each setting of the mode bits in `mask`."""

    chip: Processor
    mask: int
    oracles: dict[int, Oracle]

    @classmethod
    def of(cls, chip: Processor) -> "Modes":
        mask = 0
        if len(chip.wave_sizes) > 1:
            mask |= WAVE64
        if chip.major >= 11:
            mask |= TRUE16
        memo: dict[Hashable, object] = {}
        oracles = {modes: Oracle(chip, _features(mask, modes), memo) for modes in each_value(mask)}
        return cls(chip, mask, oracles)


def _features(mask: int, modes: int) -> str:
    features = []
    if mask & WAVE64:
        features.append("+wavefrontsize64" if modes & WAVE64 else "+wavefrontsize32")
    if mask & TRUE16:
        features.append("+real-true16" if modes & TRUE16 else "-real-true16")
    return ",".join(features)


def formats(chip: Processor) -> list[Format]:
    return [*alu_formats.formats(chip), *memory_formats.formats(chip)]


def sweep(chip: Processor) -> list[int]:
    """A few words of every opcode of every format, other than DPP and SDWA."""
    words = []
    for layout in formats(chip):
        if layout.is_extended:
            continue
        seeds = (*layout.seeds[:2], layout.seeds[-1])
        for opcode in layout.opcodes:
            for variant in layout.variants:
                pattern = layout.pattern | variant | holding(layout.opcode, opcode)
                words += [pattern.put(seed) for seed in seeds]
    return words


async def solve(
    modes: Modes, layout: Format, pattern: Pattern, wanted: Callable[[str], bool]
) -> list[Solved]:
    """The forms of the opcode in `pattern` whose mnemonics are `wanted`."""
    solved = []
    for variant in layout.variants:
        for each in await _switched(modes.oracles[0], layout, pattern | variant):
            # No mode has an opcode that both the plainest and the richest lack.
            for oracle in dict.fromkeys((modes.oracles[0], modes.oracles[modes.mask])):
                if found := await first_line(oracle, layout, each):
                    if wanted(found[1].name):
                        solved += await _by_spelling(modes, layout, each)
                    break
    return solved


async def _switched(oracle: Oracle, layout: Format, pattern: Pattern) -> list[Pattern]:
    """A pattern for each setting of the switches that matter to this opcode."""
    if not layout.switches:
        return [pattern]
    seen = {}
    for value in each_value(layout.switches):
        found = await first_line(oracle, layout, pattern | Pattern(layout.switches, value))
        seen[value] = found and (found[1].name, found[1].operands)
    mask = 0
    for bit in each_bit(layout.switches):
        if any(seen[value] != seen[value ^ bit] for value in seen):
            mask |= bit
    return [pattern | Pattern(mask, value) for value in each_value(mask) if seen[value]]


async def _by_spelling(modes: Modes, layout: Format, pattern: Pattern) -> list[Solved]:
    plain = await find_base(modes.oracles[0], layout, pattern)
    if not (modes.mask & TRUE16 and layout.is_vector_alu):
        return await _by_wave(modes, layout, pattern, Pattern(), plain)
    true16 = await find_base(modes.oracles[TRUE16], layout, pattern)
    if plain == true16:
        return await _by_wave(modes, layout, pattern, Pattern(), plain)
    newer = await _by_wave(modes, layout, pattern, Pattern(TRUE16, TRUE16), true16)
    older = await _by_wave(modes, layout, pattern, Pattern(TRUE16, 0), plain)
    if not plain or not await _assembles_alike(modes.oracles[TRUE16], plain):
        return newer + older
    # The older spelling stays in force beside the newer, and prints the words that the newer refuses.
    return newer + [each._replace(form=_as_fallback(each.form, pattern, newer)) for each in older]


async def _assembles_alike(oracle: Oracle, base: Base) -> bool:
    (answer,) = await oracle.with_suffix(base.suffix).encode([base.line.text])
    return answer == base.answer


def _as_fallback(form: Form, pattern: Pattern, newer: list[Solved]) -> Form:
    """The form in either spelling, with few enough fixed bits that the `newer` ones are tried first."""
    form = replace(form, mask=form.mask & ~TRUE16)
    if all(each.form.mask.bit_count() > form.mask.bit_count() for each in newer):
        return form
    kept = form.mask & (pattern.mask | WAVE64)
    root = choice(Arm(form.root, form.mask & ~kept, form.value & ~kept))
    return replace(form, mask=kept, value=form.value & kept, root=root)


def _differ_in_lane_masks(wave32: Line, wave64: Line) -> bool:
    changed = (registers(a) for a, b in zip(wave32.operands, wave64.operands, strict=True) if a != b)
    return all(shown is None or shown.file == "s" for shown in changed)


async def _by_wave(
    modes: Modes, layout: Format, pattern: Pattern, mode: Pattern, base: Base | None
) -> list[Solved]:
    oracle = modes.oracles[mode.value]

    async def alone(where: Oracle, found: Base | None, only: Pattern) -> list[Solved]:
        if not found:
            return []
        return [_in_mode(await forms.solve(await survey(where, layout, pattern, found)), only, modes)]

    if not (modes.mask & WAVE64 and (layout.is_vector_alu or layout.traits[0] == "GLOBAL")):
        return await alone(oracle, base, mode)
    other = modes.oracles[mode.value | WAVE64]
    shared = await _in_both_waves(oracle, other, layout, pattern, base) if base else None
    if shared:
        return [_in_mode(shared, mode, modes)]
    wave32 = await alone(oracle, base, mode | Pattern(WAVE64, 0))
    wave64 = await alone(other, await find_base(other, layout, pattern), mode | Pattern(WAVE64, WAVE64))
    return wave32 + wave64


async def _in_both_waves(
    wave32: Oracle, wave64: Oracle, layout: Format, pattern: Pattern, base: Base
) -> Solved | None:
    """One form for both sizes, unless they differ in more than their lane masks."""
    (line,) = await wave64.decode([base.word])
    if not (line and line.clean and line.resembles(base.line) and _differ_in_lane_masks(base.line, line)):
        return None
    (answer,) = await wave64.encode([line.text])
    if accepted(answer) != accepted(base.answer):
        return None
    first, second = await survey(wave32, layout, pattern, base), None
    if line != base.line:
        second = replace(first, oracle=wave64, line=line, canonical=as_word(answer))
        if any(flipped.operands != base.line.operands for flipped in first.flips.values()):
            second = await survey(wave64, layout, pattern, base._replace(line=line, answer=answer))
    return await forms.solve(first, second)


def _in_mode(solved: Solved, mode: Pattern, modes: Modes) -> Solved:
    """Limits a form to `mode`. Its example gets the processor's default for the modes that are left open."""
    form, chip = solved.form, modes.chip
    defaults = 0
    if chip.wave_sizes[0] == 64:
        defaults |= WAVE64
    if chip.major == 11:
        defaults |= TRUE16
    examples = tuple(word | mode.put(defaults) for word in form.examples)
    limited = replace(form, mask=form.mask | mode.mask, value=form.value | mode.value, examples=examples)
    return solved._replace(form=limited)
