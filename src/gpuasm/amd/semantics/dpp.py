"""Data-parallel primitives: modifiers that take the first source of an operation from another lane."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gpuasm.amd.semantics.operands import Operands
from gpuasm.emulator import lanes
from gpuasm.emulator.effects import Unsupported
from gpuasm.emulator.values import TRUE, U64, Value, constant, select

ROW, BANK = 16, 4


class Route(NamedTuple):
    source: Value
    #: Whether the source gives its value, rather than 0.
    is_valid: Value
    #: Whether the lane's result is written.
    is_enabled: Value

    def fetch(self, value: Value) -> Value:
        return select(self.is_valid, lanes.shuffle(value.bits, self.source), 0)


def permuted(lane: Value, order: Sequence[int]) -> Value:
    """The source of each lane, where every group of `len(order)` lanes is put in the same order."""
    last = len(order) - 1
    table = constant(sum(source << 4 * position for position, source in enumerate(order)))
    return lane & ~last | table.field((lane & last) * 4, 4)


def _in_row(lane: Value, position: Value | int) -> Value:
    return lane & -ROW | position & ROW - 1


#: From a lane and the modifier's argument: the lane that it reads, and whether there is one.
_PATTERNS: dict[str, Callable[[Value, Any], tuple[Value, Value]]] = {
    "quad_perm": lambda lane, order: (permuted(lane, order), TRUE),
    "row_shl": lambda lane, count: (lane + count, (lane & ROW - 1) + count < ROW),
    "row_shr": lambda lane, count: (lane - count, lane & ROW - 1 >= count),
    "row_ror": lambda lane, count: (_in_row(lane, lane - count), TRUE),
    "wave_shl": lambda lane, _: (lane + 1, lane < 63),
    "wave_shr": lambda lane, _: (lane - 1, lane > 0),
    "wave_rol": lambda lane, _: (lane + 1, TRUE),
    "wave_ror": lambda lane, _: (lane - 1, TRUE),
    "row_mirror": lambda lane, _: (lane ^ 15, TRUE),
    "row_half_mirror": lambda lane, _: (lane ^ 7, TRUE),
    "row_bcast": lambda lane, last: ((lane & ~last) - 1, lane > last),
    "row_share": lambda lane, position: (_in_row(lane, position), TRUE),
    "row_newbcast": lambda lane, position: (_in_row(lane, position), TRUE),
    "row_xmask": lambda lane, mask: (lane ^ mask, TRUE),
}


def route(op: Operands, is_on: Value) -> Route | None:
    """None for an instruction without DPP. `is_on` is each lane's bit of `exec`."""
    if "dpp8" not in op.settings and "dpp_ctrl" not in op.settings:
        return None
    lane = lanes.lane_id()
    may_be_read = TRUE if op.setting("fi") else is_on
    if "dpp8" in op.settings:
        source = permuted(lane, op.setting("dpp8"))
        return Route(source, lanes.shuffle(may_be_read, source), TRUE)
    pattern = op.setting("dpp_ctrl")
    if pattern not in _PATTERNS:
        raise Unsupported("this pattern of DPP has no semantics")
    source, exists = _PATTERNS[pattern](lane, op.setting(pattern))
    is_valid = exists & lanes.shuffle(may_be_read, source)
    rows, banks = op.setting("row_mask"), op.setting("bank_mask")
    chosen = 0
    for number in range(op.lanes):
        row, position = divmod(number, ROW)
        if rows >> row & 1 and banks >> (position // BANK) & 1:
            chosen |= 1 << number
    is_chosen = lanes.lanes_of(constant(chosen, U64))
    return Route(source, is_valid, is_chosen if op.setting("bound_ctrl") else is_chosen & is_valid)
