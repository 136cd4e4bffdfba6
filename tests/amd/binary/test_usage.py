"""What AMD instructions mean for liveness."""

import pytest

import gpuasm
from gpuasm.amd import backend
from gpuasm.amd.isa import targets

STORE = "global_store_dword v[8:9], v1, off"
QUAD = "v_mov_b32_dpp v1, v2 quad_perm:[1,0,3,2]"


def live_at_start(arch, lines):
    code = gpuasm.asm("\n".join(["s_nop 0", *lines, "s_endpgm"]), arch)
    routine = backend.lift_code(targets.codec(arch), code, 0)
    return set(routine.usage.layout.members(routine.live[0]))


@pytest.mark.parametrize(
    ("arch", "lines", "is_live"),
    [
        ("gfx942", ["v_mov_b32 v1, 0"], False),
        ("gfx942", [QUAD], False),
        ("gfx942", [f"{QUAD} row_mask:0x7"], True),
        ("gfx942", ["v_mov_b32_dpp v1, v2 row_shr:1"], True),
        ("gfx942", ["v_mov_b32_dpp v1, v2 row_shr:1 bound_ctrl:1"], False),
        ("gfx942", ["s_and_b64 exec, exec, vcc", QUAD], True),
        ("gfx1030", ["v_fmac_f32_dpp v1, v2, v3 quad_perm:[1,0,3,2]"], True),
        ("gfx942", ["v_add_i16 v1, v2, v3 op_sel:[0,0,1]"], True),
        ("gfx942", ["v_mov_b32_sdwa v1, v2 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE"], True),
        ("gfx942", ["v_mov_b32_sdwa v1, v2 dst_sel:WORD_1 dst_unused:UNUSED_PAD"], False),
        ("gfx942", ["ds_read_u16_d16 v1, v2"], True),
        ("gfx1100", ["v_mov_b16 v1.h, 0"], True),
        ("gfx942", ["s_setvskip s2, 0", "s_cbranch_scc0 a", "a: v_mov_b32 v1, 0", "s_setvskip 0, 0"], True),
        ("gfx942", ["s_setvskip s2, 0", "s_setvskip 0, 0", "v_mov_b32 v1, 0"], False),
        ("gfx1250", ["s_set_vgpr_msb 0x40", "v_mov_b32 v1, 0", "s_set_vgpr_msb 0x4000"], True),
        (
            "gfx1250",
            ["s_cbranch_scc0 a", "s_set_vgpr_msb 0x40", "a: v_mov_b32 v1, 0", "s_set_vgpr_msb 0"],
            True,
        ),
    ],
)
def test_whether_a_write_frees_the_old_value(arch, lines, is_live):
    assert ("v1" in live_at_start(arch, [*lines, STORE])) == is_live


def test_a_bank_renumbers_each_operand():
    assert live_at_start("gfx1250", ["s_set_vgpr_msb 0x39", "v_fma_f32 v0, v1, v1, v1"]) == {
        "v257",
        "v513",
        "v769",
    }


def test_a_word_that_is_not_decoded_may_read_any_register():
    assert live_at_start("gfx942", ["v_mov_b32 v1, 0", ".long 0xffffffff"]) >= {
        "v0",
        "v255",
        "a9",
        "s50",
        "vcc_lo",
    }
