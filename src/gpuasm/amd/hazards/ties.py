"""Finds the runs of instructions inside which nothing may be inserted, and places fixes before them."""

from collections.abc import Iterable

from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.hazards.checker import Fault

#: The bits of `s_clause` that hold its length, less one.
_CLAUSE_LENGTH = 63


class Ties:
    """The runs that must stay together: clauses, and the sequences that compute an address.

    LLVM's source has the length of such a sequence in its addends, as in `table@rel32@lo+4`.
    """

    def __init__(self, code: AmdCode) -> None:
        ends = {}
        for start in code.find("s_clause"):
            ends[start] = start + (code.bytes_of(start)[0] & _CLAUSE_LENGTH) + 1
        for reference in code.references:
            ends[reference.instruction] = max((part.instruction for part in reference.parts), default=0)
        #: For each instruction inside a run, the index at which the run starts.
        self._starts = {index + 1: start for start, end in ends.items() for index in range(start, end)}

    def place(self, consumer: int) -> int:
        """The instruction before which a fix for this one goes."""
        return self._starts.get(consumer, consumer)

    def moved(self, faults: Iterable[Fault]) -> list[Fault]:
        """The faults as they must be fixed at the start of their run. Those within one run are left out."""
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
