"""Splits nvdisasm's text into a head, and items: the guard and the operands, with their numbers apart."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

#: The index of `RZ`, `URZ`, `PT` and `UPT`, whose real one depends on the file and the target.
ZERO_REGISTER = -1
ARTEFACT = re.compile(r"\?\?\?|INVALID")
PLACEHOLDER = re.compile(r"<(\w+)>")

Scalar = int | float | str
#: The mnemonic, then each modifier with its dot.
Head = tuple[str, ...]


class Section(IntEnum):
    GUARD = 0
    OPERAND = 1


class Trim(NamedTuple):
    """What stands around an operand's core, in print order. `, -|R2|.reuse.H0_H0` has all five."""

    separator: str = ""
    signs: str = ""
    closing: str = ""
    reuse: str = ""
    suffix: str = ""


class Item(NamedTuple):
    """`shape` is the core with a placeholder for each of `numbers`, as in `[<R>.64+<hex>]`."""

    section: Section
    shape: str
    numbers: tuple[Scalar, ...] = ()
    trim: Trim = Trim()


_FLOAT = r"[-+](?:INF|[QS]NAN)|-?\d+(?:\.\d+)?(?:e[-+]\d+)?"
_SUFFIXES = r"(?:\.[\w?]+)*"
_OPERAND = re.compile(
    rf"((?:[!~|]|-(?![\d]|INF|[QS]NAN))*)(?:({_FLOAT}) ?|(.*?))({_SUFFIXES}\|)?(\.reuse)?({_SUFFIXES})"
)
_NUMBER = re.compile(r"(?<![\w.])(?:(U?R)(\d+|Z)|(U?P)(\d+|T)|(S?B)(\d+))\b|(?<!\w)(-?0x[0-9a-f]+)\b")


def lex(text: str) -> tuple[Head, list[Item]]:
    head, _, rest = text.partition(" ")
    items = []
    if head[0] == "@":
        items.append(_guard(head))
        head, _, rest = rest.partition(" ")
    if rest:
        first, *others = rest.split(", ")
        items.append(_operand(first, " "))
        items += [_operand(operand, ", ") for operand in others]
    return _head(head), items


def float_value(number: float) -> Scalar:
    """A float that equals only itself: -0.0 becomes text, like the NaNs."""
    return number or str(number)


@lru_cache(maxsize=1 << 15)
def _head(text: str) -> Head:
    mnemonic, *modifiers = text.split(".")
    return mnemonic, *("." + name for name in modifiers)


@lru_cache(maxsize=1 << 8)
def _guard(text: str) -> Item:
    return _operand(text[1:], "@")._replace(section=Section.GUARD)


@lru_cache(maxsize=1 << 17)
def _operand(text: str, separator: str) -> Item:
    parts = _OPERAND.fullmatch(text.strip())
    assert parts, "the core matches any text"
    signs, real, core, closing, reuse, suffix = parts.groups("")
    trim = Trim(separator, signs, closing, reuse, suffix)
    if real:
        is_special = real.endswith(("INF", "NAN"))
        return Item(Section.OPERAND, "<float>", (real if is_special else float_value(float(real)),), trim)
    if core == "???255":  # where RZ is no legal operand: its field tells it from others like it
        return Item(Section.OPERAND, "???<raw>", (255,), trim)
    numbers: list[Scalar] = []

    def take(found: re.Match[str]) -> str:
        if found[7]:
            numbers.append(int(found[7], 16))
            return "<hex>"
        file, index = filter(None, found.groups())
        numbers.append(int(index) if index.isdigit() else ZERO_REGISTER)
        return f"<{file}>"

    shape = _NUMBER.sub(take, core)
    if not numbers:  # a name, such as SR_TID.X
        return Item(Section.OPERAND, core + closing + reuse + suffix, (), Trim(separator, signs))
    return Item(Section.OPERAND, shape, tuple(numbers), trim)
