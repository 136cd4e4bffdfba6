"""The solver against nvdisasm itself."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import gpuasm
from gpuasm.isa import tablefile
from gpuasm.nvidia.isa import targets
from gpuasm.solver.cache import OracleError
from gpuasm.solver.nvidia import habits, layout, neighbours, opcodes, oracle
from gpuasm.solver.nvidia.oracle import Oracle, Verdict
from gpuasm.solver.nvidia.solve import solve

NOP = 0x7918 | layout.PLAIN


@pytest.fixture
def nvdisasm(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    try:
        name = Oracle("sm_90").name
    except OracleError as error:
        pytest.skip(str(error))
    if name != tablefile.loads(Path(targets.table_path("sm_90")).read_text()).oracle:
        pytest.skip(f"the tables were not solved from {name}")


def test_a_fresh_solve_gives_the_committed_forms_and_a_second_asks_nothing(nvdisasm, tmp_path, monkeypatch):
    only, first, second = ["0x824", "0x381", "0x1981", "0x947"], tmp_path / "first", tmp_path / "second"
    coverage = solve("sm_90a", output=first, only=only)
    assert all(check.passed == check.total for check in coverage.checks), str(coverage)

    forms = tablefile.loads(first.read_text()).forms
    committed = {
        form.value: form for form in tablefile.loads(Path(targets.table_path("sm_90")).read_text()).forms
    }
    assert sorted(form.name for form in forms) == ["BRA", "IMAD", "LDG", "LDG"]
    for form in forms:
        assert form == committed[form.value]

    run = subprocess.run
    monkeypatch.setattr(
        subprocess,
        "run",
        lambda call, **how: run(call, **how) if call[1] in ("--help", "--version") else 1 / 0,
    )
    solve("sm_90a", output=second, only=only)
    assert second.read_bytes() == first.read_bytes()


def test_a_corpus_adds_to_the_committed_habits(nvdisasm, tmp_path):
    """The corpus has no tensor store, whose ignored bits would be guessed wrongly."""
    source = Path(__file__).parents[2] / "nvidia" / "exact" / "fixtures" / "pointers.sm_90.s"
    (tmp_path / "pointers.cubin").write_bytes(gpuasm.build(source.read_text()).data)
    solve("sm_90", output=tmp_path / "table", corpus=tmp_path, only=["0x13b5"])
    (form,) = tablefile.loads((tmp_path / "table").read_text()).forms
    assert form in tablefile.loads(Path(targets.table_path("sm_90")).read_text()).forms


def test_only_a_real_name_is_borrowed_from_a_neighbour(nvdisasm):
    """Turing's F2FP prints on sm_80, opcode 0x31e prints there only as a number, and 0x951 nowhere."""
    seeds, silent = opcodes.discover(Oracle("sm_75"), [0x23E, 0x31E, 0x951])
    assert (seeds, list(silent)) == ({}, [0x23E, 0x31E, 0x951])
    (loan,) = neighbours.loans("sm_75", silent)
    assert (loan.lender, list(loan.seeds)) == ("sm_80", [0x23E])
    assert all("F2FP" in answer.text for _, answer in loan.seeds[0x23E])


def test_a_target_that_nvdisasm_has_dropped_names_the_one_that_knows_it(nvdisasm, monkeypatch):
    monkeypatch.setattr(os, "get_exec_path", list)
    with pytest.raises(OracleError, match=r"nvdisasm of CUDA 12\.9"):
        Oracle("sm_70")


def test_each_word_gets_its_own_verdict(nvdisasm):
    no_stall = NOP & ~layout.STALL.mask
    [answers] = Oracle("sm_90").ask([[0x7001 | layout.PLAIN, NOP, no_stall, 0x720E | layout.PLAIN]])
    verdicts = [Verdict.UNKNOWN, Verdict.PRINTED, Verdict.BAD_SCHEDULING, Verdict.SILENT]
    assert [answer.verdict for answer in answers] == verdicts
    assert answers[1].text == "NOP"


def test_a_word_that_ends_the_run_costs_only_its_own_answer(nvdisasm):
    ambiguous = 0x000FE27AD19833D90AB4819ED21C1321
    [answers] = Oracle("sm_75").ask([[NOP, 0x7001, NOP, ambiguous, NOP]])
    assert [answer.text for answer in answers] == ["NOP", "", "NOP", "", "NOP"]
    assert answers[3] == oracle.FATAL


def test_an_opcode_that_does_not_exist_is_an_error(nvdisasm, tmp_path):
    with pytest.raises(gpuasm.Error, match="prints no '0x1'"):
        solve("sm_90", output=tmp_path / "table", only=["0x1"])
    assert not (tmp_path / "table").exists()


def test_a_missing_nvdisasm_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(OracleError, match="pip install nvidia-cuda-nvdisasm"):
        solve("sm_90")


def test_a_corpus_is_sampled_by_target(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = Path(__file__).parents[2] / "nvidia" / "exact" / "fixtures" / "pointers.sm_90.s"
    (tmp_path / "pointers.cubin").write_bytes(gpuasm.build(source.read_text()).data)
    words = habits.sample(tmp_path, "sm_90", lambda *_: None)
    code = b"".join(word.to_bytes(16, "little") for word in words)
    assert "EXIT" in [instruction.text for instruction in gpuasm.ISA("sm_90").decode(code)]
    with pytest.raises(gpuasm.Error, match="has code for sm_80"):
        habits.sample(tmp_path, "sm_80", lambda *_: None)


def test_a_damaged_cubin_in_a_corpus_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "broken.cubin").write_bytes(b"\x7fELF")
    with pytest.raises(gpuasm.Error, match=r"broken\.cubin"):
        habits.sample(tmp_path, "sm_90", lambda *_: None)
