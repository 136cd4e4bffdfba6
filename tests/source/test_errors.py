"""Bad source gets its place and its cause, and one run reports all of it."""

import pytest

from gpuasm import ISA, AsmError, AsmWarning
from gpuasm.amd.isa import targets
from gpuasm.amd.isa import targets as amd
from gpuasm.source.code import assemble_code, read_code

AMD = ISA("gfx900")


def errors(source):
    with pytest.raises(AsmError) as caught:
        AMD.asm(source.replace(" | ", "\n"))
    return caught.value.diagnostics


@pytest.mark.parametrize(
    ("source", "line", "column", "message"),
    [
        (".byte 256", 1, 7, "256 does not fit in 8 bits; the range is -128 to 255"),
        (".short 1, x | x = -32769", 1, 11, "does not fit in 16 bits"),
        (".quad 0x10000000000000000", 1, 7, "does not fit in 64 bits"),
        (".long 09", 1, 7, "malformed"),
        (".long (1 + 2", 1, 13, "expected ')'"),
        (".long 1 +", 1, 10, "expected an expression"),
        (".long 1 2", 1, 9, "unexpected text"),
        (".long 4 / (2 - 2)", 1, 9, "division by zero"),
        (".long 4 % x | x = 0", 1, 7, "division by zero"),
        ("s_mov_b32 s0, 1 / 0", 1, 17, "division by zero"),
        ("a = b | b = a | .long a", 3, 7, "defined in terms of itself"),
        (".long nowhere", 1, 7, "undefined symbol nowhere"),
        ("s_branch nowhere", 1, 10, "undefined symbol nowhere"),
        ("s_branch 1b", 1, 10, "no label 1: comes before"),
        ("s_branch 1f", 1, 10, "no label 1: comes after"),
        ("s_branch far | .zero 1 << 18 | far:", 1, 10, "out of range"),
        ("v_mov_b32 v[i], 0", 1, 13, "undefined symbol i"),
        ("a: | a:", 2, 1, "a is already defined, at <source>:1"),
        ("a: | a = 1", 2, 1, "a is a label"),
        (".if later | .endif | later = 1", 1, 5, "undefined symbol later"),
        (".if 1", 1, 1, "no .endif"),
        (".else", 1, 1, ".else has no .if"),
        (".if 1 | .else | .else | .endif", 3, 1, "cannot follow .else"),
        (".rept 2 | s_nop 0", 1, 1, "no .endr"),
        (".rept -1 | .endr", 1, 7, "negative"),
        (".endm", 1, 1, "ends no block"),
        (".macro m a:req | .endm | m", 3, 1, "needs its argument a"),
        (".macro m a | .endm | m 1, 2", 3, 6, "too many arguments"),
        (".macro m a | .endm | m b=2", 3, 3, "no parameter b"),
        (".macro m a, a | nonsense | .endm", 1, 13, "already has a parameter a"),
        (".macro .load | .endm | .laod", 3, 1, "did you mean .load?"),
        (".macro load_row | .endm | load_rwo 1", 3, 1, "did you mean load_row?"),
        ("late 1 | .macro late a | .endm", 1, 1, "late is a macro, so it must be defined before"),
        (".macro m a | s_nop \\a_x | .endm | m 1", 2, 7, "\\a_x names no parameter"),
        (".macro m a | .long 1 + \\b | .endm | m 1", 2, 11, "\\b names no parameter"),
        (".macro m a | s_nop \\a | .endm | m %1", 2, 7, "after .altmacro"),
        ("a = 250 | v_mov_b32 v[a + 9], a", 2, 11, "this is: v_mov_b32 v[259], 250"),
        ("v = 2 | offset = -1 | ds_read_b32 v[v], v1 offset:offset", 3, 29, "v[2], v1 offset:-1"),
        ("v_fma_f32 v0, v1, v2, scael", 1, 23, "scael is not defined"),
        (".p2algin 4", 1, 1, "did you mean .p2align?"),
        (".balign 3", 1, 9, "power of two"),
        ('.ascii "abc', 1, 8, "no closing quote"),
        ('.ascii "\\q"', 1, 9, "unknown escape"),
        ("s_nop 0 /* oops", 1, 9, "comment has no end"),
        ('.error "stop"', 1, 1, "stop"),
        ('.include "missing.inc"', 1, 10, "cannot find missing.inc"),
        (".section .data", 1, 10, "bare code has one section"),
        ("/* é */ s_mov_b32 s0, v1", 1, 23, "v1"),
        ("s_nop /* a | */ 1 2", 2, 6, "unexpected"),
        ("a\0b", 1, 1, "not UTF-8 text"),
    ],
)
def test_place_and_cause(source, line, column, message):
    (error,) = errors(source)
    assert (error.line, error.column) == (line, column)
    assert message in error.message


def test_lines_for_a_preprocessor_get_one_warning():
    with pytest.warns(AsmWarning, match="no C preprocessor runs") as caught:
        code = AMD.asm("# if only\n#if 0\ns_nop 0\n#endif\n#define N 1")
    assert (code, [":2:1:" in str(each.message) for each in caught]) == (AMD.asm("s_nop 0"), [True])


def test_one_run_reports_everything_in_order():
    found = errors("s_branch nowhere | s_nop 0 | s_mvo_b32 s0, 0 | .byte 300 | .oops | s_nop")
    assert [error.line for error in found] == [1, 3, 4, 5, 6]


def test_an_error_in_a_macro_shows_the_chain():
    source = """\
.macro inner value
  s_nop 0
  .byte \\value
.endm
.macro outer
  .irp n, 1, 2, 300
    inner \\n
  .endr
.endm
outer
"""
    (error,) = errors(source)
    assert str(error) == (
        "<source>:3:9: error: 300 does not fit in 8 bits; the range is -128 to 255\n"
        "  .byte 300\n"
        "        ^~~\n"
        "<source>:7:5: note: in this expansion of inner\n"
        "    inner 300\n"
        "    ^~~~~\n"
        "<source>:6:3: note: in this expansion of .irp\n"
        "  .irp n, 1, 2, 300\n"
        "  ^~~~\n"
        "<source>:10:1: note: in this expansion of outer\n"
        "outer\n"
        "^~~~~"
    )


def test_a_repeated_error_is_reported_once():
    assert [error.line for error in errors(".rept 5000 | nonsense | .endr | .byte 300")] == [2, 4]


def test_an_error_in_an_included_file_names_both(tmp_path):
    (tmp_path / "inner.inc").write_text("s_nop 0\nnonsense\n")
    assembler = read_code(targets.codec("gfx900"), '\n.include "inner.inc"', name=str(tmp_path / "outer.s"))
    with pytest.raises(AsmError) as caught:
        assembler.finish()
    (error,) = caught.value.diagnostics
    places = [(each.file, each.line) for each in (error, *error.notes)]
    assert places == [(str(tmp_path / "inner.inc"), 2), (str(tmp_path / "outer.s"), 2)]


def test_bytes_that_are_not_utf8_stay_printable():
    with pytest.raises(AsmError) as caught:
        assemble_code(targets.codec("gfx900"), b'.long "\xff\x1b[2J"')
    assert str(caught.value).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("arch", "line"),
    [
        ("sm_90", "FMUL R1, R2, 1/2"),
        ("sm_90", "FMUL R1, R2, (1.0/2.0)"),
        ("sm_90", "DADD R2, R2, 1 + -(7/2)"),
        ("sm_90", "HALF = 1/2\nHFMA2 R1, R2, HALF, 1, R3"),
        ("gfx900", "v_mul_f32 v0, 1/2, v1"),
        ("gfx1100", "v_fma_f16 v0.l, v1.l, 3/2, v2.l"),
    ],
)
def test_integer_arithmetic_cannot_stand_for_a_real(arch, line):
    with pytest.raises(AsmError, match="is a float, but arithmetic is on integers"):
        ISA(arch).asm(line)


@pytest.mark.parametrize(
    ("arch", "line", "meant"),
    [
        ("sm_80", "FMUL R1, R2, 8/2", "FMUL R1, R2, 4"),
        ("sm_80", "FMUL R1, R2, (7/2)|0", "FMUL R1, R2, 3"),
        ("sm_80", "FMUL R1, R2, c[0][9/2]", "FMUL R1, R2, c[0][4]"),
        ("gfx900", "v_add_f32 v[7/2], 1.0, v1", "v_add_f32 v3, 1.0, v1"),
        ("gfx900", "v_cvt_f32_u32 v0, 7/2", "v_cvt_f32_u32 v0, 3"),
    ],
)
def test_an_integer_that_is_meant_stays_one(arch, line, meant):
    assert ISA(arch).asm(line) == ISA(arch).asm(meant)


@pytest.mark.parametrize(
    "source", ["#if 0\ns_nop 0\n#endif", "v_add_f64 v[0:1], v[0:1], 0.1", "...\ns_nop 0"]
)
def test_what_may_give_other_code_than_was_meant_stops_a_build(source):
    with pytest.warns(AsmWarning):
        ISA("gfx1030").asm(source)
    with pytest.raises(AsmError):
        read_code(amd.codec("gfx1030"), source).finish()
