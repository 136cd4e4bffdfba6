"""Runs the native analyses on code, by a vendor's `patterns`."""

from array import array
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gpuasm.isa._engine import Engine
from gpuasm.program import _flow
from gpuasm.program.graph import Transfer
from gpuasm.program.patterns import Counter, Operands, Pattern, Queue, Rule, Side, Timing, Vocabulary, When

_NONE = -1
_ALL_ROLES = (1 << 32) - 1


class Stream(NamedTuple):
    """Code to analyse. Instruction i is `data[offsets[i] : offsets[i + 1]]`."""

    data: bytes
    offsets: "array[int]"
    address: int
    transfers: Mapping[int, Transfer]


class Hazard(NamedTuple):
    """Two instructions, by index, that break a rule."""

    rule: int
    consumer: int
    producer: int
    #: The bit of a register that they share, or -1.
    register: int
    #: In `Report.waits`, the count to wait for. In `Report.gaps`, the steps that are missing.
    amount: int
    #: The number of the wait's queue, or of the gap's spacing.
    source: int
    #: An earlier consumer in the block, or -1. One wait there for `early_amount` would serve this one too.
    leader: int
    early_amount: int


class Report(NamedTuple):
    """What a check found. After each hazard, the analysis went on as if its fix had been made."""

    waits: list[Hazard]
    gaps: list[Hazard]
    #: For each watched pattern, the instructions that fit it.
    watched: list[list[int]]
    #: The first instruction that may run and past which nothing is followed, or -1.
    unchecked: int


class Request(NamedTuple):
    #: By number, which rules to check.
    rules: Sequence[bool]
    #: Whether to leave out the pairs that may be harmless, or lie on a path that may never run.
    is_sure: bool = False
    has_callers: bool = False
    #: The rule to report where a word of data meets a held register. By default it frees them all.
    unknown_rule: int = _NONE


class Registers(NamedTuple):
    """A mask for each instruction, as in `liveness.Usage`. `named` has all that any instruction names."""

    read: list[int]
    written: list[int]
    replaced: list[int]
    named: int
    watched: list[list[int]]


class Analysis:
    """A vendor's patterns, compiled for the native checker. Threads may share one: it releases the GIL."""

    def __init__(
        self,
        engine: Engine,
        vocabulary: Vocabulary,
        timing: Timing | None = None,
        watched: Sequence[Pattern] = (),
    ) -> None:
        numbering = Numbering(engine, vocabulary, timing, watched)
        self._native = _flow.Analysis(engine, numbering, numbering if timing else None)
        self._watched = [numbering.side(pattern) for pattern in watched]
        #: In the order of the numbers that a `Hazard` gives them.
        self.rules, self.queues = list(numbering.rules), numbering.queues

    def check(self, code: Stream, request: Request) -> Report:
        waits, gaps, watched, unchecked = self._native.check(code, request, self._watched)
        return Report([*map(Hazard._make, waits)], [*map(Hazard._make, gaps)], watched, unchecked)

    def find(self, code: Stream) -> list[list[int]]:
        """For each watched pattern, the instructions that fit it."""
        return self.check(code, Request([False] * len(self.rules))).watched

    def writers(self, code: Stream, registers: Sequence[int]) -> list[list[int]]:
        """For each of these bits of the layout, the instructions that write it."""
        return self._native.writers(code, registers)

    def registers(self, code: Stream) -> Registers:
        return Registers(*self._native.usage(code, self._watched))


class Numbering:
    """Gives the native code a number for each side, role, rule and so on, as it reads the patterns."""

    def __init__(
        self, engine: Engine, vocabulary: Vocabulary, timing: Timing | None, watched: Sequence[Pattern]
    ) -> None:
        self.vocabulary, self.timing, self._engine = vocabulary, timing, engine
        records = [*vocabulary, *(timing or ()), *watched]
        self.sides = {side: number for number, side in enumerate(dict.fromkeys(_sides(records)))}
        self.queues = list(dict.fromkeys(hold.queue for hold in timing.holds)) if timing else []
        self.rules: dict[Rule, int] = {}
        self._tests: dict[Any, int] = {}
        self._fits: dict[Hashable, bytes] = {}
        self._roles: dict[tuple[str, ...], int] = {(): _ALL_ROLES}
        self._names: dict[str, int] = {}

        selections = [operands for side in self.sides for operands in _selections(side)]
        roles = ["other", "implicit", *vocabulary.data_roles, *vocabulary.bank_roles]
        roles += [role for operands in selections for role in operands.roles]
        self.role_bits = {role: 1 << number for number, role in enumerate(dict.fromkeys(roles))}
        self.role_bits |= dict.fromkeys(vocabulary.implicit_roles, self.role_bits["implicit"])

        # A zone is a run of registers that no selection tells apart.
        edges = 1
        for mask in (vocabulary.live, *(operands.registers for operands in selections)):
            edges |= mask ^ mask << 1
        self._zone_starts = [bit for bit in range(vocabulary.size) if edges >> bit & 1]
        self.zone_numbers: list[int] = []
        for number, end in enumerate([*self._zone_starts[1:], vocabulary.size]):
            self.zone_numbers += [number] * (end - len(self.zone_numbers))

    def side(self, pattern: Pattern | None) -> int:
        if pattern is None:
            return _NONE
        return self.sides[pattern if isinstance(pattern, Side) else Side(pattern)]

    def rule(self, rule: Rule | None) -> int:
        return self.rules.setdefault(rule, len(self.rules)) if rule else _NONE

    def test(self, fits: object) -> int:
        return self._tests.setdefault(fits, len(self._tests))

    def fits(self, facts: Hashable) -> bytes:
        if facts not in self._fits:
            self._fits[facts] = bytes([bool(fits(facts)) for fits in self._tests])
        return self._fits[facts]

    def name(self, name: str) -> int:
        return self._names.setdefault(name, len(self._names))

    def roles(self, roles: tuple[str, ...]) -> int:
        if roles not in self._roles:
            self._roles[roles] = sum({self.role_bits[role] for role in roles})
        return self._roles[roles]

    def zones(self, registers: int) -> int:
        return sum(1 << number for number, bit in enumerate(self._zone_starts) if registers >> bit & 1)

    def queue(self, queue: Queue) -> int:
        return self.queues.index(queue)

    def counted_by(self, target: Counter | Queue) -> int:
        return sum(
            1 << number for number, queue in enumerate(self.queues) if target in (queue, queue.counter)
        )

    def encode(self, line: str) -> bytes:
        (data,) = self._engine.try_each([line])
        assert data, line
        return data


def _sides(record: object) -> Iterator[Side]:
    """Every pattern in nested tuples and lists."""
    if isinstance(record, Side):
        yield record
    elif isinstance(record, When):
        yield Side(record)
    elif isinstance(record, tuple | list) and not isinstance(record, Rule | Counter):
        for item in record:
            if isinstance(item, tuple | list):
                yield from _sides(item)


def _selections(pattern: Pattern) -> Iterator[Operands]:
    if pattern.operands:
        yield pattern.operands
    parts = [pattern.when] if isinstance(pattern, Side) else pattern.parts
    for part in parts:
        yield from _selections(part)
