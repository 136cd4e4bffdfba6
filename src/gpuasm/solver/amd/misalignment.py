"""The warning that LLVM prints behind an instruction with a misaligned tuple of scalar registers."""

import re
from functools import cache

from gpuasm.amd.isa.modes import WAVE64
from gpuasm.isa.grammar import EXACT, Arm, Choice, Field, Names, Node, choice, seq
from gpuasm.solver.amd import roles, sources
from gpuasm.solver.amd.layout import ANY, Pattern
from gpuasm.solver.amd.operands import Source
from gpuasm.solver.amd.survey import Survey


async def notes(survey: Survey, parts: roles.Parts) -> list[Node]:
    """Misaligns all the tuples at once, to find the order of their warnings."""
    word = survey.word
    by_code = {}
    for position, source in (parts.sources | parts.lane_masks).items():
        if found := _warning(source):
            low, warning = found
            slot = source.slot
            code = slot.sample + slot.field.scale
            word = slot.scalar(code).put(word)
            guard = Pattern(slot.shape, word & slot.shape) if position in parts.shapes else ANY
            guard |= Pattern(WAVE64, WAVE64) if position in parts.lane_masks else ANY
            by_code[code] = (low, sources.one_of([Arm(warning, *guard)]))
    if not by_code:
        return []
    # An atomic that returns a value has its data as two operands.
    returning = roles.returning_bit(survey) if "atomic" in survey.line.name else 0
    words = [word, word ^ returning]
    arms = []
    for each, line in zip(words, await (parts.wave64 or survey).oracle.decode(words), strict=True):
        codes = map(int, re.findall(r"aligned (\d+)", line.note if line else ""))
        warnings = [by_code[code] for code in codes if code in by_code]
        arms.append(Arm(_joined(warnings), returning, each & returning))
    printed = arms[0].node if arms[0].node == arms[1].node else choice(*arms)
    return [choice(Arm(printed, use="print"), Arm("", use="parse"))]


@cache
def _warning(source: Source) -> tuple[int, Node] | None:
    """The low bits that a tuple of scalar registers ignores, and LLVM's warning that one of them is set."""
    field, space = source.slot.field, source.space
    low = field.mask & ~sources.aligned(field, source.width).mask
    if not low or "sgpr" not in dict(source.scalars):
        return None
    arms = []
    alignment = sources.alignment(source.width)
    for name, first, count in (("SGPR", 0, space.sgprs), ("TTMP", space.first_ttmp, space.ttmps)):
        codes = [code for code in range(0, count, field.scale) if code % alignment]
        entries = tuple(((first + code) // field.scale, str(code)) for code in codes)
        text = f"Warning: {name}_{32 * source.width}: scalar reg isn't aligned "
        arms.append(Arm(seq(text, Names(Field(field.slices), entries)), *source.slot.not_vector))
    return low, Choice(tuple(arms))


def _joined(warnings: list[tuple[int, Node]]) -> Node:
    """The warnings that apply, behind ` ; `. Exact source shows the stray bits in its own way."""
    arms = [Arm("", sum({low for low, _ in warnings}), 0), Arm("", EXACT, EXACT)]
    for first in range(len(warnings)):
        rest = (choice(warning, "") for _, warning in warnings[first + 1 :])
        arms.append(Arm(seq(" ; ", warnings[first][1], *rest)))
    return choice(*arms, "")
