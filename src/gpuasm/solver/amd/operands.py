"""Asks LLVM what a register or source operand takes: which files, names, constants and decorations."""

from dataclasses import dataclass, replace

from gpuasm.isa.grammar import Field
from gpuasm.solver.amd import constants, spaces
from gpuasm.solver.amd.constants import Constants
from gpuasm.solver.amd.layout import Pattern, Slot, holding
from gpuasm.solver.amd.listing import Line, Registers, registers
from gpuasm.solver.amd.probing import Use
from gpuasm.solver.amd.survey import Survey

_HALF_BIT = 7  # of a register's number, in the short encodings


@dataclass(frozen=True, slots=True)
class Vectors:
    """The vector registers of an operand. `files` has a guard for each of `v` and `a` that it reaches."""

    files: tuple[tuple[str, Pattern, Use], ...]
    index: Field
    limit: int = 256
    align: int = 1
    #: In the spelling `v5.l`: the bit that makes it `.h`, or 0 if none does. None in the other spelling.
    half: int | None = None


@dataclass(frozen=True, slots=True)
class Source:
    """All that was learnt of an operand. Each decoration is its bit, or 0, and its use."""

    slot: Slot
    width: int
    space: spaces.Space
    vectors: Vectors | None = None
    #: The groups of the scalar space that it takes.
    scalars: tuple[tuple[str, Use], ...] = ()
    constants: Constants | None = None
    neg: tuple[int, Use] = (0, "both")
    abs: tuple[int, Use] = (0, "both")
    sext: tuple[int, Use] = (0, "both")
    #: Decorations that assemble and never print: the text on each side, and the bits that it sets.
    unprinted: tuple[tuple[str, str, int], ...] = ()

    @property
    def bits(self) -> int:
        """What it reads outside its slot."""
        vectors = self.vectors
        extra = (vectors.half or 0) | vectors.files[0][1].mask if vectors else 0
        return (self.neg[0] | self.abs[0] | self.sext[0] | extra) & ~self.slot.mask


async def probe(survey: Survey, position: int) -> Source:
    slot = survey.slots[position]
    assert slot is not None
    shown = registers(survey.line.operands[position].removeprefix("[").partition(",")[0].replace("]]", "]"))
    source = Source(slot, shown.width if shown else 1, spaces.space(survey.oracle))
    is_vector = shown is not None and shown.file in ("v", "a")
    if shown:
        source = await _decorations(survey, position, source, shown)
    if shown and is_vector:
        source = await _vectors(survey, position, source, shown)
    if source.slot.vector.mask or not is_vector:
        source = await _scalars(survey, position, source)
    return source


def _changes(survey: Survey, position: int) -> dict[int, Registers]:
    """The free bits that change the operand, and what each makes of it."""
    old = survey.line.operands[position]
    changed = {
        bit: line.operands[position] for bit, line in survey.flips.items() if line.operands[position] != old
    }
    return {bit: shown for bit, text in changed.items() if (shown := registers(text))}


async def _decorations(survey: Survey, position: int, source: Source, shown: Registers) -> Source:
    found = {
        name: bit
        for bit, new in _changes(survey, position).items()
        for name in ("neg", "abs", "sext")
        if getattr(new, name) != getattr(shown, name)
    }
    if not found and "SDWA" in survey.format.traits:
        sides = (("-", ""), ("|", "|"), ("sext(", ")"))
        lines = [
            survey.line.with_operand(position, survey.line.operands[position].join(each)) for each in sides
        ]
        words = [survey.same_but(answer, survey.ignored) for answer in await survey.oracle.encode(lines)]
        taken = (
            (*each, word ^ survey.canonical)
            for each, word in zip(sides, words, strict=True)
            if word and survey.canonical
        )
        return replace(source, unprinted=tuple(taken))
    trials = await survey.oracle.retry([survey.flips[bit] for bit in found.values()], survey.line)
    uses = {name: (bit, trial.use) for (name, bit), trial in zip(found.items(), trials, strict=True) if trial}
    return replace(
        source,
        neg=uses.get("neg", source.neg),
        abs=uses.get("abs", source.abs),
        sext=uses.get("sext", source.sext),
    )


async def _vectors(survey: Survey, position: int, source: Source, shown: Registers) -> Source:
    slot, word = source.slot, survey.word
    changes = _changes(survey, position)
    other_file = next((bit for bit, new in changes.items() if new.file != shown.file), 0)
    top, lowest = slot.field.place(1 << _HALF_BIT), slot.field.place(1)
    # The upper half of the registers, an odd one, and a tuple that runs past v255.
    last = holding(slot.field, 254).put(word) ^ word if source.width > 2 else 0
    flips = [top, lowest, last, other_file, slot.vector.mask]
    lines = await survey.oracle.decode([word ^ bit for bit in flips])
    moved, as_scalar = _operand(lines[0], position), _operand(lines[-1], position)
    asked = [source.width == 1, source.width > 1 or not survey.format.is_vector_alu, last, other_file]
    trials = await survey.oracle.retry(
        [line if ask else None for line, ask in zip(lines, asked, strict=False)], survey.line
    )
    upper, odd, beyond = (
        not ask or bool(trial and trial.use == "both") for trial, ask in zip(trials[:3], asked, strict=False)
    )
    file_trial = trials[3]
    if as_scalar == shown:  # the bit that would choose the scalar space is ignored
        slot = replace(slot, vector=Pattern())

    files: list[tuple[str, Pattern, Use]] = [(shown.file, Pattern(other_file, word & other_file), "both")]
    if file_trial:
        files.append((changes[other_file].file, Pattern(other_file, ~word & other_file), file_trial.use))
    vectors = Vectors(tuple(sorted(files, reverse=True)), slot.field)
    if shown.half:
        vectors = replace(
            vectors, half=next((bit for bit, new in changes.items() if new.half != shown.half), 0)
        )
    if moved and moved.half != shown.half:
        vectors = replace(vectors, index=Field(((slot.field.slices[0][0], _HALF_BIT),)), half=top)
    elif survey.canonical is not None:
        limit = 1 << _HALF_BIT if not upper else 255 + source.width if last and beyond else 256
        vectors = replace(vectors, limit=limit, align=1 if odd else 2)
    return replace(source, slot=slot, vectors=vectors)


def _operand(line: Line | None, position: int) -> Registers | None:
    return registers(line.operands[position]) if line and position < len(line.operands) else None


async def _scalars(survey: Survey, position: int, source: Source) -> Source:
    field = source.slot.field
    groups = {"sgpr": (source.slot.sample, "")}
    for name in source.space.named(source.width):
        if name.assembles:
            groups.setdefault(name.group, (name.code, name.spellings[0]))
    groups["inline"] = (spaces.ONE, "")
    groups = {
        group: (code, text)
        for group, (code, text) in groups.items()
        if code % field.scale == 0 and code // field.scale >> field.width == 0
    }
    trials = await survey.trials([source.slot.scalar(code).put(survey.word) for code, _ in groups.values()])
    taken: dict[str, Use] = {}
    for (group, (code, text)), trial in zip(groups.items(), trials, strict=True):
        if trial and text in trial.line.operands[position]:
            is_kept = trial.word is None or source.slot.scalar(code).holds(trial.word)
            taken[group] = trial.use if is_kept or survey.canonical is None else "print"
    if "null" in groups and "null" not in taken and len(survey.format.variants) > 1:
        # `null` may select a variant that prints differently, and assemble all the same.
        (answer,) = await survey.oracle.encode([survey.line.with_operand(position, "null")])
        if survey.same_but(answer, field.mask) is not None:
            taken["null"] = "both"
    if use := taken.pop("inline", None):
        source = replace(
            source, constants=await constants.probe(survey, position, source.slot, use, source.neg[0] != 0)
        )
    return replace(source, scalars=tuple(taken.items()))
