"""What statements, expressions and macros mean, for both vendors."""

import struct

import pytest

from gpuasm import ISA, AsmError, AsmWarning

AMD, SASS = ISA("gfx900"), ISA("sm_90")


def lines(source):
    return source.replace(" | ", "\n")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3", 7),
        ("1 + 2 << 3", 17),
        ("1|2 + 4", 7),
        ("6 & 3 == 2", -1),
        ("2 < 1 || 3 >= 3 && 5", 1),
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("-8 >> 60", 15),
        ("1 << 64", 0),
        ("-0x8000000000000000 / -1", -(1 << 63)),
        ("!5 + !0 + ~0", 0),
        ("010 + 0b11 + 0X1f + 'a' + '\\n' + 1UL", 150),
        ("max(1, later, 3) + or(1, 4)", 14),
        ("[later + 1] * (2)", 20),
        ("1.0", 0x3FF << 52),
    ],
)
def test_expressions(expression, value):
    assert AMD.asm(f".quad {expression}\nlater = 9") == struct.pack("<q", value)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (".byte 1, -1 | .short 0x102 | .word 3", b"\1\xff\2\1\3\0\0\0"),
        (".float 1.5 | .double -2", struct.pack("<fd", 1.5, -2)),
        ('.ascii "a;\\x41\\101" "//" | .asciz "é"', "a;AA//é\0".encode()),
        (".uleb128 300 | .sleb128 -65", b"\xac\x02\xbf\x7f"),
        (".byte 1 | .balign 4, 7 | .fill 2, 2, 5 | .org 9 | .skip 1, 8", b"\1\7\7\7\5\0\5\0\0\x08"),
        ("x = 1 | .byte x | x = x + 1 | .byte x", b"\1\2"),
        (".byte x | x = 1 | x = 2", b"\1"),
        ("a: .byte b - a | p = a + 1 | .byte p - a | p = p + 1 | .byte p - a | b:", b"\3\1\2"),
        ("1: .byte 1f - 1b | 1: .byte 1f - 1b, 0 | 1:", b"\1\2\0"),
        (".if 0 | .byte 1 | .elseif 1 | .byte 2 | .else | .byte 3 | .endif", b"\2"),
        (".if 0 | .if 1/0 | .else | nonsense | .endif | .endif", b""),
        (".ifndef x | x = 4 | .endif | .ifdef x | .byte x | .endif", b"\4"),
        (".rept 3 | .byte \\+ | .endr | .irp x, 7 8 | .byte \\x | .endr", b"\0\1\2\7\x08"),
        ('.irpc c, ab | .ascii "\\c\\c" | .endr', b"aabb"),
        (
            '.macro m a, b=5, c:vararg | .ascii "\\a,\\b,\\c;" | .endm | m 1 + 2 3 4, 5 | m b=1, a=2',
            b"1+2,3,4, 5;2,1,;",
        ),
        ('.macro m a | .ascii "\\a\\()x\\@" | .endm | m p | m q', b"px0qx1"),
        ('.altmacro | .macro m a, b | .ascii "a&b" | .endm | n = 2 | m %n * 3, <, x>', b"6, x"),
        (
            ".macro m n | .if \\n | .byte \\n | m (\\n - 1) | .exitm | .endif | .byte 9 | .endm | m 2",
            b"\2\1\x09",
        ),
        (".byte 1 | .end | nonsense", b"\1"),
    ],
)
@pytest.mark.parametrize("isa", [AMD, SASS], ids=["amd", "sass"])
def test_statements(isa, source, expected):
    assert isa.asm(lines(source)) == expected


@pytest.mark.parametrize(
    ("source", "plain"),
    [
        ("i = 2 | v_add_f32 v[i], -|v[i + 1]|, v[2 * i]", "v_add_f32 v2, -|v3|, v4"),
        ("n = 60 | s_mov_b32 s0, n + 4 | s_mov_b32 s0, n + 5", "s_mov_b32 s0, 64 | s_mov_b32 s0, 65"),
        ("s_mov_b32 s0, n | n = 1", "s_mov_b32 s0, lit(1)"),
        ("top: s_cbranch_scc0 end | s_branch top | end:", "s_cbranch_scc0 1 | s_branch -2"),
        (
            "i = 1 | s_add_u32 s[i], s[i], b - a | a: i = 2 | s_nop 0 | b:",
            "s_add_u32 s1, s1, lit(4) | s_nop 0",
        ),
        (
            "s_add_u32 s0, s0, x@rel32@lo+4 | s_addc_u32 s1, s1, x@rel32@hi+12 | x:",
            "s_add_u32 s0, s0, lit(16) | s_addc_u32 s1, s1, lit(0)",
        ),
        ("s_nop /* a | b */ 1 ; c | # d | // e", "s_nop 1"),
    ],
)
def test_amd_operands(source, plain):
    assert AMD.asm(lines(source)) == AMD.asm(lines(plain))


@pytest.mark.parametrize(
    ("source", "plain"),
    [
        ("NOP; EXIT; // a ; NOP", "NOP | EXIT"),
        (".macro twice op:vararg; \\op; \\op; .endm; twice MOV R1, R2;", "MOV R1, R2 | MOV R1, R2"),
        (".rept 2 | MOV R\\+, 4 * \\+ ; | .endr", "MOV R0, 0x0 | MOV R1, 0x4"),
        ("n = 8 | LDS R0, [R1 + n * 2]", "LDS R0, [R1+0x10]"),
        ("BRA `(.L1); .L0: BRA .L0; .L1:", "BRA 0x1020 | BRA 0x1010"),
        (
            "MOV R2, 32@lo(x); MOV R3, 32@hi(x); MOV R4, `(x@srel); x:",
            "MOV R2, 0x1030 | MOV R3, 0x0 | MOV R4, 0x30",
        ),
    ],
)
def test_sass_operands(source, plain):
    ours, expected = (SASS.decode(SASS.asm(lines(text), address=0x1000)) for text in (source, plain))
    assert [i.text for i in ours] == [i.text for i in expected]


def test_a_repeated_line_follows_its_symbols_and_its_address():
    source = "n = 0 | .rept 300 | s_movk_i32 s0, n | s_branch end | s_nop 0 | n = n + 1 | .endr | end:"
    expected = "".join(f"s_movk_i32 s0, {n}\ns_branch {3 * (299 - n) + 1}\ns_nop 0\n" for n in range(300))
    assert AMD.asm(lines(source)) == AMD.asm(expected)
    code = SASS.asm(".rept 300\nBRA 0x0\n.endr")
    assert {instruction.text for instruction in SASS.decode(code)} == {"BRA 0x0"}


SAVED = """\
.macro store value  ; é
  .long \\value
.endm

start:  s_mov_b32 s0, 1  // 漢字
  store 2
  /* a
     b */ s_branch start
"""


@pytest.mark.parametrize(
    "variant",
    [
        SAVED.replace("\n", "\r\n"),
        SAVED.replace("\n", "\r"),
        "\ufeff" + SAVED,
        SAVED.replace(" ", "\t"),
        SAVED.rstrip(),
        SAVED.replace("\n", "  \n\n\f"),
    ],
    ids=["crlf", "cr", "bom", "tabs", "no final newline", "blanks"],
)
def test_files_as_editors_save_them(variant):
    assert AMD.asm(variant) == AMD.asm("s_mov_b32 s0, 1\n.long 2\ns_branch -3")


def test_version_and_target():
    assert AMD.asm(".gpuasm 1\n.target gfx900:xnack-\n.byte 1") == b"\1"
    with pytest.raises(AsmError, match="format version 3"):
        AMD.asm(".gpuasm 3")
    with pytest.raises(AsmError, match="for gfx942, but the target is gfx900"):
        AMD.asm(".target gfx942")


def test_a_warning_does_not_stop_assembly():
    with pytest.warns(AsmWarning, match="careful"):
        assert AMD.asm('.warning "careful"\n.byte 1') == b"\1"


@pytest.mark.parametrize(
    ("name", "operand", "meant"),
    [
        ("vcc_lo", "vcc_lo", "vcc_lo"),
        ("s4", "s4", "s4"),
        ("vcc_lo", "(vcc_lo)", "5"),
        ("s4", "(s4)", "5"),
        ("exec", "1+exec", "6"),
        ("vcc", "s[vcc]", "s5"),
        ("off", "off", "5"),
    ],
)
def test_a_register_wins_over_a_symbol_wherever_it_can_stand(name, operand, meant):
    assert AMD.asm(f".set {name}, 5\ns_mov_b32 s0, {operand}") == AMD.asm(f"s_mov_b32 s0, {meant}")


@pytest.mark.parametrize("name", ["pr", "r2", "B1"])
def test_a_marked_label_may_look_like_a_register(name):
    assert SASS.asm(f"{name}: BRA `({name})") == SASS.asm("BRA 0x0")


def test_a_small_constant_is_a_float_s_value():
    assert SASS.asm("N = 4; [B------:R-:W-:-:S01] FADD R1, R2, N") == SASS.asm(
        "[B------:R-:W-:-:S01] FADD R1, R2, 4"
    )


@pytest.mark.parametrize(
    ("isa", "source", "names"),
    [
        (SASS, "X: BSSY B0, X | @p0 bra X; | BRA P1, X // again", "b1 r11 p0 ur4 pt sb0 inf"),
        (SASS, "BRA X ; | NOP | X: MOV R11, r11", "b1 r11"),
        (AMD, "s_cbranch_scc0 X | s_mov_b32 s2, vcc_lo | X: s_branch X", "v1 s2 vcc m0"),
    ],
)
def test_a_branch_may_name_a_label_that_looks_like_a_register(isa, source, names):
    expected = isa.asm(lines(source.replace("X", "label")))
    for name in names.split():
        assert isa.asm(lines(source.replace("X", name))) == expected
