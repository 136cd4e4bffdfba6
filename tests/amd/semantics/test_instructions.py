"""Single instructions, with results worked out from the manuals' descriptions."""

import math
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import gpuasm
from gpuasm.api import backend
from gpuasm.emulator.code import translate

LANES = np.arange(64)
NAN, SIGNALLING, INFINITY = 0x7FC00000, 0x7F800001, 0x7F800000

#: The target, the code, what v0 and on hold, and what v0 holds afterwards.
VECTOR = [
    # What a result of 16 bits does to the rest of its register.
    ("gfx900", "v_add_u16 v0, v1, v1", [-1, 0x18001], 2),
    ("gfx900", "v_mad_u16 v0, v1, v1, 1 op_sel:[1,0,0,1]", [0x1234, 0x30002], 0x71234),
    ("gfx1030", "v_add_nc_u16 v0, v1, v1", [-1, 0x18001], 0xFFFF0002),
    ("gfx1100", "v_add_f16 v0.h, v1.l, v1.h", [7, 0x40003C00], 0x42000007),
    ("gfx1100", "v_swap_b16 v0.h, v0.l", [0x11112222], 0x22221111),
    ("gfx1100", "v_cndmask_b16 v0.l, -v1.h, v1.l, s0", [0x70000, 0x12345678], 0x79234),
    # SDWA.
    ("gfx900", "v_add_u32_sdwa v0, sext(v1), v1 src0_sel:BYTE_1 src1_sel:WORD_1", [0, 0x0005FE00], 3),
    ("gfx900", "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", [7, 0x80], 0xFFFF8000),
    ("gfx900", "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE", [-1, 0x312], 0xFF12FFFF),
    # Packed and mixed.
    ("gfx900", "v_pk_add_f16 v0, v1, 1.0 op_sel_hi:[1,0] neg_hi:[1,0]", [0, 0x44004000], 0xC2004200),
    ("gfx900", "v_pk_sub_u16 v0, v1, v2 clamp", [0, 0x10009, 0x20002], 7),
    ("gfx900", "v_pk_ashrrev_i16 v0, v1, v2", [0, 0x10004, 0x80000100], 0xC0000010),
    ("gfx1030", "v_pk_fmac_f16 v0, v1, v1", [0x3C004000, 0x42004000], 0x49004600),
    ("gfx942", "v_pk_mul_f32 v[0:1], v[2:3], 2.0 op_sel:[1,0] op_sel_hi:[0,0]", [0, 0, 1.0, 3.0], 6.0),
    ("gfx906", "v_fma_mix_f32 v0, -v1, 2.0, v2 op_sel:[1,0,0] op_sel_hi:[1,0,0]", [0, 0x42000000, 1.0], -5.0),
    ("gfx900", "v_mad_mixhi_f16 v0, v1, v1, v1", [5, 2.0], 0x46000005),
    ("gfx1100", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v0 | v_sub_nc_u32 v0, v0, v1", [2, 9], 7),
    # Integers.
    ("gfx900", "v_add_i32 v0, v1, v1 clamp", [0, 0x7000_0000], 0x7FFFFFFF),
    ("gfx900", "v_mad_u32_u24 v0, v1, v1, 1 clamp", [0, 0xFFFFFF], 0xFFFFFFFF),
    ("gfx900", "v_mul_hi_i32_i24 v0, v1, v2", [0, 0x800000, 0x400], -2),
    ("gfx900", "v_med3_i16 v0, v1, 5, -3", [0, 0xFFF0], 0xFFFD),
    ("gfx900", "v_bfe_i32 v0, v1, 4, 0", [1, -1], 0),
    ("gfx900", "v_ffbh_i32 v0, v1", [0, -2], 31),
    ("gfx900", "v_alignbyte_b32 v0, v1, v2, 5", [0, 0x11223344, 0x55667788], 0x44556677),
    ("gfx900", "v_perm_b32 v0, v1, v2, v3", [0, 0x80000011, 0x22, 0x0B0C0400], 0xFF001122),
    ("gfx900", "v_msad_u8 v0, v1, v2, 1", [0, 0x0A0A0A0A, 0x000C0007], 6),
    ("gfx900", "v_lerp_u8 v0, v1, v2, 1", [0, 0xFFFF, 0x0000], 0x7F80),
    ("gfx950", "v_bitop3_b32 v0, v1, v2, v3 bitop3:0x96", [0, 12, 10, 1], 7),
    ("gfx906", "v_dot4_i32_i8 v0, v1, v2, 5", [0, 0xFF020304, 0x01010180], -503),
    ("gfx1100", "v_dot8_i32_iu4 v0, v1, v1, 0 neg_lo:[1,0,0]", [0, 0xF2], -11),
    ("gfx906", "v_dot2_f32_f16 v0, v1, v1, 0.5", [0, 0x42004000], 13.5),
    ("gfx1100", "v_dot2_f16_f16 v0.h, v1, v1, v1.l", [3, 0x42004000], 0x4B800003),
    # Floats.
    ("gfx900", "v_max_f32 v0, v1, v2", [0, NAN, 2.0], 2.0),
    ("gfx900", "v_max_f32 v0, v1, v2", [0, SIGNALLING, 2.0], NAN),
    ("gfx1200", "v_max_num_f32 v0, v1, v2", [0, SIGNALLING, 2.0], 2.0),
    ("gfx1200", "v_maximum_f32 v0, v1, v2", [0, NAN, 2.0], NAN),
    ("gfx900", "v_med3_f32 v0, v1, 1.0, 2.0", [0, NAN], 1.0),
    ("gfx900", "v_add_f32 v0, v1, v1 clamp", [1, NAN], 0),
    ("gfx900", "v_add_f32 v0, 1.0, 2.0 mul:2", [0], 3.0),
    ("gfx900", "v_mad_f32 v0, v1, 1.0, 0", [1, 1], 0),
    ("gfx900", "v_mul_legacy_f32 v0, 0, v1", [1, INFINITY], 0),
    ("gfx900", "v_fract_f32 v0, v1", [0, -1e-30], 0x3F7FFFFF),
    ("gfx900", "v_frexp_exp_i32_f32 v0, v1", [0, 1], -148),
    ("gfx900", "v_frexp_mant_f32 v0, v1", [0, -12.0], -0.75),
    ("gfx900", "v_sin_f32 v0, v1", [0, 100.25], 1.0),
    ("gfx900", "v_rcp_f32 v0, v1", [0, 0x400000], INFINITY),
    # Modes.
    ("gfx1030", "s_round_mode 1 | v_add_f32 v0, 1.0, v1", [0, 1e-30], 0x3F800001),
    ("gfx1030", "s_round_mode 1 | v_cvt_f16_f32 v0, v1", [0, 1.0001], 0x3C00),
    ("gfx1030", "s_denorm_mode 12 | v_add_f32 v0, v1, v1", [1, 1], 0),
    ("gfx900", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 6), 0 | v_add_f32 v0, 1.0, 2.0 mul:2", [0], 6.0),
    ("gfx900", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1 | v_cvt_f16_f32 v0, v1", [0, 1e9], 0x7BFF),
    ("gfx900", "s_set_gpr_idx_on 2, gpr_idx(SRC0) | v_mov_b32 v0, v1 | s_set_gpr_idx_off", [0, 1, 2, 3], 3),
    ("gfx1030", "s_mov_b32 m0, 1 | v_movrels_b32 v0, v1", [0, 1, 2], 2),
    # Conversions.
    ("gfx900", "v_cvt_u32_f32 v0, v1", [1, -5.0], 0),
    ("gfx900", "v_cvt_pkrtz_f16_f32 v0, v1, v2", [0, 1e9, 1.9999], 0x3FFF7BFF),
    ("gfx900", "v_cvt_pknorm_i16_f32 v0, -2.0, 0.5", [0], 0x40008001),
    ("gfx900", "v_cvt_pk_i16_i32 v0, v1, -2", [0, 70000], 0xFFFE7FFF),
    ("gfx950", "v_cvt_pk_bf16_f32 v0, v1, v2", [0, 0x3F808000, 0x3F818000], 0x3F823F80),
    ("gfx942", "v_cvt_pk_fp8_f32 v0, v1, v2 op_sel:[0,0,1]", [5, 247.0, 248.0], 0x807F0005),
    ("gfx942", "v_cvt_pk_bf8_f32 v0, v1, 1.0", [0, -0.0], 0x4000),
    ("gfx950", "v_cvt_pk_fp8_f32 v0, v1, v2", [0, 448.0, -0.0], 0x807E),
    ("gfx942", "v_cvt_f32_fp8_sdwa v0, v1 src0_sel:BYTE_1", [0, 0xFF00], -240.0),
    ("gfx942", "v_cvt_f32_bf8 v0, v1", [0, 0x80], NAN),
    ("gfx1200", "v_cvt_f32_bf8_e64 v0, v1 byte_sel:2", [0, 0x7C0000], INFINITY),
    ("gfx1200", "v_cvt_sr_fp8_f32 v0, v1, v2 byte_sel:1", [0, 1.03125, 0xC0000000], 0x3900),
    ("gfx1200", "v_cvt_sr_fp8_f32 v0, v1, v2 byte_sel:1", [0, 1.03125, 0xBFFFFFFF], 0x3800),
    ("gfx950", "v_cvt_scalef32_pk_fp4_f32 v0, v1, v2, v3 op_sel:[0,0,1,0]", [1, 100.0, -3.0, 3.0], 0xB701),
    ("gfx950", "v_cvt_scalef32_pk_f16_fp4 v0, v1, 2.0 op_sel:[0,1,0]", [0, 0xA10000], 0xC0003C00),
]


@pytest.mark.parametrize(("arch", "code", "given", "expected"), VECTOR)
def test_in_each_lane(wave, arch, code, given, expected):
    state = wave(arch, code, **{f"v{n}": value for n, value in enumerate(given)})
    bits = int(np.float32(expected).view("u4")) if isinstance(expected, float) else expected % 2**32
    assert {hex(each) for each in state("v0")} == {hex(bits)}


#: The code, what s0 and on hold, and what s0 and scc hold afterwards. Before, scc is set.
SCALAR = [
    ("s_add_co_i32 s0, s0, 1", [0x7FFFFFFF], 0x80000000, 1),
    ("s_add_co_i32 s0, s0, 1", [-1], 0, 0),
    ("s_add_co_ci_u32 s0, s0, -1", [5], 5, 1),
    ("s_sub_co_ci_u32 s0, s0, s0", [5], 0xFFFFFFFF, 1),
    ("s_addk_co_i32 s0, 0xfffe", [5], 3, 0),
    ("s_lshl4_add_u32 s0, s0, 1", [0x10000001], 0x11, 1),
    ("s_min_i32 s0, s0, -1", [0], 0xFFFFFFFF, 0),
    ("s_absdiff_i32 s0, s0, 9", [2], 7, 1),
    ("s_bfe_i32 s0, s0, 0x400004", [0x80000000], 0xF8000000, 1),
    ("s_bfm_b32 s0, 3, 4", [], 0x70, 1),
    ("s_ashr_i64 s[0:1], 0x80000000, 32", [], 0xFFFFFFFF, 1),
    ("s_lshr_b64 s[0:1], 0x80000000, 32", [], 0, 0),
    ("s_cls_i32_i64 s0, s[0:1]", [1, -1], 32, 1),
    ("s_ctz_i32_b64 s0, s[0:1]", [0, 4], 34, 1),
    ("s_bcnt0_i32_b32 s0, -1", [], 0, 0),
    ("s_wqm_b32 s0, s0", [0x204], 0xF0F, 1),
    ("s_quadmask_b64 s[0:1], s[0:1]", [0x204, 0x80000000], 0x8005, 1),
    ("s_bitreplicate_b64_b32 s[0:1], s0", [0x8005], 0xC0000033, 1),
    ("s_pack_hl_b32_b16 s0, s0, s0", [0x11112222], 0x22221111, 1),
    ("s_bitset0_b32 s0, 33", [7], 5, 1),
    ("s_mov_b32 m0, 1 | s_movrels_b32 s0, s1", [0, 1, 2], 2, 1),
    ("s_add_f16 s0, s0, 1.0", [0x12343C00], 0x4000, 1),
    ("s_cmp_nlt_f32 s0, 0", [-1.0], 0xBF800000, 0),
    ("s_and_not1_saveexec_b32 s0, -1", [], 0xFFFFFFFF, 0),
    ("s_mov_b32 exec_lo, 0 | v_cmp_eq_u32 s0, 0, 0", [9], 0, 1),
    ("s_mov_b32 exec_lo, 0 | v_s_rcp_f32 s0, 2.0", [9], 0x3F000000, 1),
    ("s_call_b64 s[2:3], 1 | s_branch 2 | s_mov_b32 s0, 4 | s_setpc_b64 s[2:3]", [], 4, 1),
]


@pytest.mark.parametrize(("code", "given", "expected", "scc"), SCALAR)
def test_in_the_scalar_unit(wave, code, given, expected, scc):
    state = wave("gfx1200", code, scc=1, **{f"s{n}": value for n, value in enumerate(given)})
    assert (hex(state("s0")), state("scc")) == (hex(expected), scc)


#: v0 starts as 99, v1 as the lane's number, and v2 as four times the next's.
ACROSS_LANES = [
    ("gfx900", "v_mov_b32_dpp v0, v1 quad_perm:[1,0,3,3]", LANES // 4 * 4 + np.tile([1, 0, 3, 3], 16)),
    ("gfx900", "v_mov_b32_dpp v0, v1 row_shr:3", np.where(LANES % 16 < 3, 99, LANES - 3)),
    (
        "gfx900",
        "v_add_u32_dpp v0, v1, v1 row_shl:1 bound_ctrl:1",
        np.where(LANES % 16 < 15, LANES + 1, 0) + LANES,
    ),
    ("gfx900", "v_mov_b32_dpp v0, v1 row_bcast:15 row_mask:0xa", np.repeat([99, 15, 99, 47], 16)),
    ("gfx900", "v_mov_b32_dpp v0, v1 row_bcast:31 row_mask:0xc", np.repeat([99, 31], 32)),
    ("gfx900", "v_mov_b32_dpp v0, v1 wave_ror:1 bank_mask:1", np.where(LANES % 16 < 4, (LANES - 1) % 64, 99)),
    (
        "gfx900",
        "s_bitset0_b64 exec, 1 | v_mov_b32_dpp v0, v1 quad_perm:[1,0,3,2]",
        np.where(LANES < 2, 99, LANES ^ 1),
    ),
    ("gfx1030", "s_mov_b64 exec, 1 | v_mov_b32_dpp v0, v1 row_xmask:5 fi:1", np.where(LANES, 99, 5)),
    ("gfx1030", "v_mov_b32_dpp v0, v1 dpp8:[7,6,5,4,3,2,1,0]", LANES ^ 7),
    ("gfx1030", "v_permlanex16_b32 v0, v1, 3, 0", (LANES // 16 * 16 ^ 16) + 3 * (LANES % 16 == 0)),
    ("gfx1100", "v_permlane64_b32 v0, v1", LANES ^ 32),
    ("gfx950", "v_permlane16_swap_b32 v0, v1", np.where(LANES & 16, LANES - 16, 99)),
    ("gfx950", "v_permlane32_swap_b32 v1, v0", np.where(LANES & 32, 99, LANES + 32)),
    ("gfx900", "ds_bpermute_b32 v0, v2, v1 offset:4", (LANES + 2) % 64),
    ("gfx1100", "ds_bpermute_b32 v0, v2, v1", LANES // 32 * 32 + (LANES + 1) % 32),
    ("gfx900", "ds_permute_b32 v0, v2, v1", (LANES - 1) % 64),
    ("gfx900", "ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST,32,3)", LANES // 32 * 32 + 3),
    (
        "gfx900",
        "s_mov_b64 exec, 0 | v_readlane_b32 s0, v1, 40 | v_writelane_b32 v0, s0, 2",
        np.where(LANES == 2, 40, 99),
    ),
    ("gfx900", "v_mbcnt_lo_u32_b32 v0, -1, 0 | v_mbcnt_hi_u32_b32 v0, 1, v0", np.minimum(LANES, 33)),
]


@pytest.mark.parametrize(("arch", "code", "expected"), ACROSS_LANES)
def test_across_lanes(wave, arch, code, expected):
    assert wave(arch, code, width=64, v0=99, v1=LANES, v2=4 * LANES + 4)("v0").tolist() == expected.tolist()


def test_each_class_of_float(wave):
    numbers = np.array([-np.inf, -1, -1e-40, -0.0, 0, 1e-40, 1, np.inf], "f4").view("u4")
    members = np.resize([SIGNALLING, NAN, *numbers], 64)
    for bit in range(10):
        state = wave("gfx900", "v_cmp_class_f32 vcc, v0, v1", v0=members, v1=1 << bit)
        assert state("vcc_lo", "u8") == sum(1 << lane for lane in range(bit, 64, 10))


def test_six_bit_floats_go_there_and_back(wave):
    values = np.resize(np.arange(-15, 16, dtype="f4") / 2, (32, 64))
    code = """v_cvt_scalef32_2xpk16_fp6_f32 v[32:37], v[0:15], v[16:31], 1.0
        v_cvt_scalef32_pk32_f32_fp6 v[0:31], v[32:37], 2.0"""
    found = wave("gfx950", code, v0=values).rows("v0", 32).view("f4")
    assert (found[0::2] == 2 * values[:16]).all()
    assert (found[1::2] == 2 * values[16:]).all()


@pytest.mark.parametrize("type", ["f4", "f8"])
def test_the_steps_of_a_division_round_exactly(wave, type):
    def v(n):
        return f"v{n}" if type == "f4" else f"v[{n}:{n + 1}]"

    n, d, sn, sd, r, e, q = (v(2 * each) for each in range(7))
    code = f"""v_div_scale_F {sd}, vcc, {d}, {d}, {n} | v_div_scale_F {sn}, vcc, {n}, {d}, {n}
        v_rcp_F {r}, {sd} | v_fma_F {e}, -{sd}, {r}, 1.0 | v_fma_F {r}, {e}, {r}, {r} | v_mul_F {q}, {sn}, {r}
        v_fma_F {e}, -{sd}, {q}, {sn} | v_fma_F {q}, {e}, {r}, {q} | v_fma_F {e}, -{sd}, {q}, {sn}
        v_div_fmas_F {q}, {e}, {r}, {q} | v_div_fixup_F {q}, {q}, {d}, {n}""".replace(
        "_F", f"_f{8 * int(type[1])}"
    )
    rng, limits = np.random.default_rng(0), np.finfo(type)
    least, most = limits.minexp - limits.nmant, limits.maxexp
    for turn in range(24):
        powers = rng.integers(least - 2, most + 2, 64)
        aim = [rng.integers(least, most, 64), limits.minexp - rng.integers(0, 4, 64), least, most][turn % 4]
        with np.errstate(all="ignore"):
            a, b = (np.ldexp(rng.uniform(-2, 2, 64).astype(type), each) for each in (powers + aim, powers))
            assert np.array_equal(wave("gfx900", code, v0=a, v2=b)("v12", type), a / b, equal_nan=True)


def test_the_pieces_of_two_over_pi_reduce_a_huge_angle(wave):
    state = wave("gfx900", "v_trig_preop_f64 v[0:1], v[0:1], v2", v0=np.float64(1e250), v2=LANES % 3)
    quarter_turns = Fraction(1e250) * sum(map(Fraction, state("v0", "f8")[:3])) % 4
    assert math.sin(quarter_turns * math.pi / 2) == pytest.approx(math.sin(1e250), abs=1e-14)


def test_halves_that_the_older_spelling_hides(wave):
    code = gpuasm.ISA("gfx1200", features="+real-true16").asm("v_or_b16 v0.h, v1.h, v2.l")
    older, newer = (backend.codec("gfx1200", features) for features in ("", "+real-true16"))
    lowered = [
        translate(
            backend.amd().semantics(codec), backend.amd().lift_code(codec, code, 0).instruction(0), 0, 0
        )
        for codec in (older, newer)
    ]
    assert lowered[0] == lowered[1]


@pytest.mark.parametrize(
    "code",
    [
        "ds_add_u32 v0, v1 gds",
        "v_mad_u64_u32 v[0:1], vcc, v0, v0, 0 clamp",
        "s_getreg_b32 s0, hwreg(HW_REG_TRAPSTS)",
    ],
)
def test_what_is_not_understood_is_not_ignored(wave, code):
    with pytest.raises(gpuasm.RunError) as caught:
        wave("gfx900", code, shared=64)
    assert caught.value.kind == "unsupported"


@pytest.mark.parametrize("arch", ["gfx803", "gfx908", "gfx950", "gfx1030", "gfx1100", "gfx1201"])
def test_any_word_is_described_or_refused(fuzz, arch):
    codec = backend.codec(arch)
    semantics, forms = backend.amd().semantics(codec), len(codec.mnemonics) - 1
    for rng in fuzz(150):
        _, mask, bits, _ = codec.table.pattern(rng.randrange(forms))
        noise = rng.getrandbits(160) & rng.getrandbits(160)
        code = ((bits | noise & ~mask) % 2**160).to_bytes(20, "little")
        instruction = backend.amd().lift_code(codec, code, 0).instruction(0)
        assert (
            translate(semantics, instruction, 0, rng.choice([0, 0x3F0, rng.getrandbits(32)])).size
            == instruction.size
        )


@pytest.mark.parametrize("arch", ["gfx942", "gfx1100"])
def test_random_words_end_or_fault(fuzz, arch):
    """They replace instructions of saxpy. Each is of some form, with a few other bits set."""
    module = gpuasm.build(Path(__file__).parents[3] / "examples" / "amd" / f"kernels.{arch}.s")
    lines = [line.instruction.bytes for line in module.program()["saxpy"].lines]
    start, codec = module.data.index(b"".join(lines)), backend.codec(arch)
    for rng in fuzz(40):
        data = bytearray(module.data)
        for _ in range(rng.randint(1, 4)):
            _, mask, bits, _ = codec.table.pattern(rng.randrange(len(codec.mnemonics) - 1))
            noise = rng.getrandbits(64) & rng.getrandbits(64) & rng.getrandbits(64)
            at = start + sum(map(len, lines[: rng.randrange(len(lines) - 2)]))
            data[at : at + 8] = ((bits | noise & ~mask) % 2**64).to_bytes(8, "little")
        guarded = np.zeros(3 * 70, np.float32)
        arguments = [2.0, np.ones(70, np.float32), guarded[70:140], 70]
        options = {"ignore": rng.choice([["hazard"], ["hazard"], []]), "profile": rng.random() < 0.5}
        with suppress(gpuasm.RunError):
            gpuasm.load(data)[0].run("saxpy", 3, 50, arguments, 256, limit=20_000, **options)
        assert not guarded[:70].any() and not guarded[140:].any()
