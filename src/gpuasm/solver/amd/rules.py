"""A form's traits: its encoding, and the rules of native/amd/legality.hpp that the assembler holds it to."""

from gpuasm.solver.amd.layout import holding
from gpuasm.solver.amd.operands import Source
from gpuasm.solver.amd.survey import Survey

_MATRIX = {"mfma": "MFMA", "wmma": "WMMA"}
_BANKS = 4
#: Moves a source off the destination, and keeps it aligned.
_SHIFT = 2
_OP_SEL = 1 << 11


async def traits(survey: Survey, operands: list[Source]) -> tuple[str, ...]:
    layout = survey.format
    found = [*layout.traits, *(trait for mark, trait in _MATRIX.items() if mark in survey.line.name)]
    if layout.opcode.slices:
        found.append("opcode=" + ",".join(f"{start}:{width}" for start, width in layout.opcode.slices))
    if layout.is_vector_alu and survey.canonical is not None:
        sources = [each for each in operands if "src" in each.slot.role]
        found += await _constant_bus(survey, sources)
        found += await _overlaps(survey, operands, sources)
        found += await _banks(survey, sources)
        found += await _packed_scalars(survey, sources)
    return tuple(found)


async def _refused(survey: Survey, words: dict[str, int]) -> list[str]:
    trials = await survey.trials(list(words.values()))
    return [
        rule
        for rule, trial in zip(words, trials, strict=True)
        if trial and not survey.pattern.holds(trial.word)
    ]


async def _constant_bus(survey: Survey, sources: list[Source]) -> list[str]:
    """From gfx10 the bus carries two values, but for a few opcodes of two sources."""
    scalar = [each.slot for each in sources if ("sgpr", "both") in each.scalars]
    if not scalar:
        return []
    if survey.oracle.chip.major < 10:
        return ["bus:1"]
    if len(scalar) != 2 or len(survey.line.operands) != 3:
        return ["bus:2"]
    word = (scalar[0].scalar(scalar[0].sample) | scalar[1].scalar(scalar[1].sample)).put(survey.word)
    return await _refused(survey, {"bus:1": word}) or ["bus:2"]


async def _overlaps(survey: Survey, operands: list[Source], sources: list[Source]) -> list[str]:
    target = next((each for each in operands if each.slot.role == "vdst" and each.vectors), None)
    if not target or target.width <= _SHIFT:
        return []
    slots = (each.slot for each in sources if each.vectors)
    words = {
        f"whole:{slot.role}": holding(slot.field, target.slot.sample + _SHIFT).put(survey.word)
        for slot in slots
    }
    return await _refused(survey, words)


async def _packed_scalars(survey: Survey, sources: list[Source]) -> list[str]:
    if survey.format.traits != ("VOP3P",):
        return []
    words = {
        f"low:{each.slot.role}": each.slot.scalar(each.slot.sample).put(survey.word)
        | _OP_SEL << int(each.slot.role[-1])
        for each in sources
        if each.width == 2 and ("sgpr", "both") in each.scalars
    }
    return await _refused(survey, words)


async def _banks(survey: Survey, sources: list[Source]) -> list[str]:
    slots = {each.slot.role: each.slot for each in sources}
    if "src0y" not in slots:
        return []
    words = {"banks:distinct": holding(slots["src0y"].field, slots["src0x"].sample).put(survey.word)}
    for name in ("src0", "src1"):
        x, y = slots.get(f"{name}x"), slots.get(f"{name}y")
        if x and y:
            words[f"banks:{name}"] = holding(y.field, x.sample + _BANKS).put(survey.word)
    return await _refused(survey, words)
