"""An error stops a build, and only what an edit has brought counts against it."""

import re
from pathlib import Path

import pytest

import gpuasm

#: The first load is used with no wait, and the second with one.
FLAWED = """\
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
.text
.globl k
.p2align 8
.type k,@function
k:
  s_mov_b64 s[0:1], 0
  global_load_dword v2, v0, s[0:1]
  v_add_u32 v1, v2, v2
  global_load_dword v3, v0, s[0:1]
  s_waitcnt vmcnt(0)
  v_add_u32 v1, v3, v3
  s_endpgm
.size k, . - k
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_vgpr 16
  .amdhsa_next_free_sgpr 16
.end_amdhsa_kernel
"""
USE, LOAD = "v_add_u32_e32 v1, v2, v2", "global_load_dword v2, v0, s[0:1]"


@pytest.fixture(scope="module")
def flawed():
    return gpuasm.build(FLAWED, check=False)


@pytest.fixture(scope="module")
def rule(flawed):
    (finding,) = flawed.check()
    return finding.rule


def errors(source, **options):
    """The lines that a build refuses."""
    try:
        gpuasm.build(source, warn=lambda message: None, **options)
    except gpuasm.AsmError as error:
        return [each.source.strip() for each in error.diagnostics if each.severity == "error"]
    return []


def test_an_error_writes_nothing_and_names_the_way_past(run, rule):
    result = run("asm in.s -o out", FLAWED)
    assert (result.exit_code, Path("out").exists(), result.stderr.count("error:")) == (1, False, 1)
    assert f"[{rule}]" in result.stderr
    assert "--no-check" in result.stderr.splitlines()[-1]
    assert run("asm in.s -o out --no-check").exit_code == 0


def test_the_findings_of_the_original_are_only_counted(flawed):
    messages = []
    assert gpuasm.build(flawed.disasm(), warn=messages.append).data == flawed.data
    assert [(each.severity, each.message.split(" that ")[0]) for each in messages] == [
        ("note", "not shown: 1 finding")
    ]


def test_strict_counts_them(run, flawed):
    assert run("asm in.s -o out --strict", flawed.disasm()).exit_code == 1
    assert run("check in.s").exit_code == 1


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        ("s_endpgm", "v_mov_b32 v4, 0\ns_endpgm", []),
        (LOAD, f"s_nop 0\n{LOAD}\ns_nop 0", []),
        (r"\bv2\b", "v9", []),
        (r"s_waitcnt vmcnt\(0\)", "", ["v_add_u32_e32 v1, v3, v3"]),
        (USE, f"v_mov_b32 v5, v2\n{USE}", ["v_mov_b32 v5, v2"]),
    ],
)
def test_only_what_an_edit_brings_is_refused(flawed, old, new, refused):
    pattern = old if "\\" in old else re.escape(old)
    assert errors(re.sub(pattern, new, flawed.disasm())) == refused


def test_mending_one_hazard_does_not_excuse_a_copy_of_it(flawed):
    mended = flawed.disasm().replace(USE, f"s_waitcnt vmcnt(0)\n{USE}")
    assert errors(mended.replace("s_endpgm", f"{LOAD}\n{USE} // copy\ns_endpgm")) == [f"{USE} // copy"]


def test_bare_code_comes_back_whatever_its_findings(run):
    code = gpuasm.asm("ds_read_b32 v0, v0\nv_mov_b32 v1, v0", "gfx900")
    Path("code").write_bytes(code)
    source = run("dis --raw --arch gfx900 code").stdout
    assert run("asm --raw in.s -o out", source).exit_code == 0
    assert Path("out").read_bytes() == gpuasm.asm(source, "gfx900") == code
    more = source.replace("v1, v0\n", "v1, v0\nds_read_b32 v2, v2\nv_mov_b32 v3, v2\n")
    assert run("asm --raw in.s -o out", more).stderr.count("error:") == 1


def test_a_rule_can_be_allowed(run, rule):
    twice = FLAWED.replace("s_waitcnt vmcnt(0)", "")
    first = "v_add_u32 v1, v2, v2"
    assert len(errors(twice)) == 2
    assert errors(twice.replace(first, f".allow {rule}\n{first}")) == ["v_add_u32 v1, v3, v3"]
    assert errors(twice.replace("k:", f"k: .allow_in_function {rule}")) == []
    assert errors(twice, allow=rule) == []
    allowed = run(f"asm in.s -o out --allow {rule}", twice)
    assert allowed.exit_code == 0 and rule not in allowed.stderr
    assert run(f"check in.s --allow {rule}").exit_code == 0


def test_an_unknown_rule_is_an_error(run, rule):
    with pytest.raises(gpuasm.AsmError, match=f"no rule {rule}x; did you mean {rule}"):
        gpuasm.build(FLAWED.replace("k:", f"k: .allow {rule}x"))
    assert "no rule nothing" in run("asm in.s -o out --allow nothing", FLAWED).stderr


def test_long_output_ends_with_a_count_by_rule(run, rule):
    many = FLAWED.replace("s_endpgm", f".rept 11\n{LOAD}\n{USE}\ns_waitcnt vmcnt(0)\n.endr\ns_endpgm")
    assert f"by rule: 12 {rule}" in run("asm in.s -o out", many).stderr.splitlines()[-2]
    assert run("check in.s").stderr.endswith(f"by rule: 12 {rule}\n")


def test_a_damaged_record_excuses_nothing(flawed):
    source = re.sub(r"(\.original\n).{8}", r"\1", flawed.disasm())
    assert errors(source) == [USE]
    with pytest.warns(gpuasm.AsmWarning, match="record is damaged"):
        gpuasm.build(source, check=False)


def test_format_1_builds_unless_it_shows_an_edit(flawed):
    source = flawed.disasm().replace(".gpuasm 2", ".gpuasm 1").partition("// The code as it was")[0]
    with pytest.warns(gpuasm.AsmWarning, match="v2"):
        assert gpuasm.build(source).data == flawed.data
    assert "v_add_u32_e32 v1, v3, v3" in errors(source.replace("s_waitcnt vmcnt(0)", ""))


def test_dis_keeps_an_edited_source(run, flawed):
    Path("k.co").write_bytes(flawed.data)
    for options in "", "--live", "--style llvm", "--style vendor", "":
        assert run(f"dis k.co -o k.s {options}").exit_code == 0
    edited = Path("k.s").read_text().replace("s_endpgm", "s_nop 0\ns_endpgm")
    for text in edited, FLAWED:
        Path("k.s").write_text(text)
        assert "--force" in run("dis k.co -o k.s").stderr
        assert Path("k.s").read_text() == text
    assert run("dis k.co -o k.s --force").exit_code == 0
    assert Path("k.s").read_text() == flawed.disasm()


def test_a_module_may_be_described_in_an_include_which_is_not_overwritten(run, flawed):
    first, second, body = flawed.disasm().split("\n", 2)
    Path("body.s").write_text(body)
    assert run("asm in.s -o body.s", f'{first}\n{second}\n.include "body.s"\n').exit_code == 2
    assert Path("body.s").read_text() == body
    assert run("asm in.s -o out").exit_code == 0
    assert run("check in.s").stdout.startswith("body.s:")


@pytest.mark.parametrize(
    ("old", "new", "is_refused"),
    [
        ("v_mov_b32_e32 v1, 2", "", True),
        ("v_mov_b32_e32 v1, 2", "v_mov_b32 v5, 2", True),
        ("v_mov_b32_e32 v1, 2", "v_not_b32 v1, v0", False),
        ("v_not_b32_e32 v1, v1", "", False),
        ("v_mov_b32_e32 v2, 7 // again", "", False),
    ],
)
def test_a_read_of_what_an_unrelated_line_left(old, new, is_refused):
    lines = "v_mov_b32 v1, 1 | v_mov_b32 v2, 7 | v_or_b32 v3, v1, v2 | v_mov_b32 v1, 2 | v_mov_b32 v2, 7"
    lines += " | v_not_b32 v1, v1 | v_or3_b32 v3, v1, v2, v3 | s_endpgm"
    module = gpuasm.build(re.sub(r"(?s)s_mov_b64.*s_endpgm", lines.replace(" | ", "\n"), FLAWED))
    source = module.disasm().replace("v2, 7\n    v_not", "v2, 7 // again\n    v_not")
    assert errors(source.replace(old, new)) == (["v_not_b32_e32 v1, v1"] if is_refused else [])


def test_data_that_puts_an_instruction_out_of_step():
    source = (Path(__file__).parents[2] / "examples/cuda/kernels.sm_90.s").read_text()
    assert errors(source.replace("\nsaxpy:\n", "\nsaxpy:\n.long 1\nNOP\n.balign 16\n"))[0] == "NOP"


def test_the_target_is_found_in_any_letter_case():
    source = ".target sm_90\n.kernel K\nEXIT\n.end_kernel\n"
    assert gpuasm.build(source.upper().replace("SM_", "sm_")).data == gpuasm.build(source).data


def test_tabs_in_metadata_are_named():
    source = (Path(__file__).parents[2] / "examples/amd/kernels.gfx942.s").read_text()
    with pytest.raises(gpuasm.AsmError, match="not with tabs"):
        gpuasm.build(re.sub(r"(?m)^    ", "\t", source))


@pytest.mark.parametrize("command", ["asm in.s", "cfg in.s"])
def test_no_output_overwrites_an_edited_source(run, flawed, command):
    Path("mine.s").write_text(flawed.disasm() + "// a note\n")
    result = run(f"{command} -o mine.s", flawed.disasm())
    assert (result.exit_code, Path("mine.s").read_text().endswith("// a note\n")) == (1, True)


def test_a_warning_about_the_whole_source_names_its_file(run):
    assert run("asm in.s -o out --arch gfx942", "s_endpgm").stderr.startswith("in.s:1:1: warning")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "s_mov_b32 s0, 1\r\n",
        "// mine\ntop: iadd3 r0, r0, 1, rz\n",
        "[B------:R-:W-:Y:S01] EXIT ;",
        ".gpuasm 2\n",
    ],
)
def test_dis_keeps_a_source_that_was_written_by_hand(run, flawed, text, encoding):
    Path("k.co").write_bytes(flawed.data)
    Path("mine.s").write_bytes(text.encode(encoding))
    assert "--force" in run("dis k.co -o mine.s").stderr
    assert Path("mine.s").read_bytes() == text.encode(encoding)


@pytest.mark.parametrize(
    "command",
    [
        "dis --style vendor",
        "dis --json",
        "cfg",
        *(f"dis --raw --arch gfx942 --style {each}" for each in ("vendor", "llvm")),
    ],
)
def test_generated_text_can_be_written_again(run, flawed, command):
    Path("k.co").write_bytes(flawed.data)
    assert [run(f"{command} k.co -o out").exit_code for _ in range(2)] == [0, 0]
