"""Edits that would assemble, but give a cubin that cannot be linked, loaded or run."""

import re

import pytest

import gpuasm
from tests.nvidia.exact import cubins as module

PREFIX = "    [B------:R-:W-:-:S01] "


def warnings(source):
    found = []
    module.assemble(source, warn=found.append)
    return [each.message for each in found]


def with_line(source, kernel, line):
    return source.replace(f"\n{kernel}:\n", f"\n{kernel}:\n{PREFIX}{line} ;\n")


def with_last_exit(source, kernel, new):
    """The last before the next function or section."""
    body = re.search(rf"(?ms)^{kernel}:$.*?(?=^\$|^\.section)", source)
    at = source.rindex(" EXIT ;", *body.span())
    return f"{source[:at]} {new} ;{source[at + len(' EXIT ;') :]}"


def test_compiled_code_gets_no_warning_when_it_counts_as_edited(source):
    edited = re.sub(r"(?m)^(\.section \S*\.text.*), original=\w+", r"\1", source)
    assert edited != source
    assert [each for each in warnings(edited) if ".nv.merc" not in each] == []


@pytest.mark.parametrize("new", ["NOP", "@P0 EXIT", "CALL.ABS.NOINC R2"])
@pytest.mark.parametrize(
    ("kernel", "where"), [("saxpy", "the endless loop"), ("collatz", "the next function")]
)
def test_a_function_that_no_longer_ends(sources, kernel, where, new):
    found = warnings(with_last_exit(sources["kernels.sm_90"], kernel, new))
    assert [where in each for each in found if each.startswith("control can run on")] == [True]


def test_a_function_may_end_with_a_trap(sources):
    assert warnings(with_last_exit(sources["kernels.sm_90"], "saxpy", "BPT.TRAP 0x1")) == []


def test_a_function_without_its_loop_that_no_longer_ends(sources):
    source = re.sub(r"(\.L\w+):\n.* BRA `\(\1\) ;\n", "", sources["kernels.sm_90"])
    assert warnings(source) == []
    (message,) = warnings(with_last_exit(source, "saxpy", "NOP"))
    assert "past the end of the function" in message


def test_an_edited_kernel_without_a_count_of_registers(sources):
    source = re.sub(r".*EIATTR_REGCOUNT, symbol=saxpy.*\n", "", sources["kernels.sm_90"])
    (message,) = warnings(with_line(source, "saxpy", "NOP"))
    assert ".text.saxpy declares no registers" in message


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
        module.assemble(with_line(sources["variables.sm_86"], "gather", f"MOV R4, {operand}"))


@pytest.mark.parametrize(
    ("name", "kernel", "section", "operand"),
    [
        ("variables.sm_86", "gather", ".nv.constant3", "mark@srel"),
        ("kernels.sm_90", "saxpy", ".nv.constant0.saxpy", "mark"),
    ],
)
def test_an_offset_that_needs_none(sources, name, kernel, section, operand):
    source = re.sub(rf"\.section {section},.*\n", r"\g<0>.zero 12\nmark:\n", sources[name])
    assert "MOV R4, 0xc ;" in gpuasm.build(with_line(source, kernel, f"MOV R4, {operand}")).disasm()


def test_another_function_has_no_offset_here(sources):
    with pytest.raises(gpuasm.AsmError, match="the address of collatz is known only once"):
        module.assemble(with_line(sources["kernels.sm_90"], "saxpy", "MOV R4, collatz"))


def test_anchors_that_have_changed_places_are_named(sources):
    body = re.search(r"(?ms)^saxpy:$.*?(?=^\.section)", sources["kernels.sm_90"])[0]
    first, second, *_ = re.findall(r"\.debug_anchor \w+", body)
    swapped = re.sub(rf"({first})\b(.*?)({second})\b", r"\3\2\1", body, flags=re.S)
    with pytest.raises(gpuasm.AsmError, match=f"put {first} back before {second}"):
        module.assemble(sources["kernels.sm_90"].replace(body, swapped))


def test_arithmetic_on_an_earlier_label(sources):
    source = sources["kernels.sm_90"]
    assert source.index("\ncollatz:") < source.index("\nsaxpy:")
    with pytest.raises(gpuasm.AsmError, match="the address of collatz is known only once"):
        module.assemble(with_line(source, "saxpy", "MOV R4, collatz & 0xffff"))
    own = with_line(source, "saxpy", "MOV R4, (saxpy + 0x123) & 0xff")
    assert "MOV R4, 0x23 ;" in gpuasm.build(own).disasm()


def test_a_pointer_to_a_function_in_a_variable(sources):
    source = sources["variables.sm_86"].replace("\nweights:\n", "\nweights:\n.quad gather\n")
    with pytest.raises(gpuasm.AsmError, match="the address of gather is known only once"):
        module.assemble(source)


def test_a_call_that_never_returns_needs_no_offset(sources):
    source = re.sub(r"RET\.REL.* ;", "EXIT ;", sources["kernels.sm_90"])
    source = re.sub(r"(MOV R\d+), \.Lpast\w+", r"\1, RZ", source)
    assert warnings(source) == []
