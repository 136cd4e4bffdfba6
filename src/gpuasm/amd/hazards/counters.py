"""Finds results that are used, and sources that are overwritten, before their counter is waited for.

A counter holds the number of unfinished operations. Operations of one *queue* finish in the order of their
issue, whatever else shares their counter, so a wait for N finishes all but the youngest N of each queue.
Scalar loads finish in any order, and only a wait for 0 finishes them.

The state of a queue is a tuple of register masks by age: the registers of its youngest operation come first.
A load into one half of a register holds that half. Where paths meet, a register takes its youngest age.
After a hazard the check goes on as if the missing wait were there, so one mistake is one finding, and all the
findings together are a schedule.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, reduce
from itertools import zip_longest
from operator import or_
from typing import NamedTuple

from gpuasm.amd.hazards import convention, halves
from gpuasm.amd.hazards.words import Code, Facts, Hazard, Vocabulary
from gpuasm.amd.isa.processors import Processor
from gpuasm.amd.isa.registers import LAYOUT, LDS, VECTOR, Operation
from gpuasm.program import dataflow
from gpuasm.program._flow import Word
from gpuasm.program.graph import Graph

Ages = tuple[int, ...]
State = tuple[Ages, ...]


class _Queue(NamedTuple):
    counter: str
    #: The counter's largest value; 0 for operations that finish in any order.
    depth: int
    #: Whether a later operation of the queue may have the same destination.
    writes_in_order: bool = True
    #: Whether it holds the registers that operations read, and not those that they write.
    holds_sources: bool = False


_MEMORY, _SAMPLE, _RAY, _SHARED, _FLAT, _SCALAR, _EXPORT, _PARAMETER = range(8)
#: gfx1250 may run an access again until its address is translated, so it keeps its sources until then.
_REPLAYED = _LOAD_SOURCES, _STORE_SOURCES, _SCALAR_SOURCES = range(8, 11)
#: What has finished is translated too.
_FINISHED_BY = {"loadcnt": _LOAD_SOURCES, "storecnt": _STORE_SOURCES, "kmcnt": _SCALAR_SOURCES}
_MAX_COUNT = 63
_FIRST_WITH_HALVES = 11


def _queues(chip: Processor) -> list[_Queue]:
    """In the order of the numbers above."""
    exports = [_Queue("expcnt", 7, holds_sources=True), _Queue("expcnt", 7)]
    if chip.major < 12:
        vector = [_Queue("vmcnt", 63 if chip.major >= 9 else 15)] * 3
        shared = _Queue("lgkmcnt", 63 if chip.major >= 10 else 15)
        return [*vector, shared, _Queue("lgkmcnt", 0), _Queue("lgkmcnt", 0, False), *exports]
    vector = [_Queue("loadcnt", 63, False), _Queue("samplecnt", 63, False), _Queue("bvhcnt", 7, False)]
    queues = [*vector, _Queue("dscnt", 63), _Queue("dscnt", 0), _Queue("kmcnt", 0, False), *exports]
    replayed = [_Queue("xcnt", depth, holds_sources=True) for depth in (63, 63, 0)]
    return queues + replayed if chip.version >= (12, 5, 0) else queues


class _Effect(NamedTuple):
    #: (queue, how many of its operations may stay unfinished), which holds before the instruction runs.
    waits: tuple[tuple[int, int], ...] = ()
    #: (queue, the registers that stay busy until the instruction has finished).
    issues: tuple[tuple[int, int], ...] = ()


class _Conflict(NamedTuple):
    consumer: int
    queue: int
    age: int
    registers: int


_COUNT = re.compile(r"(\w+cnt)\((\d+)\)")
_INTERPOLATION_WAIT = re.compile(r"wait_exp:(\d)")
_SPLIT_WAIT = re.compile(r"s_wait(?:cnt)?_([a-z]+cnt)(_dscnt)?$")
_SCALAR_RESULT = re.compile(r"s_(sendmsg_rtn|get_barrier_state)")
_UNCOUNTED = re.compile(r"tensor_|\w+_(async|prefetch)_")
_CACHE_CONTROLS = "global_inv", "global_wb"
_WRITES_LDS = re.compile(
    r"ds_(write|store|(add|r?sub|inc|dec|min|max|and|or|xor|mskor|cmpst|pk_add)(?!\w*_rtn))"
)


class Counters:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._major, self._queues = vocabulary.chip.major, _queues(vocabulary.chip)
        self._replays = len(self._queues) > _LOAD_SOURCES
        self._has_halves = self._major >= _FIRST_WITH_HALVES
        self._effects = Facts(vocabulary, self._reader)

    def hazards(self, code: Code, graph: Graph, checked: int) -> list[Hazard]:
        """Only registers among `checked` are followed."""
        effects, blocks, queues = self._effects.of(code), graph.blocks, self._queues
        touched = code.touched
        if self._has_halves and any(map(halves.loads_half, code.operations.values())):
            touched, checked = (
                [mask | halves.both(mask) for mask in touched],
                checked & ~halves.both(~checked),
            )
        conflicts: dict[int, list[_Conflict]] = {}
        idle: State = ((),) * len(queues)
        ends, returns = [idle] * len(blocks), convention.returns(code)

        def step(number: int, start: State) -> State:
            block, state, found = blocks[number], [*start], []
            held = [reduce(or_, ages) if ages else 0 for ages in start]
            busy = reduce(or_, held)
            for index in range(block.first, block.end):
                effect = effects[index]
                if effect and effect.waits and busy:
                    busy = _wait(state, held, effect.waits)
                if touched[index] & busy:
                    for conflict in self._conflicts(code, index, effect, state, held):
                        found.append(conflict)
                        missing = self._waits([(queues[conflict.queue].counter, conflict.age)])
                        busy = _wait(state, held, missing)
                if effect:
                    for queue, mask in effect.issues:
                        busy |= (mask := mask & checked)
                        held[queue] |= mask
                        depth = queues[queue].depth
                        state[queue] = (mask, *state[queue][: depth - 1]) if depth else (held[queue],)
            if busy and block.end - 1 in returns:
                found += self._unfinished(block.end - 1, held)
            if found or number in conflicts:
                conflicts[number] = found
            # By the calling convention, a function waits for everything when it starts and when it returns.
            is_idle = not busy or (block.kind == "call" and block.escapes)
            ends[number] = end = idle if is_idle else tuple(state)
            return end

        dataflow.forward(graph, idle, step, _join)
        origins = _Origins(graph, effects, ends)
        return [
            self._hazard(code, conflict, origins.find(number, conflict))
            for number in sorted(conflicts)
            for conflict in conflicts[number]
            # A vector access is translated after those before it, which LLVM takes for the wait.
            if conflict.queue not in _REPLAYED or code.words[conflict.consumer].operation.unit != "vmem"
        ]

    def _conflicts(
        self, code: Code, index: int, effect: _Effect | None, state: list[Ages], held: list[int]
    ) -> Iterator[_Conflict]:
        word = code.words[index]
        for queue, ages in enumerate(state):
            if not halves.whole(held[queue]) & word.touched:
                continue
            used = word.written if self._queues[queue].holds_sources else word.touched
            if effect and queue not in _REPLAYED and any(queue == own for own, _ in effect.issues):
                if "_d16" in word.operation.name:  # it keeps the other half, and does not wait to read it
                    used = word.read & ~word.written | word.operand("addr", "vaddr")
                elif self._queues[queue].writes_in_order:
                    used &= word.read
            if held[queue] & halves.both(used):  # the other half may be read, but not written
                used |= halves.both(used) & halves.used(code, index) | halves.both(used & word.written)
            for age, mask in enumerate(ages):
                if mask & used:
                    yield _Conflict(index, queue, age, mask & used)
                    break

    def _unfinished(self, index: int, held: list[int]) -> Iterable[_Conflict]:
        """One for each counter that still guards a result."""
        return {
            queue.counter: _Conflict(index, number, 0, held[number] & ~LDS)
            for number, queue in enumerate(self._queues)
            if held[number] & ~LDS and not queue.holds_sources
        }.values()

    def _hazard(self, code: Code, conflict: _Conflict, producer: int) -> Hazard:
        words, queue, age = code.words, self._queues[conflict.queue], conflict.age
        register = halves.whole(part := conflict.registers & -conflict.registers)
        wait = (
            f"s_wait_{queue.counter} {age:#x}" if self._major >= 12 else f"s_waitcnt {queue.counter}({age})"
        )
        reads = words[conflict.consumer].read & register and not queue.holds_sources
        hazard = Hazard(
            conflict.consumer,
            producer,
            LAYOUT.members(register)[0],
            "reads" if reads else "overwrites",
            "wait",
            "before {} has " + ("read it" if queue.holds_sources else "written it"),
            (wait,),
        )
        if register == LDS:
            return hazard._replace(verb="lets other waves read", kind="barrier", severity="warning")
        if not words[conflict.consumer].touched & register:
            hazard = hazard._replace(verb="hands its caller")
        elif part != register and not conflict.registers & halves.used(code, conflict.consumer):
            reason = "before {} has written the other"
            return hazard._replace(verb="writes a half of", reason=reason, severity="warning")
        if conflict.queue in (_SHARED, _FLAT) and "FLAT" in words[producer].operation.traits:
            return hazard._replace(reason=f"{hazard.reason}, if its address is in LDS", severity="warning")
        if conflict.queue in _REPLAYED:
            return hazard._replace(reason=f"{hazard.reason} for the last time", severity="warning")
        return hazard

    def _waits(self, counts: Iterable[tuple[str, int]]) -> tuple[tuple[int, int], ...]:
        return tuple(
            (number, left)
            for counter, left in counts
            for number, queue in enumerate(self._queues)
            if (queue.counter == counter or _FINISHED_BY.get(counter) == number)
            and left < max(queue.depth, 1)
        )

    def _reader(self, operation: Operation) -> Callable[[Word], _Effect | None] | None:
        name = operation.name
        if name == "s_wait_idle" or (name == "s_waitcnt" and self._major >= 12):
            return lambda word: _Effect(self._waits({(queue.counter, 0) for queue in self._queues}))
        if name == "s_waitcnt":
            return lambda word: _Effect(self._waits((c, int(n)) for c, n in _COUNT.findall(word.text)))
        if split := _SPLIT_WAIT.match(name):
            return lambda word: _Effect(self._waits(_split_counts(split[1], bool(split[2]), word.immediate)))
        if "VINTERP" in operation.traits:
            return lambda word: _Effect(self._waits([("expcnt", _interpolation_wait(word))]))
        if operation.unit == "export":
            return lambda word: _issuing(word.read & VECTOR, _EXPORT)
        if operation.unit == "smem" and self._replays:
            return _replayed_scalar_effect
        if operation.unit == "smem" or _SCALAR_RESULT.match(name):
            return lambda word: _issuing(word.written, _SCALAR)
        if operation.unit == "lds":
            queue = _PARAMETER if "LDSDIR" in operation.traits else _SHARED
            memory = LDS if _WRITES_LDS.match(name) else 0
            return lambda word: _issuing(self._result(word) | memory, queue)
        if operation.unit == "vmem" and not _UNCOUNTED.match(name):
            is_replayed = self._replays and not name.startswith(_CACHE_CONTROLS)
            return self._replayed_memory_effect if is_replayed else self._memory_effect
        return None

    def _memory_effect(self, word: Word) -> _Effect:
        name, traits, queues = word.operation.name, word.operation.traits, []
        # From gfx10, what returns nothing has a counter of its own, which guards no register.
        if self._major < 10 or word.written or "_load" in name or name == "global_inv":
            queue = _MEMORY
            if self._major >= 12 and "MIMG" in traits:
                queue = _RAY if "bvh" in name else _SAMPLE if "VSAMPLE" in traits else _MEMORY
            queues.append(queue)
        # On gfx8, flat instructions are also the only way to global memory, so they say nothing about LDS.
        if "FLAT" in traits and self._major >= 9:
            queues.append(_SHARED if self._major >= 10 else _FLAT)
        return _issuing(self._result(word), *queues)

    def _result(self, word: Word) -> int:
        return halves.loaded(word.operation, word.written) if self._has_halves else word.written

    def _replayed_memory_effect(self, word: Word) -> _Effect:
        """Loads and stores are translated in one order, which starts once the scalar accesses are."""
        is_load = bool(word.written)
        sources = (_LOAD_SOURCES, word.read * is_load), (_STORE_SOURCES, word.read * (not is_load))
        return _Effect(((_SCALAR_SOURCES, 0),), self._memory_effect(word).issues + sources)


def _replayed_scalar_effect(word: Word) -> _Effect:
    waits = (_LOAD_SOURCES, 0), (_STORE_SOURCES, 0)
    return _Effect(waits, ((_SCALAR, word.written), (_SCALAR_SOURCES, word.read)))


@lru_cache(maxsize=1 << 12)
def _issuing(registers: int, *queues: int) -> _Effect:
    return _Effect(issues=tuple((queue, registers) for queue in queues))


def _wait(state: list[Ages], held: list[int], waits: Iterable[tuple[int, int]]) -> int:
    """Updates the queues, and the registers that each holds. Returns those of all."""
    for queue, left in waits:
        if len(state[queue]) > left:
            state[queue] = ages = state[queue][:left]
            held[queue] = reduce(or_, ages, 0)
    return reduce(or_, held)


def _split_counts(counter: str, with_shared: bool, immediate: int) -> list[tuple[str, int]]:
    if with_shared:
        return [(counter, immediate >> 8 & _MAX_COUNT), ("dscnt", immediate & _MAX_COUNT)]
    return [(counter, immediate & _MAX_COUNT)]


def _interpolation_wait(word: Word) -> int:
    found = _INTERPOLATION_WAIT.search(word.text)
    return int(found[1]) if found else 0


def _join(first: State, second: State) -> State:
    return tuple([a if a == b or not b else _youngest(a, b) for a, b in zip(first, second, strict=True)])


def _youngest(first: Ages, second: Ages) -> Ages:
    ages, seen = [], 0
    for a, b in zip_longest(first, second, fillvalue=0):
        ages.append((a | b) & ~seen)
        seen |= a | b
    while ages and not ages[-1]:
        ages.pop()
    return tuple(ages)


class _Origins:
    """Walks back from a conflict to the operation that made its register busy."""

    def __init__(self, graph: Graph, effects: list[_Effect | None], ends: list[State]) -> None:
        self._blocks, self._effects, self._ends = graph.blocks, effects, ends
        #: By (block, queue, register): the operation that holds the register at the end of the block.
        self._known: dict[tuple[int, int, int], int] = {}

    def find(self, number: int, conflict: _Conflict) -> int:
        queue, register = conflict.queue, conflict.registers & -conflict.registers
        if (found := self._within(number, conflict.consumer, queue, register)) is not None:
            return found
        came_from: dict[int, int | None] = {}
        frontier = deque[tuple[int, int | None]]((each, None) for each in self._blocks[number].predecessors)
        while frontier:
            block, later = frontier.popleft()
            if block in came_from or not any(mask & register for mask in self._ends[block][queue]):
                continue
            came_from[block] = later
            found = self._known.get((block, queue, register))
            if found is None:
                found = self._within(block, self._blocks[block].end, queue, register)
            if found is not None:
                on_path: int | None = block
                while on_path is not None:
                    self._known[on_path, queue, register] = found
                    on_path = came_from[on_path]
                return found
            frontier.extend((each, block) for each in self._blocks[block].predecessors)
        return conflict.consumer

    def _within(self, number: int, end: int, queue: int, register: int) -> int | None:
        for index in range(end - 1, self._blocks[number].first - 1, -1):
            effect = self._effects[index]
            if effect and any(own == queue and mask & register for own, mask in effect.issues):
                return index
        return None
