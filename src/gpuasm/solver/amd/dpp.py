"""The lane controls of DPP16 and DPP8."""

from collections import defaultdict

from gpuasm.isa.grammar import Arm, Choice, Node, Number, Require, bits, choice, seq
from gpuasm.solver.amd.layout import fixed, holding, ones
from gpuasm.solver.amd.listing import Line
from gpuasm.solver.amd.numbers import spelled
from gpuasm.solver.amd.probing import Use
from gpuasm.solver.amd.survey import Survey

_QUAD_PERMS = 256


def _lanes(name: str, start: int, count: int, width: int) -> Node:
    parts: list[Node] = []
    for lane in range(count):
        parts += ["," if lane else f"{name}:[", Number(bits(start + lane * width, width), "dec")]
    return seq(*parts, "]")


async def control(survey: Survey) -> Node:
    start = survey.format.dpp + 8
    if "DPP8" in survey.format.traits:
        return _lanes("dpp8", start, 8, 3)
    # The survey's own control tells the 64-bit operations, which have few, from the rest.
    signature = ("dpp_ctrl", start, survey.line.modifier("dpp_ctrl"), survey.canonical is None)
    return survey.oracle.once(signature, lambda: _controls(survey, start))


async def _controls(survey: Survey, start: int) -> Node:
    field = bits(start, 9)
    codes = [0, *range(_QUAD_PERMS, 2 * _QUAD_PERMS)]
    trials = await survey.trials([holding(field, code).put(survey.word) for code in codes])
    arms = [Arm(_lanes("quad_perm", start, 4, 2), ones(start + 8), 0, use=trials[0].use)] if trials[0] else []
    families: dict[tuple[str, Use], list[tuple[int, Line]]] = defaultdict(list)
    for code, trial in zip(codes[1:], trials[1:], strict=True):
        if trial:
            families[trial.line.modifier("dpp_ctrl").partition(":")[0], trial.use].append((code, trial.line))
    for (name, use), members in families.items():
        if len(members) > 2:
            (first, _), amount = members[0], bits(start, 4)
            bounds = (first % 16, members[-1][0] % 16)
            number = seq(f"{name}:", Require(amount, (bounds,)), Number(amount, "dec", bounds))
            arms.append(Arm(number, *fixed(start + 4, 5, first // 16), use=use))
            continue
        for code, line in members:
            arms.append(Arm(spelled(line.modifier("dpp_ctrl")), *holding(field, code), use=use))
    return Choice(tuple(arms))


def fetch_inactive(survey: Survey) -> Node:
    """DPP8 has no bit for `fi`, but a second marker in src0."""
    start = survey.format.dpp - 32
    off, on = fixed(start, 2, 0b01), fixed(start, 2, 0b10)
    return choice(Arm("", *off), Arm(spelled("fi:1"), *on), Arm(spelled("fi:0"), *off, use="parse"))
