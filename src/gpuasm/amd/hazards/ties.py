"""Finds the runs of instructions inside which nothing may be inserted, and places fixes before them."""

from collections.abc import Iterable

from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.hazards.checker import Fault

#: The bits of `s_clause` that hold its length, less one.
_CLAUSE_LENGTH = 63


class Ties:
    """No wait may stand in a clause. And LLVM's source has the length of a sequence that computes an address
    in its addends, as in `table@rel32@lo+4`."""

    def __init__(self, code: AmdCode) -> None:
        ends = {
            start: start + (code.bytes_of(start)[0] & _CLAUSE_LENGTH) + 1 for start in code.find("s_clause")
        }
        for reference in code.references:
            ends[reference.instruction] = max((part.instruction for part in reference.parts), default=0)
        #: By each instruction of a run but the first, the first.
        self._starts = {index + 1: start for start, end in ends.items() for index in range(start, end)}

    def place(self, consumer: int) -> int:
        """The instruction before which a fix for this one goes."""
        return self._starts.get(consumer, consumer)

    def moved(self, faults: Iterable[Fault]) -> list[Fault]:
        """With the fixes that they need at their places, and without those that lie within one run."""
        found = []
        for fault in faults:
            start = self.place(fault.consumer)
            if start <= fault.producer < fault.consumer:
                continue
            if fault.consumer > start + 1:
                # The count may be of the run's own earlier loads, which have not been issued at its start.
                fault = fault._replace(waits=tuple((counter, 0) for counter, _ in fault.waits))
            found.append(fault)
        return found
