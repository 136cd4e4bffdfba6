"""Finds registers for the names of a source, from a reading in which they had stand-ins."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from operator import or_

from gpuasm.api.sourcemap import SourceMap
from gpuasm.api.sources import Reading
from gpuasm.elf.records import ET_REL
from gpuasm.errors import AsmError, Diagnostic
from gpuasm.program.allocation.allocator import Allocator, Surroundings
from gpuasm.program.allocation.rules import AllocationError, Mention, Variable
from gpuasm.program.findings import Finding
from gpuasm.program.routine import Routine
from gpuasm.source.names import Declaration, Use

_ALL = -1
_MAX_ERRORS = 50


class Allocation:
    """Raises `AsmError` for a name of the wrong width, or one that is read before it is written."""

    def __init__(self, reading: Reading, routines: Sequence[Routine], source_map: SourceMap) -> None:
        self._reading, self._routines, self._map = reading, routines, source_map
        self._rules = cache(reading.vendor.register_rules)
        self._names = reading.built.assembler.names
        #: By routine: the position of each use among all, with its mention.
        self._mentions: dict[Routine, list[tuple[int, Mention]]] = {}
        self._allocators: dict[Routine, Allocator] = {}
        #: By routine and variable: a mask of the registers that it must not have.
        self._avoided: defaultdict[Routine, dict[int, int]] = defaultdict(dict)
        errors = []
        for routine in routines:
            if mentions := self._mentions_in(routine):
                self._mentions[routine] = mentions
                allocator = self._allocators[routine] = self._allocator(routine)
                problems = allocator.errors or [
                    each for each in allocator.unwritten if not self._allows_unwritten(routine, each)
                ]
                errors += [self._diagnostic(routine, each) for each in problems[:_MAX_ERRORS]]
        if errors:
            raise AsmError(errors)

    def uses(self) -> list[Use]:
        """Those of the reading, each with its final register. Raises `AsmError` if there are too few."""
        uses = list(self._map.uses)
        written: dict[Routine, int] = {}
        # A function comes after those that it reaches, which are fewer for each of them.
        for routine in sorted(self._allocators, key=self._depth):
            allocator = self._allocators[routine]
            around = Surroundings(
                self._kept(routine), self._clobbered(routine, written), self._avoided[routine]
            )
            try:
                firsts = allocator.allocate(around)
            except AllocationError as error:
                raise AsmError([self._diagnostic(routine, error)]) from None
            for position, mention in self._mentions[routine]:
                if mention.variable in firsts:
                    uses[position] = uses[position]._replace(number=firsts[mention.variable] + mention.first)
            written[routine] = reduce(or_, allocator.physical.written, self._mask(routine, firsts))
        return uses

    def avoid(
        self, position: int, built: Routine, source_map: SourceMap, findings: Iterable[Finding]
    ) -> bool:
        """Learns from the findings of what a routine became. True if there was anything to learn.

        A register that liveness calls free may still have an access in flight. The check knows, and then
        finds a hazard between two lines that have nothing in common but the register.
        """
        has_learnt, routine = False, self._routines[position]
        bits = routine.usage.layout.bits
        for finding in findings:
            if finding.producer_address is None or finding.register not in bits:
                continue
            parties = [
                self._variable_in(source_map, built, address, finding.register)
                for address in (finding.address, finding.producer_address)
            ]
            if parties[0] != parties[1]:
                variable = next(each for each in parties if each is not None)
                avoided = self._avoided[routine]
                avoided[variable] = avoided.get(variable, 0) | 1 << bits[finding.register]
                has_learnt = True
        return has_learnt

    @property
    def positions(self) -> list[int]:
        """Those of the routines that use names."""
        return [position for position, routine in enumerate(self._routines) if routine in self._allocators]

    def _variable_in(
        self, source_map: SourceMap, routine: Routine, address: int, register: str
    ) -> int | None:
        """The allocated variable that has this register, among those that a line names."""
        for number, _ in source_map.named_registers(routine, address).get(register, ()):
            if self._names.declarations[number].pinned is None:
                return self._root(number)[0]
        return None

    def _root(self, number: int) -> tuple[int, int]:
        return self._names.declarations[number].part_of or (number, 0)

    def _mentions_in(self, routine: Routine) -> list[tuple[int, Mention]]:
        found = []
        for position, address in self._map.uses_in(routine):
            use, index = self._map.uses[position], routine.index_of(address)
            if index is not None and self._names.declarations[use.declaration].file:
                root, start = self._root(use.declaration)
                mention = Mention(index, root, start + use.first, use.width, bool(use.is_element), use.number)
                found.append((position, mention))
        return found

    def _allocator(self, routine: Routine) -> Allocator:
        mentions = [mention for _, mention in self._mentions[routine]]
        numbers = dict.fromkeys(mention.variable for mention in mentions)
        variables = {number: _variable(self._names.declarations[number]) for number in numbers}
        return Allocator(routine, self._rules(routine), variables, mentions)

    def _allows_unwritten(self, routine: Routine, error: AllocationError) -> bool:
        address = routine.address_of(error.instruction)
        return self._map.is_allowed(self._reading.allowances, "unwritten", routine, address)

    def _depth(self, routine: Routine) -> tuple[bool, int]:
        callees = self._allocators[routine].rules.callees
        return routine.is_kernel, len(self._routines) if callees is None else len(callees)

    def _mask(self, routine: Routine, firsts: dict[int, int]) -> int:
        ranges, mask = routine.usage.layout.ranges, 0
        for number, first in firsts.items():
            declaration = self._names.declarations[number]
            mask |= (1 << declaration.size) - 1 << ranges[declaration.file][0] + first
        return mask

    def _clobbered(self, routine: Routine, written: dict[Routine, int]) -> int:
        """`written` has the final masks of the routines that are already allocated."""
        names, binary = self._allocators[routine].rules.callees, self._reading.binary
        if names is None and binary and binary.elf.header.type != ET_REL:
            # A pointer in a linked module can lead only to one of its own functions.
            names = [each.name for each in self._routines if not each.is_kernel]
        callees = [each for each in self._routines if each.name in (names or ())]
        if not names or len(callees) < len(set(names)):
            return _ALL
        mask = 0
        for callee in callees:
            if callee in self._allocators:
                mask |= written.get(callee, _ALL)
            else:
                mask = reduce(or_, callee.usage.written, mask)
        return mask

    def _kept(self, routine: Routine) -> int:
        """A function may take what it overwrites anyway, and what none of its callers names."""
        if routine.is_kernel or self._reading.source.bare:
            return 0
        allocator = self._allocators[routine]
        named = []
        for other in self._routines:
            callees = self._rules(other).callees if other is not routine else ()
            if callees is None or routine.name in callees:
                usage = self._allocators[other].physical if other in self._allocators else other.usage
                named.append(usage.escaping | other.preset)
        kept = reduce(or_, named) if named else ~allocator.rules.scratch
        return kept & ~reduce(or_, allocator.physical.written, 0)

    def _diagnostic(self, routine: Routine, error: AllocationError) -> Diagnostic:
        wanted = error.instruction, error.variable
        for position, mention in self._mentions[routine]:
            if (mention.instruction, mention.variable) == wanted:
                return self._names.diagnostic(self._map.uses[position], error.message)
        return self._map.diagnostic(routine, routine.address_of(error.instruction), error.message, "error")


def _variable(declaration: Declaration) -> Variable:
    is_pinned = declaration.pinned is not None
    return Variable(declaration.shown, declaration.file, declaration.size, is_pinned, declaration.is_provided)
