"""The vendor style names gfx1250's high registers as llvm-objdump does."""

import pytest

import gpuasm


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("v_fma_f32 v1, -v2, |v3|, v4", "v_fma_f32 v1 /*v257*/, -v2 /*v258*/, |v3 /*v515*/|, v4 /*v772*/"),
        ("v_fmamk_f32 v1, v2, 0x1234, v3", "v_fmamk_f32 v1 /*v257*/, v2 /*v258*/, 0x1234, v3 /*v771*/"),
        ("global_store_b32 v[2:3], v1, off", "global_store_b32 v[2:3] /*v[258:259]*/, v1 /*v513*/, off"),
        ("buffer_store_b32 v1, off, s[0:3], null", "buffer_store_b32 v1 /*v257*/, off, s[0:3], null"),
        ("ds_store_2addr_b32 v1, v2, v3", "ds_store_2addr_b32 v1 /*v257*/, v2 /*v514*/, v3 /*v771*/"),
        ("s_branch 0\nv_mov_b32 v1, v2", "v_mov_b32_e32 v1, v2"),
        ("s_set_vgpr_msb 0x7901\nv_mov_b32 v1, v2", "v_mov_b32_e32 v1, v2 /*v258*/"),
    ],
)
def test_high_registers(line, expected):
    module = gpuasm.build(f"s_set_vgpr_msb 0x79\n{line}\ns_endpgm\n", arch="gfx1250", check=False)
    assert module.disasm("vendor").splitlines()[-2].partition(" // ")[0].strip() == expected
