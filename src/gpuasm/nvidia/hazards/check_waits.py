"""Finds the missing waits for scoreboards, and judges how sure each one is."""

from collections.abc import Hashable, Iterator, Sequence
from heapq import heappop, heappush

from gpuasm.nvidia.binary.lift import SassRoutine
from gpuasm.nvidia.hazards.check_rules import Severity, finding, verb_for
from gpuasm.nvidia.hazards.timeline import Race, Timeline, spell_waits
from gpuasm.nvidia.isa import control
from gpuasm.nvidia.isa.facts import Facts
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program.findings import Finding

_GENERAL_REGISTERS = LAYOUT.files["R"]
#: A fix names at most this many further places.
_MAX_PLACES = 3
#: How many instructions are searched for other paths from a producer to its consumer.
_MAX_SEARCHED = 2000
#: Two branches may test one condition, so a path that needs both to go its way may never run.
_DOUBTFUL_BRANCHES = 2
#: The sorts of work that `memory_waits` follows. Every access waits for a fence with a read barrier. Only
#: asynchronous accesses and those to tensor memory wait for one with a write barrier.
_FENCE, _ASYNCHRONOUS_FENCE, _TENSOR_LOAD = 1, 2, 4


def pairs(timeline: Timeline) -> Iterator[Finding]:
    for race, severity in _graded(timeline):
        yield _finding(timeline, severity, [race])


def mistakes(timeline: Timeline) -> Iterator[Finding]:
    """One lost wait or barrier leaves a race on each path from it, and for each of its scoreboards."""
    groups: list[tuple[Severity, list[Race]]] = []
    known: dict[Hashable, list[Race]] = {}
    # Errors come first, so that no warning hides one.
    for race, severity in sorted(_graded(timeline), key=lambda graded: graded[1] != "error"):
        about = timeline.head(race.producer).facts
        queue = about.write_queue if race.producer_writes else about.read_queue
        group = known.get(("producer", race.producer))
        if race.scoreboards:
            key: Hashable = "consumer", race.consumer
            group = group or known.get(key)
        else:
            # The barrier of the last in a queue stands for those before it.
            key = "queue", queue
            if not group and queue and key in known:
                first, last = sorted([race.producer, known[key][0].producer])
                group = known[key] if timeline.native.is_straight(first, last) else None
        if group:
            group.append(race)
        else:
            groups.append((severity, [race]))
            known[key] = known["producer", race.producer] = groups[-1][1]
    for severity, races in groups:
        yield _finding(timeline, severity, races)


def severity_of(timeline: Timeline, race: Race) -> Severity | None:
    """A race is an error only where nothing unknown could make it harmless. None if it is no finding.

    It is known only in part which instructions finish in order, so a wait for a later one may cover the
    producer. If no compiler was seen to emit the producer, only its own barriers show that it takes time.
    """
    own, head = timeline.control(race.producer), timeline.head(race.producer)
    has_queue = _has_queue(head.facts)
    has_barrier = (own.write_barrier if race.producer_writes else own.read_barrier) is not None
    if not (has_barrier or timeline.pipeline.seen_habit(head.mnemonic)):
        return "warning" if has_queue else None
    if not has_barrier and head.facts.has_unequal_unit:
        return "warning"  # the code may be for a chip on which this unit needs none
    # Shipped hand-written kernels leave an access unwaited on paths that their data rule out.
    is_straight = timeline.native.is_straight(race.producer, race.consumer)
    if is_straight and head.facts.unit == "warpgroup" and race.register < _GENERAL_REGISTERS:
        return "error"  # no wait for a scoreboard covers such a multiply
    if race.has_met and not is_straight:
        return "warning"
    if race.producer_writes:
        is_plain = has_barrier and has_queue and is_straight
        if head.facts.unit == "double matrix":
            # After their loop, cuBLAS's multiplies for sm_90 wait only until the sources have been read.
            is_plain = is_plain and timeline.share_a_block(race.producer, race.consumer)
        return "error" if is_plain or not race.overtaken else "warning"
    both_have_queues = has_queue and _has_queue(timeline.head(race.consumer).facts)
    if not both_have_queues and timeline.control(race.consumer).write_barrier is not None:
        return "warning"  # both take a variable time, and may share a queue that is not known
    is_late = race.register < _GENERAL_REGISTERS or head.facts.holds_uniform_sources
    return "error" if is_late and (has_barrier or not race.overtaken) else "warning"


def _has_queue(about: Facts) -> bool:
    return bool(about.read_queue or about.write_queue)


def _graded(timeline: Timeline) -> Iterator[tuple[Race, Severity]]:
    for race in timeline.races():
        severity = severity_of(timeline, race)
        if severity == "error" and _may_not_run(timeline, race):
            severity = "warning"
        if severity:
            yield race, severity


def _may_not_run(timeline: Timeline, race: Race) -> bool:
    """Whether some path does wait, and every path that does not needs several branches to go its way."""
    if not race.scoreboards or timeline.native.is_straight(race.producer, race.consumer):
        return False
    graph = timeline.routine.graph
    waits = race.scoreboards * (control.WAIT_MASK & -control.WAIT_MASK) & control.WAIT_MASK
    # Each entry has the branches so far, whether the path has waited, and where it goes on.
    pending = [(0, False, graph.block_of(race.producer), race.producer + 1)]
    seen = set()
    outcomes = set()
    searched = 0
    while pending and searched < _MAX_SEARCHED:
        branches, has_waited, number, first = heappop(pending)
        if (has_waited, number, first) in seen:
            continue
        seen.add((has_waited, number, first))
        block = graph.blocks[number]
        stop = min(
            (end for end in (race.producer, race.consumer) if first <= end < block.end), default=block.end
        )
        has_waited = has_waited or any(timeline.word(index) & waits for index in range(first, stop))
        searched += stop - first + 1
        if stop == block.end:
            branches += len(block.successors) > 1
            for successor in block.successors:
                heappush(pending, (branches, has_waited, successor, graph.blocks[successor].first))
        elif stop == race.consumer:
            if not has_waited and branches < _DOUBTFUL_BRANCHES:
                return False
            outcomes.add(has_waited)
            if len(outcomes) == 2:
                return True
    return False


def _finding(timeline: Timeline, severity: Severity, races: Sequence[Race]) -> Finding:
    race = races[0]
    verb = verb_for(timeline, race.consumer, race.register, race.producer_writes, race.consumer_writes)
    deed = "written" if race.producer_writes else "read"
    message = f"{{consumer}} {verb} {{register}} before {{producer}} is known to have {deed} it"
    fix = _fix(timeline, race, [each for each in races if each.consumer == race.consumer])
    others = sorted({each.consumer for each in races} - {race.consumer})
    if others:
        places = ", ".join(f"{timeline.address(other):#x}" for other in others[:_MAX_PLACES])
        more = f" and {len(others) - _MAX_PLACES} more" if len(others) > _MAX_PLACES else ""
        fix += f" (a wait is also missing at {places}{more})"
    rule = "result-wait" if race.producer_writes else "source-wait"
    return finding(timeline, rule, severity, message, fix, race.consumer, race.producer, race.register)


def _fix(timeline: Timeline, race: Race, at_consumer: Sequence[Race]) -> str:
    if race.best_scoreboard(timeline.control(race.producer)) is not None:
        cures = {each.best_scoreboard(timeline.control(each.producer)) for each in at_consumer}
        numbers = sorted(number for number in cures if number is not None)
        waits = timeline.control(race.consumer).wait_mask | sum(1 << number for number in numbers)
        noun = "scoreboard" if len(numbers) == 1 else "scoreboards"
        return f"wait for {noun} {' and '.join(map(str, numbers))}: B{spell_waits(waits)}"
    if timeline.head(race.producer).facts.unit == "warpgroup" and race.register < _GENERAL_REGISTERS:
        fix = "put `WARPGROUP.DEPBAR.LE gsb0, 0x0` before it"
        return fix if race.scoreboards else f"{fix}, and end the last multiply with `gsb0`"
    barrier = "write" if race.producer_writes else "read"
    return f"set a {barrier} barrier at {timeline.address(race.producer):#x}, and wait for it"


def memory_waits(routine: SassRoutine) -> Iterator[Finding]:
    """The waits that ptxas places for memory's sake. Whether one is needed depends on the addresses."""
    decoded = routine.decoded
    if not decoded.find(_starts_work):
        return
    timeline = Timeline(routine)
    for index in decoded.find(_starts_work):
        own = timeline.control(index)
        if decoded.head(index).facts.loads == "tensor":
            timeline.native.order(index, until_done=_TENSOR_LOAD)
        elif own.write_barrier is not None:
            timeline.native.order(index, until_done=_ASYNCHRONOUS_FENCE)
        elif own.read_barrier is not None:
            timeline.native.order(index, until_read=_FENCE)
    for index in decoded.find(_is_access):
        about, awaits = decoded.head(index).facts, _FENCE
        if about.asynchronous or "tensor" in (about.loads, about.stores):
            awaits |= _ASYNCHRONOUS_FENCE
        if about.stores == "tensor":
            awaits |= _TENSOR_LOAD
        timeline.native.order(index, awaits=awaits)
    for race in timeline.races():
        if not race.has_register:
            message = "{consumer} may access memory before {producer} has finished"
            fix = _fix(timeline, race, [race])
            yield finding(timeline, "memory-wait", "warning", message, fix, race.consumer, race.producer)


def _starts_work(about: Facts) -> bool:
    return bool(about.signals) or (about.loads == "tensor" and not about.asynchronous)


def _is_access(about: Facts) -> bool:
    return about.touches_memory and not about.signals
