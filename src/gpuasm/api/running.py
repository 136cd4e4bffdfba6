"""Runs a kernel of a module: on the emulator, or on a GPU."""

import operator
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Literal, SupportsIndex, TypedDict, get_args

from gpuasm.api.backend import Backend
from gpuasm.api.sourcemap import SourceMap
from gpuasm.emulator import arguments, running
from gpuasm.emulator.launch import Request, Triple
from gpuasm.emulator.running import Options, Report, Step, Trace
from gpuasm.errors import FormatError, LaunchError, printable
from gpuasm.program.routine import Routine

Shape = SupportsIndex | Sequence[SupportsIndex]
#: The faults that a run can be told to go past.
Ignorable = Literal["hazard", "race"]

_MOST_LISTED = 8


class RunOptions(TypedDict, total=False):
    """What else `Module.run` takes. Only the emulator has these."""

    #: The blocks of a cluster, for a kernel that does not declare them.
    cluster: Shape
    ignore: Collection[Ignorable]
    #: Whether to count sectors and bank conflicts.
    profile: bool
    #: Is given each instruction of one thread: the first, or the block and the thread that `traced` names.
    trace: Callable[[Step], object]
    traced: tuple[Shape, Shape]
    #: Is told now and then how many blocks have ended, and how many warp instructions have run.
    progress: Callable[[int, int], object]


class Loaded:
    """A module that is ready to run. Raises `FormatError` or `TargetError`."""

    def __init__(self, vendor: Backend, data: bytes, source: SourceMap | None) -> None:
        self.vendor = vendor
        self.data = data
        self.binary = vendor.lift(data)
        self._kernels = {routine.name: routine for routine in self.binary.routines if routine.is_kernel}
        self._routines = {routine.name: routine for routine in self.binary.routines}
        self._source = source

    def kernel(self, name: str) -> Routine:
        if name in self._kernels:
            return self._kernels[name]
        nearest = get_close_matches(str(name), self._kernels, _MOST_LISTED, cutoff=0)
        which = "it has" if len(nearest) == len(self._kernels) else "the nearest are"
        hint = f"; {which} {', '.join(nearest)}" if nearest else ""
        raise LaunchError(printable(f"the module has no kernel '{name}'{hint}"))

    def with_names(self, step: Step) -> Step:
        """The step with its registers called what its line of source calls them."""
        routine = self._routines.get(step.function)
        if not self._source or not routine:
            return step
        names = self._source.names(routine, step.instruction.address)
        return step._replace(
            written={names.get(register, register): value for register, value in step.written.items()}
        )

    def locate(self, routine: Routine, address: int) -> tuple[str, int] | None:
        """An instruction's line in the source that was just built, or else by the module's line table."""
        if self._source:
            place = self._source.diagnostic(routine, address, "", "note")
            return (place.file, place.line) if place.line else None
        with suppress(FormatError):
            found = self.binary.locations.at(routine.section, routine.offset + address - routine.address)
            return (found.file, found.line) if found else None
        return None


def run(
    loaded: Loaded,
    name: str,
    grid: Shape,
    block: Shape,
    args: Sequence[object],
    shared: int,
    limit: int | None,
    device: str,
    options: RunOptions,
) -> Report | None:
    if unknown := options.keys() - RunOptions.__annotations__:
        raise TypeError(f"run() got an unexpected keyword argument {min(unknown)!r}")
    if device == "gpu":
        if options or limit is not None:
            raise LaunchError(
                f"only the emulator has '{min(options, default='limit')}'; a GPU cannot do that"
            )
        _run_on_gpu(loaded, loaded.kernel(name), grid, block, args, shared)
        return None
    if device != "cpu":
        raise LaunchError(f"unknown device {device!r}; use 'cpu' for the emulator, or 'gpu'")
    vendor, kernel, buffers = loaded.vendor, loaded.kernel(name), arguments.Buffers()
    request = _request(grid, block, shared, arguments.pack(kernel, list(args), buffers.place))
    if "cluster" in options:
        request = request._replace(cluster=_triple("cluster", options["cluster"], 1))
    launch = vendor.launch(loaded.binary, kernel, request)
    return running.run(launch, request, buffers.regions, _emulator_options(loaded, request, limit, options))


def _run_on_gpu(
    loaded: Loaded, kernel: Routine, grid: Shape, block: Shape, args: Sequence[object], shared: int
) -> None:
    from gpuasm.host.cuda import Gpu

    if loaded.vendor.VENDOR != "NVIDIA":
        raise LaunchError(
            f"only NVIDIA's kernels can be run on a GPU; the emulator runs {loaded.vendor.VENDOR}'s"
        )
    with Gpu() as gpu:
        request = _request(grid, block, shared, arguments.pack(kernel, list(args), gpu.place, gpu))
        values = [request.parameters[each.offset : each.offset + each.size] for each in kernel.parameters]
        gpu.launch(loaded.data, kernel.name, request.grid, request.block, request.shared, values)


def _emulator_options(loaded: Loaded, request: Request, limit: int | None, options: RunOptions) -> Options:
    ignore, show = options.get("ignore", ()), options.get("trace")
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    if not ignored <= set(get_args(Ignorable)):
        raise LaunchError("only faults of the kinds 'hazard' and 'race' can be ignored")
    return Options(
        limit=None if limit is None else _count("limit", limit),
        checker=None if "hazard" in ignored else loaded.vendor.check_path,
        finds_races="race" not in ignored,
        profiles=options.get("profile", False),
        trace=_trace(request, options.get("traced", (0, 0)), lambda step: show(loaded.with_names(step)))
        if show
        else None,
        progress=options.get("progress"),
        locate=loaded.locate,
    )


def _request(grid: Shape, block: Shape, shared: int, parameters: bytes) -> Request:
    return Request(_triple("grid", grid, 1), _triple("block", block, 1), _count("shared", shared), parameters)


def _trace(request: Request, traced: tuple[Shape, Shape], show: Callable[[Step], object]) -> Trace:
    block, thread = _triple("the traced block", traced[0], 0), _triple("the traced thread", traced[1], 0)
    for what, position, shape in (("block", block, request.grid), ("thread", thread, request.block)):
        if any(map(operator.ge, position, shape)):
            raise LaunchError(f"there is no {what} {position} to trace among {'x'.join(map(str, shape))}")
    width, height, _ = request.block
    return Trace(block, thread[0] + width * (thread[1] + height * thread[2]), show)


def _triple(name: str, given: Shape, least: int) -> Triple:
    """Axes that are left out are `least`."""
    try:
        numbers = [operator.index(each) for each in (given if isinstance(given, Collection) else [given])]
    except TypeError:
        numbers = []
    if not 1 <= len(numbers) <= 3 or not all(least <= number < 1 << 32 for number in numbers):
        raise LaunchError(f"{name} is {given!r}; give one to three whole numbers from {least} to 2**32 - 1")
    x, y, z = [*numbers, least, least][:3]
    return x, y, z


def _count(name: str, given: int) -> int:
    if not isinstance(given, SupportsIndex) or operator.index(given) < 0:
        raise LaunchError(f"{name} is {given!r}; give a whole number of at least 0")
    return operator.index(given)
