"""The table of facts about AMD operations."""

import pytest

from gpuasm.amd.isa import facts, targets


def row(arch, line):
    codec = targets.codec(arch)
    (code,) = codec.engine.encode_each([line])
    return facts.operation(codec, codec.scan(code).forms[0])


@pytest.mark.parametrize(
    ("arch", "line", "expected"),
    [
        ("gfx900", "s_load_dword s0, s[2:3], 0", "smem global load lgkmcnt"),
        ("gfx900", "global_store_dword v0, v1, s[2:3]", "vmem global store vmcnt"),
        ("gfx900", "flat_load_dword v0, v[2:3]", "vmem flat load vmcnt lgkmcnt"),
        ("gfx900", "ds_wrxchg_rtn_b32 v0, v1, v2", "lds lds atomic lgkmcnt"),
        ("gfx900", "ds_bpermute_b32 v0, v1, v2", "lds lgkmcnt"),
        ("gfx1030", "buffer_store_dword v0, off, s[0:3], 0", "vmem buffer store vscnt"),
        ("gfx1100", "ds_cmpstore_b32 v0, v1, v2", "lds lds atomic lgkmcnt"),
        ("gfx1200", "scratch_load_b32 v0, off, off", "vmem scratch load loadcnt"),
        ("gfx1200", "global_wb", "vmem global cache storecnt"),
        ("gfx1250", "global_load_async_to_lds_b32 v1, v[2:3], off", "vmem global load asynccnt"),
        ("gfx1250", "global_prefetch_b8 v[2:3], off", "vmem global prefetch"),
    ],
)
def test_memory(arch, line, expected):
    found = row(arch, line)
    assert " ".join(filter(None, (found.unit, found.space, found.access, *found.counters))) == expected


def test_an_atomic_is_counted_by_whether_it_returns():
    found = row("gfx1200", "global_atomic_add_u32 v0, v1, s[0:1]")
    assert (found.counters, found.returning_counters) == (("storecnt",), ("loadcnt",))


@pytest.mark.parametrize(
    ("arch", "line", "passes"),
    [
        ("gfx90a", "v_mfma_f32_16x16x16f16 v[0:3], v[4:5], v[6:7], 0", 8),
        ("gfx942", "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0", 4),
        ("gfx942", "v_mfma_f32_16x16x4_f32 v[0:3], v4, v6, 0", 8),
        ("gfx950", "v_mfma_f64_16x16x4_f64 v[0:7], v[8:9], v[8:9], 0", 16),
    ],
)
def test_passes(arch, line, passes):
    assert row(arch, line).passes == passes


def test_effects_and_idleness():
    lines = "v_add_f32 v0, v1, v2", "ds_read_b32 v0, v1", "ds_write_b32 v0, v1", "s_barrier", "s_nop 0"
    assert [row("gfx942", line).has_effects for line in lines] == [False, False, True, True, False]
    assert [row("gfx942", line).idle for line in ("s_nop 0", "s_waitcnt 0", "s_barrier")] == [
        "nop",
        "wait",
        "",
    ]


@pytest.mark.parametrize("arch", ["gfx803", "gfx942", "gfx1030", "gfx1250"])
def test_every_branch_is_a_control_transfer(arch):
    words = "branch", "endpgm", "call", "setpc", "set_pc", "swappc", "swap_pc", "rfe"
    branches = {name for name in targets.codec(arch).mnemonics if any(word in name for word in words)}
    assert branches <= facts.CONTROL.keys()
