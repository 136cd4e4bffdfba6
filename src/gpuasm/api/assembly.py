"""From source to a module or to bare code, with its scheduling filled in."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from io import BytesIO
from itertools import pairwise

from gpuasm.api.sourcemap import SourceMap
from gpuasm.api.sources import Reading, Source
from gpuasm.elf.reader import Elf
from gpuasm.elf.records import STT_FUNC, is_code
from gpuasm.errors import AsmError, Diagnostic
from gpuasm.program.findings import Edit, Omitted
from gpuasm.program.routine import Routine
from gpuasm.source.sections import SourceLine

#: A line of source as its section and ordinal, which are the same in every reading. None is the code's end.
_LineKey = tuple[int, int] | None
#: How often registers are chosen again because some were still in flight. After that the check reports them.
_MAX_ALLOCATIONS = 16
#: Scheduling takes about half a kilobyte for each.
_MAX_UNPREFIXED = 2_000_000
#: Of one function. The check takes up to 200 bytes for each.
_MAX_CHECKED_WORDS = 8_000_000


class Assembly:
    """What a source has become. It still knows the line of each instruction."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.data = reading.built.data
        #: None for bare code.
        self.binary = reading.binary
        self.map = SourceMap(reading.built, reading.source.name)
        #: The builder's warnings and notes, and then a note for each line that scheduling changed.
        self.messages = list(reading.built.messages)

    @cached_property
    def routines(self) -> Sequence[Routine]:
        if self.binary:
            return self.binary.routines
        return [self.as_routine(self.data)]

    def as_routine(self, code: bytes) -> Routine:
        """Bare code for the target and the address of this source."""
        codec = self.reading.built.assembler.codec
        assert codec
        return self.reading.vendor.lift_code(codec, code, self.reading.source.address)

    def is_block(self, routine: Routine) -> bool:
        """Whether it is a `.kernel` or a `.function`."""
        blocks = self.reading.built.blocks
        place = self.map.locate(routine, routine.address) if blocks else None
        return place is not None and place[0].index in blocks

    def patch(self, edits: Sequence[tuple[Routine, Edit]]) -> None:
        """Takes in changes that move nothing."""
        patched = BytesIO(self.data)  # which is copied only once
        for routine, edit in edits:
            section_start = self.binary.elf.sections[routine.section].offset if self.binary else 0
            patched.seek(section_start + routine.offset + edit.address - routine.address)
            patched.write(edit.data)
        self.data = patched.getvalue()
        if self.binary:
            before, self.binary = self.binary, self.reading.vendor.lift(self.data)
            self.binary.inherit(before)
        del self.routines


def assemble(source: Source, *, schedule: bool = False, check: bool = False) -> Assembly:
    """What lines leave out is always worked out; with `schedule`, all scheduling is. Raises `AsmError`.

    For a build that goes on to `check`, a hidden field that cannot be worked out is an error.
    """
    trial = Assembly(Reading(source, afresh=schedule))
    if check:
        _require_checkable(trial)
    declarations = trial.reading.built.assembler.names.declarations
    if not any(declarations[use.declaration].file for use in trial.map.uses):
        return _scheduled(trial, afresh=schedule, may_default=not check)
    from gpuasm.api.allocating import Allocation

    allocation = Allocation(trial.reading, trial.routines, trial.map)
    for _ in range(_MAX_ALLOCATIONS):
        allocated = Assembly(Reading(source, (), allocation.uses(), afresh=schedule, earlier=trial.reading))
        result = _scheduled(allocated, afresh=schedule, may_default=not check)
        routines = [result.routines[position] for position in allocation.positions]
        found = zip(allocation.positions, routines, result.reading.vendor.check(routines), strict=True)
        lessons = [allocation.avoid(at, routine, result.map, findings) for at, routine, findings in found]
        if not any(lessons):
            break
    return result


def _scheduled(first: Assembly, *, afresh: bool, may_default: bool) -> Assembly:
    edits = _schedule(first, afresh=afresh, may_default=may_default)
    notes = [
        first.map.diagnostic(routine, edit.address, edit.message, edit.severity)
        for routine, edit in edits
        if edit.message and (afresh or not edit.inserted or not first.is_block(routine))
    ]
    if any(note.severity == "error" for note in notes):
        raise AsmError([*first.messages, *(note for note in notes if note.severity == "error")])
    result = first
    if insertions := _insertions(first, edits):
        earlier = first.reading
        result = Assembly(
            Reading(earlier.source, insertions, earlier.allocated, afresh=afresh, earlier=earlier)
        )
        _require_same_branches(first, result)
    elif patches := [(routine, edit) for routine, edit in edits if not edit.inserted]:
        first.patch(patches)
    result.messages += notes
    return result


def _require_checkable(assembly: Assembly) -> None:
    """Only a module that is as the original had it goes unchecked at this size."""
    codec = assembly.reading.built.assembler.codec
    limit = _MAX_CHECKED_WORDS * codec.table.unit if codec else len(assembly.data)
    if len(assembly.data) <= limit or assembly.data == assembly.reading.original_data:
        return
    if not assembly.binary or _longest_function(assembly.binary.elf) > limit:
        problem = f"a function passes the limit of {_MAX_CHECKED_WORDS} words of code to check"
        raise assembly.reading.source.error(f"{problem}; --no-check (check=False) builds it")


def _longest_function(elf: Elf) -> int:
    """In bytes, as far as symbols tell. A lift would have to decode the code."""
    bounds = {
        index: [section.address, section.address + section.size]
        for index, section in enumerate(elf.sections)
        if is_code(section)
    }
    for symbol in elf.symbols():
        if symbol.type == STT_FUNC and symbol.section in bounds:
            bounds[symbol.section].append(symbol.value)
    return max((end - start for each in bounds.values() for start, end in pairwise(sorted(each))), default=0)


def _schedule(assembly: Assembly, *, afresh: bool, may_default: bool) -> list[tuple[Routine, Edit]]:
    vendor = assembly.reading.vendor
    if vendor.HAS_PREFIXES:
        sections = assembly.reading.built.assembler.sections
        if sum(section.prefixed().count(0) for section in sections) > _MAX_UNPREFIXED:
            problem = f"the source passes the limit of {_MAX_UNPREFIXED} lines without a scheduling prefix"
            raise assembly.reading.source.error(problem)
        omitted = assembly.map.omitted(assembly.routines, assembly.reading.derived)
    elif afresh or assembly.reading.built.blocks:
        omitted = [Omitted(afresh=assembly.is_block(each)) for each in assembly.routines]
    else:
        return []
    work = []
    for routine, each in zip(assembly.routines, omitted, strict=True):
        is_afresh = afresh or each.afresh
        if is_afresh or each.prefixes or each.hidden:
            work.append((routine, each._replace(afresh=is_afresh, may_default=may_default)))
    results = vendor.schedule(work) if work else []
    return [(routine, edit) for (routine, _), edits in zip(work, results, strict=True) for edit in edits]


def _insertions(assembly: Assembly, edits: Sequence[tuple[Routine, Edit]]) -> list[tuple[SourceLine, bytes]]:
    """Nothing can go into the middle of a line such as `.fill`. The check then reports what is missing."""
    found = []
    for routine, edit in edits:
        place = assembly.map.locate(routine, edit.address) if edit.inserted else None
        line = place[0].line_at(place[1]) if place else None
        if place and line and line.offset == place[1]:
            found.append((line, edit.data))
    return found


def _require_same_branches(before: Assembly, after: Assembly) -> None:
    """A branch that is written with a number does not follow its target when lines are inserted."""
    problem = "scheduling inserts instructions between this branch and its target; give the target a label"
    kept = {lines for _, _, lines in _branches(after)}
    errors: list[Diagnostic] = [
        before.map.diagnostic(routine, address, problem, "error")
        for routine, address, lines in _branches(before)
        if lines not in kept
    ]
    if errors:
        raise AsmError(errors)


def _branches(assembly: Assembly) -> Iterator[tuple[Routine, int, tuple[_LineKey, _LineKey]]]:
    """The routine and address of each jump and call, with its line and that of a place where it goes."""
    for routine in assembly.routines:
        for index, transfer in routine.transfers.items():
            address = routine.address_of(index)
            for target in transfer.targets:
                if routine.index_of(target) is not None:
                    lines = _line_from(assembly, routine, address), _line_from(assembly, routine, target)
                    yield routine, address, lines


def _line_from(assembly: Assembly, routine: Routine, address: int) -> _LineKey:
    """The first line that starts at or after an address. Inserted instructions have no line of their own."""
    for index in range(routine.index_of(address) or 0, routine.count):
        place = assembly.map.locate(routine, routine.address_of(index))
        line = place[0].line_at(place[1]) if place else None
        if place and line and line.offset == place[1]:
            return line.section, line.ordinal
    return None
