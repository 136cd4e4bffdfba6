"""What `diff` sees of the code and the data that a function reaches."""

from pathlib import Path

import pytest

import gpuasm

SASS = (Path(__file__).parents[3] / "examples" / "cuda" / "kernels.sm_90.s").read_text()
ADDRESS = "s_getpc_b64 s[4:5] | .Lhere: {}s_add_u32 s4, s4, f - .Lhere | s_addc_u32 s5, s5, -1"
LOADED = "s_load_dwordx2 s[4:5], s[0:1], 0 | s_waitcnt lgkmcnt(0)"
CALL = "s_swappc_b64 s[30:31], s[4:5]"


def module(kernel, f="v_mov_b32 v0, 1", g="v_mov_b32 v0, 2"):
    """The kernel `k`, behind the functions `f` and `g`. Lines are parted by ` | `."""
    text = (
        f".text | .type f,@function | f: {f} | s_setpc_b64 s[30:31]"
        f" | .type g,@function | g: {g} | s_setpc_b64 s[30:31]"
        f" | .globl k | .p2align 8 | .type k,@function | k: {kernel} | s_endpgm | .rodata | .p2align 6"
        " | .amdhsa_kernel k | .amdhsa_next_free_vgpr 16 | .amdhsa_next_free_sgpr 32"
        " | .amdhsa_user_sgpr_kernarg_segment_ptr 1 | .end_amdhsa_kernel"
    )
    return gpuasm.build(text.replace(" | ", "\n"), arch="gfx900", check=False, warn=lambda message: None)


def reason(old, new, name="k"):
    (found,) = gpuasm.diff(old, new, kernels=name)
    return found.reason


@pytest.mark.parametrize("count", [1, 30, 300])
def test_a_call_is_followed_however_far_its_address_is_computed(count):
    nops = "s_nop 0 | " * count
    near = module(f"{ADDRESS.format('')} | {CALL}")
    far = module(f"{ADDRESS.format(nops)} | {nops}{CALL}", g="v_mov_b32 v0, 3")
    assert reason(near, far) is None


@pytest.mark.parametrize(
    "kernel",
    [
        f"{LOADED} | {CALL}",
        f"{LOADED} | s_cbranch_scc1 1f | {ADDRESS.format('')} | 1: {CALL}",
        f"{ADDRESS.format('')} | s_add_u32 s4, s4, 8 | {CALL}",
    ],
    ids=["loaded", "loaded on one path", "changed on the way"],
)
def test_a_call_through_a_pointer_may_lead_to_any_function(kernel):
    assert reason(module(kernel), module(kernel, g="v_mov_b32 v0, 3")) == "it may call g, which is different"


def test_a_function_may_inherit_unfinished_stores():
    body = "ds_write_b32 v0, v0"
    waiting = module("s_nop 0", f=f"s_waitcnt vmcnt(0) | {body}")
    assert "no longer waits" in reason(waiting, module("s_nop 0", f=body), "f")
    assert reason(module(f"s_waitcnt vmcnt(0) | {body}"), module(body)) is None


def test_a_callee_may_leave_stores_unfinished():
    kernel = f"{ADDRESS.format('')} | {CALL} | {{}}s_barrier"
    waiting, hasty = (module(kernel.format(wait)) for wait in ("s_waitcnt vmcnt(0) | ", ""))
    assert "`s_barrier`" in reason(waiting, hasty)
    assert reason(hasty, waiting) is None


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("LDC R20, c[0x3][0x0]", "there is a change in its module's data"),
        ("LDC.64 R20, c[0x0][0xd0]", "there is a change in its module's data"),
        ("LDC.64 R20, c[0x0][0x210]", None),
    ],
    ids=["its bank", "the bank's generic address", "a parameter"],
)
def test_a_constant_variable_matters_to_code_that_can_reach_it(line, expected):
    def built(value):
        text = SASS.replace("\nsaxpy:\n", f"\nsaxpy:\n{line} ;\n")
        text += f"\n.section .nv.constant3, flags=alloc, align=4\n.long {value}\n"
        return gpuasm.build(text, check=False, warn=lambda message: None)

    assert reason(built(1), built(2), "saxpy") == expected
