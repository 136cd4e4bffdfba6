"""A refused AMD line gets its real cause."""

import pickle

import pytest

from gpuasm import ISA, AsmError

SECOND = ":: v_dual_mul_f32 v3, v4, v5"


def message(isa, source):
    with pytest.raises(AsmError) as caught:
        isa.asm(source)
    return caught.value.message


@pytest.mark.parametrize(
    ("arch", "features", "source", "expected"),
    [
        ("gfx1250", "", f"v_dual_add_f32 v0, |v1|, v2 {SECOND}", "no abs modifier"),
        ("gfx1250", "", f"v_dual_add_f32 v0, -abs(v1), v2 {SECOND}", "no abs modifier"),
        ("gfx1100", "", f"v_dual_add_f32 v0, -v1, v2 {SECOND}", "no neg modifier"),
        ("gfx900", "", "v_add_f32 v0, 0x1234, |v1|", "literal"),
        ("gfx1100", "", f"a = 0\nv_dual_add_f32 v[a + 1], v1, v2 {SECOND}", "these write v1 and v3"),
        ("gfx1100", "", "v_dual_mov_b32 v0, v1 :: v_mov_b32 v3, v4", "v_mov_b32 cannot be the second half"),
        ("gfx1100", "", "a = 0\nv_cmp_eq_u32 s[a:a + 1], v0, v1", "needs the feature +wavefrontsize64"),
        ("gfx1100", "+wavefrontsize64", f"v_dual_mov_b32 v0, v1 {SECOND}", "feature +wavefrontsize32"),
        ("gfx1200", "", "v_add_f16 v0.l, v1.h, v2.l", "feature +real-true16"),
        ("gfx900", "", "s_waitcnt vmcnt(0) vmcnt(1)", "vmcnt is given twice"),
        ("gfx900", "", "ds_read_b32 v0, v1 offset:4 offset:8", "offset is given twice"),
    ],
)
def test_cause(arch, features, source, expected):
    assert expected in message(pickle.loads(pickle.dumps(ISA(arch, features))), source)


def test_a_register_file_is_no_undefined_symbol():
    assert message(ISA("gfx900"), "s_mov_b32 s[0:1], 0").endswith("this operand takes 1 register")
