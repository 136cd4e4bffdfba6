"""LLVM's text for an instruction, taken apart into its mnemonic, operands and modifiers."""

import re
from collections.abc import Container
from functools import cache
from typing import NamedTuple

#: Stands for a comment in which the disassembler objects to what it just printed.
OBJECTION = "?"

_COMMENT = re.compile(r"/\*.*?\*/")
_BRACKETED = re.compile(r"\([^()]*\)|\[(?:[^][]|\[[^][]*\])*\]")
_MODIFIER = re.compile(r"\w+:|(?!(?:vcc|exec|null|off|flat|src|xnack|tba|tma)(?:_|$))(?:[a-z_]+|sc\d)$")
_REGISTER = re.compile(
    r"(?P<neg>-?)(?P<sext>sext\()?(?P<abs>\|?)"
    r"(?P<file>[vas]|ttmp)(?:(?P<index>\d+)|\[(?P<first>\d+):(?P<last>\d+)\])(?:\.(?P<half>[lh]))?\??\|?\)?"
)
_HELD_SPACE = "\0"


class Line(NamedTuple):
    """`separators[i]` is the text ahead of `operands[i]`. `note` is the warning behind the instruction."""

    size: int
    name: str
    operands: tuple[str, ...]
    separators: tuple[str, ...]
    modifiers: tuple[str, ...]
    text: str
    note: str

    @property
    def clean(self) -> bool:
        return OBJECTION not in self.text

    @property
    def has_halves(self) -> bool:
        return ".l" in self.text or ".h" in self.text

    def resembles(self, other: "Line") -> bool:
        """Whether both are one mnemonic with as many operands."""
        return self.name == other.name and self.separators == other.separators

    def modifier(self, key: str) -> str:
        """The modifier with this keyword, or nothing."""
        return next((token for token in self.modifiers if keyword(token) == key), "")

    def with_operand(self, position: int, text: str) -> str:
        """The line with another text for an operand, or without the operand if `text` is empty."""
        return self._with_operands([*self.operands[:position], text, *self.operands[position + 1 :]])

    def without(self, positions: Container[int]) -> str:
        return self._with_operands(["" if n in positions else text for n, text in enumerate(self.operands)])

    def _with_operands(self, operands: list[str]) -> str:
        parts = [before + each for before, each in zip(self.separators, operands, strict=True) if each]
        return " ".join([self.name, "".join(parts).lstrip(", "), *self.modifiers])

    def with_modifier(self, key: str, text: str, order: tuple[str, ...]) -> str:
        """The line with `text` as the modifier `key`, at its place in `order`."""
        operands = "".join(before + each for before, each in zip(self.separators, self.operands, strict=True))
        return " ".join(
            [self.name + operands, *(text if each == key else self.modifier(each) for each in order)]
        )


class Registers(NamedTuple):
    """An operand that is numbered registers, with what decorates it."""

    file: str
    first: int
    width: int
    half: str
    neg: bool
    abs: bool
    sext: bool


@cache
def keyword(modifier: str) -> str:
    """What names a modifier, whatever its value."""
    head = modifier.partition(":")[0]
    if head in ("mul", "div"):
        return "omod"
    is_control = head.startswith(("row_", "wave_", "quad_")) and head not in ("row_mask", "row_en")
    return "dpp_ctrl" if is_control else head


@cache
def registers(operand: str) -> Registers | None:
    found = _REGISTER.fullmatch(operand)
    if not found:
        return None
    first = int(found["index"] or found["first"])
    width = int(found["last"] or first) - first + 1
    decoration = (bool(found[name]) for name in ("neg", "abs", "sext"))
    return Registers(found["file"], first, width, found["half"] or "", *decoration)


def parse(answer: str) -> Line | None:
    """Takes apart an answer of the disassembler."""
    if not answer:
        return None
    size, _, text = answer.partition(" ")
    text, _, note = text.partition(" ; ")
    if "/*" in text:
        text = _COMMENT.sub(OBJECTION, text)
    name, _, rest = text.partition(" ")
    if "(" in rest or " [" in rest:
        rest = _BRACKETED.sub(lambda found: found[0].replace(" ", _HELD_SPACE), rest)
        if name.startswith("s_"):  # a row of counters or delays is one operand
            rest = rest.replace(") | ", f"){_HELD_SPACE}|{_HELD_SPACE}").replace(") ", f"){_HELD_SPACE}")
    operands: list[str] = []
    separators: list[str] = []
    modifiers: list[str] = []
    before = " "
    tokens = iter(rest.split())
    for token in tokens:
        if token == "::":
            before = f" :: {next(tokens)} "
        elif token[-1] == ",":
            operands.append(token[:-1].replace(_HELD_SPACE, " "))
            separators.append(before)
            before = ", "
        elif before and (operands or not _MODIFIER.match(token) or name in ("exp", "export")):
            operands.append(token.replace(_HELD_SPACE, " "))
            separators.append(before)
            before = " " if len(operands) == 1 and name in ("exp", "export") else ""
        else:
            modifiers.append(token.replace(_HELD_SPACE, " "))
            before = ""
    return Line(int(size), name, tuple(operands), tuple(separators), tuple(modifiers), text, note)
