"""A device whose memory outlasts a launch, and the cases that run on it."""

import re
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import gpuasm
from gpuasm.api import backend
from gpuasm.api.running import Loaded
from gpuasm.emulator import arguments, running
from gpuasm.emulator.launch import Request, Triple
from gpuasm.program.routine import Routine

Array = NDArray[Any]
#: A kernel that spins is stopped after this many warp instructions.
LIMIT = 10**9


class Kernel(NamedTuple):
    module: Loaded
    routine: Routine


class Launched(NamedTuple):
    """What a launch did, for comparing it with another run's."""

    kernel: str
    #: How often each instruction ran, by its function and address.
    counts: dict[tuple[str, int], int]
    #: Of each buffer afterwards.
    checksums: list[int]


class Device:
    """Unlike `Module.run`, it lets one buffer point to another, and sets `warm_up`."""

    def __init__(self, warm_up: int) -> None:
        self._warm_up = warm_up
        self._buffers = arguments.Buffers()
        self.launches: list[Launched] = []

    def place(self, array: Array) -> int:
        """Gives the array an address."""
        return self._buffers.place(f"buffer {len(self._buffers.regions)}", array.data.cast("B"))

    def host_address(self, address: int) -> int:
        """Where this process keeps a byte of a buffer."""
        region = next(each for each in reversed(self._buffers.regions) if each.address <= address)
        return np.frombuffer(region.data, np.uint8).ctypes.data + address - region.address

    def launch(
        self, kernel: Kernel, grid: Triple, block: Triple, args: Sequence[object], shared: int = 0
    ) -> None:
        module, routine = kernel
        request = Request(grid, block, shared, arguments.pack(routine, args, self._buffers.place))
        launch = module.vendor.launch(module.binary, routine, request)
        options = running.Options(limit=LIMIT, checker=module.vendor.check_path, warm_up=self._warm_up)
        report = running.run(launch, request, self._buffers.regions, options)
        counts = {(each.function, each.instruction.address): each.executed for each in report.counts}
        checksums = [zlib.crc32(region.data) for region in self._buffers.regions]
        self.launches.append(Launched(routine.name, counts, checksums))


class Case(NamedTuple):
    name: str
    arch: str
    #: Makes its launches, and tells whether their results are right.
    holds: Callable[[Device], bool]


class Recipe(NamedTuple):
    """A case for any library that has its kernels."""

    name: str
    #: A regular expression for the mangled name of each kernel.
    kernels: list[str]
    #: Takes those kernels, and then the device.
    holds: Callable[..., bool]


class Library:
    """The modules of one target."""

    def __init__(self, modules: Sequence[gpuasm.Module]) -> None:
        self._modules = {kernel.name: module for module in modules for kernel in module.kernels}
        self._loaded: dict[str, Loaded] = {}

    def kernel(self, name: str) -> Kernel:
        module = self._modules[name]
        if module.name not in self._loaded:
            self._loaded[module.name] = Loaded(backend.for_target(module.arch), module.data, None)
        loaded = self._loaded[module.name]
        return Kernel(loaded, loaded.kernel(name))

    def case(self, recipe: Recipe, arch: str) -> Case | None:
        """None if one of the recipe's kernels is missing."""
        kernels = []
        for pattern in recipe.kernels:
            names = [name for name in self._modules if re.search(pattern, name)]
            if not names:
                return None
            kernels.append(self.kernel(names[0]))
        return Case(recipe.name, arch, partial(recipe.holds, *kernels))


def along_x(size: int) -> Triple:
    return size, 1, 1


def small_integers(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> Array:
    """Their products add up exactly, in any order."""
    return rng.integers(-3, 4, shape).astype(dtype)
