"""The SASS checker: each hazard of a program, in words, with the smallest fix."""

from collections.abc import Iterator
from typing import Literal

from gpuasm.nvidia.hazards import budgets
from gpuasm.nvidia.hazards.pipeline import SCOREBOARD_DELAY, SCOREBOARDS, Dependence, Pipeline, Race
from gpuasm.nvidia.hazards.program import Program
from gpuasm.nvidia.isa import control
from gpuasm.nvidia.isa.operations import QUEUES, UNEQUAL_UNITS, head, holds_uniform_sources, mnemonic, unit
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program.findings import Finding

Severity = Literal["error", "warning"]

MAX_STALL = 15
_ALL_REGISTERS = LAYOUT.files["R"]


def find(pipeline: Pipeline, program: Program) -> list[Finding]:
    races = [(race, severity_of(pipeline, program, race)) for race in pipeline.races(program)]
    found = [
        *(_race(program, race, severity) for race, severity in races if severity),
        *_stalls(pipeline, program),
        *_hasty_waits(program),
        *_stale_reuses(program),
        *_misplaced(program),
        *_past_limits(program),
        *_unchecked(program),
    ]
    return sorted(dict.fromkeys(found), key=lambda finding: finding.address)


def _finding(
    program: Program,
    severity: Severity,
    kind: str,
    message: str,
    fix: str,
    consumer: int,
    producer: int | None = None,
    register: int | None = None,
) -> Finding:
    """`message` may hold `{consumer}`, `{producer}` and `{register}`."""
    name = "" if register is None else LAYOUT.names[register]
    later, earlier = program.text(consumer), "" if producer is None else program.text(producer)
    address = None if producer is None else program.address(producer)
    message = message.format(
        consumer=head(later), producer=f"{head(earlier)} at {address or 0:#x}", register=name
    )
    return Finding(
        program.routine.name,
        program.address(consumer),
        severity,
        kind,
        message,
        fix,
        name,
        later,
        earlier,
        address,
    )


def _race(program: Program, race: Race, severity: Severity) -> Finding:
    verb = "overwrites" if race.consumer_writes else "reads"
    deed, barrier = ("written", "write") if race.producer_writes else ("read", "read")
    message = f"{{consumer}} {verb} {{register}} before {{producer}} is known to have {deed} it"
    if (scoreboard := best_scoreboard(program.word(race.producer), race)) is not None:
        waits = program.control(race.consumer).wait_mask | 1 << scoreboard
        fix = f"wait for scoreboard {scoreboard}: B{spell_waits(waits)}"
    elif "GMMA" in program.text(race.producer) and race.register < _ALL_REGISTERS:
        fix = "put `WARPGROUP.DEPBAR.LE gsb0, 0x0` before it"
        fix += "" if race.scoreboards else ", and end the last multiply with `gsb0`"
    else:
        fix = f"set a {barrier} barrier at {program.address(race.producer):#x}, and wait for it"
    kind = "wait" if race.producer_writes else "read-barrier"
    return _finding(program, severity, kind, message, fix, race.consumer, race.producer, race.register)


def severity_of(pipeline: Pipeline, program: Program, race: Race) -> Severity | None:
    """Which instructions keep their order is known only in part, so a later one that was waited for may have
    covered the producer. Of one that no compiler was seen to emit, only its own barriers tell anything."""
    own, name = program.control(race.producer), mnemonic(program.text(race.producer))
    is_listed = name in QUEUES
    has_barrier = (own.write_barrier if race.producer_writes else own.read_barrier) is not None
    if not (has_barrier or pipeline.known_habit(name)):
        return "warning" if is_listed else None
    if not has_barrier and unit(name) in UNEQUAL_UNITS:
        return "warning"  # the code may be for a chip on which this unit needs none
    # Shipped hand-written kernels leave an access unwaited on paths that their data rule out.
    is_straight = program.is_straight(race.producer, race.consumer)
    if race.has_met and not is_straight:
        return "warning"
    if race.producer_writes:
        is_plain = has_barrier and is_listed and is_straight
        return "error" if is_plain or not race.overtaken else "warning"
    consumer = mnemonic(program.text(race.consumer))
    if (not is_listed or consumer not in QUEUES) and program.control(race.consumer).write_barrier is not None:
        return "warning"  # both take a variable time, and may share a queue that is not known
    is_late = race.register < _ALL_REGISTERS or holds_uniform_sources(head(program.text(race.producer)))
    return "error" if is_late and (has_barrier or not race.overtaken) else "warning"


def best_scoreboard(producer: int, race: Race) -> int | None:
    """Of those that cure a race, the first to clear: the `producer` word's own, if it has one."""
    own = control.read(producer)
    for scoreboard in (own.read_barrier, own.write_barrier, *range(SCOREBOARDS)):
        if scoreboard is not None and scoreboard < SCOREBOARDS and race.scoreboards >> scoreboard & 1:
            return scoreboard
    return None


def spell_waits(mask: int) -> str:
    return "".join(str(number) if mask >> number & 1 else "-" for number in range(SCOREBOARDS))


def _stalls(pipeline: Pipeline, program: Program) -> Iterator[Finding]:
    """The worst for each consumer, whose fix mends the others on its path too."""
    worst: dict[tuple[int, ...], Dependence] = {}
    for each in pipeline.tight(program):
        place = tuple(each.path[-2:])
        worst[place] = max(worst.get(place, each), each, key=_shortfall)
    for each in worst.values():
        certain, missing = _shortfall(each)
        verb = "overwrites" if each.sink.writes else "reads"
        deed = "writes" if each.source.writes else "reads"
        need = "needs" if certain else "seems to need"
        message = (
            f"{{consumer}} {verb} {{register}} {each.cycles} cycle{'s' * (each.cycles != 1)} after "
            f"{{producer}} {deed} it, and {need} {each.latency.likely}"
        )
        stall = program.control(each.path[-2]).stall + missing
        fix = f"raise the stall at {program.address(each.path[-2]):#x} to S{stall:02}"
        if stall > MAX_STALL:
            fix = f"put {missing} more cycles of stall before it, on `NOP`s if need be"
        severity: Severity = "error" if certain else "warning"
        yield _finding(program, severity, "stall", message, fix, each.path[-1], each.path[0], each.register)


def _shortfall(dependence: Dependence) -> tuple[bool, int]:
    return dependence.cycles < dependence.latency.certain, dependence.latency.likely - dependence.cycles


def _hasty_waits(program: Program) -> Iterator[Finding]:
    for index in program.code.hasty_waits():
        message = "{consumer} waits for the scoreboard of {producer} before that is set"
        fix = f"raise the stall at {program.address(index):#x} to S{SCOREBOARD_DELAY:02}"
        yield _finding(program, "error", "stall", message, fix, index + 1, index)


def _stale_reuses(program: Program) -> Iterator[Finding]:
    for keeper, writer, consumer, register in program.code.stale_reuses():
        message = (
            "{consumer} takes the old {register} from the reuse cache, although {producer} overwrites it"
        )
        fix = f"remove `.reuse` from {LAYOUT.names[register]} at {program.address(keeper):#x}"
        yield _finding(program, "error", "reuse", message, fix, consumer, writer, register)


def _misplaced(program: Program) -> Iterator[Finding]:
    for index, first, count, alignment in program.code.misplaced(_ALL_REGISTERS):
        if alignment:
            message = f"{{register}} cannot start the {32 * count}-bit operand of {{consumer}}"
            fix = "use an even register" if alignment == 2 else f"use a multiple of {alignment}"
            yield _finding(program, "error", "alignment", message, fix, index, register=first)
        else:
            message = (
                f"the {32 * count}-bit operand of {{consumer}} runs from {{register}} past the last register"
            )
            yield _finding(
                program, "error", "register-limit", message, "use lower ones", index, register=first
            )


def _past_limits(program: Program) -> Iterator[Finding]:
    """The first use of each such register."""
    firsts = {excess.register: excess for excess in reversed([*budgets.excesses(program)])}
    for index, register, limit in firsts.values():
        message = f"{{consumer}} uses {{register}}, but the kernel has {limit} registers"
        fix = "use a lower register, or raise the kernel's count"
        yield _finding(program, "error", "register-limit", message, fix, index, register=register)


def _unchecked(program: Program) -> Iterator[Finding]:
    if data := program.code.data():
        words = "this word is" if len(data) == 1 else f"this word and {len(data) - 1} more are"
        message = f"{words} no known instruction, and may use any register unseen"
        yield _finding(program, "warning", "unchecked", message, "", data[0])
