"""The `format:` of typed buffer instructions, in its symbolic, numeric and older spellings."""

from collections.abc import Iterable
from itertools import product

from gpuasm.isa.fields import each_bit
from gpuasm.isa.grammar import Arm, Field, Names, Node, Number, Set, choice, seq
from gpuasm.solver.amd.groups import Modifier
from gpuasm.solver.amd.layout import holding, joined
from gpuasm.solver.amd.survey import Survey

_DEFAULT = 1
_DATA_BITS = 4
_DATA, _NUMBER, _UNIFIED = "BUF_DATA_FORMAT_", "BUF_NUM_FORMAT_", "BUF_FMT_"


def modifier(survey: Survey, mask: int, order: tuple[str, ...]) -> Modifier:
    field = joined(each_bit(mask))
    node = survey.oracle.once(("format", mask), lambda: _probe(survey, field, order))
    return Modifier("format", node, holding(field, _DEFAULT))


async def _probe(survey: Survey, field: Field, order: tuple[str, ...]) -> Node:
    raws = range(1 << field.width)
    lines = await survey.oracle.decode([holding(field, raw).put(survey.word) for raw in raws])
    texts = {raw: line.modifier("format") for raw, line in zip(raws, lines, strict=True) if line}
    printed = {raw: text.removeprefix("format:") for raw, text in texts.items() if "[" in text}

    offers = [text for text in _spellings(printed.values()) if text not in printed.values()]
    answers = await survey.oracle.encode(
        [survey.line.with_modifier("format", f"format:{text}", order) for text in offers]
    )
    words = [survey.same_but(answer, field.mask) for answer in answers]
    parsed = tuple(
        (field.raw(word), text) for text, word in zip(offers, words, strict=True) if word is not None
    )

    value = choice(
        Names(field, tuple(printed.items())), Number(field, "dec"), Arm(Names(field, parsed), use="parse")
    )
    return choice(Arm("", *holding(field, _DEFAULT)), seq("format:", value), Arm("", use="parse"))


def _spellings(printed: Iterable[str]) -> list[str]:
    """A format is a layout of data and a kind of number, named together, or apart in either order."""
    data, kinds = {f"{_DATA}8"}, {f"{_NUMBER}UNORM", f"{_NUMBER}SNORM_OGL"}
    for name in (name for text in printed for name in text[1:-1].split(",")):
        if name.startswith(_UNIFIED):
            layout, _, kind = name.removeprefix(_UNIFIED).rpartition("_")
            data.add(_DATA + layout)
            kinds.add(_NUMBER + kind)
        else:
            (data if name.startswith(_DATA) else kinds).add(name)
    alone = (f"{_UNIFIED}8_UNORM", *sorted(data), *sorted(kinds))
    pairs = (",".join(pair) for both in product(sorted(data), sorted(kinds)) for pair in (both, both[::-1]))
    return [f"[{names}]" for names in (*alone, *pairs)]


def ahead_of_soffset(mask: int, split: bool) -> Node:
    """The older place: before the last operand, as `dfmt:15, nfmt:2,` if `split`, else as `format:22,`."""
    bits = list(each_bit(mask))
    if not split:
        older: Node = seq("format:", Number(joined(bits), "dec"))
    else:
        data, number = joined(bits[:_DATA_BITS]), joined(bits[_DATA_BITS:])
        parts = (seq("dfmt:", Number(data, "dec")), seq("nfmt:", Number(number, "dec")))
        older = Set(tuple(choice(part, "") for part in parts), " ")
    return choice("", Arm(seq(older, ", "), use="parse"))
