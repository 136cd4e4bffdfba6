"""Takes one instruction apart: each field's bits, value and meaning, and the scheduling in words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuasm.api import backend
from gpuasm.api.instruction_set import ISA
from gpuasm.errors import Error, FormatError
from gpuasm.isa.fields import Field, slices_of
from gpuasm.isa.forms import Catalog, catalog_of
from gpuasm.isa.instruction import Control, Instruction
from gpuasm.isa.layout import lay_out
from gpuasm.isa.notation import is_unnamed
from gpuasm.isa.operands import BranchTarget, registers_in
from gpuasm.isa.spellings import LITERAL, LONG_LITERAL
from gpuasm.nvidia.isa.control import NO_BARRIER
from gpuasm.reference import pasted, phrases, terminal, wording
from gpuasm.reference.meaning import meaning
from gpuasm.reference.nearest import nearest
from gpuasm.reference.summaries import summary
from gpuasm.reference.terminal import Screen

#: Far more than any instruction, with its comments.
LONGEST_INPUT = 4096


class Explanation(NamedTuple):
    lines: list[str]
    #: False for a word that is no instruction.
    valid: bool


def explain(screen: Screen, isa: ISA, given: str, address: int | None = None) -> Explanation:
    """`given` is text or hex. Raises `AsmError` for text that does not assemble."""
    if len(given) > LONGEST_INPUT:
        raise FormatError(f"this is longer than {LONGEST_INPUT} characters; explain takes one instruction")
    catalog = catalog_of(backend.codec(isa.arch, isa.features))
    unit = catalog.codec.table.unit
    code, printed_address = pasted.read(given, unit)
    address = (printed_address or 0) if address is None else address
    code = isa.asm(given, address) if code is None else code
    if len(code) < unit:
        raise FormatError(
            f"an instruction of {isa.arch} has at least {unit} bytes, but this gives {len(code)}"
        )
    ins = next(isa.decode(code, address))
    if not ins.valid:
        return Explanation(list(_invalid(screen, isa, catalog, code, address)), valid=False)
    source = " ".join(catalog.codec.engine.text(ins.bytes, address, exact=True).split())
    if source.startswith("."):  # the assembler refuses its text, or gives other bytes for it
        lines = [screen.paint(ins.text, "title"), *screen.item("source", source)]
    else:
        lines = [screen.paint(source, "title")]
    lines += [*_heading(screen, catalog, ins), *_effects(screen, ins), "", *_fields(screen, catalog, ins)]
    if ins.control:
        lines += ["", screen.paint("Scheduling", "title"), *(f"  {line}" for line in in_words(ins.control))]
    if len(code) > ins.size:
        lines += ["", f"{len(code) - ins.size} more bytes follow this instruction."]
    return Explanation(lines, valid=True)


def in_words(control: Control) -> Iterator[str]:
    if control.wait_mask:
        yield f"It waits for {_listed('scoreboard', control.wait_mask)} before it issues."
    else:
        yield "It waits for no scoreboard."
    if control.read_barrier is not None:
        yield f"It holds scoreboard {control.read_barrier} until it has read its sources."
    if control.write_barrier is not None:
        yield f"It holds scoreboard {control.write_barrier} until it has written its results."
    yield f"The warp stalls {phrases.counted(control.stall, 'cycle')} before its next instruction."
    if control.yields:
        yield "The scheduler may prefer another warp."
    else:
        yield "The scheduler prefers to stay on this warp."
    if control.reuse:
        yield f"It keeps {_listed('source slot', control.reuse)} in the reuse cache."


def _listed(noun: str, mask: int) -> str:
    numbers = [str(bit) for bit in range(mask.bit_length()) if mask >> bit & 1]
    return f"{noun}s {phrases.in_a_row(numbers)}" if len(numbers) > 1 else f"{noun} {numbers[0]}"


def _heading(screen: Screen, catalog: Catalog, ins: Instruction) -> Iterator[str]:
    yield from screen.item("meaning", summary(ins.mnemonic) or wording.UNKNOWN)
    yield from terminal.meaning_items(screen, meaning(catalog.codec, ins), ins.operands, ins.text)
    form = ins.form
    if form:
        yield from screen.item("form", phrases.with_note(form.key, form.encoding, "  "))
        if form.inferred_from:
            yield from screen.item("inferred", wording.INFERRED.format(form.inferred_from))
    if is_unnamed(ins.text):
        yield from screen.item("note", "The vendor's tool has no name for one of its values.")
    yield from terminal.byte_items(screen, catalog, ins.bytes)


def _effects(screen: Screen, ins: Instruction) -> Iterator[str]:
    registers = (register for operand in ins.operands for register in registers_in(operand))
    unknown = [each.name for each in registers if not each.access and each.number is not None]
    for label, names in (("writes", ins.regs_write), ("reads", ins.regs_read)):
        if names or not unknown:
            yield from screen.item(label, ", ".join(wording.in_order(names)) or "no register")
    if unknown:
        yield from screen.item("access", f"not known for {', '.join(unknown)}")


def _invalid(screen: Screen, isa: ISA, catalog: Catalog, code: bytes, address: int) -> Iterator[str]:
    repaired = nearest(catalog.codec, code)
    if not repaired:
        raise Error(f"this is no instruction of {isa.arch}, and is near none")
    ins = next(isa.decode(repaired, address))
    given = code[: ins.size].ljust(ins.size, b"\0")
    wrong = int.from_bytes(given, "little") ^ int.from_bytes(repaired, "little")
    yield screen.paint(f"This is no instruction of {isa.arch}.", "wrong")
    yield from screen.item("given", wording.spaced_bytes(code[: ins.size]))
    if len(code) < ins.size:
        note = f"It needs {ins.size} bytes; zeros stand for those that are missing."
        yield from screen.item("cut short", note)
    if wrong:
        bits = phrases.bit_ranges(slices_of(wrong))
        yield from screen.item("misfit", f"bits {bits}" if wrong.bit_count() > 1 else f"bit {bits}")
    yield from ("", screen.paint(f"Nearest: {ins.text}", "title"), *_heading(screen, catalog, ins), "")
    yield from _fields(screen, catalog, ins, given)


def _fields(screen: Screen, catalog: Catalog, ins: Instruction, given: bytes | None = None) -> Iterator[str]:
    """`given` is the invalid word that `ins` is nearest to."""
    fields, code = _layout(catalog, ins), given or ins.bytes
    wrong = int.from_bytes(code, "little") ^ int.from_bytes(ins.bytes, "little")
    yield from terminal.bit_diagram(screen, fields, code, wrong)
    rows = [("label", ("  field", "bits", "value", "meaning"))]
    for field, name in zip(fields, terminal.row_names(fields), strict=True):
        style, told = str(field.kind), _meaning(catalog, ins, field)
        if field.mask & wrong:
            style = "wrong"
            told = f"does not fit; {phrases.number(field.read(ins.bytes))} would: {told}"
        rows.append((style, (name, phrases.bit_ranges(field.slices), phrases.number(field.read(code)), told)))
    yield from screen.table(rows)


def _layout(catalog: Catalog, ins: Instruction) -> Sequence[Field]:
    """The fields of its reference form and any literal, unless its fixed bits are not that form's."""
    form = ins.form
    if form and len(form.bytes) <= ins.size:
        size = len(form.bytes)
        literal = Field("literal", "operand", ((8 * size, 8 * (ins.size - size)),), type="literal")
        fixed = (field for field in form.fields if field.kind in ("opcode", "fixed"))
        if all(field.read(ins.bytes) == field.read(form.bytes) for field in fixed):
            return (*form.fields, literal) if size < ins.size else form.fields
    return lay_out(catalog.codec, ins.bytes).fields


def _meaning(catalog: Catalog, ins: Instruction, field: Field) -> str:
    engine, raw, text = catalog.codec.engine, field.read(ins.bytes), ins.text
    if field.name in catalog.notation.SCHEDULING:
        return _scheduling(field.name, raw)
    if field.kind in ("opcode", "fixed"):
        return ins.mnemonic if field.kind == "opcode" else "fixed in this form"
    if field.kind == "hidden":
        return _hidden(catalog, ins, field)
    if field.kind == "flag":
        return _flag(ins, field)
    if field.kind == "guard":
        if not ins.guard:
            return "always runs"
        return f"runs if {ins.guard.name} is {'false' if ins.guard.modifiers else 'true'}"
    spans = [span for span in engine.spans(ins.bytes, ins.address) if span.mask & field.mask]
    value = next((value for value in field.values if value.raw == value.last == raw), None)
    if value and value.text in (LITERAL, LONG_LITERAL):
        return "the literal that follows"
    if field.operand is not None:
        parts = [text[span.start : span.end] for span in spans if span.field and span.mask == field.mask]
        operand = ins.operands[field.operand]
        if isinstance(operand, BranchTarget):
            return f"goes to {operand.address:#x}"
        whole = operand.text
        part = next(filter(None, parts), whole) if "." in field.name else whole
        return part if part == whole else f"{part} in {whole}"
    if value:
        return phrases.spelling(value)
    owners = (text[span.start : span.end] for span in spans if span.node == "operand")
    return next(owners, "") or phrases.NOTHING


def _hidden(catalog: Catalog, ins: Instruction, field: Field) -> str:
    raw = field.read(ins.bytes)
    plain = catalog.codec.engine.encode_each([ins.text], [ins.address])[0]
    default = field.read(plain) if isinstance(plain, bytes) else raw
    verdict = "the default" if default == raw else f"the default is {phrases.number(default)}"
    register = f"{field.type}{raw}, " if field.type else ""
    return f"{register}not shown in the text; {verdict} ({field.origin})"


def _flag(ins: Instruction, field: Field) -> str:
    assert field.operand is not None
    operand, name = ins.operands[field.operand], field.name.rpartition(".")[2]
    if name in ("suffix", "acc", "enable"):
        return operand.text
    return f"{'set' if name in operand.modifiers else 'not set'}: {operand.text}"


def _scheduling(name: str, raw: int) -> str:
    if name.endswith("barrier"):
        return "none" if raw == NO_BARRIER else f"scoreboard {raw}"
    if name in ("wait_mask", "reuse"):
        return _listed("scoreboard" if name == "wait_mask" else "source slot", raw) if raw else "none"
    if name == "stall":
        return phrases.counted(raw, "cycle")
    return "no" if raw else "yes"
