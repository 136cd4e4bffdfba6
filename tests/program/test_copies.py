"""An edit must not leave a copy into shared memory unfinished for longer than the original did."""

import re

import pytest

import gpuasm

#: Two buffers: each round reads the one that the round before has filled.
AMD = """
s_load_dwordx2 s[8:9], kernarg, data; v_mov_b32 v1, 0; s_mov_b32 s10, 0; s_mov_b32 m0, 0; s_waitcnt lgkmcnt(0)
{copy} offset:4; .Lloop:; {copy} offset:8; {wait}(1); {barrier}
ds_read_b32 v2, v1 offset:4; s_add_u32 s10, s10, 1; ds_read_b32 v3, v1 offset:8; s_waitcnt lgkmcnt(0)
s_cmp_lg_u32 s10, 9; s_cbranch_scc1 .Lloop; {wait}(0); s_endpgm
"""
CDNA = AMD.format(copy="global_load_lds_dword v1, s[8:9]", wait="s_waitcnt vmcnt", barrier="s_barrier")
GFX1250 = AMD.format(
    copy="global_load_async_to_lds_b32 v1, v1, s[8:9]", wait="s_wait_asynccnt ", barrier="s_barrier_signal -1"
).replace("s_waitcnt lgkmcnt(0)", "s_wait_kmcnt 0; s_wait_dscnt 0")
SASS = """
LDC.64 R6, data; MOV R1, RZ; MOV R4, RZ; LDGSTS.E [R4], [R6.64]; LDGDEPBAR
.Lloop:; LDGSTS.E [R4+0x8], [R6.64]; LDGDEPBAR; DEPBAR.LE SB0, 0x1; BAR.SYNC.DEFER_BLOCKING 0x0; LDS R2, [R4]
ISETP.NE.AND P0, PT, R2, RZ, PT; @P0 BRA .Lloop; DEPBAR.LE SB0, 0x0; EXIT
"""
KERNELS = {"gfx942": CDNA, "gfx1250": GFX1250, "sm_90": SASS}


def source_of(arch):
    body = KERNELS[arch].replace(";", "\n")
    head = ".kernel k\n.param data, ptr\n.shared tile, 1024\n"
    return gpuasm.build(f"{head}{body}\n.end_kernel", arch=arch, check=False).disasm()


def outcome(source, **options):
    messages = []
    try:
        gpuasm.build(source, warn=messages.append, **options)
    except gpuasm.AsmError as error:
        messages = error.diagnostics
    return [(each.severity, each.message) for each in messages if "copy-wait]" in each.message]


def edited(arch, pattern, replacement):
    source, count = re.subn(pattern, replacement, source_of(arch), count=1)
    assert count
    return source


@pytest.mark.parametrize(
    ("arch", "pattern", "replacement", "fix"),
    [
        ("gfx942", r"s_waitcnt vmcnt\(1\)", "", "insert `s_waitcnt vmcnt(1)`"),
        ("gfx942", r"vmcnt\(1\)", "vmcnt(2)", "lower the count of the wait before it"),
        ("gfx942", r"(s_waitcnt vmcnt\(1\))\n(.*)", r"\2\n\1", "insert `s_waitcnt vmcnt(1)`"),
        ("gfx942", r"(s_waitcnt vmcnt\(1\)\n.*)\n(.*)", r"\2\n\1", "insert `s_waitcnt vmcnt(1)`"),
        ("gfx942", r"(global_load_lds.*:8)\n(.*)", r"\2\n\1", "insert `s_waitcnt vmcnt(1)`"),
        ("gfx1250", r"s_wait_asynccnt 0x1", "", "insert `s_wait_asynccnt 0x1`"),
        ("sm_90", r".*DEPBAR.LE SB0, 0x1.*", "", "put `DEPBAR.LE SB0, 0x1`"),
        ("sm_90", r"SB0, 0x1", "SB0, 0x2", "put `DEPBAR.LE SB0, 0x1`"),
    ],
)
def test_a_weaker_wait_is_one_error(arch, pattern, replacement, fix):
    ((severity, message),) = outcome(edited(arch, pattern, replacement))
    assert severity == "error"
    assert fix in message


@pytest.mark.parametrize(
    ("arch", "pattern", "replacement"),
    [
        ("gfx942", r"s_barrier", "s_nop 0\ns_barrier\ns_barrier"),
        ("gfx942", r"vmcnt\(1\)", "vmcnt(0)"),
        ("gfx942", r"(ds_read.*)\n(.*)\n(.*)", r"\3\n\2\n\1"),
        ("gfx942", r"(ds_read_b32) v3", r"\1 v1"),
        ("gfx942", r"s_barrier", ".Lspin: s_cbranch_execz .Lspin\ns_barrier"),
        ("sm_90", r"SB0, 0x1", "SB0, 0x0"),
        ("sm_90", r"(.*BAR.SYNC.*)", r"NOP\n\1"),
    ],
)
def test_a_harmless_edit_has_no_finding(arch, pattern, replacement):
    assert outcome(edited(arch, pattern, replacement)) == []


def test_a_new_read_beside_a_copy_only_warns():
    source = edited("gfx942", r"s_add_u32", "ds_read_b32 v0, v1\ns_add_u32")
    assert [severity for severity, _ in outcome(source)] == ["warning"]


def test_scheduling_restores_the_wait():
    source = edited("gfx942", r"s_waitcnt vmcnt\(1\)", "")
    original = gpuasm.build(source_of("gfx942"))
    assert gpuasm.build(source, schedule=True).data == original.data
