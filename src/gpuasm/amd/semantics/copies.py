"""Loads straight into LDS, which complete only when a wait for `vmcnt` demands it.

That counter counts every access to vector memory, and they finish in order. The emulator starts to keep it
at a wave's first such load, so that other kernels do not pay for it.
"""

from gpuasm.amd.isa import facts
from gpuasm.amd.semantics.addressing import WORD
from gpuasm.amd.semantics.machine import M0, Mode
from gpuasm.amd.semantics.memory import Item, named, read
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meanings
from gpuasm.emulator import asynchronous, effects, lanes
from gpuasm.emulator.effects import Space

_QUEUE = _COUNTER = 0
#: The lanes of a load of three or four words lie this far apart.
_WIDE_STRIDE = 16
_ITEMS = named("global_load scratch_load buffer_load")


def is_copy(op: Operation) -> bool:
    return bool(op.settings.get("lds")) or "_load_lds_" in op.name


@meanings(named("global_load_lds scratch_load_lds"))
def copy(op: Operation, item: Item) -> None:
    """The lanes fill LDS in order from `m0`. The offset moves both ends, and a narrow item takes a word."""
    if item.half is not None or item.size == 2 * WORD:
        raise effects.Unsupported(f"{op.name} cannot load into LDS")
    op.ignore("vdata", "vdst")
    words, stride = read(op, item), WORD if item.size <= WORD else _WIDE_STRIDE
    start = M0[0].field(0, 18 if op.chip.version >= (9, 5, 0) else 16) + op.setting("offset")
    with asynchronous.work(_QUEUE):
        effects.store(Space.SHARED, start + lanes.lane_id() * stride, words, WORD * len(words), WORD)


def copy_by_modifier(op: Operation) -> None:
    """Most copies are ordinary loads with `lds` after them."""
    op.setting("lds")
    if op.name not in _ITEMS:
        raise effects.Unsupported(f"{op.name} cannot load into LDS")
    copy(op, _ITEMS[op.name])


def is_counted(op: Operation, known: facts.Operation) -> bool:
    is_kept = op.mode.has(Mode.COUNTS_ACCESSES) or is_copy(op)
    return is_kept and "vmcnt" in known.counters + known.returning_counters


def count(op: Operation) -> None:
    """Even an access that no lane takes part in counts."""
    with effects.every_lane():
        asynchronous.commit(_QUEUE, _COUNTER)
        if not op.mode.has(Mode.COUNTS_ACCESSES):
            effects.set_mode(op.mode | Mode.COUNTS_ACCESSES)


def wait(op: Operation) -> None:
    if op.mode.has(Mode.COUNTS_ACCESSES) and "vmcnt" in op.settings:
        asynchronous.wait(_COUNTER, op.setting("vmcnt"))
