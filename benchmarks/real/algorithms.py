"""Sorts and scans of CUB and Thrust. Their own host code makes the launches, through `runtime.cpp`."""

import ctypes
import subprocess
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_size_t, c_uint, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import gpuasm
from real.device import Array, Case, Device, Kernel, Library, Recipe, along_x

SOURCES = [Path(__file__).with_name(name) for name in ("algorithms.cu", "runtime.cpp")]
#: Many tiles, of which the last is partial; and few enough items for the kernel that sorts a single tile.
MANY, FEW = 50_021, 777
#: What new memory holds, so that nothing can rely on zeros.
FILLER = 0xA5
ROCPRIM_THREADS, ROCPRIM_TILE = 256, 1024

Allocate = CFUNCTYPE(c_void_p, c_size_t)
Locate = CFUNCTYPE(c_void_p, c_void_p)
Launch = CFUNCTYPE(None, c_char_p, POINTER(c_uint), POINTER(c_uint), POINTER(c_void_p), c_size_t)


class Host(ctypes.Structure):
    _fields_ = (("allocate", Allocate), ("locate", Locate), ("launch", Launch))


@cache
def build(arch: str, folder: Path) -> tuple[ctypes.CDLL, Library]:
    path = folder / f"algorithms.{arch}.so"
    target = [f"-arch={arch}", f"-DGENERATION={arch.removeprefix('sm_')}"]
    linking = ["-shared", "-Xcompiler=-fPIC", "-cudart=none", "-Xlinker=--no-undefined"]
    subprocess.run(["nvcc", *target, *linking, "-o", path, *SOURCES], check=True)
    cubins = [module for module in gpuasm.load(path) if module.kind == "cubin"]
    return ctypes.CDLL(str(path)), Library(cubins)


class Program:
    """The functions of `algorithms.cu`, on one device."""

    def __init__(self, arch: str, folder: Path, device: Device) -> None:
        self._functions, self._library = build(arch, folder)
        self._device = device
        #: An exception cannot pass through C++, so it waits here, and later launches are dropped.
        self._error: BaseException | None = None

    def call(self, function: str, *arrays: Array) -> None:
        """Passes the arrays, and then their length."""
        host = Host(Allocate(self._allocate), Locate(self._device.host_address), Launch(self._launch))
        self._functions.connect_host(ctypes.byref(host))
        pointers = [c_void_p(self._device.place(array)) for array in arrays]
        self._functions[function](*pointers, len(arrays[0]))
        if self._error:
            raise self._error

    def _allocate(self, size: int) -> int:
        return self._device.place(np.full(size, FILLER, np.uint8))

    def _launch(self, name: bytes, grid: Any, block: Any, pointers: Any, shared: int) -> None:
        if self._error:
            return
        try:
            kernel = self._library.kernel(name.decode())
            sizes = [parameter.size for parameter in kernel.routine.parameters]
            args = [ctypes.string_at(pointers[index], size) for index, size in enumerate(sizes)]
            self._device.launch(kernel, tuple(grid[:3]), tuple(block[:3]), args, shared)
        except BaseException as error:
            self._error = error


def random_words(count: int) -> Array:
    return np.random.default_rng(3).integers(0, 2**32, count, np.uint32)


def cub_sorts_pairs(count: int, program: Program) -> bool:
    keys = random_words(count)
    values = np.arange(count, dtype=np.int32)
    sorted_keys, moved = np.zeros_like(keys), np.zeros_like(values)
    program.call("cub_sort_pairs", keys, sorted_keys, values, moved)
    order = np.argsort(keys, kind="stable")
    return np.array_equal(sorted_keys, keys[order]) and np.array_equal(moved, order)


def cub_scans(program: Program) -> bool:
    terms = random_words(10 * MANY)
    sums = np.zeros_like(terms)
    program.call("cub_exclusive_sum", terms, sums)
    return np.array_equal(sums, np.cumsum(terms, dtype=np.uint32) - terms)


def thrust_sorts(program: Program) -> bool:
    keys = np.random.default_rng(4).standard_normal(MANY, np.float32)
    expected = np.sort(keys)
    program.call("thrust_sort", keys)
    return np.array_equal(keys, expected)


def thrust_merges(program: Program) -> bool:
    keys = np.random.default_rng(5).integers(-999, 1000, MANY) / 8
    expected = keys[np.argsort(abs(keys), kind="stable")]
    program.call("thrust_sort_by_magnitude", keys)
    return np.array_equal(keys, expected)


def thrust_scans_by_key(program: Program) -> bool:
    rng = np.random.default_rng(6)
    starts = np.sort(rng.choice(MANY, 20, replace=False))
    keys = np.searchsorted(starts, np.arange(MANY), side="right").astype(np.int32)
    terms = rng.integers(-(2**40), 2**40, MANY)
    sums = np.zeros_like(terms)
    program.call("thrust_scan_by_key", keys, terms, sums)
    expected = [np.cumsum(run) for run in np.split(terms, starts)]
    return np.array_equal(sums, np.concatenate(expected))


CHECKS: dict[str, Callable[[Program], bool]] = {
    "CUB radix sort of pairs": partial(cub_sorts_pairs, MANY),
    "CUB radix sort of one tile": partial(cub_sorts_pairs, FEW),
    "CUB exclusive sum": cub_scans,
    "Thrust sort of floats": thrust_sorts,
    "Thrust merge sort of doubles": thrust_merges,
    "Thrust scan by key": thrust_scans_by_key,
}


def run_check(check: Callable[[Program], bool], arch: str, folder: Path, device: Device) -> bool:
    return check(Program(arch, folder, device))


def compiled_cases(arch: str, folder: Path) -> Iterator[Case]:
    for name, check in CHECKS.items():
        yield Case(name, arch, partial(run_check, check, arch, folder))


def rocprim_sorts_tiles(kernel: Kernel, device: Device) -> bool:
    """The first step of a shipped `thrust::sort`, which sorts each tile on its own."""
    keys = random_words(MANY).view(np.int32)
    out = np.zeros_like(keys)
    tiles = np.split(keys, range(ROCPRIM_TILE, MANY, ROCPRIM_TILE))
    no_values, no_decomposer, bits = (0, 0), 0, (0, 32)
    args = [keys, out, *no_values, MANY, no_decomposer, *bits]
    device.launch(kernel, along_x(len(tiles)), along_x(ROCPRIM_THREADS), args)
    return np.array_equal(out, np.concatenate([np.sort(tile) for tile in tiles]))


RECIPES = [
    Recipe(
        "rocPRIM radix sort of tiles",
        [r"radix_sort_block_sort_kernel.*configILj256ELj4ELj\d+EEEiNS0_10empty_type"],
        rocprim_sorts_tiles,
    )
]
