"""Reads a form's modifiers off its survey: flags, numbers, lists of bits and named values."""

from collections import defaultdict
from functools import cmp_to_key
from itertools import combinations

from gpuasm.isa.fields import each_bit
from gpuasm.isa.grammar import Arm, Field, Node, Number, Operand, Set, choice, seq
from gpuasm.solver.amd import bit_lists, buffer_format, dpp, numbers, swizzle
from gpuasm.solver.amd.groups import Group, Modifier, with_defaults
from gpuasm.solver.amd.layout import ANY, Pattern, each_value, joined
from gpuasm.solver.amd.listing import keyword
from gpuasm.solver.amd.survey import Survey

#: These may be written in any order among themselves.
_CACHE_POLICY = ("glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th", "scope", "scale_offset")
#: Flags that some memory instructions take in a line and do not encode.
_MAY_LACK = ("glc", "scc", "slc", "dlc", "gds", "a16")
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
_OTHER_KEYS = {"offset": "inst_offset"}
#: An offset of `ds_swizzle_b32` that is a rotation, on the processors that have those.
_ROTATION = 0xC000


async def probe(survey: Survey, shaped: int, halves: int) -> list[Modifier]:
    # For each modifier's keyword, the bits that change it, and its text when that bit is flipped.
    changed: dict[str, dict[int, str]] = defaultdict(dict)
    for token in survey.line.modifiers:
        changed[keyword(token)] = {}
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
            found.append(buffer_format.modifier(survey, sum(changed[key]), order))
        else:
            group = await with_defaults(Group(survey, key, order, changed[key], shaped, halves))
            found.append(await _solve(group, sum(changed.get(_DEPENDS.get(key, ""), ()))))
    if not survey.format.is_vector_alu and survey.format.size > 4:
        found = await _with_lacking_flags(survey, order, found)
    if "DPP8" in survey.format.traits:
        found.append(Modifier("fi", dpp.fetch_inactive(survey)))
    return found


async def _with_lacking_flags(
    survey: Survey, order: tuple[str, ...], found: list[Modifier]
) -> list[Modifier]:
    """Adds the flags that this opcode has no bit for, where the assembler takes them or their `no`."""
    cached = [key for key in order if key in _CACHE_POLICY]
    lines = {}
    for flag in _MAY_LACK:
        if flag in order:
            continue
        for text in (flag, f"no{flag}"):
            if flag in _CACHE_POLICY and cached:
                both = f"{survey.line.modifier(cached[-1])} {text}"
                lines[flag, text] = survey.line.with_modifier(cached[-1], both, order)
            else:
                lines[flag, text] = f"{survey.line.text} {text}"
    spellings = defaultdict(list)
    for (flag, text), answer in zip(lines, await survey.oracle.encode(list(lines.values())), strict=True):
        if survey.same_but(answer, 0) is not None:
            spellings[flag].append(Arm(text, use="parse"))
    lacking = [Modifier(flag, choice("", *arms), prints=False) for flag, arms in spellings.items()]
    at = order.index(cached[-1]) + 1 if cached else len(found)
    policy = [each for each in lacking if each.key in _CACHE_POLICY]
    return [*found[:at], *policy, *found[at:], *(each for each in lacking if each not in policy)]


def nodes(modifiers: list[Modifier]) -> list[Node]:
    """The modifiers as the end of a line."""
    made: list[Node] = []
    for modifier in modifiers:
        operand = Operand(modifier.node, modifier.key, "modifier") if modifier.prints else modifier.node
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
    if line:
        order = tuple(map(keyword, line.modifiers))
        if sorted(order) == sorted(switch):
            return order
    lines = await survey.oracle.decode([survey.word ^ (a | b) for a, b in combinations(switch.values(), 2)])
    before: set[tuple[str, str]] = set()
    for line in lines:
        if line:
            before.update(combinations(map(keyword, line.modifiers), 2))

    def compare(first: str, second: str) -> int:
        is_earlier, is_later = (first, second) in before, (second, first) in before
        if is_earlier == is_later:
            return 0
        return -1 if is_earlier else 1

    return tuple(sorted(switch, key=cmp_to_key(compare)))


async def _solve(group: Group, depends: int) -> Modifier:
    key, texts = group.key, [text for text in (group.text, *group.texts.values()) if text]
    if not group.texts:
        return group.optional([Arm(group.text)])
    if texts[0] == key and len(group.texts) == 1:
        return await _flag(group)
    if texts[0].startswith(f"{key}:["):
        return await bit_lists.solve(group)
    if any("swizzle" in text for text in texts):
        return await _swizzle(group)
    values = {
        bit: numbers.read(text.partition(":")[2] or "0")
        for bit, text in {0: group.text, **group.texts}.items()
    }
    if key != "omod" and (field := numbers.weigh(values)):
        return await _number(group, field)
    traits, flipped = group.survey.format.traits, tuple(group.texts.items())
    signature = ("names", traits, group.text, flipped, depends, group.omitted)
    return group.survey.oracle.once(signature, lambda: _names(group, depends))


async def _flag(group: Group) -> Modifier:
    (use,) = (await group.uses()).values()
    on = group.mask ^ (group.hidden or 0)
    arms = [Arm(group.key, group.mask, on, use="both" if group.text else use)]
    (word,) = await group.offer([f"no{group.key}"], group.mask)
    # Where the flag widens an operand, the line with it cannot simply lose it.
    if word is not None or (group.text and group.mask & group.shaped):
        arms.append(Arm(f"no{group.key}", group.mask, group.mask ^ on, use="parse"))
    return group.optional(arms)


async def _swizzle(group: Group) -> Modifier:
    field = joined(each_bit(group.mask))
    (line,) = await group.survey.oracle.decode([group.survey.word | field.place(_ROTATION)])
    pattern = swizzle.pattern(field, rotates=bool(line and "ROTATE" in line.text))
    return group.optional([Arm(seq(f"{group.key}:", pattern))])


async def _zero_sets_the_bit(group: Group) -> bool:
    (word,) = await group.offer([f"{group.key}:0"], group.mask)
    return word != group.survey.canonical


async def _number(group: Group, field: Field) -> Modifier:
    if group.key == "bound_ctrl" and await _zero_sets_the_bit(group):
        # Before gfx11, this is the older way to set the bit.
        spelled = choice(numbers.exactly(1), Arm(numbers.exactly(0), use="parse"))
        return group.optional([Arm(seq("bound_ctrl:", spelled), group.mask, group.mask)])
    number, use = await numbers.probe(
        group.survey, field, lambda line: line.modifier(group.key).partition(":")[2], group.shaped
    )
    label: Node = f"{group.key}:"
    other = _OTHER_KEYS.get(group.key)
    if other and await group.offer([f"{other}:0"], group.mask) != [None]:
        label = choice(label, Arm(f"{other}:", use="parse"))
    arms = [Arm(seq(label, number), use=use)]
    if use == "print" and group.hidden is not None:
        arms.append(Arm(seq(label, Number(Field(()), "dec")), group.mask, group.hidden, use="parse"))
    return group.optional(arms)


async def _names(group: Group, depends: int) -> Modifier:
    key, mask = group.key, group.mask
    arms = []
    for value in each_value(mask):
        arms += await _printed_names(group, value, depends)
    aliases = _UNPRINTED.get(key, ())
    for text, word in zip(aliases, await group.offer(list(aliases), mask), strict=True):
        if word is not None:
            arms.append(Arm(numbers.spelled(text), mask, word & mask, use="parse"))
    if key != "omod":
        field = joined(each_bit(mask))
        words = await group.offer([f"{key}:{raw}" for raw in range(1 << field.width)], mask)
        if largest := max((raw for raw, word in enumerate(words) if word is not None), default=0):
            arms.append(Arm(seq(f"{key}:", Number(field, "dec", (0, largest))), use="parse"))
    return group.optional(arms)


async def _printed_names(group: Group, value: int, depends: int) -> list[Arm]:
    """The value's name under each setting of the bits `depends`, or its one name if they do not matter."""
    survey, mask, contexts = group.survey, group.mask, each_value(depends)
    trials = await survey.trials([survey.word & ~(mask | depends) | value | each for each in contexts])
    spelled = {
        Pattern(depends, context): (trial.line.modifier(group.key), trial.use)
        for context, trial in zip(contexts, trials, strict=True)
        if trial
    }
    distinct = set(spelled.values())
    if len(spelled) == len(contexts) and len(distinct) == 1:
        spelled = {ANY: distinct.pop()}
    arms = []
    for context, (text, use) in spelled.items():
        if text:
            guard = Pattern(mask, value) | context
            arms.append(Arm(numbers.spelled(text), *guard, use="both" if mask & group.shaped else use))
        if group.key == "dim":
            arms.append(Arm(text.replace("SQ_RSRC_IMG_", ""), mask, value, use="parse"))
    return arms
