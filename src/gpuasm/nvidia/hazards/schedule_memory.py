"""Tells the search for races about the waits that guard memory, and so no register.

A line with no prefix may have replaced one that had such a wait, or one that another line's wait was for.
Nothing shows which, so where the scheduler is unsure, it waits.
"""

from collections.abc import Sequence

from gpuasm.nvidia.hazards.prefixes import DRAIN, Prefixes
from gpuasm.nvidia.isa.control import READ_BARRIER, WRITE_BARRIER
from gpuasm.nvidia.isa.facts import Facts

#: The sorts of work. Each runs from a fresh line, or to one.
#: From a line with a prefix whose barrier may guard memory, to every fresh line.
_OLD = 1 << 0
#: From a fresh load, to a fence or a no-op that waits. That is how ptxas makes a load acquire.
_LOAD = 1 << 1
#: From a fresh load of tensor memory, to a fence or to whatever writes there.
_TENSOR_LOAD = 1 << 2
#: From a bulk operation that has yet to read its uniform registers, to the end of the thread.
_OLD_BULK, _FRESH_BULK = 1 << 3, 1 << 4
#: From any fresh line to the last of its run, in a function with words that are not decoded.
_RUN = 1 << 5


def order(prefixes: Prefixes) -> None:
    timeline, fresh = prefixes.timeline, prefixes.fresh
    taking_part = timeline.decoded.find(_takes_part)
    awaited = _OLD
    for index in fresh:
        timeline.native.order(index, awaits=_OLD)
    for index in taking_part:
        awaits = _awaits(prefixes, index)
        timeline.native.order(index, awaits=awaits)
        awaited |= awaits

    counted = timeline.decoded.native.counted_scoreboards()
    for index in taking_part:
        about = timeline.head(index).facts
        until_done = _loading(prefixes, index) & awaited
        until_read = _holding(prefixes, index) & awaited
        timeline.native.order(index, until_done=until_done, until_read=until_read)
        if index not in fresh and (about.signals or about.commits or timeline.habit(index).signals):
            # A `DEPBAR.LE` waits for a commit, if there is one. If not, some wait mask did.
            _until_its_barriers(prefixes, index, _OLD, ignored=counted if about.commits else 0)


def _awaits(prefixes: Prefixes, index: int) -> int:
    about, is_fresh = prefixes.timeline.head(index).facts, index in prefixes.fresh
    sorts = 0
    if about.transfer == "end":
        sorts |= _FRESH_BULK | _OLD_BULK if is_fresh else _FRESH_BULK
    if about.fence or about.stores == "tensor":
        sorts |= _TENSOR_LOAD
    is_waiting = prefixes.waits(index) or prefixes.stall(index) == DRAIN
    if (about.fence or about.no_op) and is_waiting and not is_fresh:
        sorts |= _LOAD
    return sorts


def _loading(prefixes: Prefixes, index: int) -> int:
    """The sorts of work of a load whose own write barrier tells when it has read memory."""
    about, is_fresh = prefixes.timeline.head(index).facts, index in prefixes.fresh
    is_load = about.loads not in ("", "constant") and not (about.asynchronous or about.fence)
    if not is_load or not prefixes.timeline.decoded.may_run(index):
        return 0
    if about.loads == "tensor":
        return _LOAD | _TENSOR_LOAD if is_fresh else _OLD
    return _LOAD if is_fresh else 0


def _holding(prefixes: Prefixes, index: int) -> int:
    """The sort of work of a bulk operation."""
    about = prefixes.timeline.head(index).facts
    if not (about.asynchronous and about.holds_uniform_sources):
        return 0
    if index in prefixes.fresh:
        return _FRESH_BULK
    return 0 if prefixes.barrier(index, READ_BARRIER) is None else _OLD_BULK


def fence_off(prefixes: Prefixes, borders: Sequence[int]) -> None:
    """A word that is not decoded may use any register, so fresh lines overlap no others in its function.

    They wait for every barrier of the others, and the `borders`, which end their runs, for all of their own.
    """
    timeline = prefixes.timeline
    for index in range(prefixes.count):
        if index not in prefixes.fresh:
            _until_its_barriers(prefixes, index, _OLD)
        elif timeline.habit(index).variable and timeline.decoded.has_result(index):
            timeline.native.order(index, until_done=_RUN)
        elif timeline.habit(index).variable and timeline.decoded.native.operands(index):
            timeline.native.order(index, until_read=_RUN)
    for index in borders:
        timeline.native.order(index, awaits=_RUN)


def _takes_part(about: Facts) -> bool:
    return about.has_effects or about.touches_memory or about.no_op


def _until_its_barriers(prefixes: Prefixes, index: int, sort: int, ignored: int = 0) -> None:
    written, read = prefixes.barrier(index, WRITE_BARRIER), prefixes.barrier(index, READ_BARRIER)
    if written is not None and not ignored >> written & 1:
        prefixes.timeline.native.order(index, until_done=sort)
    elif read is not None and not ignored >> read & 1:
        prefixes.timeline.native.order(index, until_read=sort)
