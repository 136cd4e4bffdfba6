"""The figures of small kernels, worked out by hand."""

import re

import numpy as np
import pytest

import gpuasm

LOADS = " | ".join(f"global_load_dword v{n}, v0, s[0:1] offset:{4 * n}" for n in range(1, 5))
MFMA = "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]"


def source(arch, lines):
    return f".target {arch}\n{lines}\n".replace(" | ", "\n")


def bare(arch, lines):
    (found,) = gpuasm.stats(source(arch, lines).encode())
    return found


def kernel(arch, lines):
    end = "EXIT" if arch.startswith("sm_") else "s_endpgm"
    return gpuasm.build(source(arch, f".kernel k | {lines} | {end} | .end_kernel"), warn=lambda message: None)


def stalled(*lines):
    """SASS lines as `(stall, text)`, or with the waits and the write barrier too."""

    def prefixed(stall, text, waits="------", sets="-"):
        return f"[B{waits}:R-:W{sets}:{'Y' if stall > 11 else '-'}:S{stall:02}] {text}"

    return " | ".join(prefixed(*line) for line in lines)


@pytest.mark.parametrize(
    ("arch", "lines", "block", "shared", "expected"),
    [
        ("sm_80", "MOV R67, 1", 256, 0, (3, "registers", 4, {"registers": 6})),
        ("sm_90", ".shared tile, 40000", 128, 0, (5, "shared memory", 6, {"shared memory": 2112})),
        ("sm_90", "NOP", 128, 40000, (5, "shared memory", 6, {"shared memory": 2112})),
        ("sm_86", "MOV R67, 1", 256, 30000, (3, "registers", 4, {"registers": 6, "shared memory": 5424})),
        ("sm_80", "MOV R200, 1", 1024, 0, (0, "registers", 1, {"registers": 139})),
        ("sm_75", "NOP", 32, 0, (16, "blocks", None, {})),
        ("sm_90", "BAR.SYNC 0x7", 32, 0, (8, "barriers", 9, {"barriers": 1})),
        ("sm_90", ".threads 64", 128, 0, (0, "block size", None, {})),
        ("gfx900", ".threads 256 | v_mov_b32 v69, 0", 256, 0, (3, "VGPRs", 4, {"VGPRs": 6})),
        ("gfx900", "s_mov_b32 s89, 0", 64, 0, (8, "SGPRs", 9, {"SGPRs": 6})),
        ("gfx942", ".shared tile, 20000", 256, 0, (3, "LDS", 4, {"LDS": 3616})),
        ("gfx1100", "v_mov_b32 v99, 0", 256, 0, (12, "VGPRs", 16, {"VGPRs": 4})),
        ("gfx1100", "s_nop 0", 256, 70000, (0, "LDS", 4, {"LDS": 4464})),
        ("gfx942", "s_nop 0", 256, 0, (8, "waves", None, {})),
    ],
)
def test_occupancy(arch, lines, block, shared, expected):
    (found,) = gpuasm.stats(kernel(arch, lines), block=block, shared=shared)
    occupancy = found.occupancy
    assert (
        getattr(occupancy, occupancy.measure),
        occupancy.limiter,
        occupancy.next,
        occupancy.to_free,
    ) == expected


def test_the_size_of_a_block_is_the_declared_one_or_is_said_to_be_assumed():
    found = [
        gpuasm.stats(kernel(arch, lines))[0].occupancy
        for arch, lines in [("sm_90", ".threads 96"), ("gfx942", ".threads 64, 2"), ("gfx942", "s_nop 0")]
    ]
    assert [(each.threads, each.is_assumed) for each in found] == [(96, False), (128, False), (256, True)]


def test_loops_have_their_own_figures():
    found = bare(
        "gfx900",
        "v_mov_b32 v1, 0 | 1: v_exp_f32 v2, v0 | 2: v_mov_b32 v3, 1 | v_mov_b32 v4, 1"
        " | v_add3_u32 v1, v1, v3, v4 | s_cbranch_scc0 2b | ds_write_b32 v2, v1"
        " | s_cbranch_scc1 1b | s_endpgm",
    )
    outer, inner = found.loops
    start = found.lines[0].address
    assert [(each.address - start, each.depth, each.issue_cycles) for each in found.loops] == [
        (4, 1, 40),
        (8, 2, 16),
    ]
    assert (inner.mix, outer.mix["transcendental"], outer.mix["LDS"]) == ({"vector": 3, "control": 1}, 1, 1)
    assert (found.pressure.peak, found.pressure.address - start, found.pressure.line) == (5, 12, 5)
    assert found.occupancy is None


def test_padding_is_no_code():
    (found,) = gpuasm.stats(kernel("sm_90", "MOV R4, 1"))
    assert "no-op" not in found.mix
    assert found.lines[-1].instruction == "EXIT"


@pytest.mark.parametrize(
    ("arch", "lines", "issue", "matrix"),
    [
        ("sm_80", stalled((4, "FFMA R0, R1, R2, R3"), (12, "HMMA.16816.F32 R4, R8, R12, R4")), 16, 8),
        ("sm_86", stalled((2, "IMMA.16832.S8.S8 R4, R8.ROW, R12.COL, R4")), 2, 16),
        ("sm_90a", stalled((4, "HGMMA.64x128x16.F32 R24, gdesc[UR4], R24")), 4, 64),
        ("gfx942", f"{MFMA} | {MFMA}", 64, 64),
        ("gfx942", f"{MFMA} | v_not_b32 v9, v9 | {MFMA} | s_nop 15", 100, 64),
        ("gfx950", "v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:19], v[0:3]", 32, 32),
        ("gfx1100", "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7] | s_mov_b32 s0, 0", 33, 32),
        ("gfx1200", "v_wmma_f32_16x16x16_fp8_fp8 v[0:7], v[8:9], v[16:17], v[0:7]", 8, 8),
    ],
)
def test_cycles(arch, lines, issue, matrix):
    found = bare(arch, lines)
    assert (found.issue_cycles, found.matrix_cycles) == (issue, matrix)
    assert found.matrix_share == round(min(matrix / issue, 1), 3)


@pytest.mark.parametrize(
    ("arch", "lines", "conflicts", "reused"),
    [
        ("sm_80", stalled((1, "FFMA R1, R2, R4, R6"), (1, "FFMA R9, R2, R4, R7")), 1, 0),
        ("sm_80", stalled((1, "FFMA R1, R2.reuse, R5, R7"), (1, "FFMA R9, R2, R4, R6")), 0, 1),
        ("sm_80", stalled((1, "FFMA R1, R2.reuse, R5, R7"), (1, "FFMA R9, R4, R2, R6")), 1, 0),
        ("gfx1100", "v_fma_f32 v0, v1, v5, v9 | v_fma_f32 v0, v1, v5, v5", 1, None),
    ],
)
def test_banks(arch, lines, conflicts, reused):
    found = bare(arch, lines)
    assert (found.bank_conflicts, found.reused) == (conflicts, reused)


@pytest.mark.parametrize(
    ("arch", "lines"),
    [
        ("sm_90", "STL [R1+0x4], R4 | LDL R4, [R1+0x4] | LDL R5, [R1] | LDL R6, [R4]"),
        (
            "gfx942",
            "scratch_store_dword off, v1, s32 | scratch_load_dword v1, off, s32"
            " | scratch_load_dword v2, off, s32 | scratch_load_dword v3, v4, off",
        ),
    ],
)
def test_spills(arch, lines):
    spills = bare(arch, lines).spills
    assert (spills.stores, spills.loads) == (1, 2)


LOAD = (2, "LDG.E R4, desc[UR4][R2.64]", "------", 0)
USE, OTHER = "IADD3 R6, R4, 0x1, RZ", "MOV R8, 0x1"
WAITS = {
    "more loads than needed": (
        f"{LOADS} | s_waitcnt vmcnt(0) | v_not_b32 v9, v9 | v_not_b32 v1, v1 | s_endpgm",
        "it waits for vmcnt(0), and the `v_not_b32_e32` at 0x28 needs only vmcnt(3)",
    ),
    "no load at all": (
        f"{LOADS} | s_waitcnt vmcnt(2) | v_not_b32 v9, v9 | s_waitcnt vmcnt(0) | v_not_b32 v4, v4",
        "nothing needs vmcnt before the `s_waitcnt` at 0x28",
    ),
    "just enough": (f"{LOADS} | s_waitcnt vmcnt(2) | v_not_b32 v2, v2", None),
    "before a barrier": (f"{LOADS} | s_waitcnt vmcnt(0) | s_barrier | v_not_b32 v1, v1", None),
    "for a store": (
        f"{LOADS} | global_store_dword v0, v0, s[0:1] | s_waitcnt vmcnt(0) | v_not_b32 v1, v1",
        None,
    ),
    "behind a scalar load": (
        "ds_read_b32 v1, v0 | s_load_dword s4, s[0:1], 0 | s_waitcnt lgkmcnt(0) | v_not_b32 v1, v1",
        None,
    ),
    "an early scoreboard": (
        stalled(LOAD, (1, OTHER, "0-----"), (1, OTHER), (1, USE)),
        "nothing needs scoreboard 0 before the `IADD3` at 0x30",
    ),
    "a timely scoreboard": (stalled(LOAD, (1, OTHER), (1, USE, "0-----"), (1, OTHER), (1, OTHER)), None),
    "a shared scoreboard": (
        stalled(LOAD, (2, "LDG.E R5, desc[UR4][R2.64]", "------", 0), (1, USE, "0-----")),
        "scoreboard 0 also counts the `LDG` at 0x10, whose result this line does not use; 1 is free",
    ),
    "a long stall": (stalled((15, "MOV R4, 0x1"), (1, USE)), "it stalls for 15 cycles, and 4 would do"),
    "a needed stall": (stalled((13, "ISETP.GE.AND P0, PT, R7, R4, PT"), (1, f"@P0 {OTHER}")), None),
}


@pytest.mark.parametrize("case", WAITS)
def test_strict_waits(case):
    lines, message = WAITS[case]
    found = bare("sm_90" if lines.startswith("[") else "gfx942", lines)
    start = found.lines[0].address
    messages = [
        re.sub(r"0x\w+", lambda at: hex(int(at[0], 16) - start), each.message) for each in found.strict_waits
    ]
    assert messages == ([message] if message else [])


@pytest.mark.parametrize(("stride", "sectors", "conflicts"), [(4, 4, 0), (128, 32, 31)])
def test_a_launch(stride, sectors, conflicts):
    module = kernel(
        "sm_90",
        f".param data, ptr | .shared tile, 4096 | S2R R0, SR_TID.X | LDC.64 R2, data"
        f" | IMAD R4, R0, {stride}, RZ"
        f" | IMAD.WIDE.U32 R2, R0, {stride}, R2 | LDG.E R5, [R2.64] | STS [R4 + tile], R5",
    )
    arguments = [np.zeros(1024, np.uint32)]
    (found,) = gpuasm.stats(module, report=module.run("k", 3, 32, arguments, profile=True))
    assert found.launch == (3 * found.instructions, 3 * sectors, 3 * conflicts)
    assert [line.unit for line in found.lines if line.sectors] == ["global memory"]
    with pytest.raises(gpuasm.Error, match="profile=True"):
        gpuasm.stats(module, report=module.run("k", 3, 32, arguments))


@pytest.mark.parametrize("arch", ["sm_90", "gfx942", "gfx1200"])
def test_noise_has_figures_too(arch, fuzz):
    for rng in fuzz(5):
        words = ", ".join(hex(rng.getrandbits(32)) for _ in range(rng.randint(1, 200)))
        found = gpuasm.stats(source(arch, f".long {words}").encode())
        assert found
        for each in found:
            assert sum(each.mix.values()) == len(each.as_json(with_lines=True)["lines"]) > 0
