"""The rules of the SASS checker, and the making of their findings."""

from typing import Literal, NamedTuple

from gpuasm.nvidia.hazards.timeline import Timeline
from gpuasm.nvidia.isa.registers import LAYOUT
from gpuasm.program.findings import Finding

Severity = Literal["error", "warning"]


class Rule(NamedTuple):
    kind: str
    summary: str
    #: Whether it counts only where an edit has brought it.
    if_new: bool = False


#: Users' sources and scripts hold these names, so they never change.
RULES = {
    "result-wait": Rule("wait", "A result of variable latency is used before its scoreboard is waited for"),
    "source-wait": Rule("read-barrier", "A source of such an instruction is overwritten before it is read"),
    "memory-wait": Rule("wait", "An access does not wait for a fence, or for a load of tensor memory", True),
    "copy-wait": Rule(
        "wait", "Shared memory is used before a copy into it, which the original waited for", True
    ),
    "short-stall": Rule("stall", "A register is used too few cycles after an instruction of fixed latency"),
    "hasty-wait": Rule("stall", "A scoreboard is waited for one cycle after it is set"),
    "stale-reuse": Rule("reuse", "A register is overwritten while `.reuse` keeps its old value"),
    "register-alignment": Rule("alignment", "A wide operand starts at a register that is not aligned for it"),
    "register-limit": Rule("register-limit", "A register is past those that the kernel has"),
    "spare-registers": Rule("register-limit", "A register is one of the last two that the kernel has", True),
    "undecoded": Rule("unchecked", "The function has words that are no known instruction"),
}


def finding(
    timeline: Timeline,
    rule: str,
    severity: Severity,
    message: str,
    fix: str | None,
    consumer: int,
    producer: int | None = None,
    register: int | None = None,
) -> Finding:
    """`message` may hold `{consumer}`, `{producer}` and `{register}`."""
    name = None if register is None else LAYOUT.names[register]
    earlier = "" if producer is None else f"{timeline.head(producer)} at {timeline.address(producer):#x}"
    return Finding(
        kernel=timeline.routine.name,
        address=timeline.address(consumer),
        severity=severity,
        kind=RULES[rule].kind,
        message=message.format(consumer=timeline.head(consumer), producer=earlier, register=name),
        fix=fix,
        register=name,
        consumer=timeline.text(consumer),
        producer=None if producer is None else timeline.text(producer),
        producer_address=None if producer is None else timeline.address(producer),
        rule=rule,
        if_new=RULES[rule].if_new,
    )


def verb_for(timeline: Timeline, consumer: int, register: int, is_result: bool, is_written: bool) -> str:
    """What the consumer does too early. One that reads and writes a result is first a reader."""
    if is_written and is_result and register < len(LAYOUT.names):
        instruction = timeline.routine.instruction(timeline.indices[consumer])
        is_written = LAYOUT.names[register] not in instruction.regs_read
    return "overwrites" if is_written else "reads"
