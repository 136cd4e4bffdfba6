"""Asks LLVM what a register or source operand takes: which files, names, constants and decorations."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from gpuasm.isa.grammar import Field
from gpuasm.solver.amd import constants, spaces
from gpuasm.solver.amd.constants import Constants
from gpuasm.solver.amd.layout import Pattern, Slot, holding
from gpuasm.solver.amd.listing import Line, Registers, registers
from gpuasm.solver.amd.probing import Use
from gpuasm.solver.amd.survey import Survey

_HALF_BIT = 7  # of a register's number, in the short encodings
_VECTOR_REGISTERS = 256
_DECORATIONS = ("neg", "abs", "sext")


class VectorFile(NamedTuple):
    """`v` or `a`, and the bits that choose it."""

    name: str
    guard: Pattern
    use: Use


class Decoration(NamedTuple):
    """The bit behind `neg`, `abs` or `sext`; 0 if the operand has none."""

    bit: int = 0
    use: Use = "both"


_UNDECORATED = Decoration()


class Unprinted(NamedTuple):
    """A decoration that assembles and never prints: the text on each side, and the bits that it sets."""

    left: str
    right: str
    bits: int


@dataclass(frozen=True, slots=True)
class Vectors:
    """The vector registers of an operand."""

    files: tuple[VectorFile, ...]
    index: Field
    limit: int = _VECTOR_REGISTERS
    align: int = 1
    #: In the spelling `v5.l`: the bit that makes it `.h`, or 0 if none does. None in the other spelling.
    half: int | None = None


@dataclass(frozen=True, slots=True)
class Source:
    """All that was learnt of an operand."""

    slot: Slot
    width: int
    space: spaces.Space
    vectors: Vectors | None = None
    #: The groups of the scalar space that it takes.
    scalars: tuple[tuple[str, Use], ...] = ()
    #: Whether LLVM has no name for so many trap registers, though it takes as many scalar ones.
    lacks_ttmps: bool = False
    constants: Constants | None = None
    neg: Decoration = _UNDECORATED
    abs: Decoration = _UNDECORATED
    sext: Decoration = _UNDECORATED
    unprinted: tuple[Unprinted, ...] = ()

    @property
    def bits(self) -> int:
        """What it reads outside its slot."""
        bits = self.neg.bit | self.abs.bit | self.sext.bit
        if self.vectors:
            bits |= self.vectors.half or 0
            bits |= self.vectors.files[0].guard.mask
        return bits & ~self.slot.mask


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
    changes = {}
    for bit, line in survey.flips.items():
        text = line.operands[position]
        shown = registers(text) if text != old else None
        if shown:
            changes[bit] = shown
    return changes


async def _decorations(survey: Survey, position: int, source: Source, shown: Registers) -> Source:
    bits = {}
    for bit, new in _changes(survey, position).items():
        for name in _DECORATIONS:
            if getattr(new, name) != getattr(shown, name):
                bits[name] = bit
    if not bits and "SDWA" in survey.format.traits:
        return replace(source, unprinted=await _unprinted(survey, position))
    trials = await survey.oracle.retry([survey.flips[bit] for bit in bits.values()], survey.line)
    found = {
        name: Decoration(bit, trial.use)
        for (name, bit), trial in zip(bits.items(), trials, strict=True)
        if trial
    }
    neg, absolute, sext = (found.get(name, _UNDECORATED) for name in _DECORATIONS)
    return replace(source, neg=neg, abs=absolute, sext=sext)


async def _unprinted(survey: Survey, position: int) -> tuple[Unprinted, ...]:
    sides, operand = (("-", ""), ("|", "|"), ("sext(", ")")), survey.line.operands[position]
    lines = [survey.line.with_operand(position, left + operand + right) for left, right in sides]
    words = [survey.same_but(answer, survey.ignored) for answer in await survey.oracle.encode(lines)]
    return tuple(
        Unprinted(left, right, word ^ survey.canonical)
        for (left, right), word in zip(sides, words, strict=True)
        if word and survey.canonical
    )


async def _vectors(survey: Survey, position: int, source: Source, shown: Registers) -> Source:
    slot, changes = source.slot, _changes(survey, position)
    top = slot.field.place(1 << _HALF_BIT)
    lines = await survey.oracle.decode([survey.word ^ top, survey.word ^ slot.vector.mask])
    moved, as_scalar = (_operand(line, position) for line in lines)
    if as_scalar == shown:  # the bit that would choose the scalar space is ignored
        slot = replace(slot, vector=Pattern())

    vectors = Vectors(await _files(survey, shown, changes), slot.field)
    if shown.half:
        half = next((bit for bit, new in changes.items() if new.half != shown.half), 0)
        vectors = replace(vectors, half=half)
    if moved and moved.half != shown.half:
        vectors = replace(vectors, index=Field(((slot.field.slices[0][0], _HALF_BIT),)), half=top)
    elif survey.canonical is not None:
        vectors = await _bounded(survey, source, vectors)
    return replace(source, slot=slot, vectors=vectors)


async def _files(survey: Survey, shown: Registers, changes: dict[int, Registers]) -> tuple[VectorFile, ...]:
    """`v` comes ahead of `a`."""
    bit = next((bit for bit, new in changes.items() if new.file != shown.file), 0)
    files = [VectorFile(shown.file, Pattern(bit, survey.word & bit), "both")]
    if bit:
        (trial,) = await survey.oracle.retry([survey.flips[bit]], survey.line)
        if trial:
            files.append(VectorFile(changes[bit].file, Pattern(bit, ~survey.word & bit), trial.use))
    return tuple(sorted(files, reverse=True))


async def _bounded(survey: Survey, source: Source, vectors: Vectors) -> Vectors:
    """Tries the upper half of the registers, an odd one, and a tuple that runs past the last."""
    field, width = source.slot.field, source.width
    words = {}
    if width == 1:
        words["upper"] = survey.word ^ field.place(1 << _HALF_BIT)
    if width > 1 or not survey.format.is_vector_alu:
        words["odd"] = survey.word ^ field.place(1)
    if width > 2:
        words["beyond"] = holding(field, _VECTOR_REGISTERS - 2).put(survey.word)
    trials = await survey.trials(list(words.values()))
    refused = {name for name, trial in zip(words, trials, strict=True) if not trial or trial.use != "both"}
    if "upper" in refused:
        vectors = replace(vectors, limit=1 << _HALF_BIT)
    elif "beyond" in words.keys() - refused:
        vectors = replace(vectors, limit=_VECTOR_REGISTERS + width - 1)
    return replace(vectors, align=2 if "odd" in refused else 1)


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
    if taken.get("sgpr") == "both" and source.width > 2:
        (trial,) = await survey.trials([source.slot.scalar(source.space.first_ttmp).put(survey.word)])
        source = replace(source, lacks_ttmps=trial is None)
    if use := taken.pop("inline", None):
        found = await constants.probe(survey, position, source.slot, use, has_neg=source.neg.bit != 0)
        source = replace(source, constants=found)
    return replace(source, scalars=tuple(taken.items()))
