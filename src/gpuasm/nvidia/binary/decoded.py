"""A SASS function decoded once, in native arrays, for its flow, its registers, its check and its schedule."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from threading import Lock
from typing import NamedTuple

from gpuasm.isa.codec import Codec
from gpuasm.nvidia.binary import _decoded
from gpuasm.nvidia.binary.cubin import INSTRUCTION_SIZE
from gpuasm.nvidia.isa import facts, operations
from gpuasm.nvidia.isa.facts import Facts
from gpuasm.program.graph import KINDS, Transfer

_GUARD_FIELD = 12
#: The guards `@PT` and `@!PT`, as native code numbers them.
_ALWAYS, _NEVER = 0, 1


class Head(NamedTuple):
    """A mnemonic with its modifiers."""

    mnemonic: str
    modifiers: tuple[str, ...]
    facts: Facts
    #: The number of the operation by which it is timed, in `Catalog.operations`.
    operation: int

    def __str__(self) -> str:
        return ".".join([self.mnemonic, *self.modifiers])


class Traits(NamedTuple):
    """What native code is told about a head. Most fields are those of its `Facts`."""

    head: int
    operation: int
    transfer: int
    indirect: bool
    convergence: bool
    waits_by_operand: bool
    #: Whether it needs its stalls even where it has barriers.
    timed: bool
    early_predicate: bool
    holds_uniform_sources: bool
    #: Whether it is a warpgroup multiply.
    in_group: bool
    meets: bool
    blocks: bool
    #: 0 for none.
    read_queue: int
    write_queue: int
    #: Whether it loads or stores local memory.
    is_local: bool
    access_size: int


#: The head of a word that is no known instruction. No test of facts finds it.
UNDECODED = Head("", (), facts.UNKNOWN, 0)


class Catalog:
    """Numbers the heads, operations and ports of one target as they are met. Threads share it."""

    def __init__(self, codec: Codec) -> None:
        self.native = _decoded.Catalog(codec.engine)
        self.heads = [UNDECODED]
        self.operations = [""]
        self._queues = [""]
        self._passing: dict[Callable[[Facts], object], bytes] = {}
        self._lock = Lock()

    def port(self, number: int) -> str:
        """Where a register enters or leaves an operation, as the files of latencies spell it.

        After the colon come `r` or `w` and the file; then `@` for a guard or a wide source's first bit; and
        `+` for an upper half.
        """
        operation, file, writes, upper, field = self.native.port(number)
        place = "@" if field == _GUARD_FIELD else str(field or "")
        return f"{self.operations[operation]}:{'w' if writes else 'r'}{file}{place}{'+' if upper else ''}"

    def passing(self, test: Callable[[Facts], object]) -> bytes:
        """For each head, whether its facts pass the test."""
        known = self._passing.get(test, bytes(1))
        if len(known) < len(self.heads):
            known += bytes(bool(test(head.facts)) for head in self.heads[len(known) :])
            self._passing[test] = known
        return known

    def describe(self, mnemonic: str, modifiers: Sequence[str]) -> Traits:
        about = facts.of(mnemonic, modifiers)
        with self._lock:
            operation = _number(self.operations, operations.operation(mnemonic, modifiers))
            self.heads.append(Head(mnemonic, tuple(modifiers), about, operation))
            return Traits(
                head=len(self.heads) - 1,
                operation=operation,
                transfer=KINDS.index(about.transfer),
                indirect=about.indirect,
                convergence=about.convergence,
                waits_by_operand=about.waits_by_operand,
                timed=about.has_unequal_unit,
                early_predicate=about.early_predicate,
                holds_uniform_sources=about.holds_uniform_sources,
                in_group=about.unit == "warpgroup",
                meets=about.meets,
                blocks=about.blocks,
                read_queue=_number(self._queues, about.read_queue),
                write_queue=_number(self._queues, about.write_queue),
                is_local="local" in (about.loads, about.stores),
                access_size=facts.access_size(about, modifiers),
            )


def _number(names: list[str], name: str) -> int:
    if name not in names:
        names.append(name)
    return names.index(name)


@cache
def catalog_of(codec: Codec) -> Catalog:
    return Catalog(codec)


_making_catalog = Lock()


class Decoded:
    """Words are known by index. Bytes that are left after the last whole word count as one more."""

    def __init__(self, codec: Codec, data: bytes, address: int, jumps: Mapping[int, Sequence[int]]) -> None:
        """`jumps` tells where each indirect or relocated branch may go, by its address."""
        with _making_catalog:
            self.catalog = catalog_of(codec)
        self._address = address
        self.native = self.catalog.native.decode(data, address, jumps, self.catalog.describe)

    def __len__(self) -> int:
        return len(self.native)

    def index_at(self, address: int) -> int:
        return (address - self._address) // INSTRUCTION_SIZE

    def head(self, index: int) -> Head:
        return self.catalog.heads[self.native.head(index)]

    def find(self, test: Callable[[Facts], object]) -> list[int]:
        """The instructions whose facts pass a test. Its answers are kept, so it should be no new lambda."""
        return self.native.find(self.catalog.passing(test))

    def last_before(self, end: int, skipped: Callable[[Facts], object]) -> int:
        """The last instruction before the index `end` that fails a test, as for `find`; or -1."""
        return self.native.last_before(end, self.catalog.passing(skipped))

    def transfer(self, index: int) -> Transfer | None:
        found = self.native.transfer(index)
        return Transfer(KINDS[found[0]], tuple(found[1]), found[2]) if found else None

    def undecoded(self) -> list[int]:
        return self.native.find(b"\1")

    def is_guarded(self, index: int) -> bool:
        return self.native.guard(index) != _ALWAYS

    def may_run(self, index: int) -> bool:
        return self.native.guard(index) != _NEVER

    def has_result(self, index: int) -> bool:
        return any(writes for _, _, writes in self.native.operands(index))
