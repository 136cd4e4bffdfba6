"""NVIDIA's side of `api.backend.Backend`. Each function imports only what it needs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gpuasm.errors import TargetError
from gpuasm.nvidia.isa import targets

if TYPE_CHECKING:
    from collections.abc import Container, Iterator, Mapping, Sequence

    from gpuasm.elf.records import Kernel
    from gpuasm.emulator.launch import Launch, Semantics
    from gpuasm.emulator.launch import Request as LaunchRequest
    from gpuasm.exact.revision import ParameterPlace
    from gpuasm.exact.view import View
    from gpuasm.isa.codec import Codec
    from gpuasm.nvidia.binary.lift import Cubin, SassRoutine
    from gpuasm.program.allocation.rules import Rules
    from gpuasm.program.comparison.behaviour import Behaviour
    from gpuasm.program.findings import Edit, Finding, Omitted
    from gpuasm.program.request import Request
    from gpuasm.program.routine import Binary, Routine
    from gpuasm.program.stats.costs import Costs
    from gpuasm.source.built import Built
    from gpuasm.source.signature import Parameter

VENDOR = "NVIDIA"
HAS_PREFIXES = True
#: The modules that take long to import, and that a build of edited code will need.
_AFTER_READING = ("exact.edits", "hazards.schedule", "hazards.check", "hazards.soundness")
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


def listing(data: bytes | memoryview, view: View) -> Iterator[bytes]:
    from gpuasm.nvidia.binary.listing import print_listing

    module = lift(data)
    return print_listing(module, _select(module, view.kernels), view.remarks)


def disassemble(binary: Binary, view: View) -> Iterator[bytes]:
    from gpuasm.nvidia.binary.lift import Cubin

    assert isinstance(binary, Cubin)
    if view.style == "llvm":
        raise TargetError("a cubin has no llvm style; use exact or vendor")
    functions = _select(binary, view.kernels)
    from gpuasm.host.parallel import meanwhile
    from gpuasm.isa.code import batches, rehearse, total_size

    routines = [binary.functions[index] for index in functions]
    with meanwhile(rehearse, batches(routines), total_size, finish=False):
        from gpuasm.nvidia.exact.printer import CubinPrinter

        return CubinPrinter(binary, functions if view.kernels else None, view).print()


def build(request: Request) -> tuple[Built, Binary]:
    if request.is_exact:
        from gpuasm.nvidia.exact.builder import build as build_cubin
    else:
        from gpuasm.nvidia.kernels.builder import build as build_cubin

    return build_cubin(request)


def study(original: Binary) -> None:
    from importlib import import_module

    from gpuasm.nvidia.binary.lift import Cubin
    from gpuasm.nvidia.hazards import timing

    assert isinstance(original, Cubin)
    original.read_declarations()
    for name in _AFTER_READING:
        import_module(f"gpuasm.nvidia.{name}")
    timing.for_target(original.target)


def rules() -> Mapping[str, str]:
    from gpuasm.nvidia.hazards import check_rules, soundness_rules

    return {**{name: rule.summary for name, rule in check_rules.RULES.items()}, **soundness_rules.RULES}


def check(routines: Sequence[Routine], edited: Container[Routine] = ()) -> list[list[Finding]]:
    from gpuasm.host.parallel import in_order
    from gpuasm.nvidia.hazards import check as hazards
    from gpuasm.nvidia.hazards import soundness

    def findings(routine: SassRoutine) -> list[Finding]:
        is_edited = routine in edited
        found = [*soundness.check(routine, is_edited=is_edited), *hazards.check(routine, is_edited=is_edited)]
        return sorted(found, key=lambda finding: finding.address)

    return list(in_order(findings, map(_as_sass, routines), lambda routine: len(routine.data)))


def check_edit(original: Routine, edited: Routine) -> list[Finding]:
    from gpuasm.nvidia.hazards import copies, descriptors

    old, new = _as_sass(original), _as_sass(edited)
    return [*descriptors.overwritten(old, new), *copies.late(old, new)]


def confirm(original: Routine, edited: Routine, warnings: Sequence[Finding]) -> list[Finding]:
    from gpuasm.nvidia.hazards.soundness_waits import confirmed

    return list(confirmed(_as_sass(original), _as_sass(edited), warnings))


def check_path(routine: Routine, path: Sequence[int] | None) -> list[Finding]:
    from gpuasm.nvidia.hazards.check import check_pairs

    return check_pairs(_as_sass(routine), path)


def check_module(binary: Binary) -> list[Finding]:
    from gpuasm.nvidia.binary.lift import Cubin
    from gpuasm.nvidia.hazards import soundness_flow

    assert isinstance(binary, Cubin)
    return list(soundness_flow.check_module(binary))


def check_losses(original: Binary, edited: Binary, pairs: Mapping[Routine, Routine]) -> list[Finding]:
    from gpuasm.nvidia.binary.lift import Cubin
    from gpuasm.nvidia.hazards import soundness_losses

    assert isinstance(original, Cubin) and isinstance(edited, Cubin)
    routines = {_as_sass(now): _as_sass(before) for now, before in pairs.items()}
    return list(soundness_losses.findings(original, edited, routines))


def behaviour(routine: Routine) -> Behaviour:
    from gpuasm.nvidia.binary.behaviour import behaviour

    return behaviour(_as_sass(routine))


def register_rules(routine: Routine) -> Rules:
    from gpuasm.nvidia.binary.allocation import rules

    return rules(_as_sass(routine))


def place_parameter(kernel: Routine, added: Sequence[Parameter], size: int, alignment: int) -> ParameterPlace:
    from gpuasm.nvidia.exact.parameters import place

    return place(_as_sass(kernel), added, size, alignment)


def costs(routine: Routine) -> Costs:
    from gpuasm.nvidia.stats.costs import SassCosts

    return SassCosts(_as_sass(routine))


def schedule(work: Sequence[tuple[Routine, Omitted]]) -> list[list[Edit]]:
    from gpuasm.nvidia.hazards import schedule as scheduler

    return [scheduler.schedule(_as_sass(routine), omitted) for routine, omitted in work]


def _as_sass(routine: Routine) -> SassRoutine:
    from gpuasm.nvidia.binary.lift import SassRoutine

    assert isinstance(routine, SassRoutine)
    return routine


def semantics(codec: Codec) -> Semantics:
    from gpuasm.nvidia.semantics import instructions

    return instructions.semantics(codec)


def launch(binary: Binary, kernel: Routine, request: LaunchRequest) -> Launch:
    from gpuasm.nvidia.binary.lift import Cubin
    from gpuasm.nvidia.semantics.launch import prepare

    assert isinstance(binary, Cubin)
    return prepare(binary, _as_sass(kernel), request)


def _select(module: Cubin, globs: Sequence[str]) -> list[int]:
    """The indices of the sections of code that hold a function whose name matches."""
    if module.target not in targets.TARGETS:
        problem = f"cannot decode code for {module.target}"
        raise TargetError(f"{problem}; `gpuasm targets` lists those that gpuasm can")
    if not globs:
        return list(module.functions)
    from fnmatch import fnmatchcase

    found = []
    for index, routine in module.functions.items():
        if any(fnmatchcase(symbol.name, glob) for symbol in routine.own.starts for glob in globs):
            found.append(index)
    return found
