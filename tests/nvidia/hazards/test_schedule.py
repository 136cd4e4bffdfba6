"""Scheduling mends what it must, changes nothing else, and says what it did to other lines."""

import re
from pathlib import Path

import pytest

import gpuasm
from gpuasm.nvidia import backend
from gpuasm.nvidia.hazards.check import check
from gpuasm.nvidia.hazards.schedule import schedule
from gpuasm.nvidia.isa import control
from gpuasm.program.findings import Omitted

EXAMPLES = sorted((Path(__file__).parents[3] / "examples" / "cuda").glob("*.s"))
LOAD = "LDG.E R2, desc[UR4][R8.64]"


def waits_for_all(routine, line):
    """As the assembler leaves a line with no prefix."""
    fields = routine.instruction(line).control
    return fields is not None and fields.wait_mask == 0b111111


def scheduled(routine, *lines):
    """The scheduling of each line afterwards, and the messages by line. No lines means all."""
    unprefixed = lines or [line for line in range(routine.count) if waits_for_all(routine, line)]
    edits = schedule(routine, Omitted([16 * line for line in unprefixed], afresh=not lines))
    code = bytearray(routine.data)
    for edit in edits:
        assert edit.severity == "note"
        code[edit.address : edit.address + 16] = edit.data
    assert {each.rule for each in check(routine.with_data(bytes(code)))} <= {"undecoded"}
    words = [int.from_bytes(code[at : at + 16], "little") for at in range(0, len(code), 16)]
    return [*map(control.read, words)], {edit.address // 16: edit.message for edit in edits if edit.message}


def test_a_new_reader_waits_for_a_load(routine):
    lines, messages = scheduled(routine(f"{{W3 S2}} {LOAD}; FADD R4, R2, R2; {{}} NOP"), 1)
    assert (lines[1].wait_mask, lines[1].stall, messages) == (1 << 3, 1, {})


def test_a_new_load_makes_an_old_line_wait(routine):
    lines, messages = scheduled(routine(f"{LOAD}; {{}} FADD R4, R2, R2"), 0)
    assert (lines[1].wait_mask, lines[0].stall) == (1 << lines[0].write_barrier, 2)
    assert messages == {1: "[B------:R-:W-:Y:S15] became [B0-----:R-:W-:Y:S15], because R2 is in use at 0x0"}


def test_a_new_load_takes_an_idle_scoreboard(routine):
    text = "{W0} LDS R4, [R0]; {W1} LDS R5, [R0]; " + LOAD + "; {B01} FADD R4, R4, R5"
    assert scheduled(routine(text), 2)[0][2].write_barrier == 2


def test_a_new_reader_lengthens_the_stall_before_it(routine):
    lines, messages = scheduled(routine("{S1} FMUL R2, R0, R1; FADD R4, R2, R2"), 1)
    assert (lines[0].stall, list(messages)) == (4, [0])


def test_a_new_writer_gives_an_old_store_a_read_barrier(routine):
    lines, messages = scheduled(routine("{S2} STS [R0], R2; MOV R2, RZ"), 1)
    assert (lines[1].wait_mask, list(messages)) == (1 << lines[0].read_barrier, [0])


def test_a_replaced_line_keeps_the_time_between_its_neighbours(routine):
    lines, messages = scheduled(routine("{S1} FMUL R2, R0, R1; MOV R7, RZ; {} FADD R4, R2, R2"), 1)
    assert (lines[1].stall, messages) == (3, {})


def test_a_replaced_line_may_have_been_the_one_that_covered_a_load(routine):
    lines, messages = scheduled(
        routine("{} LDS R2, [R0]; MOV R7, RZ; {W0} MUFU.RCP R5, R6; {B0} FADD R4, R2, R5"), 1
    )
    assert lines[3].wait_mask >> lines[0].write_barrier & 1
    assert 0 in messages


def test_a_new_writer_spoils_a_reuse(routine):
    text = "{K S2} FMUL R3, R2.reuse, R1; MOV R2, RZ; {} FMUL R4, R2, R0"
    lines, messages = scheduled(routine(text), 1)
    assert lines[0].reuse == 0
    assert messages[0].startswith("`.reuse` was removed")


def test_a_long_latency_is_spread_over_several_lines(routine):
    multiply = "HMMA.16816.F32 R4, R8, R12, R4"
    lines, _ = scheduled(routine(f"{multiply}; NOP; NOP; {multiply}"))
    assert 15 < sum(line.stall for line in lines[:3]) <= 40


def test_the_scoreboard_of_asynchronous_copies_is_left_to_them(routine):
    loads = "; ".join(f"LDS R{10 + n}, [R0]" for n in range(8))
    lines, _ = scheduled(routine(f"LDGDEPBAR; {loads}; DEPBAR.LE SB0, 0x1; BAR.SYNC 0x0"))
    assert [line.write_barrier == 0 for line in lines[:9]] == [True] + [False] * 8
    assert lines[10].wait_mask == 0b111110


def test_lines_with_prefixes_are_left_alone(routine):
    assert schedule(routine(f"{{W0}} {LOAD}; {{}} FADD R4, R2, R2"), Omitted()) == []


@pytest.mark.filterwarnings("ignore::gpuasm.AsmWarning")
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_our_kernels_without_prefixes_are_scheduled_about_as_tightly(path):
    source = path.read_text()
    modules = [gpuasm.build(text) for text in (source, re.sub(r"\[B[-0-5]{6}:\S+\]", "", source))]
    stalls, texts = [], []
    for module in modules:
        isa = gpuasm.ISA(module.arch)
        routines = backend.lift(module.data).routines
        assert [finding for routine in routines for finding in check(routine)] == []
        code = [instruction for routine in routines for instruction in isa.decode(routine.data)]
        stalls.append(sum(each.control.stall for each in code if each.mnemonic != "NOP"))
        texts.append([each.text for each in code])
    assert texts[0] == texts[1]
    assert stalls[1] <= 1.25 * stalls[0]


def test_a_sum_of_multiplies_on_unequal_units_gets_barriers_and_stalls(routine):
    multiply = "HMMA.1688.F32 R4, R8, R0, R4"
    first, second, *_ = scheduled(routine(f"{multiply}; {multiply}", "sm_75"))[0]
    assert second.wait_mask >> first.write_barrier & 1
    assert first.stall >= 14


@pytest.mark.parametrize(
    ("arch", "producer", "cycles"),
    [
        ("sm_75", "DFMA R4, R8, R8, R4", 8),
        ("sm_80", "DFMA R4, R8, R8, R4", 6),
        ("sm_80", "DMMA.884 R4, R8, R10, RZ", 25),
    ],
)
def test_a_barrier_does_not_replace_the_latency_of_an_unequal_unit(routine, arch, producer, cycles):
    lines, _ = scheduled(routine(f"{producer}; {{}} NOP; {{}} NOP; DADD R4, R4, R8", arch))
    assert lines[3].wait_mask >> lines[0].write_barrier & 1
    assert sum(line.stall for line in lines[:3]) >= cycles
    hasty = routine(f"{{W0 S2}} {producer}; {{B0}} DADD R4, R4, R8", arch)
    assert [(finding.kind, finding.severity) for finding in check(hasty)] == [("stall", "warning")]


@pytest.mark.parametrize("fence", ["{B0} NOP", "ENDCOLLECTIVE"])
def test_a_wait_that_no_register_explains_is_kept_at_a_fence(routine, fence):
    lines, _ = scheduled(routine(f"{{W0}} {LOAD}; {fence}; {{}} FADD R4, R2, R2"))
    assert lines[1].wait_mask >> lines[0].write_barrier & 1


def test_a_barrier_settles_before_the_next_access(routine):
    assert scheduled(routine("BAR.SYNC.DEFER_BLOCKING 0x0; LDS R2, [R0]"))[0][0].stall == 6


def test_a_new_line_leaves_unoptimised_code_as_it_is(routine):
    lines, messages = scheduled(routine(f"{{S0}} {LOAD}; FADD R4, R2, R2; {{S0}} MOV R8, R2"), 1)
    assert (lines[0].write_barrier, messages) == (None, {})


def test_a_latency_that_no_stall_spans_is_drained(routine):
    lines, _ = scheduled(routine("HMMA.16816.F32 R4, R8, R12, R4; MOV R0, R4"))
    assert lines[0].stall == 0


@pytest.mark.parametrize(
    ("arch", "first", "second", "barrier"),
    [
        ("sm_90a", "ATOMG.E.EXCH.STRONG.GPU PT, RZ, desc[UR4][R2.64], R5", "CCTL.IVALL", "write_barrier"),
        ("sm_90a", "ATOMS.MAX RZ, [R2], R5", "{S0} NOP", "write_barrier"),
        ("sm_90a", "MEMBAR.ALL.CTA", "STS [R0], R2", "read_barrier"),
        ("sm_100a", "MEMBAR.SC.CTA", LOAD, "read_barrier"),
        ("sm_90a", "USETMAXREG.DEALLOC.CTAPOOL 0x28", "S2R R7, SR_TID.X", "write_barrier"),
        ("sm_120a", "SYNCS.CCTL.IV [UR4]", "LDS R2, [R0]", "write_barrier"),
        ("sm_120a", "CCTL.E.C.LDCU.IV.DEEP [UR4]", "UTMACCTL.IV [UR4]", "write_barrier"),
        ("sm_90a", "UTMACMDFLUSH", "NOP; DEPBAR.LE SB0, 0x1", "read_barrier"),
    ],
)
def test_what_ptxas_orders_for_memory_s_sake_stays_in_order(routine, arch, first, second, barrier):
    lines, _ = scheduled(routine(f"{first}; {second}", arch))
    assert lines[1].wait_mask >> getattr(lines[0], barrier) & 1


@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_a_fence_has_no_barrier_where_ptxas_gives_it_none(routine, arch):
    assert scheduled(routine("MEMBAR.ALL.CTA; STS [R0], R2", arch))[0][0].read_barrier is None


TENSOR_LOAD = "LDTM R0, tmem[UR4]"


@pytest.mark.parametrize(
    ("first", "barrier", "second"),
    [
        (TENSOR_LOAD, "W", "STTM tmem[UR4], R4"),
        (TENSOR_LOAD, "W", "UTCCP.T.S tmem[UR4], gdesc[UR6]"),
        (TENSOR_LOAD, "W", "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR4], RZ"),
        ("FENCE.VIEW.ASYNC.T", "W", TENSOR_LOAD),
        ("MEMBAR.ALL.CTA", "R", "STS [R0], R2"),
        ("LDG.E.STRONG.GPU R2, desc[UR4][R8.64]", "W", "CCTL.IVALL"),
        ("LDS R2, [R0]", "W", "NOP"),
        ("UBLKCP.G.S [UR4], [UR8], UR9", "R", "EXIT"),
        ("LDGDEPBAR", "W", "NOP"),
    ],
)
@pytest.mark.parametrize("retyped", [[0], [1], [2], [0, 2], []], ids=str)
def test_a_wait_that_guards_memory_survives_retyping(routine, first, barrier, second, retyped):
    lines = [f"{{{barrier}3}} {first}", "{} MOV R20, RZ", f"{{B3}} {second}"]
    for line in retyped:
        lines[line] = lines[line].partition("} ")[2]
    if first == "LDGDEPBAR" and retyped == [0]:
        lines.append("{W3} LDGDEPBAR")  # a commit takes the scoreboard of its like
    after, _ = scheduled(routine("; ".join(lines), "sm_100a"), *retyped)
    scoreboard = after[0].write_barrier if barrier == "W" else after[0].read_barrier
    assert (after[1].wait_mask | after[2].wait_mask) >> scoreboard & 1


def test_a_retyped_line_may_have_waited_for_a_later_one(routine):
    text = f"{{W3}} {TENSOR_LOAD}; MOV R20, RZ; {{}} STTM tmem[UR4], R4"
    assert scheduled(routine(text, "sm_100a"), 1)[0][1].wait_mask == 1 << 3


def test_a_new_line_does_not_wait_for_copies_or_plain_loads(routine):
    text = f"{{W0}} LDGDEPBAR; {{W1}} {LOAD}; MOV R20, RZ; {{}} DEPBAR.LE SB0, 0x0"
    assert scheduled(routine(text), 2)[0][2].wait_mask == 0


def test_a_new_commit_counts_on_the_scoreboard_that_is_waited_for(routine):
    assert scheduled(routine("UTMACMDFLUSH; DEPBAR.LE SB0, 0x0"))[0][0].read_barrier == 0


def test_it_finishes_however_many_rounds_it_takes(routine):
    stores = "".join(f"@P0 BRA `(L{n}); STG.E desc[UR4][R2.64], R7; L{n}:;" for n in range(100))
    lines, _ = scheduled(routine(stores + "MOV R7, RZ"))
    assert all(lines[200].wait_mask >> store.read_barrier & 1 for store in lines[1:200:2])


#: No instruction of sm_75. It waits for scoreboard 3, and stalls 5 cycles.
UNDECODED = ".long 0x1e0a7ffe, 0x1f, 0xff, 0x008fca00"


def test_scheduling_afresh_keeps_the_prefixes_around_an_undecoded_word(routine):
    code = routine(
        f"{{W3 S2}} LDS R30, [R4]; {{S9}} FMUL R2, R0, R1; {UNDECODED}; {{S7}} MOV R5, R6", "sm_75"
    )
    lines, messages = scheduled(code)
    assert [(line.write_barrier, line.stall) for line in lines[:4]] == [
        (3, 2),
        (None, 9),
        (None, 5),
        (None, 7),
    ]
    assert list(messages) == [2]


def test_new_lines_finish_before_an_undecoded_word(routine):
    code = routine(f"{{W3 S2}} LDS R30, [R4]; LDS R8, [R4]; MOV R9, RZ; {UNDECODED}", "sm_75")
    lines, _ = scheduled(code, 1, 2)
    assert lines[1].wait_mask == 1 << 3
    assert (lines[2].wait_mask, lines[2].stall) == (1 << lines[1].write_barrier, 0)


def test_a_new_line_keeps_its_distance_from_an_undecoded_word_or_is_refused(routine):
    lines, _ = scheduled(routine(f"{UNDECODED}; {{S1}} NOP; MOV R9, R8", "sm_75"), 2)
    assert (lines[0].stall, lines[1].stall) == (5, 10)
    edits = schedule(routine(f"{UNDECODED}; MOV R9, R8", "sm_75"), Omitted([0x10]))
    assert [edit.address for edit in edits if edit.severity == "error"] == [0x10]


def test_padding_after_the_end_is_no_undecoded_code(routine):
    code = routine("{S9} MOV R9, R8", "sm_75")
    assert scheduled(code.with_data(code.data + bytes(16)))[0][0].stall == 1
