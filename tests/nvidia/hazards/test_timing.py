"""How mined distances become errors, warnings and the scheduler's stalls."""

import pytest

from gpuasm.nvidia.hazards import timing
from gpuasm.nvidia.hazards.timing import Distance, Habit, Latency, Timing
from gpuasm.nvidia.isa import targets
from gpuasm.nvidia.isa.operations import operation

SOURCE = "FFMA:wR"
SEEN = {"FADD:rR": Distance(4, True), "HMMA:rR24": Distance(7, True), "LDS:rR": Distance(9, False)}
MINED = Timing({"FFMA": Habit(False, 1)}, {"FFMA:wR": SEEN, "RARE:wR": {"FADD:rR": Distance(20, False)}})


@pytest.mark.parametrize(
    ("source", "sink", "expected"),
    [
        (SOURCE, "FADD:rR", Latency(4, 4, 4)),
        (SOURCE, "HMMA:rR24", Latency(2, 4, 7)),
        (SOURCE, "LDS:rR", Latency(4, 4, 9)),
        (SOURCE, "TEX:rR", Latency(4, 4, 15)),
        (SOURCE, "MOV:wR", Latency(0, 0, 1)),
        ("RARE:wR", "MOV:rR", Latency(0, 0, 20)),
        ("UNSEEN:wR", "MOV:rR", Latency(0, 0, 15)),
        ("QMMA:wR", "MOV:rR", Latency(0, 0, 40)),
    ],
)
def test_thinner_evidence_accuses_less_and_stalls_more(source, sink, expected):
    assert MINED.latency(source, sink) == expected
    assert expected.safe <= MINED.safe_reach(source)
    assert expected.likely <= MINED.likely_reach(source)


def test_a_relatives_figures_stand_in_with_a_margin():
    assert Timing({}, {}, MINED).latency(SOURCE, "FADD:rR") == Latency(2, 4, 4)
    slower = Timing({}, {"FFMA:wR": {"MOV:rR": Distance(6, False)}}, MINED)
    assert slower.latency(SOURCE, "FADD:rR").safe == 6


def test_a_file_gives_back_what_was_written():
    again = timing.loads(timing.dumps(MINED, target="sm_90"))
    assert (again.habits, again.distances) == (MINED.habits, MINED.distances)


@pytest.mark.parametrize("arch", targets.names())
def test_every_target_has_latencies(arch):
    habits = timing.for_target(arch).habits
    assert (habits["LDG"].variable, habits["FFMA"].variable) == (True, False)


def test_only_modifiers_that_change_timing_name_an_operation():
    heads = "IMAD.WIDE.U32", "FFMA.FTZ.RM", "HMMA.16816.F32.BF16", "HGMMA.64x8x16.F32"
    names = [operation(mnemonic, modifiers) for mnemonic, *modifiers in (head.split(".") for head in heads)]
    assert names == ["IMAD.WIDE", "FFMA", "HMMA.16816.F32.BF16", "HGMMA"]
