"""Operands that are no registers: numbers, branch targets, attributes and names of things."""

from dataclasses import replace
from typing import NamedTuple

from gpuasm.isa.fields import each_bit
from gpuasm.isa.grammar import Arm, Field, Literal, Names, Node, Number, Target, choice, seq
from gpuasm.solver.amd import macros, numbers
from gpuasm.solver.amd.layout import holding, joined
from gpuasm.solver.amd.listing import Line
from gpuasm.solver.amd.llvm import BRANCH
from gpuasm.solver.amd.probing import accepted
from gpuasm.solver.amd.sources import one_of
from gpuasm.solver.amd.survey import LITERAL, Survey

_ATTRIBUTE_BITS = 6
#: An operand of `s_version` that has a name, which no single flip reaches.
_KNOWN_VERSION = 6


class Immediate(NamedTuple):
    node: Node
    kind: str


async def probe(survey: Survey, position: int) -> Immediate:
    slot = survey.slots[position]
    assert slot is not None
    field = slot.field
    if slot.role == LITERAL:
        return Immediate(await _literal(survey, position, field), "literal")
    if slot.role == "attr":
        return Immediate(await _attribute(survey, position, field), "attribute")
    if slot.role in ("param", "target"):
        names = survey.oracle.once((slot.role, field), lambda: _names(survey, position, field))
        return Immediate(names, "name")

    flips = [0, *each_bit(field.mask)]
    lines = await survey.oracle.decode(
        [survey.word ^ bit for bit in flips] + [survey.word & ~field.mask | field.place(_KNOWN_VERSION)]
    )
    texts = [line.operands[position] if line and line.resembles(survey.line) else None for line in lines]
    if macro := macros.probe(survey, position, field, " ".join(filter(None, texts))):
        return Immediate(macro, "macro")
    (label,) = await survey.oracle.encode([survey.line.with_operand(position, "label")])
    if label == BRANCH:
        return Immediate(Target(replace(field, signed=True, scale=4), absolute=False), "label")

    shown = dict(zip(flips, texts, strict=False))
    live = {bit: numbers.read(text) for bit, text in shown.items() if text and (text != texts[0] or not bit)}
    refused = sum(bit for bit, text in shown.items() if text is None)
    number = await _number(survey, position, numbers.weigh(live) or field)
    return Immediate(one_of([Arm(number, refused, survey.word & refused)]), "immediate")


async def _number(survey: Survey, position: int, field: Field) -> Node:
    def shown(line: Line) -> str:
        return line.operands[position]

    node, _ = await numbers.probe(survey, field, shown)
    negative, absent = await survey.oracle.encode(
        [survey.line.with_operand(position, text) for text in ("-1", "")]
    )
    arms = [Arm(node)]
    if accepted(negative) and field.width == 16:
        arms.append(Arm(Number(field, "dec", (-0x8000, 0xFFFF)), use="parse"))
    zero = survey.same_but(absent, field.mask)
    if zero is not None:
        (line,) = await survey.oracle.decode([zero])
        arms.insert(0, Arm("", field.mask, 0, use="parse" if line and line.operands else "both"))
    return one_of(arms)


async def _literal(survey: Survey, position: int, field: Field) -> Node:
    """The constant of `v_fmaak_f32` and its kin, or of `s_setreg_imm32_b32`."""
    if field.width == 64:
        long, short = (seq(f"{mark}(", Literal(field, f"k64.{mark}"), ")") for mark in ("lit64", "lit"))
        return choice(long, Arm(short, use="parse"), Literal(field, "k64"))
    (one,) = await survey.oracle.decode([holding(field, 1).put(survey.word)])
    (wide,) = await survey.oracle.encode(
        [survey.line.text.replace(survey.line.operands[position], "0x12345678")]
    )
    name = "k32" if accepted(wide) else "k16"
    if one and one.operands[position] == "1":
        name = "imm32"
    return choice(Literal(field, name), Arm(seq("lit(", Literal(field, name), ")"), use="parse"))


async def _attribute(survey: Survey, position: int, field: Field) -> Node:
    bits = [field.place(1 << n) for n in range(field.width)]
    number, channel = joined(bits[:_ATTRIBUTE_BITS]), joined(bits[_ATTRIBUTE_BITS:])
    raws = range(1 << _ATTRIBUTE_BITS)
    answers = await survey.oracle.encode([survey.line.with_operand(position, f"attr{raw}.x") for raw in raws])
    last = max((raw for raw, answer in zip(raws, answers, strict=True) if accepted(answer)), default=raws[-1])
    return seq("attr", Number(number, "digits", (0, last)), ".", Names(channel, tuple(enumerate("xyzw"))))


async def _names(survey: Survey, position: int, field: Field) -> Node:
    raws = range(1 << field.width)
    trials = await survey.trials([holding(field, raw).put(survey.word) for raw in raws])
    arms = []
    for use in ("both", "print"):
        entries = tuple(
            (raw, trial.line.operands[position])
            for raw, trial in zip(raws, trials, strict=True)
            if trial and trial.use == use
        )
        if entries:
            arms.append(Arm(Names(field, entries), use=use))
    return one_of(arms)
