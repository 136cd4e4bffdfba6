"""`regs_read` and `regs_write` of AMD instructions."""

import pytest

import gpuasm

CASES = """
gfx900   v_add_co_u32 v0, vcc, v1, v2                | exec v1 v2 | v0 vcc
gfx900   v_addc_co_u32 v0, vcc, v1, v2, vcc          | exec v1 v2 vcc | v0 vcc
gfx900   v_mac_f32 v0, v1, v2                        | exec v0 v1 v2 | v0
gfx900   v_div_fmas_f32 v0, v1, v2, v3               | exec v1 v2 v3 vcc | v0
gfx900   v_cmpx_eq_u32_e64 s[2:3], -1, v2            | exec v2 | exec s2 s3
gfx900   v_add_f32_e64 v0, -|m0|, v3                 | exec m0 v3 | v0
gfx900   v_mov_b32 v0, src_vccz                      | exec vcc | v0
gfx900   v_readlane_b32 s0, v1, s2                   | s2 v1 | s0
gfx900   s_and_saveexec_b64 s[0:1], vcc              | exec vcc | exec s0 s1 scc
gfx900   s_addc_u32 s0, s1, ttmp2                    | s1 scc ttmp2 | s0 scc
gfx900   s_mul_i32 s0, s1, 7                         | s1 | s0
gfx900   s_cselect_b32 s0, 1, 0                      | scc | s0
gfx900   s_cmpk_eq_u32 s0, 1                         | s0 | scc
gfx900   s_cbranch_execz 0                           | exec |
gfx900   s_movrels_b32 s0, s1                        | m0 s1 | s0
gfx900   s_sendmsg sendmsg(MSG_INTERRUPT)            | m0 |
gfx900   s_barrier                                   | |
gfx900   ds_read_b64 v[0:1], v2                      | exec v2 | v0 v1
gfx900   ds_add_u32 v0, v1 gds                       | exec m0 v0 v1 |
gfx803   ds_read_b32 v0, v2                          | exec m0 v2 | v0
gfx900   buffer_load_dword off, s[0:3], 0 lds        | exec m0 s0 s1 s2 s3 |
gfx900   buffer_atomic_add v0, off, s[0:3], 0 glc    | exec s0 s1 s2 s3 v0 | v0
gfx900   global_store_dword v0, v1, s[2:3]           | exec s2 s3 v0 v1 |
gfx942   v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v1, 0  | exec v0 v1 | a0 a1 a2 a3
gfx1030  v_cmpx_eq_u32 v0, v1                        | exec v0 v1 | exec
gfx1030  v_add_co_u32 v0, null, v1, v2               | exec v1 v2 | v0
gfx1100  v_cmp_eq_u32 vcc_lo, v0, v1                 | exec v0 v1 | vcc
gfx1100  v_dual_mov_b32 v0, v1 :: v_dual_cndmask_b32 v3, v2, v5 | exec v1 v2 v5 vcc | v0 v3
gfx1100  v_dual_fmac_f32 v0, v1, v2 :: v_dual_mov_b32 v3, s4    | exec s4 v0 v1 v2 | v0 v3
gfx1200  s_add_co_ci_u32 s0, s1, s2                  | s1 s2 scc | s0 scc
gfx1200  s_add_nc_u64 s[0:1], s[2:3], 1              | s2 s3 | s0 s1
gfx1200  s_add_f32 s0, s1, s2                        | s1 s2 | s0
gfx1200  s_cmp_lt_f32 s1, s2                         | s1 s2 | scc
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_registers(case):
    line, read, written = case.rsplit("|", 2)
    arch, text = line.split(maxsplit=1)
    isa = gpuasm.ISA(arch)
    (instruction,) = isa.decode(isa.asm(text))
    assert (instruction.regs_read, instruction.regs_write) == (set(read.split()), set(written.split()))
