"""The typed operands of a SASS instruction: values from its text, access and widths from the table."""

import math
import re
from typing import cast

from gpuasm.isa.codec import Codec
from gpuasm.isa.notation import Piece
from gpuasm.isa.operands import Access, BranchTarget, Constant, Immediate, Memory, Operand, Register
from gpuasm.nvidia.isa import notation
from gpuasm.nvidia.isa.notation import FLOAT, INTEGER, REGISTER, SPECIAL_REGISTER, undecorate

_BRACKET = re.compile(r"(\w*)\[([^]]*)\]")
_TERM = re.compile(r"[^+ ]+")
_REGISTER_SETS = {"PR": "P", "UPR": "UP"}

#: The access and width of each register that the instruction uses, by where its name starts in the text.
_Uses = dict[int, tuple[Access, int]]


def typed(codec: Codec, code: bytes, address: int) -> tuple[Operand, ...]:
    engine = codec.engine
    line = notation.split(codec, code, engine.text(code, address))
    effects, uses, targets = engine.effects(code), _Uses(), set()
    for span in engine.spans(code, address):
        if (node := span.node) == "register":
            mask = span.mask
            own = [(access, count) for _, _, count, access, bits in effects if bits == mask]
            access = "".join(letter for letter in "rw" if any(letter in each for each, _ in own))
            uses[span.start] = cast(Access, access), max((count for _, count in own), default=1)
        elif node == "target":
            targets.add(span.start)
    return tuple(_operand(piece, uses, piece.start in targets) for piece in line.operands)


def _operand(piece: Piece, uses: _Uses, is_target: bool) -> Operand:
    text, role = piece.text, piece.role
    core, modifiers = undecorate(text)
    if is_target:
        return BranchTarget(text=text, role=role, address=int(text, 16))
    if "[" in core:
        return _address(piece, uses)
    if INTEGER.fullmatch(core):
        return Immediate(text=text, role=role, modifiers=modifiers, value=int(core, 16))
    if FLOAT.fullmatch(core):
        value = math.nan if core.endswith("NAN") else float(core)  # one NaN, so that operands can be equal
        return Immediate(text=text, role=role, modifiers=modifiers, value=value)
    return _register(piece, uses) or Operand(text=text, role=role, modifiers=modifiers)


def _register(piece: Piece, uses: _Uses) -> Register | None:
    name, modifiers = undecorate(piece.text)
    number = None
    if found := REGISTER.fullmatch(name):
        file, index = filter(None, found.groups())
        number = int(index) if index.isdigit() else None
    elif not (file := "SR" if SPECIAL_REGISTER.fullmatch(name) else _REGISTER_SETS.get(name, "")):
        return None
    access, count = uses.get(piece.start + piece.text.find(name), ("", 1))
    return Register(
        text=piece.text,
        role=piece.role,
        modifiers=modifiers,
        name=name,
        file=file,
        number=number,
        count=count,
        access=access,
    )


def _address(piece: Piece, uses: _Uses) -> Constant | Memory:
    text, role = piece.text, piece.role
    brackets = list(_BRACKET.finditer(text))
    sums = [_sum(Piece(found[2], piece.start + found.start(2), role), uses) for found in brackets]
    (selectors, bank), (registers, offset) = sums[0], sums[-1]
    modifiers = undecorate(_BRACKET.sub("[]", text))[1]
    selector = selectors[0] if selectors and len(brackets) > 1 else None
    if brackets[0][1] in ("c", "cx"):
        index = registers[0] if registers else None
        return Constant(
            text=text, role=role, modifiers=modifiers, bank=selector or bank, index=index, offset=offset
        )
    space = brackets[-1][1]
    return Memory(
        text=text,
        role=role,
        modifiers=modifiers,
        space=space,
        descriptor=selector,
        registers=registers,
        offset=offset,
    )


def _sum(inside: Piece, uses: _Uses) -> tuple[tuple[Register, ...], int]:
    """The registers and the number between two brackets."""
    terms = [
        Piece(found[0], inside.start + found.start(), inside.role) for found in _TERM.finditer(inside.text)
    ]
    registers = tuple(filter(None, (_register(term, uses) for term in terms)))
    return registers, sum(int(number, 16) for number in INTEGER.findall(inside.text))
