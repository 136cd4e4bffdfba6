"""The committed SASS tables: lines that other assemblers refuse, quirks of spelling, and every example."""

import pytest

import gpuasm
from gpuasm.nvidia.isa import targets
from gpuasm.solver.cache import OracleError
from gpuasm.solver.nvidia import habits, layout
from gpuasm.solver.nvidia.oracle import Oracle
from tests import commands

TABLES = sorted(set(targets.TARGETS.values()))

#: Each word is without its scheduling bits. `test_nvdisasm_reads_our_bytes_as_the_line` vouches for them.
LINES = [
    ("sm_86", "LDG.E R9, [R14.64]", 0x0000C1E1900000000040E097981),
    ("sm_90", "@P1 LDG.E.EL.128 R20, desc[UR6][R4.64]", 0x0000C2E1D000000000604141981),
    ("sm_75", "@!P2 IADD3.X R6, P3, R6, R11, RZ, P3, !PT", 0x00001F7E4FF0000000B0606A210),
    ("sm_75", "SHF.L.W.U32.HI R7, R2, 0x9, R2", 0x00000010E020000000902077819),
    ("sm_120", "UVIMNMX.S32 UR9, UR20, 0x3, !UPT", 0x0000FFE0100000000031409784A),
    ("sm_90", "IADD3 R0, P0, R1, R2, RZ", 0x00007F1E0FF0000000201007210),
    ("sm_90", "IMAD.SHL.U32 R1, R2, 0x4, RZ", 0x000078E00FF0000000402017824),
    ("sm_90", "IMAD.U32 R1, R2, 0x10000, RZ", 0x000078E00FF0001000002017824),
    ("sm_100", "IMAD.SHL.U32 R1, R2, 0x2, RZ", 0x000078E00FF0000000202017824),
    ("sm_90", "R2P PR, R3", 0x00000000000000000FF03007804),
    ("sm_86", "F2F.BF16.F32 R3, |R10|", 0x002020004000000A00037304),
    ("sm_75", "CCTL.IVALL", 0x0000200000000000000FF00798F),
    ("sm_100", "F2FP.SATFINITE.E4M3.F32.PACK_AB_MERGE_C R19, RZ, R16, RZ", 0x000048070FF00000010FF13723E),
    ("sm_100", "LDGMC.E.HPADD.BF16x2.RN.STRONG.SYS R0, [R12.64+URZ]", 0x0000B0347FF000000000C0079A5),
    ("sm_110", "BAR.SYNC.DEFER_BLOCKING 0x0", 0x000000100000000000000007B1D),
    ("sm_90", "ATOMS.CAST.SPIN R3, [R0], R2, R3", 0x00001800003000000020003738D),
    ("sm_90", "UBLKPF.L2 [UR8], UR5", 0x0000800000500000000080073BC),
    ("sm_107", "UTMASTG.4D [UR8], [UR4]", 0x00801800000000008040073B5),
    ("sm_75", "LD.E.STRONG.GPU R0, [UR4+0x4]", 0x00C11490000000404FF007980),
]


def word_of(arch, line):
    return int.from_bytes(gpuasm.asm(line, arch=arch), "little")


@pytest.mark.parametrize(("arch", "line", "word"), LINES)
def test_lines_run_both_ways(arch, line, word):
    assert word_of(arch, line) & layout.OPERATION == word
    [instruction] = gpuasm.ISA(arch).decode(gpuasm.asm(line, arch=arch))
    assert instruction.text == line


@pytest.mark.parametrize("arch", sorted({arch for arch, _, _ in LINES}))
def test_nvdisasm_reads_our_bytes_as_the_line(arch, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    try:
        oracle = Oracle(arch)
    except OracleError as error:
        pytest.skip(str(error))
    lines = [line for target, line, _ in LINES if target == arch]
    [answers] = oracle.ask([[word_of(arch, line) for line in lines]])
    assert [answer.text for answer in answers] == lines


@pytest.mark.parametrize("table", TABLES)
def test_every_example_assembles_from_its_text(table):
    codec = targets.codec(table)
    words = [word for form in range(len(codec.table.names())) for word in codec.table.examples(form)]
    lines = [codec.engine.text(word.to_bytes(16, "little")) for word in words]
    assert len(lines) > 500
    assert [codec.engine.text(code) for code in codec.engine.encode_each(lines)] == lines


@pytest.mark.parametrize("table", TABLES)
def test_the_compilers_habits_come_back_from_their_text(table):
    engine, words = targets.codec(table).engine, habits.load(table)
    lines = [engine.text(word.to_bytes(16, "little")) for word in words]
    built = [int.from_bytes(code, "little") for code in engine.encode_each(lines)]
    pairs = zip(lines, words, built, strict=True)
    lossy = ("NAN", "{desc=")
    wrong = [(line, ours) for line, word, ours in pairs if (word ^ ours) & layout.OPERATION]
    assert words
    assert [
        line
        for line, ours in wrong
        if not any(mark in engine.text(ours.to_bytes(16, "little"), exact=True) for mark in lossy)
    ] == []


@pytest.mark.parametrize("arch", ["sm_80", "sm_86", "sm_89"])
def test_exact_source_names_the_hidden_descriptor(arch):
    load, store = "LDG.E R9, [R14.64]", "STG.E [R14.64], R9"
    assert word_of(arch, load) == word_of(arch, load + " {desc=UR4}")
    assert word_of(arch, load + " {desc=UR10}") >> 32 & 63 == 10
    assert word_of(arch, store + " {desc=UR10}") >> 64 & 63 == 10
    code = gpuasm.asm(store + " {desc=UR10}", arch=arch)
    assert store + " {desc=UR10} ;" in gpuasm.disasm(code, arch=arch)
    assert next(iter(gpuasm.ISA(arch).decode(code))).text == store


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("line", "special"),
    [
        ("IMAD R2, R3, 0x1, R8", "IMAD.IADD R2, R3, 0x1, R8"),
        ("IMAD R2, RZ, RZ, R8", "IMAD.MOV R2, RZ, RZ, R8"),
        ("IMAD.U32 R2, R3, 0x4, RZ", "IMAD.SHL.U32 R2, R3, 0x4, RZ"),
    ],
)
def test_a_plain_spelling_sets_no_reuse_flag(table, line, special):
    assert word_of(table, line) == word_of(table, special)
    assert not word_of(table, line) & layout.REUSE.mask


@pytest.mark.parametrize("table", TABLES)
def test_an_offset_from_the_zero_register_keeps_its_value(table):
    assert word_of(table, "LDS R0, [RZ+0x4]") == word_of(table, "LDS R0, [0x4]")
    with pytest.raises(gpuasm.AsmError, match="cannot be negative"):
        word_of(table, "LDS R0, [RZ+-0x4]")


@pytest.mark.parametrize("table", ["sm_75", "sm_80", "sm_86", "sm_89"])
@pytest.mark.parametrize(
    ("types", "written"), [("F32.F64", {"R4"}), ("F16.F64", {"R4"}), ("F64.F32", {"R4", "R5"})]
)
def test_a_conversion_writes_as_much_as_its_result_takes(table, types, written):
    [instruction] = gpuasm.ISA(table).decode(gpuasm.asm(f"F2F.{types} R4, c[0x0][0x1f0]", arch=table))
    assert instruction.regs_write == written


@pytest.mark.parametrize(
    ("line", "prefix"),
    [
        ("FADD R0, R1, R2", "[B012345:R-:W-:Y:S15]"),
        ("FADD R0, R1.reuse, R2", "[B012345:R-:W-:-:S11]"),
        ("LDS R0, [R1]", "[B012345:R1:W0:Y:S15]"),
        ("STS [R1], R0", "[B012345:R1:W-:Y:S15]"),
    ],
)
def test_a_bare_line_gets_safe_scheduling(line, prefix):
    assert word_of("sm_90", line) == word_of("sm_90", f"{prefix} {line}")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[B------:R-:W2:-:S01] STS [R1], R0", "scheduling"),
        ("[B------:R-:W-:-:S13] FADD R0, R1, R2", "scheduling"),
        ("LDS R0, [R1+0x800000]", "0x7fffff"),
    ],
)
def test_what_nvdisasm_would_refuse_or_misread_is_an_error(line, cause):
    with pytest.raises(gpuasm.AsmError, match=cause):
        word_of("sm_90", line)


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("IMAD R4, R0, 0x4, R1.reuse", 0b100),
        ("FADD R9, R9, R20.reuse", 0b100),
        ("FMUL R9, R9, R20.reuse", 0b010),
        ("FFMA R1, R2, R3.reuse, 0.5", 0b010),
    ],
)
def test_of_two_reuse_flags_that_print_alike_sm_70_sets_that_of_ptxas(line, flag):
    assert layout.REUSE.raw(word_of("sm_70", line)) == flag


@pytest.mark.parametrize("arch", ["sm_70", "sm_72"])
def test_volta_ignores_the_high_bit_of_an_opcode(arch):
    line = "FFMA R1, R2, R3, R4"
    code = layout.code(word_of(arch, line) | layout.HIGH_OPCODE_BIT)
    assert [instruction.text for instruction in gpuasm.ISA(arch).decode(code)] == [line]
    assert gpuasm.asm(gpuasm.disasm(code, arch), arch) == code


def test_turing_s_f2fp_is_inferred_from_its_neighbour():
    line = "F2FP.PACK_AB R20, R21, R22"
    assert word_of("sm_75", line) & layout.OPERATION == 0xFF000000161514723E
    (instruction,) = gpuasm.ISA("sm_75").decode(gpuasm.asm(line, "sm_75"))
    assert (instruction.regs_read, instruction.regs_write) == ({"R21", "R22"}, {"R20"})
    assert instruction.form.inferred_from == "sm_80"
    assert {form.inferred_from for form in gpuasm.ISA("sm_80").forms("F2FP")} == {None}
    for command in (["isa", "F2FP"], ["explain", line]):
        assert "but prints nothing" in commands.invoke([*command, "--arch", "sm_75"]).stdout
