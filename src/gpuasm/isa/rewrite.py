"""Changes parts of one instruction by way of the assembler, and carries over all that its text leaves out."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, zip_longest
from numbers import Integral, Real
from operator import index
from typing import NamedTuple

from gpuasm.errors import AsmError, Diagnostic, RangeError, warn_caller
from gpuasm.isa import advice
from gpuasm.isa.codec import Codec
from gpuasm.isa.control import Control
from gpuasm.isa.notation import Line, Notation, Piece, read_line
from gpuasm.isa.operands import BranchTarget, Operand, Register

Given = Operand | str | int | float

_PLACE = "<replace>"


class Changes(NamedTuple):
    """The arguments of `Instruction.replace`."""

    address: int
    guard: str | Register | None
    mnemonic: str | None
    modifiers: Sequence[str] | None
    operands: Sequence[Given] | Mapping[int, Given] | None
    target: int | None
    control: Control | None


class _Old(NamedTuple):
    """The instruction to change."""

    code: bytes
    address: int
    line: Line
    #: What exact source writes after the operands for a descriptor that the text hides: ` {desc=UR6}`.
    note: str


def rewrite(codec: Codec, code: bytes, address: int, changes: Changes) -> bytes:
    """The instruction `code`, which is at `address`, with these changes."""
    line = read_line(codec.reader, code, address)
    if not line:
        raise _refusal(codec.engine.text(code), "this is data, not an instruction")
    if not isinstance(changes.control, Control | None):
        raise TypeError(f"control must be a Control, not {type(changes.control).__name__}")
    descriptor = codec.reader.slots(code, address).get("desc")
    old = _Old(code, address, line, f" {{desc={descriptor}}}" if isinstance(descriptor, Register) else "")

    operands = _spell_operands(codec.notation, old, changes)
    text = _text(codec.notation, line, operands, changes).encode(errors="replace").decode()
    result = _assemble(codec, text, old.note, changes.address)
    pairs = zip_longest(line.operand_pieces, operands)
    replaced = [piece for piece, spelled in pairs if piece and piece.text != spelled]
    result = _with_hidden_bits(codec, old, replaced, result)

    old_control = codec.notation.control(_word(code))
    control = changes.control or old_control
    if control:
        has_new_sources = changes.mnemonic or operands != [piece.text for piece in line.operand_pieces]
        if has_new_sources and not changes.control:  # the `.reuse` of the new text counts
            assembled = codec.notation.control(_word(result)) or control
            control = control._replace(reuse=assembled.reuse)
        if control != old_control:
            _check_reuse(codec, text, result, control)
        result = _with_control(codec, text, result, control)
    if changes.operands:
        _check_members(changes.operands, codec.reader.operands(result, changes.address))
        warning = codec.engine.warning(text, changes.address)
        if warning:
            warn_caller(Diagnostic(_PLACE, 1, 1, warning, text, len(text), severity="warning"))
    return result


def _word(code: bytes) -> int:
    return int.from_bytes(code, "little")


def _scheduled(codec: Codec, code: bytes, control: Control) -> bytes:
    return codec.notation.with_control(_word(code), control).to_bytes(len(code), "little")


def _check_reuse(codec: Codec, text: str, code: bytes, control: Control) -> None:
    """The reuse bits of an instruction that yields would be stored, and mean nothing."""

    def reused(scheduling: Control) -> list[str]:
        operands = codec.reader.operands(_scheduled(codec, code, scheduling), 0)
        return [each.text for each in operands if "reuse" in each.modifiers]

    if control.reuse and control.yields and not reused(control):
        lost = reused(control._replace(yields=False, stall=1))
        if lost:
            raise _refusal(text, f"{advice.REUSE_WITH_YIELD}, as on {lost[0]}; set reuse=0 or yields=False")


def _with_control(codec: Codec, text: str, code: bytes, control: Control) -> bytes:
    result = _scheduled(codec, code, control)
    plain, new = read_line(codec.reader, code), read_line(codec.reader, result)
    if not (plain and new and plain.form == new.form):
        raise _refusal(text, f"this instruction cannot have {control}")
    return result


def _check_members(given: Sequence[Given] | Mapping[int, Given], decoded: Sequence[Operand]) -> None:
    """`dataclasses.replace` makes an operand whose text is stale, and so would change nothing."""
    by_text = {each.text: each for each in decoded if not isinstance(each, BranchTarget)}
    for operand in given.values() if isinstance(given, Mapping) else given:
        same = by_text.get(str(operand))
        if type(operand) is type(same) and operand != same:
            raise RangeError(
                f"an operand stands for its text, and `{operand}` does not fit its other members"
            )


def _spell_operands(notation: Notation, old: _Old, changes: Changes) -> list[str]:
    given = changes.operands
    if isinstance(given, str):
        raise TypeError("operands is a sequence or a mapping of operands, not one string")
    operands: list[Given] = list(old.line.operands)
    if isinstance(given, Mapping):
        for position, operand in given.items():
            if not -len(operands) <= index(position) < len(operands):
                raise RangeError(f"`{old.line.text}` has no operand {position}")
            operands[position] = operand
    elif given is not None:
        operands = list(given)
    if changes.target is not None and not any(isinstance(each, BranchTarget) for each in operands):
        raise RangeError(f"`{old.line.text}` has no branch target")

    def spell(operand: Given) -> str:
        if isinstance(operand, BranchTarget):
            target = operand.address if changes.target is None else index(changes.target)
            return notation.spell_target(target, changes.address + len(old.code))
        if isinstance(operand, Integral):  # in decimal, since SASS reads hex as the bits of a float
            return str(int(operand))
        return notation.spell_number(float(operand)) if isinstance(operand, Real) else str(operand)

    return list(map(spell, operands))


def _text(notation: Notation, line: Line, operands: list[str], changes: Changes) -> str:
    if isinstance(changes.modifiers, str):
        raise TypeError("modifiers is a sequence of modifiers, not one string")
    guard = str(line.guard.text if changes.guard is None else changes.guard).removeprefix("@")
    head = changes.mnemonic or line.name.text
    if guard:
        head = f"@{guard} {head}"

    # What stands between two operands may be a space, or the second mnemonic of a dual instruction.
    separators = [line.text[a.end : b.start] for a, b in pairwise(line.operand_pieces)]
    if len(operands) != len(line.operands) or (changes.mnemonic and isinstance(changes.operands, Sequence)):
        separators = [", "] * len(operands)
    listed = "".join(before + each for before, each in zip([" ", *separators], operands, strict=False))

    modifiers = [each.text for each in line.modifiers] if changes.modifiers is None else changes.modifiers
    if notation.DOTTED:
        return head + "".join("." + each.removeprefix(".") for each in modifiers) + listed
    return " ".join([head + listed, *modifiers])


def _assemble(codec: Codec, text: str, note: str, address: int) -> bytes:
    """The note is dropped where the new instruction has no use for it."""
    noted = codec.engine.try_each([text + note], [address])[0] if note else None
    result = noted or codec.engine.encode_each([text], [address])[0]
    if isinstance(result, bytes):
        return result
    message = codec.explain(text, result, text) or advice.message(codec, text, result)
    raise _refusal(text, message, result.start, result.end)


def _with_hidden_bits(codec: Codec, old: _Old, replaced: list[Piece], code: bytes) -> bytes:
    """`code` with the bits by which `old` differs from what its own text gives, if they stay hidden."""
    engine = codec.engine
    plain = engine.try_each([old.line.text + old.note], [old.address])[0]
    if plain == code:
        return old.code
    if not plain or not len(plain) == len(code) == len(old.code):
        return code
    if len(set(codec.scan(old.code + plain + code).forms)) > 1:
        return code
    hidden = (_word(plain) ^ _word(old.code)) & ~sum(codec.notation.SCHEDULING.values())
    for span in engine.spans(old.code, old.address):
        if span.node == "float" and any(piece.start <= span.start < piece.end for piece in replaced):
            hidden &= ~span.mask  # the payload of a NaN that is gone
    carried = (_word(code) ^ hidden).to_bytes(len(code), "little")
    return carried if engine.text(carried) == engine.text(code) else code


def _refusal(text: str, message: str, start: int = 0, end: int | None = None) -> AsmError:
    length = max(1, (len(text) if end is None else end) - start)
    return AsmError([Diagnostic(_PLACE, 1, start + 1, message, text, length)])
