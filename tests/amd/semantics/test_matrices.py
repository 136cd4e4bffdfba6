"""Matrix products against NumPy. Each test places the elements by the manuals' formulas for one shape."""

import numpy as np
import pytest

RNG = np.random.default_rng(0)
#: The codes of the whole numbers from -3 to 3.
CODES = {
    "fp8": [0xC4, 0xC0, 0xB8, 0, 0x38, 0x40, 0x44],
    "fp8 of gfx942": [0xCC, 0xC8, 0xC0, 0, 0x40, 0x48, 0x4C],
    "bf8 of gfx942": [0xC6, 0xC4, 0xC0, 0, 0x40, 0x44, 0x46],
    "fp6": [0x34, 0x30, 0x28, 0, 0x08, 0x10, 0x14],
    "fp4": [0xD, 0xC, 0xA, 0, 2, 4, 5],
    "f16": np.arange(-3, 4, dtype="f2").view("u2"),
    "bf16": np.arange(-3, 4, dtype="f4").view("u4") >> 16,
    "f32": np.arange(-3, 4, dtype="f4").view("u4"),
    "f64": np.arange(-3, 4, dtype="f8").view("u8"),
    "i8": np.arange(-3, 4, dtype="i1").view("u1"),
    "i4": np.arange(-3, 4) & 15,
}
BITS = {"fp6": 6, "fp4": 4, "i4": 4, "f16": 16, "bf16": 16, "f32": 32, "f64": 64}


def small(*shape):
    return RNG.integers(-3, 4, shape)


def packed(codes, bits, place, width=64):
    """The registers, where `place` gives each index of `codes` its lane and its position there."""
    held = [0] * width
    for index in np.ndindex(codes.shape):
        lane, position = place(*index)
        held[lane] |= int(codes[index]) << position * bits
    count = -(-max(each.bit_length() for each in held) // 32)
    return np.array([[each >> 32 * n & 0xFFFFFFFF for each in held] for n in range(count)], np.uint32)


def placed(numbers, format, place, width=64):
    return packed(np.asarray(CODES[format])[numbers + 3], BITS.get(format, 8), place, width)


def result(state, type, shape, place):
    words = np.ascontiguousarray(state.rows("v32", 32).T).view(type)
    return np.array([words[place(*index)] for index in np.ndindex(shape)]).reshape(shape)


def of_16(i, j):
    return 16 * (i // 4) + j, i % 4


def of_32(i, j):
    return 32 * (i // 4 % 2) + j, 4 * (i // 8) + i % 4


@pytest.mark.parametrize(
    ("arch", "name", "count", "formats"),
    [
        ("gfx908", "f32_16x16x16f16", 2, ["f16"] * 2),
        ("gfx90a", "f32_32x32x8bf16_1k", 2, ["bf16"] * 2),
        ("gfx90a", "f32_32x32x2f32", 1, ["f32"] * 2),
        ("gfx942", "f32_16x16x8_xf32", 2, ["f32"] * 2),
        ("gfx942", "f32_16x16x32_fp8_bf8", 2, ["fp8 of gfx942", "bf8 of gfx942"]),
        ("gfx950", "f32_32x32x16_fp8_fp8", 2, ["fp8"] * 2),
        ("gfx950", "i32_16x16x64_i8", 4, ["i8"] * 2),
    ],
)
def test_one_block(wave, arch, name, count, formats):
    side = int(name[4:6])
    each = count * 32 // BITS.get(formats[0], 8)
    a, b = small(2, side, each * 64 // side)
    factors = [
        placed(m, f, lambda i, k: (side * (k // each) + i, k % each))
        for m, f in zip((a, b), formats, strict=True)
    ]
    size, is_float = side * side // 64, name[0] == "f"
    code = [f"v_accvgpr_write_b32 a{n}, {'1.0' if is_float else 1}" for n in range(size)]
    code += [f"v_mfma_{name} a[0:{size - 1}], v[0:{count - 1}], v[8:{7 + count}], a[0:{size - 1}]"]
    code += [f"v_accvgpr_read_b32 v{32 + n}, a{n}" for n in range(size)]
    state = wave(arch, " | ".join(code), v0=factors[0], v8=factors[1])
    found = result(state, "f4" if is_float else "i4", (side, side), of_16 if side == 16 else of_32)
    assert (found == a @ b.T + 1).all()


@pytest.mark.parametrize(
    ("modifiers", "of_a", "of_b"),
    [
        ("", [0, 1, 2, 3], [0, 1, 2, 3]),
        ("cbsz:1 abid:1", [1, 1, 3, 3], [0, 1, 2, 3]),
        ("blgp:3", [0, 1, 2, 3], [1, 2, 3, 0]),
    ],
)
def test_blocks_and_their_broadcasts(wave, modifiers, of_a, of_b):
    a, b = small(2, 4, 16, 4)
    v0, v2 = (placed(m, "f16", lambda block, i, k: (16 * block + i, k)) for m in (a, b))
    state = wave(
        "gfx942", f"v_mfma_f32_16x16x4_4b_f16 v[32:47], v[0:1], v[2:3], 2.0 {modifiers}", v0=v0, v2=v2
    )
    found = result(state, "f4", (4, 16, 16), lambda block, i, j: (16 * (i // 4) + j, 4 * block + i % 4))
    assert (found == a[of_a] @ b[of_b].transpose(0, 2, 1) + 2).all()


def test_small_blocks_lie_side_by_side_and_ignore_exec(wave):
    a, b = small(2, 16, 4, 1)
    v0, v1 = (placed(m, "f32", lambda block, i, k: (4 * block + i, k)) for m in (a, b))
    state = wave("gfx942", "v_mfma_f32_4x4x1_16b_f32 v[32:35], v0, v1, 0", v0=v0, v1=v1, exec_lo=1)
    assert (result(state, "f4", (16, 4, 4), lambda n, i, j: (4 * n + j, i)) == a @ b.transpose(0, 2, 1)).all()


def test_doubles(wave):
    a, b = small(2, 16, 4)
    v0, v2 = (placed(m, "f64", lambda i, k: (16 * k + i, 0)) for m in (a, b))
    state = wave("gfx942", "v_mfma_f64_16x16x4_f64 v[32:39], v[0:1], v[2:3], 1.0 neg:[1,0,0]", v0=v0, v2=v2)
    assert (result(state, "f8", (16, 16), lambda i, j: (16 * (i % 4) + j, i // 4)) == 1 - a @ b.T).all()


@pytest.mark.parametrize(("format", "choice", "count"), [("fp4", 4, 4), ("fp6", 2, 6)])
def test_scales_and_mixed_formats(wave, format, choice, count):
    (a, b), powers = small(2, 16, 128), small(2, 16, 4)
    scales = [
        packed(each + 127, 8, lambda i, n, byte=byte: (16 * n + i, byte))
        for each, byte in zip(powers, (1, 2), strict=True)
    ]
    state = wave(
        "gfx950",
        f"v_mfma_scale_f32_16x16x128_f8f6f4 v[32:35], v[0:{count - 1}], v[8:15], 0, v16, v17"
        f" op_sel:[1,0,0] op_sel_hi:[0,1,0] cbsz:{choice}",
        v0=placed(a, format, lambda i, k: (16 * (k // 32) + i, k % 32)),
        v8=placed(b, "fp8", lambda j, k: (16 * (k // 16 % 4) + j, 16 * (k // 64) + k % 16)),
        v16=scales[0],
        v17=scales[1],
    )
    a, b = (m * 2.0 ** each.repeat(32, 1) for m, each in zip((a, b), powers, strict=True))
    assert (result(state, "f4", (16, 16), of_16) == a @ b.T).all()


def sparse(rows, depth):
    """The elements that are kept, their positions in each group of four, and the whole matrix."""
    kept = small(rows, depth // 2)
    positions = np.sort(RNG.random((rows, depth // 4, 4)).argsort()[..., :2]).reshape(rows, -1)
    dense = np.zeros((rows, depth), int)
    np.put_along_axis(dense, np.arange(depth // 2) // 2 * 4 + positions, kept, 1)
    return kept, positions, dense


def test_sparse_mfma(wave):
    (kept, positions, a), b = sparse(16, 32), small(16, 32)
    state = wave(
        "gfx942",
        "v_smfmac_f32_16x16x32_f16 v[32:35], v[0:1], v[4:7], v8 abid:2",
        v0=placed(kept, "f16", lambda i, k: (16 * (k // 4) + i, k % 4)),
        v4=placed(b, "f16", lambda j, k: (16 * (k // 8) + j, k % 8)),
        v8=packed(positions, 2, lambda i, k: (16 * (k // 4) + i, 8 + k % 4)),
        v32=np.ones((4, 64), "f4"),
    )
    assert (result(state, "f4", (16, 16), of_16) == a @ b.T + 1).all()


@pytest.mark.parametrize("width", [32, 64])
def test_wmma_of_gfx11_keeps_the_other_half(wave, width):
    (a, b), groups = small(2, 16, 16), width // 16
    v0, v8 = (np.tile(placed(m, "f16", lambda i, k: (i, k), 16), groups) for m in (a, b))
    d = f"v[32:{31 + 16 // groups}]"
    code = f"v_wmma_f16_16x16x16_f16 {d}, v[0:7], v[8:15], {d} op_sel:[0,0,1]"
    state = wave("gfx1100", code, width=width, v0=v0, v8=v8, v32=np.full((8, width), 0x3C001234))
    assert (
        result(state, "f2", (16, 16), lambda i, j: (16 * (i % groups) + j, i // groups * 2 + 1))
        == a @ b.T + 1
    ).all()
    assert (state("v32", "u2") == 0x1234).all()


def test_wmma_of_gfx12_in_a_wave_of_64(wave):
    a, b = small(2, 16, 16)
    v0, v1 = (placed(m, "i8", lambda i, k: (32 * (k // 4 % 2) + 16 * (k // 8) + i, k % 4)) for m in (a, b))
    state = wave(
        "gfx1200", "v_wmma_i32_16x16x16_iu8 v[32:35], v0, v1, 0 neg_lo:[1,0,0]", width=64, v0=v0, v1=v1
    )
    found = result(state, "i4", (16, 16), lambda i, j: (32 * (i // 4 % 2) + 16 * (i // 8) + j, i % 4))
    assert (found == a @ (b & 255).T).all()


def test_sparse_wmma(wave):
    (kept, positions, a), b = sparse(16, 32), small(16, 32)
    state = wave(
        "gfx1200",
        "v_swmmac_f32_16x16x32_f16 v[32:39], v[0:3], v[8:15], v16 index_key:1",
        v0=placed(kept, "f16", lambda i, k: (16 * (k // 4 % 2) + i, 4 * (k // 8) + k % 4), 32),
        v8=placed(b, "f16", lambda j, k: (16 * (k // 8 % 2) + j, 8 * (k // 16) + k % 8), 32),
        v16=packed(positions, 2, lambda i, k: (16 * (k // 4 % 2) + i, 8 + 4 * (k // 8) + k % 4), 32),
    )
    assert (result(state, "f4", (16, 16), lambda i, j: (16 * (i // 8) + j, i % 8)) == a @ b.T).all()


@pytest.mark.parametrize("type", ["u1", "u2"])
def test_a_transposing_read_of_lds(wave, type):
    size = np.dtype(type).itemsize
    tiles = RNG.integers(0, 256**size, (4, 8 // size, 16)).astype(type)
    code = f"ds_write_b64 v2, v[0:1] | ds_read_b64_tr_b{8 * size} v[32:33], v2"
    state = wave("gfx950", code, shared=512, v0=tiles.ravel().view("u8"), v2=np.arange(64) * 8)
    assert (state("v32", "u8").view(type) == tiles.transpose(0, 2, 1).ravel()).all()


@pytest.mark.parametrize("width", [32, 64])
def test_a_transposing_load(wave, width):
    tiles = RNG.integers(0, 65536, (4, 8, 8)).astype("u2")
    code = f"global_load_tr_b128 v[32:{31 + 128 // width}], v0, s[14:15]"
    state = wave("gfx1200", code, width=width, memory=tiles, v0=np.arange(width) * 16)
    each = 256 // width
    assert (
        result(state, "u2", (4, 8, 8), lambda n, i, j: (8 * n + j + i // each * 32, i % each)) == tiles
    ).all()
