"""What AMD code in `.kernel` blocks computes, and what is refused."""

import numpy as np
import pytest

import gpuasm
from gpuasm.amd.binary.lift import LiftedCodeObject

TARGETS = ["gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1100, +wavefrontsize64", "gfx1200"]


def build(text, target="gfx942"):
    """It says nothing, and its exact source gives it back."""
    messages = []
    module = gpuasm.build(f".target {target}\n{text}", warn=messages.append)
    assert not messages
    assert gpuasm.build(module.disasm()).data == module.data
    return module


def kernel(body, around=""):
    start = ".kernel k\n.param out, ptr\n.ureg p[2]\ns_load_dwordx2 p, kernarg, out"
    return f"{around}\n{start}\n{body}\ns_endpgm\n.end_kernel\n"


@pytest.mark.parametrize("target", TARGETS)
def test_every_name_holds_its_value(target):
    """Each thread stores its six ids at the place that they and the sizes give."""
    ids = [f"{name}.{axis}" for name in ("workgroup_id", "workitem_id") for axis in "zyx"]
    sizes = [f"{name}.{axis}" for name in ("grid_dim", "block_dim") for axis in "zyx"]
    body = ".reg at, x\nv_mov_b32 at, 0\n"
    for index, size in zip(ids, sizes, strict=True):
        body += f"v_mov_b32 x, {index}\nv_mad_u32_u24 at, {size}, at, x\n"
    body += "v_mul_u32_u24 at, 24, at\n"
    for number, index in enumerate(ids):
        body += f"v_mov_b32 x, {index}\nglobal_store_dword at, x, p offset:{4 * number}\n"
    shape = 2, 3, 4, 3, 5, 7
    out = np.zeros((*shape, 6), np.uint32)
    build(kernel(body), target).run("k", grid=(4, 3, 2), block=(7, 5, 3), args=[out])
    assert np.array_equal(out, np.stack(np.indices(shape), axis=-1))


@pytest.mark.parametrize("target", ["gfx942", "gfx1200"])
def test_an_id_is_enabled_by_another_name_for_it(target):
    body = ".reg row = workitem_id.y, at\nv_lshlrev_b32 at, 2, row\nglobal_store_dword at, row, p"
    out = np.zeros(3, np.uint32)
    build(kernel(body), target).run("k", grid=1, block=(2, 3), args=[out])
    assert out.tolist() == [0, 1, 2]


FUNCTIONS = """
.constant table
    .long 7, 8
.end_constant
.device total, 4

.function twice
    .reg x = v8, t
    v_mov_b32 v40, x
    v_add3_u32 t, x, v40, 0
    v_mov_b32 x, t
    s_setpc_b64 s[30:31]
.end_function

.macro address pair, name
    s_getpc_b64 \\pair
    start = .
    .if .amdgcn.gfx_generation_number >= 12
        s_wait_alu 0xfffe
        s_sext_i32_i16 \\pair[1], \\pair[1]
        s_wait_alu 0xfffe
    .endif
    s_add_u32 \\pair[0], \\pair[0], \\name@rel32@lo + (. + 4 - start)
    s_addc_u32 \\pair[1], \\pair[1], \\name@rel32@hi + (. + 4 - start)
.endm
"""


@pytest.mark.parametrize("target", TARGETS)
def test_functions_data_and_memory(target):
    body = """
        .shared rest, dynamic
        .shared first, 4
        .local pad, 4
        .local second, 4
        .reg x = v8, zero, more
        .ureg where[2], nothing
        v_mov_b32 zero, 0
        address where, table
        global_load_dword x, zero, where offset:4
        s_call_b64 s[30:31], twice
        ds_write_b32 zero, x offset:rest + 4
        ds_write_b32 zero, zero offset:first
        ds_read_b32 x, zero offset:rest + 4
        s_mov_b32 nothing, 0
        scratch_store_dword off, x, nothing offset:second
        scratch_load_dword x, off, nothing offset:second
        address where, total
        global_load_dword more, zero, where
        v_add3_u32 x, x, more, 1
        global_store_dword zero, x, p
    """
    module = build(kernel(body, FUNCTIONS) + ".kernel other\ns_endpgm\n.end_kernel", target)
    out = np.zeros(1, np.uint32)
    module.run("k", grid=1, block=1, args=[out], shared=8)
    assert out[0] == 17
    assert [(each.registers, each.shared_memory, each.local_memory) for each in module.kernels] == [
        (41, 16, 8),
        (1, 0, 0),
    ]


def test_waits_are_inserted_in_blocks_alone_and_written_ones_stay():
    plain = "plain:\ns_load_dword s0, s[0:1], 0\ns_mov_b32 s1, s0\ns_setpc_b64 s[30:31]"
    text = ".target gfx942\n" + kernel(
        "s_waitcnt vmcnt(0)\ns_mov_b32 s9, p[0]", f".type plain,@function\n{plain}"
    )
    program = gpuasm.build(text, check=False).program()
    assert program["k"].mnemonics == ["s_load_dwordx2", "s_waitcnt", "s_waitcnt", "s_mov_b32", "s_endpgm"]
    assert "s_waitcnt" not in program["plain"].mnemonics


def test_accumulators_and_fields_of_the_descriptor():
    body = ".amdhsa_ieee_mode 0\n.threads 8, 8\nv_accvgpr_write_b32 a9, 0\nv_mov_b32 v4, 0"
    (routine,) = LiftedCodeObject(build(kernel(body)).data).routines
    fields, entry = routine.descriptor.fields, routine.metadata
    assert (fields["accum_offset"], fields.get("ieee_mode", 0)) == (8, 0)
    assert (entry[".vgpr_count"], entry[".agpr_count"]) == (18, 10)
    assert (entry[".reqd_workgroup_size"], entry[".max_flat_workgroup_size"]) == ([8, 8, 1], 64)


@pytest.mark.parametrize("target", ["gfx803", "gfx1010", "gfx1250"])
def test_every_prologue_assembles(target):
    names = [f"{name}.{axis}" for name in ("workgroup_id", "workitem_id", "block_dim") for axis in "xyz"]
    body = ".local spare, 4\n" + "".join(f"v_mov_b32 v9, {name}\n" for name in names)
    module = build(kernel(body + "v_mov_b32 v10, 0\nv_mov_b32 v11, 0\nflat_load_dword v9, v[10:11]"), target)
    assert module.kernels[0].local_memory == 4


LLVM_KERNEL = """
.p2align 8
old: s_endpgm
.rodata
.amdhsa_kernel old
.amdhsa_next_free_vgpr 1
.amdhsa_next_free_sgpr 1
.end_amdhsa_kernel
"""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (kernel(".amdhsa_next_free_vgpr 8"), "a .kernel works out .amdhsa_next_free_vgpr"),
        (kernel(".amdhsa_ieee_mode 2"), r"8:19: error: \.amdhsa_ieee_mode is 2"),
        (kernel(".cluster 2"), "no clusters"),
        (kernel("", LLVM_KERNEL), "write every kernel as a .kernel, or none"),
        (kernel("", ".amdhsa_code_object_version 4"), "version 5 or later"),
        (kernel("v_mov_b32 v1, v7"), "v7.*unwritten"),
        (kernel("s_load_dword s9, kernarg, out + 64"), r"\[parameters\]"),
    ],
)
def test_errors(text, cause):
    with pytest.raises(gpuasm.AsmError, match=cause):
        gpuasm.build(f".target gfx900\n\n{text}")


@pytest.mark.parametrize(
    ("text", "cause"), [("s_endpgm", "has no kernel"), (LLVM_KERNEL, "no .amdgpu_metadata")]
)
def test_a_module_that_cannot_be_launched_says_so(text, cause):
    with pytest.warns(gpuasm.AsmWarning, match=cause):
        gpuasm.build(text, arch="gfx900")


@pytest.mark.parametrize(
    ("target", "body", "cause"),
    [
        ("gfx942", "s_mov_b32 s2, 0\nv_mov_b32 v1, workgroup_id.x", "s2, which holds workgroup_id.x"),
        ("gfx1200", "s_mov_b32 s2, 0\nv_mov_b32 v1, block_dim.x", "s2, which holds block_dim.x"),
        ("gfx900", ".ureg n = s5\ns_mov_b32 n, 0\ns_load_dword n, kernarg, out", "s5, which holds kernarg"),
        ("gfx1100", "v_mov_b32 v1, 0\nv_mov_b32 v2, workitem_id.y", "v1, which holds workitem_id.y"),
        ("gfx942", "1: v_mov_b32 v1, workitem_id.x\nv_mov_b32 v0, 0\ns_branch 1b", "v0, which holds"),
    ],
)
def test_a_provided_name_is_not_overwritten_under_another(target, body, cause):
    with pytest.raises(gpuasm.AsmError, match=f"this overwrites {cause}"):
        build(kernel(body), target)


@pytest.mark.parametrize(
    "body",
    [
        "s_add_u32 workgroup_id.x, workgroup_id.x, 7\nv_mov_b32 x, workgroup_id.x",
        ".ureg id = workgroup_id.x\ns_mov_b32 id, 7\nv_mov_b32 x, workgroup_id.x",
        "s_mov_b32 s2, 0\ns_mov_b32 workgroup_id.x, 7\nv_mov_b32 x, workgroup_id.x",
        "v_add_u32 x, workgroup_id.x, workitem_id.x\ns_mov_b32 s2, 7\nv_add_u32 x, s2, x",
        "s_load_dword s0, kernarg, out\nv_mov_b32 x, 7",
    ],
)
def test_a_provided_register_may_be_written_by_its_name_or_after_its_last_use(body):
    store = "v_mov_b32 zero, 0\nglobal_store_dword zero, x, p"
    out = np.zeros(1, np.uint32)
    build(kernel(f".reg x, zero\n{body}\n{store}")).run("k", grid=1, block=1, args=[out])
    assert out[0] == 7
