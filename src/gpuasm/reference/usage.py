"""What the example of a form reads and writes, with widths."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuasm.isa.forms import Catalog, Form
from gpuasm.isa.operands import Operand, Register, registers_in


class Use(NamedTuple):
    """`width` registers of a file, through an operand. One that the text leaves out has no role."""

    role: str
    #: The register file; for a register with a name of its own, that name.
    file: str
    width: int = 1


class Usage(NamedTuple):
    reads: tuple[Use, ...]
    writes: tuple[Use, ...]
    #: Registers of the text that the table knows no access for.
    unknown: tuple[Use, ...]


def usage(catalog: Catalog, form: Form, operands: Sequence[Operand]) -> Usage:
    """`operands` are the form's own."""
    registers = [register for operand in operands for register in registers_in(operand)]
    read, written = catalog.codec.registers(form.bytes)
    unknown = (Use(each.role, each.file) for each in registers if not each.access and each.number is not None)
    return Usage(_uses(registers, "r", read), _uses(registers, "w", written), tuple(unknown))


def _uses(registers: list[Register], access: str, names: frozenset[str]) -> tuple[Use, ...]:
    used = [register for register in registers if access in register.access]
    explicit = {name for register in used for name in _names(register)}
    uses = [Use(each.role, each.name if each.file == "special" else each.file, each.count) for each in used]
    return (*uses, *(Use("", name) for name in sorted(names - explicit)))


def _names(register: Register) -> list[str]:
    if register.number is None:
        return [register.name.removesuffix("_lo").removesuffix("_hi")]
    return [f"{register.file}{register.number + offset}" for offset in range(register.count)]
