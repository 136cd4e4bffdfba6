"""The attributes that follow from a function's instructions."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import gpuasm
from gpuasm.nvidia import backend
from gpuasm.nvidia.binary import attributes
from tests.nvidia.exact import cubins
from tests.nvidia.exact.cubins import again, in_kernel, notes

#: These tell of the compiler's own choices, and of the kernel's name.
NOT_DERIVED = attributes.codes("CRS_STACK_SIZE PARAM_CBANK")
SHUFFLE = "SHFL.BFLY PT, R5, R0, 0x1, 0x1f"


def declared(data, name):
    (routine,) = (each for each in backend.lift(data).routines if each.name == name)
    return [each for each in routine.attributes if each.code not in NOT_DERIVED]


def lines(source, name):
    """The attributes of a kernel, with its labels as the offsets that they name."""
    section = re.search(rf"(?ms)^\.section \.nv\.info\.{name},.*?^$", source)[0]
    text = re.sub(r"\.Lpast\d+_(\w+) - 16", lambda label: hex(int(label[1], 16) - 16), section)
    return re.findall(r"EIATTR_(.*)", text)


def changes(original, edited, name):
    before, after = lines(again(original), name), lines(again(edited), name)
    return [f"-{each}" for each in before if each not in after] + [
        each for each in after if each not in before
    ]


def with_code(source, name, code):
    """The kernel's code is replaced by these bytes."""
    body = re.search(rf"(?ms)^{name}:\n(.*?)^(?=\.Lend)", source)
    words = ", ".join(map(str, memoryview(code).cast("I")))
    anchors = "".join(re.findall(r".*\.debug_anchor.*\n", body[1]))
    return f"{source[: body.start(1)]}.long {words}\n{anchors}{source[body.end(1) :]}"


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_100a"])
def test_they_come_and_go_as_ptxas_writes_them(arch, tmp_path):
    path, fixture = tmp_path / "k.cubin", Path(__file__).parent / "fixtures" / "attributes.cu"
    if subprocess.run(["nvcc", "-cubin", f"-arch={arch}", fixture, "-o", path], check=False).returncode:
        pytest.skip(f"needs an nvcc that knows {arch}")
    compiled = path.read_bytes()
    source = gpuasm.load(compiled)[0].disasm()
    code = {each.name: each.data for each in backend.lift(compiled).routines}
    emptied = source
    for name in code:
        gained = cubins.assemble(with_code(source, "plain", code[name]))
        assert declared(gained, "plain") == declared(compiled, name), name
        emptied = with_code(emptied, name, code["plain"])
    lost = cubins.assemble(emptied)
    for name in code.keys() - {"sparse", "tensor", "shift", "pair"}:
        assert declared(lost, name) == declared(compiled, "plain"), name


@pytest.mark.parametrize(
    ("arch", "line", "expected"),
    [
        ("sm_90", "BAR.SYNC.DEFER_BLOCKING 0x3", ["NUM_BARRIERS, byte=4"]),
        ("sm_90", SHUFFLE, ["COOP_GROUP_MASK_REGIDS, 0xffffffff", "COOP_GROUP_INSTR_OFFSETS, 0x0"]),
        ("sm_90", "VOTEU.ANY UR8, UPT, PT", ["INT_WARP_WIDE_INSTR_OFFSETS, 0x0"]),
        (
            "sm_90",
            "SYNCS.EXCH.64 URZ, [UR6+0x8], UR4",
            ["MBARRIER_INSTR_OFFSETS, 0x0, 255, 8, 0x60100", "NUM_MBARRIERS, half=1"],
        ),
        ("sm_90", "S2R R0, SR_CTAID.Z", []),
        ("sm_75", "S2UR UR8, SR_CTAID.Z", ["CTAIDZ_USED"]),
    ],
)
def test_a_line_brings_its_attributes_and_takes_them_away(sources, arch, line, expected):
    source = sources[f"kernels.{arch}"]
    edited = in_kernel(source, "saxpy", line)
    assert changes(source, edited, "saxpy") == expected
    printed = again(edited)
    deleted = re.sub(r"(\nsaxpy:\n(?: *\.debug.*\n)?).*\n", r"\1", printed)
    assert changes(printed, deleted, "saxpy") == [f"-{each}" for each in expected]


def test_a_label_that_outlives_its_instruction_is_not_listed(sources):
    source = again(in_kernel(sources["kernels.sm_90"], "saxpy", SHUFFLE, SHUFFLE))
    edited = source.replace(SHUFFLE, "MOV R5, R0", 1)
    assert changes(source, edited, "saxpy")[2:] == [
        "COOP_GROUP_MASK_REGIDS, 0xffffffff",
        "COOP_GROUP_INSTR_OFFSETS, 0x10",
    ]


def test_what_the_compiler_left_out_stays_out(sources):
    listed = again(in_kernel(sources["kernels.sm_90"], "saxpy", SHUFFLE))
    source = again(re.sub(r".*COOP_GROUP.*\n", "", listed))
    assert changes(source, in_kernel(source, "saxpy", "NOP"), "saxpy") == []


def test_in_format_1_only_a_line_without_a_prefix_is_known_to_be_new(sources):
    source = sources["kernels.sm_90"].partition("\n.original")[0].replace(".gpuasm 2", ".gpuasm 1")
    edited = in_kernel(source, "saxpy", f"{SHUFFLE} ; {SHUFFLE}")
    assert changes(source, edited, "saxpy")[1:] == ["COOP_GROUP_INSTR_OFFSETS, 0x10"]


def test_the_address_of_an_mbarrier_follows_its_line(sources):
    source = again(in_kernel(sources["kernels.sm_90"], "saxpy", "SYNCS.EXCH.64 URZ, [UR6+0x8], UR4"))
    found = changes(source, source.replace("[UR6+0x8]", "[UR7+0x10]"), "saxpy")
    assert found[1:] == ["MBARRIER_INSTR_OFFSETS, 0x0, 255, 16, 0x70100"]


def test_a_second_call_into_the_driver_is_listed(sources):
    source = sources["pointers.sm_90"]
    copied = re.sub(r"(?m)^(.* CALL\.ABS[^;]*;).*\n", r"\g<0>\1\n", source)
    old, new = (each.split(", ") for each in changes(source, copied, "pointers") if "SYSCALL" in each)
    assert new[1:] == [old[1], hex(int(old[1], 16) + 16)]


def test_an_indirect_branch_can_be_deleted(sources):
    source = sources["kernels.sm_90"]
    (change,) = changes(source, re.sub(r".* BRX .*\n", "", source), "dispatch")
    assert change.startswith("-INDIRECT_BRANCH_TARGETS")


def test_more_barriers_are_said(sources):
    edited = in_kernel(sources["variables.sm_86"], "gather", "BAR.SYNC 0x2")
    assert notes(edited) == ["the barriers of gather rise from 1 to 3"]


@pytest.mark.parametrize(
    ("section", "problem"), [(".nv.compat", "unknown name EIATTR_"), (".debug_frame", "belongs in a section")]
)
def test_a_line_that_was_right_in_one_section_is_judged_again_in_another(sources, section, problem):
    source = sources["kernels.sm_90"]
    line = re.search(r".*EIATTR_MAXREG_COUNT.*\n", source)[0]
    with pytest.raises(gpuasm.AsmError, match=problem):
        gpuasm.build(f"{source}\n.section {section}\n{line}")
