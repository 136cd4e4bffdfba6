"""Asynchronous copies: by each lane, in bulk, and through a tensor map."""

from collections.abc import Sequence
from math import prod

from gpuasm.emulator import asynchronous, effects, lanes, matrices
from gpuasm.emulator.effects import CLUSTER_RANK_SHIFT, Space, Unsupported
from gpuasm.emulator.tiles import Axis, Box, Number, Swizzle, Update
from gpuasm.emulator.values import (
    BF16,
    F16,
    F32,
    F64,
    I32,
    I64,
    TF32,
    TRUE,
    U32,
    U64,
    Value,
    constant,
    join,
    like,
    minimum,
    select,
)
from gpuasm.nvidia.semantics import tensor_maps
from gpuasm.nvidia.semantics.memory import HINTS, UPDATES
from gpuasm.nvidia.semantics.operands import Operation, look_up, meaning
from gpuasm.nvidia.semantics.waits import MBARRIER, Queue, in_one_lane

_SPACES = {"G": Space.GLOBAL, "S": Space.SHARED}
_REDUCTIONS = {update.name: update for update in Update if update is not Update.REPLACE}
_REDUCED = {"S32": I32, "U64": U64, "S64": I64, "F16": F16, "BF16": BF16, "F32": F32, "F64": F64}
_RANKS = {f"{rank}D": rank for rank in range(1, 6)}
_BULK_UNIT, _BOX_ALIGNMENT = 16, 128
_EVEN_RANKS = 0x5555
_NAN_WORD = tensor_maps.NAN_FILL << 16 | tensor_maps.NAN_FILL


@meaning("LDGSTS")
def copy(op: Operation) -> None:
    """Where its predicate source is false, it stores zeros.

    With `.ZFILL`, the low bits of the global address tell how many bytes at the end are zeros instead.
    """
    op.allow(HINTS | {"BYPASS"})
    size = op.choice({"64": 8, "128": 16}, 4)
    source = op.address("addr1")
    is_wanted = op.truth_or("psrc0", TRUE)
    with asynchronous.work(Queue.LOADS):
        if op.has("ZFILL"):
            missing = source.to(U32) & size - 1
            words = _load_start(source - missing.to(source.type), size, select(is_wanted, size - missing, 0))
        else:
            with effects.when(is_wanted):
                words = [select(is_wanted, word, 0) for word in effects.load(Space.GLOBAL, source, size)]
        effects.store(Space.SHARED, op.address(), words, size)


def _load_start(source: Value, size: int, wanted: Value) -> list[Value]:
    """The first `wanted` of `size` bytes, and then zeros."""
    with effects.when(wanted == size):
        words = effects.load(Space.GLOBAL, source, size)
    with effects.when((wanted != 0) & (wanted != size)):
        rest = effects.call("load_start", [Space.GLOBAL, size], [source.to(U64), wanted], results=size // 4)
    return [select(wanted == size, whole, part) for whole, part in zip(words, rest, strict=True)]


def _require_aligned(address: Value, alignment: int) -> None:
    with effects.when(address.to(U32) & alignment - 1 != 0):
        effects.fault("memory", f"an address of the copy is no multiple of {alignment}")


def _signal(barrier: Value, size: Number, ranks: Number = 0) -> None:
    with effects.when(in_one_lane()):
        MBARRIER.signal(barrier, barrier, bytes=size, ranks=ranks)


@meaning("UBLKCP UBLKRED")
def copy_in_bulk(op: Operation) -> None:
    """A target in shared memory has an mbarrier in the register after it.

    The low half of the count is the size in units of 16 bytes, and its high half the ranks of a multicast.
    """
    op.allow(HINTS | {"RN"})
    to, source, count = op.choice(_SPACES), op.choice(_SPACES), op.read("src0")
    if Space.SHARED not in (to, source):
        raise Unsupported("a bulk copy within global memory has no semantics")
    size = count.field(0, 16) * _BULK_UNIT
    target = op.bracketed("addr", 2)
    origin = join(*op.bracketed("addr1", 2)) if source is Space.GLOBAL else op.bracketed("addr1", 1)[0]
    _require_aligned(target[0] | origin.to(U32), _BULK_UNIT)
    ranks = count >> 16 if op.has("MULTICAST") else 0
    with asynchronous.work(target[1] if to is Space.SHARED else Queue.BULK_STORES):
        if source is Space.GLOBAL and op.mnemonic == "UBLKCP":
            Box(source, origin, [Axis(length=size)], target[0]).load(ranks=ranks)
        elif source is Space.SHARED and isinstance(ranks, int):
            box = Box(to, join(*target) if to is Space.GLOBAL else target[0], [Axis(length=size)], origin)
            update = op.choice(_REDUCTIONS, Update.REPLACE)
            box.store(update, matrices.element(op.choice(_REDUCED, U32)), op.has("FTZ"))
        else:
            raise Unsupported(f"this kind of {op.mnemonic} has no semantics")
    if to is Space.SHARED:
        _signal(target[1], size, ranks)


class _TensorCopy:
    """A copy through the tensor map of `addr1`. `addr` has some words, and then the coordinates."""

    def __init__(self, op: Operation, before: int) -> None:
        rank, is_by_rows = op.choice(_RANKS), bool(op.word("GATHER4 SCATTER4", ""))
        words = op.bracketed("addr", before + (5 if is_by_rows else rank))
        self.words, coordinates = words[:before], words[before:]
        self.map = tensor_maps.Fields(join(*op.bracketed("addr1", 2)))
        _require_aligned(words[0], _BOX_ALIGNMENT)
        with effects.when(self.map["rank"] + 1 != rank):
            effects.fault("memory", f"the tensor map does not have {rank} dimensions, or is none")
        with effects.when((self.map["interleave"] != 0) | (self.map["atomicity"] == 2)):
            effects.fault("unsupported", "interleaved tensor maps and flipping swizzles have no semantics")
        corners = [[coordinates[0], row] for row in coordinates[1:]] if is_by_rows else [coordinates]
        self.boxes = [self._box(corner, index) for index, corner in enumerate(corners)]

    @property
    def size(self) -> Value:
        box = self.boxes[0]
        return _items(box.axes) * box.item_bytes * len(self.boxes)

    def _box(self, corner: Sequence[Value], index: int) -> Box:
        fields, kinds = self.map, tensor_maps.KINDS
        item_bytes = look_up([kind.item_bytes for kind in kinds], fields["kind"])
        pitch = look_up([kind.item_pitch for kind in kinds], fields["kind"])
        # Elements under a byte are moved 16 at a time.
        shift = select(fields["kind"] >= tensor_maps.FIRST_PACKED, 4, 0)
        axes = [Axis(corner[0].signed >> shift, fields["box", 0] + 1 >> shift, 1, fields["last", 0] >> shift)]
        for axis, start in enumerate(corner[1:], 1):
            step = fields["step", axis] + 1
            stride = join(fields["stride", axis], fields["stride_top", axis]) << 4
            axes.append(Axis(start, fields["box", axis] // step + 1, step, fields["last", axis], stride))
        # A swizzle XORs the number of an address's 128-byte line into that of its 16-byte, or larger, atom.
        atom = minimum(fields["atomicity"], 2)
        swizzle = Swizzle((1 << fields["swizzle"]) - 1 >> atom << 4 + atom, 3 - atom)
        shared = self.words[0] + _items(axes) * pitch * index
        return Box(Space.GLOBAL, fields.address, axes, shared, item_bytes, pitch, swizzle)


def _items(axes: Sequence[Axis]) -> Value:
    return prod((like(axis.length, U32) for axis in axes), start=constant(1))


@meaning("UTMALDG")
def load_tensor(op: Operation) -> None:
    """With `.2CTA`, each target signals the block of its pair that is as even or odd as the mbarrier's."""
    copy = _TensorCopy(op, before=2)
    barrier, fields = copy.words[1], copy.map
    ranks = op.read("src0") >> 16 if op.has("MULTICAST") else 0
    with asynchronous.work(barrier):
        for box in copy.boxes:
            box.load(fields["fills_nan"] * _NAN_WORD, fields["rounds"] * (32 - TF32.bits), ranks)
    if op.has("2CTA") and isinstance(ranks, Value):
        for parity in range(2):
            signalled = (ranks >> parity & _EVEN_RANKS) << barrier.field(CLUSTER_RANK_SHIFT, 1)
            with effects.when(signalled != 0):
                _signal(barrier, copy.size, signalled)
    else:
        _signal(barrier, copy.size, ranks)


@meaning("UTMASTG UTMAREDG")
def store_tensor(op: Operation) -> None:
    copy, update = _TensorCopy(op, before=1), op.choice(_REDUCTIONS, Update.REPLACE)
    kind = copy.map["kind"]
    element = look_up([matrices.element(each.type) for each in tensor_maps.KINDS], kind)
    with asynchronous.work(Queue.BULK_STORES):
        for box in copy.boxes:
            box.store(update, element, kind == tensor_maps.FLUSHING)


@meaning("STAS REDAS")
def store_and_signal(op: Operation) -> None:
    """The pair of registers has an address in the cluster's shared memory, and that of an mbarrier."""
    address, barrier = op.bracketed("addr", 2)
    with asynchronous.work(barrier):
        if op.mnemonic == "STAS":
            size = op.choice({"64": 8, "128": 16}, 4)
            effects.store(Space.SHARED, address, op.words("src0", size // 4), size)
        else:
            type, update = op.choice({"S32": I32, "64": U64}, U32), UPDATES[op.word(" ".join(_REDUCTIONS))]
            size, given = type.bits // 8, op.read("src0", type)
            effects.atomic(Space.SHARED, address, type, lambda old: update(old, given))
    MBARRIER.signal(barrier, barrier, bytes=size)


@meaning("UMEMSETS")
def clear(op: Operation) -> None:
    op.word("64")
    op.ignore("keyword")
    nothing = Axis(start=1, length=op.read("src0") * 8, last=0)
    Box(Space.GLOBAL, constant(0), [nothing], op.address()).load()


@meaning("UGETNEXTWORKID")
def take_over_work(op: Operation) -> None:
    """It asks for the work of a cluster that has not started. Here it never gets any, which is allowed."""
    answer, barrier = op.bracketed("addr", 2)
    op.ignore("addr2")
    ranks = op.choice({"SELFCAST": constant(0), "BROADCAST": (1 << lanes.cluster_size()) - 1})
    with asynchronous.work(barrier):
        Box(Space.GLOBAL, constant(0), [Axis(start=1, length=_BULK_UNIT, last=0)], answer).load(ranks=ranks)
    _signal(barrier, _BULK_UNIT, ranks)


@meaning("UTMAPF UBLKPF UTMACCTL")
def prefetch(op: Operation) -> None:
    """There are no caches here."""
    op.allow({"L2", "IM2COL", "GATHER4", "W", "W128", "PF", "IV", "IVALL", *_RANKS})
    op.ignore(*op.slots)
