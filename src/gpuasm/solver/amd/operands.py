"""Asks LLVM what a register or source operand takes: which files, names, constants and decorations."""

from dataclasses import dataclass, replace

from gpuasm.isa.grammar import Field
from gpuasm.solver.amd import spaces
from gpuasm.solver.amd.layout import Pattern, Slot, holding
from gpuasm.solver.amd.listing import Line, Registers, registers
from gpuasm.solver.amd.probing import Use, accepted, as_word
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
class Constants:
    """`spellings` are those of spaces.INLINE_CODES."""

    type: str
    spellings: tuple[str, ...]
    use: Use
    #: The bit at which a literal follows, or 0 if none can.
    literal: int = 0
    literal64: bool = False
    #: Whether `neg` and `abs` are taken and worked into the value: of an inline constant, and of a literal.
    folds: tuple[bool, bool] = (False, False)
    literal_use: Use = "both"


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
    def scalar_guard(self) -> Pattern:
        select = self.slot.vector
        return Pattern(select.mask, select.mask ^ select.value)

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
    # Only a 16-bit operand can lack the upper registers, and only a wide one can need alignment.
    flips = [top if source.width == 1 else lowest, slot.vector.mask, other_file]
    lines = await survey.oracle.decode([word ^ bit for bit in flips])
    moved, as_scalar = (_operand(line, position) for line in lines[:2])
    index_trial, file_trial = await survey.oracle.retry(
        [lines[0], lines[2] if other_file else None], survey.line
    )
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
    elif survey.canonical is not None and not slot.more and not (index_trial and index_trial.use == "both"):
        vectors = replace(vectors, limit=1 << _HALF_BIT) if source.width == 1 else replace(vectors, align=2)
    return replace(source, slot=slot, vectors=vectors)


def _operand(line: Line | None, position: int) -> Registers | None:
    return registers(line.operands[position]) if line and position < len(line.operands) else None


def _with_code(survey: Survey, source: Source, code: int) -> int:
    field = source.slot.field
    return (holding(field, code // field.scale) | source.scalar_guard).put(survey.word)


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
    trials = await survey.trials([_with_code(survey, source, code) for code, _ in groups.values()])
    taken = {
        group: trial.use
        for (group, (_, text)), trial in zip(groups.items(), trials, strict=True)
        if trial and text in trial.line.operands[position]
    }
    if "null" in groups and "null" not in taken and len(survey.format.variants) > 1:
        # `null` may select a variant that prints differently, and assemble all the same.
        (answer,) = await survey.oracle.encode([survey.line.with_operand(position, "null")])
        if survey.same_but(answer, field.mask) is not None:
            taken["null"] = "both"
    if use := taken.pop("inline", None):
        source = replace(source, constants=await _constants(survey, position, source, use))
    return replace(source, scalars=tuple(taken.items()))


async def _constants(survey: Survey, position: int, source: Source, use: Use) -> Constants:
    oracle, line, size = survey.oracle, survey.line, survey.format.size

    type_name = await _type(survey, position, source)
    spellings = oracle.once(("inline", type_name), lambda: _spellings(survey, position, source))
    constants = Constants(type_name, spellings, use)
    if use == "print":
        return constants
    # LLVM crashes on a literal's code where none may stand, so this asks the assembler first.
    (literal,) = await oracle.encode([line.with_operand(position, "0x1234")])
    if not accepted(literal):
        word = _with_code(survey, source, spaces.LITERAL_CODE)
        decodes = len(survey.format.traits) == 1 and oracle.once(
            ("literal", survey.format.traits), lambda: _decodes_longer(survey, word)
        )
        return replace(constants, literal=8 * size, literal_use="print") if decodes else constants
    constants = replace(constants, literal=8 * size)
    if not source.neg[0]:
        inline, other = await oracle.encode(
            [line.with_operand(position, f"neg({n})") for n in ("1.0", "0x1234")]
        )
        constants = replace(constants, folds=(accepted(inline), accepted(other)))
    if source.width == 2 and size == 4:
        (long,) = await oracle.encode([line.with_operand(position, "0x123456789")])
        constants = replace(
            constants, literal64=source.slot.field.raw(as_word(long) or 0) == spaces.LITERAL64_CODE
        )
    return constants


async def _decodes_longer(survey: Survey, word: int) -> bool:
    (line,) = await survey.oracle.decode([word])
    return line is not None and line.size > survey.line.size


async def _type(survey: Survey, position: int, source: Source) -> str:
    """Tells the type by the bit pattern that the assembler takes for 0.5, and by how it is printed."""
    oracle, line = survey.oracle, survey.line
    half, reciprocal = await oracle.decode([_with_code(survey, source, spaces.HALF + n) for n in (0, 8)])
    assert half is not None and reciprocal is not None

    async def is_inline(text: str, code: int = spaces.HALF) -> bool:
        (answer,) = await oracle.encode([line.with_operand(position, text)])
        if isinstance(answer, str):
            return False
        return source.slot.field.raw(int.from_bytes(answer, "little")) == code

    if half.operands[position] != "0.5":
        return "b16"
    if len(reciprocal.operands[position]) > len("0.15915494"):
        is_float = "f64" in line.name and (await is_inline("0x3fe00000") or bool(source.neg[0]))
        return "f64" if is_float else "i64"
    if await is_inline("0x3f000000"):
        return "f32"
    for pattern, name in (("0x3800", "f16"), ("0x3f00", "bf16")):
        if await is_inline(pattern):
            return name if await is_inline("0xffff", code=193) else f"v2{name}"
    return "splat" if await is_inline("0x38003800") else "f32"


async def _spellings(survey: Survey, position: int, source: Source) -> tuple[str, ...]:
    lines = await survey.oracle.decode([_with_code(survey, source, code) for code in spaces.INLINE_CODES])
    return tuple(line.operands[position] if line else "" for line in lines)
