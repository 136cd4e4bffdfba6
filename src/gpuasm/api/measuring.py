"""`gpuasm.stats`: the figures of the kernels of a module, a library or a source."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from gpuasm.api import backend, checking
from gpuasm.api.checking import Subject
from gpuasm.api.module import File, Module, load
from gpuasm.errors import Error, FormatError, printable
from gpuasm.host import whole
from gpuasm.program.routine import Routine
from gpuasm.program.stats import figures
from gpuasm.program.stats.figures import BlockFigures, Figures, LoopFigures, Study
from gpuasm.program.stats.occupancy import Occupancy
from gpuasm.source.target import SNIFFED_BYTES, is_text

if TYPE_CHECKING:
    from gpuasm.api.sources import Source
    from gpuasm.emulator.running import Report

_CONFLICTS_METHOD = "32 banks of four bytes, which serve 128 bytes of a warp's access at a time"


class Setting(NamedTuple):
    """What is known of a launch: the threads of a block, its dynamic shared memory, and a run's counts."""

    threads: int | None = None
    shared: int = 0
    report: "Report | None" = None


class Stats(Figures):
    """The figures of one kernel or function. Each is worked out when it is first asked for."""

    def __init__(self, routine: Routine, setting: Setting, subject: Subject | None = None) -> None:
        costs = backend.for_target(routine.codec.arch).costs(routine)
        report, counts = setting.report, None
        if report:
            counts = {
                each.instruction.address: each for each in report.counts if each.function == routine.name
            }
        super().__init__(Study(routine, costs, partial(_locate, subject, routine), counts))
        self.name = routine.name
        #: The name of its module, in a library.
        self.module = subject.name if subject and subject.name else None
        self.arch = routine.codec.arch
        #: The method behind each figure that is an estimate. All others are exact.
        self.estimates = dict(costs.estimates)
        if report:
            self.estimates["shared_conflicts"] = _CONFLICTS_METHOD
        self._setting = setting

    def __repr__(self) -> str:
        return f"<Stats {printable(self.name)}: {self.instructions} instructions>"

    @property
    def resources(self) -> dict[str, int]:
        """The registers and the bytes of memory that the module declares for it."""
        return dict(self._study.costs.resources)

    @cached_property
    def occupancy(self) -> Occupancy | None:
        """None but for a kernel."""
        return self._study.costs.occupancy(self._setting.threads, self._setting.shared)

    @cached_property
    def loops(self) -> list[LoopFigures]:
        """Each comes before the loops inside it."""
        return list(figures.of_loops(self._study))

    @property
    def pressures(self) -> list[int]:
        """The vector registers in use at each instruction."""
        return self._study.pressure[: self.instructions]

    @cached_property
    def blocks(self) -> list[BlockFigures]:
        return figures.of_blocks(self._study)

    def as_json(self, *, with_lines: bool = False) -> dict[str, object]:
        """What `gpuasm stats --json` writes of it."""
        found = {
            **{name: getattr(self, name) for name in ("name", "module", "arch", "resources")},
            "occupancy": asdict(self.occupancy) if self.occupancy else None,
            **super().as_json(),
            "loops": [loop.as_json() for loop in self.loops],
            "estimates": self.estimates,
        }
        if with_lines:
            found["lines"] = [vars(line) for line in self.lines]
        return found


def stats(
    file: Module | File,
    *,
    kernels: str | Iterable[str] = (),
    arch: str | None = None,
    block: int | None = None,
    shared: int = 0,
    report: "Report | None" = None,
) -> list[Stats]:
    """The figures of each kernel of a module, a library or a source. `kernels` and `arch` are globs.

    The occupancy is that of blocks of `block` threads with `shared` bytes of dynamic shared memory. `report`
    is what `Module.run` gave with `profile=True`, and adds the counts of that launch.
    """
    if not (block is None or (isinstance(block, int) and block > 0)):
        raise Error(f"block is {block!r}; give the number of threads")
    if not isinstance(shared, int) or shared < 0:
        raise Error(f"shared is {shared!r}; give a whole number of at least 0")
    if report and not report.is_profiled:
        raise Error("this report has no sectors and no conflicts; run the kernel with profile=True")
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else ""
    found = [file] if isinstance(file, Module) else read(file, name, arch)
    globs = [kernels] if isinstance(kernels, str) else list(kernels)
    picked = checking.with_kernels(subjects(found, name, [arch] if arch else []), globs)
    return list(measure(picked, Setting(block, shared, report)))


def read(file: File, name: str, arch: str | None) -> "list[Module] | Source":
    """The modules of a binary file, or else the source that it holds."""
    data = whole.view(file) if isinstance(file, str | os.PathLike) else memoryview(file)
    if not is_text(bytes(data[:SNIFFED_BYTES])):
        return load(file)
    from gpuasm.api.sources import UNNAMED, Source

    return Source(bytes(data), name or UNNAMED, arch)


def subjects(found: "list[Module] | Source", file: str, arches: Sequence[str]) -> Iterable[Subject]:
    if isinstance(found, list):
        return checking.of_modules(found, file, arches, lambda done, total: None)
    return [checking.of_source(found)]


def measure(
    opened: Iterable[Subject], setting: Setting, warn: Callable[[str], None] = warnings.warn
) -> Iterator[Stats]:
    """Other functions count only in a module without kernels. With a launch, those that ran count instead."""
    ran = {each.function for each in setting.report.counts} if setting.report else set()
    for subject in opened:
        if subject.refusal:
            warn(f"{subject.name} is left out: {subject.refusal}")
        picked = [each for each in subject.routines if each.count]
        if setting.report:
            picked = sorted(
                (each for each in picked if each.name in ran), key=lambda each: not each.is_kernel
            )
        else:
            picked = [each for each in picked if each.is_kernel] or picked
        for routine in picked:
            yield Stats(routine, setting, subject)


def _locate(subject: Subject | None, routine: Routine, address: int) -> tuple[str, int] | None:
    """By the module's line table, or else in the source that was just built."""
    if not subject:
        return None
    with suppress(FormatError):
        if subject.binary and subject.binary.locations:
            found = subject.binary.locations.at(routine.section, routine.offset + address - routine.address)
            return (found.file, found.line) if found else None
    place = subject.source.diagnostic(routine, address, "", "note") if subject.source else None
    return (place.file, place.line) if place and place.line else None
