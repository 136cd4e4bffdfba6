"""The `format:` of typed buffer instructions, in its symbolic, numeric and older spellings."""

from itertools import product

from gpuasm.isa.grammar import Arm, Field, Names, Node, Number, Set, choice, seq
from gpuasm.solver.amd.layout import Pattern, each_bit, holding, joined
from gpuasm.solver.amd.survey import Survey

_DEFAULT = 1
_DATA_BITS = 4
_DATA, _NUMBER, _UNIFIED = "BUF_DATA_FORMAT_", "BUF_NUM_FORMAT_", "BUF_FMT_"


def modifier(survey: Survey, mask: int, order: tuple[str, ...]) -> tuple[Node, Pattern]:
    """The modifier, and the bits of a line without it."""
    field = joined(each_bit(mask))
    node = survey.oracle.once(("format", mask), lambda: _probe(survey, field, order))
    return node, holding(field, _DEFAULT)


async def _probe(survey: Survey, field: Field, order: tuple[str, ...]) -> Node:
    raws = range(1 << field.width)
    lines = await survey.oracle.decode([holding(field, raw).put(survey.word) for raw in raws])
    texts = {raw: line.modifier("format") for raw, line in zip(raws, lines, strict=True) if line}
    printed = {raw: text.removeprefix("format:") for raw, text in texts.items() if "[" in text}

    # A format is a layout of data and a kind of number, named apart or together.
    names = {name for text in printed.values() for name in text[1:-1].split(",")}
    halves = [name.removeprefix(_UNIFIED).rpartition("_") for name in names if name.startswith(_UNIFIED)]
    data = sorted({f"{_DATA}8", *(_DATA + each for each, _, _ in halves), *(n for n in names if _DATA in n)})
    kinds = sorted(
        {
            f"{_NUMBER}UNORM",
            f"{_NUMBER}SNORM_OGL",
            *(_NUMBER + each for _, _, each in halves),
            *(n for n in names if _NUMBER in n),
        }
    )
    pairs = [pair for both in product(data, kinds) for pair in (both, both[::-1])]
    offers = [f"[{name}]" for name in (f"{_UNIFIED}8_UNORM", *data, *kinds)] + [
        f"[{a},{b}]" for a, b in pairs
    ]
    offers = [text for text in offers if text not in printed.values()]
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


def ahead_of_soffset(mask: int, split: bool) -> Node:
    """The older place: before the last operand, as `dfmt:15, nfmt:2,` if `split`, else as `format:22,`."""
    bits = list(each_bit(mask))
    if not split:
        older: Node = seq("format:", Number(joined(bits), "dec"))
    else:
        data, number = joined(bits[:_DATA_BITS]), joined(bits[_DATA_BITS:])
        older = Set(
            tuple(
                choice(seq(f"{name}:", Number(field, "dec")), "")
                for name, field in (("dfmt", data), ("nfmt", number))
            ),
            " ",
        )
    return choice("", Arm(seq(older, ", "), use="parse"))
