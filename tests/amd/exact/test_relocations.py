"""An edit of an unlinked object that the linker would undo, or not complete, is reported at its line."""

import re

import pytest

import gpuasm
from gpuasm.amd.llvm.object import write
from gpuasm.amd.llvm.program import Options, Program

CODE = """
f: s_getpc_b64 s[4:5]
s_add_u32 s4, s4, table@rel32@lo+4
s_addc_u32 s5, s5, table@rel32@hi+12
s_mov_b32 s6, lds@abs32@lo
s_load_dword s0, s[4:5], 0
s_getpc_b64 s[4:5]
1: s_add_u32 s4, s4, lit(0)
s_addc_u32 s5, s5, lit(0)
s_cbranch_scc0 elsewhere
s_endpgm
.long table@rel32@lo, table@rel32@hi
"""
TEXT = gpuasm.load(write(Program(CODE.encode(), "a.s", Options("gfx900")).object()))[0].disasm()


def errors_of(text):
    try:
        gpuasm.build(text, allow="unwritten", warn=print)
    except gpuasm.AsmError as error:
        errors = (each for each in error.diagnostics if each.severity == "error")
        return [(each.source.split("//")[0].strip(), each.message.rpartition("` ")[2]) for each in errors]
    return []


def test_a_changed_number_is_refused_until_it_is_the_original():
    assert errors_of(TEXT) == []
    edited = TEXT.replace("s4, lit(0x0)", "s4, lit(0x10)", 1)
    problem = "holds a number that R_AMDGPU_REL32_LO replaces; change its .reloc instead [relocated-number]"
    assert errors_of(edited) == [(".Lat2_4: s_add_u32 s4, s4, lit(0x10)", problem)]
    module = gpuasm.build(edited, check=False)
    assert gpuasm.build(module.disasm()).data == module.data


def test_a_relocation_needs_a_literal():
    ((line, message),) = errors_of(TEXT.replace("s6, lit(0x0)", "s6, 16"))
    assert line.endswith("s_mov_b32 s6, 16")
    assert message.startswith("has no literal for R_AMDGPU_ABS32_LO to fill in")


@pytest.mark.parametrize("label", ["mine: ", "mine:\n"])
def test_a_new_relocation_needs_a_literal_too(label):
    def edited(operand):
        text = TEXT.replace("    s_load_dword", f"{label}s_mov_b32 s7, {operand}\n    s_load_dword")
        return text.replace("    .reloc", ".reloc mine + 4, R_AMDGPU_ABS32_HI, lds\n    .reloc", 1)

    with pytest.raises(gpuasm.AsmError, match=r"write lit\(0\) here and add a \.reloc"):
        gpuasm.build(edited("f@abs32@hi"))
    with pytest.raises(gpuasm.AsmError, match="has no literal for R_AMDGPU_ABS32_HI"):
        gpuasm.build(edited("0"))
    assert errors_of(edited("lit(0)")) == []


@pytest.mark.parametrize(
    ("lines", "dropped", "line"),
    [
        (r".*s_getpc.*\n.*\n.*\n", r"\.L\w+:", "s_add_u32 s4, s4, lit(0x0)"),
        (r".*s_getpc.*\n.*\n.*\n", r"\.L\w+:|//.*", "s_add_u32 s4, s4, lit(0x0)"),
        (r".*s_mov_b32 s6.*\n", r"\.L\w+:", "s_mov_b32 s6, lit(0x0)"),
    ],
)
def test_a_copy_needs_a_relocation_of_its_own(lines, dropped, line):
    edited = re.sub(lines, lambda found: found[0] + re.sub(dropped, "", found[0]), TEXT, count=1)
    ((source, message),) = errors_of(edited)
    assert source == line
    assert message.startswith("waits for an address, but has no relocation")
