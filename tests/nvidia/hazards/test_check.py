"""Each SASS hazard is found where it is, and its mended twin is clean."""

import random

import pytest

from gpuasm.nvidia.binary.decoded import catalog_of
from gpuasm.nvidia.hazards.check import check, check_pairs
from gpuasm.nvidia.hazards.pipeline import Pipeline
from gpuasm.nvidia.hazards.schedule import schedule
from gpuasm.nvidia.hazards.timing import Habit, Timing
from gpuasm.nvidia.isa import targets
from gpuasm.program.findings import Omitted

LOAD = "LDG.E R2, desc[UR4][R8.64]"
USE = "FADD R3, R2, R2"
MULTIPLY = "HGMMA.64x8x16.F32 R24, gdesc[UR4], R24, gsb0"


def found(routine):
    return [(each.severity, each.kind, each.address // 16, each.register or "") for each in check(routine)]


#: The program, its `?` when faulty and when mended, and the finding's kind, line and register.
FAULTS = {
    "result read": (f"{{W0}} {LOAD}; {{?}} {USE}", "B1", "B0", ("wait", 1, "R2")),
    "result overwritten": (f"{{W0}} {LOAD}; {{?}} MOV R2, RZ", "", "B0", ("wait", 1, "R2")),
    "no barrier at all": (f"{{?}} {LOAD}; {{B0}} {USE}", "", "W0", ("wait", 1, "R2")),
    "upper half": ("{W0} LDS.128 R4, [R0]; {?} FADD R3, R7, R7", "", "B0", ("wait", 1, "R7")),
    "source overwritten": ("{R1} STS [R0], R2; {?} MOV R2, RZ", "", "B1", ("read-barrier", 1, "R2")),
    "a result frees its sources": (f"{{W2}} {LOAD}; {{?}} MOV R9, RZ", "", "B2", ("read-barrier", 1, "R9")),
    "an atomic's predicate comes early": (
        "{R0 W5} ATOM.E.ADD.STRONG.GPU P0, R2, desc[UR4][R6.64], R8; {?} @P0 EXIT",
        "",
        "B0",
        ("wait", 1, "P0"),
    ),
    "an atomic's result does not": (
        f"{{R0 W5}} ATOM.E.ADD.STRONG.GPU P0, R2, desc[UR4][R6.64], R8; {{?}} {USE}",
        "B0",
        "B5",
        ("wait", 1, "R2"),
    ),
    "a bulk copy holds its uniform sources": (
        "{R1} UBLKCP.S.G [UR8], [UR6], UR4; {?} UMOV UR8, URZ",
        "",
        "B1",
        ("read-barrier", 1, "UR8"),
    ),
    "global loads overtake": (
        f"{{W0}} {LOAD}; {{W1}} LDG.E R4, desc[UR4][R8.64]; {{?}} {USE}",
        "B1",
        "B0",
        ("wait", 2, "R2"),
    ),
    "shared loads keep order": (
        f"{{}} LDS R2, [R0]; {{W1}} LDS R4, [R0]; {{?}} {USE}",
        "",
        "B1",
        ("wait", 2, "R2"),
    ),
    "one path skips the wait": (
        f"{{W0}} {LOAD}; {{?}} @P0 BRA `(end); {{B0}} NOP; end:; {{}} {USE}",
        "",
        "B0",
        ("wait", 3, "R2"),
    ),
    "around a loop": (f"top:; {{?}} {USE}; {{W0}} {LOAD}; {{}} @P0 BRA `(top)", "", "B0", ("wait", 0, "R2")),
    "through a call": (
        f"{{}} MOV R20, 0x20; {{}} CALL.REL.NOINC `(f); {{?}} {USE}; {{}} EXIT; f:; {{W0}} {LOAD};"
        "{} RET.REL.NODEC R20 0x0",
        "",
        "B0",
        ("wait", 2, "R2"),
    ),
    "DEPBAR counts": (
        f"{{W3}} LDS R2, [R0]; {{W3}} LDS R4, [R0]; {{}} DEPBAR.LE SB3, ?; {{}} {USE}",
        "0x2",
        "0x1",
        ("wait", 3, "R2"),
    ),
    "DEPBAR drains": (
        f"{{W3}} {LOAD}; {{}} DEPBAR.LE SB0, 0x1, {{?}}; {{}} {USE}",
        "2",
        "3",
        ("wait", 2, "R2"),
    ),
    "opposite guards": (f"{{W0}} @P0 {LOAD}; {{}} ? MOV R2, RZ", "@!P1", "@!P0", ("wait", 1, "R2")),
    "a guard that changed": (
        f"{{W0}} @P0 {LOAD}; {{}} ISETP.NE.AND ?, PT, R0, RZ, PT; {{}} @!P0 MOV R2, RZ",
        "P0",
        "P1",
        ("wait", 2, "R2"),
    ),
    "warpgroup": (
        f"{{}} {MULTIPLY}; {{}} {MULTIPLY}; {{}} WARPGROUP.DEPBAR.LE gsb0, ?; {{}} FADD R3, R27, R27",
        "0x1",
        "0x0",
        ("wait", 3, "R27"),
    ),
    "stall": (f"{{?}} FMUL R2, R0, R1; {{}} {USE}", "S3", "S4", ("stall", 1, "R2")),
    "stalls add up": (f"{{S2}} FMUL R2, R0, R1; {{?}} NOP; {{}} {USE}", "S1", "S2", ("stall", 2, "R2")),
    "a guard is slower than data": (
        "{?} ISETP.NE.AND P0, PT, R0, RZ, PT; {} @P0 MOV R2, RZ",
        "S6",
        "S13",
        ("stall", 1, "P0"),
    ),
    "stall over a branch": (
        "{S1} ISETP.NE.AND P0, PT, R0, RZ, PT; {?} @P1 BRA `(end); {} NOP; end:; {} @P0 MOV R2, RZ",
        "S5",
        "S12",
        ("stall", 3, "P0"),
    ),
    "a wait too soon": (f"{{W0 ?}} {LOAD}; {{B0}} {USE}", "S1", "S2", ("stall", 1, "")),
    "reuse": ("{K S5} FMUL R2, R2?, R1; {} FMUL R3, R2, R0", ".reuse", "", ("reuse", 1, "R2")),
    "reuse in another place": (
        "{K S5} LEA R2, R0.reuse, R0, 0x2; {} MOV R0, 0x1; {} IADD3 R3, ?, RZ",
        "R0, R7",
        "R7, R0",
        ("reuse", 2, "R0"),
    ),
    "reuse by an adder": ("{K S5} FADD R2, R1, R2?; {} FADD R3, R0, R2", ".reuse", "", ("reuse", 1, "R2")),
    "an adder's second source is in the third place": (
        "{K S5} FFMA R3, R1, R1, R2.reuse; {S5} ? R2, R1, R2; {} FFMA R4, R1, R1, R2",
        "FMUL",
        "FADD",
        ("reuse", 2, "R2"),
    ),
    "pair": ("{W0} LDS.64 R?, [R0]", "3", "2", ("alignment", 0, "R3")),
    "quad": ("{} STS.128 [R0], R?", "6", "8", ("alignment", 0, "R6")),
    "address": ("{W0} LDG.E R2, desc[UR4][R?.64]", "9", "8", ("alignment", 0, "R9")),
    "past the last register": ("{W0} LDS.64 R?, [R0]", "254", "252", ("register-limit", 0, "R254")),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_one_error_and_its_fix_is_clean(routine, name):
    text, faulty, mended, expected = FAULTS[name]
    assert found(routine(text.replace("?", faulty))) == [("error", *expected)]
    assert found(routine(text.replace("?", mended))) == []


@pytest.mark.parametrize("arch", targets.names())
def test_every_target_knows_the_plain_hazards(routine, arch):
    text = "{W0} LDS R2, [R0]; {S1} FMUL R4, R2, R2; {} FADD R5, R4, R4"
    assert found(routine(text, arch)) == [("error", "wait", 1, "R2"), ("error", "stall", 2, "R4")]


def test_a_finding_names_both_instructions_and_the_fix(routine):
    (finding,) = check(routine(f"{{W2}} {LOAD}; {{B5}} {USE}"))
    assert (finding.producer, finding.producer_address, finding.consumer) == (LOAD, 0, USE)
    assert finding.message == "FADD reads R2 before LDG.E at 0x0 is known to have written it"
    assert finding.fix == "wait for scoreboard 2: B--2--5"


def test_one_missing_wait_is_reported_once(routine):
    assert len(found(routine(f"{{W0}} {LOAD}; {{}} {USE}; {{}} FADD R4, R2, R2"))) == 1


def test_a_blocking_barrier_frees_the_sources_of_stores(routine):
    assert found(routine("{} STS [R0], R2; {} BAR.SYNC 0x0; {} MOV R2, RZ", "sm_75")) == []
    text = "{} STS [R0], R2; {} BAR.SYNC.DEFER_BLOCKING 0x0; {} MOV R2, RZ"
    assert found(routine(text, "sm_86")) == [("error", "read-barrier", 2, "R2")]


def test_optional_barriers_bind_only_a_function_that_has_them(routine):
    text = "{?} DFMA R2, R4, R6, R8; {} DFMA R10, R2, R2, R2"
    assert found(routine(text.replace("?", ""), "sm_100")) == []
    assert found(routine(text.replace("?", "W0"), "sm_100")) == [("error", "wait", 1, "R2")]


def test_the_condition_of_a_load_is_a_source(routine):
    assert found(routine("{W0} LDG.E R2, [R8.64], P3; {} R2P PR, R0, 0x8", "sm_80")) == []


def test_loads_from_tensor_memory_keep_their_order(routine):
    loads = "{} LDTM.16dp32bit_t0_t15.x2 R4, tmem[UR7]; {W0} LDTM.16dp32bit_t16_t31.x2 R4, tmem[UR7+0x40]"
    assert found(routine(loads + "; {B0} MOV R2, R5", "sm_100a")) == []
    assert found(routine(loads + "; {} MOV R2, R5", "sm_100a")) == [("error", "wait", 2, "R5")]


def test_commits_to_the_tensor_core_read_in_order(routine):
    text = "{} UTCBAR [UR4], URZ; {R0} UTCBAR [UR6], URZ; {B0} UMOV UR4, URZ"
    assert found(routine(text, "sm_100a")) == []


def test_queries_of_address_spaces_keep_their_order(routine):
    assert found(routine("{} QSPC.E.S P2, RZ, [R4]; {W0} QSPC.E.G P0, RZ, [R6]; {B0} @P2 EXIT")) == []


@pytest.mark.parametrize(
    ("load", "between", "severity"),
    [
        ("LDS R2, [R0]", "BAR.SYNC.DEFER_BLOCKING 0x0", "warning"),
        ("LDS R2, [R0]", "NOP", "error"),
        ("LDG.E R2, desc[UR4][R8.64]", "BAR.SYNC.DEFER_BLOCKING 0x0", "error"),
    ],
)
def test_a_path_past_a_wait_is_doubtful_after_the_warps_have_met(routine, load, between, severity):
    text = f"{{W0}} {load}; {{}} {between}; {{}} @P0 BRA `(a); {{B0}} NOP; a: ; {{}} FADD R4, R2, R2"
    assert found(routine(text)) == [(severity, "wait", 4, "R2")]


def test_a_doubtful_order_is_a_warning(routine):
    text = "{} STS [R0], R2; {W0} MUFU.RCP R4, R5; {B0} MOV R2, RZ"
    assert found(routine(text)) == [("warning", "read-barrier", 2, "R2")]


def test_a_unit_of_no_known_queue_may_keep_its_order(routine):
    text = "{R0 W1} MATCH.ANY R4, R2; {W2} MATCH.ANY R2, R3"
    assert found(routine(text)) == [("warning", "read-barrier", 1, "R2")]


@pytest.mark.parametrize("arch", ["sm_75", "sm_86", "sm_90", "sm_120"])
def test_uniform_sources_are_read_at_issue(routine, arch):
    assert found(routine("{W0} F2F.F64.F32 R2, UR4; {} UMOV UR4, URZ", arch)) == []


def test_an_unseen_operation_is_timed_like_its_unit():
    habits = {"HADD2": Habit(variable=False, stall=1)}
    pipeline = Pipeline(catalog_of(targets.codec("sm_90")), Timing(habits, {}))
    assert pipeline.seen_habit("HSET2") == Habit(variable=False, stall=1)
    assert pipeline.seen_habit("MUFU") is None


def test_the_kernels_limit_unless_it_sets_its_own(routine):
    text = "{} CS2R R30, SRZ"
    assert found(routine(text, limits={"R": 34})) == []
    assert [each.rule for each in check(routine(text, limits={"R": 33})) if each.if_new] == [
        "spare-registers"
    ]
    assert found(routine(text, limits={"R": 31})) == [("error", "register-limit", 0, "R31")]
    assert found(routine("{W0} USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0x28;" + text, limits={"R": 24})) == []


def test_jump_tables_are_followed(routine):
    text = f"{{W0}} {LOAD}; {{}} BRX R4 -0x20; {{}} EXIT; {{}} {USE}"
    assert found(routine(text)) == []
    assert found(routine(text, jumps={0x10: (0x20, 0x30)})) == [("error", "wait", 3, "R2")]


def test_a_call_that_nothing_returns_from_is_a_branch(routine):
    graph = routine("{} CALL.REL.NOINC `(far); {} NOP; far:; {} NOP").graph
    assert (graph.blocks[0].kind, graph.blocks[0].successors) == ("jump", [2])


def test_a_constant_that_looks_like_a_return_offset_makes_no_call(routine):
    graph = routine("{} MOV R0, 0x20; {} CALL.REL.NOINC `(far); {} NOP; far:; {} EXIT").graph
    assert graph.blocks[0].kind == "jump"


def test_a_call_to_the_function_s_own_start_is_no_branch(routine):
    assert routine("top:; {} @P0 CALL.REL.NOINC `(top)").graph.blocks[0].kind == "call"


def test_data_is_said_to_be_unchecked(routine):
    assert found(routine(".zero 32")) == [("warning", "unchecked", 0, "")]


@pytest.mark.parametrize("arch", ["sm_75", "sm_90a", "sm_120"])
def test_any_instructions_in_any_order_are_analysed(routine, fuzz, arch):
    empty = routine("", arch)
    table = empty.codec.table
    examples = [word for form in range(len(table.names())) for word in table.examples(form)]
    for rng in fuzz(10):
        words = [
            word ^ rng.getrandbits(128) & rng.getrandbits(128) & _noise(rng)
            for word in rng.choices(examples, k=80)
        ]
        code = b"".join(word.to_bytes(16, "little") for word in words)[: rng.choice([0, 7, 1275, 1280])]
        noise = empty.with_data(code)
        assert all(0 <= finding.address < len(code) for finding in check(noise))
        assert len(noise.usage.read) == noise.count
        assert all(edit.address < len(code) for edit in schedule(noise, Omitted(afresh=True)))
        every = range(0, len(code), 16)
        edits = schedule(noise, Omitted(prefixes=every, hidden=every))
        assert all(len(edit.data) == 16 for edit in edits if edit.severity == "note")


def _noise(rng: random.Random) -> int:
    return rng.choice([0, 0xFFFFF000, 0x7FF << 110, (1 << 128) - 1])


def test_a_thin_distance_that_many_readers_share_is_a_warning(routine):
    text = "{S1} DSETP.GT.AND P0, PT, R2, R4, PT; {} @P0 EXIT"
    assert found(routine(text)) == [("warning", "stall", 1, "P0")]


def test_a_stall_of_zero_finishes_an_instruction_but_for_a_warpgroup_multiply(routine):
    """The first two programs are as `ptxas -O0` writes them."""
    assert found(routine(f"{{S0}} {LOAD}; {{S0}} MOV R8, R2")) == []
    assert found(routine("{S0} STS [R0], R2; {S0} MOV R2, RZ")) == []
    assert found(routine(f"{{S0}} {MULTIPLY}; {{S0}} MOV R0, R24")) == [("error", "wait", 1, "R24")]


def rules(routine):
    return [(each.severity, each.rule, each.address // 16) for each in check(routine)]


HMMA = "HMMA.16816.F32 R4, R8, R12, R4"
READERS = "; ".join(f"{{S1}} FADD R{20 + n}, R{4 + n}, R{4 + n}" for n in range(4))

#: A program with one mistake, which several instructions suffer from.
MISTAKES = {
    "a short stall before many readers": (f"{{S2}} {HMMA}; {READERS}", ("short-stall", 1)),
    "a short stall after many writers": (
        "{S1} FMUL R2, R0, R1; {S1} FMUL R3, R0, R1; {S1} FADD R4, R3, R3; {} FADD R5, R2, R2",
        ("short-stall", 2),
    ),
    "a short stall before a branch": (
        f"{{S2}} {HMMA}; {{S5}} @P0 BRA `(a); {{}} FADD R20, R4, R4; {{}} EXIT; a:; {{}} FADD R20, R5, R5",
        ("short-stall", 2),
    ),
    "a lost wait before a branch": (
        f"{{W0}} {LOAD}; {{}} @P0 BRA `(a); {{}} {USE}; {{}} EXIT; a:; {{}} {USE}",
        ("result-wait", 2),
    ),
    "a lost wait for two scoreboards": (
        f"{{W0}} {LOAD}; {{W1}} LDS R4, [R0]; {{}} FADD R3, R2, R4",
        ("result-wait", 2),
    ),
    "the lost barrier of a queue": (
        "{} LDS R2, [R0]; {} LDS R4, [R0]; {} MOV R6, R2; {} MOV R7, R4",
        ("result-wait", 2),
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_one_mistake_gives_one_finding(routine, name):
    text, expected = MISTAKES[name]
    assert rules(routine(text)) == [("error", *expected)]
    assert len(check_pairs(routine(text))) > 1


def test_the_fix_of_a_stall_serves_every_reader(routine):
    text = "{S?} FMUL R2, R0, R1; {S1} FADD R4, R2, R2; {} FADD R5, R2, R2"
    (finding,) = check(routine(text.replace("?", "1")))
    assert finding.fix == "raise the stall at 0x0 to S04"
    assert check(routine(text.replace("?", "4"))) == []


def test_a_hasty_wait_stands_for_the_doubtful_stall_that_it_shares(routine):
    (finding,) = check(routine("{W0 S1} DFMA R4, R8, R8, R4; {B0} DFMA R4, R4, R8, R8", "sm_80"))
    assert (finding.severity, finding.rule) == ("error", "hasty-wait")
    assert finding.fix > "raise the stall at 0x0 to S02"


def test_two_mistakes_give_two_findings(routine):
    text = "{S1} FMUL R2, R0, R1; {S1} FADD R4, R2, R2; {} FADD R5, R4, R4"
    assert rules(routine(text)) == [("error", "short-stall", 1), ("error", "short-stall", 2)]


def test_a_count_that_is_too_low_is_one_finding(routine):
    (finding,) = check(routine("{} MOV R40, RZ; {} MOV R42, RZ; {} MOV R41, RZ", limits={"R": 32}))
    assert finding.message == "MOV uses R42, which needs 45 registers, but the kernel has 32"


def test_a_path_that_needs_two_branches_may_not_run(routine):
    text = f"{{W0}} {LOAD}; {{}} @P0 BRA `(a); {{?}} NOP; a:; {{}} @P0 BRA `(b); {{}} {USE}; b:"
    assert rules(routine(text.replace("?", "B0"))) == [("warning", "result-wait", 4)]
    assert rules(routine(text.replace("?", ""))) == [("error", "result-wait", 4)]


@pytest.mark.parametrize(
    ("between", "severity"),
    [("{B1} NOP; {} BRA `(a); a:", "warning"), ("{} NOP; {} BRA `(a); a:", "error"), ("{B1} NOP", "error")],
)
def test_a_path_may_leave_a_loop_of_double_products_as_shipped_code_does(routine, between, severity):
    products = "{W5} DMMA.8x8x4 R4, R20, R22, R4; {R1 W5} DMMA.8x8x4 R8, R20, R22, R8"
    code = routine(f"{products}; {between}; {{}} STS [R0], R4", "sm_90")
    found = check_pairs(code, range(len(code.decoded)))
    assert [each.severity for each in found if each.rule == "result-wait"] == [severity]


def test_a_path_that_a_warp_took_is_judged_alone(routine):
    code = routine(f"{{W0}} {LOAD}; {{}} @P0 BRA `(a); {{B0}} NOP; a:; {{}} @P0 BRA `(b); {{}} {USE}; b:")
    assert check_pairs(code, [0, 1, 2, 3, 4]) == []
    (finding,) = check_pairs(code, [0, 1, 3, 4])
    assert (finding.severity, finding.producer_address, finding.address) == ("error", 0, 0x40)


@pytest.mark.parametrize(
    "text",
    ["{W0} LDTM R0, tmem[UR4]; {?} STTM tmem[UR4], R4", "{W0} FENCE.VIEW.ASYNC.T; {?} LDTM R0, tmem[UR4]"],
)
def test_a_lost_wait_for_memory_counts_against_an_edit(routine, text):
    (finding,) = check(routine(text.replace("?", ""), "sm_100a"))
    assert (finding.rule, finding.severity, finding.if_new) == ("memory-wait", "warning", True)
    assert check(routine(text.replace("?", "B0"), "sm_100a")) == []
