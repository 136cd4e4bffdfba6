"""The typed operands of an AMD instruction: values from its text, access and widths from the table."""

import re

from gpuasm.amd.isa import notation
from gpuasm.isa._engine import Span
from gpuasm.isa.codec import Codec
from gpuasm.isa.operands import BranchTarget, Immediate, Operand, Register, RegisterList

_NUMBERED = re.compile(r"(v|a|s|ttmp)(?:(\d+)|\[(\d+):(\d+)\])")
_PAIRS = ("vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma")
_NAMED = re.compile(rf"(?:{'|'.join(_PAIRS)})(?:_lo|_hi)?|m0|null|scc|vccz|execz|lds_direct|src_\w+")
_INTEGER = re.compile(r"-?(?:0x[0-9a-f]+|\d+)")
_FLOAT = re.compile(r"-?\d+\.\d+")


def typed(codec: Codec, code: bytes, address: int) -> tuple[Operand, ...]:
    line = notation.split(codec, code, codec.engine.text(code, address))
    spans = codec.engine.spans(code, address)
    labelled = [span for span in spans if not span.depth and span.node == "operand"]
    targets = {span.start: span.value for span in spans if span.node == "target"}
    operands: list[Operand] = []
    for piece in line.operands:
        if piece.start in targets:
            operands.append(BranchTarget(text=piece.text, role=piece.role, address=targets[piece.start]))
        else:
            span = next(span for span in labelled if span.start <= piece.start < span.end)
            operands.append(_operand(piece.text, span))
    return tuple(operands)


def _operand(text: str, span: Span) -> Operand:
    core, modifiers = notation.undecorate(text)
    role = span.label
    if _INTEGER.fullmatch(core):
        return Immediate(
            text=text, role=role, modifiers=modifiers, value=int(core, 16 if "x" in core else 10)
        )
    if _FLOAT.fullmatch(core):
        return Immediate(text=text, role=role, modifiers=modifiers, value=float(core))
    if core.startswith("["):
        registers = (_register(each.strip(), span) for each in core[1:-1].split(","))
        return RegisterList(text=text, role=role, registers=tuple(filter(None, registers)))
    return _register(text, span) or Operand(text=text, role=role, modifiers=modifiers)


def _register(text: str, span: Span) -> Register | None:
    name, modifiers = notation.undecorate(text)
    if found := _NUMBERED.fullmatch(name):
        file, number = found[1], int(found[2] or found[3])
        count = int(found[4] or number) - number + 1
    elif _NAMED.fullmatch(name):
        file, number, count = "special", None, 2 if name in _PAIRS else 1
    else:
        return None
    return Register(
        text=text,
        role=span.label,
        modifiers=modifiers,
        name=name,
        file=file,
        number=number,
        count=count,
        access=span.access,
    )
