"""Runs the rules of a target over code, and gives each hazard its fix."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.hazards import counters, errata, matrix, rules, sides, wait_states
from gpuasm.amd.isa import modes, processors, vocabulary
from gpuasm.amd.isa.registers import BANK_SIZE, LAYOUT, VGPRS
from gpuasm.amd.isa.vocabulary import named
from gpuasm.isa.codec import Codec
from gpuasm.program.analysis import Analysis, Hazard, Report, Request, Stream
from gpuasm.program.patterns import (
    READS,
    WRITES,
    Counter,
    Exposure,
    Hold,
    Pattern,
    Rule,
    Side,
    Spacing,
    Timing,
    Wait,
    field,
)

#: What the convention has a function wait for. It does so among its first few instructions.
_ENTRY_COUNTERS, _SPLIT_ENTRY_COUNTERS = ("vmcnt", "lgkmcnt"), ("loadcnt", "dscnt", "kmcnt")
_PROLOGUE = 2
#: Vector registers are allocated in blocks of this many.
_GRANULE = 8
#: The byte of a VOP3 word that holds the number of its first source.
_SRC0_BYTE = 4
#: The 64-bit shifts whose amount is in the last register of a block.
_HIGH_SHIFTS = named(r"v_(lshl|lshr|ashr)rev_[bi]64") & field(((8 * _SRC0_BYTE, 3),), _GRANULE - 1)


class Fault(NamedTuple):
    """A hazard between two instructions, by index. For a rule about one instruction, the two are the same."""

    rule: Rule
    consumer: int
    producer: int
    register: str | None
    #: Follows the consumer in a message, and may hold `{register}` and `{producer}`.
    says: str
    #: What mends it before the consumer: waits, each with its count, and then other lines.
    waits: tuple[tuple[Counter, int], ...] = ()
    lines: tuple[str, ...] = ()
    #: How many wait states or other steps those lines stand for.
    missing: int = 0
    #: An earlier consumer, or -1, and the count of the one wait that would serve this one from there.
    leader: int = -1
    early_count: int = 0


class Outcome(NamedTuple):
    #: In the order of their consumers.
    faults: list[Fault]
    #: The first instruction that may run and past which nothing is followed, or -1.
    unchecked: int


def stream(routine: AmdRoutine) -> Stream:
    return Stream(routine.data, routine.scan.offsets, routine.address, routine.transfers)


def for_codec(codec: Codec) -> "Checker":
    return _checker(codec.arch, codec.path, codec.modes)


@cache
def _checker(arch: str, path: str, settings: int) -> "Checker":
    return Checker(Codec(arch, path, settings))


class Checker:
    """The rules of one target. Threads may share one."""

    def __init__(self, codec: Codec) -> None:
        chip = self._chip = processors.processor(codec.arch)
        records = [*counters.waits(chip), *counters.holds(chip), *wait_states.spacings(chip)]
        records += [*matrix.spacings(chip), *errata.errata(chip, 64 if codec.modes & modes.WAVE64 else 32)]
        self._waits = [each for each in records if isinstance(each, Wait)]
        self._spacings = [each for each in records if isinstance(each, Spacing) and each.distance > 0]
        self._preludes = [each for each in records if isinstance(each, errata.Prelude)]
        holds = [each for each in records if isinstance(each, Hold)]
        exposure = next((each for each in records if isinstance(each, Exposure)), None)
        timing = Timing(self._waits, holds, self._spacings, exposure, sides.IS_WAIT)

        high_shifts = _HIGH_SHIFTS.reading(VGPRS, "src0")
        watched: list[Pattern] = [sides.RETURN, high_shifts]
        for prelude in self._preludes:
            watched += prelude.side, prelude.fits
        self._analysis = Analysis(
            vocabulary.hardware_engine(codec), vocabulary.vocabulary(codec), timing, watched
        )
        self._rules = [*self._analysis.rules, rules.UNCHECKED]
        self._all_rules = [True] * len(self._rules)
        self._rules_without_replay = [rule.name != rules.CLAUSE.name for rule in self._rules]

    def faults(self, routine: AmdRoutine, code: Stream) -> Outcome:
        """All faults of `code`, which is the routine's own or made from it."""
        return self._run(routine, code, self._request(routine))

    def errors(self, code: Stream) -> list[Fault]:
        """The faults that are sure. No fix of another fault is taken for granted."""
        request = Request([rule.is_error for rule in self._rules], is_sure=True)
        return list(self._paired(self._analysis.check(code, request)))

    def faults_to_mend(self, routine: AmdRoutine, code: Stream) -> list[Fault]:
        """Code that has waits of its own is trusted where only addresses tell whether one is needed."""
        request = self._request(routine)
        if routine.module and has_waits(routine):
            chosen = zip(request.rules, self._rules, strict=True)
            request = request._replace(rules=[is_on and not rule.is_on_purpose for is_on, rule in chosen])
        if routine.has_data:
            request = request._replace(unknown_rule=len(self._rules) - 1)
        return self._run(routine, code, request).faults

    def writers(self, routine: AmdRoutine, registers: Sequence[str]) -> list[list[int]]:
        """For each register, the instructions that write it. This is far quicker than `routine.usage`."""
        return self._analysis.writers(stream(routine), [LAYOUT.bits[name] for name in registers])

    def _request(self, routine: AmdRoutine) -> Request:
        is_replayed = not routine.module or routine.module.target.xnack is not False
        chosen = self._all_rules if is_replayed else self._rules_without_replay
        return Request(chosen, has_callers=_is_function(routine))

    def _run(self, routine: AmdRoutine, code: Stream, request: Request) -> Outcome:
        report = self._analysis.check(code, request)
        returns, shifts, *preludes = report.watched
        faults = [*self._paired(report), *self._lacking_preludes(preludes)]
        if code.data is routine.data:
            if returns and _is_function(routine):
                faults += self._entry(routine)
            if self._chip.name == "gfx90a":
                faults += _high_shifts(routine, shifts)
        return Outcome(sorted(faults, key=lambda fault: fault.consumer), report.unchecked)

    def _paired(self, report: Report) -> Iterator[Fault]:
        for hazard in report.waits:
            rule, counter = self._rules[hazard.rule], self._analysis.queues[hazard.source].counter
            waits, leader, early = ((counter, hazard.amount),), hazard.leader, hazard.early_amount
            yield Fault(rule, *_ends(hazard), rule.says, waits, leader=leader, early_count=early)
        for hazard in report.gaps:
            spacing, missing = self._spacings[hazard.source], hazard.amount
            says, lines = _too_soon(spacing, missing), self._filled(spacing, missing)
            yield Fault(spacing.rule, *_ends(hazard), says, lines=lines, missing=missing)

    def _filled(self, spacing: Spacing, missing: int) -> tuple[str, ...]:
        if not spacing.repeats:
            return (spacing.filler,)
        if spacing.counts:
            return (spacing.filler,) * missing
        most = 8 if self._chip.major == 8 else 16
        return tuple(f"s_nop {min(left, most) - 1}" for left in range(missing, 0, -most))

    def _lacking_preludes(self, found: list[list[int]]) -> Iterator[Fault]:
        for prelude, indices, fitting in zip(self._preludes, found[::2], found[1::2], strict=True):
            present = set(fitting if indices else ())
            for index in indices:
                if not present.issuperset(range(index - len(prelude.lines), index)):
                    yield Fault(rules.PRELUDE, index, index, None, rules.PRELUDE.says, lines=prelude.lines)

    def _entry(self, routine: AmdRoutine) -> Iterator[Fault]:
        """A caller may still be loading the arguments."""
        names = _SPLIT_ENTRY_COUNTERS if self._chip.major >= 12 else _ENTRY_COUNTERS
        unawaited = set(names)
        for index in range(routine.count):
            if routine.operation(index).idle == "wait":
                unawaited -= _awaited(routine, index, names)
            elif index >= _PROLOGUE or unawaited != set(names):
                break
        if unawaited:
            waits = tuple((counters.counter(self._chip, name), 0) for name in names if name in unawaited)
            yield Fault(rules.ENTRY, 0, 0, None, rules.ENTRY.says, waits)


def fix(faults: Iterable[Fault]) -> list[str]:
    """The fewest lines that mend the faults of one consumer."""
    counts: dict[Counter, int] = {}
    lines: list[str] = []
    for fault in faults:
        for counter, count in fault.waits:
            counts[counter] = min(count, counts.get(counter, count))
        lines += fault.lines
    waits: dict[object, str] = {}
    # What is no wait may use a register, so it comes after them.
    for counter, count in sorted(counts.items(), key=lambda item: not item[0].mnemonic.startswith("s_wait")):
        key = counter.mnemonic if counter.joins else counter
        waits[key] = f"{waits[key]} {counter.operand.format(count)}" if key in waits else counter.wait(count)
    return [*waits.values(), *lines]


def has_waits(routine: AmdRoutine) -> bool:
    return any(each.idle == "wait" for each in routine.operations.values())


def _is_function(routine: AmdRoutine) -> bool:
    """Only a module tells a function from a kernel."""
    return bool(routine.module) and not routine.is_kernel


def _ends(hazard: Hazard) -> tuple[int, int, str | None]:
    return hazard.consumer, hazard.producer, LAYOUT.names[hazard.register] if hazard.register >= 0 else None


def _awaited(routine: AmdRoutine, index: int, names: Iterable[str]) -> set[str]:
    """The counters that a wait takes down to 0."""
    wait = routine.instruction(index)
    if wait.mnemonic == "s_wait_idle" or (wait.mnemonic == "s_waitcnt" and routine.chip.major >= 12):
        return set(names)
    return {name for name in names if wait.settings.get(name) == 0}


def _too_soon(spacing: Spacing, missing: int) -> str:
    says = "comes too soon after {producer}"
    if spacing.link != "unrelated":
        verb = {READS: "reads", WRITES: "overwrites"}.get(_access(spacing.second), "uses")
        did = {READS: "reads", WRITES: "writes"}.get(_access(spacing.first), "uses")
        says = f"{verb} {{register}} too soon after {{producer}} {did} it"
    if not spacing.repeats:
        return says
    unit = "vector instruction" if spacing.counts else "wait state"
    needed = f"1 {unit}" if spacing.distance == 1 else f"{spacing.distance} {unit}s"
    return f"{says}, with {spacing.distance - missing} of the {needed} that must lie between"


def _access(side: object) -> int:
    return side.operands.access if isinstance(side, Side) and side.operands else 0


def _high_shifts(routine: AmdRoutine, shifts: list[int]) -> Iterator[Fault]:
    """The smallest fix is a line that names the next register, since the declared counts follow the code."""
    allocated = sum(routine.limits.values())
    for index in shifts:
        number = routine.bytes_of(index)[_SRC0_BYTE]
        following = number + 1
        if following < max(allocated, routine.counts.vgprs):
            continue
        lines = (f"v_mov_b32 v{following}, v{following}",) if following < BANK_SIZE else ()
        yield Fault(rules.SHIFT, index, index, f"v{number}", rules.SHIFT.says, lines=lines)
