"""The matrix products of `examples/kernels`, and the script that counts blocks, run on the emulator."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import gpuasm

EXAMPLES = Path(__file__).parents[1] / "examples"
instrument = runpy.run_path(str(EXAMPLES / "scripts" / "count_blocks.py"))["instrument"]


def sgemm(arch):
    messages = []
    source = EXAMPLES / "kernels" / ("sgemm.sass" if arch.startswith("sm_") else "sgemm.amd")
    module = gpuasm.build(source, arch=arch, warn=messages.append)
    assert not messages
    return module


def matrices(m, n, k):
    """Small whole numbers, whose sums are exact in any order."""
    rng = np.random.default_rng(0)
    lhs, rhs = (rng.integers(-8, 8, shape).astype(np.float32) for shape in ((m, k), (k, n)))
    return [lhs, rhs, np.zeros((m, n), np.float32), n, k]


@pytest.mark.parametrize(
    "arch", ["sm_80", "sm_90", "sm_120", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1200"]
)
def test_sgemm(arch):
    lhs, rhs, out, *_ = args = matrices(128, 192, 48)
    module = sgemm(arch)
    module.run("sgemm", grid=(3, 2), block=256, args=args)
    assert np.array_equal(out, lhs @ rhs)
    assert module.kernels[0].registers <= 64


def require_true_counts(module, name, grid, block, make_args):
    plain, counted = make_args(), make_args()
    report = module.run(name, grid, block, plain)
    executed = {each.instruction.address: each.executed for each in report.counts if each.function == name}
    program = module.program()
    addresses = instrument(module.arch, program[name])
    counts = np.zeros(len(addresses), np.uint32)
    program.build(schedule=True).run(name, grid, block, [*counted, counts])
    assert counts.tolist() == [executed.get(address, 0) for address in addresses]
    assert all(map(np.array_equal, plain, counted))
    assert counts[0]


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90", "sm_120"])
def test_counting_the_blocks_of_cubins(arch):
    module = gpuasm.build(EXAMPLES / "cuda" / f"kernels.{arch}.s")
    require_true_counts(module, "saxpy", 3, 64, lambda: [100, 2.0, *np.ones((2, 100), np.float32)])
    require_true_counts(module, "collatz", 1, 64, lambda: [np.arange(64, dtype=np.int32)])
    operations = np.minimum(np.arange(96, dtype=np.int32) // 20, 2)
    require_true_counts(module, "dispatch", 1, 96, lambda: [operations, np.arange(96, dtype=np.int32)])


@pytest.mark.parametrize("arch", ["gfx942", "gfx1100"])
def test_counting_the_blocks_of_code_objects(arch):
    module = gpuasm.build(EXAMPLES / "amd" / f"kernels.{arch}.s")
    require_true_counts(module, "saxpy", 3, 64, lambda: [2.0, *np.ones((2, 100), np.float32), 100])
    require_true_counts(module, "evaluate", 2, 64, lambda: [np.linspace(0, 1, 128, dtype=np.float32), 1, 8])


@pytest.mark.parametrize("arch", ["sm_100", "gfx1200"])
def test_counting_the_trips_of_a_loop(arch):
    require_true_counts(sgemm(arch), "sgemm", 1, 256, lambda: matrices(64, 64, 48))
