"""Structured instructions: typed operands, scheduling, and validated copies."""

import dataclasses
import math
import pickle
import subprocess
import sys
from fractions import Fraction

import pytest

import gpuasm
from gpuasm.isa.instruction import Control
from gpuasm.isa.operands import BranchTarget, Constant, Immediate, Memory, Operand, Register, RegisterList


def one(arch, line, address=0, features=""):
    isa = gpuasm.ISA(arch, features)
    (ins,) = isa.decode(isa.asm(line, address), address)
    return ins


def exact(arch, ins):
    return " ".join(gpuasm.disasm(ins.bytes, arch).split())


@pytest.mark.parametrize(
    ("arch", "line", "position", "cls", "members"),
    [
        (
            "sm_90",
            "FADD R0, -|R1|, R2",
            1,
            Register,
            {"name": "R1", "number": 1, "modifiers": ("neg", "abs")},
        ),
        ("sm_90", "DADD R2, R4, R6", 0, Register, {"count": 2, "access": "w"}),
        ("sm_90", "MOV R0, RZ", 1, Register, {"file": "R", "number": None}),
        ("sm_90", "HADD2 R0, R1.H0_H0, R2", 1, Register, {"name": "R1", "modifiers": ("H0_H0",)}),
        ("sm_90", "S2R R0, SR_TID.X", 1, Register, {"name": "SR_TID.X", "file": "SR", "modifiers": ()}),
        ("sm_90", "SEL R0, R1, R2, !PT", 3, Register, {"name": "PT", "modifiers": ("not",)}),
        ("sm_90", "IADD3 R0, R1, -0x10, RZ", 2, Immediate, {"value": -16, "modifiers": ()}),
        ("sm_90", "FADD R0, R1, -0.5", 2, Immediate, {"value": -0.5}),
        ("sm_90", "FADD R0, R1, -INF", 2, Immediate, {"value": -math.inf}),
        (
            "sm_90",
            "FADD R0, R1, -c[0x3][0x28]",
            2,
            Constant,
            {"bank": 3, "offset": 40, "modifiers": ("neg",)},
        ),
        ("sm_90", "LDS R0, [R1+-0x10]", 1, Memory, {"offset": -16, "descriptor": None, "space": ""}),
        ("sm_90", "LDS R0, [0x10]", 1, Memory, {"offset": 16, "registers": ()}),
        ("sm_90", "BSSY B1, 0x240", 1, BranchTarget, {"address": 0x240}),
        ("sm_90", "RET.REL.NODEC R4 0x0", 1, BranchTarget, {"address": 0}),
        (
            "gfx900",
            "v_add_f64 v[2:3], -|v[4:5]|, 1.0",
            1,
            Register,
            {"count": 2, "modifiers": ("neg", "abs")},
        ),
        ("gfx900", "v_add_f32_e64 v0, neg(1.0), v1", 1, Immediate, {"value": 1.0, "modifiers": ("neg",)}),
        ("gfx900", "v_add_f32 v0, -1.0, v1", 1, Immediate, {"value": -1.0, "modifiers": ()}),
        ("gfx900", "s_mov_b32 s0, 0x1234", 1, Immediate, {"value": 0x1234, "role": "ssrc0"}),
        ("gfx900", "s_mov_b64 exec, s[2:3]", 0, Register, {"file": "special", "count": 2, "access": "w"}),
        ("gfx900", "s_branch -3", 0, BranchTarget, {"address": 0xF8, "text": "65533"}),
        ("gfx900", "global_load_dword v0, v[2:3], off", 2, Operand, {"text": "off", "kind": "keyword"}),
        ("gfx1100", "v_mov_b16 v1.h, v2.l", 0, Register, {"name": "v1", "modifiers": ("h",)}),
        ("gfx1100", "v_fmac_f32 v1, v2, v3", 0, Register, {"access": "rw"}),
        ("gfx1100", "v_dual_mov_b32 v0, v1 :: v_dual_add_f32 v3, v2, v4", 4, Register, {"name": "v4"}),
    ],
)
def test_operands_are_typed(arch, line, position, cls, members):
    operand = one(arch, line, 0x100).operands[position]
    assert type(operand) is cls
    assert {name: getattr(operand, name) for name in members} == members


def test_the_registers_of_an_address():
    address = one("sm_90", "LDG.E R0, desc[UR4][R2.64+0x8]").operands[1]
    assert [(r.name, r.count, r.access) for r in (address.descriptor, *address.registers)] == [
        ("UR4", 2, "r"),
        ("R2", 2, "r"),
    ]
    constant = one("sm_90", "LDC R0, c[0x2][R3+0x8]").operands[1]
    assert (constant.bank, constant.index.name, constant.offset) == (2, "R3", 8)
    assert one("sm_90", "MOV R0, cx[UR4][0x8]").operands[1].bank.name == "UR4"
    image = one("gfx1100", "image_load v0, [v2, v9], s[0:7] dmask:1 dim:2D").operands[1]
    assert isinstance(image, RegisterList)
    assert [each.number for each in image.registers] == [2, 9]


def test_operands_are_frozen_and_equal_by_meaning():
    written, read, other = one("sm_90", "FADD R1, R1, R2").operands
    assert written == read != other
    with pytest.raises(dataclasses.FrozenInstanceError):
        written.number = 5


def test_data_has_no_parts():
    (data,) = gpuasm.ISA("sm_90").decode(bytes(16))
    assert (data.guard, data.modifiers, data.operands, data.control, data.form) == (None, (), (), None, None)
    with pytest.raises(gpuasm.AsmError, match="this is data"):
        data.replace(guard="P0")


def test_control():
    ins = one("sm_90", "[B0----5:R1:W4:-:S03] LDS R0, [R1]")
    assert ins.control == Control(3, False, read_barrier=1, write_barrier=4, wait_mask=0b100001, reuse=0)
    assert one("gfx900", "s_nop 0").control is None


@pytest.mark.parametrize(
    ("arch", "line", "changes", "text"),
    [
        ("sm_90", "FADD R0, R1, R2", {"guard": "@!P2", "operands": {-1: 2.0}}, "@!P2 FADD R0, R1, 2"),
        ("sm_90", "@P0 FADD.FTZ R0, R1, R2", {"mnemonic": "FMUL"}, "@P0 FMUL.FTZ R0, R1, R2"),
        ("sm_90", "FADD.FTZ R0, R1, R2", {"modifiers": [".RZ", "SAT"]}, "FADD.RZ.SAT R0, R1, R2"),
        ("sm_90", "FADD R0, R1, R2", {"operands": {2: -math.inf}}, "FADD R0, R1, -INF"),
        ("sm_90", "FADD R0, R1, R2", {"mnemonic": "MOV", "operands": ["R3", 16]}, "MOV R3, 0x10"),
        ("sm_90", "FMUL R0, R1, R2", {"operands": {2: 2}}, "FMUL R0, R1, 2"),
        ("sm_90", "DADD R0, R2, R4", {"operands": {2: -3}}, "DADD R0, R2, -3"),
        ("sm_90", "FMUL R0, R1, R2", {"operands": {2: Fraction(1, 4)}}, "FMUL R0, R1, 0.25"),
        ("sm_90", "IADD3 R0, R1, R2, RZ", {"operands": {2: -16}}, "IADD3 R0, R1, -0x10, RZ"),
        ("sm_90", "BRA 0x40", {"operands": [0x100]}, "BRA 0x100"),
        ("sm_90", "BRA 0x40", {"target": 0x1000, "address": 0x200}, "BRA 0x1000"),
        ("sm_90", "RET.REL.NODEC R4 0x0", {"operands": {0: "R6"}}, "RET.REL.NODEC R6 0x0"),
        ("sm_90", "BRX R4 0x10", {"mnemonic": "JMX"}, "JMX R4 0x10"),
        (
            "gfx1100",
            "v_dual_add_f32 v0, v1, v2 :: v_dual_mov_b32 v3, v2",
            {"mnemonic": "v_dual_mul_f32"},
            "v_dual_mul_f32 v0, v1, v2 :: v_dual_mov_b32 v3, v2",
        ),
        ("gfx900", "s_branch 3", {"address": 8}, "s_branch 1"),
        ("gfx900", "s_branch 3", {"target": 0}, "s_branch 65535"),
        ("gfx900", "v_add_f32 v0, v1, v2", {"operands": {1: 0x1234}}, "v_add_f32_e32 v0, 0x1234, v2"),
        ("gfx900", "ds_read_b32 v0, v1 offset:4", {"modifiers": ["gds"]}, "ds_read_b32 v0, v1 gds"),
        (
            "gfx1100",
            "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, v2",
            {"operands": {3: "s1"}},
            "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, s1",
        ),
    ],
)
def test_replace(arch, line, changes, text):
    old = one(arch, line)
    new = old.replace(**changes)
    assert (new.text, new.address, new.control) == (text, changes.get("address", 0), old.control)


def test_replace_keeps_what_the_text_hides():
    plain = int.from_bytes(one("sm_90", "[B-1----:R-:W-:Y:S04] FADD R0, R1, R2").bytes, "little")
    (odd,) = gpuasm.ISA("sm_90").decode((plain ^ 1 << 100).to_bytes(16, "little"))
    assert exact("sm_90", odd.replace(operands={0: "R5"})) == exact("sm_90", odd).replace("R0", "R5")
    nan = one("sm_90", "FADD R0, R1, +QNAN(0x7fc00001)")
    assert "+QNAN(0x7fc00001)" in exact("sm_90", nan.replace(operands={0: "R5"}))
    assert nan.replace(operands={2: 1.0}).bytes == one("sm_90", "FADD R0, R1, 1").bytes
    load = one("sm_86", "LDG.E R0, [R2.64] {desc=UR6}")
    (twin,) = gpuasm.ISA("gfx1100").decode(bytes.fromhex("c00084f4000000f8"))  # another form has its text
    assert twin.replace(address=8).bytes == twin.bytes
    assert "{desc=UR6}" in exact("sm_86", load.replace(modifiers=["E", "U8"]))


def test_reuse_follows_the_operands_unless_control_is_given():
    ins = one("sm_90", "[B------:R-:W-:-:S01] FADD R0, R1.reuse, R2")
    assert ins.replace(operands={0: "R5"}).text == "FADD R5, R1.reuse, R2"
    assert ins.replace(operands={1: "R5"}).control.reuse == 0
    assert ins.replace(control=ins.control._replace(reuse=0)).text == "FADD R0, R1, R2"


@pytest.mark.parametrize("arch", ["sm_90", "gfx1100"])
def test_replacing_nothing_changes_no_bit(arch, fuzz):
    isa = gpuasm.ISA(arch)
    forms, checked = isa.forms(), 0
    for rng in fuzz(300):
        code = rng.choice(forms).bytes
        word = int.from_bytes(code, "little") ^ 1 << rng.randrange(8 * len(code))
        ins = next(isa.decode(word.to_bytes(len(code), "little"), 0x1000))
        if ins.valid and ".long" not in isa.disasm(ins.bytes):
            assert ins.replace().bytes == ins.bytes, ins
            checked += 1
    assert checked > 100


@pytest.mark.parametrize(
    ("arch", "line", "changes", "cause"),
    [
        ("sm_90", "FADD R0, R1, R2", {"operands": {0: "P0"}}, "P0"),
        ("sm_90", "FADD R0, R1, R2", {"operands": {3: "R0"}}, "no operand 3"),
        ("sm_90", "FADD R0, R1, R2", {"operands": {2: "R2 ; EXIT"}}, "unexpected"),
        ("sm_90", "MOV R0, 0x1", {"operands": {1: 1 << 32}}, "4294967296 is out of range"),
        ("sm_90", "FADD R0, R1, R2", {"target": 0}, "no branch target"),
        ("sm_90", "EXIT", {"control": Control(16, True, None, None, 0, 0)}, "stall cannot be 16"),
        ("sm_90", "EXIT", {"control": Control(0, False, None, None, 0, 0)}, "cannot have"),
        ("sm_90", "EXIT", {"address": -16}, "out of range"),
        ("gfx900", "s_nop 0", {"control": Control(1, True, None, None, 0, 0)}, "no scheduling"),
        ("gfx900", "s_branch 0", {"target": 1 << 20}, "cannot reach"),
        ("gfx900", "v_add_f32_e64 v0, s1, v2", {"operands": {2: "s2"}}, "constant bus"),
    ],
)
def test_replace_refuses(arch, line, changes, cause):
    with pytest.raises(gpuasm.Error, match=cause):
        one(arch, line).replace(**changes)


def test_a_pickled_instruction_leaves_the_code_around_it_behind():
    isa = gpuasm.ISA("gfx1100")
    *_, branch, data = isa.decode(isa.asm("s_branch 3") * 10_000 + b"\xff")
    assert len(pickle.dumps(branch)) < 1000
    copies = pickle.loads(pickle.dumps([branch, data]))
    assert copies == [branch, data]
    assert (copies[0].operands[0].address, copies[1].valid) == (40_012, False)


@pytest.mark.parametrize(
    ("arch", "line"), [("sm_90", "DADD R0, R2, R4"), ("gfx942", "v_ceil_f64 v[0:1], 1.0")]
)
def test_a_double_that_loses_its_low_half_warns_at_the_callers_line(arch, line):
    with pytest.warns(gpuasm.AsmWarning) as caught:
        one(arch, line).replace(operands={-1: 0.1})
        gpuasm.asm(line.rpartition(" ")[0] + " 0.1", arch)
    assert [each.filename for each in caught] == [__file__] * 2


def test_an_operand_whose_members_were_changed_is_refused():
    ins = one("sm_90", "FADD R0, R1, R2")
    with pytest.raises(gpuasm.Error, match="its text"):
        ins.replace(operands={0: dataclasses.replace(ins.operands[0], number=5)})


@pytest.mark.parametrize("arch", ["sm_90", "gfx1100"])
def test_reading_mnemonics_loads_no_structure(arch):
    loop = f"[ins.mnemonic for ins in gpuasm.ISA({arch!r}).decode(bytes(16))]"
    program = f"import gpuasm, sys; {loop}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "gpuasm.isa.instruction" in loaded.split()
    assert not {"dataclasses", "gpuasm.isa.forms", "gpuasm.isa.operands"} & set(loaded.split())
