"""`gpuasm mc` takes llvm-mc's command lines."""

import pytest

from gpuasm.elf.reader import Elf
from tests import commands

NOP = "\ts_nop 0                                 ; encoding: [0x00,0x00,0x80,0xbf]\n"


def mc(flags, source=""):
    return commands.invoke(["mc", *flags.split()], input=source)


@pytest.mark.parametrize(
    "flags",
    [
        "-arch=amdgcn -mcpu=gfx900 -show-encoding",
        "--triple amdgcn --mcpu gfx900 --show-encoding -assemble -",
        "-triple=amdgcn-- -mcpu=tonga -mattr -xnack -show-encoding -filetype=asm -o=-",
    ],
)
def test_show_encoding(flags):
    assert mc(flags, "S_NOP 1 - 1").stdout == NOP


def test_the_listing_defines_the_constants_of_the_flags():
    assert mc("-arch=amdgcn -mcpu=gfx900 --defsym A=-3", ".long A").stdout == ".set A, -3\n\t.long A\n"


def test_the_listing_is_the_expanded_source():
    source = ".macro m r\ntop: v_mov_b32 v[\\r], x\n.endm\nm 1+1\ns_branch top\nv_mov_b32 v[1+1], 0x3f800000"
    assert [
        " ".join(line.split()) for line in mc("-mcpu=gfx900 -show-encoding", source).stdout.splitlines()
    ] == [
        '.amdgcn_target "amdgcn-amd-amdhsa--gfx900"',
        "top:",
        "v_mov_b32 v[1+1], x ; encoding: [0xff,0x02,0x04,0x7e,A,A,A,A]",
        "s_branch top ; encoding: [0xfd,0xff,0x82,0xbf]",
        "v_mov_b32_e32 v2, 1.0 ; encoding: [0xf2,0x02,0x04,0x7e]",
    ]


def test_disassembly_goes_on_after_a_bad_word():
    result = mc(
        "-mcpu=gfx900 -disassemble -show-encoding", "0 0\n0x80,191 # c\n0xff 0xff 0xff 0xff [0 0 128 0xbf]"
    )
    assert (result.exit_code, result.stdout) == (0, NOP * 2)
    assert result.stderr.startswith("<stdin>:3:1: warning: invalid instruction encoding")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_comment_among_bytes_ends_with_its_line(line_end):
    result = mc("-mcpu=gfx900 -disassemble -show-encoding", f"# c{line_end}0 0 128 191{line_end}255 255")
    assert result.stdout == NOP
    assert result.stderr.startswith("<stdin>:3:1: warning")


@pytest.mark.parametrize(
    ("flags", "word", "text"),
    [
        ("", "0x01,0x05,0x0a,0x64", "v_add_f16_e32 v5, v1, v2"),
        ("-mattr=+real-true16", "0x01,0x05,0x0a,0x64", "v_add_f16_e32 v5.l, v1.l, v2.l"),
        ("", "0x81,0x05,0x0a,0x64", "v_add_f16_e32 v5.l, v1.h, v2.l"),
    ],
)
def test_disassembly_prefers_the_older_spelling(flags, word, text):
    assert mc(f"-mcpu=gfx1100 -disassemble {flags}", word).stdout == f"\t{text}\n"


def test_includes_and_definitions(tmp_path):
    (tmp_path / "n.inc").write_text(".byte A, B\n")
    (tmp_path / "n.bin").write_bytes(b"abcd")
    source = '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n.include "n.inc"\n.incbin "n.bin", 1, 2'
    for include in (f"-I{tmp_path}", f"-I {tmp_path}", f"-I={tmp_path}"):
        elf = Elf(mc(f"{include} --defsym A=010 -defsym=B=-1 -filetype=obj", source).stdout_bytes)
        assert elf.contents(elf.find(".text")) == b"\x08\xffbc"


@pytest.mark.parametrize(
    "flags",
    [
        "-mcpu=gfx900 -output-asm-variant=1",
        "-mcpu=gfx900 -n",
        "-mcpu=gfx900 -arch=x86-64",
        "-mcpu=gfx900 -defsym A",
        "-mcpu=gfx900 --amdhsa-code-object-version=3",
        "-mcpu=gfx900 -disassemble -filetype=obj",
        "-mcpu",
        "",
    ],
)
def test_wrong_usage(flags):
    assert mc(flags, "s_nop 0").exit_code == 2


@pytest.mark.parametrize(
    ("flags", "source", "message"),
    [
        ("-mcpu=gfx9000", "", "did you mean gfx900"),
        ("-mcpu=gfx900 -mattr=+oops", "", "unknown feature 'oops'"),
        ("-mcpu=gfx900 -triple=r600", "", "unsupported triple"),
        ("-mcpu=gfx900", '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"', "the options give"),
        ("-mcpu=gfx900 -arch=amdgcn", ".amdgpu_metadata\n.end_amdgpu_metadata", "needs -triple"),
        ("-mcpu=gfx900 -filetype=obj", "s_nop 0\ns_nope", "<stdin>:2:1: error"),
        ("-mcpu=gfx900 -filetype=null", "s_branch nowhere", "undefined symbol nowhere"),
        ("-mcpu=gfx900 -disassemble", "0x00 0x100", "<stdin>:1:6: error: expected a byte"),
    ],
)
def test_bad_input_leaves_the_output_alone(tmp_path, flags, source, message):
    (output := tmp_path / "out").write_text("before")
    result = mc(f"{flags} -o {output}", source)
    assert (result.exit_code, output.read_text()) == (1, "before")
    assert message in result.stderr


def test_a_bad_word_in_brackets_ends_its_group_and_fails():
    result = mc("-mcpu=gfx1100 -disassemble", "[0xff,0xff,0xff,0xff,0,0,0x80,0xbf] 1,0,0x80,0xbf")
    assert (result.exit_code, result.stdout) == (1, "\ts_nop 1\n")


@pytest.mark.parametrize(
    ("flags", "status", "printed"),
    [("", 0, "warning"), ("--fatal-warnings", 1, "error"), ("-no-warn --fatal-warnings", 0, "")],
)
def test_warnings_can_be_fatal_or_silent(flags, status, printed):
    result = mc(f"-mcpu=gfx900 {flags}", '.warning "careful"')
    assert (result.exit_code, result.stderr.split(": ")[1:2]) == (status, [printed] if printed else [])


@pytest.mark.parametrize(
    ("flags", "processor"),
    [
        ("-triple=amdgpu-amd-amdhsa -mcpu=gfx942", "gfx942"),
        ("-triple=amdgpu9.0a-amd-amdhsa", "gfx90a"),
        ("-triple=amdgpu10.3--amdhsa", "gfx10-3-generic"),
        ("-triple=amdgpu11-amd-amdhsa -mcpu=gfx1100", "gfx1100"),
    ],
)
def test_the_triples_of_newer_llvm(flags, processor):
    source = f'.amdgcn_target "amdgcn-amd-amdhsa--{processor}"'
    assert mc(flags, source).stdout.endswith(f'{processor}"\n')


def test_comments_and_integer_division_are_as_in_llvm_mc():
    source = "v_mul_f32 v0, 1/2, v1\nv_writelane_b32 v11, s1, 32  // 000000000000: D761000B 042D4001"
    plain = "v_mul_f32 v0, 0, v1\nv_writelane_b32 v11, s1, 32"
    assert (
        mc("-mcpu=gfx1030 -show-encoding", source).stdout == mc("-mcpu=gfx1030 -show-encoding", plain).stdout
    )


def test_version():
    assert "LLVM version 22" in mc("-version").stdout
