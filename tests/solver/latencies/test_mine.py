"""The miner of latencies, on copies of our own kernels."""

from pathlib import Path

import pytest
from click.testing import CliRunner

import gpuasm
from gpuasm.cli.latencies import command
from gpuasm.nvidia import timing
from gpuasm.solver.latencies import mine

SOURCE = Path(__file__).parents[3] / "examples" / "cuda" / "kernels.sm_90.s"


@pytest.fixture
def corpus(tmp_path):
    data = gpuasm.build(SOURCE.read_text()).data
    for number in range(20):
        (tmp_path / f"{number}.cubin").write_bytes(data)
    return tmp_path


def test_the_command_writes_what_the_compiler_did(corpus):
    result = CliRunner().invoke(command, [str(corpus), "-o", str(corpus)])
    mined = timing.loads((corpus / "sm_90.json").read_text())
    kept = sum(not mine.is_held_out(path) for path in corpus.glob("*.cubin"))
    assert kept < 20
    assert result.output.endswith(f"of {kept} modules\n")
    assert (mined.habits["LDG"].variable, mined.habits["FFMA"].variable, mined.habits["EXIT"].stall) == (
        True,
        False,
        5,
    )
    assert mined.distances["ISETP:wP"]["EXIT:rP@"].cycles == 13


def test_one_module_makes_nothing_firm(corpus):
    path = next(path for path in corpus.iterdir() if not mine.is_held_out(path))
    distances = mine.mine([path], 10_000).timing.distances
    assert distances
    assert not any(each.firm for seen in distances.values() for each in seen.values())


def test_a_target_with_no_cubins_is_refused(corpus):
    result = CliRunner().invoke(command, [str(corpus), "--arch", "sm_120", "-o", str(corpus)])
    assert result.exit_code == 1
    assert "no cubin to mine for sm_120" in result.output
