"""Addresses, the range checks of buffers, and atomics."""

import numpy as np
import pytest

import gpuasm

LANES = np.arange(64)
RAW = 3 << 28


def buffer(records, stride=0, control=RAW):
    """Code that makes `s[0:3]` describe the memory."""
    base = f"s_mov_b32 s0, s14 | s_or_b32 s1, s15, {stride << 16}"
    return f"{base} | s_mov_b32 s2, {records} | s_mov_b32 s3, {control} | "


@pytest.mark.parametrize("arch", ["gfx942", "gfx1030"])
def test_a_buffer_checks_each_word(wave, arch):
    memory = np.arange(1, 11, dtype="u4")
    code = buffer(40) + "buffer_load_dwordx4 v[4:7], v0, s[0:3], 4 offen offset:4"
    found = wave(arch, code, width=64, memory=memory, v0=LANES * 12, v7=-1).rows("v4", 4).T
    assert found[:4].tolist() == [[3, 4, 5, 6], [6, 7, 8, 9], [9, 10, 0, 0], [0, 0, 0, 0]]


def test_a_store_past_a_buffer_is_dropped(wave):
    memory = np.zeros(8, "u4")
    wave(
        "gfx942",
        buffer(12) + "buffer_store_dwordx2 v[2:3], v0, s[0:3], 0 offen",
        memory=memory,
        v0=LANES * 8,
        v2=5,
        v3=6,
    )
    assert memory.tolist() == [5, 6, 5, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("arch", ["gfx942", "gfx1030"])
def test_a_buffer_of_structures_checks_the_index(wave, arch):
    code = buffer(3, 8, 0) + "buffer_load_dword v1, v0, s[0:3], 0 idxen offset:4"
    assert wave(arch, code, width=64, memory=np.arange(8, dtype="u4"), v0=LANES)("v1")[:5].tolist() == [
        1,
        3,
        5,
        0,
        0,
    ]


def test_a_buffer_that_claims_too_much_faults(wave):
    with pytest.raises(gpuasm.RunError, match="outside the memory"):
        wave(
            "gfx942",
            buffer(-1) + "buffer_load_dword v1, v0, s[0:3], 0 offen",
            memory=np.zeros(63, "u4"),
            v0=LANES * 4,
        )


@pytest.mark.parametrize(("mode", "expected"), [(0, 0xFF801234), (1 << 31, 0xFF800000)])
def test_a_load_of_a_half_clears_the_other_where_registers_have_ecc(wave, mode, expected):
    code = "global_load_sbyte_d16_hi v1, v0, s[14:15] offset:1"
    assert wave("gfx908", code, mode=mode, memory=np.array([0, 0x80], "u1"), v1=0x1234)("v1")[0] == expected


def test_scalar_offsets_add_up(wave):
    code = "s_load_dwordx2 s[0:1], s[14:15], s2 offset:-4"
    state = wave("gfx942", code, memory=np.arange(8, dtype="u4"), s2=16)
    assert (state("s0"), state("s1")) == (3, 4)


def test_a_generic_address_reaches_lds_and_scratch(wave):
    code = """s_mov_b64 s[0:1], src_shared_base | v_mov_b32 v1, s1 | flat_store_dword v[0:1], v0
        ds_read_b32 v4, v0 | scratch_store_dword off, v0, s2 offset:8 | s_mov_b64 s[0:1], src_private_base
        v_mov_b64 v[2:3], s[0:1] | flat_load_dword v5, v[2:3] offset:8"""
    state = wave("gfx942", code, shared=256, v0=LANES * 4)
    assert state("v4").tolist() == state("v5").tolist() == (LANES * 4).tolist()


@pytest.mark.parametrize(
    ("arch", "code", "returned", "left"),
    [
        ("gfx900", "global_atomic_inc v1, v0, v2, s[14:15] glc", [7, 8, 9, 0], 1),
        ("gfx900", "global_atomic_smin v0, v4, s[14:15]", [0] * 4, -1),
        ("gfx900", buffer(4) + "v_mov_b32 v1, 2 | buffer_atomic_dec v1, off, s[0:3], 0 glc", [7, 2, 1, 0], 2),
        ("gfx1100", "global_atomic_cmpswap_b32 v1, v0, v[2:3], s[14:15] glc", [7, 9, 9, 9], 9),
        ("gfx1200", "global_atomic_sub_clamp_u32 v1, v0, v2, s[14:15] th:TH_ATOMIC_RETURN", [7, 0, 0, 0], 0),
        ("gfx900", "s_mov_b32 s0, 3 | s_atomic_add s0, s[14:15], 0 glc | v_mov_b32 v1, s0", [7] * 4, 10),
        ("gfx900", "ds_write_b32 v0, v3 | ds_cmpst_rtn_b32 v1, v0, v3, v2", [7, 9, 9, 9], 7),
        ("gfx1100", "ds_store_b32 v0, v3 | ds_cmpstore_rtn_b32 v1, v0, v2, v3", [7, 9, 9, 9], 7),
        ("gfx900", "ds_write_b32 v0, v3 | ds_append v1 | ds_append v1", [11] * 4, 7),
    ],
)
def test_atomics_go_lane_by_lane(wave, arch, code, returned, left):
    memory = np.array([7], "i4")
    state = wave(arch, code, memory=memory, shared=4, exec_lo=15, exec_hi=0, v2=9, v3=7, v4=-1)
    assert (state("v1")[:4].tolist(), memory[0]) == (returned, left)


def test_an_atomic_sum_of_two_halves(wave):
    memory = np.array([1, 2], "f2")
    wave("gfx942", "global_atomic_pk_add_f16 v0, v1, s[14:15]", memory=memory, v1=0xBC003800)
    assert memory.tolist() == [33, -62]


#: Two loads into LDS, an ordinary one that no lane takes part in, a wait, and a read of the second's target.
COPIES = """s_mov_b32 m0, 0 | global_load_lds_dword v0, s[14:15]
    s_mov_b32 m0, 240 | buffer_load_dword v0, s[0:3], 0 offen offset:16 lds
    s_mov_b64 exec, 0 | global_load_dword v2, v0, s[14:15] | s_mov_b64 exec, -1
    s_waitcnt vmcnt({}) | ds_read_b32 v1, v0 offset:256"""


def test_a_load_into_lds_fills_it_in_order_and_with_zeros_past_the_buffer(wave):
    memory = np.arange(64, dtype="u4")
    state = wave("gfx942", buffer(256) + COPIES.format(1), memory=memory, shared=512, v0=LANES * 4)
    assert state("v1").tolist() == [*range(4, 64), 0, 0, 0, 0]


def test_a_load_into_lds_is_complete_only_after_its_wait(wave):
    with pytest.raises(gpuasm.RunError) as caught:
        wave("gfx942", buffer(256) + COPIES.format(2), memory=np.zeros(64, "u4"), shared=512, v0=LANES * 4)
    assert caught.value.kind == "hazard"
    assert caught.value.other.instruction.startswith("buffer_load_dword")


def test_m0_bounds_lds_on_gfx8(wave):
    wave("gfx803", "ds_write_b32 v0, v0", shared=256, v0=LANES * 4, m0=256)
    with pytest.raises(gpuasm.RunError, match="limit in m0"):
        wave("gfx803", "ds_write_b32 v0, v0", shared=256, v0=LANES * 4, m0=252)
