"""What an instruction does: it writes registers, reaches memory, and decides what runs next.

Each function here adds an effect to the body that is being described, for the lanes that are on. Every read
of a register sees it as it was before the instruction. Memory is reached in the order of the description.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from gpuasm.emulator.values import BOOL, TRUE, U32, U64, Like, Type, Value, constant, like
from gpuasm.errors import FaultKind


class Unsupported(Exception):
    """Raised while an instruction is described, with the reason why it cannot be."""


class Space(IntEnum):
    GLOBAL = 0
    #: Read-only regions, whose addresses are among the global ones.
    CONSTANT = 1
    SHARED = 2
    #: Each thread has its own, from address 0.
    LOCAL = 3
    #: Shared or local memory inside the launch's windows, and else global.
    GENERIC = 4
    #: A block's 128 rows of 2 KiB, `TENSOR_ROW_STRIDE` apart. The high word of an address is its rank.
    TENSOR = 5
    #: 64 bytes that start as zeros, for what the hardware keeps count of in a block. Addressed as `TENSOR`.
    BLOCK = 6


#: In a cluster, the bits of a shared address from here up are the rank of the block that it belongs to.
CLUSTER_RANK_SHIFT = 24
TENSOR_ROW_STRIDE = 1 << 18
#: This barrier opens once all warps of the cluster that still run have arrived.
CLUSTER_BARRIER = 31


class Effect(NamedTuple):
    primitive: str
    #: The lanes that it applies to, as a uniform `U64`.
    lanes: Value
    operands: tuple[Value, ...] = ()
    detail: Any = None


class Transfer(NamedTuple):
    """The detail of a load, a store or an atomic."""

    space: Space
    size: int
    alignment: int


class Call(NamedTuple):
    """The detail of a `call`. Its operands are the uniform arguments, and then the words of each lane."""

    arguments: int
    results: int


#: The lanes that share the program counter, and all lanes of the warp.
ACTIVE, EVERY = Value("active", U64), Value("every", U64)


@dataclass
class Body:
    """The meaning of one instruction."""

    #: The lanes that its guard lets through.
    guarded: Value = field(default_factory=lambda: ACTIVE)
    effects: list[Effect] = field(default_factory=list)
    #: How many of the first effects happen even if the guard lets no lane through.
    before_guard: int = 0
    #: Whether the hardware's result may differ from this one, within a documented error.
    is_approximate: bool = False
    #: The lanes that are on, in each scope that is open while it is described.
    scopes: list[Value] = field(default_factory=list)


_body: ContextVar[Body] = ContextVar("body")


@contextmanager
def describing(guard: Value = TRUE) -> Iterator[Body]:
    """Collects the effects of one instruction. If `guard` holds in no active lane, it does nothing at all."""
    guarded = _narrowed(ACTIVE, guard)
    body = Body(guarded, scopes=[guarded])
    token = _body.set(body)
    try:
        yield body
    finally:
        _body.reset(token)


def lanes_on() -> Value:
    """The lanes that an effect would now apply to, as a uniform `U64`."""
    return _body.get().scopes[-1]


def when(condition: Value) -> AbstractContextManager[None]:
    """Leaves on only the lanes in which `condition` holds."""
    return _scope(_narrowed(lanes_on(), condition))


def every_lane() -> AbstractContextManager[None]:
    """Turns on all lanes of the warp, active or not, for writing registers."""
    return _scope(EVERY)


def unguarded() -> AbstractContextManager[None]:
    """Turns on all active lanes, even those that the guard does not let through."""
    return _scope(ACTIVE)


@contextmanager
def _scope(lanes: Value) -> Iterator[None]:
    scopes = _body.get().scopes
    scopes.append(lanes)
    yield
    scopes.pop()


def approximate() -> None:
    _body.get().is_approximate = True


@dataclass(frozen=True, eq=False)
class File:
    """Registers of 32 bits, or of one truth value. `file[n]` reads one, and `file[n] = value` writes it.

    The index may be a uniform value. A uniform register is written if any lane is on, with the first one's
    value.
    """

    prefix: str
    count: int = 1
    type: Type = U32
    uniform: bool = False
    #: Names other than the prefix with the number.
    names: Mapping[int, str] = field(default_factory=dict)
    #: Whether it is only a means of describing, which a trace leaves out.
    hidden: bool = False
    #: Whether a fresh warp has zeros there, and not noise.
    starts_clear: bool = False

    def name(self, index: int) -> str:
        return self.names.get(index, self.prefix if self.count == 1 else f"{self.prefix}{index}")

    def __getitem__(self, index: Value | int) -> Value:
        return Value("register", self.type, (self._checked(index),), self)

    def __setitem__(self, index: Value | int, value: Like) -> None:
        if isinstance(value, Value) and value.type.bits < 32:
            value = value.bits
        _add("write", self._checked(index), like(value, self.type), detail=self)

    def __repr__(self) -> str:
        return self.prefix

    def _checked(self, index: Value | int) -> Value:
        index = like(index, U32)
        if index.known is not None and index.known >= self.count:
            raise Unsupported(f"there is no register {self.prefix}{index.known}")
        return index


def word_count(size: int) -> int:
    """How many words hold so many bytes."""
    return (size + 3) // 4


def load(space: Space, address: Value, size: int, alignment: int | None = None) -> list[Value]:
    """The words of `size` bytes, at most 16. Fewer than 4 are extended with zeros.

    The address must be a multiple of `alignment`, by default the size. Lanes that are off may get anything.
    """
    effect = _add("load", address.bits.to(U64), detail=_transfer(space, size, alignment))
    return [Value("loaded", U32, (), (effect, word)) for word in range(word_count(size))]


def store(
    space: Space, address: Value, words: Sequence[Value], size: int, alignment: int | None = None
) -> None:
    """Where lanes share an address, the highest one's value stays."""
    if len(words) != word_count(size):
        raise TypeError(f"{len(words)} words are not {size} bytes")
    data = [like(word.bits, U32) for word in words]
    _add("store", address.bits.to(U64), *data, detail=_transfer(space, size, alignment))


def atomic(
    space: Space, address: Value, type: Type, update: Callable[[Value], Value], *, swaps: bool = False
) -> Value:
    """Replaces a value in memory with `update` of it, lane after lane from the lowest. Returns the old.

    `swaps` marks an exchange or a compare-and-swap. Locks and retry loops read what those write with plain
    loads, so that is no race.
    """
    size = type.bits // 8
    old = Value("old", type)
    new = like(update(old), type)
    _add("atomic", address.bits.to(U64), old, new, like(swaps, BOOL), detail=Transfer(space, size, size))
    return old


def fence() -> None:
    """Orders this warp's accesses so far before those of a warp that sees its next write."""
    _add("fence")


def jump(target: Value | int) -> None:
    """Sends the lanes that are on to a 64-bit address. Lanes that part run in turns until they `converge`."""
    _add("jump", like(target, U64))


def end() -> None:
    """Ends the threads that are on."""
    _add("exit")


def converge(file: File, index: int, *, may_give_up: bool = False) -> None:
    """Each lane waits until the lanes in its mask, `file[index]`, have ended or wait with the same mask.

    The mask is read after this instruction's writes, and again whenever lanes may go on. With `may_give_up`,
    they go on without lanes that are themselves waiting for something else.
    """
    _add("converge", file[index], detail=may_give_up)


def arrive(barrier: Value | int, warps: Value | int = 0, vote: Value = TRUE) -> None:
    """Arrives at one of the block's 32 barriers. It opens for `warps` warps; 0 means all that still run.

    A warp has arrived once all its live lanes have. See `lanes.barrier_votes` for the vote.
    """
    _add("arrive", like(barrier, U32), like(warps, U32), _narrowed(lanes_on(), vote))


def wait(barrier: Value | int) -> None:
    """Goes on once the barrier at which the warp last arrived has opened."""
    _add("wait", like(barrier, U32))


def give_way() -> None:
    """Lets other lanes and warps run first, as code that polls must."""
    _add("yield")


def set_mode(mode: Value | int) -> None:
    """Sets the word that the warp's later instructions are described for, such as their rounding."""
    _add("set_mode", like(mode, U32))


def fault(kind: FaultKind, message: str) -> None:
    """Stops the run, if any lane is on."""
    _add("fail", detail=(kind, message))


def call(
    primitive: str, arguments: Sequence[Value | int], words: Sequence[Value] = (), results: int = 0
) -> list[Value]:
    """Runs a native function for the whole warp, and returns `results` words. See `native/emulator/call.hpp`.

    It gets the `arguments` of the first lane that is on, and the `words` of every lane.
    """
    record = [each if isinstance(each, Value) else constant(each) for each in arguments]
    effect = _add(primitive, *record, *words, detail=Call(len(record), results))
    return [Value("loaded", U32, (), (effect, word)) for word in range(results)]


def count() -> int:
    """How many effects the instruction has so far."""
    return len(_body.get().effects)


def _add(primitive: str, *operands: Value, detail: Any = None) -> Effect:
    body = _body.get()
    effect = Effect(primitive, body.scopes[-1], operands, detail)
    body.effects.append(effect)
    return effect


def _narrowed(lanes: Value, condition: Value) -> Value:
    condition = like(condition, BOOL)
    if condition.known is not None:
        return lanes if condition.known else constant(0, U64)
    return Value("ballot", U64, (condition, lanes))


def _transfer(space: Space, size: int, alignment: int | None) -> Transfer:
    if not 0 < size <= 16:
        raise TypeError(f"one access cannot move {size} bytes")
    return Transfer(space, size, alignment or size & -size)
