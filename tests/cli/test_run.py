"""`gpuasm run`."""

from pathlib import Path

import numpy as np
import pytest

import gpuasm
from tests import commands

SOURCE = (Path(__file__).parents[2] / "examples" / "cuda" / "kernels.sm_90.s").read_text()
SUM = "FFMA R7, R2, UR6, R7"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old.cubin").write_bytes(gpuasm.build(SOURCE).data)
    Path("same.s").write_text(SOURCE)
    Path("new.s").write_text(SOURCE.replace(SUM, "FFMA R7, R2, UR6, -R7"))
    np.save("x.npy", np.arange(8, dtype=">f4"))
    np.save("y.npy", np.float32([0, 0, 0, 1, 0, 0, 0, 0]))

    def run(words, launch="--kernel sax* --block 32"):
        return commands.invoke(["run", *launch.split(), *words.split()])

    return run


def test_results_are_shown_and_saved_and_inputs_stay(run):
    before = Path("y.npy").read_bytes()
    result = run("old.cubin 0x8 -2.0 x.npy y.npy -o out")
    assert result.stdout.splitlines() == [
        "argument 2: f32[8], unchanged",
        "argument 3: f32[8], 7 changed: 0.0 -2.0 -4.0 -5.0 -8.0 -10.0 -12.0 -14.0",
    ]
    assert np.load("out/arg3.npy").tolist() == [0, -2, -4, -5, -8, -10, -12, -14]
    assert Path("y.npy").read_bytes() == before
    assert "would overwrite the input" in run("old.cubin 8 2.0 x.npy out/arg3.npy -o out").stderr


def test_two_modules_are_compared_on_the_same_inputs(run):
    result = run("same.s --against old.cubin 32 f32:2 random:4x8 random:32")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "the results are the same, bit for bit")
    result = run("new.s --against old.cubin 8 2.0 x.npy y.npy")
    assert result.exit_code == 1
    assert result.stdout.splitlines()[1:3] == [
        "argument 3: f32[8], 1 differ, by at most 2",
        "  [3]  5.0  against  7.0",
    ]


def test_a_trace_shows_what_each_instruction_wrote(run):
    lines = run("old.cubin 8 2.0 x.npy y.npy --trace-thread 3").stdout.splitlines()
    assert next(line for line in lines if SUM in line).endswith("R7 = 0x40e00000 (7)")
    assert next(line for line in lines if "@P0 EXIT" in line).endswith("(off)")


def test_a_fault_names_its_line(run):
    result = run("same.s 9 2.0 x.npy zeros:9")
    line = next(n for n, text in enumerate(SOURCE.splitlines(), 1) if "LDG.E R2," in text)
    assert result.exit_code == 1
    assert f"thread (8, 0, 0) of block (0, 0, 0), in same.s:{line}: saxpy" in result.stderr


@pytest.mark.parametrize(
    ("argument", "problem"),
    [
        ("two", "is not a number"),
        ("u8:256", "out of range"),
        ("f16:1e9", "out of range"),
        ("i32:1.5", "is not a number"),
        ("zeros:4:f128", "unknown type"),
        ("zeros:99999999999999999999999", "too large"),
        ("bytes:0", "is not a number"),
        ("missing.npy", "No such file"),
        ("cut.npy", "not an array that NumPy saved"),
        ("--grit", "unrecognized arguments"),
    ],
)
def test_a_wrong_argument_is_named(run, argument, problem):
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-3])
    result = run(f"old.cubin 8 2.0 x.npy {argument}")
    assert result.exit_code
    assert problem in result.stderr


def test_a_file_with_several_kernels_needs_a_choice(run):
    assert "with --kernel" in run("old.cubin", "--block 1").stderr


def test_a_trace_uses_the_names_of_registers(run):
    lines = [".target sm_90", ".kernel k", ".reg pair[2]", "MOV pair[1], 0x7 ;", "EXIT ;", ".end_kernel"]
    Path("named.s").write_text("\n".join(lines))
    assert "pair[1] = 0x7" in run("named.s --trace", "--block 1").stdout
