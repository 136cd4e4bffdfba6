"""Shipped multiplies of cuBLAS. Their parameters are not documented, and were read off their code."""

from functools import partial
from math import ceil

import numpy as np

from real.device import Array, Device, Kernel, Recipe, along_x, small_integers

#: None is a multiple of a large tile. All are multiples of 8, which the kernels for tensor cores need.
M, N, K = 136, 200, 328
ALPHA, BETA = 2.0, -1.0
SMALL_TILE, SMALL_BLOCK = 16, (16, 4, 1)
GROUPED_BLOCKS, GROUPED_THREADS, GROUPED_SHARED = 3, 128, 96 << 10
ROW_MAJOR = 1
#: Bytes of a grouped kernel's structure that stay zero: at its start, after the factors, and after the sizes.
GAPS = 24, 16, 40


def operands(dtype: str) -> tuple[Array, Array, Array, Array]:
    """A, B, C and the result."""
    rng = np.random.default_rng(8)
    a = small_integers(rng, (M, K), dtype)
    b = small_integers(rng, (K, N), dtype)
    c = small_integers(rng, (M, N), dtype)
    return a, b, c, ALPHA * (a.astype(float) @ b) + BETA * c


def multiplies_doubles(kernel: Kernel, device: Device) -> bool:
    """The kernel takes columns for rows, so the factors change places."""
    a, b, c, expected = operands("f8")
    grid = ceil(N / SMALL_TILE), ceil(M / SMALL_TILE), 1
    strides = N, K, N
    factor_pointers, uses_pointers = (0, 0), False
    args = [c, b, a, N, M, K, *strides, *factor_pointers, ALPHA, BETA, uses_pointers]
    device.launch(kernel, grid, SMALL_BLOCK, args)
    return np.array_equal(c, expected)


def multiplies_a_group(dtype: str, kernel: Kernel, device: Device) -> bool:
    """One group of one multiply. Nearly every field points to an array with an item for each."""
    a, b, c, expected = operands(dtype)
    out = np.zeros_like(c)
    factors = [np.array([factor], np.promote_types(dtype, "f4")) for factor in (ALPHA, BETA)]
    matrices = [np.array([device.place(matrix)], np.uint64) for matrix in (a, b, c, out)]
    strides = [np.array([stride], np.int64) for stride in (K, N, N, N)]
    sizes = [np.array([size], np.int32) for size in (M, N, K)]
    groups = np.int32(1), np.ones(1, np.int32)
    layouts = [np.array([ROW_MAJOR], np.int32) for _ in (a, b)]
    first, second, third = map(bytes, GAPS)
    fields = first, *factors, second, *matrices, *strides, *sizes, *groups, third, *layouts
    device.launch(kernel, along_x(GROUPED_BLOCKS), along_x(GROUPED_THREADS), [fields], GROUPED_SHARED)
    return np.array_equal(out, expected)


def grouped(name: str, kernel: str, dtype: str) -> Recipe:
    return Recipe(f"cuBLAS grouped {name}", [f"Kernel2.*{kernel}"], partial(multiplies_a_group, dtype))


RECIPES = [
    Recipe("cuBLAS small DGEMM", ["gemm_kernel2x2_coreIdLb0ELb0ELb0ELb0ELb0E"], multiplies_doubles),
    grouped("HGEMM", "tensorop_f16_s16816gemm_f16_grouped_128x64_64x3_align8", "f2"),
    grouped("TF32 GEMM", "tensorop_s1688gemm_grouped_128x128_16x6_align4", "f4"),
    grouped("DGEMM", "tensorop_d884gemm_grouped_64x64_16x4_align1", "f8"),
    grouped("SGEMM", "simt_sgemm_grouped_128x128_8x4_align1", "f4"),
]
