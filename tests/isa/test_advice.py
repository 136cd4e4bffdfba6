"""Errors say what would fit."""

import pytest

import gpuasm


@pytest.mark.parametrize(
    ("arch", "line", "column", "advice"),
    [
        ("sm_90", "FFMX R0, R1, R2, R3", 1, "did you mean 'FFMA'"),
        ("sm_90", "FFMA.FTX R0, R1, R2, R3", 5, "did you mean '.FTZ'"),
        ("sm_90", "LDG.E.128.EL R4, desc[UR4][R2.64]", 10, "the order is LDG.E.EL.128"),
        ("sm_90", "S2R R0, SR_TID.Q", 15, "'SR_TID.X'"),
        ("sm_90", "S2R R0, SR_TIDX", 15, "did you mean 'SR_TID.X'"),
        ("sm_90", "LDG.E R1, [R2.64]", 14, "desc[UR"),
        ("gfx1100", "s_nop \udcff", 7, "unexpected"),
        ("sm_90", "FFMA R0, R1, R2", 16, "FFMA has forms such as:\n    FFMA R"),
        ("sm_90", "UVIMNMX.S32 UR9, UR20, 0x3, !UPT", 1, "sm_120"),
        ("sm_90", "LDS R2, [R2+0x1000000]", 13, "use -0x800000 to 0x7fffff"),
        ("sm_80", "F2FP.SATFINITE.E4M3.F32.PACK_AB_MERGE_C R0, R1, R2, RZ", 15, "exists on\n    sm_89"),
        ("sm_120", "FFMA R7, R2, c[0x0][0x164], R7", 14, "exists on\n    sm_70"),
        ("sm_90", "X = 1.5; FADD R1, R2, X", 23, "could be a float's value or its bits"),
        ("sm_90", "X = 0x3f800000; FADD R1, R2, X", 30, "could be a float's value or its bits"),
        ("sm_90", "LOP3 R0, R1, R2, R3, 0xc0, !PT", 6, "LOP3 lacks the modifier '.LUT', as in LOP3.LUT"),
        ("sm_90", "ISETP.GE P0, PT, R1, R2, PT", 10, "lacks a modifier: '.AND', '.OR' or '.XOR', as in"),
        ("sm_90", "@!P1 ISETP.AND P0, PT, R1, R2, PT", 11, "'.GE' or '.T', as in ISETP.F.AND"),
        ("sm_90", "ISETP P0, PT, R1, R2, PT", 7, "ISETP lacks modifiers; the next is '.F', '.LT'"),
        ("sm_90", "IADD3 R0, R1, R2, R3, P0, !PT", 21, "lacks the modifier '.X'"),
        ("sm_90", "LDG.64 R0, desc[UR4][R2.64]", 1, "lacks the modifier '.E', as in LDG.E.64"),
        ("sm_90", "[B------:R-:W-:Y:S01] FFMA R5, R2.reuse, R4, R5 ;", 1, "both yield and have .reuse"),
        ("sm_90", "MOV R300, R1", 5, "use R0 to R254"),
        (
            "sm_90",
            "  [B------:R-:W2:-:S00] LDS R0, [R1] ;",
            3,
            "not legal for this instruction; one that is: [B",
        ),
        ("gfx1100", "v_ad_f32 v0, v1, v2", 1, "did you mean 'v_add_f32'"),
        ("gfx1100", "v_accvgpr_read_b32 v0, a1", 1, "gfx942"),
        ("gfx1100", "global_load_b32 v0, v[0:1], off glx", 33, "did you mean 'glc'"),
        ("gfx1100", "global_load_b32 v0, v[0:1], off offset:5000", 40, "use -4096 to 4095"),
        ("gfx1100", "s_load_b64 s[1:2], s[0:1], nonsense[", 12, "start at a multiple of 2"),
    ],
)
def test_advice(arch, line, column, advice):
    with pytest.raises(gpuasm.AsmError) as raised:
        gpuasm.asm(line, arch)
    assert advice in raised.value.message
    assert (raised.value.line, raised.value.column) == (1, column)


@pytest.mark.parametrize(
    ("arch", "advice"), [("h100", "named like sm_90a"), ("mi300x", "named like sm_90a"), ("tongo", "tonga")]
)
def test_a_name_of_neither_vendor_gets_both(arch, advice):
    with pytest.raises(gpuasm.TargetError, match=advice):
        gpuasm.ISA(arch)
