"""Code that no symbol covers is a function of its own, unless it is the rest of a kernel."""

import re

import pytest

import gpuasm
from gpuasm.amd.binary.lift import LiftedCodeObject

WAIT = "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)\n"
CALLEES = (
    f".Lsmall: {WAIT}v_mov_b32 v1, 1\ns_setpc_b64 s[30:31]\n"
    f"{WAIT}s_cbranch_scc0 1f\ns_setpc_b64 s[30:31]\n1: v_mov_b32 v30, 2\ns_setpc_b64 s[30:31]\n"
)
CALL = (
    "s_getpc_b64 s[4:5]\n1: s_add_u32 s4, s4, lit(.Lsmall - 1b)\ns_addc_u32 s5, s5, lit(-1)\n"
    "s_swappc_b64 s[30:31], s[4:5]\ns_endpgm\n"
)


def kernel(name, code, after="", size=None):
    return (
        f".text\n.p2align 8\n.globl {name}\n.type {name},@function\n{name}:\n{code}"
        f".size {name}, {f'. - {name}' if size is None else size}\n{after}.rodata\n.p2align 6\n"
        f".amdhsa_kernel {name}\n.amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 32\n.end_amdhsa_kernel\n"
    )


def build(*parts):
    module = gpuasm.build('.amdgcn_target "amdgcn-amd-amdhsa--gfx900"\n' + "".join(parts), check=False)
    assert gpuasm.build(module.disasm()).data == module.data
    return module


def counts_with_v19(text):
    assert text.count("v1, 1\n") == 1
    return [each.registers for each in gpuasm.build(text.replace("v1, 1\n", "v19, 1\n")).kernels]


def starts(module):
    return [function.start for function in LiftedCodeObject(module.data).functions]


@pytest.mark.parametrize("padding", ["", "s_nop 0\n.long 0\n"])
def test_each_function_past_a_kernel_counts_for_the_kernels_that_call(padding):
    module = build(kernel("plain", "s_endpgm\n", padding + CALLEES), kernel("caller", CALL))
    first = 12 if padding else 4
    assert starts(module) == [0, first, first + 12, 256]
    assert re.findall(r"\.registers.*vgprs=(\d+)", module.disasm()) == ["2", "31"]
    assert counts_with_v19(module.disasm()) == [4, 20]


def test_padding_before_the_first_symbol_has_no_end_to_miss():
    text, warnings = build("s_nop 0\n", kernel("plain", "s_endpgm\n")).disasm(), []
    gpuasm.build(text, warn=warnings.append)
    assert ".open_end" not in text
    assert warnings == []


def test_functions_before_the_first_symbol():
    module = build(CALLEES, kernel("caller", CALL))
    assert starts(module) == [0, 12, 256]
    assert counts_with_v19(module.disasm()) == [20]


@pytest.mark.parametrize("end", ["s_trap 2\n", "s_cbranch_scc0 1f\ns_endpgm\n1:\n"])
def test_a_function_after_a_kernel_whose_end_is_never_reached(end):
    assert counts_with_v19(build(kernel("plain", end, CALLEES), kernel("caller", CALL)).disasm())[1] == 20


def test_new_code_past_a_kernel_counts_for_the_kernels_that_call():
    text = build(kernel("plain", "s_endpgm\n", CALLEES), kernel("caller", CALL)).disasm()
    text = re.sub(r"\.registers vgprs.*", "", text).replace("v30", "v2")
    assert counts_with_v19(text)[1] == 20


@pytest.mark.parametrize(
    ("code", "size"),
    [
        ("s_endpgm\n", 0),
        ("s_mov_b32 s0, 0\n", 4),
        ("s_mov_b32 s0, 0x7ffe0281\n", 4),
        (f"s_mov_b32 s0, 0\n{WAIT}", 4),
        (f"s_cbranch_scc0 1f\ns_endpgm\n1: {WAIT}", 8),
        ("s_cbranch_scc0 1f\ns_endpgm\ns_mov_b32 s0, 0\n1:\n", 8),
    ],
)
def test_a_kernel_whose_size_is_too_small_keeps_its_code(code, size):
    module = build(
        kernel("short", f"{code}v_mov_b32 v1, 1\ns_endpgm\n", size=size), kernel("k", "s_endpgm\n")
    )
    assert starts(module) == [0, 256]
    assert counts_with_v19(module.disasm()) == [20, 4]


def test_a_kernel_that_runs_into_a_function_counts_it():
    assert counts_with_v19(build(kernel("short", "s_mov_b32 s0, 0\n", CALLEES)).disasm()) == [20]


@pytest.mark.parametrize("branch", ["s_branch tail\n", "s_cbranch_scc0 tail\ns_endpgm\n"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_kernel_that_branches_to_a_function_counts_it(branch, order):
    tail = ".text\n.type tail,@function\ntail: v_mov_b32 v1, 1\ns_endpgm\n.size tail, . - tail\n"
    plain = kernel("plain", "1: s_cbranch_scc0 2f\ns_endpgm\n2: s_branch 1b\n")
    module = build(*[kernel("jumper", branch), tail][::order], plain)
    assert counts_with_v19(module.disasm()) == [20, 4]


def test_the_other_styles_and_the_checker():
    module = build(kernel("plain", "s_endpgm\n", CALLEES.replace("v1,", "v9,")), kernel("caller", CALL))
    assert re.findall(r"<(.*)>:", module.disasm("vendor")) == ["plain", "caller"]
    alone = gpuasm.build(module.disasm("llvm", "caller"), check=False)
    assert [each.name for each in alone.kernels] == ["caller"]
    assert "v_mov_b32_e32 v9, 1" in alone.disasm()
    (finding,) = module.check()
    assert finding.kernel == "caller"
    assert "may lead to .text+0x4, which uses v9" in finding.message
