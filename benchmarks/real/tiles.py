"""Attention and multiplies, as Triton compiles them."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import gpuasm
from gpuasm.emulator.launch import Triple
from real.device import Array, Case, Device, Library, along_x, small_integers

TILE, DEPTH = 128, 64
#: None is a multiple of its tile, so every edge is cut.
M, N, K = 300, 200, 328
HEADS, LENGTH = 2, 384
#: The weights and the results are rounded to halves.
ATTENTION_TOLERANCE = 2e-3
#: Triton fails to compile the multiply with specialised warps for sm_90.
FIRST_SPECIALISED = 100


@triton.jit
def attention(queries, keys, values, out, length, scale, TILE: tl.constexpr, DEPTH: tl.constexpr):
    """Causal, with a running softmax."""
    first_row = tl.program_id(0) * TILE
    rows = first_row + tl.arange(0, TILE)
    features = tl.program_id(1) * length * DEPTH + tl.arange(0, DEPTH)
    query = tl.load(queries + rows[:, None] * DEPTH + features[None, :])
    peak = tl.full((TILE,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, DEPTH), tl.float32)
    for start in range(0, first_row + TILE, DEPTH):
        columns = start + tl.arange(0, DEPTH)
        places = columns[:, None] * DEPTH + features[None, :]
        scores = tl.dot(query, tl.trans(tl.load(keys + places))) * scale
        scores = tl.where(columns[None, :] <= rows[:, None], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        decay = tl.exp(peak - new_peak)
        mass = mass * decay + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.float16), tl.load(values + places), total * decay[:, None])
        peak = new_peak
    tl.store(out + rows[:, None] * DEPTH + features[None, :], (total / mass[:, None]).to(tl.float16))


@triton.jit
def multiply(a, b, out, k, TILE: tl.constexpr, DEPTH: tl.constexpr, SPECIALISES: tl.constexpr):
    """`a`, `b` and `out` are tensor descriptors."""
    row = tl.program_id(0) * TILE
    column = tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in tl.range(0, k, DEPTH, warp_specialize=SPECIALISES):
        total = tl.dot(a.load([row, step]), b.load([step, column]), total)
    out.store([row, column], total.to(tl.float16))


@triton.jit
def describe_and_multiply(a, b, out, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    a_tiles = tl.make_tensor_descriptor(a, [m, k], [k, 1], [TILE, DEPTH])
    b_tiles = tl.make_tensor_descriptor(b, [k, n], [n, 1], [DEPTH, TILE])
    out_tiles = tl.make_tensor_descriptor(out, [m, n], [n, 1], [TILE, TILE])
    multiply(a_tiles, b_tiles, out_tiles, k, TILE, DEPTH, False)


class Described(NamedTuple):
    """A matrix of halves that is passed as a tensor descriptor."""

    matrix: Array
    tile: tuple[int, int]


def target_of(arch: str) -> GPUTarget:
    if arch.startswith("sm_"):
        return GPUTarget("cuda", int(arch.removeprefix("sm_")), 32)
    return GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)


def type_of(argument: object) -> str:
    if isinstance(argument, Described):
        return f"tensordesc<fp16{list(argument.tile)}>"
    if isinstance(argument, np.ndarray):
        return "*fp16"
    return "fp32" if isinstance(argument, float) else "i32"


def descriptor_arguments(matrix: Array, layout: Mapping[str, Any] | None) -> list[object]:
    """Triton gives a layout where it uses a tensor map. Elsewhere it takes a pointer with its bounds."""
    rows, columns = matrix.shape
    bounds = [rows, columns, columns, 1]
    if layout is None:
        pads_with_nan = rounds_to_tf32 = False
        return [matrix, *bounds, pads_with_nan, rounds_to_tf32, *bounds]
    box = layout["block_size"][::-1]
    tensor_map = gpuasm.TensorMap(
        "float16", 2, matrix, (columns, rows), matrix.strides[:1], box, swizzle=layout["swizzle"]
    )
    return [tensor_map, *bounds]


def compile_for(arch: str, function: Any, args: list[object], constants: Mapping[str, int]) -> Any:
    types = dict(zip(function.arg_names, map(type_of, args), strict=False))
    types.update(dict.fromkeys(constants, "constexpr"))
    pointers = [index for index, argument in enumerate(args) if isinstance(argument, np.ndarray)]
    alignments = {(index,): [["tt.divisibility", 16]] for index in pointers}
    source = triton.compiler.ASTSource(function, types, constants, alignments)
    return triton.compile(source, target=target_of(arch))


def launch(
    device: Device, arch: str, function: Any, grid: Triple, args: list[object], **constants: int
) -> None:
    built = compile_for(arch, function, args, {"TILE": TILE, "DEPTH": DEPTH, **constants})
    metadata = built.metadata
    layouts = iter(getattr(metadata, "tensordesc_meta", None) or ())
    passed: list[object] = []
    for argument in args:
        if isinstance(argument, Described):
            passed += descriptor_arguments(argument.matrix, next(layouts, None))
        else:
            passed.append(argument)
    scratch = np.zeros(getattr(metadata, "global_scratch_size", 0) * np.prod(grid), np.uint8)
    no_profile = 0
    kernel = Library(gpuasm.load(built.kernel)).kernel(metadata.name)
    block = along_x(metadata.num_warps * metadata.warp_size)
    device.launch(kernel, grid, block, [*passed, scratch, no_profile], metadata.shared)


def attends(arch: str, device: Device) -> bool:
    queries, keys, values = np.random.default_rng(1).normal(size=(3, HEADS, LENGTH, DEPTH)).astype("f2")
    out = np.zeros_like(queries)
    scale = DEPTH**-0.5
    launch(device, arch, attention, (LENGTH // TILE, HEADS, 1), [queries, keys, values, out, LENGTH, scale])
    scores = queries.astype(float) @ keys.astype(float).transpose(0, 2, 1)
    weights = np.tril(np.exp(scores * scale))
    expected = weights @ values.astype(float) / weights.sum(2, keepdims=True)
    return np.allclose(out, expected, rtol=0, atol=ATTENTION_TOLERANCE)


def matrices() -> tuple[Array, Array, Array, Triple]:
    """Two factors, room for their product, and the grid that covers it."""
    rng = np.random.default_rng(2)
    a = small_integers(rng, (M, K), "f2")
    b = small_integers(rng, (K, N), "f2")
    return a, b, np.zeros((M, N), "f2"), (triton.cdiv(M, TILE), triton.cdiv(N, TILE), 1)


def multiplies_described(arch: str, specialises: bool, device: Device) -> bool:
    a, b, out, grid = matrices()
    descriptors = Described(a, (TILE, DEPTH)), Described(b, (DEPTH, TILE)), Described(out, (TILE, TILE))
    launch(device, arch, multiply, grid, [*descriptors, K], SPECIALISES=specialises)
    return np.array_equal(out, a.astype(float) @ b)


def describes_and_multiplies(arch: str, device: Device) -> bool:
    a, b, out, grid = matrices()
    launch(device, arch, describe_and_multiply, grid, [a, b, out, M, N, K])
    return np.array_equal(out, a.astype(float) @ b)


def cases(arch: str, folder: Path) -> Iterator[Case]:
    os.environ["TRITON_CACHE_DIR"] = str(folder)
    yield Case("Triton attention", arch, partial(attends, arch))
    yield Case("Triton multiply, host's descriptors", arch, partial(multiplies_described, arch, False))
    yield Case("Triton multiply, kernel's descriptors", arch, partial(describes_and_multiplies, arch))
    target = target_of(arch)
    if target.backend == "cuda" and target.arch >= FIRST_SPECIALISED:
        yield Case("Triton multiply, specialised warps", arch, partial(multiplies_described, arch, True))
