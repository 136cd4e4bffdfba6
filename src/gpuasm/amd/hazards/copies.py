"""Holds an edited function to the waits that its original had for loads into LDS, and for other waves."""

from collections.abc import Mapping
from functools import cache

from gpuasm.amd.binary.lift import AmdRoutine, LiftedCodeObject
from gpuasm.amd.hazards import checker, counters, rules
from gpuasm.amd.hazards.checker import Fault
from gpuasm.amd.isa import processors, vocabulary
from gpuasm.host.caching import cached_property
from gpuasm.isa.codec import Codec
from gpuasm.program import copies
from gpuasm.program.analysis import Analysis
from gpuasm.program.patterns import Field, Hold, Pattern, Wait

_IN_ORIGINAL = ", unlike in the original"
_BEFORE_CALLER = "may run before the caller's stores have finished" + _IN_ORIGINAL


def original_of(routine: AmdRoutine) -> AmdRoutine | None:
    """The function of the same name in the module that its source was printed from."""
    original = routine.module.hints.original if routine.module else None
    if not isinstance(original, LiftedCodeObject):
        return None
    return next((each for each in original.routines if each.name == routine.name), None)


class Versions:
    """A function before and after an edit. Each is read once, and the original only if that is needed."""

    def __init__(self, original: AmdRoutine, edited: AmdRoutine) -> None:
        self._original, self._edited = original, edited
        self._reader = _reader(edited.codec)
        self._new = self._reader.queues(edited)

    @cached_property
    def _old(self) -> dict[Hold, copies.Queue]:
        return self._reader.queues(self._original)

    def copy_faults(self) -> list[Fault]:
        """A fault for each use of LDS that now overtakes a load into it."""
        found = []
        for hold in self._reader.copy_holds:
            new = self._new[hold]
            if not new.copies:
                continue
            for user, copy, age, is_sure in copies.late_copies(self._old[hold], new):
                rule = rules.LDS_COPY_AT_BARRIER if user in new.barriers else rules.LDS_COPY
                waits = ((hold.queue.counter, age),)
                if is_sure:
                    found.append(Fault(rules.LATE_COPY, user, copy, None, rule.says + _IN_ORIGINAL, waits))
                else:
                    found.append(Fault(rule, user, copy, None, rule.says, waits))
        return found

    def order_faults(self) -> list[Fault]:
        """A fault for each instruction that now overtakes an access. Sure faults hide the others."""
        found: dict[int, Fault] = {}
        for hold in self._reader.order_holds:
            new = self._new[hold]
            if not new.copies or not (new.accesses or new.barriers):
                continue
            for user, access, age, is_sure in copies.overtaken(self._old[hold], new):
                rule = rules.ORDER if is_sure else rules.DOUBTFUL_ORDER
                waits = ((hold.queue.counter, age),)
                known = found.get(user)
                if known and known.rule.is_error >= is_sure:
                    found[user] = known._replace(waits=known.waits + waits)
                else:
                    earlier = known.waits if known else ()
                    found[user] = Fault(rule, user, access, None, rule.says, waits + earlier)
        faults = [found[user] for user in sorted(found)]
        return [fault for fault in faults if fault.rule.is_error] or faults or self._after_caller()

    def _after_caller(self) -> list[Fault]:
        """From gfx10, a function may start with unfinished stores. Its first line stands for them."""
        edited = self._edited
        is_function = edited.module and not edited.is_kernel
        if not is_function or edited.chip.major < 10 or not self._original.count or not edited.count:
            return []
        stores = self._reader.order_holds[-1]
        old, new = self._old[stores], self._new[stores]
        old, new = (each._replace(copies={0}, counted={0, *each.counted}) for each in (old, new))
        return [
            Fault(rules.DOUBTFUL_ORDER, user, user, None, _BEFORE_CALLER, ((stores.queue.counter, age),))
            for user, _, age, _ in copies.overtaken(old, new)
        ]


class _Reader:
    """Finds, in one pass, the instructions that matter to each hold."""

    def __init__(self, codec: Codec) -> None:
        chip = processors.processor(codec.arch)
        self.copy_holds = list(counters.copy_holds(chip))
        self.order_holds = list(counters.order_holds(chip))
        self._waits = {hold: _waits_for(hold, chip) for hold in (*self.copy_holds, *self.order_holds)}
        watched: list[Pattern] = []
        for hold, waits in self._waits.items():
            assert hold.queue.members
            watched += hold.holder, hold.queue.members
            watched += [user.side for user in hold.users]
            watched += [wait.side for wait in waits]
        self._watched = list(dict.fromkeys(watched))
        engine = vocabulary.hardware_engine(codec)
        self._analysis = Analysis(engine, vocabulary.vocabulary(codec), watched=self._watched)

    def queues(self, routine: AmdRoutine) -> dict[Hold, copies.Queue]:
        fitting = dict(zip(self._watched, self._analysis.find(checker.stream(routine)), strict=True))
        return {hold: self._queue(routine, hold, fitting) for hold in self._waits}

    def _queue(self, routine: AmdRoutine, hold: Hold, fitting: Mapping[Pattern, list[int]]) -> copies.Queue:
        assert hold.queue.members
        waits = {}
        for wait in self._waits[hold]:
            waits.update({index: _value(wait.field, routine.bytes_of(index)) for index in fitting[wait.side]})
        held, counted = set(fitting[hold.holder]), set(fitting[hold.queue.members])
        accesses, barriers = (set(fitting[user.side]) for user in hold.users)
        return copies.Queue(routine, held, counted, waits, hold.queue.depth, accesses, barriers)


_reader = cache(_Reader)


def _waits_for(hold: Hold, chip: processors.Processor) -> list[Wait]:
    waits = [*counters.waits(chip), *counters.store_waits(chip)]
    if hold.released_by:
        waits.append(Wait(hold.released_by, hold.queue.counter))
    return [wait for wait in waits if wait.target == hold.queue.counter]


def _value(field: Field, data: bytes) -> int:
    word, value = int.from_bytes(data, "little"), 0
    for start, width in reversed(field):
        value = value << width | word >> start & (1 << width) - 1
    return value
