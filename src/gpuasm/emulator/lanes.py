"""Primitives that look across the lanes of a warp, or tell where a warp is. A set of lanes is a `U64`."""

from collections.abc import Callable, Sequence
from math import prod

from gpuasm.emulator.effects import lanes_on
from gpuasm.emulator.values import BOOL, U32, U64, Value, constant, idiom, like, select

#: What the `state` primitive can read, as the interpreter numbers it.
STATES = ("block.x", "block.y", "block.z", "warp", "live", "clock", "votes", "voters", "rank", "cluster")


def lane_id() -> Value:
    return Value("lane_id", U32)


def warp_id() -> Value:
    """The warp's number in its block. Threads are numbered along x first, and fill one warp after another."""
    return _state("warp").low


def thread_position(thread: Value, block: Sequence[int]) -> list[Value]:
    """The x, y and z of the thread with this number, in a block of this shape."""
    position = []
    for axis, size in enumerate(block):
        is_last = prod(block[axis + 1 :]) == 1
        position.append(thread if is_last else thread % size)
        thread = constant(0) if is_last else thread // size
    return position


def block_id(axis: int) -> Value:
    return _state(STATES[axis]).low


def block_rank() -> Value:
    """The block's number in its cluster."""
    return _state("rank").low


def cluster_size() -> Value:
    return _state("cluster").low


def live() -> Value:
    """The lanes that have not ended."""
    return _state("live")


def clock() -> Value:
    """A `U64` that grows as the warp runs, and is the same in every run."""
    return _state("clock")


def instruction_address() -> Value:
    """Where this instruction is in memory. A body that depends on where it is must start from this."""
    return Value("address", U64)


def barrier_votes() -> tuple[Value, Value]:
    """How many threads voted yes at the last barrier that the warp passed, and how many arrived."""
    return _state("votes").low, _state("voters").low


def ballot(condition: Value) -> Value:
    """The lanes that are on, and in which `condition` holds."""
    return Value("ballot", U64, (like(condition, BOOL), lanes_on()))


def lanes_of(mask: Value) -> Value:
    """Whether each lane's bit is set in a uniform mask of 32 or 64 bits."""
    return Value("lanes_of", BOOL, (mask.bits.to(U64),))


def first(value: Value) -> Value:
    """The value of the first lane that is on, or else of lane 0. It is uniform."""
    return Value("first", value.type, (value, lanes_on()))


def shuffle(value: Value, source: Value | int) -> Value:
    """The value of lane `source`, modulo the warp's width, even if it is off. Uniform if `source` is."""
    return Value("shuffle", value.type, (value, like(source, U32)))


def scatter(value: Value, target: Value) -> Value:
    """What the lanes that are on send to each lane: the highest sender's word, or else 0."""
    return Value("scatter", value.type, (value, like(target, U32), lanes_on()))


def match(value: Value) -> Value:
    """For each lane, the lanes that are on and have the same value."""
    if value.type.bits == 64:
        return match(value.low) & match(value.high)
    return Value("match", U64, (value, lanes_on()))


@idiom
def reduce(combine: Callable[[Value, Value], Value], value: Value, width: int) -> Value:
    """The values of the lanes that are on, combined pairwise, in a warp of `width` lanes. It is uniform."""
    has_value = lanes_of(lanes_on())
    for step in range(width.bit_length() - 1):
        partner = lane_id() ^ 1 << step
        other, other_has_value = shuffle(value, partner), shuffle(has_value, partner)
        value = select(other_has_value, select(has_value, combine(value, other), other), value)
        has_value |= other_has_value
    return shuffle(value, 0)


def _state(name: str) -> Value:
    return Value("state", U64, (), name)
