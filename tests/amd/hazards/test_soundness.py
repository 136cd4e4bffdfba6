"""An edit that takes code past what its module declares is refused, with one finding at its line."""

import re
from pathlib import Path

import pytest

import gpuasm
from gpuasm.amd.hazards.soundness.rules import RULES

EXAMPLES = Path(__file__).parents[3] / "examples" / "amd"
CALL = "s_swappc_b64 s[30:31], s[4:5]"
FAR = (
    "s_getpc_b64 s[4:5] | 1: s_add_u32 s4, s4, lit(2f - 1b) | s_addc_u32 s5, s5, lit(0)"
    " | s_setpc_b64 s[4:5] | 2: s_nop 1"
)


def example(*edits, arch="gfx942"):
    """Each edit is a pattern, and what replaces its first match."""
    text = (EXAMPLES / f"kernels.{arch}.s").read_text()
    for pattern, new in edits:
        text, count = re.subn(pattern, new, text, count=1)
        assert count
    return text


def in_saxpy(lines):
    return r"    s_endpgm\n", lines.replace(" | ", "\n") + "\n    s_endpgm\n"


def in_callee(lines):
    return r"    s_setpc", lines.replace(" | ", "\n") + "\n    s_setpc"


def findings(text, severity="error"):
    """The rule, line and message of each."""
    messages = []
    try:
        gpuasm.build(text, warn=messages.append)
    except gpuasm.AsmError as error:
        messages = error.diagnostics
    shown = [each for each in messages if each.severity == severity]
    return [(each.message.rpartition("[")[2][:-1], each.source.strip(), each.message) for each in shown]


def llvm_source(code, descriptor="", arch="gfx900"):
    text = (
        f'.amdgcn_target "amdgcn-amd-amdhsa--{arch}" | .text | .p2align 8 | .globl k | .type k,@function'
        f" | k: {code} | .rodata | table: .zero 64 | .p2align 6 | .amdhsa_kernel k | .amdhsa_next_free_vgpr 8"
        f" | .amdhsa_next_free_sgpr 32 | {descriptor} | .end_amdhsa_kernel"
    )
    return text.replace(" | ", "\n")


@pytest.mark.parametrize(
    ("edits", "rule", "line", "words"),
    [
        ([(r"    s_endpgm\n", "")], "past-end", "s_cbranch_execz", "past the end"),
        ([(r"    s_setpc.*\n", "")], "past-end", "v_mov_b32_e32 v0, v4", "runs past its end"),
        ([(r".*v_mov_b32_e32 v1, 0\n", "")], "unwritten", "v_lshlrev_b64", "reads v1, which nothing"),
        (
            [(r"v0, s2, 6", "v0, s3, 6"), ("s3, s.0:1., 0x18", "s4, s[0:1], 0x18")],
            "unwritten",
            "v_lshl_or",
            "s3",
        ),
        ([("workgroup_id_x 1", "workgroup_id_x 0")], "unwritten", "v_lshl_or_b32", "reads s2"),
        ([(r".*s_mov_b64 s.2:3., 0\n", "")], "unwritten", "s_or_b64 s[2:3]", "reads s2, which nothing"),
        ([(r"0x18\n", "0x1c\n")], "parameters", "s_load_dword s3", "bytes 28 to 31"),
        ([(r"x4 s.4:7., s.0:1., 0x8", "x4 s[4:7], s[0:1], 0x10")], "parameters", "s_load_dwordx4", "is 28"),
        (
            [(r"\.kernarg_size 28", ".kernarg_size 24"), (r".*offset: 24, .*\n", "")],
            "parameters",
            "s_load_dword s3",
            "is 24",
        ),
        (
            [
                (
                    r"    s_load_dword s3, s.0:1., 0x18",
                    "s_mov_b64 s[6:7], s[0:1]\ns_load_dword s3, s[6:7], 0x40",
                )
            ],
            "parameters",
            "s_load_dword s3",
            "bytes 64 to 67",
        ),
        (
            [
                (
                    r"    s_load_dword s3, s.0:1., 0x18",
                    "s_and_b32 s1, s1, 0xffff\ns_load_dword s3, s[0:1], 0x40",
                )
            ],
            "parameters",
            "s_load_dword s3",
            "bytes 64 to 67",
        ),
        ([in_saxpy("scratch_store_dword off, v0, off")], "stack", "scratch_store", "saxpy declares none"),
        (
            [in_callee("scratch_store_dword off, v0, s32")],
            "stack",
            "scratch_store",
            "evaluate declares none",
        ),
        (
            [
                in_saxpy("scratch_store_dword off, v0, off offset:16"),
                ("private_segment_fixed_size: 0", "private_segment_fixed_size: 16"),
            ],
            "stack",
            "scratch_store",
            "reaches byte 19",
        ),
        ([(r"wavefront_size: 64", "wavefront_size: 32")], "wave-size", "saxpy.kd:", "its metadata says 32"),
        (
            [(r"\.ieee_mode 1", ".ieee_mode 1\n.user_sgpr_dispatch_ptr 1")],
            "user-sgprs",
            "saxpy.kd:",
            "make it 4",
        ),
        (
            [(r"\.kernarg_size 28", ".kernarg_size 32"), ("segment_size: 28", "segment_size: 40")],
            "declared-size",
            "saxpy.kd:",
            "32 in its descriptor, but 40",
        ),
        (
            [(r"\.ieee_mode 1", ".ieee_mode 1\n.group_segment_fixed_size 65540")],
            "launch-limit",
            "saxpy.kd:",
            "at most 65536",
        ),
        ([(r"    \.p2align 8\n", "")], "kernel-entry", "evaluate.kd:", "put .p2align 8"),
        ([(r"\.symbol: saxpy", ".symbol: old")], "kernel-name", "saxpy.kd:", "names old.kd, which .dynsym"),
        ([(r"\.sgpr_count 40", ".sgpr_count 16")], "register-limit", "s_mov_b32 s32", "sgpr_count to 33"),
        ([in_callee("v_mov_b32 v6, 0")], "preserved-register", "v_mov_b32 v6", "v6, which evaluate keeps"),
    ],
)
def test_an_edit_is_refused(edits, rule, line, words):
    ((found, source, message),) = findings(example(*edits))
    assert found == rule
    assert source.startswith(line)
    assert words in message
    assert rule in RULES
    gpuasm.build(example(*edits), allow=rule, warn=print)


@pytest.mark.parametrize(
    "edits",
    [
        [in_saxpy("s_mov_b64 s[0:1], s[4:5] | s_load_dword s2, s[0:1], 0x400")],
        [in_saxpy("v_writelane_b32 v7, s2, 0")],
        [in_callee("v_mov_b32 v40, 0")],
        [in_callee("v_mov_b32 v1, v6 | v_mov_b32 v6, 0 | v_mov_b32 v6, v1")],
    ],
)
def test_a_sound_edit_builds(edits):
    assert findings(example(*edits)) == []


def test_a_read_on_a_path_that_may_not_run_is_a_warning():
    text = example(in_saxpy("v_mov_b32 v2, v4"))
    assert findings(text) == []
    assert [rule for rule, _, _ in findings(text, "warning")] == ["unwritten"]


@pytest.mark.parametrize("with_metadata", [False, True])
def test_the_wave_size_is_that_of_the_code(with_metadata):
    edits = [("wavefront_size32 1", "wavefront_size32 0"), ("wavefront_size: 32", "wavefront_size: 64")]
    ((rule, _, message),) = findings(example(*edits[: 1 + with_metadata], arch="gfx1100"))
    assert rule == "wave-size"
    assert "its code is written for 32" in message


@pytest.mark.parametrize(("arch", "most"), [("gfx942", 128), ("gfx1100", 192)])
def test_a_workgroup_must_still_fit(arch, most):
    def edited(count):
        threads = "workgroup_size: 64", "workgroup_size: 1024"
        return findings(example(threads, in_saxpy(f"v_mov_b32 v{count - 1}, 0"), arch=arch))

    assert edited(most) == []
    ((rule, _, message),) = edited(most + 1)
    assert rule == "launch-limit"
    assert f"cannot be launched with its 1024; use at most {most}," in message


def test_a_shipped_kernel_may_be_launched_with_less_than_it_allows():
    loose = [("workgroup_size: 64", "workgroup_size: 1024"), in_saxpy("v_mov_b32 v200, 0")]
    sizes = [(r"\.kernarg_size 28", ".kernarg_size 40"), ("segment_size: 28", "segment_size: 32")]
    (module,) = gpuasm.load(gpuasm.build(example(*loose, *sizes), check=False).data)
    found = sorted((each.rule, each.severity) for each in module.check())
    assert found == [("declared-size", "warning"), ("launch-limit", "warning")]
    text = module.disasm()
    assert findings(text.replace("v200", "v220")) == []
    assert [
        rule for rule, _, _ in findings(text.replace("v200, 0", "v255, 0\nv_accvgpr_write_b32 a0, 0"))
    ] == ["launch-limit"]


@pytest.mark.parametrize("followed", [{}, {"next": "s_endpgm_saved"}])
@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("v_mov_b32 v1, 1 | s_endpgm", "v_mov_b32_e32 v1, 1"),
        ("s_mov_b32 s0, lit(0) | s_endpgm", "s_mov_b32 s0, lit(0x0)"),
        (f"{CALL} | s_endpgm", CALL),
        ("1: s_cbranch_scc0 2f | s_branch 1b | 2: s_endpgm", "s_cbranch_scc0"),
        (f"{FAR} | s_endpgm", "s_nop 1"),
        ("s_endpgm", "k:"),
    ],
)
def test_a_deleted_end(code_object, code, line, followed):
    text = code_object("gfx900", k=code, **followed).disasm().replace("    s_endpgm\n", "")
    ((rule, source, _),) = findings(text)
    assert rule == "past-end"
    assert source.startswith(line)
    if code != "s_endpgm":
        assert findings(text.replace("k:\n", "k:\n.open_end\n")) == []


@pytest.mark.parametrize("code", ["s_trap 2", CALL, "s_cbranch_scc0 1f | s_endpgm | 1:"])
def test_an_end_that_a_compiler_left_open_is_no_finding(code_object, code):
    module = code_object("gfx900", k=code, next="s_endpgm")
    assert [each for each in module.check() if each.rule == "past-end"] == []
    assert findings(module.disasm().replace("k:\n", "k:\ns_nop 1\n")) == []


def test_a_kernel_that_a_compiler_left_empty_has_no_claim_on_the_next(code_object):
    module = code_object("gfx900", empty="", next="v_mov_b32 v15, 0 | s_endpgm")
    text = module.disasm().replace(".vgpr_count 16", ".vgpr_count 4", 1)
    assert gpuasm.build(text).check() == []
    assert [each.name for each in module.program()] == ["next"]


def test_a_copy_of_a_computed_address_needs_a_label_of_its_own():
    found = re.search(r"(\.Lpc\w+):( s_getpc_b64.*\n.*\n.*\n)", example())

    def rules(label, origin):
        copy = label + found[2].replace(found[1], origin)
        return [rule for rule, _, _ in findings(example().replace(found[0], found[0] + copy))]

    assert rules("", found[1]) == rules("mine:", found[1]) == ["computed-address"]
    assert rules("mine:", "mine") == []


@pytest.mark.parametrize(
    ("pattern", "new"),
    [
        (r": s_getpc_b64", ": s_nop 0\ns_nop 0\ns_getpc_b64"),
        (r": s_getpc_b64 s.2:3.", ": s_mov_b64 s[2:3], 0"),
        (r".*s_addc_u32 s3, s3, lit.*\n", ""),
        (r"(.*s_add_u32 s2, s2, _Z.*\n)(.*\n)", r"\2\1"),
    ],
)
def test_a_parted_address(pattern, new):
    assert [rule for rule, _, _ in findings(example((pattern, new)))] == ["computed-address"]


@pytest.mark.parametrize(
    ("edit", "rule"),
    [
        ((r"\.kernel_descriptor small", ".kernel_descriptor large"), "register-limit"),
        ((r"    s_endpgm\n", "s_branch large\n"), "callee-registers"),
    ],
)
def test_pointing_at_a_function_with_more_registers(code_object, edit, rule):
    module = code_object("gfx900", small="s_endpgm", large="v_mov_b32 v15, 0 | s_endpgm")
    text = gpuasm.build(module.disasm().replace(".vgpr_count 16", ".vgpr_count 4", 1)).disasm()
    ((found, _, message),) = findings(re.sub(*edit, text, count=1))
    assert found == rule
    assert "uses v15, but the descriptor of small gives it 4" in message


ADDRESS = (
    "s_getpc_b64 s[0:1] | {} | s_add_u32 s0, s0, {name}@rel32@lo+{} | s_addc_u32 s1, s1, {name}@rel32@hi+{}"
)
CALLEES = (
    "s_swappc_b64 s[30:31], s[0:1] | s_endpgm | .irp name, small, large, passes_on | .type \\name, @function"
    " | .endr | passes_on: s_branch large | small: s_waitcnt 0 | s_setpc_b64 s[30:31]"
    " | large: s_waitcnt 0 | v_mov_b32 v40, 0 | s_setpc_b64 s[30:31]"
)
ARGUMENTS = ".amdhsa_user_sgpr_kernarg_segment_ptr 1 | .amdhsa_kernarg_size 8"


@pytest.mark.parametrize(
    ("source", "rules"),
    [
        (llvm_source("v_mov_b32 v0, 0"), ["past-end"]),
        (llvm_source("s_cbranch_scc0 1f | s_endpgm | 1: v_mov_b32 v0, 0"), ["past-end"]),
        (llvm_source("v_mov_b32 v8, 0 | s_endpgm"), ["register-limit"]),
        (llvm_source("s_load_dword s2, s[0:1], 8 | s_endpgm", ARGUMENTS), ["parameters"]),
        (llvm_source("s_load_dwordx2 s[2:3], s[0:1], 4 | s_endpgm", ARGUMENTS), []),
        (llvm_source("s_load_dword s2, s[0:1], 8 | s_endpgm", ARGUMENTS.partition(" | ")[0]), []),
        (
            llvm_source(
                "buffer_store_dword v0, off, s[0:3], 0 | s_endpgm",
                ".amdhsa_user_sgpr_private_segment_buffer 1",
            ),
            ["stack"],
        ),
        (
            llvm_source("v_accvgpr_write_b32 a1, v5 | s_endpgm", ".amdhsa_accum_offset 4", "gfx942"),
            ["shared-registers"],
        ),
        (llvm_source(ADDRESS.format("s_nop 0", 4, 12, name="table") + " | s_endpgm"), ["computed-address"]),
        (llvm_source(ADDRESS.format("s_nop 0", 8, 16, name="table") + " | s_endpgm"), []),
        (llvm_source(ADDRESS.format("", 0, 8, name="table") + " | s_endpgm"), []),
        (llvm_source(ADDRESS.format("", 4, 12, name="small") + f" | {CALLEES}"), []),
        (llvm_source(ADDRESS.format("", 4, 12, name="large") + f" | {CALLEES}"), ["callee-registers"]),
        (llvm_source(ADDRESS.format("", 4, 12, name="passes_on") + f" | {CALLEES}"), ["callee-registers"]),
    ],
    ids=lambda value: "" if isinstance(value, str) else "+".join(value),
)
def test_source_in_llvm_s_manner(source, rules):
    assert [rule for rule, _, _ in findings(source)] == rules


def test_a_deleted_kernel(code_object):
    text = code_object("gfx900", gone="s_endpgm", other="s_endpgm").disasm()
    ((rule, _, message),) = findings(re.sub(r"\.symbol gone\.kd.*", "", text))
    assert rule == "kernel-name"
    assert "delete its entry" in message


@pytest.mark.parametrize(("described", "name"), [(["a"], "b"), (["a", "b", "c"], "c")])
def test_names_that_never_matched(code_object, described, name):
    module = code_object("gfx900", described, a="s_endpgm", b="s_endpgm")
    assert [(each.rule, each.kernel) for each in module.check()] == [("kernel-name", name)]
    old = module.disasm().partition("\n.original")[0].replace(".gpuasm 2", ".gpuasm 1")
    assert len(findings(old, "warning")) == 1
    assert findings(old.replace(".metadata", f'.unmatched "{name}.kd"\n.metadata'), "warning") == []
