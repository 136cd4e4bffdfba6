"""What `diff` proves, what it refuses to, and what it says."""

import re
from functools import cache
from pathlib import Path

import pytest

import gpuasm
from gpuasm.nvidia.binary import attributes

EXAMPLES = Path(__file__).parents[3] / "examples"
SAXPY_SASS = (EXAMPLES / "cuda" / "kernels.sm_90.s").read_text()
BODY = re.search(r"(?s)\nsaxpy:\n(.*?)\n\.L\w+:\n[^\n]*BRA", SAXPY_SASS)[1]
SETUP = "S2R R0, SR_TID.X | S2R R1, SR_TID.Y | ULDC.64 UR4, c[0x0][0x208] | LDC.64 R2, c[0x0][0x218] | "
STORE = " | STG.E desc[UR4][R2.64], "


@cache
def module(lines):
    """A module whose kernel `saxpy` has these lines, which are parted by ` | `. SASS is in capitals."""
    if re.match(r"[@A-Z]", lines):
        text = SAXPY_SASS.replace(BODY, f"{SETUP}{lines} | EXIT".replace(" | ", "\n"))
        return gpuasm.build(text, check=False, warn=lambda message: None)
    text = (
        f".text | .globl saxpy | .p2align 8 | .type saxpy,@function | saxpy: {lines} | s_endpgm | .rodata"
        " | .p2align 6 | .amdhsa_kernel saxpy | .amdhsa_next_free_vgpr 16 | .amdhsa_next_free_sgpr 16"
        " | .amdhsa_user_sgpr_kernarg_segment_ptr 1 | .amdhsa_group_segment_fixed_size 64"
        " | .end_amdhsa_kernel"
    )
    text, schedule = text.replace(" | ", "\n"), "waitcnt" not in lines
    return gpuasm.build(text, arch="gfx900", check=False, schedule=schedule, warn=lambda message: None)


def judged(old, new):
    (found,) = gpuasm.diff(module(old), module(new), kernels="saxpy")
    return found


LOOP = "MOV {0}, 1 | MOV {1}, 2 | 1: IADD3 {0}, {0}, R0, RZ | IMAD {1}, {1}, {2}, RZ"
LOOP += " | ISETP.LT.AND P0, PT, {0}, R1, PT | @P0 BRA `(1b)" + STORE + "{1}"
EITHER = "ISETP.LT.AND P0, PT, R0, R1, PT | @P0 MOV {0}, 1 | @!P0 MOV {0}, 2" + STORE + "{0}"
MAYBE = "ISETP.LT.AND P0, PT, R0, R1, PT | @P0 BRA `(1f) | MOV {0}, 1 | 1: @!P0 STG.E desc[UR4][R2.64], {0}"
MASKED = "v_mov_b32 {0}, 7 | v_cmp_lt_u32 vcc, 5, v0 | s_and_saveexec_b64 s[4:5], vcc | v_mov_b32 {1}, 8"
MASKED += " | s_or_b64 exec, exec, s[4:5] | global_store_dword v0, {2}, s[0:1]"
LOADS = "global_load_dword v1, v0, s[0:1] | global_load_dword v2, v0, s[0:1] offset:4"
GROUP = "NOP | [B------:R-:W0:-:S02] LDGDEPBAR | [B------:R-:W{}:-:S02] LDS R4, [R0] | DEPBAR.LE SB0, 0x1"

EQUIVALENT = {
    "a no-op": ("MOV R4, 1" + STORE + "R4", "NOP | MOV R4, 1 | NOP" + STORE + "R4"),
    "independent lines": ("MOV R4, 1 | MOV R5, 2 | STS [R4], R5", "MOV R5, 2 | MOV R4, 1 | STS [R4], R5"),
    "loads among themselves": ("LDS R4, [R0] | LDS R5, [R1]", "LDS R5, [R1] | LDS R4, [R0]"),
    "two memories": ("STS [R0], R1" + STORE + "R0", "STG.E desc[UR4][R2.64], R0 | STS [R0], R1"),
    "a renamed loop": (LOOP.format("R4", "R5", "R4"), LOOP.format("R9", "R4", "R9")),
    "writes under both values of a guard": (EITHER.format("R1"), EITHER.format("R7")),
    "a register that only one path writes": (MAYBE.format("R4"), MAYBE.format("R6")),
    "a register under a mask": (MASKED.format("v1", "v1", "v1"), MASKED.format("v9", "v9", "v9")),
    "a temporary in a dead register": (
        "v_mov_b32 v1, 1 | v_add_u32 v2, v1, v0 | v_not_b32 v3, v2 | s_branch 1f | 1: ds_write_b32 v0, v3",
        "v_mov_b32 v1, 1 | v_add_u32 v1, v1, v0 | v_not_b32 v1, v1 | s_branch 1f | 1: ds_write_b32 v0, v1",
    ),
    "a wait in two steps": (
        f"{LOADS} | s_waitcnt vmcnt(0) | v_not_b32 v1, v1 | ds_write_b32 v1, v2",
        f"{LOADS} | s_waitcnt vmcnt(1) | v_not_b32 v1, v1 | s_waitcnt vmcnt(0) | ds_write_b32 v1, v2",
    ),
}
DIFFERENT = {
    "a write above a reader of the old value": (
        "IADD3 R4, R0, R1, RZ | FFMA R0, R1, R1, R1 | STS [R4], R0",
        "FFMA R0, R1, R1, R1 | IADD3 R4, R0, R1, RZ | STS [R4], R0",
        r"the `IADD3` at 0x50 now reads R0 from the `FFMA` at 0x40; it was the `S2R` at 0x0$",
    ),
    "a constant": ("MOV R4, 1", "MOV R4, 2", "`MOV R4, 0x2` at 0x40 was `MOV R4, 0x1` at 0x40"),
    "a guard": (EITHER.format("R4"), EITHER.format("R4").replace("@!P0", "@P0"), "at 0x60"),
    "a new line": ("MOV R4, 1", "MOV R4, 1 | STS [R0], R4", r"`STS \[R0\], R4` at 0x50 is new"),
    "a lost line": ("MOV R4, 1 | STS [R0], R4", "MOV R4, 1", "is gone"),
    "a load past a store": ("LDS R4, [R0] | STS [R1], R1", "STS [R1], R1 | LDS R4, [R0]", "shared memory"),
    "a store past a barrier": ("STS [R1], R1 | BAR.SYNC 0x0", "BAR.SYNC 0x0 | STS [R1], R1", "follows"),
    "a vote past a join": ("BSYNC B0 | VOTE.ANY R4, PT, PT", "VOTE.ANY R4, PT, PT | BSYNC B0", "order"),
    "equal only at first": (
        LOOP.format("R4", "R5", "R4").replace("R5, 2", "R5, 1").replace("R4, R0", "R4, R5"),
        LOOP.format("R4", "R5", "R4").replace("R5, 2", "R5, 1").replace("R4, R0", "R4, R4"),
        "the `IADD3` at 0x60 now reads R4",
    ),
    "two kinds of junk": (
        "IADD3 R4, R6, -R6, RZ | MOV R5, R7",
        "IADD3 R4, R6, -R7, RZ | MOV R5, R7",
        "reads",
    ),
    "a branch": (
        MAYBE.format("R4"),
        MAYBE.format("R4").replace("1: ", "") + " | 1: NOP | BSYNC B0",
        "is new",
    ),
    "a new branch": ("MOV R4, 1", "@P0 EXIT | MOV R4, 1", "3 basic blocks, and had 2"),
    "the lanes that were off": (MASKED.format("v1", "v1", "v1"), MASKED.format("v1", "v2", "v2"), "reads v2"),
    "a preset register": ("ds_write_b32 v0, v0", "ds_write_b32 v5, v5", "reads v5"),
    "half of a register": (
        "v_mov_b32 v1, -1 | ds_read_u8_d16 v1, v0 | ds_write_b32 v0, v1",
        "v_mov_b32 v2, -1 | ds_read_u8_d16 v1, v0 | ds_write_b32 v0, v1",
        "reads v1",
    ),
    "the mode": (
        "s_setreg_b32 hwreg(1), s0 | v_exp_f32 v1, v0",
        "v_exp_f32 v1, v0 | s_setreg_b32 hwreg(1), s0",
        "mode",
    ),
    "the wait of a barrier": (
        "ds_write_b32 v0, v0 | s_waitcnt lgkmcnt(0) | s_barrier",
        "ds_write_b32 v0, v0 | s_waitcnt vmcnt(0) | s_barrier",
        "`s_barrier` at .* no longer waits",
    ),
    "a flag that is set before its data": (
        "global_store_dword v0, v0, s[0:1] | s_waitcnt vmcnt(0) | ds_write_b32 v0, v0",
        "ds_write_b32 v0, v0 | s_waitcnt lgkmcnt(0) | global_store_dword v0, v0, s[0:1]",
        "`ds_write_b32` at .* no longer waits",
    ),
    "a scalar load that may finish first": (
        "ds_write_b32 v0, v0 | s_waitcnt lgkmcnt(0) | s_load_dword s2, s[0:1], 0 | s_sendmsg 1",
        "ds_write_b32 v0, v0 | s_load_dword s2, s[0:1], 0 | s_waitcnt lgkmcnt(1) | s_sendmsg 1",
        "no longer waits",
    ),
    "a register that the hardware fills": ("s_mov_b32 s4, ttmp7", "s_mov_b32 s4, ttmp9", "reads ttmp9"),
    "LDS as an operand": (
        "v_mov_b32 v1, src_lds_direct | ds_write_b32 v0, v0",
        "ds_write_b32 v0, v0 | v_mov_b32 v1, src_lds_direct",
        "shared memory",
    ),
    "the bounds of GDS": (
        "s_mov_b32 m0, 4 | s_nop 0 | ds_add_u32 v0, v0 gds",
        "ds_add_u32 v0, v0 gds | s_mov_b32 m0, 4",
        "reads m0",
    ),
    "a move to some lanes": (
        "MOV R4, 1 | MOV R5, 2 | MOV R4, R0, 0x1" + STORE + "R4",
        "MOV R4, 1 | MOV R5, 2 | MOV R5, R0, 0x1" + STORE + "R5",
        "reads R5",
    ),
    "a write past a warpgroup's fence": (
        "MOV R4, 1 | WARPGROUP.ARRIVE",
        "WARPGROUP.ARRIVE | MOV R4, 1",
        "follows",
    ),
    "a count that a DEPBAR relies on": (GROUP.format(0), GROUP.format(5), "signals otherwise"),
    "a missing wait": (
        f"{LOADS} | s_waitcnt vmcnt(0) | v_not_b32 v2, v2",
        f"{LOADS} | s_waitcnt vmcnt(1) | v_not_b32 v2, v2",
        "a new error",
    ),
    "a word that is not decoded": (".long 0xffffffff", "s_nop 0 | .long 0xffffffff", "cannot be decoded"),
    "a register by index": (
        "s_mov_b32 s8, 1 | s_mov_b32 s9, 2 | s_movrels_b32 s2, s4",
        "s_mov_b32 s9, 1 | s_mov_b32 s8, 2 | s_movrels_b32 s2, s4",
        "was",
    ),
}


@pytest.mark.parametrize("case", EQUIVALENT)
def test_equivalent(case):
    old, new = EQUIVALENT[case]
    assert (judged(old, new).reason, judged(new, old).verdict) == (None, "equivalent")
    assert judged(old, old).verdict == "identical"


@pytest.mark.parametrize("case", DIFFERENT)
def test_different(case):
    old, new, reason = DIFFERENT[case]
    found = judged(old, new)
    assert found.verdict == "different"
    assert re.search(reason, found.reason)


def test_a_new_wait_between_a_branch_and_a_label_is_no_new_block():
    lines = "s_cbranch_scc1 1f | {}1: s_waitcnt vmcnt(0) | ds_write_b32 v0, v0"
    assert judged(lines.format(""), lines.format("s_waitcnt lgkmcnt(0) | ")).verdict == "equivalent"


@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize("branch", ["s_cbranch_scc1 2f", "s_cbranch_scc1 1b"], ids=["one path", "a loop"])
def test_a_further_wait_is_harmless_in_later_blocks(branch, count):
    store = "global_store_dword v0, v0, s[0:1]"
    lines = f"s_waitcnt lgkmcnt(0) | 1: {store} | {store} | {branch} | v_not_b32 v0, v0 | {{}}2: {store}"
    lines += " | s_cbranch_scc0 1b | s_waitcnt vmcnt(2) | s_barrier"
    hasty, waiting = lines.format(""), lines.format(f"s_waitcnt vmcnt({count}) | ")
    assert judged(hasty, waiting).reason is None
    assert "no longer waits" in judged(waiting, hasty).reason


def test_the_listing_has_no_noise_of_addresses_or_names():
    found = judged(LOOP.format("R4", "R5", "R4"), "NOP | " + LOOP.format("R5", "R4", "R5"))
    (hunk,) = found.hunks
    assert [new.text for old, new in hunk if old is None or new is None] == ["NOP"]
    assert found.renamed == {"R4": "R5", "R5": "R4"}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/kernels.*.s")), ids=lambda path: path.stem)
def test_moved_code_with_calls_and_tables(path):
    original = gpuasm.build(path)
    program = original.program()
    for function in program:
        function.insert("NOP ;" if "sm_" in path.name else "s_nop 0", before=function.lines[0])
    edited = program.build(schedule=True, warn=lambda message: None)
    assert {(each.verdict, each.reason) for each in gpuasm.diff(path, edited)} == {("equivalent", None)}


def test_a_caller_differs_with_its_callee_and_with_what_is_declared():
    source = (EXAMPLES / "amd" / "kernels.gfx942.s").read_text()

    def reasons(old, new):
        edited = source.replace(old, new, 1).encode()
        return {each.name: each.reason for each in gpuasm.diff(source.encode(), edited) if not each.is_same}

    assert reasons("v_mov_b32_e32 v5, 0", "v_mov_b32_e32 v5, 1")["evaluate"].startswith(
        "it may call _ZL6horner"
    )
    assert reasons("float_denorm_mode_32 3", "float_denorm_mode_32 0") == {
        "saxpy": "there is a change in its descriptor's float_denorm_mode_32"
    }
    assert reasons("0x3f800000", "0x40000000") == {"evaluate": "there is a change in its module's data"}


def test_other_vendors_and_targets():
    with pytest.raises(gpuasm.TargetError, match="NVIDIA cannot be compared with code for AMD"):
        gpuasm.diff(module("NOP"), module("s_nop 0"))
    found = gpuasm.diff(EXAMPLES / "amd" / "kernels.gfx942.s", module("s_nop 0"))
    assert [each.verdict for each in found] == ["different", "removed", "removed"]
    assert found[0].reason == "it is now for gfx900, and was for gfx942"


def test_a_preloaded_argument_keeps_its_register():
    def source(register, temporary):
        lines = (
            f'.amdgcn_target "amdgcn-amd-amdhsa--gfx942" | .text | .p2align 8 | .type k,@function'
            f" | k: s_load_dword {register}, s[0:1], 0 | s_waitcnt lgkmcnt(0) | s_branch 1f | .p2align 8"
            f" | 1: v_mov_b32 {temporary}, {register} | ds_write_b32 v0, {temporary} | s_endpgm"
            " | .rodata | .p2align 6 | .amdhsa_kernel k | .amdhsa_next_free_vgpr 8"
            " | .amdhsa_next_free_sgpr 16 | .amdhsa_accum_offset 8 | .amdhsa_user_sgpr_kernarg_segment_ptr 1"
            " | .amdhsa_user_sgpr_kernarg_preload_length 1 | .end_amdhsa_kernel"
        )
        return lines.replace(" | ", "\n").encode()

    assert gpuasm.diff(source("s2", "v1"), source("s2", "v2"))[0].verdict == "equivalent"
    assert "reads s9" in gpuasm.diff(source("s2", "v1"), source("s9", "v1"))[0].reason


def block(arch, lines):
    text = f".kernel k | .shared tile, 64 | {lines} | .end_kernel".replace(" | ", "\n")
    return gpuasm.build(f".target {arch}\n{text}", check=False, warn=lambda message: None)


def test_another_wave_size_differs_either_way():
    narrow = block("gfx1100", "v_not_b32 v0, v0 | s_endpgm")
    wide = block("gfx1100, +wavefrontsize64", "v_not_b32 v0, v0 | s_endpgm")
    assert [each.verdict for each in (*gpuasm.diff(narrow, wide), *gpuasm.diff(wide, narrow))] == [
        "different"
    ] * 2


@pytest.mark.parametrize(
    ("arch", "first", "second"),
    [
        ("gfx1200", "s_mov_b32 m0, 1", "scratch_store_block off, v[4:35], s4"),
        ("gfx1200", "s_mov_b32 m0, 1", "global_load_block v[4:35], v0, s[4:5]"),
        ("gfx950", "v_mfma_ld_scale_b32 v1, v2", "v_mfma_f32_16x16x128_f8f6f4 v[4:7], v[8:15], v[16:23], 0"),
    ],
)
def test_a_line_stays_before_one_that_uses_it_without_naming_it(arch, first, second):
    old = block(arch, f"{first} | {second} | s_endpgm")
    new = block(arch, f"{second} | {first} | s_endpgm")
    assert [each.verdict for each in gpuasm.diff(old, new)] == ["different"]


@pytest.mark.parametrize(
    "load",
    ["global_load_block v[{0}:{0} + 31], v0, s[4:5]", "buffer_load_b32 v[{0}:{0} + 1], off, s[4:7], s0 tfe"],
)
def test_a_load_that_may_leave_a_register_alone_keeps_it(load):
    lines = f"v_mov_b32 v4, 1 | v_mov_b32 v40, 2 | {load} | ds_store_b32 v0, v{{0}} | s_endpgm"
    found = gpuasm.diff(block("gfx1200", lines.format(4)), block("gfx1200", lines.format(40)))
    assert [each.verdict for each in found] == ["different"]


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        (".group_segment_fixed_size", 64, 32),
        (".private_segment_fixed_size", 0, 4),
        (".wavefront_size", 64, 32),
    ],
)
def test_metadata_counts_even_where_the_descriptor_is_the_same(key, old, new):
    data = block("gfx942", "s_endpgm").data
    patched = data.replace(key.encode() + bytes([old]), key.encode() + bytes([new]))
    assert [each.reason for each in gpuasm.diff(data, patched)] == [
        f"there is a change in its metadata's {key}"
    ]


def test_the_same_code_differs_if_it_gets_its_arguments_in_another_order():
    data = block("sm_90", ".param a, u32 | .param b, u32 | EXIT").data
    patched = data
    for ordinal in 0, 1:
        old = attributes.parameter(ordinal, 4 * ordinal, 4, 0, is_large=False)
        new = attributes.parameter(1 - ordinal, 4 * ordinal, 4, 0, is_large=False)
        patched = patched.replace(old.payload, new.payload)
    assert [each.reason for each in gpuasm.diff(data, patched)] == [
        "there is a change in its order of parameters"
    ]


def test_the_same_code_differs_if_it_lacks_a_barrier_that_it_uses():
    data = block("sm_90", "BAR.SYNC 0x5 | EXIT").data
    patched = data.replace(
        bytes([2, attributes.NUM_BARRIERS, 6, 0]), bytes([2, attributes.NUM_BARRIERS, 1, 0])
    )
    (found,) = gpuasm.diff(data, patched)
    assert found.reason.startswith("it has a new error")
