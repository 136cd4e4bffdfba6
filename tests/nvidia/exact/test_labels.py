"""Where a label stands for its offset, and where it needs a relocation."""

import re

import pytest

import gpuasm
from tests.nvidia.exact import cubins as module
from tests.nvidia.exact.cubins import in_kernel


@pytest.mark.parametrize(
    "operand",
    [
        "totals",
        "totals + 4",
        "32@lo(totals)",
        "32@hi(gather)",
        "weights",
        "totals >> 32",
        "16 - totals",
        "1 + totals * 1",
    ],
)
def test_an_address_that_needs_a_relocation(sources, operand):
    with pytest.raises(gpuasm.AsmError, match=r"known only once the module is loaded.* add a \.reloc"):
        module.assemble(in_kernel(sources["variables.sm_86"], "gather", f"MOV R4, {operand}"))


@pytest.mark.parametrize(
    ("name", "kernel", "section", "operand"),
    [
        ("variables.sm_86", "gather", ".nv.constant3", "mark@srel"),
        ("kernels.sm_90", "saxpy", ".nv.constant0.saxpy", "mark"),
    ],
)
def test_an_offset_that_needs_none(sources, name, kernel, section, operand):
    source = re.sub(rf"\.section {section},.*\n", r"\g<0>.zero 12\nmark:\n", sources[name])
    assert "MOV R4, 0xc ;" in gpuasm.build(in_kernel(source, kernel, f"MOV R4, {operand}")).disasm()


def test_another_function_has_no_offset_here(sources):
    with pytest.raises(gpuasm.AsmError, match="the address of collatz is known only once"):
        module.assemble(in_kernel(sources["kernels.sm_90"], "saxpy", "MOV R4, collatz"))


def test_arithmetic_on_an_earlier_label(sources):
    source = sources["kernels.sm_90"]
    assert source.index("\ncollatz:") < source.index("\nsaxpy:")
    with pytest.raises(gpuasm.AsmError, match="the address of collatz is known only once"):
        module.assemble(in_kernel(source, "saxpy", "MOV R4, collatz & 0xffff"))
    own = in_kernel(source, "saxpy", "MOV R4, (saxpy + 0x123) & 0xff")
    assert "MOV R4, 0x23 ;" in gpuasm.build(own).disasm()


def test_a_pointer_to_a_function_in_a_variable(sources):
    source = sources["variables.sm_86"].replace("\nweights:\n", "\nweights:\n.quad gather\n")
    with pytest.raises(gpuasm.AsmError, match="the address of gather is known only once"):
        module.assemble(source)
