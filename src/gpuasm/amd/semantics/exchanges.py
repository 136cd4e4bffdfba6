"""Operations that move values between lanes. For DPP, which modifies any operation, see `dpp`."""

from gpuasm.amd.semantics.dpp import ROW, permuted
from gpuasm.amd.semantics.machine import EXEC
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator import effects, lanes
from gpuasm.emulator.effects import Unsupported
from gpuasm.emulator.values import TRUE, Value, join, select

_HALF_WAVE = 32
#: The first patterns of `ds_swizzle_b32` of each kind. Those below hold three masks for the lane's number.
_QUADS, _ROTATIONS, _TRANSFORMS = 0x8000, 0xC000, 0xE000


def _is_on(op: Operation, source: Value) -> Value:
    return lanes.shuffle(lanes.lanes_of(op.lane_mask(EXEC)), source)


def _gather(op: Operation, value: Value, source: Value) -> Value:
    """A lane that is off gives 0."""
    return select(_is_on(op, source), lanes.shuffle(value, source), 0)


@meaning("v_readfirstlane", "b32")
def read_first_lane(op: Operation) -> None:
    op.write(lanes.first(op.source(0)))


@meaning("v_readlane", "b32")
def read_lane(op: Operation) -> None:
    op.write(lanes.shuffle(*op.sources()))


@meaning("v_writelane", "b32")
def write_lane(op: Operation) -> None:
    value, lane = op.sources()
    with effects.when(lanes.lane_id() == lane & op.lanes - 1):
        op.write(value)


@meanings({"v_permlane16 v_permlane16_var": 0, "v_permlanex16 v_permlanex16_var": ROW}, "b32")
def permute_rows(op: Operation, other_row: int) -> None:
    """Each lane picks one of its own row, or of the row beside it. `op_sel` holds `fi` and `bound_ctrl`."""
    value, *selectors = op.sources()
    lane = lanes.lane_id()
    position = (join(*selectors) >> (lane & ROW - 1) * 4).low if len(selectors) == 2 else selectors[0]
    source = lane & -ROW ^ other_row | position & ROW - 1
    is_valid = TRUE if op.flag("op_sel", 0) else _is_on(op, source)
    op.write(select(is_valid, lanes.shuffle(value, source), 0 if op.flag("op_sel", 1) else op.accumulator()))


@meaning("v_permlane64", "b32")
def swap_halves(op: Operation) -> None:
    """In a wave of 32 lanes it does nothing."""
    other = lanes.shuffle(op.source(0), lanes.lane_id() ^ _HALF_WAVE)
    op.write(other if op.lanes == 64 else op.accumulator())


@meanings({"v_permlane16_swap": ROW, "v_permlane32_swap": _HALF_WAVE}, "b32")
def swap_groups(op: Operation, size: int) -> None:
    """The odd groups of lanes of the first register change places with the even groups of the second."""
    first, second, lane = op.accumulator(), op.source(0), lanes.lane_id()
    partner, is_odd = lane ^ size, lane & size != 0
    is_valid = TRUE if op.setting("fi") else _is_on(op, partner)
    taken = select(is_valid, select(is_odd, lanes.shuffle(second, partner), lanes.shuffle(first, partner)), 0)
    with effects.when(TRUE if op.setting("bound_ctrl") else is_valid):
        op.write(select(is_odd, taken, first))
        op.write_words("src0", [select(is_odd, second, taken)])


def _addressed_lane(op: Operation) -> Value:
    """The address counts bytes. On gfx10 and gfx11 it cannot reach the other half of a wave of 64 lanes."""
    lane: Value = op.word("addr") + op.setting("offset") >> 2
    if op.chip.major in (10, 11):
        return lanes.lane_id() & _HALF_WAVE | lane & _HALF_WAVE - 1
    return lane


@meaning("ds_bpermute", "b32")
def gather(op: Operation) -> None:
    op.write(_gather(op, op.word("data0"), _addressed_lane(op)))


@meaning("ds_bpermute_fi", "b32")
def gather_from_any(op: Operation) -> None:
    op.write(lanes.shuffle(op.word("data0"), _addressed_lane(op)))


@meaning("ds_permute", "b32")
def scatter(op: Operation) -> None:
    op.write(lanes.scatter(op.word("data0"), _addressed_lane(op) & op.lanes - 1))


@meaning("ds_swizzle", "b32")
def swizzle(op: Operation) -> None:
    op.setting("swizzle")  # it spells the offset
    pattern, lane = op.setting("offset"), lanes.lane_id()
    first, second, third = (pattern >> 5 * n & 31 for n in range(3))
    if pattern < _QUADS:
        source = (lane & (first | _HALF_WAVE) | second) ^ third
    elif pattern < _ROTATIONS or op.chip.major < 9:
        source = permuted(lane, [pattern >> 2 * n & 3 for n in range(4)])
    elif pattern < _TRANSFORMS:
        kept = first | _HALF_WAVE
        source = lane & kept | (lane - second if third & 1 else lane + second) & ~kept
    else:
        raise Unsupported("the FFT patterns of ds_swizzle_b32 have no semantics")
    op.write(_gather(op, op.word("addr"), source))
