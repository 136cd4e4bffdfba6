"""AMD code objects to and from source."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from gpuasm.amd.binary.codeobject import CodeObject, target_id
from gpuasm.elf.reader import Buffer
from gpuasm.elf.records import Kernel, Remarks
from gpuasm.errors import Diagnostic

if TYPE_CHECKING:
    from gpuasm.source.assembler import Assembler


def target(data: Buffer) -> str:
    """The target id, such as `gfx90a:xnack-`, even where the code cannot be decoded."""
    return target_id(CodeObject(data).elf.header)


def kernels(data: Buffer) -> list[Kernel]:
    return CodeObject(data).kernels()


def disassemble(
    data: Buffer, style: str = "exact", kernels: Sequence[str] = (), remarks: Remarks | None = None
) -> Iterator[bytes]:
    """The text in pieces of UTF-8. With `kernels`, which are globs, it has only those that they pick."""
    module = CodeObject(data)
    functions = [
        function
        for function in (module.spans if style == "vendor" else module.functions)
        if not kernels
        or any(name == glob or fnmatchcase(name, glob) for name in function.names for glob in kernels)
    ]
    module.codec(module.wave_size)  # fails here, before any text, if the target has no table
    if style == "vendor":
        from gpuasm.amd.binary.objdump import listing

        return listing(module, functions, remarks)
    if style == "llvm":
        from gpuasm.amd.llvm.llvm_source import source

        return source(module, functions, remarks)
    from gpuasm.amd.exact.printer import CodeObjectPrinter

    return CodeObjectPrinter(module, functions if kernels else None, remarks).text()


def assemble(
    source: bytes,
    name: str = "<source>",
    include_dirs: Sequence[str] = (),
    warn: Callable[[Diagnostic], None] | None = None,
    watch: "Callable[[Assembler], None] | None" = None,
) -> bytes:
    """The code object of exact source. Raises AsmError. `watch` sees the assembler before it reads."""
    from gpuasm.amd.exact.builder import CodeObjectBuilder

    builder = CodeObjectBuilder(include_dirs)
    if watch:
        watch(builder.assembler)
    data = builder.build(source, name)
    for warning in builder.warnings:
        if warn:
            warn(warning)
    return data
