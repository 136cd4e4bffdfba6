"""On sm_80 to sm_89, a global access that names no descriptor gets the register that holds it."""

from pathlib import Path

import pytest

import gpuasm
from gpuasm.nvidia.hazards.schedule import schedule
from gpuasm.program.findings import Omitted

LOAD = "ULDC.64 UR8, c[0x0][0x118]"
ACCESS = "LDG.E R9, [R6.64]"


def derived(routine, text, may_default=False):
    """The descriptor of the last access, or None if it is refused."""
    code = routine(text, "sm_86")
    addresses = range(0, len(code.data), 16)
    data = bytearray(code.data)
    for edit in schedule(code, Omitted(addresses, addresses, may_default=may_default)):
        if edit.severity == "error":
            assert "descriptor" in edit.message
            return None
        data[edit.address : edit.address + 16] = edit.data
    edited = code.with_data(bytes(data))
    named = [edited.instruction(index).slots.get("desc") for index in range(edited.count)]
    return [each.name for each in named if each][-1]


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        (LOAD, "UR8"),
        (f"{LOAD}; ULDC.64 UR4, c[0x0][0x118]", "UR4"),
        ("ULDC UR10, c[0x0][0x118]; ULDC UR11, c[0x0][0x11c]", "UR10"),
        (f"{LOAD}; UMOV UR12, UR8; UMOV UR13, UR9; UMOV UR8, URZ", "UR12"),
        ("MOV R2, c[0x0][0x118]; IMAD.MOV.U32 R3, RZ, RZ, c[0x0][0x11c]; R2UR UR6, R2; R2UR UR7, R3", "UR6"),
        (f"{LOAD}; top:; @P0 BRA `(top)", "UR8"),
        (f"{LOAD}; BRA `(on); UMOV UR8, URZ; on:", "UR8"),
        (f"{LOAD}; MOV R20, 0x30; CALL.REL.NOINC `(f); EXIT; f:", "UR8"),
        (f"EXIT; {LOAD}", "UR8"),
        ("NOP", None),
        (f"{LOAD}; EXIT", None),
        ("ULDC.64 UR8, c[0x0][0x160]", None),
        ("ULDC UR8, c[0x0][0x118]", None),
        ("ULDC UR9, c[0x0][0x118]; ULDC UR10, c[0x0][0x11c]", None),
        (f"{LOAD}; UMOV UR9, URZ", None),
        (f"{LOAD}; @UP0 UMOV UR9, URZ", None),
        (f"@UP0 {LOAD}", None),
        (f"@P0 BRA `(on); {LOAD}; on:", None),
        (f"{LOAD}; CALL.ABS.NOINC R4", None),
    ],
)
def test_the_register_holds_the_descriptor_on_every_path(routine, before, expected):
    assert derived(routine, f"{before}; {ACCESS}") == expected


def test_a_loop_may_spoil_it_after_the_access(routine):
    assert derived(routine, f"{LOAD}; top:; {ACCESS}; UMOV UR8, URZ; @P0 BRA `(top)") is None


@pytest.mark.parametrize(
    "access", ["STG.E [R6.64], R9", "RED.E.ADD [R6.64], R9", "LDGSTS.E [R0], [R6.64]", "LD.E R9, [R6.64]"]
)
def test_every_sort_of_access_has_one(routine, access):
    assert derived(routine, f"{LOAD}; {access}") == "UR8"


def test_an_unchecked_build_keeps_the_default(routine):
    assert derived(routine, ACCESS, may_default=True) == "UR4"


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
@pytest.mark.parametrize(
    ("lines", "is_refused"),
    [
        ("UMOV UR4, 0x7", True),
        ("UMOV UR5, 0x7", True),
        ("UMOV UR20, 0x7", False),
        ("UMOV UR20, UR4 \n UMOV UR4, 0x7 \n UMOV UR4, UR20", False),
    ],
)
def test_an_edit_that_takes_the_registers_of_the_descriptor(arch, lines, is_refused):
    program = gpuasm.build(Path(__file__).parents[3] / f"examples/cuda/kernels.{arch}.s").program()
    kernel = program["saxpy"]
    kernel.insert(lines, before=kernel.lines[kernel.mnemonics.index("STG")])
    if is_refused:
        with pytest.raises(gpuasm.AsmError, match=r"this overwrites UR[45], .*\[descriptor\]"):
            program.build()
    else:
        assert program.build().check() == []
