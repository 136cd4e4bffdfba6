"""What SASS in `.kernel` blocks computes, and what is refused."""

import numpy as np
import pytest

import gpuasm
from gpuasm.nvidia.binary import attributes
from gpuasm.nvidia.binary.lift import Cubin
from gpuasm.nvidia.isa.targets import PROCESSORS


def build(text, arch="sm_90"):
    """It says nothing, and its exact source gives it back."""
    messages = []
    module = gpuasm.build(text, arch=arch, warn=messages.append)
    assert not messages
    assert gpuasm.build(module.disasm()).data == module.data
    return module


def kernel(body, around=""):
    return f"{around}\n.kernel k\n.param out, ptr\n.reg p[2]\n{body}\nEXIT ;\n.end_kernel\n"


def results(module, count, **launch):
    out = np.zeros(count, np.uint32)
    module.run("k", **{"grid": 1, "block": 1} | launch, args=[out])
    return out.tolist()


@pytest.mark.parametrize("arch", PROCESSORS)
def test_the_names_and_the_memory_of_each_target(arch):
    store = "STG.E.SYS [p + {}], x ;" if arch < "sm_80" and len(arch) == 5 else "STG.E [p.64 + {}], x ;"
    loads = [f"LDC x, {name}.{axis} ;" for name in ("block_dim", "grid_dim") for axis in "xyz"]
    loads += ["LDC x, c[0x3][table + 4] ;", "STL [R1 + second], x ; MOV x, 0 ; LDL x, [R1 + second] ;"]
    loads += ["STS [rest + 4], x ; IADD3 x, x, 1, RZ ; STS [first], x ; LDS x, [rest + 4] ;"]
    body = (
        ".shared rest, dynamic\n.shared first, 4\n.local pad, 4\n.local second, 4\n.reg x\nLDC.64 p, out ;\n"
    )
    body += "\n".join(f"{load}\n{store.format(4 * index)}" for index, load in enumerate(loads))
    module = build(kernel(body, ".constant table\n.long 7, 8\n.end_constant"), arch)
    assert results(module, 9, grid=(4, 5, 6), block=(1, 2, 3), shared=8) == [1, 2, 3, 4, 5, 6, 8, 8, 8]


FUNCTIONS = """
.device start
    .long 5
.end_device
.device total, 4
.device pointers
    .quad twice
.end_device

.function twice
    .reg x = R4, back[2] = R20, t
    MOV R40, x ;
    IADD3 t, x, R40, RZ ;
    MOV x, t ;
    BAR.SYNC 0x3 ;
    RET.ABS.NODEC back 0x0 ;
.end_function

.macro call target
    MOV R20, 32@lo(1f) ;
    MOV R21, 32@hi(1f) ;
    CALL.ABS.NOINC \\target ;
1:
.endm
.macro address name
    MOV p[0], 32@lo(\\name) ;
    MOV p[1], 32@hi(\\name) ;
.endm
"""


@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_functions_and_variables(arch):
    body = """
        .reg x = R4, kept, function[2]
        address start
        LDG.E x, [p.64] ;
        MOV kept, x ;
        call twice
        address pointers
        LDG.E.64 function, [p.64] ;
        call function
        address total
        LDG.E R5, [p.64] ;
        IADD3 x, x, kept, R5 ;
        LDC.64 p, out ;
        STG.E [p.64], x ;
    """
    module = build(kernel(body, FUNCTIONS) + ".kernel other\nEXIT ;\n.end_kernel", arch)
    assert results(module, 1) == [25]
    caller, other = (each for each in Cubin(module.data).routines if each.is_kernel)
    assert (caller.limits["R"], caller.barriers, other.limits["R"], other.barriers) == (43, 4, 4, 0)


def test_a_subroutine_and_a_jump_table():
    body = """
        .reg x, case[2], back[2]
        .jump_table cases, .Lfirst, .Lsecond
        S2R x, SR_TID.X ;
        LDC.64 p, out ;
        IMAD.WIDE.U32 p, x, 4, p ;
        IMAD.SHL.U32 x, x, 4, RZ ;
        LDC case[0], c[0x2][x + cases] ;
        SHF.R.S32.HI case[1], RZ, 0x1f, case[0] ;
        BRX case k - 1f ; 1:
    .Lfirst:
        MOV x, 10 ;
        MOV back[0], .Lsecond ;
        MOV back[1], 0 ;
        CALL.REL.NOINC `(.Ldouble) ;
    .Lsecond:
        STG.E [p.64], x ;
        EXIT ;
    .Ldouble:
        IADD3 x, x, x, RZ ;
        RET.REL.NODEC back `(k) ;
    """
    assert results(build(kernel(body)), 2, block=2) == [20, 4]


@pytest.mark.parametrize("arch", ["sm_86", "sm_90"])
def test_the_descriptor_is_loaded_only_for_a_line_that_lacks_one(arch):
    def mnemonics(body):
        return build(kernel(f"LDC.64 p, out ;\n{body}"), arch).program()["k"].mnemonics[:3]

    assert mnemonics("STG.E [p.64], RZ ;") == ["ULDC", "LDC", "STG"]
    assert mnemonics("ULDC.64 UR8, c[0x0][0x118] ;\nSTG.E desc[UR8][p.64], RZ ;") == ["LDC", "ULDC", "STG"]
    # It keeps clear of the uniform registers that the kernel names.
    body = (
        "LDC.64 p, out ;\nUMOV UR4, 3 ;\nUMOV UR0, 4 ;\nMOV R8, UR4 ;\nMOV R9, UR0 ;\nSTG.E.64 [p.64], R8 ;"
    )
    module = build(kernel(body), arch)
    load = module.program()["k"].lines[0].instruction
    assert not load.regs_write & {"UR0", "UR4"}
    assert results(module, 2) == [3, 4]


def test_a_line_keeps_its_own_prefix():
    first = build(kernel("[B------:R-:W-:Y:S09] MOV R0, 1 ;")).program()["k"].lines[0]
    assert (first.instruction.control.stall, first.instruction.control.yields) == (9, True)


def test_a_kernel_that_trades_registers_declares_its_own_count():
    body = "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xe8 ;\nMOV R200, RZ ;"
    (routine,) = Cubin(build(kernel(f".max_registers 128\n{body}"), "sm_90a").data).routines
    assert routine.limits["R"] == 128
    assert routine.attribute(attributes.REG_RECONFIG)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (kernel("MOV R0, v ;", ".device v, 4"), r"the address of v has 64 bits; write 32@lo\(v\)"),
        (kernel("MOV R0, 32@lo(t) ;", ".constant t, 4"), r"t is a constant.*c\[0x3\]\[t\]"),
        (kernel("BRA `(f) ;", ".function f\nEXIT ;\n.end_function"), "f is outside this block"),
        (kernel("CALL.ABS.NOINC `(k) ;"), "k is a kernel"),
        (kernel("MOV R0, 32@lo(nowhere) ;"), "undefined symbol nowhere"),
        (kernel("", ".constant t, 70000"), "the constants pass the limit of 65536"),
        (kernel("", "NOP ;"), "2:1: error: this stands outside any .kernel"),
        (kernel("LDG.E R0, [q.64] ;"), "q is not declared"),
        (kernel(".byte 1"), "no whole number of instructions"),
        (kernel(".jump_table t, k"), "no BRX follows"),
        (kernel("USETMAXREG.DEALLOC.CTAPOOL 0x28 ;"), "max_registers must give its count"),
        (kernel("MOV R0, R7 ;"), "R7, which nothing has written"),
        (kernel("LDC R0, out + 8 ;"), r"\[parameters\]|\[constant-bank\]"),
        (kernel("STL [RZ], RZ ;"), "has no stack frame"),
        (kernel("").replace("EXIT", "MOV R0, 1"), "past-end"),
        (kernel("") + ".relocatable", "must come before every block"),
        (kernel("--:-:1:-:2 MOV R0, RZ ;"), r"here it is written \[B------:R-:W0:-:S02\]"),
    ],
)
def test_errors(text, cause):
    with pytest.raises(gpuasm.AsmError, match=cause):
        gpuasm.build(f".target sm_90a\n{text}")
