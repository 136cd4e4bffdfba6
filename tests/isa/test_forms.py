"""Reference forms: their keys, their examples, and fields that agree with the assembler."""

import pickle

import pytest

import gpuasm
from gpuasm.api import backend
from gpuasm.isa.fields import Value, in_runs, place
from gpuasm.isa.forms import catalog_of

SAMPLED = ["sm_90a", "sm_120a", "gfx900", "gfx1100", "gfx1250"]


def form_of(arch, line):
    isa = gpuasm.ISA(arch)
    return next(isa.decode(isa.asm(line))).form


def field(form, name):
    (found,) = (each for each in form.fields if each.name == name)
    return found


@pytest.mark.parametrize(
    ("arch", "line", "key"),
    [
        ("sm_90a", "VIMNMX.U32 R0, P0, P1, R1, 0x1, P2", "VIMNMX_R_P_P_R_I_P"),
        ("sm_90a", "@P0 VIMNMX R0, RZ, cx[UR4][0x0], !PT", "VIMNMX_R_R_cx[UR][I]_P"),
        ("sm_90a", "UIADD3 UR0, UR1, 0x1, UR2", "UIADD3_UR_UR_I_UR"),
        ("sm_90a", "UIADD3.64 UR0, UR2, 0x1, UR4", "UIADD3_UR_UR_I_UR.64"),
        ("sm_90a", "IMAD.MOV.U32 R0, RZ, RZ, R1", "IMAD_R_R_R_R"),
        ("sm_90a", "IMAD.WIDE.U32 R0, R2, R3, R4", "IMAD_R_R_R_R.WIDE"),
        ("sm_90a", "FADD R0, -R1, +INF", "FADD_R_R_F"),
        ("sm_90a", "LDG.E R0, desc[UR4][R2.64]", "LDG_R_desc[UR][R+I]"),
        ("sm_90a", "LDS R0, [0x10]", "LDS_R_[R+I]"),
        ("sm_90a", "S2R R0, SR_TID.X", "S2R_R_SR"),
        ("gfx1100", "v_add_f32 v0, 0x1234, v1", "v_add_f32_e32_vdst_src0_src1"),
        ("gfx1100", "v_mov_b32 v0, v1 row_shl:1", "v_mov_b32_dpp_vdst_src0"),
        ("gfx1100", "v_mov_b32 v0, v1 dpp8:[7,6,5,4,3,2,1,0]", "v_mov_b32_dpp_vdst_src0.DPP8"),
        ("gfx1100", "global_load_b32 v0, v[2:3], off", "global_load_b32_vdst_vaddr_off"),
        ("gfx900", "s_load_dword s0, s[2:3], s4 offset:8", "s_load_dword_sdata_sbase_soffset.offset"),
    ],
)
def test_keys(arch, line, key):
    form = form_of(arch, line)
    assert form.key == key
    assert form in gpuasm.ISA(arch).forms(form.mnemonic)


@pytest.mark.parametrize("arch", SAMPLED)
def test_each_example_is_of_its_own_form(arch):
    isa = gpuasm.ISA(arch)
    forms = isa.forms()
    assert len({form.key for form in forms}) == len(forms) > 500
    for form in forms:
        (ins,) = isa.decode(form.bytes)
        assert (ins.text, ins.form) == (form.example, form)


@pytest.mark.parametrize("arch", SAMPLED)
def test_fields_agree_with_the_decoder(arch, fuzz):
    """They cover every bit once; hidden bits change no text; and each listed value spells what it says."""
    isa = gpuasm.ISA(arch)
    forms = isa.forms()
    for rng in fuzz(60):
        form = rng.choice(forms)
        word, size = int.from_bytes(form.bytes, "little"), len(form.bytes)
        assert sum(each.mask for each in form.fields) == (1 << 8 * size) - 1, form
        assert sum(each.width for each in form.fields) == 8 * size, form

        def with_raw(each, raw, word=word, size=size):
            code = (word & ~each.mask | place(each.slices, raw)).to_bytes(size, "little")
            return next(isa.decode(code + bytes(8)))

        for each in form.fields:
            if each.kind == "hidden":
                flipped = each.read(form.bytes) ^ 1 << rng.randrange(each.width)
                assert with_raw(each, flipped).text == form.example, (form, each)
            for value in each.values:
                for raw, text in {(value.raw, value.text), (value.last, value.last_text)}:
                    printed = with_raw(each, raw).text if not value.needs else text
                    parts = text.replace(".", " .").split() if each.kind == "modifier" else [text]
                    assert "literal" in text or all(part in printed for part in parts), (form, each.name, raw)


def test_the_fields_of_a_sass_form():
    form = form_of("sm_90a", "VIMNMX R0, R1, 0x1, PT")
    assert form.signature == "VIMNMX R, R, I, P"
    names = ("guard", "op0", "op2", "op3", "op3.not", "RELU", "stall")
    assert [field(form, name).slices for name in names] == [
        ((12, 4),), ((16, 8),), ((32, 32),), ((87, 3),), ((90, 1),), ((76, 1),), ((105, 4),),
    ]  # fmt: skip
    assert [value.text for value in field(form, "mod1").values] == [".U32", "", ".U16x2", ".S16x2"]
    assert field(form, "opcode").read(form.bytes) == 0x848
    omitted = next(each for each in form.fields if each.mask >> 81 & 1)
    assert (omitted.kind, omitted.read(form.bytes)) == ("fixed", 7)


def test_hidden_bits_have_the_compilers_default():
    form = form_of("sm_90a", "IMAD R0, R1, R2, R3")
    unused_predicate = next(each for each in form.fields if each.mask >> 81 & 1)
    assert (unused_predicate.kind, unused_predicate.origin) == ("hidden", "observed")
    assert int.from_bytes(form.bytes, "little") >> 81 & 7 == 7


def test_a_hidden_register_has_its_name():
    form = form_of("sm_86", "LDG.E R0, [R2.64]")
    descriptor = field(form, "desc")
    assert (descriptor.kind, descriptor.type, descriptor.slices) == ("hidden", "UR", ((32, 6),))
    assert form != form_of("sm_86", "LDG.E R0, [R2.64+UR4]")


def test_values_that_are_legal_only_together():
    def spellings(line):
        return {value.text for each in form_of("sm_90a", line).fields for value in each.values}

    assert ".HI.SX32" in spellings("LEA R0, R1, R2, 0x1")
    assert {".F64.F32", ".F32.F64"} <= spellings("F2F.F32.F64 R0, R2")


def test_a_modifier_tells_the_width_that_it_gives():
    form = form_of("sm_90a", "LDS R0, [R1]")
    notes = {value.text: value.note for each in form.fields for value in each.values}
    assert (notes[".64"], notes[".128"]) == ("op0 \u00d72", "op0 \u00d74")


def test_a_split_scaled_field():
    target = field(form_of("sm_90a", "BRA 0x100"), "op0")
    assert (target.type, target.slices, target.signed, target.scale) == (
        "target",
        ((16, 8), (34, 48)),
        True,
        4,
    )


def test_the_fields_of_an_amd_form():
    form = form_of("gfx1100", "v_add_f32_e64_dpp v0, v1, v2 dpp8:[0,1,2,3,4,5,6,7]")
    names = ("src0", "src0.neg", "src1", "dpp8[0]", "dpp8[7]")
    assert [field(form, name).slices for name in names] == [
        ((64, 8),),
        ((61, 1),),
        ((41, 9),),
        ((72, 3),),
        ((93, 3),),
    ]
    assert field(form_of("gfx1100", "v_mov_b32 v0, v1 row_shl:1"), "dpp_ctrl").slices == ((40, 9),)
    source = field(form_of("gfx1100", "v_mov_b32 v0, v1"), "src0")
    assert {Value(255, "literal", 255, "literal"), Value(256, "v0", 511, "v255")} <= set(source.values)


def test_only_values_that_count_evenly_are_a_run():
    sizes = tuple(enumerate([".U8", ".U16", ".U32", ".U64"]))
    assert len(in_runs(sizes)) == 4
    pairs = tuple((raw, f"s[{raw}:{raw + 1}]") for raw in range(0, 10, 2))
    assert in_runs((*pairs, (10, "vcc"))) == (Value(0, "s[0:1]", 8, "s[8:9]", 2), Value(10, "vcc", 10, "vcc"))


def test_a_value_without_a_name_is_not_listed_but_has_a_form():
    assert not any(
        "???" in form.example or "INVALID" in form.example for form in gpuasm.ISA("sm_90a").forms()
    )
    assert form_of("sm_90a", "VIMNMX R0, P0, ???7, R1, R2, PT").key == "VIMNMX_R_P_P_R_R_P"


def test_keys_do_not_depend_on_spelling_modes():
    usual, other = gpuasm.ISA("gfx1100"), gpuasm.ISA("gfx1100", "+wavefrontsize64,-real-true16")
    for mnemonic in ("v_add_f16", "v_cmp_eq_u32", "v_cndmask_b32"):
        assert {form.key for form in usual.forms(mnemonic)} == {form.key for form in other.forms(mnemonic)}


def test_mnemonics_are_looked_up_as_the_assembler_reads_them():
    assert gpuasm.ISA("sm_90a").forms("lop3.lut") == list(catalog_of(backend.codec("sm_90a")).forms("LOP3"))
    with pytest.raises(gpuasm.Error, match="did you mean 'VIMNMX'"):
        gpuasm.ISA("sm_90a").forms("VIMMX")


@pytest.mark.parametrize(("arch", "mnemonic"), [("sm_90", "LOP3"), ("gfx1100", "v_add_f32")])
def test_a_form_can_be_pickled(arch, mnemonic):
    form = gpuasm.ISA(arch).forms(mnemonic)[-1]
    assert pickle.loads(pickle.dumps(form)).example == form.example
