"""The AMD checker on small programs."""

import re
from pathlib import Path

import pytest

import gpuasm
from gpuasm.amd import backend
from gpuasm.amd.hazards import check, rules
from gpuasm.amd.hazards.schedule import edits
from gpuasm.amd.isa import targets, undecoded
from gpuasm.api import flow, review
from gpuasm.api.assembly import assemble
from gpuasm.api.sources import Source

LOAD = "global_load_dword v{}, v[20:21], off"
V1, V2, V3 = (LOAD.format(n) for n in (1, 2, 3))
PROGRAMS = {
    f"{path.stem}: {title}": (title.partition(":")[0], lines)
    for path in sorted(Path(__file__).parent.glob("wait*.txt"))
    for title, *lines in map(str.splitlines, path.read_text().split("== ")[1:])
}
EXAMPLES = (Path(__file__).parent / "rules.txt").read_text().splitlines()


def findings(arch, lines, schedule=False):
    built = assemble(Source("\n".join(lines).encode(), arch=arch, bare=True), schedule=schedule)
    return review.findings(built, built.routines)


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    """A line with a `// needs FIX` comment must be a finding, and no other may be."""
    arch, lines = PROGRAMS[name]
    fixes = [line.partition("// needs ")[2] for line in lines]
    found = [(f.diagnostic.line, ", ".join(re.findall("`(.*?)`", f.fix))) for f in findings(arch, lines)]
    assert found == [(number, fix) for number, fix in enumerate(fixes, 1) if fix]
    assert findings(arch, lines, schedule=True) == []


@pytest.mark.parametrize("example", EXAMPLES)
def test_rule(example):
    rule, severity, target, lines = example.split(maxsplit=3)
    arch, _, features = target.partition(",")
    lines = [".gpuasm 1", f'.target {arch}, "{features}"', *lines.split(" | "), "s_endpgm"]
    assert [(each.rule, each.severity) for each in findings(arch, lines)] == [(rule, severity)]
    assert findings(arch, lines, schedule=True) == []


def test_every_rule_has_an_example():
    assert {example.split()[0] for example in EXAMPLES} == rules.RULES.keys() - {
        "entry-wait",
        "order-wait",
        "unchecked",
    }


def test_finding_names_both_ends():
    (finding,) = findings("gfx900", [V2, V1, "s_cbranch_scc0 a", V3, "a: v_add_f32 v0, v1, v5"])
    assert (finding.address, finding.producer_address, finding.producer_line) == (28, 8, 2)
    assert (finding.severity, finding.register, finding.producer) == ("error", "v1", V1)
    assert finding.message == f"`v_add_f32_e32 v0, v1, v5` reads v1 before `{V1}` at 0x8 has written it"


def test_an_error_s_fix_mends_the_warnings_of_its_line_too():
    (finding,) = findings("gfx900", ["flat_load_dword v1, v[2:3]", "v_mov_b32 v0, v1"])
    assert (finding.severity, finding.rule) == ("error", "load-wait")
    assert finding.fix == "insert `s_waitcnt vmcnt(0) lgkmcnt(0)` before it"


@pytest.mark.parametrize(
    "lines",
    [
        ["ds_read_b32 v1, v0", "ds_write_b32 v0, v2", "s_barrier", "v_mov_b32 v3, v1"],
        [
            "v_readfirstlane_b32 s0, v0",
            "v_cndmask_b32 v1, v2, v3, s[0:1]",
            "v_nop",
            "v_nop",
            "v_readlane_b32 s2, v4, s0",
        ],
    ],
)
def test_a_warning_hides_no_error(lines):
    assert [each.line for each in findings("gfx942", lines) if each.severity == "error"] == [len(lines)]


@pytest.mark.parametrize(
    ("arms", "severity"),
    [
        (["s_waitcnt vmcnt(0)"], "warning"),
        (["s_nop 0", "s_nop 0"], "error"),
        (["s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(0)"], "warning"),
    ],
)
def test_a_path_that_avoids_a_wait_may_never_run(arms, severity):
    lines = [V1]
    for number, arm in enumerate(arms):
        lines += [f"s_cmp_eq_u32 s7, {number}", "s_cbranch_scc0 1f", arm, "1:"]
    assert [each.severity for each in findings("gfx900", [*lines, "v_mov_b32 v0, v1"])] == [severity]


@pytest.mark.parametrize(("nops", "severity"), [(1, "error"), (2, "warning")])
def test_an_mfma_between_takes_longer_than_it_counts_for(nops, severity):
    lines = [f"v_mfma_f32_16x16x16_f16 v[{first}:{first + 3}], v[0:1], v[2:3], 0" for first in (4, 8)]
    assert [each.severity for each in findings("gfx942", [*lines, f"s_nop {nops}", "v_mov_b32 v20, v4"])] == [
        severity
    ]


def test_one_path_is_checked_alone():
    lines = [V1, "s_cbranch_scc0 a", "s_waitcnt vmcnt(0)", "a: v_mov_b32 v0, v1"]
    routine = backend.lift_code(targets.codec("gfx900"), gpuasm.asm("\n".join(lines), "gfx900"), 0x100)
    assert check.check_path(routine, [0, 1, 2, 3]) == []
    (finding,) = check.check_path(routine, [0, 1, 3])
    assert (finding.severity, finding.producer_address, finding.address) == ("error", 0x100, 0x110)


def test_scheduling_waits_before_a_word_that_is_not_decoded():
    built = assemble(Source(f"{V1}\n.long 0xffffffff".encode(), arch="gfx900", bare=True), schedule=True)
    assert built.data == gpuasm.asm(f"{V1}\ns_waitcnt vmcnt(0)\n.long 0xffffffff", "gfx900")


def test_recursion_is_followed_only_so_far():
    assert [each.rule for each in findings("gfx900", ["a: s_call_b64 s[0:1], a", "s_endpgm"])] == [
        "unchecked"
    ]


@pytest.mark.parametrize(("setting", "found"), [("", ["replay-clause"]), (":xnack-", [])])
def test_clauses_count_only_where_xnack_may_be_on(setting, found):
    source = f".type f, @function\nf: {V1}\nglobal_store_dword v[2:3], v0, off\ns_endpgm"
    module = gpuasm.build(source, arch=f"gfx90a{setting}", check=False)
    assert [each.rule for each in module.check()] == found


@pytest.mark.parametrize(("between", "severity"), [("", "error"), ("s_endpgm", "warning")])
def test_a_path_that_is_short_only_by_a_taken_branch_is_a_warning(between, severity):
    lines = ["v_mov_b32 v1, 0", "s_cbranch_scc0 a", between, "a: v_mov_b32_dpp v2, v1 row_shl:1"]
    assert [finding.severity for finding in findings("gfx900", lines)] == [severity]


@pytest.mark.parametrize(("half", "severity"), [("l", "warning"), ("h", "error")])
def test_a_write_beside_an_unfinished_half_is_a_warning(half, severity):
    (finding,) = findings("gfx1100", ["global_load_d16_hi_b16 v1, v0, s[0:1]", f"v_mov_b16 v1.{half}, 0"])
    assert (finding.severity, finding.register, finding.producer_line) == (severity, "v1", 1)


def test_a_half_that_the_older_spelling_hides():
    (word,) = targets.codec("gfx1201", "+real-true16").engine.encode_each(["v_mul_lo_u16 v2.l, v1.h, v3.l"])
    lines = ["global_load_d16_hi_b16 v1, v0, s[0:1]", f".quad {int.from_bytes(word, 'little')}"]
    assert [finding.severity for finding in findings("gfx1201", lines)] == ["error"]


def test_data_is_reported_only_where_it_runs():
    assert [f.kind for f in findings("gfx900", [V1, ".long 0xffffffff", "v_mov_b32 v0, v1"])] == ["unchecked"]
    assert findings("gfx900", ["s_endpgm", ".long 0xffffffff"]) == []


def test_nothing_is_inserted_into_a_clause():
    lines = ["s_clause 1", V1, "global_load_dword v5, v[1:2], off"]
    assert [finding.diagnostic.line for finding in findings("gfx1030", lines, schedule=True)] == [3]


def test_a_wait_goes_before_a_clause():
    lines = [V1, V2, "s_clause 1", V3, "global_load_dword v5, v[0:1], off"]
    assert [f.fix for f in findings("gfx1030", lines)] == [
        "insert `s_waitcnt vmcnt(0)` before its `s_clause`"
    ]
    built = assemble(Source("\n".join(lines).encode(), arch="gfx1030", bare=True), schedule=True)
    assert built.data == gpuasm.asm("\n".join([*lines[:2], "s_waitcnt vmcnt(0)", *lines[2:]]), "gfx1030")


def test_nothing_is_inserted_where_an_address_is_computed():
    lines = [
        "v_mov_b32 v1, s4",
        "s_getpc_b64 s[4:5]",
        "s_add_co_u32 s4, s4, 0x104",
        "s_add_co_ci_u32 s5, s5, 0",
    ]
    built = assemble(Source("\n".join(lines).encode(), arch="gfx1200", bare=True), schedule=True)
    assert built.data == gpuasm.asm("\n".join(lines), "gfx1200")
    assert findings("gfx1200", lines, schedule=True)


def test_a_function_waits_for_its_arguments():
    source = ".type f, @function\nf: {}\nv_add_f32 v0, v0, v0\ns_setpc_b64 s[30:31]"
    waiting = gpuasm.build(source.format("s_waitcnt vmcnt(0) lgkmcnt(0)"), arch="gfx942")
    assert gpuasm.build(source.format(""), arch="gfx942", schedule=True).data == waiting.data


@pytest.mark.parametrize(
    ("arch", "waits", "missing"),
    [
        ("gfx942", "s_waitcnt vmcnt(0)", ["s_waitcnt lgkmcnt(0)"]),
        ("gfx1200", "s_wait_loadcnt_dscnt 0x0", ["s_wait_kmcnt 0x0"]),
        ("gfx1200", "s_wait_loadcnt_dscnt 0x0\ns_wait_expcnt 0x0\ns_wait_kmcnt 0x0", []),
    ],
)
def test_a_function_waits_for_each_counter(arch, waits, missing):
    built = assemble(Source(f".type f, @function\nf: {waits}\ns_setpc_b64 s[30:31]".encode(), arch=arch))
    assert [finding.fix.split("`")[1] for finding in review.findings(built, built.routines)] == missing


@pytest.mark.parametrize("arch", ["gfx803", "gfx908", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1250"])
def test_any_instructions(arch, fuzz):
    """Every word of the table, and noise, goes through every analysis."""
    codec = targets.codec(arch)
    examples = [word for form in range(len(codec.mnemonics) - 1) for word in codec.table.examples(form)[:1]]
    for rng in fuzz(1):
        words = [(word & (1 << 160) - 1).to_bytes(20, "little") for word in rng.sample(examples, 400)]
        decoded = zip(words, codec.engine.decode_each(words), strict=True)
        code = b"".join(word[: found[0]] for word, found in decoded if found) + rng.randbytes(2001)
        routine = backend.lift_code(codec, code, 0)
        hazards = [finding for finding in check.findings([routine])[0] if finding.kind != "unchecked"]
        assert hazards
        assert all(finding.rule in backend.rules() and finding.fix for finding in hazards)
        assert all(edit.data for edit in edits([routine])[0])
        assert len(flow.live_comments(routine, 0)) == len(undecoded.scan(codec, code).forms)


def test_scheduled_programs_are_clean(fuzz):
    patterns = [
        *(LOAD, "ds_read_b32 v{}, v{}", "s_load_dword s{}, s[10:11], 0", "v_add_f32 v{}, s{}, v{}"),
        *("v_exp_f32 v{}, v{}", "v_readlane_b32 s{}, v{}, s{}", "v_mov_b32_dpp v{}, v{} row_shl:1"),
        *(
            "v_mfma_f32_4x4x1_16b_f32 v[0:3], v{}, v{}, v[4:7]",
            "s_cbranch_scc0 label{}",
            "s_waitcnt vmcnt({})",
        ),
    ]
    for rng in fuzz(60):
        lines = [rng.choice(patterns).format(*rng.choices(range(8), k=3)) for _ in range(40)]
        for number in range(8):
            lines.insert(rng.randrange(len(lines)), f"label{number}:")
        assert findings("gfx942", lines)
        assert findings("gfx942", lines, schedule=True) == []
