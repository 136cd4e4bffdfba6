"""The reference's tables are right: each listed value assembles, and no bit drawn as fixed can vary."""

import random
import re
import shutil
import subprocess

import pytest

import gpuasm
from gpuasm.api import backend
from gpuasm.isa.fields import place
from gpuasm.solver.cache import OracleError
from gpuasm.solver.nvidia.nvdisasm import Nvdisasm

#: Each target, with forms in which a field depends on another. A random sample is added to these.
TRICKY = {
    "sm_90a": ["ALD", "AST", "BMOV", "UBLKCP", "F2FP"],
    "sm_120a": ["VIMNMX"],
    "gfx900": ["v_cmp_class_f32_e64", "v_cndmask_b32_e32", "v_add_f32_sdwa", "v_ldexp_f16_sdwa"],
    "gfx942": ["v_mfma_f32_32x32x8_f16", "global_load_dwordx4", "buffer_load_dword", "ds_swizzle_b32"],
    "gfx1100": ["v_add_f32_e64_dpp", "v_add_f16_e32", "v_wmma_f32_16x16x16_f16", "v_fmamk_f32", "exp"],
    "gfx1250": ["v_pk_add_f32", "s_buffer_load_b96", "v_mov_b64_e32"],
}
LITERAL = bytes.fromhex("7856000078560000")
each_target = pytest.mark.parametrize("arch", TRICKY)


@pytest.fixture
def sample(arch, fuzz):
    isa = gpuasm.ISA(arch)
    forms = isa.forms()
    tricky = [form for mnemonic in TRICKY[arch] for form in isa.forms(mnemonic)]
    drawn = (rng.choice(forms) for rng in fuzz(8))
    return (form for part in (tricky, drawn) for form in part)


def with_raw(word, field, raw):
    return word & ~field.mask | place(field.slices, raw)


def text_of(engine, form, word):
    answer = engine.decode_each([word.to_bytes(len(form.bytes), "little") + LITERAL])[0]
    return answer[1] if answer else ""


def assembled(engine, form, field, value, raw):
    """A line with this value, and its bytes. Only a stated rule may force other fields to change."""
    by_name = {each.name: each for each in form.fields}
    word = with_raw(int.from_bytes(form.bytes, "little"), field, raw)
    for name, needed in value.needs:
        word = with_raw(word, by_name[name], needed)
    line = text_of(engine, form, word)
    (code,) = engine.encode_each([line])
    if isinstance(code, bytes):
        return line, code
    assert code.kind == "rule", (form, line, code)
    assert form.rules, (form, line, code)
    rng, others = random.Random(0), [each for each in form.fields if each.values and each is not field]
    for _ in range(5000):
        other = rng.choice(others)
        word = with_raw(word, other, rng.choice(rng.choice(other.values).raws))
        line = text_of(engine, form, word)
        (code,) = engine.try_each([line])
        if code:
            return line, code
    pytest.fail(f"{form}: nothing assembles with {field.name}={raw}")


def listed_lines(arch, forms):
    engine = backend.codec(arch).engine
    return dict(
        assembled(engine, form, field, value, raw)
        for form in forms
        for field in form.fields
        for value in field.values
        for raw in value.raws
    )


def check_with_llvm(arch, lines):
    if not shutil.which("llvm-mc-22"):
        pytest.skip("needs llvm-mc-22")
    command = ["llvm-mc-22", "-triple=amdgcn", f"-mcpu={arch}", "-show-encoding"]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[:2000]
    encodings = re.findall(r"encoding: \[(.*)\]", result.stdout)
    theirs = [bytes.fromhex(re.sub("0x|,", "", each)) for each in encodings]
    assert [line for line, code in zip(lines, theirs, strict=True) if code != lines[line]] == []


def check_with_nvdisasm(arch, lines):
    try:
        nvdisasm = Nvdisasm(arch)
    except OracleError as error:
        pytest.skip(str(error))
    code = b"".join(lines.values())
    result = nvdisasm.read(code, "-b", nvdisasm.target)
    assert result.returncode == 0, result.stderr[:2000]
    theirs = re.findall(r"/\*[0-9a-f]{4,}\*/(.*);", result.stdout)
    ours = [each.text for each in gpuasm.ISA(arch).decode(code)]
    assert ["".join(text.split()) for text in theirs] == ["".join(text.split()) for text in ours]


@each_target
def test_every_listed_value_assembles_here_and_with_the_vendors_tool(arch, sample):
    lines = listed_lines(arch, sample)
    assert len(lines) > 500
    check = check_with_nvdisasm if backend.is_nvidia(arch) else check_with_llvm
    check(arch, lines)


def wander(isa, form, rng):
    """Instructions of the form, from a random walk that knows nothing of its fields."""
    size, engine = len(form.bytes), backend.codec(isa.arch).engine
    found = [form.bytes]
    for _ in range(400):
        word = int.from_bytes(rng.choice(found)[:size], "little")
        for _ in range(rng.randint(1, 2)):
            width = rng.choice((1, 2, 4, 9))
            word ^= rng.getrandbits(width) << rng.randrange(8 * size - width + 1)
        line = text_of(engine, form, word)
        (code,) = engine.try_each([line])
        if code and code not in found and not engine.warning(line, 0):
            ins = next(isa.decode(code))
            if ins.form == form and not re.search(r"\?\?\?|INVALID", ins.text):
                found.append(code)
    return found


@each_target
def test_no_fixed_bit_can_vary_and_no_value_is_missing(arch, sample):
    isa, rng = gpuasm.ISA(arch), random.Random(0)
    for form in sample:
        instructions = wander(isa, form, rng)
        for field in form.fields:
            seen = {field.read(code) for code in instructions}
            if field.kind in ("opcode", "fixed"):
                assert seen == {field.read(form.bytes)}, (form, field)
            elif field.values:
                assert seen <= {raw for value in field.values for raw in value.raws}, (form, field.name)


def fields_of(arch, mnemonic):
    return {field.name: field for field in gpuasm.ISA(arch).forms(mnemonic)[0].fields}


def spelled(field):
    return {raw: text for value in field.values for raw, text in value.members()}


def test_the_addend_of_an_mfma():
    fields = fields_of("gfx942", "v_mfma_f32_32x32x8_f16")
    addend = spelled(fields["src2"])
    assert fields["src2"].slices == ((50, 9),)
    assert (addend[242], addend[258], 257 in addend) == ("1.0", "v[2:17]", False)
    assert fields["vdst.acc"].slices == ((15, 1),)
    assert fields["src2"].values[-1].note == "a[0:15] \u2026 a[240:255] if vdst.acc is 1"


def test_dpp_takes_a_scalar_second_source_from_gfx1150():
    assert min(spelled(fields_of("gfx1100", "v_add_f32_e64_dpp")["src1"])) == 256
    assert spelled(fields_of("gfx1150", "v_add_f32_e64_dpp")["src1"])[0] == "s0"


@pytest.mark.parametrize(
    ("arch", "mnemonic", "literals"),
    [
        ("gfx1100", "v_mov_b32_e32", {255: "literal"}),
        ("gfx1100", "v_fmamk_f32", {255: "literal"}),
        ("gfx900", "v_add_f32_e32", {255: "literal"}),
        ("gfx1250", "v_mov_b64_e32", {254: "literal64", 255: "literal"}),
    ],
)
def test_what_selects_another_encoding_is_no_literal(arch, mnemonic, literals):
    source = spelled(fields_of(arch, mnemonic)["src0"])
    assert {raw: text for raw, text in source.items() if "lit" in text} == literals
    assert not source.keys() & {233, 234, 249, 250}


@pytest.mark.parametrize(
    ("arch", "line", "field", "raw"),
    [
        ("gfx900", "v_ldexp_f16_sdwa v0, v1, 0.15915494", "src1", 256 + 248),
        ("gfx1200", "v_wmma_bf16_16x16x16_bf16 v[0:3], v[4:7], v[8:11], 0.15915494", "src2", 248),
        ("gfx1200", "s_load_b96 ttmp[4:6], s[4:5], 0x0", "sdata", 112),
        ("gfx1250", "v_dual_add_f32 v96, -v16, v48 :: v_dual_dot2acc_f32_f16 v102, 0.5, v66", "src0y", 240),
    ],
)
def test_what_only_llvm_refuses_assembles_with_a_warning_and_is_not_listed(arch, line, field, raw):
    isa = gpuasm.ISA(arch)
    with pytest.warns(gpuasm.AsmWarning, match="LLVM's assembler does not take one of these operands here"):
        code = isa.asm(line)
    (own,) = [each for each in next(isa.decode(code)).form.fields if each.name == field]
    assert own.read(code) == raw
    assert raw not in spelled(own)


@pytest.mark.parametrize("arch", ["gfx803", "gfx900", "gfx1013", "gfx1030", "gfx1100", "gfx1200"])
def test_no_example_draws_a_warning(arch):
    engine = backend.codec(arch).engine
    assert [form for form in gpuasm.ISA(arch).forms() if engine.warning(form.example, 0)] == []


@pytest.mark.parametrize("arch", ["sm_100a", "sm_103a", "sm_110a", "sm_120a"])
def test_four_bit_floats_unpack_with_an_immediate_scale(arch):
    code = (0x000FE2000304133500007F7F00037E3E).to_bytes(16, "little")
    assert next(gpuasm.ISA(arch).decode(code)).text.startswith("F2FP.BF16.E2M1.UNPACK_B R3, R53.B3, ")


def test_the_choice_of_agprs_is_a_field_of_its_own():
    fields = fields_of("gfx942", "global_load_dwordx4")
    assert (fields["vdst"].slices, fields["vdst.acc"].slices) == (((56, 8),), ((55, 1),))
    assert [value[:5] for value in fields["vdst"].values] == [(0, "v[0:3]", 252, "v[252:255]", 2)]


def test_bits_that_can_vary_only_together_are_not_fixed():
    spellings = {value.text for value in fields_of("sm_90a", "I2IP")["mod1"].values}
    assert {".U8", ".S4", ".S2"} <= spellings


def test_a_value_names_what_it_needs():
    values = fields_of("gfx942", "buffer_load_dword")["idxen+offen"].values
    assert [(value.text, value.needs) for value in values] == [
        ("offen", ()),
        ("idxen", ()),
        ("idxen offen", (("vaddr", 0),)),
    ]
