"""Numbers in a line: which bits hold one, how it is printed, and which values the assembler takes."""

import re
from collections.abc import Callable

from gpuasm.isa.grammar import Arm, Field, Node, Number, Require, choice, seq
from gpuasm.solver.amd.layout import holding, joined
from gpuasm.solver.amd.listing import Line
from gpuasm.solver.amd.probing import Use
from gpuasm.solver.amd.survey import Survey

_NUMBER = re.compile(r"-?(0x[0-9a-f]+|\d+)")
#: The largest values that a field may print in decimal, when it prints larger ones in hex.
_DECIMAL_LIMITS = (10, 64)


def read(text: str) -> int | None:
    return int(text, 0) if _NUMBER.fullmatch(text) else None


def weigh(values: dict[int, int | None]) -> Field | None:
    """The field behind a number, from its value in a word (key 0) and after each flip of a bit."""
    base = values[0]
    weights = {}
    for bit, value in values.items():
        if base is None or value is None:
            return None
        if bit:
            weights[abs(value - base)] = bit
    if not weights or sorted(weights) != [min(weights) << n for n in range(len(values) - 1)]:
        return None
    signed = any(value is not None and value < 0 for value in values.values())
    return joined((weights[weight] for weight in sorted(weights)), signed=signed, scale=min(weights))


async def probe(
    survey: Survey, field: Field, shown: Callable[[Line], str], shaped: int = 0
) -> tuple[Node, Use]:
    """`shown` picks the number's text out of a line. Bits in `shaped` are taken to assemble."""
    top = 1 << field.width - 1
    limits = [limit for limit in _DECIMAL_LIMITS if limit <= top]
    raws = [1, max(1, top >> 2), max(1, top >> 1), top | 1, *limits]
    trials = await survey.trials([holding(field, raw).put(survey.word) for raw in raws])
    is_hex = ["0x" in shown(trial.line) if trial else False for trial in trials]
    taken = [
        raw
        for raw, trial in zip(raws[:4], trials, strict=False)
        if field.mask & shaped or (trial and trial.word is not None and field.raw(trial.word) == raw)
    ]
    accept = None if top | 1 in taken or not taken else (0, (2 * max(taken) - 1) * field.scale)
    number = Number(field, "hex" if is_hex[3] else "dec", accept)
    use: Use = "both" if taken else "print"
    decimal = [limit for limit, in_hex in zip(limits, is_hex[4:], strict=True) if not in_hex]
    if not is_hex[3] or not decimal:
        return number, use
    return small_in_decimal(number, max(decimal)), use


def exactly(value: int) -> Number:
    """Prints this number, and parses any expression that has its value."""
    return Number(Field((), bias=value), "dec")


def spelled(modifier: str) -> Node:
    """Fixed text, in which the number behind a colon may be an expression."""
    key, _, value = modifier.partition(":")
    return seq(f"{key}:", exactly(int(value))) if value.isdigit() else modifier


def small_in_decimal(number: Number, limit: int) -> Node:
    small = seq(Require(number.field, ((0, limit),)), Number(number.field, "dec"))
    return choice(Arm(small, use="print"), number)
