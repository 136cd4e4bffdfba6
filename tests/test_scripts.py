"""The scripts in `examples/scripts` do what they say."""

import runpy
from pathlib import Path

import pytest

import gpuasm

EXAMPLES = Path(__file__).parents[1] / "examples"
SAXPY = (EXAMPLES / "cuda" / "kernels.sm_90.s").read_text()
FMA = "FFMA R7, R2, UR6, R7 ;"


@pytest.fixture
def script(tmp_path, monkeypatch, capsys):
    """Runs one on a module, and gives what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(name, module, argument="out"):
        Path("in").write_bytes(module.data)
        monkeypatch.setattr("sys.argv", [name, "in", argument])
        runpy.run_path(str(EXAMPLES / "scripts" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def saxpy_of(path):
    return [line.instruction for line in gpuasm.load(path)[0].program()["saxpy"].lines]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("scripts/*.py")), ids=lambda path: path.name)
def test_a_script_without_arguments_shows_how_to_run_it(path, monkeypatch):
    monkeypatch.setattr("sys.argv", [path.name])
    with pytest.raises(SystemExit, match=f"python {path.name} "):
        runpy.run_path(str(path), run_name="__main__")


def test_histogram(script):
    lines = script("histogram.py", gpuasm.build(SAXPY), "sm_90").splitlines()
    assert lines[-1] == "saxpy: 12 NOP, 4 LDC, 3 IMAD, 3 ULDC, 2 EXIT"
    assert len(lines) == 3


def test_reuse(script):
    more = "FFMA R3, R2, R7, R7 ; FFMA R6, R2, R0, R7 ; FFMA R7, R6, R3, R7 ;"
    module = gpuasm.build(SAXPY.replace(FMA, f"{FMA} {more}"))
    assert script("reuse.py", module) == "2 instructions changed\n"
    assert [each.text for each in saxpy_of("out") if each.control.reuse] == [
        "FFMA R3, R2.reuse, R7, R7.reuse",
        "FFMA R6, R2, R0, R7.reuse",
    ]


def test_hoist(script):
    load = "LDG.E R7, desc[UR4][R4.64] ;"
    module = gpuasm.build(SAXPY.replace(f"[B------:R-:W2:-:S02]      {load}", f"FMUL R2, R2, R2 ; {load}"))
    assert script("hoist.py", module) == "1 loads moved\n"
    names = [each.mnemonic for each in saxpy_of("out")]
    assert names[names.index("FMUL") - 1 :][:3] == ["LDG", "FMUL", "FFMA"]
