"""Operands whose width, or whose presence, depends on other fields: image data, addresses, export sources."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from gpuasm.isa.fields import each_bit
from gpuasm.isa.grammar import Arm, Field, Node, Number, Require, choice, seq
from gpuasm.solver.amd import sources
from gpuasm.solver.amd.layout import Pattern, each_value, joined, runs
from gpuasm.solver.amd.listing import registers
from gpuasm.solver.amd.operands import Source
from gpuasm.solver.amd.probing import Trial, Use, accepted
from gpuasm.solver.amd.separators import COMMA
from gpuasm.solver.amd.survey import Survey

_WIDEST = 16
_MESSAGES = {
    "vdata": "the number of data registers does not match dmask, d16 and tfe, or this dmask is not allowed",
    "vaddr": "the number of address registers does not match dim and a16, or this dim is not allowed",
}


class Shape(NamedTuple):
    """The widths of the operand's parts, or its fixed text, and the words of `Slot.shape` that give it."""

    widths: tuple[int, ...] | str
    use: Use
    values: tuple[int, ...]
    #: Other widths that the assembler takes for the same bits.
    padded: tuple[int, ...] = ()


class Sized(NamedTuple):
    """An operand's arm, and its width in registers."""

    arm: Arm
    width: int


def _widths(operand: str) -> tuple[int, ...] | str:
    texts = operand[1:-1].split(", ") if operand[0] == "[" else [operand]
    return tuple(part.width for part in map(registers, texts) if part) or operand


async def probe(survey: Survey, position: int, source: Source) -> list[Shape]:
    """The shapes that an operand takes. Empty if it has only one."""
    slot, old = source.slot, survey.line.operands[position]
    mask = slot.shape & survey.free
    is_image = survey.format.traits[0] == "MIMG"
    flipped = (line.operands[position] for bit, line in survey.flips.items() if bit & mask)
    if not is_image and all(_widths(text) == _widths(old) for text in flipped):
        return []
    values = each_value(mask)
    trials = await survey.trials([survey.word & ~mask | value for value in values])
    found = defaultdict(list)
    for value, trial in zip(values, trials, strict=True):
        if trial and trial.line.size == survey.line.size:
            use: Use = "both" if (survey.pattern | Pattern(mask, value)).holds(trial.word) else "print"
            found[_widths(trial.line.operands[position]), use].append((value, trial))
    shapes = []
    for (widths, use), members in found.items():
        shape = Shape(widths, use, tuple(value for value, _ in members))
        if is_image and slot.role == "vaddr" and not slot.more and use == "both":
            shape = shape._replace(padded=await _padded(survey, position, slot.sample, members[0][1]))
        shapes.append(shape)
    return shapes


async def _padded(survey: Survey, position: int, first: int, trial: Trial) -> tuple[int, ...]:
    """The other widths of an address that assemble to the trial's word."""
    own = _widths(trial.line.operands[position])
    others = [width for width in range(1, _WIDEST + 1) if (width,) != own]
    lines = [trial.line.with_operand(position, f"v[{first}:{first + width - 1}]") for width in others]
    answers = await survey.oracle.encode(lines)
    return tuple(width for width, answer in zip(others, answers, strict=True) if answer == trial.answer)


def arms(survey: Survey, source: Source, shapes: list[Shape]) -> list[Sized]:
    """An arm for each shape."""
    aligned = survey.oracle.once("aligned", lambda: _needs_even_tuples(survey))
    mask = source.slot.shape & survey.free
    field = joined(each_bit(mask))
    made = []
    for shape in shapes:
        varying = 0
        for value in shape.values:
            varying |= value ^ shape.values[0]
        operand = _operand(source, shape, aligned)
        width = 0 if isinstance(shape.widths, str) else sum(shape.widths)
        if len(shape.values) == 1 << varying.bit_count() and source.slot.role not in _MESSAGES:
            arm = Arm(operand, mask & ~varying, shape.values[0] & ~varying, use=shape.use)
        else:
            message = _MESSAGES.get(source.slot.role, "the number of registers does not match the modifiers")
            condition = Require(field, runs(map(field.raw, shape.values)), message if mask else "")
            arm = Arm(seq(condition, operand), use=shape.use)
        made.append(Sized(arm, width))
    widths = [width for _, width in made if width]
    if source.slot.role == "vdata" and widths:
        # Where the data would run past the last register, LLVM prints the narrowest.
        narrowest = _operand(source, Shape((min(widths),), "print", ()), aligned)
        made.append(Sized(Arm(narrowest, use="print"), min(widths)))
    return made


async def _needs_even_tuples(survey: Survey) -> bool:
    (answer,) = await survey.oracle.encode(["v_rcp_f64 v[1:2], 1.0"])
    return not accepted(answer)


def repeated() -> Arm:
    """The second of two operands that show one field, as in a compressed export. The first decides alone."""
    return Arm(choice("off", seq("v", Number(Field(()), "digits", (0, 255)))), use="parse")


def _operand(source: Source, shape: Shape, aligned: bool) -> Node:
    if isinstance(shape.widths, str):
        return shape.widths

    def resized(width: int) -> Source:
        vectors = source.vectors and replace(source.vectors, align=2 if aligned and width > 1 else 1)
        return replace(source, width=width, vectors=vectors)

    slot = source.slot
    if len(shape.widths) == 1:
        padded = (Arm(sources.node(resized(width)), use="parse") for width in shape.padded)
        return sources.one_of([Arm(sources.node(resized(shape.widths[0]))), *padded])
    parts: list[Node] = []
    for field, width in zip((slot.field, *slot.more), shape.widths, strict=False):
        vectors = resized(width).vectors
        assert vectors is not None
        parts += [COMMA if parts else "[", sources.vector(replace(vectors, index=field), width)]
    return seq(*parts, "]")
