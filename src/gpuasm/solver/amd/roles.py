"""A form's operands, each labelled with its role, its access and its width in either wave size."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations

from gpuasm.amd.isa.modes import ANY_WAVE, WAVE64
from gpuasm.isa.grammar import Arm, Field, Names, Node, Operand, choice, seq
from gpuasm.solver.amd import effects, immediates, operands, shapes, sources
from gpuasm.solver.amd.layout import Slot
from gpuasm.solver.amd.listing import Line
from gpuasm.solver.amd.operands import Source
from gpuasm.solver.amd.probing import accepted
from gpuasm.solver.amd.shapes import Shape
from gpuasm.solver.amd.survey import Survey

#: The lane masks that short encodings name, with their widths.
_LANE_MASKS = {"vcc": 2, "vcc_lo": 1}
_RETURNS = re.compile(r"\b(glc|sc0|th:TH_ATOMIC_RETURN)\b")
_PRESERVES = re.compile("UNUSED_PRESERVE")


@dataclass(slots=True)
class Parts:
    """A form's register and source operands by position, and the bits that they account for."""

    #: The same word in wave64, if its text differs there.
    wave64: Survey | None
    sources: dict[int, Source] = field(default_factory=dict)
    #: The operands that are wider in wave64, as they are there.
    lane_masks: dict[int, Source] = field(default_factory=dict)
    shapes: dict[int, list[Shape]] = field(default_factory=dict)
    shaped: int = 0
    decorating: int = 0
    halves: int = 0
    #: Bits of their slots that they do not read.
    ignored: int = 0


async def probe(survey: Survey, wave64: Survey | None) -> Parts:
    parts = Parts(wave64)
    for position, slot in enumerate(survey.slots):
        if not slot or slot.immediate:
            continue
        source = parts.sources[position] = await operands.probe(survey, position)
        parts.decorating |= source.bits
        if source.vectors and source.vectors.half:
            parts.halves |= source.vectors.half
        parts.ignored |= slot.mask & ~source.slot.mask
        if wave64 and wave64.line.operands[position] != survey.line.operands[position]:
            parts.lane_masks[position] = await operands.probe(wave64, position)
        may_vary = slot.shape or slot.role == "vaddr"
        found = await shapes.probe(survey, position, source) if may_vary else None
        if found:
            parts.shapes[position] = found
            parts.shaped |= slot.shape & survey.free
    return parts


async def operand(survey: Survey, parts: Parts, position: int) -> Node:
    slot = survey.slots[position]
    if not slot:
        return await _fixed(survey, parts.wave64, position)
    if slot.immediate:
        node, kind = await immediates.probe(survey, position)
        return Operand(node, slot.role, kind)

    source = parts.sources[position]
    node = _labelled(survey, position, source, parts.shapes.get(position))
    wide = parts.lane_masks.get(position)
    if parts.wave64 and wide:
        found = await shapes.probe(parts.wave64, position, wide) if position in parts.shapes else None
        return _by_wave(node, _labelled(survey, position, wide, found))
    is_image_data = slot.role == "vdata" and survey.format.traits[0] == "MIMG"
    if is_image_data and await _may_be_off(survey, position, slot):
        return choice(node, Arm("off", slot.field.mask, 0, use="parse"))
    if sources.kind(source) == "sgpr" and source.width == 1 and await _also_wide(survey, position, "s[8:9]"):
        groups = tuple((group.removesuffix("_lo"), use) for group, use in source.scalars)
        pair = sources.node(replace(source, width=2, scalars=groups))
        return choice(node, Arm(pair, ANY_WAVE, ANY_WAVE, use="parse"))
    return node


async def _may_be_off(survey: Survey, position: int, slot: Slot) -> bool:
    """A sample that is taken only to fill the cache has no destination, though it prints one."""
    (answer,) = await survey.oracle.encode([survey.line.with_operand(position, "off")])
    return survey.same_but(answer, slot.field.mask) is not None


def returning_bit(survey: Survey) -> int:
    """The free bit that makes an atomic return the old value, or 0."""
    return _bit_that_prints(survey, _RETURNS)


def _bit_that_prints(survey: Survey, text: re.Pattern[str]) -> int:
    return next((bit for bit, line in survey.flips.items() if text.search(line.text)), 0)


def _names(line: Line, count: int) -> list[str]:
    """The mnemonics ahead of the first `count` operands. A dual instruction has two."""
    return [line.name, *(each.split()[1] for each in line.separators[:count] if "::" in each)]


def _access(survey: Survey, position: int, role: str) -> tuple[effects.Access, int]:
    """An operand's access, and a bit that makes it `rw` when set."""
    name, traits = _names(survey.line, position + 1)[-1], survey.format.traits
    access = effects.access(name, traits, role)
    if effects.returns_in_place(name, traits, role):
        if _RETURNS.search(survey.line.text):
            return "rw", 0
        return access, returning_bit(survey)
    if role == "vdst" and access != "rw":
        return access, _bit_that_prints(survey, _PRESERVES)
    return access, 0


def _labelled(survey: Survey, position: int, source: Source, found: list[Shape] | None) -> Node:
    access, tying = _access(survey, position, source.slot.role)

    def label(node: Node, width: int) -> Node:
        if isinstance(node, str) and node in _LANE_MASKS:
            width, node = _LANE_MASKS[node], _named(node)
        plain = Operand(node, source.slot.role, sources.kind(source), access if width else "", width)
        # Parsing takes the arm without a guard, and leaves the bit to its modifier.
        return choice(Arm(replace(plain, access="rw"), tying, tying, use="print"), plain) if tying else plain

    if not found:
        return label(sources.node(source), source.width)
    arms = [replace(arm, node=label(arm.node, width)) for arm, width in shapes.arms(survey, source, found)]
    if survey.slots[position] in survey.slots[:position]:
        return choice(*arms, shapes.repeated())
    return choice(*arms)


def _named(register: str) -> Node:
    """Unlike fixed text, this is among the spans that rules and analyses read."""
    return Names(Field(()), ((0, register),))


def _by_wave(wave32: Node, wave64: Node) -> Node:
    either = (Arm(node, ANY_WAVE, ANY_WAVE, use="parse") for node in (wave32, wave64))
    return choice(Arm(wave32, WAVE64, 0), Arm(wave64, WAVE64, WAVE64), *either)


async def _also_wide(survey: Survey, position: int, text: str) -> bool:
    """A processor without wave64 takes that size's lane masks too, if it is asked for."""
    if survey.oracle.chip.wave_sizes != (32,) or not survey.format.is_vector_alu:
        return False
    either = survey.oracle.with_features(survey.oracle.tools.features + ",+wavefrontsize64")
    return accepted((await either.encode([survey.line.with_operand(position, text)]))[0])


async def _fixed(survey: Survey, wave64: Survey | None, position: int) -> Node:
    """Text that no field chooses: `off`, or the `vcc` of a short encoding."""
    line = survey.line
    text = line.operands[position]
    if text not in _LANE_MASKS:
        unused = [slot.role for slot in survey.format.slots if slot not in survey.slots]
        is_last = position == len(line.operands) - 1
        role = "offset"
        if text == "off":
            role = "saddr" if is_last and "saddr" in unused else "vaddr"
        return Operand(text, role, "fixed")
    follows_source = any(slot and slot.role.startswith("src") for slot in survey.slots[:position])

    def lane_mask(name: str) -> Node:
        if follows_source:
            return Operand(_named(name), "src2", "sgpr", "r", _LANE_MASKS[name])
        return Operand(_named(name), "sdst", "sgpr", "w", _LANE_MASKS[name])

    node = _by_wave(lane_mask(text), lane_mask(wave64.line.operands[position])) if wave64 else lane_mask(text)
    arms = [Arm(node)]
    if await _also_wide(survey, position, "vcc"):
        arms.append(Arm("vcc", ANY_WAVE, ANY_WAVE, use="parse"))
    return sources.one_of(arms)


async def omissible(survey: Survey) -> list[tuple[int, ...]]:
    """The sets of positions of fixed lane masks that a line may leave out together."""
    line = survey.line
    masks = [n for n, text in enumerate(line.operands) if not survey.slots[n] and text in _LANE_MASKS]
    tries = [left_out for count in range(len(masks)) for left_out in combinations(masks, count + 1)]
    answers = await survey.oracle.encode([line.without(left_out) for left_out in tries])
    return [
        each for each, answer in zip(tries, answers, strict=True) if survey.same_but(answer, 0) is not None
    ]


def implicit(survey: Survey) -> list[Node]:
    line, chip = survey.line, survey.oracle.chip
    name = " ".join(_names(line, len(line.operands)))
    used = effects.implicit(name, survey.format.traits[0], chip, "lds" in line.modifiers)
    return [_implicit_operands(used, chip.wave_sizes)] if used else []


@cache
def _implicit_operands(used: tuple[tuple[str, effects.Access], ...], wave_sizes: tuple[int, ...]) -> Node:
    def listed(wave_size: int) -> Node:
        widths = {"exec": wave_size // 32, "vcc": wave_size // 32}
        return seq(*(Operand("", name, "implicit", access, widths.get(name, 1)) for name, access in used))

    if len(wave_sizes) == 1 or listed(32) == listed(64):
        return choice(Arm(listed(wave_sizes[0]), use="print"), Arm("", use="parse"))
    return choice(Arm(listed(32), WAVE64, 0, use="print"), Arm(listed(64), use="print"), Arm("", use="parse"))
