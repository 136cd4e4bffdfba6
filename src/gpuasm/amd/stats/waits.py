"""Finds the waits of AMD code that hold a wave for longer than its registers need.

The checker knows what is needed. So it is shown the function with a no-op in the place of each wait, and
each wait that it then asks for is compared with the one before it in the real code.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from gpuasm.amd.binary.behaviour import is_ordered
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.binary.padding import S_NOP
from gpuasm.amd.hazards import checker, counters

#: The counters of loads: before gfx12, and from then on.
_JOINT, _SPLIT = ("vmcnt", "lgkmcnt"), ("loadcnt", "dscnt", "kmcnt", "samplecnt", "bvhcnt")
#: No counter tells more operations apart.
_MOST_PENDING = 64


def strict_waits(routine: AmdRoutine) -> dict[int, str]:
    waits = routine.where(lambda each: each.idle == "wait")
    if not waits or routine.has_data:
        return {}
    data = bytearray(routine.data)
    for index in waits:
        offset = routine.scan.offsets[index]
        data[offset : offset + len(S_NOP)] = S_NOP
    without_waits = checker.stream(routine)._replace(data=bytes(data))
    faults = checker.for_codec(routine.codec).faults(routine, without_waits).faults
    found = defaultdict[int, list[str]](list)
    names = _SPLIT if routine.chip.major >= 12 else _JOINT
    for name in names:
        counter = counters.counter(routine.chip, name)
        needs: dict[int, int] = {}
        for fault in faults:
            for each, count in fault.waits:
                if each == counter:
                    needs[fault.consumer] = min(count, needs.get(fault.consumer, count))
        for index, message in _Counter(routine, name, waits, needs).strict_waits():
            found[index].append(message)
    return {index: "; ".join(messages) for index, messages in found.items()}


class _Counter:
    """`needs` has the count that each instruction must wait for, if it is the first to need a result."""

    def __init__(self, routine: AmdRoutine, name: str, waits: list[int], needs: Mapping[int, int]) -> None:
        self._routine, self._name, self._needs = routine, name, needs
        self._raising = set(routine.where(lambda each: name in (*each.counters, *each.returning_counters)))
        #: What each wait for this counter lets stay unfinished.
        self._counts: dict[int, int] = {}
        if not self._raising:
            return
        most = counters.depth(routine.chip, name)
        known: dict[bytes, object] = {}
        for index in waits:
            code = routine.bytes_of(index)
            if code not in known:
                known[code] = routine.instruction(index).settings.get(name)
            count = known[code]
            if isinstance(count, int) and count < most:
                self._counts[index] = count

    def strict_waits(self) -> Iterator[tuple[int, str]]:
        if not self._counts:
            return
        for block in self._routine.graph.blocks:
            #: The operations of this block that may be unfinished, oldest first.
            pending: list[int] = []
            for index in range(block.first, block.end):
                if index in self._raising:
                    pending.append(index)
                elif index in self._counts:
                    finished = max(len(pending) - self._counts[index], 0)
                    message = self._judge(index, block.end, pending, finished) if finished else None
                    if message:
                        yield index, message
                    del pending[:finished]

    def _judge(self, wait: int, end: int, pending: list[int], finished: int) -> str | None:
        """A message if a wait is too strict. It finishes the oldest `finished` operations of `pending`."""
        routine, name = self._routine, self._name
        if any(routine.operation(each).space == "flat" for each in pending[-_MOST_PENDING:]):
            return None  # these may finish out of turn
        for index in range(wait + 1, end):
            operation = routine.operation(index)
            if index in self._needs:
                spare = pending[max(len(pending) - self._needs[index], 0) : finished]
                may_be_fence = operation.has_effects and not self._is_plain(index, "store")
                if may_be_fence or not self._are_plain_loads(spare):
                    return None
                given, needed = f"{name}({self._counts[wait]})", f"{name}({self._needs[index]})"
                return f"it waits for {given}, and {self._named(index)} needs only {needed}"
            if index in self._counts or (operation.control and operation.control.kind == "end"):
                has_work_between = any(not routine.operation(each).idle for each in range(wait + 1, index))
                if has_work_between and self._are_plain_loads(pending[:finished]):
                    return f"nothing needs {name} before {self._named(index)}"
                return None
            if operation.has_effects or operation.counters:
                return None
        return None

    def _are_plain_loads(self, indices: list[int]) -> bool:
        return bool(indices) and all(self._is_plain(index, "load") for index in indices)

    def _is_plain(self, index: int, access: str) -> bool:
        operation = self._routine.operation(index)
        return operation.access == access and not is_ordered(operation, self._routine.instruction(index))

    def _named(self, index: int) -> str:
        return f"the `{self._routine.mnemonic(index)}` at {self._routine.address_of(index):#x}"
