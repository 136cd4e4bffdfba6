"""Asynchronous copies and multiplies compute, and each wait that is taken out of them is missed."""

import re
from pathlib import Path

import numpy as np
import pytest

import gpuasm

KERNELS = Path(__file__).parent / "asynchronous"
RANDOM = np.random.default_rng(0)


def run(name, args, block, *, without=None, change=(), grid=1, **options):
    """`without` takes out the lines that have this comment, and `change` has old and new texts in turn."""
    source = edited = (KERNELS / f"{name}.sass").read_text()
    if without:
        edited = re.sub(rf"(?m)^.*// {without}$", "", source)
    for old, new in zip(change[::2], change[1::2], strict=True):
        assert old in edited
        edited = edited.replace(old, new)
    assert (edited != source) == bool(without or change)
    return gpuasm.build(edited, check=False).run(name, grid, block, args, **options)


def fault_of(launch, **options):
    with pytest.raises(gpuasm.RunError) as caught:
        launch(**options)
    error = caught.value
    mnemonics = [re.search(r"\b[A-Z]{3,}", site.instruction)[0] for site in (error, error.other) if site]
    return error.kind, *mnemonics


def staged(**options):
    given, out = np.arange(1, 513, dtype="u4"), np.zeros(512, "u4")
    run("staged", [given, out], 64, **options)
    assert out.reshape(2, 64, 4)[:, ::-1].ravel().tolist() == list(range(1, 513))


def test_groups_of_copies_land_in_order():
    staged()
    staged(change=("DEPBAR.LE SB0, 0x0 ;", "[B0-----:R-:W-:-:S02] @!PT MOV R7, RZ ;"))


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        ({"without": "first wait"}, ("hazard", "LDS", "LDGSTS")),
        ({"without": "second wait"}, ("hazard", "LDS", "LDGSTS")),
        ({"without": "barrier"}, ("hazard", "LDS", "LDGSTS")),
        ({"change": ("SB0, 0x1", "SB0, 0x2")}, ("hazard", "LDS", "LDGSTS")),
        ({"change": ("// in flight", "STG.E [source.64], RZ ;")}, ("hazard", "STG", "LDGSTS")),
    ],
)
def test_a_group_must_be_waited_for(edit, fault):
    assert fault_of(staged, **edit) == fault
    assert fault_of(staged, **edit, ignore=["race"]) == fault


def test_a_missing_wait_is_found_whatever_the_bytes_are():
    zeros = np.zeros(512, "u4")
    cleared = (
        "// at the start",
        "STS.128 [own], RZ ;\nSTS.128 [own+1024], RZ ;\nBAR.SYNC.DEFER_BLOCKING 0 ;",
    )
    with pytest.raises(gpuasm.RunError, match="a wait is missing"):
        run("staged", [zeros, zeros.copy()], 64, without="first wait", change=cleared)
    staged(without="first wait", ignore=["hazard"])


def test_a_copy_may_end_in_zeros():
    given, out = np.arange(1, 513, dtype="u4"), np.zeros(512, "u4")
    shortened = ("128 [own+1024], [source.64+1024]", "128.ZFILL [own+1024], [source.64+1028]")
    run("staged", [given[:-1], out], 64, change=shortened)
    assert np.array_equal(out.reshape(2, 64, 4)[1, ::-1], given.reshape(2, 64, 4)[1] * [1, 1, 1, 0])


def half_map(array, rows, swizzle="128B", **options):
    shape = array.shape[::-1]
    return gpuasm.TensorMap(
        "float16", 2, array, shape, array.strides[:1], (64, rows), swizzle=swizzle, **options
    )


def multiplied(name, dense=lambda a: a, **options):
    """A has fewer rows and columns than its boxes, so the rest is filled with zeros."""
    a, b = (RANDOM.integers(-4, 5, shape).astype("f2") for shape in ((61, 120), (8, 128)))
    out = np.zeros((61, 8), "f4")
    out_map = gpuasm.TensorMap("float32", 2, out, (8, 61), (32,), (8, 64))
    report = run(name, [half_map(a, 64), half_map(b, 8), out_map], 128, **options)
    assert np.array_equal(out, dense(np.pad(a, [(0, 0), (0, 8)])).astype("f4") @ b.T)
    return report


def test_a_warpgroup_multiplies_what_tensor_copies_bring():
    assert multiplied("warpgroup").approximate == ["HGMMA"]


def test_tensor_memory_holds_a_product():
    assert multiplied("tensor").approximate == ["UTCHMMA"]


def expanded(a):
    """The first half of each 64 columns, in places 0 and 3 of each four; from row 8 of 16, in 1 and 2."""
    packed, dense = a.reshape(-1, 2, 2, 16, 2)[:, :, 0], np.zeros((len(a), 2, 16, 4))
    is_lower = np.arange(len(a)) % 16 >= 8
    for rows, places in ((~is_lower, slice(0, 4, 3)), (is_lower, slice(1, 3))):
        dense[rows, ..., places] = packed[rows]
    return dense.reshape(len(a), -1)


HALF_THE_PARTS = ("0, 2, 4, 6", "0, 2", "b / 16 + \\part", "b / 16 + 2 * \\part")


def test_a_warpgroup_multiplies_a_sparse_factor():
    change = (
        *HALF_THE_PARTS,
        *(
            "< 6",
            "< 2",
            "HGMMA.64x8x16",
            "HGMMA.SP.64x8x32",
            "16], R24 ;",
            "16], R24, R30, 1 ;",
            "gsb0 ;",
            "R30, 1, gsb0 ;",
        ),
        *("CS2R R24", "MOV R30, 0x9999cccc ;\nCS2R R24"),
    )
    multiplied("warpgroup", expanded, change=change)


def test_tensor_memory_holds_the_metadata_of_a_sparse_factor():
    metadata = "MOV R30, 0x9999cccc ;\nSTTM tmem[UR30+9], R30 ;\nFENCE"
    change = (*HALF_THE_PARTS, "FENCE", metadata, "UR20, 0 ;", "UR20, 8 ;", "0x4020010", "0x4020015")
    multiplied("tensor", expanded, change=change)


@pytest.mark.parametrize(
    ("name", "edit", "fault"),
    [
        ("warpgroup", {"without": "until loaded"}, ("hazard", "HGMMA", "UTMALDG")),
        ("warpgroup", {"change": ("MOV parity, RZ", "MOV parity, 1 << 31")}, ("hazard", "UTMALDG", "HGMMA")),
        ("warpgroup", {"change": ("MOV bytes, 9216", "MOV bytes, 8192")}, ("hazard", "HGMMA", "UTMALDG")),
        ("warpgroup", {"change": ("MOV bytes, 9216", "MOV bytes, 9232")}, ("deadlock", "SYNCS")),
        ("warpgroup", {"change": ("gsb0, 0x0", "gsb0, 0x1")}, ("hazard", "UTMALDG", "HGMMA")),
        ("warpgroup", {"change": ("// multiplying", "MOV R9, R24 ;")}, ("hazard", "MOV", "HGMMA")),
        (
            "warpgroup",
            {"change": ("// multiplying", "LDS t, [RZ+out] ;\nIADD3 R24, t, t, RZ ;")},
            ("hazard", "IADD", "HGMMA"),
        ),
        ("warpgroup", {"without": "until stored"}, ("hazard", "STS", "UTMASTG")),
        ("warpgroup", {"without": "until set up"}, ("race", "SYNCS", "SYNCS")),
        ("warpgroup", {"change": ("UTMALDG.2D", "UTMALDG.1D")}, ("memory", "UTMALDG")),
        ("tensor", {"without": "until multiplied"}, ("hazard", "UTMALDG", "UTCHMMA")),
        ("tensor", {"without": "until cleared"}, ("hazard", "UTCHMMA", "STTM")),
        ("tensor", {"change": ("R24, tmem[UR30]", "R24, tmem[UR30+32]")}, ("memory", "LDTM")),
        ("tensor", {"change": ("UMOV UR29, 1 ;", "UMOV UR29, 32 ;")}, ("deadlock", "UTCATOMSWS")),
        ("tensor", {"change": ("0x4020010", "0x4020030")}, ("unsupported", "UTCHMMA")),
    ],
)
def test_a_broken_pipeline_is_stopped(name, edit, fault):
    assert fault_of(multiplied, name=name, **edit) == fault


def boxed(tensor_map, corner, size, **options):
    """The bytes that a box has in shared memory. It is then added to the array."""
    out = np.zeros(size, "u1")
    run("box", [tensor_map, (*np.int32(corner), np.uint32(size)), out], 32, **options)
    return out


@pytest.mark.parametrize(("swizzle", "mask"), [("none", 0), ("32b", 1), ("64b", 3), ("128b", 7)])
def test_a_box_is_clipped_stepped_and_swizzled(swizzle, mask):
    array, width = RANDOM.integers(1, 1000, (3, 20, 40)).astype("i4"), 4 * (mask + 1)
    tensor_map = gpuasm.TensorMap(
        "int32", 3, array, (38, 20, 3), (160, 3200), (width, 16, 2), (1, 2, 1), 0, swizzle
    )
    expected = np.pad(array[:, :, :38], 32)[34:36, 29:45:2, 68 : 68 + width].ravel()
    doubled = array.copy()
    doubled[2, 1:13:2, 36:38] *= 2
    chunks = np.arange(len(expected) // 4)
    found = boxed(tensor_map, (36, -3, 2), expected.nbytes).view("i4").reshape(-1, 4)
    assert np.array_equal(found[chunks ^ chunks >> 3 & mask].ravel(), expected)
    assert np.array_equal(array, doubled)


def test_floats_outside_the_array_may_be_nans():
    array = np.float32([1 + 3 * 2**-11, 2, 3, 4])
    tensor_map = gpuasm.TensorMap("tfloat32", 3, array, (3, 1, 1), (16, 16), (4, 1, 1), oob_fill=1)
    np.testing.assert_array_equal(boxed(tensor_map, (0, 0, 0), 16).view("f4"), [1 + 2**-9, 2, 3, np.nan])
    assert array.tolist() == [2 + 7 * 2**-11, 4, 6, 4]


def test_a_map_that_is_larger_than_its_array_is_an_overrun():
    tensor_map = gpuasm.TensorMap("int32", 3, np.zeros(7, "i4"), (8, 1, 1), (32, 32), (8, 1, 1))
    with pytest.raises(gpuasm.RunError, match="outside the array of argument 0, which has 28 bytes"):
        boxed(tensor_map, (0, 0, 0), 32)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data_type": "half"}, "data_type is 'half'; give one of uint8"),
        ({"rank": 6}, "rank is 6"),
        ({"global_dim": (8,)}, r"global_dim is \(8,\); give a sequence of 2"),
        ({"global_strides": (24,)}, "multiple of 16 bytes"),
        ({"box_dim": (8, 257)}, "from 1 to 256"),
        ({"box_dim": 8}, "box_dim is 8"),
        ({"box_dim": (2, 8)}, "makes 8 bytes"),
        ({"box_dim": (16, 8), "swizzle": "32B"}, "spans only 32"),
        ({"oob_fill": 1}, "int32 does not have"),
    ],
)
def test_what_the_driver_refuses_is_refused(arguments, message):
    sound = {
        "data_type": "int32",
        "rank": 2,
        "global_dim": (8, 8),
        "global_strides": (32,),
        "box_dim": (8, 8),
    }
    with pytest.raises(gpuasm.LaunchError, match=message):
        gpuasm.TensorMap(global_address=bytearray(256), **sound | arguments)


def test_a_structure_needs_sizes_and_must_fit():
    tensor_map = gpuasm.TensorMap("int32", 3, np.zeros(8, "i4"), (8, 1, 1), (32, 32), (8, 1, 1))
    with pytest.raises(gpuasm.LaunchError, match="member 0 of argument 1 has no size"):
        run("box", [tensor_map, (1, 2), 0], 32)
    with pytest.raises(gpuasm.LaunchError, match="argument 1 has 24 bytes, but its parameter has 16"):
        run("box", [tensor_map, (np.int8(1), bytearray(4), np.int64(1)), 0], 32)


def shared_in_pair(**options):
    given, out = np.arange(64, dtype="u4"), np.zeros((4, 32), "u4")
    run("pair", [given, out], 32, grid=4, cluster=2, **options)
    assert np.array_equal(out, given.reshape(2, 32).repeat(2, 0) + np.c_[[1, 0, 3, 2]])


def test_the_blocks_of_a_cluster_copy_to_each_other():
    shared_in_pair()
    assert fault_of(shared_in_pair, without="until both are set up")[0] == "race"
    assert fault_of(shared_in_pair, without="until loaded")[:2] == ("hazard", "LDS")


@pytest.mark.parametrize(("wanted", "ends"), [(104, True), (112, False)])
def test_a_warpgroup_takes_only_the_registers_that_another_gave_up(wanted, ends):
    module = gpuasm.build(
        f"""
        .target sm_90a
        .kernel k
        .max_registers 64
            S2R R60, SR_TID.X ;
            ISETP.LT.U32.AND P0, PT, R60, 128, PT ;
            @P0 BRA take ;
            USETMAXREG.DEALLOC.CTAPOOL 24 ;
            EXIT ;
        take:
            USETMAXREG.TRY_ALLOC.CTAPOOL UP0, {wanted} ;
            PLOP3.LUT P0, PT, PT, PT, UP0, 0x80, 0x0 ;
            @!P0 BRA take ;
            EXIT ;
        .end_kernel
        """,
        check=False,
    )
    if ends:
        assert module.run("k", 1, 256, []).instructions > 8 * 5
    else:
        with pytest.raises(gpuasm.RunError, match="deadlock"):
            module.run("k", 1, 256, [])


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_a_compiled_mbarrier_waits_for_copies(nvcc, arch):
    source = """
        #include <cuda_awbarrier_primitives.h>
        #include <cuda_pipeline_primitives.h>
        extern "C" __global__ void k(int* data, bool waits) {
          __shared__ __mbarrier_t barrier;
          __shared__ int tile[2][64];
          if (!threadIdx.x) __mbarrier_init(&barrier, 64);
          __syncthreads();
          for (int round = 0; round < 4; ++round, data += 64) {
            __pipeline_memcpy_async(&tile[round % 2][threadIdx.x], data + threadIdx.x, 4);
            if (waits) __pipeline_arrive_on(&barrier);
            __mbarrier_token_t token = __mbarrier_arrive(&barrier);
            while (!__mbarrier_test_wait(&barrier, token)) {}
            data[256 + threadIdx.x] = tile[round % 2][63 - threadIdx.x];
          }
        }"""
    module, data = nvcc(source, arch), np.arange(512, dtype="i4").reshape(2, 4, 64)
    module.run("k", 1, 64, [data, 1], limit=10**6)
    assert np.array_equal(data[1], data[0, :, ::-1])
    with pytest.raises(gpuasm.RunError, match="a wait is missing"):
        module.run("k", 1, 64, [data, 0], limit=10**6)
