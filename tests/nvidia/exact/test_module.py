"""Cubins to and from source, unedited."""

import re

import pytest

import gpuasm
from tests.nvidia.exact import cubins as module


def text(data, *arguments):
    return b"".join(module.disassemble(data, *arguments)).decode()


def test_a_source_builds_the_code_that_nvcc_made(source):
    warnings = []
    built = b"".join(module.disassemble(module.assemble(source, warn=warnings.append))).decode()
    assert re.findall(r"original=(\w+)", built) == re.findall(r"original=(\w+)", source) != []
    assert not warnings


def test_a_cubin_comes_back_with_its_code_as_instructions(source):
    data = module.assemble(source)
    printed = text(data)
    assert module.assemble(printed) == data
    assert printed.count("\n    [B") == source.count("\n    [B") > 10
    assert printed.startswith(".gpuasm 2\n.target sm_")
    assert ".pin" not in printed


def test_a_file_as_an_editor_saves_it_builds_the_same(sources):
    source = sources["kernels.sm_90"]
    saved = "\ufeff" + source.replace("    ", "\t").replace("\n", "\r\n\r\n").rstrip()
    assert module.assemble(saved.encode()) == module.assemble(source)


def test_macros_and_assignments_work_in_a_module(sources):
    source = sources["kernels.sm_90"].replace(
        "\n.elf", "\nLIMIT = 250 + 5\n.macro most\n.attribute EIATTR_MAXREG_COUNT, half=LIMIT\n.endm\n.elf"
    )
    edited = source.replace(".attribute EIATTR_MAXREG_COUNT, half=255", "most")
    assert edited != source
    assert module.assemble(edited) == module.assemble(sources["kernels.sm_90"])


def test_kernels_are_listed_with_what_they_declare(sources):
    data = module.assemble(sources["kernels.sm_80"])
    assert module.target(data) == "sm_80"
    assert {kernel.name for kernel in module.kernels(data)} == {"saxpy", "collatz", "dispatch"}
    kernel = max(module.kernels(module.assemble(sources["pointers.sm_90"])))
    assert (kernel.name, kernel.registers, kernel.shared_memory, kernel.local_memory) == (
        "pointers",
        24,
        0,
        8,
    )


def test_the_variant_is_read_in_both_abis(sources):
    source = sources["kernels.sm_90"]
    assert module.target(module.assemble(source.replace("TARGET, byte=0", "TARGET, byte=1"))) == "sm_90a"
    older = re.sub(
        r"os_abi=.*", "os_abi=0x33, abi_version=7, flags=0x5a0d5a, names=.shstrtab", source, count=1
    )
    data = module.assemble(older)
    assert module.target(data) == "sm_90a"
    assert module.assemble(text(data)) == data
    assert module.target(data[:48] + bytes([60]) + data[49:]) == "sm_60"


def test_the_vendor_style_has_addresses_and_labels(sources):
    listing = text(module.assemble(sources["kernels.sm_90"]), "vendor")
    assert re.search(r"^saxpy:\n\s+/\*0000\*/\s+LDC R1, c\[0x0\]\[0x28\] ;$", listing, re.M)
    assert "CALL.REL.NOINC `($collatz$_Z12collatz_stepi)" in listing
    assert "BRX R6 -0xe0 ; // BRANCH_TARGETS .L17_e0,.L17_100,.L17_120\n" in listing
    assert set(re.findall(r"[( ,](\.L\w+)", listing)) == set(re.findall(r"^(\.L\w+):", listing, re.M))
    assert "[B" not in listing


@pytest.mark.parametrize("style", ["exact", "vendor"])
def test_globs_pick_kernels(sources, style):
    data = module.assemble(sources["kernels.sm_90"])
    assert set(re.findall(r"\.section\s\.text\.(\w+)", text(data, style, ["sax*", "d?spatch"]))) == {
        "saxpy",
        "dispatch",
    }


def test_an_excerpt_does_not_pass_for_a_module(sources):
    with pytest.raises(gpuasm.AsmError, match="this is an excerpt"):
        module.assemble(text(module.assemble(sources["kernels.sm_90"]), "exact", ["saxpy"]))


@pytest.mark.parametrize(
    "line",
    [
        ".attribute 0xf0",
        ".attribute 0xf0, byte=7",
        ".attribute 0xf0, half=0xffff",
        '.attribute 0xf0, bytes="010203"',
        '.attribute EIATTR_EXTERNS, bytes=""',
        ".attribute EIATTR_REGCOUNT, 999, 4",
        ".attribute EIATTR_KPARAM_INFO, 1, 2",
        ".attribute EIATTR_KPARAM_INFO, ordinal=9, offset=0x40, size=4, space=4, bank=3",
        ".long 0x1234f001",
    ],
)
def test_an_unusual_attribute_is_kept(sources, line):
    data = module.assemble(f"{sources['kernels.sm_90']}.section .nv.info.saxpy\n{line}\n")
    assert f"    {line}\n" in text(data)
    assert module.assemble(text(data)) == data


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (".attribute EIATTR_REGCUONT, 1", "did you mean EIATTR_REGCOUNT"),
        (".attribute EIATTR_NUM_BARRIERS, byte=256", "out of range"),
        (".attribute EIATTR_SW_WAR, 0x100000000", "out of range"),
        (".attribute EIATTR_KPARAM_INFO, ordinal=1, size=4", "needs offset="),
        (".attribute EIATTR_EXTERNS, symbol=nobody", "nobody has no .symbol line"),
        (".attribute EIATTR_SYSCALL_OFFSETS, .Lgone", "undefined symbol .Lgone"),
        (".attribute EIATTR_SYSCALL_OFFSETS, every=NOPE", "no instruction NOPE"),
        (".attribute EIATTR_SW_WAR" + ", 0" * 16384, "at most 65535 bytes"),
    ],
    ids=lambda value: value[:40],
)
def test_a_wrong_attribute_is_an_error_on_its_line(sources, line, message):
    source = f"{sources['kernels.sm_90']}.section .nv.info.saxpy\n{line}\n"
    with pytest.raises(gpuasm.AsmError) as caught:
        module.assemble(source)
    assert (caught.value.line, message in caught.value.message) == (source.count("\n"), True)


def test_a_cubin_cannot_be_moved_to_another_processor(sources):
    with pytest.raises(gpuasm.AsmError, match="these flags are those of sm_80, but the target is sm_86"):
        module.assemble(sources["kernels.sm_80"].replace(".target sm_80", ".target sm_86"))
