"""Reads a form's modifiers off its survey: flags, numbers, lists of bits and named values."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, cmp_to_key
from itertools import combinations

from gpuasm.isa.grammar import Arm, Choice, Field, Node, Number, Operand, Set, choice, seq
from gpuasm.solver.amd import buffer_format, dpp, numbers, swizzle
from gpuasm.solver.amd.layout import ANY, Pattern, each_bit, each_value, joined
from gpuasm.solver.amd.listing import keyword
from gpuasm.solver.amd.probing import Use
from gpuasm.solver.amd.survey import Survey

#: These may be written in any order among themselves.
_CACHE_POLICY = ("glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th", "scope", "scale_offset")
#: The spelling of the first depends on the value of the second.
_DEPENDS = {"th": "scope"}
#: Spellings to offer the assembler, which the disassembler never prints.
_UNPRINTED = {
    "omod": ("mul:1", "div:1"),
    "th": tuple(
        f"th:TH_{name}" for name in ("DEFAULT", "LOAD_RT", "STORE_RT", "ATOMIC_RT", "ATOMIC_RT_RETURN")
    ),
    "scope": ("scope:SCOPE_CU",),
    **{f"matrix_{m}_fmt": (f"matrix_{m}_fmt:MATRIX_FMT_FP8",) for m in "ab"},
    **{f"matrix_{m}_scale": (f"matrix_{m}_scale:MATRIX_SCALE_ROW0",) for m in "ab"},
    **{f"matrix_{m}_scale_fmt": (f"matrix_{m}_scale_fmt:MATRIX_SCALE_FMT_E8",) for m in "ab"},
}
_LONGEST_LIST = 4


@dataclass(frozen=True, slots=True)
class Modifier:
    """`default` has the bits of a line that leaves it out."""

    key: str
    node: Node
    default: Pattern = ANY


@dataclass(frozen=True, slots=True)
class _Group:
    """The bits behind one keyword. `hidden` is the value that prints nothing, `omitted` what none means."""

    survey: Survey
    key: str
    order: tuple[str, ...]
    #: The modifier's text after each flip.
    texts: dict[int, str]
    #: Bits whose legal values an operand's shape decides, and bits that an operand spells as `.h`.
    shaped: int
    halves: int
    hidden: int | None = None
    omitted: int | None = None

    @property
    def mask(self) -> int:
        return sum(self.texts)

    @property
    def text(self) -> str:
        return self.survey.line.modifier(self.key)

    async def uses(self) -> dict[int, Use]:
        """Whether the assembler takes each flip."""
        survey = self.survey
        trials = await survey.oracle.retry([survey.flips[bit] for bit in self.texts], survey.line)
        return {
            bit: "both" if bit & self.shaped or not trial else trial.use
            for bit, trial in zip(self.texts, trials, strict=True)
        }

    async def offer(self, texts: list[str], mask: int) -> list[int | None]:
        """The assembler's word for each text in the modifier's place, if that changes only `mask`."""
        lines = [self.survey.line.with_modifier(self.key, text, self.order) for text in texts]
        return [self.survey.same_but(answer, mask) for answer in await self.survey.oracle.encode(lines)]

    def optional(self, arms: list[Arm]) -> Modifier:
        if self.hidden is not None:
            arms.insert(
                0, Arm("", self.mask, self.hidden, use="both" if self.omitted == self.hidden else "print")
            )
        if self.omitted is None:
            return Modifier(self.key, Choice(tuple(arms)))
        if self.omitted != self.hidden or self.halves & self.mask:
            mask = self.mask & ~self.halves
            arms.append(Arm("", mask, self.omitted & mask, use="parse"))
        return Modifier(self.key, Choice(tuple(arms)), Pattern(self.mask, self.omitted))


async def probe(survey: Survey, shaped: int, halves: int) -> list[Modifier]:
    changed: dict[str, dict[int, str]] = defaultdict(
        dict, {keyword(token): {} for token in survey.line.modifiers}
    )
    for bit, line in survey.flips.items():
        if line.modifiers != survey.line.modifiers:
            for key in sorted({keyword(token) for token in {*line.modifiers} ^ {*survey.line.modifiers}}):
                changed[key][bit] = line.modifier(key)
    order = await _order(survey, changed)
    found = []
    for key in order:
        if key in ("dpp_ctrl", "dpp8"):
            found.append(Modifier(key, await dpp.control(survey)))
        elif key == "format":
            found.append(Modifier(key, *buffer_format.modifier(survey, sum(changed[key]), order)))
        else:
            group = await _with_defaults(_Group(survey, key, order, changed[key], shaped, halves))
            found.append(await _solve(group, sum(changed.get(_DEPENDS.get(key, ""), ()))))
    if cached := [n for n, key in enumerate(order) if key in _CACHE_POLICY]:
        found[cached[-1] + 1 : cached[-1] + 1] = await _unprinted_flags(survey, order, order[cached[-1]])
    if survey.format.traits[0] == "MIMG" and "a16" not in order:
        found.append(Modifier("a16", choice("", Arm("noa16", use="parse"))))
    if "DPP8" in survey.format.traits:
        found.append(Modifier("fi", dpp.fetch_inactive(survey)))
    return found


async def _unprinted_flags(survey: Survey, order: tuple[str, ...], last: str) -> list[Modifier]:
    """Cache flags that the assembler takes, and for which this opcode has no bit."""
    flags = [flag for flag in ("scc", "slc", "dlc") if flag not in order]
    lines = [survey.line.with_modifier(last, f"{survey.line.modifier(last)} {flag}", order) for flag in flags]
    answers = zip(flags, await survey.oracle.encode(lines), strict=True)
    taken = (flag for flag, answer in answers if survey.same_but(answer, 0) is not None)
    return [Modifier(flag, choice("", Arm(flag, use="parse"))) for flag in taken]


def nodes(modifiers: list[Modifier]) -> list[Node]:
    """The modifiers as the end of a line."""
    made: list[Node] = []
    for modifier in modifiers:
        operand = Operand(modifier.node, modifier.key, "modifier")
        if modifier.key not in _CACHE_POLICY:
            made += [" ", operand]
        elif made and isinstance(made[-1], Set):
            made[-1] = Set((*made[-1].children, operand), " ")
        else:
            made += [" ", Set((operand,), " ")]
    return made


async def _order(survey: Survey, changed: dict[str, dict[int, str]]) -> tuple[str, ...]:
    """Turns all the modifiers on at once or, failing that, each two of them."""
    shown = tuple(map(keyword, survey.line.modifiers))
    switch = {key: 0 if key in shown else min(bits) for key, bits in changed.items()}
    if len(shown) == len(switch) or len(switch) == 1:
        return shown or tuple(switch)
    (line,) = await survey.oracle.decode([survey.word ^ sum(set(switch.values()))])
    if line and sorted(order := tuple(map(keyword, line.modifiers))) == sorted(switch):
        return order
    lines = await survey.oracle.decode([survey.word ^ (a | b) for a, b in combinations(switch.values(), 2)])
    before = {pair for line in lines if line for pair in combinations(map(keyword, line.modifiers), 2)}
    return tuple(sorted(switch, key=cmp_to_key(lambda a, b: ((b, a) in before) - ((a, b) in before))))


async def _with_defaults(group: _Group) -> _Group:
    survey, mask = group.survey, group.mask
    silent = [0] if not group.text else [bit for bit, text in group.texts.items() if not text]
    if silent:
        hidden = (survey.word ^ silent[0]) & mask
        return replace(group, hidden=hidden, omitted=hidden)
    (word,) = await group.offer([""], mask)
    if word is None:
        return group
    (line,) = await survey.oracle.decode([word])
    return replace(
        group, hidden=word & mask if line and not line.modifier(group.key) else None, omitted=word & mask
    )


async def _solve(group: _Group, depends: int) -> Modifier:
    key, texts = group.key, [text for text in (group.text, *group.texts.values()) if text]
    if not group.texts:
        return group.optional([Arm(group.text)])
    if texts[0] == key and len(group.texts) == 1:
        (use,) = (await group.uses()).values()
        on = group.mask ^ (group.hidden or 0)
        arms = [Arm(key, group.mask, on, use="both" if group.text else use)]
        return group.optional([*arms, Arm(f"no{key}", group.mask, group.mask ^ on, use="parse")])
    if texts[0].startswith(f"{key}:["):
        return await _list(group)
    if any("swizzle" in text for text in texts):
        field = joined(each_bit(group.mask))
        return group.optional(
            [Arm(seq(f"{key}:", swizzle.pattern(field, rotates="ROTATE" in await _swizzles(group))))]
        )
    values = {
        bit: numbers.read(text.partition(":")[2] or "0")
        for bit, text in {0: group.text, **group.texts}.items()
    }
    if key != "omod" and (field_or_none := numbers.weigh(values)):
        return await _number(group, field_or_none)
    signature = (
        "names",
        group.survey.format.traits,
        group.text,
        tuple(group.texts.items()),
        depends,
        group.omitted,
    )
    return group.survey.oracle.once(signature, lambda: _names(group, depends))


async def _swizzles(group: _Group) -> str:
    (line,) = await group.survey.oracle.decode(
        [group.survey.word | joined(each_bit(group.mask)).place(0xC000)]
    )
    return line.text if line else ""


async def _number(group: _Group, field: Field) -> Modifier:
    if group.key == "bound_ctrl" and (await group.offer(["bound_ctrl:0"], group.mask)) != [
        group.survey.canonical
    ]:
        # Before gfx11, this is the older way to set the bit.
        spelled = choice(numbers.exactly(1), Arm(numbers.exactly(0), use="parse"))
        return group.optional([Arm(seq("bound_ctrl:", spelled), group.mask, group.mask)])
    number, use = await numbers.probe(
        group.survey, field, lambda line: line.modifier(group.key).partition(":")[2], group.shaped
    )
    arms = [Arm(seq(f"{group.key}:", number), use=use)]
    if use == "print" and group.hidden is not None:
        arms.append(
            Arm(seq(f"{group.key}:", Number(Field(()), "dec")), group.mask, group.hidden, use="parse")
        )
    return group.optional(arms)


async def _list(group: _Group) -> Modifier:
    """A list such as `op_sel:[0,1,0]`, in which some places may have no bit."""
    word, key = group.survey.word, group.key

    def digits(text: str) -> list[int]:
        return [int(digit) for digit in text.partition("[")[2][:-1].split(",")]

    first_bit, first_text = next((bit, text) for bit, text in group.texts.items() if text)
    base = digits(group.text) if group.text else [int(bool(word & first_bit))] * len(digits(first_text))
    places: dict[int, int] = {}
    for bit, text in group.texts.items():
        flipped = digits(text) if text else [int(not word & bit)] * len(base)
        places |= {
            place: bit for place, (old, new) in enumerate(zip(base, flipped, strict=True)) if old != new
        }
    uses = await group.uses()
    spare = [place for place in range(_LONGEST_LIST) if place not in places]
    padded = base + [0] * (_LONGEST_LIST - len(base))
    toggled = (
        [digit ^ (at == place) for at, digit in enumerate(padded[: max(len(base), place + 1)])]
        for place in spare
    )
    words = await group.offer([f"{key}:{each}".replace(" ", "") for each in toggled], group.survey.ignored)

    elements = []
    for place in range(_LONGEST_LIST):
        if bit := places.get(place, 0):
            elements.append((bit, -1 if uses[bit] == "both" else int(bool((group.omitted or 0) & bit))))
        elif (other := words[spare.index(place)]) is None:
            elements.append((0, padded[place]))
        else:
            changed = other ^ (group.survey.canonical or 0)
            elements.append((changed if changed.bit_count() == 1 and other & changed else 0, -1))
    printed = tuple((places.get(place, 0), digit) for place, digit in enumerate(base))
    arms = list(_list_arms(key, printed, tuple(elements)))
    if group.halves & group.mask:  # a list of zeros says no more than none does
        zeros = f"{key}:{[0] * len(base)}".replace(" ", "")
        arms.append(Arm(zeros, group.mask & ~group.halves, 0, use="parse"))
    return group.optional(arms)


@cache
def _list_arms(
    key: str, printed: tuple[tuple[int, int], ...], parsed: tuple[tuple[int, int], ...]
) -> tuple[Arm, Arm]:
    """Each place is a bit or 0, and a digit. A parsed place takes only its digit, unless that is -1."""
    parts: list[Node] = []
    for bit, digit in printed:
        parts += ["," if parts else f"{key}:[", Number(joined([bit]), "dec") if bit else str(digit)]
    rest: Node = "]"
    rest_mask = 0
    for place, (bit, digit) in reversed(list(enumerate(parsed))):
        number = Number(joined(each_bit(bit)), "dec", (0, 1) if digit < 0 else (digit, digit))
        rest_mask |= bit
        rest = (
            choice(seq(",", number, rest), Arm("]", rest_mask, 0)) if place else seq(f"{key}:[", number, rest)
        )
    return Arm(seq(*parts, "]"), use="print"), Arm(rest, use="parse")


async def _names(group: _Group, depends: int) -> Modifier:
    survey, key, mask = group.survey, group.key, group.mask
    arms = []
    aliases = _UNPRINTED.get(key, ())
    for value in each_value(mask):
        contexts = each_value(depends)
        trials = await survey.trials([survey.word & ~(mask | depends) | value | each for each in contexts])
        spelled = {
            each: (trial.line.modifier(key), trial.use)
            for each, trial in zip(contexts, trials, strict=True)
            if trial
        }
        uniform = len(spelled) == len(contexts) and len(set(spelled.values())) == 1
        for context, (text, use) in list(spelled.items())[: 1 if uniform else None]:
            if text:
                use = "both" if mask & group.shaped else use
                arms.append(
                    Arm(numbers.spelled(text), mask | (0 if uniform else depends), value | context, use=use)
                )
            if key == "dim":
                arms.append(Arm(text.replace("SQ_RSRC_IMG_", ""), mask, value, use="parse"))
    for text, word in zip(aliases, await group.offer(list(aliases), mask), strict=True):
        if word is not None:
            arms.append(Arm(numbers.spelled(text), mask, word & mask, use="parse"))
    if key != "omod" and await group.offer([f"{key}:1"], mask) != [None]:
        field = joined(each_bit(mask))
        largest = max(field.raw(arm.value) for arm in arms if arm.use == "both")
        arms.append(Arm(seq(f"{key}:", Number(field, "dec", (0, largest))), use="parse"))
    return group.optional(arms)
