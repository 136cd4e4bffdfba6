"""Solves one form: its operands and modifiers, joined into a grammar."""

from typing import NamedTuple

from gpuasm.isa.grammar import Arm, Form, Mnemonic, Node, choice, seq
from gpuasm.solver.amd import buffer_format, misalignment, modifiers, roles, rules, sources
from gpuasm.solver.amd.groups import Modifier
from gpuasm.solver.amd.layout import Pattern, holding
from gpuasm.solver.amd.listing import registers
from gpuasm.solver.amd.roles import Parts
from gpuasm.solver.amd.survey import Survey


class Solved(NamedTuple):
    """A form, and the text of its example."""

    form: Form
    example: str


async def solve(survey: Survey, wave64: Survey | None = None) -> Solved:
    """`wave64` is the same word in the other wave size, if lane masks make its text differ."""
    parts = await roles.probe(survey, wave64)
    found = await modifiers.probe(survey, parts.shaped, parts.halves)
    root = await _root(survey, parts, found)

    # A bit that changes an operand in a way that nothing explains keeps its value.
    changing = sum(bit for bit, line in survey.flips.items() if line.operands != survey.line.operands)
    fixed = survey.fixed | changing & ~(parts.shaped | parts.decorating)
    pattern = survey.pattern | Pattern(fixed, survey.word & fixed)
    # The assembler may prefer another form for this text, and this one then only prints.
    assembles = pattern.holds(survey.canonical)

    unshown = survey.ignored | parts.ignored
    default = (survey.canonical or 0) & unshown if assembles else 0
    plainest = survey.word & ~unshown | default
    for modifier in found:
        if modifier.key == "format":  # it has two places in a line, so neither can pin its default
            default = modifier.default.put(default)
        if not modifier.default.mask & parts.shaped:
            plainest = modifier.default.put(plainest)

    example, text = await _example(survey, parts, plainest) if assembles and not survey.suffix else (0, "")
    form = Form(
        survey.line.name,
        survey.line.size,
        *pattern,
        root,
        default,
        aliases=(survey.line.name + survey.suffix,) if survey.suffix else (),
        use="both" if assembles else "print",
        traits=await rules.traits(survey, list(parts.sources.values())),
        examples=(example,) if text else (),
    )
    return Solved(form, text)


async def _root(survey: Survey, parts: Parts, found: list[Modifier]) -> Node:
    format_bits = next((modifier.default.mask for modifier in found if modifier.key == "format"), 0)
    operands = []
    for position, (separator, slot) in enumerate(zip(survey.line.separators, survey.slots, strict=True)):
        nodes: list[Node] = [separator, await roles.operand(survey, parts, position)]
        if format_bits and slot and slot.role == "soffset":
            nodes.insert(1, buffer_format.ahead_of_soffset(format_bits, split=survey.oracle.chip.major < 10))
        operands.append(nodes)

    def listed(left_out: tuple[int, ...] = ()) -> list[Node]:
        return [node for position, nodes in enumerate(operands) if position not in left_out for node in nodes]

    children = listed()
    if shorter := [Arm(seq(*listed(left_out)), use="parse") for left_out in await roles.omissible(survey)]:
        children = [choice(seq(*children), *shorter)]
    children += modifiers.nodes(found)
    if await _may_end_in_a_comma(survey):
        children.append(" ")
    return seq(Mnemonic(), *children, *roles.implicit(survey), *await misalignment.notes(survey, parts))


async def _may_end_in_a_comma(survey: Survey) -> bool:
    """Whether the assembler takes a comma after the line. It does not after a row of counters."""
    if survey.format.traits[0] != "SOPP":
        return True
    (answer,) = await survey.oracle.encode([f"{survey.line.text},"])
    return isinstance(answer, bytes)


async def _example(survey: Survey, parts: Parts, word: int) -> tuple[int, str]:
    """The form's word with its registers drawn close together, if the assembler gives that word back."""
    compact = word
    free = {"v": 0, "s": 0}
    for position, source in parts.sources.items():
        shown = registers(survey.line.operands[position])
        if shown and not source.slot.more and "VOPD" not in survey.format.traits[0]:
            file, step = "s" if shown.file == "s" else "v", sources.alignment(shown.width)
            first = -(-free[file] // step) * step
            free[file] = first + shown.width
            compact = holding(source.slot.field, first // source.slot.field.scale).put(compact)
    for candidate in (compact, word):
        (trial,) = await survey.trials([candidate])
        if trial and trial.word == candidate:
            return candidate, trial.line.text
    return 0, ""
