"""Long code is served from the engine's memo, and must read just as short code does."""

from array import array
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpuasm
from gpuasm.api import backend
from gpuasm.isa import _scans
from gpuasm.isa.code import Code, batches, rehearse

LOOPS = {
    "sm_90": "top:\nIADD3 R0, R1, {0}, RZ ;\nLDG.E R2, desc[UR4][R8.64] ;\n@P0 BRA top ;",
    "gfx942": "top:\nv_add_u32 v3, {0}, v1\nv_fma_f32 v0, v1, v2, v9\ns_cbranch_scc1 top",
}
COPIES = 3000


def long_code(arch):
    loops = [gpuasm.asm(LOOPS[arch].format(number), arch) for number in (1, 0x1234)]
    return backend.codec(arch), loops * COPIES


@pytest.mark.parametrize("arch", LOOPS)
def test_a_remembered_branch_has_its_own_target_and_label(arch):
    codec, loops = long_code(arch)
    code = Code(codec, b"".join(loops), 0x1000)
    starts = [code.address_of(index) for index in range(0, code.count, 3)]
    assert [target for _, target in code.scan.targets] == starts
    rehearse([code])

    def source(_):
        return codec.engine.render(code.data, code.address, "exact", numbered=starts[::2], prefix=".L")

    with ThreadPoolExecutor(4) as pool:
        (text,) = set(pool.map(source, range(4)))
    assert text.count(b".L%x" % starts[-2]) == 2, "it is defined once, and used once"
    assert gpuasm.asm(text.decode(), arch, address=code.address) == code.data


@pytest.mark.parametrize("arch", LOOPS)
def test_a_survey_is_a_scan_with_extents(arch):
    codec, loops = long_code(arch)
    data = b"".join(loops)
    ((extents, scan),) = codec.engine.survey([(data, 0x100, len(data))])
    assert extents == codec.engine.extents(loops[0])
    assert scan == codec.engine.scan(data, 0x100)


def test_find_takes_mnemonics_and_data():
    codec = backend.codec("gfx942")
    code = Code(codec, gpuasm.asm("s_nop 0\n.long 0xffffffff\ns_endpgm\ns_nop 1", "gfx942"))
    assert (code.find("s_nop"), code.find("", "s_endpgm"), code.find("v_nop")) == ([0, 3], [1, 2], [])
    assert len(code.used_forms) == 3


def test_a_batch_has_one_codec():
    sass, amd = (Code(backend.codec(arch), bytes(16)) for arch in LOOPS)
    assert list(batches([sass, sass, amd])) == [[sass, sass], [amd]]


def test_places_inside_items():
    places = [99, 100, 104, 108, 112, 116, 1 << 70]
    assert _scans.inside_items(array("I", [0, 8, 12]), 100, places) == [104]
