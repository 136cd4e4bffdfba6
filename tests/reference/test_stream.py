"""Instructions as JSON."""

import json
import math
from pathlib import Path

import pytest

import gpuasm
from gpuasm.api import checking
from gpuasm.reference.stream import instructions
from gpuasm.reference.wording import in_order

EXAMPLES = Path(__file__).parents[2] / "examples"


def records(*subjects, warn=None):
    return json.loads(b"".join(instructions(subjects, warn)))


def bare(arch, source):
    return checking.of_bare_code(gpuasm.asm(source, arch, address=0x100), arch, "", 0x100)


def test_a_record_has_the_instructions_members():
    (record,) = records(bare("sm_90", "[B------:R-:W2:-:S01] @!P1 LDG.E R2, desc[UR4][R6.64+0x10]"))
    assert (record["address"], record["modifiers"], record["form"]) == (0x100, ["E"], "LDG_R_desc[UR][R+I]")
    assert (record["guard"]["name"], record["control"]["write_barrier"]) == ("P1", 2)
    assert (record["regs_write"], record["regs_read"]) == (["R2"], ["P1", "R6", "R7", "UR4", "UR5"])
    address = record["operands"][1]
    assert (address["kind"], address["registers"][0]["number"], address["offset"]) == ("memory", 6, 16)


def test_equal_words_branch_to_their_own_targets():
    found = records(bare("gfx900", "s_branch 1\ns_branch 1\n.long -1\n.byte 1"))
    assert [each["operands"][0]["address"] for each in found[:2]] == [0x108, 0x10C]
    assert [(each["valid"], each["form"], each["size"]) for each in found[2:]] == [
        (False, None, 4),
        (False, None, 1),
    ]


def test_no_number_is_beyond_json():
    text = b"".join(instructions([bare("sm_90", "FADD R0, R1, +QNAN\nFADD R0, R1, -INF")], None))
    found = json.loads(text, parse_constant=lambda name: name)
    assert [each["operands"][2]["value"] for each in found] == [None, None]


def test_names_stay_text_and_refusals_are_told():
    subject, warnings = bare("gfx900", "s_nop 0"), []
    name = '</script>"\n\x1b\udcff'
    subject.routines[0].name = name
    refused = subject._replace(name="old.cubin", routines=[], refusal="no table")
    assert [each["kernel"] for each in records(refused, subject, warn=warnings.append)] == [name]
    assert warnings == ["old.cubin: left out: no table"]
    with pytest.raises(gpuasm.TargetError, match="no module is for a target that gpuasm can decode"):
        records(refused, refused, warn=warnings.append)


def test_every_instruction_of_a_module_has_a_listed_form():
    for source in ("cuda/kernels.sm_90.s", "amd/kernels.gfx1100.s"):
        module = gpuasm.build(EXAMPLES / source)
        found = records(*checking.of_modules([module], source, (), lambda done, total: None))
        keys = {form.key for form in gpuasm.ISA(module.arch).forms()}
        assert "saxpy" in {each["kernel"] for each in found}
        assert {each["form"] for each in found if each["valid"]} <= keys


def members(value):
    """What Python gives, as JSON has it."""
    if isinstance(value, gpuasm.Operand):
        fields = {name: members(getattr(value, name)) for name in value.__dataclass_fields__}
        return {"kind": value.kind} | fields
    if isinstance(value, tuple):
        return list(map(members, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


@pytest.mark.parametrize("arch", ["sm_80", "sm_120a", "gfx942", "gfx1100"])
def test_every_record_agrees_with_python(arch):
    isa = gpuasm.ISA(arch)
    code = b"".join(form.bytes for form in isa.forms()[::3]) * 2
    found = records(checking.of_bare_code(code, arch, "", 0))
    for record, ins in zip(found, isa.decode(code), strict=True):
        for name in ("address", "size", "text", "mnemonic", "guard", "modifiers", "operands"):
            assert record[name] == members(getattr(ins, name))
        assert record["regs_read"] == list(in_order(ins.regs_read))
        assert record["regs_write"] == list(in_order(ins.regs_write))
        assert record["control"] == (ins.control and ins.control._asdict())
        assert (record["form"], record["bytes"]) == (ins.form.key, ins.bytes.hex())
