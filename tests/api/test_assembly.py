"""The check and scheduling inside `asm`, and the commands `check`, `cfg` and `dis --live`."""

import json
import re
from pathlib import Path

import pytest

import gpuasm

EXAMPLES = Path(__file__).parents[2] / "examples"
KERNEL = """\
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
.macro double reg
  v_add_f32 \\reg, \\reg, \\reg
.endm
.text
.globl twice
.p2align 8
.type twice,@function
twice:
  global_load_dword v1, v0, s[0:1]
  s_cbranch_scc0 .Lstore
  double v1
.Lstore:
  global_store_dword v0, v1, s[0:1]
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel twice
  .amdhsa_next_free_vgpr 2
  .amdhsa_next_free_sgpr 2
.end_amdhsa_kernel
"""


def errors(result):
    findings = [finding for finding in json.loads(result.stdout) if finding["severity"] == "error"]
    assert result.exit_code == bool(findings)
    return findings


def test_asm_shows_both_lines_of_a_hazard(run):
    result = run("asm in.s -o out", KERNEL)
    assert result.exit_code == 1
    assert re.findall(r"^in.s:(\d+):\d+: (error|note)", result.stderr, re.M) == [
        *[("3", "error"), ("12", "note"), ("10", "note")],
        *[("14", "error"), ("10", "note")],
    ]
    assert "v1" not in run("asm in.s -o quiet --no-check").stderr


def test_strict_writes_nothing(run):
    assert run("asm in.s -o out --strict", KERNEL).exit_code == 1
    assert not Path("out").exists()
    assert run("asm in.s -o out --strict --no-check").exit_code == 2


def test_schedule_inserts_after_labels_and_inside_macros(run):
    result = run("asm in.s -o out --strict --schedule", KERNEL)
    assert (result.exit_code, result.stderr.count("inserted `s_waitcnt vmcnt(0)`")) == (0, 2)
    by_hand = KERNEL.replace("  v_add", "s_waitcnt vmcnt(0)\nv_add").replace(
        "store:", "store: s_waitcnt vmcnt(0)"
    )
    assert Path("out").read_bytes() == gpuasm.build(by_hand).data == gpuasm.build(KERNEL, schedule=True).data


FAR = """s_cbranch_scc0 .Lnear
  s_getpc_b64 vcc
  s_add_u32 vcc_lo, vcc_lo, lit(20)
  s_addc_u32 vcc_hi, vcc_hi, 0
  s_setpc_b64 vcc
.Lnear:"""


@pytest.mark.parametrize(("branch", "line"), [("s_cbranch_scc0 1", 11), (FAR, 15)])
def test_schedule_refuses_to_break_a_numbered_branch(run, branch, line):
    source = KERNEL.replace("s_cbranch_scc0 .Lstore", branch)
    result = run("asm in.s -o out --schedule", source)
    assert result.exit_code == 1
    assert re.match(rf"in.s:{line}:\d: error: .* give the target a label", result.stderr)


@pytest.mark.parametrize("saved", [KERNEL, "\ufeff" + KERNEL.replace("\n", "\r\n").rstrip()])
def test_check_gives_the_same_findings_for_a_source_and_its_module(run, saved):
    of_source = errors(run("check in.s --json", saved))
    assert [(f["kernel"], f["line"], f["producer_line"]) for f in of_source] == [
        ("twice", 3, 10),
        ("twice", 14, 10),
    ]
    run("asm in.s -o out --no-check")
    no_place = dict.fromkeys(["file", "line", "column", "producer_line"])
    assert errors(run("check out --json")) == [finding | no_place for finding in of_source]
    assert errors(run("check - --json", input=Path("out").read_bytes())) == errors(run("check out --json"))
    assert run("check out").stdout.startswith(
        f"out: twice at {of_source[0]['address']:#x}: error: `v_add_f32"
    )


def test_check_with_several_sections_of_code(run):
    other = (
        '.section .text.other,"ax",@progbits\nother: s_load_dword s0, s[0:1], 0\ns_mov_b32 s1, s0\ns_endpgm\n'
    )
    assert sorted(finding["line"] for finding in errors(run("check in.s --json", KERNEL + other))) == [
        3,
        14,
        24,
    ]
    assert run("asm in.s -o out --strict --schedule").exit_code == 0


def test_register_past_the_descriptor(run):
    source = KERNEL.replace("double v1", "v_mov_b32 v9, 0").replace("store:", "store: s_waitcnt 0")
    assert [(f["kind"], f["line"]) for f in errors(run("check in.s --json", source))] == [
        ("register-limit", 12)
    ]


def test_bare_code(run):
    run("asm in.s -o out --raw --no-check --arch gfx900", "ds_read_b32 v0, v0\nv_mov_b32 v1, v0")
    assert [f["address"] for f in errors(run("check out --raw --arch gfx900 --address 0x100 --json"))] == [
        0x108
    ]
    source = run("dis out --raw --arch gfx900 --live").stdout
    assert "v_mov_b32_e32 v1, v0  // live: v0-1\n" in source
    assert [finding["line"] for finding in errors(run("check in.s --json", source))] == [5]


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("check missing", 1, "missing"),
        ("check in.s --kernel other", 1, "no kernel matches"),
        ("check in.s --raw", 2, "--arch"),
        ("cfg in.s --arch gfx900 --arch gfx906", 2, "one target"),
    ],
)
def test_bad_requests(run, command, status, message):
    result = run(command, KERNEL)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr


def test_cfg(run):
    assert re.findall(r"b(\d) -> r0b(\d)", run("cfg in.s", KERNEL).stdout) == [
        ("0", "2"),
        ("0", "1"),
        ("1", "2"),
    ]


@pytest.mark.parametrize(
    ("example", "wait", "without"),
    [
        ("amd/kernels.gfx942.s", r"s_waitcnt .*", "s_nop 0"),
        ("amd/kernels.gfx1100.s", r"s_waitcnt .*", "s_nop 0"),
        ("cuda/kernels.sm_90.s", r"\[B[-\d]{6}", "[B------"),
    ],
)
def test_exact_source(run, example, wait, without):
    source = (EXAMPLES / example).read_text()
    assert run("asm in.s -o out --strict", source).exit_code == 0
    with_live = run("dis out --live").stdout
    assert "// live: " in with_live
    assert gpuasm.build(with_live).data == Path("out").read_bytes()

    broken = re.sub(wait, without, source)
    findings = errors(run("check in.s --json", broken))
    assert findings
    assert all(f["consumer"].split()[0] in broken.splitlines()[f["line"] - 1] for f in findings)
    assert run("asm in.s -o out --strict --schedule").exit_code == 0
    assert errors(run("check out --json")) == []


def test_lines_with_no_prefix_are_scheduled(run):
    source = re.sub(r"\[B[-\d]{6}:.*?\]", "", (EXAMPLES / "cuda/kernels.sm_90.s").read_text())
    assert run("asm in.s -o out --no-check", source).exit_code == 0
    assert errors(run("check out --json")) == []
    assert gpuasm.build(source).data == Path("out").read_bytes()


def test_build_takes_one_folder_and_constants(tmp_path):
    (tmp_path / "body.inc").write_text("s_nop N\n")
    built = gpuasm.build('.include "body.inc"', arch="gfx900", include_dirs=str(tmp_path), constants={"N": 7})
    assert gpuasm.asm("s_nop 7", "gfx900") in built.data
