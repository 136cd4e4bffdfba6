"""Loads and stores, in every kind of memory."""

from collections.abc import Mapping
from typing import NamedTuple

from gpuasm.amd.semantics.addressing import WORD, Place, in_shared, place
from gpuasm.amd.semantics.machine import Mode
from gpuasm.amd.semantics.operands import insert
from gpuasm.amd.semantics.operation import Operation
from gpuasm.amd.semantics.registry import meaning, meanings
from gpuasm.emulator import effects, lanes
from gpuasm.emulator.values import TRUE, Value, constant


class Item(NamedTuple):
    """What one lane moves."""

    size: int
    is_signed: bool = False
    #: The half of a register that it fills or comes from, if it leaves the other alone.
    half: int | None = None


#: By the end of the name, in the spellings of before and since gfx11.
ITEMS = {
    "ubyte byte u8 b8": Item(1),
    "sbyte i8": Item(1, is_signed=True),
    "ushort short u16 b16": Item(2),
    "sshort i16": Item(2, is_signed=True),
    "dword b32 addtid_b32 dword_addtid": Item(4),
    **{f"dwordx{count} b{32 * count}": Item(4 * count) for count in (2, 3, 4, 8, 16)},
}


def named(stems: str) -> Mapping[str, Item]:
    """By full name, such as `ds_load_u8_d16`, each item with each of the stems."""
    items = {}
    for names, item in ITEMS.items():
        for name in names.split():
            items[name] = item
            if item.size <= 2:
                for half, mark in enumerate(("d16", "d16_hi")):
                    items[f"{name}_{mark}"] = items[f"{mark}_{name}"] = item._replace(half=half)
    return {f"{stem}_{name}": item for stem in stems.split() for name, item in items.items()}


def data_slot(op: Operation) -> str:
    return next((slot for slot in ("sdata", "vdata", "data0") if slot in op.slots), "vdata")


def result_slot(op: Operation) -> str:
    return "vdst" if "vdst" in op.slots else data_slot(op)


def once_if_scalar(op: Operation) -> Value:
    """The lanes that reach memory, of those that are on."""
    return lanes.lane_id() == 0 if op.is_scalar else TRUE


def read(op: Operation, item: Item) -> list[Value]:
    words = place(op).load(item.size)
    return [words[0].field(0, 8 * item.size, signed=True)] if item.is_signed else words


@meanings(named("global_load flat_load scratch_load buffer_load ds_read ds_load s_load s_buffer_load"))
def load(op: Operation, item: Item) -> None:
    words, slot = read(op, item), result_slot(op)
    if item.half is not None:
        _accept_half(op, slot)
        kept = constant(0) if op.mode.has(Mode.HAS_ECC) else op.word(slot)
        words = [insert(kept, words[0], 16 * item.half, 16)]
    op.write_words(slot, words)


@meanings(
    named("global_store flat_store scratch_store buffer_store ds_write ds_store s_store s_buffer_store")
)
def store(op: Operation, item: Item) -> None:
    slot = data_slot(op)
    words = op.words(slot, effects.word_count(item.size))
    _accept_half(op, slot)
    with effects.when(once_if_scalar(op)):
        place(op).store([words[0] >> 16] if item.half else words, item.size)


def _accept_half(op: Operation, slot: str) -> None:
    """The name of the operation says which half it is."""
    op.marked(slot, "l")
    op.marked(slot, "h")


def two_places(op: Operation, stride: int) -> list[Place]:
    """The two offsets count items, or runs of `stride` items."""
    step = stride * op.format.bits // 8
    return [in_shared(op, op.setting(name) * step) for name in ("offset0", "offset1")]


@meanings({"ds_read2 ds_load_2addr": 1, "ds_read2st64 ds_load_2addr_stride64": 64}, "b32 b64")
def load_two(op: Operation, stride: int) -> None:
    first, second = (each.load(op.format.bits // 8) for each in two_places(op, stride))
    op.write_words("vdst", first + second)


@meanings({"ds_write2 ds_store_2addr": 1, "ds_write2st64 ds_store_2addr_stride64": 64}, "b32 b64")
def store_two(op: Operation, stride: int) -> None:
    """With equal offsets, only the first item is stored."""
    size = op.format.bits // 8
    items = [op.words(slot, size // WORD) for slot in ("data0", "data1")]
    first, second = two_places(op, stride)
    first.store(items[0], size)
    if op.setting("offset0") != op.setting("offset1"):
        second.store(items[1], size)


@meaning("buffer_wbl2 global_wb global_wbinv")
def write_back(op: Operation) -> None:
    """Compilers put one before a write that releases the earlier ones."""
    effects.fence()
