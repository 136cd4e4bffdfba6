"""Works out the waits and no-ops that AMD code lacks.

A fix is an instruction too, and may need one of its own. So the code is checked again with its fixes in
place, until a round adds none.
"""

from array import array
from collections.abc import Sequence
from itertools import accumulate, groupby

from gpuasm.amd.binary.descriptor import PRELOAD_PROLOGUE
from gpuasm.amd.binary.lift import AmdRoutine
from gpuasm.amd.hazards import checker, copies
from gpuasm.amd.hazards.check import quoted
from gpuasm.amd.hazards.checker import Fault
from gpuasm.amd.hazards.ties import Ties
from gpuasm.host.parallel import in_order
from gpuasm.program.analysis import Stream
from gpuasm.program.findings import Edit


def edits(routines: Sequence[AmdRoutine]) -> list[list[Edit]]:
    """For each routine, what to insert."""
    return list(in_order(lambda routine: _Schedule(routine).edits(), routines, lambda each: len(each.data)))


class _Schedule:
    def __init__(self, routine: AmdRoutine) -> None:
        self._routine = routine
        #: By the index of an instruction, the lines to insert before it, and what asks for them.
        self._lines: dict[int, list[str]] = {}
        self._reasons: dict[int, list[str]] = {}

    def edits(self) -> list[Edit]:
        routine, own = self._routine, checker.for_codec(self._routine.codec)
        faults = own.faults_to_mend(routine, checker.stream(routine))
        original = copies.original_of(routine)
        if original and original.data != routine.data:
            versions = copies.Versions(original, routine)
            lost = versions.order_faults()
            # Code that has lost all its waits gets the most cautious ones for its copies.
            if checker.has_waits(routine):
                lost += versions.copy_faults()
            faults += [fault for fault in lost if fault.rule.is_error]
            faults.sort(key=lambda fault: fault.consumer)
        if not faults:
            return []
        ties = Ties(routine)
        tried: set[Fault] = set()
        owners: Sequence[tuple[int, int]] = [(index, 0) for index in range(routine.count)]
        while self._insert(faults, owners, ties, tried):
            code, owners = self._with_fixes()
            faults = own.faults_to_mend(routine, code)
        return [self._edit(index) for index in sorted(self._lines)]

    def _insert(
        self, faults: list[Fault], owners: Sequence[tuple[int, int]], ties: Ties, tried: set[Fault]
    ) -> bool:
        """Whether any of the faults was new and had a fix. No fault is tried twice, so the rounds end."""
        has_changed = False
        # From the end, so that an insertion moves no line that a later one is placed by.
        for step, group in groupby(reversed(faults), lambda fault: fault.consumer):
            index, position = owners[step]
            if self._is_fixed_in_size(index):
                group = (fault for fault in group if fault.rule.is_error)
            own = [
                each._replace(consumer=index, producer=owners[each.producer][0], leader=-1) for each in group
            ]
            fresh = [each for each in ties.moved(reversed(own)) if each not in tried]
            tried.update(fresh)
            if lines := checker.fix(fresh):
                place = ties.place(index)
                before = self._lines.setdefault(place, [])
                at = position if place == index else len(before)
                before[at:at] = lines
                self._reasons.setdefault(place, []).extend(each.register or each.rule.name for each in fresh)
                has_changed = True
        return has_changed

    def _is_fixed_in_size(self, index: int) -> bool:
        """The code that loads arguments which may be preloaded cannot grow, so its warnings stay."""
        kernel = self._routine.descriptor
        is_preloaded = bool(kernel and kernel.fields.get("user_sgpr_kernarg_preload_length"))
        return is_preloaded and self._routine.scan.offsets[index] < PRELOAD_PROLOGUE

    def _with_fixes(self) -> tuple[Stream, list[tuple[int, int]]]:
        """The code with its fixes, and the owner of each word.

        An owner is the original instruction that the word is or precedes, and its position among those words.
        """
        routine = self._routine
        words: list[bytes] = []
        owners = []
        # By original instruction: the position of its first fix among the words, and its own.
        firsts = []
        steps = []
        for index in range(routine.count):
            inserted = self._encoded(index) if index in self._lines else []
            firsts.append(len(words))
            words += [*inserted, routine.bytes_of(index)]
            owners += [(index, position) for position in range(len(inserted) + 1)]
            steps.append(len(words) - 1)
        offsets = array("I", accumulate(map(len, words), initial=0))
        transfers = {}
        for index, transfer in routine.transfers.items():
            inside = (routine.index_of(target) for target in transfer.targets)
            targets = tuple(-1 if target is None else offsets[firsts[target]] for target in inside)
            transfers[steps[index]] = transfer._replace(targets=targets)
        return Stream(b"".join(words), offsets, 0, transfers), owners

    def _encoded(self, index: int) -> list[bytes]:
        return [data for data in self._routine.codec.engine.try_each(self._lines[index]) if data]

    def _edit(self, index: int) -> Edit:
        reasons = " and ".join(dict.fromkeys(self._reasons[index]))
        message = f"inserted {quoted(self._lines[index])} before this line, for {reasons}"
        return Edit(self._routine.address_of(index), b"".join(self._encoded(index)), True, message)
