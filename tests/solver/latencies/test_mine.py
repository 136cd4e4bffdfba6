"""The miner of latencies, on copies of our own kernels."""

import shutil
from pathlib import Path

import pytest

import gpuasm
from gpuasm.nvidia.hazards import timing
from gpuasm.solver.latencies import mine, sample
from tests import commands

SOURCE = Path(__file__).parents[3] / "examples" / "cuda" / "kernels.sm_90.s"


@pytest.fixture
def corpus(tmp_path):
    data = gpuasm.build(SOURCE.read_text()).data
    for number in range(20):
        (tmp_path / f"{number}.cubin").write_bytes(data)
    return tmp_path


def test_the_command_writes_what_the_compiler_did(corpus):
    result = commands.invoke(["latencies", str(corpus), "-o", str(corpus)])
    mined = timing.loads((corpus / "sm_90.json").read_text())
    kept = sum(not sample.is_held_out(path) for path in corpus.glob("*.cubin"))
    assert kept < 20
    assert result.output.endswith(f"of {kept} modules\n")
    assert (mined.habits["LDG"].variable, mined.habits["FFMA"].variable, mined.habits["EXIT"].stall) == (
        True,
        False,
        5,
    )
    assert mined.distances["ISETP:wP"]["EXIT:rP@"].cycles == 13


def test_one_module_makes_nothing_firm(corpus):
    path = next(path for path in corpus.iterdir() if not sample.is_held_out(path))
    distances = mine.mine([path], 10_000).timing.distances
    assert distances
    assert not any(each.firm for seen in distances.values() for each in seen.values())


def test_rare_opcodes_are_sampled_beyond_the_budget(corpus):
    paths = sorted(corpus.iterdir())
    few, every = (list(sample.pick(paths, budget)) for budget in (1, 10**9))
    assert {each.module for each in few} == {path for path in paths if not sample.is_held_out(path)}
    assert mnemonics(few) == mnemonics(every)


def mnemonics(functions):
    isa = gpuasm.ISA("sm_90")
    return {each.mnemonic for code in {each.routine.data for each in functions} for each in isa.decode(code)}


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
def test_probes_time_the_multiplies_that_a_corpus_lacks(corpus):
    result = commands.invoke(["latencies", str(corpus), "--ptxas", shutil.which("ptxas"), "-o", str(corpus)])
    assert result.exit_code == 0, result.output
    distances = timing.loads((corpus / "sm_90.json").read_text()).distances
    assert distances["HMMA.16816.F32:wR"]["FADD:rR"] == timing.Distance(24, firm=True)
    assert distances["HMMA.1688.F32:wR+"]["HMMA.1688.F32:rR64+"] == timing.Distance(16, firm=True)


@pytest.mark.parametrize("processor", ["sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_110", "sm_120"])
def test_the_committed_files_time_the_usual_multiply(processor):
    assert timing.for_target(processor).distances["HMMA.16816.F32:wR"]["FADD:rR"].firm


def test_a_target_with_no_cubins_is_refused(corpus):
    result = commands.invoke(["latencies", str(corpus), "--arch", "sm_120", "-o", str(corpus)])
    assert result.exit_code == 1
    assert "no cubin to mine for sm_120" in result.output
