"""Warns of an `--arch` or a `--kernel` that matched nothing while another did."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from gpuasm.api.globs import matches
from gpuasm.api.module import Module, for_arches, has_kernel
from gpuasm.cli import streams
from gpuasm.elf import records
from gpuasm.elf.reader import Elf
from gpuasm.errors import FormatError, TargetError, printable

if TYPE_CHECKING:
    from gpuasm.api.checking import Subject


def report(modules: Sequence[Module], arches: Sequence[str], kernels: Sequence[str]) -> None:
    """For a command that takes whole modules of any kind, once it has succeeded."""
    _report_arches(modules, arches, "module")
    _report_kernels((kernel.name for each in for_arches(modules, arches) for kernel in each.kernels), kernels)


def report_code(modules: Sequence[Module], arches: Sequence[str], kernels: Sequence[str] = ()) -> None:
    """For a command that takes only machine code, once it has succeeded."""
    code = [module for module in modules if module.kind in ("cubin", "code object")]
    _report_arches(code, arches, "machine code")
    _report_kernels(_listed_names(for_arches(code, arches), kernels), kernels)


def reporting(subjects: Iterable["Subject"], kernels: Sequence[str]) -> Iterator["Subject"]:
    """Passes on what `kernels` have picked, and reports at its end."""
    names: set[str] = set()
    for subject in subjects:
        names.update(routine.name for routine in subject.routines if kernels)
        yield subject
    _report_kernels(names, kernels)


def _listed_names(modules: Sequence[Module], kernels: Sequence[str]) -> Iterator[str]:
    """In a module that a kernel has picked, the globs pick other functions too. Those take longer to read."""
    picked = []
    for module in modules:
        with suppress(TargetError):
            if has_kernel(module, kernels):
                picked.append(module)
                yield from (kernel.name for kernel in module.kernels)
    for module in picked:
        with suppress(FormatError):
            yield from (each.name for each in Elf(module.data).symbols() if each.type == records.STT_FUNC)


def _report_arches(modules: Sequence[Module], arches: Sequence[str], what: str) -> None:
    for glob in dict.fromkeys(arches):
        try:
            for_arches(modules, [glob])
        except TargetError:
            streams.warn(f"--arch {printable(glob)} matches no {what}")


def _report_kernels(names: Iterable[str], kernels: Sequence[str]) -> None:
    idle = list(dict.fromkeys(kernels))
    if len(idle) < 2:
        return
    for name in names:
        idle = [glob for glob in idle if not matches(name, [glob])]
        if not idle:
            return
    for glob in idle:
        streams.warn(f"--kernel {printable(glob)} matches no kernel")
