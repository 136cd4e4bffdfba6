"""Slots, typed numbers and settings: what an instruction holds, whatever it prints."""

import dataclasses

import pytest

import gpuasm
from gpuasm.isa.operands import registers_in


def one(arch, line):
    isa = gpuasm.ISA(arch)
    (ins,) = isa.decode(isa.asm(line))
    return ins


def listed(slots):
    return " ".join(f"{slot}={each.text}" for slot, each in slots.items() if slot != "guard")


@pytest.mark.parametrize(
    ("arch", "line", "slots"),
    [
        ("sm_90", "IADD3 R0, R1, R2, R3", "dst=R0 pdst0=PT pdst1=PT src0=R1 src1=R2 src2=R3"),
        ("sm_75", "IADD3 R0, P1, R1, 0x4, R3", "dst=R0 pdst0=P1 pdst1=PT src0=R1 src1=0x4 src2=R3"),
        (
            "sm_90",
            "IADD3.X R0, R1, UR4, R3, P2, !PT",
            "dst=R0 pdst0=PT pdst1=PT src0=R1 src1=UR4 src2=R3 psrc0=P2 psrc1=!PT",
        ),
        ("sm_90", "FFMA R0, R1, R2, c[0x0][0x8]", "dst=R0 src0=R1 src1=R2 src2=c[0x0][0x8]"),
        ("sm_90", "LEA R0, R1, R2, 0x3", "dst=R0 pdst0=PT src0=R1 src1=R2 src3=0x3"),
        ("sm_90", "MOV R0, R1", "dst=R0 src0=R1 mask=0xf"),
        ("sm_90", "VOTE.ANY P0, P1", "dst=RZ pdst0=P0 psrc0=P1"),
        ("sm_80", "LDG.E R0, [R2.64] {desc=UR6}", "pdst0=PT dst=R0 addr=[R2.64] psrc0=PT desc=UR6"),
        ("sm_90", "HMUL2 R0, R1, 1.5, 2", "dst=R0 src0=R1 src1.hi=1.5 src1.lo=2 src1=1.5, 2"),
        ("sm_90", "F2FP.TF32.F32.PACK_B R0, R1", "dst=R0 src1=R1"),
        ("sm_90", "RET.REL.NODEC R20 0x0", "psrc0=PT src0=R20 target=0x0"),
        ("sm_90", "BRX R2", "psrc0=PT src0=R2 offset=0x0"),
        ("sm_90", "R2P PR, R0, 0x7", "dst=PR src0=R0 src1=0x7"),
        ("sm_90a", "HGMMA.64x8x16.F32 R24, gdesc[UR4], R24", "dst=R24 src1=gdesc[UR4] src2=R24 psrc0=UPT"),
        ("gfx942", "s_addc_u32 s0, s1, 2", "sdst=s0 ssrc0=s1 ssrc1=2 scc=scc"),
        ("gfx942", "v_cmp_eq_u32 vcc, v0, v1", "sdst=vcc src0=v0 src1=v1 exec=exec"),
        ("gfx1100", "v_cmp_eq_u32 s4, v0, v1", "sdst=s4 src0=v0 src1=v1 exec=exec_lo"),
    ],
)
def test_slots(arch, line, slots):
    ins = one(arch, line)
    assert listed(ins.slots) == slots
    assert [ins.slots[each.slot] for each in ins.operands] == list(ins.operands)


def test_an_absent_guard_is_in_its_slot():
    assert one("sm_90", "NOP").slots["guard"].name == "PT"
    assert one("sm_90", "@!P2 NOP").slots["guard"].modifiers == ("not",)


@pytest.mark.parametrize(
    ("arch", "line", "slot", "bits", "typed"),
    [
        ("sm_90", "IADD3 R0, R1, -0x1, RZ", "src1", 0xFFFFFFFF, -1),
        ("sm_90", "FADD R0, R1, 1.5", "src1", 0x3FC00000, 1.5),
        ("sm_90", "DMUL R0, R2, 1.5", "src1", 0x3FF8 << 48, 1.5),
        ("sm_90", "HMUL2 R0, R1, 1.5, 2", "src1", 0x3E004000, (2.0, 1.5)),
        ("gfx942", "v_add_f32 v0, 1.5, v1", "src0", 0x3FC00000, 1.5),
        ("gfx942", "v_add_u32 v0, 0x3fc00000, v1", "src0", 0x3FC00000, 0x3FC00000),
        ("gfx942", "v_add_f16 v0, 1.5, v1", "src0", 0x3E00, 1.5),
        ("gfx942", "v_sqrt_f64 v[0:1], 1.5", "src0", 0x3FF8 << 48, 1.5),
        ("gfx942", "v_cvt_f32_i32 v0, -100", "src0", 0xFFFFFF9C, -100),
        ("gfx942", "v_ldexp_f32 v0, v1, -2", "src1", 0xFFFFFFFE, -2),
        ("gfx942", "v_cmp_class_f32 s[0:1], v1, 3", "src1", 3, 3),
        ("gfx942", "v_dot2_f32_f16 v0, v1, v2, 2.0", "src2", 0x40000000, 2.0),
        ("gfx942", "s_movk_i32 s0, -2", "simm16", 0xFFFE, -2),
        ("gfx1100", "v_fmaak_f32 v0, v1, v2, 1.5", "literal", 0x3FC00000, 1.5),
    ],
)
def test_a_number_has_its_operands_type(arch, line, slot, bits, typed):
    number = one(arch, line).slots[slot]
    assert (number.bits, number.typed, type(number.typed)) == (bits, typed, type(typed))


@pytest.mark.parametrize(
    ("arch", "line", "settings"),
    [
        ("gfx942", "s_waitcnt vmcnt(17)", {"vmcnt": 17, "expcnt": 7, "lgkmcnt": 15}),
        ("gfx1100", "s_waitcnt_vscnt null, 3", {"vscnt": 3}),
        ("gfx1200", "s_wait_loadcnt_dscnt 0x102", {"loadcnt": 1, "dscnt": 2}),
        ("gfx1200", "s_wait_alu 0xfffe", {"depctr_sa_sdst": 0, "depctr_va_vdst": 15}),
        ("gfx1100", "s_getreg_b32 s0, hwreg(HW_REG_MODE)", {"hwreg": ("HW_REG_MODE", 0, 32)}),
        ("gfx1100", "global_load_b32 v0, v1, s[0:1] glc", {"offset": 0, "glc": True, "slc": False}),
        ("gfx1200", "global_load_b32 v0, v1, s[0:1] offset:-8", {"offset": -8, "th": ""}),
        ("gfx942", "v_pk_add_f16 v0, v1, v2 op_sel:[0,1]", {"op_sel": (0, 1), "op_sel_hi": (1, 1)}),
        ("gfx942", "v_fma_f32 v0, v1, v2, v3 div:2", {"omod": 0.5, "clamp": False}),
        ("gfx942", "v_mov_b32 v0, v1 row_shl:2", {"dpp_ctrl": "row_shl", "row_shl": 2, "row_mask": 15}),
        ("gfx942", "v_mov_b32 v0, v1 src0_sel:WORD_1", {"src0_sel": "WORD_1", "dst_sel": "DWORD"}),
        ("gfx942", "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,1)", {"offset": 0x41F, "swizzle": ("SWAP", 1)}),
    ],
)
def test_settings(arch, line, settings):
    found = one(arch, line).settings
    assert {name: found[name] for name in settings} == settings


def test_halves():
    first, second = one("gfx1100", "v_dual_mul_f32 v0, 2.0, v2 :: v_dual_mov_b32 v1, 2.0").halves
    assert (first.mnemonic, listed(first.slots)) == (
        "v_dual_mul_f32",
        "vdst=v0 src0=2.0 src1=v2 exec=exec_lo",
    )
    assert (second.mnemonic, second.slots["src0"].typed) == ("v_dual_mov_b32", 0x40000000)
    assert one("gfx1100", "v_nop").halves == ()


@pytest.mark.parametrize("arch", ["sm_75", "sm_90a", "sm_120a"])
def test_every_form_has_distinct_slots_that_agree_with_their_access(arch):
    for form in gpuasm.ISA(arch).forms():
        slots = [each.slot for each in form.operands]
        assert len(set(slots)) == len(slots), form.example
        for operand in form.operands:
            assert dataclasses.astuple(operand), "every field is filled in"
            for register in registers_in(operand):
                assert register.access in ("", "w" if "dst" in operand.slot else "r"), form.example


@pytest.mark.parametrize(
    "line", ["LDG.E R0, desc[UR4][R2.64], P1", "LD R0, [R2], P1", "LDGSTS.E [R0], desc[UR4][R2.64], !P1"]
)
def test_the_condition_of_a_load_is_only_read(line):
    ins = one("sm_90", line)
    assert "P1" in ins.regs_read - ins.regs_write


def test_yielding_would_lose_a_reuse():
    ins = one("sm_90", "[B------:R-:W-:-:S01] FFMA R5, R2.reuse, R4, R5")
    with pytest.raises(gpuasm.AsmError, match=r"both yield and have \.reuse, as on R2\.reuse"):
        ins.replace(control=ins.control._replace(yields=True))
    yielding = ins.replace(control=ins.control._replace(yields=True, reuse=0))
    with pytest.raises(gpuasm.AsmError, match=r"both yield and have \.reuse"):
        yielding.replace(operands={1: "R2.reuse"})
