"""An instruction that no form explains keeps its words together."""

import random
import re

import pytest

import gpuasm
from gpuasm.amd import backend
from gpuasm.amd.hazards import check
from gpuasm.amd.isa import processors, targets
from gpuasm.amd.isa.lengths import length
from gpuasm.isa.codec import word_bytes

#: A VOP3 word without an opcode, by its target; alone, the word after it is `v_mov_b32 v200, 0`.
UNKNOWN = {"gfx900": 0xD37F0000, "gfx1030": 0xD7FF0000, "gfx1201": 0xD7FF0000}
SECOND = 0x7F900280
ALWAYS_LONGER = re.compile(r"(fma|mad)[am]k|setreg_imm32|_scale(16)?_f")


def findings(module):
    return [
        finding for routine in backend.lift(module.data).routines for finding in check.findings([routine])[0]
    ]


@pytest.mark.parametrize("table", sorted({chip.table for chip in processors.PROCESSORS.values()}))
def test_the_families_agree_with_the_tables(table):
    codec, chip = targets.codec(table), processors.processor(table)
    assert codec.engine.decode_each([b"\xff" * 20]) == [None]
    words = [
        word_bytes(word) for form in range(len(codec.mnemonics) - 1) for word in codec.table.examples(form)
    ]
    for word, decoded in zip(words, codec.engine.decode_each(words), strict=True):
        if decoded and not ALWAYS_LONGER.search(decoded[1]):
            assert length(chip, word) == decoded[0], decoded[1]


@pytest.mark.parametrize("arch", UNKNOWN)
def test_a_second_word_is_no_instruction(code_object, arch):
    line = f".long {UNKNOWN[arch]:#x}, {SECOND:#x}"
    module = code_object(arch, k=f"1: v_mov_b32 v1, 0 | {line} | s_cbranch_scc0 1b | s_endpgm")
    assert ".registers vgprs=2\n" in module.disasm()
    for style in ("exact", "vendor", "llvm"):
        assert line in module.disasm(style)
        assert "v200" not in module.disasm(style)
    assert len({line.index("//") for line in module.disasm("vendor").splitlines() if "//" in line}) == 1
    (routine,) = backend.lift(module.data).routines
    assert [finding.kind for finding in check.findings([routine])[0]] == ["unchecked"]
    graph = routine.graph
    assert list(graph.offsets) == [0, 4, 12, 16, 20]
    assert 0 in graph.blocks[1].successors


def test_a_second_word_does_not_take_the_next_instruction(code_object):
    text = code_object("gfx900", k=f".long {UNKNOWN['gfx900']}, 0x7e0002ff | s_endpgm").disasm()
    assert "0x7e0002ff\n    s_endpgm\n" in text


def test_a_second_word_that_looks_like_a_branch_stays_as_it_is(code_object):
    line = f".long {UNKNOWN['gfx900']:#x}, 0xbf820001"
    text = code_object("gfx900", k=f"{line} | s_nop 1 | s_endpgm").disasm()
    assert line in gpuasm.build(text.replace("s_nop 1", "s_nop 1\ns_nop 2")).disasm()


def test_data_that_a_branch_passes_takes_no_instruction(code_object):
    text = code_object("gfx900", k=f"s_branch 1f | .long {UNKNOWN['gfx900']} | 1: s_endpgm").disasm()
    assert "s_endpgm" in text


@pytest.mark.parametrize("end", ["s_endpgm", "s_setpc_b64 s[0:1]"])
def test_data_that_nothing_runs_into_takes_no_instruction(code_object, end):
    text = code_object("gfx900", k=f"{end} | .long {UNKNOWN['gfx900']} | s_mov_b32 s7, 1 | s_endpgm").disasm()
    assert "s_mov_b32 s7, 1" in text


def test_counts_do_not_depend_on_how_far_branches_are_filled_in(code_object):
    lines = (
        f"s_cbranch_scc0 1f | .long {UNKNOWN['gfx900']} | 1: .long {UNKNOWN['gfx900']}, {SECOND} | s_endpgm"
    )
    text = code_object("gfx900", k=f"v_mov_b32 v1, 0 | {lines}").disasm()
    assert ".registers vgprs=2\n" in text
    assert gpuasm.build(text.replace("v1, 0", "v19, 0")).kernels[0].registers == 20


ADDRESS = "s_getpc_b64 s[0:1] | 2: s_add_u32 s0, s0, lit({} - 2b) | s_addc_u32 s1, s1, lit({})"


@pytest.mark.parametrize(
    "lines",
    [
        "s_branch 1f | .long 255 | 1: s_cbranch_scc0 3f | s_nop 1 | 3:",
        f"{ADDRESS.format('1f', 0)} | s_setpc_b64 s[0:1] | .long 255 | 1: {ADDRESS.format('k', -1)}",
        f"s_setpc_b64 s[0:1] | .long {UNKNOWN['gfx900']}, 255 | {ADDRESS.format('k', -1)}",
    ],
)
def test_code_that_data_hides_cannot_move(code_object, lines):
    text = code_object("gfx900", k=f"s_nop 3 | {lines} | s_endpgm").disasm()
    with pytest.raises(gpuasm.AsmError, match="code hidden in the words at 0x"):
        gpuasm.build(text.replace("s_nop 3", "s_nop 3\ns_nop 4"))


def test_the_checker_has_not_met_the_second_word_elsewhere(code_object):
    module = code_object("gfx900", k=f".long {UNKNOWN['gfx900']}, {SECOND} | s_endpgm")
    assert [finding.kind for finding in findings(module)] == ["unchecked"]


def test_a_symbol_cuts_the_line(code_object):
    text = code_object("gfx900", k=f".long {UNKNOWN['gfx900']} | inner: .long {SECOND} | s_endpgm").disasm()
    assert f"inner:\n    .long {SECOND:#x}\n" in text


@pytest.mark.parametrize("arch", ["gfx900", "gfx1030", "gfx1100", "gfx1201"])
def test_random_code_comes_back(code_object, arch):
    rng = random.Random(arch)
    for _ in range(20):
        words = [rng.choice([0, 0xBF800000, 0xBF820001, *rng.sample(range(1 << 32), 5)]) for _ in range(40)]
        module = code_object(arch, a=f".long {str(words[:20])[1:-1]}", b=f".long {str(words[20:])[1:-1]}")
        assert "<b>:" in module.disasm("vendor")
        assert {finding.kernel for finding in findings(module)} <= {"a", "b"}
