"""Cubins to and from source."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import Kernel, Remarks
from gpuasm.errors import Diagnostic, TargetError
from gpuasm.nvidia.binary import cubin
from gpuasm.nvidia.isa import targets

if TYPE_CHECKING:
    from gpuasm.source.assembler import Assembler


def target(data: bytes | memoryview) -> str:
    """Such as `sm_90a`, whether or not gpuasm can decode it."""
    return cubin.target(cubin.read(data))


def kernels(data: bytes | memoryview) -> list[Kernel]:
    """In the order of their code."""
    elf = cubin.read(data)
    return [kernel for _, kernel in sorted(cubin.kernels(elf, elf.symbols()).items())]


def disassemble(
    data: bytes | memoryview,
    style: str = "exact",
    kernels: Sequence[str] = (),
    remarks: Remarks | None = None,
) -> Iterator[bytes]:
    """Chunks of UTF-8. With globs for `kernels`, only the functions whose names match one.

    `remarks` gives the comments to end a section's instructions with, by offset.
    """
    if style not in ("exact", "vendor"):
        raise TargetError(f"a cubin has no {style} style; use exact or vendor")
    elf = cubin.read(data)
    name = cubin.target(elf)
    codec, functions = targets.codec(name), _select(elf, kernels)
    if style == "vendor":
        from gpuasm.nvidia.binary.listing import print_listing

        return print_listing(elf, codec, name, functions, remarks)
    from gpuasm.nvidia.exact.printer import CubinPrinter

    return CubinPrinter(elf, codec, functions if kernels else None, remarks).print(name)


def assemble(
    source: str | bytes,
    name: str = "<source>",
    include_dirs: Sequence[str] = (),
    warn: Callable[[Diagnostic], None] | None = None,
    watch: "Callable[[Assembler], None] | None" = None,
    is_rescheduled: bool = False,
) -> bytes:
    """The cubin that exact source describes. Raises AsmError. `watch` sees each assembler first.

    `is_rescheduled` says that the caller will go on to change the code's scheduling.
    """
    from gpuasm.nvidia.exact import second_form
    from gpuasm.nvidia.exact.builder import CubinBuilder
    from gpuasm.source.assembler import Assembler

    for keeps_second_form in True, False:
        assembler = Assembler(find_codec=targets.codec, include_dirs=include_dirs)
        builder = CubinBuilder(assembler, keeps_second_form=keeps_second_form, is_rescheduled=is_rescheduled)
        if watch:
            watch(assembler)
        image = builder.build(source, name)
        if not second_form.is_stale(builder, image):
            break
    if warn:
        for warning in builder.warnings:
            warn(warning)
    return image


def _select(elf: Elf, globs: Sequence[str]) -> list[int]:
    """The indices of the sections of code that hold a function whose name matches."""
    found = [index for index, section in enumerate(elf.sections) if records.is_code(section)]
    if not globs:
        return found
    from fnmatch import fnmatchcase

    matching = {
        symbol.section
        for symbol in elf.symbols()
        if symbol.type == records.STT_FUNC and any(fnmatchcase(symbol.name, glob) for glob in globs)
    }
    return [index for index in found if index in matching]
