"""Taking LLVM's text apart."""

import pytest

from gpuasm.solver.amd import listing


@pytest.mark.parametrize(
    ("text", "operands", "modifiers"),
    [
        ("s_endpgm", (), ()),
        ("ds_gws_sema_v offset:1 gds", (), ("offset:1", "gds")),
        ("s_setpc_b64 vcc", ("vcc",), ()),
        ("s_waitcnt vmcnt(0) expcnt(1)", ("vmcnt(0) expcnt(1)",), ()),
        ("s_getreg_b32 s0, hwreg(HW_REG_MODE, 0, 4)", ("s0", "hwreg(HW_REG_MODE, 0, 4)"), ()),
        ("image_load v0, [v1, v[2:3]], s[0:7] a16", ("v0", "[v1, v[2:3]]", "s[0:7]"), ("a16",)),
        ("exp mrt0 v0, off, off, off done", ("mrt0", "v0", "off", "off", "off"), ("done",)),
        ("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v2", ("v0", "v1", "v1", "v2"), ()),
        ("v_swap_b32 v0, s1/*Invalid register, operand has a class*/", ("v0", "s1?"), ()),
    ],
)
def test_operands_and_modifiers(text, operands, modifiers):
    line = listing.parse(f"8 {text}")
    assert (line.operands, line.modifiers, line.clean) == (operands, modifiers, "/*" not in text)


def test_a_line_is_rewritten_in_parts():
    line = listing.parse("8 v_add_co_u32 v0, vcc, v1, v2 mul:2 ; Warning")
    assert line.note == "Warning"
    assert line.with_operand(1, "") == "v_add_co_u32 v0, v1, v2 mul:2"
    assert (
        line.with_modifier("clamp", "clamp", ("clamp", "omod")) == "v_add_co_u32 v0, vcc, v1, v2 clamp mul:2"
    )


def test_registers_keep_their_decorations():
    assert listing.registers("-|v[2:5]|") == listing.Registers("v", 2, 4, "", neg=True, abs=True, sext=False)
    assert listing.registers("v7.h").half == "h"
    assert listing.registers("vcc") is None
