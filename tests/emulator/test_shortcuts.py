"""The interpreter's quick ways of reaching memory give what its plain ones do."""

import numpy as np
import pytest

from gpuasm.emulator import effects, lanes
from gpuasm.emulator.effects import Space, when
from gpuasm.emulator.values import U32, U64, constant
from gpuasm.errors import RunError


def test_a_repeated_read_still_races_with_a_write(toy):
    def read():
        with when(lanes.warp_id() == 0):
            effects.load(Space.SHARED, lanes.lane_id() * 4, 4)

    def swap():
        with when(toy.thread() == 32):
            effects.atomic(Space.SHARED, constant(20), U32, lambda old: old + 1, swaps=True)

    def write():
        with when(toy.thread() == 32):
            effects.store(Space.SHARED, constant(21), [constant(7)], 1)

    toy.run(read, read, swap, threads=64, shared=128)
    with pytest.raises(RunError) as caught:
        toy.run(read, read, write, threads=64, shared=128)
    assert (caught.value.kind, caught.value.other.thread) == ("race", (5, 0, 0))


@pytest.mark.parametrize("words", [1, 2, 3, 4])
@pytest.mark.parametrize("step", [0, 1, 2])
def test_rows_of_each_width(either_toy, words, step):
    toy, size = either_toy, 4 * words
    given = np.arange(2 * toy.width * words, dtype=np.uint32).reshape(-1, words)
    out = np.zeros_like(given[: toy.width])
    source, target = toy.pointer(given), toy.pointer(out)

    def reverse():
        offset = lanes.lane_id().to(U64) * size
        loaded = effects.load(Space.GLOBAL, source + offset * step, size, 4)
        effects.store(Space.GLOBAL, target + offset, loaded[::-1], size, 4)

    toy.run(reverse)
    assert np.array_equal(out, given[np.arange(toy.width) * step, ::-1])


@pytest.mark.parametrize("word", [0, 7, 8, 31, 32])
def test_a_read_that_is_partly_new_is_noted_for_its_own_lane(toy, word):
    def reading(start):
        def step():
            with when(lanes.warp_id() == 0):
                effects.load(Space.SHARED, (start + lanes.lane_id()) * 4, 4)

        return step

    def write():
        with when(toy.thread() == 32):
            effects.store(Space.SHARED, constant(4 * word), [constant(7)], 4)

    with pytest.raises(RunError) as caught:
        toy.run(reading(1), reading(0), write, threads=64, shared=132)
    assert caught.value.other.thread == (max(word - 1, 0), 0, 0)


def test_a_row_of_lanes_is_refused_at_the_first_that_is_outside(either_toy):
    toy, data = either_toy, np.zeros(20, np.uint32)
    row = toy.pointer(data) + lanes.lane_id().to(U64) * 4
    for step in (
        lambda: effects.load(Space.GLOBAL, row, 4),
        lambda: effects.store(Space.GLOBAL, row, [toy.R[0]], 4),
    ):
        with pytest.raises(RunError) as caught:
            toy.run(step)
        assert (caught.value.kind, caught.value.thread) == ("memory", (20, 0, 0))


@pytest.mark.parametrize("workers", [1, 5])
def test_overlapping_rows_of_many_blocks_are_updated_in_order(toy, workers):
    blocks, stride = 2000, 25
    data = np.arange(blocks * stride + 32, dtype=np.uint32)
    expected, at = data.copy(), toy.pointer(data)

    def update():
        place = at + (lanes.block_id(0) * stride + lanes.lane_id()).to(U64) * 4
        (old,) = effects.load(Space.GLOBAL, place, 4)
        effects.store(Space.GLOBAL, place, [old * 3 + lanes.block_id(0)], 4)

    toy.run(update, blocks=blocks, workers=workers)
    for block in range(blocks):
        row = expected[block * stride : block * stride + 32]
        row[:] = row * 3 + block
    assert np.array_equal(data, expected)
