"""The AMD tables, their constants and their rules, without LLVM."""

from pathlib import Path

import pytest

import gpuasm
from gpuasm.amd.isa import processors, targets
from gpuasm.isa import _engine

ROWS = [
    line.split("\t") for line in Path(__file__).with_name("instructions.tsv").read_text().splitlines()[1:]
]
TABLES = sorted({chip.table for chip in processors.PROCESSORS.values()})
INSTRUCTION_BITS = 160


def encode(arch, line, features=""):
    (answer,) = targets.codec(arch, features).engine.encode_each([line])
    return answer


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row[0]} {row[2]}")
def test_line_assembles_and_prints_as_in_llvm(row):
    arch, features, line, code, *printed = row
    code = bytes.fromhex(code)
    assert encode(arch, line, features) == code
    decoded = targets.codec(arch, features).engine.decode_each([code])
    assert decoded == [(len(code), printed[0] if printed else line)]


@pytest.mark.parametrize("arch", TABLES)
def test_every_example_survives_its_text(arch):
    table = targets.codec(arch).table
    by_modes = {}
    for form in range(len(table.names())):
        for word in table.examples(form):
            modes, bits = divmod(word, 1 << INSTRUCTION_BITS)
            by_modes.setdefault(modes << INSTRUCTION_BITS, []).append(bits.to_bytes(20, "little"))
    assert sum(map(len, by_modes.values())) > 1500
    for modes, words in by_modes.items():
        engine = _engine.Engine(table, modes)
        decoded = engine.decode_each(words)
        codes = [word[:size] for word, (size, _) in zip(words, decoded, strict=True)]
        assert engine.encode_each([text for _, text in decoded]) == codes


@pytest.mark.parametrize(
    ("arch", "line", "reason"),
    [
        ("gfx900", "v_add_f32 v0, s0, s1", "constant bus carries one"),
        ("gfx900", "v_cndmask_b32 v0, s0, v1, vcc", "constant bus carries one"),
        ("gfx900", "v_div_fmas_f32 v0, s0, v1, v2", "also reads vcc"),
        ("gfx900", "v_writelane_b32 v0, m0, s1", "constant bus"),
        ("gfx1030", "v_fma_f32 v0, s0, s1, 0x1234", "constant bus carries two"),
        ("gfx1030", "v_lshlrev_b64 v[0:1], s0, s[2:3]", "constant bus carries one"),
        ("gfx1030", "v_fma_f32 v0, 0x1234, v1, 0x1235", "only one literal"),
        ("gfx900", "v_fma_f32 v0, 0x1234, v1, v2", "literal cannot stand here"),
        ("gfx900", "s_mov_b64 s[1:2], 0", "misaligned"),
        ("gfx90a", "v_add_f64 v[1:2], v[2:3], v[4:5]", "misaligned"),
        ("gfx90a", "v_mfma_f32_16x16x1f32 a[0:15], v0, v1, a[2:17]", "the destination itself"),
        (
            "gfx1100",
            "v_dual_mul_f32 v0, v1, v2 :: v_dual_mul_f32 v1, v5, v3",
            "src0 from different VGPR banks",
        ),
        (
            "gfx1100",
            "v_dual_mul_f32 v0, v1, v2 :: v_dual_mul_f32 v1, v2, v2",
            "src1 from different VGPR banks",
        ),
        ("gfx1250", "v_dual_add_f32 v0, -v1, v2 :: v_dual_add_f32 v0, v2, v3", "write different registers"),
        ("gfx1250", "v_pk_add_f32 v[0:1], s[2:3], v[4:5]", "low half of a scalar source"),
        ("gfx1030", "image_load v[0:1], v4, s[0:7] dmask:0x7 dim:1D", "does not match dmask"),
        ("gfx1030", "image_load v0, v[4:6], s[0:7] dmask:0x1 dim:2D", "does not match dim"),
        ("gfx900", "v_add_f16 v0, 0x12345, v1", "does not fit a 16-bit operand"),
        ("gfx900", "v_add_f16 v0, 1e10, v1", "out of the range"),
        ("gfx900", "s_mov_b32 s0, 0x100000000", "does not fit a 32-bit operand"),
        ("gfx900", "s_mov_b64 s[0:1], 1.5", "takes no float"),
        # LLVM takes these, and loses something.
        ("gfx900", "buffer_load_dword v0, off, s[0:3], 0 offset:4096", "out of range"),
        ("gfx900", "s_sleep 0x10000", "out of range"),
        ("gfx950", "v_trunc_f32_e64 v0, lit(0x0)", "has no room for one"),
        ("gfx1100", "v_mov_b32_dpp v0, v1 row_shl:1 row_mask:16", "out of range"),
    ],
)
def test_refusal_names_its_reason(arch, line, reason):
    assert reason in encode(arch, line).message


@pytest.mark.parametrize(
    ("arch", "line"),
    [
        ("gfx900", "v_mov_b32 v0, v1,,"),
        ("gfx900", "s_nop , 0"),
        ("gfx900", "s_barrier,"),
        ("gfx900", "s_waitcnt vmcnt(0),"),
        ("gfx900", "s_waitcnt vmcnt(0) &"),
        ("gfx900", "s_setreg_b32 hwreg(1 2, 3), s2"),
        ("gfx900", "s_setreg_b32 {id: 1 size: 3}, s2"),
        ("gfx900", "s_sendmsg sendmsg(MSG_GS GS_OP_CUT)"),
        ("gfx900", "s_set_gpr_idx_on s0, gpr_idx(SRC0 DST)"),
        ("gfx900", "v_mov_b32_sdwa v5, v1 dst_unused:3"),
        ("gfx900", "v_rcp_f64_e32 v[0:1], abs(1)"),
        ("gfx803", "image_gather4 v[5:8], v1, s[8:15], s[12:15] dmask:0x1 noa16"),
        ("gfx950", "v_dot2_u32_u16 v0, v1, v2, v3 op_sel_hi:[1,1]"),
        ("gfx1030", "v_add_co_ci_u32_e32 v5, vcc_lo, v2, vcc_lo"),
        ("gfx1030", "image_sample v0, [v1 v3], s[0:7], s[8:11] dmask:1 dim:2D"),
        ("gfx1030", "s_version"),
        ("gfx1100", "s_delay_alu instid0(VALU_DEP_1) instskip(NEXT)"),
        ("gfx1100", "v_dual_mul_f32 v0, v0, v2 : : v_dual_mul_f32 v1, v1, v3"),
    ],
)
def test_a_slip_that_llvm_refuses_is_refused(arch, line):
    assert isinstance(encode(arch, line), _engine.Failure)


def test_a_dual_instruction_needs_wave32():
    line = "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v2"
    assert isinstance(encode("gfx1100", line), bytes)
    assert "not available" in encode("gfx1100", line, "+wavefrontsize64").message


def test_xnack_mask_assembles_only_where_it_exists():
    assert isinstance(encode("gfx801", "s_mov_b32 xnack_mask_lo, 0"), bytes)
    assert not isinstance(encode("gfx803", "s_mov_b32 xnack_mask_lo, 0"), bytes)


@pytest.mark.parametrize(
    ("arch", "code", "text"),
    [
        ("gfx900", "ff0200020000803f", "v_add_f32_e32 v0, lit(0x3f800000), v1"),
        # LLVM reads these constants as codes of inline constants, and prints 0x38 and zeros.
        ("gfx1100", "00007758b8000000", "v_fmamk_f32 v59, s0, 0xb8, v128"),
        ("gfx1100", "e902007e00800000", "v_mov_b32_dpp v0, v0 dpp8:[0,0,2,0,0,0,0,0]"),
        # Older compilers left this destination zero, and LLVM 22 refuses that.
        ("gfx1030", "0000f1d40f230200", "v_cmpx_lt_u64_e64 v[15:16], v[17:18]"),
    ],
)
def test_odd_word_is_an_instruction_that_keeps_its_bits(arch, code, text):
    isa, code = gpuasm.ISA(arch), bytes.fromhex(code)
    assert [each.text for each in isa.decode(code)] == [text]
    source = isa.disasm(code)
    assert ".long" not in source
    assert isa.asm(source) == code


def test_a_misaligned_pair_prints_with_the_warning_of_llvm():
    code = bytes.fromhex("030180be")
    (instruction,) = gpuasm.ISA("gfx900").decode(code)
    assert instruction.text == "s_mov_b64 s[0:1], s[2:3] ; Warning: SGPR_64: scalar reg isn't aligned 3"
    assert gpuasm.asm(gpuasm.disasm(code, arch="gfx900"), arch="gfx900") == code


def test_a_word_that_breaks_a_rule_still_decodes():
    assert targets.codec("gfx900").engine.decode_each([bytes(4)]) == [
        (4, "v_cndmask_b32_e32 v0, s0, v0, vcc")
    ]


@pytest.mark.parametrize(
    ("arch", "line", "expected"),
    [
        ("gfx900", "s_addc_u32 s0, s1, s2", {"sdst": "w", "ssrc0": "r", "ssrc1": "r", "scc": "rw"}),
        ("gfx900", "v_mac_f32 v0, v1, v2", {"vdst": "rw", "src0": "r", "src1": "r", "exec": "r"}),
        ("gfx1100", "v_cmpx_eq_u32 v0, v1", {"src0": "r", "src1": "r", "exec": "rw"}),
        ("gfx803", "ds_read_b32 v0, v1", {"vdst": "w", "addr": "r", "exec": "r", "m0": "r"}),
        ("gfx900", "s_atomic_add s0, s[2:3], 0x0", {"sdata": "r", "sbase": "r"}),
        ("gfx900", "s_atomic_add s0, s[2:3], 0x0 glc", {"sdata": "rw", "sbase": "r"}),
    ],
)
def test_operands_tell_their_access(arch, line, expected):
    spans = targets.codec(arch).engine.spans(encode(arch, line))
    assert {span.label: span.access for span in spans if span.node == "operand" and span.access} == expected


def test_a_version_without_a_name_assembles_from_source():
    code = bytes.fromhex("588080b0")
    assert "s_version 88|UC_VERSION_MDP_BIT" in (source := gpuasm.disasm(code, arch="gfx1100"))
    assert gpuasm.asm(source, arch="gfx1100") == code


def test_the_bits_of_a_single_are_no_constant_of_two_halves():
    line = "v_dot2_f16_f16 v0, v1, {}, v3 dpp8:[7,6,5,4,3,2,1,0]"
    assert isinstance(encode("gfx1200", line.format("1.0")), bytes)
    assert isinstance(encode("gfx1200", line.format("0x3f800000")), _engine.Failure)
