"""Asks LLVM about the constants of a source operand: their type, and which literals it takes."""

from dataclasses import dataclass, replace

from gpuasm.solver.amd import spaces
from gpuasm.solver.amd.layout import Slot
from gpuasm.solver.amd.probing import Use, accepted, as_word
from gpuasm.solver.amd.survey import LITERAL, Survey

#: The code of each width of literal.
LITERAL_CODES = {32: 255, 64: 254}


@dataclass(frozen=True, slots=True)
class Constants:
    """`type` is one of native/engine/constants.cpp. `spellings` are those of `spaces.INLINE_CODES`."""

    type: str
    spellings: tuple[str, ...]
    inline: Use
    #: The bit at which a literal starts.
    start: int
    #: The widths of the literals that decode, and of those that a bare number may become.
    printed: tuple[int, ...] = ()
    bare: tuple[int, ...] = ()
    #: The width of the literal that `lit(...)` and `lit64(...)` give, where they are taken.
    marks: tuple[tuple[str, int], ...] = ()
    #: Whether `neg` and `abs` are taken and worked into the value: of an inline constant, and of a literal.
    folds_inline: bool = False
    folds_literal: bool = False
    #: Whether `sext` is taken around a constant, though no bit keeps it.
    ignores_sext: bool = False
    #: The inline codes whose printed text the assembler refuses, though it takes the others.
    refused: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class _Operand:
    survey: Survey
    position: int
    slot: Slot

    async def answers(self, *texts: str) -> list[bytes | str]:
        """An opcode's own constant shares the literal, so it gets the same text."""
        line, slots = self.survey.line, self.survey.slots
        shared = next(
            (line.operands[n] for n, slot in enumerate(slots) if slot and slot.role == LITERAL), None
        )
        lines = [line.with_operand(self.position, text) for text in texts]
        if shared:
            lines = [
                each.replace(shared, text) if "0x12" in text else each
                for each, text in zip(lines, texts, strict=True)
            ]
        return await self.survey.oracle.encode(lines)

    async def codes(self, *texts: str) -> list[int | None]:
        """What the assembler puts in the slot for each text, where it keeps to this form."""
        words = map(as_word, await self.answers(*texts))
        return [self.slot.field.raw(word or 0) if self.survey.pattern.holds(word) else None for word in words]

    async def takes(self, *texts: str) -> list[bool]:
        """Whether each text is right for the slot, and does not move the line to another form."""
        answers = await self.answers(*texts)
        holds = self.survey.pattern.holds
        return [holds(as_word(each)) if isinstance(each, bytes) else accepted(each) for each in answers]

    async def texts(self, *codes: int) -> list[str]:
        lines = await self.survey.oracle.decode(
            [self.slot.scalar(code).put(self.survey.word) for code in codes]
        )
        return [line.operands[self.position] if line else "" for line in lines]

    async def literal_widths(self) -> tuple[int, ...]:
        words = [self.slot.scalar(code).put(self.survey.word) for code in LITERAL_CODES.values()]
        lines = await self.survey.oracle.decode(words)
        size = self.survey.format.size
        return tuple(
            w for w, line in zip(LITERAL_CODES, lines, strict=True) if line and line.size == size + w // 8
        )


async def probe(survey: Survey, position: int, slot: Slot, inline: Use, has_neg: bool) -> Constants:
    operand, oracle, layout = _Operand(survey, position, slot), survey.oracle, survey.format
    type_name = await _type(operand, has_neg)
    spellings = oracle.once(("inline", type_name), lambda: operand.texts(*spaces.INLINE_CODES))
    constants = Constants(type_name, tuple(spellings), inline, 8 * layout.size)
    if inline == "both":
        constants = replace(constants, refused=await _refused_floats(operand, constants))
    if not layout.is_extended:
        constants = await _with_literals(operand, constants)
    if not has_neg and constants.bare:
        of_inline, *of_literals = await operand.takes("neg(1.0)", "neg(0x4321)", "neg(1.5)")
        constants = replace(constants, folds_inline=of_inline, folds_literal=any(of_literals))
    if layout.is_vector_alu and not layout.is_extended and not has_neg:
        (ignores_sext,) = await operand.takes("sext(1)")
        constants = replace(constants, ignores_sext=ignores_sext)
    return constants


async def _refused_floats(operand: _Operand, constants: Constants) -> tuple[int, ...]:
    """0.5 stands for the floats that are exact. 1/(2*pi) is not, and may round to another pattern."""
    spelled = dict(zip(spaces.INLINE_CODES, constants.spellings, strict=True))
    if spelled[spaces.HALF] != "0.5":
        return ()
    integer, half, reciprocal = await operand.answers("1", "0.5", spelled[spaces.RECIPROCAL])
    if isinstance(integer, str):
        return ()
    exact = range(spaces.HALF, spaces.RECIPROCAL) if isinstance(half, str) else ()
    return (*exact, spaces.RECIPROCAL) if isinstance(reciprocal, str) else tuple(exact)


async def _with_literals(operand: _Operand, constants: Constants) -> Constants:
    """LLVM may crash on a literal's code where none can stand, so the disassembler is asked once a format."""
    survey, layout = operand.survey, operand.survey.format
    (answer,) = await operand.answers("0x1234")
    takes_literal = survey.pattern.holds(as_word(answer)) or (isinstance(answer, str) and "bus" in answer)
    if survey.line.size > layout.size:
        printed = await operand.literal_widths() if takes_literal else ()
    else:
        printed = survey.oracle.once(("literals", layout.traits, takes_literal), operand.literal_widths)
    if not takes_literal:
        return replace(constants, printed=printed)
    if 64 not in printed:
        return replace(constants, printed=printed, bare=(32,), marks=(("lit", 32),))

    widths = {code: width for width, code in LITERAL_CODES.items()}
    short, long, *marked = await operand.codes("0x1234", "0x123456789", "lit(0x1234)", "lit64(0x1234)")
    bare = sorted({widths[code] for code in (short, long) if code in widths})
    marks = (
        (mark, widths[code]) for mark, code in zip(("lit", "lit64"), marked, strict=True) if code in widths
    )
    return replace(constants, printed=printed, bare=tuple(bare), marks=tuple(marks))


async def _type(operand: _Operand, has_neg: bool) -> str:
    """Tells the type by how 0.5 and 1/(2*pi) print, and by the bit pattern that assembles to 0.5."""

    async def is_half(pattern: str) -> bool:
        return await operand.codes(pattern) == [spaces.HALF]

    half, reciprocal = await operand.texts(spaces.HALF, spaces.RECIPROCAL)
    if half != "0.5":
        return "b16" if half == "0x3800" else "v2f16.only"
    if len(reciprocal) > len("0.15915494"):
        is_float = "f64" in operand.survey.line.name and (has_neg or await is_half("0x3fe00000"))
        return "f64" if is_float else "i64"
    if await is_half("0x3f000000"):
        return "f32"
    for pattern, name in (("0x3800", "f16"), ("0x3f00", "bf16")):
        if await is_half(pattern):
            return name if await operand.codes("0xffff") == [spaces.MINUS_ONE] else f"v2{name}"
    if await is_half("0x38003800"):
        return "splat"
    return "f32.real" if await is_half("0.5") else "f32"
