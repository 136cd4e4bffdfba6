"""Adds parameters to a kernel that has been compiled."""

from collections.abc import Sequence

from gpuasm.elf.records import align_up
from gpuasm.errors import Error, printable
from gpuasm.exact.revision import ParameterPlace
from gpuasm.nvidia.binary import attributes, cubin, driver
from gpuasm.nvidia.binary.attributes import HALF, Attribute
from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.exact.info import Records
from gpuasm.source.signature import Parameter


def place(kernel: SassRoutine, added: Sequence[Parameter], size: int, alignment: int) -> ParameterPlace:
    """A new parameter goes after the kernel's own and those `added` so far. Raises `Error`."""
    name, span = printable(kernel.name), _span(kernel)
    if kernel.member_size("constant0") != span.stop:
        raise Error(f"constant bank 0 of {name} does not end with its parameters, so none can be added")
    end = span.start + added[-1].offset + added[-1].size if added else span.stop
    offset = align_up(end, alignment) - span.start
    most = driver.LARGEST_PARAMETERS if _is_large(kernel) else driver.USUAL_PARAMETERS
    if offset + size > most:
        raise Error(f"the parameters of {name} would take {offset + size} bytes, and it has room for {most}")
    if kernel.parameter_span is None:
        _bank_symbol(kernel)  # raises now, and not when the program is built
    return ParameterPlace(offset, f"c[0x0][{span.start + offset:#x}]")


def growth(kernel: SassRoutine, added: Sequence[Parameter]) -> int:
    """The bytes that constant bank 0 gains."""
    return added[-1].offset + added[-1].size - len(_span(kernel))


def with_parameters(kernel: SassRoutine, added: Sequence[Parameter]) -> list[Attribute]:
    """The records of the kernel's `.nv.info`."""
    assert kernel.module
    info, is_large = Records(list(kernel.attributes)), _is_large(kernel)
    code = attributes.KPARAM_INFO_V2 if is_large else attributes.KPARAM_INFO
    entries = [each for each in kernel.attributes if each.code == code]
    for each in added:
        space = driver.pointer_space(cubin.sm(kernel.module.elf.header)) if each.is_pointer else 0
        entries.insert(
            0, attributes.parameter(len(entries), each.offset, each.size, space, is_large=is_large)
        )
    info.put(code, *entries)
    size = added[-1].offset + added[-1].size
    bank = info.words(attributes.PARAM_CBANK)[:1] or [_bank_symbol(kernel)]
    info.put(attributes.CBANK_PARAM_SIZE, Attribute(HALF, attributes.CBANK_PARAM_SIZE, size))
    info.set_words(attributes.PARAM_CBANK, [*bank, size << 16 | _span(kernel).start])
    return info.records


def _span(kernel: SassRoutine) -> range:
    """Where its parameters are in constant bank 0, or would start."""
    assert kernel.module
    start = driver.bank_layout(cubin.sm(kernel.module.elf.header)).parameters
    return range(start, start) if kernel.parameter_span is None else kernel.parameter_span


def _is_large(kernel: SassRoutine) -> bool:
    return kernel.attribute(attributes.KPARAM_INFO_V2) is not None


def _bank_symbol(kernel: SassRoutine) -> int:
    assert kernel.module
    banks = {index for index, each in kernel.own.sections.items() if each.name.startswith(".nv.constant0.")}
    for number, symbol in enumerate(kernel.module.symbols):
        if symbol.section in banks and not symbol.value:
            return number
    raise Error(f"no symbol names constant bank 0 of {printable(kernel.name)}, so it can get no parameter")
