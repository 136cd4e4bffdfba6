"""Checks AMD code for missing waits and wait states, and works out what to insert."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import cast

from gpuasm.amd.binary.code import AmdCode
from gpuasm.amd.hazards import convention, flow, forwarding, transcendentals
from gpuasm.amd.hazards.counters import Counters
from gpuasm.amd.hazards.wait_states import WaitStates
from gpuasm.amd.hazards.words import Code, Hazard, Vocabulary
from gpuasm.amd.isa.registers import VECTOR
from gpuasm.isa.codec import Codec
from gpuasm.program.findings import Edit, Finding
from gpuasm.program.graph import Graph
from gpuasm.program.liveness import Usage
from gpuasm.program.routine import Routine

#: After these, the number of a vector register in an instruction no longer says which one it is, or how
#: many there are.
_RENUMBERS, _ALLOCATES = "s_set_vgpr_msb", "s_alloc_vgpr"
_COUNT = re.compile(r"(?<=cnt\()\d+|(?<=cnt 0x)\w+")
#: The bits of `s_clause` that hold its length, less one.
_CLAUSE_LENGTH = 63


class _Checks:
    """Everything that is learnt about the instructions of one codec."""

    def __init__(self, codec: Codec) -> None:
        self.vocabulary = Vocabulary(codec)
        self._counters, self._wait_states = Counters(self.vocabulary), WaitStates(self.vocabulary)
        is_affected = forwarding.is_affected(self.vocabulary.chip)
        self._forwarding = forwarding.Forwarding(self.vocabulary) if is_affected else None

    def hazards(self, code: Code, graph: Graph) -> list[Hazard]:
        """In order, and with waits before no-ops."""
        chip, checked = self.vocabulary.chip, -1 if _first(code, _RENUMBERS) is None else ~VECTOR
        waits = self._counters.hazards(code, graph, checked)
        waits += convention.entry_hazards(code, chip)
        waits += self._forwarding.hazards(code, graph) if self._forwarding else []
        waits += transcendentals.hazards(code, graph) if transcendentals.is_affected(chip) else []
        inserted = Counter(hazard.consumer for hazard in waits)
        found = waits + self._wait_states.hazards(code, graph, checked, inserted)
        return sorted(found, key=lambda hazard: hazard.consumer)


class Analyzer:
    def __init__(self) -> None:
        self._by_codec: dict[tuple[str, int], _Checks] = {}

    def graph(self, routine: Routine) -> Graph:
        return flow.control_flow(self._decode(routine)[1])

    def usage(self, routine: Routine) -> Usage:
        return flow.usage(self._decode(routine)[1])

    def check(self, routine: Routine) -> list[Finding]:
        checks, code = self._decode(routine)
        graph = flow.control_flow(code)
        hazards = checks.hazards(code, graph)
        ties = _ties(code) if hazards else {}
        findings = [_finding(code, graph, hazard, ties) for hazard in hazards]
        reached = graph.order[graph.order.index(0) :] if graph.blocks else []
        ends = (graph.blocks[number].end - 1 for number in reached)
        if data := [index for index in ends if code.words[index].form < 0]:
            why = "is no instruction, so no hazard is followed past it"
            findings.append(_unchecked(code, min(data), why))
        if (index := _first(code, _RENUMBERS)) is not None:
            why = "renumbers the vector registers, so they are not checked"
            findings.append(_unchecked(code, index, why))
        return sorted(findings, key=lambda finding: finding.address)

    def schedule(self, routine: Routine, unscheduled: Collection[int] | None) -> list[Edit]:
        """AMD lines have no prefix to leave out, so only a whole routine is ever scheduled."""
        if unscheduled is not None:
            return []
        checks, code = self._decode(routine)
        edits, ties = [], _ties(code)
        for hazard in checks.hazards(code, flow.control_flow(code)):
            if cure := _cure(hazard, ties):
                place, remedy = cure
                encoded = routine.codec.engine.encode_each(remedy)
                data = b"".join(each for each in encoded if isinstance(each, bytes))
                message = f"inserted {_quoted(remedy)} before this line, for {hazard.register}"
                edits.append(Edit(routine.address + code.offsets[place], data, True, message))
        return edits

    def _decode(self, routine: Routine) -> tuple[_Checks, Code]:
        key = routine.codec.arch, routine.codec.modes
        if key not in self._by_codec:
            self._by_codec[key] = _Checks(routine.codec)
        return self._by_codec[key], self._by_codec[key].vocabulary.decode(routine)


def _named(code: Code, name: str) -> Iterator[int]:
    return code.where(lambda operation: operation.name == name)


def _first(code: Code, name: str) -> int | None:
    return next(_named(code, name), None)


def _ties(code: Code) -> dict[int, int]:
    """The first of each run of instructions inside which nothing may be inserted, by each of the others.

    No wait may stand in a clause. LLVM's source has the length of a sequence that computes an address in its
    addends, as in `table@rel32@lo+4`.
    """
    ends = {
        start: start + (code.words[start].immediate & _CLAUSE_LENGTH) + 1
        for start in _named(code, "s_clause")
    }
    for found in cast(AmdCode, code.routine).references:
        ends[found.instruction] = max((part.instruction for part in found.parts), default=found.instruction)
    return {index + 1: start for start, end in ends.items() for index in range(start, end)}


def _cure(hazard: Hazard, ties: dict[int, int]) -> tuple[int, tuple[str, ...]] | None:
    """The instruction to insert before, and what to insert. None if the producer is tied to the consumer."""
    start = ties.get(hazard.consumer, hazard.consumer)
    if start <= hazard.producer < hazard.consumer:
        return None
    if hazard.consumer <= start + 1:
        return start, hazard.remedy
    # The count may be of the run's own earlier loads, which have not been issued at its start.
    return start, tuple(_COUNT.sub("0", line) for line in hazard.remedy)


def _quoted(lines: tuple[str, ...]) -> str:
    return " and ".join(f"`{line}`" for line in lines)


def _fix(code: Code, graph: Graph, hazard: Hazard, ties: dict[int, int]) -> str:
    """A wait that stands just before the consumer on every path only needs another count."""
    if hazard.consumer in ties and (cure := _cure(hazard, ties)):
        return f"insert {_quoted(cure[1])} before its `{code.words[cure[0]].operation.name}`"
    counter = re.search(r"(?:s_wait_| )[a-z]+cnt\b", hazard.remedy[0])
    is_first = graph.blocks[graph.block_of(hazard.consumer)].first == hazard.consumer
    if counter and not is_first and counter[0] in code.text(hazard.consumer - 1):
        return f"lower the count of the wait before it, as in `{hazard.remedy[0]}`"
    return f"insert {_quoted(hazard.remedy)} before it"


def _finding(code: Code, graph: Graph, hazard: Hazard, ties: dict[int, int]) -> Finding:
    routine = code.routine
    consumer, producer = code.text(hazard.consumer), code.text(hazard.producer)
    address, origin = (routine.address + code.offsets[index] for index in (hazard.consumer, hazard.producer))
    reason = hazard.reason.format(f"`{producer}` at {origin:#x}")
    return Finding(
        routine.name,
        address,
        hazard.severity,
        hazard.kind,
        f"`{consumer}` {hazard.verb} {hazard.register} {reason}",
        _fix(code, graph, hazard, ties),
        hazard.register,
        consumer,
        producer,
        origin,
    )


def _unchecked(code: Code, index: int, why: str) -> Finding:
    text, address = code.text(index), code.routine.address + code.offsets[index]
    return Finding(code.routine.name, address, "warning", "unchecked", f"`{text}` {why}", consumer=text)
