"""NVIDIA's side of `api.backend.Backend`. Each function imports only what it needs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gpuasm.errors import TargetError
from gpuasm.nvidia.isa import targets

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from gpuasm.elf.reader import Elf
    from gpuasm.elf.records import Kernel
    from gpuasm.exact.view import View
    from gpuasm.isa.codec import Codec
    from gpuasm.nvidia.binary.lift import Cubin
    from gpuasm.program.findings import Edit, Finding, Omitted
    from gpuasm.program.request import Request
    from gpuasm.program.routine import Binary, Routine
    from gpuasm.source.built import Built

VENDOR = "NVIDIA"
HAS_PREFIXES = True
codec = targets.codec
names = targets.names


def target(data: bytes | memoryview) -> str:
    from gpuasm.nvidia.binary import cubin

    return cubin.target(cubin.read(data))


def kernels(data: bytes | memoryview) -> list[Kernel]:
    from gpuasm.nvidia.binary import cubin

    elf = cubin.read(data)
    return [kernel for _, kernel in sorted(cubin.kernels(elf, elf.symbols()).items())]


def lift(data: bytes | memoryview) -> Cubin:
    from gpuasm.nvidia.binary.lift import Cubin

    return Cubin(data)


def lift_code(codec: Codec, data: bytes, address: int) -> Routine:
    from gpuasm.nvidia.binary.lift import SassRoutine

    return SassRoutine(".text", codec, data, address)


def disassemble(binary: Binary, view: View) -> Iterator[bytes]:
    from gpuasm.nvidia.binary.lift import Cubin

    assert isinstance(binary, Cubin)
    if view.style == "llvm":
        raise TargetError("a cubin has no llvm style; use exact or vendor")
    if binary.target not in targets.TARGETS:
        problem = f"cannot decode code for {binary.target}"
        raise TargetError(f"{problem}; `gpuasm targets` lists those that gpuasm can")
    functions = _select(binary.elf, view.kernels)
    if view.style == "vendor":
        from gpuasm.nvidia.binary.listing import print_listing

        return print_listing(binary.elf, binary.codec, binary.target, functions, view.remarks)
    from gpuasm.nvidia.exact.printer import CubinPrinter

    printer = CubinPrinter(binary.elf, binary.codec, functions if view.kernels else None, view)
    return printer.print(binary.target)


def build(request: Request) -> tuple[Built, Binary]:
    from gpuasm.nvidia.exact import second_form
    from gpuasm.nvidia.exact.builder import CubinBuilder
    from gpuasm.source.assembler import Assembler

    for keeps_second_form in True, False:
        assembler = Assembler(find_codec=targets.codec, include_dirs=request.include_dirs)
        builder = CubinBuilder(
            assembler, keeps_second_form=keeps_second_form, is_rescheduled=request.is_rescheduled
        )
        request.prepare(assembler)
        built = builder.build(request.text, request.name)
        if not second_form.is_stale(builder, built.data):
            break
    return built, lift(built.data)


def rules() -> Mapping[str, str]:
    return {}


def check(routines: Sequence[Routine]) -> list[list[Finding]]:
    from gpuasm.nvidia.hazards.analyzer import Analyzer

    return list(map(Analyzer().check, routines))


def check_module(binary: Binary) -> list[Finding]:
    return []


def schedule(work: Sequence[tuple[Routine, Omitted]]) -> list[list[Edit]]:
    from gpuasm.nvidia.hazards.analyzer import Analyzer

    analyzer = Analyzer()
    return [
        analyzer.schedule(routine, None if omitted.afresh else omitted.prefixes) for routine, omitted in work
    ]


def _select(elf: Elf, globs: Sequence[str]) -> list[int]:
    """The indices of the sections of code that hold a function whose name matches."""
    from fnmatch import fnmatchcase

    from gpuasm.elf import records

    found = [index for index, section in enumerate(elf.sections) if records.is_code(section)]
    if not globs:
        return found
    matching = {
        symbol.section
        for symbol in elf.symbols()
        if symbol.type == records.STT_FUNC and any(fnmatchcase(symbol.name, glob) for glob in globs)
    }
    return [index for index in found if index in matching]
