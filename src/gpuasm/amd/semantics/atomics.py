"""Atomic updates of global, generic, buffer and shared memory."""

from collections.abc import Callable, Mapping

from gpuasm.amd.semantics.addressing import place
from gpuasm.amd.semantics.formats import FORMATS
from gpuasm.amd.semantics.memory import data_slot, once_if_scalar, result_slot, two_places
from gpuasm.amd.semantics.operands import joined, split
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator import effects, floats, lanes
from gpuasm.emulator.values import F32, U32, Value, count_ones, maximum, minimum, pack, select

#: From the value in memory and the instruction's data, the value to leave there.
Update = Callable[..., Value]

_SPACES = ("global", "flat", "buffer", "s", "s_buffer")


def _sum(old: Value, data: Value) -> Value:
    return floats.add(old, data) if old.type.kind == "float" else old + data


def _increment(old: Value, limit: Value) -> Value:
    return select(old >= limit, 0, old + 1)


def _decrement(old: Value, limit: Value) -> Value:
    return select((old == 0) | (old > limit), limit, old - 1)


def _swap_if_equal(old: Value, new: Value, expected: Value) -> Value:
    return select(old == expected, new, old)


_UPDATES: dict[str, Update] = {
    "swap wrxchg storexchg": lambda old, data: data,
    "add": _sum,
    "sub": lambda old, data: old - data,
    "rsub": lambda old, data: data - old,
    "csub sub_clamp": lambda old, data: old - minimum(old, data),
    "cond_sub": lambda old, data: select(old >= data, old - data, old),
    "wrap": lambda old, data, step: select(old >= data, old - data, old + step),
    "inc": _increment,
    "dec": _decrement,
    "min umin smin fmin min_num": minimum,
    "max umax smax fmax max_num": maximum,
    "and": lambda old, data: old & data,
    "or": lambda old, data: old | data,
    "xor": lambda old, data: old ^ data,
    "mskor": lambda old, mask, data: old & ~mask | data,
    "cmpswap fcmpswap cmpstore": _swap_if_equal,
    "cmpst": lambda old, expected, new: _swap_if_equal(old, new, expected),
}
_BY_NAME = {name: update for names, update in _UPDATES.items() for name in names.split()}


def _stems(name: str) -> str:
    return " ".join([*(f"{space}_atomic_{name}" for space in _SPACES), f"ds_{name}", f"ds_{name}_rtn"])


def _older_names() -> Mapping[str, tuple[Update, str]]:
    """Before gfx11 a name has no format, but `_x2` for 64 bits and a letter for a sign or a float."""
    kinds = {"smin": "i", "smax": "i", "fmin": "f", "fmax": "f", "fcmpswap": "f"}
    return {
        f"{space}_atomic_{name}{suffix}": (update, f"{kinds.get(name, 'u')}{bits}")
        for name, update in _BY_NAME.items()
        for space in _SPACES
        for suffix, bits in (("", 32), ("_x2", 64))
    }


@meanings({_stems(name): update for name, update in _BY_NAME.items()}, "b32 u32 i32 f32 b64 u64 i64 f64")
def atomic(op: Operation, update: Update) -> None:
    data, keeps_denormals = _data(op), _keeps_denormals(op, update)

    def updated(old: Value) -> Value:
        if keeps_denormals:
            return update(old, *data)
        return floats.flush(update(floats.flush(old), *map(floats.flush, data)))

    with effects.when(once_if_scalar(op)):
        _return(op, place(op).update(op.format.type, updated))


@meanings(_older_names())
def older_atomic(op: Operation, variant: tuple[Update, str]) -> None:
    update, format = variant
    op.format = FORMATS[format]
    atomic(op, update)


@meaning(_stems("pk_add"), "f16 bf16")
def add_pair(op: Operation) -> None:
    data, half = op.word(data_slot(op)), op.format

    def updated(old: Value) -> Value:
        return pack([floats.add(half.part(old, n), half.part(data, n)) for n in (0, 1)], 16)

    _return(op, place(op).update(U32, updated))


@meanings(
    {"ds_wrxchg2_rtn ds_storexchg_2addr_rtn": 1, "ds_wrxchg2st64_rtn ds_storexchg_2addr_stride64_rtn": 64},
    "b32 b64",
)
def exchange_two(op: Operation, stride: int) -> None:
    first, second = two_places(op, stride)
    a, b = _data(op)
    old_first = first.update(op.format.type, lambda old: a)
    old_second = second.update(op.format.type, lambda old: b)
    op.write_words("vdst", split(old_first) + split(old_second))


@meanings({"ds_append": 1, "ds_consume": -1})
def count_lanes(op: Operation, step: int) -> None:
    """One update for the whole wave, by the number of lanes that are on. Each gets the old value."""
    change, lane = count_ones(effects.lanes_on()) * step, lanes.lane_id()
    with effects.when(lane == lanes.first(lane)):
        old = place(op).update(U32, lambda old: old + change)
    op.write(lanes.first(old))


def _data(op: Operation) -> list[Value]:
    """One value, or two."""
    slot, count = data_slot(op), op.format.bits // 32
    words = op.words(slot, op.count(slot))
    if "data1" in op.slots:
        words += op.words("data1", count)
    return [
        joined(words[start : start + count]).view(op.format.type) for start in range(0, len(words), count)
    ]


def _keeps_denormals(op: Operation, update: Update) -> bool:
    """LDS follows the wave's mode. Before gfx942, a sum of singles in any other memory has no denormals."""
    if op.format.type is not F32:
        return True
    if op.name.startswith("ds_"):
        return op.mode.writes_denormals(F32)
    return update is not _sum or op.chip.version >= (9, 4, 0)


def _return(op: Operation, old: Value) -> None:
    """An atomic that has no destination of its own returns to its data, if its cache policy says so."""
    is_asked = op.setting("glc") or op.setting("sc0") or "RETURN" in op.setting("th", "")
    if "vdst" in op.slots or is_asked:
        op.write_words(result_slot(op), split(old))
