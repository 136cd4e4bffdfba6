"""Modifiers that are lists of bits, such as `op_sel:[0,1,0]`, in which some places may have no bit."""

from functools import cache
from typing import NamedTuple

from gpuasm.isa.fields import each_bit
from gpuasm.isa.grammar import Arm, Node, Number, choice, seq
from gpuasm.solver.amd.groups import Group, Modifier
from gpuasm.solver.amd.layout import joined

_LONGEST = 4


class _Place(NamedTuple):
    """`bit` is 0 if the place has none. `digit` is the only one that may stand there, if both may not."""

    bit: int
    digit: int | None = None


async def solve(group: Group) -> Modifier:
    digits, bits = _printed(group)
    printed = tuple(_Place(bits.get(place, 0), digit) for place, digit in enumerate(digits))
    arms = [_printing(group.key, printed), _parsing(group.key, await _parsed(group, digits, bits))]
    if group.halves & group.mask:  # a list of zeros says no more than none does
        arms.append(Arm(_spelled(group.key, [0] * len(digits)), group.mask & ~group.halves, 0, use="parse"))
    return group.optional(arms)


def _digits(text: str) -> list[int]:
    return [int(digit) for digit in text.partition("[")[2][:-1].split(",")]


def _spelled(key: str, digits: list[int]) -> str:
    return f"{key}:[{','.join(map(str, digits))}]"


def _printed(group: Group) -> tuple[list[int], dict[int, int]]:
    """The digits in the survey's word, and the bit of each place that has one.

    A list that does not print has the same digit in every place.
    """
    word = group.survey.word
    first_bit, first_text = next((bit, text) for bit, text in group.texts.items() if text)
    digits = _digits(group.text) if group.text else [int(bool(word & first_bit))] * len(_digits(first_text))
    bits: dict[int, int] = {}
    for bit, text in group.texts.items():
        flipped = _digits(text) if text else [int(not word & bit)] * len(digits)
        bits |= {place: bit for place, digit in enumerate(flipped) if digit != digits[place]}
    return digits, bits


async def _parsed(group: Group, digits: list[int], bits: dict[int, int]) -> tuple[_Place, ...]:
    """What the assembler takes in each place. It may take a digit, and even set a bit, that never prints."""
    uses = await group.uses()
    places = {
        place: _Place(bit, None if uses[bit] == "both" else int(bool((group.omitted or 0) & bit)))
        for place, bit in bits.items()
    }
    padded = digits + [0] * (_LONGEST - len(digits))
    spare = [place for place in range(_LONGEST) if place not in places]
    toggled = ([*padded[:place], 1 - padded[place], *digits[place + 1 :]] for place in spare)
    words = await group.offer([_spelled(group.key, each) for each in toggled], group.survey.ignored)
    for place, word in zip(spare, words, strict=True):
        if word is None:
            places[place] = _Place(0, padded[place])
        else:
            changed = word ^ (group.survey.canonical or 0)
            places[place] = _Place(changed if changed.bit_count() == 1 and word & changed else 0)
    return tuple(places[place] for place in range(_LONGEST))


@cache
def _printing(key: str, places: tuple[_Place, ...]) -> Arm:
    parts: list[Node] = []
    for bit, digit in places:
        parts += ["," if parts else f"{key}:[", Number(joined([bit]), "dec") if bit else str(digit)]
    return Arm(seq(*parts, "]"), use="print")


@cache
def _parsing(key: str, places: tuple[_Place, ...]) -> Arm:
    """A list may end early, where the rest of it may be zeros."""

    def number(place: _Place) -> Number:
        accepted = (0, 1) if place.digit is None else (place.digit, place.digit)
        return Number(joined(each_bit(place.bit)), "dec", accepted)

    rest: Node = "]"
    rest_mask, may_end = 0, True
    for place in reversed(places[1:]):
        rest_mask, may_end = rest_mask | place.bit, may_end and not place.digit
        rest = seq(",", number(place), rest)
        if may_end:
            rest = choice(rest, Arm("]", rest_mask, 0))
    return Arm(seq(f"{key}:[", number(places[0]), rest), use="parse")
