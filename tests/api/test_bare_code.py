"""`asm`, `disasm` and `ISA` on bare code."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuasm
from gpuasm.api.targets import supported

LOOPS = {
    "sm_90": "top:\nIADD3 R0, R0, 0x1, RZ\n@P0 BRA `(top)\nEXIT\n",
    "gfx942": "top:\nv_add_u32 v0, 0x1234, v0\ns_cbranch_scc1 top\ns_endpgm\n",
}


@pytest.mark.parametrize("arch", [target.name for target in supported()])
def test_noise_survives_on_every_target(arch):
    isa, code = gpuasm.ISA(arch), random.Random(arch).randbytes(4099)
    assert isa.asm(isa.disasm(code)) == code
    assert b"".join(instruction.bytes for instruction in isa.decode(code)) == code


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(["sm_90a", "gfx900", "gfx1100"]), st.binary(max_size=64), st.integers(0, 2**40))
def test_any_bytes_survive_at_any_address(arch, code, address):
    assert gpuasm.asm(gpuasm.disasm(code, arch, address=address), arch, address=address) == code


@pytest.mark.parametrize(("arch", "target"), [("sm_90", "0x100"), ("gfx942", "65533")])
def test_source_has_labels_and_text_has_none(arch, target):
    isa = gpuasm.ISA(arch)
    code = isa.asm(LOOPS[arch], address=0x100)
    assert isa.disasm(code, address=0x100).count(".L0") == 2
    assert list(isa.decode(code, address=0x100))[1].op_str == target


@pytest.mark.parametrize("arch", LOOPS)
def test_an_isa_is_shared_between_threads_and_pickled(arch):
    isa = pickle.loads(pickle.dumps(gpuasm.ISA(arch)))
    codes = [random.Random(seed).randbytes(800) + isa.asm(LOOPS[arch]) * 3000 for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda code: isa.asm(isa.disasm(code)), codes)) == codes


def test_features_choose_the_spelling():
    code = gpuasm.asm("v_cmp_eq_u32 vcc_lo, v0, v1\nv_add_f16 v5.l, v1.l, v2.l", "gfx1100")
    other = gpuasm.ISA("gfx1100", features="+wavefrontsize64,-real-true16")
    assert [i.text for i in other.decode(code)] == [
        "v_cmp_eq_u32_e32 vcc, v0, v1",
        "v_add_f16_e32 v5, v1, v2",
    ]


def test_a_line_with_no_prefix_is_scheduled_from_its_context():
    isa = gpuasm.ISA("sm_90")
    load, add, _ = isa.decode(isa.asm("LDS R0, [R1]\n[B------:R-:W-:-:S01] FADD R2, R0, R0\nEXIT"))
    assert add.control.wait_mask == 1 << load.control.write_barrier


def test_a_rounded_double_warns():
    with pytest.warns(gpuasm.AsmWarning, match="upper half"):
        gpuasm.asm("DADD R0, R2, 0.1", "sm_90")


@pytest.mark.parametrize(("arch", "nearest"), [("sm_91", "sm_9"), ("gfx1101x", "gfx1101")])
def test_an_unknown_target_gets_the_nearest(arch, nearest):
    with pytest.raises(gpuasm.TargetError, match=nearest):
        gpuasm.ISA(arch)


def test_wrong_arguments_are_refused():
    with pytest.raises(gpuasm.Error, match="out of range"):
        gpuasm.disasm(b"", "sm_90", address=-1)
    with pytest.raises(TypeError):
        gpuasm.disasm(16, "sm_90")


def test_an_error_survives_pickling():
    with pytest.raises(gpuasm.AsmError) as raised:
        gpuasm.asm("\nEXIT\n  NOPE\nNEVER", "sm_90")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.line, error.column, len(error.diagnostics)) == (3, 3, 2)


@pytest.mark.parametrize(
    "call",
    [lambda: gpuasm.ISA(90), lambda: gpuasm.asm(b"NOP", "sm_90"), lambda: gpuasm.ISA("sm_90").forms(5)],
)
def test_text_is_asked_for_by_name(call):
    with pytest.raises(TypeError, match="must be a str"):
        call()


@pytest.mark.parametrize("arch", LOOPS)
def test_long_code_is_printed_in_pieces(arch, monkeypatch):
    code = gpuasm.asm(LOOPS[arch], arch) * 5
    whole = gpuasm.disasm(code, arch)
    monkeypatch.setattr("gpuasm.isa.bare._ITEMS_AT_ONCE", 3)
    assert gpuasm.disasm(code, arch) == whole
    noise = random.Random(1).randbytes(1001)
    assert gpuasm.asm(gpuasm.disasm(noise, arch), arch) == noise
