"""`gpuasm explain`, on text, on each tool's hex, and on words that are no instruction."""

import re

import pytest

import gpuasm
from gpuasm.reference.explain import explain as explanation
from gpuasm.reference.terminal import Screen
from tests import commands

LOW, HIGH = "0x00000a00ff017b82", "0x000fe20000000800"
LDC, ADD = "LDC R1, c[0x0][0x28]", "v_add_f32_e64 v0, v1, v2"


def explain(arch, *words, status=0, stdin=None):
    result = commands.invoke(["explain", "--arch", arch, *words], stdin)
    assert result.exit_code == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def row(output, name):
    """The bits, value and meaning of a field."""
    return tuple(re.split(r"  +", re.search(rf"^  . {re.escape(name)}  +(\d.*)", output, re.M)[1]))


@pytest.mark.parametrize(
    ("arch", "given", "text"),
    [
        ("sm_90", f"{LOW} {HIGH}", LDC),
        ("sm_90", "0xa00ff017b82, 0xfe20000000800", LDC),
        ("sm_90", f"{LOW[2:]} {HIGH[2:]}".upper(), LDC),
        ("sm_90", HIGH + LOW[2:], LDC),
        ("sm_90", "827b01ff000a00000008000000e20f00", LDC),
        ("sm_90", f"/*0000*/  NOP ;  /* {LOW} */\r\n\t/* {HIGH} */", LDC),
        ("sm_90", f"/*0000*/  {LDC} ;  /* {LOW} */", LDC),
        ("sm_90", "/*00f0*/ BRA 0xf0; /* 0xfffffffc00fc7947 */ /* 0x000fc0000383ffff */", "BRA 0xf0"),
        ("gfx1100", "s_nop 0 ; encoding: [0x00,0x00,0x03,0xd5,0x01,0x05,0x02,0x00]", ADD),
        ("gfx1100", "[0x00,0x00,0x03,0xd5,0x01,0x05,0x02,0x00]", ADD),
        ("gfx1100", "0x0 0x0 0x3 0xd5 0x1 0x5 0x2 0x0", ADD),
        ("gfx1100", "\ts_nop 0   // 000000001600: D5030000 00020501", ADD),
        ("gfx1100", "D5030000 00020501", ADD),
        ("gfx1100", "0xd5030000 0x20501", ADD),
        ("gfx1100", "00 00 03 d5 01 05 02 00", ADD),
        ("gfx1100", "000003d501050200", ADD),
        ("gfx1100", "s_cbranch_scc0 3   // 000000001600: BFA10003 <kernel+0x10>", "s_cbranch_scc0 3"),
    ],
)
def test_hex_as_the_tools_print_it(arch, given, text):
    assert text in explain(arch, given).partition("\n")[0]


def test_standard_input_with_a_byte_order_mark():
    assert explain("sm_90", "-", stdin=f"\ufeff{LOW}\r\n{HIGH}\r\n".encode()) == explain("sm_90", LOW, HIGH)


def test_fields_and_scheduling():
    output = explain("sm_90", "[B0-2---:R1:W3:Y:S04] @!P2 LDG.E.64 R2, desc[UR4][R6.64+0x10]")
    assert row(output, "guard") == ("15:12", "0xa", "runs if P2 is false")
    assert row(output, "op1.offset") == ("63:40", "0x10", "0x10 in desc[UR4][R6.64+0x10]")
    assert re.search(r"75:73 +5 +\.64", output)
    assert re.search(r"writes +R2, R3\n", output)
    for words in ("scoreboards 0 and 2", "1 until it has read", "3 until it has written", "stalls 4 cycles"):
        assert words in output


def test_a_literal_and_hidden_bits():
    output = explain("gfx1100", "v_add_f32 v0, 0x1234, v2")
    assert row(output, "src0") == ("8:0", "0xff", "the literal that follows")
    assert row(output, "literal") == ("63:32", "0x1234", "0x1234")
    assert re.search(
        r"58:50 +1 +not shown in the text; the default is 0", explain("gfx1100", "D5030000 00060501")
    )


def test_a_branch_tells_where_it_goes():
    assert "0x1610" in row(explain("gfx1100", "// 000000001600: BFA10003"), "simm16")[2]


@pytest.mark.parametrize(
    ("arch", "given", "misfit", "nearest"),
    [
        ("gfx1100", "D5030000 80020501", "bit 63", ADD),
        ("gfx1100", "D5030000 000204E1", "bit", "v_add_f32_e64 v0, "),
        ("sm_90", f"{LOW} 0x000fe00000000800", "bit", LDC),
    ],
)
def test_an_invalid_word_shows_the_nearest_form(arch, given, misfit, nearest):
    output = explain(arch, given, status=1)
    assert f"misfit    {misfit}" in output
    assert f"Nearest: {nearest}" in output
    assert output.count("does not fit") == 1 <= output.count("^")


def test_too_few_and_too_many_bytes():
    assert "needs 8 bytes" in explain("gfx1100", "D5030000", status=1)
    assert "4 more bytes follow" in explain("gfx1100", "BF800000 BF800000")


@pytest.mark.parametrize(
    ("arch", "given", "cause"),
    [
        ("sm_90", LOW, "at least 16 bytes, but this gives 8"),
        ("sm_90", "", "gives 0"),
        ("sm_90", "FAD R0, R1, R2", "did you mean 'FADD'"),
        ("gfx1100", "s_branch x ; encoding: [A,A,0xa0,0xbf]", "fixup"),
        ("gfx1100", "00 " * 5000, "longer than"),
    ],
)
def test_bad_input(arch, given, cause):
    assert cause in explain(arch, given, status=1)


@pytest.mark.parametrize("arch", ["sm_90", "sm_120", "gfx900", "gfx1250"])
def test_any_word_is_explained(arch, fuzz):
    isa, verdicts = gpuasm.ISA(arch), set()
    forms = isa.forms()
    for rng in fuzz(40):
        code = rng.choice(forms).bytes
        word = int.from_bytes(code, "little")
        for _ in range(rng.choice([1, 2, 8, 40])):
            word ^= 1 << rng.randrange(8 * len(code))
        code = word.to_bytes(len(code), "little")
        lines, valid = explanation(Screen(60, colour=True), isa, code.hex(" "))
        assert valid == next(isa.decode(code)).valid
        assert any("meaning" in line for line in lines)
        verdicts.add(valid)
    assert verdicts == {True, False}


@pytest.mark.parametrize("colour", [False, True])
def test_a_word_whose_text_does_not_assemble_is_titled_by_its_text(colour):
    screen = Screen(100, colour)
    title, source, *_ = explanation(screen, gpuasm.ISA("gfx900"), "D1010000 00000200").lines
    assert title == screen.paint("v_add_f32_e64 v0, s0, s1", "title")
    assert ".long 0xd1010000, 0x00000200" in source
