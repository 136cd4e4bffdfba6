"""Further examples, for the forms in which an operand can turn `off` or be left out."""

from dataclasses import replace

from gpuasm.isa.grammar import Form
from gpuasm.solver.amd.layout import ones
from gpuasm.solver.amd.listing import Line
from gpuasm.solver.amd.llvm import WORD_BYTES
from gpuasm.solver.amd.opcodes import Modes, formats
from gpuasm.solver.amd.probing import Oracle, as_word, run

#: The role of the operand that may go, by encoding.
_OPTIONAL = {"MUBUF": "vaddr", "MTBUF": "vaddr", "SOPP": "simm16"}


def add(modes: Modes, forms: list[Form]) -> list[Form]:
    masks = {
        layout.traits[0]: slot.mask | slot.shape
        for layout in formats(modes.chip)
        for slot in layout.slots
        if slot.role == _OPTIONAL.get(layout.traits[0])
    }
    return run([_without(modes.oracles[0], form, masks.get(form.traits[0], 0)) for form in forms])


def _present(line: Line) -> list[bool]:
    return [operand != "off" for operand in line.operands]


async def _without(oracle: Oracle, form: Form, mask: int) -> Form:
    if not mask or not form.examples:
        return form
    word = form.examples[0] & ones(0, 8 * WORD_BYTES)
    first, second = await oracle.decode([word, word & ~mask])
    if not first or not second or _present(first) == _present(second):
        return form
    (answer,) = await oracle.encode([second.text])
    if as_word(answer) != word & ~mask:
        return form
    return replace(form, examples=(form.examples[0], form.examples[0] & ~mask))
