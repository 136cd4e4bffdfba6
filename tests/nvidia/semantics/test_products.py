"""Products and moves of one warp, against the layouts that the PTX manual gives for them."""

import numpy as np
import pytest

import gpuasm

RANDOM = np.random.default_rng(0)
LANE = np.arange(32)[:, None]
GROUP, MEMBER = LANE // 4, LANE % 4
#: The codes of 0 to 4, the sign bit, and the bits of a place.
SMALL = {
    "E4M3": ([0, 0x38, 0x40, 0x44, 0x48], 0x80, 8),
    "E5M2": ([0, 0x3C, 0x40, 0x42, 0x44], 0x80, 8),
    "E3M2": ([0, 0x0C, 0x10, 0x12, 0x14], 0x20, 8),
    "E2M3": ([0, 0x08, 0x10, 0x14, 0x18], 0x20, 8),
    "E2M1 in bytes": ([0, 8, 16, 20, 24], 0x20, 8),
    "E2M1": ([0, 2, 4, 5, 6], 8, 4),
}
WIDTHS = {"F16": 16, "BF16": 16, "F32": 32, "F64": 64, "S32": 32, "S8": 8, "U8": 8, "S4": 4, "U1": 1}
WIDTHS |= {"U16": 16}
WIDTHS |= {name: width for name, (_, _, width) in SMALL.items()}


def codes(values, type):
    if type in SMALL:
        table, sign, _ = SMALL[type]
        return np.array(table)[abs(values)] + sign * (values < 0)
    if type == "BF16":
        return values.astype("f4").view("u4") >> 16
    if type.startswith("F"):
        return values.astype(f"f{WIDTHS[type] // 8}").view(f"u{WIDTHS[type] // 8}")
    return values & (1 << WIDTHS[type]) - 1


def words(elements, width):
    bits = elements.astype("u8")[..., None] >> np.arange(width, dtype="u8") & 1
    return np.packbits(bits.reshape(32, -1).astype("u1"), axis=1, bitorder="little").view("u4")


def factor(matrix, type):
    each, halves = max(32 // WIDTHS[type], 1), len(matrix) // 8
    i = np.arange(matrix.size // 32)
    rows, columns = (
        GROUP + 8 * (i // each % halves),
        MEMBER * each + i % each + 4 * each * (i // each // halves),
    )
    return words(codes(matrix, type)[rows, columns], WIDTHS[type])


def accumulator(matrix, type):
    i = np.arange(matrix.size // 32)
    return words(codes(matrix, type)[GROUP + 8 * (i // 2), 2 * MEMBER + i % 2], WIDTHS[type])


def after(arch, code, **given):
    """The registers from R8 up, after some code. `R8=...` gives those from R8 their words in each lane."""
    registers = np.zeros((32, 48), "u4")
    for name, values in given.items():
        start = int(name[1:]) - 8
        registers[:, start : start + values.shape[1]] = values
    suffix = ".SYS" if arch == "sm_75" else ""
    address = "R2" if arch == "sm_75" else "R2.64"
    loads = "\n".join(f"LDG.E.128{suffix} R{8 + n}, [{address}+{4 * n}] ;" for n in range(0, 48, 4))
    stores = "\n".join(f"STG.E.128{suffix} [{address}+{4 * n}], R{8 + n} ;" for n in range(0, 48, 4))
    module = gpuasm.build(f"""
        .target {arch}
        .kernel k
        .param registers, ptr
        .shared tile, 512, align=16
            S2R R0, SR_TID.X ;
            LDC.64 R2, registers ;
            IMAD.WIDE.U32 R2, R0, 192, R2 ;
            {loads}
            {code} ;
            {stores}
            EXIT ;
        .end_kernel
    """)
    report = module.run("k", 1, 32, [registers])
    return registers, report


def small_numbers(rows, columns, type):
    return RANDOM.integers(
        *{"U1": (0, 2), "U8": (0, 256), "S8": (-128, 128)}.get(type, (-4, 5)), (rows, columns)
    )


@pytest.mark.parametrize(
    ("arch", "name", "rows", "depth", "types"),
    [
        ("sm_75", "HMMA.1688.F16", 16, 8, "F16,F16,F16"),
        ("sm_80", "HMMA.16816.F32", 16, 16, "F16,F16,F32"),
        ("sm_80", "HMMA.1688.F32.BF16", 16, 8, "BF16,BF16,F32"),
        ("sm_80", "HMMA.1684.F32.TF32", 16, 4, "F32,F32,F32"),
        ("sm_80", "HMMA.1688.F32.TF32", 16, 8, "F32,F32,F32"),
        ("sm_80", "IMMA.8816.U8.S8", 8, 16, "U8,S8,S32"),
        ("sm_80", "IMMA.16832.S8.S8.SAT", 16, 32, "S8,S8,S32"),
        ("sm_80", "IMMA.16864.S4.S4", 16, 64, "S4,S4,S32"),
        ("sm_80", "BMMA.168256.AND.POPC", 16, 256, "U1,U1,S32"),
        ("sm_80", "BMMA.88128.XOR.POPC", 8, 128, "U1,U1,S32"),
        ("sm_80", "DMMA.884", 8, 4, "F64,F64,F64"),
        ("sm_90a", "DMMA.16x8x16", 16, 16, "F64,F64,F64"),
        ("sm_120a", "QMMA.16832.F32.E4M3.E5M2", 16, 32, "E4M3,E5M2,F32"),
        ("sm_120a", "QMMA.16816.F16.E5M2.E4M3", 16, 16, "E5M2,E4M3,F16"),
        ("sm_120a", "QMMA.16832.F32.E3M2.E2M1", 16, 32, "E3M2,E2M1 in bytes,F32"),
        ("sm_120a", "QMMA.16832.F16.E2M3.E4M3", 16, 32, "E2M3,E4M3,F16"),
    ],
)
def test_dense_products(arch, name, rows, depth, types):
    left, right, result = types.split(",")
    a, b, c = small_numbers(rows, depth, left), small_numbers(8, depth, right), small_numbers(rows, 8, result)
    sources = "R16.ROW, R32.COL" if result == "S32" else "R16, R32"
    found, report = after(
        arch,
        f"{name} R8, {sources}, R40",
        R16=factor(a, left),
        R32=factor(b, right),
        R40=accumulator(c, result),
    )
    expected = accumulator(c + ((a[:, None] ^ b).sum(2) if "XOR" in name else a @ b.T), result)
    assert np.array_equal(found[:, : expected.shape[1]], expected)
    is_measured = result == "S32" or name in ("HMMA.16816.F32", "HMMA.1688.F32.BF16")
    assert report.approximate == ([] if is_measured else [name[:4]])


@pytest.mark.parametrize(
    "product",
    [
        "QMMA.16832.F32.E4M3.E4M3 R8, RZ.ROW, RZ.COL",
        "HMMA.16816.F32 R8, RZ, RZ",
        "IMMA.16832.S8.S8 R8, RZ.ROW, RZ.COL",
        "BMMA.168256.AND.POPC R8, RZ.ROW, RZ.COL",
        "DMMA.884 R8, RZ, RZ",
    ],
)
@pytest.mark.parametrize(("test", "kept"), [("EQ", 0x3F80_0000), ("NE", 0)])
def test_a_false_predicate_starts_the_sum_afresh(product, test, kept):
    code = f"UISETP.{test}.AND UP0, UPT, URZ, URZ, UPT ;\n{product}, R8, UP0"
    found, _ = after("sm_89", code, R8=np.full((32, 4), 0x3F80_0000))
    assert found[:, :4].tolist() == [[kept] * 4] * 32


@pytest.mark.parametrize(("arch", "gain"), [("sm_80", 0), ("sm_90a", 3 * 2**-23)])
def test_terms_are_truncated_below_the_largest(arch, gain):
    """15 products of 2**-25 are lost beside 1 where 24 bits are kept, and else the sum is rounded down."""
    a, b = np.full((16, 16), 2.0**-12), np.full((8, 16), 2.0**-13)
    a[:, 0] = b[:, 0] = 1
    found, _ = after(arch, "HMMA.16816.F32 R8, R16, R32, RZ", R16=factor(a, "F16"), R32=factor(b, "F16"))
    assert found[:, :4].view("f4").tolist() == [[1 + gain] * 4] * 32


@pytest.mark.parametrize(("mode", "expected"), [("", 1), (".RM", 1), (".RP", 1 + 4 * 2**-52)])
def test_doubles_are_rounded_at_each_step(mode, expected):
    tiny, ones = factor(np.full((8, 4), 2.0**-40), "F64"), accumulator(np.ones((8, 8)), "F64")
    found, _ = after("sm_80", f"DMMA.884{mode} R8, R16, R16, R40", R16=tiny, R40=ones)
    assert np.all(found[:, :4].view("f8") == expected)


def sparse(depth, type):
    """A dense A, its packed form, and its metadata as a nibble for each group of a row."""
    run = {32: 1, 4: 2}.get(WIDTHS[type], 1)
    pairs = [(0, 1), (2, 3)] if type == "F32" else [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
    size = 2 if type == "F32" else 4
    chosen = RANDOM.choice(pairs, (16, depth // size // run))
    is_kept = (np.arange(4) == chosen[..., None]).any(2)[..., :: 4 // size].repeat(run, 2).reshape(16, depth)
    dense = small_numbers(16, depth, type) * is_kept
    return dense, dense[is_kept].reshape(16, -1), chosen[..., 0] | chosen[..., 1] << 2


def metadata(nibbles, type, selector):
    i, lanes = np.arange(8), nibbles.shape[1] // 4
    if WIDTHS[type] >= 16:
        held = nibbles[GROUP + 8 * (i // 4), MEMBER % lanes * 4 + i % 4]
    else:
        held = nibbles[GROUP + 8 * (MEMBER % 2), MEMBER % lanes // 2 * 8 + i]
    return words(held, 4) * (MEMBER // lanes == selector)


@pytest.mark.parametrize(
    ("name", "depth", "type", "selector"),
    [
        ("HMMA.SP.16816.F32", 16, "F16", 3),
        ("HMMA.SP.16832.F32.BF16", 32, "BF16", 1),
        ("HMMA.SP.16816.F32.TF32", 16, "F32", 1),
        ("IMMA.SP.16832.S8.S8", 32, "S8", 1),
        ("IMMA.SP.16864.S8.S8", 64, "S8", 0),
        ("IMMA.SP.168128.S4.S4", 128, "S4", 0),
    ],
)
def test_sparse_products(name, depth, type, selector):
    (dense, packed, nibbles), b = sparse(depth, type), small_numbers(8, depth, type)
    result, sources = ("S32", "R16.ROW, R32.COL") if type[0] == "S" else ("F32", "R16, R32")
    given = {"R16": factor(packed, type), "R32": factor(b, type), "R48": metadata(nibbles, type, selector)}
    found, _ = after("sm_80", f"{name} R8, {sources}, RZ, R48, {selector}", **given)
    assert np.array_equal(found[:, :4], accumulator(dense @ b.T, result))


@pytest.mark.parametrize(
    ("name", "depth", "type", "count"),
    [
        ("QMMA.SF.16832.F32.E4M3.E4M3.E8", 32, "E4M3", 1),
        ("OMMA.SF.16864.F32.E2M1.E2M1.E8", 64, "E2M1", 2),
        ("OMMA.SF.16864.F32.E2M1.E2M1.UE4M3.4X", 64, "E2M1", 4),
        ("OMMA.SF.SP.168128.F32.E2M1.E2M1.E8", 128, "E2M1", 2),
    ],
)
def test_scaled_products(name, depth, type, count):
    (a, packed, nibbles), b = sparse(depth, type), small_numbers(8, depth, type)
    powers, byte = RANDOM.integers(0, 3, (2, 32, 4)), 4 - count
    a_words, b_words = (words(codes(2**each, "E4M3") if count == 4 else 127 + each, 8) for each in powers)
    rows = np.arange(16)
    a_scales = 2 ** powers[0, rows % 8 * 4 + 2 + rows // 8, byte:].repeat(depth // count, 1)
    b_scales = 2 ** powers[1, rows[:8] * 4 + 3, :count].repeat(depth // count, 1)
    given = {"R16": factor(packed if ".SP" in name else a, type), "R32": factor(b, type), "R52": b_words}
    given["R48"] = np.hstack([metadata(nibbles, type, 0), a_words]) if ".SP" in name else a_words
    code = f"UMOV UR10, {byte | 1 << 2 | 3 << 5} ;\n{name} R8, R16, R32, RZ, R48, R52, UR10"
    found, _ = after("sm_120a", code + (", 0" if ".SP" in name else ""), **given)
    assert np.array_equal(found[:, :4], accumulator(a * a_scales @ (b * b_scales).T, "F32"))


ROWS = RANDOM.integers(0, 1 << 16, (32, 8))
STORE_ROWS = "LEA R4, R0, tile, 4 ;\nSTS.128 [R4], R16 ;\n"


def in_fragments(matrices):
    return np.hstack([factor(matrix, "S8" if matrix.shape[1] == 16 else "U16") for matrix in matrices])


@pytest.mark.parametrize("is_transposed", [False, True])
def test_matrices_are_loaded_and_stored(is_transposed):
    shape, matrices = "MT88" if is_transposed else "M88", ROWS.reshape(4, 8, 8)
    code = f"LDSM.16.{shape}.4 R8, [R4] ;\nSTSM.16.{shape}.2 [R4], R10 ;\n"
    code += "LDS.128 R12, [R4] ;\nMOVM.16.MT88 R20, R8"
    found, _ = after("sm_90a", STORE_ROWS + code, R16=words(ROWS, 16))
    held = matrices.swapaxes(1, 2) if is_transposed else matrices
    assert np.array_equal(found[:, :4], in_fragments(held))
    assert np.array_equal(found[:, 4:8], words(np.vstack([ROWS[16:]] * 2), 16))
    assert np.array_equal(found[:, 12:13], in_fragments([held[0].T]))


def test_narrow_elements_are_widened_or_transposed_as_they_are_loaded():
    rows = words(ROWS, 16)
    code = "LDSM.8.MT1616 R8, [R4] ;\nLDSM.U4x16P64TO8.M816 R10, [R4]"
    found, _ = after("sm_120a", STORE_ROWS + code, R16=rows)
    data = rows.view("u1")
    assert np.array_equal(found[:, :2], in_fragments([data[:16].T]))
    nibbles = np.dstack([data[:8, :8] & 15, data[:8, :8] >> 4]).reshape(8, 16)
    assert np.array_equal(found[:, 2:3], in_fragments([nibbles]))


@pytest.mark.parametrize(
    ("arch", "code", "expected"),
    [
        ("sm_90a", "HFMA2.OOB.RELU R8, R16, R17, R17", 0x4400_0000),
        ("sm_90a", "HFMA2.OOB R8, R17, R16, R17", 0x4400_0000),
        ("sm_86", "F2FP.MERGE_C R8, R18, R16", 0x7FF7_4200),
        ("sm_100a", "UMOV UR9, 7 ;\nMOV.SPILL R8, UR9", 7),
    ],
)
def test_what_surrounds_a_product(arch, code, expected):
    """R16 has a tensor copy's NaN and a one, R17 two twos, and R18 a single three."""
    found, _ = after(arch, code, R16=np.tile([0x3C00_7FF7, 0x4000_4000, 0x4040_0000], (32, 1)))
    assert found[:, 0].tolist() == [expected] * 32


@pytest.mark.parametrize("arch", ["sm_89", "sm_120a"])
@pytest.mark.parametrize(
    ("line", "number"),
    [
        ("I2F.U64 R8, 0xfffc0000", 0xFFFC << 48),
        ("I2F.S64 R8, -0x40000", -(1 << 50)),
        ("I2F.S64 R8, 0x5", 5 << 32),
        ("I2F R8, 0x5", 5),
    ],
)
def test_a_long_integer_has_its_upper_half_in_the_instruction(arch, line, number):
    found, _ = after(arch, line)
    assert found[:, 0].view("f4").tolist() == [number] * 32


def test_the_smallest_floats_are_converted():
    values = np.resize(np.float32([0.25, 0.75, -2.5, 100, 1, 2**-127, 5, -0.3]), (32, 1))
    code = """
        F2FP.SATFINITE.E2M1.F32.PACK_AB_MERGE_C R8, R16, RZ, RZ ;
        F2FP.SATFINITE.E2M1.F32.PACK_AB_MERGE_C R8, RZ, RZ, R8 ;
        F2FP.F16.E2M1.UNPACK_B R9, R8.B1 ;
        F2FP.SATFINITE.E8.F32.PACK_AB_MERGE_C.RP R10, R16, RZ, RZ ;
        F2FP.BF16.E8.UNPACK_B R11, R10
    """
    found, _ = after("sm_120a", code.rstrip(), R16=values.view("u4"))
    assert found[:8, 1:2].copy().view("f2")[:, 1].tolist() == [0, 1, -2, 6, 1, 0, 4, -0.5]
    assert (found[:8, 3] & 0xFFFF0000).view("f4").tolist() == [0.25, 1, 4, 128, 1, 2**-127, 8, 0.5]


@pytest.mark.parametrize(
    ("native", "rewritten", "operation", "counts", "type"),
    [
        ("sm_75", "sm_80", "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32", (8, 2, 2), "F16"),
        ("sm_75", "sm_80", "mma.sync.aligned.m8n8k4.col.row.f16.f16.f16.f16", (4, 2, 2), "F16"),
        ("sm_89", "sm_90", "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32", (4, 4, 2), "E4M3"),
        ("sm_80", "sm_90", "mma.sp.sync.aligned.m16n8k128.row.col.s32.s4.s4.s32", (4, 4, 4), "S4"),
        ("sm_89", "sm_90", "mma.sp.sync.aligned.m16n8k64.row.col.f32.e4m3.e4m3.f32", (4, 4, 4), "E4M3"),
    ],
)
def test_ptxas_agrees_where_it_builds_a_product_from_other_instructions(
    nvcc, native, rewritten, operation, counts, type
):
    d, a, b = (", ".join(f"r{8 * which + n}" for n in range(count)) for which, count in enumerate(counts))
    loads = "".join(f"ld.global.b32 r{n}, [at+{4 * n}];" for n in range(24))
    stores = "".join(f"st.global.b32 [at+{4 * n}], r{n};" for n in range(counts[0]))
    given = words(codes(small_numbers(32, 24 * 32 // WIDTHS[type], type), type), WIDTHS[type])
    given[:, :8], given[:, 23:] = 0, words(RANDOM.choice([4, 8, 12, 9, 13, 14], (32, 8)), 4)
    results = []
    for arch in (native, rewritten):
        source = f"""
            .version 8.7
            .target {arch}
            .address_size 64
            .visible .entry k(.param .b64 words) {{
                .reg .b32 r<24>, lane; .reg .b64 at;
                ld.param.b64 at, [words]; mov.u32 lane, %tid.x; mad.wide.u32 at, lane, 96, at;
                {loads}
                {operation} {{{d}}}, {{{a}}}, {{{b}}}, {{{d}}}{", r23, 0" if ".sp" in operation else ""};
                {stores}
                ret;
            }}"""
        results.append(given.copy())
        nvcc(source, arch, suffix="ptx").run("k", 1, 32, [results[-1]])
    assert results[0][:, : counts[0]].any()
    assert np.array_equal(*results)
