"""Calls, variables, generic addresses, convergence and faults, in kernels as nvcc compiles them."""

import os
from pathlib import Path

import numpy as np
import pytest

import gpuasm

SOURCE = Path(__file__).with_name("kernels.cu").read_text()
FIBONACCI = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34]
BUILDS = os.environ.get("GPUASM_TEST_BUILDS", "sm_75 -G, sm_120 -lineinfo").split(", ")


@pytest.fixture(scope="module", params=BUILDS)
def module(request, nvcc):
    return nvcc(SOURCE, *request.param.split())


def results(module, kernel, threads=64):
    values = np.arange(threads, dtype=np.int32)
    module.run(kernel, 1, threads, [values], limit=10_000_000)
    return values.tolist()


def test_variables_start_afresh_in_each_run(module):
    expected = [[2, 3, 5, 7][i % 4] + (i % 4) ** 2 + 5 + i for i in range(32)]
    assert results(module, "variables", 32) == results(module, "variables", 32) == expected


def test_calls_through_pointers_and_recursion(module):
    assert results(module, "pointers") == [2 * (i % 10) if i % 2 else FIBONACCI[i % 10] for i in range(64)]


def test_a_generic_address_reaches_each_memory(module):
    assert results(module, "generic") == [[i, 3010, 1000 + 1000 * (i % 2)][i % 3] for i in range(64)]


def test_lanes_work_together_apart_from_the_others(module):
    inside = [i for i in range(32) if i % 3]
    x = [i + sum(j % 2 == i % 2 for j in inside) if i % 3 else i for i in range(32)]
    assert results(module, "lanes", 32) == [x[i - (i % 8 > 0)] + x[i + 2 * (i % 16 < 14)] for i in range(32)]


def test_a_barrier_counts_the_threads_that_still_run(module):
    assert results(module, "votes") == [125] * 50 + list(range(50, 64))


def test_a_lock_makes_progress_and_orders_warps(module):
    assert results(module, "locked") == [sum(range(64))] * 64


def test_a_named_barrier_orders_warps(module):
    assert results(module, "handed_over") == [*range(32, 64)] * 2


def test_atomics_on_shared_memory(module):
    assert results(module, "atomics") == [sum(range(64)) + 4] * 64


@pytest.mark.parametrize(
    ("kernel", "kind", "thread"),
    [("asserts", "trap", 40), ("stuck", "deadlock", 0), ("underrun", "memory", 0)],
)
def test_faults(module, kernel, kind, thread):
    with pytest.raises(gpuasm.RunError) as caught:
        results(module, kernel)
    assert (caught.value.kind, caught.value.kernel, caught.value.thread) == (kind, kernel, (thread, 0, 0))
    if kernel == "underrun":
        assert "the line of the fault" in SOURCE.splitlines()[caught.value.line - 1]


@pytest.mark.parametrize("arch", ["sm_86", "sm_120"])
def test_reserved_shared_memory_lies_apart_from_the_kernels(nvcc, arch):
    source = f""".version 8.8\n.target {arch}\n.address_size 64
        .visible .entry both(.param .u64 out) {{
            .reg .b32 at, a, b; .reg .b64 o; .shared .b32 own;
            mov.u32 at, %reserved_smem_offset_1;
            st.volatile.shared.b32 [own], 5; st.volatile.shared.b32 [at], 7;
            ld.volatile.shared.b32 a, [own]; ld.volatile.shared.b32 b, [at];
            ld.param.u64 o, [out]; st.v2.b32 [o], {{a, b}};
        }}"""
    out = np.zeros(2, np.int32)
    nvcc(source, arch, suffix="ptx").run("both", 1, 1, [out])
    assert out.tolist() == [5, 7]


def test_a_relocatable_cubin_runs_only_with_nothing_to_link(nvcc):
    source = '__device__ int step = 2;\nextern "C" __global__ void k(int* out) { *out += %s; }'
    out = np.zeros(1, np.int32)
    nvcc(source % "3", "sm_80", "-rdc=true").run("k", 1, 1, [out])
    assert out.tolist() == [3]
    with pytest.raises(gpuasm.LaunchError, match="link it first"):
        nvcc(source % "step", "sm_80", "-rdc=true").run("k", 1, 1, [out])
