"""Gives the registers of an instruction other numbers, and leaves every other bit as it is."""

from collections.abc import Mapping

from gpuasm.errors import Error
from gpuasm.isa.code import Code
from gpuasm.isa.grammar import Field
from gpuasm.program.registers import Layout

#: New numbers, by a register's file and its old number.
Numbers = Mapping[tuple[str, int], int]


def numbers_of(names: Mapping[str, str], layout: Layout) -> Numbers:
    """`names` is as users write it, in either letter case: `{"R8": "R9"}`."""
    known = {
        f"{file}{number}".lower(): (file, number)
        for file, size in layout.files.items()
        for number in range(size)
    }
    numbers = {}
    for old, new in names.items():
        for name in old, new:
            if str(name).lower() not in known:
                raise Error(f"{name!r} is no single numbered register, such as {layout.names[8]}")
        (file, number), (new_file, new_number) = known[old.lower()], known[new.lower()]
        if file != new_file:
            raise Error(f"{old} cannot become {new}, which is of another register file")
        if number != new_number:
            numbers[file, number] = new_number
    return numbers


def renamed(code: Code, index: int, numbers: Numbers) -> bytes:
    """The bytes of an instruction with those numbers. Raises `Error` if no instruction has them."""
    data, engine = code.bytes_of(index), code.codec.engine
    word = old_word = int.from_bytes(data, "little")
    for file, first, field in _register_fields(code, index):
        if (file, first) in numbers:
            raw = field.raw(old_word) + (numbers[file, first] - first) // field.scale
            word = word & ~field.mask | field.place(raw)
    result = Code(code.codec, word.to_bytes(len(data), "little"), code.address_of(index))
    names = {f"{file}{old}": f"{file}{new}" for (file, old), new in numbers.items()}
    before, after = code.instruction(index), result.instruction(0)
    is_faithful = (
        after.mnemonic == before.mnemonic
        and after.regs_read == {names.get(name, name) for name in before.regs_read}
        and after.regs_write == {names.get(name, name) for name in before.regs_write}
        and _keeps_order(code, index, numbers)
    )
    if not is_faithful:
        problem = "the registers of a wide operand must stay in a row, in order and aligned"
        raise Error(f"`{before.text}` cannot be renamed: {problem}")
    # The assembler must accept the new text, unless it refused the old one too.
    (encoded,) = engine.encode_each([after.text], [after.address])
    if not isinstance(encoded, bytes) and engine.try_each([before.text], [before.address])[0]:
        raise Error(f"`{before.text}` cannot become `{after.text}`: {encoded.message}")
    return result.data


def _register_fields(code: Code, index: int) -> list[tuple[str, int, Field]]:
    """The file, the number and the field of each register that is named, or that the text hides."""
    data, engine = code.bytes_of(index), code.codec.engine
    found = [
        (span.label, span.value, Field(*span.field))
        for span in engine.spans(data, code.address_of(index))
        if span.node == "register" and span.field
    ]
    shown = {field.mask for _, _, field in found}
    for file, first, _, _, mask in engine.effects(data):
        if mask and mask not in shown:
            start = (mask & -mask).bit_length() - 1
            found.append((file, first, Field(((start, mask.bit_count()),))))
    return found


def _keeps_order(code: Code, index: int, numbers: Numbers) -> bool:
    """A set of registers can stay the same although two halves of one value have changed places."""
    data, engine = code.bytes_of(index), code.codec.engine
    rows = [(span.label, span.value, span.count) for span in engine.spans(data) if span.node == "register"]
    rows += [(file, first, count) for file, first, count, _, _ in engine.effects(data)]
    return all(
        numbers.get((file, first + step), first + step) == numbers.get((file, first), first) + step
        for file, first, count in rows
        for step in range(count)
    )
