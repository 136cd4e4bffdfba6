"""What the reference says that an instruction does: pseudocode, operands' names, truth tables and latency."""

import pytest

import gpuasm
from gpuasm.api import backend
from gpuasm.reference.meaning import meaning, of_form, table_expression


def meaning_of(arch, line):
    isa = gpuasm.ISA(arch)
    return meaning(backend.codec(arch), next(isa.decode(isa.asm(line))))


@pytest.mark.parametrize(
    ("arch", "line", "code"),
    [
        ("sm_90a", "FFMA.RZ R0, -R1, R2, 0.5", ["R0 = fma(-R1.f32, R2.f32, 0.5, round_zero)"]),
        ("sm_90a", "@!P1 IADD3 R0, R1, -0x4, RZ", ["if !P1:", "    R0 = R1 - 4"]),
        ("sm_90a", "LOP3.LUT R0, R1, R2, R3, 0xc0, !PT", ["R0 = R1 & R2"]),
        ("sm_90a", "ISETP.GE.AND P0, PT, R1, 0x10, PT", ["P0 = R1.i32 >= 16"]),
        ("sm_90a", "LDG.E.64 R2, desc[UR4][R4.64+0x8]", ["R[2:3] = global[R[4:5] + 8].b64"]),
        ("sm_90a", "MOV R1, c[0x0][0x28]", ["R1 = c[0][40].b32"]),
        ("sm_90a", "SHF.R.S32.HI R1, RZ, 0x1f, R0", ["R1 = R0.i32 >> 31"]),
        ("gfx942", "v_cndmask_b32 v0, v1, v2, vcc", ["v0 = lane_bit(vcc) ? v2 : v1"]),
        ("gfx942", "global_load_sbyte v0, v[2:3], off", ["v0 = global[v[2:3]].b8.i8[0]"]),
        (
            "gfx942",
            "s_and_saveexec_b64 s[0:1], vcc",
            ["s[0:1] = exec", "t0 = vcc & exec", "exec = t0", "scc = t0 != 0"],
        ),
        (
            "sm_80",
            "HMMA.16816.F32 R0, R4, R8, R12",
            [
                "A = matrix(R[4:7], 16x16 f16)",
                "B = matrix(R[8:9], 8x16 f16)",
                "C = matrix(R[12:15], 16x8 f32)",
                "D = A @ transpose(B) + C",
                "R[0:3] = D",
            ],
        ),
    ],
)
def test_pseudocode(arch, line, code):
    assert meaning_of(arch, line).pseudocode == code


@pytest.mark.parametrize(
    ("arch", "line", "roles"),
    [
        ("sm_90a", "FFMA R0, R1, c[0x0][0x10], R3", ["result", "factor", "factor", "addend"]),
        ("sm_90a", "SEL R0, R1, R2, P0", ["result", "value if true", "value if false", "condition"]),
        ("sm_90a", "IADD3.X R0, R1, R2, R3, P0, !PT", ["result", *["addend"] * 3, "carry in", "predicate"]),
        ("sm_90a", "STS [R0], R1", ["address", "value to store"]),
        ("gfx942", "v_lshlrev_b32 v0, v1, v2", ["result", "shift count", "value to shift"]),
        ("gfx942", "v_subrev_u32 v0, v1, v2", ["result", "subtrahend", "minuend"]),
        (
            "gfx942",
            "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]",
            ["result", "matrix A", "matrix B", "accumulator"],
        ),
    ],
)
def test_operands_are_named_by_their_use(arch, line, roles):
    assert meaning_of(arch, line).roles == roles


def test_every_truth_table_reads_as_an_expression_that_gives_it():
    assert [table_expression(table) for table in (0xC0, 0x96, 0x0F)] == ["a & b", "a ^ b ^ c", "~a"]
    for table in range(256):
        assert eval(table_expression(table), {"a": 0xF0, "b": 0xCC, "c": 0xAA}) & 0xFF == table


@pytest.mark.parametrize(
    ("arch", "line", "latency"),
    [
        ("sm_90a", "FFMA R0, R1, R2, R3", "4 cycles"),
        ("sm_90a", "LDS R0, [R1]", "variable"),
        ("sm_87", "FADD R0, R1, R2", "4 cycles"),
        ("gfx942", "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], 0", "8 passes (32 cycles)"),
        ("gfx942", "ds_read_b32 v0, v1", "variable; counted by lgkmcnt"),
    ],
)
def test_latency(arch, line, latency):
    assert meaning_of(arch, line).latency.startswith(latency)


def test_a_form_whose_example_is_always_false_shows_a_comparison():
    form = gpuasm.ISA("sm_90a").forms("ISETP")[0]
    found = of_form(backend.codec("sm_90a"), form)
    assert ("ISETP.F." in form.example, "ISETP.LT." in found.text) == (True, True)
    assert "<" in found.pseudocode[0]


def test_nothing_is_made_up_for_what_the_emulator_does_not_run():
    found = of_form(backend.codec("sm_90a"), gpuasm.ISA("sm_90a").forms("TEX")[0])
    assert (found.pseudocode, found.caveat) == ([], "The emulator does not run this: TEX has no semantics.")


@pytest.mark.parametrize("arch", ["sm_100a", "gfx950", "gfx1200"])
def test_any_form_can_be_described(arch, fuzz):
    forms = gpuasm.ISA(arch).forms()
    for rng in fuzz(150):
        form = rng.choice(forms)
        found = of_form(backend.codec(arch), form)
        assert found.pseudocode or found.caveat, form
        assert len(found.roles) == len(form.operands), form
