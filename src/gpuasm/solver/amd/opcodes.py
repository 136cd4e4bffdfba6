"""Finds the forms of one opcode: its variants, and the modes in which each exists."""

from dataclasses import dataclass, replace

from gpuasm.amd.processors import Processor
from gpuasm.amd.targets import TRUE16, WAVE64
from gpuasm.isa.grammar import Arm, Form, choice
from gpuasm.solver.amd import forms
from gpuasm.solver.amd.forms import Solved
from gpuasm.solver.amd.layout import Format, Pattern, each_bit, each_value
from gpuasm.solver.amd.listing import Line, registers
from gpuasm.solver.amd.probing import Oracle, accepted, as_word
from gpuasm.solver.amd.survey import Base, find_base, first_line, survey


@dataclass(frozen=True, slots=True)
class Modes:
    """An oracle for each setting of the mode bits in `mask`. That of key 0 has wave32, where there is a choice."""

    mask: int
    oracles: dict[int, Oracle]

    @classmethod
    def of(cls, chip: Processor) -> "Modes":
        mask = WAVE64 * (len(chip.wave_sizes) > 1) | TRUE16 * (chip.major >= 11)
        memo: dict = {}  # type: ignore[type-arg]
        return cls(mask, {modes: Oracle(chip, features(mask, modes), memo) for modes in each_value(mask)})


def features(mask: int, modes: int) -> str:
    wave = [f"+wavefrontsize{64 if modes & WAVE64 else 32}"] if mask & WAVE64 else []
    return ",".join(wave + ([f"{'+' if modes & TRUE16 else '-'}real-true16"] if mask & TRUE16 else []))


async def solve(modes: Modes, layout: Format, pattern: Pattern) -> list[Solved]:
    solved = []
    for variant in layout.variants:
        for each in await _switched(modes.oracles[0], layout, pattern | variant):
            solved += await _by_spelling(modes, layout, each)
    return solved


async def _switched(oracle: Oracle, layout: Format, pattern: Pattern) -> list[Pattern]:
    """A pattern for each setting of the switches that matter to this opcode."""
    if not layout.switches:
        return [pattern]
    seen = {}
    for value in each_value(layout.switches):
        found = await first_line(oracle, layout, pattern | Pattern(layout.switches, value))
        seen[value] = found and (found[1].name, found[1].operands)
    mask = sum(
        bit for bit in each_bit(layout.switches) if any(seen[value] != seen[value ^ bit] for value in seen)
    )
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
    if not plain or await modes.oracles[TRUE16].encode([plain.line.text]) != [plain.answer]:
        return newer + older
    # The older spelling stays in force beside the newer, and prints the words that the newer refuses.
    return newer + [each._replace(form=_as_fallback(each.form, pattern, newer)) for each in older]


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
    if not (modes.mask & WAVE64 and (layout.is_vector_alu or layout.traits[0] == "GLOBAL")):
        return (
            [
                _in_mode(
                    await forms.solve(await survey(oracle, layout, pattern, base), None, None), mode, modes
                )
            ]
            if base
            else []
        )
    other = modes.oracles[mode.value | WAVE64]
    (line,) = await other.decode([base.word]) if base else [None]
    if base and line and line.clean and line.resembles(base.line) and _differ_in_lane_masks(base.line, line):
        (answer,) = await other.encode([line.text])
        if accepted(base.answer) or not accepted(answer):
            first = await survey(oracle, layout, pattern, base)
            second = (
                replace(first, oracle=other, line=line, canonical=as_word(answer))
                if line != base.line
                else None
            )
            if second and any(a.operands != base.line.operands for a in first.flips.values()):
                second = await survey(other, layout, pattern, base._replace(line=line, answer=answer))
            only_wave = 32 if accepted(base.answer) and not accepted(answer) else None
            return [_in_mode(await forms.solve(first, second, only_wave), mode, modes)]
    solved = []
    for wave, each, found in ((0, oracle, base), (WAVE64, other, await find_base(other, layout, pattern))):
        if found:
            alone = await forms.solve(await survey(each, layout, pattern, found), None, None)
            solved.append(_in_mode(alone, mode | Pattern(WAVE64, wave), modes))
    return solved


def _in_mode(solved: Solved, mode: Pattern, modes: Modes) -> Solved:
    """Limits a form to `mode`. Its example gets the processor's default for the modes that are left open."""
    form, chip = solved.form, modes.oracles[0].chip
    defaults = WAVE64 * (chip.wave_sizes[0] == 64) | TRUE16 * (chip.major == 11)
    examples = tuple(word | mode.put(defaults) for word in form.examples)
    limited = replace(form, mask=form.mask | mode.mask, value=form.value | mode.value, examples=examples)
    return solved._replace(form=limited)
