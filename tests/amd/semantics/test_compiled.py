"""Launches, variables, calls and generic addresses, in kernels as clang compiles them."""

import os
from pathlib import Path

import numpy as np
import pytest

import gpuasm

SOURCE = Path(__file__).with_name("kernels.hip").read_text()
FIBONACCI = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34]
USUAL_BUILDS = "gfx900 -O0, gfx942 -mllvm -amdgpu-kernarg-preload-count=2, gfx1030 -mwavefrontsize64, gfx1201"


@pytest.fixture(scope="module", params=os.environ.get("GPUASM_TEST_AMD_BUILDS", USUAL_BUILDS).split(", "))
def module(request, clang):
    return clang(SOURCE, *request.param.split(), "-ffp-contract=off")


def results(module, kernel, threads=64):
    values = np.arange(threads, dtype=np.int32)
    module.run(kernel, 1, threads, [values], limit=10_000_000)
    return values.tolist()


def test_variables_start_afresh_in_each_run(module):
    for _ in range(2):
        tickets = np.array(results(module, "variables")) - np.tile([2, 3, 5, 7], 16)
        assert sorted(tickets) == list(range(5, 69))


def test_calls_through_pointers_and_recursion(module):
    assert results(module, "pointers") == [2 * (i % 10) if i % 2 else FIBONACCI[i % 10] for i in range(64)]


def test_a_generic_address_reaches_each_memory(module):
    assert results(module, "generic") == [[i, 3000 + i, 1000 + 1000 * (i % 2)][i % 3] for i in range(64)]


def test_each_thread_knows_its_place(module):
    found = np.zeros((2 * 3, 3 * 5, 2 * 7), np.int32)
    module.run("places", (2, 3, 2), (7, 5, 3), [found])
    z, y, x = np.indices(found.shape)
    assert (found == z * 10000 + y * 100 + x).all()


def test_halves(module):
    values = np.random.default_rng(0).normal(size=(256, 2)).astype("f2")
    x, y = values.T.copy()
    module.run("halves", 1, 256, [values])
    assert ([x * y + x, x / y] == values.T).all()


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        ({"block": 65}, "narrow declares at most 64"),
        ({"shared": 1 << 20}, "bytes of shared memory are too many"),
        ({"grid": 1 << 31}, "threads along one axis"),
    ],
)
def test_a_launch_that_the_chip_would_refuse(module, launch, message):
    with pytest.raises(gpuasm.LaunchError, match=message):
        module.run("narrow", **{"grid": 1, "block": 64, "args": [np.zeros(65, np.int32)], **launch})
