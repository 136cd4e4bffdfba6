"""Registers, control flow, memory, faults and determinism, on the toy machine."""

import signal

import numpy as np
import pytest

from gpuasm.emulator import effects, lanes, running
from gpuasm.emulator.effects import Space, when
from gpuasm.emulator.values import U32, U64, constant, select
from gpuasm.errors import RunError


def setting(file, index, value):
    return lambda: file.__setitem__(index, value())


def saving(toy, out, value):
    at = toy.pointer(out)
    return lambda: effects.store(Space.GLOBAL, at + toy.thread().to(U64) * 4, [value()], 4)


def branch(target, condition):
    def step():
        with when(condition()):
            effects.jump(target)

    return step


def barrier():
    effects.arrive(0)
    effects.wait(0)


def fault_of(toy, *steps, **options):
    with pytest.raises(RunError) as caught:
        toy.run(*steps, **options)
    return caught.value


def test_reads_see_registers_as_they_were(either_toy):
    toy, R, S = either_toy, either_toy.R, either_toy.S
    out = np.zeros(toy.width, np.uint32)

    def start():
        R[0], R[1], S[0] = lanes.lane_id(), 1000, 1

    def swap():
        with when(lanes.lane_id().bit(0)):
            R[0], R[S[0]], S[0] = R[1], R[0], 0

    toy.run(start, swap, saving(toy, out, lambda: R[0] * 2 + R[S[0] + 1]))
    assert out.tolist() == [2000 + n if n % 2 else 2 * n + 1000 for n in range(toy.width)]


def test_lanes_part_and_converge(toy):
    R, out = toy.R, np.zeros(32, np.uint32)

    def start():
        R[0], R[1], R[2] = lanes.lane_id() % 5, 0, effects.lanes_on().low

    def count():
        R[1] += 1

    report = toy.run(
        start,
        count,
        branch(toy.label(1), lambda: R[1] <= R[0]),
        lambda: effects.converge(R, 2),
        saving(toy, out, lambda: lanes.shuffle(R[1], lanes.lane_id() ^ 1)),
    )
    assert out.tolist() == [(n ^ 1) % 5 + 1 for n in range(32)]
    assert [count.executed for count in report.counts] == [1, 5, 5, 5, 1, 1]


def test_a_mode_changes_what_later_instructions_mean(either_toy):
    toy, out = either_toy, np.zeros(either_toy.width, np.uint32)
    toy.run(
        lambda: effects.set_mode(lanes.block_id(0) + 7),
        lambda mode: toy.R.__setitem__(0, mode),
        saving(toy, out, lambda: toy.R[0]),
    )
    assert set(out) == {7}


def exchange(toy, value=None):
    def write():
        effects.store(Space.SHARED, toy.thread() * 4, [toy.thread() if value is None else constant(value)], 4)

    return write, setting(toy.R, 0, lambda: effects.load(Space.SHARED, (127 - toy.thread()) * 4, 4)[0])


def test_a_barrier_orders_warps(either_toy):
    toy, out = either_toy, np.zeros(128, np.uint32)
    write, read = exchange(toy)
    toy.run(write, barrier, read, saving(toy, out, lambda: toy.R[0]), threads=128, shared=512)
    assert out.tolist() == list(range(127, -1, -1))
    error = fault_of(toy, write, read, threads=128, shared=512)
    assert (error.kind, {error.address, error.other.address}) == ("race", {0, 16})
    assert error.thread[0] + error.other.thread[0] == 127
    assert fault_of(toy, write, barrier, read, exchange(toy, 5)[0], threads=128, shared=512).kind == "race"
    toy.run(write, barrier, read, write, threads=128, shared=512)


def test_equal_writes_and_neighbouring_bytes_are_no_race(toy):
    def same():
        effects.store(Space.SHARED, constant(0), [constant(5)], 4)
        effects.load(Space.SHARED, constant(0), 4)

    def interleaved():
        effects.store(Space.SHARED, 4 + lanes.lane_id() * 4 + lanes.warp_id(), [toy.thread()], 1)

    report = toy.run(same, interleaved, threads=128, shared=132)
    assert [count.executed for count in report.counts] == [128 // toy.width] * 3


@pytest.mark.parametrize("space", [Space.GLOBAL, Space.SHARED, Space.LOCAL])
def test_bounds_are_exact_to_the_byte(toy, space):
    start = toy.pointer(np.zeros(31, np.uint8)) if space is Space.GLOBAL else constant(0, U64)
    error = fault_of(
        toy, lambda: effects.load(space, start + lanes.lane_id().to(U64), 1), shared=31, local=31
    )
    assert (error.kind, error.thread) == ("memory", (31, 0, 0))
    assert (
        "misaligned" in fault_of(toy, lambda: effects.load(space, start + 2, 4), shared=31, local=31).message
    )


def test_faults_of_control(toy):
    def apart():
        effects.arrive(lanes.warp_id())
        effects.wait(lanes.warp_id())

    def unknown():
        raise effects.Unsupported("it is new")

    assert fault_of(toy, apart, threads=64).kind == "deadlock"
    assert fault_of(toy, lambda: effects.jump(toy.label(0)), limit=10_000).kind == "limit"
    assert fault_of(toy, lambda: effects.jump(8)).kind == "memory"
    assert fault_of(toy, unknown).kind == "unsupported"
    assert toy.run(effects.end, unknown, blocks=3, limit=3).instructions == 3
    assert fault_of(toy, effects.end, blocks=3, limit=2).block == (2, 0, 0)


@pytest.mark.parametrize("workers", [1, 5])
def test_blocks_give_the_result_of_running_in_order(toy, workers):
    state, tickets = np.ones(2, np.uint32), np.zeros(32, np.uint32)
    at = toy.pointer(state)

    def mix():
        (old,) = effects.load(Space.GLOBAL, at, 4)
        effects.store(Space.GLOBAL, at, [old * 31 + lanes.block_id(0)], 4)

    take = setting(toy.R, 0, lambda: effects.atomic(Space.GLOBAL, at + 4, U32, lambda old: old + 1))
    toy.run(mix, take, saving(toy, tickets, lambda: toy.R[0]), blocks=3000, workers=workers)
    expected = 1
    for block in range(3000):
        expected = (expected * 31 + block) % 2**32
    assert state.tolist() == [expected, 1 + 3000 * 32]
    assert tickets.tolist() == [1 + 2999 * 32 + n for n in range(32)]


def test_fresh_state_is_the_same_noise_in_every_block(toy):
    seen = []
    for blocks in (1, 3):
        out = np.zeros(32, np.uint32)

        def fresh():
            return (
                toy.R[3]
                ^ effects.load(Space.SHARED, constant(0), 4)[0]
                ^ effects.load(Space.LOCAL, constant(0), 4)[0]
            )

        def spoil():
            toy.R[3] = 0
            effects.store(Space.SHARED, constant(0), [constant(0)], 4)
            effects.store(Space.LOCAL, constant(0), [constant(0)], 4)

        toy.run(saving(toy, out, fresh), spoil, blocks=blocks, shared=4, local=4, workers=1)
        seen.append(out.tolist())
    assert seen[0] == seen[1]
    assert len(set(seen[0])) == 32


def test_a_trace_has_one_threads_writes(toy):
    def write():
        toy.R[1], toy.P[0] = select(lanes.block_id(0) == 1, toy.thread(), 0), lanes.lane_id() > 3

    steps = []
    toy.run(write, blocks=2, threads=64, trace=running.Trace((1, 0, 0), 37, steps.append))
    assert [step.written for step in steps] == [{"R1": 37, "P0": True}, {}]


def test_a_profile_counts_sectors_and_conflicts(toy):
    at = toy.pointer(np.zeros(64, np.uint32))
    report = toy.run(
        lambda: effects.load(Space.GLOBAL, at + lanes.lane_id().to(U64) * 8, 4),
        lambda: effects.load(Space.SHARED, lanes.lane_id() * 16, 4),
        shared=512,
        profiles=True,
    )
    assert [(count.sectors, count.passes, count.conflicts) for count in report.counts[:2]] == [
        (8, 0, 0),
        (0, 4, 3),
    ]


@pytest.fixture
def keyboard():
    """Python's usual answer to Ctrl-C. A shell starts its background jobs with that signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_an_endless_kernel_can_be_interrupted(toy, keyboard):
    with pytest.raises(KeyboardInterrupt):
        toy.run(
            lambda: effects.jump(toy.label(0)),
            blocks=4,
            progress=lambda *_: signal.raise_signal(signal.SIGINT),
        )
