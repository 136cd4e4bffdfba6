"""Faults and refused launches, in edits of the example kernels. These need no compiler."""

import pickle
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import gpuasm
from gpuasm.nvidia.isa import targets
from gpuasm.nvidia.semantics.operands import MEANINGS

EXAMPLES = Path(__file__).parents[3] / "examples" / "cuda"
SOURCE = (EXAMPLES / "kernels.sm_90.s").read_text()
FIRST_LOAD = re.search(r"(?m)^.*LDG\.E R2,.*\n", SOURCE)[0]
SUM = re.search(r"(?m)^.*FFMA R7, R2, UR6, R7.*\n", SOURCE)[0]


def edited(old, new):
    return gpuasm.build(SOURCE.replace(old, new, 1), name="edit.s", check=False)


def saxpy(module, count=40, **options):
    x, y = np.arange(40, dtype=np.float32), np.ones(40, np.float32)
    module.run("saxpy", 1, 64, [count, 2.0, x, y], **options)
    return y.tolist()


def fault_of(module, **options):
    with pytest.raises(gpuasm.RunError) as caught:
        saxpy(module, **options)
    return caught.value


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.s")), ids=lambda path: path.stem)
@pytest.mark.parametrize("schedule", [False, True])
def test_the_examples_compute_what_their_source_says(path, schedule):
    module = gpuasm.build(path, schedule=schedule, warn=lambda message: None)
    assert saxpy(module, 39) == [2 * n + 1 for n in range(39)] + [1]
    values = np.arange(32, dtype=np.int32)
    module.run("dispatch", 1, 32, [values % 3, values])
    assert values.tolist() == [(n + 1, n * n, n.bit_count())[n % 3] for n in range(32)]
    values = np.int32([3, 4, 6])
    module.run("collatz", 1, 3, [values])
    assert values.tolist() == [5, 1, 10]


def test_an_overrun_names_its_buffer_thread_and_line():
    error = fault_of(edited(SUM, SUM), count=41)
    assert (error.kind, error.block, error.thread) == ("memory", (0, 0, 0), (40, 0, 0))
    assert "offset 160 is outside argument 2" in error.message
    assert (error.file, SOURCE.splitlines(True)[error.line - 1]) == ("edit.s", FIRST_LOAD)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_a_missing_wait_names_both_instructions():
    module = edited(SUM, re.sub(r"\[B[-\d]{6}", "[B------", SUM))
    error = fault_of(module)
    assert (error.kind, error.instruction.split()[0], error.other.instruction.split()[0]) == (
        "hazard",
        "FFMA",
        "LDG.E",
    )
    assert saxpy(module, ignore=["hazard"]) == [2 * n + 1 for n in range(40)]


@pytest.mark.parametrize(("skips_wait", "kind"), [(False, None), (True, "hazard")])
def test_only_the_path_that_is_taken_counts(skips_wait, kind):
    """The checker finds a hazard in both, since it cannot tell whether the branch is taken."""
    detour = f"""
        [B------:R-:W-:Y:S15] ISETP.{"EQ" if skips_wait else "NE"}.AND P1, PT, R1, R1, PT ;
        [B------:R-:W-:-:S05] @P1 BRA .Lpast ;
        [B012345:R-:W-:-:S05] NOP ;
    .Lpast:
    """
    module = edited(SUM, detour + re.sub(r"\[B[-\d]{6}", "[B------", SUM))
    assert any(finding.kind == "wait" for finding in module.check())
    if kind:
        assert fault_of(module).kind == kind
    else:
        assert saxpy(module) == [2 * n + 1 for n in range(40)]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("S2R R0, SR_PM0", "the operand SR_PM0 of S2R"),
        ("LDC.IL R0, c[0x0][R0]", "the modifier .IL of LDC"),
        ("MOV R0, R1, 0x3", "the operand 0x3 of MOV"),
        ("KILL", "KILL has no"),
    ],
)
def test_what_has_no_semantics_faults_when_it_is_reached(line, reason):
    module = edited(SUM, f"{line} ;\n{SUM}")
    error = fault_of(module)
    assert error.kind == "unsupported"
    assert reason in error.message
    assert saxpy(module, 0) == [1] * 40


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"kernel": "saxby"}, "no kernel 'saxby'; it has saxpy"),
        ({"block": 1025}, "too large"),
        ({"block": (32, 32, 2)}, "2048 threads is too large"),
        ({"grid": (1, 65536)}, "too large"),
        ({"grid": 0}, "one to three whole numbers"),
        ({"grid": 1.5}, "one to three whole numbers"),
        ({"shared": 228 << 10}, "too many"),
        ({"args": [1]}, "takes 4 arguments"),
        ({"args": [1 << 32, 1.0, 0, 0]}, "does not fit"),
        ({"args": [np.int64(1), 1.0, 0, 0]}, "has 8 bytes, but its parameter has 4"),
        ({"args": [np.zeros(1), 1.0, 0, 0]}, "is no pointer"),
        ({"args": [1, 1.0, np.zeros(8)[::2], 0]}, "not contiguous"),
        ({"args": [1, 1.0, [1.0], 0]}, "of type list"),
        ({"args": [1, 1.0, np.array([None]), 0]}, "Python objects"),
        ({"limit": -1}, "at least 0"),
        ({"device": "tpu"}, "unknown device"),
    ],
)
def test_a_wrong_launch_is_refused(module, change, problem):
    with pytest.raises(gpuasm.LaunchError, match=problem):
        module.run(**{"kernel": "saxpy", "grid": 1, "block": 1, "args": [0, 1.0, 0, 0], **change})


@pytest.fixture(scope="module")
def module():
    return gpuasm.build(SOURCE)


def test_a_read_only_array_is_never_written(module):
    x = np.frombuffer(bytes(4), np.float32)
    with pytest.raises(gpuasm.RunError, match="argument 2, which is read-only"):
        module.run("saxpy", 1, 1, [1, 2.0, x, x])


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_100", "sm_120"])
def test_random_words_end_or_fault(fuzz, arch):
    """They replace instructions of saxpy. Most are of a form that has semantics, with some bits changed."""
    module = gpuasm.build(EXAMPLES / f"kernels.{arch}.s")
    code = b"".join(line.instruction.bytes for line in module.program()["saxpy"].lines)
    start, codec = module.data.index(code), targets.codec(arch)
    module.run("saxpy", 1, 1, [0, 1.0, 0, 0])  # which loads the meanings
    forms = [number for number, name in enumerate(codec.mnemonics) if name in MEANINGS]
    for rng in fuzz(30):
        data = bytearray(module.data)
        for _ in range(rng.randint(1, 6)):
            word = rng.choice(codec.table.examples(rng.choice(forms)) or [0]) % 2**128
            for _ in range(rng.choice([0, 1, 2, 4, 8, 100])):
                word ^= 1 << rng.randrange(128)
            at = start + 16 * rng.randrange(len(code) // 16)
            data[at : at + 16] = word.to_bytes(16, "little")
        guarded = np.zeros(3 * 70, np.float32)
        with suppress(gpuasm.RunError):
            arguments = [70, 2.0, np.ones(70, np.float32), guarded[70:140]]
            ignore = rng.choice([["hazard"], ["hazard"], []])
            gpuasm.load(data)[0].run(
                "saxpy", 3, 70, arguments, 256, limit=20_000, ignore=ignore, profile=rng.random() < 0.5
            )
        assert not guarded[:70].any() and not guarded[140:].any()
