"""The driver of the fuzz tests: quick and seeded by default, and as long as `--fuzz-seconds` asks."""

import random
import time
from itertools import count

import pytest


def pytest_addoption(parser):
    parser.addoption("--fuzz-seconds", type=float, default=0, help="processor time for each fuzz test")
    parser.addoption("--fuzz-seed", default="0", help="picks the fuzz tests' inputs")


def pytest_collection_modifyitems(items):
    for item in items:
        if "fuzz" in item.fixturenames:
            item.add_marker("fuzz")


@pytest.fixture
def fuzz(request):
    """`for rng in fuzz(rounds)` gives each round its own generator. A failure's report names the round."""
    seconds, seed = request.config.getoption("--fuzz-seconds"), request.config.getoption("--fuzz-seed")
    done = 0

    def rounds(quick):
        nonlocal done
        end = time.process_time() + seconds
        for done in count():
            if done >= quick and time.process_time() >= end:
                return
            yield random.Random(f"{seed}:{done}")

    yield rounds
    print(f"{request.node.name}: round {done} of seed {seed}")
