"""Edits that assemble, but give a cubin that cannot be linked, launched or trusted."""

import re

import pytest

import gpuasm
from gpuasm.nvidia.binary import cubin
from tests.nvidia.exact.conftest import SOURCES
from tests.nvidia.exact.cubins import PREFIX, again, faults, findings, in_kernel, lifted

KERNELS = SOURCES["kernels.sm_90"]


def rules(original, edited):
    return [each.partition(":")[0] for each in faults(original, edited)]


def before_store(source, *lines):
    """With instructions in `saxpy`, where its registers up to R7 hold values."""
    at = source.rindex("\n", 0, source.index(" STG", source.index("\nsaxpy:\n"))) + 1
    return source[:at] + "".join(f"{PREFIX}{line} ;\n" for line in lines) + source[at:]


def with_last_exit(source, kernel, new):
    """The last before the next function or section."""
    body = re.search(rf"(?ms)^{kernel}:$.*?(?=^\$|^\.section)", source)
    at = source.rindex(" EXIT ;", *body.span())
    return f"{source[:at]} {new} ;{source[at + len(' EXIT ;') :]}"


@pytest.mark.parametrize("name", SOURCES)
def test_compiled_code_is_sound_and_stays_so_when_it_moves(name):
    source = SOURCES[name]
    assert [each for each in findings(lifted(source)) if each.severity == "error"] == []
    assert faults(source, re.sub(r"(?m)^    \[B.*\n", rf"\g<0>{PREFIX}NOP ;\n", source)) == []


# Ends.


@pytest.mark.parametrize("new", ["NOP", "@P0 EXIT", "@P0 BPT.TRAP 0x1"])
@pytest.mark.parametrize(
    ("kernel", "where"), [("saxpy", "the endless loop"), ("collatz", "the next function")]
)
def test_a_function_that_no_longer_ends(kernel, where, new):
    (fault,) = (each for each in faults(KERNELS, with_last_exit(KERNELS, kernel, new)) if "error" in each)
    assert fault.startswith(f"error past-end: control can run on from here into {where}")


def test_a_trap_ends_a_function_and_dead_code_needs_no_end():
    assert faults(KERNELS, with_last_exit(KERNELS, "saxpy", "BPT.TRAP 0x1")) == []
    assert faults(KERNELS, with_last_exit(KERNELS, "saxpy", "EXIT ; MOV R0, RZ")) == []


def test_a_branch_to_where_the_end_was():
    edited = with_last_exit(KERNELS, "saxpy", "@P0 BRA `(1f) ; EXIT ; 1: NOP")
    assert rules(KERNELS, edited) == ["error past-end"]


def test_a_function_without_its_loop():
    source = re.sub(r"(\.L\w+):\n.* BRA `\(\1\) ;\n", "", KERNELS)
    assert faults(KERNELS, source) == []
    (fault,) = faults(KERNELS, with_last_exit(source, "saxpy", "NOP"))
    assert "past the end of the function" in fault


# Calls, jump tables and relocations.


@pytest.mark.parametrize(
    ("name", "line", "rule"),
    [
        ("kernels.sm_90", "CALL", "return-address"),
        ("relocatable.sm_90", "CALL", "relocation"),
        ("pointers.sm_90", "CALL.REL.NOINC R", "return-address"),
        ("pointers.sm_90", "CALL.ABS.NOINC R", "return-address"),
        ("pointers.sm_80", "CALL.ABS.NOINC R", "return-address"),
        ("kernels.sm_90", "BRX", "jump-table"),
    ],
)
def test_a_copy_of_a_call_or_an_indirect_branch_needs_a_label_of_its_own(name, line, rule):
    copied = re.sub(rf"(?m)^(.* {line}[^;]*;).*\n", r"\g<0>\1\n", SOURCES[name], count=1)
    assert rules(SOURCES[name], copied) == [f"error {rule}"]


@pytest.mark.parametrize(("line", "rule"), [("CALL", "return-address"), ("BRX", "jump-table")])
def test_a_line_cannot_be_parted_from_its_label(line, rule):
    parted = re.sub(rf"(?m)^(.* {line}[^;]*;)", rf"\1\n{PREFIX}NOP ;", KERNELS, count=1)
    assert rules(KERNELS, parted) == [f"error {rule}"]


def test_the_return_offset_must_reach_its_call():
    overwritten = re.sub(r"(?m)^.* CALL\.", rf"{PREFIX}MOV R4, RZ ;\n\g<0>", KERNELS, count=1)
    swapped = re.sub(r"(?m)^(.* MOV R4, \.Lpast.*\n)(.* CALL\..*\n)", r"\2\1", KERNELS)
    assert rules(KERNELS, overwritten) == ["error return-address"]
    assert "error return-address" in rules(KERNELS, swapped)


def test_a_call_that_never_returns_needs_no_offset():
    source = re.sub(r"RET\.REL.* ;", "EXIT ;", KERNELS)
    assert faults(KERNELS, re.sub(r"(MOV R\d+), \.Lpast\w+", r"\1, RZ", source)) == []


def test_a_jump_table_must_agree_with_its_list():
    (fault,) = faults(KERNELS, re.sub(r"\.long \.L\w+", ".long 0x20", KERNELS, count=1))
    assert fault.startswith("error jump-table: no table in .nv.constant2")


def test_a_new_callee_s_jump_table_must_be_in_the_kernel_s_bank():
    source = SOURCES["linked.sm_90"]
    edited = re.sub(r"(\.reloc \.Lpast28.*ABS55_16_34, ).*", r"\1_Z4pickILi4EEiiPi", source)
    assert rules(source, edited) == ["error jump-table"]


def test_a_function_whose_address_is_taken_must_be_listed():
    source = SOURCES["relocatable.sm_90"]
    assert rules(source, source.replace("    .pair _Z5halvei, 1\n", "")) == ["error call-graph"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("ABS24_40", ".X4] ; .Lpast", ".X4+0x20] ; .Lpast"),
        ("CONST_FIELD19_40", "c[0x0][0x0]", "c[0x0][0x10]"),
    ],
)
def test_a_relocation_and_its_number(name, old, new):
    """The store gets no finding: its relocation has no addend, so the linker adds to its number."""
    source = SOURCES["variables.sm_86"]
    assert faults(source, source.replace(old, new)) == [
        f"error relocation: R_CUDA_{name} replaces this line's number"
    ]
    without = re.sub(rf"\] +[A-Z].*(?=;.*// R_CUDA_{name})", "] NOP ", source)
    assert f"error relocation: R_CUDA_{name} fills in a number that this instruction lacks" in faults(
        source, without
    )


def test_a_copy_of_a_relocated_instruction():
    source = SOURCES["variables.sm_86"]
    copied = re.sub(r"(.*;) \.Lpast\w+:( // R_CUDA_ABS32_LO.*\n)", r"\g<0>\1\2", source)
    assert rules(source, copied) == ["error relocation"]
    assert rules(source, in_kernel(source, "gather", "UMOV UR30, 0x0")) == ["warning relocation"]


# Registers.


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            ["FADD R7, R7, R21", "FADD R7, R7, R21"],
            ["error unwritten: FADD reads R21, which nothing has written"],
        ),
        (["LDG.E R7, desc[UR20][R4.64]"], ["error unwritten: LDG reads UR20-21, which nothing has written"]),
        (["@P5 EXIT"], ["error unwritten: EXIT reads P5, which nothing has written"]),
        (
            ["@P0 MOV R9, RZ", "MOV R7, R9"],
            ["warning unwritten: MOV reads R9, which is not written on every path to here"],
        ),
        (["@P0 MOV R9, RZ", "@!P0 MOV R9, 0x1", "MOV R7, R9"], []),
        (["@P0 MOV R9, RZ", "@P0 MOV R7, R9"], []),
    ],
)
def test_a_read_of_what_nothing_wrote(lines, expected):
    assert faults(KERNELS, before_store(KERNELS, *lines)) == expected


def test_a_hidden_descriptor_is_read_too():
    source = SOURCES["kernels.sm_80"]
    assert rules(source, before_store(source, "LDG.E R7, [R4.64] {desc=UR20}")) == ["error unwritten"]


def test_a_function_s_caller_may_have_written_any_register():
    source = SOURCES["relocatable.sm_90"]
    assert rules(source, in_kernel(source, "_Z6triplei", "MOV R8, R9")) == ["warning unwritten"]


@pytest.mark.parametrize(
    ("registers", "threads"), [(32, 1024), (64, 1024), (65, 896), (168, 384), (169, 256), (255, 256)]
)
def test_the_largest_block(registers, threads):
    assert cubin.most_threads(registers) == threads


@pytest.mark.parametrize(("threads", "last"), [(1024, 61), (288, 165)])
def test_the_registers_must_fit_the_block(threads, last):
    source = f"{KERNELS}.section .nv.info.saxpy\n.attribute EIATTR_MAX_THREADS, {threads}, 1, 1\n"
    assert faults(source, in_kernel(source, "saxpy", f"MOV R{last}, RZ")) == []
    assert faults(source, in_kernel(source, "saxpy", f"MOV R{last + 1}, RZ")) == [
        f"error launch-limit: with {last + 4} registers, saxpy cannot be launched with its {threads} threads"
    ]


def test_the_last_two_registers():
    assert faults(KERNELS, in_kernel(KERNELS, "saxpy", "MOV R252, RZ")) == []
    assert rules(KERNELS, in_kernel(KERNELS, "saxpy", "MOV R253, RZ")) == ["error register-count"]


def test_declarations_that_fall_short_of_unedited_code():
    linked = again(in_kernel(SOURCES["linked.sm_90"], "_Z4pickILi12EEiiPi", "MOV R70, RZ"))
    variables = SOURCES["variables.sm_86"]
    for source, old, new, rule in [
        (linked, "REGCOUNT, symbol=one, 73", "REGCOUNT, symbol=one, 24", "callee-registers"),
        (KERNELS, ".attribute EIATTR_REGCOUNT, symbol=saxpy, 10", "", "register-count"),
        (KERNELS, "offset=0x210, size=24", "offset=0x210, size=16", "parameters"),
        (KERNELS, "CBANK_PARAM_SIZE, half=24", "CBANK_PARAM_SIZE, half=32", "parameters"),
        (variables, ".attribute EIATTR_NUM_BARRIERS, byte=1", "", "barrier-count"),
    ]:
        assert rules(source, source.replace(old, new)) == [f"error {rule}"]


# Memory.


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["LDC R7, c[0x0][0x224]", "LDC.U8 R7, c[0x0][0x227]", "LDC R7, c[0x0][R7+0x400]"], []),
        (["LDC R7, c[0x0][0x228]"], ["error parameters"]),
        (["ULDC.64 UR8, c[0x0][0x224]"], ["error parameters"]),
        (["STL [R1+0x10], RZ"], ["error stack"]),
        (["STL [R1+-0x4], RZ"], ["error stack"]),
        (["LDL R7, [R4]"], ["error stack"]),
        (["IADD3 R1, R1, -0x10, RZ", "STL.64 [R1+0x8], RZ", "LDL R7, [R4]"], []),
        (["VIADD R1, R1, 0xfffffff8", "STL.64 [R1+0x4], R4"], ["error stack"]),
        (["IADD3 R1, R1, -R4, RZ", "STL [R1], RZ"], []),
        (["STS [R4], RZ"], ["warning shared-memory"]),
    ],
)
def test_accesses_outside_what_is_declared(lines, expected):
    assert rules(KERNELS, before_store(KERNELS, *lines)) == expected


def test_a_function_gives_its_frame_back():
    source = SOURCES["relocatable.sm_90"]
    frame = "IADD3 R1, R1, -0x8, RZ", "STL [R1], RZ"
    assert "error stack" in rules(source, in_kernel(source, "_Z6triplei", *frame))
    assert "error stack" not in rules(
        source, in_kernel(source, "_Z6triplei", *frame, "IADD3 R1, R1, 0x8, RZ")
    )


def test_a_parameter_that_is_read_cannot_be_removed():
    without = re.sub(r".*KPARAM_INFO, ordinal=3.*\n", "", KERNELS).replace("size=24", "size=16")
    assert rules(KERNELS, without.replace("SIZE, half=24", "SIZE, half=16")) == ["error parameters"]


def test_a_read_past_another_bank():
    edited = in_kernel(KERNELS, "dispatch", "LDC R7, c[0x2][0x40]")
    assert rules(KERNELS, edited) == ["error constant-bank"]


def test_a_fixed_address_past_the_shared_memory():
    source = SOURCES["resolved.sm_80"]
    assert faults(source, in_kernel(source, "gather", "STS [0x3ffc], RZ")) == []
    assert rules(source, in_kernel(source, "gather", "STS [0x4000], RZ")) == ["warning shared-memory"]


def test_a_build_is_refused_by_the_rule_s_name():
    source = gpuasm.build(KERNELS).disasm()
    with pytest.raises(gpuasm.AsmError, match=r"FADD reads R21.*\[unwritten\]"):
        gpuasm.build(before_store(source, "FADD R7, R7, R21"))


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("@P0 BRA 0x4000", "past-end"),
        ("@P0 BRA 0x94", "past-end"),
        ("LDC R0, c[0x3][0x0]", "constant-bank"),
        ("BSYNC B3", "unwritten"),
    ],
)
def test_a_line_that_names_what_is_not_there(line, rule):
    assert rules(KERNELS, before_store(KERNELS, line)) == [f"error {rule}"]


REGION = "BSSY B0, `(.Lj{0})", "NOP", "BSYNC B0", ".Lj{0}:"


@pytest.mark.parametrize("region", [0, 1])
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({0: "NOP"}, ["error unwritten"]),
        ({2: "NOP"}, ["error convergence"]),
        ({0: "NOP", 2: "NOP"}, []),
        ({1: "EXIT"}, []),
    ],
)
def test_a_region_needs_both_ends_although_another_has_its_barrier(region, changes, expected):
    def source(changes):
        regions = [dict(enumerate(REGION)), dict(enumerate(REGION))]
        regions[region] |= changes
        lines = [line.format(number) for number, each in enumerate(regions) for line in each.values()]
        return re.sub(r"(?m)^.*(\.Lj\d:) ;$", r"\1", before_store(KERNELS, *lines))

    assert rules(source({}), source(changes)) == expected
