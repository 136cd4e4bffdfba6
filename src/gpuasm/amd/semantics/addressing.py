"""Where in memory an instruction reaches.

Vector accesses may have any alignment, as the runtime sets the hardware up. An access to a buffer past its
declared size is no fault: it reads 0 and writes nothing, and compilers mask lanes that way.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpuasm.amd.binary.descriptor import has_architected_scratch
from gpuasm.amd.semantics import machine
from gpuasm.amd.semantics.machine import M0
from gpuasm.amd.semantics.operation import Operation
from gpuasm.emulator import effects, lanes
from gpuasm.emulator.effects import Space
from gpuasm.emulator.values import FALSE, I64, TRUE, U32, U64, Type, Value, constant, join, minimum, select

WORD = 4
_MOST_BYTES = 16
_UNBOUNDED = U32.mask
#: In a buffer's descriptor: the bits of its second word that swizzle, and of its last that add the lane.
SWIZZLES, ADDS_LANE = 1 << 31, 1 << 23
_ALSO_SWIZZLES_FROM_GFX11 = 1 << 30


class Place(NamedTuple):
    space: Space
    address: Value
    #: In a buffer, how many bytes from the address on are in range. Each word is checked by itself.
    room: Value | None = None
    alignment: int = 1

    def after(self, offset: int) -> "Place":
        room = None if self.room is None else self.room - minimum(self.room, offset)
        return self._replace(address=self.address + offset, room=room)

    def holds(self, size: int) -> Value:
        return TRUE if self.room is None else self.room >= size

    def load(self, size: int) -> list[Value]:
        if size > _MOST_BYTES:
            return self.load(_MOST_BYTES) + self.after(_MOST_BYTES).load(size - _MOST_BYTES)
        fits = self.holds(size)
        with effects.when(fits):
            words = effects.load(self.space, self.address, size, min(self.alignment, size))
        if self.room is None:
            return words
        # Where the whole does not fit, all words but the last still may.
        parts: list[Value | int] = [0] * len(words)
        with effects.when(~fits):
            for n in range(len(words) - 1):
                parts[n] = self.after(WORD * n).load(WORD)[0]
        return [select(fits, word, part) for word, part in zip(words, parts, strict=True)]

    def store(self, words: Sequence[Value], size: int) -> None:
        fits = self.holds(size)
        with effects.when(fits):
            effects.store(self.space, self.address, words, size, min(self.alignment, size))
        if self.room is None:
            return
        with effects.when(~fits):
            for n in range(len(words) - 1):
                self.after(WORD * n).store([words[n]], WORD)

    def update(self, type: Type, function: Callable[[Value], Value]) -> Value:
        """An atomic update. Returns the old value."""
        fits = self.holds(type.bits // 8)
        with effects.when(fits):
            return select(fits, effects.atomic(self.space, self.address, type, function), 0)


def place(op: Operation) -> Place:
    if op.is_scalar:
        return _scalar(op)
    if "srsrc" in op.slots:
        return _buffer(op)
    offset = op.setting("offset")
    if op.name.startswith("ds_"):
        return in_shared(op, offset)
    if op.name.startswith("scratch_"):
        return Place(Space.LOCAL, _optional(op, "vaddr") + _optional(op, "saddr") + offset)
    space = Space.GENERIC if op.name.startswith("flat_") else Space.GLOBAL
    if "addtid" in op.name:
        return Place(space, op.pair("saddr") + (lanes.lane_id() * WORD).to(U64) + offset)
    if op.has("saddr"):
        return Place(space, op.pair("saddr") + offset + op.word("vaddr").to(U64))
    return Place(space, op.pair("vaddr") + offset)


def in_shared(op: Operation, offset: int) -> Place:
    if "addr" not in op.slots:
        start = (M0[0] & 0xFFFF) + offset
        return Place(Space.SHARED, start + lanes.lane_id() * WORD if "addtid" in op.name else start)
    address = op.word("addr") + offset
    if op.chip.major == 8:
        with effects.when(address >= M0[0]):
            effects.fault("memory", "an address in LDS is past the limit in m0")
    return Place(Space.SHARED, address)


def _optional(op: Operation, slot: str) -> Value:
    return op.word(slot) if op.has(slot) else constant(0)


def _scalar(op: Operation) -> Place:
    offset = _optional(op, "soffset").to(I64) + op.setting("offset")
    if op.has("offset"):
        given = op.word("offset")
        offset += (given if given.known is None else given.signed).to(I64)
    if not op.name.startswith("s_buffer_"):
        return Place(Space.GLOBAL, op.pair("sbase") + offset, alignment=WORD)
    buffer = _Buffer(*op.words("sbase", 4))
    size = select(buffer.stride == 0, buffer.records, buffer.records * buffer.stride)
    return Place(Space.GLOBAL, buffer.base + offset, _left(size, offset.low), WORD)


class _Buffer(NamedTuple):
    """The four words of a descriptor."""

    low: Value
    high: Value
    records: Value
    control: Value

    @property
    def base(self) -> Value:
        return join(self.low, self.high & 0xFFFF)

    @property
    def stride(self) -> Value:
        return self.high.field(16, 14)


def _left(size: Value, offset: Value) -> Value:
    return size - minimum(size, offset)


def _buffer(op: Operation) -> Place:
    buffer, scalar_offset = _Buffer(*op.words("srsrc", 4)), op.word("soffset")
    has_index, has_offset = bool(op.setting("idxen")), bool(op.setting("offen"))
    given = op.words("vaddr", has_index + has_offset) if op.has("vaddr") else []
    index = given[0] if has_index else constant(0)
    offset = (given[-1] if has_offset else constant(0)) + op.setting("offset")
    address = buffer.base + scalar_offset.to(U64) + (index * buffer.stride + offset).to(U64)
    room = _room(op, buffer, index if has_index else None, offset, scalar_offset)

    is_local = FALSE if has_architected_scratch(op.chip) else buffer.high == machine.SCRATCH >> 32 | SWIZZLES
    swizzles = SWIZZLES | _ALSO_SWIZZLES_FROM_GFX11 if op.chip.major >= 11 else SWIZZLES
    is_interleaved = (buffer.high & swizzles != 0) | (buffer.control & ADDS_LANE != 0)
    with effects.when(is_interleaved & ~is_local):
        effects.fault("unsupported", "a buffer that interleaves its lanes has no semantics")
    if is_local.known is not None:
        return Place(Space.GLOBAL, address, room)
    # The lanes of local memory are interleaved, so a scalar offset counts the bytes of them all.
    local = (buffer.low + scalar_offset >> op.lanes.bit_length() - 1) + offset
    return Place(
        Space.GENERIC,
        select(is_local, join(local, machine.LOCAL_WINDOW >> 32), address),
        select(is_local, _UNBOUNDED, room),
    )


def _room(op: Operation, buffer: _Buffer, index: Value | None, offset: Value, scalar_offset: Value) -> Value:
    """`records` counts bytes or structures. From gfx10 the descriptor says which, and what to check."""
    in_bytes = _left(_left(buffer.records, scalar_offset), offset)
    has_record = buffer.records > (0 if index is None else index)
    by_index = select(has_record, _UNBOUNDED, 0)
    if op.chip.major < 10:
        is_structured = index is not None and op.chip.major == 9
        return select(buffer.stride != 0, by_index, in_bytes) if is_structured else in_bytes
    in_record = select(has_record, _left(buffer.stride, offset), 0)
    if_not_empty = select(buffer.records != 0, _UNBOUNDED, 0)
    check = buffer.control.field(28, 2)
    room = in_record
    for kind, checked in enumerate((by_index, if_not_empty, in_bytes), 1):
        room = select(check == kind, checked, room)
    return room
