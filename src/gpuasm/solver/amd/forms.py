"""Solves one form: its operands and modifiers, joined into a grammar."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from gpuasm.amd.targets import ANY_WAVE, WAVE64
from gpuasm.isa.grammar import Arm, Field, Form, Mnemonic, Names, Node, Operand, Require, choice, seq
from gpuasm.solver.amd import buffer_format, effects, immediates, modifiers, operands, shapes, sources
from gpuasm.solver.amd.layout import Pattern, holding, joined
from gpuasm.solver.amd.listing import Line, registers
from gpuasm.solver.amd.operands import Source
from gpuasm.solver.amd.probing import accepted, as_word
from gpuasm.solver.amd.shapes import Shape
from gpuasm.solver.amd.survey import Survey

_LANE_MASKS = ("vcc", "vcc_lo")
_RETURNS = re.compile(r"\b(glc|sc0|th:TH_ATOMIC_RETURN)\b")
_MATRIX_TRAITS = {"mfma": "MFMA", "wmma": "WMMA"}


class Solved(NamedTuple):
    """A form, and the text of its example."""

    form: Form
    example: str


@dataclass(slots=True)
class _Parts:
    """A form's operands as they are solved, and the bits outside their slots that they account for."""

    sources: dict[int, Source] = field(default_factory=dict)
    #: The same operands in wave64, where they are wider.
    lane_masks: dict[int, Source] = field(default_factory=dict)
    shapes: dict[int, list[Shape]] = field(default_factory=dict)
    shaped: int = 0
    decorating: int = 0
    halves: int = 0


async def solve(survey: Survey, wave64: Survey | None, only_wave: int | None) -> Solved:
    """`wave64` is the same word in the other wave size, if lane masks make its text differ.

    `only_wave` is the wave size to which the assembler limits the form.
    """
    parts = await _probe_operands(survey, wave64)
    found = await modifiers.probe(survey, parts.shaped, parts.halves)
    by_key = {modifier.key: modifier for modifier in found}

    children: list[Node] = [Mnemonic()]
    for position, separator in enumerate(survey.line.separators):
        children.append(separator)
        slot = survey.slots[position]
        if slot and slot.role == "soffset" and "format" in by_key:
            children.append(
                buffer_format.ahead_of_soffset(by_key["format"].default.mask, survey.oracle.chip.major < 10)
            )
        children.append(await _operand(survey, wave64, parts, position))
    children += modifiers.nodes(found)
    children += _implicit(survey)
    children += await _notes(survey, wave64, parts)
    if only_wave:
        children.append(_wave_gate(only_wave))

    # A bit that changes an operand in a way that nothing explains keeps its value.
    explained = parts.shaped | parts.decorating
    strange = (
        sum(bit for bit, line in survey.flips.items() if line.operands != survey.line.operands) & ~explained
    )
    fixed = survey.fixed | strange
    pattern = survey.pattern | Pattern(fixed, survey.word & fixed)
    canonical = survey.canonical
    # The assembler may prefer another form for this text, and this one then only prints.
    assembles = pattern.holds(canonical)
    aliases: tuple[str, ...] = ()
    if not assembles and not survey.line.operands:  # only a suffix tells the encodings of v_nop apart
        names = [survey.line.name + suffix for suffix in ("_e64", "_sdwa")]
        words = map(as_word, await survey.oracle.encode(names))
        aliases = tuple(n for n, w in zip(names, words, strict=True) if pattern.holds(w))
    unshown = survey.ignored | sum(
        slot.vector.mask & ~parts.sources[n].slot.vector.mask
        for n, slot in enumerate(survey.slots)
        if slot and n in parts.sources
    )
    default = (canonical or 0) & unshown if assembles else 0
    word = survey.word & ~unshown | default
    for modifier in found:
        default = modifier.default.put(default) if modifier.key == "format" else default
        word = word if modifier.default.mask & parts.shaped else modifier.default.put(word)

    example, text = await _example(survey, parts, word) if assembles else (0, "")
    form = Form(
        survey.line.name,
        survey.line.size,
        *pattern,
        seq(*children),
        default,
        aliases,
        use="both" if assembles or aliases else "print",
        traits=await _traits(survey, parts),
        examples=(example,) if text else (),
    )
    return Solved(form, text)


async def _probe_operands(survey: Survey, wave64: Survey | None) -> _Parts:
    parts = _Parts()
    for position, slot in enumerate(survey.slots):
        if not slot or slot.immediate:
            continue
        source = parts.sources[position] = await operands.probe(survey, position)
        parts.decorating |= source.bits
        parts.halves |= (source.vectors.half or 0) if source.vectors else 0
        if wave64 and wave64.line.operands[position] != survey.line.operands[position]:
            parts.lane_masks[position] = await operands.probe(wave64, position)
        if slot.shape or slot.more:
            if found := await shapes.probe(survey, position, source):
                parts.shapes[position] = found
                parts.shaped |= slot.shape & survey.free
    return parts


def _by_wave(wave32: Node, wave64: Node) -> Node:
    either = (Arm(node, ANY_WAVE, ANY_WAVE, use="parse") for node in (wave32, wave64))
    return choice(Arm(wave32, WAVE64, 0), Arm(wave64, WAVE64, WAVE64), *either)


def _wave_gate(size: int) -> Node:
    mode = int(size == 64)
    needed = Require(joined([WAVE64]), ((mode, mode),), f"this instruction needs a wave size of {size}")
    return choice(Arm("", use="print"), Arm(needed, use="parse"))


def _half_name(line: Line, position: int) -> str:
    """The mnemonic that an operand belongs to, which in a dual instruction may be the second."""
    names = (separator.split()[1] for separator in line.separators[: position + 1] if "::" in separator)
    return next(names, line.name)


async def _operand(survey: Survey, wave64: Survey | None, parts: _Parts, position: int) -> Node:
    slot, line, traits = survey.slots[position], survey.line, survey.format.traits
    if not slot:
        return await _fixed_operand(survey, wave64, position)
    if slot.immediate:
        node, kind = await immediates.probe(survey, position)
        return Operand(node, slot.role, kind)
    name = _half_name(line, position)
    access, returning = effects.access(name, traits, slot.role), 0
    if effects.returns_in_place(name, traits, slot.role):
        returning = _returning_bit(survey)
        access = "rw" if _RETURNS.search(line.text) else access
    elif slot.role == "vdst":
        returning = next((bit for bit, each in survey.flips.items() if "UNUSED_PRESERVE" in each.text), 0)

    def labelled(node: Node, kind: str, width: int) -> Node:
        operand = Operand(node, slot.role, kind, access if width else "", width)
        if not returning or access == "rw":
            return operand
        # Parsing takes the arm without a guard, and leaves the bit to its modifier.
        return choice(Arm(replace(operand, access="rw"), returning, returning, use="print"), operand)

    source = parts.sources[position]
    if position in parts.shapes:
        aligned = survey.oracle.once("aligned", lambda: _needs_even_tuples(survey))
        arms = shapes.arms(source, parts.shapes[position], survey.free, aligned)
        kind = sources.kind(source)
        made = [
            replace(arm, node=labelled(_counted(arm.node), kind, width or 2 * (arm.node == "vcc")))
            for arm, width in arms
        ]
        return choice(*made, *([shapes.repeated()] if slot in survey.slots[:position] else []))
    node = labelled(sources.node(source), sources.kind(source), source.width)
    if wide := parts.lane_masks.get(position):
        return _by_wave(node, labelled(sources.node(wide), sources.kind(wide), wide.width))
    return node


def _counted(node: Node) -> Node:
    """A register's name as a node that rules and analyses see among the spans."""
    return Names(Field(()), ((0, node),)) if node in _LANE_MASKS and isinstance(node, str) else node


async def _needs_even_tuples(survey: Survey) -> bool:
    answers = await survey.oracle.encode([f"v_rcp_f64 v[{n}:{n + 1}], 1.0" for n in (0, 1)])
    return answers[0] != answers[1] and not accepted(answers[1])


async def _fixed_operand(survey: Survey, wave64: Survey | None, position: int) -> Node:
    """Text that no field chooses: `off`, or the `vcc` of a short encoding."""
    line = survey.line
    text = line.operands[position]
    if text not in _LANE_MASKS:
        roles = [slot.role for slot in survey.format.slots if slot not in survey.slots and not slot.immediate]
        is_last = position == len(line.operands) - 1
        role = "offset" if text != "off" else "saddr" if is_last and "saddr" in roles else "vaddr"
        return Operand(text, role, "fixed")
    written = position < 2 and not any(
        slot and slot.role.startswith("src") for slot in survey.slots[:position]
    )

    def lane_mask(name: str) -> Node:
        role, width = "sdst" if written else "src2", 2 if name == "vcc" else 1
        return Operand(_counted(name), role, "sgpr", "w" if written else "r", width)

    node = _by_wave(lane_mask(text), lane_mask(wave64.line.operands[position])) if wave64 else lane_mask(text)
    (answer,) = await survey.oracle.encode([line.with_operand(position, "")])
    return choice(node, Arm("", use="parse")) if survey.same_but(answer, 0) is not None else node


def _implicit(survey: Survey) -> list[Node]:
    line, chip = survey.line, survey.oracle.chip
    name = " ".join([line.name, *(each.split()[1] for each in line.separators if "::" in each)])
    used = effects.implicit(
        name, survey.format.traits, chip, tuple(each for each in line.modifiers if each == "lds")
    )
    return [_implicit_operands(used, chip.wave_sizes)] if used else []


@cache
def _implicit_operands(used: tuple[tuple[str, effects.Access], ...], wave_sizes: tuple[int, ...]) -> Node:
    def listed(wave_size: int) -> Node:
        widths = {"exec": wave_size // 32, "vcc": wave_size // 32}
        return seq(*(Operand("", name, "implicit", access, widths.get(name, 1)) for name, access in used))

    if len(wave_sizes) == 1 or listed(32) == listed(64):
        return choice(Arm(listed(wave_sizes[0]), use="print"), Arm("", use="parse"))
    return choice(Arm(listed(32), WAVE64, 0, use="print"), Arm(listed(64), use="print"), Arm("", use="parse"))


async def _notes(survey: Survey, wave64: Survey | None, parts: _Parts) -> list[Node]:
    """LLVM warns of misaligned scalar tuples in the order in which it decodes them, which this finds."""
    candidates = parts.sources | parts.lane_masks
    warnings = {n: found for n, source in candidates.items() if (found := sources.misalignment(source))}
    if not warnings:
        return []
    word, by_code = survey.word, {}
    for position, (low, warning) in warnings.items():
        source = candidates[position]
        index = source.slot.field
        code = source.slot.sample + index.scale
        word = (holding(index, code // index.scale) | source.scalar_guard).put(word)
        guard = Pattern(source.slot.shape, word & source.slot.shape)
        guard |= Pattern(WAVE64, WAVE64) if position in parts.lane_masks else Pattern()
        by_code[code] = (low, sources.one_of([Arm(warning, *guard)]))
    # An atomic that returns a value has its data as two operands.
    returning = _returning_bit(survey) if "atomic" in survey.line.name else 0
    arms = []
    for flip, line in zip(
        (0, returning), await (wave64 or survey).oracle.decode([word, word ^ returning]), strict=True
    ):
        codes = map(int, re.findall(r"aligned (\d+)", line.note if line else ""))
        ordered = [by_code[code] for code in codes if code in by_code]
        arms.append(Arm(sources.notes(ordered), returning, (word ^ flip) & returning))
    printed = arms[0].node if arms[0].node == arms[1].node else choice(*arms)
    return [choice(Arm(printed, use="print"), Arm("", use="parse"))]


def _returning_bit(survey: Survey) -> int:
    """The free bit that makes an atomic return the old value, or 0."""
    return next((bit for bit, line in survey.flips.items() if _RETURNS.search(line.text)), 0)


async def _traits(survey: Survey, parts: _Parts) -> tuple[str, ...]:
    """The encoding, then the rules of native/amd that bind the form."""
    line = survey.line
    traits = [*survey.format.traits, *(trait for mark, trait in _MATRIX_TRAITS.items() if mark in line.name)]
    if slices := survey.format.opcode.slices:
        traits.append("opcode=" + ",".join(f"{start}:{width}" for start, width in slices))
    if not survey.format.is_vector_alu or survey.canonical is None:
        return tuple(traits)
    read = {n: source for n, source in parts.sources.items() if "src" in source.slot.role}
    scalar = [source for source in read.values() if ("sgpr", "both") in source.scalars]
    on_bus = survey.word
    for source in scalar[:2]:
        on_bus = (holding(source.slot.field, source.slot.sample) | source.scalar_guard).put(on_bus)
    words = {"bus": on_bus}
    target = next((source for source in parts.sources.values() if source.slot.role == "vdst"), None)
    if target and target.vectors and target.width > 1:
        for source in read.values():
            if source.vectors:
                for rule, shift in (("apart", 0), ("whole", 2 * (target.width > 2))):
                    words[f"{rule}:{source.slot.role}"] = holding(
                        source.slot.field, target.slot.sample + shift
                    ).put(survey.word)
    if "VOPD" in traits[0]:
        x, y = (source.slot for source in read.values() if source.slot.role.startswith("src0"))
        for rule, shift in (("banks:shared", 4), ("banks:distinct", 0)):
            words[rule] = holding(y.field, x.sample + shift).put(survey.word)
    trials = await survey.trials(list(words.values()))
    refused = {rule for rule, trial in zip(words, trials, strict=True) if trial and trial.word is None}
    limit = (
        1
        if survey.oracle.chip.major < 10 or ("bus" in refused and len(read) == 2 == len(line.operands) - 1)
        else 2
    )
    if scalar and not (survey.oracle.chip.major >= 10 and survey.format.traits[0] == "VINTRP"):
        traits.append(f"bus:{limit}")
    refused -= {"banks:shared"} if "banks:distinct" in refused else set()
    apart = {rule.partition(":")[2] for rule in refused if rule.startswith("apart")}
    traits += sorted(
        rule for rule in refused if rule != "bus" and not (rule.startswith("whole") and rule[6:] in apart)
    )
    return tuple(traits)


async def _example(survey: Survey, parts: _Parts, word: int) -> tuple[int, str]:
    """The form's word with its registers drawn close together, if the assembler gives that word back."""
    compact, free = word, {"v": 0, "s": 0}
    for position, source in parts.sources.items():
        shown = registers(survey.line.operands[position])
        if shown and not source.slot.more and "VOPD" not in survey.format.traits[0]:
            file, step = "s" if shown.file == "s" else "v", min(4, 1 << (shown.width - 1).bit_length())
            first = -(-free[file] // step) * step
            free[file] = first + shown.width
            compact = holding(source.slot.field, first // source.slot.field.scale).put(compact)
    for candidate in (compact, word):
        (trial,) = await survey.trials([candidate])
        if trial and trial.word == candidate:
            return candidate, trial.line.text
    return 0, ""
