"""The vendor style: a code object's instructions in the manner of `llvm-objdump -d`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from gpuasm.amd.codeobject import CodeObject, Function, Remarks, between
from gpuasm.isa.errors import printable


def listing(module: CodeObject, functions: Sequence[Function], remarks: Remarks | None) -> Iterator[bytes]:
    yield f"file format elf64-amdgpu, target {module.target.id}\n".encode()
    for index, inside in groupby(functions, lambda function: function.section):
        section, comments = module.elf.sections[index], remarks(index) if remarks else {}
        base, commented = section.address % (1 << 62), sorted(comments)
        yield f"\nDisassembly of section {printable(section.name)}:\n".encode()
        for function in inside:
            start, limit = function.start, function.limit
            yield f"\n{base + start:016x} <{printable([*function.names, section.name][0])}>:\n".encode()
            after = {base + at: comments[at] for at in between(commented, start, limit)}
            engine = module.codec(function.wave_size).engine
            yield engine.render(module.elf.contents(section)[start:limit], base + start, "dump", after=after)
