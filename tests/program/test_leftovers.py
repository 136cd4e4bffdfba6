"""Deleting the line that wrote a value is an error, unless it may only have made that value again."""

import pytest

import gpuasm

SASS = "S2R R0, SR_TID.X \n LDC.64 R6, data \n {} \n STG.E [R6.64], R8 \n EXIT"
AMD = "s_load_dwordx2 s[8:9], kernarg, data \n {} \n s_cselect_b32 s13, s12, 1 \n s_endpgm"


def severities(arch, lines, sass=SASS):
    """Of the findings, when the last of these lines is deleted."""
    body = (sass if arch == "sm_90" else AMD).format(lines.replace(";", "\n"))
    program = gpuasm.build(f".kernel k\n.param data, ptr\n{body}\n.end_kernel", arch=arch).program()
    kernel = program["k"]
    end = kernel.mnemonics.index("EXIT" if arch == "sm_90" else "s_endpgm")
    kernel.remove(kernel.lines[end - 2])
    messages = []
    try:
        program.build(schedule=True, warn=messages.append)
    except gpuasm.AsmError as error:
        messages = error.diagnostics
    return [each.severity for each in messages if "[leftover-register]" in each.message]


@pytest.mark.parametrize(
    ("arch", "lines", "expected"),
    [
        ("sm_90", "IADD3 R8, R0, 5, RZ; MOV R8, RZ", ["error"]),
        ("sm_90", "MOV R8, 3; MOV R8, 5", ["error"]),
        ("sm_90", "LDG.E R8, [R6.64]; LDG.E R8, [R6.64+4]", ["error"]),
        ("sm_90", "MOV R8, R0; IMAD.WIDE R6, R8, 4, R6; LDG.E R8, [R6.64]", ["error"]),
        ("sm_90", "LDG.E R8, [R6.64]; IADD3 R6, R6, 4, RZ; LDG.E R8, [R6.64]", ["warning"]),
        ("sm_90", "LDG.E R8, [R6.64]; LDG.E R8, [R6.64]", []),
        ("sm_90", "IMAD.WIDE R8, R0, 4, R6; LDG.E R8, [R8.64]", ["error"]),
        ("sm_90", "LDG.E R8, [R6.64]; IADD3 R8, R8, 1, RZ", []),
        ("sm_90", "MOV R8, RZ; IMAD.MOV.U32 R8, RZ, RZ, RZ", ["warning"]),
        ("sm_90", "LDC.64 R8, data; LDC R8, data", ["warning"]),
        ("sm_90", "IADD3 R8, R0, 5, RZ; MOV R9, R8; MOV R8, R9", ["warning"]),
        ("sm_90", "IADD3 R8, R0, 5, RZ; STG.E [R6.64+4], R8; LDG.E R8, [R6.64+4]", ["warning"]),
        ("gfx90a", "s_and_b32 s12, s8, 8; s_cmp_lg_u32 s12, 0", ["warning"]),
        ("gfx90a", "s_and_b32 s12, s8, 8; s_cmp_lg_u32 s9, 0", ["error"]),
        ("gfx90a", "s_cmp_lg_u32 s9, 0; s_mov_b32 s12, -1; s_movk_i32 s12, 0xffff", ["warning"]),
    ],
)
def test_the_severity_of_a_deleted_write(arch, lines, expected):
    assert severities(arch, lines) == expected


@pytest.mark.parametrize(
    ("earlier", "reader_guard", "expected"),
    [
        ("IADD3 R8, R0, 5, RZ", "@P0", ["error"]),
        ("IADD3 R8, R0, 5, RZ", "", []),  # the earlier value is the default
        ("LDG.E R8, [R6.64]", "@P0", ["warning"]),
        ("@P0 LDG.E R8, [R6.64]; @!P0 MOV R8, RZ", "@P0", []),
    ],
)
def test_a_deleted_load_under_a_guard(earlier, reader_guard, expected):
    lines = f"ISETP.NE.AND P0, PT, R0, RZ, PT; {earlier}; @P0 LDG.E R8, [R6.64]"
    assert severities("sm_90", lines, SASS.replace("STG", f"{reader_guard} STG")) == expected
