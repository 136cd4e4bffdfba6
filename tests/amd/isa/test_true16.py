"""A module whose code needs the halves of registers is read with them."""

import shutil
import subprocess

import pytest

import gpuasm
from gpuasm.amd import backend
from gpuasm.amd.binary.codeobject import CodeObject
from gpuasm.amd.hazards import check

HALVES = "v_mov_b16 v1.h, 0x1234 | v_mov_b16_e64 v9.h, v1.l | s_endpgm"


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1150", "gfx1201", "gfx1250"])
def test_every_style_reads_halves(code_object, arch):
    module = code_object(arch, k=HALVES, other="v_mul_lo_u16 v0.h, v1.l, v2.l | s_endpgm")
    text = module.disasm()
    assert f".target {arch}" + ', "+real-true16"' * arch.startswith("gfx12") + "\n" in text
    assert ".registers vgprs=10\n" in text
    for style in ("exact", "vendor", "llvm"):
        assert "v_mov_b16_e64 v9.h, v1.l" in module.disasm(style)
        assert "v_mul_lo_u16 v0.h, v1.l, v2.l" in module.disasm(style, "other")
    assert gpuasm.build(module.disasm("llvm")).disasm("vendor") == module.disasm("vendor")
    assert [
        each for routine in backend.lift(module.data).routines for each in check.findings([routine])[0]
    ] == []


@pytest.mark.parametrize(
    "code", ["v_add_f16_e64 v0.h, v1.l, v2.h", "v_cvt_f32_f16_e64 v0, v1.h", "v_and_b16 v0.h, v1.h, v2.l"]
)
def test_a_half_that_the_older_spelling_would_hide(code_object, code):
    text = code_object("gfx1201", k=f"{code} | s_endpgm").disasm()
    assert code in text
    assert "xor=" not in text


def test_a_half_raises_the_count(code_object):
    edited = gpuasm.build(code_object("gfx1201", k=HALVES).disasm().replace("v9.h", "v200.h"))
    assert edited.kernels[0].registers == 201


@pytest.mark.parametrize(
    "code", ["v_add_f16 v0, v1, v2", "v_fma_f16 v0, v1, v2, v3 op_sel:[0,1,0,1]", ".long 0xffffffff"]
)
def test_other_code_keeps_the_older_spelling(code_object, code):
    assert ".target gfx1201\n" in code_object("gfx1201", k=f"{code} | s_endpgm").disasm()


def test_halves_with_the_other_wave_size(code_object):
    text = code_object("gfx1201", k=HALVES).disasm().replace(".wavefront_size32 1", "")
    module = gpuasm.build(text, check=False)
    assert '.target gfx1201, "+wavefrontsize64,+real-true16"\n' in module.disasm()
    assert gpuasm.build(module.disasm()).data == module.data


@pytest.mark.skipif(not shutil.which("clang-22") or not shutil.which("ld.lld-22"), reason="needs clang")
def test_the_command_of_the_llvm_style(code_object, tmp_path):
    text = code_object("gfx1201", k=HALVES).disasm("llvm")
    (tmp_path / "kernel.s").write_text(text)
    subprocess.run(["clang-22", *text.splitlines()[0].split()[2:]], cwd=tmp_path, check=True, timeout=60)
    assert CodeObject((tmp_path / "kernel.co").read_bytes()).needs_true16
