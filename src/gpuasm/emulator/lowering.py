"""Lowers the body of an instruction to ops for the native interpreter.

First come its guard, its values and its accesses to memory, then its writes to registers, and last what
changes the flow of control. So every read sees the registers as they were.
"""

from typing import NamedTuple

from gpuasm.emulator.effects import ACTIVE, Body, Call, Effect, File, Space, word_count
from gpuasm.emulator.expressions import CONSTANT, OP_NUMBERS, OPERANDS, ZERO, Expressions, Place
from gpuasm.emulator.frame import Architecture
from gpuasm.errors import FaultKind


class Lowered(NamedTuple):
    ops: bytes
    #: The instruction's length in bytes.
    size: int
    #: What each of its `fault`s says.
    faults: tuple[tuple[FaultKind, str], ...]
    is_approximate: bool
    #: Whether it is right only at the address that it was lowered for.
    uses_address: bool
    #: Whether it stands in for an instruction that has no semantics.
    is_unsupported: bool = False


def lower(body: Body, architecture: Architecture, address: int, size: int) -> Lowered:
    lowering = _Lowering(architecture, address)
    for effect in body.effects[: body.before_guard]:
        lowering.add(effect)
    if body.guarded is not ACTIVE:
        lowering.emit("guard", True, lowering.place(body.guarded))
    for effect in body.effects[body.before_guard :]:
        lowering.add(effect)
    lowering.finish()
    return Lowered(
        lowering.numbers.tobytes(),
        size,
        tuple(lowering.faults),
        body.is_approximate,
        lowering.uses_address,
    )


class _Deferred(NamedTuple):
    """An op that waits until every value is known. `reads` follow `before` among its operands."""

    name: str
    uniform: bool
    before: Place
    reads: Place
    after: Place = ()
    parameters: tuple[int, ...] = ()
    #: The offsets that it may overwrite.
    overwrites: range = range(0)


class _Lowering(Expressions):
    def __init__(self, architecture: Architecture, address: int) -> None:
        super().__init__(architecture, address)
        self.faults: list[tuple[FaultKind, str]] = []
        self._writes: list[_Deferred] = []
        self._moves: list[_Deferred] = []

    def add(self, effect: Effect) -> None:
        name, lanes = effect.primitive, self.place(effect.lanes)
        if name == "atomic":
            self._atomic(effect, lanes)
            return
        places = [self.place(operand) for operand in effect.operands]
        words = sum(places, ())
        match name:
            case _ if isinstance(effect.detail, Call):
                self._call(effect, places, lanes)
            case "write":
                self._write(effect.detail, effect.operands[0].known, places[0], places[1], lanes)
            case "load":
                self._load(effect, words, lanes)
            case "store":
                self.emit(name, False, lanes + self.in_every_lane(words), effect.detail)
            case "fail":
                self.emit(name, True, lanes, (len(self.faults),))
                self.faults.append(effect.detail)
            case "fence" | "arrive":
                self.emit(name, True, lanes + self.uniform(words, lanes))
            case "jump" if not self.is_uniform(words):
                self._moves.append(_Deferred(name, False, (), lanes + self.in_every_lane(words)))
            case "converge":
                self._moves.append(_Deferred(name, True, (), lanes, words, (effect.detail,)))
            case _:
                self._moves.append(_Deferred(name, True, (), lanes + self.uniform(words, lanes)))

    def finish(self) -> None:
        """Emits the deferred ops, after copies of whatever one reads and an earlier one overwrites."""
        deferred = [*self._writes, *self._moves]
        overwritten: list[range] = []
        reads = []
        for op in deferred:
            at_risk = [word for word in op.reads if any(word in offsets for offsets in overwritten)]
            reads.append(tuple(self.copy(word) if word in at_risk else word for word in op.reads))
            overwritten.append(op.overwrites)
        for op, words in zip(deferred, reads, strict=True):
            self.emit(op.name, op.uniform, op.before + words + op.after, op.parameters)

    def _write(self, file: File, known: int | None, index: Place, value: Place, lanes: Place) -> None:
        if lanes == (ZERO, ZERO):
            return
        value = self.uniform(value, lanes) if file.uniform else self.in_every_lane(value)
        first, end = (0, file.count) if known is None else (known, known + 1)
        offsets = range(self.architecture.offset(file, first), self.architecture.offset(file, end))
        name, reads = "write", value + lanes
        if known is None:
            name, reads = "write_indexed", reads + self.uniform(index, lanes)
        self._writes.append(
            _Deferred(name, file.uniform, (offsets.start,), reads, (), (file.count,), offsets)
        )

    def _load(self, effect: Effect, address: Place, lanes: Place) -> None:
        space, size, _ = effect.detail
        uniform = self.is_uniform(address) and space not in (Space.LOCAL, Space.GENERIC)
        result = self.places[id(effect)] = self.temporaries(word_count(size), uniform)
        if not uniform:
            address = self.in_every_lane(address)
        self.emit("load", uniform, lanes + address + result, effect.detail)

    def _call(self, effect: Effect, places: list[Place], lanes: Place) -> None:
        arguments, results = effect.detail
        record = self._side_by_side(self.uniform(sum(places[:arguments], ()), lanes), True)
        given = self._side_by_side(self.in_every_lane(sum(places[arguments:], ())), False)
        found = self.places[id(effect)] = self.temporaries(results, False)
        self.emit(effect.primitive, False, (*lanes, record, given, *found[:1]))

    def _side_by_side(self, words: Place, uniform: bool) -> int:
        """The offset of a run of these words. They are copied there, unless they are adjacent registers."""
        if not words:
            return 0
        first, stride = words[0], self.architecture.vector
        are_adjacent = all(word == first + n * stride for n, word in enumerate(words))
        if are_adjacent and not uniform and first < CONSTANT:
            return first
        copies, step = self.temporaries(len(words), uniform), OPERANDS - 1
        for start in range(0, len(words), step):
            part = words[start : start + step]
            self.emit("collect", uniform, (copies[start], *part), (len(part),))
        return copies[0]

    def _atomic(self, effect: Effect, lanes: Place) -> None:
        """The ops between the two that this emits run once for each lane that shares an address."""
        given, old, new, swaps = effect.operands
        address = self.in_every_lane(self.place(given))
        found = self.places[id(old)] = self.temporaries(2 if old.type.bits > 32 else 1, False)
        rounds = self.temporaries(4, True)
        start = len(self.numbers)
        self.emit("atomic", False, (*lanes, *address, found[0], found[-1], *rounds), effect.detail)
        stored = self.in_every_lane(self.place(new))
        length = (len(self.numbers) - start) // OP_NUMBERS
        parameters = (*effect.detail, length, bool(swaps.known))
        self.emit("atomic_end", False, (*lanes, *address, stored[0], stored[-1], *rounds), parameters)
