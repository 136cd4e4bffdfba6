"""Times the emulator, with every check on, beside the same loops as scalar host code.

    python benchmarks/run.py [--arch TARGET]...

Needs nvcc for NVIDIA's targets, clang with AMDGPU support for AMD's, and a C++ compiler. Times are the least
processor time of five runs, summed over all threads. The floor is for the emulator and the host's loop on one
core each. Prints Markdown, and exits 1 if a floor is missed.
"""

import argparse
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import gpuasm

#: Of the speed of the host's loop.
FLOOR = 1 / 8
BLOCK = 256
#: Each kernel's threads. Thread i computes `item(in, i)`.
THREADS = {"mixing": 1 << 14, "branching": 1 << 14, "streaming": 1 << 22, "tiled": 1 << 16}
SOURCE = """
#if defined(__NVCC__)
#define DEVICE __device__
#define KERNEL extern "C" __global__ void
#define SHARED __shared__
#define THREAD threadIdx.x
#define INDEX (blockIdx.x * 256 + THREAD)
#define BARRIER __syncthreads()
#elif defined(__HIP__)
#define DEVICE __attribute__((device))
#define KERNEL extern "C" __attribute__((global)) void
#define SHARED __attribute__((shared))
#define THREAD __builtin_amdgcn_workitem_id_x()
#define INDEX (__builtin_amdgcn_workgroup_id_x() * 256 + THREAD)
#define FENCE __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup")
#define BARRIER FENCE, __builtin_amdgcn_s_barrier(), FENCE
#else
#define DEVICE
#endif

#ifdef KERNEL
#define EACH(name) KERNEL name(const unsigned* in, unsigned* out, unsigned n) { \\
  out[INDEX] = name##_item(in, INDEX); }
#else
#define EACH(name) extern "C" void name(const unsigned* in, unsigned* out, unsigned n) { \\
  for (unsigned i = 0; i < n; i++) out[i] = name##_item(in, i); }
#endif

DEVICE static unsigned mixing_item(const unsigned* in, unsigned i) {
  unsigned state = in[i];
  float mean = 0;
  for (unsigned step = 0; step < 2000; step++) {
    state = (state ^ state >> 15) * 2654435761u + step;
    mean = mean * 0.875f + (state >> 24);
  }
  return state + (unsigned)mean;
}
EACH(mixing)

DEVICE static unsigned branching_item(const unsigned* in, unsigned i) {
  unsigned steps = 0;
  for (unsigned long long x = in[i] | 1; x != 1; steps++) x = x & 1 ? 3 * x + 1 : x / 2;
  return steps;
}
EACH(branching)

DEVICE static unsigned streaming_item(const unsigned* in, unsigned i) { return in[i] * 3 + i; }
EACH(streaming)

#ifdef KERNEL
KERNEL tiled(const unsigned* in, unsigned* out, unsigned n) {
  SHARED unsigned tile[256];
  tile[THREAD] = in[INDEX];
  BARRIER;
  unsigned sum = 0;
  for (unsigned k = 0; k < 256; k++) sum += tile[k] * tile[(THREAD + k) % 256];
  out[INDEX] = sum;
}
#else
static unsigned tiled_item(const unsigned* in, unsigned i) {
  unsigned sum = 0;
  for (unsigned k = 0; k < 256; k++) sum += in[i / 256 * 256 + k] * in[i / 256 * 256 + (i + k) % 256];
  return sum;
}
EACH(tiled)
#endif
"""
MULTIPLY_SECONDS = 1
MULTIPLY = """
#include <mma.h>
using namespace nvcuda::wmma;

extern "C" __global__ void multiply(const half* a, const half* b, float* out) {
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < 256; k += 16) {
    load_matrix_sync(left, a + blockIdx.y * 16 * 256 + k, 256);
    load_matrix_sync(right, b + k * 256 + blockIdx.x * 16, 256);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(out + blockIdx.y * 16 * 256 + blockIdx.x * 16, sum, 256, mem_row_major);
}
"""


def compiled(arch: str, source: Path) -> Path:
    if arch == "host":
        command = ["c++", "-x", "c++", "-O2", "-fno-tree-vectorize", "-ffp-contract=off", "-shared", "-fPIC"]
    elif arch.startswith("sm_"):
        command = ["nvcc", "-cubin", f"-arch={arch}", "-fmad=false"]
    else:
        command = [shutil.which("clang-22") or "clang", "-x", "hip", f"--offload-arch={arch}", "-O3"]
        command += [
            "--cuda-device-only",
            "--no-gpu-bundle-output",
            "-nogpuinc",
            "-nogpulib",
            "-ffp-contract=off",
        ]
    subprocess.run([*command, source, "-o", source.with_suffix(f".{arch}")], check=True)
    return source.with_suffix(f".{arch}")


def seconds(work: Callable[..., object], *arguments: object) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def seconds_on_one_core(work: Callable[..., object], *arguments: object) -> float:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        return seconds(work, *arguments)
    finally:
        os.sched_setaffinity(0, cores)


def measure(arches: list[str], source: Path) -> bool:
    host, holds = ctypes.CDLL(str(compiled("host", source))), True
    print("| Target | Kernel | Warp instructions | Millions a second | Of the host's speed | On all cores |")
    print("|---|---|--:|--:|--:|--:|")
    for arch in arches:
        (module,) = gpuasm.load(compiled(arch, source))
        for name, threads in THREADS.items():
            given = np.random.default_rng(0).integers(0, 2**32, threads, np.uint32)
            ours, theirs = np.zeros_like(given), np.zeros_like(given)
            launch = name, threads // BLOCK, BLOCK, [given, ours, threads]
            count = module.run(*launch).instructions
            spent, spent_on_all = seconds_on_one_core(module.run, *launch), seconds(module.run, *launch)
            scalar = seconds_on_one_core(getattr(host, name), given.ctypes, theirs.ctypes, threads)
            if not np.array_equal(ours, theirs):
                sys.exit(f"{name} gives a wrong result on {arch}")
            figures = f"{count / spent / 1e6:.0f} | {scalar / spent:.2f} | {scalar / spent_on_all:.2f}"
            print(f"| {arch} | {name} | {count:,} | {figures} |", flush=True)
            holds &= scalar / spent >= FLOOR
    return holds


def measure_multiply(arch: str, source: Path) -> bool:
    """The first run counts, with all that it has to check and to describe."""
    source.write_text(MULTIPLY)
    (module,) = gpuasm.load(compiled(arch, source))
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 256, 256)).astype(np.float16)
    out = np.zeros((256, 256), np.float32)
    start = time.process_time()
    module.run("multiply", (16, 16), 32, [a, b, out])
    spent = time.process_time() - start
    if not np.array_equal(out, a.astype(np.float32) @ b):
        sys.exit(f"the multiply gives a wrong result on {arch}")
    print(f"\nA 256x256x256 multiply of halves takes {spent:.2f} s on {arch}.")
    return spent < MULTIPLY_SECONDS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--arch", action="append", help="by default sm_90, gfx942 and gfx1100")
    arches = parser.parse_args().arch or ["sm_90", "gfx942", "gfx1100"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernels.cu")
        path.write_text(SOURCE)
        results = [measure(arches, path)]
        results += [measure_multiply(arch, path) for arch in arches if arch.startswith("sm_")]
        sys.exit(not all(results))
