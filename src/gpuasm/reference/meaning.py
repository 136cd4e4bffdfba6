"""What one instruction does: its pseudocode, its operands' names, and how long it takes."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from gpuasm.amd.semantics.machine import Mode
from gpuasm.api import backend
from gpuasm.emulator.effects import Body, File, Unsupported
from gpuasm.emulator.values import truth_table
from gpuasm.isa.codec import Codec
from gpuasm.isa.fields import place
from gpuasm.isa.forms import Form
from gpuasm.isa.instruction import Instruction, decode
from gpuasm.isa.operands import Immediate
from gpuasm.reference import pseudocode
from gpuasm.reference.formulas import Printer
from gpuasm.reference.latency import latency
from gpuasm.reference.roles import ignores_a_source, is_truth_table, roles

#: The mode that clang gives an AMD kernel: it keeps denormals, and rounds to the nearest.
_USUAL_MODE = 0xF << Mode.DENORMALS | Mode.CLAMPS_NAN | Mode.IEEE
#: How many other modifiers are tried, where the example of a form shows little of what it does.
_MOST_VARIANTS = 24


class Meaning(NamedTuple):
    #: The instruction that it is about.
    text: str
    #: Empty if the emulator has no semantics for it, or long ones.
    pseudocode: list[str]
    #: Why there is no pseudocode, or how far to trust it.
    caveat: str
    #: What each operand is, by position. A name may be empty.
    roles: list[str]
    #: By position, the expression of each operand that is a truth table.
    tables: dict[int, str]
    latency: str


def meaning(codec: Codec, instruction: Instruction) -> Meaning:
    return _meaning(codec, instruction, _body(codec, instruction))


def of_form(codec: Codec, form: Form) -> Meaning:
    """The meaning of a form's example. If that does not run or ignores a source, a variant stands in."""
    example = next(decode(codec, form.bytes, 0))
    chosen = example, _body(codec, example)
    for variant in chain([example], islice(_variants(codec, form), _MOST_VARIANTS)):
        body = chosen[1] if variant is example else _body(codec, variant)
        if isinstance(body, Body) and not ignores_a_source(variant, body):
            return _meaning(codec, variant, body)
        if isinstance(body, Body) and not isinstance(chosen[1], Body):
            chosen = variant, body
        elif variant is example and not backend.is_nvidia(codec.arch):
            break  # AMD's modifiers only refine what the mnemonic says
    return _meaning(codec, *chosen)


def _variants(codec: Codec, form: Form) -> Iterator[Instruction]:
    word = int.from_bytes(form.bytes, "little")
    for field in form.fields:
        for value in field.values:
            if field.kind == "modifier" and not value.needs:
                changed = word & ~field.mask | place(field.slices, value.raw)
                yield next(decode(codec, changed.to_bytes(len(form.bytes), "little"), 0))


def _body(codec: Codec, instruction: Instruction) -> Body | Unsupported:
    try:
        return backend.for_target(codec.arch).semantics(codec).describe(instruction, _USUAL_MODE)
    except Unsupported as reason:
        return reason


def _meaning(codec: Codec, instruction: Instruction, body: Body | Unsupported) -> Meaning:
    lines: list[str] | None = None
    if isinstance(body, Unsupported):
        caveat = f"The emulator does not run this: {body}."
    else:
        lines = pseudocode.lines(body, implicit_guard=not backend.is_nvidia(codec.arch))
        if lines is None:
            caveat = "The emulator runs this, but its pseudocode is too long to help."
        elif not lines:
            caveat = "It changes no register or memory in the emulator."
        else:
            caveat = "The hardware's result may differ a little from this one." if body.is_approximate else ""
    names = roles(instruction, body if isinstance(body, Body) else None)
    tables = dict(_tables(instruction))
    return Meaning(instruction.text, lines or [], caveat, names, tables, latency(codec, instruction))


def table_expression(table: int) -> str:
    """`a & b` for 0xC0."""
    inputs = [File(name)[0] for name in "abc"]
    return Printer({}, {}).text(truth_table(table, *inputs))


def _tables(instruction: Instruction) -> Iterator[tuple[int, str]]:
    for position, operand in enumerate(instruction.operands):
        if isinstance(operand, Immediate) and is_truth_table(instruction, operand):
            yield position, table_expression(operand.bits)
