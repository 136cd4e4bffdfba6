"""Lines pasted from the vendors' listings and profilers assemble as they are."""

import pytest

from gpuasm import ISA, AsmError, AsmWarning, TargetError
from gpuasm.nvidia.isa import targets as nvidia
from gpuasm.source.code import read_code
from gpuasm.source.target import declared_target

SASS = {
    "nvdisasm": """
        .headerflags    @"EF_CUDA_TEXMODE_UNIFIED EF_CUDA_SM90"
//--------------------- .text.k --------------------------
        .section        .text.k,"ax",@progbits
        .align  128
        .global         k
        .type           k,@function
        .size           k,(.L_x_1 - k)
        .other          k,@"STO_CUDA_ENTRY STV_DEFAULT"
k:
.text.k:
        /*0000*/                   FADD R0, R1, -1.5 ;
.L_x_0:
        /*0010*/              @!P0 BRA `(.L_x_0) (*"BRANCH_TARGETS .L_x_0"*);
        /*0020*/                   EXIT ;      // |  1 : |
.L_x_1:
""",
    "cuobjdump": """
Fatbin elf code:
================
arch = sm_90
code version = [1,8]
host = linux
compile_size = 64bit

        code for sm_90
        .target sm_90

                Function : _Z1kPf
        .headerflags    @"EF_CUDA_SM90"
        /*0000*/                   FADD R0, R1, -1.5 ;     /* 0xbfc0000001007421 */
                                                           /* 0x000fe20000000000 */
        /*0010*/              @!P0 BRA 0x10;               /* 0xfffffffc00fc8947 */
                                                           /* 0x000fc0000383ffff */
        /*0020*/                   EXIT  &req={0}  ?WAIT5_END_GROUP;
                ..........
""",
    "Nsight Compute": "1\t00007f3a 5c0a1200\t      FADD R0, R1, -1.5\n"
    "2\t0x7f3a5c0a1210\t@!P0  BRA 0x10\n"
    "ffffa0c1 5c0a1220  EXIT\n",
    "cuda-gdb": """Dump of assembler code for function _Z1kPf:
   0x00007fffd7043e00 <+0>:     FADD R0, R1, -1.5
=> 0x00007fffd7043e10 <+16>:    @!P0 BRA 0x10
   0x00007fffd7043e20 <+32>:    EXIT
End of assembler dump.
""",
    "Compiler Explorer": """void scale<float, 2>(float*, std::size_t):
 FADD R0, R1, -1.5
.L_x_0:
 @!P0 BRA `(.L_x_0)
 EXIT
ns::other(int) const:
""",
    "a web page": "FADD\u00a0R0,\u00a0R1, -1.5\u00a0;\n\u00a0\u00a0@!P0 BRA 0x10\nEXIT",
}
AMD = {
    "llvm-objdump": """
k.co:\tfile format elf64-amdgpu

Disassembly of section .text:

0000000000001600 <k>:
\ts_load_dword s0, s[4:5], 0x4     // 000000001600: C0020002 00000004
\ts_cbranch_execz 0                // 000000001608: BF880000 <k+0xc>

000000000000160c <L0>:
\ts_endpgm                         // 00000000160C: BF810000
""",
    "Compiler Explorer": """k(float*):                 ; @k(float*)
        s_load_dword s0, s[4:5], 0x4
        s_cbranch_execz .LBB0_2
.LBB0_2:
        s_endpgm
""",
    "llvm-mc": "\ts_load_dword s0, s[4:5], 0x4 ; encoding: [0x02,0x00]\n\ts_cbranch_execz 0\n\ts_endpgm\n",
}


@pytest.mark.parametrize("tool", SASS)
def test_sass(tool):
    isa = ISA("sm_90")
    texts = [each.text for each in isa.decode(isa.asm(SASS[tool]))]
    assert texts == ["FADD R0, R1, -1.5", "@!P0 BRA 0x10", "EXIT"]


@pytest.mark.parametrize("tool", AMD)
def test_amd(tool):
    assert ISA("gfx900").asm(AMD[tool]) == bytes.fromhex("020002c0 04000000 000088bf 000081bf")


def test_zeros_that_were_left_out_are_a_warning():
    with pytest.warns(AsmWarning, match="left out zeros"):
        assert ISA("gfx900").asm("\ts_endpgm\n\t\t...") == bytes.fromhex("000081bf")


def test_an_error_points_past_the_address():
    with pytest.raises(AsmError) as caught:
        ISA("sm_90").asm("0x7f3a5c0a1210  FADDD R0, R1, R2")
    assert (caught.value.column, caught.value.message[:27]) == (17, "unknown instruction 'FADDD'")


@pytest.mark.parametrize("line", ["0x1234", "12 34", "FADD R0, R1, R2 extra", "MOV R0, f(x):", "s_nop 0"])
def test_other_text_is_still_an_error(line):
    with pytest.raises(AsmError):
        ISA("sm_90").asm(line)


def test_each_function_of_cuobjdump_counts_its_addresses_from_zero():
    isa, function = ISA("sm_90"), "\t\tFunction : k\n/*0000*/ NOP ;\n/*0010*/ @P0 BRA 0x0 ;\n"
    code = isa.asm(function * 2)
    assert [each.text for each in isa.decode(code)][1::2] == ["@P0 BRA 0x0", "@P0 BRA 0x20"]


def test_a_demangled_name_is_a_label_in_an_operand_too():
    text = (
        "k(int*):\nCALL.REL.NOINC `($k(int*)$f<int>(int))\n$k(int*)$f<int>(int):\nRET.REL.NODEC R2 `(k(int*))"
    )
    assert ISA("sm_90").asm(text) == ISA("sm_90").asm("CALL.REL.NOINC 0x10\nRET.REL.NODEC R2 0x0")


def test_a_symbol_may_have_no_address_before_it():
    assert ISA("gfx900").asm("<leaf>:\ns_branch leaf") == ISA("gfx900").asm("s_branch -1")


def cuobjdump(isa, source):
    """The listing of a source, with both of its comments on each line."""
    lines = []
    for each in isa.decode(isa.asm(source)):
        low, high = (int.from_bytes(each.bytes[at : at + 8], "little") for at in (0, 8))
        lines.append(
            f"  /*{each.address:04x}*/  {each.text} ;  /* {low:#018x} */\n      /* {high:#018x} */\n"
        )
    return lines


def objdump(isa, source):
    lines = []
    for each in isa.decode(isa.asm(source)):
        words = " ".join(each.bytes[at : at + 4][::-1].hex().upper() for at in range(0, each.size, 4))
        lines.append(f"\t{each.text}   // {each.address + 0x1600:012X}: {words}\n")
    return lines


LOAD = "[B-1----:R-:W3:-:S02] LDG.E R0, [R2.64] {desc=UR8}"
LOOP = f"[B------:R-:W-:-:S01] MOV R1, RZ\ntop: {LOAD}\nNEW\n[B---3--:R-:W-:Y:S07] @P0 BRA `(top)"


@pytest.mark.parametrize(
    "retype", [str, str.lower, lambda text: text.replace(" ", "\u00a0").replace("\n", "\r\n")]
)
def test_an_encoding_gives_scheduling_and_hidden_bits(retype):
    isa, source = ISA("sm_80"), LOOP.replace("NEW", "")
    assert isa.asm(retype("".join(cuobjdump(isa, source)))) == isa.asm(source)


def test_an_encoding_serves_a_branch_to_a_label():
    isa = ISA("sm_80")
    first, load, branch = cuobjdump(isa, LOOP.replace("NEW", ""))
    listing = f"{first}top:\n{load}NOP\n{branch.replace('0x10 ;', '`(top) ;')}"
    assert isa.asm(listing) == isa.asm(LOOP.replace("NEW", "NOP"))


@pytest.mark.parametrize(
    ("old", "new", "meant"),
    [
        ("R0", "R5", "LDG.E R5, [R2.64]"),
        ("LDG", "[B------:R-:W1:-:S04] LDG", "[B------:R-:W1:-:S04] LDG.E R0, [R2.64]"),
    ],
)
def test_an_edited_line_loses_its_encoding(old, new, meant):
    isa = ISA("sm_80")
    assert isa.asm(cuobjdump(isa, LOAD)[0].replace(old, new) + "EXIT") == isa.asm(meant + "\nEXIT")


def test_an_encoding_gives_bits_that_llvm_drops():
    line = "v_writelane_b32 v11, s1, 32  // 000000000000: D761000B 042D4001"
    assert ISA("gfx1030").asm(line) == bytes.fromhex("0b0061d701402d04")


@pytest.mark.parametrize(
    ("arch", "lister", "template", "filler"),
    [
        ("sm_80", cuobjdump, "{0}\n@P0 BRA `(out)\n{0}\nNEW\n{0}\nout: EXIT", "NOP"),
        ("gfx900", objdump, "{0}\ns_cbranch_scc1 out\n{0}\nNEW\n{0}\nout: s_endpgm", "s_nop 0"),
    ],
)
def test_a_listed_branch_follows_its_target(arch, lister, template, filler):
    isa, source = ISA(arch), template.format(filler)
    lines = lister(isa, source.replace("NEW", ""))
    assert isa.asm("".join([*lines[:3], filler + "\n", *lines[3:]])) == isa.asm(source.replace("NEW", filler))
    assert isa.asm("".join(lines[:3] + lines[4:])) == isa.asm(source.replace(f"NEW\n{filler}", ""))
    for unclear in ([*lines[:4], filler + "\n", lines[4]], [*lines[:3], lines[4], lines[3]]):
        with pytest.raises(AsmError, match="give the target a label"):
            isa.asm("".join(unclear))


def test_a_branch_without_its_encoding_must_stay_on_its_target():
    listing = "/*0000*/ @P0 BRA 0x20 ;\nNOP ;\n/*0010*/ NOP ;\n/*0020*/ EXIT ;"
    with pytest.raises(AsmError, match="listed at this target lies elsewhere"):
        read_code(nvidia.codec("sm_90"), listing).finish()


def test_addresses_tell_how_many_zeros_were_left_out():
    listing = "\ts_endpgm  // 000000001600: BF810000\n\t\t...\n\n0000000000001610 <b>:\n\ts_nop 0"
    assert ISA("gfx900").asm(listing) == bytes.fromhex("000081bf") + bytes(12) + bytes.fromhex("000080bf")


FATBIN = """
member a.a:k.o:

Fatbin elf code:
================
arch = sm_{0}
has debug info
compressed

\tcode for sm_{0}
\t.target\tsm_{0}

\t\tFunction : k
        /*0000*/ MOV R0, {0} ;

Fatbin ptx code:
================
ptxasOptions = -O3
.version 8.0
"""


def test_one_target_is_taken_from_the_listing_of_a_fatbin():
    listing = FATBIN.format(80) + FATBIN.format(90) * 2
    assert declared_target(listing.encode()) is None
    assert ISA("sm_90").asm(listing) == ISA("sm_90").asm("MOV R0, 90\n" * 2)
    with pytest.raises(TargetError, match="code for sm_80 and sm_90, but none for sm_86"):
        ISA("sm_86").asm(listing)


TABLES = """
64-bit ELF: type=ET_EXEC, ABI=8, sm={0}, toolkit=13.0, flags=0x9005a04
Sections:
.target sm_{0}

\tcode for sm_{0}
        /*0000*/ MOV R0, {0} ;

symbols:
FUNC          GLOBAL  DEFAULT    ENTRY       k
"""


def test_the_tables_of_cuobjdump_are_left_out():
    listing = TABLES.format(80) + TABLES.format(90)
    assert declared_target(listing.encode()) is None
    assert ISA("sm_90").asm(listing) == ISA("sm_90").asm("MOV R0, 90")


@pytest.mark.parametrize("tab", ["\t", "\xa0 \xa0 "])
def test_the_data_sections_of_nvdisasm_are_left_out(tab):
    data = f'{tab}.section{tab}.nv.info,"",@"SHT_CUDA_INFO"\n{tab}.word index@(k)\n'
    code = f'{tab}.section{tab}.text.k,"ax",@progbits\nEXIT ;\n'
    listing = f'{tab}.elftype @"ET_EXEC"\n{data}{code}{data}'
    assert [each.text for each in ISA("sm_90").decode(ISA("sm_90").asm(listing))] == ["EXIT"]
    with pytest.raises(AsmError, match="bare code has one section"):
        ISA("sm_90").asm(data)


def test_the_target_line_of_llvm_objdump_is_checked():
    line = '\t.amdgcn_target "amdgpu-amd-amdhsa-unknown-gfx90a:xnack-"\n'
    assert ISA("gfx90a").asm(line) == b""
    with pytest.raises(AsmError, match="is for gfx90a, but the target is gfx900"):
        ISA("gfx900").asm(line)


@pytest.mark.parametrize(
    ("code", "prefix"), [("--:-:1:-:2", "[B------:R-:W0:-:S02]"), ("21:6:-:y:f", "[B0----5:R5:W-:Y:S15]")]
)
def test_the_notation_of_maxas_is_translated_in_its_error(code, prefix):
    with pytest.raises(AsmError) as caught:
        ISA("sm_80").asm(f"{code}    LDG.E R0, [R2.64];")
    assert caught.value.message.endswith(prefix)
