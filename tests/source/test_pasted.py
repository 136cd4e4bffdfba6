"""Lines pasted from the vendors' listings and profilers assemble as they are."""

import pytest

from gpuasm import ISA, AsmError, AsmWarning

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
    assert isa.asm(SASS[tool]) == isa.asm("FADD R0, R1, -1.5\n@!P0 BRA 0x10\nEXIT")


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
