"""The solver against LLVM: it gives back the committed tables, and those agree with LLVM."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gpuasm.amd.isa import processors, targets
from gpuasm.errors import TargetError
from gpuasm.isa import _engine, tablefile
from gpuasm.solver.amd import checks, llvm, opcodes, probing
from gpuasm.solver.amd.aliases import stem
from gpuasm.solver.amd.solve import solve
from gpuasm.solver.cache import OracleError

needs_llvm = pytest.mark.skipif(not shutil.which("llvm-mc-22"), reason="needs LLVM 22")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp()))


def committed(arch):
    table = tablefile.loads(Path(targets.table_path(processors.processor(arch))).read_text())
    if table.oracle != llvm.version():
        pytest.skip(f"the table was solved from {table.oracle}")
    return table


def test_questions_are_joined_and_asked_once():
    calls = []

    def double(items):
        calls.append(items)
        return [2 * item for item in items]

    async def job(number):
        first = await probing.Question(double, [number, 0], slow=False)
        return await probing.Question(double, first, slow=True)

    assert probing.run([job(1), job(2)]) == [[4, 0], [8, 0]]
    assert calls == [[1, 0, 2], [2, 0, 4]]


def test_a_missing_assembler_says_how_to_install_it(monkeypatch, tmp_path):
    llvm.version.cache_clear()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(OracleError, match="apt-get install llvm-22"):
        solve("gfx900", output=tmp_path / "table.jsonl")
    assert not list(tmp_path.iterdir())


@needs_llvm
def test_a_word_that_crashes_llvm_costs_only_its_own_answer():
    literal_in_vop3 = int.from_bytes(bytes.fromhex("000003d100fe0100"), "little")
    answers = llvm.Tools("gfx900").disassemble([0xBF810000, literal_in_vop3, 0xBF800001])
    assert answers == ["4 s_endpgm", "", "4 s_nop 1"]


@needs_llvm
@pytest.mark.parametrize(
    ("arch", "only"),
    [
        ("gfx900", ["v_add_co_u32", "s_waitcnt", "ds_swizzle_b32", "tbuffer_load_format_x"]),
        ("gfx1100", ["v_cmp_lt_f16", "image_sample", "s_load_b32"]),
    ],
)
def test_solving_gives_back_the_committed_forms(arch, only, tmp_path):
    expected = [form for form in committed(arch).forms if stem(form.name) in only]
    stages = set()
    report = solve(
        arch, output=tmp_path / "part.jsonl", only=only, progress=lambda stage, *_: stages.add(stage)
    )
    assert list(tablefile.loads(report.path.read_text()).forms) == expected
    assert report.forms == len(expected)
    assert "probing opcodes" in stages


@needs_llvm
def test_an_unknown_mnemonic_is_refused(tmp_path):
    with pytest.raises(TargetError, match="no instruction 'v_nonesuch'"):
        solve("gfx803", output=tmp_path / "part.jsonl", only=["v_nonesuch"])


@needs_llvm
@pytest.mark.parametrize("arch", ["gfx801", "gfx942", "gfx1201"])
def test_the_table_agrees_with_llvm_on_fresh_words(arch):
    forms = list(committed(arch).forms)
    for check in checks.compare(targets.codec(arch).table, forms[::3], arch, [""], seed=7):
        assert check.passed >= 0.99 * check.total > 0, str(check)


@needs_llvm
def test_the_comparison_notices_a_wrong_table():
    table = committed("gfx803")
    forms = [replace(form, name="s_wrong") for form in table.forms[:20]]
    wrong = _engine.Table(tablefile.dumps(replace(table, forms=tuple(forms))).encode())
    text, code, *_ = checks.compare(wrong, forms, "gfx803", [""])
    assert text.passed == code.passed == 0 < text.total


@needs_llvm
@pytest.mark.parametrize("name", [name for name, chip in processors.PROCESSORS.items() if chip.table != name])
def test_a_processor_has_the_instructions_of_the_table_that_it_borrows(name):
    chip = processors.processor(name)
    words = opcodes.sweep(chip)
    texts = llvm.Tools(chip.table).disassemble(words)
    assert llvm.Tools(name).disassemble(words) == texts
    lines = sorted({text.partition(" ")[2] for text in texts if text and "/*" not in text})
    assert len(lines) > 1000
    assert llvm.Tools(name).assemble(lines) == llvm.Tools(chip.table).assemble(lines)
