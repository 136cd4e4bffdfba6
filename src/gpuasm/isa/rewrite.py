"""Changes parts of one instruction by way of its text, and carries over all that the text leaves out."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from operator import index
from typing import NamedTuple

from gpuasm.errors import AsmError, Diagnostic, RangeError
from gpuasm.isa import advice
from gpuasm.isa.codec import Codec
from gpuasm.isa.instruction import Control, Instruction, Vendor
from gpuasm.isa.notation import Line, Notation, Piece
from gpuasm.isa.operands import BranchTarget, Operand, Register

Given = Operand | str | int | float

#: What exact source names after the operands, such as `{desc=UR6}`.
_ANNOTATION = re.compile(r" \{(?!xor=)\w+=[^}]*\}")
_REUSE = ".reuse"


class Changes(NamedTuple):
    """The arguments of `Instruction.replace`."""

    address: int
    guard: str | Register | None
    mnemonic: str | None
    modifiers: Sequence[str] | None
    operands: Sequence[Given] | Mapping[int, Given] | None
    target: int | None
    control: Control | None


def rewrite(codec: Codec, vendor: Vendor, old: Instruction, changes: Changes) -> bytes:
    notation = vendor.notation
    if not old.valid:
        raise _refusal(old.text, "this is data, not an instruction")
    if not isinstance(changes.control, Control | None):
        raise TypeError(f"control must be a Control, not {type(changes.control).__name__}")
    line = notation.split(codec, old.bytes, old.text)
    operands = _operands(notation, old, changes)
    text = _text(notation, line, operands, changes).encode(errors="replace").decode()
    notes = "".join(_ANNOTATION.findall(codec.engine.text(old.bytes, old.address, exact=True)))
    noted = codec.engine.encode_each([text + notes], [changes.address])[0] if notes else None
    code = noted if isinstance(noted, bytes) else _assemble(codec, text, changes.address)
    kept = zip(line.operands, [*operands, *[""] * len(line.operands)], strict=False)
    replaced = [piece for piece, spelled in kept if piece.text != spelled]
    code = _with_hidden_bits(codec, notation, old, notes, replaced, code)
    word = int.from_bytes(code, "little")
    if control := changes.control or old.control:
        if not changes.control and (operands != [piece.text for piece in line.operands] or changes.mnemonic):
            control = control._replace(reuse=(notation.control(word) or control).reuse)
        word = notation.with_control(word, control)
    result = word.to_bytes(len(code), "little")
    plain, scheduled = codec.engine.decode_each([code, result])
    if not (plain and scheduled and plain[1].replace(_REUSE, "") == scheduled[1].replace(_REUSE, "")):
        raise _refusal(text, f"this instruction cannot have {control}")
    if given := changes.operands:
        _check_members(given, notation.operands(codec, result, changes.address))
        vendor.warn_about(codec, text, changes.address)
    return result


def _check_members(given: Sequence[Given] | Mapping[int, Given], decoded: Sequence[Operand]) -> None:
    """`dataclasses.replace` makes an operand whose text is stale, and so would change nothing."""
    by_text = {each.text: each for each in decoded if not isinstance(each, BranchTarget)}
    for operand in given.values() if isinstance(given, Mapping) else given:
        if type(operand) is type(same := by_text.get(str(operand))) and operand != same:
            raise RangeError(
                f"an operand stands for its text, and `{operand}` does not fit its other members"
            )


def _operands(notation: Notation, old: Instruction, changes: Changes) -> list[str]:
    given = changes.operands
    if isinstance(given, str):
        raise TypeError("operands is a sequence or a mapping of operands, not one string")
    operands: list[Given] = list(old.operands if given is None or isinstance(given, Mapping) else given)
    for position, operand in given.items() if isinstance(given, Mapping) else ():
        if not -len(operands) <= index(position) < len(operands):
            raise RangeError(f"`{old.text}` has no operand {position}")
        operands[position] = operand
    if changes.target is not None and not any(isinstance(each, BranchTarget) for each in operands):
        raise RangeError(f"`{old.text}` has no branch target")

    def spell(operand: Given) -> str:
        if isinstance(operand, BranchTarget):
            target = operand.address if changes.target is None else index(changes.target)
            return notation.spell_target(target, changes.address + old.size)
        if isinstance(operand, Integral):  # in decimal, since SASS reads hex as the bits of a float
            return str(int(operand))
        return notation.spell_number(float(operand)) if isinstance(operand, Real) else str(operand)

    return list(map(spell, operands))


def _text(notation: Notation, line: Line, operands: list[str], changes: Changes) -> str:
    if isinstance(changes.modifiers, str):
        raise TypeError("modifiers is a sequence of modifiers, not one string")
    guard = str(line.guard.text if changes.guard is None else changes.guard).removeprefix("@")
    modifiers = [each.text for each in line.modifiers] if changes.modifiers is None else changes.modifiers
    separators = [line.text[a.end : b.start] for a, b in zip(line.operands, line.operands[1:], strict=False)]
    if len(operands) != len(line.operands) or (changes.mnemonic and isinstance(changes.operands, Sequence)):
        separators = [", "] * len(operands)
    listed = "".join(before + each for before, each in zip([" ", *separators], operands, strict=False))
    head = f"@{guard} " * bool(guard) + (changes.mnemonic or line.name.text)
    if notation.DOTTED:
        return head + "".join("." + each.removeprefix(".") for each in modifiers) + listed
    return " ".join([head + listed, *modifiers])


def _assemble(codec: Codec, text: str, address: int) -> bytes:
    result = codec.engine.encode_each([text], [address])[0]
    if isinstance(result, bytes):
        return result
    raise _refusal(text, advice.message(codec, text, result), result.start, result.end)


def _with_hidden_bits(
    codec: Codec, notation: Notation, old: Instruction, notes: str, replaced: list[Piece], code: bytes
) -> bytes:
    """`code` with the bits by which `old` differs from what its own text gives, if they stay hidden."""
    engine = codec.engine
    plain = engine.encode_each([old.text + notes], [old.address])[0]
    if plain == code:
        return old.bytes
    if not isinstance(plain, bytes) or not len(plain) == len(code) == old.size:
        return code
    if len(set(codec.scan(old.bytes + plain + code).forms)) > 1:
        return code
    hidden = int.from_bytes(plain, "little") ^ int.from_bytes(old.bytes, "little")
    hidden &= ~sum(notation.SCHEDULING.values())
    for span in engine.spans(old.bytes, old.address):
        if span.node == "float" and any(piece.start <= span.start < piece.end for piece in replaced):
            hidden &= ~span.mask  # the payload of a NaN that is gone
    carried = (int.from_bytes(code, "little") ^ hidden).to_bytes(len(code), "little")
    return carried if engine.text(carried) == engine.text(code) else code


def _refusal(text: str, message: str, start: int = 0, end: int | None = None) -> AsmError:
    length = max(1, (len(text) if end is None else end) - start)
    return AsmError([Diagnostic("<replace>", 1, start + 1, message, text, length)])
