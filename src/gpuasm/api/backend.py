"""What a vendor supplies, and the choice of the vendor for a target or a kind of module."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Protocol

from gpuasm.errors import Error, TargetError, printable

if TYPE_CHECKING:
    from collections.abc import Container, Iterator, Mapping, Sequence

    from gpuasm.elf.records import Kernel
    from gpuasm.emulator.launch import Launch, Semantics
    from gpuasm.emulator.launch import Request as LaunchRequest
    from gpuasm.exact.revision import ParameterPlace
    from gpuasm.exact.view import View
    from gpuasm.isa.codec import Codec
    from gpuasm.program.allocation.rules import Rules
    from gpuasm.program.comparison.behaviour import Behaviour
    from gpuasm.program.findings import Edit, Finding, Omitted
    from gpuasm.program.request import Request
    from gpuasm.program.routine import Binary, Routine
    from gpuasm.program.stats.costs import Costs
    from gpuasm.source.built import Built
    from gpuasm.source.signature import Parameter


class Backend(Protocol):
    """Each vendor's `backend` module is one."""

    VENDOR: str
    #: Whether each instruction holds its own scheduling, which a line of source may leave out.
    HAS_PREFIXES: bool

    def codec(self, name: str, features: str = "") -> Codec: ...

    def names(self) -> list[str]:
        """The targets, oldest first."""

    def target(self, data: bytes | memoryview) -> str:
        """A module's, such as `sm_90a` or `gfx90a:xnack-`, even where its code cannot be decoded."""

    def kernels(self, data: bytes | memoryview) -> list[Kernel]:
        """A module's, in the order of their code."""

    def lift(self, data: bytes | memoryview) -> Binary: ...

    def lift_code(self, codec: Codec, data: bytes, address: int) -> Routine:
        """Bare code, as one function of no module."""

    def listing(self, data: bytes | memoryview, view: View) -> Iterator[bytes]:
        """The vendor's style, in pieces of UTF-8. It needs little of a lift."""

    def disassemble(self, binary: Binary, view: View) -> Iterator[bytes]:
        """Source in one of the other styles, in pieces of UTF-8."""

    def build(self, request: Request) -> tuple[Built, Binary]:
        """The file, and the same lifted. Raises `AsmError`."""

    def study(self, original: Binary) -> None:
        """Runs on another core while the source of this module is read, and does what the build will need."""

    def rules(self) -> Mapping[str, str]:
        """What each rule of `check` finds, by the rule's name."""

    def check(self, routines: Sequence[Routine], edited: Container[Routine] = ()) -> list[list[Finding]]:
        """The findings of each routine, in order of address. The routines are of one module.

        Findings that count only after an edit need be looked for only in the routines that are `edited`.
        """

    def check_edit(self, original: Routine, edited: Routine) -> list[Finding]:
        """The findings that only a comparison of the two shows."""

    def confirm(self, original: Routine, edited: Routine, warnings: Sequence[Finding]) -> list[Finding]:
        """Those of the warnings that an edit has brought which the original shows to be errors."""

    def check_path(self, routine: Routine, path: Sequence[int] | None) -> list[Finding]:
        """The hazards of the instructions with these indices, as one straight line; or else of any path."""

    def check_module(self, binary: Binary) -> list[Finding]:
        """The findings that are about no one routine."""

    def check_losses(
        self, original: Binary, edited: Binary, pairs: Mapping[Routine, Routine]
    ) -> list[Finding]:
        """The vendor's declarations that only the original has. `pairs` has what each edited routine was."""

    def behaviour(self, routine: Routine) -> Behaviour:
        """What `diff` must know of a routine."""

    def register_rules(self, routine: Routine) -> Rules:
        """What the allocator must know of a routine."""

    def place_parameter(
        self, kernel: Routine, added: Sequence[Parameter], size: int, alignment: int
    ) -> ParameterPlace:
        """For one after the kernel's own and those `added`. Raises `Error` if there is no room."""

    def costs(self, routine: Routine) -> Costs:
        """What `stats` must know of a routine."""

    def schedule(self, work: Sequence[tuple[Routine, Omitted]]) -> list[list[Edit]]:
        """For each routine, the changes that fill in what its source has left out."""

    def semantics(self, codec: Codec) -> Semantics:
        """What the target's instructions compute."""

    def launch(self, binary: Binary, kernel: Routine, request: LaunchRequest) -> Launch:
        """All that the emulator needs to run a kernel. Raises `LaunchError`."""


def nvidia() -> Backend:
    from gpuasm.nvidia import backend

    return backend


def amd() -> Backend:
    from gpuasm.amd import backend

    return backend


def is_nvidia(arch: str) -> bool:
    """A bare number counts, so that its error names NVIDIA's targets."""
    return arch.strip().lower().startswith(("sm", "compute", *"0123456789"))


def for_target(arch: str) -> Backend:
    return nvidia() if is_nvidia(arch) else amd()


def names(*, is_nvidia: bool) -> list[str]:
    """The targets of one vendor, oldest first."""
    return (nvidia() if is_nvidia else amd()).names()


def for_kind(kind: str) -> Backend | None:
    """None for a module that holds no machine code, such as PTX."""
    if kind == "cubin":
        return nvidia()
    return amd() if kind == "code object" else None


def prefetch_table(path: str) -> None:
    """If this file is a module, has another core load its table. Any fault of the file is left for later."""
    from gpuasm.elf import records
    from gpuasm.elf.reader import Elf
    from gpuasm.host.parallel import prefetch

    with suppress(Error, OSError), open(path, "rb") as file:
        header = Elf(file.read(records.HEADER.size)).header
        if header.machine == records.EM_CUDA:
            from gpuasm.nvidia.binary.cubin import processor

            prefetch(partial(nvidia().codec, processor(header)))
        elif header.machine == records.EM_AMDGPU:
            from gpuasm.amd.binary.codeobject import target_id

            prefetch(partial(amd().codec, target_id(header)))


def rules(vendor: Backend) -> dict[str, str]:
    """The vendor's own, and those that hold for any module."""
    from gpuasm.program import leftovers, structure

    return {**vendor.rules(), **leftovers.RULES, **structure.RULES}


def module_findings(vendor: Backend, binary: Binary) -> list[Finding]:
    from gpuasm.program import structure

    return vendor.check_module(binary) + structure.findings(binary.elf)


def findings(vendor: Backend, binary: Binary | None, routines: Sequence[Routine]) -> list[Finding]:
    """Those of a module and of some of its routines, where nothing is known of an edit."""
    found = module_findings(vendor, binary) if binary else []
    for each in vendor.check(routines):
        found += each
    return [finding for finding in found if not finding.if_new]


@lru_cache(maxsize=256)
def codec(arch: str, features: str = "") -> Codec:
    """Raises `TargetError` for a name or feature that is not known."""
    try:
        return for_target(arch).codec(arch, features)
    except TargetError:
        from gpuasm.amd.isa.processors import ALIASES
        from gpuasm.isa.advice import nearest

        if is_nvidia(arch) or "gfx" in arch.lower() or nearest(arch.partition(":")[0], ALIASES, cutoff=0.8):
            raise
    hint = "a target is named like sm_90a or gfx942, and `gpuasm targets` lists them"
    raise TargetError(f"unknown target '{printable(arch)}'; {hint}")
