"""How nvdisasm writes an instruction: its pieces, and the operand classes that keys are made of."""

import re
from collections.abc import Sequence
from functools import lru_cache
from math import copysign, isfinite, isnan
from typing import TYPE_CHECKING

from gpuasm.isa.codec import Codec
from gpuasm.isa.notation import Line, Piece
from gpuasm.nvidia.isa import control as scheduling

if TYPE_CHECKING:
    from gpuasm.isa.operands import Operand

SCHEDULING = scheduling.FIELDS
DOTTED = True
PLAIN_NUMBERS = True
ORIGIN = "inferred"
control, with_control = scheduling.read, scheduling.write

REGISTER = re.compile(r"\b(?:(U?R)(\d+|Z)|(U?P)(\d+|T)|(S?B)(\d+))\b")
SPECIAL_REGISTER = re.compile(r"SR(?:_[\w.]+|Z|\d+)")
INTEGER = re.compile(r"-?0x[0-9a-f]+")
FLOAT = re.compile(r"[-+](?:INF|[QS]NAN)|-?\d+(?:\.\d+)?(?:e[-+]\d+)?")

_OPCODE = (0, 12), (91, 1)
_HEAD = re.compile(r"(?:(@\S+) )?([^. ]+)(\S*)")
_MODIFIER = re.compile(r"\.[^.]+")
#: Most operands follow a comma. The offsets of `BRX` and `RET` follow a space, and one may stand between
#: the brackets of a constant.
_OPERAND = re.compile(r"(?:\{[^}]*\}|\[[^]]*\](?: (?=\[))?|[^ ,])+")
_SIGNS = {"!": "not", "-": "neg", "~": "inv", "|": "abs"}
_SUFFIX = re.compile(r"\.([\w?]+)")
_NUMBER = re.compile(rf"({INTEGER.pattern}|{FLOAT.pattern})((?:\.[A-Z]\w*)*)")
_ADDRESS = re.compile(r"\[[^]]*\]")
_ROLES = [f"op{number}" for number in range(32)]


@lru_cache(maxsize=1 << 4)  # each part of an instruction asks for the whole
def split(codec: Codec, code: bytes, text: str) -> Line:
    head = _HEAD.match(text)
    assert head, "any instruction has a mnemonic"
    operands = _operands(text[head.end() :], head.end())
    return Line(text, Piece(head[1] or "", 0), Piece(head[2], head.start(2)), _modifiers(head[0]), operands)


@lru_cache(maxsize=1 << 12)
def _modifiers(head: str) -> tuple[Piece, ...]:
    return tuple(Piece(found[0], found.start()) for found in _MODIFIER.finditer(head))


@lru_cache(maxsize=1 << 12)
def _operands(text: str, start: int) -> tuple[Piece, ...]:
    pieces = zip(_OPERAND.finditer(text), _ROLES, strict=False)
    return tuple(Piece(found[0], start + found.start(), role) for found, role in pieces)


@lru_cache(maxsize=1 << 14)
def undecorate(operand: str) -> tuple[str, tuple[str, ...]]:
    if number := _NUMBER.fullmatch(operand):
        return number[1], tuple(_SUFFIX.findall(number[2]))
    core = operand.lstrip("".join(_SIGNS))
    signs = [_SIGNS[sign] for sign in operand[: len(operand) - len(core)]]
    core = core.replace("|", "")
    if "[" not in core and not REGISTER.match(core):
        return core, tuple(signs)  # a name, whose dots are its own: SR_TID.X
    return _SUFFIX.sub("", core), (*signs, *_SUFFIX.findall(core))


def key(text: str, classes: Sequence[str], traits: Sequence[str]) -> str:
    return "_".join((text.split(" ", 2)[text[0] == "@"].partition(".")[0], *classes))


def operand_class(operand: Piece) -> str:
    return _class(operand.text)


def form_class(operand: Piece) -> str:
    """nvdisasm leaves out the parts of an address that are zero, but a uniform part is another mode."""
    return _class(operand.text, True)


@lru_cache(maxsize=1 << 14)
def _class(operand: str, any_address: bool = False) -> str:
    core = undecorate(operand)[0].replace(" ", "")
    if "[" in core:
        if any_address:
            return _ADDRESS.sub(lambda found: "[UR]" if "UR" in found[0] else "[]", core)
        return INTEGER.sub("I", REGISTER.sub(lambda found: found[1] or found[3] or found[5], core))
    if found := REGISTER.fullmatch(core):
        return found[1] or found[3] or found[5]
    for pattern, name in ((INTEGER, "I"), (FLOAT, "F"), (SPECIAL_REGISTER, "SR")):
        if pattern.fullmatch(core):
            return name
    return core if core in ("PR", "UPR") else "SET" if core.startswith("{") else "NAME"


def part_name(operand: Piece, start: int, end: int) -> str:
    part, after = (
        operand.text[start - operand.start : end - operand.start],
        operand.text[end - operand.start :],
    )
    if "[" in after:
        return "desc" if operand.text.startswith("desc") else "bank"
    found = REGISTER.fullmatch(part)
    return found[1] or found[3] or found[5] if found else "offset" if "[" in operand.text else "part"


def opcode(traits: Sequence[str], fixed: int) -> tuple[tuple[int, int], ...]:
    return tuple((start, width) for start, width in _OPCODE if not ~fixed >> start & (1 << width) - 1)


def operands(codec: Codec, code: bytes, address: int) -> tuple["Operand", ...]:
    from gpuasm.nvidia.isa.operands import typed

    return typed(codec, code, address)


def spell_number(number: float) -> str:
    if isfinite(number):
        return repr(number)
    return ("-" if copysign(1, number) < 0 else "+") + ("QNAN" if isnan(number) else "INF")


def spell_target(target: int, end: int) -> str:
    return f"{target:#x}"
