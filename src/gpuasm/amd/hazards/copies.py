"""Holds an edited function to the waits that its original had for loads into LDS, and for other waves."""

from functools import cache

from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.hazards import checker, counters, rules
from gpuasm.amd.hazards.checker import Fault
from gpuasm.amd.isa import processors, vocabulary
from gpuasm.isa.codec import Codec
from gpuasm.program import copies
from gpuasm.program.analysis import Analysis
from gpuasm.program.patterns import Field, Hold, Wait

_IN_ORIGINAL = ", unlike in the original"
_BEFORE_CALLER = "may run before the caller's stores have finished" + _IN_ORIGINAL


def original_of(routine: AmdRoutine) -> AmdRoutine | None:
    """The function of the same name in the module that its source was printed from."""
    original = routine.module.hints.original if routine.module else None
    if not isinstance(original, LiftedCodeObject):
        return None
    return next((each for each in original.routines if each.name == routine.name), None)


def faults(original: AmdRoutine, edited: AmdRoutine) -> list[Fault]:
    if not checker.for_codec(edited.codec).has_copies(edited):
        return []
    found = []
    for reader in _readers(edited.codec):
        new = reader.queue(edited)
        if not new.copies:
            continue
        for user, copy, age, is_sure in copies.late_copies(reader.queue(original), new):
            rule = rules.LDS_COPY_AT_BARRIER if user in new.barriers else rules.LDS_COPY
            waits = ((reader.hold.queue.counter, age),)
            if is_sure:
                found.append(Fault(rules.LATE_COPY, user, copy, None, rule.says + _IN_ORIGINAL, waits))
            else:
                found.append(Fault(rule, user, copy, None, rule.says, waits))
    return found


def order_faults(original: AmdRoutine, edited: AmdRoutine) -> list[Fault]:
    """A fault for each instruction that now overtakes an access. Sure faults hide the others."""
    found: dict[int, Fault] = {}
    for reader in _order_readers(edited.codec):
        new = reader.queue(edited)
        if not new.copies or not (new.accesses or new.barriers):
            continue
        for user, access, age, is_sure in copies.overtaken(reader.queue(original), new):
            rule = rules.ORDER if is_sure else rules.DOUBTFUL_ORDER
            waits = ((reader.hold.queue.counter, age),)
            known = found.get(user)
            if known and known.rule.is_error >= is_sure:
                found[user] = known._replace(waits=known.waits + waits)
            else:
                earlier = known.waits if known else ()
                found[user] = Fault(rule, user, access, None, rule.says, waits + earlier)
    faults = [found[user] for user in sorted(found)]
    return [fault for fault in faults if fault.rule.is_error] or faults or _after_caller(original, edited)


def _after_caller(original: AmdRoutine, edited: AmdRoutine) -> list[Fault]:
    """From gfx10, a function may start with unfinished stores. Its first line stands for them."""
    is_function = edited.module and not edited.is_kernel
    if not is_function or edited.chip.major < 10 or not original.count or not edited.count:
        return []
    reader = _order_readers(edited.codec)[-1]
    old, new = (reader.queue(each) for each in (original, edited))
    old, new = (each._replace(copies={0}, counted={0, *each.counted}) for each in (old, new))
    return [
        Fault(rules.DOUBTFUL_ORDER, user, user, None, _BEFORE_CALLER, ((reader.hold.queue.counter, age),))
        for user, _, age, _ in copies.overtaken(old, new)
    ]


class _Reader:
    """Finds the instructions that matter to one of `counters.copy_holds` or `counters.order_holds`."""

    def __init__(self, codec: Codec, hold: Hold) -> None:
        self.hold = hold
        chip = processors.processor(codec.arch)
        waits = [*counters.waits(chip), *counters.store_waits(chip)]
        if hold.released_by:
            waits.append(Wait(hold.released_by, hold.queue.counter))
        self._waits = [wait for wait in waits if wait.target == hold.queue.counter]
        assert hold.queue.members
        watched = [hold.holder, hold.queue.members, *(user.side for user in hold.users)]
        watched += [wait.side for wait in self._waits]
        engine = vocabulary.hardware_engine(codec)
        self._analysis = Analysis(engine, vocabulary.vocabulary(codec), watched=watched)

    def queue(self, routine: AmdRoutine) -> copies.Queue:
        loads, counted, accesses, barriers, *waiting = self._analysis.find(checker.stream(routine))
        waits = {}
        for wait, indices in zip(self._waits, waiting, strict=True):
            waits.update({index: _value(wait.field, routine.bytes_of(index)) for index in indices})
        depth = self.hold.queue.depth
        return copies.Queue(routine, set(loads), set(counted), waits, depth, set(accesses), set(barriers))


@cache
def _readers(codec: Codec) -> list[_Reader]:
    return [_Reader(codec, hold) for hold in counters.copy_holds(processors.processor(codec.arch))]


@cache
def _order_readers(codec: Codec) -> list[_Reader]:
    return [_Reader(codec, hold) for hold in counters.order_holds(processors.processor(codec.arch))]


def _value(field: Field, data: bytes) -> int:
    word, value = int.from_bytes(data, "little"), 0
    for start, width in reversed(field):
        value = value << width | word >> start & (1 << width) - 1
    return value
