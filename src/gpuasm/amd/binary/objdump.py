"""The vendor style: a code object's instructions in the manner of `llvm-objdump -d`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby

from gpuasm.amd.binary.codeobject import CodeObject, Function, between
from gpuasm.elf.records import Remarks, Section
from gpuasm.errors import printable
from gpuasm.host.parallel import in_order
from gpuasm.isa.codec import ADDRESS_LIMIT, Codec

_DATA_LINE = b"\t.long "


def listing(module: CodeObject, functions: Sequence[Function], remarks: Remarks | None) -> Iterator[bytes]:
    yield f"file format elf64-amdgpu, target {module.target.id}\n".encode()
    for index, inside in groupby(functions, lambda function: function.section):
        section = module.elf.sections[index]
        yield f"\nDisassembly of section {printable(section.name)}:\n".encode()
        yield from _section(module, section, list(inside), remarks(index) if remarks else {})


def _section(
    module: CodeObject, section: Section, functions: Sequence[Function], comments: Mapping[int, str]
) -> Iterator[bytes]:
    base, commented = section.address % ADDRESS_LIMIT, sorted(comments)

    def text(function: Function) -> tuple[bytes, bytes]:
        start, limit = function.start, function.limit
        heading = f"\n{base + start:016x} <{printable([*function.names, section.name][0])}>:\n"
        after = {base + at: comments[at] for at in between(commented, start, limit)}
        codec, code = module.codec(function.wave_size), module.elf.contents(section)[start:limit]
        lines = codec.engine.render(code, base + start, "dump", after=after)
        if _DATA_LINE in lines:
            from gpuasm.amd.isa import undecoded

            lines = undecoded.render(codec, code, base + start, "dump", after=after)
        if module.chip.has_banks:
            lines = _with_high_registers(codec, bytes(code), base + start, lines, after)
        return heading.encode(), lines

    return chain.from_iterable(in_order(text, functions, lambda function: function.limit - function.start))


def _with_high_registers(
    codec: Codec, data: bytes, start: int, listing: bytes, after: Mapping[int, str]
) -> bytes:
    """Puts the true name after each register from v256 up, as in `v7 /*v263*/`."""
    from gpuasm.amd.binary import banks
    from gpuasm.amd.binary.code import AmdCode
    from gpuasm.amd.isa import undecoded

    code = AmdCode(codec, data, start)
    high = banks.high_registers(code)
    if not high:
        return listing
    # An instruction's line is found by its position, and a comment may take further lines.
    lines = listing.split(b"\n")
    line_of = []
    position = 0
    for index in range(code.count):
        line_of.append(position)
        position += 1 + after.get(code.address_of(index), "").count("\n")
    for index, registers in high.items():
        text, address = code.text(index), code.address_of(index)
        for each in reversed(registers):
            half = text[each.rest.start : each.rest.stop].rstrip("|), ")
            end = each.rest.start + len(half)
            text = f"{text[:end]} /*{each.name}{half}*/{text[end:]}"
        line = undecoded.dump_line(f"\t{text}", address, code.bytes_of(index)) + after.get(address, "")
        lines[line_of[index]] = line.partition("\n")[0].encode(errors="surrogateescape")
    return b"\n".join(lines)
