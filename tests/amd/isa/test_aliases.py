"""Spellings that differ between generations, with LLVM 22's answers."""

import pytest

import gpuasm


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1150", "gfx1200", "gfx1250"])
@pytest.mark.parametrize("suffix", ["", "_e64"])
def test_an_alias_of_later_generations(arch, suffix):
    assert gpuasm.asm(f"v_add3_nc_u32{suffix} v7, v8, v9, v10", arch) == gpuasm.asm(
        "v_add3_u32 v7, v8, v9, v10", arch
    )


@pytest.mark.parametrize("arch", ["gfx900", "gfx942", "gfx1030"])
def test_earlier_generations_refuse_it(arch):
    with pytest.raises(gpuasm.AsmError):
        gpuasm.asm("v_add3_nc_u32 v7, v8, v9, v10", arch)


@pytest.mark.parametrize("arch", ["gfx803", "gfx810", "gfx900", "gfx90a"])
def test_an_image_atomic_prints_no_empty_dmask_but_needs_one_to_assemble(arch):
    code, text = bytes.fromhex("001044f002060200"), "image_atomic_cmpswap v[6:7], v2, s[8:15] unorm"
    (instruction,) = gpuasm.ISA(arch).decode(code)
    assert instruction.text == text
    assert gpuasm.asm(gpuasm.disasm(code, arch), arch) == code
    with pytest.raises(gpuasm.AsmError):
        gpuasm.asm(text, arch)
