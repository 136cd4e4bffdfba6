"""Lists the legal values of a group of bits, with what each one spells."""

from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache

from gpuasm.isa.fields import Slices, Value, in_runs, mask_of
from gpuasm.isa.notation import Line, is_unnamed
from gpuasm.isa.specimen import Specimen

#: The spellings of the values that ask for a literal of 32 bits, and of 64.
LITERAL, LONG_LITERAL = "literal", "literal64"
#: The longest list of a modifier's values that is not folded into runs.
_UNFOLDED = 32
_LITERAL_BYTES = 4

#: Most forms share their operands' values. They are kept by the texts of a field, its role and its class.
_known_values: dict[Hashable, tuple[Value, ...]] = {}


def of_guard(specimen: Specimen, slices: Slices) -> tuple[Value, ...]:
    words = specimen.each_word(slices)
    parts = _isolated(specimen, slices, words, range(specimen.line.name.start))
    if parts:
        return _listed(parts)
    lines = _lines(specimen, slices, words)
    return in_runs(tuple((raw, line.guard.text) for raw, line in lines.items()))


def of_operand(
    specimen: Specimen, slices: Slices, position: int, part: range | None = None, base: int | None = None
) -> tuple[Value, ...]:
    """Each spells the whole operand, or only the `part` of the line where that is given."""
    words = specimen.each_word(slices, base)
    parts = _isolated(specimen, slices, words, part) if part else ()
    if parts:
        return _listed(parts)
    accepted = specimen.accepted(words, mask_of(slices))
    raws = tuple([raw for raw, word in enumerate(words) if word in accepted])
    texts = specimen.operand_texts([words[raw] for raw in raws], position, LITERAL)
    role, wanted = specimen.line.operands[position].role, specimen.classes[position]
    key = raws, texts, role, wanted
    if key not in _known_values:
        named = []
        may_grow = not specimen.notation.PLAIN_NUMBERS
        for raw, text in zip(raws, texts, strict=True):
            if not text or is_unnamed(text):
                continue
            code = specimen.code(words[raw])
            operand = specimen.codec.reader.operands(code, 0)[position]
            if operand.role != role:
                operand = replace(operand, role=role)
            if specimen.notation.form_class(operand) == wanted:
                literal = _literal(specimen, code, role) if operand.kind == "immediate" and may_grow else ""
                named.append((raw, literal or text))
        _known_values[key] = in_runs(tuple(named))
    return _known_values[key]


def of_modifier(
    specimen: Specimen, slices: Slices, where: range, registers: dict[int, str], base: int | None = None
) -> tuple[Value, ...]:
    """`where` is the modifier in the line. `registers` names the register fields by their masks."""
    words = specimen.each_word(slices, base)
    if len(words) > _UNFOLDED:
        with_space = range(len(specimen.line.text[: where.start].rstrip()), where.stop)
        parts = _isolated(specimen, slices, words, with_space)
        if len(set(parts)) > _UNFOLDED:
            return _listed(parts)
    lines = _lines(specimen, slices, words)
    spellings = tuple((raw, _own_modifiers(specimen, line, where)) for raw, line in lines.items())
    if len(spellings) > _UNFOLDED:
        return in_runs(spellings)
    notes = _notes(specimen, {words[raw]: line for raw, line in lines.items()}, registers)
    return tuple(Value(*pair, *pair, note=note) for pair, note in zip(spellings, notes, strict=True))


def _literal(specimen: Specimen, code: bytes, role: str) -> str:
    """The kind of literal that an operand is, if any."""
    owner = ""
    for span in specimen.codec.engine.spans(code):
        if span.node == "operand":
            owner = span.label
        elif span.node == "literal" and owner == role:
            return LONG_LITERAL if span.mask.bit_count() > 8 * _LITERAL_BYTES else LITERAL
    return ""


def _lines(specimen: Specimen, slices: Slices, words: list[int]) -> dict[int, Line]:
    """By raw value, those of the legal words."""
    legal = set(specimen.legal(words, mask_of(slices)))
    return {raw: specimen.line_of(word) for raw, word in enumerate(words) if word in legal}


def _isolated(specimen: Specimen, slices: Slices, words: list[int], part: range) -> tuple[str | None, ...]:
    """What each word prints in place of this part of the line, or None if it is illegal.

    It is far quicker than taking each line apart, but gives nothing if a word changes more than that part.
    """
    before, after = specimen.line.text[: part.start], specimen.line.text[part.stop :]
    texts = specimen.texts(words)
    accepted = specimen.accepted(words, mask_of(slices))
    parts: list[str | None] = []
    for word, text in zip(words, texts, strict=True):
        if word not in accepted:
            parts.append(None)
        elif text.startswith(before) and text.endswith(after):
            parts.append(text[len(before) : len(text) - len(after)])
        else:
            return ()
    return tuple(parts)


@lru_cache(maxsize=1 << 10)
def _listed(parts: tuple[str | None, ...]) -> tuple[Value, ...]:
    legal = [(raw, text.strip()) for raw, text in enumerate(parts) if text is not None]
    return in_runs(tuple((raw, text) for raw, text in legal if not is_unnamed(text)))


def _own_modifiers(specimen: Specimen, line: Line, where: range) -> str:
    """The modifiers of `line`, less those that other fields give the specimen."""
    modifiers = [piece.text for piece in line.modifiers]
    for piece in specimen.line.modifiers:
        if piece.start < where.start and piece.text in modifiers:
            modifiers.remove(piece.text)
        elif piece.start >= where.stop and piece.text in modifiers:
            del modifiers[-1 - modifiers[::-1].index(piece.text)]
    return ("" if specimen.notation.DOTTED else " ").join(modifiers)


def _notes(specimen: Specimen, lines: dict[int, Line], registers: dict[int, str]) -> list[str]:
    """For each of a modifier's values, what it does to the width or the spelling of registers."""
    effects = map(specimen.codec.engine.effects, map(specimen.code, lines))
    widths = [{mask: width for _, _, width, _, mask in each} for each in effects]
    varying = [mask for mask in registers if len({each[mask] for each in widths if mask in each}) > 1]
    roles = {name.partition(".")[0] for name in registers.values()}
    notes = []
    for own, line in zip(widths, lines.values(), strict=True):
        pairs = zip(line.operands, specimen.line.operands, strict=True)
        changed = [new for new, old in pairs if new.text != old.text]
        respelled = [f"{new.role} is {new.text}" for new in changed if new.role in roles]
        resized = [f"{registers[mask]} \u00d7{own[mask]}" for mask in varying if mask in own]
        notes.append(", ".join(respelled or resized))
    return notes
