"""The vendor style: a code object's instructions in the manner of `llvm-objdump -d`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby

from gpuasm.amd.binary.codeobject import CodeObject, Function, between
from gpuasm.amd.isa import undecoded
from gpuasm.elf.records import Remarks, Section
from gpuasm.errors import printable
from gpuasm.host.parallel import in_order
from gpuasm.isa.codec import ADDRESS_LIMIT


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
        if b"\t.long " in lines:
            lines = undecoded.render(codec, code, base + start, "dump", after=after)
        return heading.encode(), lines

    return chain.from_iterable(in_order(text, functions, lambda function: function.limit - function.start))
