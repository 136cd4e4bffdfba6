"""Turns the faults of AMD code into findings, with one for each mistake."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate

from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.hazards import checker, copies, rules
from gpuasm.amd.hazards.checker import Fault
from gpuasm.amd.hazards.ties import Ties
from gpuasm.host.parallel import in_order
from gpuasm.program.analysis import Stream
from gpuasm.program.findings import Finding
from gpuasm.program.graph import Transfer


def findings(routines: Sequence[AmdRoutine]) -> list[list[Finding]]:
    """The findings of each routine, in order of address. The routines are checked on all cores."""
    return list(in_order(_check, routines, lambda routine: len(routine.data)))


def check_path(routine: AmdRoutine, path: Sequence[int]) -> list[Finding]:
    """The hazards of one path: the indices of instructions in the order in which a wave has run them.

    The path starts with nothing unfinished. One that uses `s_set_vgpr_msb` must start where the banks are 0.
    """
    words = [routine.bytes_of(index) for index in path]
    offsets = array("I", accumulate(map(len, words), initial=0))
    transfers = {}
    for step, index in enumerate(path[:-1]):
        if path[step + 1] != index + 1:
            transfers[step] = Transfer("jump", (offsets[step + 1],))
    return _findings(routine, Stream(b"".join(words), offsets, 0, transfers), path)


def check_edit(original: AmdRoutine, edited: AmdRoutine) -> list[Finding]:
    """The accesses that an edit has left unfinished for longer than they were."""
    ties = cache(lambda: Ties(edited))
    versions = copies.Versions(original, edited)
    return [
        _finding(edited, fault, _fix(edited, [fault], ties), fault.rule.is_error)
        for fault in (*versions.copy_faults(), *versions.order_faults())
    ]


def confirmed(original: AmdRoutine, edited: AmdRoutine, warnings: Sequence[Finding]) -> list[Finding]:
    """The `load-wait` warnings that an edit makes errors: both lines are old, and a wait is gone or changed.

    Only some paths lack the wait, but the original had it for those.
    """
    races = [each for each in warnings if each.rule == rules.LOAD_READ.name]
    if not races:
        return []
    from gpuasm.program.novelty import pair_lines

    old, new = pair_lines(original, edited)
    lost = (index for index in range(original.count) if index not in old.shared or index in old.changed)
    if not any(original.operation(index).idle == "wait" for index in lost):
        return []
    kept = {edited.address_of(index) for index in new.shared.keys() - new.changed}
    return [each for each in races if each.address in kept and each.producer_address in kept]


def _check(routine: AmdRoutine) -> list[Finding]:
    if routine.is_kernel:
        # Its descriptor is checked against these. Counted first, they spare the scan all decoding.
        _ = routine.counts
    found = _findings(routine, checker.stream(routine), range(routine.count))
    judged = [finding for finding in found if finding.rule != rules.LDS_COPY.name]
    # Where there is an original, `check_edit` knows better.
    return judged if len(judged) < len(found) and copies.original_of(routine) else found


def _findings(routine: AmdRoutine, code: Stream, indices: Sequence[int]) -> list[Finding]:
    """`indices` gives the routine's index for each instruction of `code`."""
    own = checker.for_codec(routine.codec)
    faults, unchecked = own.faults(routine, code)
    # A second run finds the errors, since the fix of a warning may have hidden one.
    errors = _by_mistake(own.errors(code)) if faults else {}
    mistakes = _by_mistake(faults)
    blamed = {fault.producer for group in errors.values() for fault in group}
    ties = cache(lambda: Ties(routine))
    found = []
    for consumer in sorted(errors.keys() | mistakes.keys()):
        group = mistakes.get(consumer, [])
        if consumer in errors:
            first = errors[consumer][0]
            group = _covering(errors[consumer], group)
        else:
            group = [fault for fault in group if fault.producer not in blamed]
            if not group:
                continue
            first = min(group, key=lambda fault: fault.rule.is_on_purpose)
        first, *group = _renumbered([first, *group], indices)
        found.append(_finding(routine, first, _fix(routine, group, ties), is_error=consumer in errors))
    if unchecked >= 0:
        found.append(_unchecked(routine, indices[unchecked]))
    return sorted(found, key=lambda finding: finding.address)


def _by_mistake(faults: Iterable[Fault]) -> dict[int, list[Fault]]:
    """Groups faults by consumer. Those that one earlier wait would mend go to the first consumer."""
    groups: dict[int, list[Fault]] = {}
    for fault in faults:
        leaders = groups.get(fault.leader)
        if leaders and leaders[0].rule.is_error == fault.rule.is_error and not leaders[0].rule.is_on_purpose:
            waits = tuple((counter, fault.early_count) for counter, _ in fault.waits)
            fault = fault._replace(consumer=fault.leader, waits=waits)
        groups.setdefault(fault.consumer, []).append(fault)
    return groups


def _covering(errors: list[Fault], faults: list[Fault]) -> list[Fault]:
    """Merges the faults that the two runs found at one consumer. Only the longer run of no-ops is kept."""
    longer, other = sorted([faults, errors], key=lambda each: -sum(fault.missing for fault in each))
    return longer + [fault for fault in other if not fault.missing]


def _renumbered(faults: list[Fault], indices: Sequence[int]) -> list[Fault]:
    return [
        each._replace(consumer=indices[each.consumer], producer=indices[each.producer]) for each in faults
    ]


def _finding(routine: AmdRoutine, fault: Fault, fix: str, is_error: bool) -> Finding:
    consumer, producer = routine.text(fault.consumer), routine.text(fault.producer)
    origin = routine.address_of(fault.producer)
    has_producer = "{producer}" in fault.says
    says = fault.says.format(register=fault.register, producer=f"`{producer}` at {origin:#x}")
    return Finding(
        routine.name,
        routine.address_of(fault.consumer),
        "error" if is_error else "warning",
        fault.rule.kind,
        f"`{consumer}` {says}",
        fix,
        fault.register,
        consumer,
        producer if has_producer else None,
        origin if has_producer else None,
        rule=fault.rule.name,
        if_new=fault.rule.is_on_purpose and routine.module is not None,
    )


def _fix(routine: AmdRoutine, faults: list[Fault], ties: Callable[[], Ties]) -> str:
    consumer = faults[0].consumer
    place = ties().place(consumer)
    if place != consumer:
        start = routine.mnemonic(place)
        moved = ties().moved(faults)
        if len(moved) < len(faults):
            lines = checker.fix(faults)
            return f"end the run that `{start}` starts before it, and insert {quoted(lines)} there"
        return f"insert {quoted(checker.fix(moved))} before its `{start}`"
    lines = checker.fix(faults)
    if not lines:
        return "use another register"
    if len(lines) == 1 and _follows_like_wait(routine, consumer, lines[0]):
        return f"lower the count of the wait before it, as in `{lines[0]}`"
    return f"insert {quoted(lines)} before it"


def _follows_like_wait(routine: AmdRoutine, consumer: int, line: str) -> bool:
    """A wait that stands just before the consumer on every path only needs another count."""
    if not consumer or routine.operation(consumer - 1).idle != "wait":
        return False
    if not line.startswith(routine.mnemonic(consumer - 1) + " "):
        return False
    address = routine.address_of(consumer)
    return not any(target == address for _, target in routine.scan.targets)


def quoted(lines: Sequence[str]) -> str:
    if len(lines) > 2 and len(set(lines)) == 1:
        return f"`{lines[0]}` {len(lines)} times"
    return " and ".join(f"`{line}`" for line in lines)


def _unchecked(routine: AmdRoutine, index: int) -> Finding:
    text = routine.text(index)
    why = "ends too many chains of calls" if routine.mnemonic(index) else "is no instruction"
    message = f"`{text}` {why}, so no hazard is followed past it"
    rule, address = rules.UNCHECKED, routine.address_of(index)
    return Finding(routine.name, address, "warning", rule.kind, message, consumer=text, rule=rule.name)
