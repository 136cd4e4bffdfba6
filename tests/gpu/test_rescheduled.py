"""Runs the example kernels with ptxas's scheduling and with ours."""

import random
import re
from array import array

import pytest

import gpuasm

THREADS = 32
PREFIX = re.compile(r"\[B[-0-5]{6}:\S+\]")


def without_prefixes(source):
    return PREFIX.sub("", source)


def without_every_third_prefix(source):
    lines = source.splitlines()
    return "\n".join(line if number % 3 else PREFIX.sub("", line) for number, line in enumerate(lines))


def results(chip, image, seed):
    rng = random.Random(seed)

    def numbers(kind, limit):
        return array(kind, [rng.randrange(limit) for _ in range(THREADS)])

    return [
        chip.launch(image, "saxpy", THREADS, 3.0, numbers("f", 99), numbers("f", 99)),
        chip.launch(image, "collatz", numbers("i", 10_000)),
        chip.launch(image, "dispatch", numbers("i", 3), numbers("i", 10_000)),
    ]


@pytest.mark.filterwarnings("ignore::gpuasm.AsmWarning")
@pytest.mark.parametrize("edit", [without_prefixes, without_every_third_prefix])
def test_rescheduled_kernels_compute_what_the_originals_do(chip, source, edit):
    original, rescheduled = gpuasm.build(source).data, gpuasm.build(edit(source)).data
    assert original != rescheduled
    for seed in range(3):
        assert results(chip, rescheduled, seed) == results(chip, original, seed)
